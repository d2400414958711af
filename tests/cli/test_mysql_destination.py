"""What is particular to MySQL and MariaDB as destinations; tests/conformance has the rest."""

from contextlib import suppress

import pymysql
import pytest

from support.rows import assert_same_rows, json_lines
from support.runner import wait_until
from support.sources import numbers


@pytest.fixture
def load(inlet, any_mysql, tmp_path):
    def run(rows, *options, status=0):
        (tmp_path / "in.jsonl").write_text(json_lines(rows))
        return inlet("copy", "in.jsonl", any_mysql.url, "--to-table", "t", *options, status=status).json

    return run


def test_values_that_the_server_would_change_are_bad_rows(load, any_mysql):
    cases = {
        "tinyint unsigned": (255, -1),
        "mediumint": (-8388608, 8388608),
        "boolean": (True, None),
        "bit(3)": (7, 8),
        "year": (1901, 70),
        "double(5,1)": (1.5, 1.25),
        "datetime": ("2026-01-01 00:00:01", "2026-01-01 00:00:00.5"),
        "timestamp null": ("2026-01-01 00:00:00Z", "2040-01-01 00:00:00Z"),
        "time(1)": ("-100:00:00.5", "10:00:00.55"),
        "char(3)": ("a", "a "),
        "varchar(2)": ("éé", "ab "),
        "tinytext": ("é" * 127, "é" * 128),
        "text character set utf8mb3": ("é", "😀"),
        r"enum('it''s', 'a\\b')": ("a\\b", "IT'S"),
        "set('a', 'b')": ("a,b", "b,a"),
    }
    any_mysql.execute(f"create table t ({', '.join(f'c{i} {kind}' for i, kind in enumerate(cases))})")
    good = {f"c{i}": values[0] for i, values in enumerate(cases.values())}
    bad = [good | {f"c{i}": values[1]} for i, values in enumerate(cases.values()) if values[1]]
    load([good], "--mode", "append")
    report = load(bad, "--mode", "append", "--on-bad-row", "quarantine")
    assert (report["rows_written"], report["rows_rejected"]) == (0, len(bad))
    assert any_mysql.rows("select c2, c13 from t") == [{"c2": 1, "c13": "a\\b"}]


@pytest.mark.parametrize(("kind", "value"), [("text character set latin1", "日"), ("decimal(50,1)", "0.25")])
def test_the_servers_own_complaint_commits_nothing(load, any_mysql, kind, value):
    any_mysql.execute(f"create table t (v {kind})")
    assert load([{"v": "1"}, {"v": value}], "--mode", "append", status=1)["error"]["kind"] == "destination"
    assert any_mysql.rows("select * from t") == []


@pytest.mark.parametrize("table", [None, "create table t (k text collate utf8mb4_general_ci, v int)"])
def test_keys_are_matched_by_their_bytes(load, any_mysql, table):
    keys = ["a", "A", "a ", "á"] + (["x" * 2000 + "1", "x" * 2000 + "2"] if table else [])
    if table:
        any_mysql.execute(table)
    rows = [{"k": key, "v": 1} for key in keys]
    load(rows[:-1], "--mode", "upsert", "--key", "k")
    rows[1]["v"] = 2
    load([rows[1], rows[-1]], "--mode", "upsert", "--key", "k")
    assert_same_rows(any_mysql.rows("select * from t"), rows)


def test_a_key_too_long_for_innodb(load, any_mysql):
    key = dict.fromkeys("abcde", "x")
    for value in (1, 2):
        load([key | {"v": value}], "--mode", "upsert", *(f"--key={name}" for name in key))
    assert any_mysql.rows("select * from t") == [key | {"v": 2}]


@pytest.mark.parametrize("table", ["table t (v int) engine = MyISAM", "view t as select 1 as v"])
def test_only_innodb_tables_are_loaded(load, any_mysql, table):
    any_mysql.execute(f"create {table}")
    assert load([{"v": 2}], "--mode", "append", status=1)["error"]["kind"] == "destination"
    assert any_mysql.rows("select * from t where v = 2") == []


def test_the_documented_rights_load_many_statements(inlet, any_mysql, shop):
    shop.execute(f"create table t as select n, hex(zeroblob(50)) as v from {numbers(0, 9999)}")
    any_mysql.execute("create table t (n int auto_increment primary key, two int as (2))")
    rights = "select, insert, update, delete, create, alter, drop, create temporary tables"
    url = any_mysql.create_user("loader", rights).url
    for mode in (["append"], ["upsert", "--key", "n"]):
        inlet("copy", shop.url, url, "--table", "t", "--mode", *mode)
    assert any_mysql.rows("select count(v) n, min(n) low, max(n * two) high from t") == [
        {"n": 10_000, "low": 0, "high": 19_998}
    ]


def test_a_row_beyond_the_packet_limit(inlet, mariadb, shop):
    shop.execute("create table t as select zeroblob(9000000) as v")
    error = inlet("copy", shop.url, mariadb.url, "--table", "t", status=1).json["error"]
    assert "max_allowed_packet" in error["message"]


def test_a_kill_between_the_commit_and_the_rename_is_finished_by_the_next_run(inlet, any_mysql, tmp_path):
    def renames():
        return any_mysql.rows("select id from information_schema.processlist where info like 'RENAME%'")

    any_mysql.execute("create table t (old integer)")
    any_mysql.execute("insert into t values (1)")
    (tmp_path / "in.csv").write_text("id\n1\n2\n")
    with any_mysql.connect(autocommit=False) as reader, reader.cursor() as cursor:
        # A reader's open transaction holds up the rename.
        cursor.execute("select * from t")
        run = inlet.start("copy", "in.csv", any_mysql.url, "--to-table", "t", "--mode", "overwrite")
        wait_until(renames)
        run.kill()
        for rename in renames():
            with suppress(pymysql.OperationalError):
                any_mysql.execute(f"kill {rename['id']}")
        wait_until(lambda: not renames())
    assert any_mysql.rows("select * from t") == [{"old": 1}]

    (tmp_path / "more.csv").write_text("id\n3\n")
    inlet("copy", "more.csv", any_mysql.url, "--to-table", "t", "--mode", "append")
    assert any_mysql.rows("select * from t order by 1") == [{"id": 1}, {"id": 2}, {"id": 3}]
    assert {name for row in any_mysql.rows("show tables") for name in row.values()} == {
        "t",
        "_inlet_positions",
    }


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ("create table child (f bigint, foreign key (f) references t (id))", "the foreign key of 'child'"),
        ("alter table t add constraint once unique (old)", "the constraint 'once'"),
        ("create trigger more before insert on t for each row set new.old = 1", "the trigger 'more'"),
    ],
)
def test_a_table_is_not_made_again_without_its_rules(load, any_mysql, rule, said):
    any_mysql.execute(f"create table t (id bigint primary key, old int); insert into t values (1, 1); {rule}")
    assert said in load([{"id": 2}], "--mode", "overwrite", status=1)["error"]["message"]
    assert any_mysql.rows("select id from t") == [{"id": 1}]
    load([{"id": 2}], "--mode", "overwrite", "--to-option", "keepColumns=true")
    assert any_mysql.rows("select id from t") == [{"id": 2}]


def test_a_table_that_is_made_again_keeps_its_primary_key(load, any_mysql):
    any_mysql.execute("create table t (id int primary key, n bigint, old int, key by_n (n))")
    error = load([{"id": "a", "n": 1}], "--mode", "overwrite", status=1)["error"]
    assert "would lose its primary key" in error["message"]
    [warning] = load([{"id": 1, "n": 1}], "--mode", "overwrite")["warnings"]
    assert "without its index 'by_n'" in warning
    assert "Duplicate" in load([{"id": 1, "n": 2}], "--mode", "append", status=1)["error"]["message"]
    assert any_mysql.rows("select * from t") == [{"id": 1, "n": 1}]
