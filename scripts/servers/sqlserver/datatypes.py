"""SQL Server's types, and the form in which SQLite holds their values.

Integers, bits and floats are themselves, and binaries bytes. Decimals are text with all their digits. Dates
and times are 100 ns ticks since the year 1; a datetimeoffset is text, of its ticks in UTC and its offset in
minutes. A sql_variant is JSON.
"""

import re
from dataclasses import dataclass

from servers.sqlserver.errors import SqlError

Value = int | float | str | bytes | None

MAX = -1
DEFAULT_COLLATION = "SQL_Latin1_General_CP1_CI_AS"
TICKS_PER_SECOND = 10**7
TICKS_PER_DAY = 86_400 * TICKS_PER_SECOND
DAYS_TO_1900 = 693_595

# By falling precedence: the family, system_type_id, and the size of those that have one size.
_TYPES = {
    "geography": ("clr", 240, MAX),
    "geometry": ("clr", 240, MAX),
    "hierarchyid": ("clr", 240, 892),
    "sql_variant": ("variant", 98, 8016),
    "xml": ("xml", 241, MAX),
    "datetimeoffset": ("time", 43, 10),
    "datetime2": ("time", 42, 8),
    "datetime": ("time", 61, 8),
    "smalldatetime": ("time", 58, 4),
    "date": ("time", 40, 3),
    "time": ("time", 41, 5),
    "float": ("float", 62, 8),
    "real": ("float", 59, 4),
    "decimal": ("decimal", 106, 17),
    "numeric": ("decimal", 108, 17),
    "money": ("decimal", 60, 8),
    "smallmoney": ("decimal", 122, 4),
    "bigint": ("integer", 127, 8),
    "int": ("integer", 56, 4),
    "smallint": ("integer", 52, 2),
    "tinyint": ("integer", 48, 1),
    "bit": ("integer", 104, 1),
    "ntext": ("text", 99, 16),
    "text": ("text", 35, 16),
    "image": ("binary", 34, 16),
    "timestamp": ("binary", 189, 8),
    "uniqueidentifier": ("guid", 36, 16),
    "nvarchar": ("text", 231, 0),
    "nchar": ("text", 239, 0),
    "varchar": ("text", 167, 0),
    "char": ("text", 175, 0),
    "varbinary": ("binary", 165, 0),
    "binary": ("binary", 173, 0),
    "null": ("null", 56, 4),
}
_PRECEDENCE = {name: -rank for rank, name in enumerate(_TYPES)}
_CLR_IDS = {"hierarchyid": 128, "geometry": 129, "geography": 130}
TYPE_NAMES = {_CLR_IDS.get(name, row[1]): name for name, row in _TYPES.items() if name != "null"}
# The start of a collation's name, its Windows locale and its code page.
_LOCALES = {
    "sql_latin1_general_cp1_": (0x409, 1252),
    "latin1_general_": (0x409, 1252),
    "cyrillic_general_": (0x419, 1251),
    "japanese_": (0x411, 932),
}


@dataclass(frozen=True)
class Type:
    name: str
    # In characters or bytes, or MAX.
    length: int = 0
    precision: int = 0
    scale: int = 0
    collation: str | None = None

    @property
    def family(self) -> str:
        return _TYPES[self.name][0]

    @property
    def system_type_id(self) -> int:
        return _TYPES[self.name][1]

    @property
    def user_type_id(self) -> int:
        return _CLR_IDS.get(self.name, self.system_type_id)

    @property
    def is_unicode(self) -> bool:
        return self.name in ("nvarchar", "nchar", "ntext", "xml")

    @property
    def max_length(self) -> int:
        """As sys.columns has it."""
        return _TYPES[self.name][2] or (
            self.length * 2 if self.is_unicode and self.length > 0 else self.length
        )

    @property
    def is_comparable(self) -> bool:
        return self.name not in ("text", "ntext", "image", "xml", "geography", "geometry")

    @property
    def encoding(self) -> str:
        return "utf-16-le" if self.is_unicode else f"cp{locale_of(self.collation or DEFAULT_COLLATION)[1]}"

    @property
    def order(self) -> str:
        """The name of the SQLite collation that compares its values."""
        if self.family == "text":
            return "folded" if "_CI_" in (self.collation or "").upper() else "rtrim"
        return (
            "instant" if self.name == "datetimeoffset" else "exact" if self.family == "decimal" else "binary"
        )


def locale_of(collation: str) -> tuple[int, int]:
    for start, locale in _LOCALES.items():
        if collation.lower().startswith(start):
            return locale
    raise SqlError(448, f"Invalid collation '{collation}'.")


def make_type(name: str, *sizes: int, default_length: int = 1) -> Type:
    name = name.lower()
    if name == "sysname":
        return make_type("nvarchar", 128)
    name = {"integer": "int", "rowversion": "timestamp", "dec": "decimal"}.get(name, name)
    if name not in _TYPES:
        raise SqlError(2715, f"Cannot find data type {name}.")
    family, _, size = _TYPES[name]
    collation = DEFAULT_COLLATION if family == "text" else None
    if size == 0:
        length = sizes[0] if sizes else default_length
        if length == 0 or length > (4000 if name[0] == "n" else 8000):
            raise SqlError(131, f"The size ({length}) given to the type '{name}' is not allowed.", 15)
        return Type(name, length, collation=collation)
    if name in ("decimal", "numeric"):
        precision, scale = (*sizes, 0)[:2] if sizes else (18, 0)
        if not 0 <= scale <= precision <= 38:
            raise SqlError(2750, f"Specified column precision {precision} or scale {scale} is invalid.")
        return Type(name, 0, precision, scale)
    if name in ("time", "datetime2", "datetimeoffset"):
        return Type(name, scale=sizes[0] if sizes else 7)
    if sizes and name != "float":
        raise SqlError(2716, f"Cannot specify a column width on data type {name}.")
    precision, scale = {"money": (19, 4), "smallmoney": (10, 4), "datetime": (23, 3)}.get(name, (0, 0))
    return Type(
        name,
        8 if name == "timestamp" else MAX if family in ("text", "binary") else 0,
        precision,
        scale,
        collation,
    )


def common_type(types: list[Type]) -> Type:
    """The type in which values of these types meet."""
    best = max(types, key=lambda kind: _PRECEDENCE[kind.name])
    if best.family in ("text", "binary"):
        lengths = [kind.length for kind in types if kind.family == best.family]
        name = "varbinary" if best.family == "binary" else "nvarchar" if best.is_unicode else "varchar"
        return Type(name, MAX if MAX in lengths else max(lengths), collation=best.collation)
    scale = max(kind.scale for kind in types)
    if best.name in ("decimal", "numeric"):
        return best if set(types) <= {best, NULL} else Type(best.name, 0, 38, scale)
    return (
        Type(best.name, scale=min(scale, 7)) if best.name in ("datetime2", "datetimeoffset", "time") else best
    )


NULL = Type("null")
BIT = make_type("bit")
INT = make_type("int")
BIGINT = make_type("bigint")
NAME = make_type("sysname")
TEXT = make_type("nvarchar", MAX)
LSN = make_type("binary", 10)
DATETIME = make_type("datetime")

# SQLite's text holds neither NUL nor half a surrogate pair, so private characters stand in for them.
_AWKWARD = re.compile("[\0\ud800-\udfff]")
_STAND_INS = re.compile("[\U00100000\U0010d800-\U0010dfff]")


def to_stored(text: str) -> str:
    return _AWKWARD.sub(lambda found: chr(0x100000 + ord(found[0])), text)


def encode_text(stored: str, encoding: str) -> bytes:
    text = _STAND_INS.sub(lambda found: chr(ord(found[0]) - 0x100000), stored)
    if encoding == "cp1252":
        # Windows gives the five unassigned bytes the control characters of the same numbers.
        return b"".join(
            c.encode("latin-1" if c in "\x81\x8d\x8f\x90\x9d" else encoding, "replace") for c in text
        )
    return text.encode(encoding, "surrogatepass" if encoding == "utf-16-le" else "replace")


def decode_text(data: bytes, encoding: str) -> str:
    if encoding == "cp1252":
        return to_stored("".join(bytes([byte]).decode(encoding, "ignore") or chr(byte) for byte in data))
    return to_stored(data.decode(encoding, "surrogatepass" if encoding == "utf-16-le" else "replace"))
