"""A value of each PostgreSQL type, and what it is to become."""

from datetime import UTC, date, datetime
from decimal import Decimal

TYPED = [
    ("boolean", "true", "boolean", True),
    ("smallint", "-32768", "short", -32768),
    ("integer", "2147483647", "integer", 2147483647),
    ("bigint", "-9223372036854775808", "long", -(2**63)),
    ("oid", "4294967295", "long", 4294967295),
    ("real", "-0", "float", -0.0),
    ("double precision", "NaN", "double", float("nan")),
    ("numeric(18,4)", "-99999999999999.9999", "decimal(18,4)", Decimal("-99999999999999.9999")),
    ("numeric(38,0)", "9" * 38, "decimal(38,0)", Decimal("9" * 38)),
    ("numeric(3,5)", "0.00123", "decimal(5,5)", Decimal("0.00123")),
    ("numeric(3,-2)", "99900", "decimal(5,0)", Decimal(99900)),
    ("numeric(39,1)", "1.5", "string", "1.5"),
    ("text", 'naïve 🙂 \\ "', "string", 'naïve 🙂 \\ "'),
    ("varchar(5)", "", "string", ""),
    ("char(4)", "ab", "string", "ab  "),
    ("bytea", "\\x00ff", "binary", b"\x00\xff"),
    ("date", "0001-01-01", "date", date.min),
    ("timestamp", "9999-12-31 23:59:59.999999", "timestamp_ntz", datetime.max),
    ("timestamptz", "1970-01-01 00:00:00.5+01", "timestamp", datetime(1969, 12, 31, 23, 0, 0, 500000, UTC)),
]

AS_TEXT = [
    ("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    ("json", '{"b": 1,  "a": 1e400}'),
    ("jsonb", '{"a": [1.10, null]}'),
    ("xml", "<a>b</a>"),
    ("time", "24:00:00"),
    ("timetz", "10:00:00.000001+05:30"),
    ("interval", "1 year 2 mons -3 days +04:05:06.000007"),
    ("money", "-$1,234.56"),
    ("inet", "192.168.0.1"),
    ("macaddr", "08:00:2b:01:02:03"),
    ("bit(3)", "101"),
    ('"char"', "x"),
    ("point", "(0.1,0.30000000000000004)"),
    ("tstzrange", '["2024-01-01 00:00:00+00",)'),
    ("int4multirange", "{[1,3),[5,7)}"),
    ("tsvector", "'a':1"),
    ("int2vector", "1 2"),
    ("pair", "(,)"),
    ("pair", '(1,"\\\\x00")'),
    ("mood", "sad"),
]

# Each would change the text of some value.
ODD_SETTINGS = [
    "timezone='Asia/Tokyo'",
    "datestyle=german",
    "intervalstyle=iso_8601",
    "extra_float_digits=-5",
    "bytea_output=escape",
    "standard_conforming_strings=off",
    "client_encoding=latin1",
]
