"""Merges into Delta tables, as delta-rs and Spark see them."""

import json
import random
import time
from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow
import pyarrow.parquet
import pytest
from deltalake import DeltaTable, write_deltalake

from support.environment import seeds
from support.rows import (
    assert_same_rows,
    delta_commits,
    delta_rs_query,
    delta_rs_rows,
    plain_rows,
    spark_rows,
)
from support.tables import random_table

VECTORS = "--to-option=delta.enableDeletionVectors=true"
FEED = "--to-option=delta.enableChangeDataFeed=true"


def load(inlet, rows, *options, status=0):
    table = rows if isinstance(rows, pyarrow.Table) else pyarrow.Table.from_pylist(rows)
    pyarrow.parquet.write_table(table, inlet.folder / "rows.parquet", row_group_size=50_000)
    return inlet("copy", "rows.parquet", "t", *options, status=status).json


def actions(table, kind, version=-1):
    return [action[kind] for action in list(delta_commits(table).values())[version] if kind in action]


def feed(table, version):
    changes = DeltaTable(table).load_cdf(starting_version=version, ending_version=version)
    return plain_rows(pyarrow.table(changes).drop_columns(["_commit_version", "_commit_timestamp"]))


def test_lost_delta_statistics_truncation(inlet, tmp_path):
    instant = datetime(2024, 7, 7, 7, 7, 7, 123999, UTC)
    write_deltalake(tmp_path / "t", pyarrow.table({"ts": [instant], "v": [1]}))
    assert json.loads(actions(tmp_path / "t", "add")[0]["stats"])["maxValues"]["ts"].endswith("07.123Z")
    for value in (2, 3):
        DeltaTable(tmp_path / "t").create_checkpoint()
        load(inlet, [{"ts": instant, "v": value}], "--key", "ts")
        query = "select v from t where ts = timestamp '2024-07-07 07:07:07.123999Z'"
        assert delta_rs_query(tmp_path / "t", query) == [{"v": value}]


@pytest.mark.parametrize("key", [Decimal("12345678901234567890.12"), Decimal("9007199254740993"), "é" * 99])
def test_a_key_is_found_despite_the_rough_bounds_of_delta_rs(inlet, tmp_path, key):
    write_deltalake(tmp_path / "t", pyarrow.table({"k": [key], "v": [1]}))
    load(inlet, [{"k": key, "v": 2}], "--key", "k")
    assert inlet("cat", "t").stdout.count("\n") == 1
    assert delta_rs_query(tmp_path / "t", "select v from t") == [{"v": 2}]


def test_a_merge_keeps_to_the_threads_that_it_is_given(inlet, tmp_path):
    for part in range(16):
        keys = range(part * 20_000, (part + 1) * 20_000)
        write_deltalake(tmp_path / "t", pyarrow.table({"k": keys, "v": keys}), mode="append")
    load(inlet, [{"k": part * 20_000, "v": -1} for part in range(16)], "--key", "k", "--threads", "1")
    # Each thread that rewrites small files joins them into one.
    assert len(actions(tmp_path / "t", "remove")) == 16
    assert len(actions(tmp_path / "t", "add")) == 1


def test_refused_delta_column_name_with_a_space(inlet, tmp_path):
    load(inlet, [{"order no": "A", "v": 1}])
    rows = [{"order no": "A", "v": 2}, {"order no": "B", "v": 3}]
    load(inlet, rows, "--key", "order no")
    assert_same_rows(delta_rs_rows(tmp_path / "t"), rows)


def test_lost_watermark_tie_in_merge_mode(inlet, database, tmp_path):
    command = ("copy", database.url, "t", "--table", "t", "--watermark", "u", "--mode", "upsert")
    database.execute("create table t (id int primary key, u date); insert into t values (1, '2024-03-01')")
    inlet(*command)
    database.execute("insert into t values (2, '2024-03-01')")
    assert [inlet(*command).json["status"] for _ in range(2)] == ["loaded", "unchanged"]
    assert sorted(row["id"] for row in delta_rs_rows(tmp_path / "t")) == [1, 2]


@pytest.mark.parametrize("mode", ["upsert", "scd2"])
@seeds(sample=4, full=100)
def test_merges_and_their_change_feed_agree_with_a_dict(inlet, tmp_path, seed, mode):
    chance = random.Random(seed)
    options = ["--mode", mode, "--key", "a", "--key", "b", FEED]
    options += [VECTORS] * (seed & 1) + ["--partition-by=part"] * (seed >> 1 & 1)
    schema = pyarrow.schema({"a": "int64", "b": "string", "part": "string", "v": "int32"})
    current, ended, before = {}, [], []
    for version, count in enumerate([400, 5, 900, 60]):
        values = ([None, *range(200)], [None, "", "x"], [None, "p", "q/ %"], [None, 1])
        rows = [dict(zip(schema.names, map(chance.choice, values), strict=True)) for _ in range(count)]
        limit = f"--to-option=mergeKeysInMemory={chance.choice([1, 50, 1000])}"
        load(inlet, pyarrow.Table.from_pylist(rows, schema), *options, limit)

        old = dict(current)
        current |= {(row["a"], row["b"]): row for row in rows}
        ended += [row for key, row in old.items() if mode == "scd2" and row != current[key]]
        after = delta_rs_rows(tmp_path / "t")
        for is_ended, expected in [(False, current.values()), (True, ended)]:
            found = [row for row in after if bool(row.get("__END_AT")) == is_ended]
            assert_same_rows(({name: row[name] for name in schema.names} for row in found), expected)

        changes = feed(tmp_path / "t", version)
        kinds = [change.pop("_change_type") for change in changes]
        gone = [change for change, kind in zip(changes, kinds, strict=True) if kind == "update_preimage"]
        come = [change for change, kind in zip(changes, kinds, strict=True) if kind != "update_preimage"]
        assert_same_rows(before + come, after + gone)
        assert Counter(kinds)["insert"] == len(after) - len(before)
        before = after


@pytest.mark.parametrize("options", [[], [VECTORS]])
def test_history_compares_and_keeps_every_type(inlet, tmp_path, options):
    table = tmp_path / "t"
    first, second = (
        random_table(random.Random(seed), 300).append_column("id", [range(300)]) for seed in (1, 2)
    )
    options = ["--mode", "scd2", "--key", "id", *options]
    load(inlet, first, *options)
    files = set(table.glob("*.*"))
    load(inlet, first, *options)
    assert set(table.glob("*.*")) == files
    assert not actions(table, "add") + actions(table, "remove")

    load(inlet, pyarrow.concat_tables([first[:200], second[200:]]), *options)
    rows = delta_rs_rows(table)
    spans = Counter((row.pop("__START_AT"), row.pop("__END_AT")) for row in rows)
    start, change = sorted({start for start, _ in spans})
    assert spans == {(start, None): 200, (start, change): 100, (change, None): 100}
    assert_same_rows(rows, plain_rows(first) + plain_rows(second[200:]))


@pytest.mark.parametrize("mode", ["upsert", "scd2"])
def test_a_first_load_of_many_files_keeps_the_last_row_of_each_key(inlet, tmp_path, mode):
    ids = [*range(120_000), *range(0, 30_000, 7)]
    rows = pyarrow.table({"id": ids, "v": range(len(ids))})
    load(inlet, rows, "--key=id", "--mode", mode, "--to-option=targetFileSize=50000", VECTORS, FEED)
    found = delta_rs_query(tmp_path / "t", "select id, v from t order by id")
    assert [tuple(row.values()) for row in found] == list({id: v for v, id in enumerate(ids)}.items())
    files = {file.name for file in (tmp_path / "t").glob("*.*")}
    assert len(files) > 4
    assert files == {add["path"] for add in actions(tmp_path / "t", "add")}
    assert not actions(tmp_path / "t", "remove") + actions(tmp_path / "t", "cdc")


def test_a_merge_adds_columns_and_leaves_one_row_for_a_repeated_key(inlet, tmp_path):
    load(inlet, [{"id": id, "v": "old"} for id in (1, 1, 1, 2, 2)])
    report = load(inlet, [{"id": 1, "v": "new", "extra": 7}], "--key", "id", FEED)
    assert "removed 2 rows that repeated a changed key in the table" in report["warnings"]
    kept = {"id": 2, "v": "old", "extra": None}
    assert_same_rows(delta_rs_rows(tmp_path / "t"), [{"id": 1, "v": "new", "extra": 7}, kept, kept])
    kinds = Counter(change["_change_type"] for change in feed(tmp_path / "t", 1))
    assert kinds == {"delete": 2, "update_preimage": 1, "update_postimage": 1}


@pytest.mark.parametrize("options", [[], [VECTORS]])
def test_deletes_reach_the_table_and_its_change_feed(inlet, tmp_path, options):
    rows = pyarrow.table({"id": [1, 2, 3], "v": ["a", "b", "c"]})
    write_deltalake(tmp_path / "source", rows, configuration={"delta.enableChangeDataFeed": "true"})
    command = ("copy", "source", "t", "--cdc", "--key=id", FEED, *options)
    inlet(*command)
    DeltaTable(tmp_path / "source").delete("id = 2")
    inlet(*command)
    assert_same_rows(delta_rs_rows(tmp_path / "t"), [{"id": 1, "v": "a"}, {"id": 3, "v": "c"}])
    assert feed(tmp_path / "t", 1) == [{"id": 2, "v": "b", "_change_type": "delete"}]


def test_options_set_properties_and_raise_the_protocol(inlet, tmp_path):
    def protocol():
        found = DeltaTable(tmp_path / "t").protocol()
        return found.min_reader_version, found.min_writer_version, found.reader_features

    load(inlet, [{"id": 1}], "--to-option=delta.logRetentionDuration=60 days")
    assert protocol() == (1, 2, None)
    load(inlet, [{"id": 2}], "--mode=append", "--to-option=DELTA.enablechangedatafeed=TRUE")
    assert protocol() == (1, 4, None)
    load(inlet, [{"id": 1}], "--key=id", VECTORS)
    assert protocol() == (3, 7, ["deletionVectors"])
    assert DeltaTable(tmp_path / "t").metadata().configuration == {
        "delta.logRetentionDuration": "interval 60 days",
        "delta.enableChangeDataFeed": "true",
        "delta.enableDeletionVectors": "true",
    }
    load(inlet, [{"id": 1}], "--key=id", VECTORS, FEED)
    assert not actions(tmp_path / "t", "metaData") + actions(tmp_path / "t", "protocol")


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--to-option=delta.appendOnly=true", "append-only (delta.appendOnly)"),
        (
            "--to-option=delta.enableIcebergCompatV2=true",
            "cannot set the table property 'delta.enableIcebergCompatV2'",
        ),
        ("--to-option=delta.columnMapping.mode=name", "'delta.columnMapping.mode' only on a new table"),
        ("--to-option=delta.enableDeletionVectors=yes", "not one of 'false', 'true'"),
        ("--to-option=delta.checkpointInterval=0", "not a whole number from 1"),
        ("--to-option=delta.logRetentionDuration=7d", "not a span"),
        ("--to-option=mergeKeysInMemory=0", "must be above 0"),
        ("--mode=scd2", "has rows but no history column '__START_AT'"),
    ],
)
def test_what_cannot_be_honoured_is_refused(inlet, tmp_path, option, words):
    load(inlet, [{"id": 1}])
    assert words in load(inlet, [{"id": 1}], "--key=id", option, status=1)["error"]["message"]
    assert DeltaTable(tmp_path / "t").version() == 0


@pytest.mark.parametrize("options", [[FEED], [VECTORS, "--to-option=mergeKeysInMemory=10000"]])
@seeds(sample=1, full=20)
def test_a_killed_merge_leaves_the_old_table_or_the_new(inlet, tmp_path, seed, options):
    def numbered(step, value):
        ids = range(0, 600_000, step)
        return pyarrow.table({"id": ids, "v": pyarrow.repeat(value, len(ids))})

    def totals():
        [row] = delta_rs_query(table, "select count(*) as n, sum(id) as ids, sum(v) as v from t")
        assert (row["n"], row["ids"]) == (600_000, sum(range(600_000)))
        return row["v"]

    chance = random.Random(seed)
    table = tmp_path / "t"
    load(inlet, numbered(1, 0), "--key=id", *options)
    seconds = load(inlet, numbered(3, 1), "--key=id", *options)["seconds"]
    pyarrow.parquet.write_table(numbered(2, 10), tmp_path / "rows.parquet")
    old, new = 200_000, 100_000 + 3_000_000
    for _ in range(6):
        run = inlet.start("copy", "rows.parquet", "t", "--key=id", *options)
        time.sleep(chance.uniform(0.3, 1.3) * seconds)
        run.kill()
        assert totals() in (old, new)
    inlet("copy", "rows.parquet", "t", "--key=id", *options)
    assert totals() == new
    committed = {actions(table, "commitInfo", version)[0]["txnId"] for version in delta_commits(table)}
    for file in [*table.rglob("part-*"), *table.glob("*.bin")]:
        assert any(load_id in file.name for load_id in committed)


def test_spark_and_inlet_take_turns_at_merging(inlet, spark, tmp_path):
    table = tmp_path / "t"

    def sql(statement):
        spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
        return [tuple(row) for row in spark.sql(statement.replace("$t", f"delta.`{table}`")).collect()]

    def merge(values, *options):
        load(inlet, [{"the id": id, "p": p, "v": v} for id, p, v in values], "--key=the id", *options)

    sql("""
        create table $t (`the id` long, p string, v string) using delta partitioned by (p) tblproperties (
          delta.enableDeletionVectors = true, delta.columnMapping.mode = 'id', delta.enableRowTracking = true,
          delta.enableChangeDataFeed = true, delta.enableInCommitTimestamps = true)""")
    sql("insert into $t select id, 'a', 'old' from range(5)")
    sql("delete from $t where `the id` = 0")
    merge([(0, "a", "back"), (1, "b", "moved")])
    ids = dict(sql("select `the id`, _metadata.row_id from $t"))
    assert (ids[2], ids[3], ids[4], len(set(ids.values()))) == (2, 3, 4, 5)
    assert actions(table, "commitInfo")[0]["tags"] == {"delta.rowTracking.preserved": "false"}
    merge([(2, "a", "rewritten")], "--to-option=delta.enableDeletionVectors=false")

    assert sorted(tuple(row.values()) for row in spark_rows(spark, table)) == [
        (0, "a", "back"),
        (1, "b", "moved"),
        (2, "a", "rewritten"),
        (3, "a", "old"),
        (4, "a", "old"),
    ]
    changes = spark.read.format("delta").options(readChangeFeed=True, startingVersion=3).load(str(table))
    assert sorted(tuple(row)[:5] for row in changes.collect()) == [
        (0, "a", "back", "insert", 3),
        (1, "a", "old", "update_preimage", 3),
        (1, "b", "moved", "update_postimage", 3),
        (2, "a", "old", "update_preimage", 4),
        (2, "a", "rewritten", "update_postimage", 4),
    ]


def test_spark_reads_a_table_that_was_created_with_properties(inlet, spark, tmp_path):
    properties = ["columnMapping.mode=name", "enableInCommitTimestamps=true", "checkpointPolicy=v2"]
    properties += ["enableTypeWidening=true", "checkpointInterval=1"]
    options = ["--key=id", VECTORS, FEED, *(f"--to-option=delta.{text}" for text in properties)]
    load(inlet, [{"id": 1, "v": 1}, {"id": 2, "v": 1}], *options)
    load(inlet, [{"id": 2, "v": 2}], *options)
    assert_same_rows(spark_rows(spark, tmp_path / "t"), [{"id": 1, "v": 1}, {"id": 2, "v": 2}])
