"""A real MariaDB or MySQL server in a folder of its own, on a free loopback port."""

import os
import shutil
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pymysql
from pymysql.constants import CLIENT

from servers.loopback import HOST, make_certificate
from servers.process import INSTALLED, Command, ServerProcess

SUPERUSER = "inlet"
PASSWORD = "my-s3cret"


def find_mariadb() -> Path | None:
    found = shutil.which("mariadbd", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
    return Path(found) if found else None


def find_mysql() -> Path | None:
    """The server that scripts/setup-tool mysql installs."""
    program = INSTALLED / "mysql/bin/mysqld"
    return program if program.exists() else None


class Server(ServerProcess):
    """Serves the data in `folder`, creating it first if need be.

    `program` is mariadbd or mysqld. SUPERUSER logs in with PASSWORD, by TCP or through `socket`.
    With `tls`, the server offers TLS under the self-signed `certificate`.
    """

    # It ends the open sessions and shuts down cleanly.
    stop_signal = signal.SIGTERM

    def __init__(self, program: Path, folder: Path, settings: Sequence[str] = (), *, tls: bool = False):
        folder = folder.absolute()
        super().__init__(folder)
        self.program = program
        self.is_mariadb = program.name == "mariadbd"
        self.socket = folder / "socket"
        self.certificate = folder / "server.crt"
        self._tls = tls
        self._common = ["--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}"]
        self._common += ["--user=root"] if os.geteuid() == 0 else []
        self._settings = [f"--bind-address={HOST}", f"--socket={self.socket}", "--skip-name-resolve"]
        self._settings += ["--character-set-server=utf8mb4", "--local-infile=ON"]
        self._settings += [] if self.is_mariadb else ["--mysqlx=OFF"]
        self._settings += [f"--ssl-cert={self.certificate}", f"--ssl-key={folder}/server.key"] if tls else []
        self._settings += settings

    def connect(self, database: str | None = None, user: str = SUPERUSER, **options: Any) -> Any:
        """A PyMySQL connection in UTC that commits each statement and takes several at once."""
        defaults = {"autocommit": True, "init_command": "set time_zone = '+00:00'"}
        return pymysql.connect(
            unix_socket=str(self.socket),
            user=user,
            password=PASSWORD,
            database=database,
            charset="utf8mb4",
            ssl_disabled=True,
            client_flag=CLIENT.MULTI_STATEMENTS,
            **(defaults | options),
        )

    def _command(self) -> Command:
        start = [f"--port={self.port}", f"--init-file={self.folder}/init.sql"]
        return [self.program, *self._common, *start, *self._settings]

    def _is_ready(self) -> bool:
        return b"ready for connections" in self.log.read_bytes()

    def _create_data(self) -> None:
        (self.folder / "init.sql").write_text(
            f"create user if not exists {SUPERUSER} identified by '{PASSWORD}';\n"
            f"grant all on *.* to {SUPERUSER} with grant option;\n"
        )
        if self.is_mariadb:
            self._run(["mariadb-install-db", *self._common, "--skip-test-db", "--skip-name-resolve"])
        else:
            self._run([self.program, *self._common, "--initialize-insecure"])
        if self._tls:
            make_certificate(self.folder, HOST)
