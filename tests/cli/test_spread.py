"""`inlet run --spread` and `inlet work`, with the test as their launcher."""

import gzip
import itertools
import json
import os
import signal
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from support import pipelines
from support.autoload import as_flags
from support.buckets import behind_proxy, table_rows
from support.capture import Capture, by_table
from support.environment import FULL
from support.rows import assert_same_rows, delta_commits, delta_rs_query, delta_rs_rows
from support.runner import wait_until
from support.spread import Driver, assert_no_spare_files, plan

FILES = 600
PADDING = "x" * 200


@pytest.fixture
def landing(tmp_path):
    """More JSON files than the driver looks at, which it passes over the second of."""
    folder = tmp_path / "in"
    folder.mkdir()
    for n in range(FILES):
        (folder / f"{n:04}.json").write_text(json.dumps({"n": n, "kind": f"k{n % 3}"}) + "\n")
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def numbers(table):
    return sorted(int(row["n"]) for row in delta_rs_rows(table))


def data_files(table):
    return {str(path) for path in table.rglob("*.parquet")}


def is_split(driver):
    return all(len(lines) > 1 and "part" in lines[0]["work"] for lines in driver.rounds)


def same_as_alone(inlet, command, source, *options):
    """Loads `source` by split and on one machine, and compares the tables."""
    alone = inlet(command, source, inlet.folder / "alone", *options).json
    driver = Driver(inlet, plan(inlet, command, source, inlet.folder / "out", *options))
    report = driver.finish()
    tables = [inlet.folder / "out", inlet.folder / "alone"]
    assert DeltaTable(tables[0]).schema() == DeltaTable(tables[1]).schema()
    assert_same_rows(*map(delta_rs_rows, tables))
    for field in ("status", "rows_read", "rows_written", "rows_rejected"):
        assert report[field] == alone[field]
    assert data_files(tables[0]) == set(DeltaTable(tables[0]).file_uris())
    return driver, report, alone


def test_new_files_are_loaded_by_split_once(inlet, landing, out):
    job = plan(inlet, "autoload", landing, out, "--option=cloudFiles.format=json", "--partition-by=kind")
    driver = Driver(inlet, job)
    assert driver.finish()["rows_written"] == FILES
    assert is_split(driver) and len(delta_commits(out)) == 1
    assert DeltaTable(out).metadata().partition_columns == ["kind"]
    (landing / os.fsdecode(b"new \xff%.json")).write_text(f'{{"n": {FILES}, "kind": "k0", "more": 1}}\n')
    assert Driver(inlet, job).finish()["warnings"] == ["added column 'more' (string)"]
    idle = Driver(inlet, job)
    assert idle.finish()["status"] == "unchanged" and not idle.rounds
    assert inlet("run", job).json["status"] == "unchanged"
    assert numbers(out) == list(range(FILES + 1))


def test_a_backlog_takes_a_round_for_each_commit(inlet, landing, out):
    options = as_flags("cloudFiles.format=json", "cloudFiles.maxFilesPerTrigger=300")
    driver = Driver(inlet, plan(inlet, "autoload", landing, out, *options))
    assert driver.finish()["rows_written"] == FILES
    assert is_split(driver) and len(driver.rounds) == len(delta_commits(out)) == 2
    assert numbers(out) == list(range(FILES))


def test_an_overwrite_replaces_and_an_append_happens_once_for_a_run(inlet, landing, out):
    for _ in range(2):
        Driver(inlet, plan(inlet, "copy", landing, out, "--mode=overwrite")).finish()
    job = plan(inlet, "copy", landing, out, "--mode=append")
    statuses = [Driver(inlet, job, "--run-id=one").finish()["status"] for _ in range(2)]
    assert statuses == ["loaded", "unchanged"]
    assert numbers(out) == sorted(2 * list(range(FILES)))


def test_only_the_first_result_of_a_line_counts(inlet, landing, out):
    driver = Driver(inlet, plan(inlet, "copy", landing, out))
    lines = driver.next_round()
    first, second, lost = ([driver.work(line) for line in lines] for _ in range(3))
    stale = lost[0] | {"round": "an earlier one"}
    late_failure = {"round": lines[0]["round"], "index": 0, "error": {"message": "lost"}}
    driver.answer(stale, second[0], first[0], late_failure, second[0], "", *first[1:], *second[1:])
    assert driver.finish()["rows_written"] == FILES
    assert numbers(out) == list(range(FILES))
    committed = set(DeltaTable(out).file_uris())
    assert data_files(out) == committed and len(committed) >= len(lines)
    assert "is not open" in driver.work(lines[0])["result"]["error"]["message"]
    assert data_files(out) == committed


def test_an_attempt_that_outlasts_the_commit_removes_its_files(inlet, landing, s3):
    driver = Driver(inlet, plan(inlet, "copy", landing, s3.url("t")))
    lines = driver.next_round()
    results = [driver.work(line) for line in lines]

    def commit_first(exchange):
        driver.answer(*results)
        driver.finish()
        exchange.forward()

    with behind_proxy(inlet, s3) as proxy:
        proxy.once(lambda request: request.method == "PUT", commit_first)
        assert "is not open" in driver.work(lines[0])["result"]["error"]["message"]
    assert_no_spare_files(s3, "t")
    assert sorted(row["n"] for row in table_rows(s3, "t")) == list(range(FILES))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda result: None, "stdin ended before every work line had a result"),
        (lambda result: json.dumps(result)[:-9], "line 3 of stdin is no result"),
        (lambda result: {"result": result["result"]}, "line 3 of stdin is no result"),
        (lambda result: result | {"index": 3}, "its round has no index 3"),
        (lambda result: result | {"result": {}}, "a result is malformed"),
        (lambda result: result | {"result": result["result"] | {"receipts": []}}, "a result is malformed"),
        (lambda result: result | {"result": None, "error": {"message": "no machine"}}, "no machine"),
    ],
)
def test_without_every_result_nothing_is_committed(inlet, landing, out, damage, message):
    driver = Driver(inlet, plan(inlet, "copy", landing, out))
    *good, last = map(driver.work, driver.next_round())
    driver.answer(*good, damage(last) or "")
    driver.run.process.stdin.close()
    assert message in driver.finish(1)["error"]["message"]
    assert not [path for path in out.rglob("*") if path.is_file()]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_driver_leaves_nothing_after_the_next_run(inlet, landing, out, number):
    job = plan(inlet, "autoload", landing, out, "--option=cloudFiles.format=json")
    stopped = Driver(inlet, job)
    old = [stopped.work(line) for line in stopped.next_round()]
    stopped.run.process.send_signal(number)
    assert stopped.run.process.wait(60) == -number
    assert bool(data_files(out)) == (number == signal.SIGKILL)
    driver = Driver(inlet, job)
    driver.answer(*old)
    driver.finish()
    assert numbers(out) == list(range(FILES))
    assert data_files(out) == set(DeltaTable(out).file_uris())


def test_a_driver_killed_after_its_commit_leaves_nothing_after_the_next(inlet, landing, s3):
    job = plan(inlet, "autoload", landing, s3.url("t"), "--option=cloudFiles.format=json")

    def kill(exchange):
        driver.run.process.kill()
        exchange.stall()

    with behind_proxy(inlet, s3) as proxy:
        driver = Driver(inlet, job)
        lines = driver.next_round()
        results = [driver.work(line) for line in 2 * lines]
        proxy.once(lambda request: request.method == "DELETE" and "part-" in request.path, kill)
        driver.answer(*results)
        assert driver.run.process.wait(60) == -signal.SIGKILL
        (landing / "late.json").write_text(f'{{"n": {FILES}}}\n')
        assert Driver(inlet, job).finish()["rows_written"] == 1
    assert_no_spare_files(s3, "t")
    assert sorted(int(row["n"]) for row in table_rows(s3, "t")) == list(range(FILES + 1))


def test_an_attempt_that_fails_removes_its_files(inlet, landing, s3):
    driver = Driver(inlet, plan(inlet, "copy", landing, s3.url("t"), "--partition-by=kind"))
    line = driver.next_round()[0]
    with behind_proxy(inlet, s3) as proxy:
        puts = itertools.count(1)
        proxy.once(
            lambda request: request.method == "PUT" and "part-" in request.path and next(puts) == 3,
            lambda exchange: exchange.refuse(403, "AccessDenied"),
        )
        failed = driver.attempt(line, "--threads=1", status=None)
    assert "AccessDenied" in failed.stdout + failed.stderr
    assert not s3.keys("t/inlet-")


def test_a_load_that_another_run_overtakes_adds_no_row(inlet, landing, out):
    job = plan(inlet, "autoload", landing, out, "--option=cloudFiles.format=json")
    driver = Driver(inlet, job)
    results = [driver.work(line) for line in driver.next_round()]
    inlet("run", job, "--state=other.db")
    driver.answer(*results)
    assert driver.finish()["status"] == "unchanged"
    assert numbers(out) == list(range(FILES))


@pytest.mark.parametrize(
    "record",
    [
        {"n": 1.5, "kind": "k"},
        {"n": "007"},
        {"n": 1, "extra": {"a": [1]}},
        {"n": 1, "KIND": "upper", "kind": "lower"},
    ],
    ids=["wider", "text", "new column", "other case"],
)
@pytest.mark.parametrize(
    "command",
    [["copy"], ["autoload", *as_flags("cloudFiles.format=json", "cloudFiles.inferColumnTypes=true")]],
    ids=["copy", "autoload"],
)
def test_a_file_that_the_driver_passed_over_changes_the_columns(inlet, landing, command, record):
    (landing / "0001.json").write_text(json.dumps(record) + "\n")
    (landing / "0598.json").write_text('{"n": 598, "Late": 1}\n')
    driver, _, _ = same_as_alone(inlet, command[0], landing, *command[1:])
    assert is_split(driver) and len(driver.rounds) == 2


def test_a_part_that_spells_a_column_otherwise_is_not_guessed_at(inlet, landing):
    for n in range(350, FILES):
        (landing / f"{n:04}.json").write_text(json.dumps({"n": n, "KIND": "upper"}) + "\n")
    same_as_alone(inlet, "copy", landing)


def test_parquet_files_of_several_shapes_are_fitted(inlet, tmp_path):
    (tmp_path / "in").mkdir()
    for n in range(210):
        columns = {"n": pa.array([n], pa.int32() if n < 140 else pa.int64()), "s": [{"a": n}]}
        pq.write_table(
            pa.table(columns | ({"s": [{"b": "b", "a": n}], "t": ["t"]} if n > 200 else {})),
            tmp_path / f"in/{n:03}.parquet",
        )
    driver, _, _ = same_as_alone(inlet, "copy", tmp_path / "in")
    assert is_split(driver)


def test_a_part_of_empty_files_is_no_fault(inlet, landing):
    for n in range(250):
        (landing / f"{n:04}.json").write_text("\n")
    assert is_split(same_as_alone(inlet, "copy", landing)[0])


def test_folders_origins_and_conditions_hold_in_each_part(inlet, tmp_path):
    for n in range(210):
        (tmp_path / f"in/day={n // 70}").mkdir(parents=True, exist_ok=True)
        (tmp_path / f"in/day={n // 70}/{n}.csv").write_text(f"n\n{n}\n")
    options = [*as_flags("partitionDiscovery=true", "metadata=true"), "--where=n <> 5"]
    driver, report, _ = same_as_alone(inlet, "copy", tmp_path / "in", *options)
    assert is_split(driver) and report["rows_filtered"] == 1


def write_csv(path, field, rows=16_000):
    path.write_text("n,text\n" + "".join(f"{n},{field(n)}\n" for n in range(rows)))
    return path


@pytest.mark.parametrize(
    "field",
    [
        lambda n: PADDING,
        lambda n: f'"{PADDING}\n""{n}"""',
        # Read from the middle, each of these looks like good rows.
        lambda n: '"' + "\n1,looks like a row" * 9000 + '"' if n % 1000 == 500 else "short",
    ],
    ids=["plain", "quoted lines", "misleading"],
)
def test_a_large_file_is_cut_into_ranges(inlet, tmp_path, field):
    driver, _, _ = same_as_alone(inlet, "copy", write_csv(tmp_path / "big.csv", field))
    assert is_split(driver) and all(line["work"]["part"]["slices"] > 1 for line in driver.rounds[-1])


def test_ranges_that_do_not_meet_are_read_again_with_care(inlet, tmp_path, out):
    driver = Driver(inlet, plan(inlet, "copy", write_csv(tmp_path / "big.csv", lambda n: PADDING), out))
    results = [driver.work(line) for line in driver.next_round()]
    results[1]["result"]["seam"]["begin"] += 1
    driver.answer(*results)
    driver.finish()
    assert [lines[0]["work"]["part"]["wary"] for lines in driver.rounds] == [False, True]
    assert numbers(out) == list(range(16_000))


def test_a_late_value_of_a_large_file_widens_its_column(inlet, tmp_path):
    path = write_csv(tmp_path / "big.csv", lambda n: PADDING)
    path.write_text(path.read_text() + "0.5,last\n")
    assert is_split(same_as_alone(inlet, "copy", path)[0])


def test_row_groups_are_shared_out_and_a_compressed_file_is_not(inlet, tmp_path):
    (tmp_path / "in").mkdir()
    table = pa.table({"n": range(3000), "noise": [os.urandom(1000) for _ in range(3000)]})
    pq.write_table(table, tmp_path / "in/big.parquet", row_group_size=500)
    driver, _, _ = same_as_alone(inlet, "copy", tmp_path / "in")
    assert is_split(driver)
    lines = "".join(f'{{"n": {n}, "noise": "{os.urandom(1000).hex()}"}}\n' for n in range(3000))
    (tmp_path / "big.json.gz").write_bytes(gzip.compress(lines.encode(), 1))
    driver = Driver(inlet, plan(inlet, "copy", tmp_path / "big.json.gz", tmp_path / "packed"))
    assert driver.finish()["rows_written"] == 3000 and len(driver.rounds[0]) == 1


def test_bad_rows_fail_or_are_set_aside_as_on_one_machine(inlet, landing, out):
    for n in (3, 300, 590):
        (landing / f"{n:04}.json").write_bytes(b'{"n": 1, "kind": "k"}\n{"n": \xff}\n')
    error = Driver(inlet, plan(inlet, "copy", landing, out)).finish(1)["error"]
    assert error["kind"] == "data" and "0590.json' line 2" in error["message"] and not data_files(out)
    driver, report, _ = same_as_alone(inlet, "copy", landing, "--on-bad-row=quarantine")
    assert is_split(driver) and report["rows_rejected"] == 3
    aside = [
        sorted(next((table / "_inlet/rejected").iterdir()).read_text().splitlines())
        for table in (out, inlet.folder / "alone")
    ]
    assert aside[0] == aside[1] and len(aside[0]) == 3


def test_rescued_values_are_counted_over_all_parts(inlet, landing, tmp_path):
    options = [*as_flags("cloudFiles.format=json", "rescuedDataColumn=rest"), "--schema=n INT"]
    driver, report, alone = same_as_alone(inlet, "autoload", landing, *options)
    assert is_split(driver) and report["warnings"] == alone["warnings"]
    assert f"{FILES} rows with values in 'rest'" in report["warnings"][0]


def test_only_the_driver_records_a_schema(inlet, landing, tmp_path, out):
    (landing / "0001.json").write_text('{"n": 1, "extra": 1}\n')
    options = as_flags("cloudFiles.format=json", f"cloudFiles.schemaLocation={tmp_path}/schemas")
    Driver(inlet, plan(inlet, "autoload", landing, out, *options)).finish()
    (version,) = (tmp_path / "schemas/_schemas").iterdir()
    assert "extra" in version.read_text()


def test_a_file_that_changes_meanwhile_is_left_for_the_next_run(inlet, landing, out):
    job = plan(inlet, "autoload", landing, out, "--option=cloudFiles.format=json")
    driver = Driver(inlet, job)
    lines = driver.next_round()
    (landing / "0001.json").write_text('{"n": 1, "kind": "rewritten"}\n')
    driver.answer(*map(driver.work, lines))
    assert driver.finish()["rows_written"] == FILES - 1
    assert Driver(inlet, job).finish()["rows_written"] == 1
    assert numbers(out) == list(range(FILES))


@pytest.fixture
def orders(inlet, postgres):
    """Just large enough to be divided."""
    postgres.execute(
        """create table orders (n int primary key, stamp int, day date, note text) with (fillfactor = 10);
        insert into orders select n, n / 100, date '2026-01-01' + n % 2, repeat('x', 100)
        from generate_series(1, 8000) n"""
    )
    inlet.env["INLET_CONNECTION_SHOP"] = postgres.url
    return postgres


def test_the_parts_of_a_table_share_one_snapshot(inlet, orders, out):
    orders.execute("update orders set day = 'infinity' where n in (1, 4000, 8000)")
    job = plan(inlet, "copy", "@shop", out, "--table=orders", "--exclude-column=note")
    expected = orders.rows("select n, stamp from orders")
    driver = Driver(inlet, job)

    def work_after_a_write(line):
        assert orders.password not in json.dumps(line)
        orders.execute("update orders set stamp = stamp + 1; delete from orders where n % 97 = stamp")
        return driver.attempt(line, "--threads=2").json

    report = driver.finish(work=work_after_a_write)
    assert is_split(driver) and "(3 values)" in report["warnings"][0]
    assert_same_rows(delta_rs_query(out, "select n, stamp from t"), expected)


def test_a_first_load_by_watermark_is_split_and_the_next_carries_on(inlet, orders, out):
    orders.execute("update orders set stamp = case when n % 2 = 0 then 80 end where n % 1000 in (0, 1)")
    job = plan(inlet, "copy", "@shop", out, "--table=orders", "--watermark=stamp")
    driver = Driver(inlet, job, "--commit-rows=1000")
    assert driver.finish()["position"] == "80" and is_split(driver) and len(delta_commits(out)) == 1
    orders.execute("insert into orders values (8001, 80), (8002, 81)")
    report = Driver(inlet, job).finish()
    assert report["rows_written"] == 2
    assert report["warnings"] == [
        "not split, but run whole on one executor, since it carries on from an earlier watermark"
    ]
    assert numbers(out) == list(range(1, 8003))
    assert inlet("verify", job).json["status"] == "equal"


def test_a_view_is_split_by_its_partition_column_under_one_snapshot(inlet, orders, out):
    orders.execute("create view slim as select n, stamp from orders")
    expected = orders.rows("select * from slim")
    driver = Driver(inlet, plan(inlet, "copy", "@shop", out, "--table=slim", "--option=partitionColumn=n"))
    lines = driver.next_round()
    orders.execute("delete from orders where n % 2 = 0")
    driver.answer(*map(driver.work, lines))
    driver.finish()
    assert is_split(driver)
    assert_same_rows(delta_rs_rows(out), expected)


def test_a_full_refresh_is_split(inlet, orders, tmp_path):
    inlet.env["INLET_CONNECTION_MAIN"] = str(tmp_path / "main")
    entry = pipelines.table("orders", "public", scd_type="APPEND_ONLY", **pipelines.cursor("n"))
    inlet.write("spec.json", json.dumps(pipelines.spec(entry)))
    inlet("run", "spec.json")
    orders.execute("delete from orders where n <= 10")
    driver = Driver(inlet, "spec.json", "--full-refresh")
    assert driver.finish()["refresh"] == "done" and is_split(driver)
    assert numbers(tmp_path / "main/bronze/orders") == list(range(11, 8001))


def test_a_part_needs_the_drivers_snapshot_and_source(inlet, orders, out):
    driver = Driver(inlet, plan(inlet, "copy", "@shop", out, "--table=orders"))
    line = driver.next_round()[0]
    unknown = driver.attempt(line, status=1, env={"INLET_CONNECTION_SHOP": None})
    assert "unknown connection 'shop'" in unknown.stderr and not unknown.stdout
    orders.execute(
        "select pg_terminate_backend(pid, 10000) from pg_stat_activity where state like 'idle in%'"
    )
    driver.answer(driver.work(line))
    assert "cannot join the driver's snapshot" in driver.finish(1)["error"]["message"]


def start_altering(inlet, orders):
    """Waits for the driver's lock, and so makes every executor wait."""
    altering = orders.connect()
    altering.pgconn.send_query(b"alter table orders add extra int")
    wait_until(lambda: orders.rows("select from pg_locks where not granted"))


@pytest.mark.skipif(not FULL, reason="takes the 30 s for which an executor waits")
def test_a_statement_that_waits_to_alter_the_table_is_no_deadlock(inlet, orders, out):
    driver = Driver(inlet, plan(inlet, "copy", "@shop", out, "--table=orders"))
    line = driver.next_round()[0]
    start_altering(inlet, orders)
    driver.answer(driver.work(line))
    assert "waiting to alter" in driver.finish()["warnings"][0]
    assert_same_rows(delta_rs_rows(out), orders.rows("select * from orders"))


def test_an_attempt_stops_when_its_executor_is_gone(inlet, orders, out):
    driver = Driver(inlet, plan(inlet, "copy", "@shop", out, "--table=orders"))
    line = driver.next_round()[0]
    start_altering(inlet, orders)
    attempt = inlet.start("work", stdout=subprocess.PIPE).process
    attempt.stdin.write(json.dumps(line).encode())
    attempt.stdin.close()
    wait_until(lambda: len(orders.rows("select from pg_locks where not granted")) == 2)
    attempt.stdout.close()
    assert attempt.wait(20) == -signal.SIGTERM


@pytest.fixture
def tables(inlet, shop):
    shop.execute(
        "".join(
            f"create table t{n} (n integer primary key); insert into t{n} values ({n});" for n in range(7)
        )
    )
    inlet.env["INLET_CONNECTION_SHOP"] = f"sqlite:{inlet.folder}/shop.db"
    return shop


def test_repeated_attempts_at_whole_tasks_append_once(inlet, tables, out):
    driver = Driver(inlet, plan(inlet, "copy", "@shop", f"{out}/", "--mode=append"), split=None)
    lines = driver.next_round()
    racing = [inlet.start("work", f"--state=race{n}.db") for n in range(2 * len(lines))]
    for run, line in zip(racing, 2 * lines, strict=True):
        run.process.stdin.write(json.dumps(line).encode())
    for run in racing:
        run.process.stdin.close()
    assert [run.process.wait(60) for run in racing] == [0] * len(racing)
    driver.answer(*map(driver.work, lines))
    driver.finish()
    assert len(lines) == 3 and {report["status"] for report in driver.reports} == {"unchanged"}
    assert [numbers(out / f"t{n}") for n in range(7)] == [[n] for n in range(7)]


def test_whole_tasks_report_as_usual_and_fail_alone(inlet, tables, out):
    job = plan(inlet, "copy", "@shop", f"{out}/", "--watermark=n")
    tables.execute("drop table t0")
    driver = Driver(inlet, job, "--run-id=r", split=None)
    lines = driver.next_round()
    driver.answer(*map(driver.work, lines[:2]), lines[2] | {"error": {"message": "no machine"}})
    driver.finish(1)
    reports = by_table(driver.reports)
    assert {name for name, report in reports.items() if report["status"] == "failed"} == {"t0", "t2", "t5"}
    assert reports["t0"]["error"]["kind"] == "source" and reports["t2"]["error"]["message"] == "no machine"
    alone = inlet("copy", "@shop", "alone", "--table=t1", "--watermark=n").json
    apart = dict.fromkeys(["seconds", "destination"])
    assert reports["t1"] | apart == alone | apart


def test_a_control_table_gets_its_watermarks_back(inlet, tables, out):
    inlet.env["INLET_CONNECTION_LAKE"] = str(out)
    inlet("control-table", "init", "--source=shop", "--sink=lake", "--watermark=n")
    driver = Driver(inlet, "--control-table", "--param=MaxNumberOfConcurrentTasks=5", split=None)
    driver.finish()
    assert {line["work"]["jobs"] for line in driver.rounds[0]} == {5}
    settings = [row["DataLoadingBehaviorSettings"] for row in inlet("control-table", "list").lines]
    assert [one["watermarkColumnStartValue"] for one in settings] == [str(n) for n in range(7)]


def test_a_pipelines_update_is_spread_and_so_is_its_full_refresh(inlet, tables, tmp_path):
    inlet.env["INLET_CONNECTION_MAIN"] = str(tmp_path / "main")
    pipelines.Pipelines(inlet).create(pipelines.spec(pipelines.schema(**pipelines.cursor("n"))))
    Driver(inlet, "shop", split=None).finish()
    tables.execute("update t1 set n = 0")
    driver = Driver(inlet, "shop", "--full-refresh", split=None)
    driver.finish(work=lambda line: driver.work(line) and driver.work(line))
    assert [report["refresh"] for report in driver.reports] == ["done"] * 7
    assert [numbers(tmp_path / f"main/bronze/t{n}") for n in range(3)] == [[0], [0], [2]]


def test_tasks_that_belong_together_are_in_one_line(inlet, tables, postgres, out):
    capture = Capture(inlet, postgres)
    capture.create("a", "b", "c")
    inlet.env["INLET_CONNECTION_DB"] = postgres.url
    shared = inlet("copy", "@shop", f"{out}/", "--to-table=all", "--watermark=n", "--plan").stdout
    (inlet.folder / "job").write_text(shared + inlet("copy", "@db", f"{out}/", "--cdc", "--plan").stdout)
    driver = Driver(inlet, "job", "--table=t*", "--table=a", "--table=b", width=8)
    driver.finish()
    assert [(len(line["work"]["tasks"]), len(line["work"]["left_out"])) for line in driver.rounds[0]] == [
        (7, 0),
        (2, 1),
    ]
    reports = by_table(driver.reports)
    assert reports["t0"]["warnings"][0].endswith("other tasks have the same destination")
    assert reports["a"]["warnings"][0].endswith("it follows a log of changes")
    capture.assert_equal("a", "b")
    assert numbers(out / "all") == list(range(7))


def test_a_busy_attempt_says_so(inlet, landing, out):
    job = plan(inlet, "copy", landing, out)
    holder = Driver(inlet, job)
    holder.next_round()
    driver = Driver(inlet, job, split=None)
    (line,) = driver.next_round()
    driver.answer(inlet("work", stdin=json.dumps(line), status=75).json)
    assert driver.finish(75)["status"] == "busy"


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["@shop", "{out}", "--table=t1"], "its source is neither files nor PostgreSQL"),
        (["{in}", "{out}.csv"], "its destination is no Delta table"),
        (["{in}", "{out}", "--key=n"], "it merges by a key"),
        (["{in}", "{out}", "--watermark=n"], "it reads files by a watermark"),
    ],
)
def test_a_task_that_cannot_be_split_runs_whole_and_says_why(inlet, tables, tmp_path, out, arguments, reason):
    (tmp_path / "one.csv").write_text("n\n1\n")
    places = {"in": tmp_path / "one.csv", "out": out}
    report = Driver(inlet, plan(inlet, "copy", *(word.format_map(places) for word in arguments))).finish()
    assert report["rows_written"] == 1
    assert report["warnings"] == [f"not split, but run whole on one executor, since {reason}"]


def test_changed_files_are_replaced_on_one_executor(inlet, landing, out):
    options = as_flags(
        "cloudFiles.format=json", "cloudFiles.allowOverwrites=true", "inlet.replaceOverwrites=true"
    )
    job = plan(inlet, "autoload", landing, out, *options)
    driver = Driver(inlet, job)
    driver.finish()
    (landing / "0000.json").write_text(f'{{"n": {FILES}}}\n')
    assert is_split(driver) and "it replaces the rows" in Driver(inlet, job).finish()["warnings"][0]
    assert numbers(out) == list(range(1, FILES + 1))


def test_an_executor_with_another_lake_loads_nothing(inlet, tables, tmp_path):
    task = {
        "source": {"location": "@shop", "table": "t1"},
        "destination": {"location": "@house/t1", "lake": True},
    }
    (tmp_path / "job").write_text(json.dumps(task))
    driver = Driver(inlet, "job", split=None)
    (line,) = driver.next_round()
    assert "another lake" in driver.attempt(line, status=1, env={"INLET_LAKE": tmp_path / "own"}).stderr
    driver.answer(driver.work(line))
    assert driver.finish()["rows_written"] == 1 and not (tmp_path / "own").exists()


def test_what_a_cluster_cannot_do_is_refused_before_any_work(inlet, landing, out, tmp_path):
    def refusal(*arguments, stdin=""):
        result = inlet(*arguments, stdin=stdin, status=2)
        assert not result.stdout
        return result.stderr

    job = plan(inlet, "autoload", landing, out, "--option=cloudFiles.format=json")
    assert "--split goes with --spread" in refusal("run", job, "--split=in")
    assert "no table 'orders' to split" in refusal("run", job, "--spread=2", "--split=orders")
    assert "a run that ends" in refusal("run", job, "--spread=2", "--continuous")
    assert "cannot hold for the executors" in refusal("run", job, "--spread=2", "--max-connections=4")
    assert "needs stdin" in refusal("run", "-", "--spread=2")
    assert "one work line" in refusal("work", stdin="{}")
    for source, message in [
        ("in", "another place on each machine"),
        ("postgres://u:secret@127.0.0.1:1/d", "password"),
    ]:
        task = {"source": {"location": source, "table": "t"}, "destination": {"location": str(out)}}
        (tmp_path / "own").write_text(json.dumps(task))
        assert message in refusal("run", "own", "--spread=2")
    newer = {"round": "r", "index": 0, "format": 2, "work": {}}
    assert "the driver's version" in inlet("work", stdin=json.dumps(newer), status=1).stderr
    assert inlet("run", job, "--spread=2", "--dry-run").json["status"] == "planned" and not out.exists()
