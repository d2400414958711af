"""For each target, inputs that once crashed it, stalled it, took too much memory or got a poor error.

They may be refused.
"""

from struct import pack

from fuzz import files, messages, tables


def avro_findings():
    def block(schema, body: bytes) -> bytes:
        header = files.avro(schema, [])
        return header + bytes([2, 2 * len(body)]) + body + header[-16:]

    nulls = files.avro_record("nulls", **{f"n{i}": "null" for i in range(1000)})
    four_million = b"\x80\xa4\xe8\x03\0"
    return {"items-of-no-bytes": block({"type": "array", "items": nulls}, four_million)}


def delta_findings():
    bitmaps = {
        "values-out-of-order": tables.array_bitmap(9, 5, 1),
        "run-past-the-end": tables.run_bitmap(65_000, 5000),
        "more-bits-than-declared": tables.bits_bitmap(4097),
    }
    return {name: b"vector\n" + tables.vector(bitmap) for name, bitmap in bitmaps.items()}


FINDINGS = {
    "csv": {"folder-not-utf8": b"?folder=a/\xb8=x&partitionDiscovery=true\nn\n1\n"},
    "avro": avro_findings(),
    "delta": delta_findings(),
    "wire": {
        "far-datetime": b"sqlserver\n61\n" + pack("<ii", 2**31 - 1, 0),
        "numeric-of-no-digits": b"postgres\n1700:4:0\n",
    },
    "logs": {
        "negative-scale": b"mysql\nid int,n decimal(12,-2)\n",
        "packed-bytes-missing": b"packed\ns string\n" + pack("<QQQ", 1, 2**40, 0),
        "packed-offsets-fall": b"packed\ns string\n" + messages.packed_column(2, b"a", [9, 1]),
        "packed-null-outside": b"packed\nn int\n" + messages.packed_column(1, bytes(4), nulls=[2**32 - 1]),
    },
    "sql": {
        "text-squares": f"import\nDECLARE @a text = '{'a' * 30_000}'\nSET @a = REPLACE(@a, 'a', @a)",
        "subqueries-multiply": "import\nINSERT t (SourceObjectSettings) VALUES ('{}')\nDELETE t"
        + " WHERE EXISTS (SELECT 1 FROM t" * 60
        + ")" * 60,
    },
    "text": {"braces-nest": "glob\na\n" + "{" * 30_000 + "}" * 30_000},
}
