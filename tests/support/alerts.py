"""A mail server and a webhook on loopback, which keep what they are sent."""

import email
import email.policy
import json
from email.message import Message

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from servers.loopback import HOST, Certificate, free_port, tls_context
from support.web import Request, WebServer

PASSWORD = "p@ss:w/rd"


class MailServer:
    """`tls` is "none", "starttls" or "implicit". With TLS it wants the user `me` to log in with PASSWORD."""

    def __init__(self, tls: str = "none", certificate: Certificate | None = None):
        self.mails: list[tuple[str, list[str], Message]] = []
        options = {}
        if certificate:
            options = {"ssl_context" if tls == "implicit" else "tls_context": tls_context(certificate)}
            options |= {"authenticator": self._check, "auth_require_tls": tls == "starttls"}
        self._wants_login = bool(certificate)
        self.port = free_port()
        self._controller = Controller(self, HOST, self.port, server_hostname="test", **options)
        self._controller.start()
        self.url = f"smtp://{HOST}:{self.port}/?tls=none"

    @staticmethod
    def _check(_server, _session, _envelope, _mechanism, login):
        return AuthResult(success=(login.login, login.password) == (b"me", PASSWORD.encode()), handled=False)

    async def handle_RCPT(self, _server, session, envelope, address, _options):
        if address.startswith("nobody@") or (self._wants_login and not session.authenticated):
            return "550 refused"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server, _session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.mails.append((envelope.mail_from, envelope.rcpt_tos, message))
        return "250 OK"

    def take(self) -> list[tuple[str, Message]]:
        mails, self.mails = self.mails, []
        return [(",".join(to), message) for _, to, message in mails]

    def close(self) -> None:
        self._controller.stop()


class _Post(Request):
    def do_POST(self) -> None:
        body = self.read_body()
        assert self.headers["Content-Type"] == "application/json"
        self.server.posts.append((self.path, json.loads(body)))
        fault = self.server.faults.pop(0) if self.server.faults else None
        fault(self) if fault else self.answer(204)


class Webhook(WebServer):
    def __init__(self):
        super().__init__(handler=_Post)
        self.posts: list[tuple[str, dict]] = []
        self.connection = f"webhook:{self.url}/services/S3CRET"

    def take(self) -> list[dict]:
        posts, self.posts = self.posts, []
        return [body for _, body in posts]
