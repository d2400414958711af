"""Runs one workload: the tools take turns, so that a slow spell of the machine falls on all alike."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import duckdb

from bench import arrivals, changes, checksum, copies, stores, upserts
from bench.data import Data, progress
from bench.measure import measure
from bench.results import Result
from bench.tools import INLET, CannotRun, Job, Tool
from bench.workloads import Workload

# A peer that needs this many times inlet's time is not a close call, so it runs once.
SLOW_FACTOR = 3


def run_workload(
    workload: Workload, tools: list[Tool], data: Data, scale: float, repeats: int
) -> dict[str, Result]:
    scale *= workload.rows_factor
    data.checksum(workload.table, scale)
    source = workload.source(data, workload.table, scale)
    results = {tool.name: Result(tool) for tool in tools}
    with tempfile.TemporaryDirectory(
        prefix="inlet-bench-", dir=data.folder if workload.on_disk else "/dev/shm"
    ) as top:
        for _ in range(workload.repeats or repeats):
            for result in results.values():
                if result.failure or _is_slow(result, results.get(INLET.name)):
                    continue
                folder = Path(top, result.tool.name)
                job = Job(data, workload.table, scale, source, folder, workload.codec, workload.watermark)
                try:
                    _way_to_run(workload)(workload, job, result)
                except CannotRun as error:
                    result.failure = str(error)
                    progress(f"{workload.name}: {result.tool.name} cannot run: {error}")
                    shutil.rmtree(folder)
    return results


def _way_to_run(workload: Workload) -> Callable[[Workload, Job, Result], None]:
    if workload.watermark or workload.knows_files:
        return _run_with_nothing_new
    if workload.captures:
        return _run_flow if workload.follows else _run_backlog
    if workload.follows:
        return _run_continuously
    return _run_copy if workload.to_database else _run_load


def _is_slow(result: Result, ours: Result | None) -> bool:
    if not (result.samples and result.tool.environment and ours and ours.samples):
        return False
    return result.seconds > max(SLOW_FACTOR * ours.seconds, 10)


def _run_load(workload: Workload, job: Job, result: Result) -> None:
    job.folder.mkdir()
    if workload.merges:
        upserts.copy_table(job)
    if job.is_in_store:
        job.data.bucket.clear(f"{stores.OUTPUT}/")
    sample = measure(result.tool.commands(job), job, memory=True, sync=workload.on_disk)
    progress(f"{workload.name}: {result.tool.name} took {sample.seconds:.2f} s")
    if not result.samples and workload.merges:
        result.same_rows = upserts.has_merged(job)
    elif not result.samples:
        _check_output(job, result)
    result.samples.append(sample)
    shutil.rmtree(job.folder)


def _run_copy(workload: Workload, job: Job, result: Result) -> None:
    job.folder.mkdir()
    with copies.empty_destination(job):
        sample = measure(result.tool.commands(job), job, memory=True, sync=False)
        progress(f"{workload.name}: {result.tool.name} took {sample.seconds:.2f} s")
        if not result.samples:
            result.same_rows = copies.has_same_rows(job)
    result.samples.append(sample)
    shutil.rmtree(job.folder)


def _run_with_nothing_new(workload: Workload, job: Job, result: Result) -> None:
    job.folder.mkdir(exist_ok=True)
    commands = result.tool.commands(job)
    if not result.samples:
        measure(commands, job, memory=False, sync=False)
        _check_output(job, result)
    before = _files_and_commits(job.output)
    result.samples.append(measure(commands, job, memory=workload.knows_files, sync=workload.on_disk))
    if _files_and_commits(job.output) != before:
        raise CannotRun("it changed the destination though nothing was new")


def _run_continuously(_workload: Workload, job: Job, result: Result) -> None:
    result.samples += arrivals.measure_delays(result.tool, job)
    _check_output(job, result)


def _run_backlog(workload: Workload, job: Job, result: Result) -> None:
    job.folder.mkdir()
    changes.rewind(job, result.tool)
    sample = measure(result.tool.commands(job), job, memory=True, sync=False)
    progress(f"{workload.name}: {result.tool.name} took {sample.seconds:.2f} s")
    if not result.samples and result.tool.writes:
        result.same_rows = changes.equals_source(job)
    result.samples.append(sample)
    shutil.rmtree(job.folder)


def _run_flow(_workload: Workload, job: Job, result: Result) -> None:
    result.samples += changes.measure_delays(result.tool, job)
    result.output_files = len(checksum.data_files(job.output))
    result.same_rows = changes.equals_source(job)


def _files_and_commits(table: Path) -> set[Path]:
    return {*table.rglob("*.parquet"), *table.rglob("_delta_log/*")}


def _check_output(job: Job, result: Result) -> None:
    if result.tool.writes is None:
        return
    if job.is_in_store:
        job.data.bucket.download(stores.OUTPUT, job.output)
    files = checksum.data_files(job.output)
    result.output_files = len(files)
    result.output_bytes = sum(file.stat().st_size for file in files)
    try:
        result.same_rows = checksum.of_parquet(job.table, files) == job.data.checksum(job.table, job.scale)
    except duckdb.Error as error:
        progress(f"cannot read what {result.tool.name} wrote: {error}")
        result.same_rows = False
