"""Each of SQL Server's types: constants in T-SQL, and the values that they stand for."""

from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

_GUID = "00112233-4455-6677-8899-AABBCCDDEEFF"
_EMOJI = "é日本😀"

# Those that a client is sent as they are.
SENT = {
    "bit": {"0": False, "1": True},
    "tinyint": {"0": 0, "255": 255},
    "smallint": {"-32768": -32768, "32767": 32767},
    "int": {"-2147483648": -(2**31), "2147483647": 2**31 - 1},
    "bigint": {"-9223372036854775808": -(2**63), "9223372036854775807": 2**63 - 1},
    "real": {"-1.5": -1.5, "3.4028234663852886e38": 3.4028234663852886e38},
    "float": {"3.0000000000000004e-1": 0.1 + 0.2, "-1.7976931348623157e308": -1.7976931348623157e308},
    "decimal(9,2)": {text: Decimal(text) for text in ("-9999999.99", "0.01")},
    "numeric(19,0)": {"9" * 19: Decimal("9" * 19)},
    "decimal(38,10)": {text: Decimal(text) for text in ("-" + "9" * 28 + "." + "9" * 10, "0.0000000001")},
    "money": {text: Decimal(text) for text in ("-922337203685477.5808", "922337203685477.5807", "0.0001")},
    "smallmoney": {text: Decimal(text) for text in ("-214748.3648", "214748.3647")},
    "date": {"'0001-01-01'": date.min, "'9999-12-31'": date.max},
    "smalldatetime": {
        "'1900-01-01T00:00:00'": datetime(1900, 1, 1),
        "'2079-06-06T23:59:00'": datetime(2079, 6, 6, 23, 59),
    },
    "datetime": {
        "'1753-01-01T00:00:00.003'": datetime(1753, 1, 1, 0, 0, 0, 3000),
        "'2024-04-04T04:04:04.006'": datetime(2024, 4, 4, 4, 4, 4, 7000),
        "'9999-12-31T23:59:59.997'": datetime(9999, 12, 31, 23, 59, 59, 997000),
    },
    "datetime2(0)": {"'1969-12-31 23:59:59'": datetime(1969, 12, 31, 23, 59, 59)},
    "datetime2(3)": {"'2024-04-04 04:04:04.006'": datetime(2024, 4, 4, 4, 4, 4, 6000)},
    "datetime2(7)": {"'0001-01-01'": datetime.min, "'9999-12-31 23:59:59.9999990'": datetime.max},
    "datetimeoffset(7)": {
        "'2024-01-01 01:00:00.123456 +05:30'": datetime(2023, 12, 31, 19, 30, 0, 123456, UTC),
        "'2024-01-01 23:00:00 -03:30'": datetime(2024, 1, 2, 2, 30, tzinfo=UTC),
    },
    "time(0)": {"'23:59:59'": time(23, 59, 59)},
    "time(7)": {"'01:02:03.456789'": time(1, 2, 3, 456789)},
    "uniqueidentifier": {f"'{_GUID}'": UUID(_GUID)},
    "char(4)": {"'é'": "é   "},
    "varchar(20)": {"''": "", "N'€ “x” '": "€ “x” "},
    "varchar(20) COLLATE Cyrillic_General_CI_AS": {"N'привет'": "привет"},
    "varchar(max)": {"REPLICATE(CAST('ab' AS varchar(max)), 9000)": "ab" * 9000},
    "text": {"'café'": "café"},
    "nchar(3)": {"N'日'": "日  "},
    "nvarchar(20)": {f"N'{_EMOJI}'": _EMOJI, "N'a' + NCHAR(0) + N'b'": "a\0b", "N''": ""},
    "nvarchar(max)": {f"REPLICATE(CAST(N'{_EMOJI}' AS nvarchar(max)), 5000)": _EMOJI * 5000, "N''": ""},
    "ntext": {f"N'{_EMOJI}'": _EMOJI},
    "xml": {"N'<a b=\"é\"/>'": '<a b="é"/>'},
    "binary(3)": {"0x01": b"\1\0\0"},
    "varbinary(9)": {"0x": b"", "0x00FF00": b"\0\xff\0"},
    "varbinary(max)": {"0x" + "AB00" * 9000: b"\xab\0" * 9000},
    "image": {"0x0102": b"\1\2"},
}
# Types and constants. It has no NUL in text or seventh digit, and spells some variants otherwise.
_NOT_ON_BABELFISH = {
    "hierarchyid",
    "geography",
    "N'a' + NCHAR(0) + N'b'",
    "CAST(0xC381 AS varchar(2))",
    "'01:02:03.1234567'",
    "CAST(1e-1 AS float)",
    "0x01FF",
}


def create_table(database, table, types) -> list[dict]:
    """Makes a table with an `id` and a column for each type. Each row fills one, and the first none."""
    if database.is_babelfish:
        types = {
            kind: {constant: value for constant, value in values.items() if constant not in _NOT_ON_BABELFISH}
            for kind, values in types.items()
            if kind not in _NOT_ON_BABELFISH
        }
    columns = ", ".join(f"[{column_name(kind)}] {kind}" for kind in types)
    database.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, {columns})")
    empty = dict.fromkeys(map(column_name, types))
    rows, statements = [{"id": 0} | empty], [f"INSERT INTO {table} (id) VALUES (0)"]
    for kind, values in types.items():
        for constant, value in values.items():
            statements.append(
                f"INSERT INTO {table} (id, [{column_name(kind)}]) VALUES ({len(rows)}, {constant})"
            )
            rows.append({"id": len(rows)} | empty | {column_name(kind): value})
    database.execute(";\n".join(statements))
    return rows


def column_name(kind: str) -> str:
    return "".join(c if c.isalnum() else "_" for c in kind.lower())
