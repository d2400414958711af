"""`inlet verify` on the JOBs that are not task lines: Copy jobs, pipelines and control tables."""

import json

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from support.control_sql import ControlRows, delta_load
from support.copyjob import (
    LAKEHOUSE_ID,
    SOURCE_ID,
    activity,
    copy_job,
    file_side,
    lakehouse_table,
    mapping,
    read_files,
    save,
    write_files,
)
from support.pipelines import cursor, spec, table
from support.rows import assert_same_rows, delta_rs_rows
from support.sources import SqliteFile, numbers
from support.verify import faults, keys_named


@pytest.fixture
def items(inlet, shop):
    shop.execute("create table items (id integer primary key, stamp integer, note varchar(20))")
    shop.execute(f"insert into items select n, n, 'note' from {numbers(1, 9)}")
    for name in "SHOP", SOURCE_ID.upper().replace("-", "_"):
        inlet.env[f"INLET_CONNECTION_{name}"] = shop.url
    return shop


def change_unseen(items):
    """No watermark sees the first two changes. The third is pending."""
    items.execute("delete from items where id = 2; update items set note = 'other' where id = 3")
    items.execute("insert into items (id, stamp, note) values (10, 10, 'new')")


def repair(inlet, *job):
    report = inlet("verify", *job, "--repair").json
    assert (report["status"], report["faults_left"]) == ("repaired", 0)
    return report


def current(rows, end):
    return [{name: row[name] for name in ("id", "stamp", "note")} for row in rows if row.get(end) is None]


@pytest.mark.parametrize("behavior", ["Upsert", "SCD2"])
def test_a_copy_job_is_compared_as_it_maps_and_truncates(inlet, items, tmp_path, behavior):
    one = activity("items", watermark="stamp", behavior=behavior)
    one["properties"]["auditColumns"] = [{"name": "at", "value": "$$NOW"}]
    one["properties"]["translator"]["mappings"] = [
        mapping("id", "integer"),
        mapping("stamp", "long"),
        mapping("note", "string", length="3"),
    ]
    job = save(copy_job([one]), tmp_path)
    inlet("run", job)
    assert inlet("verify", job).json["status"] == "equal"
    change_unseen(items)
    report = repair(inlet, job, "--discard-history")
    assert (keys_named(report), report["pending"]) == ({"extra": [2], "different": [3]}, 1)
    assert inlet("run", job).json["rows_written"] == 1
    rows = delta_rs_rows(lakehouse_table(inlet, "items"))
    wanted = items.rows("select id, stamp, substr(note, 1, 3) as note from items")
    assert_same_rows(current(rows, "Valid_To"), wanted)
    assert all(row["at"] and row.get("Is_Current", True) == (not row.get("Valid_To")) for row in rows)


@pytest.mark.parametrize("source", ["table", "files"])
def test_a_file_that_each_run_replaces_is_repaired_in_place(inlet, items, tmp_path, source):
    folder = inlet.lake / LAKEHOUSE_ID / "Files"
    one = activity("items")
    text = {"firstRowAsHeader": True}
    one["properties"]["destination"] = {"datasetSettings": text | {"location": {"folderPath": "out"}}}
    sides = {"destination": file_side("DelimitedText")}
    if source == "files":
        write_files(folder, {"in/items.csv": "id,stamp,note\n1,1,note\n2,2,note\n"})
        one["properties"]["source"] = {"datasetSettings": text | {"location": {"folderPath": "in"}}}
        sides["source"] = file_side("DelimitedText")
    job = save(copy_job([one], **sides), tmp_path)
    for _ in range(2):
        inlet("run", job)
    written = read_files(folder / "out")
    write_files(folder / "out", {"items.csv": written["items.csv"].replace(b"2,2,note\n", b"")})
    assert faults(repair(inlet, job)) == (1, 0, 0)
    assert read_files(folder / "out") == written
    if source == "table":
        write_files(folder / "out", {"items.csv": written["items.csv"] + b"77,1,stray\n"})
        assert keys_named(repair(inlet, job)) == {"extra": [77]}
        assert read_files(folder / "out") == written


@pytest.mark.parametrize("scd", ["SCD_TYPE_1", "SCD_TYPE_2"])
def test_a_pipeline_is_compared_under_its_settings(inlet, items, scd):
    items.execute(
        "alter table items add secret text default 's'; alter table items add gone integer default 0"
    )
    settings = cursor("stamp", deletion_condition="gone = 1")
    document = spec(
        table("items", scd_type=scd, row_filter="id <> 5", exclude_columns=["secret", "gone"], **settings)
    )
    inlet("pipelines", "create", "--json", json.dumps(document))
    inlet("run", "shop")
    items.execute("update items set gone = 1, stamp = 9 where id = 4")
    inlet("run", "shop")
    assert inlet("verify", "shop").json["source_rows"] == 7
    change_unseen(items)
    assert keys_named(repair(inlet, "shop", "--discard-history")) == {"extra": [2], "different": [3]}
    assert inlet("run", "shop").json["rows_written"] == 1
    wanted = items.rows("select id, stamp, note from items where id not in (4, 5)")
    assert_same_rows(current(delta_rs_rows(inlet.lake / "main/bronze/items"), "__END_AT"), wanted)


@pytest.mark.postgres
@pytest.mark.parametrize(("settings", "copies"), [({}, 0), (cursor("stamp"), 0), (cursor("stamp"), 1)])
def test_a_pipelines_column_that_has_grown_takes_its_new_type(inlet, postgres, tmp_path, settings, copies):
    inlet.env["INLET_CONNECTION_SHOP"] = postgres.url
    postgres.execute("create table items (id int primary key, stamp int, n int)")
    postgres.execute("insert into items values (1, 1, 1), (2, 2, 2)")
    (tmp_path / "job.json").write_text(json.dumps(spec(table("items", "public", **settings))))
    inlet("run", "job.json")
    postgres.execute("alter table items alter n type bigint; update items set n = 5000000000 where id = 1")
    stored = inlet.lake / "main/bronze/items"
    if copies:
        columns = pa.schema(DeltaTable(stored).schema().to_arrow())
        write_deltalake(stored, pa.Table.from_pylist([{"id": 2, "stamp": 2, "n": 2}], columns), mode="append")
    assert faults(repair(inlet, "job.json")) == (0, copies, 1)
    assert_same_rows(inlet("cat", stored).lines, postgres.rows("select * from items"))


def test_each_row_of_a_control_table_is_compared_and_stays_as_it_is(inlet, items, tmp_path):
    rows = ControlRows(SqliteFile(tmp_path / "control.db"))
    options = (*rows.options, "--source", items.url, "--sink", "out")
    upsert = {"writeBehavior": "upsert", "upsertSettings": {"keys": ["id"]}}
    rows.add("items", "merged", CopySinkSettings=upsert, **delta_load("stamp"))
    rows.add("items", "whole")
    rows.add("items", {"folderPath": "files", "fileName": "items.parquet"})
    inlet("run", *options)
    assert [line["status"] for line in inlet("verify", *options).lines] == ["equal"] * 3
    written = rows.loading()
    change_unseen(items)
    DeltaTable(tmp_path / "out/merged").delete("id = 4")
    reports = {line["id"]: line for line in inlet("verify", *options, "--repair").lines}
    assert {row: (line["status"], faults(line), line["pending"]) for row, line in reports.items()} == {
        1: ("repaired", (1, 1, 1), 1),
        2: ("repaired", (1, 1, 1), 0),
        3: ("repaired", (1, 1, 1), 0),
    }
    assert rows.loading() == written
    inlet("run", *options)
    assert_same_rows(delta_rs_rows(tmp_path / "out/merged"), items.rows("select * from items"))


@pytest.mark.parametrize("order", [[], ["stamp"]])
def test_a_history_in_a_database_is_repaired(inlet, items, database, tmp_path, order):
    inlet.env["INLET_CONNECTION_TO"] = database.url
    copy = ["copy", "@shop", "@to", "--table", "items", "--to-table", "t", "--watermark", "stamp"]
    task = inlet(*copy, "--mode", "scd2", "--plan").json
    task["write"]["sequence_by"] = order
    (tmp_path / "job").write_text(json.dumps(task))
    inlet("run", "job")
    items.execute("update items set stamp = 9, note = 'later' where id = 1")
    inlet("run", "job")
    change_unseen(items)
    database.execute("delete from t where id = 4")
    by_key = repair(inlet, "job", "--discard-history")
    assert keys_named(by_key) == {"missing": [4], "extra": [2], "different": [3]}
    database.execute("insert into t select * from t where id = 5")
    items.execute("update items set note = 'other' where id = 6")
    assert keys_named(repair(inlet, "job", "--discard-history")) == {"extra": [5], "different": [6]}
    assert inlet("run", "job").json["rows_written"] == 1
    stored = database.rows("select * from t")
    assert_same_rows(current(stored, "__END_AT"), items.rows("select * from items"))
    assert [row["id"] for row in stored].count(1) == 2
    assert all(row["__START_AT"] is not None for row in stored)
