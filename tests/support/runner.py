"""Runs the executable as a user would."""

import json
import os
import select
import shlex
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from support.environment import EXECUTABLE, NO_CLOUD

TIMEOUT_SECONDS = 120


@dataclass
class Result:
    """A finished run. `status` is the exit code, or minus the signal that ended it."""

    status: int
    stdout: str
    stderr: str

    @property
    def lines(self) -> list:
        """stdout parsed as JSON Lines."""
        return [json.loads(line) for line in self.stdout.split("\n") if line]

    @property
    def json(self):
        """stdout parsed as one JSON document, such as the report of a run with one task."""
        return json.loads(self.stdout)


class Running:
    """A run in the background. Its output goes to files, so it never blocks on a full pipe."""

    def __init__(self, command: list[str], **options):
        self._outputs = [tempfile.TemporaryFile() for _ in range(2)]  # noqa: SIM115 (closed by close)
        streams = {"stdin": subprocess.PIPE, "stdout": self._outputs[0], "stderr": self._outputs[1]}
        self.process = subprocess.Popen(command, **(streams | options))

    def wait(self, status: int | None = 0, *, stdin: str | bytes = b"", timeout=TIMEOUT_SECONDS) -> Result:
        """Sends the rest of stdin, waits for the end, and checks the status unless that is None."""
        __tracebackhide__ = True
        if not stdin and not self.process.stdout and not self.process.stderr:
            self._await_end(timeout)
        self.process.communicate(stdin.encode() if isinstance(stdin, str) else stdin, timeout)
        result = Result(self.process.returncode, *map(_read_text, self._outputs))
        if status is not None and result.status != status:
            raise AssertionError(
                f"{shlex.join(self.process.args)}\nended with {result.status}, not {status}\n"
                f"stdout: {result.stdout[-4000:]}\nstderr: {result.stderr[-4000:]}"
            )
        return result

    def _await_end(self, timeout: float) -> None:
        """Popen's own wait polls, and so adds about a third to a short run."""
        if self.process.stdin:
            self.process.stdin.close()
            self.process.stdin = None
        if self.process.poll() is None:
            with open(os.pidfd_open(self.process.pid), "rb", buffering=0) as handle:
                if not select.select([handle], [], [], timeout)[0]:
                    raise subprocess.TimeoutExpired(self.process.args, timeout)

    def kill(self, number: int = signal.SIGKILL) -> Result:
        """Sends a signal and waits. The run may have ended by itself first: see the result's status."""
        self.process.send_signal(number)
        self.process.wait(TIMEOUT_SECONDS)
        return self.wait(status=None)

    def output(self) -> bytes:
        """All that it has written to stdout and stderr so far."""
        files = [output.fileno() for output in self._outputs if not output.closed]
        return b"".join(os.pread(file, os.fstat(file).st_size, 0) for file in files)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        for output in self._outputs:
            output.close()


class Log:
    """The JSON lines of a run in the background, while it runs."""

    def __init__(self, inlet: "Inlet", name: str = "reports"):
        self._inlet = inlet
        self.path = inlet.folder / name

    def start(self, *args, **options) -> Running:
        """Forgets the lines of any earlier run."""
        with self.path.open("w") as log:
            return self._inlet.start(*args, stdout=log, **options)

    def lines(self) -> list[dict]:
        # The last may be unfinished.
        return [json.loads(line) for line in self.path.read_text().split("\n")[:-1]]

    def wait_for_rows(self, rows: int, seconds: float = 30) -> None:
        wait_until(
            lambda: self.lines() and sum(line["rows_written"] for line in self.lines()) >= rows, seconds
        )


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def _read_text(file) -> str:
    file.seek(0)
    return file.read().decode(errors="surrogateescape")


class Inlet:
    """Runs inlet in `folder`, with its own `state` file and `lake` and none of the caller's settings.

        report = inlet("copy", "orders.csv", "orders").json
        rows = inlet("cat", "orders").lines
        error = inlet("run", "-", stdin="{", status=2).stderr
        run = inlet.start("copy", "big.csv", "big"); ...; run.kill()

    `env` holds the variables of every run; a test may change it.
    """

    def __init__(self, folder: Path):
        self.path = EXECUTABLE
        self.folder = folder
        self.state = folder / "state/state.db"
        self.lake = folder / "lake"
        self.env = {
            "PATH": f"{EXECUTABLE.parent}:{os.defpath}",
            "HOME": str(folder / "home"),
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "INLET_STATE": str(self.state),
            "INLET_LAKE": str(self.lake),
            "TSAN_OPTIONS": os.environ.get("TSAN_OPTIONS", ""),
            **NO_CLOUD,
        }
        self._runs: list[Running] = []

    def __call__(self, *args, status: int | None = 0, stdin="", timeout=TIMEOUT_SECONDS, **options) -> Result:
        """Runs to the end and checks the exit status. `options` are those of `start`."""
        __tracebackhide__ = True
        return self.start(*args, **options).wait(status, stdin=stdin, timeout=timeout)

    def start(self, *args, env: dict | None = None, **options) -> Running:
        """Starts a run. `env` adds variables, or removes those set to None; `options` go to Popen."""
        return self._start([self.path, *args], env, options)

    def shell(self, script: str, *, status: int | None = 0, env: dict | None = None) -> Result:
        """Runs a bash script, such as a pipeline, with inlet on its PATH. Any failing command fails it."""
        __tracebackhide__ = True
        return self._start(["bash", "-e", "-o", "pipefail", "-c", script], env, {}).wait(status)

    def write(self, name: str, text: str, mode: int = 0o600) -> Path:
        """Makes a file under `folder`."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def outputs(self) -> list[tuple[str, bytes]]:
        """Each run's arguments, and what it has printed."""
        return [(shlex.join(run.process.args[1:]), run.output()) for run in self._runs]

    def start_program(self, *command, env: dict | None = None) -> Running:
        """As `start`, for a program that runs inlet in its turn."""
        return self._start(list(command), env, {})

    def close(self) -> None:
        """Ends whatever is still running."""
        for run in self._runs:
            run.close()
        self._runs.clear()

    def _start(self, command: list, env: dict | None, options: dict) -> Running:
        variables = {
            name: str(value) for name, value in (self.env | (env or {})).items() if value is not None
        }
        run = Running([str(word) for word in command], **({"cwd": self.folder, "env": variables} | options))
        self._runs.append(run)
        return run
