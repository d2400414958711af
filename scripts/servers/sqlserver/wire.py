"""Packets, and TLS around them (MS-TDS 2.2.3 and 3.3.5.2)."""

import select
import socket
import ssl
import struct

BATCH, RPC, REPLY, ATTENTION, BULK, TRANSACTION, LOGIN, PRELOGIN = 1, 3, 4, 6, 7, 14, 16, 18
_HEADER = struct.Struct(">BBHHBB")


class Wire:
    def __init__(self, client: socket.socket, session_id: int):
        self.packet_bytes = 4096
        self._socket = client
        self._session_id = session_id
        self._tls: ssl.SSLObject | None = None
        self._incoming = ssl.MemoryBIO()
        self._outgoing = ssl.MemoryBIO()
        self._received = bytearray()

    @property
    def is_encrypted(self) -> bool:
        return self._tls is not None

    def receive(self) -> tuple[int, bytes]:
        """The next message and its type. Raises EOFError once the client has gone."""
        parts = []
        while True:
            kind, status, length, *_ = _HEADER.unpack(self._take(_HEADER.size))
            parts.append(self._take(length - _HEADER.size))
            if status & 1:
                return kind, b"".join(parts)

    def send(self, kind: int, message: bytes) -> None:
        room = self.packet_bytes - _HEADER.size
        for number, at in enumerate(range(0, len(message), room), 1):
            part = message[at : at + room]
            is_last = at + room >= len(message)
            packet = (
                _HEADER.pack(kind, is_last, len(part) + _HEADER.size, self._session_id, number % 256, 0)
                + part
            )
            if self._tls:
                self._tls.write(packet)
                packet = self._outgoing.read()
            self._socket.sendall(packet)

    def is_interrupted(self) -> bool:
        """During a request, a client can only send an attention or go."""
        return bool(self._received or select.select([self._socket], [], [], 0)[0])

    def start_tls(self, context: ssl.SSLContext) -> None:
        """The handshake travels inside PRELOGIN packets, and later packets inside TLS."""
        tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)
        while True:
            try:
                tls.do_handshake()
                break
            except ssl.SSLWantReadError:
                self.send(PRELOGIN, self._outgoing.read())
                self._incoming.write(self.receive()[1])
        self.send(PRELOGIN, self._outgoing.read())
        self._tls = tls

    def end_tls(self) -> None:
        self._tls = None

    def _take(self, count: int) -> bytes:
        while len(self._received) < count:
            self._received += self._read()
        data = bytes(self._received[:count])
        del self._received[:count]
        return data

    def _read(self) -> bytes:
        while self._tls:
            try:
                return self._tls.read(1 << 16) or _gone()
            except ssl.SSLWantReadError:
                self._incoming.write(self._socket.recv(1 << 16) or _gone())
        return self._socket.recv(1 << 16) or _gone()


def _gone() -> bytes:
    raise EOFError
