"""TYPE_INFO and values on the wire (MS-TDS 2.2.5)."""

import struct
import uuid
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal

from servers.sqlserver.conversions import (
    EXACT,
    TICKS_PER_MINUTE,
    datetime_ticks,
    decimal_text,
    join_time,
    split_time,
    three_hundredths_of,
)
from servers.sqlserver.datatypes import (
    DAYS_TO_1900,
    DEFAULT_COLLATION,
    MAX,
    TICKS_PER_DAY,
    TYPE_NAMES,
    Type,
    Value,
    decode_text,
    encode_text,
    locale_of,
    make_type,
)
from servers.sqlserver.errors import SqlError, unknown

# The forms that take NULL, each with its types by size. A column that does not has its system_type_id.
_NULLABLE = {
    0x26: {1: "tinyint", 2: "smallint", 4: "int", 8: "bigint"},
    0x68: {1: "bit"},
    0x6D: {4: "real", 8: "float"},
    0x6E: {4: "smallmoney", 8: "money"},
    0x6F: {4: "smalldatetime", 8: "datetime"},
    0x24: {16: "uniqueidentifier"},
}
_NULLABLE_FORM = {name: form for form, names in _NULLABLE.items() for name in names.values()}
_FIXED_BIT = 0x32
_OLD_BLOBS = ("text", "ntext", "image")
_PLP_NULL = 2**64 - 1
_CHUNK_BYTES = 7001


class Reader:
    def __init__(self, data: bytes):
        self.data = data
        self.at = 0

    def has_more(self) -> bool:
        return self.at < len(self.data)

    def take(self, count: int) -> bytes:
        self.at += count
        if self.at > len(self.data):
            raise SqlError(
                4002, "The incoming TDS protocol stream is incorrect. The stream ended unexpectedly."
            )
        return self.data[self.at - count : self.at]

    def number(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def name(self, size: int = 1) -> str:
        return self.take(2 * self.number(size)).decode("utf-16-le")


def number(value: int, size: int) -> bytes:
    return value.to_bytes(size, "little", signed=value < 0)


def name(text: str, size: int = 1) -> bytes:
    """B_VARCHAR or US_VARCHAR."""
    data = text.encode("utf-16-le")
    return number(len(data) // 2, size) + data


def collation_bytes(collation: str | None) -> bytes:
    collation = collation or DEFAULT_COLLATION
    flags = 0x0D if "_CI_" in collation else 0x20
    return number(locale_of(collation)[0] | flags << 20, 4) + bytes(
        [52 if collation.startswith("SQL_") else 0]
    )


def _is_fixed(kind: Type, nullable: bool) -> bool:
    return not nullable and kind.name in _NULLABLE_FORM and kind.family != "guid"


def _decimal_size(kind: Type) -> int:
    return next(size for digits, size in ((9, 5), (19, 9), (28, 13), (38, 17)) if kind.precision <= digits)


def type_info(kind: Type, nullable: bool) -> bytes:
    own = bytes([kind.system_type_id])
    collation = collation_bytes(kind.collation) if kind.family == "text" else b""
    if _is_fixed(kind, nullable):
        return bytes([_FIXED_BIT]) if kind.name == "bit" else own
    if kind.name in _NULLABLE_FORM:
        return bytes([_NULLABLE_FORM[kind.name], kind.max_length])
    if kind.family == "decimal":
        return own + bytes([_decimal_size(kind), kind.precision, kind.scale])
    if kind.family == "time":
        return own if kind.name == "date" else own + bytes([kind.scale])
    if kind.name in _OLD_BLOBS:
        return own + number(2**31 - 2, 4) + collation + b"\1" + name("t", 2)
    if kind.family in ("text", "binary"):
        return (b"\xad" if kind.name == "timestamp" else own) + number(kind.max_length, 2) + collation
    if kind.family == "xml":
        return own + b"\0"
    raise unknown(f"how to send a {kind.name} that is not cast")


def _time_size(kind: Type) -> int:
    return 3 if kind.scale <= 2 else 4 if kind.scale <= 4 else 5


def _time_bytes(kind: Type, value: Value) -> bytes:
    ticks, offset = split_time(value)
    days, time = divmod(ticks, TICKS_PER_DAY)
    if kind.name == "datetime":
        return struct.pack("<iI", days - DAYS_TO_1900, three_hundredths_of(time))
    if kind.name == "smalldatetime":
        return struct.pack("<HH", days - DAYS_TO_1900, time // TICKS_PER_MINUTE)
    clock = b"" if kind.name == "date" else number(time // 10 ** (7 - kind.scale), _time_size(kind))
    day = b"" if kind.name == "time" else number(days, 3)
    return clock + day + (number(offset, 2) if kind.name == "datetimeoffset" else b"")


def _bytes_of(kind: Type, value: int | float | str | bytes) -> bytes:
    if isinstance(value, bytes):
        return value
    match kind.family:
        case "integer":
            return number(int(value), kind.max_length)
        case "float":
            return struct.pack("<d" if kind.name == "float" else "<f", value)
        case "time":
            return _time_bytes(kind, value)
        case "guid":
            return uuid.UUID(str(value)).bytes_le
        case "decimal":
            unscaled = int(EXACT.scaleb(Decimal(value), kind.scale))
            if "money" not in kind.name:
                return bytes([unscaled >= 0]) + number(abs(unscaled), _decimal_size(kind) - 1)
            data = number(unscaled, kind.max_length)
            return data[4:] + data[:4]
    return encode_text(str(value), kind.encoding)


def encoder(kind: Type, nullable: bool, text_size: int) -> Callable[[Value], bytes]:
    """Large values are cut to `text_size` without a word, as SET TEXTSIZE has it."""

    def old_blob(value: Value) -> bytes:
        if value is None:
            return b"\0"
        data = _bytes_of(kind, value)[:text_size]
        return b"\x10" + bytes(24) + number(len(data), 4) + data

    def in_parts(value: Value) -> bytes:
        if value is None:
            return number(_PLP_NULL, 8)
        data = _bytes_of(kind, value)[: None if kind.family == "xml" else text_size]
        parts = [data[at : at + _CHUNK_BYTES] for at in range(0, len(data), _CHUNK_BYTES)]
        return number(len(data), 8) + b"".join(number(len(part), 4) + part for part in [*parts, b""])

    if kind.name in _OLD_BLOBS:
        return old_blob
    if kind.max_length == MAX:
        return in_parts
    size, null = (
        (0, b"")
        if _is_fixed(kind, nullable)
        else (2, b"\xff\xff")
        if kind.family in ("text", "binary")
        else (1, b"\0")
    )

    def counted(value: Value) -> bytes:
        if value is None:
            return null
        data = _bytes_of(kind, value)
        return number(len(data), size) + data if size else data

    return counted


def read_type(reader: Reader) -> tuple[Type, int]:
    """A client's TYPE_INFO: the type, and the size of each value's count of bytes."""
    form = reader.number(1)
    if form in _NULLABLE:
        return make_type(_NULLABLE[form][reader.number(1)]), 1
    base = "bit" if form == _FIXED_BIT else TYPE_NAMES.get(form, "")
    if base in _NULLABLE_FORM:
        return make_type(base), 0
    if base in ("decimal", "numeric"):
        return make_type(base, *reader.take(3)[1:]), 1
    if base in ("date", "time", "datetime2", "datetimeoffset"):
        return make_type(base, *reader.take(base != "date")), 1
    if not base.endswith(("char", "binary")):
        raise unknown(f"the type {form:#x} from a client")
    size = reader.number(2)
    kind = make_type(base, MAX if size == 0xFFFF else max(size // (2 if base[0] == "n" else 1), 1))
    if kind.family == "text":
        reader.take(5)
    return replace(kind, name=base), 8 if size == 0xFFFF else 2


def read_value(reader: Reader, kind: Type, count_size: int) -> Value:
    count = reader.number(count_size) if count_size else kind.max_length
    if count == {1: 0, 2: 0xFFFF, 8: _PLP_NULL}.get(count_size):
        return None
    if count_size < 8:
        return _value_of(kind, reader.take(count))
    return _value_of(kind, b"".join(iter(lambda: reader.take(reader.number(4)), b"")))


def _value_of(kind: Type, data: bytes) -> Value:
    match kind.family:
        case "integer":
            return int.from_bytes(data, "little", signed=len(data) > 1)
        case "float":
            return float(struct.unpack("<d" if len(data) == 8 else "<f", data)[0])
        case "decimal" if "money" in kind.name:
            return decimal_text(int.from_bytes(data[4:] + data[:4], "little", signed=True), 4)
        case "decimal":
            return decimal_text(int.from_bytes(data[1:], "little") * (1 if data[0] else -1), kind.scale)
        case "guid":
            return str(uuid.UUID(bytes_le=data)).upper()
        case "text":
            return decode_text(data, kind.encoding)
        case "time":
            return _time_of(kind, Reader(data))
    return data


def _time_of(kind: Type, reader: Reader) -> Value:
    if kind.name in ("datetime", "smalldatetime"):
        days, time = struct.unpack("<iI" if kind.name == "datetime" else "<HH", reader.data)
        clock = datetime_ticks(time) if kind.name == "datetime" else time * TICKS_PER_MINUTE
        return int((days + DAYS_TO_1900) * TICKS_PER_DAY + clock)
    ticks: int = 0 if kind.name == "date" else reader.number(_time_size(kind)) * 10 ** (7 - kind.scale)
    ticks += 0 if kind.name == "time" else reader.number(3) * TICKS_PER_DAY
    return join_time(ticks, *struct.unpack("<h", reader.take(2))) if kind.name == "datetimeoffset" else ticks
