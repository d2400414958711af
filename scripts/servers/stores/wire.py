"""HTTP/1.1 on a socket, with little enough work for each request to stand in a benchmark's way."""

import contextlib
import socket
import socketserver
import threading
from dataclasses import dataclass, field
from typing import BinaryIO, Self
from urllib.parse import parse_qsl, unquote

from servers.loopback import HOST


@dataclass
class Message:
    """A request or a response. The names of its headers are in lower case."""

    start: str
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""

    @property
    def method(self) -> str:
        return self.start.split()[0]

    @property
    def path(self) -> str:
        return unquote(self.start.split()[1].partition("?")[0])

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.start.split()[1].partition("?")[2], keep_blank_values=True))

    def encode(self) -> bytes:
        lines = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        return f"{self.start}\r\n{lines}\r\n".encode("latin-1") + self.body


def reply(status: int, body: str | bytes = b"", headers: dict[str, str] | None = None) -> Message:
    content = body.encode() if isinstance(body, str) else body
    return Message(f"HTTP/1.1 {status} -", {"content-length": str(len(content)), **(headers or {})}, content)


def read_message(stream: BinaryIO, has_body: bool = True) -> Message:
    message = Message(stream.readline().decode("latin-1").rstrip())
    if not message.start:
        raise ConnectionResetError
    while line := stream.readline().decode("latin-1").rstrip():
        name, _, value = line.partition(":")
        message.headers[name.lower()] = value.strip()
    if has_body and message.headers.pop("transfer-encoding", ""):
        while size := int(stream.readline(), 16):
            message.body += stream.read(size + 2)[:-2]
        stream.readline()
        message.headers["content-length"] = str(len(message.body))
    elif has_body:
        size = int(message.headers.get("content-length", 0))
        message.body = stream.read(size)
        if len(message.body) < size:
            raise ConnectionResetError
    return message


class _Connection(socketserver.BaseRequestHandler):
    server: "LoopbackServer"

    def handle(self) -> None:
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.server.connections += 1
        with contextlib.suppress(OSError), self.request.makefile("rb") as stream:
            self.server.serve_connection(self.request, stream)


class LoopbackServer(socketserver.ThreadingTCPServer):
    """As a context manager, serves on threads of this process."""

    daemon_threads = True
    block_on_close = False
    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__((HOST, 0), _Connection)
        self.port = self.server_address[1]
        self.connections = 0

    def serve_connection(self, client: socket.socket, stream: BinaryIO) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
