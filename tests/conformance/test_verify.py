"""`inlet verify` finds exactly the damage that another writer has done, and `--repair` takes it away."""

import random
import tempfile
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from pyarrow import parquet

from conformance.bucket_stores import InBucket
from conformance.file_stores import FileStore
from conformance.store import SqlStore
from conformance.stores import OdbcPostgres
from conformance.values import one_value_a_row, schema_of
from support.environment import seeds
from support.rows import assert_same_rows
from support.sources import numbers
from support.verify import faults, keys_named


@pytest.fixture
def plan(inlet, destination, tmp_path):
    """Writes the task line of a copy to the destination's table `t`. It names a server by a connection."""
    location, *options = destination.destination("t")
    inlet.env["INLET_CONNECTION_TO"] = location
    place = ["@to" if isinstance(destination, SqlStore) else location, *options]

    def write(source, *more):
        (tmp_path / "job").write_text(inlet("copy", source, *place, *more, "--plan").stdout)

    return write


def damage(destination, removed, added):
    """Takes the rows with these ids away, and adds others, with a writer that we did not write."""
    if isinstance(destination, SqlStore):
        destination.database.execute(f"delete from t where {among(removed)}")
        destination.insert("t", [list(row.values()) for row in added])
    elif isinstance(destination, InBucket):
        with tempfile.TemporaryDirectory() as name:
            copy = destination.bucket.download("t", Path(name))
            damage_folder(destination, copy, removed, added)
            destination.bucket.upload(copy, "t")
    else:
        damage_folder(destination, destination.destination("t")[0], removed, added)


def among(ids):
    return f"id in ({', '.join(map(str, ids))})"


def damage_folder(destination, folder, removed, added):
    if isinstance(destination, FileStore):
        for path in sorted(folder.glob("part-*")):
            rows = [row for row in destination.read_file(path) if row["id"] not in removed] + added
            destination.write_file(path, pa.Table.from_pylist(rows))
            added = []
        return
    table = DeltaTable(folder)
    table.delete(among(removed))
    write_deltalake(table, pa.Table.from_pylist(added, pa.schema(table.schema().to_arrow())), mode="append")


def test_no_value_differs_from_itself(inlet, destination, plan, tmp_path):
    rows = one_value_a_row(destination.kinds)
    parquet.write_table(pa.Table.from_pylist(rows, schema_of(destination.kinds)), tmp_path / "in.parquet")
    plan("in.parquet", "--on-bad-row", "quarantine")
    loaded = inlet("run", "job").json
    report = inlet("verify", "job").json
    assert report["source_rows"] == report["destination_rows"] == loaded["rows_written"]
    assert report["rows_rejected"] == loaded["rows_rejected"]
    assert report["source_checksum"] == report["destination_checksum"]
    # Only ODBC cannot give one of PostgreSQL's arrays back.
    assert len(report["warnings"]) == (type(destination) is OdbcPostgres)


@seeds(sample=1, full=12)
def test_seeded_damage_is_found_and_repaired(inlet, destination, origin, plan, seed, request):
    chance = random.Random(f"{seed} {request.node.name}")
    mode = chance.choice([mode for mode in ("append", "upsert") if mode in destination.modes])
    origin.execute(f"insert into events select n, n / 2, 'note ' || n from {numbers(1, 60)}")
    plan(origin.url, "--table", "events", "--watermark", "stamp", "--mode", mode)
    inlet("run", "job")
    rows = {row["id"]: row for row in origin.rows("select * from events")}

    # The last row ties with the watermark, so only the position's memory says that it was loaded.
    lost, altered, doubled, deleted = ([key] for key in chance.sample(range(1, 60), 4))
    lost += [60]
    doubled = doubled if mode == "append" else []
    wrong = [rows[key] | {"note": "wrong"} for key in altered] + [rows[key] for key in doubled]
    damage(destination, lost + altered, wrong)
    origin.execute(f"delete from events where id = {deleted[0]}")
    origin.execute("insert into events values (61, 30, 'tied'), (62, 31, 'new')")

    report = inlet("verify", "job", status=1).json
    assert faults(report) == (2, 1 + len(doubled), 1)
    assert (report["pending"], report["source_rows"]) == (2, 59)
    assert keys_named(report) == {
        "missing": sorted(lost),
        "extra": sorted(deleted + doubled),
        "different": altered,
    }
    # Files are written again from the source, which no longer has what the pending rows replace.
    agreement = ["--discard-history"] if isinstance(destination, FileStore) else []
    assert inlet("verify", "job", "--repair", *agreement).json["status"] == "repaired"
    assert_same_rows(typed(destination.read("t")), origin.rows("select * from events where id <= 60"))
    assert inlet("run", "job").json["rows_written"] == 2
    assert_same_rows(typed(destination.read("t")), origin.rows("select * from events"))


def test_a_repair_ends_a_historys_wrong_versions(inlet, destination, origin, plan):
    if "scd2" not in destination.modes:
        pytest.skip("it keeps no history")
    origin.execute(f"insert into events select n, n, 'first' from {numbers(1, 5)}")
    plan(origin.url, "--table", "events", "--watermark", "stamp", "--mode", "scd2")
    inlet("run", "job")
    origin.execute("update events set stamp = 6, note = 'second' where id = 1")
    inlet("run", "job")
    origin.execute("delete from events where id = 2; update events set note = 'unseen' where id = 3")
    origin.execute("insert into events values (6, 0, 'late')")

    report = inlet("verify", "job", "--repair", "--discard-history").json
    assert report["status"] == "repaired"
    assert keys_named(report) == {"missing": [6], "extra": [2], "different": [3]}
    rows = destination.read("t")
    current = typed(row for row in rows if row["__END_AT"] is None)
    assert_same_rows(current, origin.rows("select * from events"))
    ended = typed(row for row in rows if row["__END_AT"] is not None)
    assert_same_rows(ended, [{"id": key, "stamp": key, "note": "first"} for key in (1, 2, 3)])
    assert inlet("run", "job").json["status"] == "unchanged"


def typed(rows):
    return [{"id": int(row["id"]), "stamp": int(row["stamp"]), "note": row["note"]} for row in rows]


def test_rows_without_a_key_count_as_often_as_they_occur(inlet, destination, plan, tmp_path):
    (tmp_path / "in.csv").write_text("id,note\n1,a\n1,a\n1,a\n2,b\n3,c\n3,c\n")
    plan("in.csv", "--mode", "overwrite")
    inlet("run", "job")
    before = destination.read("t")
    damage(destination, [1], [{"id": 1, "note": "a"}, {"id": 3, "note": "c"}])
    report = inlet("verify", "job", "--repair").json
    assert (report["status"], faults(report)) == ("repaired", (2, 1, 0))
    assert report["examples"] == [
        {"fault": "extra", "row": {"id": 3, "note": "c"}},
        {"fault": "missing", "row": {"id": 1, "note": "a"}},
    ]
    assert_same_rows(destination.read("t"), before)
