"""What test_sweep.py leaves out: signals, rivals, and kill after kill of loads with many commits or tasks."""

import random
import resource
import signal
import time

import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from support.environment import seeds
from support.rows import delta_rs_query
from support.runner import wait_until
from support.sources import numbers

ROWS = 60_000


def insert(database, first, last, table="t"):
    text = "'row ' || n || ' of a table that takes a while'"
    database.execute(f"insert into {table} select n, n / 100, {text} from {numbers(first, last)}; analyze")


@pytest.fixture
def source(database):
    database.execute("create table t (id int, u int, note text); create index t_u on t (u)")
    insert(database, 1, ROWS)
    return database


def copies(table):
    """How many ids the table has, and how often the rarest and the commonest occur."""
    if not (table / "_delta_log").exists() or not DeltaTable.is_deltatable(str(table)):
        return 0, None, None
    query = "select count(*), min(n), max(n) from (select count(*) as n from t group by id)"
    return tuple(delta_rs_query(table, query)[0].values())


def assert_no_litter(table):
    assert {str(file) for file in table.glob("*.parquet")} == set(DeltaTable(table).file_uris())


def duration(inlet, *command):
    started = time.monotonic()
    inlet(*command)
    return time.monotonic() - started


def kill_within(inlet, command, seconds, chance):
    run = inlet.start(*command)
    time.sleep(chance.uniform(0, seconds))
    result = run.kill()
    assert result.status in (0, -signal.SIGKILL), result.stderr
    return result


@seeds(sample=3, full=100)
def test_killed_watermark_loads(inlet, source, tmp_path, seed):
    chance = random.Random(seed)
    options = ("--table", "t", "--watermark", "u", "--commit-rows", "7000")
    seconds = duration(inlet, "copy", source.url, "trial", *options)
    last = ROWS
    for _ in range(10):
        kill_within(inlet, ("copy", source.url, "out", *options), seconds / 2, chance)
        assert copies(tmp_path / "out")[2] in (None, 1)
        if chance.random() < 0.3:
            inlet.state.unlink(missing_ok=True)
        insert(source, last + 1, last + 3333)
        last += 3333
    inlet("copy", source.url, "out", *options)
    assert copies(tmp_path / "out") == (last, 1, 1)
    assert_no_litter(tmp_path / "out")


@seeds(sample=2, full=50)
def test_a_killed_full_append_resumes(inlet, source, tmp_path, seed):
    chance = random.Random(seed)
    source.execute("create table s as select * from t; create table r as select * from t")
    seconds = duration(inlet, "copy", source.url, "trial/")
    command = ("copy", source.url, "out/", "--mode", "append", "--jobs", "1")

    def has_ended():
        return sum(run["status"] == "succeeded" for run in inlet("runs", "list").lines) == 2

    for _ in range(6):
        if not has_ended():
            kill_within(inlet, command, seconds, chance)
    if not has_ended():
        inlet(*command)
    assert [copies(tmp_path / "out" / table) for table in "rst"] == [(ROWS, 1, 1)] * 3
    inlet(*command)
    assert [copies(tmp_path / "out" / table) for table in "rst"] == [(ROWS, 2, 2)] * 3


@pytest.fixture
def stalled(inlet, postgres):
    """A run that has appended `a` and waits for a lock on `b`; and the connection that holds the lock."""
    postgres.execute("create table a as select 1 as id; create table b as select 1 as id")
    blocker = postgres.connect(autocommit=False)
    blocker.execute("lock table b")
    command = ("copy", postgres.url, "out/", "--mode", "append", "--jobs", "1")
    run = inlet.start(*command)
    wait_until(lambda: postgres.rows("select 1 from pg_locks where not granted"))
    return command, run, blocker


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_is_resumed_and_says_so(inlet, postgres, stalled, tmp_path, number):
    command, run, blocker = stalled
    assert inlet("runs", "list").json["status"] == "running"
    assert run.kill(number).status == -number
    if number != signal.SIGKILL:
        wait_until(lambda: not postgres.rows("select 1 from pg_locks where not granted"))
    assert inlet("runs", "list").json["status"] == "interrupted"
    blocker.rollback()
    first, second = inlet(*command).lines
    assert (first["status"], second["status"]) == ("unchanged", "loaded")
    assert "resuming the interrupted run" in first["warnings"][0]
    assert copies(tmp_path / "out/a") == copies(tmp_path / "out/b") == (1, 1, 1)


def test_a_task_of_a_live_run_is_busy(inlet, stalled):
    command, run, blocker = stalled
    assert inlet(*command, "--table", "a", status=75).json["status"] == "busy"
    blocker.rollback()
    run.wait()


@seeds(sample=2, full=50)
@pytest.mark.parametrize("machines", [1, 3])
def test_runs_at_once(inlet, source, tmp_path, machines, seed):
    command = ("copy", source.url, "out", "--table", "t", "--watermark", "u", "--commit-rows", 9000 + seed)
    runs = [inlet.start(*command, "--state", f"state{n % machines}.db") for n in range(3)]
    results = [run.wait(status=None) for run in runs]
    assert {result.status for result in results} <= {0, 75}, [result.stderr for result in results]
    assert sum(result.json["rows_written"] for result in results) == ROWS
    assert copies(tmp_path / "out") == (ROWS, 1, 1)
    assert_no_litter(tmp_path / "out")


def test_writes_that_are_refused(inlet, source, tmp_path):
    command = ("copy", source.url, "out", "--table", "t", "--watermark", "u")
    # Room for the state file, but not for the rows.
    limit = (250_000, 250_000)
    failed = inlet(*command, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
    assert failed.json["error"]["kind"] == "io"
    assert list(tmp_path.glob("out/*.parquet")) == []
    inlet(*command)
    assert copies(tmp_path / "out") == (ROWS, 1, 1)


def exported_ids(folder):
    return sorted(id_ for file in folder.glob("*.parquet") for id_ in pq.read_table(file)["id"].to_pylist())


def test_two_machines_load_one_folder(inlet, source, tmp_path):
    options = ("--table", "t", "--watermark", "u", "--commit-rows", "3000", "--to-option", "format=parquet")
    command = ("copy", source.url, "out", *options)
    runs = [inlet.start(*command, "--state", tmp_path / name / "state.db") for name in "ab"]
    assert {run.wait(status=None).status for run in runs} <= {0, 75}
    assert exported_ids(tmp_path / "out") == list(range(1, ROWS + 1))
