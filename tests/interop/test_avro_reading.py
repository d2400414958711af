"""inlet gives the values that fastavro gives for public files, and those that it puts in its own."""

import io
import json
import random
import struct
import uuid
import zlib
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import fastavro
import pyarrow.parquet as pq
import pytest

from support.environment import seeds
from support.rows import assert_same_rows, delta_rs_rows, plain_rows

CODECS = ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"]
EPOCH = datetime(1970, 1, 1)


def record(name="row", **fields):
    """A field is its type, or a pair of that and its other properties."""
    pairs = {key: field if isinstance(field, tuple) else (field, {}) for key, field in fields.items()}
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": key, "type": kind, **more} for key, (kind, more) in pairs.items()],
    }


def logical(kind, name, /, **more):
    return {"type": kind, "logicalType": name, **more}


def array(items):
    return {"type": "array", "items": items}


def avro_bytes(schema, rows, **options):
    out = io.BytesIO()
    fastavro.writer(out, schema, rows, **options)
    return out.getvalue()


def long_bytes(*values):
    out = io.BytesIO()
    for value in values:
        fastavro.schemaless_writer(out, "long", value)
    return out.getvalue()


def with_block(schema, rows, stored, codec="null"):
    """A file of one block that no writer would make."""
    header = avro_bytes(schema, [], codec=codec)
    return header + long_bytes(rows, len(stored)) + stored + header[-16:]


def stored_form(value, schema, named):
    """What inlet makes of a value that fastavro read, with a union's records as pairs of name and value."""
    if isinstance(schema, list):
        branches = [branch for branch in schema if branch != "null"]
        if value is None or len(branches) == 1:
            return None if value is None else stored_form(value, branches[0], named)
        chosen = next(branch for branch in branches if fastavro.validate(value, branch, raise_errors=False))
        return {f"member{n}": value if branch is chosen else None for n, branch in enumerate(branches)}
    schema = named.get(schema, {"type": schema}) if isinstance(schema, str) else schema
    match schema["type"], value:
        case "record", _:
            return {
                field["name"]: stored_form(value[field["name"]], field["type"], named)
                for field in schema["fields"]
            }
        case "array", _:
            return [stored_form(item, schema["items"], named) for item in value]
        case "map", _:
            return {key: stored_form(item, schema["values"], named) for key, item in value.items()}
        case _, Decimal() if schema["precision"] > 38:
            return f"{value:f}"
        case _, uuid.UUID() | time():
            return str(value)
        case _, int() if schema.get("logicalType", "").endswith("timestamp-nanos"):
            clock = EPOCH + timedelta(microseconds=value // 1000)
            return clock if schema["logicalType"].startswith("local") else clock.replace(tzinfo=UTC)
    return value


def assert_reads_as_fastavro(inlet, path, copy):
    content, named = path.read_bytes(), {}
    if path.name == "syncInMeta.avro":
        # fastavro takes all metadata for text, and this file has its marker there.
        content = content.replace(content[-16:], b"-" * 16, 1)
    reader = fastavro.reader(io.BytesIO(content))
    schema = fastavro.parse_schema(json.loads(reader.metadata["avro.schema"]), named)
    expected = [stored_form(row, schema, named) for row in reader]
    inlet("copy", path, copy)
    assert_same_rows(plain_rows(pq.read_table(copy)), expected)
    return expected


def test_public_samples(inlet, samples, tmp_path, monkeypatch):
    # fastavro would count a month as thirty days; inlet keeps a duration's bytes, as Spark does.
    monkeypatch.delitem(fastavro.read.LOGICAL_READERS, "fixed-duration")
    files = sorted((samples / "data/avro").rglob("*.avro"))
    assert len(files) >= 39
    for number, path in enumerate(files):
        assert assert_reads_as_fastavro(inlet, path, tmp_path / f"{number}.parquet"), path.name


def instant(rng, micros):
    return EPOCH + timedelta(microseconds=rng.randint(-(10**16), 10**16) // micros * micros)


def decimal(rng, precision, scale):
    return Decimal(f"{rng.choice('+-')}{rng.randrange(1, 10 ** rng.randint(1, precision))}e-{scale}")


SCALARS = [
    ("boolean", lambda rng: rng.random() < 0.5),
    ("int", lambda rng: rng.choice([-(2**31), 2**31 - 1, rng.randint(-99, 99)])),
    ("long", lambda rng: rng.choice([-(2**63), 2**63 - 1, rng.getrandbits(rng.randint(1, 63))])),
    ("float", lambda rng: struct.unpack("f", rng.randbytes(4))[0]),
    ("double", lambda rng: struct.unpack("d", rng.randbytes(8))[0]),
    ("bytes", lambda rng: rng.randbytes(rng.choice([0, 3, 200]))),
    ("string", lambda rng: "".join(rng.choices("ab\0é東\U0010ffff", k=rng.choice([0, 1, 70])))),
    ({"type": "enum", "symbols": ["a", "bc"]}, lambda rng: rng.choice(["a", "bc"])),
    ({"type": "fixed", "size": 3}, lambda rng: rng.randbytes(3)),
    (logical("bytes", "decimal", precision=38, scale=7), lambda rng: decimal(rng, 38, 7)),
    (logical("bytes", "decimal", precision=60, scale=30), lambda rng: decimal(rng, 60, 30)),
    (logical("fixed", "decimal", precision=9, scale=2, size=4), lambda rng: decimal(rng, 9, 2)),
    (logical("string", "uuid"), lambda rng: uuid.UUID(bytes=rng.randbytes(16))),
    (logical("int", "date"), lambda rng: date.fromordinal(rng.randint(1, 3_000_000))),
    (logical("int", "time-millis"), lambda rng: instant(rng, 1000).time()),
    (logical("long", "time-micros"), lambda rng: instant(rng, 1).time()),
    (logical("long", "timestamp-millis"), lambda rng: instant(rng, 1000).replace(tzinfo=UTC)),
    (logical("long", "timestamp-micros"), lambda rng: instant(rng, 1).replace(tzinfo=UTC)),
    (logical("long", "local-timestamp-millis"), lambda rng: instant(rng, 1000)),
    (logical("long", "local-timestamp-nanos"), lambda rng: rng.randint(-(2**62), 2**62)),
    (logical("long", "unheard-of"), lambda rng: rng.getrandbits(20)),
    (["int", "string", "boolean"], lambda rng: rng.choice([7, "x", True])),
]


def wrapped(rng, schema, make, name):
    """The type inside a random one, and a maker of its values."""
    match rng.randrange(5):
        case 0:
            return array(schema), lambda rng: [make(rng) for _ in range(rng.randrange(4))]
        case 1:
            values = {"type": "map", "values": schema}
            return values, lambda rng: {f"k{n}": make(rng) for n in range(rng.randrange(3))}
        case 2:
            return record(name, x=schema, y="int"), lambda rng: {"x": make(rng), "y": 1}
        case 3 if not isinstance(schema, list):
            return rng.sample(["null", schema], 2), lambda rng: rng.choice([None, make(rng)])
    return schema, make


@seeds(sample=12, full=300)
def test_files_that_fastavro_writes(inlet, tmp_path, seed):
    rng = random.Random(seed)
    columns = {}
    for number, (schema, make) in enumerate(SCALARS):
        is_named = isinstance(schema, dict) and schema["type"] in ("enum", "fixed")
        column = (schema | {"name": f"n{number}"} if is_named else schema), make
        for depth in range(rng.randrange(4)):
            column = wrapped(rng, *column, f"space.r{number}_{depth}")
        columns[f"c{number}"] = column
    rows = [{name: make(rng) for name, (_, make) in columns.items()} for _ in range(rng.choice([1, 200]))]
    schema = record(**{name: kind for name, (kind, _) in columns.items()})
    path = tmp_path / "t.avro"
    path.write_bytes(
        avro_bytes(schema, rows, codec=CODECS[seed % 6], sync_interval=rng.choice([5000, 10**6]))
    )
    assert len(assert_reads_as_fastavro(inlet, path, tmp_path / "t.parquet")) == len(rows)


def test_a_file_is_split_between_its_blocks_though_values_hold_the_marker(inlet, tmp_path):
    marker = bytes(range(16))
    decoy = marker + long_bytes(1, 2, -1, 0) + marker
    rows = [{"n": n, "b": decoy} for n in range(40_000)]
    (tmp_path / "t.avro").write_bytes(avro_bytes(record(n="int", b="bytes"), rows, sync_marker=marker))
    inlet("copy", "t.avro", "t")
    assert_same_rows(delta_rs_rows(tmp_path / "t"), rows)


@pytest.fixture
def cat(inlet, tmp_path):
    """The rows of a file, or with a status the error."""

    def run(content, *options, status=0):
        (tmp_path / "t.avro").write_bytes(content)
        result = inlet("cat", "t.avro", *(f"--option={option}" for option in options), status=status)
        return result.stderr if status else result.lines

    return run


def test_unions_are_as_in_spark(cat, inlet):
    schema = record(
        whole=["int", "null", "long"],
        real=["float", "double"],
        mixed=["null", "string", record("Point", x="int"), record("Nothing")],
        void="null",
    )
    rows = [
        {"whole": 1, "real": ("float", 0.5), "mixed": ("Point", {"x": 2}), "void": None},
        {"whole": 2**40, "real": 0.1, "mixed": ("Nothing", {}), "void": None},
        {"whole": None, "real": 1.0, "mixed": None, "void": None},
    ]
    assert [list(row.values()) for row in cat(avro_bytes(schema, rows))] == [
        [1, 0.5, {"member0": None, "member1": {"x": 2}, "member2": None}, None],
        [2**40, 0.1, {"member0": None, "member1": None, "member2": "{}"}, None],
        [None, 1.0, None, None],
    ]
    assert [column["type"] for column in inlet("schema", "t.avro").lines][:2] == ["long", "double"]
    stable = ["enableStableIdentifiersForUnionType=true", "stableIdentifierPrefixForUnionType=as_"]
    assert list(cat(avro_bytes(schema, rows), *stable)[0]["mixed"]) == ["as_string", "as_Point", "as_Nothing"]


def test_recursion_needs_a_depth_and_counts_what_it_leaves_out(cat, inlet):
    def node(n, following=None, children=()):
        return {"n": n, "next": following, "children": list(children)}

    schema = record("Node", n="int", next=["null", "Node"], children=array("Node"))
    content = avro_bytes(schema, [node(1, node(2, node(3)), [node(4)]), node(5)])
    assert "recursiveFieldMaxDepth=N" in cat(content, status=1)
    assert cat(content, "recursiveFieldMaxDepth=1") == [{"n": 1}, {"n": 5}]
    assert cat(content, "recursiveFieldMaxDepth=2") == [
        {"n": 1, "next": {"n": 2}, "children": [{"n": 4}]},
        {"n": 5, "next": None, "children": []},
    ]
    assert inlet("copy", "t.avro", "two", "--option", "recursiveFieldMaxDepth=2").json["warnings"] == [
        "column 'next.next': value below recursiveFieldMaxDepth left out (1 value)"
    ]
    assert inlet("copy", "t.avro", "three", "--option", "recursiveFieldMaxDepth=3").json["warnings"] == []


def test_types_that_fastavro_lacks(cat):
    identifier = uuid.uuid4()
    schema = record(u=logical("fixed", "uuid", name="U", size=16), big=logical("bytes", "big-decimal"))
    rows = [
        {"u": identifier.bytes, "big": long_bytes(2) + b"\xfb\x2e" + long_bytes(scale)} for scale in (3, -2)
    ]
    assert cat(avro_bytes(schema, rows)) == [
        {"u": str(identifier), "big": big} for big in ("-1.234", "-123400")
    ]
    assert cat(avro_bytes(["null", "string"], ["a", None])) == [{"value": "a"}, {"value": None}]
    # Blocks of items may give their sizes.
    sized = long_bytes(-2, 2, 7, 8, 1, 9, 0)
    assert cat(with_block(array("int"), 1, sized)) == [{"value": [7, 8, 9]}]


WRITTEN = record(
    old="int",
    gone=array(record("Gone", m={"type": "map", "values": ["null", "double"]})),
    suit={"type": "enum", "name": "Suit", "symbols": ["a", "b"]},
    maybe=["null", "int"],
    text="string",
    at=logical("long", "timestamp-millis"),
)
WRITTEN_ROWS = [
    {"old": 2**24 + 1, "gone": [{"m": {"k": 1.5}}], "suit": "b", "maybe": 3, "text": "é", "at": 1000},
    {"old": 2, "gone": [], "suit": "a", "maybe": None, "text": "", "at": 0},
]


def test_avro_schema_is_resolved_with_the_files(cat):
    wanted = record(
        text=["null", "string"],
        new=("long", {"aliases": ["old"]}),
        suit={"type": "enum", "name": "Suit", "symbols": ["z", "a"], "default": "z"},
        maybe=["double", "null"],
        added=(
            array(record("Added", s="string", n=("int", {"default": 4}))),
            {"default": [{"s": "x", "n": 5}]},
        ),
        absent=(["null", "int"], {"default": None}),
    )
    content = avro_bytes(WRITTEN, WRITTEN_ROWS)
    assert cat(content, f"avroSchema={json.dumps(wanted)}") == list(
        fastavro.reader(io.BytesIO(content), wanted)
    )

    wanted = record(at=logical("long", "timestamp-micros"), day=(logical("int", "date"), {"default": 1}))
    assert cat(content, f"avroSchema={json.dumps(wanted)}")[0] == {
        "at": "1970-01-01 00:00:01Z",
        "day": "1970-01-02",
    }


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        (record(text="int"), "'text': string cannot be read as int"),
        (record(more="int"), "'more': the file lacks it, and it has no default"),
        (record(more=("int", {"default": "x"})), "its default is wrong"),
        (record(maybe="int"), "column 'maybe': avroSchema lacks the branch 'null'"),
        (record(suit={"type": "enum", "name": "Suit", "symbols": ["a"]}), "lacks the symbol 'b'"),
        (record(old="float"), "16777217 would lose digits as a float"),
        (record(at=logical("long", "local-timestamp-millis")), "does not fit 'at'"),
        (record(old="integer"), "the type 'integer' is not defined"),
    ],
)
def test_an_avro_schema_that_does_not_fit(cat, wanted, message):
    assert message in cat(avro_bytes(WRITTEN, WRITTEN_ROWS), f"avroSchema={json.dumps(wanted)}", status=1)


@pytest.mark.parametrize(
    "option",
    [
        "avroSchemaUrl=a.avsc",
        "positionalFieldMatching=true",
        "ignoreExtension=false",
        "datetimeRebaseMode=old",
        "recursiveFieldMaxDepth=16",
        "int96RebaseMode=LEGACY",
    ],
)
def test_options_are_refused_by_name(cat, option):
    assert option.split("=")[0] in cat(avro_bytes("int", [1]), option, status=1)


def test_old_calendars(cat):
    schema, rows = logical("int", "date"), [-354280]
    assert cat(avro_bytes(schema, rows)) == [{"value": "1000-01-06"}]
    assert cat(avro_bytes(schema, rows), "datetimeRebaseMode=LEGACY") == [{"value": "1000-01-01"}]
    assert "its calendar matters" in cat(avro_bytes(schema, rows), "datetimeRebaseMode=EXCEPTION", status=1)
    notes = {"org.apache.spark.version": "2.4.5"}
    assert cat(avro_bytes(schema, rows, metadata=notes)) == [{"value": "1000-01-01"}]


def test_limits(cat):
    squeezer = zlib.compressobj(wbits=-15)
    piece = squeezer.compress(bytes(2**20)) + squeezer.flush(zlib.Z_FULL_FLUSH)
    bomb = with_block("bytes", 1, piece * 2000 + squeezer.flush(), "deflate")
    assert "expands to more than the limit" in cat(bomb, status=1)
    assert "more values than its size allows" in cat(
        with_block(array("null"), 1, long_bytes(2**60, 0)), status=1
    )
    assert "more values than its size allows" in cat(with_block("null", 2**60, b""), status=1)
    nulls = array(record(**{f"n{i}": "null" for i in range(1000)}))
    assert len(cat(with_block(nulls, 1, long_bytes(2, 0)))[0]["value"]) == 2
    assert "more values than its size allows" in cat(with_block(nulls, 1, long_bytes(10**6, 0)), status=1)
    assert "column 'value'" in cat(with_block("string", 1, long_bytes(1) + b"\xe9"), status=1)

    doubling = record("r0", a="null")
    for level in range(1, 40):
        doubling = record(f"r{level}", a=doubling, b=f"r{level - 1}")
    assert "its schema has too many fields" in cat(avro_bytes(doubling, []), status=1)
