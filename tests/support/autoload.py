"""A folder `in` of JSON files whose rows are numbers, and `inlet autoload` of it into the table `out`."""

import os
from pathlib import Path

from support.rows import delta_rs_rows
from support.runner import Inlet, Log, Running


def as_flags(*options: str) -> list[str]:
    """NAME=VALUE becomes an --option; a flag stays."""
    return [option if option.startswith("--") else f"--option={option}" for option in options]


def lines_of(*numbers: int) -> str:
    return "".join(f'{{"n": {number}}}\n' for number in numbers)


class Stream:
    def __init__(self, inlet: Inlet):
        self.inlet = inlet
        self.folder = inlet.folder / "in"
        self.out = inlet.folder / "out"
        self.folder.mkdir()
        self._log = Log(inlet)

    def put(self, name: str, *numbers: int, modified: float | None = None) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(lines_of(*numbers))
        if modified is not None:
            os.utime(path, (modified, modified))
        return path

    def command(self, *options: str, source: str = "in") -> list[str]:
        return ["autoload", source, "out", *as_flags("cloudFiles.format=json", *options)]

    def load(self, *options: str, source: str = "in", status: int = 0) -> dict:
        return self.inlet(*self.command(*options, source=source), status=status).json

    def start(self, *options: str, trigger: str = "continuous", source: str = "in", **more) -> Running:
        """Its reports go to `reports`."""
        return self._log.start(*self.command(*options, source=source), "--trigger", trigger, **more)

    def reports(self) -> list[dict]:
        return self._log.lines()

    def wait_for(self, rows: int) -> None:
        """Until the run that was started last has written so many."""
        self._log.wait_for_rows(rows)

    def numbers(self) -> list[int]:
        return sorted(int(row["n"]) for row in delta_rs_rows(self.out))

    def states(self, *target: str) -> dict[str, dict]:
        """`inlet files list`, by the path below the folder."""
        lines = self.inlet("files", "list", *target).lines
        return {str(Path(line["path"]).relative_to(self.folder.resolve())): line for line in lines}

    def left(self) -> list[str]:
        return sorted(str(path.relative_to(self.folder)) for path in self.folder.rglob("*") if path.is_file())
