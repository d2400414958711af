"""One test's database on the double of SQL Server, or on the server that INLET_TEST_SQLSERVER_URL names."""

import os
import secrets
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote, urlsplit

import pytds
import pytest
from pytds.tz import FixedOffsetTimezone

from servers.loopback import HOST
from servers.sqlserver.instance import ADMINISTRATOR, PASSWORD
from servers.sqlserver.server import Server
from support.runner import wait_until

# As sqlserver://USER:PASSWORD@HOST:PORT?NAME=VALUE, for a login that may create databases and logins.
REAL_URL = os.environ.get("INLET_TEST_SQLSERVER_URL")


@dataclass(frozen=True)
class SqlServerDatabase:
    """It has the `url`, `execute` and `rows` of support.postgres.Database. The client is python-tds."""

    host: str
    port: int
    user: str
    password: str
    parameters: str
    server: Server | None = None
    name: str = "master"
    cleanup: ExitStack | None = None
    is_babelfish: bool = False

    @classmethod
    def on_double(cls, server):
        return cls(
            HOST, server.port, ADMINISTRATOR, PASSWORD, f"ServerCertificate={server.certificate}", server
        )

    @classmethod
    def at(cls, url):
        parts = urlsplit(url)
        master = cls(
            parts.hostname, parts.port or 1433, unquote(parts.username), unquote(parts.password), parts.query
        )
        return replace(master, is_babelfish="Babelfish" in master.rows("SELECT @@VERSION AS v")[0]["v"])

    @property
    def double(self) -> Server:
        """For what only the double can be made to do. On a real server, the test is skipped from here."""
        return self.server or pytest.skip("it needs the double")

    @property
    def bare_url(self) -> str:
        """With no password, as that of support.postgres.Database."""
        return f"sqlserver://{quote(self.user)}@{self.host}:{self.port}/{self.name}?{self.parameters}"

    @property
    def plain_url(self) -> str:
        """With no parameters."""
        login = f"{quote(self.user)}:{quote(self.password, safe='')}"
        return f"sqlserver://{login}@{self.host}:{self.port}/{self.name}"

    @property
    def url(self) -> str:
        return f"{self.plain_url}?{self.parameters}"

    @property
    def odbc_url(self) -> str:
        return (
            f"odbc:Driver=FreeTDS;Dialect=sqlserver;Server={self.host};Port={self.port};TDS_Version=7.4;ClientCharset=UTF-8;"
            f"Database={self.name};Uid={self.user};Pwd={{{self.password}}}"
        )

    def create(self, cleanup: ExitStack) -> "SqlServerDatabase":
        """Makes an empty database, which `cleanup` drops."""
        name = f"inlet_{secrets.token_hex(6)}"
        self.execute(f"CREATE DATABASE {name}")
        if not self.server:
            cleanup.callback(self._drop, name)
        return replace(self, name=name, cleanup=cleanup)

    def _drop(self, name):
        if not self.is_babelfish:
            self.execute(f"ALTER DATABASE {name} SET SINGLE_USER WITH ROLLBACK IMMEDIATE")
        # Babelfish refuses while a killed run's session lasts.
        with suppress(pytds.Error):
            self.execute(f"DROP DATABASE {name}")

    def skip_on_babelfish(self, lacking: str) -> None:
        if self.is_babelfish:
            pytest.skip(f"Babelfish has no {lacking}")

    def ensure_schema(self, name: str) -> None:
        self.execute(f"IF SCHEMA_ID('{name}') IS NULL EXEC ('CREATE SCHEMA [{name}]')")

    def allow_snapshots(self) -> None:
        if not self.is_babelfish:
            self.execute("ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON")

    def create_user(self) -> "SqlServerDatabase":
        """Adds a user who has been granted nothing; returns this database as that user sees it."""
        user = f"{self.name}_reader"
        self.execute(f"CREATE LOGIN {user} WITH PASSWORD = '{PASSWORD}'; CREATE USER {user}")
        return replace(self, user=user, password=PASSWORD)

    def _open(self, autocommit=True):
        login = {"user": self.user, "password": self.password, "database": self.name, "port": self.port}
        connection = pytds.connect(
            self.host, **login, autocommit=autocommit, as_dict=True, disable_connect_retry=True
        )
        connection.tzinfo_factory = FixedOffsetTimezone
        return connection

    def connect(self, *, autocommit=True):
        """A new connection, closed after the test."""
        return self.cleanup.enter_context(closing(self._open(autocommit)))

    def execute(self, batch, parameters=()) -> None:
        with closing(self._open()) as connection:
            cursor = connection.cursor()
            cursor.execute(batch, parameters or None)
            while cursor.nextset():
                pass

    def rows(self, query, parameters=()) -> list[dict]:
        with closing(self._open()) as connection:
            cursor = connection.cursor()
            cursor.execute(query, parameters or None)
            return cursor.fetchall()

    def track(self, *tables, snapshots=True) -> None:
        """Turns on change tracking."""
        self.skip_on_babelfish("change tracking")
        if not self.rows("SELECT 1 AS one FROM sys.change_tracking_databases WHERE database_id = DB_ID()"):
            self.execute("ALTER DATABASE CURRENT SET CHANGE_TRACKING = ON")
        if snapshots:
            self.allow_snapshots()
        for table in tables:
            self.execute(f"ALTER TABLE {table} ENABLE CHANGE_TRACKING")

    def capture(self, table, schema="dbo", instance=None) -> None:
        """Turns on change data capture."""
        self.skip_on_babelfish("change data capture")
        if not self.rows(
            "SELECT 1 AS one FROM sys.databases WHERE database_id = DB_ID() AND is_cdc_enabled = 1"
        ):
            self.execute("EXEC sys.sp_cdc_enable_db")
            if not self.server:
                # Otherwise it refuses to write a captured value of over 64 KB.
                self.execute("EXEC sp_configure 'max text repl size', -1; RECONFIGURE")
        self.execute(
            "EXEC sys.sp_cdc_enable_table @source_schema = %s, @source_name = %s,"
            " @role_name = NULL, @capture_instance = %s",
            (schema, table, instance or f"{schema}_{table}"),
        )
        wait_until(lambda: self.rows("SELECT sys.fn_cdc_get_max_lsn() AS lsn")[0]["lsn"])
