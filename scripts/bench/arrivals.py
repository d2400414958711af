"""Files that are known already, and files that arrive while a continuous load runs."""

import json
import random
import subprocess
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import duckdb

from bench.measure import Sample
from bench.results import NotMeasured, Results, Target, Verdict
from bench.small_files import ROWS_PER_FILE
from bench.tools import CannotRun, Job, Tool

_MEAN_GAP_SECONDS = 0.03
_TIMEOUT_SECONDS = 60
_FIND_SCRIPT = r"""exec find "$0" -type f -printf '%p %s %T@\n' >/dev/null"""

FIND = Tool("find", "find -printf", None, lambda job: [["sh", "-c", _FIND_SCRIPT, job.source]])


class CommitReader:
    """Reads each commit's new data files with DuckDB as soon as the commit is in the log.

    `query` is given the files, and selects the numbers of the writes that their rows came from.
    """

    def __init__(self, table: Path, query: str) -> None:
        self._table = table
        self._query = query
        self._known: set[str] = set()
        self._version = 0
        self._connection = duckdb.connect(config={"threads": 1})
        self.read_at: dict[int, float] = {}  # by those numbers

    def follow(self, is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not is_done():
            if time.monotonic() > deadline:
                raise CannotRun(f"a write was not loaded in {_TIMEOUT_SECONDS} s")
            commit = self._table / f"_delta_log/{self._version:020}.json"
            if commit.exists():
                self._read(commit)
            else:
                time.sleep(0.001)

    def pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.follow(lambda: time.monotonic() >= end)

    def _read(self, commit: Path) -> None:
        actions = [json.loads(line) for line in commit.read_text().splitlines()]
        # A file is added again with each deletion vector, and compaction adds no rows.
        added = {action["add"]["path"]: action["add"]["dataChange"] for action in actions if "add" in action}
        files = [
            str(self._table / path) for path, is_new in added.items() if is_new and path not in self._known
        ]
        self._known.update(added)
        for (number,) in self._connection.execute(self._query, [files]).fetchall() if files else []:
            self.read_at.setdefault(number, time.perf_counter())
        self._version += 1


def measure_delays(tool: Tool, job: Job) -> list[Sample]:
    """Writes the tree's files one by one into a folder that is being loaded. Gives a sample for each but the
    first, which shows that the load has started."""
    landing = job.folder / "landing-json"
    landing.mkdir(parents=True)
    [command] = tool.commands(replace(job, source=str(landing)))
    chance = random.Random(0)
    reader = CommitReader(job.output, f"select distinct id::bigint // {ROWS_PER_FILE} from read_parquet(?)")
    closed_at: list[float] = []
    with subprocess.Popen(
        [*command, "--trigger=continuous"], env=job.variables, stdout=subprocess.DEVNULL
    ) as load:
        try:
            for file in sorted(Path(job.source).glob("*/*/*")):
                copy = landing / file.relative_to(job.source)
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(file.read_bytes())
                closed_at.append(time.perf_counter())
                reader.follow(lambda: 0 in reader.read_at)
                reader.pause(chance.expovariate(1 / _MEAN_GAP_SECONDS))
            reader.follow(lambda: len(reader.read_at) == len(closed_at))
        finally:
            load.terminate()
    return [Sample(reader.read_at[number] - closed_at[number], None) for number in range(1, len(closed_at))]


def delay_within(limit_ms: int) -> Target:
    def judge(results: Results, workload: str) -> Verdict:
        result = results[workload].get("inlet")
        if result is None or len(result.samples) < 2:
            raise NotMeasured
        delay = result.slow_seconds * 1000
        return Verdict(f"{delay:.0f} ms", delay < limit_ms)

    return Target(f"under {limit_ms} ms at the 99th percentile", judge)
