"""CSV as people and spreadsheets save it gives the table of a clean file, or says what settles it."""

import bz2
import csv
import io
import zipfile
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from support.rows import assert_same_rows, delta_rs_rows

NAMES = ["id", "name", "amount", "day", "seen", "code", "note"]
VALUES = [
    (1, "Zoë", Decimal("1234.50"), date(2026, 3, 1), "2026-03-01 10:00:00", "007", 'says "hi", twice'),
    (2, "Ann", Decimal("7.25"), date(2026, 3, 15), "2026-03-15 23:30:05", "012", "two\nlines"),
    (3, "Bob", Decimal("-1999999.99"), date(2026, 12, 31), "2026-12-31 00:00:01", "100", "5 €"),
]
ROWS = [dict(zip(NAMES, row, strict=True)) | {"seen": datetime.fromisoformat(row[4])} for row in VALUES]


def saved(*, names=NAMES, amount=str, day="%Y-%m-%d", time=" %H:%M:%S", more=(), **dialect) -> str:
    text = io.StringIO()
    writer = csv.writer(text, **{"lineterminator": "\n"} | dialect)
    writer.writerow(names)
    for row in ROWS:
        cells = {
            "amount": amount(row["amount"]),
            "day": f"{row['day']:{day}}",
            "seen": f"{row['seen']:{day}{time}}",
        }
        writer.writerow([*(row | cells).values(), *more])
    return text.getvalue()


def grouped(mark: str, point: str):
    return lambda amount: f"{amount:,}".translate({ord(","): mark, ord("."): point})


CLEAN = saved()
HEADER, BODY = CLEAN.split("\n", 1)
# Each with what the report must say of it.
ALIKE = {
    "mark": (CLEAN.encode("utf-8-sig"), None),
    "utf-16": (CLEAN.encode("utf-16"), "UTF-16"),
    "utf-16le": (CLEAN.encode("utf-16-le"), "UTF-16LE"),
    "utf-16be": (saved(delimiter="\t").encode("utf-16-be"), "UTF-16BE"),
    "windows-1252": (CLEAN.encode("cp1252"), "Windows-1252"),
    "crlf": (saved(lineterminator="\r\n") + "\r\n \r\n", None),
    "semicolons": (saved(delimiter=";"), "separator ';'"),
    "sep line": ('"sep=|"\r\n' + saved(delimiter="|"), "separator '|'"),
    "backslashes": (saved(doublequote=False, escapechar="\\", quoting=csv.QUOTE_ALL), "backslash"),
    "decimal commas": (saved(delimiter=";", amount=grouped("", ",")), "decimal commas in 'amount'"),
    "points and commas": (saved(amount=grouped(".", ",")), "decimal commas"),
    "spaces and commas": (saved(delimiter=";", amount=grouped("\u202f", ",")), "decimal commas"),
    "thousands": (saved(amount=grouped(",", ".")), "thousands separators in 'amount'"),
    "apostrophes": (saved(amount=grouped("'", ".")), "thousands separators"),
    "minus sign": (saved(amount=lambda amount: str(amount).replace("-", "\u2212")), None),
    "day first": (saved(day="%d.%m.%Y"), "day before the month in 'day', 'seen'"),
    "month first": (saved(day="%-m/%-d/%Y", time=" %-I:%M:%S %p"), "month before the day"),
    "year first": (saved(day="%Y/%m/%d"), "not ISO 8601"),
    "month names": (saved(day="%d-%b-%Y"), "not ISO 8601"),
    "long month names": (saved(day="%B %-d, %Y"), "not ISO 8601"),
    "title": ("Sales, by day\n\n" + saved(delimiter=";"), "title of 1 row"),
    "padded title": ("Sales,,,,,,\n,,,,,,\n" + CLEAN, "title of 2 rows"),
    "export details": ("# Exported: 2026-04-01\n# By: Ann\n" + CLEAN, "title of 2 rows"),
    "group names": ("Who,,What,,,,\n" + CLEAN, "title of 1 row"),
    "fence": (f"```csv\n{CLEAN}```\n", "closing line"),
    "row count": (CLEAN + "\n(3 rows)\n\n", "closing line"),
    "bare separators": (
        f"{HEADER}\n,,,,,,\n{BODY}" + ",,,,,,\n" * 9000,
        "9001 rows of nothing but separators",
    ),
    "header again": (f"{CLEAN}\ufeff{HEADER}\n", "repeating the header"),
    "last separator": (saved(names=[*NAMES, ""], more=[""]), None),
    "last separator in rows": (saved(more=[""]), None),
    "padded names": (saved(names=[f"{name}\u00a0 " for name in NAMES], quoting=csv.QUOTE_ALL), None),
}


def write(path, content: str | bytes) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def options(**given) -> list[str]:
    return [word for name, value in given.items() for word in ("--option", f"{name}={value}")]


@pytest.mark.parametrize("kind", ALIKE)
def test_a_first_load_gives_the_clean_table(inlet, tmp_path, kind):
    content, said = ALIKE[kind]
    write(tmp_path / "in.csv", content)
    warnings = inlet("copy", "in.csv", "out").json["warnings"]
    assert delta_rs_rows(tmp_path / "out") == ROWS
    assert said in " ".join(warnings) if said else warnings == []


@pytest.mark.parametrize("given", [{}, {"rescuedDataColumn": "rest"}])
def test_later_files_of_every_kind_join_one_table(inlet, tmp_path, given):
    write(tmp_path / "in/0.csv", CLEAN)
    inlet("copy", "in", "out", "--new-files", *options(**given))
    for kind, (content, _) in ALIKE.items():
        write(tmp_path / f"in/{kind}.csv", content)
    write(tmp_path / "in/capitals.csv", saved(names=[name.upper() for name in NAMES]))
    inlet("copy", "in", "out", "--new-files", *options(**given))
    rows = [row | dict.fromkeys(given.values()) for row in ROWS]
    assert_same_rows(delta_rs_rows(tmp_path / "out"), rows * (len(ALIKE) + 2))


@pytest.mark.parametrize(
    ("known", "doubtful", "option", "value"),
    [
        ("2026-01-01", "01/02/2026", "dateFormat=dd/MM/yyyy", "2026-02-01"),
        ("2026-01-01", "31/01/26", "dateFormat=dd/MM/yy", "2026-01-31"),
        ("1", '"1,234"', "locale=en-US", 1234),
        ("1.5", '"12,5"', "locale=de_DE", 12.5),
        ("1", " 2", "ignoreLeadingWhiteSpace=true", 2),
    ],
)
def test_a_doubtful_value_is_never_guessed(inlet, tmp_path, known, doubtful, option, value):
    name = option.partition("=")[0]
    write(tmp_path / "in.csv", f"id,v\n1,{doubtful}\n")
    assert name in inlet("copy", "in.csv", "new").json["warnings"][0]
    assert delta_rs_rows(tmp_path / "new") == [{"id": 1, "v": doubtful.strip('"')}]
    inlet("copy", "-", "old", stdin=f"id,v\n0,{known}\n")
    assert name in inlet("copy", "in.csv", "old", "--mode", "append", status=1).json["error"]["hint"]
    assert inlet("cat", "in.csv", "--option", option).lines == [{"id": 1, "v": value}]


@pytest.mark.parametrize(
    ("amount", "cause"),
    [("n/a", "nullValue"), ("(7.25)", "minus sign"), ("7.25-", "minus sign"), ("$7", "unit")],
)
def test_a_column_that_one_value_keeps_as_text_is_reported(inlet, amount, cause):
    result = inlet("cat", "-", stdin=CLEAN.replace("7.25", amount))
    assert [row["amount"] for row in result.lines] == ["1234.50", amount, "-1999999.99"]
    assert f"'{amount}'" in result.stderr
    assert cause in result.stderr


def test_the_order_of_dates_is_proved_for_each_column_and_file(inlet, tmp_path):
    write(tmp_path / "in/a.csv", "v,w\n" + "01/02/2026,01/02/2026\n" * 5000 + "13/02/2026,01/02/2026\n")
    write(tmp_path / "in/b.csv", "v,w\n01/02/2026,\n02/13/2026,\n")
    rows = inlet("cat", "in").lines
    assert {row["v"] for row in rows} == {"2026-02-01", "2026-02-13", "2026-01-02"}
    assert {row["w"] for row in rows} == {"01/02/2026", None}


def test_points_among_decimal_commas(inlet):
    assert inlet("cat", "-", stdin="a;b\n1,5;1.234\n").lines == [{"a": 1.5, "b": 1234}]
    assert inlet("cat", "-", stdin="a;b\n1,5;192.168.100.200\n").lines == [{"a": 1.5, "b": "192.168.100.200"}]
    assert "thousands separators in 'b'" in inlet("cat", "-", stdin="a;b\n1,5;1 234\n").stderr
    assert inlet("cat", "-", *options(header="false"), stdin="1,5;2,5\n").lines == [{"_c0": 1.5, "_c1": 2.5}]
    alone = inlet("cat", "-", stdin="a;b\n1;1.234\n")
    assert alone.lines == [{"a": 1, "b": 1.234}]
    assert "locale" in alone.stderr
    late = "a;b\n" + "1,5;x\n" * 300_000 + "1.5;y\n"
    assert inlet("cat", "-", "--limit", 1, stdin=late).lines == [{"a": "1,5", "b": "x"}]


def test_totals_and_units_are_reported(inlet, tmp_path):
    write(tmp_path / "in.csv", CLEAN + "Total,,-1998758.24,,,,\n,,,,,,\n")
    error = inlet("copy", "in.csv", "out", status=1).json["error"]
    assert "line 6: the last row looks like totals" in error["message"]
    assert "skipFooter=1" in error["hint"]
    inlet("copy", "in.csv", "out", *options(skipFooter=1))
    assert delta_rs_rows(tmp_path / "out") == ROWS
    assert len(inlet("cat", "in.csv", *options(skipFooter=0)).lines) == 4
    assert "may hold totals" in inlet("cat", "-", stdin="region,sales\nNorth,1\nTotal,1\n").stderr

    write(tmp_path / "in.csv", f"{HEADER}\n,,EUR,,,,\n{BODY}")
    assert "skipRowsAfterHeader=1" in inlet("cat", "in.csv").stderr
    assert "skipRowsAfterHeader=1" in inlet("copy", "in.csv", "out", "--mode", "append", status=1).stdout
    inlet("copy", "in.csv", "out", "--mode", "overwrite", *options(skipRowsAfterHeader=1))
    assert delta_rs_rows(tmp_path / "out") == ROWS


@pytest.mark.parametrize(
    ("text", "given", "rows"),
    [
        ("a,b\n,\na,b\n", {"detectLayout": "false"}, [{"a": None, "b": None}, {"a": "a", "b": "b"}]),
        ("T,,\na,b,c\n", {"skipRows": 0}, [{"T": "a", "_c1": "b", "_c2": "c"}]),
        ("a;b\n1,5;1.234\n", {"locale": "US"}, [{"a": "1,5", "b": 1.234}]),
        ("a\n13/02/2026\n", {"dateFormat": "MM/dd/yyyy"}, [{"a": "13/02/2026"}]),
        ("sep=;\na;b\n1;2\n", {"sep": ","}, [{"a;b": "1;2"}]),
    ],
)
def test_an_option_beats_detection(inlet, text, given, rows):
    assert inlet("cat", "-", *options(**given), stdin=text).lines == rows


@pytest.mark.parametrize(
    ("text", "encoding"), [("Привет", "cp1251"), ("東京都", "shift_jis"), ("北京", "gbk"), ("서울", "euc-kr")]
)
def test_other_scripts_are_not_taken_for_windows_1252(inlet, tmp_path, text, encoding):
    write(tmp_path / "in.csv", f"id,city\n1,{text}\n".encode(encoding))
    assert "--option encoding" in inlet("cat", "in.csv", status=1).stderr
    assert inlet("cat", "in.csv", *options(encoding=encoding)).lines == [{"id": 1, "city": text}]


@pytest.mark.parametrize(
    ("start", "given"), [(b"", {"encoding": "UTF-8"}), (b"\xef\xbb\xbf", {}), ("Zoë".encode(), {})]
)
def test_a_file_known_to_be_utf8_gets_no_other_encoding(inlet, tmp_path, start, given):
    write(tmp_path / "in.csv", start + b"id,city\n1,Z\xfcrich\n")
    assert "line 2: byte 4 of the row (0xfc)" in inlet("cat", "in.csv", *options(**given), status=1).stderr


def test_a_large_file_gives_one_table_and_report_with_any_threads(inlet, tmp_path):
    lines = [f'{i};{i},50;"a\nb";' for i in range(200_000)]
    lines[50_000:50_000] = ["id;price;note;", ";;;"]
    lines[150_000:150_000] = [";;;", "-1;1.000,00;Zürich;late"]
    text = "\r\n".join(["Prices", "id;price;note;", *lines, "Total;9;;", "Printed today"])
    write(tmp_path / "in.csv", text.encode("cp1252"))
    reports = [
        inlet("copy", "in.csv", f"out{threads}", "--threads", threads, *options(skipFooter=2)).json
        for threads in (1, 8)
    ]
    assert reports[0]["warnings"] == reports[1]["warnings"]
    assert reports[0]["rows_written"] == 200_001
    rows = sorted(delta_rs_rows(tmp_path / "out8"), key=lambda row: row["id"])
    assert rows[0] == {"id": -1, "price": 1000, "note": "Zürich", "_c3": "late"}
    assert [row["price"] for row in rows[1:]] == [i + Decimal("0.5") for i in range(200_000)]


def test_codes_and_huge_integers_lose_nothing(inlet, tmp_path):
    inlet("copy", "-", "new", stdin=f"zip,n\n01234,{2**64}\n")
    assert delta_rs_rows(tmp_path / "new") == [{"zip": "01234", "n": 2**64}]
    inlet("copy", "-", "old", stdin="n\n1\n")
    for value, reason in [("007", "leading zeros"), (2**64, "is not a long")]:
        assert reason in inlet("copy", "-", "old", "--mode", "append", stdin=f"n\n{value}\n", status=1).stdout


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "Europe/Dublin"])
def test_times_are_placed_in_their_zone(inlet, tmp_path, zone):
    times = [
        datetime.fromisoformat(f"{year}-01-01") + timedelta(minutes=30 * step)
        for year in (1975, 2026, 2100)
        for step in range(365 * 48)
    ]
    write(tmp_path / "in.csv", "t\n" + "".join(f"{time}\n" for time in times))
    inlet("copy", "in.csv", "out", *options(timeZone=zone))
    expected = sorted(time.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC) for time in times)
    assert sorted(row["t"] for row in delta_rs_rows(tmp_path / "out")) == expected


def test_limits_give_a_refusal(inlet, tmp_path):
    assert "more than 20480 columns" in inlet("cat", "-", stdin="," * 5_000_000, status=1).stderr
    line = b"x" * (2**20 - 1) + b"\n"
    write(tmp_path / "in.csv.bz2", bz2.compress(line) * 4000)
    with zipfile.ZipFile(tmp_path / "in.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("in.csv", bytes(130 << 20))
    for name in ("in.csv.bz2", "in.zip"):
        assert "1000 times its size" in inlet("copy", name, "out", status=1).stdout


@pytest.mark.parametrize(
    ("text", "given", "rows"),
    [
        ("a\x1fb\x1e1\x1f2\x1e", {"sep": r"\u001f", "lineSep": r"\u001E"}, [[1, 2]]),
        ("a§b\n1§2\n", {"sep": r"\u00a7"}, [[1, 2]]),
        ("a\\ub\n1\\u2\n", {"sep": r"\u"}, [[1, 2]]),
        ("a\tb\nfoo\t1.251\n3,4\t2.501\nbar\t3.125\n", {}, [["foo", 1.251], ["3,4", 2.501], ["bar", 3.125]]),
        ("a;b\nkg;0,1\nx;1.234\n", {"skipRowsAfterHeader": 1}, [["x", 1.234]]),
        ("a,d\nx,01/02/2026\nprinted,12/31/2026\n", {"skipFooter": 1}, [["x", "01/02/2026"]]),
        ("a,d\nx,31/01/2026\nprinted,12/31/2026\n", {"skipFooter": 1}, [["x", "2026-01-31"]]),
        ("m;v\n03.2026;1,5\n", {"locale": "de-DE", "dateFormat": "MM.yyyy"}, [["2026-03-01", 1.5]]),
        ("\n\n1\n\n2\n", {"header": "false"}, [[None], [None], [1], [None], [2]]),
        ("title\n\n1\n", {"header": "false", "skipRows": 1}, [[None], [1]]),
        ("title\n\n1\n", {"header": "false", "skipRows": 1, "sep": ","}, [[None], [1]]),
    ],
)
def test_only_the_rows_and_options_that_count_decide_the_values(inlet, tmp_path, text, given, rows):
    write(tmp_path / "in.csv", text)
    lines = inlet("cat", "in.csv", *options(**given)).lines
    assert [[float(v) if isinstance(v, Decimal) else v for v in line.values()] for line in lines] == rows


def test_a_column_is_read_by_the_pattern_of_its_own_type(inlet, tmp_path):
    write(tmp_path / "in.csv", "a,b,c\n01/02/03,01/02/03,01/02/03\n")
    patterns = options(dateFormat="yy/MM/dd", timestampFormat="dd/MM/yy", timestampNTZFormat="MM/dd/yy")
    inlet("copy", "in.csv", "out", *patterns, *options(schemaHints="a date, b timestamp, c timestamp_ntz"))
    [row] = delta_rs_rows(tmp_path / "out")
    assert [row[name].isoformat()[:10] for name in "abc"] == ["2001-02-03", "2003-02-01", "2003-01-02"]
