"""A real PostgreSQL server in a folder of its own, on a free loopback port."""

import os
import pwd
import shutil
import signal
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psycopg

from servers.loopback import HOST, make_certificate
from servers.process import Command, ServerProcess

SUPERUSER = "inlet"
PASSWORD = "pg-s3cret"


def find_programs() -> Path | None:
    """The folder of the newest installed server's programs, which Debian keeps off PATH."""
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    initdb = max(debian, key=lambda path: float(path.parts[-3]), default=None) or shutil.which("initdb")
    return Path(initdb).resolve().parent if initdb else None


class Server(ServerProcess):
    """Serves the cluster in `folder`, creating it first if need be.

    Logins need a password. With `tls`, the server offers TLS under the self-signed `certificate`.
    PostgreSQL refuses to run as root, so root runs it as `postgres`, who must be able to reach `folder`.
    """

    # It ends the open sessions and shuts down cleanly.
    stop_signal = signal.SIGINT

    def __init__(self, folder: Path, settings: Mapping[str, str], *, tls: bool = False, port: int = 0):
        programs = find_programs()
        if programs is None:
            raise FileNotFoundError("no PostgreSQL server is installed; run scripts/setup postgres")
        super().__init__(folder, port)
        self.programs = programs
        self.certificate = folder / "data/server.crt"
        self._tls = tls
        self._settings = {
            "listen_addresses": HOST,
            "unix_socket_directories": "",
            "ssl": "on" if tls else "off",
            **settings,
        }
        self._owner = pwd.getpwnam("postgres") if os.geteuid() == 0 else None

    def connect(self, database: str = "postgres") -> psycopg.Connection[tuple[Any, ...]]:
        """A superuser's connection that commits each statement."""
        login = f"postgres://{SUPERUSER}:{PASSWORD}@{HOST}:{self.port}"
        return psycopg.connect(login, dbname=database, sslmode="disable", autocommit=True, connect_timeout=10)

    def _command(self) -> Command:
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        return [self.programs / "postgres", "-D", "data", "-p", str(self.port), *settings]

    def _is_ready(self) -> bool:
        return b"is ready to accept" in self.log.read_bytes()

    def _create_data(self) -> None:
        (self.folder / "password").write_text(PASSWORD)
        self._hand_over(self.folder, self.folder / "password")
        options = f"-D data -U {SUPERUSER} --pwfile=password --auth=scram-sha-256 -E UTF8 --locale=C.UTF-8 -N"
        self._run([self.programs / "initdb", *options.split()])
        if self._tls:
            self._hand_over(*make_certificate(self.folder / "data"))

    def _hand_over(self, *paths: Path) -> None:
        if self._owner:
            for path in paths:
                os.chown(path, self._owner.pw_uid, self._owner.pw_gid)
