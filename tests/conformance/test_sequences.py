"""Merges whose changes are ordered by `sequence_by`, or by a captured log."""

import json
import random
from itertools import pairwise

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from pyarrow import parquet

from conformance.bucket_stores import DeltaInBucket
from conformance.stores import Delta, ThroughOdbc
from support.environment import FULL, seeds
from support.rows import assert_same_rows

SCHEMA = pa.schema({"id": pa.int64(), "seq": pa.int64(), "note": pa.string(), "gone": pa.int64()})
HISTORY = {"start": "since", "end": "until", "current": "latest"}


@pytest.fixture
def merge(inlet, destination, request):
    """Runs the task line that copies a source to the table of a mode's name."""
    if "scd2" not in destination.modes:
        pytest.skip("it takes no merge")
    if isinstance(destination, ThroughOdbc) and not FULL and "seed" not in request.fixturenames:
        pytest.skip("its statements are those of the database behind it; make test-full runs it")

    def run(source, mode, *options, sequence_by=("seq",), read=None, status=0):
        location, *table = destination.destination(mode)
        inlet.env["PLACE"] = location
        command = ["copy", source, "${env:PLACE}" if table else location, *table, *options]
        task = inlet(*command, "--mode", mode, "--key", "id", "--plan").json
        task["read"] |= read or {}
        task["write"] |= {"sequence_by": sequence_by, **({"history": HISTORY} if mode == "scd2" else {})}
        return inlet("run", "-", stdin=json.dumps(task), status=status).json

    return run


def versions(destination):
    rows = destination.read("scd2")
    assert all(bool(int(row["latest"])) == (row["until"] is None) for row in rows)
    assert all(row["since"] == row["seq"] for row in rows)
    return [(row["id"], row["note"], row["since"], row["until"]) for row in rows]


class Model:
    """Each key's changes by their sequence value. A delete is remembered only by the version that it ends."""

    def __init__(self):
        self.lines = {}
        self.latest = {}

    def apply(self, changes):
        for change in changes:
            self.lines.setdefault(change["id"], {})[change["seq"]] = change
            if change["seq"] >= self.latest.get(change["id"], change)["seq"]:
                self.latest[change["id"]] = change
        self.latest = {key: row for key, row in self.latest.items() if not row["gone"]}
        for key, line in self.lines.items():
            pairs = pairwise([{"gone": 1}, *(line[seq] for seq in sorted(line))])
            self.lines[key] = {
                row["seq"]: row for before, row in pairs if not (before["gone"] and row["gone"])
            }

    def versions(self):
        return [
            (key, line[start]["note"], start, end)
            for key, line in self.lines.items()
            for start, end in pairwise([*sorted(line), None])
            if not line[start]["gone"]
        ]


@seeds(sample=1, full=10)
def test_changes_in_any_order_agree_with_a_model(merge, destination, tmp_path, seed):
    rng, model = random.Random(seed), Model()
    values = rng.sample(range(-500, 500), 1000)
    options = []
    if isinstance(destination, Delta | DeltaInBucket):
        options = [
            "--to-option=delta.enableDeletionVectors=true",
            "--to-option=delta.enableChangeDataFeed=true",
        ]
    for count in [60, 3, 200, 40]:
        changes = [
            {"id": rng.choice([None, *range(30)]), "seq": values.pop(), "note": rng.choice(["a", "A", None])}
            for _ in range(count)
        ]
        # Of two changes with one value, the later counts.
        changes += [change | {"note": "again"} for change in rng.sample(changes, 2)]
        for change in changes:
            change["gone"] = int(rng.random() < 0.2)
        parquet.write_table(pa.Table.from_pylist(changes, SCHEMA), tmp_path / "in.parquet")
        spills = ["--to-option=mergeKeysInMemory=2"] if options and count == 200 else []
        for mode in ["upsert", "scd2"]:
            merge("in.parquet", mode, *options, *spills, read={"deleted_when": "gone = 1"})
        model.apply(changes)
        assert_same_rows(destination.read("upsert"), model.latest.values())
        assert_same_rows(versions(destination), model.versions())


def test_a_log_says_whether_a_row_exists(merge, destination, tmp_path):
    def add(*rows):
        table = pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=False)) for row in rows], SCHEMA)
        write_deltalake(tmp_path / "log", table, mode="append")

    def load():
        for mode in ["upsert", "scd2"]:
            merge("log", mode, "--cdc")

    add((1, 5, "a"), (2, 5, "b"), (3, 5, "c"), (4, 5, "d"), (5, None, "e"), (6, 5, "f"))
    load()
    DeltaTable(tmp_path / "log").delete("id in (1, 2, 5)")
    DeltaTable(tmp_path / "log").update({"seq": "8", "note": "'C'"}, predicate="id = 3")
    add((2, 3, "back at once"))
    load()
    add((1, 2, "back later"), (4, 4, "late"), (6, 5, "same value"))
    load()
    current = [(1, "back later", 2), (2, "back at once", 3), (3, "C", 8), (4, "d", 5), (6, "same value", 5)]
    assert_same_rows([(row["id"], row["note"], row["seq"]) for row in destination.read("upsert")], current)
    ended = [(1, "a", 5, 5), (2, "b", 5, 5), (3, "c", 5, 8), (4, "late", 4, 5), (6, "f", 5, 5)]
    assert_same_rows(versions(destination), [*ended, *[(*row, None) for row in current]])


def test_a_watermark_load_is_ordered_by_another_column(merge, destination, origin):
    origin.execute("create table prices (id integer, stamp integer, seq decimal(9,2), note text)")
    for values in ["(1, 1, 100, 'c'), (1, 2, 9, 'a')", "(1, 3, 10.5, 'b')"]:
        origin.execute(f"insert into prices values {values}")
        for mode in ["upsert", "scd2"]:
            merge(origin.url, mode, "--table", "prices", "--watermark", "stamp")
    assert [row["note"] for row in destination.read("upsert")] == ["c"]
    spans = [(note, float(since), until and float(until)) for _, note, since, until in versions(destination)]
    assert_same_rows(spans, [("a", 9.0, 10.5), ("b", 10.5, 100.0), ("c", 100.0, None)])


def test_a_key_that_the_source_has_lost_is_deleted(merge, destination, origin):
    for statement in [
        "insert into events values (1, 5, 'a'), (2, 5, 'b')",
        "delete from events where id = 1",
    ]:
        origin.execute(statement)
        options = ["--table", "events", "--watermark", "stamp"]
        merge(origin.url, "upsert", *options, sequence_by=["stamp", "id"], read={"key_sync_seconds": 0})
    assert [row["id"] for row in destination.read("upsert")] == [2]


def test_several_columns_order_changes(merge, destination, tmp_path):
    for rows in [[(1, 2, "b"), (1, 2, "a"), (2, 1, None)], [(1, 1, "z"), (1, 2, None), (2, 1, "a")]]:
        table = pa.Table.from_pylist([dict(zip(SCHEMA.names, row, strict=False)) for row in rows], SCHEMA)
        parquet.write_table(table, tmp_path / "in.parquet")
        merge("in.parquet", "upsert", sequence_by=["seq", "note"])
    assert_same_rows([(row["id"], row["note"]) for row in destination.read("upsert")], [(1, "b"), (2, "a")])
    if not isinstance(destination, Delta | DeltaInBucket):
        report = merge("in.parquet", "scd2", sequence_by=["seq", "note"], status=1)
        assert "several columns" in report["error"]["message"]


def test_captured_changes_keep_every_version(inlet, merge, destination, mariadb):
    def load(*statements):
        with mariadb.connect() as connection, connection.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
        return merge("@db", "scd2", "--cdc", "--table", "src", sequence_by=[])

    inlet("connections", "add", "db", mariadb.url)
    load("create table src (id int primary key, note text)", "insert into src values (1, 'a'), (2, 'b')")
    load(
        "update src set note = 'A' where id = 1",
        *["begin", "update src set note = 'passing'", "update src set note = 'b'", "commit"],
        "delete from src where id = 1",
        "insert into src values (1, 'b'), (3, 'c')",
    )
    load("truncate table src", "insert into src values (2, 'b')")
    assert load("create table other (id int)", "insert into other values (1)")["status"] == "unchanged"
    load("truncate table src")

    rows = destination.read("scd2")
    assert not any(int(row["latest"]) for row in rows)
    times = sorted({row[name] for row in rows for name in ["since", "until"]})
    assert_same_rows(
        [(row["id"], row["note"], times.index(row["since"]), times.index(row["until"])) for row in rows],
        [
            *[(1, "a", 0, 1), (1, "A", 1, 2), (1, "b", 2, 3), (1, "b", 4, 5)],
            *[(2, "b", 0, 5), (2, "b", 6, 7), (3, "c", 4, 5)],
        ],
    )
