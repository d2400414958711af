"""Runs inlet with shim.cpp, which notes its operations and can make one of them go wrong."""

import itertools
import re
from dataclasses import dataclass, field
from pathlib import Path

from servers.loopback import HOST
from support.environment import EXECUTABLE, unavailable
from support.runner import Inlet, Result

LIBRARY = EXECUTABLE.parent / "tests/fault_shim.so"
_QUERY = re.compile(r"(GET|HEAD) |.{0,24}(select|show) ", re.IGNORECASE)
_DECISIVE = re.compile(r" HTTP/1\.1$|commit|(create|alter|rename|drop) table", re.IGNORECASE)
_NAMING = ("link", "rename", "unlink")


@dataclass(frozen=True)
class Operation:
    """The `number`th such call at a place. `detail` is its path, or the start of its request."""

    place: str
    call: str
    number: int
    detail: str = field(compare=False)

    @property
    def is_change(self) -> bool:
        """Whether it may leave a trace that outlives the process."""
        if self.call == "send":
            return self.place == "source" or not _QUERY.match(self.detail)
        is_nameless = self.detail.endswith("(deleted)")
        return self.call in ("create", "write", "mkdir", *_NAMING) and not is_nameless

    @property
    def is_decisive(self) -> bool:
        """Whether it takes effect by itself, outside any transaction."""
        is_request = self.call == "send" and self.place == "destination" and self.is_change
        return self.call in _NAMING or (is_request and bool(_DECISIVE.search(self.detail)))


def points_of(operations: list[Operation]) -> list[tuple[Operation, str]]:
    """Each operation with each of its faults.

    fail: it does not happen; the disk is full or gives an error, or the connection breaks.
    kill: the process is killed just before it. Between two changes all kills are alike, so one is tried.
    lose: it happens and yet is reported as failed, or its reply breaks off.
    outage: the same, and all that follows at this place fails.
    """
    points = []
    for before, operation in itertools.pairwise([None, *operations]):
        applies = {
            "fail": True,
            "kill": before is None or before.is_change,
            "lose": operation.is_decisive or (operation.call == "send" and operation.is_change),
            "outage": operation.is_decisive,
        }
        points += [(operation, fault) for fault in applies if applies[fault]]
    return points


class Shim:
    """`places` names folders, files and ports of the test's own. The first that matches counts."""

    def __init__(self, inlet: Inlet, places: list[tuple[str, Path | int]]):
        if not LIBRARY.exists():
            unavailable(f"{LIBRARY} (make test)")
        self._inlet = inlet
        self._log = inlet.folder / "operations"
        lines = [f"{name} {HOST}:{at};" if isinstance(at, int) else f"{name} {at}" for name, at in places]
        # The runs that set a point up, and the reruns, gain its speed.
        inlet.env["LD_PRELOAD"] = LIBRARY
        self._variables = {"FAULT_PLACES": "\n".join(lines), "FAULT_LOG": self._log}

    def run(self, command: list, at: Operation | None = None, fault="") -> tuple[Result, list[Operation]]:
        """Gives the operations that it came to."""
        variables = self._variables
        if at:
            variables = variables | {"FAULT_AT": f"{at.place} {at.call} {at.number}", "FAULT_KIND": fault}
            # A request whose reply was lost is sent again. The other faults get past the retries.
            variables["INLET_HTTP_ATTEMPTS"] = 2 if fault == "lose" else 1
        self._log.write_text("")
        result = self._inlet(*command, status=None, env=variables)
        lines = (line.split(" ", 3) for line in self._log.read_text().splitlines())
        return result, [Operation(place, call, int(number), detail) for place, call, number, detail in lines]
