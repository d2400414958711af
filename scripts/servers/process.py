"""A real server's process, in a folder of its own and on a free loopback port."""

import os
import pwd
import signal
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from servers.loopback import free_port

# Where scripts/setup-tool and scripts/venv install.
INSTALLED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "inlet"

Command = Sequence[str | Path]


class ServerProcess:
    """As a context manager, starts and stops. It ends when this process does, however that happens."""

    stop_signal = signal.SIGKILL

    def __init__(self, folder: Path, port: int = 0):
        self.folder = folder
        self.port = port
        self.log = folder / "server.log"
        self._owner: pwd.struct_passwd | None = None
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Returns once the server takes requests. A restart keeps the port and the data."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if not (self.folder / "data").exists():
            self._create_data()
        self.port = self.port or free_port()
        command = self._command()
        with self.log.open("wb") as log:
            tied = ["setpriv", "--pdeathsig", self.stop_signal.name.removeprefix("SIG")]
            self._process = self._spawn([*tied, *command], log.fileno())
        deadline = time.monotonic() + 120
        while not self._is_ready():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"{command[0]} did not start:\n{self.log.read_text()}")
            time.sleep(0.02)

    def stop(self) -> None:
        if self._process is not None:
            self._process.send_signal(self.stop_signal)
            self._process.wait()
            self._process = None

    def _create_data(self) -> None:
        """Makes the folder `data`, for a server that cannot start without it."""

    def _command(self) -> Command:
        raise NotImplementedError

    def _variables(self) -> dict[str, str]:
        return {}

    def _is_ready(self) -> bool:
        raise NotImplementedError

    def _run(self, command: Command) -> None:
        process = self._spawn(command, subprocess.PIPE)
        output, _ = process.communicate()
        if process.returncode != 0:
            raise RuntimeError(f"{command[0]} failed:\n{output.decode()}")

    def _spawn(self, command: Command, output: int) -> subprocess.Popen[bytes]:
        variables = {"PATH": os.defpath, "HOME": str(self.folder), "LC_ALL": "C.UTF-8", "TZ": "UTC"}
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env=variables | self._variables(),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            user=self._owner.pw_uid if self._owner else None,
            group=self._owner.pw_gid if self._owner else None,
            extra_groups=[] if self._owner else None,
        )
