"""What a run does with a database's changes, for each database that has a stream of them."""

import json
import shutil
import signal
import threading
from datetime import UTC, datetime

import pytest
from deltalake import DeltaTable

from support.capture import Capture
from support.copyjob import SOURCE_ID, activity, copy_job, lakehouse_table, save
from support.rows import assert_same_rows, delta_rs_query, delta_rs_rows
from support.runner import wait_until


@pytest.fixture(params=["postgres", "mariadb", "mysql"])
def capture(request, inlet):
    return Capture(inlet, request.getfixturevalue(request.param))


# For what hardly depends on the source.
def on(*databases):
    return pytest.mark.parametrize("capture", databases, indirect=True)


def statuses(reports):
    return {table: report["status"] for table, report in reports.items()}


def history(rows):
    """For each key, its values in order and whether the last has ended. Versions may not overlap."""
    versions = {}
    for row in sorted(rows, key=lambda row: row["__START_AT"]):
        earlier = versions.setdefault(row["id"], [])
        assert row["__END_AT"] is None or row["__START_AT"] < row["__END_AT"]
        assert not earlier or earlier[-1]["__END_AT"] <= row["__START_AT"]
        earlier.append(row)
    return {
        key: [row["v"] for row in found] + ["ended"] * (found[-1]["__END_AT"] is not None)
        for key, found in versions.items()
    }


def test_tables_follow_their_source(capture, inlet):
    capture.create("a", "b")
    capture.create("idle", rows=0)
    assert {report["action"] for report in capture.load("--dry-run").values()} == {"create"}
    assert not capture.out.exists()
    assert not capture.is_postgres or capture.slots() == []
    assert statuses(capture.load()) == {"a": "loaded", "b": "loaded", "idle": "loaded"}
    capture.assert_equal("a", "b", "idle")

    capture.sql(
        "insert into a values (4, 'new'), (5, 'brief')",
        "update a set v = 'changed' where id = 1",
        "update a set id = 20 where id = 2",
        "delete from a where id in (3, 5)",
        *("begin", "delete from b", "rollback"),
        "update b set v = 'lost'",
        "truncate table b",
        "insert into b values (9, 'after')",
    )
    assert capture.load("--dry-run")["a"]["action"] == "merge"
    # Neither the state file nor the order of the tables names the stream.
    shutil.rmtree(inlet.state.parent)
    inlet("connections", "add", "db", capture.source.url)
    capture.create("added")
    reports = capture.load("--table", "added", "--table", "idle", "--table", "b", "--table", "a")
    assert statuses(reports) == {"a": "loaded", "b": "loaded", "idle": "unchanged", "added": "loaded"}
    capture.assert_equal("a", "b", "added")
    assert set(statuses(capture.load()).values()) == {"unchanged"}
    assert [capture.commits(table) for table in ("a", "b", "idle")] == [2, 2, 1]

    capture.sql("truncate table b")
    capture.load()
    assert capture.rows("b") == []

    job = capture.plan()
    shown = inlet("watermark", "show", job).lines
    assert len({line["stream"] for line in shown}) == 1
    assert all(line["position"] and {"lag_bytes", "lag_seconds"} & line.keys() for line in shown)
    assert "inlet refresh" in inlet("watermark", "set", job, "--table", "a", "5", status=1).stderr


def test_columns_come_and_go_within_one_round(capture):
    capture.create("t")
    capture.load()
    capture.sql(
        "update t set v = 'before' where id = 1",
        "alter table t add column n int",
        "insert into t values (4, 'both', 40)",
        "alter table t drop column v",
        "insert into t values (5, 50)",
    )
    assert "added column 'n' (integer)" in capture.load()["t"]["warnings"]
    rows = [(1, "before", None), (2, "v2", None), (3, "v3", None), (4, "both", 40), (5, None, 50)]
    assert_same_rows([(row["id"], row["v"], row["n"]) for row in capture.rows("t")], rows)
    assert capture.commits("t") == 2


@on("postgres", "mariadb")
def test_a_history_keeps_every_transaction_and_an_append_every_new_row(capture):
    capture.create("t")

    def load():
        capture.load("--mode", "scd2", "--to-table", "history")
        return capture.load("--mode", "append", "--to-table", "log")["t"]

    load()
    capture.sql("update t set v = 'x' where id = 1", "update t set v = 'y' where id = 1")
    load()
    capture.sql(
        *("begin", "update t set v = 'half' where id = 1", "update t set v = 'z' where id = 1", "commit"),
        "delete from t where id = 2",
        "update t set id = 30 where id = 3",
        "truncate table t",
        "insert into t values (1, 'again')",
    )
    assert any("truncated" in warning for warning in load()["warnings"])
    assert history(capture.rows("history")) == {
        1: ["v1", "x", "y", "z", "again"],
        2: ["v2", "ended"],
        3: ["v3", "ended"],
        30: ["v3", "ended"],
    }
    appended = ["v1", "v2", "v3", "x", "y", "half", "z", "v3", "again"]
    assert_same_rows([row["v"] for row in capture.rows("log")], appended)


@on("postgres")
def test_a_database_and_files_are_destinations(capture, shop):
    capture.create("t")
    shop.execute("create table t (id integer primary key, v text not null check (v <> 'never'))")

    def load():
        capture.load("--mode", "append", "--to-option", "format=json", to="files/")
        return capture.load(to=shop.url)["t"]["status"]

    load()
    for statements in (["delete from t where id = 1"], ["truncate table t", "insert into t values (7, 'x')"]):
        capture.sql(*statements)
        assert load() == "loaded"
        assert_same_rows(shop.rows("select * from t"), capture.source.rows("select * from t"))
    assert load() == "unchanged"
    assert "never" in shop.rows("select sql from sqlite_master where name = 't'")[0]["sql"]
    assert sorted(row["id"] for row in capture.inlet("cat", "files/t").lines) == [1, 2, 3, 7]


@on("postgres", "mysql")
def test_an_incompatible_change_stops_one_table_until_it_is_refreshed(capture):
    capture.create("a", "b", "auto")

    def edit(task):
        if task["source"]["table"] == "auto":
            task["refresh"] = {"automatic_after_hours": 24}

    def retype(table, kind):
        how = f"alter v type {kind} using v::{kind}" if capture.is_postgres else f"modify v {kind}"
        capture.sql(
            f"update {table} set v = '7'", f"alter table {table} {how}", f"update {table} set v = '8'"
        )

    job = capture.plan(edit=edit)
    capture.run(job)
    retype("a", "int")
    retype("auto", "int")
    capture.sql("delete from b where id = 1")
    reports = capture.run(job, status=1)
    assert statuses(reports) == {"a": "failed", "b": "loaded", "auto": "loaded"}
    assert reports["a"]["error"]["kind"] == "gap"
    assert "inlet refresh" in reports["a"]["error"]["hint"]
    assert reports["auto"]["refresh"] == "done"
    assert capture.commits("a") == 1
    capture.assert_equal("b", "auto")

    capture.sql("delete from b where id = 2")
    assert capture.run(job, "--table", "a", command="refresh")["a"]["refresh"] == "done"
    capture.assert_equal("a")
    # The last refresh was less than a day ago.
    retype("auto", "text")
    assert statuses(capture.run(job, status=1)) == {"a": "unchanged", "b": "loaded", "auto": "failed"}
    capture.assert_equal("a", "b")


@on("postgres", "mariadb")
def test_a_continuous_run_holds_its_stream_and_meets_another_process_s_request(capture, inlet):
    capture.create("a", "b")
    job = capture.plan()
    run = capture.start(job)
    capture.wait_until_equal("a")
    capture.sql("insert into a values (4, 'x')", "delete from b where id = 1")
    capture.wait_until_equal("a")
    capture.wait_until_equal("b")
    assert set(statuses(capture.run(job, status=75)).values()) == {"busy"}
    assert "stop it first" in inlet("watermark", "reset", job, "--release", status=1).stderr

    assert capture.run(job, "--table", "a", command="refresh")["a"]["refresh"] == "pending"
    wait_until(lambda: any(report.get("refresh") == "done" for report in capture.reports("a")))
    if capture.is_postgres:
        capture.sql(
            "select pg_terminate_backend(pid) from pg_stat_activity"
            " where datname = current_database() and pid <> pg_backend_pid()"
        )
    else:
        ours = "select id from information_schema.processlist where command like 'Binlog Dump%'"
        capture.sql(*(f"kill {row['id']}" for row in capture.source.rows(ours)))
    capture.sql("update a set v = 'later'", "update b set v = 'later'")
    capture.wait_until_equal("a")
    capture.wait_until_equal("b")
    assert run.kill(signal.SIGTERM).status == -signal.SIGTERM
    assert set(statuses(capture.run(job)).values()) == {"unchanged"}


@on("postgres")
def test_a_refresh_is_one_commit_while_other_tables_load_and_outlives_a_kill(capture, postgres):
    capture.create("a", "b")
    job = capture.plan()
    capture.run(job)
    capture.sql("update a set v = 'old' where id = 1")
    capture.run(job)
    old = capture.rows("a")

    def hold_up_the_snapshot():
        """It waits for the transactions that have written."""
        writer = postgres.connect(autocommit=False)
        writer.execute("update a set v = 'during' where id = 2")
        return writer

    writer = hold_up_the_snapshot()
    refresh = capture.inlet.start("refresh", job, "--table", "a")
    wait_until(lambda: capture.commits("a") == 3)
    refresh.kill()
    run = capture.start(job)
    capture.sql("delete from b where id = 1")
    capture.wait_until_equal("b")
    assert_same_rows(capture.rows("a"), old)
    writer.commit()
    wait_until(lambda: any(report.get("refresh") == "done" for report in capture.reports("a")))
    run.kill()
    capture.assert_equal("a")
    assert capture.commits("a") == 4


@on("postgres")
def test_a_refresh_takes_the_changes_made_during_its_snapshot(capture):
    capture.create("t", rows=0)
    capture.sql("insert into t select n, 'first' from generate_series(1, 50000) n")
    job = capture.plan("--mode", "scd2")
    capture.run(job)
    stop = threading.Event()

    def write():
        with capture.source.connect() as connection:
            while not stop.wait(0.001):
                connection.execute("update t set v = md5(v) where id in (1, 50000)")

    writer = threading.Thread(target=write)
    writer.start()
    try:
        assert capture.run(job, "--discard-history", command="refresh")["t"]["refresh"] == "done"
    finally:
        stop.set()
        writer.join()
    # Version 1 is the request.
    versions = delta_rs_query(capture.out / "t", "select * from t where id in (1, 50000)", 2)
    seen = history(versions)
    assert seen[1] == seen[50000]
    assert len(seen[1]) > 1
    capture.run(job)
    current = 'select id, v from t where id = 1 and "__END_AT" is null'
    assert delta_rs_query(capture.out / "t", current) == capture.source.rows("select * from t where id = 1")


@on("postgres")
def test_a_large_transaction_spills_and_is_never_cut(capture):
    capture.create("small")
    capture.sql("create table big (id int primary key, v text)", "alter table big alter v set storage plain")
    capture.load()
    capture.sql("insert into big select n, repeat(n::text, 1000) from generate_series(1000, 9999) n")
    capture.sql("update big set v = 'short' where id < 2000", "delete from small")
    missing = capture.inlet("copy", "@db", "out/", "--cdc", env={"TMPDIR": "missing"}, status=1)
    assert "scratch file" in missing.stderr
    capture.load("--commit-rows", "100")
    count = "select count(*) as n, max(length(v)) as most, min(length(v)) as least from t"
    assert delta_rs_query(capture.out / "big", count, 1) == [{"n": 9000, "most": 4000, "least": 4000}]
    assert delta_rs_query(capture.out / "big", count) == [{"n": 9000, "most": 4000, "least": 5}]
    assert capture.rows("small") == []


@on("postgres")
def test_values_that_change_or_do_not_fit_are_treated_as_in_any_load(capture):
    capture.sql("create table t (id int primary key, day date, n text)")

    def edit(task):
        task["columns"] = [{"from": "id"}, {"from": "day"}, {"from": "n", "type": "integer"}]
        task["write"]["mode"] = "scd2"

    job = capture.plan(edit=edit)
    capture.run(job)
    capture.sql("insert into t values (1, 'infinity', '1'), (2, null, 'two')")
    assert "would change" in capture.run(job, "--strict", status=1)["t"]["error"]["message"]
    assert "'two'" in capture.run(job, status=1)["t"]["error"]["message"]
    report = capture.run(job, "--on-bad-row", "quarantine")["t"]
    assert (report["rows_written"], report["rows_rejected"]) == (1, 1)
    assert any("clamped" in warning for warning in report["warnings"])
    assert "--discard-history" in capture.run(job, command="refresh", status=1)["t"]["error"]["hint"]
    assert capture.run(job)["t"]["status"] == "unchanged"


@on("postgres")
def test_a_filter_a_dropped_column_and_a_window(capture):
    capture.create("t")
    hour = (datetime.now(UTC).hour + 12) % 24

    def plan(condition):
        def edit(task):
            task["read"]["filter"] = condition
            task["write"]["mark_dropped"] = True
            task["refresh"] = {"window": {"start_hour": hour}}

        return capture.plan(edit=edit)

    job = plan("id <> 2")
    capture.run(job)
    capture.sql("update t set v = 'x'", "alter table t drop column v", "insert into t values (4)")
    waiting = capture.run(job, command="refresh")["t"]
    assert waiting["refresh"] == "pending"
    assert any("window" in warning for warning in waiting["warnings"])
    assert_same_rows([(row["id"], row["v"]) for row in capture.rows("t")], [(1, "x"), (3, "x"), (4, None)])
    # A column counts as dropped once the stream has passed the catalog that showed it, which may take a run.
    capture.sql("insert into t values (5)")
    assert capture.run(job)["t"]["refresh"] == "pending"
    assert "inactive" in str(DeltaTable(capture.out / "t").metadata().configuration).lower()
    assert "filter" in capture.run(plan("id > 0"), status=1)["t"]["error"]["message"]


@on("postgres")
def test_a_copy_job_captures_changes(capture, postgres, inlet, tmp_path):
    capture.create("t")
    native = activity("t", behavior="Upsert")
    native["properties"]["source"]["changeDataSettings"] = {"readMethod": "SnapshotPlusIncremental"}
    native["properties"]["destination"]["upsertSettings"] = {"keys": ["id"]}
    job = save(copy_job([native]), tmp_path)
    inlet("connections", "add", SOURCE_ID, postgres.url)
    inlet("run", job)
    capture.sql("delete from t where id = 1", "update t set v = 'x' where id = 2")
    assert inlet("run", job).json["rows_written"] == 2
    assert_same_rows(delta_rs_rows(lakehouse_table(inlet, "t")), postgres.rows("select * from t"))


@on("postgres")
def test_what_cannot_be_captured_is_refused_before_the_source_is_touched(capture, inlet):
    capture.create("filled")
    capture.sql("create table keyless (v int)")
    inlet("copy", "@db", "out/", "--table", "filled")
    for options in (["--dry-run"], []):
        reports = capture.load(*options, status=1)
        assert "--adopt" in reports["filled"]["error"]["hint"]
        assert "key" in reports["keyless"]["error"]["message"]
    assert "overwrite" in capture.load("--mode", "overwrite", status=1)["filled"]["error"]["message"]
    query = ("--query", "select 1 as id", "--to-table", "q")
    assert "a query has no changes" in json.dumps(capture.load(*query, status=1))
    # This one fails only once the stream has been made.
    capture.load("--table", "filled", "--to-option", "format=csv", to="files/", status=1)
    assert capture.slots() == []

    capture.sql("update filled set v = 'x'")
    capture.load("--table", "filled", "--adopt")
    capture.assert_equal("filled")
