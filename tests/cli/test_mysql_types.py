"""Every MySQL and MariaDB type arrives exactly, or is reported."""

import json
from datetime import datetime
from decimal import Decimal

import pytest
from deltalake import DeltaTable

from support.mysql_types import TYPES
from support.rows import assert_same_rows, delta_rs_rows


def create_every_type(database):
    columns = ", ".join(f"c{i} {kind[0]}" for i, kind in enumerate(TYPES))
    low, high = (", ".join(kind[at] for kind in TYPES) for at in (2, 4))
    database.execute(f"""create table t (id int primary key, {columns});
        insert into t values (1, {low}), (2, {high}); insert into t (id) values (3)""")
    rows = [{"id": n} | {f"c{i}": kind[at] for i, kind in enumerate(TYPES)} for n, at in [(1, 3), (2, 5)]]
    return [*rows, dict.fromkeys(rows[0]) | {"id": 3}]


def types_of(table):
    return [field["type"] for field in json.loads(DeltaTable(table).schema().to_json())["fields"]]


@pytest.fixture
def load(inlet, any_mysql, tmp_path):
    def run(*args, name="t"):
        report = inlet(
            "copy", any_mysql.url, name, *(args or ["--table", "t"]), env={"TZ": "Asia/Tokyo"}
        ).json
        return delta_rs_rows(tmp_path / name), report

    return run


def test_every_type_by_every_path(load, any_mysql, tmp_path):
    expected = create_every_type(any_mysql)
    any_mysql.execute("create view v as select * from t")
    paths = {
        "table": ["--table", "t"],
        "view": ["--table", "v"],
        "query": ["--query", "select * from t order by id desc"],
        "union": ["--query", "select * from t where id = 1 union all select * from t where id > 1"],
        "watermark": ["--query", "select * from t", "--watermark", "id"],
    }
    for name, args in paths.items():
        rows, report = load(*args, name=name)
        assert_same_rows(rows, expected)
        assert report["warnings"] == []
    assert types_of(tmp_path / "table") == ["integer", *(kind[1] for kind in TYPES)]


def test_a_server_of_the_same_kind_gets_the_same_columns(inlet, load, any_mysql):
    expected = create_every_type(any_mysql)
    inlet("copy", any_mysql.url, any_mysql.url, "--table", "t", "--to-table", "u")
    assert_same_rows(load("--table", "u")[0], expected)
    before, after = (any_mysql.rows(f"show full columns from {name}") for name in "tu")
    assert [(c["Type"], c["Collation"]) for c in after] == [(c["Type"], c["Collation"]) for c in before]


def test_computed_columns(load, any_mysql):
    any_mysql.execute("create table t (b bit(9), d decimal(5,2)); insert into t values (49, 1.25), (3, 2)")
    query = "select max(b) b, sum(d) s, avg(d) S, count(*) n, null z, 1e0 / 4 f from t"
    assert load("--query", query)[0] == [
        {"b": 49, "s": Decimal("3.25"), "S_2": Decimal("1.625"), "n": 2, "z": None, "f": 0.25}
    ]
    assert load("--query", "select coalesce(b) b from t where d = 1.25", name="u")[0] == [{"b": 49}]
    any_mysql.execute("create table flags (f bit(1)); insert into flags values (0), (1)")
    assert load("--query", "select min(f) a, max(f) b from flags", name="v")[0] == [{"a": False, "b": True}]


def test_lost_mysql_zero_date(inlet, load, any_mysql):
    any_mysql.execute("""set sql_mode = 'ALLOW_INVALID_DATES';
        create table t (d datetime not null, e date, s timestamp null);
        insert into t values ('2010-05-05 01:02:03', '2010-00-05', 0),
            ('0000-00-00 00:00:00', '2010-02-30', null)""")
    rows, report = load()
    nothing = {"e": None, "s": None}
    assert_same_rows(rows, [{"d": datetime(2010, 5, 5, 1, 2, 3)} | nothing, {"d": None} | nothing])
    assert len(report["warnings"]) == 3
    assert all("impossible date" in warning for warning in report["warnings"])
    assert "2 " in report["warnings"][1]
    inlet("copy", any_mysql.url, "strict", "--table", "t", "--strict", status=1)


def test_misread_mysql_tinyint_1(load, any_mysql):
    any_mysql.execute("create table t (v tinyint(1)); insert into t values (0), (1), (5), (-3)")
    assert [repr(row["v"]) for row in load()[0]] == ["0", "1", "5", "-3"]


def test_misread_mysql_unsigned_bigint(load, any_mysql, tmp_path):
    any_mysql.execute("create table t (v bigint unsigned)")
    any_mysql.execute("insert into t values (9007199254740993), (18446744073709551615)")
    assert load()[0] == [{"v": 9007199254740993}, {"v": 18446744073709551615}]
    assert types_of(tmp_path / "t") == ["decimal(20,0)"]


def test_a_surrogate_makes_a_bad_row(inlet, load, any_mysql):
    any_mysql.execute("""create table t (id int primary key, s varchar(5) character set ucs2);
        insert into t values (1, 'a'), (2, _ucs2 x'd800'), (3, 'c')""")
    error = inlet("copy", any_mysql.url, "t", "--table", "t", status=1).json["error"]
    assert "id=2" in error["message"]
    rows, report = load("--table", "t", "--on-bad-row", "quarantine")
    assert ([row["id"] for row in rows], report["rows_rejected"]) == ([1, 3], 1)


def test_a_value_of_several_packets(load, any_mysql):
    rows, _ = load("--query", "select repeat('a', 9000000) a, repeat('b', 9000000) b")
    assert rows == [{"a": "a" * 9_000_000, "b": "b" * 9_000_000}]
