"""Loads from MinIO into MinIO, directly or with a delay added to every request."""

import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from bench import small_files
from bench.data import DELAY_SECONDS, Data, progress
from bench.environments import SCRIPTS, pinned_version
from bench.results import Results, Target, Verdict, find_result
from bench.tables import Table
from bench.tools import EXECUTABLE, POLARS, Command, Job, Tool, installed, packaged

OUTPUT = "output"
SMALL_FILES = 10_000


def csv_object(data: Data, table: Table, scale: float) -> str:
    path = data.csv(table, scale)
    data.bucket.put(path.name, path.read_bytes())
    return data.bucket.url(path.name)


def distant_files(data: Data, _table: Table, scale: float) -> str:
    progress("filling a bucket with small files")
    with tempfile.TemporaryDirectory() as folder:
        small_files.write_tree(Path(folder), small_files.count_files(scale))
        data.bucket.upload(Path(folder), "distant")
    return data.bucket.url("distant")


def round_trips_within(share: int) -> Target:
    def judge(results: Results, workload: str) -> Verdict:
        trips = find_result(results, workload).seconds / DELAY_SECONDS
        return Verdict(f"{trips:.0f} round trips", trips < SMALL_FILES / share)

    return Target(f"under {SMALL_FILES // share} round trips", judge)


def _files(job: Job) -> str:
    return f"{job.source}/**/*.json" if job.is_distant else job.source


def _inlet(job: Job) -> list[Command]:
    verb = ["autoload", "--option=cloudFiles.format=json"] if job.is_distant else ["copy"]
    return [[EXECUTABLE, *verb, job.source, job.data.bucket.url(OUTPUT)]]


def _duckdb(job: Job) -> list[Command]:
    bucket = job.bucket
    extension = packaged("duckdb-httpfs", "duckdb_extension_*/*/*/*.duckdb_extension")
    secret = (
        f"key_id '{bucket.user}', secret '{bucket.secret}', endpoint '{urlsplit(bucket.endpoint).netloc}'"
    )
    script = f"load '{extension}'; create secret (type s3, {secret}, url_style 'path', use_ssl false);"
    # A thread waits for each of its requests, so DuckDB advises more threads than cores for remote files.
    script += "set preserve_insertion_order = false;" + ("set threads = 64;" if job.is_distant else "")
    options = "format parquet, compression snappy, per_thread_output"
    script += f"copy (from '{_files(job)}') to '{bucket.url(OUTPUT)}' ({options})"
    return [[packaged("duckdb-httpfs", "duckdb_cli/duckdb"), "-c", script]]


def _script(name: str, title: str, writes: str, environment: str) -> Tool:
    def commands(job: Job) -> list[Command]:
        script = SCRIPTS / f"bench/peers/with_{name}_store.py"
        return [[installed(environment) / "bin/python", script, _files(job), job.bucket.url(OUTPUT)]]

    return Tool(name, title, writes, commands, environment)


INLET = Tool("inlet", "inlet", "Delta", _inlet)
FILE_PEERS = [
    _script("polars", POLARS.title, "Parquet", "polars"),
    Tool(
        "duckdb",
        f"DuckDB {pinned_version('duckdb-httpfs', 'duckdb-cli')}",
        "Parquet",
        _duckdb,
        "duckdb-httpfs",
    ),
]
_ARROW = f"pyarrow {pinned_version('arrow', 'pyarrow')}, delta-rs {pinned_version('arrow', 'deltalake')}"
PEERS = [*FILE_PEERS, _script("arrow", _ARROW, "Delta", "arrow")]
