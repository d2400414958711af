"""The double on a free loopback port, with SQL Server Browser if it is wanted."""

import itertools
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from servers.loopback import HOST, make_certificate, tls_context
from servers.sqlserver.codec import number
from servers.sqlserver.instance import Instance
from servers.sqlserver.protocol import converse
from servers.sqlserver.wire import Wire

_BROWSER_PORT = 1434


class Server:
    """Serves from threads of this process while it is entered. Its self-signed `certificate` is for HOST."""

    def __init__(self, folder: Path):
        self.certificate, key = make_certificate(folder)
        context = tls_context((self.certificate, key))
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        self.instance = Instance(folder, context)
        self.instance.create_database("master")
        self.port = 0
        self._clients: set[socket.socket] = set()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """After `stop`, it has the same port and databases."""
        self._listener = socket.create_server((HOST, self.port), backlog=128)
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, args=(self._listener,), daemon=True).start()

    def stop(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.disconnect()

    def disconnect(self) -> None:
        """Drops every client, as a failover does."""
        for client in list(self._clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def browser(self, instance_name: str) -> Iterator[None]:
        """Tells those who ask for this named instance the port (MC-SQLR 2.2.3 and 2.2.5)."""
        entry = (
            f"ServerName;double;InstanceName;{instance_name};IsClustered;No;Version;16.0;tcp;{self.port};;"
        )

        def answer() -> None:
            while (request := datagrams.recvfrom(64))[0]:
                if request[0].lower() == b"\4" + instance_name.lower().encode() + b"\0":
                    datagrams.sendto(b"\5" + number(len(entry), 2) + entry.encode(), request[1])

        with socket.socket(type=socket.SOCK_DGRAM) as datagrams:
            datagrams.bind((HOST, _BROWSER_PORT))
            thread = threading.Thread(target=answer, daemon=True)
            thread.start()
            try:
                yield
            finally:
                datagrams.sendto(b"", (HOST, _BROWSER_PORT))
                thread.join()

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            for count in itertools.count():
                client, _ = listener.accept()
                threading.Thread(target=self._serve, args=(client, 51 + count % 30_000), daemon=True).start()

    def _serve(self, client: socket.socket, session_id: int) -> None:
        self._clients.add(client)
        with client, suppress(EOFError, OSError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            converse(self.instance, Wire(client, session_id))
        self._clients.discard(client)
