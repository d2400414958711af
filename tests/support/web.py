"""A web server on loopback, whose files and faults a test chooses."""

import hashlib
import re
import threading
from collections.abc import Callable

from servers.loopback import Certificate, HttpHandler, HttpServer


class Request(HttpHandler):
    server: "WebServer"

    def do_GET(self) -> None:
        self.range = self.headers["Range"]
        self.server.ranges.append(self.range)
        fault = self.server.faults.pop(0) if self.server.faults else None
        (fault or Request.serve)(self)

    def serve(self, cut: bool = False) -> None:
        """Answers as the server is set to. With `cut`, only half of the body is sent."""
        server = self.server
        body = server.files.get(self.path.split("?")[0])
        if body is None:
            return self.answer(404, b"no such file")
        tag = f'"{hashlib.sha1(body).hexdigest()}"'
        headers = {"ETag": server.etag_prefix + tag, "Last-Modified": "Sun, 01 Mar 2026 10:00:00 GMT"}
        if server.heeds_if_match and self.headers.get("If-Match", tag) != tag:
            return self.answer(412)
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.range or "")
        if not wanted or not server.has_ranges:
            return self.answer(200, body, headers, cut)
        first, last = int(wanted[1]), min(int(wanted[2]), len(body) - 1)
        if first > last:
            return self.answer(416)
        headers["Content-Range"] = f"bytes {first}-{last}/{len(body)}"
        return self.answer(206, body[first : last + 1], headers, cut)

    def answer(self, status: int, body: bytes = b"", headers: dict | None = None, cut: bool = False) -> None:
        self.send_response(status)
        self.send_headers({"Content-Length": len(body)} | (headers or {}))
        self.wfile.write(body[: len(body) // 2] if cut else body)
        self.close_connection = cut

    def stall(self) -> None:
        self.server.stalled.set()
        self.server.stopping.wait()
        self.close_connection = True


class WebServer(HttpServer):
    """Serves `files` by path. Each request takes the next of `faults`, which answers it unless it is None."""

    def __init__(self, certificate: Certificate | None = None, handler: type[Request] = Request):
        super().__init__(handler, certificate)
        self.files: dict[str, bytes] = {}
        self.faults: list[Callable[[Request], None] | None] = []
        self.ranges: list[str | None] = []
        self.has_ranges = True
        self.heeds_if_match = True
        self.etag_prefix = ""
        self.stalled = threading.Event()
        self.stopping = threading.Event()

    def close(self) -> None:
        self.stopping.set()
        super().close()
