"""What all sessions share: logins, databases, the clock, and the faults that a test asks for."""

import itertools
import pickle
import sqlite3
import ssl
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from servers.sqlserver.catalog import Catalog
from servers.sqlserver.conversions import datetime_ticks, three_hundredths_of, ticks_of
from servers.sqlserver.errors import SqlError

ADMINISTRATOR = "sa"
PASSWORD = "Tds-s3cret"


class Database:
    """A database's file, and those of its facts that no rollback undoes."""

    def __init__(self, name: str, path: Path):
        self.name = name
        self.path = path
        self.numbers = itertools.count(1000)
        self.identities: dict[int, int] = {}
        self.last_rowversion = 2000
        # The lowest rowversion of each open transaction, by its session.
        self.active_rowversions: dict[int, int] = {}
        # A readable secondary of an availability group.
        self.is_replica = False
        self.is_capturing = True
        self.fails_to_capture = False
        self.capture_seconds = 0.0
        self.last_scan: int | None = None
        self.last_empty_scan: int | None = None

    def back_up(self, path: Path) -> None:
        with closing(sqlite3.connect(self.path)) as own, closing(sqlite3.connect(path)) as copy:
            own.backup(copy)

    def restore(self, path: Path) -> None:
        with closing(sqlite3.connect(self.path)) as own, closing(sqlite3.connect(path)) as copy, own:
            copy.backup(own)
            catalog = pickle.loads(own.execute("SELECT content FROM catalog").fetchone()[0])
            own.execute(
                "UPDATE catalog SET content = ?", [pickle.dumps(replace(catalog, fork=Catalog().fork))]
            )


@dataclass
class Instance:
    folder: Path
    tls: ssl.SSLContext | None
    passwords: dict[str, str] = field(default_factory=lambda: {ADMINISTRATOR: PASSWORD})
    databases: dict[str, Database] = field(default_factory=dict)
    # What was seen, for tests to look at.
    logins: list[dict[str, str | bool]] = field(default_factory=list)
    batches: list[str] = field(default_factory=list)
    # The numbers of the errors with which the next logins fail.
    login_errors: list[int] = field(default_factory=list)
    refuses_bulk: bool = False
    clock_shift: timedelta = timedelta()

    def now(self) -> int:
        """As a datetime."""
        return datetime_ticks(
            three_hundredths_of(ticks_of(datetime.now(UTC).replace(tzinfo=None) + self.clock_shift))
        )

    def create_database(self, name: str) -> None:
        if name.lower() in self.databases:
            raise SqlError(1801, f"Database '{name}' already exists.")
        self.databases[name.lower()] = Database(name, self.folder / f"{len(self.databases)}.db")

    def admit(self, user: str, password: str, database: str) -> Database:
        if self.login_errors:
            raise SqlError(self.login_errors.pop(0), f"Database '{database}' is not currently available.", 20)
        if self.passwords.get(user) != password:
            raise SqlError(18456, f"Login failed for user '{user}'.", 14)
        if database.lower() not in self.databases:
            raise SqlError(
                4060, f'Cannot open database "{database}" requested by the login. The login failed.', 11
            )
        return self.databases[database.lower()]
