"""Loading SQL Server: types, bulk copy and its fallback, identity columns, staging and scripts."""

import pytest

from support.rows import assert_same_rows, json_lines
from support.sqlserver_values import SENT, create_table

COLUMNS = (
    "SELECT name, TYPE_NAME(system_type_id) AS type, max_length, precision, scale, collation_name"
    " FROM sys.columns WHERE object_id = OBJECT_ID(%s) ORDER BY column_id"
)
# Enough that they go by bulk copy.
MANY = range(1, 3001)


def load(inlet, sqlserver, rows, *options, status=0):
    (inlet.folder / "in.jsonl").write_text(json_lines(rows))
    return inlet("copy", "in.jsonl", sqlserver.url, "--to-table", "t", *options, status=status).json


@pytest.mark.parametrize("way", ["bulk", "refused", "turned off"])
def test_a_table_is_copied_with_its_types(inlet, sqlserver, monkeypatch, way):
    create_table(sqlserver, "origin", SENT)
    if way == "refused":
        monkeypatch.setattr(sqlserver.double.instance, "refuses_bulk", True)
    options = ["--to-option", "bulkCopy=false"] if way == "turned off" else []
    command = ["copy", sqlserver.url, sqlserver.url, "--table", "origin", "--strict", *options]
    # The second history load compares every type with itself.
    for mode in ["append", "scd2", "scd2"]:
        inlet(*command, "--to-table", mode, "--mode", mode)
    assert sqlserver.rows("SELECT COUNT(*) AS n FROM scd2") == sqlserver.rows(
        "SELECT COUNT(*) AS n FROM origin"
    )
    assert sqlserver.rows("SELECT * FROM append ORDER BY id") == sqlserver.rows(
        "SELECT * FROM origin ORDER BY id"
    )
    pairs = zip(sqlserver.rows(COLUMNS, ("origin",)), sqlserver.rows(COLUMNS, ("append",)), strict=True)
    assert {old["type"]: new["type"] for old, new in pairs if old != new} == {
        "text": "varchar",
        "ntext": "nvarchar",
        "image": "varbinary",
    }


def test_plain_rows_go_straight_in_by_bulk_copy(inlet, sqlserver):
    batches = sqlserver.double.instance.batches
    sqlserver.execute("CREATE TABLE t (id int, note nvarchar(9) DEFAULT N'unset')")
    rows = [{"id": n, "note": [None, "", "é😀", "a\\\nb"][n % 4]} for n in MANY]
    load(inlet, sqlserver, rows, "--mode", "append")
    load(inlet, sqlserver, rows[:4], "--mode", "append")
    assert any(batch.startswith("insert bulk [dbo].[t] ") for batch in batches)
    assert_same_rows(sqlserver.rows("SELECT * FROM t"), rows + rows[:4])


def test_identity_computed_and_rowversion_columns(inlet, sqlserver):
    sqlserver.execute(
        "CREATE TABLE t (id int IDENTITY PRIMARY KEY, code int, twice AS code * 2, v rowversion)"
    )
    report = load(inlet, sqlserver, [{"id": n + 10, "code": n, "twice": 0} for n in MANY], "--mode", "append")
    assert "computes column 'twice'" in report["warnings"][0]
    load(inlet, sqlserver, [{"code": -1}], "--mode", "append")
    load(inlet, sqlserver, [{"id": 11, "code": -2}, {"id": 5, "code": -3}], "--key", "id")
    # A row keeps the identity that it has.
    load(inlet, sqlserver, [{"id": 7, "code": -3}, {"id": 8, "code": -4}], "--key", "code")
    found = sqlserver.rows("SELECT id, twice FROM t WHERE code < 0 ORDER BY code DESC")
    assert [tuple(row.values()) for row in found] == [(3011, -2), (11, -4), (5, -6), (8, -8)]


def test_values_that_a_column_would_change_are_set_aside(inlet, sqlserver):
    kinds = {
        "varchar(3) COLLATE Latin1_General_CI_AS": ("€é", ["Ā", "abcd"]),
        "varchar(3) COLLATE Japanese_CI_AS": ("日a", ["日本"]),
        "nvarchar(3)": ("a😀", ["😀😀"]),
        "tinyint": (255, [-1, 256]),
        "smallmoney": ("214748.3647", ["214748.3648"]),
        "datetime": ("2024-01-01 00:00:00.007", ["2024-01-01 00:00:00.001", "1752-12-31 00:00:00"]),
        "smalldatetime": ("2079-06-06 23:59:00", ["2079-06-07 00:00:00", "2024-01-01 00:00:30"]),
        "time(1)": ("10:00:00.5", ["10:00:00.55", "noon"]),
        "uniqueidentifier": (
            "00112233-4455-6677-8899-aabbccddeeff",
            ["00112233-4455-6677-8899-aabbccddeeff0"],
        ),
    }
    sqlserver.execute(f"CREATE TABLE t ({', '.join(f'c{n} {kind}' for n, kind in enumerate(kinds))})")
    good = {f"c{n}": value for n, (value, _) in enumerate(kinds.values())}
    bad = [good | {f"c{n}": value} for n, (_, values) in enumerate(kinds.values()) for value in values]
    report = load(inlet, sqlserver, [good, *bad], "--mode", "append", "--on-bad-row", "quarantine")
    assert (report["rows_written"], report["rows_rejected"]) == (1, len(bad))
    [row] = sqlserver.rows("SELECT * FROM t")
    assert (row["c0"], row["c1"], row["c5"].microsecond) == ("€é", "日a", 7000)


@pytest.mark.parametrize("location", ["url", "odbc_url"])
def test_rows_that_an_index_would_ignore_fail_the_load(inlet, sqlserver, location):
    sqlserver.skip_on_babelfish("IGNORE_DUP_KEY")
    sqlserver.execute(
        "CREATE TABLE t (id int PRIMARY KEY WITH (IGNORE_DUP_KEY = ON), n int); INSERT INTO t VALUES (1, 0);"
        "CREATE TABLE numbered (id int IDENTITY PRIMARY KEY WITH (IGNORE_DUP_KEY = ON), n int);"
        "INSERT INTO numbered (n) VALUES (0)"
    )
    # By INSERT, by a merge, by bulk copy, and by bulk copy through a temporary table.
    for table, count, way in [
        ("t", 2, "--mode=append"),
        ("t", 2, "--key=n"),
        ("t", len(MANY), "--mode=append"),
        ("numbered", len(MANY), "--mode=append"),
    ]:
        (inlet.folder / "in.csv").write_text("id,n\n" + "".join(f"{n},{n}\n" for n in MANY[:count]))
        report = inlet(
            "copy", "in.csv", getattr(sqlserver, location), "--to-table", table, way, status=1
        ).json
        assert "IGNORE_DUP_KEY" in report["error"]["hint"]
        assert sqlserver.rows(f"SELECT * FROM {table}") == [{"id": 1, "n": 0}]


def test_an_interim_schema_and_a_script(inlet, sqlserver):
    sqlserver.execute("CREATE SCHEMA interim")
    sqlserver.execute(
        "CREATE TABLE t (id varchar(max) COLLATE Latin1_General_CI_AS, n int); INSERT INTO t VALUES"
        " ('a', 1), ('b', 1)"
    )
    # Its ROWCOUNT must not reach the load's own statements.
    script = "preCopyScript=DECLARE @gone varchar(9) = 'b'; SET ROWCOUNT 1; DELETE FROM t WHERE id = @gone"
    rows = [{"id": "a", "n": 2}, {"id": "A", "n": 3}, {"id": "a ", "n": 4}]
    load(inlet, sqlserver, rows, "--key", "id", "--to-option", "stagingSchema=interim", "--to-option", script)
    assert_same_rows(sqlserver.rows("SELECT * FROM t"), rows)
    assert {row["name"] for row in sqlserver.rows("SELECT name FROM sys.tables")} == {"t", "_inlet_positions"}


def test_constraints_hold_and_an_overwrite_keeps_the_table(inlet, sqlserver):
    sqlserver.execute(
        "CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);"
        "CREATE TABLE t (id bigint, parent int REFERENCES parent ON DELETE CASCADE); INSERT INTO t"
        " VALUES (0, 1)"
    )
    error = load(inlet, sqlserver, [{"id": n, "parent": n} for n in MANY], "--mode", "append", status=1)[
        "error"
    ]
    assert "error 547" in error["message"]
    (inlet.folder / "in.csv").write_text("id\n2\n")
    command = ["copy", "in.csv", sqlserver.url, "--to-table", "parent", "--mode", "overwrite"]
    assert "foreign key" in inlet(*command, status=1).json["error"]["message"]
    identity = "SELECT OBJECT_ID('t') AS id"
    before = sqlserver.rows(identity)
    load(
        inlet,
        sqlserver,
        [{"id": "one", "parent": 1, "more": 2}],
        "--mode",
        "overwrite",
        "--to-option",
        "keepColumns=false",
    )
    assert (sqlserver.rows("SELECT * FROM t"), sqlserver.rows(identity)) == (
        [{"id": "one", "parent": 1, "more": 2}],
        before,
    )
