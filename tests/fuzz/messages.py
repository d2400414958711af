"""Sound messages of the databases' protocols and logs, in the forms that wire.cpp and logs.cpp take."""

import struct
import zlib
from struct import pack

from fuzz.files import compressed


def parts(*pieces: bytes) -> bytes:
    return b"\n%%\n".join(pieces)


def counted(data: bytes) -> bytes:
    return bytes([len(data)]) + data


def _field(value: bytes | None) -> bytes:
    return pack(">i", -1) if value is None else pack(">i", len(value)) + value


def _copy(columns: dict[str, bytes]) -> bytes:
    rows = [columns.values(), [None] * len(columns)]
    first, second = (pack(">h", len(columns)) + b"".join(map(_field, row)) for row in rows)
    header = b"PGCOPY\n\xff\r\n\0" + bytes(8)
    return f"postgres\n{','.join(columns)}\n".encode() + parts(header + first, second, b"\xff\xff")


def _array(*elements: bytes | None, shape=None) -> bytes:
    shape = shape or [len(elements)]
    bounds = b"".join(pack(">ii", length, 1) for length in shape)
    return pack(">iii", len(shape), 0, 0) + bounds + b"".join(map(_field, elements))


def _mysql_row(columns: dict[str, bytes]) -> bytes:
    nulls = bytes(1 + (len(columns) + 9) // 8)
    return f"mysql\n{','.join(columns)}\n".encode() + nulls + b"".join(columns.values())


def wire() -> list[bytes]:
    numeric = pack(">hhHhhh", 2, 0, 0x4000, 2, 12, 5000)
    moment = pack("<HBBBBBI", 2026, 3, 1, 10, 0, 0, 5)
    sqlserver = {
        48: b"\7",
        60: pack("<iI", -1, 5),
        62: pack("<d", 0.5),
        61: pack("<ii", 46_000, 300),
        58: pack("<HH", 46_000, 600),
        42: pack("<Qi", 36 * 10**10, 46_000),
        108: bytes([9, 2, 1, 0, 0, 4, 226]),
    }
    odbc = {
        "4": pack("<i", 7),
        "-5:19:0:1": b"7",
        "3:9:2": b"-12.50",
        "8": pack("<d", 0.5),
        "93": pack("<hHHHHHI", 2026, 3, 1, 10, 0, 0, 1001),
        "91": pack("<hHH", 2026, 3, 1),
        "-9:10:0:0:1": "é😀".encode("utf-16-le"),
    }
    return [
        _copy({"16": b"\1", "21": b"\0\1", "20": bytes(8), "701": bytes(8), "26": bytes(4), "17": b"\xff"}),
        _copy({"1700:589830": numeric, "1700:2490374": numeric, "1700:-1": numeric, "25": "é".encode()}),
        _copy({"1082": pack(">i", 2**31 - 1), "1184": pack(">q", 2**62), "2950": bytes(16), "3802": b"\1{}"}),
        _copy({"23:0:1": _array(bytes(4), None), "1700:589830:1": _array(numeric)}),
        _copy({"25:0:1": _array(b"a", b"b c", None, b"", shape=[2, 2]), "1114:0:1": _array(bytes(8))}),
        _mysql_row({"1:32": b"\xff", "3": bytes(4), "8:32": bytes(8), "5": bytes(8), "16:0:9": b"\2\1\1"}),
        _mysql_row(
            {"246:0:11:2": counted(b"-12.50"), "253": counted(b"\xc3\xa9"), "252:0:0:0:63": b"\1\xff"}
        ),
        _mysql_row({"12:0:0:6": counted(moment), "10": b"\0", "11:0:0:3": counted(b"\1" * 8 + bytes(4))}),
        _mysql_row(
            {"8:0:0:0:0:short": pack("<q", 2**40), "4:0:0:0:0:string": bytes(4), "7": counted(moment)}
        ),
        *(b"sqlserver\n%d:2\n" % kind + value for kind, value in sqlserver.items()),
        *(f"odbc\n{column}\n".encode() + value for column, value in odbc.items()),
    ]


def _pgoutput() -> bytes:
    messages = [
        b"B" + bytes(20),
        b"R\0\0\x40\0public\0t\0d\0\1\1id\0" + pack(">Ii", 23, -1),
        b"I\0\0\x40\0N\0\1n",
        b"U\0\0\x40\0K\0\2b\0\0\0\1AnN\0\2t\0\0\0\2xyu",
        b"D\0\0\x40\0O\0\1b\0\0\0\0",
        b"T\0\0\0\1\0\0\0\x40\0",
        b"C" + bytes(25),
    ]
    return b"pgoutput\n" + parts(b"k" + bytes(17), *(b"w" + bytes(24) + message for message in messages))


def event(kind: int, body: bytes) -> bytes:
    return pack("<IBIIIH", 1, kind, 1, 19 + len(body), 0, 0) + body


def query(text: str) -> bytes:
    variables = b"\0" + bytes(4) + b"\1" + bytes(8) + b"\4" + bytes(6)
    return event(2, bytes(8) + pack("<BHH", 1, 0, len(variables)) + variables + b"d\0" + text.encode())


# MySQL's binary form of {"a": [7, 1.5, "x", 2.50, 10:00:00]}.
_VALUES = [
    pack("<d", 1.5),
    counted(b"x"),
    b"\xf6" + counted(b"\3\2\x82\x32"),
    b"\x0b" + counted(pack("<q", 10 << 36)),
]
_ARRAY = pack("<HH" + "BH" * 5, 5, 45, 5, 7, 11, 19, 12, 27, 15, 29, 15, 35) + b"".join(_VALUES)
DOCUMENT = b"\0" + pack("<HHHHBH", 1, 12 + len(_ARRAY), 11, 1, 2, 12) + b"a" + _ARRAY
EDITS = b"\0" + counted(b"$.a[last]") + counted(b"\5\7\0") + b"\1" + counted(b'$."k k"') + counted(b"\4\1")


def _transaction(server: str, columns: dict, extra=b"", *, wrap=lambda events: events) -> bytes:
    """A column's definition leads to its type's number, its details and a value. An id comes first."""
    columns = {"id int": (3, b"", pack("<i", 1))} | columns
    types, details, values = zip(*columns.values(), strict=True)
    names = b"".join(counted(definition.split()[0].encode()) for definition in columns)
    none, every = bytes((len(types) + 7) // 8), b"\xff" * ((len(types) + 7) // 8)
    table, row = pack("<IHH", 9, 0, 0), none + b"".join(values)
    description = counted(bytes(types)) + counted(b"".join(details)) + every + b"\4" + counted(names) + extra
    head = bytes([len(types)]) + every
    events = [
        query("BEGIN"),
        event(19, table + b"\1d\0\1t\0" + description),
        event(30, table + b"\2\0" + head + row),
        event(24, table + head + every + row + row),
        event(168, table + head + bytes([0x81, len(row)]) + zlib.compress(row)),
        event(16, bytes(8)),
    ]
    return f"{server}\n{','.join(columns)}\n".encode() + parts(*wrap(events))


def _binlogs() -> list[bytes]:
    def in_payload(events):
        return [event(34, bytes(49)), event(40, b"\2\1\0\0" + compressed(b"".join(events), "zstd"))]

    def in_two_phases(events):
        middle = [query("SAVEPOINT `a`"), events[2], query("ROLLBACK TO `a`"), event(38, b"\0")]
        return [query("XA START x"), *events[1:3], *middle, query("XA COMMIT x")]

    numbers = {
        "n decimal(12,2)": (246, b"\x0c\2", b"\x80\0\0\0\x0c\x32"),
        "w decimal(40,1)": (246, b"\x28\1", b"\x80" + bytes(17) + b"\7"),
        "f bit(9)": (16, b"\1\1", b"\1\x2c"),
        "g double": (5, b"\x08", bytes(8)),
        "y year": (13, b"", b"\x7e"),
    }
    times = {
        "a date": (10, b"", b"\x61\xd4\x0f"),
        "b datetime(3)": (18, b"\3", bytes.fromhex("99a5ba10830028")),
        "c timestamp null": (17, b"\0", b"\x60\0\0\0"),
        "t time(1)": (19, b"\1", bytes.fromhex("7fef7cce")),
    }
    texts = {
        "e enum('a','b')": (254, b"\xf7\1", b"\2"),
        "s set('a','b')": (254, b"\xf8\1", b"\3"),
        "c char(2)": (254, b"\xfe\x08", counted(b"\xc3\xa9")),
        "l text": (252, b"\2", b"\2\0\xa4\x40"),
    }
    labels = counted(b"\2\1a\1b")
    of_texts = b"\5" + labels + b"\6" + labels + b"\x0a\1\x2d" + b"\3\2\x2d\1"
    own = {"u uuid": (254, b"\xfe\x10", b"\1\1"), "i inet6": (254, b"\xfe\x10", b"\1\1")}
    document = {"j json": (245, b"\4", pack("<I", len(DOCUMENT)) + DOCUMENT)}
    statements = [
        "/*!40000 alter table `d`.t add v varchar(9) charset latin1 null, modify id bigint, drop n */",
        "alter table t change v v text, add (w decimal(9,2), x enum('a\\'b')), convert to charset utf8mb4",
        "set statement a = 1 for truncate table t",
    ]
    format_event = event(15, b"\4\0" + bytes(54) + b"\x13" + bytes(9))
    return [
        _transaction("mysql", numbers),
        _transaction("mysql", times, wrap=in_two_phases),
        _transaction("mysql", texts, of_texts),
        _transaction("mysql", document),
        _transaction("mysql", {}, b"\1\1\0\x08\1\0", wrap=in_payload),
        _transaction("mariadb", own, wrap=lambda events: [event(162, bytes(19)), *events[1:]]),
        b"mysql\nid int, n float\n" + parts(format_event, *map(query, statements)),
    ]


def packed_column(rows: int, data=b"", offsets=(), nulls=()) -> bytes:
    numbers = struct.pack(f"<{len(offsets) + len(nulls)}I", *offsets, *nulls)
    return pack("<QQQ", rows, len(data), len(nulls)) + data + numbers


def logs() -> list[bytes]:
    texts = packed_column(2, b"abc", [1, 3])
    return [
        _pgoutput(),
        *_binlogs(),
        b"json\n" + DOCUMENT,
        b"json\n" + parts(DOCUMENT, EDITS),
        b'frames\n{"event":"rows","bytes":3}\n' + compressed(b"abc", "zstd"),
        b"packed\nn int, s string\n" + packed_column(2, bytes(8), nulls=[1]) + texts,
        b"packed\nl array<struct<s: string>>\n" + packed_column(1, offsets=[2]) + packed_column(2) + texts,
        b"place\n16/374",
        b'manifest\n{"format":1,"version":1,"load_id":"a","moves":[{"staged":"a","path":"b%2F"}],'
        b'"schema":[{"name":"l","list":[{"name":"e","type":"date"}]}],"removals":["c"]}',
    ]
