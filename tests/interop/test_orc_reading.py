"""inlet gives the values that ORC's readers give for public files, and those that writers put in theirs."""

import base64
import gzip
import json
import random
from datetime import datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from support.environment import FULL, seeds
from support.printed import assert_prints
from support.rows import assert_same_rows, delta_rs_rows, plain_rows
from support.tables import random_table

# pyarrow reads no unions, no root that is not a struct, and only six places of Hive 0.11's decimals.
BEYOND_PYARROW = {
    "TestOrcFile.testTimestamp",
    "TestOrcFile.testUnionAndTimestamp",
    "orc-file-11-format",
    "orc_split_elim",
}


def orc_bytes(columns, **options):
    sink = pa.BufferOutputStream()
    orc.write_table(pa.table(columns), sink, **options)
    return sink.getvalue().to_pybytes()


def is_dumped_as(actual, dumped):
    """Whether a value that `inlet cat` printed is the one that orc-contents printed."""
    match actual, dumped:
        case dict(), {"tag": tag, "value": value}:
            return actual == dict.fromkeys(actual) | {f"member{tag}": value}
        case dict(), dict():
            return list(actual) == list(dumped) and all(is_dumped_as(actual[k], dumped[k]) for k in dumped)
        case dict(), list():
            return is_dumped_as([{"key": key, "value": value} for key, value in actual.items()], dumped)
        case list(), list():
            return all(is_dumped_as(*pair) for pair in zip(actual, dumped, strict=True))
        case str(), list():
            return base64.b64decode(actual) == bytes(dumped)
        case str(), Decimal():
            return abs(Decimal(actual) - dumped) < Decimal("1e-6")
        case str(), str() if actual != dumped:
            return datetime.fromisoformat(actual) == datetime.fromisoformat(dumped)
        case Decimal(), Decimal() | int() if actual != dumped:
            # It prints floats with seven digits, and doubles with fourteen.
            single = pa.scalar(float(actual), pa.float32()).as_py()
            return dumped in (Decimal(f"{single:.6e}"), Decimal(f"{actual:.13e}"))
    return actual == dumped


def test_public_samples_equal_pyarrows(inlet, samples, tmp_path):
    files = sorted((samples / "data/orc").glob("*.orc"))
    assert len(files) >= 30
    for path in files:
        if path.stem in BEYOND_PYARROW:
            continue
        inlet("copy", path, f"{path.stem}.parquet")
        actual, expected = pq.read_table(tmp_path / f"{path.stem}.parquet"), orc.read_table(path)
        assert actual.column_names == expected.column_names
        for ours, theirs in zip(actual.columns, expected.columns, strict=True):
            if pa.types.is_nested(theirs.type):
                assert ours.to_pylist() == theirs.to_pylist(), path.name
            elif pa.types.is_timestamp(theirs.type):
                assert ours.equals(theirs.cast(ours.type, safe=False)), path.name
            else:
                assert ours.equals(theirs), path.name


def test_public_samples_equal_their_dumps(inlet, samples):
    dumps = {path.name.removesuffix(".jsn.gz"): path for path in (samples / "data/orc/expected").iterdir()}
    for name in sorted(dumps if FULL else BEYOND_PYARROW):
        lines = inlet("cat", samples / f"data/orc/{name}.orc").stdout.split("\n")[:-1]
        for line, dumped in zip(lines, gzip.decompress(dumps[name].read_bytes()).splitlines(), strict=True):
            actual, expected = (json.loads(text, parse_float=Decimal) for text in (line, dumped))
            assert is_dumped_as(actual, expected if isinstance(expected, dict) else {"value": expected}), (
                f"{name}: {line} is not {dumped}"
            )


def test_hive_decimals_keep_every_digit(inlet, samples):
    [row] = inlet("cat", samples / "data/orc/orc-file-11-format.orc", "--limit", 1).lines
    assert row["decimal1"] == "12345678.6547456"


@seeds(sample=10, full=200)
def test_files_that_pyarrow_writes(inlet, tmp_path, seed):
    rng = random.Random(seed)
    table = random_table(rng, rng.choice([1, 300, 900]))
    path = tmp_path / "t.orc"
    orc.write_table(
        table,
        path,
        compression=["uncompressed", "snappy", "zlib", "zstd", "lz4"][seed % 5],
        file_version=["0.11", "0.12"][seed % 2],
        compression_strategy=rng.choice(["speed", "compression"]),
        dictionary_key_size_threshold=rng.choice([0.0, 1.0]),
        stripe_size=rng.choice([1024, 2**26]),
        batch_size=rng.choice([100, 1024]),
    )
    # Its writer now and then zeroes a number in a struct within a struct, and its own reader shows that.
    for place, column in enumerate(orc.read_table(path).columns):
        if pa.types.is_struct(column.type):
            table = table.set_column(place, table.field(place), column.cast(table.field(place).type))
    assert_prints(inlet, path, table)


@seeds(sample=3, full=50)
def test_every_kind_of_run(inlet, tmp_path, seed):
    rng = random.Random(seed)
    numbers = []
    while len(numbers) < 60_000:
        count, bits, first = rng.choice([3, 9, 200, 700]), rng.randint(1, 50), rng.randint(-(2**40), 2**40)
        noise = [rng.getrandbits(bits) for _ in range(count)]
        numbers += rng.choice(
            [
                [first] * count,
                noise,
                sorted(noise, reverse=rng.random() < 0.5),
                range(first, first - 7 * count, -7),
                [first + n + (rng.getrandbits(60) if rng.random() < 0.02 else 0) for n in noise],
            ]
        )
    strategy = ["speed", "compression"][seed % 2]
    (tmp_path / "t.orc").write_bytes(
        orc_bytes({"n": numbers}, compression="zlib", compression_strategy=strategy)
    )
    assert [row["n"] for row in inlet("cat", "t.orc").lines] == numbers


def test_files_that_spark_writes(inlet, spark, tmp_path):
    frame = spark.sql(
        """select id, cast(id as tinyint) b, concat('word', id % 7) word, id / 3 d,
            cast(id / 7 as decimal(20, 4)) m, timestamp_ntz'1000-01-01 10:00:00' n,
            timestamp'1969-12-01 00:00:00.25Z' + make_dt_interval(id * 400) t,
            map(id, array(named_struct('x', nullif(id % 3, 0)))) nested from range(120)"""
    ).coalesce(1)
    zones = spark._jvm.java.util.TimeZone
    usual = zones.getDefault()
    # The zone in the file is that of the writer's process.
    zones.setDefault(zones.getTimeZone("America/Los_Angeles"))
    try:
        for codec in ("zlib", "lz4", "lzo"):
            frame.write.orc(str(tmp_path / codec), compression=codec)
    finally:
        zones.setDefault(usual)
    for codec in ("zlib", "lz4"):
        inlet("copy", codec, f"from_{codec}")
        assert_same_rows(delta_rs_rows(tmp_path / f"from_{codec}"), plain_rows(frame.toArrow()))
    assert "LZO is not supported" in inlet("cat", "lzo", status=1).stderr


def test_large_values_come_in_small_batches(inlet, tmp_path):
    texts = [chr(97 + n % 3) * (300_000 if n % 5 == 0 else n) for n in range(60)]
    columns = {"text": texts, "list": [[text, None] for text in texts]}
    for threshold in (0.0, 1.0):
        path = tmp_path / f"{threshold}.orc"
        path.write_bytes(orc_bytes(columns, compression="zstd", dictionary_key_size_threshold=threshold))
        assert inlet("cat", path).lines == pa.table(columns).to_pylist()


def test_cut_nanoseconds_are_counted(inlet, tmp_path):
    (tmp_path / "t.orc").write_bytes(
        orc_bytes({"at": pa.array([1000, 1001, -(10**9) - 1], pa.timestamp("ns"))})
    )
    assert inlet("copy", "t.orc", "lax").json["warnings"] == [
        "column 'at': digits below a microsecond cut (2 values)"
    ]
    micros = [row["at"] - datetime(1970, 1, 1) for row in delta_rs_rows(tmp_path / "lax")]
    assert micros == [timedelta(microseconds=n) for n in (1, 1, -1_000_001)]
    inlet("copy", "t.orc", "strict", "--strict", status=1)


def test_empty_files_add_nothing(inlet, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/000000_0.orc").touch()
    assert "is empty" in inlet("cat", "in", status=1).stderr
    (tmp_path / "in/000001_0.orc").write_bytes(orc_bytes({"n": [1]}))
    assert inlet("cat", "in").lines == [{"n": 1}]


def test_a_given_schema_names_the_columns_of_old_hive(inlet, tmp_path):
    (tmp_path / "000000_0").write_bytes(orc_bytes({"_col0": [1], "_col1": ["a"]}))
    rows = inlet("cat", "000000_0", "--option", "schema=id BIGINT, name STRING").lines
    assert rows == [{"id": 1, "name": "a"}]


@pytest.mark.parametrize("threshold", [0.0, 1.0])
def test_invalid_text_names_its_file_and_column(inlet, tmp_path, threshold):
    words = pa.array([b"fine", b"caf\xe9"]).view(pa.string())
    columns = {"s": pa.StructArray.from_arrays([words], ["word"])}
    (tmp_path / "t.orc").write_bytes(orc_bytes(columns, dictionary_key_size_threshold=threshold))
    assert "t.orc': column 's.word': 'caf\\xe9' is not valid UTF-8" in inlet("cat", "t.orc", status=1).stderr
