"""The org on loopback, over TLS: a host to log in at, and the instance that it names."""

import base64
import secrets
import threading
from collections.abc import Callable
from email.utils import format_datetime
from pathlib import Path
from urllib.parse import parse_qsl

from servers.loopback import HOST, Certificate, HttpHandler, HttpServer
from servers.salesforce.api import Api, Reply, Request
from servers.salesforce.org import Org

CLIENT_ID = "3MVG9.consumer_key"
CLIENT_SECRET = "s3cret/+&=word"
HEAD_BYTES_MAX = 16_384
# A reply with this status is not sent, and one with this header is cut in half. Both close the connection.
LOST = 0
CUT = "X-Cut"

# Gets a request and what would answer it.
Meddler = Callable[[Request, Callable[[], Reply]], Reply]


class Server:
    """`log` has the requests to the instance, which `meddler` may answer in its own way."""

    def __init__(self, certificate: Path, key: Path):
        self.certificate = certificate
        self.lock = threading.RLock()
        self._hosts = [_Host((certificate, key), answer) for answer in (self._log_in, self._serve)]
        self.login_host, self.instance_host = (f"{HOST}:{host.server_port}" for host in self._hosts)
        self.reset()

    def reset(self) -> None:
        self.org = Org()
        self.api = Api(self.org)
        self.instance_url = f"https://{self.instance_host}"
        self.issued: list[str] = []
        self.log: list[Request] = []
        self.meddler: Meddler = lambda _request, answer: answer()
        self.requests_left = 100_000
        self._sessions: set[str] = set()

    def close(self) -> None:
        for host in self._hosts:
            host.close()

    def end_sessions(self) -> None:
        with self.lock:
            self._sessions.clear()
            self.api.cursors.clear()

    def _log_in(self, request: Request) -> Reply:
        if (request.method, request.target) != ("POST", "/services/oauth2/token"):
            return Reply(404)
        is_form = request.headers.get("content-type") == "application/x-www-form-urlencoded"
        form = dict(parse_qsl(request.body.decode())) if is_form else {}
        if form.pop("grant_type", "") != "client_credentials" or "scope" in form:
            return Reply.of({"error": "unsupported_grant_type", "error_description": "not supported"}, 400)
        if basic := request.headers.get("authorization", "").removeprefix("Basic "):
            form["client_id"], _, form["client_secret"] = base64.b64decode(basic).decode().partition(":")
        if form != {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}:
            return Reply.of(
                {"error": "invalid_client", "error_description": "invalid client credentials"}, 400
            )
        token = f"{self.org.id[:15]}!{secrets.token_urlsafe()}"
        with self.lock:
            self.issued.append(token)
            self._sessions.add(token)
        # It does not say when the session ends.
        return Reply.of(
            {
                "access_token": token,
                "instance_url": self.instance_url,
                "id": f"https://{self.login_host}/id/{self.org.id}/005000000000001AAA",
                "token_type": "Bearer",
                "issued_at": str(int(self.org.now.timestamp() * 1000)),
            }
        )

    def _serve(self, request: Request) -> Reply:
        self.log.append(request)
        reply = self.meddler(request, lambda: self._answer(request))
        reply.headers["Date"] = format_datetime(self.org.now, usegmt=True)
        return reply

    def _answer(self, request: Request) -> Reply:
        if len(request.target) + len(str(request.headers)) > HEAD_BYTES_MAX:
            return Reply(414 if len(request.target) > HEAD_BYTES_MAX else 431)
        with self.lock:
            if request.headers.get("authorization") not in {f"Bearer {token}" for token in self._sessions}:
                return Reply.refusing(401, "INVALID_SESSION_ID", "Session expired or invalid")
            if self.requests_left == 0:
                return Reply.refusing(403, "REQUEST_LIMIT_EXCEEDED", "TotalRequests Limit exceeded.")
            self.requests_left -= 1
            return self.api.answer(request)


class _Host(HttpServer):
    def __init__(self, certificate: Certificate, answer: Callable[[Request], Reply]):
        super().__init__(_Handler, certificate)
        self.answer = answer


class _Handler(HttpHandler):
    server: _Host

    def do_GET(self) -> None:
        reply = self.server.answer(Request(self.command, self.path, self.lower_headers(), self.read_body()))
        self.close_connection = reply.status == LOST or CUT in reply.headers
        if reply.status == LOST:
            return
        self.send_response_only(reply.status)
        self.send_headers(reply.headers | {"Content-Length": str(len(reply.body))})
        self.wfile.write(reply.body[: len(reply.body) // 2] if CUT in reply.headers else reply.body)

    do_POST = do_PATCH = do_DELETE = do_GET
