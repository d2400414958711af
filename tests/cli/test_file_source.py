"""Which files a location stands for, and how their format is found."""

import gzip
import os
import resource

import pyarrow
import pyarrow.parquet
import pytest

from support.rows import delta_rs_rows


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def numbers(inlet, *args):
    return [row["n"] for row in inlet("cat", *args).lines]


@pytest.fixture
def landing(tmp_path):
    names = ["a.csv", "b[1].csv", "sub/c.csv", ".d.csv", "_e.csv", "_tmp/f.csv", "g.csv.tmp", "README.md"]
    write(tmp_path / "in", {name: f"n\n{number}\n" for number, name in enumerate(names)})


@pytest.mark.usefixtures("landing")
@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["in"], [0, 1, 2]),
        (["in", "--option", "recursiveFileLookup=false"], [0, 1]),
        (["in", "--option", "pathGlobFilter=c.*"], [2]),
        (["in/*.csv"], [0, 1]),
        (["in/**/*.csv"], [0, 1, 2]),
        (["i?/{a,sub/c}.csv"], [0, 2]),
        (["in/_*.csv"], [4]),
        (["in/b[1].csv"], [1]),
        (["in/g.csv.tmp"], [6]),
        (["in/README.md"], [7]),
        (["in", "--option", "format=csv"], [7, 0, 1, 2]),
        (["in", "--option", "prefix=su"], [2]),
        (["in/*/"], [2]),
    ],
)
def test_locations(inlet, args, expected):
    assert numbers(inlet, *args) == expected


@pytest.mark.parametrize(
    ("location", "options", "expected"),
    [
        ("in/y=*/m=*/", [], [1, 2, 3]),
        ("in/y=*/*", [], [0]),
        ("in/y=*/m=*", ["recursiveFileLookup=false"], [1, 3]),
        ("in/y=*/m=*", ["recursiveFileLookup=false", "pathGlobFilter=d*"], [3]),
        ("in/y=*", ["recursiveFileLookup=false"], [0]),
        ("in", ["fileList=../list.txt"], [4, 1]),
        ("in", ["modifiedAfter=1970-01-01T00:00:01Z", "modifiedBefore=1970-01-01 00:00:04"], [2, 3]),
        ("in", ["modifiedSince=1970-01-01T01:00:03+01:00"], [3]),
    ],
)
def test_options_that_choose_files(inlet, tmp_path, location, options, expected):
    names = ["y=1/a.csv", "y=1/m=1/b.csv", "y=1/m=1/deep/c.csv", "y=2/m=2/d.csv", "_e.dat"]
    for number, name in enumerate(names):
        write(tmp_path / "in", {name: f"n\n{number}\n"})
        os.utime(tmp_path / "in" / name, (number, number))
    (tmp_path / "list.txt").write_text("y=1/m=1/b.csv\r\n\r\n./_e.dat\r\n/_e.dat", "utf-16")
    assert numbers(inlet, location, *(f"--option={option}" for option in options)) == expected


@pytest.mark.parametrize(("line", "message"), [("b.csv", "does not have"), ("../a.csv", "leads out")])
def test_a_wrong_file_list_is_refused(inlet, tmp_path, line, message):
    write(tmp_path, {"in/a.csv": "n\n1", "a.csv": "n\n1", "in/list": f"a.csv\n{line}"})
    assert message in inlet("cat", "in", "--option", "fileList=list", status=1).stderr


def test_a_quiet_range_of_times_adds_nothing(inlet, tmp_path):
    write(tmp_path, {"in/a.csv": "n\n1"})
    quiet = ("copy", "in", "out", "--mode", "append", "--option", "modifiedBefore=2000-01-01")
    assert "in the range of times" in inlet(*quiet, status=1).json["error"]["message"]
    inlet("copy", "in", "out")
    assert inlet(*quiet).json["status"] == "unchanged"


def test_folders_become_columns(inlet, tmp_path):
    names = ["n=9/y=007/to=a%2Fb/f.csv", "y=__HIVE_DEFAULT_PARTITION__/f.csv", "z/f.csv"]
    write(tmp_path / "in", {name: f"n\n{number}\n" for number, name in enumerate(names)})
    result = inlet("cat", "in", "--option", "partitionDiscovery=true")
    assert result.lines == [
        {"n": 0, "y": "007", "to": "a/b"},
        *({"n": n, "y": None, "to": None} for n in (1, 2)),
    ]
    assert "'n' is taken from the files" in result.stderr
    assert "partitionDiscovery" in inlet("cat", "in").stderr
    assert inlet("cat", "in", "--option", "partitionDiscovery=false").stderr == ""


@pytest.mark.parametrize("folders", ["a/k=%b8", "a/%b8=v", "k=1/k=2"])
def test_a_folder_that_gives_no_value_is_named_with_its_file(inlet, tmp_path, folders):
    write(tmp_path / "in", {f"{folders}/f.csv": "n\n1\n"})
    assert f"'{folders}/f.csv'" in inlet("cat", "in", "--option", "partitionDiscovery=true", status=1).stderr


def test_columns_without_names_take_a_prefix(inlet):
    options = ("--option", "header=false", "--option", "columnPrefix=Prop_")
    assert inlet("cat", "-", *options, stdin="1,a").lines == [{"Prop_0": 1, "Prop_1": "a"}]


@pytest.mark.usefixtures("landing")
def test_files_left_out_of_a_folder_are_reported(inlet):
    assert "README.md" in inlet("copy", "in", "out").json["warnings"][0]


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("none.csv", "does not exist"),
        ("*.none", "no file matches"),
        ("mixed", "both csv and json"),
        ("lake", "holds the Delta table"),
        ("lake/*/", "holds the Delta table"),
        ("book.csv", "zip archive"),
        ("shop.db", "name it as sqlite:shop.db"),
        ("events", "is not an Avro file, or is cut short"),
        ("begun.csv.gz", "cut short"),
    ],
)
def test_locations_that_cannot_be_read(inlet, tmp_path, location, message):
    write(
        tmp_path,
        {"mixed/a.csv": "n\n1", "mixed/b.json": "{}", "lake/t/_delta_log/0.json": "", "book.csv": "PK\3\4"},
    )
    write(tmp_path, {"begun.csv.gz": "", "shop.db": "SQLite format 3\0", "events": "Obj\1"})
    assert message in inlet("cat", location, status=1).stderr


def parquet_bytes(table):
    sink = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(table, sink)
    return sink.getvalue().to_pybytes()


@pytest.mark.parametrize(
    "content",
    [
        b"n\n1\n",
        b'{"n":1}\n',
        b' [ {"n":1} ]',
        gzip.compress(b'{"n":1}\n'),
        pyarrow.compress(b"n\n1\n", "zstd", asbytes=True),
        '{"n":1}'.encode("utf-16"),
        parquet_bytes(pyarrow.table({"n": [1]})),
        gzip.compress(parquet_bytes(pyarrow.table({"n": [1]}))),
    ],
    ids=["csv", "jsonl", "array", "gzip", "zstd", "utf-16", "parquet", "gzipped parquet"],
)
def test_the_format_of_stdin_is_sniffed(inlet, content):
    assert inlet("cat", "-", stdin=content).lines == [{"n": 1}]


def test_a_pipe_is_read(inlet):
    assert inlet.shell("inlet cat <(seq 3) --option header=false").lines == [{"_c0": n} for n in (1, 2, 3)]


def test_an_option_of_another_format_is_refused(inlet):
    result = inlet("cat", "-", "--option", "sep=;", stdin='{"n":1}', status=None)
    assert result.status in {1, 2}
    assert "'sep' is not an option of json files" in result.stderr


def test_a_large_compressed_file_loads_whole_or_not_at_all(inlet, tmp_path):
    packed = gzip.compress(("n\n" + "".join(f"{n}\n" for n in range(500_000))).encode(), 1)
    (tmp_path / "in.csv.gz").write_bytes(packed[:-100])
    assert "cut short" in inlet("copy", "in.csv.gz", "out", status=1).json["error"]["message"]
    (tmp_path / "in.csv.gz").write_bytes(packed)
    inlet("copy", "in.csv.gz", "out")
    assert sorted(row["n"] for row in delta_rs_rows(tmp_path / "out")) == list(range(500_000))


def test_there_may_be_more_files_than_descriptors(inlet, tmp_path):
    write(tmp_path, {f"in/{n}.csv": f"n\n{n}\n" for n in range(300)})
    report = inlet(
        "copy", "in", "out", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    ).json
    assert report["rows_written"] == 300


def test_parquet_files_are_merged_by_name(inlet, tmp_path):
    first = pyarrow.table({"n": pyarrow.array([1], pyarrow.int32()), "s": [{"a": 1}]})
    (tmp_path / "a.parquet").write_bytes(parquet_bytes(first))
    (tmp_path / "b.parquet").write_bytes(
        parquet_bytes(pyarrow.table({"s": [{"b": "x"}], "N": [2**40], "t": ["y"]}))
    )
    assert inlet("cat", "*.parquet").lines == [
        {"n": 1, "s": {"a": 1, "b": None}, "t": None},
        {"n": 2**40, "s": {"a": None, "b": "x"}, "t": "y"},
    ]
    (tmp_path / "c.parquet").write_bytes(parquet_bytes(pyarrow.table({"n": ["text"]})))
    assert (
        "column 'n' is string here, but long in an earlier file" in inlet("cat", "*.parquet", status=1).stderr
    )
