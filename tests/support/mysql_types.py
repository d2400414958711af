"""The types that MariaDB and MySQL share, with values at their limits."""

import struct
from datetime import UTC, date, datetime
from decimal import Decimal


def single(value):
    return struct.unpack("f", struct.pack("f", value))[0]


NINES = "9" * 35 + "." + "9" * 30
POINT = struct.pack("<IBIdd", 0, 1, 1, 1.5, -2)
# A column's type, its type in Delta, and two values as SQL and as they must arrive.
TYPES = [
    ("tinyint", "byte", "-128", -128, "127", 127),
    ("tinyint unsigned", "short", "0", 0, "255", 255),
    ("smallint", "short", "-32768", -32768, "32767", 32767),
    ("smallint unsigned", "integer", "0", 0, "65535", 65535),
    ("mediumint", "integer", "-8388608", -8388608, "8388607", 8388607),
    ("mediumint unsigned", "integer", "0", 0, "16777215", 16777215),
    ("int", "integer", "-2147483648", -(2**31), "2147483647", 2**31 - 1),
    ("int(5) zerofill", "long", "7", 7, "4294967295", 2**32 - 1),
    ("bigint", "long", "-9223372036854775808", -(2**63), "9223372036854775807", 2**63 - 1),
    ("bit(1)", "boolean", "0", False, "1", True),
    ("bit(9)", "long", "49", 49, "511", 511),
    ("bit(64)", "decimal(20,0)", "1", 1, "18446744073709551615", 2**64 - 1),
    ("float", "float", "1.2345678", single(1.2345678), "-3.4028234e38", single(-3.4028234e38)),
    ("double", "double", "5e-324", 5e-324, "0.30000000000000004e0", 0.1 + 0.2),
    ("decimal(18,0)", "decimal(18,0)", "-" + "9" * 18, 1 - 10**18, "0", 0),
    ("decimal(4,4)", "decimal(4,4)", "-0.0001", Decimal("-0.0001"), "0.9999", Decimal("0.9999")),
    ("decimal(6,2) zerofill", "decimal(6,2)", "1.5", Decimal("1.5"), "9999.99", Decimal("9999.99")),
    ("decimal(38,1)", "decimal(38,1)", "-0.1", Decimal("-0.1"), "9" * 37, 10**37 - 1),
    ("decimal(65,30)", "string", "-" + NINES, "-" + NINES, NINES, NINES),
    ("date", "date", "'0001-01-01'", date.min, "'9999-12-31'", date.max),
    (
        "datetime(6)",
        "timestamp_ntz",
        "'1000-01-01'",
        datetime(1000, 1, 1),
        "'9999-12-31 23:59:59.999999'",
        datetime.max,
    ),
    (
        "timestamp(3) null",
        "timestamp",
        "'1970-01-01 00:00:01'",
        datetime(1970, 1, 1, 0, 0, 1, tzinfo=UTC),
        "'2038-01-19 03:14:07.999'",
        datetime(2038, 1, 19, 3, 14, 7, 999000, tzinfo=UTC),
    ),
    ("year", "short", "0", 0, "2155", 2155),
    ("time", "string", "'0:0:0'", "00:00:00", "'838:59:59'", "838:59:59"),
    ("time(3)", "string", "'-0:0:0.5'", "-00:00:00.500", "'-838:59:58.001'", "-838:59:58.001"),
    ("char(3)", "string", "''", "", "'é😀'", "é😀"),
    ("varchar(9) collate utf8mb4_bin", "string", r"'a\0\\'", "a\0\\", "'b '", "b "),
    ("text character set latin1", "string", "'é€'", "é€", "repeat('x', 300)", "x" * 300),
    ("varchar(9) character set sjis", "string", "'表'", "表", "'ソ'", "ソ"),
    ("longtext character set utf16", "string", "'😀'", "😀", "repeat('y', 70000)", "y" * 70000),
    ("enum('lo', 'it''s')", "string", "1", "lo", "2", "it's"),
    ("set('a', 'b')", "string", "''", "", "'b,a'", "a,b"),
    ("json", "string", "'[1, \"😀\"]'", '[1, "😀"]', "'null'", "null"),
    ("binary(2)", "binary", "x'ff'", b"\xff\0", "x'275c'", b"'\\"),
    ("blob", "binary", "''", b"", "x'00c327fe'", b"\0\xc3'\xfe"),
    ("geometry", "binary", "point(1.5, -2)", POINT, "point(1.5, -2)", POINT),
]
