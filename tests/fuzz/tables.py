"""Small sound Delta tables, each as its files by path."""

import json
import struct
import zlib

import pyarrow as pa

from fuzz.files import parquet

Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
LOG = "_delta_log/00000000000000000000"
TEXTS = pa.map_(pa.string(), pa.string())


def array_bitmap(*rows: int) -> bytes:
    return struct.pack(f"<IIHHI{len(rows)}H", 12346, 1, 0, len(rows) - 1, 16, *rows)


def run_bitmap(start: int, count: int) -> bytes:
    return struct.pack("<IBHHHHH", 12347, 1, 0, count - 1, 1, start, count - 1)


def bits_bitmap(count: int) -> bytes:
    """Every other row, whatever `count` says."""
    return struct.pack("<IIHHI", 12346, 1, 0, count - 1, 16) + b"\x55" * 8192


def vector(bitmap: bytes) -> bytes:
    return struct.pack("<IQI", 1681511377, 1, 0) + bitmap


def _z85(data: bytes) -> str:
    words = struct.unpack(f">{len(data) // 4}I", data)
    return "".join(Z85[word // 85**power % 85] for word in words for power in range(4, -1, -1))


def _lines(*actions) -> bytes:
    return "".join(json.dumps(action, separators=(",", ":")) + "\n" for action in actions).encode()


def _metadata(types: dict, partitions=(), properties=None) -> dict:
    def field(number, name):
        mapped = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": name}
        return {"name": name, "type": types[name], "metadata": mapped if properties else {}}

    schema = {"type": "struct", "fields": [field(*pair) for pair in enumerate(types)]}
    return {
        "id": "t",
        "schemaString": json.dumps(schema, separators=(",", ":")),
        "partitionColumns": list(partitions),
        "configuration": properties or {},
    }


def tables() -> dict[str, dict[str, bytes]]:
    data = {"a.parquet": parquet({"n": pa.array([1, 2, 3], pa.int32()), "l": [[1], None, []]})}
    longs = {"type": "array", "elementType": "long"}
    protocol = {"minReaderVersion": 1, "minWriterVersion": 2}
    features = ["deletionVectors", "columnMapping", "v2Checkpoint"]
    modern = {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features}
    plain = _metadata({"n": "long", "l": longs})
    add = {"path": "a.parquet", "size": 1, "stats": '{"numRecords":3,"minValues":{"n":1}}'}
    deleted = vector(array_bitmap(0, 2))
    descriptor = {"sizeInBytes": len(deleted), "cardinality": 2}
    stored = descriptor | {"storageType": "u", "pathOrInlineDv": _z85(bytes(16)), "offset": 1}
    inline = descriptor | {"storageType": "i", "pathOrInlineDv": _z85(deleted)}
    vector_file = struct.pack(">BI", 1, len(deleted)) + deleted + struct.pack(">I", zlib.crc32(deleted))
    properties = {
        "delta.columnMapping.mode": "name",
        "delta.checkpoint.writeStatsAsStruct": "true",
        "delta.dataSkippingStatsColumns": "n, `l`.x",
        "delta.setTransactionRetentionDuration": "interval 1 week",
    }
    checkpoint = {
        "protocol": [protocol, None, None],
        "metaData": [None, {key: plain[key] for key in ["id", "schemaString"]}, None],
        "add": pa.array(
            [None, None, {"path": "a.parquet", "tags": [("k", "v")], "stats_parsed": {"numRecords": 3}}],
            pa.struct(
                {"path": pa.string(), "tags": TEXTS, "stats_parsed": pa.struct({"numRecords": "int64"})}
            ),
        ),
    }
    logs = {
        "commits": {
            f"{LOG}.json": _lines({"protocol": protocol}, {"metaData": plain}, {"add": {"path": "b"}}),
            f"{LOG[:-1]}1.json": _lines({"commitInfo": {}}, {"remove": {"path": "b"}}, {"add": add}),
        },
        "mapped": {
            f"{LOG}.json": _lines(
                {"protocol": modern},
                {"metaData": _metadata({"n": "decimal(12,1)", "p": "date"}, ["p"], properties)},
                {"txn": {"appId": "a", "version": 1, "lastUpdated": 1}},
                {
                    "domainMetadata": {
                        "domain": "delta.clustering",
                        "configuration": '{"clusteringColumns":["n"]}',
                    }
                },
                {"add": add | {"partitionValues": {"p": "2026-03-01"}, "deletionVector": inline}},
            ),
        },
        "vector": {
            f"{LOG}.json": _lines(
                {"protocol": modern}, {"metaData": plain}, {"add": add | {"deletionVector": stored}}
            ),
            "deletion_vector_00000000-0000-0000-0000-000000000000.bin": vector_file,
        },
        "checkpoint": {
            f"{LOG}.checkpoint.parquet": parquet(checkpoint, use_dictionary=False),
            "_delta_log/_last_checkpoint": b'{"version":0,"size":3}',
        },
        "sidecar": {
            f"{LOG}.checkpoint.u.json": _lines(
                {"protocol": modern}, {"metaData": plain}, {"sidecar": {"path": "s.parquet"}}
            ),
            "_delta_log/_sidecars/s.parquet": parquet({"add": [add]}, use_dictionary=False),
        },
    }
    return {name: log | data for name, log in logs.items()}
