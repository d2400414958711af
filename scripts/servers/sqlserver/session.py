"""A session's settings and transaction, on its own connection to the database's SQLite file."""

import pickle
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

from servers.sqlserver.catalog import Catalog, Column, Table
from servers.sqlserver.datatypes import Type, Value
from servers.sqlserver.errors import Attention, SqlError
from servers.sqlserver.instance import ADMINISTRATOR, Database, Instance
from servers.sqlserver.replies import Row

_ORDERS: dict[str, Callable[[str], Any]] = {
    "folded": lambda text: text.rstrip(" ").lower(),
    "instant": lambda text: text[:19],
    "exact": Decimal,
}
_CONSTRAINTS = {
    "NOT NULL": (515, "Cannot insert the value NULL into a column that does not allow nulls."),
    "UNIQUE": (2627, "Violation of PRIMARY KEY constraint. Cannot insert duplicate key."),
    "FOREIGN KEY": (547, "The statement conflicted with a FOREIGN KEY constraint."),
}


def _comparison(key: Callable[[str], Any]) -> Callable[[str, str], int]:
    def compare(left: str, right: str) -> int:
        a, b = key(left), key(right)
        return int(a > b) - int(a < b)

    return compare


class Session:
    def __init__(self, instance: Instance, database: Database, user: str, is_interrupted: Callable[[], bool]):
        self.instance = instance
        self.database = database
        self.user = user
        self.text_size = 2**31 - 1
        self.lock_timeout_ms = -1
        self.rows_max: int | None = None
        self.is_snapshot = False
        self.switches: set[str] = set()
        self.identity_insert: int | None = None
        self.variables: dict[str, tuple[Type, Value]] = {}
        # What INSERT BULK has announced: the table, its columns, and whether NULLs are kept.
        self.bulk: tuple[Table, list[Column], bool] | None = None
        self.depth = 0
        # The change tracking version and the commit's LSN that this transaction has drawn.
        self.version: int | None = None
        self.lsn: int | None = None
        self.drawn_rowversion: int | None = None
        self._is_interrupted = is_interrupted
        self._is_writing = False
        self._catalogs: dict[str, Catalog] = {}
        self._functions: list[Callable[..., Value]] = []
        self._failure: SqlError | None = None
        self._sqlite = sqlite3.connect(database.path, timeout=30, isolation_level=None)
        self._open()

    def _open(self) -> None:
        for name, key in _ORDERS.items():
            self._sqlite.create_collation(name, _comparison(key))
        self._sqlite.create_function("call", -1, self._call, deterministic=True)
        self._sqlite.executescript(
            "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; PRAGMA"
            " temp_store = MEMORY;"
            "CREATE TABLE IF NOT EXISTS catalog (id INTEGER PRIMARY KEY, content); CREATE TEMP TABLE"
            " catalog (id INTEGER PRIMARY KEY, content)"
        )
        for place in ("main", "temp"):
            if not self.query(f"SELECT 1 FROM {place}.catalog"):
                self.query(f"INSERT OR IGNORE INTO {place}.catalog VALUES (1, ?)", [pickle.dumps(Catalog())])

    def close(self) -> None:
        self.end(commits=False)
        self._sqlite.close()

    def call(self, function: Callable[..., Value], *arguments: str) -> str:
        """An expression for SQLite that calls `function`. It lasts for this statement."""
        self._functions.append(function)
        return f"call({', '.join([str(len(self._functions) - 1), *arguments])})"

    def _call(self, number: int, *values: Value) -> Value:
        try:
            return self._functions[number](*values)
        except SqlError as error:
            self._failure = error
            raise

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.IntegrityError as error:
            raise SqlError(
                *next(own for start, own in _CONSTRAINTS.items() if str(error).startswith(start))
            ) from None
        except sqlite3.OperationalError as error:
            failure, self._failure = self._failure, None
            raise failure or SqlError(50000, f"The double's engine says: {error}") from None

    def query(self, statement: str, values: Sequence[Value] = ()) -> list[Row]:
        with self._translating_errors():
            return self._sqlite.execute(statement, values).fetchall()

    def execute_many(self, statement: str, rows: Iterable[Sequence[Value]]) -> None:
        with self._translating_errors():
            self._sqlite.executemany(statement, rows)

    def _load(self, place: str) -> Catalog:
        if place not in self._catalogs:
            [(content,)] = self.query(f"SELECT content FROM {place}.catalog")
            assert isinstance(content, bytes)
            self._catalogs[place] = pickle.loads(content)
        return self._catalogs[place]

    @property
    def catalog(self) -> Catalog:
        return self._load("main")

    def catalog_for(self, name: str) -> Catalog:
        return self._load("temp" if name.startswith("#") else "main")

    def find(self, path: list[str]) -> Table | None:
        return self.catalog_for(path[-1]).find(path[-2] if len(path) > 1 else "dbo", path[-1])

    def table(self, path: list[str]) -> Table:
        if table := self.find(path):
            return table
        raise SqlError(208, f"Invalid object name '{'.'.join(path)}'.")

    def may(self, right: str, object_id: int = 0) -> bool:
        grants = self.catalog.grants
        return (
            self.user == ADMINISTRATOR
            or (self.user, right, object_id) in grants
            or (self.user, right, 0) in grants
        )

    def require(self, right: str, table: Table | None = None) -> None:
        if not self.may(right, table.id if table else 0) and not (table and table.is_temporary):
            raise SqlError(
                229,
                f"The {right.upper()} permission was denied on"
                f" '{table.name if table else self.database.name}'.",
                14,
            )

    @contextmanager
    def statement(self) -> Iterator[None]:
        """Covers one statement, which sees one state and is undone if it fails."""
        self._catalogs.clear()
        self._functions.clear()
        if not self._sqlite.in_transaction:
            self.query("BEGIN")
        self.query("SAVEPOINT statement")
        try:
            yield
            if self._is_writing:
                for place, catalog in self._catalogs.items():
                    self.query(f"UPDATE {place}.catalog SET content = ?", [pickle.dumps(catalog)])
        except BaseException:
            if self._sqlite.in_transaction:
                self.query("ROLLBACK TO statement")
            raise
        finally:
            if self.depth == 0:
                self.end(commits=True)
            elif self._sqlite.in_transaction:
                self.query("RELEASE statement" if self._is_writing or self.is_snapshot else "COMMIT")

    def start_writing(self, timeout_ms: int | None = None) -> None:
        """Waits for the database's one writer to end. Definitions that were read before it are stale."""
        if self._is_writing:
            return
        timeout_ms = self.lock_timeout_ms if timeout_ms is None else timeout_ms
        deadline = time.monotonic() + timeout_ms / 1000
        self.query("COMMIT")
        self.query("PRAGMA busy_timeout = 10")
        while not self._is_writing:
            try:
                self._sqlite.execute("BEGIN IMMEDIATE")
                self._is_writing = True
            except sqlite3.OperationalError:
                if self._is_interrupted():
                    raise Attention from None
                if timeout_ms >= 0 and time.monotonic() > deadline:
                    raise SqlError(1222, "Lock request time out period exceeded.") from None
        self.query("SAVEPOINT statement")
        self._catalogs.clear()

    def end(self, *, commits: bool) -> None:
        if self._sqlite.in_transaction:
            self.query("COMMIT" if commits else "ROLLBACK")
        self.database.active_rowversions.pop(id(self), None)
        self.depth, self.version, self.lsn, self._is_writing = 0, None, None, False

    def fail(self) -> None:
        if "xact_abort" in self.switches:
            self.end(commits=False)

    def next_rowversion(self) -> int:
        number, self.drawn_rowversion = self.drawn_rowversion, None
        if number is None:
            number = self.database.last_rowversion = self.database.last_rowversion + 1
        self.database.active_rowversions.setdefault(id(self), number)
        return number
