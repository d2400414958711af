"""What was measured, and the targets that judge it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median, quantiles

from bench.measure import Sample
from bench.tools import Tool

MIB = 1 << 20


@dataclass
class Result:
    """One tool's runs of one workload."""

    tool: Tool
    samples: list[Sample] = field(default_factory=list)
    output_bytes: int | None = None
    output_files: int | None = None
    same_rows: bool | None = None
    failure: str | None = None

    @property
    def seconds(self) -> float:
        return median(sample.seconds for sample in self.samples)

    @property
    def slow_seconds(self) -> float:
        """The 99th percentile."""
        return quantiles((sample.seconds for sample in self.samples), n=100, method="inclusive")[-1]

    @property
    def peak_bytes(self) -> int | None:
        return max((sample.peak_bytes for sample in self.samples if sample.peak_bytes), default=None)


Results = dict[str, dict[str, Result]]  # by workload, then by tool


class NotMeasured(Exception):
    """A run that a target needs was left out or failed."""


@dataclass(frozen=True)
class Verdict:
    figure: str
    met: bool


@dataclass(frozen=True)
class Target:
    title: str
    judge: Callable[[Results, str], Verdict]  # given the workload's name; may raise NotMeasured


def find_result(results: Results, workload: str, tool: str = "inlet") -> Result:
    result = results.get(workload, {}).get(tool)
    if result is None or result.failure:
        raise NotMeasured
    return result


def _known(value: int | None) -> int:
    if value is None:
        raise NotMeasured
    return value


def time_within(limit: float, baseline: Tool) -> Target:
    def judge(results: Results, workload: str) -> Verdict:
        ratio = find_result(results, workload).seconds / find_result(results, workload, baseline.name).seconds
        return Verdict(f"{ratio:.2f} times", ratio <= limit)

    return Target(f"at most {limit:g} times as long as {baseline.title}", judge)


def faster_than(title: str, peers: list[Tool], factor: float = 1) -> Target:
    def judge(results: Results, workload: str) -> Verdict:
        ran = [result for result in results[workload].values() if result.tool in peers and not result.failure]
        if not ran:
            raise NotMeasured
        best = min(ran, key=lambda result: result.seconds)
        ratio = best.seconds / find_result(results, workload).seconds
        partial = f" ({len(ran)} of {len(peers)} peers ran)" if len(ran) < len(peers) else ""
        return Verdict(f"{ratio:.2f} times as fast as {best.tool.title}{partial}", ratio >= factor)

    return Target(title, judge)


def memory_within(limit_mib: int) -> Target:
    def judge(results: Results, workload: str) -> Verdict:
        mib = _known(find_result(results, workload).peak_bytes) / MIB
        return Verdict(f"{mib:.0f} MiB", mib <= limit_mib)

    return Target(f"peak memory at most {limit_mib} MiB", judge)


def memory_growth_within(limit: float, smaller_workload: str) -> Target:
    def judge(results: Results, workload: str) -> Verdict:
        large, small = (
            _known(find_result(results, name).peak_bytes) for name in (workload, smaller_workload)
        )
        return Verdict(f"{large / small:.2f} times", large / small <= limit)

    return Target(f"peak memory at most {limit:g} times that of {smaller_workload}", judge)


def time_growth_within(limit: float, smaller_workload: str) -> Target:
    def judge(results: Results, workload: str) -> Verdict:
        ratio = find_result(results, workload).seconds / find_result(results, smaller_workload).seconds
        return Verdict(f"{ratio:.2f} times", ratio <= limit)

    return Target(f"at most {limit:g} times as long as {smaller_workload}", judge)


def files_within(limit: int) -> Target:
    def judge(results: Results, workload: str) -> Verdict:
        files = _known(find_result(results, workload).output_files)
        return Verdict(f"{files} files", files <= limit)

    return Target(f"at most {limit} data files", judge)


def size_within(limit: float) -> Target:
    def judge(results: Results, workload: str) -> Verdict:
        ours, theirs = (
            _known(find_result(results, workload, tool).output_bytes) for tool in ("inlet", "duckdb")
        )
        return Verdict(f"{ours / theirs:.2f} times", ours / theirs <= limit)

    return Target(f"files at most {limit:g} times the size of DuckDB's", judge)
