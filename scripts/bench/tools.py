"""How each tool does a job."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench import mariadb
from bench.data import Data
from bench.environments import SCRIPTS, environment, is_isolated, pinned_version
from bench.tables import Table
from servers import mysql
from servers.loopback import HOST
from servers.postgres import PASSWORD, SUPERUSER
from servers.stores.buckets import Bucket

EXECUTABLE = Path(os.environ.get("INLET_BIN", SCRIPTS.parent / "build/release/inlet")).absolute()

LINEITEM_KEYS = ["l_orderkey", "l_linenumber"]

Command = list[str | Path]


class CannotRun(Exception):
    """A tool is absent or failed; the message says why, for the report."""


@dataclass(frozen=True)
class Job:
    data: Data
    table: Table
    scale: float
    source: str  # a CSV file, or a database's URL with no password
    folder: Path  # the tool's home, for its output, state and temporary files
    codec: str
    watermark: str | None

    @property
    def output(self) -> Path:
        return self.folder / "output"

    @property
    def is_postgres(self) -> bool:
        return self.source.startswith("postgres:")

    @property
    def is_mysql(self) -> bool:
        return self.source.startswith("mysql:")

    @property
    def is_in_store(self) -> bool:
        return self.source.startswith("s3:")

    @property
    def is_distant(self) -> bool:
        return self.is_in_store and self.source.endswith("/distant")

    @property
    def bucket(self) -> Bucket:
        return self.data.distant_bucket if self.is_distant else self.data.bucket

    @property
    def database(self) -> str:
        return self.source.rpartition("/")[2]

    @property
    def qualified_table(self) -> str:
        return f"{self.database if self.is_mysql else 'public'}.{self.table.name}"

    @property
    def login(self) -> str:
        """The source, with the password for tools that do not read it from a variable."""
        password = mysql.PASSWORD if self.is_mysql else PASSWORD
        return self.source.replace(f"://{SUPERUSER}@", f"://{SUPERUSER}:{password}@")

    @property
    def variables(self) -> dict[str, str]:
        return {
            "PATH": os.defpath,
            "HOME": str(self.folder),
            "TMPDIR": str(self.folder),
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "PGPASSWORD": PASSWORD,
            "MYSQL_PWD": mysql.PASSWORD,
            "SQLCMDPASSWORD": os.environ.get("SQLCMDPASSWORD", ""),
            "INLET_STATE": str(self.folder / "state.db"),
            "INGESTR_DISABLE_TELEMETRY": "true",
            "SLING_DISABLE_TELEMETRY": "true",
            # Its own Parquet writer. The default one downloads DuckDB and an extension as it runs.
            "SLING_DUCKDB_COMPUTE": "false",
            "RUNTIME__DLTHUB_TELEMETRY": "false",
            "AWS_EC2_METADATA_DISABLED": "true",
            **(self.bucket.variables if self.is_in_store else {}),
        }


@dataclass(frozen=True)
class Tool:
    name: str  # for --tools
    title: str
    writes: str | None  # the format, or None for a baseline that keeps nothing
    commands: Callable[[Job], list[Command]]  # run at the same time
    environment: str | None = None


def installed(name: str) -> Path:
    folder = environment(name)
    if folder is None:
        raise CannotRun("its packages could not be installed")
    return folder


def packaged(environment: str, pattern: str) -> Path:
    """A file inside an installed package. A program run from there is timed without its Python launcher."""
    for path in installed(environment).glob(f"lib/*/site-packages/{pattern}"):
        return path
    raise CannotRun(f"its package holds no {pattern}")


def _inlet(job: Job) -> list[Command]:
    command: Command = [EXECUTABLE, "copy", job.source, job.output]
    if job.is_postgres or job.is_mysql:
        command += ["--table", job.table.name]
    if job.watermark:
        command += ["--watermark", job.watermark]
    if job.codec != "snappy":
        command += ["--compression", job.codec]
    return [command]


def inlet_upsert(*options: str) -> Tool:
    keys = [f"--key={key}" for key in LINEITEM_KEYS]
    return Tool("inlet", "inlet", "Delta", lambda job: [[*_inlet(job)[0], *keys, *options]])


def _psql(job: Job, statement: str) -> Command:
    # The psql on Debian's PATH is a Perl script that takes longer than the query.
    return [job.data.server.programs / "psql", "-X", "-o", "/dev/null", "-c", statement, job.source]


def _drain(job: Job) -> list[Command]:
    middle = f"'({job.data.pages(job.table, job.scale) // 2},0)'"
    return [
        _psql(job, f"copy (select * from {job.table.name} where {half}) to stdout (format binary)")
        for half in (f"ctid < {middle}", f"ctid >= {middle}")
    ]


def _drain_mariadb(job: Job) -> list[Command]:
    server = job.data.mariadb_server
    middle = mariadb.middle_key(server, job.database, job.table)
    client = f"exec mariadb --no-defaults -h{HOST} -P{server.port} -u{SUPERUSER} --quick --batch --raw"
    rows = f"select * from {job.qualified_table} where {job.table.key}"
    return [["sh", "-c", f"{client} -e '{rows} {half} {middle}' >/dev/null"] for half in ("<", ">=")]


def _one_query(job: Job) -> list[Command]:
    return [_psql(job, f"select max({job.watermark}) from {job.table.name}")]


def _ingestr(job: Job) -> list[Command]:
    command: Command = [installed("ingestr") / "bin/ingestr", "ingest", "--yes", "--progress=log"]
    command += [f"--source-uri={job.login}", f"--source-table={job.qualified_table}", "--no-load-timestamp"]
    command += [f"--dest-uri=parquet://{job.output}/data.parquet", f"--dest-table={job.table.name}"]
    return [command]


def _sling(job: Job) -> list[Command]:
    if not is_isolated():
        raise CannotRun(
            "its update check cannot be turned off, and this user cannot make a network namespace"
        )
    command: Command = [packaged("sling", "sling_linux_amd64/bin/sling-linux-amd64"), "run"]
    command += ["--src-conn", job.login + ("" if job.is_mysql else "?sslmode=disable")]
    command += ["--src-stream", job.qualified_table]
    command += ["--tgt-object", f"file://{job.output}/data.parquet"]
    return [command]


def _script(
    name: str, title: str, writes: str, environment: str, arguments: Callable[[Job], Command]
) -> Tool:
    """A peer that is a Python library, driven by peers/with_NAME.py."""

    def commands(job: Job) -> list[Command]:
        return [
            [installed(environment) / "bin/python", SCRIPTS / f"bench/peers/with_{name}.py", *arguments(job)]
        ]

    return Tool(name, title, writes, commands, environment)


def _duckdb(environment: str) -> Tool:
    def commands(job: Job) -> list[Command]:
        # As DuckDB advises for large exports: drop the order of the rows, and write a file for each thread.
        script = "set preserve_insertion_order = false;"
        rows = f"'{job.source}'"
        if job.is_postgres or job.is_mysql:
            extension = packaged(environment, "duckdb_extension_*/*/*/*.duckdb_extension")
            kind = "mysql" if job.is_mysql else "postgres"
            script += f"load '{extension}'; attach '{job.login}' as source (type {kind}, read_only);"
            rows = f"source.{job.qualified_table}"
        options = f"format parquet, compression {job.codec}, per_thread_output"
        script += f"copy (from {rows}) to '{job.output}' ({options})"
        return [[packaged(environment, "duckdb_cli/duckdb"), "-c", script]]

    return Tool(
        "duckdb", f"DuckDB {pinned_version(environment, 'duckdb-cli')}", "Parquet", commands, environment
    )


def _split_by_key(job: Job) -> Command:
    return [job.login, job.table.name, job.table.key, job.output]


_DELTA_RS = f"delta-rs {pinned_version('arrow', 'deltalake')}"

INLET = Tool("inlet", "inlet", "Delta", _inlet)
DRAIN = Tool("drain", "the drain", None, _drain)
DRAIN_MARIADB = Tool("drain", "the drain", None, _drain_mariadb)
PSQL = Tool("psql", "psql", None, _one_query)
DUCKDB = _duckdb("duckdb")
DUCKDB_POSTGRES = _duckdb("duckdb-postgres")
DUCKDB_MYSQL = _duckdb("duckdb-mysql")
POLARS = _script(
    "polars",
    f"Polars {pinned_version('polars', 'polars')}",
    "Parquet",
    "polars",
    lambda job: [*_split_by_key(job), job.codec],
)
CONNECTORX = _script(
    "connectorx",
    f"ConnectorX {pinned_version('arrow', 'connectorx')}, {_DELTA_RS}",
    "Delta",
    "arrow",
    _split_by_key,
)
ADBC = _script(
    "adbc",
    f"ADBC {pinned_version('arrow', 'adbc-driver-postgresql')}, {_DELTA_RS}",
    "Delta",
    "arrow",
    lambda job: [job.login, job.table.name, job.output],
)
DELTA_RS_MERGE = _script(
    "delta_rs", _DELTA_RS, "Delta", "arrow", lambda job: [job.source, job.output, *LINEITEM_KEYS]
)
DLT = _script("dlt", f"dlt {pinned_version('dlt', 'dlt')}", "Delta", "dlt", _split_by_key)
INGESTR = Tool("ingestr", f"ingestr {pinned_version('ingestr', 'ingestr')}", "Parquet", _ingestr, "ingestr")
SLING = Tool("sling", f"Sling {pinned_version('sling', 'sling-linux-amd64')}", "Parquet", _sling, "sling")
