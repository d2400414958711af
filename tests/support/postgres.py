"""One test's database on the session's PostgreSQL server."""

from contextlib import ExitStack
from urllib.parse import quote

import psycopg
from psycopg import sql
from psycopg.rows import dict_row

from servers.loopback import HOST
from servers.postgres import PASSWORD, SUPERUSER, Server

SETTINGS = {
    "wal_level": "logical",
    "max_connections": "200",
    "max_prepared_transactions": "10",
    "fsync": "off",
    "full_page_writes": "off",
    # Its transactions would come and go in the middle of tests that watch for open ones.
    "autovacuum": "off",
}


class Database:
    """A database as one role sees it: a superuser, unless it came from `create_role`.

        postgres.execute("create table t (id int); insert into t values (1)")
        inlet("copy", postgres.url, "t", "--table", "t")
        assert_same_rows(delta_rs_rows(tmp_path / "t"), postgres.rows("select * from t"))

    `url` holds the password and `bare_url` does not; use that one with PGPASSWORD=`password`.
    For verified TLS add `?sslmode=verify-full&sslrootcert={server.certificate}`.
    """

    def __init__(self, server: Server, name: str, cleanup: ExitStack, user: str = SUPERUSER):
        self.server = server
        self.name = name
        self.user = user
        self.password = PASSWORD
        self.url = f"postgres://{quote(user, safe='')}:{PASSWORD}@{HOST}:{server.port}/{name}"
        self.bare_url = self.url.replace(f":{PASSWORD}@", "@")
        self._cleanup = cleanup

    @classmethod
    def create(cls, server: Server, name: str, cleanup: ExitStack) -> "Database":
        """Makes an empty database, which `cleanup` drops along with its connections and roles."""
        with server.connect() as admin:
            admin.execute(sql.SQL("create database {}").format(sql.Identifier(name)))
        cleanup.callback(_drop, server, name)
        return cls(server, name, cleanup)

    def connect(self, *, autocommit: bool = True) -> psycopg.Connection:
        """A new connection, closed after the test. Turn `autocommit` off to hold a transaction open."""
        connection = psycopg.connect(self.url, autocommit=autocommit, sslmode="disable")
        self._cleanup.callback(connection.close)
        return connection

    def execute(self, statements, parameters=None) -> None:
        """Runs and commits SQL in a session of its own. Several statements cannot take parameters."""
        with self.connect() as connection:
            connection.execute(statements, parameters)

    def rows(self, query, parameters=None) -> list[dict]:
        with self.connect() as connection:
            return connection.cursor(row_factory=dict_row).execute(query, parameters).fetchall()

    def create_role(self, name: str, attributes: str = "") -> "Database":
        """Adds a role that can log in and has been granted nothing; returns this database as it sees it."""
        statement = sql.SQL("create role {} login password {} {}")
        self.execute(statement.format(sql.Identifier(name), PASSWORD, sql.SQL(attributes)))
        return Database(self.server, self.name, self._cleanup, name)


def _drop(server: Server, name: str) -> None:
    with server.connect(name) as admin:
        for (gid,) in admin.execute("select gid from pg_prepared_xacts where database = %s", [name]):
            admin.execute(sql.SQL("rollback prepared {}").format(gid))
    with server.connect() as admin:
        admin.execute(sql.SQL("drop database {} with (force)").format(sql.Identifier(name)))
        added = "select rolname from pg_roles where rolname !~ '^pg_' and rolname <> current_user"
        for (role,) in admin.execute(added):
            admin.execute(sql.SQL("drop role {}").format(sql.Identifier(role)))
