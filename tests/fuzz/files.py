"""Small sound files of every format, by other writers than inlet's."""

import bz2
import gzip
import io
import json
import lzma
import struct
import tarfile
import uuid
import zipfile
import zlib
from datetime import UTC, date, datetime, time
from decimal import Decimal

import cramjam
import fastavro
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet

MOMENT = datetime(2026, 3, 1, 10, 0, 0, 123000)
POINT = pa.struct([("x", pa.int16()), ("tags", pa.list_(pa.string()))])

# A few columns to a file, so that a mutation is likely to meet each.
TABLES = {
    "numbers": {
        "id": pa.array([1, 2, 3, 5, -8, None, 1 << 40]),
        "small": pa.array([1, 1, 1, 1, 1, -2, None], pa.int8()),
        "flag": pa.array([True, False, None, True, True, True, True]),
        "real": pa.array([0.5, None, -1e300, 2, 2, 2, 2]),
    },
    "texts": {
        "word": pa.array(["one", "only", None, "", "é", "one", "one"]),
        "bytes": pa.array([b"\0\1", None, b"", b"a", b"a", b"a", b"ab"]),
    },
    "times": {
        "day": pa.array([date(2026, 3, 1), None, date(1500, 1, 1)]),
        "wall": pa.array([MOMENT, None, datetime(1900, 1, 1)], pa.timestamp("ns")),
        "instant": pa.array([MOMENT, None, MOMENT], pa.timestamp("ms", "UTC")),
    },
    "decimals": {
        "price": pa.array([Decimal("1.25"), None, Decimal("-99.99")], pa.decimal128(9, 2)),
        "wide": pa.array([Decimal(10**25), None, Decimal("-0.001")], pa.decimal128(38, 3)),
    },
    "nested": {
        "points": pa.array([[{"x": 1, "tags": ["a", None]}, None], None, []], pa.list_(POINT)),
        "pairs": pa.array([[("k", 1.5)], [], None], pa.map_(pa.string(), pa.float32())),
    },
}
PARQUET_ONLY = {
    "unsigned": pa.array([1, 2**64 - 1], pa.uint64()),
    "clock": pa.array([time(1, 2, 3), None], pa.time64("us")),
    "half": pa.array([1, None], pa.int8()).cast(pa.float32()).cast(pa.float16()),
    "uuid": pa.array([bytes(16), None], pa.binary(16)).cast(pa.uuid()),
    "vast": pa.array([Decimal(10**50), Decimal(-1)], pa.decimal256(60, 2)),
    "nothing": pa.nulls(2),
}


def _written(write) -> bytes:
    out = io.BytesIO()
    write(out)
    return out.getvalue()


def parquet(columns, **options) -> bytes:
    options = {"compression": "none", "write_statistics": False, "store_schema": False} | options
    return _written(lambda out: pyarrow.parquet.write_table(pa.table(columns), out, **options))


def parquet_files() -> dict[str, bytes]:
    files = {}
    for name, columns in (TABLES | {"others": PARQUET_ONLY}).items():
        files[name] = parquet(columns)
        files[f"{name}-plain"] = parquet(columns, use_dictionary=False, data_page_version="2.0")
    for codec in ["snappy", "gzip", "zstd", "lz4", "brotli"]:
        files[codec] = parquet(TABLES["texts"], compression=codec, row_group_size=4)
    for name, encodings in {
        "numbers": {"id": "DELTA_BINARY_PACKED", "small": "DELTA_BINARY_PACKED", "real": "BYTE_STREAM_SPLIT"},
        "texts": {"word": "DELTA_BYTE_ARRAY", "bytes": "DELTA_LENGTH_BYTE_ARRAY"},
        "decimals": {"price": "BYTE_STREAM_SPLIT", "wide": "DELTA_BYTE_ARRAY"},
    }.items():
        files[f"{name}-encoded"] = parquet(TABLES[name], use_dictionary=False, column_encoding=encodings)
    files["int96"] = parquet(TABLES["times"], use_deprecated_int96_timestamps=True, write_page_checksum=True)
    files["integer-decimals"] = parquet(TABLES["decimals"], store_decimal_as_integer=True)
    return files


def orc(columns, **options) -> bytes:
    return _written(lambda out: pyarrow.orc.write_table(pa.table(columns), out, **options))


def orc_files() -> dict[str, bytes]:
    files = {}
    for name, columns in TABLES.items():
        files[name] = orc(columns)
        files[f"{name}-old"] = orc(columns, file_version="0.11", dictionary_key_size_threshold=1)
    for codec in ["zlib", "snappy", "zstd", "lz4"]:
        files[codec] = orc(TABLES["texts"], compression=codec, dictionary_key_size_threshold=1)
    outliers = [n * 7 % 13 for n in range(40)] + [1 << 30]
    files["runs"] = orc({"patched": outliers, "rising": [n * n for n in range(41)]})
    members = [pa.array([1, 2]), pa.array(["a", "b"])]
    files["union"] = orc({"either": pa.UnionArray.from_sparse(pa.array([0, 1], pa.int8()), members)})
    return files


def avro_record(name="row", /, **fields) -> dict:
    return {"type": "record", "name": name, "fields": [{"name": k, "type": v} for k, v in fields.items()]}


def avro(schema, rows, codec="null") -> bytes:
    return _written(lambda out: fastavro.writer(out, schema, rows, codec, sync_marker=b"0123456789abcdef"))


AVRO_CHAIN = avro(
    avro_record(n="int", next=["null", "row"]), [{"n": 1, "next": {"n": 2, "next": {"n": 3, "next": None}}}]
)


def avro_files() -> dict[str, bytes]:
    def logical(kind, name, /, **more):
        return {"type": kind, "logicalType": name, **more}

    # Each column's type and value.
    groups = {
        "plain": {
            "id": ("long", -3),
            "flag": ("boolean", True),
            "real": ("float", 0.5),
            "word": (["null", "string"], "é"),
        },
        "named": {
            "kind": ({"type": "enum", "name": "e", "symbols": ["a", "b"]}, "b"),
            "pair": ({"type": "fixed", "name": "f", "size": 2}, b"ab"),
            "either": (["int", "double", "bytes"], b"x"),
        },
        "nested": {
            "items": ({"type": "array", "items": avro_record("p", x="int", y="null")}, [{"x": 1, "y": None}]),
            "pairs": ({"type": "map", "values": ["int", "long"]}, {"k": 1}),
        },
        "logical": {
            "day": (logical("int", "date"), date(1500, 1, 1)),
            "clock": (logical("long", "time-micros"), time(1, 2, 3)),
            "instant": (logical("long", "timestamp-millis"), MOMENT.replace(tzinfo=UTC)),
            "price": (logical("bytes", "decimal", precision=9, scale=2), Decimal("-1.25")),
            "vast": (logical("bytes", "decimal", precision=50, scale=2), Decimal("1.25")),
            "uuid": (logical("fixed", "uuid", name="u", size=16), uuid.UUID(int=1).bytes),
        },
    }

    def file(group, codec="null"):
        schema = avro_record(**{name: kind for name, (kind, _) in groups[group].items()})
        return avro(schema, [{name: value for name, (_, value) in groups[group].items()}] * 3, codec)

    codecs = ["deflate", "snappy", "zstandard", "bzip2", "xz"]
    return {group: file(group) for group in groups} | {codec: file("plain", codec) for codec in codecs}


CSV = 'id,price,day,note\r\n1,2.50,2026-03-01,"a ""b""\nc"\r\n-2,,2026-03-01 10:00:00,é\r\n3,1e3,,true\r\n'
RECORD = json.dumps({"id": 1, "a": {"b": [1.5, None, {"c": "é\n"}]}, "at": "2026-03-01T10:00:00Z", "f": True})


def compressed(data: bytes, codec: str) -> bytes:
    return pa.compress(data, codec, asbytes=True)


def packed_files(data: bytes) -> dict[str, bytes]:
    """By extension."""

    def hadoop(codec):
        block = compressed(data, codec)
        return struct.pack(">II", len(data), len(block)) + block

    def zipped(out):
        with zipfile.ZipFile(out, "w") as archive:
            archive.writestr(zipfile.ZipInfo("a/b.csv"), data, zipfile.ZIP_DEFLATED)

    def tarred(out):
        with tarfile.open(fileobj=out, mode="w") as archive:
            entry = tarfile.TarInfo("a.csv")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))

    tar = _written(tarred)[:2048]
    return {
        "gz": gzip.compress(data, mtime=0),
        "bz2": bz2.compress(data),
        "zst": compressed(data, "zstd"),
        "deflate": zlib.compress(data),
        "lz4": compressed(data, "lz4"),
        "hadoop.lz4": hadoop("lz4_raw"),
        "snappy": compressed(data, "snappy"),
        "hadoop.snappy": hadoop("snappy"),
        "framed.snappy": bytes(cramjam.snappy.compress(data)),
        "zip": _written(zipped),
        "tar": tar,
        "tar.gz": gzip.compress(tar, mtime=0),
    }


def blocks(data: bytes) -> list[bytes]:
    """In the order of inlet's `Codec`."""
    lz4 = compressed(data, "lz4_raw")
    return [
        data,
        *(compressed(data, codec) for codec in ["snappy", "gzip", "zstd"]),
        lz4,
        struct.pack(">II", len(data), len(lz4)) + lz4,
        compressed(data, "brotli"),
        zlib.compress(data)[2:-4],
        bz2.compress(data),
        lzma.compress(data, preset=0),
    ]
