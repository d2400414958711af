"""Which rows of a control table run, and what each of their settings does."""

import csv
import json
import re

import pyarrow.parquet as pq
import pytest

from support.control_sql import ControlRows, delta_load
from support.rows import assert_same_rows, delta_rs_rows
from support.sources import SqliteFile

ORDERS = [{"id": 1, "note": "a"}, {"id": 2, "note": "b"}]


@pytest.fixture
def rows(tmp_path):
    return ControlRows(SqliteFile(tmp_path / "control.db"))


@pytest.fixture
def run(inlet, rows, shop):
    shop.execute("create table orders (id int, note text); insert into orders values (1, 'a'), (2, 'b')")

    def run(*options, command="run", source=shop.url, sink="out", status=0):
        return inlet(command, *rows.options, "--source", source, "--sink", sink, *options, status=status)

    return run


def by_id(result):
    return {line["id"]: line for line in result.lines}


def files(folder):
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(str(path) for path in found if "_inlet" not in path.parts)


def test_rows_are_chosen_by_exact_names_and_start_by_task_id(rows, run):
    rows.add("orders", "a", TaskId=1, TopLevelPipelineName="P")
    rows.add("orders", "b", TaskId=5, TopLevelPipelineName="Q")
    rows.add("orders", "c", CopyEnabled=0)
    rows.add("orders", "d", TriggerName=["Sandbox", "Trigger_10"])
    rows.add("orders", "e", TaskId=1, TriggerName="Manual, Trigger_1")
    assert list(by_id(run("--jobs", "1"))) == [2, 1, 5]
    assert list(by_id(run("--param", "MaxNumberOfConcurrentTasks=1", "--trigger", "Sandbox"))) == [2, 1, 4]
    assert list(by_id(run("--trigger", "Trigger_1"))) == [5]
    assert list(by_id(run("--pipeline", "P"))) == [1]
    assert "'Trigger_10'" in run("--trigger", "Nightly").stderr
    assert "'P', 'Q'" in run("--pipeline", "R", status=2).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--param", "windowStat=1"], "did you mean 'windowStart'"),
        (["--param", "MainControlTableName=other"], "contradicts --control-table"),
        (["--window-start", "noon"], "is not a time"),
        (["job.json"], "cannot be used together"),
    ],
)
def test_wrong_usage(run, options, message):
    assert message in run(*options, status=2).stderr


def test_the_table_may_be_named_by_a_parameter_and_a_job_is_needed(inlet, rows, shop, run):
    rows.add("orders")
    named = ("--param", "MainControlTableName=main", "--source", shop.url, "--sink", "out")
    assert inlet("plan", "--control", rows.database.url, *named, "--control-table").json["id"] == 1
    assert "JOB is required" in inlet("run", status=2).stderr
    assert "is for a control table" in inlet("run", "-", "--trigger", "x", status=2).stderr


def test_a_bad_row_fails_alone_and_names_its_id_and_column(rows, run, tmp_path):
    rows.add("orders")
    faults = {
        rows.add("orders", "a", CopySinkSettings="{oops"): "CopySinkSettings",
        rows.add("orders", "b", CopySinkSettings={"writeBehavior": "upsrt"}): "did you mean 'upsert'",
        rows.add({"schema": "s"}, "c"): "SourceObjectSettings.table",
        rows.add("orders", "d", **delta_load()): "DataLoadingBehaviorSettings.watermarkColumnName",
        rows.add("orders", "e", TriggerName="[oops"): "TriggerName",
        rows.add("orders", "f", SourceConnectionSettingsName="nope"): "SourceConnectionSettingsName: unknown",
        rows.add("missing"): "no table",
        rows.add("orders", {"folderPath": "../up"}): "SinkObjectSettings.folderPath",
        rows.add("orders", {"fileName": "${env:HOME}.csv"}): "SinkObjectSettings.fileName",
        rows.add("orders", {"fileName": "orders/_delta_log/x.json"}): "named '_delta_log'",
        rows.add("orders", {"schema": "orders", "table": "_inlet"}): "named '_inlet'",
        rows.add("orders"): "row Id 1 loads this too",
        rows.add("orders", "g", **delta_load("id", "x")): "watermarkColumnStartValue",
        rows.add({"fileName": "a.csv"}, "h"): "the connection is a database",
        rows.add("orders", "i", CopySinkSettings={"preCopyScript": "exec p"}): "preCopyScript",
    }
    reports = by_id(run(status=1))
    assert reports.pop(1)["rows_written"] == 2
    for row, fault in faults.items():
        assert reports[row]["error"]["message"].startswith(f"row Id {row}")
        assert fault in reports[row]["error"]["message"]
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["orders"]


def test_names_stay_data(rows, run, shop, tmp_path):
    shop.execute('create table "a""; drop table orders; --" as select * from orders')
    rows.add('a"; drop table orders; --', {"schema": "..", "table": "../x"})
    rows.add({"tableName": "`orders`"}, {"tableName": "[s].[a.b]"})
    run()
    assert_same_rows(delta_rs_rows(tmp_path / "out/~2E./~2E.~2Fx"), ORDERS)
    assert_same_rows(delta_rs_rows(tmp_path / "out/s/a.b"), shop.rows("select * from orders"))


def test_a_full_load_replaces_tables_and_files_and_inserts_into_a_database(inlet, rows, run, tmp_path):
    stats = SqliteFile(tmp_path / "stats.db")
    inlet("connections", "add", "stats", stats.url)
    rows.add("orders")
    rows.add("orders", {"folderPath": "a/b", "format": "delta"})
    rows.add("orders", {"fileSystem": "raw", "fileName": "o.csv"})
    rows.add("orders", {"fileSystem": "raw", "fileName": "o.json"})
    rows.add("orders", {"fileSystem": "raw", "fileName": None})
    rows.add("orders", "twice", CopySinkSettings={"writeBehavior": "insert"})
    rows.add("orders", SinkConnectionSettingsName="stats")
    upsert = {"writeBehavior": "upsert", "upsertSettings": {"useTempDB": True, "keys": ["id"]}}
    rows.add("orders", "merged", SinkConnectionSettingsName="stats", CopySinkSettings=upsert)
    emptying = {"writeBehavior": "insert", "preCopyScript": "TRUNCATE TABLE [emptied];"}
    rows.add("orders", "emptied", CopySinkSettings=emptying)
    for _ in range(2):
        assert all(line["warnings"] == [] for line in run().lines)
    out = tmp_path / "out"
    for table in ("orders", "a/b", "emptied"):
        assert_same_rows(delta_rs_rows(out / table), ORDERS)
    assert files(out / "raw") == ["o.csv", "o.json", "orders.parquet"]
    assert (out / "raw/o.csv").read_text() == "id,note\n1,a\n2,b\n"
    assert [json.loads(line) for line in (out / "raw/o.json").read_text().splitlines()] == ORDERS
    assert pq.read_table(out / "raw/orders.parquet").to_pylist() == ORDERS
    assert_same_rows(delta_rs_rows(out / "twice"), ORDERS * 2)
    assert_same_rows(stats.rows("select * from orders"), ORDERS * 2)
    assert_same_rows(stats.rows("select * from merged"), ORDERS)


def test_files_are_copied_converted_and_loaded_once(rows, run, tmp_path):
    (tmp_path / "in/box").mkdir(parents=True)
    (tmp_path / "in/box/a.csv").write_text("id;note\r\n1;a\r\n")
    box = {"container": "box", "fileName": None}
    text = box | {"columnDelimiter": ";", "firstRowAsHeader": True}
    rows.add(box, {"folderPath": "same"})
    rows.add(text, {"fileName": "q.csv", "firstRowAsHeader": True}, CopySinkSettings={"quoteAllText": True})
    rows.add(text, "texts", **delta_load())
    rows.add(text | {"format": "csv"}, "typed", **delta_load())
    run(source="in")
    out = tmp_path / "out"
    assert (out / "q.csv").read_text() == '"id","note"\n"1","a"\n'
    (tmp_path / "in/box/a.csv").rename(tmp_path / "a.csv")
    (tmp_path / "in/box/b.csv").write_text("id;note\n2;b\n")
    run(source="in")
    assert files(out / "same") == ["a.csv", "b.csv"]
    assert (out / "same/a.csv").read_bytes() == (tmp_path / "a.csv").read_bytes()
    assert_same_rows(delta_rs_rows(out / "texts"), [row | {"id": str(row["id"])} for row in ORDERS])
    assert_same_rows(delta_rs_rows(out / "typed"), ORDERS)


def test_dated_folders_keep_earlier_windows_and_one_position(rows, run, shop, tmp_path):
    rows.add("orders", {"folderPath": "full/{year}/{month}/{day}/{hour}/{minute}", "fileName": "o.csv"})
    for name in ("a", "b"):
        sink = {"folderPath": "delta/{yyyy/MM/dd}/" + name, "fileName": "o_{yyMd}.csv"}
        rows.add("orders", sink, **delta_load("id"))
    run("--window-start", "2026-03-01T10:05:00Z")
    shop.execute("insert into orders values (3, 'c')")
    run("--param", "windowStart=2026-03-02T01:00:00+02:00")
    shop.execute("insert into orders values (4, 'd')")
    run("--window-start", "2026-03-02")
    out = tmp_path / "out"
    assert files(out / "full") == [f"2026/03/{time}/o.csv" for time in ("01/10/05", "01/23/00", "02/00/00")]
    names = [name for name in files(out / "delta") if "/a/" in name]
    assert names[1:] == ["2026/03/01/a/o_2631.csv", "2026/03/02/a/o_2632.csv"]
    ids = [[row["id"] for row in csv.DictReader((out / "delta" / n).read_text().splitlines())] for n in names]
    assert ids == [["3"], ["1", "2"], ["4"]]
    assert len(files(out / "delta")) == 6


def test_a_dated_delta_load_cannot_overwrite_earlier_dates(rows, run):
    sink = {"folderPath": "{year}", "fileName": "o.csv"}
    rows.add("orders", sink, CopySinkSettings={"writeBehavior": "overwrite"}, **delta_load("id"))
    assert "would delete the files of earlier dates" in run(status=1).stderr


def test_braces_that_hold_no_date_are_warned_of(rows, run, tmp_path):
    rows.add("orders", {"folderPath": "{year}/{MMM}", "fileName": "o_{dd}.csv"})
    warnings = run("--window-start", "2026-03-01").stderr.splitlines()
    assert len(warnings) == 1
    assert "SinkObjectSettings.folderPath: '{MMM}' is no date" in warnings[0]
    assert files(tmp_path / "out") == ["2026/{MMM}/o_01.csv"]


@pytest.mark.parametrize(
    ("wildcard", "left_out"), [(None, "3 names"), ("*", "3 names"), ("*.csv", "2 names")]
)
def test_a_binary_copy_says_which_hidden_names_it_leaves_out(rows, run, tmp_path, wildcard, left_out):
    for name in ("a.csv", "__History.csv", ".env", "_old/b.csv", "_inlet/c.csv"):
        (tmp_path / "in/box" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in/box" / name).write_text("x")
    settings = {"recursive": True, "wildcardFileName": wildcard}
    rows.add({"container": "box"}, {"folderPath": "copy"}, CopySourceSettings=settings)
    (warning,) = run(source="in").json["warnings"]
    assert f"left out {left_out} starting with" in warning
    assert files(tmp_path / "out/copy") == ["a.csv"]


def test_a_binary_copy_of_a_quiet_range_of_times_is_no_failure(rows, run, tmp_path):
    (tmp_path / "in/box").mkdir(parents=True)
    (tmp_path / "in/box/a.csv").write_text("x")
    settings = {"modifiedDatetimeEnd": "2000-01-01T00:00:00Z"}
    rows.add({"container": "box"}, {"folderPath": "copy"}, CopySourceSettings=settings)
    assert run(source="in").json["rows_written"] == 0
    assert files(tmp_path / "out") == []


def test_a_connection_table_that_is_named_but_missing_is_warned_of(rows, run):
    rows.add("orders")
    rows.database.execute("drop table links")
    assert "no connection table 'links'" in run().stderr


def test_errors_name_the_real_obstacle(inlet, rows, run, postgres):
    inlet("connections", "add", "dw", postgres.url)
    inlet("connections", "add", "rowless", postgres.url.replace(f"/{postgres.name}", "/{Db}"))
    emptied = {"preCopyScript": "TRUNCATE TABLE Big"}
    queries = [{"query": f"select * from orders where id = {number}"} for number in (1, 2)]
    rows.add("orders", "both", CopySourceSettings=queries[0], **delta_load("id"))
    faults = {
        rows.add("orders", "both", CopySourceSettings=queries[1], **delta_load("id")): "its own name",
        rows.add("orders", "Big", CopySinkSettings=emptied, SinkConnectionSettingsName="dw"): "double quotes",
        rows.add("orders", "Big", CopySinkSettings=emptied | {"writeBehavior": "upsert"}): "and upserted",
        rows.add("orders", SourceConnectionSettingsName="rowless"): "no row in the connection table",
    }
    reports = by_id(run(status=1))
    for row, fault in faults.items():
        assert fault in reports[row]["error"]["message"] + reports[row]["error"]["hint"]


def test_the_translator_and_skipped_rows(rows, run, shop, tmp_path):
    shop.execute("insert into orders values (3, '30')")
    mapping = {"source": {"name": "note", "type": "String"}, "sink": {"name": "n", "type": "Int32"}}
    translator = {"type": "TabularTranslator", "mappings": [mapping], "typeConversion": True}
    rows.add("orders", "a", CopyActivitySettings={"translator": translator})
    rows.add(
        "orders", "b", CopyActivitySettings={"translator": translator, "enableSkipIncompatibleRow": True}
    )
    reports = by_id(run(status=1))
    assert reports[1]["error"]["kind"] == "data"
    assert reports[2]["rows_rejected"] == 2
    assert delta_rs_rows(tmp_path / "out/b") == [{"n": 30}]


def test_plans_run_and_dry_runs_change_nothing(inlet, rows, run, tmp_path):
    query = {"sqlReaderQuery": "select * from orders where id > 1", "mine": 1}
    for name in ("a", "b"):
        rows.add("orders", name, CopySourceSettings=query, **delta_load("id", "0"))
    before = rows.loading()
    assert [line["status"] for line in run("--dry-run").lines] == ["planned"] * 2
    assert rows.loading() == before
    assert not (tmp_path / "out").exists()
    plan = run(command="plan")
    assert "row Id 1 and 1 more, CopySourceSettings.sqlReaderQuery: Data Factory ignores" in plan.stderr
    assert plan.stderr.count("unknown key 'mine'") == 1
    inlet("run", "-", stdin=plan.stdout)
    assert [line["status"] for line in run().lines] == ["unchanged"] * 2
    assert delta_rs_rows(tmp_path / "out/a") == ORDERS[1:]


def test_partitioned_reads(rows, run, postgres, tmp_path):
    postgres.execute(
        "create table t (id int) partition by range (id);"
        "create table low partition of t for values from (0) to (50);"
        "create table high partition of t for values from (50) to (200);"
        "insert into t select generate_series(1, 100)"
    )
    ranges = {"partitionOption": "DynamicRange", "partitionColumnName": "id", "partitionLowerBound": "10"}
    query = "select * from t where ?AdfDynamicRangePartitionCondition and id > 90"
    physical = {"partitionOption": "PhysicalPartitionsOfTable", "isolationLevel": "ReadUncommitted"}
    settings = {
        "a": (ranges | {"partitionUpperBound": 20}, range(1, 101)),
        "b": (ranges | {"sqlReaderQuery": query}, range(91, 101)),
        "c": (physical, range(1, 101)),
        "d": (physical | {"partitionNames": ["high"]}, range(50, 101)),
    }
    for name, (source, _) in settings.items():
        rows.add({"schema": "public", "table": "t"}, name, CopySourceSettings=source)
    run(source=postgres.url)
    for name, (_, ids) in settings.items():
        assert sorted(row["id"] for row in delta_rs_rows(tmp_path / "out" / name)) == list(ids)


def test_named_partitions_of_mysql(rows, run, mariadb, tmp_path):
    mariadb.execute("create table t (id int) partition by hash (id) partitions 2")
    mariadb.execute("insert into t values (1), (2)")
    physical = {"partitionOption": "PhysicalPartitionsOfTable", "partitionNames": ["p1"]}
    rows.add({"tableName": "`t`"}, "t", CopySourceSettings=physical)
    run(source=mariadb.url)
    assert delta_rs_rows(tmp_path / "out/t") == [{"id": 1}]


@pytest.fixture(params=["sqlite", "postgres", "mariadb"])
def sink(request, tmp_path):
    if request.param == "sqlite":
        return SqliteFile(tmp_path / "sink.db")
    return request.getfixturevalue(request.param)


def test_a_script_runs_once_and_fails_with_its_load(rows, run, shop, sink):
    sink.execute("create table log (note varchar(9))")
    script = "-- empty it?\ndelete from orders; insert into log values ('a;b');"
    rows.add("orders", CopySinkSettings={"preCopyScript": script, "tableOption": "autoCreate"})
    run(sink=sink.url)
    run(sink=sink.url)
    assert_same_rows(sink.rows("select * from orders"), ORDERS)
    sink.execute("create unique index one on orders (id)")
    shop.execute("insert into orders values (2, 'again')")
    run(sink=sink.url, status=1)
    assert_same_rows(sink.rows("select * from orders"), ORDERS)
    shop.execute("delete from orders")
    run(sink=sink.url)
    assert sink.rows("select * from orders") == []
    assert sink.rows("select * from log") == [{"note": "a;b"}] * 3


@pytest.mark.parametrize(
    "script", ["truncate table t", "drop table if exists t", "begin; delete from t; commit"]
)
def test_a_script_that_empties_the_table_of_a_delta_load(rows, run, shop, sink, script):
    if isinstance(sink, SqliteFile):
        script = script.replace("truncate table", "delete from")
    shop.execute("create index by_id on orders (id)")
    rows.add("orders", "t", CopySinkSettings={"preCopyScript": script}, **delta_load("id"))
    run("--commit-rows", "1", sink=sink.url)
    assert run(sink=sink.url).json["status"] == "unchanged"
    assert_same_rows(sink.rows("select * from t"), ORDERS)
    shop.execute("insert into orders values (3, 'c'), ('4', x'ff')")
    run(sink=sink.url, status=1)
    shop.execute("update orders set note = 'd' where id = 4")
    run(sink=sink.url)
    assert sorted(row["id"] for row in sink.rows("select * from t")) == [3, 4]
    assert run(sink=sink.url).json["status"] == "unchanged"


def test_table_option_none_needs_the_table(rows, run, tmp_path):
    rows.add("orders", CopySinkSettings={"tableOption": "None"})
    assert "there is no table" in run(sink=f"sqlite:{tmp_path}/sink.db", status=1).stderr


def test_every_sample_row_compiles(inlet, rows, run, samples):
    inlet("connections", "add", "folder", "files")
    paths = sorted((samples / "definitions/control-table").glob("*.rows.json"))
    assert paths
    for path in paths:
        for row in json.loads(path.read_text()):
            cells = {key: value for key, value in row.items() if key.endswith("Settings")}
            for end in ("Source", "Sink"):
                if "fileName" in row[f"{end}ObjectSettings"]:
                    cells[f"{end}ConnectionSettingsName"] = "folder"
            rows.add("", **cells, TopLevelPipelineName=path.name)
        plan = run("--pipeline", path.name, command="plan", sink="sqlite:sink.db")
        assert plan.lines
        assert [line["refusal"] for line in plan.lines if "refusal" in line] == []
        # The authors of one sample added these.
        unknown = re.findall(r"unknown key '(\w+)'", plan.stderr)
        assert [key for key in unknown if not key.startswith("watermarkColumn")] == []


def test_templates_are_filled_from_the_connection_table(inlet, rows, run, postgres, tmp_path):
    postgres.execute("create table t as select 1 as id")
    reader = postgres.create_role("a@b:c", "superuser")
    settings = {"Server": f"127.0.0.1:{postgres.server.port}", "Db": postgres.name, "User": reader.user}
    for name, more in {
        "good": {"Secret": "sql-main"},
        "lacking": {},
        "plain": {"Secret": reader.password},
    }.items():
        secret = "{Secret}" if name == "plain" else "${env:PW_{Secret}}"
        inlet("connections", "add", name, f"postgres://{{User}}:{secret}@{{Server}}/{{Db}}")
        rows.add_connection(name.upper(), **settings, **more, Unused="hidden")
        rows.add("t", name, SourceConnectionSettingsName=name)
    inlet.env["PW_sql_main"] = reader.password
    result = run(status=1)
    assert "row Id 2, SourceConnectionSettingsName" in result.stderr
    assert "no value for 'Secret'" in result.stderr
    for name in ("good", "plain"):
        assert delta_rs_rows(tmp_path / "out" / name) == [{"id": 1}]

    refused = run(command="plan", status=2)
    plan = run("--table", "good", command="plan")
    assert reader.password not in refused.stdout + refused.stderr + plan.stdout + result.stdout
    assert "hidden" not in plan.stdout
    assert inlet("run", "-", stdin=plan.stdout).json["rows_written"] == 1
    assert inlet("connections", "test", "good").json["status"] == "template"
    assert "is a template" in inlet("copy", "@good", "x/", status=None).stderr
