"""One load, set up afresh for each point, and what must hold when that point has gone wrong."""

import shutil
import signal
from collections import Counter

from faults.sweep.destinations import files_in, put_files
from faults.sweep.loads import DESTINATIONS, SOURCES, Load
from faults.sweep.shim import Operation, Shim
from faults.sweep.sources import ALTERED, loaded
from support.runner import Result, wait_until

BUSY = 75
# Runs vary a little, as in the number of files that a merge writes.
ATTEMPTS = 3


class Trial:
    def __init__(self, request, load: Load):
        self.load = load
        self.inlet = request.getfixturevalue("inlet")
        self.source = SOURCES[load.source](request)
        kind, store_kind = DESTINATIONS[load.destination]
        store = store_kind(request)
        self.destination = kind(request, store)
        self.scratch = self.inlet.folder / "scratch"
        self.inlet.env |= {"TMPDIR": self.scratch, "FAULT_NO_TMPFILE": "1" if load.as_on_nfs else None}
        places = [("other", self.inlet.folder / name) for name in ("home", "job")]
        places += [("state", self.inlet.state.parent), ("source", self.source.place)]
        places += [("destination", self.scratch), ("destination", self.destination.place)]
        self.shim = Shim(self.inlet, places)
        self._saved = self._saved_state = None
        self._choose_commands(store)
        self._foresee_rows()

    def _choose_commands(self, store):
        load = self.load
        source, *reading = self.source.words
        name = getattr(getattr(store, "database", None), "name", "")
        task = ["copy", source, *self.destination.words, *reading, f"--mode={load.mode}"]
        task += [option.format(database=name) for option in load.options]
        task += ["--key=id"] if load.mode in ("upsert", "scd2") else []
        alone = ["--jobs=1", "--threads=1"]
        self.first, self.command = task + alone, task + alone
        if load.step == "refresh":
            self.command += ["--refresh", "--discard-history"]
        elif load.step == "repair":
            self.source.reset()
            (self.inlet.folder / "job").write_text(self.inlet(*task, "--plan").stdout)
            self.command = ["verify", "job", "--repair", "--discard-history", *alone]
        elif load.step == "later" and load.reading == "full" and load.mode != "scd2":
            # The table loses a column, or gains one.
            (self.command if load.mode == "overwrite" else self.first).append("--exclude-column=stamp")

    def _foresee_rows(self):
        source, mode, step = self.source, self.load.mode, self.load.step
        first = loaded(Counter(), source.first, mode)
        self.old = None if step == "first" else first
        self.bad_rows = source.bad_rows * {"first": 1, "later": 2, "refresh": 3, "repair": 1}[step]
        if step == "first":
            self.new = first
        elif step == "later":
            self.new = loaded(first, source.news, mode, source.deleted)
        elif step == "refresh":
            self.new = loaded(Counter(), source.whole, mode)
        elif self.load.repairs_a_loss:
            self.old, self.new = loaded(Counter(), source.first[1:], mode), first
        else:
            self.new = loaded(first, ALTERED, "scd2" if mode == "scd2" else "upsert", deleted=(3,))

    def count(self) -> list[Operation]:
        """The operations of a run that nothing disturbs."""
        self._prepare()
        assert self.destination.read() == self.old != self.new
        result, operations = self.shim.run(self.command)
        assert result.status == 0, result.stderr
        self._check_end([self.new], may_have_repeated=False)
        return [operation for operation in operations if operation.place in self.load.places]

    def disturb(self, operation: Operation, fault: str) -> bool:
        """False if no run came to that operation."""
        return any(self._try(operation, fault) for _ in range(ATTEMPTS))

    def _try(self, operation: Operation, fault: str) -> bool:
        self._prepare()
        result, operations = self.shim.run(self.command, operation, fault)
        is_reached = operation in operations
        _check_exit(result, is_killed=is_reached and fault == "kill")
        rows = self.destination.read()
        replaces = self.load.mode == "overwrite" or self.load.step in ("refresh", "repair")
        allowed = self.destination.may_show(self.old, self.new, replaces) if result.status else [self.new]
        assert rows in allowed, f"it ended with {result.status} and left {_shown(rows)}"
        ends = [self.new]
        if (self.load.reading, self.load.mode) == ("full", "append") and self._has_ended(result):
            ends.append(loaded(self.new, self.source.news, "append"))
        wait_until(self._rerun)
        self._check_end(ends, may_have_repeated=True)
        return is_reached

    def _prepare(self):
        self.inlet.close()
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir()
        if self._saved is not None:
            put_files(self.inlet.state.parent, self._saved_state)
            self.destination.restore(self._saved)
            return
        shutil.rmtree(self.inlet.state.parent, ignore_errors=True)
        self.destination.reset()
        self.source.reset()
        if self.load.step != "first":
            self.inlet(*self.first)
        if self.load.repairs_a_loss:
            self.destination.lose_first_row()
        elif self.load.step == "repair":
            self.source.alter()
        elif self.load.step != "first":
            self.source.advance()
        if not self.source.has_slots:
            self._saved, self._saved_state = self.destination.save(), files_in(self.inlet.state.parent)

    def _has_ended(self, result: Result) -> bool:
        """Whether a full append is known to be done, so that the next one adds the rows again, by design."""
        if result.status != -signal.SIGKILL:
            return result.status == 0
        return [run["status"] for run in self.inlet("runs", "list").lines] == ["succeeded"] * 2

    def _rerun(self) -> bool:
        """False while the source has yet to see that the run before is gone."""
        result = self.inlet(*self.command, status=None)
        assert result.status in (0, BUSY), f"the rerun failed: {result.stderr}"
        return result.status == 0

    def _check_end(self, allowed: list[Counter], may_have_repeated: bool):
        rows = self.destination.read()
        assert rows in allowed, f"the rerun left {_shown(rows)}"
        counts = [self.bad_rows]
        if self.load.step == "refresh" and may_have_repeated:
            counts.append(self.bad_rows + 2 * self.source.bad_rows)
        assert self.destination.bad_rows() in counts, f"{self.destination.bad_rows()} rows are set aside"
        litter = self.destination.litter() + self.source.litter() + [*map(str, self.scratch.iterdir())]
        assert not litter, f"litter: {litter}"


def _check_exit(result: Result, is_killed: bool):
    assert result.status in ([-signal.SIGKILL] if is_killed else [0, 1]), f"it ended with {result}"
    if result.status == 1:
        assert "error: " in result.stderr, f"it does not say why it failed: {result}"
        assert '"internal"' not in result.stdout, result.stderr


def _shown(rows: Counter | None):
    return rows and sorted((key, note[:9], is_current) for key, note, is_current in rows.elements())
