"""CAST and CONVERT, on stored values."""

import json
import re
import struct
import uuid
from dataclasses import astuple
from datetime import date, datetime
from decimal import ROUND_HALF_UP, Context, Decimal, InvalidOperation

from servers.sqlserver.datatypes import (
    DAYS_TO_1900,
    MAX,
    TICKS_PER_DAY,
    TICKS_PER_SECOND,
    Type,
    Value,
    decode_text,
    encode_text,
)
from servers.sqlserver.errors import SqlError, unknown

EXACT = Context(prec=100, rounding=ROUND_HALF_UP)
TICKS_PER_MINUTE = 60 * TICKS_PER_SECOND
_NUMBERS = ("integer", "decimal", "float")
_TIME = re.compile(
    r"(?:(\d{4})-?(\d\d)-?(\d\d))?[ T]?(?:(\d\d):(\d\d)(?::(\d\d)(?:\.(\d+))?)?)? ?(Z|[-+]\d\d:\d\d)?"
)


def require_implicit(source: Type, target: Type) -> None:
    """Refuses what needs a CAST."""
    families = (source.family, target.family)
    if source.family in ("null", target.family) or target.family == "variant" or {*families} <= {*_NUMBERS}:
        return
    if source.family == "text" and target.family != "binary":
        return
    if target.family == "text" and source.family not in ("variant", "xml", "clr"):
        return
    if families not in (("integer", "binary"), ("binary", "integer"), ("binary", "clr")):
        raise SqlError(
            257, f"Implicit conversion from data type {source.name} to {target.name} is not allowed."
        )


def convert(value: Value, source: Type, target: Type, style: int = 0, *, cuts: bool = True) -> Value:
    """Without `cuts`, text or bytes that are too long are an error, as in a column."""
    if value is None or source == target:
        return value
    if source.family == "variant":
        assert isinstance(value, str)
        base, inner = json.loads(value)
        kind = Type(*base)
        return convert(bytes.fromhex(inner) if kind.family == "binary" else inner, kind, target, style)
    match target.family:
        case "variant":
            return json.dumps([astuple(source), value.hex() if isinstance(value, bytes) else value])
        case "text":
            return _fit_text(_to_text(value, source, target, style), target, cuts)
        case "binary":
            return _fit_bytes(_to_bytes(value, source, target), target, cuts)
        case "time" if source.family in ("text", "time"):
            return _to_time(value, source, target)
        case "integer" | "decimal" | "float" if source.family in (*_NUMBERS, "text", "binary"):
            return _to_number(value, source, target)
        case "guid" if source.family == "text":
            try:
                return str(uuid.UUID(str(value))).upper()
            except ValueError:
                raise SqlError(8169, "Conversion failed when converting to uniqueidentifier.") from None
        case "xml" | "clr" if source.family in ("text", "binary"):
            return value
    raise SqlError(529, f"Explicit conversion from data type {source.name} to {target.name} is not allowed.")


def _to_number(value: int | float | str | bytes, source: Type, target: Type) -> Value:
    if target.name == "bit" and str(value).lower() in ("true", "false"):
        return int(str(value).lower() == "true")
    try:
        number = Decimal(int.from_bytes(value[-8:], signed=True) if isinstance(value, bytes) else value)
    except InvalidOperation:
        raise SqlError(
            245, f"Conversion failed when converting '{value!s}' to data type {target.name}."
        ) from None
    overflow = SqlError(
        8115, f"Arithmetic overflow error converting {source.name} to data type {target.name}."
    )
    if target.family == "float":
        return (
            float(number)
            if target.name == "float"
            else float(struct.unpack("f", struct.pack("f", number))[0])
        )
    if target.name == "bit":
        return int(number != 0)
    if target.family == "integer":
        limit = 2 ** (8 * target.max_length - 1)
        if not (0 <= number < 256 if target.name == "tinyint" else -limit <= number < limit):
            raise overflow
        return int(number)
    unscaled = int(EXACT.to_integral_value(EXACT.scaleb(number, target.scale)))
    limit = 2 ** (8 * target.max_length - 1) if "money" in target.name else 10**target.precision
    if not -limit - ("money" in target.name) < unscaled < limit:
        raise overflow
    return decimal_text(unscaled, target.scale)


def decimal_text(unscaled: int, scale: int) -> str:
    return format(EXACT.scaleb(Decimal(unscaled), -scale), "f")


def split_time(value: Value) -> tuple[int, int]:
    """Ticks, in UTC if there is an offset, and the offset in minutes."""
    if isinstance(value, str):
        return int(value[:19]), int(value[19:])
    assert isinstance(value, int)
    return value, 0


def join_time(ticks: int, offset: int) -> str:
    return f"{ticks:019}{offset:+04}"


def ticks_of(moment: datetime) -> int:
    since = moment - datetime.min
    return since.days * TICKS_PER_DAY + since.seconds * TICKS_PER_SECOND + since.microseconds * 10


def datetime_ticks(three_hundredths: int) -> int:
    return (three_hundredths * TICKS_PER_SECOND + 150) // 300


def three_hundredths_of(ticks: int) -> int:
    return (ticks * 300 + TICKS_PER_SECOND // 2) // TICKS_PER_SECOND


def _parse_time(text: str, target: Type) -> tuple[int, int]:
    """Local ticks, and the offset."""
    failure = SqlError(241, "Conversion failed when converting date and/or time from character string.")
    found = _TIME.fullmatch(text.strip())
    if not found:
        raise failure
    year, month, day, hour, minute, second = (int(part or 0) for part in found.groups()[:6])
    fraction, zone = found[7] or "", (found[8] or "Z").replace("Z", "+00:00")
    if target.name in ("datetime", "smalldatetime") and (len(fraction) > 3 or found[8] not in (None, "Z")):
        raise failure
    try:
        moment = datetime(*((year, month, day) if found[1] else (1900, 1, 1)), hour, minute, second)
    except ValueError:
        raise failure from None
    return ticks_of(moment) + int(fraction.ljust(7, "0")[:7]), int(zone[:3]) * 60 + int(zone[0] + zone[4:])


def _to_time(value: Value, source: Type, target: Type) -> Value:
    if source.family == "text":
        ticks, offset = _parse_time(str(value), target)
    else:
        ticks, offset = split_time(value)
        ticks += offset * TICKS_PER_MINUTE
    if target.name == "date":
        return ticks - ticks % TICKS_PER_DAY
    step = TICKS_PER_MINUTE if target.name == "smalldatetime" else 10 ** (7 - target.scale)
    ticks = (
        datetime_ticks(three_hundredths_of(ticks))
        if target.name == "datetime"
        else (ticks + step // 2) // step * step
    )
    first, last = {
        "datetime": (639_905, 3_652_058),
        "smalldatetime": (DAYS_TO_1900, DAYS_TO_1900 + 65_535),
    }.get(target.name, (0, 3_652_058))
    if not first <= ticks // TICKS_PER_DAY <= last:
        raise SqlError(242, f"The conversion to a {target.name} data type resulted in an out-of-range value.")
    if target.name == "datetimeoffset":
        return join_time(ticks - offset * TICKS_PER_MINUTE, offset)
    return ticks % TICKS_PER_DAY if target.name == "time" else ticks


def _time_text(value: Value, source: Type, style: int) -> str:
    if style not in (121, 126) and source.name in ("datetime", "smalldatetime"):
        raise unknown(f"the style {style} of a datetime")
    ticks, offset = split_time(value)
    ticks += offset * TICKS_PER_MINUTE + (5000 if source.name == "datetime" else 0)
    days, time = divmod(ticks, TICKS_PER_DAY)
    seconds, fraction = divmod(time, TICKS_PER_SECOND)
    day = date.fromordinal(days + 1).isoformat()
    clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    clock += f".{fraction:07}"[: source.scale + 1] if source.scale else ""
    if source.name in ("date", "time"):
        return day if source.name == "date" else clock
    zone = f" {'-' if offset < 0 else '+'}{abs(offset) // 60:02}:{abs(offset) % 60:02}"
    return day + ("T" if style == 126 else " ") + clock + (zone if source.name == "datetimeoffset" else "")


def _to_text(value: int | float | str | bytes, source: Type, target: Type, style: int) -> str:
    if isinstance(value, bytes):
        return {1: "0x", 2: ""}[style] + value.hex().upper() if style else decode_text(value, target.encoding)
    if source.family == "time":
        return _time_text(value, source, style)
    if source.family == "float":
        mantissa, exponent = f"{float(value):.16e}".split("e")
        return f"{mantissa}e{int(exponent):+04}" if style == 3 else f"{float(value):.6g}"
    return f"{Decimal(value):.2f}" if "money" in source.name and style != 2 else str(value)


def _too_long() -> SqlError:
    return SqlError(8152, "String or binary data would be truncated.")


def _fit_text(text: str, target: Type, cuts: bool) -> str:
    if (
        text.isascii()
        and target.name.endswith("varchar")
        and (target.length == MAX or len(text) <= target.length)
    ):
        return text
    data = encode_text(text, target.encoding)
    if target.length != MAX:
        if len(data) > target.max_length and not cuts:
            raise _too_long()
        padding = " ".encode(target.encoding) * target.length if target.name in ("char", "nchar") else b""
        data = (data + padding)[: target.max_length]
    return decode_text(data, target.encoding)


def _to_bytes(value: int | float | str | bytes, source: Type, target: Type) -> bytes:
    if isinstance(value, bytes):
        return value
    if source.family == "integer":
        return int(value).to_bytes(
            target.length if target.name == "binary" else source.max_length, signed=True
        )
    if source.family == "text":
        return encode_text(str(value), source.encoding)
    raise unknown(f"the bytes of a {source.name}")


def _fit_bytes(data: bytes, target: Type, cuts: bool) -> bytes:
    if target.length == MAX:
        return data
    if len(data) > target.length and not cuts:
        raise _too_long()
    return (
        data[: target.length]
        if target.name == "varbinary"
        else data[: target.length].ljust(target.length, b"\0")
    )
