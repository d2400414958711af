"""scripts/inlet-spark.py on a standalone cluster of two workers, writing to MinIO."""

import json
import signal
import threading
from contextlib import contextmanager

import pytest
from deltalake import DeltaTable

from servers.spark import Cluster
from support.buckets import table_ids, table_rows
from support.capture import by_table
from support.environment import FULL, NO_CLOUD, ROOT
from support.runner import wait_until
from support.spark import find_home
from support.spread import assert_no_spare_files

pytestmark = pytest.mark.spark
only_in_full = pytest.mark.skipif(not FULL, reason="each takes an application of its own")

TABLES = [f"t{number}" for number in range(12)]
FILES = 300
ACCOUNTS = 8000

# The first attempt at one work line does all its work, and then keeps the result from Spark.
STRAGGLER = """#!/bin/bash
[[ $1 == work ]] || exec {inlet} "$@"
line=$(cat)
result=$({inlet} "$@" <<<"$line") || exit
if [[ $line == *'"index":1,'* ]] && mkdir {held} 2>/dev/null; then
  echo $$ >{held}/new && mv {held}/new {held}/pid
  exec timeout 200 tail --pid $PPID -f /dev/null
fi
printf '%s\\n' "$result"
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(find_home(), tmp_path_factory.mktemp("cluster")) as running:
        yield running


class Application:
    """Builds a job, and submits it. The executors get connections from their environment."""

    def __init__(self, inlet, cluster, s3, postgres):
        self.inlet, self.cluster, self.s3, self.postgres = inlet, cluster, s3, postgres
        self.held = inlet.folder / "held"
        self._job = inlet.folder / "job"
        self._job.touch()
        secret = inlet.write("password", postgres.password)
        self._shop = postgres.bare_url.replace("@", f":${{file:{secret}}}@")
        inlet.env["INLET_CONNECTION_SHOP"] = self._shop
        cluster.start_workers()

    def add(self, *command):
        self._job.write_text(self._job.read_text() + self.inlet(*command, "--plan").stdout)

    def add_tables(self):
        self.postgres.execute("".join(f"create table {name} as select 1 as id;" for name in TABLES))
        self.add("copy", "@shop", self.s3.url(), "--table=t*", "--mode=append")

    def add_files(self):
        self.s3.put_all({f"in/{n}.json": json.dumps({"id": n, "kind": n % 2}) for n in range(FILES)})
        options = ["--option=cloudFiles.format=json", "--schema=id INT, kind INT", "--partition-by=kind"]
        self.add("autoload", self.s3.url("in"), self.s3.url("events"), *options)

    def submit(self, *options, straggles=False, settings=None):
        """inlet is on no PATH, and goes by --files."""
        program = self.inlet.path
        if straggles:
            program = self.inlet.folder / "inlet"
            program.write_text(STRAGGLER.format(inlet=self.inlet.path, held=self.held))
            program.chmod(0o755)
        variables = NO_CLOUD | self.s3.variables | {"INLET_CONNECTION_SHOP": self._shop}
        own = {f"spark.executorEnv.{name}": value for name, value in variables.items()}
        words = [*self.cluster.submit_command(own | (settings or {})), "--files", program]
        words += [ROOT / "scripts/inlet-spark.py", self._job, "--spread=4", *options]
        return self.inlet.start_program(*words, env=self.cluster.variables)

    def await_straggler(self, run):
        wait_until(lambda: (self.held / "pid").exists() or run.process.poll() is not None, 200)
        assert run.process.poll() is None, run.wait(None).stderr[-4000:]
        return int((self.held / "pid").read_text())

    def assert_tables_once(self):
        assert [table_ids(self.s3, name) for name in TABLES] == [[1]] * len(TABLES)

    def assert_split_once(self, name, ids):
        """In one commit, of files from several attempts, and with no other file left."""
        table = DeltaTable(self.s3.url(name), storage_options=self.s3.delta_options)
        assert table.version() == 0 and table_ids(self.s3, name) == list(ids)
        assert_no_spare_files(self.s3, name)
        assert len({uri.rpartition("part-")[2][6:] for uri in table.file_uris()}) > 1


@pytest.fixture
def application(inlet, cluster, s3, postgres):
    return Application(inlet, cluster, s3, postgres)


@contextmanager
def moving_money(postgres):
    """From one end of the table to the other, so that only one snapshot has the right sum."""
    stop = threading.Event()

    def move(connection):
        moves = 0
        while not stop.wait(0.02):
            moves += 1
            payer, payee = moves % 100, ACCOUNTS - 1 - moves % 100
            statement = "update accounts set balance = balance + sign(id - %s) where id in (%s, %s)"
            connection.execute(statement, [ACCOUNTS // 2, payer, payee])

    writer = threading.Thread(target=move, args=[postgres.connect()])
    writer.start()
    try:
        yield
    finally:
        stop.set()
        writer.join()


def test_a_job_is_spread_by_task_and_by_split(application, postgres, s3):
    postgres.execute(
        f"""create table accounts (id int primary key, balance int, note text) with (fillfactor = 10);
        insert into accounts select n, 0, repeat('x', 100) from generate_series(0, {ACCOUNTS - 1}) n;
        create table gone (id int)"""
    )
    application.add_tables()
    application.add_files()
    application.add("copy", "@shop", s3.url(), "--table=accounts", "--table=gone")
    postgres.execute("drop table gone")
    with moving_money(postgres):
        result = application.submit("--split=accounts", "--split=events").wait(1, timeout=300)

    assert postgres.password not in result.stdout + result.stderr
    reports = by_table(result.lines)
    error = reports.pop("gone")["error"]
    assert error["kind"] == "source" and error["message"] in result.stderr
    assert {name: report["rows_written"] for name, report in reports.items()} == dict.fromkeys(TABLES, 1) | {
        "accounts": ACCOUNTS,
        "in": FILES,
    }
    assert reports["t0"]["position"].startswith("app-")
    application.assert_tables_once()
    application.assert_split_once("events", range(FILES))
    application.assert_split_once("accounts", range(ACCOUNTS))
    balances = [row["balance"] for row in table_rows(s3, "accounts")]
    assert any(balances) and sum(balances) == 0


def run_with_straggler(application, by, settings=None, on_straggler=lambda pid: None):
    application.add_files() if by == "split" else application.add_tables()
    run = application.submit(*(["--split=*"] if by == "split" else []), straggles=True, settings=settings)
    on_straggler(application.await_straggler(run))
    result = run.wait(timeout=180)
    if by == "split":
        assert result.json["rows_written"] == FILES
        application.assert_split_once("events", range(FILES))
    else:
        assert sorted(line["status"] for line in result.lines) == ["loaded"] * 9 + ["unchanged"] * 3
        application.assert_tables_once()


@pytest.mark.parametrize("by", ["task", pytest.param("split", marks=only_in_full)])
def test_a_speculative_attempt_adds_no_row(application, by):
    run_with_straggler(application, by, {"spark.speculation": "true", "spark.speculation.quantile": "0.5"})


@only_in_full
def test_the_tasks_of_a_job_that_spark_gives_up_fail_with_the_cause(application):
    application.add_tables()
    settings = {"spark.executorEnv.INLET_CONNECTION_SHOP": ""}
    reports = application.submit(settings=settings).wait(1, timeout=180).lines
    assert len(reports) == len(TABLES)
    assert all("unknown connection 'shop'" in report["error"]["message"] for report in reports)


@only_in_full
def test_a_stopped_application_leaves_nothing(application, s3):
    application.add_files()
    run = application.submit("--split=*", straggles=True)
    application.await_straggler(run)
    wait_until(lambda: len(s3.keys("events/inlet-")) == 8, 100)
    run.kill(signal.SIGTERM)
    wait_until(lambda: not s3.keys("events/"))


@pytest.mark.parametrize("by", [pytest.param("task", marks=only_in_full), "split"])
def test_a_worker_that_is_killed_adds_no_row(application, cluster, by):
    run_with_straggler(application, by, on_straggler=cluster.kill_worker_of)
