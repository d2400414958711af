"""A table on a server of the user's that speaks TDS, and the programs that read it."""

import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytds

from bench.data import Data, progress
from bench.tables import Table, connect_duckdb
from bench.tools import EXECUTABLE, CannotRun, Command, Job, Tool

# As sqlserver://USER@HOST:PORT/DATABASE, with the password in SQLCMDPASSWORD.
URL = os.environ.get("INLET_BENCH_SQLSERVER_URL", "")
_SERVER = urlsplit(URL)
_PORT = _SERVER.port or 1433
_USER, _DATABASE = unquote(_SERVER.username or ""), unquote(_SERVER.path[1:]) or "master"

_ROWS = 1_000_000
# Name, PostgreSQL's type, SQL Server's, and the value in row `i`, given a random `r`, for it and for DuckDB.
_COLUMNS = [
    ("id", "bigint", "bigint PRIMARY KEY", "i"),
    ("customer_id", "integer", "int", "r % 200000"),
    ("placed_at", "timestamp", "datetime2(3)", "{time}"),
    ("quantity", "smallint", "smallint", "CASE WHEN r % 10 > 0 THEN r % 49 END"),
    ("amount", "numeric(12,2)", "decimal(12,2)", "CAST(r % 1000000 AS decimal(12,2)) * 0.01"),
    ("status", "text", "varchar(10)", "CASE r % 3 WHEN 0 THEN 'new' WHEN 1 THEN 'paid' ELSE 'shipped' END"),
    ("email", "text", "nvarchar(40)", "CONCAT('user', r % 200000, '@example.com')"),
    ("note", "text", "nvarchar(100)", "CASE WHEN r % 4 = 0 THEN CONCAT('call back, ticket ', r % 99991) END"),
]


def _rows(scale: float) -> int:
    return round(_ROWS * scale)


def _select(numbers: str, time: str) -> str:
    values = ", ".join(f"{value.format(time=time)} AS {name}" for name, _, _, value in _COLUMNS)
    random = "i * 48271 % 2147483647 * 48271 % 2147483647"
    return f"SELECT {values} FROM (SELECT i, {random} AS r FROM {numbers}) AS n"


def _generate(path: Path, scale: float) -> None:
    query = _select(
        f"range(1, {_rows(scale) + 1}) AS s(i)", "timestamp '2024-01-01' + to_seconds(r % 31536000)"
    )
    with connect_duckdb() as connection:
        connection.sql(query).write_csv(str(path), header=True)


ORDERS = Table("orders", {name: kind for name, kind, _, _ in _COLUMNS}, "id", _generate)


def _table_name(scale: float) -> str:
    return f"inlet_bench_{_rows(scale)}"


def _fill(name: str, rows: int) -> str:
    """The server makes the rows itself, since not every one takes a bulk copy."""
    digits = f"(VALUES {', '.join(f'({digit})' for digit in range(10))})"
    places = range(len(str(rows - 1)))
    numbers = (
        f"(SELECT CAST(1 + {' + '.join(f'{10**place} * d{place}.n' for place in places)} AS bigint) AS i"
        f" FROM {' CROSS JOIN '.join(f'{digits} AS d{place} (n)' for place in places)})"
        f" AS s WHERE i <= {rows}"
    )
    time = "DATEADD(second, CAST(r % 31536000 AS int), CAST('2024-01-01' AS datetime2(3)))"
    columns = ", ".join(f"{column} {kind}" for column, _, kind, _ in _COLUMNS)
    return f"CREATE TABLE {name} ({columns}); INSERT INTO {name} {_select(numbers, time)} ORDER BY id"


def cached_table(_data: Data, _table: Table, scale: float) -> str:
    """The URL, with the table made and read once. Like the drain, inlet encrypts only the login."""
    name = _table_name(scale)
    login = {
        "user": _USER,
        "password": os.environ.get("SQLCMDPASSWORD"),
        "database": _DATABASE,
        "port": _PORT,
    }
    with pytds.connect(_SERVER.hostname, **login) as connection, connection.cursor() as cursor:
        if cursor.execute_scalar(f"SELECT OBJECT_ID('{name}')") is None:
            progress(f"filling {name}")
            cursor.execute(_fill(name, _rows(scale)))
            connection.commit()
        cursor.execute_scalar(f"SELECT MAX(email) FROM {name}")
        connection.commit()
    return f"{URL.partition('?')[0]}?Encrypt=false"


def _drain(job: Job, *conditions: str) -> list[Command]:
    program = EXECUTABLE.with_name("drain_sqlserver")
    if not program.exists():
        raise CannotRun(f"{program} does not exist; run make bench")
    query = f"SELECT * FROM {_table_name(job.scale)}"
    return [[program, f"{_SERVER.hostname}:{_PORT}", _USER, _DATABASE, query + part] for part in conditions]


def _drain_halves(job: Job) -> list[Command]:
    middle = _rows(job.scale) // 2
    return _drain(job, f" WHERE id <= {middle}", f" WHERE id > {middle}")


INLET = Tool(
    "inlet",
    "inlet",
    "Delta",
    lambda job: [[EXECUTABLE, "copy", job.source, job.output, "--table", _table_name(job.scale)]],
)
DRAIN = Tool("drain", "db-lib", None, lambda job: _drain(job, ""))
DRAIN_HALVES = Tool("drain-halves", "two db-libs", None, _drain_halves)
