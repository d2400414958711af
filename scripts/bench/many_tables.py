"""Thousands of small PostgreSQL tables, and how each tool loads them all."""

import json
import shlex
import subprocess
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from bench import tools
from bench.data import Data, progress
from bench.environments import SCRIPTS
from bench.tables import Table, connect_duckdb
from bench.tools import EXECUTABLE, CannotRun, Command, Job, Tool
from servers.loopback import HOST
from servers.postgres import SUPERUSER

_TABLES = 2000
_ROWS_PER_TABLE = 100
WATERMARK = "updated_at"

# PostgreSQL's type of each column, and DuckDB's expression for its value in row i.
_COLUMNS = {
    "id": ("bigint", "i"),
    "account": ("integer", "hash(i, 1) % 100000"),
    "name": ("varchar(40)", "'item ' || hash(i, 2) % 1000000"),
    "status": ("varchar(10)", "['new', 'paid', 'sent', null][(hash(i, 3) % 4)::int + 1]"),
    "amount": ("numeric(12,2)", "(hash(i, 4) % 10000000 / 100)::decimal(12,2)"),
    "is_active": ("boolean", "hash(i, 5) % 5 > 0"),
    "due": ("date", "date '2024-01-01' + (hash(i, 6) % 700)::int"),
    WATERMARK: ("timestamptz", "timestamptz '2024-01-01 00:00:00Z' + to_seconds(hash(i, 7) % 30000000)"),
}


def _names(scale: float) -> list[str]:
    return [f"t{number:05}" for number in range(max(round(_TABLES * scale), 2))]


def _generate(path: Path, scale: float) -> None:
    values = ", ".join(f"{value} as {name}" for name, (_, value) in _COLUMNS.items())
    rows = len(_names(scale)) * _ROWS_PER_TABLE
    with connect_duckdb() as connection:
        connection.execute(f"copy (select {values} from range({rows}) as rows(i)) to '{path}' (format csv)")


# The rows of all the tables together.
MANY = Table("many", {name: kind for name, (kind, _) in _COLUMNS.items()}, "id", _generate)


def database(data: Data, table: Table, scale: float) -> str:
    """The URL of a database that holds nothing but the tables, each read once."""
    name = f"many{scale:g}"
    with data.server.connect() as admin:
        note = "select shobj_description(oid, 'pg_database') from pg_database where datname = %s"
        if admin.execute(note, [name]).fetchone() != ("loaded",):
            admin.execute(f'drop database if exists "{name}"')
            admin.execute(f'create database "{name}"')
            _load(data, name, data.csv(table, scale), _names(scale))
            admin.execute(f"""comment on database "{name}" is 'loaded'""")
            admin.execute("checkpoint")
    with data.server.connect(name) as connection:
        for small in _names(scale):
            connection.execute(f"select count(*) from {small}")
    return f"postgres://{SUPERUSER}@{HOST}:{data.server.port}/{name}"


def _load(data: Data, name: str, csv: Path, tables: list[str]) -> None:
    progress(f"loading {csv} into {len(tables):,} tables")
    columns = ", ".join(f"{column} {kind}" for column, kind in MANY.columns.items())
    with data.server.connect(name) as connection, csv.open("rb") as file:
        connection.execute("set synchronous_commit = off")
        file.readline()
        for table in tables:
            connection.execute(f"create table {table} ({columns}, primary key (id))")
            with connection.cursor().copy(f"copy {table} from stdin (format csv)") as copy:
                copy.write(b"".join(file.readline() for _ in range(_ROWS_PER_TABLE)))
        connection.execute("vacuum (freeze, analyze)")


def _file(job: Job, name: str, text: str) -> Path:
    path = job.folder / name
    path.write_text(text)
    return path


def _inlet(job: Job) -> list[Command]:
    """The control table is written before the timing, as the peers' lists of tables are."""
    if not (job.folder / "state.db").exists():
        for words in (
            ["connections", "add", "source", job.source],
            ["connections", "add", "lake", str(job.output)],
            ["control-table", "init", "--source", "source", "--sink", "lake", "--watermark", WATERMARK],
        ):
            done = subprocess.run([EXECUTABLE, *words], env=job.variables, capture_output=True, text=True)
            if done.returncode != 0:
                raise CannotRun(f"`inlet {shlex.join(words)}` failed: {done.stderr.strip()}")
    return [["sh", "-c", 'ulimit -n 1024 && exec "$0" run --control-table', EXECUTABLE]]


def _psql(job: Job) -> list[Command]:
    script = "".join(f"select max({WATERMARK}) from {name};\n" for name in _names(job.scale))
    psql = job.data.server.programs / "psql"
    return [
        [psql, "-X", "-v", "ON_ERROR_STOP=1", "-o", "/dev/null", "-f", _file(job, "q", script), job.source]
    ]


def _script(reader: str, environment: str) -> Callable[[Job], list[Command]]:
    def commands(job: Job) -> list[Command]:
        names = _file(job, "tables", "\n".join(_names(job.scale)))
        python = tools.installed(environment) / "bin/python"
        return [[python, SCRIPTS / f"bench/peers/with_{reader}_tables.py", job.login, names, job.output]]

    return commands


def _duckdb(job: Job) -> list[Command]:
    """One process runs one statement at a time, so there is one for each core."""
    extension = tools.packaged("duckdb-postgres", "duckdb_extension_*/*/*/*.duckdb_extension")
    start = (
        f"set threads = 1; load '{extension}'; attach '{job.login}' as source (type postgres, read_only);\n"
    )
    job.output.mkdir()
    commands: list[Command] = []
    for half in (0, 1):
        copies = (
            f"copy (from source.public.{name}) to '{job.output}/{name}.parquet';\n"
            for name in _names(job.scale)[half::2]
        )
        script = _file(job, f"half{half}.sql", start + "".join(copies))
        commands.append([tools.packaged("duckdb-postgres", "duckdb_cli/duckdb"), "-bail", "-f", script])
    return commands


def _ingestr(job: Job) -> list[Command]:
    """It takes one table at a time, so four run at once."""
    words: Command = [tools.installed("ingestr") / "bin/ingestr", "ingest", "--yes", "--progress=log"]
    words += [f"--source-uri={job.login}", "--source-table=public.{}", "--no-load-timestamp"]
    words += [f"--dest-uri=parquet://{job.output}/{{}}.parquet", "--dest-table={}"]
    return [["xargs", "-a", _file(job, "tables", "\n".join(_names(job.scale))), "-P4", "-I{}", *words]]


def _sling(job: Job) -> list[Command]:
    """Streams at once are a paid feature, so two processes take half each."""
    program = tools.SLING.commands(job)[0][0]
    commands: list[Command] = []
    for half in (0, 1):
        replication = {
            "source": f"{job.login}?sslmode=disable",
            "target": "LOCAL",
            "defaults": {"mode": "full-refresh", "object": f"file://{job.output}/{{stream_table}}.parquet"},
            "streams": {f"public.{name}": None for name in _names(job.scale)[half::2]},
        }
        commands.append([program, "run", "-r", _file(job, f"half{half}.yaml", json.dumps(replication))])
    return commands


INLET = replace(tools.INLET, commands=_inlet)
PSQL = Tool("psql", "psql", None, _psql)
PEERS = [
    replace(tools.ADBC, commands=_script("adbc", "arrow")),
    replace(tools.CONNECTORX, commands=_script("connectorx", "arrow")),
    replace(tools.DUCKDB_POSTGRES, commands=_duckdb),
    replace(tools.DLT, commands=_script("dlt", "dlt")),
    replace(tools.INGESTR, commands=_ingestr),
    replace(tools.SLING, commands=_sling),
]
