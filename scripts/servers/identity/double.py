"""What the clouds' doubles share: a loopback server, issued tokens, and a store that names its reader."""

import json
import re
import secrets
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from servers.loopback import HttpHandler, HttpServer

OBJECT = "who.csv"
MODIFIED = "Sun, 01 Mar 2026 10:00:00 GMT"


@dataclass
class Call:
    method: str
    path: str
    query_text: str
    headers: dict[str, str]
    body: bytes

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.query_text, keep_blank_values=True))

    @property
    def form(self) -> dict[str, str]:
        is_form = self.headers.get("content-type", "").startswith("application/x-www-form-urlencoded")
        return dict(parse_qsl(self.body.decode())) if self.method == "POST" and is_form else {}


@dataclass
class Reply(Exception):  # noqa: N818 (raised to answer early, which is not always with an error)
    status: int
    body: str = ""
    headers: dict[str, str] = field(default_factory=dict)


def json_reply(status: int, document: object) -> Reply:
    return Reply(status, json.dumps(document), {"Content-Type": "application/json"})


def xml_error(status: int, code: str, message: str = "") -> Reply:
    return Reply(status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>")


def oauth_error(code: str, description: str, status: int = 400) -> Reply:
    return json_reply(status, {"error": code, "error_description": description})


def object_reply(call: Call, key: str, reader: str) -> Reply:
    """The one object of every store: a CSV file whose one row says who reads it."""
    if key != OBJECT:
        return xml_error(404, "NoSuchKey")
    body = content_for(reader)
    headers = {"ETag": '"1"', "Last-Modified": MODIFIED}
    wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", call.headers.get("x-ms-range", call.headers.get("range", "")))
    if not wanted:
        return Reply(200, body, headers)
    first, last = int(wanted[1]), min(int(wanted[2] or len(body)), len(body) - 1)
    return Reply(
        206, body[first : last + 1], headers | {"Content-Range": f"bytes {first}-{last}/{len(body)}"}
    )


def content_for(reader: str) -> str:
    return f"who\n{reader}\n"


def bucket_reply(call: Call, reader: str) -> Reply:
    """S3's API and Cloud Storage's XML one, as far as reading that object takes."""
    key = call.path.removeprefix("/bucket").removeprefix("/")
    if key:
        return object_reply(call, key, reader)
    entry = (
        f'<Contents><Key>{OBJECT}</Key><Size>{len(content_for(reader))}</Size><ETag>"1"</ETag>'
        "<LastModified>2026-03-01T10:00:00.000Z</LastModified></Contents>"
    )
    entries = entry if OBJECT.startswith(call.query.get("prefix", "")) else ""
    return Reply(200, f"<ListBucketResult><IsTruncated>false</IsTruncated>{entries}</ListBucketResult>")


@dataclass
class Grant:
    owner: str
    audience: str
    uses: int = 0
    is_revoked: bool = False


class _Handler(HttpHandler):
    server: "Double"

    def serve(self) -> None:
        path, _, query = self.path.partition("?")
        reply = self.server.take(Call(self.command, path, query, self.lower_headers(), self.read_body()))
        content = reply.body.encode()
        self.send_response(reply.status)
        self.send_headers(reply.headers | {"Content-Length": str(len(content))})
        self.wfile.write(b"" if self.command == "HEAD" else content)

    do_GET = do_HEAD = do_PUT = do_POST = do_PATCH = do_DELETE = serve  # noqa: N815


class Double(HttpServer):
    """Tokens say that they last `lifetime` seconds, but end only when revoked, so that no test is a race.

    A request whose path starts with a key of `faults` takes the first of its replies, while there are any.
    """

    def __init__(self) -> None:
        super().__init__(_Handler)
        self.lifetime = 3600
        self.grants: dict[str, Grant] = {}
        self.calls: list[Call] = []
        self.faults: dict[str, list[Reply]] = {}
        self._lock = threading.Lock()

    def answer(self, call: Call) -> Reply:
        raise NotImplementedError

    def take(self, call: Call) -> Reply:
        with self._lock:
            self.calls.append(call)
            for start, replies in self.faults.items():
                if call.path.startswith(start) and replies:
                    return replies.pop(0)
            try:
                return self.answer(call)
            except Reply as reply:
                return reply

    def issue(self, owner: str, audience: str = "") -> str:
        token = f"token+{secrets.token_hex(16)}"
        self.grants[token] = Grant(owner, audience)
        return token

    def revoke(self) -> None:
        with self._lock:
            for grant in self.grants.values():
                grant.is_revoked = True

    def used_tokens(self) -> int:
        with self._lock:
            return sum(grant.uses > 0 for grant in self.grants.values())

    def owner_of(self, token: str, audience: str = "") -> str | None:
        grant = self.grants.get(token)
        if grant is None or grant.is_revoked or grant.audience != audience:
            return None
        grant.uses += 1
        return grant.owner

    def bearer(self, headers: Mapping[str, str], audience: str = "") -> str | None:
        kind, _, token = headers.get("authorization", "").partition(" ")
        return self.owner_of(token, audience) if kind == "Bearer" else None
