"""The connectors that the cases run against, each with its quirks; see store.Store."""

import json
import math
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from deltalake import DeltaTable, write_deltalake
from pytds import Binary

from conformance.bucket_stores import DeltaInBucket, ParquetInBucket, in_bucket
from conformance.file_stores import CsvFiles, JsonFiles, ParquetFiles
from conformance.store import SqlStore, Store
from conformance.values import as_float32
from support.environment import FULL
from support.odbc import odbc_url, unknown_driver
from support.rows import delta_rs_rows


class Delta(Store):
    def destination(self, table):
        return [self.folder / "tables" / table]

    source = destination

    def read(self, table):
        [path] = self.destination(table)
        return delta_rs_rows(path) if any(path.glob("_delta_log/*.json")) else None

    def put(self, table, rows):
        write_deltalake(*self.destination(table), rows)

    def drop(self, table):
        shutil.rmtree(*self.destination(table))

    def empty(self, table):
        DeltaTable(*self.destination(table)).delete()
        return True


class Postgres(SqlStore):
    fixture = "postgres"
    tables_query = "select tablename as name from pg_tables where schemaname = 'public'"
    column_types = {
        "boolean": "boolean",
        "short": "smallint",
        "integer": "integer",
        "long": "bigint",
        "float": "real",
        "double": "double precision",
        "money": "numeric(9,2)",
        "fraction": "numeric(18,17)",
        "wide": "numeric(38,9)",
        "string": "text",
        "binary": "bytea",
        "date": "date",
        "local": "timestamp",
        "instant": "timestamptz",
        "list": "text[]",
    }
    source_kinds = tuple(column_types)
    refuses = {"string": lambda text: "\0" in text}
    decodes = {"float": as_float32}

    def insert(self, table, rows):
        with (
            self.database.connect() as connection,
            connection.cursor().copy(f"copy {table} from stdin") as copy,
        ):
            for row in rows:
                copy.write_row(row)


class Sqlite(SqlStore):
    fixture = "shop"
    tables_query = "select name from sqlite_master where type = 'table'"
    column_types = {
        "boolean": "boolean",
        "long": "integer",
        "double": "real",
        "money": "decimal(9,2)",
        "string": "text",
        "binary": "blob",
        "date": "date",
        "local": "datetime",
        "instant": "timestamptz",
    }
    source_kinds = tuple(column_types)
    refuses = {"float": math.isnan, "double": math.isnan}
    # A real has no negative zero.
    returns = dict.fromkeys(["float", "double"], lambda value: value + 0.0)
    arrives = returns
    decodes = {
        **dict.fromkeys(["money", "fraction", "wide"], lambda stored: Decimal(str(stored))),
        **dict.fromkeys(["local", "instant"], datetime.fromisoformat),
        **dict.fromkeys(["list", "struct", "map"], json.loads),
        "date": date.fromisoformat,
    }

    def insert(self, table, rows):
        stored = [
            [str(value) if isinstance(value, date | Decimal) else value for value in row] for row in rows
        ]
        with closing(sqlite3.connect(self.database.path)) as connection, connection:
            connection.executemany(f"insert into {table} values ({', '.join('?' * len(rows[0]))})", stored)


class Mysql(SqlStore):
    fixture = "mysql"
    quote_mark = "`"
    tables_query = "select table_name as name from information_schema.tables where table_schema = database()"
    column_types = {
        "boolean": "bit(1)",
        "byte": "tinyint",
        "short": "smallint",
        "integer": "int",
        "long": "bigint",
        "float": "float",
        "double": "double",
        "money": "decimal(9,2)",
        "fraction": "decimal(18,17)",
        "wide": "decimal(38,9)",
        "string": "longtext",
        "binary": "longblob",
        "date": "date",
        "local": "datetime(6)",
    }
    source_kinds = tuple(column_types)
    refuses = dict.fromkeys(["float", "double"], lambda value: not math.isfinite(value))
    decodes = {
        **dict.fromkeys(["list", "struct", "map"], json.loads),
        "instant": lambda stored: stored.replace(tzinfo=UTC),
    }

    def read(self, table):
        if table not in self.tables():
            return None
        # The server prints six digits of a FLOAT, and a BIT as bytes.
        selected = []
        for column in self.database.rows(f"show columns from {self.quote(table)}"):
            name = self.quote(column["Field"])
            exact = {"float": f"cast({name} as double)", "bit(1)": f"{name} + 0"}
            selected.append(f"{exact.get(column['Type'], name)} as {name}")
        return self.database.rows(f"select {', '.join(selected)} from {self.quote(table)}")

    def insert(self, table, rows):
        with self.database.connect() as connection, connection.cursor() as cursor:
            cursor.executemany(f"insert into {table} values ({', '.join(['%s'] * len(rows[0]))})", rows)


class Mariadb(Mysql):
    fixture = "mariadb"
    # It stores no negative zero.
    returns = dict.fromkeys(["float", "double"], lambda value: value + 0.0)
    arrives = returns


class SqlServer(SqlStore):
    fixture = "sqlserver"
    tables_query = "select name from sys.tables"
    column_types = {
        "boolean": "bit",
        "short": "smallint",
        "integer": "int",
        "long": "bigint",
        "float": "real",
        "double": "float",
        "money": "decimal(9,2)",
        "fraction": "decimal(18,17)",
        "wide": "decimal(38,9)",
        "string": "nvarchar(max)",
        "binary": "varbinary(max)",
        "date": "date",
        "local": "datetime2",
        "instant": "datetimeoffset",
    }
    source_kinds = tuple(column_types)
    refuses = {
        "float": lambda value: not math.isfinite(value) or 0 < value < 1e-38,
        "double": lambda value: not math.isfinite(value) or 0 < value < 1e-308,
    }
    # Whether a negative zero keeps its sign depends on how it is sent.
    returns = dict.fromkeys(["float", "double"], lambda value: value + 0.0)
    arrives = returns
    decodes = {**dict.fromkeys(["list", "struct", "map"], json.loads), **returns}

    def __init__(self, request):
        super().__init__(request)
        if self.database.is_babelfish:
            # It has no NUL in text and no bracket in a name, and its catalog has no capitals.
            self.kinds = tuple(kind for kind in self.kinds if kind != "string")
            self.source_kinds = tuple(kind for kind in self.source_kinds if kind != "string")
            self.column_names = tuple(name.lower() for name in self.column_names if "]" not in name)
            self.table_names = tuple(name.lower() for name in self.table_names)

    def insert(self, table, rows):
        cursor = self.database.connect().cursor()
        for row in rows:
            values = [
                Binary(v) if isinstance(v, bytes) else v + 0.0 if isinstance(v, float) else v for v in row
            ]
            cursor.execute(
                f"insert into {table.replace('%', '%%')} values ({', '.join(['%s'] * len(row))})", values
            )


class OdbcSqlServer(SqlServer):
    """SQL Server's own connector, with FreeTDS's driver as its transport."""

    def __init__(self, request):
        if not FULL and not request.module.__name__.endswith(("test_values", "test_modes")):
            pytest.skip("its statements are those of sqlserver://; make test-full runs it")
        super().__init__(request)
        self.url = self.database.odbc_url


class ThroughOdbc(SqlStore):
    """The store that follows it among a class's bases, as its ODBC driver reaches it."""

    def __init__(self, request):
        super().__init__(request)
        self.url = odbc_url(self.database)


class OdbcPostgres(ThroughOdbc, Postgres):
    source_kinds = tuple(kind for kind in Postgres.source_kinds if kind != "list")


class OdbcMariadb(ThroughOdbc, Mariadb):
    pass


class OdbcSqlite(ThroughOdbc, Sqlite):
    pass


class OdbcStandard(OdbcPostgres):
    """A driver that inlet does not know, so that all it has is what ODBC itself tells."""

    # The driver gives an instant as a wall-clock time.
    source_kinds = tuple(kind for kind in OdbcPostgres.source_kinds if kind != "instant")
    decodes = {
        **Postgres.decodes,
        **dict.fromkeys(["list", "struct", "map"], json.loads),
        "local": lambda stored: stored.replace(tzinfo=None),
        # It offers numbers of up to 28 digits.
        "wide": Decimal,
    }

    def __init__(self, request):
        super().__init__(request)
        driver = unknown_driver(self.database, self.folder)
        self.url = odbc_url(self.database, driver, BoolsAsChar=0, CommLog=0)


STORES = [
    pytest.param(Delta, id="delta"),
    pytest.param(ParquetFiles, id="parquet-files"),
    pytest.param(CsvFiles, id="csv-files"),
    pytest.param(JsonFiles, id="json-files"),
    *(
        pytest.param(in_bucket(kind, fixture), id=f"{name}-{fixture}")
        for name, kind in {"delta": DeltaInBucket, "parquet": ParquetInBucket}.items()
        for fixture in ("s3", "azure", "gcs", "adls")
    ),
    pytest.param(Postgres, id="postgres", marks=pytest.mark.postgres),
    pytest.param(Sqlite, id="sqlite"),
    pytest.param(Mariadb, id="mariadb"),
    pytest.param(Mysql, id="mysql"),
    pytest.param(SqlServer, id="sqlserver"),
    pytest.param(OdbcSqlServer, id="odbc-sqlserver"),
    pytest.param(OdbcPostgres, id="odbc-postgres", marks=pytest.mark.postgres),
    pytest.param(OdbcMariadb, id="odbc-mariadb"),
    pytest.param(OdbcSqlite, id="odbc-sqlite"),
    pytest.param(OdbcStandard, id="odbc-standard", marks=pytest.mark.postgres),
]
