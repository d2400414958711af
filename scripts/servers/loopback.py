"""What every server of the tests needs: an address, a certificate, and for those that speak HTTP a base."""

import contextlib
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HOST = "127.0.0.1"

# A certificate's file, and its key's.
Certificate = tuple[Path, Path]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def openssl(*arguments: str | Path, stdin: bytes = b"") -> bytes:
    return subprocess.run(["openssl", *arguments], input=stdin, capture_output=True, check=True).stdout


def make_certificate(folder: Path, common_name: str = "inlet") -> Certificate:
    """Writes server.crt, which is self-signed and for HOST, and server.key."""
    certificate, key = folder / "server.crt", folder / "server.key"
    request = ["req", "-x509", "-nodes", "-days", "30"]
    request += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    subject = ["-subj", f"/CN={common_name}", "-addext", f"subjectAltName=IP:{HOST}"]
    openssl(*request, *subject, "-out", certificate, "-keyout", key)
    return certificate, key


def tls_context(certificate: Certificate) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)
    return context


class HttpHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        # Clients are killed, and some do not trust the certificate.
        with contextlib.suppress(OSError):
            super().handle()

    def log_message(self, *_: object) -> None:
        pass

    def read_body(self) -> bytes:
        size = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(size)
        if len(body) < size:
            raise ConnectionResetError
        return body

    def lower_headers(self) -> dict[str, str]:
        return {name.lower(): value for name, value in self.headers.items()}

    def send_headers(self, headers: dict[str, str]) -> None:
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


class HttpServer(ThreadingHTTPServer):
    """Serves at `url`, on threads of this process, until it is closed."""

    request_queue_size = 128

    def __init__(self, handler: type[HttpHandler], certificate: Certificate | None = None):
        super().__init__((HOST, 0), handler)
        if certificate:
            context = tls_context(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"{'https' if certificate else 'http'}://{HOST}:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()
