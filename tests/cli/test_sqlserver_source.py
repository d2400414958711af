"""Reading SQL Server: types, discovery, queries, parallel reads and watermarks."""

import json
import re
from datetime import time
from uuid import UUID

import pytest

from support.rows import assert_same_rows, delta_rs_query, delta_rs_rows
from support.sqlserver_values import SENT, create_table

# Those that the server is asked to convert.
CONVERTED = {
    "sql_variant": {
        "7": "7",
        "N'é'": "é",
        "CAST(1.2345 AS money)": "1.2345",
        "CAST(1e-1 AS float)": "1.0000000000000001e-001",
        "0x01FF": "0x01FF",
        "CAST('2024-04-04T04:04:04.003' AS datetime)": "2024-04-04 04:04:04.003",
    },
    "hierarchyid": {"'/1/2.5/'": "/1/2.5/"},
    "geography": {(point := "0xE6100000010C" + "00" * 16): bytes.fromhex(point[2:])},
    "varchar(2)": {"CAST(0xC381 AS varchar(2))": "Ã\x81"},
    "time(7)": {"'01:02:03.1234567'": "01:02:03.1234567"},
    "nvarchar(max)": {"REPLICATE(CAST(N'é😀' AS nvarchar(max)), 1000000)": "é😀" * 1_000_000},
}


def batches_with(sqlserver, text):
    return [batch for batch in sqlserver.double.instance.batches if text in batch]


@pytest.mark.parametrize("location", ["url", "odbc_url"])
def test_every_type_arrives_exactly(inlet, sqlserver, tmp_path, location):
    rows = create_table(sqlserver, "t", SENT | CONVERTED)
    inlet("copy", getattr(sqlserver, location), "t", "--table", "t", "--strict")
    expected = [
        {name: str(v) if isinstance(v, UUID | time) else v for name, v in row.items()} for row in rows
    ]
    for found, row in zip(
        sorted(delta_rs_rows(tmp_path / "t"), key=lambda row: row["id"]), expected, strict=True
    ):
        assert found == row


def test_text_that_is_not_unicode_is_a_bad_row(inlet, sqlserver, tmp_path):
    sqlserver.skip_on_babelfish("text that is not Unicode")
    sqlserver.execute(
        "CREATE TABLE t (id int PRIMARY KEY, v nvarchar(9)); INSERT INTO t VALUES (1, N'a'), (2,"
        " NCHAR(55357) + N'b')"
    )
    error = inlet("copy", sqlserver.url, "t", "--table", "t", status=1).json["error"]
    assert (error["kind"], "id=2" in error["message"]) == ("data", True)
    assert (
        inlet("copy", sqlserver.url, "t", "--table", "t", "--on-bad-row", "quarantine").json["rows_rejected"]
        == 1
    )
    sqlserver.execute("UPDATE t SET v = N'b' + NCHAR(55357) WHERE id = 2")
    assert "surrogate" in inlet("copy", sqlserver.url, "u", "--table", "t", status=1).json["error"]["message"]


def test_names_stay_data_and_the_server_s_own_tables_are_left_out(inlet, sqlserver):
    sqlserver.skip_on_babelfish("bracket in a name")
    sqlserver.execute("CREATE SCHEMA Sales")
    sqlserver.execute(
        "CREATE TABLE Sales.[Order]]s] ([it's] int PRIMARY KEY); INSERT INTO Sales.[Order]]s] VALUES (1)"
    )
    sqlserver.capture("Order]s", "Sales", "orders")
    assert inlet("copy", sqlserver.url, "out/").json["task"] == f"{sqlserver.name}/Sales.Order]s"


def test_tables_views_and_queries_are_found(inlet, sqlserver):
    sqlserver.execute("CREATE SCHEMA sales")
    sqlserver.execute(
        "CREATE TABLE sales.orders (b int, a int, v varchar(5), PRIMARY KEY (a, b));"
        "INSERT INTO sales.orders VALUES (1, 1, 'x'), (2, 1, 'y')"
    )
    sqlserver.execute("CREATE VIEW firsts AS SELECT b, v FROM sales.orders WHERE b = 1")
    report = inlet("copy", sqlserver.url, "out/", "--table", "SALES.*", "--mode", "upsert").json
    assert (report["task"], report["rows_written"]) == (f"{sqlserver.name}/sales.orders", 2)
    assert inlet("cat", sqlserver.url, "--table", "FIRSTS").lines == [{"b": 1, "v": "x"}]
    assert "firsts" in inlet("cat", sqlserver.url, "--table", "first", status=1).stderr
    for query, rows in {
        "SELECT b FROM firsts; -- done": [{"b": 1}],
        "SELECT v FROM sales.orders ORDER BY b DESC": [{"v": "y"}, {"v": "x"}],
    }.items():
        assert inlet("cat", sqlserver.url, "--query", query).lines == rows
    assert "nope" in inlet("cat", sqlserver.url, "--query", "SELECT nope FROM firsts", status=1).stderr
    ordered = [
        "copy",
        sqlserver.url,
        "q",
        "--query",
        "SELECT b FROM sales.orders ORDER BY b",
        "--watermark",
        "b",
    ]
    assert [inlet(*ordered).json["rows_written"] for _ in range(2)] == [2, 0]


def test_a_task_s_database_serves_a_driver_s_string_that_names_none(inlet, sqlserver, tmp_path):
    sqlserver.execute("CREATE TABLE t (id int); INSERT INTO t VALUES (1)")
    inlet("connections", "add", "db", sqlserver.odbc_url.replace(f"Database={sqlserver.name};", ""))
    task = inlet("copy", "@db", "t", "--query", "SELECT id FROM t", "--plan").json
    task["source"]["database"] = sqlserver.name
    (tmp_path / "job").write_text(json.dumps(task) + "\n")
    assert inlet("run", "job").json["rows_written"] == 1


def test_a_query_may_repeat_a_name_or_start_with_with(inlet, sqlserver):
    sqlserver.skip_on_babelfish("way to describe such a query")
    for query in ["SELECT 1 AS b, 2 AS b, 3", "WITH f AS (SELECT 1 AS b) SELECT b, 2 AS b, 3 FROM f"]:
        assert inlet("cat", sqlserver.url, "--query", query).lines == [{"b": 1, "b_2": 2, "_c2": 3}]


def load_in_parts(inlet, sqlserver, table, total, *options):
    """Gives the number of statements that read the rows, if the server is the double."""
    if sqlserver.server:
        sqlserver.double.instance.batches.clear()
    inlet("copy", sqlserver.url, table, "--table", table, "--mode", "overwrite", "--threads", 2, *options)
    found = delta_rs_query(inlet.folder / table, "select count(*) n, count(distinct id) ids from t")
    assert found == [{"n": total, "ids": total}]
    return sqlserver.server and len(batches_with(sqlserver, "SELECT [id]"))


def test_a_memory_optimized_table_is_read_where_snapshots_are_allowed(inlet, sqlserver):
    assert sqlserver.double
    sqlserver.allow_snapshots()
    sqlserver.execute(
        "CREATE TABLE t (id int PRIMARY KEY NONCLUSTERED) WITH (MEMORY_OPTIMIZED = ON);"
        " INSERT INTO t VALUES (1)"
    )
    assert inlet("cat", sqlserver.url, "--table", "t").lines == [{"id": 1}]


@pytest.mark.parametrize("kind", ["date", "datetime", "datetimeoffset"])
def test_a_table_is_divided_by_a_chosen_column(inlet, sqlserver, kind):
    sqlserver.execute(
        f"CREATE TABLE t (id int, day {kind});"
        "INSERT INTO t VALUES (1, '2020-01-01'), (2, NULL), (3, '2024-01-01'), (4, '2030-01-01')"
    )
    for bounds in [[], ["--option", "upperBound=2025-01-01"]]:
        assert load_in_parts(inlet, sqlserver, "t", 4, "--option", "partitionColumn=day", *bounds) in (
            None,
            2,
        )


def test_a_large_table_is_read_in_parts(inlet, sqlserver):
    sqlserver.skip_on_babelfish("partitions")
    sqlserver.execute(
        "CREATE PARTITION FUNCTION thirds (int) AS RANGE RIGHT FOR VALUES (100, 30000);"
        "CREATE PARTITION SCHEME spread AS PARTITION thirds ALL TO ([PRIMARY]);"
        "CREATE TABLE parted (id int) ON spread (id); CREATE TABLE keyed (id int PRIMARY KEY);"
        "INSERT INTO keyed SELECT value FROM GENERATE_SERIES(1, 50000); INSERT INTO parted SELECT id"
        " FROM keyed"
    )
    assert load_in_parts(inlet, sqlserver, "keyed", 50_000) in (None, 16)
    # Without a key or a snapshot, a row that moved between partitions could come twice.
    sqlserver.allow_snapshots()
    assert load_in_parts(inlet, sqlserver, "parted", 50_000) in (None, 3)
    if sqlserver.server:
        # A replica ignores the lock that gives the readers one moment.
        database = sqlserver.double.instance.databases[sqlserver.name]
        database.is_replica = True
        assert load_in_parts(inlet, sqlserver, "parted", 50_000) == 1
        database.is_replica = False
    # A writer keeps the readers from starting at one moment.
    sqlserver.connect().cursor().execute("BEGIN TRANSACTION; INSERT INTO keyed VALUES (0)")
    assert load_in_parts(inlet, sqlserver, "keyed", 50_000) in (None, 1)


@pytest.mark.parametrize(
    ("kind", "values", "position"),
    [
        (
            "datetime2(7)",
            ["2024-04-04 04:04:04.1234567", "2024-04-04 04:04:04.1234568"],
            "2024-04-04 04:04:04.1234568",
        ),
        (
            "datetime2(6)",
            ["2024-04-04 04:04:04.000001", "2024-04-04 04:04:04.000002"],
            "2024-04-04 04:04:04.000002",
        ),
        ("datetime", ["2024-04-04T04:04:04.003", "2024-04-04T04:04:04.007"], "2024-04-04 04:04:04.007000"),
        (
            "datetimeoffset",
            ["2024-04-04 04:00:00.0000001 +02:00", "2024-04-04 02:00:00.0000002 +00:00"],
            "2024-04-04 02:00:00.0000002Z",
        ),
        ("date", ["2024-04-04", "2024-04-05"], "2024-04-05"),
        ("decimal(9,2)", ["-1.50", "1.25"], "1.25"),
        ("varchar(9) COLLATE Latin1_General_CI_AS", ["a", "B"], "B"),
    ],
    ids=lambda value: value.split("(")[0] if isinstance(value, str) else "",
)
def test_a_watermark_keeps_every_digit(inlet, sqlserver, tmp_path, kind, values, position):
    if re.search(r"\.\d{7}", position):
        sqlserver.skip_on_babelfish("seventh digit")
    sqlserver.execute(f"CREATE TABLE t (id int, u {kind}); INSERT INTO t VALUES (1, '{values[0]}')")
    command = ["copy", sqlserver.url, "t", "--table", "t", "--watermark", "u"]
    assert [inlet(*command).json["rows_written"] for _ in range(3)] == [1, 0, 0]
    sqlserver.execute(f"INSERT INTO t VALUES (2, '{values[0]}'), (3, '{values[1]}')")
    assert inlet(*command).json["position"] == position
    assert inlet(*command).json["status"] == "unchanged"
    assert_same_rows([row["id"] for row in delta_rs_rows(tmp_path / "t")], [1, 2, 3])


def test_a_rowversion_stops_below_open_transactions(inlet, sqlserver, tmp_path):
    sqlserver.skip_on_babelfish("MIN_ACTIVE_ROWVERSION")
    sqlserver.execute("CREATE TABLE t (id int PRIMARY KEY, n int, v rowversion); CREATE INDEX by_v ON t (v)")
    sqlserver.allow_snapshots()
    sqlserver.execute("INSERT INTO t (id) VALUES (1), (2), (3)")
    inlet("connections", "add", "db", sqlserver.url)
    command = ["copy", "@db", "t", "--table", "t", "--watermark", "v", "--key", "id", "--commit-rows", 2]
    slow = sqlserver.connect().cursor()
    # The double has one writer at a time, so there the row's version is drawn now, and the row comes later.
    early, late = "INSERT INTO t (id) VALUES (4)", "COMMIT"
    early, late = (
        ("EXEC sp_double_draw_rowversion", f"{early}; {late}") if sqlserver.server else (early, late)
    )
    slow.execute(f"BEGIN TRANSACTION; {early}")
    sqlserver.execute("INSERT INTO t (id) VALUES (5)")
    report = inlet(*command).json
    third = sqlserver.rows("SELECT v FROM t WHERE id = 3")[0]["v"]
    assert (report["rows_written"], report["position"]) == (3, "0x" + third.hex().upper())
    slow.execute(late)
    sqlserver.execute("UPDATE t SET n = 1 WHERE id = 1")
    assert inlet(*command).json["rows_written"] == 3
    assert_same_rows(delta_rs_rows(tmp_path / "t"), sqlserver.rows("SELECT * FROM t"))
    (tmp_path / "job").write_text(inlet(*command[:-2], "--plan").stdout)
    inlet("watermark", "set", "job", "--table", "t", int.from_bytes(third))
    assert inlet(*command).json["rows_written"] == 3
    assert "misses no late commit" in inlet(*command, "--lookback", "5", status=1).stderr


def test_a_replica_takes_no_rowversion_watermark(inlet, sqlserver):
    database = sqlserver.double.instance.databases[sqlserver.name]
    sqlserver.execute("CREATE TABLE t (id int, v rowversion); INSERT INTO t (id) VALUES (1)")
    database.is_replica = True
    command = ["copy", sqlserver.url, "t", "--table", "t", "--watermark"]
    assert "primary" in inlet(*command, "v", status=1).json["error"]["hint"]
    assert inlet(*command, "id").json["rows_written"] == 1


def test_a_table_is_adopted_at_its_highest_rowversion(inlet, sqlserver, tmp_path):
    sqlserver.skip_on_babelfish("MIN_ACTIVE_ROWVERSION")
    sqlserver.execute("CREATE TABLE t (id int, v rowversion); INSERT INTO t (id) VALUES (1), (2)")
    command = ["copy", sqlserver.url, "t", "--table", "t"]
    inlet(*command)
    sqlserver.execute("INSERT INTO t (id) VALUES (3)")
    assert inlet(*command, "--watermark", "v", "--adopt").json["rows_written"] == 1
    assert_same_rows(delta_rs_rows(tmp_path / "t"), sqlserver.rows("SELECT * FROM t"))
