"""What the doubles of stores share. A request that the API does not have is noted in `complaints`."""

import bisect
import itertools
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from email.utils import formatdate
from typing import BinaryIO

from servers.stores.buckets import Bucket, Query
from servers.stores.wire import LoopbackServer, Message, read_message, reply

_versions = itertools.count(0x8DC00000)


@dataclass
class Blob:
    content: bytes = b""
    notes: dict[str, str] = field(default_factory=dict)
    is_folder: bool = False
    tag: str = field(default_factory=lambda: f"0x{next(_versions):X}")
    modified: float = field(default_factory=time.time)


class Refusal(Exception):
    def __init__(self, status: int, code: str):
        self.status = status
        self.code = code


class StoreDouble(LoopbackServer):
    """One bucket, in memory."""

    def __init__(self) -> None:
        super().__init__()
        self.blobs: dict[str, Blob] = {}
        self.complaints: list[str] = []
        self.lock = threading.RLock()
        self._sorted: tuple[set[str], list[str]] = set(), []

    def respond(self, request: Message) -> Message:
        raise NotImplementedError

    def store(self, key: str, blob: Blob) -> None:
        self.blobs[key] = blob

    def unfinished_uploads(self) -> list[str]:
        return []

    def serve_connection(self, client: socket.socket, stream: BinaryIO) -> None:
        while True:
            request = read_message(stream)
            try:
                with self.lock:
                    response = self.respond(request)
            except Refusal as refusal:
                body = f"<Error><Code>{refusal.code}</Code><Message>Refused.</Message></Error>"
                response = reply(refusal.status, body)
            if request.method == "HEAD":
                response.body = b""
            client.sendall(response.encode())

    def require(self, holds: object, request: Message, what: str) -> None:
        if not holds:
            self.complaints.append(f"{request.start}: {what}")
            raise Refusal(400, "InvalidArgument")

    def read(self, request: Message, blob: Blob, headers: dict[str, str]) -> Message:
        """Answers a GET or a HEAD."""
        if request.headers.get("if-match", f'"{blob.tag}"') != f'"{blob.tag}"':
            raise Refusal(412, "ConditionNotMet")
        headers |= {
            "etag": f'"{blob.tag}"',
            "last-modified": formatdate(blob.modified, usegmt=True),
            **blob.notes,
        }
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("range", ""))
        if not wanted:
            return reply(200, blob.content, headers)
        first, last = int(wanted[1]), min(int(wanted[2]), len(blob.content) - 1)
        if first > last:
            raise Refusal(416, "InvalidRange")
        headers["content-range"] = f"bytes {first}-{last}/{len(blob.content)}"
        return reply(206, blob.content[first : last + 1], headers)

    def entries(
        self, prefix: str, has_delimiter: bool, after: str, order: Callable[[str], str] = str
    ) -> Iterator[str]:
        """Keys, and with a delimiter the folders' prefixes."""
        if self._sorted[0] != self.blobs.keys():
            self._sorted = set(self.blobs), sorted(self.blobs, key=order)
        keys = self._sorted[1]
        start = max(
            bisect.bisect_left(keys, order(prefix), key=order), bisect.bisect(keys, order(after), key=order)
        )
        last = after
        for key in itertools.takewhile(
            lambda key: key.startswith(prefix), itertools.islice(keys, start, None)
        ):
            entry = key
            if has_delimiter:
                name, slash, _ = key.removeprefix(prefix).partition("/")
                entry = prefix + name + ("/" if self.blobs[key].is_folder else slash)
            if entry != last:
                yield (last := entry)


@dataclass(frozen=True, kw_only=True)
class DoubleBucket(Bucket):
    """A test reaches into the double's memory."""

    double: StoreDouble

    def put(self, key: str, content: str | bytes, headers: Query | None = None) -> None:
        with self.double.lock:
            body = content.encode() if isinstance(content, str) else content
            self.double.store(self.prefix + key, Blob(body, dict(headers or {})))

    def put_all(self, files: Mapping[str, str | bytes]) -> None:
        for key, content in files.items():
            self.put(key, content)

    def get(self, key: str) -> bytes:
        return self.double.blobs[self.prefix + key].content

    def delete(self, key: str) -> None:
        with self.double.lock:
            del self.double.blobs[self.prefix + key]

    def keys(self, prefix: str = "") -> list[str]:
        with self.double.lock:
            files = [key for key, blob in self.double.blobs.items() if not blob.is_folder]
        return sorted(key.removeprefix(self.prefix) for key in files if key.startswith(self.prefix + prefix))

    def unfinished_uploads(self) -> list[str]:
        return self.double.unfinished_uploads()

    @property
    def delta_options(self) -> dict[str, str] | None:
        return None
