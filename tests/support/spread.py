"""A launcher for `inlet run --spread` that a test can steer, with this machine for a cluster."""

import itertools
import json
import subprocess
from collections.abc import Callable

from deltalake import DeltaTable

from support.runner import Inlet, Result


def plan(inlet: Inlet, *command, name: str = "job") -> str:
    """Writes the task lines of a `copy` or an `autoload` to a file."""
    (inlet.folder / name).write_text(inlet(*command, "--plan").stdout)
    return name


def assert_no_spare_files(bucket, name: str) -> None:
    """What executors have written is what the table holds."""
    table = DeltaTable(bucket.url(name), storage_options=bucket.delta_options)
    assert sorted(table.file_uris()) == [bucket.url(key) for key in bucket.keys(f"{name}/inlet-")]


class Driver:
    """`finish()` does all the work as it comes. To step in, take `next_round()` and `answer` its lines."""

    _attempts = itertools.count()

    def __init__(self, inlet: Inlet, *arguments, width: int = 3, split: str | None = "*"):
        self.inlet = inlet
        options = ["--spread", width, *(["--split", split] if split else [])]
        self.run = inlet.start("run", *arguments, *options, stdout=subprocess.PIPE)
        self.reports: list[dict] = []
        self.rounds: list[list[dict]] = []

    def next_round(self) -> list[dict] | None:
        """Its work lines, or None once the run has ended."""
        lines = []
        for line in map(json.loads, self.run.process.stdout):
            if "round" not in line:
                self.reports.append(line)
            elif "work" in line:
                lines.append(line)
                if len(lines) == line["count"]:
                    self.rounds.append(lines)
                    return lines
        return None

    def attempt(self, line: dict, *options, **more) -> Result:
        """`inlet work`, with a state file of its own."""
        state = f"attempt{next(self._attempts)}.db"
        return self.inlet("work", "--state", state, *options, stdin=json.dumps(line), **more)

    def work(self, line: dict) -> dict:
        return self.attempt(line).json

    def answer(self, *results: dict | str) -> None:
        text = "".join((one if isinstance(one, str) else json.dumps(one)) + "\n" for one in results)
        self.run.process.stdin.write(text.encode())
        self.run.process.stdin.flush()

    def finish(self, status: int = 0, work: Callable[[dict], dict] | None = None) -> dict:
        """Returns the last report."""
        __tracebackhide__ = True
        while lines := self.next_round():
            self.answer(*map(work or self.work, reversed(lines)))
        assert self.run.process.wait(60) == status, self.reports
        return self.reports[-1]
