"""Files as a destination, checked with readers that are not inlet's."""

import bz2
import csv
import gzip
import io
import json
import os
import random
import shutil
import subprocess
import tarfile
import zipfile
import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.environment import require_program
from support.sources import numbers

TEXTS = [None, "", " ", "a,b", 'say "hi"', "two\nlines\r\n", "back\\slash\\", "NULL", "a|", "é😀"]
ROWS = [{"id": number, "text": text} for number, text in enumerate(TEXTS)]


def to(**options):
    return [word for name, value in options.items() for word in ("--to-option", f"{name}={value}")]


def write_tree(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def read_tree(folder):
    files = [file for file in folder.rglob("*") if file.is_file() and "_inlet" not in file.parts]
    return {str(file.relative_to(folder)): file.read_bytes() for file in sorted(files)}


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.fixture
def awkward(tmp_path):
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "in.parquet")
    return "in.parquet"


@pytest.fixture
def table(shop):
    shop.execute(f"create table t (id integer primary key); insert into t select n from {numbers(1, 3)}")
    return shop


@pytest.mark.parametrize(
    ("options", "dialect"),
    [
        ({}, {}),
        ({"sep": ";", "quote": "'", "lineSep": "\\r\\n"}, {"delimiter": ";", "quotechar": "'"}),
        ({"escape": "\\", "quoteAll": "true"}, {"escapechar": "\\", "doublequote": False}),
        ({"nullValue": "NULL", "encoding": "UTF-16"}, {}),
        ({"sep": "||"}, None),
    ],
)
def test_csv_dialects(inlet, awkward, tmp_path, options, dialect):
    inlet("copy", awkward, "out.csv", *to(**options))
    reading = [f"--option={name}={value}" for name, value in options.items() if name != "quoteAll"]
    assert inlet("cat", "out.csv", *reading).lines == ROWS
    if dialect is not None:
        with (tmp_path / "out.csv").open(newline="", encoding=options.get("encoding", "utf-8")) as file:
            texts = [row["text"] for row in csv.DictReader(file, **dialect)]
        assert texts == [options.get("nullValue", ""), *TEXTS[1:]]


def test_exact_csv_text(inlet):
    rows = '{"a":1.25,"b":""}\n{"a":-0.05,"b":null}\n{"a":null,"b":"x,y"}\n'

    def text(*args, **options):
        return inlet("copy", "-", "-", *to(format="csv", **options), *args, stdin=rows, status=None)

    assert text().stdout == 'a,b\n1.25,""\n-0.05,\n,"x,y"\n'
    assert text(quoteAll="true", header="false").stdout == '"1.25",""\n"-0.05",\n,"x,y"\n'
    assert text(sep=".").stdout == 'a.b\n"1.25".""\n"-0.05".\n.x,y\n'
    bare = text(quote="", escape="\\")
    assert bare.stdout == "a,b\n1.25,\n-0.05,\n,x\\,y\n"
    assert "reads as NULL" in bare.stderr
    assert text("--strict", quote="", escape="\\").status == 1
    assert "'x,y' holds a separator" in text(quote="").stderr


def test_json_and_parquet(inlet, awkward, tmp_path):
    inlet("copy", awkward, "out.jsonl")
    assert [json.loads(line) for line in (tmp_path / "out.jsonl").read_bytes().splitlines()] == ROWS
    inlet("copy", awkward, "out.json", *to(jsonArray="true"))
    assert json.loads((tmp_path / "out.json").read_bytes()) == ROWS
    for codec in ("snappy", "zstd", "gzip", "lz4"):
        inlet("copy", awkward, f"{codec}.parquet", *to(compression=codec, compressionLevel="optimal"))
        file = pq.ParquetFile(tmp_path / f"{codec}.parquet")
        assert file.read().to_pylist() == ROWS
        assert file.metadata.row_group(0).column(0).compression.startswith(codec.upper())


def test_no_rows_still_give_a_readable_file(inlet, table, tmp_path):
    for name, options in {"e.csv": [], "e.json": to(jsonArray="true"), "e.parquet": []}.items():
        inlet("copy", table.url, name, "--query", "select id from t where 0", *options)
    assert (tmp_path / "e.csv").read_text() == "id\n"
    assert json.loads((tmp_path / "e.json").read_text()) == []
    assert pq.read_table(tmp_path / "e.parquet").column_names == ["id"]


@pytest.mark.parametrize(
    ("encoding", "good", "bad"),
    [
        ("windows-1252", "é€", "ő"),
        ("ascii", "e", "\U000e0041"),
        ("shift_jis", "日本", "é"),
        ("cp1258", "a", "日"),
    ],
)
def test_an_encoding_holds_a_character_or_fails(inlet, tmp_path, encoding, good, bad):
    command = ("copy", "-", "out.csv", "--mode", "overwrite", *to(encoding=encoding))
    inlet(*command, stdin=f"text\n{good}\n")
    error = inlet(*command, stdin=f"text\n{good}\nx{bad}y\n", status=1).json["error"]
    assert f"line 3: {encoding} cannot hold the character '{bad}'" in error["message"]
    assert (tmp_path / "out.csv").read_text(encoding) == f"text\n{good}\n"


def by_program(name):
    return lambda data: (
        subprocess.run([require_program(name), "-dc"], input=data, capture_output=True, check=True).stdout
    )


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF


def unframe_snappy(data):
    assert data[:10] == b"\xff\x06\0\0sNaPpY"
    plain, stream = b"", io.BytesIO(data[10:])
    while head := stream.read(4):
        assert head[0] == 0
        chunk = stream.read(int.from_bytes(head[1:], "little"))
        size = 0
        for place, byte in enumerate(chunk[4:]):
            size |= (byte & 127) << 7 * place
            if byte < 128:
                break
        piece = pa.decompress(chunk[4:], size, "snappy", asbytes=True)
        if not plain:
            crc = crc32c(piece)
            assert int.from_bytes(chunk[:4], "little") == ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32
        plain += piece
    return plain


def untar(data):
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        return archive.extractfile("é.bin").read()


UNPACKERS = {
    "gzip": (".gz", gzip.decompress),
    "bzip2": (".bz2", bz2.decompress),
    "deflate": (".deflate", lambda data: zlib.decompress(data, -15)),
    "zip": (".zip", lambda data: zipfile.ZipFile(io.BytesIO(data)).read("é.bin")),
    "tar": (".tar", untar),
    "targzip": (".tar.gz", lambda data: untar(gzip.decompress(data))),
    "snappy": (".snappy", unframe_snappy),
    "lz4": (".lz4", by_program("lz4")),
    "zstd": (".zst", by_program("zstd")),
}


@pytest.mark.parametrize("compression", UNPACKERS)
def test_compression(inlet, awkward, tmp_path, compression):
    extension, unpack = UNPACKERS[compression]
    chance = random.Random(1)
    words = [chance.randbytes(5) for _ in range(500)]
    files = {
        "full/é.bin": b"".join(chance.choices(words, k=60_000)) + chance.randbytes(300_000),
        "empty/é.bin": b"",
    }
    write_tree(tmp_path / "in", files)
    sizes = []
    for level in ("fastest", "optimal"):
        inlet("copy", "in", level, *to(format="binary", compression=compression, compressionLevel=level))
        packed = read_tree(tmp_path / level)
        assert {name.removesuffix(extension): unpack(data) for name, data in packed.items()} == files
        sizes.append(len(packed["full/é.bin" + extension]))
    assert (sizes[0] == sizes[1]) == (compression in ("tar", "snappy"))
    inlet("copy", awkward, f"out.csv{extension}")
    assert inlet("cat", f"out.csv{extension}").lines == ROWS


def test_binary_copies_bytes(inlet, tmp_path):
    files = {
        "empty": b"",
        "a/b/c.csv.gz": gzip.compress(b"id\n1\n"),
        "big.dat": random.Random(1).randbytes((2 << 20) + 1),
        "exact.dat": bytes(1 << 20),
        "notes.txt": b"\xff\r\n",
        os.fsdecode(b"odd \xff%41.zip"): b"PK\x03\x04",
    }
    write_tree(tmp_path / "in", files)
    assert inlet("copy", "in", "out", *to(format="binary")).json["rows_written"] == 8
    assert read_tree(tmp_path / "out") == files
    inlet("copy", "in/a", "plain", "--option", "compression=gzip", *to(format="binary"))
    assert read_tree(tmp_path / "plain") == {"b/c.csv": b"id\n1\n"}
    inlet("copy", "in/big.dat", "named", *to(format="binary", fileName="x.gz"))
    assert read_tree(tmp_path / "named") == {"x.gz": files["big.dat"]}
    several = inlet("copy", "in", "one", *to(format="binary", fileName="x"), status=1)
    assert "several files" in several.stderr
    assert read_tree(tmp_path / "one") == {}


def test_copy_behaviors(inlet, tmp_path):
    write_tree(
        tmp_path / "in", {"a.csv": b"n\n1\n", "d/b.csv.gz": gzip.compress(b"n\n2\n"), "d/c.csv": b"n\n"}
    )

    def copy(name, **options):
        inlet("copy", "in", name, *to(**({"format": "csv"} | options)))
        return read_tree(tmp_path / name)

    assert copy("kept") == {"a.csv": b"n\n1\n", "d/b.csv": b"n\n2\n", "d/c.csv": b"n\n"}
    assert list(copy("other", format="json", compression="zstd")) == [
        f"{n}.jsonl.zst" for n in ("a", "d/b", "d/c")
    ]
    flat = copy("flat", copyBehavior="flatten", fileExtension=".txt")
    assert list(flat.values()) == [b"n\n1\n", b"n\n2\n", b"n\n"]
    assert {(Path(name).parent.name, Path(name).suffix) for name in flat} == {("", ".txt")}
    assert list(copy("merged", copyBehavior="merge").values()) == [b"n\n1\n2\n"]
    assert copy("named", fileName="all.tsv") == {"all.tsv": b"n\n1\n2\n"}


def test_modes_of_a_single_file(inlet, table, tmp_path):
    command = ("copy", table.url, "out.csv")
    inlet(*command)
    table.execute("delete from t where id > 1")
    assert "already exists" in inlet(*command, status=1).stderr
    for options in (("--mode", "append"), ("--watermark", "id", "--allow-duplicates")):
        assert "cannot append to the single file" in inlet(*command, *options, status=1).stderr
    assert (tmp_path / "out.csv").read_text() == "id\n1\n2\n3\n"
    inlet(*command, "--mode", "overwrite")
    assert (tmp_path / "out.csv").read_text() == "id\n1\n"
    (tmp_path / "out.csv").unlink()
    inlet(*command)
    assert (tmp_path / "out.csv").read_text() == "id\n1\n"


def test_modes_of_a_folder(inlet, table, tmp_path):
    command = ("copy", table.url, "out", *to(format="csv"))
    inlet(*command, "--dry-run")
    assert not (tmp_path / "out").exists()
    inlet(*command)
    inlet(*command, status=1)
    for _ in range(2):
        inlet(*command, "--mode", "append", "--run-id", "once")
    assert list(read_tree(tmp_path / "out").values()) == [b"id\n1\n2\n3\n"] * 2
    write_tree(tmp_path, {"out/foreign.csv": b"mine", "other.csv": b"id\n9\n"})
    inlet("copy", "other.csv", "out", "--mode", "append", *to(format="csv"))
    table.execute("delete from t where id > 1")
    inlet(*command, "--mode", "overwrite")
    assert list(read_tree(tmp_path / "out").values()) == [b"mine", b"id\n9\n", b"id\n1\n"]


def test_an_overwrite_removes_the_copies_of_files_that_are_gone(inlet, tmp_path):
    write_tree(tmp_path / "in", {"a.csv": b"n\n1\n", "d/b.csv": b"n\n2\n"})
    command = ("copy", "in", "out", "--mode", "overwrite", *to(format="csv"))
    inlet(*command)
    inlet(*command)
    (tmp_path / "in/d/b.csv").unlink()
    inlet(*command)
    assert read_tree(tmp_path / "out") == {"a.csv": b"n\n1\n"}


def test_a_task_that_appends_replaces_a_file_of_its_name(inlet, table, tmp_path):
    command = ("copy", table.url, "out", *to(format="csv", fileName="t.csv"))
    assert "would lose" in inlet(*command, "--mode", "append", status=2).stderr
    task = inlet(*command, "--plan").json
    task["write"] = {"mode": "append"}
    inlet("run", "-", stdin=json.dumps(task))
    table.execute("delete from t")
    assert "replaced 1 file" in inlet("run", "-", stdin=json.dumps(task)).stderr
    assert read_tree(tmp_path / "out") == {"t.csv": b"id\n"}


@pytest.mark.parametrize("naming", [{}, {"fileName": "t.csv"}])
def test_incremental_loads_only_add_files(inlet, table, tmp_path, naming):
    out = tmp_path / "out"
    command = ("copy", table.url, "out", "--watermark", "id", *to(format="csv", **naming))
    inlet(*command)
    before = snapshot(out)
    assert inlet(*command).json["status"] == "unchanged"
    assert snapshot(out) == before
    table.execute("alter table t add note text; insert into t values (4, 'x')")
    assert "added column 'note'" in inlet(*command).stderr
    assert sorted(read_tree(out).values()) == [b"id\n1\n2\n3\n", b"id,note\n4,x\n"]

    shutil.rmtree(out / "_inlet")
    assert "no position" in inlet(*command, status=1).stderr
    assert inlet(*command, "--adopt").json["rows_written"] == 0
    inlet("watermark", "set", "-", "--table", "t", "5", stdin=inlet(*command, "--plan").stdout)
    assert sorted(read_tree(out).values()) == [b"id\n1\n2\n3\n", b"id,note\n4,x\n"]

    for file in out.glob("*.csv"):
        file.unlink()
    table.execute("insert into t values (5, 'y'), (6, 'z')")
    inlet(*command)
    assert list(read_tree(out).values()) == [b"id,note\n6,z\n"]


def test_new_files_are_copied_once(inlet, tmp_path):
    command = ("copy", "in", "out", "--new-files", *to(format="binary"))
    for name in ("a", "d/b"):
        write_tree(tmp_path / "in", {name: name.encode()})
        assert inlet(*command).json["rows_written"] == 1
        assert inlet(*command).json["status"] == "unchanged"
    assert read_tree(tmp_path / "out") == {"a": b"a", "d/b": b"d/b"}


def test_rows_set_aside_are_part_of_the_commit(inlet, tmp_path):
    inlet("copy", "-", "out/rows.csv", "--on-bad-row", "quarantine", stdin="a,b\n1,2\n3\n")
    (rejected,) = (tmp_path / "out/_inlet/rejected").iterdir()
    assert json.loads(rejected.read_text())["raw"] == "3"
    assert read_tree(tmp_path / "out") == {"rows.csv": b"a,b\n1,2\n"}


def test_stdout(inlet, table, tmp_path):
    result = inlet("copy", table.url, "-")
    assert result.lines == [{"id": 1}, {"id": 2}, {"id": 3}]
    assert json.loads(result.stderr)["rows_written"] == 3
    refused = inlet("copy", table.url, "-", "--watermark", "id", status=1)
    assert (refused.stdout, "stdout cannot keep one" in refused.stderr) == ("", True)
    # A guess that fails late must not print the early rows twice.
    text = "n\n" + "1234567\n" * 300_000 + "x\n"
    (tmp_path / "late.csv").write_text(text)
    assert inlet("copy", "late.csv", "-", *to(format="csv")).stdout == text
    assert inlet.shell("inlet copy late.csv - | head -1", status=141).stderr == ""
    assert not (tmp_path / "_inlet").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["out.csv", "--key", "id"], "upsert and scd2 are not supported"),
        (["out.csv", "--partition-by", "id"], "partitioning by a column is not supported"),
        (["out.jsonl", *to(sep=";")], "'sep' is not an option"),
        (["out.csv", *to(encoding="ascii//TRANSLIT")], "is unknown"),
        (["out.csv.gz", *to(compressionLevel="10")], "give 1 to 9"),
        (["out.csv", *to(nullValue="a,b")], "'nullValue' cannot be"),
        (["out", *to(format="csv", fileName="../x.csv")], "cannot be named"),
        (["out", *to(format="csv", copyBehavior="keep")], "preserve, flatten or merge"),
        (["out", *to(format="binary")], "only the bytes of files"),
        (["shop.db", *to(format="csv")], "is a file"),
    ],
)
def test_refusals(inlet, table, tmp_path, arguments, message):
    assert message in inlet("copy", table.url, *arguments, status=1).stderr
    assert {path.name for path in tmp_path.iterdir()} == {"shop.db", "state"}


@pytest.mark.parametrize(
    "rest", [["in/out", "--new-files", *to(format="csv")], ["in/all.csv", "--mode", "overwrite"]]
)
def test_a_load_never_reads_its_own_files(inlet, tmp_path, rest):
    write_tree(tmp_path, {"in/a.csv": b"id\n1\n"})
    inlet("copy", "in", *rest)
    assert "which is in the destination" in inlet("copy", "in", *rest, status=1).json["error"]["message"]
    assert [path.read_text() for path in tmp_path.glob("in/**/*.csv")] == ["id\n1\n"] * 2
    for _ in range(2):
        assert inlet("copy", "in/a.*", "in/other.csv", "--mode", "overwrite").json["rows_written"] == 1


def test_a_file_takes_no_name_of_a_table(inlet, tmp_path):
    (tmp_path / "in.csv").write_text("id\n1\n")
    assert "--to-table" in inlet("copy", "in.csv", "out.csv", "--to-table", "t", status=2).stderr
    inlet("copy", "in.csv", "{table}.csv", "--to-table", "t")
    assert (tmp_path / "t.csv").read_text() == "id\n1\n"
