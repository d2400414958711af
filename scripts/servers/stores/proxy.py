"""Stands before a server on loopback, notes its requests, and makes some of them go wrong.

    proxy.once(lambda request: request.method == "PUT", Exchange.lose_reply)
    proxy.at_random(seed, 0.2)

The Host header passes as it is, so signatures hold.
"""

import contextlib
import random
import socket
import struct
import threading
import time
from collections.abc import Callable, Sequence
from typing import BinaryIO

from servers.loopback import HOST
from servers.stores.wire import LoopbackServer, Message, read_message, reply


class _Upstream:
    """One connection to the server, made when it is needed."""

    def __init__(self, port: int):
        self._port = port
        self._open: tuple[socket.socket, BinaryIO] | None = None

    def ask(self, request: Message) -> Message:
        if self._open:
            # The server may have closed it for being idle.
            with contextlib.suppress(OSError):
                return self._ask(request)
        self.close()
        connection = socket.create_connection((HOST, self._port))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._open = connection, connection.makefile("rb")
        return self._ask(request)

    def _ask(self, request: Message) -> Message:
        assert self._open
        self._open[0].sendall(request.encode())
        return read_message(self._open[1], request.method != "HEAD")

    def close(self) -> None:
        for part in self._open or ():
            part.close()
        self._open = None


class Exchange:
    """One request. Each method but `ask` is a way to deal with it."""

    def __init__(self, request: Message, client: socket.socket, upstream: _Upstream):
        self.request = request
        self._client = client
        self._upstream = upstream

    def ask(self) -> Message:
        return self._upstream.ask(self.request)

    def forward(self) -> None:
        self.answer(self.ask())

    def answer(self, response: Message) -> None:
        if self.request.method == "HEAD":
            response.body = b""
        self._client.sendall(response.encode())

    def refuse(self, status: int = 503, code: str = "SlowDown") -> None:
        body = f"<Error><Code>{code}</Code><Message>From the proxy.</Message></Error>"
        self.answer(reply(status, body, {"content-type": "application/xml"}))

    def reset(self) -> None:
        """The server never sees the request."""
        self._client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        raise ConnectionResetError

    def lose_reply(self) -> None:
        self.ask()
        self.reset()

    def fail_after(self) -> None:
        """The server does it, and the answer is an error."""
        self.ask()
        self.refuse(500, "InternalError")

    def cut_reply(self) -> None:
        response = self.ask()
        if not response.body:
            self.reset()
        response.body = response.body[: len(response.body) // 2]
        self.answer(response)
        raise ConnectionResetError

    def stall(self) -> None:
        """Says nothing until the client gives up."""
        self._client.recv(1)
        raise ConnectionResetError


Fault = Callable[[Exchange], None]
Match = Callable[[Message], object]

QUICK_FAULTS: list[Fault] = [
    Exchange.refuse,
    Exchange.reset,
    Exchange.lose_reply,
    Exchange.fail_after,
    Exchange.cut_reply,
]


class Proxy(LoopbackServer):
    """`delay` seconds are added to every request. `requests` has them all, without their bodies."""

    def __init__(self, upstream_port: int, delay: float = 0):
        super().__init__()
        self.upstream_port = upstream_port
        self.delay = delay
        self.requests: list[Message] = []
        self.faults = 0
        self.rules: list[Callable[[Message], Fault | None]] = []
        self._lock = threading.Lock()

    def always(self, match: Match, fault: Fault) -> None:
        self.rules.append(lambda request: fault if match(request) else None)

    def once(self, match: Match, fault: Fault) -> None:
        left = [fault]
        self.rules.append(lambda request: left.pop() if left and match(request) else None)

    def at_random(self, seed: int, share: float, faults: Sequence[Fault] = QUICK_FAULTS) -> None:
        chance = random.Random(seed)
        self.rules.append(lambda _: chance.choice(faults) if chance.random() < share else None)

    def deliver(self, request: Message) -> Message:
        """Sends a request that was held back."""
        with contextlib.closing(_Upstream(self.upstream_port)) as upstream:
            return upstream.ask(request)

    def serve_connection(self, client: socket.socket, stream: BinaryIO) -> None:
        with contextlib.closing(_Upstream(self.upstream_port)) as upstream:
            while True:
                request = read_message(stream)
                with self._lock:
                    self.requests.append(Message(request.start, dict(request.headers)))
                    fault = next(filter(None, (rule(request) for rule in self.rules)), None)
                    self.faults += fault is not None
                if self.delay:
                    time.sleep(self.delay)
                (fault or Exchange.forward)(Exchange(request, client, upstream))
