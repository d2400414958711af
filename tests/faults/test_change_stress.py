"""Change capture under writers, kills, a server's restart and a refresh ends equal to its source."""

import itertools
import json
import os
import random
import signal
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import psycopg
import pymysql
import pytds
import pytest

from servers import mysql as mysql_servers
from servers import postgres as postgres_servers
from servers.sqlserver.server import Server as SqlServerDouble
from support import mysql, postgres
from support.environment import FULL, seeds, unavailable
from support.pipelines import Pipelines, gateway
from support.rows import assert_same_rows, delta_rs_query, delta_rs_rows, json_lines
from support.runner import wait_until
from support.sqlserver import REAL_URL, SqlServerDatabase

WRITERS = 3
SLOTS = 60
JOB = ["tasks.jsonl", "--threads", "6"]
# Every transaction leaves the sum of each table's `amount` as it was.
TOTALS = {"accounts": 1000 * SLOTS, "entries": 0, "documents": 0}


@dataclass
class Kind:
    """What differs between servers. The server starts and stops; the database is like support.postgres's."""

    make_server: Callable
    create_database: Callable
    long_text: str
    password_variable: str
    # What a writer meets in a deadlock or a restart.
    passing_faults: tuple[type[Exception], ...]
    # Is given the database once it has its tables.
    prepare: Callable = lambda database: None
    # The methods of Stress that would be a gap, or that the server refuses.
    left_out: tuple[str, ...] = ()


def postgres_server(folder):
    if postgres_servers.find_programs() is None:
        unavailable("PostgreSQL (scripts/setup postgres)")
    return postgres_servers.Server(folder, postgres.SETTINGS)


def mysql_kind(find_program, name, *settings):
    return Kind(
        lambda folder: mysql_servers.Server(
            find_program() or unavailable(name), folder, [*mysql.SETTINGS, *settings]
        ),
        mysql.MysqlDatabase.create,
        "longtext",
        "MYSQL_PWD",
        (pymysql.OperationalError, pymysql.InterfaceError),
    )


def sqlserver_kind(prepare, *left_out):
    def create_database(server, _, cleanup):
        master = SqlServerDatabase.on_double(server) if server else SqlServerDatabase.at(REAL_URL)
        return master.create(cleanup)

    return Kind(
        lambda folder: nullcontext() if REAL_URL else SqlServerDouble(folder),
        create_database,
        "varchar(max)",
        "SQLCMDPASSWORD",
        (pytds.OperationalError, pytds.InterfaceError, OSError),
        prepare,
        ("truncate", *left_out, *["restart_server"] * bool(REAL_URL)),
    )


def capture_tables(database):
    database.allow_snapshots()
    for table in TOTALS:
        database.capture(table)


KINDS = {
    "postgres": Kind(
        postgres_server, postgres.Database.create, "text", "PGPASSWORD", (psycopg.OperationalError,)
    ),
    "mariadb": mysql_kind(mysql_servers.find_mariadb, "MariaDB (scripts/setup mariadb)"),
    "mysql": mysql_kind(
        mysql_servers.find_mysql,
        "MySQL (scripts/setup-tool mysql)",
        "--gtid-mode=ON",
        "--enforce-gtid-consistency",
    ),
    "sqlserver-tracking": sqlserver_kind(lambda database: database.track(*TOTALS)),
    # A capture instance keeps the columns that it began with.
    "sqlserver-capture": sqlserver_kind(capture_tables, "add_column"),
}


@pytest.fixture(scope="module", params=KINDS)
def own_server(request):
    """A kind and a server of it, which no other test uses."""
    kind = KINDS[request.param]
    with (
        tempfile.TemporaryDirectory(prefix="inlet-stress-") as folder,
        kind.make_server(Path(folder)) as server,
    ):
        yield kind, server


class Writer:
    """Changes only the rows of its own slots, so the totals hold at any level of isolation."""

    def __init__(self, number, seed, added):
        self.rng = random.Random(f"{seed} {number}")
        self.slots = range(number, SLOTS, WRITERS)
        self.ids = itertools.count(SLOTS + number, WRITERS)
        self.added = added
        self.commits = 0

    def write(self, database, passing_faults, done):
        while not done.is_set():
            try:
                with closing(database.connect(autocommit=False)) as connection:
                    while not done.wait(self.rng.uniform(0, 0.03)):
                        self.transact(connection)
            except passing_faults:
                time.sleep(0.05)

    def transact(self, connection):
        steps = [
            self.transfer,
            self.change_key,
            self.reopen,
            self.edit_document,
            self.forget,
            self.fill,
            self.book_many,
        ]
        cursor = connection.cursor()
        for step in self.rng.choices(steps, [30, 10, 10, 15, 10, 10, 1], k=self.rng.randint(1, 4)):
            for statement in step(*self.rng.sample(self.slots, 2), self.rng.randint(1, 99)):
                cursor.execute(statement)
        if self.rng.random() < 0.1:
            cursor.execute(f"update accounts set amount = amount + 1 where slot = {self.slots[0]}")
            connection.rollback()
        else:
            connection.commit()
            self.commits += 1

    def transfer(self, one, other, amount):
        pair = next(self.ids)
        for slot, change in [(one, amount), (other, -amount)]:
            yield f"update accounts set amount = amount + {change} where slot = {slot}"
            yield f"insert into entries (pair, side, owner, amount) values ({pair}, {slot}, {one}, {change})"

    def change_key(self, one, other, _):
        yield f"update accounts set id = {next(self.ids)} where slot = {one}"
        yield f"update documents set id = 'd{next(self.ids)}' where slot = {other}"

    def reopen(self, one, *_):
        new = next(self.ids)
        yield f"""insert into accounts (id, slot, amount)
                  select {new}, slot, amount from accounts where slot = {one}"""
        yield f"delete from accounts where slot = {one} and id <> {new}"

    def edit_document(self, one, other, amount):
        """Leaves the large value of one of them as it is."""
        body = self.rng.randbytes(self.rng.choice([5, 5000, 40000])).hex()
        yield f"update documents set amount = amount + {amount}, body = '{body}' where slot = {one}"
        yield f"update documents set amount = amount - {amount} where slot = {other}"

    def forget(self, one, *_):
        yield f"delete from entries where owner = {one}"

    def fill(self, one, _, amount):
        for table, column in list(self.added):
            yield f"update {table} set {column} = {amount} where slot = {one}"

    def book_many(self, one, _, amount):
        """More than a batch. SQL Server takes 1,000 rows in a statement."""
        pairs = list(itertools.islice(self.ids, 2500))
        for side, change in enumerate([amount, -amount]):
            for start in range(0, len(pairs), 1000):
                rows = ", ".join(f"({pair}, {side}, {one}, {change})" for pair in pairs[start : start + 1000])
                yield f"insert into entries (pair, side, owner, amount) values {rows}"


@contextmanager
def writing(writers, database, passing_faults):
    done = threading.Event()
    with ThreadPoolExecutor(len(writers)) as pool:
        results = [pool.submit(writer.write, database, passing_faults, done) for writer in writers]
        try:
            yield
        finally:
            done.set()
    for result in results:
        result.result()


class Stress:
    """Each public method is one thing that happens while the writers write."""

    def __init__(self, inlet, kind, database, seed):
        self.inlet = inlet
        self.kind = kind
        self.database = database
        self.rng = random.Random(seed)
        self.added = []
        slots = range(SLOTS)
        documents = [f"('d{slot}', {slot}, 0, '{self.rng.randbytes(4000).hex()}')" for slot in slots]
        database.execute(f"""create table accounts (id bigint primary key, slot int, amount bigint);
            create table entries (pair bigint, side int, owner int, amount bigint, primary key (pair, side));
            create table documents (id varchar(20) primary key, slot int, amount bigint,
                                    body {kind.long_text});
            create index by_slot on accounts (slot); create index by_owner on entries (owner);
            create index documents_by_slot on documents (slot);
            insert into accounts values {", ".join(f"({slot}, {slot}, 1000)" for slot in slots)};
            insert into documents values {", ".join(documents)}""")
        kind.prepare(database)
        inlet.env[kind.password_variable] = database.password
        # Snapshots of these small tables are otherwise read on one connection.
        divided = ["--option", "partitionColumn=amount"] if seed % 2 else []
        plan = inlet("copy", database.bare_url, "out/", "--cdc", "--plan", *divided).stdout
        (inlet.folder / "tasks.jsonl").write_text(plan)

    def load(self):
        self._finish("run", *JOB)

    def kill_load(self):
        self._kill_soon(self.inlet.start("run", *JOB))

    def kill_continuous(self):
        with self._continuous():
            pass

    def restart_server(self):
        with self._continuous() as run:
            self.database.server.stop()
            self.database.server.start()
            # The run's pauses between attempts have grown to seconds by now.
            if FULL:
                self._await_commit(run)

    def add_column(self):
        table, column = self.rng.choice(["accounts", "documents"]), f"added{len(self.added)}"
        self._insist(f"alter table {table} add {column} int")
        self.added.append((table, column))
        # A column arrives with its table's next change.
        self._insist(f"update {table} set {column} = 0 where slot = 0")

    def truncate(self):
        self._insist("truncate table entries")

    def refresh(self):
        self._finish("refresh", *JOB, "--table", self.rng.choice(list(TOTALS)))

    def kill_refresh(self):
        self._kill_soon(self.inlet.start("refresh", *JOB))

    def refresh_beside_continuous(self):
        with self._continuous():
            self._check(self.inlet("refresh", *JOB, "--table", self.rng.choice(list(TOTALS)), status=None))
            if "add_column" not in self.kind.left_out:
                self.add_column()

    def versions(self, table):
        return sorted(
            int(file.stem) for file in self.inlet.folder.glob(f"out/{table}/_delta_log/{'[0-9]' * 20}.json")
        )

    def _insist(self, statement):
        """The server may pick it as a deadlock's victim many times."""

        def succeeds():
            try:
                self.database.execute(statement)
            except self.kind.passing_faults:
                return False
            return True

        wait_until(succeeds)

    @contextmanager
    def _continuous(self):
        run = self.inlet.start("run", *JOB, "--continuous")
        self._await_commit(run)
        yield run
        self._kill_soon(run, seconds_max=0.8)

    def _await_commit(self, run):
        before = self.versions("accounts")
        wait_until(lambda: self.versions("accounts") != before or run.process.poll() is not None)
        assert run.process.poll() is None, run.wait(status=None)

    def _kill_soon(self, run, seconds_max=0.3):
        time.sleep(self.rng.uniform(0, seconds_max))
        self._check(run.kill())

    def _finish(self, *args):
        # The server may not yet have noticed that the last run was killed.
        wait_until(lambda: self._check(self.inlet(*args, status=None)).status == 0)

    @staticmethod
    def _check(result):
        """Nothing that happens here is a reason for more than a wait."""
        assert result.status in (0, 75, -signal.SIGKILL), result
        for line in result.stdout.split("\n")[:-1]:
            error = json.loads(line).get("error")
            assert error is None or error["kind"] == "connection", result
        return result


@contextmanager
def staging(inlet, database, seed):
    """Puts a gateway before the job, which is killed or stopped, and started again, at seeded moments."""
    inlet.env["INLET_CONNECTION_DB"] = database.bare_url
    key = Pipelines(inlet).create(gateway("db") | {"configuration": {"pipelines.trigger.interval": "100ms"}})
    job = inlet.folder / JOB[0]
    tasks = [json.loads(line) for line in job.read_text().splitlines()]
    for task in tasks:
        task["read"]["capture"] = {"staging": f"@main/staging/_inlet_staging/{key}"}
    job.write_text(json_lines(tasks))
    rng = random.Random(f"{seed} gateway")
    done = threading.Event()

    def harass():
        while not done.wait(rng.choice([0, 0, 0.5])):
            run = inlet.start("run", "gateway")
            done.wait(rng.uniform(0.05, 2))
            number = rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM])
            result = run.kill(number)
            assert result.status in (0, -number), result
            assert "not being staged" not in result.stderr

    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(harass)
        try:
            yield
        finally:
            done.set()
    result.result()
    # On a slow machine none of those may have lived long enough.
    run = inlet.start("run", "gateway")
    wait_until(lambda: any(name.isdigit() for *_, names in os.walk(inlet.lake) for name in names))
    run.kill()


@pytest.mark.parametrize("has_gateway", [False, True], ids=["direct", "gateway"])
@seeds(sample=1, full=40)
def test_the_destination_ends_equal_to_the_source(inlet, own_server, has_gateway, seed):
    kind, server = own_server
    if has_gateway and not FULL and kind not in (KINDS["postgres"], KINDS["mariadb"]):
        pytest.skip("only `make test-full` runs it")
    with ExitStack() as cleanup:
        database = kind.create_database(server, f"stress{seed}_{has_gateway:d}", cleanup)
        stress = Stress(inlet, kind, database, seed)
        cleanup.callback(inlet, "watermark", "reset", "tasks.jsonl", "--release", status=None)
        cleanup.callback(inlet.close)
        steps = [stress.load, stress.kill_load, stress.kill_continuous, stress.add_column, stress.truncate]
        steps += [
            stress.restart_server,
            stress.refresh,
            stress.kill_refresh,
            stress.refresh_beside_continuous,
        ]
        steps = [step for step in steps if step.__name__ not in kind.left_out]
        stress.rng.shuffle(steps)
        writers = [Writer(number, seed, stress.added) for number in range(WRITERS)]
        with (
            writing(writers, database, kind.passing_faults),
            staging(inlet, database, seed) if has_gateway else nullcontext(),
        ):
            for step in [stress.kill_load, *steps, stress.kill_load]:
                print(step.__name__)
                step()
        stress.load()

        assert all(writer.commits > 5 for writer in writers)
        for table, total in TOTALS.items():
            folder = inlet.folder / "out" / table
            assert_same_rows(delta_rs_rows(folder), database.rows(f"select * from {table}"))
            for version in stress.versions(table):
                found = delta_rs_query(folder, "select coalesce(sum(amount), 0) total from t", version)
                assert found == [{"total": total}], f"version {version} of {table}"
