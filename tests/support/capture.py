"""Capturing the changes of a test's database, whichever kind it is."""

from pathlib import Path

from support.postgres import Database
from support.rows import assert_same_rows, delta_commits, delta_rs_rows, json_lines
from support.runner import Inlet, Log, Running, wait_until


def by_table(reports: list[dict]) -> dict[str, dict]:
    return {report["task"].replace("/", ".").split(".")[-1]: report for report in reports}


class Capture:
    """Loads `source`'s tables into out/. The SQL that tests give it suits PostgreSQL, MariaDB and MySQL."""

    def __init__(self, inlet: Inlet, source):
        self.inlet = inlet
        self.source = source
        self.is_postgres = isinstance(source, Database)
        self.out = inlet.folder / "out"
        self._log = Log(inlet)
        inlet("connections", "add", "db", source.url)

    def sql(self, *statements: str) -> None:
        """Each is a transaction, unless they say begin and commit."""
        with self.source.connect() as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)

    def create(self, *tables: str, rows: int = 3) -> None:
        """With the columns id and v, and the ids from 1."""
        values = ", ".join(f"({i}, 'v{i}')" for i in range(1, rows + 1))
        for table in tables:
            self.sql(f"create table {table} (id int primary key, v varchar(40) not null)")
            if rows:
                self.sql(f"insert into {table} values {values}")

    def load(self, *options, to: str = "out/", status: int = 0) -> dict[str, dict]:
        return by_table(self.inlet("copy", "@db", to, "--cdc", *options, status=status).lines)

    def plan(self, *options, edit=lambda task: None) -> Path:
        """Writes the task lines, each after `edit`, to a file."""
        tasks = self.inlet("copy", "@db", "out/", "--cdc", "--plan", *options).lines
        for task in tasks:
            edit(task)
        path = self.inlet.folder / "job.jsonl"
        path.write_text(json_lines(tasks))
        return path

    def run(self, *arguments, command: str = "run", status: int = 0) -> dict[str, dict]:
        return by_table(self.inlet(command, *arguments, status=status).lines)

    def start(self, job: Path) -> Running:
        """A continuous run, whose reports go to `reports`."""
        return self._log.start("run", job, "--continuous")

    def reports(self, table: str) -> list[dict]:
        return [line for line in self._log.lines() if table in by_table([line])]

    def rows(self, table: str) -> list[dict]:
        return delta_rs_rows(self.out / table)

    def commits(self, table: str) -> int:
        return len(delta_commits(self.out / table))

    def assert_equal(self, *tables: str) -> None:
        __tracebackhide__ = True
        for table in tables:
            assert_same_rows(self.rows(table), self.source.rows(f"select * from {table}"))

    def wait_until_equal(self, table: str) -> None:
        def is_equal():
            try:
                self.assert_equal(table)
            except AssertionError:
                return False
            return True

        wait_until(lambda: (self.out / table / "_delta_log" / f"{0:020}.json").exists() and is_equal())

    def slots(self) -> list[int]:
        """How far each of PostgreSQL's slots has been acknowledged."""
        query = (
            "select confirmed_flush_lsn - '0/0' as n"
            " from pg_replication_slots where database = current_database()"
        )
        return [int(row["n"]) for row in self.source.rows(query)]

    def log_end(self) -> int:
        return int(self.source.rows("select pg_current_wal_lsn() - '0/0' as n")[0]["n"])
