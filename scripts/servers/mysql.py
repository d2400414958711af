"""A real MariaDB or MySQL server in a folder of its own, on a free loopback port."""

import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import pymysql
from pymysql.constants import CLIENT

from servers.postgres import HOST, free_port

SUPERUSER = "inlet"
PASSWORD = "my-s3cret"


def find_mariadb() -> Path | None:
    found = shutil.which("mariadbd", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
    return Path(found) if found else None


def find_mysql() -> Path | None:
    """The server that scripts/setup-conda mysql installs."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    program = cache / "inlet/mysql/bin/mysqld"
    return program if program.exists() else None


class Server:
    """Serves the data in `folder`, creating it first if need be; as a context manager, starts and stops.

    `program` is mariadbd or mysqld. SUPERUSER logs in with PASSWORD, by TCP or through `socket`.
    With `tls`, the server offers TLS under the self-signed `certificate`.
    The server ends when this process does, however that happens.
    """

    def __init__(self, program: Path, folder: Path, settings: Sequence[str] = (), *, tls: bool = False):
        self.program = program
        self.is_mariadb = program.name == "mariadbd"
        self.folder = folder
        self.port = 0
        self.socket = folder / "socket"
        self.certificate = folder / "server.crt"
        self.log = folder / "server.log"
        self._tls = tls
        self._common = ["--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}"]
        self._common += ["--user=root"] if os.geteuid() == 0 else []
        self._settings = [f"--bind-address={HOST}", f"--socket={self.socket}", "--skip-name-resolve"]
        self._settings += ["--character-set-server=utf8mb4", "--local-infile=ON"]
        self._settings += [] if self.is_mariadb else ["--mysqlx=OFF"]
        self._settings += [f"--ssl-cert={self.certificate}", f"--ssl-key={folder}/server.key"] if tls else []
        self._settings += settings
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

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

    def start(self) -> None:
        """Returns once the server accepts logins. A restart keeps the port."""
        if not (self.folder / "data").exists():
            self._create_data()
        self.port = self.port or free_port()
        command: list[Any] = [self.program, *self._common, f"--port={self.port}", *self._settings]
        command += [f"--init-file={self.folder}/init.sql"]
        with self.log.open("wb") as log:
            self._process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "TERM", *command],
                env={"PATH": os.defpath, "TZ": "UTC"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        deadline = time.monotonic() + 120
        while b"ready for connections" not in self.log.read_bytes():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"{self.program} did not start:\n{self.log.read_text()}")
            time.sleep(0.02)

    def stop(self) -> None:
        """Ends the open sessions and shuts down cleanly."""
        if self._process is not None:
            self._process.terminate()
            self._process.wait()
            self._process = None

    def _create_data(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "init.sql").write_text(
            f"create user if not exists {SUPERUSER} identified by '{PASSWORD}';\n"
            f"grant all on *.* to {SUPERUSER} with grant option;\n"
        )
        if self.is_mariadb:
            _run(["mariadb-install-db", *self._common, "--skip-test-db", "--skip-name-resolve"])
        else:
            _run([self.program, *self._common, "--initialize-insecure"])
        if self._tls:
            request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 30"
            subject = ["-subj", f"/CN={HOST}", "-addext", f"subjectAltName=IP:{HOST}"]
            files = ["-keyout", self.folder / "server.key", "-out", self.certificate]
            _run(["openssl", *request.split(), *subject, *files])


def _run(command: list[Any]) -> None:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
