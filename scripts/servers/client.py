"""An HTTP client that does nothing unasked."""

import http.client
from collections.abc import Mapping
from contextlib import closing
from urllib.parse import urlsplit

from servers.stores.wire import Message, reply


class StatusError(OSError):
    def __init__(self, request: str, status: int, content: bytes):
        super().__init__(f"{request}: {status} {content[:400]!r}")
        self.status = status


def call(method: str, url: str, headers: Mapping[str, str], body: bytes = b"") -> Message:
    """One request, by no proxy and with no redirect."""
    # pytest would print the arguments, which hold credentials.
    __tracebackhide__ = True
    parts = urlsplit(url)
    kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    with closing(kind(parts.netloc, timeout=120)) as connection:
        connection.request(method, parts._replace(scheme="", netloc="").geturl(), body or None, headers)
        response = connection.getresponse()
        content = response.read()
    if response.status >= 300:
        raise StatusError(f"{method} {parts.path}", response.status, content)
    return reply(response.status, content, {name.lower(): value for name, value in response.getheaders()})
