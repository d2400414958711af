"""The generated tables, as CSV files and in PostgreSQL, made on first use and kept between runs."""

import fcntl
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import duckdb
import psycopg

from bench import checksum, mariadb
from bench.checksum import Checksum
from bench.tables import Table
from servers import mysql
from servers.loopback import HOST
from servers.postgres import SUPERUSER, Server
from servers.stores.buckets import Bucket
from servers.stores.emulators import Minio
from servers.stores.proxy import Proxy

DELAY_SECONDS = 0.03

# The defaults, except that loading writes no WAL and nothing wakes up during a timing.
_SETTINGS = {"wal_level": "minimal", "max_wal_senders": "0", "autovacuum": "off"}
_LOGICAL_SETTINGS = {"wal_level": "logical", "max_wal_size": "8GB", "autovacuum": "off"}


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


class Data:
    def __init__(self, folder: Path, server: Server, cleanup: ExitStack):
        self.folder = folder
        self.server = server
        self._cleanup = cleanup

    @cached_property
    def mariadb_server(self) -> mysql.Server:
        """Started when it is first needed."""
        program = mysql.find_mariadb()
        if program is None:
            raise SystemExit("error: MariaDB is not installed; run scripts/setup mariadb")
        return self._cleanup.enter_context(mysql.Server(program, self.folder / "mariadb", mariadb.SETTINGS))

    @cached_property
    def logical_server(self) -> Server:
        """For change capture. It is started when it is first needed, and nothing of it is kept."""
        folder = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="logical-", dir=self.folder))
        return self._cleanup.enter_context(Server(Path(folder), _LOGICAL_SETTINGS))

    @cached_property
    def bucket(self) -> Bucket:
        """On a MinIO server in memory-backed storage, which is started when it is first needed."""
        if not Minio.program.exists():
            raise SystemExit("error: MinIO is not installed; run scripts/setup-tool minio")
        folder = self._cleanup.enter_context(
            tempfile.TemporaryDirectory(prefix="inlet-minio-", dir="/dev/shm")
        )
        return self._cleanup.enter_context(Minio(Path(folder))).create_bucket("bench")

    @cached_property
    def distant_bucket(self) -> Bucket:
        """The same, with DELAY_SECONDS added to every request."""
        proxy = Proxy(urlsplit(self.bucket.endpoint).port or 0, DELAY_SECONDS)
        return self.bucket.at_port(self._cleanup.enter_context(proxy).port)

    def csv(self, table: Table, scale: float) -> Path:
        path = self.folder / _database(scale) / f"{table.name}.{table.extension}"
        if not path.exists():
            progress(f"generating {path}")
            path.parent.mkdir(exist_ok=True)
            table.generate(path.with_suffix(".partial"), scale)
            path.with_suffix(".partial").rename(path)
        return path

    def checksum(self, table: Table, scale: float) -> Checksum:
        csv = self.csv(table, scale)
        # DuckDB's hash may change between its versions.
        saved = csv.with_suffix(f".checksum-{duckdb.__version__}")
        if not saved.exists():
            saved.write_text(json.dumps(checksum.of_source(table, csv)))
        return Checksum(*json.loads(saved.read_text()))

    def url(self, table: Table, scale: float) -> str:
        """The database that holds the table. The password is left for PGPASSWORD."""
        database = _database(scale)
        with self.server.connect() as admin:
            if not admin.execute("select from pg_database where datname = %s", [database]).fetchall():
                admin.execute(f'create database "{database}"')
        with self.server.connect(database) as connection:
            loaded = connection.execute("select obj_description(to_regclass(%s), 'pg_class')", [table.name])
            is_loaded = loaded.fetchone() == ("loaded",)
        if not is_loaded:
            self._load(table, scale)
        return f"postgres://{SUPERUSER}@{HOST}:{self.server.port}/{database}"

    def pages(self, table: Table, scale: float) -> int:
        with self.server.connect(_database(scale)) as connection:
            [(pages,)] = connection.execute(
                "select relpages from pg_class where oid = %s::regclass", [table.name]
            )
        return int(pages)

    def cached_csv(self, table: Table, scale: float) -> str:
        """The file, read once so that no tool pays for the disk."""
        path = self.csv(table, scale)
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass
        return str(path)

    def cached_table(self, table: Table, scale: float) -> str:
        """The URL, with the table read once so that no tool pays for the disk."""
        url = self.url(table, scale)
        with self.server.connect(_database(scale)) as connection:
            connection.execute(f"select count(*) from {table.name}")
        return url

    def cached_mariadb_table(self, table: Table, scale: float) -> str:
        database = _database(scale).replace(".", "_")
        if not mariadb.is_loaded(self.mariadb_server, database, table):
            csv = self.csv(table, scale)
            progress(f"loading {csv} into MariaDB")
            mariadb.load(self.mariadb_server, database, table, csv)
        return mariadb.warm_url(self.mariadb_server, database, table)

    def _load(self, table: Table, scale: float) -> None:
        with self.server.connect(_database(scale)) as connection:
            fill_table(connection, table, self.csv(table, scale))
            connection.execute(f"vacuum (freeze, analyze) {table.name}")
            connection.execute(f"comment on table {table.name} is 'loaded'")
            connection.execute("checkpoint")


def fill_table(connection: psycopg.Connection[tuple[Any, ...]], table: Table, csv: Path) -> None:
    """Creates it afresh, with its rows frozen."""
    progress(f"loading {csv} into PostgreSQL")
    columns = ", ".join(f"{name} {kind}" for name, kind in table.columns.items())
    statement = f"copy {table.name} from stdin (format csv, header, freeze)"
    with connection.transaction():
        connection.execute(f"drop table if exists {table.name}; create table {table.name} ({columns})")
        with connection.cursor().copy(statement) as copy, csv.open("rb") as file:
            while block := file.read(1 << 17):
                copy.write(block)
        if table.index:
            connection.execute(f"create index on {table.name} ({table.index})")


def _database(scale: float) -> str:
    return f"scale{scale:g}"


@contextmanager
def open_data(folder: Path) -> Iterator[Data]:
    """Starts the server on the data in `folder`, waiting until no other benchmark uses it."""
    folder.mkdir(parents=True, exist_ok=True)
    if folder.stat().st_uid != os.geteuid():
        raise SystemExit(f"error: {folder} belongs to another user; choose a folder with --data")
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with Server(folder / "postgres", _SETTINGS) as server, ExitStack() as cleanup:
            yield Data(folder, server, cleanup)
