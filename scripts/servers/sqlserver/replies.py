"""The tokens of a reply (MS-TDS 2.2.7)."""

import struct
from dataclasses import dataclass, field

from servers.sqlserver.codec import encoder, name, number, type_info
from servers.sqlserver.datatypes import Type, Value
from servers.sqlserver.errors import SqlError

DONE, DONE_PROC, DONE_IN_PROC = 0xFD, 0xFE, 0xFF
MORE, FAILED, COUNTED, ACKNOWLEDGED = 1, 2, 0x10, 0x20
Row = tuple[Value, ...]


@dataclass(frozen=True)
class Heading:
    name: str
    type: Type
    nullable: bool = True
    is_identity: bool = False
    is_computed: bool = False


@dataclass
class Outcome:
    """What one statement gave: rows if it has headings, and perhaps a count."""

    headings: list[Heading] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    count: int | None = None
    notice: SqlError | None = None


def sized(token: int, content: bytes) -> bytes:
    return bytes([token]) + number(len(content), 2) + content


def change(kind: int, new: str) -> bytes:
    """ENVCHANGE."""
    return sized(0xE3, bytes([kind]) + name(new) + name(""))


def done(token: int, status: int, count: int | None = None) -> bytes:
    return struct.pack("<BHHQ", token, status | (0 if count is None else COUNTED), 0, count or 0)


def failure(error: SqlError) -> bytes:
    """ERROR, or INFO for a severity of up to 10."""
    token = 0xAA if error.severity > 10 else 0xAB
    head = struct.pack("<IBB", error.number, 1, error.severity)
    return sized(token, head + name(error.message[:2000], 2) + name("double") + name("") + number(1, 4))


def result(outcome: Outcome, text_size: int) -> bytes:
    """COLMETADATA and the rows. Those with many NULLs go as NBCROW."""
    parts = [b"\x81", number(len(outcome.headings), 2)]
    for heading in outcome.headings:
        flags = heading.nullable | 0x10 * heading.is_identity | 0x20 * heading.is_computed
        user_type = 0x50 if heading.type.name == "timestamp" else 0
        parts += [
            struct.pack("<IH", user_type, flags),
            type_info(heading.type, heading.nullable),
            name(heading.name),
        ]
    encoders = [encoder(heading.type, heading.nullable, text_size) for heading in outcome.headings]
    for row in outcome.rows:
        if row.count(None) < 3:
            parts += [b"\xd1", *(encode(value) for encode, value in zip(encoders, row, strict=True))]
            continue
        nulls = sum(1 << place for place, value in enumerate(row) if value is None)
        parts += [b"\xd2", number(nulls, (len(row) + 7) // 8)]
        parts += [encode(value) for encode, value in zip(encoders, row, strict=True) if value is not None]
    return b"".join(parts)
