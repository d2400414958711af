"""Delta tables in stores, as delta-rs sees them."""

import json

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from support.buckets import table_ids, table_rows
from support.environment import FULL

real_servers = pytest.mark.parametrize("bucket", ["s3", "azure"], indirect=True)


def test_a_table_is_merged_compacted_and_vacuumed(inlet, bucket):
    table = bucket.full_url("lake/t")
    inlet("copy", "-", table, "--key=id", "--partition-by=part", stdin="id,part,v\n1,a b,0\n2,ü/%?x=1,0\n")
    for n in (3, 4):
        inlet("copy", "-", table, "--key=id", stdin=f"id,part,v\n2,ü/%?x=1,{n}\n{n},a b,0\n")
    inlet("table", "optimize", table)
    removed = inlet("table", "vacuum", table, "--retain=0s", "--force").json
    assert removed["table"] == bucket.url("lake/t")
    assert len([key for key in bucket if key.endswith(".parquet")]) == 2
    expected = [(1, "a b", 0), (2, "ü/%?x=1", 4), (3, "a b", 0), (4, "a b", 0)]
    for rows in (table_rows(bucket, "lake/t"), inlet("cat", table).lines):
        assert sorted((row["id"], row["part"], row["v"]) for row in rows) == expected
    assert len(inlet("table", "history", table).lines) == 4
    assert bucket.secret not in inlet("schema", table).stdout
    assert not [key for key in bucket if bucket.secret.encode() in bucket.get(key)]


@real_servers
def test_delta_rs_and_inlet_share_a_table_past_a_checkpoint(inlet, bucket):
    url, options = bucket.url("t"), bucket.delta_options
    write_deltalake(
        url, pa.table({"id": [0]}), storage_options=options, configuration={"delta.checkpointInterval": "2"}
    )
    for n in (1, 2, 3):
        inlet("copy", "-", url, "--mode=append", stdin=f"id\n{n}\n")
    write_deltalake(url, pa.table({"id": [4]}), storage_options=options, mode="append")
    assert "t/_delta_log/00000000000000000002.checkpoint.parquet" in bucket
    assert sorted(row["id"] for row in inlet("cat", url).lines) == table_ids(bucket, "t") == [0, 1, 2, 3, 4]


@real_servers
def test_eight_racing_writers_lose_no_commit(inlet, bucket, tmp_path):
    commits = 10 if FULL else 2
    for writer in range(8):
        (tmp_path / f"in{writer}").mkdir()
        for n in range(commits):
            (tmp_path / f"in{writer}/{n}.json").write_text(json.dumps({"id": writer * commits + n}))
    options = [
        "--option=cloudFiles.format=json",
        "--option=cloudFiles.maxFilesPerTrigger=1",
        "--schema=id long",
    ]
    runs = [
        inlet.start("autoload", f"in{n}", bucket.url("t"), *options, env={"INLET_STATE": f"{n}.db"})
        for n in range(8)
    ]
    assert [run.wait().json["rows_written"] for run in runs] == [commits] * 8
    assert table_ids(bucket, "t") == list(range(8 * commits))
    assert DeltaTable(bucket.url("t"), storage_options=bucket.delta_options).version() == 8 * commits - 1


def test_a_table_may_be_a_whole_bucket_and_not_lie_in_another(inlet, gcs):
    inlet("copy", "-", gcs.url().rstrip("/"), stdin="id\n1\n")
    assert inlet("cat", gcs.url()).lines == [{"id": 1}]
    error = inlet("copy", "-", gcs.full_url("inner"), stdin="id\n1\n", status=1).json["error"]
    assert "inside the table" in error["message"]


def test_a_log_may_name_files_elsewhere_but_no_server(inlet, s3):
    inlet("copy", "-", s3.url("t"), stdin="id\n1\n")
    commit = "_delta_log/00000000000000000000.json"
    actions = [json.loads(line) for line in s3.get(f"t/{commit}").splitlines()]
    [added] = [action["add"] for action in actions if "add" in action]
    name = added["path"]
    inlet.env = {name: value for name, value in inlet.env.items() if name not in s3.variables}

    def read_clone(folder, status):
        added["path"] = s3.url(folder) + name
        s3.put(f"clone/{commit}", "\n".join(map(json.dumps, actions)))
        return inlet("cat", s3.full_url("clone"), status=status)

    assert read_clone("t/", 0).lines == [{"id": 1}]
    assert "taken for settings" in read_clone(f"t%3Fendpoint={s3.endpoint}/", 1).stderr
