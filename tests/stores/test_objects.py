"""What every store must do alike: list, read, write and move objects."""

import gzip
import io
import json
import random

import fastavro
import pyarrow as pa
import pytest
from pyarrow import parquet

from servers.stores.adls import AdlsDouble
from support.autoload import lines_of
from support.buckets import behind_proxy, connect, table_rows
from support.environment import FULL
from support.rows import delta_rs_rows

MIB = 1 << 20
AS_BYTES = ["--option=format=binary", "--to-option=format=binary"]
NAMES = [
    "a b+c.json",
    "a-b.json",
    "a/b.json",
    "a.b/ü=%41&<x>.json",
    "q?x=1#y.json",
    "\U0001f600/'z'.json",
    "~!*$,;@:.json",
]


def numbers(result) -> list[int]:
    return [row["n"] for row in result.lines]


def visible(bucket, prefix) -> list[str]:
    return [key.removeprefix(prefix) for key in bucket.keys(prefix) if "_inlet/" not in key]


def autoload(inlet, source, *options, destination="out"):
    flags = [
        f"--option={option}"
        for option in ("cloudFiles.format=json", "cloudFiles.partitionColumns=", *options)
    ]
    return inlet("autoload", source, destination, *flags).json


def test_names_are_data_and_come_in_the_order_of_their_bytes(inlet, bucket):
    bucket.put_all({f"in/{name}": lines_of(n) for n, name in enumerate(sorted(NAMES))})
    bucket.put("in-other/x.json", lines_of(99))
    assert numbers(inlet("cat", bucket.url("in"))) == list(range(len(NAMES)))
    inlet("copy", bucket.url("in"), bucket.url("copy"), *AS_BYTES)
    assert {name: bucket.get(f"copy/{name}") for name in visible(bucket, "copy/")} == {
        name: bucket.get(f"in/{name}") for name in NAMES
    }
    assert not [key for key in bucket if "/staged/" in key or ".inlet-" in key]


def test_globs_folders_and_files(inlet, bucket):
    names = ["in/a1.json", "in/a2.json", "in/b1.json", "in/deep/a3.json", "in/_hidden/a4.json", "in/[x].json"]
    bucket.put_all({name: lines_of(n) for n, name in enumerate(names)})
    for location, expected in {
        "in/a?.json": [0, 1],
        "*/*/a*.json": [3],
        "in/deep/": [3],
        "in/[x].json": [5],
    }.items():
        assert numbers(inlet("cat", bucket.full_url(location))) == expected
    assert "does not exist" in inlet("cat", bucket.url("in/a"), status=1).stderr
    assert "no file matches" in inlet("cat", bucket.url("in/z*"), status=1).stderr


@pytest.mark.parametrize("size", [0, 17 * MIB + 3])
def test_bytes_survive_both_ways(inlet, bucket, tmp_path, size):
    content = random.Random(size).randbytes(size)
    (tmp_path / "blob.bin").write_bytes(content)
    no_disk = {"TMPDIR": "/nonexistent"}
    up = inlet("copy", "blob.bin", bucket.url("up"), *AS_BYTES, env=no_disk).json
    assert bucket.get("up/blob.bin") == content
    assert up["requests"].get("part", 0) >= size // (8 * MIB)
    down = inlet("copy", bucket.url("up/blob.bin"), "down", *AS_BYTES, env=no_disk).json
    assert (tmp_path / "down/blob.bin").read_bytes() == content
    assert down["requests"].get("get", 0) <= 16
    assert not bucket.unfinished_uploads()


def test_a_file_is_written_replaced_and_not_overwritten_by_chance(inlet, bucket):
    command = ["copy", "-", bucket.full_url("out/rows.csv.gz")]
    inlet(*command, stdin="n\n1\n")
    assert "already exists" in inlet(*command, stdin="n\n2\n", status=1).json["error"]["message"]
    inlet(*command, "--mode=overwrite", stdin="n\n3\n")
    assert visible(bucket, "out/") == ["rows.csv.gz"]
    assert gzip.decompress(bucket.get("out/rows.csv.gz")) == b"n\n3\n"


def test_new_files_are_known_by_name_and_version(inlet, bucket, tmp_path):
    bucket.put("in/m.json", lines_of(1, 2))
    assert autoload(inlet, bucket.url("in"))["rows_written"] == 2
    bucket.put("in/a.json", lines_of(3))
    assert autoload(inlet, bucket.url("in/"))["rows_written"] == 1
    # Of the same size, and most likely in the same second.
    bucket.put("in/a.json", lines_of(4))
    report = autoload(inlet, bucket.full_url("in"))
    assert report["status"] == "unchanged"
    assert "changed after being loaded" in report["warnings"][0]
    assert "get" not in report["requests"]
    assert sorted(int(row["n"]) for row in delta_rs_rows(tmp_path / "out")) == [1, 2, 3]


def test_loaded_files_are_moved_or_deleted(inlet, bucket, tmp_path):
    large = lines_of(7) + " " * 2 * MIB
    bucket.put_all({"in/a.json": lines_of(1), "in/d/b.json": large, "done/a.json": "earlier"})
    soon = "cloudFiles.cleanSource.retentionDuration=0 seconds"
    move = ["cloudFiles.cleanSource=MOVE", soon]
    autoload(inlet, bucket.url("in"), *move, f"cloudFiles.cleanSource.moveDestination={bucket.url('done')}")
    assert {key: bucket.get(key).decode() for key in bucket} == {
        "done/a.json": "earlier",
        "done/a.json.2": lines_of(1),
        "done/d/b.json": large,
    }
    bucket.put("in/c.json", lines_of(2))
    autoload(inlet, bucket.url("in"), *move, "cloudFiles.cleanSource.moveDestination=kept")
    assert (tmp_path / "kept/c.json").read_text() == lines_of(2)
    bucket.put("in/e.json", lines_of(3))
    autoload(inlet, bucket.url("in"), "cloudFiles.cleanSource=DELETE", soon)
    assert bucket.keys("in/") == []
    assert not bucket.unfinished_uploads()


def test_a_missing_bucket_is_named(inlet, bucket):
    url = bucket.url("t").replace(bucket.name, "nowhere", 1)
    for command in (["copy", "-", url], ["copy", url, "t"]):
        error = inlet(*command, stdin="n\n1\n", status=1).json["error"]
        assert error["code"] in ("NoSuchBucket", "ContainerNotFound")
        assert "creates no buckets" in error["hint"]


@pytest.mark.parametrize(
    ("bucket", "key", "headers"),
    [("s3", "in/sub/", {}), ("azure", "in/sub", {"x-ms-meta-hdi_isfolder": "true"})],
    indirect=["bucket"],
)
def test_a_folders_marker_is_no_file(inlet, bucket, key, headers):
    bucket.put(key, "", headers)
    bucket.put("in/sub/a.json", lines_of(1))
    assert autoload(inlet, bucket.url("in"))["warnings"] == []
    assert numbers(inlet("cat", bucket.url("in/sub"))) == [1]


def test_google_gives_a_gzipped_object_as_it_is_stored(inlet, gcs):
    gcs.put("a.json", gzip.compress(lines_of(1).encode()), {"content-encoding": "gzip"})
    assert numbers(inlet("cat", gcs.url("a.json"))) == [1]


def test_a_hierarchy_renames_unless_the_signature_cannot(inlet, adls):
    assert inlet("copy", "-", adls.url("a/b/t.csv"), stdin="n\n1\n").json["requests"]["rename"] > 0
    with_sas = f"{adls.url('c.csv')}?endpoint={adls.endpoint}&sv=2022-11-02&sig=abc"
    inlet("copy", "-", with_sas, stdin="n\n2\n", env={"AZURE_STORAGE_CONNECTION_STRING": None})
    assert (adls.get("a/b/t.csv"), adls.get("c.csv")) == (b"n\n1\n", b"n\n2\n")


def count_pages(inlet, bucket) -> int:
    """Of a listing of 87,610 files in 8,761 folders, none of which is taken."""
    bucket.put_all({f"in/{n // 10:04}/{n % 10}.other": "" for n in range(87_610)})
    bucket.put("in/z.json", lines_of(1))
    with behind_proxy(inlet, bucket) as proxy:
        report = autoload(inlet, bucket.url("in"), "pathGlobFilter=*.json")
    sizes = [request.query.get("max-keys") or request.query.get("maxresults") for request in proxy.requests]
    assert report["rows_written"] == 1
    assert sum(report["requests"].values()) == len(proxy.requests)
    assert sizes.count("1") <= 3
    return report["requests"]["list"] - sizes.count("1")


def test_a_listing_takes_one_request_for_each_page(inlet, gcs):
    assert count_pages(inlet, gcs) == 88


def test_a_listing_on_azure_takes_one_request_for_each_page(inlet):
    with AdlsDouble(lists_folders=False) as double:
        assert count_pages(inlet, connect(inlet, double.bucket)) == 18


@pytest.mark.skipif(not FULL, reason="filling the bucket takes a while")
@pytest.mark.parametrize(
    ("bucket", "files", "pages"), [("s3", 2500, 3), ("azure", 5100, 2)], indirect=["bucket"]
)
def test_a_real_listing_has_pages(inlet, bucket, files, pages):
    bucket.put_all({f"in/{n // 10}/{n}.json": lines_of(n) for n in range(files)})
    report = autoload(inlet, bucket.url("in"))
    assert report["rows_written"] == files
    assert report["requests"]["list"] <= pages + 3
    assert report["requests"]["get"] == files


def test_a_listing_jumps_over_a_folder_that_is_not_wanted(inlet, gcs):
    gcs.put_all(
        {f"in/_skipped/{n}.json": "" for n in range(5000)} | {"in/_skipped0": "", "in/a.json": lines_of(1)}
    )
    assert autoload(inlet, gcs.url("in"))["requests"]["list"] <= 2 + 3


def test_a_hierarchy_is_sorted_across_its_pages(inlet, adls, tmp_path):
    adls.put_all({f"in/a/{n}.other": "" for n in range(5100)})
    adls.put_all({"in/a/0.json": lines_of(2), "in/a-b.json": lines_of(1)})
    assert numbers(inlet("cat", adls.url("in"), "--option=pathGlobFilter=*.json")) == [1, 2]


def test_many_small_files_are_fetched_once_each_over_few_connections(inlet, gcs):
    gcs.put_all({f"in/{n}.json": lines_of(n) for n in range(600)})
    with behind_proxy(inlet, gcs) as proxy:
        report = autoload(inlet, gcs.url("in"))
    assert (report["rows_written"], report["requests"]["get"]) == (600, 600)
    assert report["requests"]["head"] < 5
    assert proxy.connections <= 70


def typed_files(rows: int) -> dict[str, bytes]:
    chance = random.Random(1)
    table = pa.table(
        {"id": range(rows), **{f"c{i}": [chance.random() for _ in range(rows)] for i in range(12)}}
    )
    files = {"t.parquet": io.BytesIO(), "t.avro": io.BytesIO()}
    parquet.write_table(table, files["t.parquet"], row_group_size=rows // 2, use_dictionary=False)
    fields = [{"name": name, "type": "long" if name == "id" else "double"} for name in table.column_names]
    fastavro.writer(files["t.avro"], {"type": "record", "name": "t", "fields": fields}, table.to_pylist())
    text = "".join(json.dumps({"id": n, "text": "x" * 100}) + "\n" for n in range(rows))
    return {name: file.getvalue() for name, file in files.items()} | {"t.json": text.encode()}


def test_large_files_are_read_in_few_ranges_of_one_version(inlet, s3, tmp_path):
    with behind_proxy(inlet, s3) as proxy:
        for name, content in typed_files(60_000).items():
            s3.put(name, content)
            proxy.requests.clear()
            inlet("copy", s3.url(name), name.replace(".", "_"), "--threads=2")
            assert sorted(row["id"] for row in delta_rs_rows(tmp_path / name.replace(".", "_"))) == list(
                range(60_000)
            )
            reads = [request.headers for request in proxy.requests if "range" in request.headers]
            ranges = [[int(end) for end in read["range"].removeprefix("bytes=").split("-")] for read in reads]
            assert len({read["if-match"] for read in reads}) == 1
            assert len(reads) <= 25
            assert sum(last + 1 - first for first, last in ranges) <= 2 * len(content)


def test_schemas_and_bad_records_are_kept_beside_the_source(inlet, s3):
    s3.put("in/a.json", lines_of(1) + "{oops\n")
    places = [f"cloudFiles.schemaLocation={s3.url('schemas')}", f"badRecordsPath={s3.url('bad')}"]
    inlet.env = {name: value for name, value in inlet.env.items() if name not in s3.variables}
    autoload(inlet, s3.full_url("in"), *places, destination=s3.full_url("t"))
    assert [row["n"] for row in table_rows(s3, "t")] == ["1"]
    assert s3.keys("schemas/")
    assert b"{oops" in s3.get(s3.keys("bad/")[0])


def test_a_destination_inside_the_source_is_refused_without_listing_the_source(inlet, gcs):
    gcs.put("in/a.json", lines_of(1))
    command = [
        "copy",
        gcs.url("in"),
        gcs.url("in/out"),
        "--new-files",
        "--option=format=json",
        "--to-option=format=json",
    ]
    inlet(*command)
    with behind_proxy(inlet, gcs) as proxy:
        assert "is in the destination" in inlet(*command, status=1).json["error"]["message"]
    assert not [r for r in proxy.requests if r.query.get("prefix") == "in/" and "max-keys" not in r.query]


def test_a_destination_that_the_source_passes_over_costs_no_second_listing(inlet, gcs):
    gcs.put("in/a.json", lines_of(1))
    command = ["copy", gcs.url("in"), gcs.url("in/_out"), "--new-files", "--to-option=format=json"]
    inlet(*command)
    with behind_proxy(inlet, gcs) as proxy:
        assert inlet(*command).json["status"] == "unchanged"
    assert sum(r.query.get("prefix") == "in/" and "max-keys" not in r.query for r in proxy.requests) == 1
