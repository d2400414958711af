"""The results as Markdown, ready for the manual."""

import os
import re
from pathlib import Path

from bench.data import Data
from bench.results import MIB, NotMeasured, Result, Results, Target
from bench.workloads import Workload


def render(workloads: list[Workload], results: Results, data: Data, scale: float) -> str:
    parts = [_describe_machine(data, scale), _summary(workloads, results)]
    verdicts = [
        [workload.name, target.title, *_judge(target, results, workload.name)]
        for workload in workloads
        for target in workload.targets
    ]
    if verdicts:
        parts += ["### Targets", _table(["Workload", "Target", "Measured", "Verdict"], verdicts)]
    for workload in workloads:
        rows = data.checksum(workload.table, scale * workload.rows_factor).rows
        parts += [f"### {workload.name}", f"{workload.title}: {rows:,} rows."]
        parts += _describe_runs(results[workload.name])
    return "\n\n".join(parts)


def _describe_machine(data: Data, scale: float) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    with data.server.connect() as connection:
        major, minor = divmod(connection.info.server_version, 10000)
    cores = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine}"
    return (
        f"Scale {scale:g}, on {cores}"
        f" with {gib:.0f} GiB of memory, and PostgreSQL {major}.{minor} on the same cores."
    )


def _summary(workloads: list[Workload], results: Results) -> str:
    """The manual's table, from which chart.py draws the rows in bold."""
    rows = []
    for workload in workloads:
        ran = _fastest_first(results[workload.name])
        ours = next((result for result in ran if result.tool.name == "inlet"), None)
        if ours is None:
            continue
        baselines = [result for result in ran if result is not ours and not result.tool.environment]
        peers = [result for result in ran if result.tool.environment]
        rows.append(
            [
                f"**{workload.title}**" if workload.is_charted else workload.title,
                _time(ours.seconds) + (f", {_time(ours.slow_seconds)}" if workload.follows else ""),
                _mib(ours),
                _size_beside_duckdb(ours, results[workload.name].get("duckdb")),
                ", ".join(_beside(ours, baseline) for baseline in baselines),
                ", ".join(_beside(ours, peer) for peer in peers),
            ]
        )
    return _table(["Work", "Time", "MiB", "Size", "Baseline", "Peers"], rows, is_aligned=False)


def _fastest_first(results: dict[str, Result]) -> list[Result]:
    ran = (result for result in results.values() if not result.failure)
    return sorted(ran, key=lambda result: result.seconds)


def _time(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 0.1 else f"{seconds:.{1 if seconds >= 10 else 2}f} s"


def _mib(result: Result) -> str:
    return f"{result.peak_bytes / MIB:.0f}" if result.peak_bytes else ""


def _size_beside_duckdb(ours: Result, duckdb: Result | None) -> str:
    if duckdb is None or not duckdb.output_bytes or not ours.output_bytes:
        return ""
    return f"{ours.output_bytes / duckdb.output_bytes:.2f}"


def _beside(ours: Result, other: Result) -> str:
    ratio = other.seconds / ours.seconds
    name = re.sub(r" [0-9].*", "", other.tool.title)
    memory = f" ({_mib(other)})" if other.tool.environment and other.peak_bytes else ""
    return f"{name} {ratio:.{0 if ratio >= 10 else 2}f}{memory}"


def _judge(target: Target, results: Results, workload: str) -> list[str]:
    ours = results[workload].get("inlet")
    if ours and (ours.failure or not ours.same_rows):
        return ["inlet failed" if ours.failure else "inlet wrote other rows", "**missed**"]
    try:
        verdict = target.judge(results, workload)
    except NotMeasured:
        return ["", "not measured"]
    return [verdict.figure, "met" if verdict.met else "**missed**"]


def _describe_runs(results: dict[str, Result]) -> list[str]:
    ran = _fastest_first(results)
    ours = next((result for result in ran if result.tool.name == "inlet"), None)
    header = ["Tool", "Median", "Range", "Runs", "Ratio", "Peak MiB", "Output", "Rows"]
    failures = [
        f"{result.tool.title} could not run: {result.failure}"
        for result in results.values()
        if result.failure
    ]
    return [_table(header, [_row(result, ours) for result in ran]), *failures] if ran else failures


def _row(result: Result, ours: Result | None) -> list[str]:
    times = [sample.seconds for sample in result.samples]
    unit, factor, digits = ("ms", 1000, 1) if result.seconds < 0.1 else ("s", 1, 2)
    low, middle, high = (
        f"{seconds * factor:.{digits}f}" for seconds in (min(times), result.seconds, max(times))
    )
    return [
        result.tool.title,
        f"{middle} {unit}",
        f"{low}-{high}" if len(times) > 1 else "",
        str(len(times)),
        f"{result.seconds / ours.seconds:.2f}" if ours else "",
        _mib(result),
        f"{result.output_bytes / MIB:.1f} MiB {result.tool.writes}" if result.output_bytes else "",
        {True: "same", False: "**differ**", None: ""}[result.same_rows],
    ]


def _table(header: list[str], rows: list[list[str]], is_aligned: bool = True) -> str:
    widths = [max(map(len, column)) if is_aligned else 0 for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * max(width, 3) for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
