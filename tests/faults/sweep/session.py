"""The test's databases as the sweep uses them, thousands of times over."""

import sqlite3
from contextlib import closing

from support.runner import wait_until
from support.sources import SqliteFile


class Session:
    """One lasting connection to the database of a fixture.

    Its `url` turns TLS off, so that the shim can tell what each request is.
    """

    def __init__(self, request, fixture: str):
        self.database = request.getfixturevalue(fixture)
        self.url = self.database.url
        if isinstance(self.database, SqliteFile):
            self.place = self.database.path
            self._connection = None
            return
        self.place = self.database.port if fixture == "sqlserver" else self.database.server.port
        self._connection = self.database.connect()
        if fixture == "sqlserver":
            assert self.database.double
            self.url = f"{self.database.plain_url}?Encrypt=false"
        elif fixture == "postgres":
            request.getfixturevalue("inlet").env["PGSSLMODE"] = "disable"
        else:
            self.url += "?ssl-mode=disabled"

    def run(self, *statements: str) -> None:
        for statement in statements:
            self.rows(statement)

    def rows(self, query: str) -> list[dict]:
        if self._connection:
            return _fetch(self._connection, query)
        with closing(sqlite3.connect(self.place, isolation_level=None)) as connection:
            return _fetch(connection, query)

    def names(self, query: str) -> list[str]:
        return [value for row in self.rows(query) for value in row.values()]

    def wait_for_others(self) -> None:
        """Until PostgreSQL has seen that the runs' connections are gone."""
        others = (
            "select 1 from pg_stat_activity where datname = current_database() and pid != pg_backend_pid()"
        )
        wait_until(lambda: not self.rows(others))


def _fetch(connection, query):
    with closing(connection.cursor()) as cursor:
        cursor.execute(query)
        names = [column[0] for column in cursor.description or ()]
        rows = cursor.fetchall() if names else []
    return [row if isinstance(row, dict) else dict(zip(names, row, strict=True)) for row in rows]
