"""One test's database on the session's MariaDB or MySQL server."""

from contextlib import ExitStack, suppress

import pymysql
from pymysql.cursors import DictCursor

from servers.loopback import HOST
from servers.mysql import PASSWORD, SUPERUSER, Server
from support.runner import wait_until

SETTINGS = [
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-doublewrite=OFF",
    "--innodb-file-per-table=OFF",
    "--log-bin=binlog",
    "--binlog-format=ROW",
    "--binlog-row-metadata=FULL",
    "--sync-binlog=0",
    # MySQL 9 turns these on, and then refuses a transaction that writes a MyISAM table.
    "--loose-gtid-mode=OFF",
    "--loose-enforce-gtid-consistency=OFF",
    "--log-bin-trust-function-creators",
    "--performance-schema=OFF",
    # Not UTC, so that a session that leaves its zone alone shows.
    "--default-time-zone=+05:30",
]


class MysqlDatabase:
    """A database as one user sees it, with the interface of support.postgres.Database.

    Its own sessions are in UTC. For ODBC: Server=127.0.0.1;Port={server.port};Database={name};Uid={user}.
    """

    def __init__(self, server: Server, name: str, cleanup: ExitStack, user: str = SUPERUSER):
        self.server = server
        self.name = name
        self.user = user
        self.password = PASSWORD
        scheme = "mariadb" if server.is_mariadb else "mysql"
        self.url = f"{scheme}://{user}:{PASSWORD}@{HOST}:{server.port}/{name}"
        self.bare_url = self.url.replace(f":{PASSWORD}@", "@")
        self._cleanup = cleanup

    @classmethod
    def create(cls, server: Server, name: str, cleanup: ExitStack) -> "MysqlDatabase":
        """Makes an empty database, which `cleanup` drops along with its connections and users."""
        with server.connect() as admin:
            admin.query(f"create database {name}")
        cleanup.callback(_drop, server, name)
        return cls(server, name, cleanup)

    def connect(self, *, autocommit: bool = True) -> pymysql.Connection:
        """A new connection, ended after the test. Turn `autocommit` off to hold a transaction open."""
        return self.server.connect(self.name, self.user, autocommit=autocommit)

    def execute(self, statements: str, parameters=None) -> None:
        """Runs and commits SQL in a session of its own."""
        with self.connect() as connection, connection.cursor() as cursor:
            cursor.execute(statements, parameters)

    def rows(self, query: str, parameters=None) -> list[dict]:
        with self.connect() as connection, connection.cursor(DictCursor) as cursor:
            cursor.execute(query, parameters)
            return list(cursor.fetchall())

    def create_user(self, name: str, privileges: str, limits: str = "") -> "MysqlDatabase":
        """Adds a user with `privileges` on this database alone; returns the database as that user sees it."""
        self.execute(f"create user {name} identified by '{PASSWORD}' {limits}")
        self._cleanup.callback(self.execute, f"drop user {name}")
        self.execute(f"grant {privileges} on {self.name}.* to {name}")
        return MysqlDatabase(self.server, self.name, self._cleanup, name)


def purge_older_files(database: MysqlDatabase) -> None:
    """Of the binary log."""

    def has_purged():
        files = database.rows("show binary logs")
        database.execute("purge binary logs to %s", [files[-1]["Log_name"]])
        return len(files) == 1

    wait_until(has_purged)


def _drop(server: Server, name: str) -> None:
    with server.connect() as admin, admin.cursor() as cursor:
        cursor.execute("select id from information_schema.processlist where db = %s", [name])
        for (session,) in cursor.fetchall():
            with suppress(pymysql.OperationalError):
                cursor.execute(f"kill {session}")
        cursor.execute(f"drop database {name}")
