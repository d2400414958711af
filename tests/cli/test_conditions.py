"""Filters, conditions for deletes, hard deletes and excluded columns."""

import json
import random
from datetime import date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest
from pyarrow import parquet

from support.environment import seeds
from support.rows import assert_same_rows, delta_commits, delta_rs_rows
from support.sources import numbers

# For each family of columns that can be compared: the columns with their values, and literals.
FAMILIES = [
    (
        {
            "tiny": (pa.int8(), [-128, -1, 0, 1, 2, 127]),
            "big": (pa.int64(), [-(2**63), -1, 1, 2, 2**53 + 1, 2**63 - 1]),
            "money": (pa.decimal128(9, 2), [Decimal(text) for text in ("-1.5", "0", "1", "1.5", "1.51")]),
            "wide": (pa.decimal128(30, 9), [Decimal(text) for text in ("-1", "1.000000001", "1.5", "1e20")]),
        },
        ["-1", "0", "1", "1.5", "1.505", "-1.5", "2", "1000", str(2**53), str(2**63), "1.000000001"],
    ),
    (
        {"real": (pa.float64(), [-0.0, 0.1, 1.5, float("nan"), float("inf")])},
        ["0", "0.1", "1.5", "1e300", "'NaN'"],
    ),
    (
        {
            name: (pa.string(), ["", "a", "A", "ab", "aab", "a%", "it's", "é", "aéb", "a_b"])
            for name in ("s", "two words")
        },
        ["''", "'a'", "'ab'", "'it''s'", "'é'", "'z'"],
    ),
    (
        {
            "day": (pa.date32(), [date(1969, 12, 31), date(2026, 3, 1), date(2026, 3, 2)]),
            "moment": (pa.timestamp("us"), [datetime(2026, 3, 1), datetime(2026, 3, 1, 0, 0, 0, 1)]),
        },
        ["DATE '2026-03-01'", "TIMESTAMP '2026-03-01 00:00:00.000001'", "TIMESTAMP '1969-12-31 12:00:00'"],
    ),
    ({"flag": (pa.bool_(), [True, False])}, ["TRUE", "false"]),
]
PATTERNS = ["%", "_", "a%", "%b", "a_b", "%a%b", "a!%", "%!_%", "__", "", "%_%_"]


def random_condition(chance, depth=0):
    if depth < 3 and chance.random() < 0.55:
        left, right = (random_condition(chance, depth + 1) for _ in range(2))
        return chance.choice(
            [f"{left} AND {right}", f"{left} or {right}", f"({left} OR {right})", f"NOT {left}"]
        )
    columns, literals = chance.choice(FAMILIES)
    names = [f"`{name}`" for name in columns]
    column, no = chance.choice(names), chance.choice(["", "NOT "])
    one, two = chance.choices([*names, *literals, "NULL"], k=2)
    sign = chance.choice(["=", "==", "<>", "!=", "<", "<=", ">", ">=", "<=>"])
    forms = [f"{column} {sign} {one}", f"{one} {sign} {column}", f"{column} IS {no}NULL"]
    forms += [f"{column} {no}IN ({one}, {two})", f"{column} {no}BETWEEN {one} AND {two}"]
    if "s" in columns:
        forms += [f"{column} {no}LIKE '{chance.choice(PATTERNS)}' ESCAPE '!'"] * 4
    return chance.choice(forms + [column] * 3 * ("flag" in columns))


def filtered(inlet, conditions):
    """The ids of the rows of in.parquet that each condition takes."""
    tasks = [
        {
            "source": {"location": "in.parquet"},
            "destination": {"location": f"{number}/ids.csv"},
            "read": {"filter": condition},
            "columns": [{"from": "id"}],
        }
        for number, condition in enumerate(conditions)
    ]
    inlet("run", "-", stdin="".join(map(json.dumps, tasks)))
    files = (inlet.folder / f"{number}/ids.csv" for number in range(len(tasks)))
    return [sorted(map(int, file.read_text().split()[1:])) for file in files]


@seeds(sample=1, full=30)
def test_conditions_agree_with_duckdb(inlet, tmp_path, seed):
    chance = random.Random(seed)
    data = {"id": pa.array(range(300))}
    for columns, _ in FAMILIES:
        for name, (kind, values) in columns.items():
            data[name] = pa.array(chance.choices([*values, None], k=300), kind)
    parquet.write_table(pa.table(data), tmp_path / "in.parquet")
    engine = duckdb.connect()
    engine.execute("create table t as from read_parquet(?)", [str(tmp_path / "in.parquet")])
    conditions = [random_condition(chance) for _ in range(150)]
    for condition, ids in zip(conditions, filtered(inlet, conditions), strict=True):
        same = condition.replace("`", '"').replace("<=>", "IS NOT DISTINCT FROM")
        assert ids == [id for (id,) in engine.sql(f"select id from t where {same} order by 1").fetchall()], (
            condition
        )


def test_literals_take_the_type_of_their_column(inlet, tmp_path):
    data = {
        "id": [0, 1],
        "single": pa.array([0.1, 0.2], pa.float32()),
        "instant": pa.array([datetime(2026, 3, 1, 8), datetime(2026, 3, 1, 10)], pa.timestamp("us", "UTC")),
        "text": ["9", "10"],
        "date": ["2026-03-01", None],
        "odd`name": ["a\\b\n", "5%"],
        "list": [[1], None],
        "wide": pa.array([10**37, -(10**37)], pa.decimal128(38, 0)),
    }
    parquet.write_table(pa.table(data), tmp_path / "in.parquet")
    expected = {
        "single = 0.1": [0],
        "instant = TIMESTAMP '2026-03-01 10:00:00+02:00'": [0],
        "instant > '2026-03-01 09:00'": [1],
        "text > 9.5": [1],
        'text > "10"': [0],
        "date = date '2026-03-01'": [0],
        "ID = true and (id) = '1'": [1],
        r"`odd``name` = 'a\\b\n'": [0],
        r"`odd``name` like '_\%'": [1],
        "list is null": [1],
        "wide > 0.000001 or 1 = 2": [0],
        "null is null and not null": [],
        " or ".join(f"id = {number}" for number in range(1, 5000)): [1],
    }
    assert dict(zip(expected, filtered(inlet, expected), strict=True)) == expected


def test_faults_are_named_with_their_place(inlet, tmp_path):
    (tmp_path / "in.csv").write_text("id,name,day\n1,a,2026-03-01\n")
    for condition, words in {
        "lower(name) = 'a'": "the function 'lower' is not supported",
        "id + 1 > 2": "at character 4 of 'id + 1 > 2': the operator '+' is not supported",
        "name not rlike 'a'": "RLIKE is not supported",
        "id in (select 1)": "a subquery is not supported",
        "day < current_date": "CURRENT_DATE is not supported",
        "name.first = 'a'": "part of a nested value",
        "id = 1 -- why": "a comment is not supported",
        "id > 1L": "a suffix on a number",
        "name = 'a": "at character 8",
        "id = 1 and": "at the end",
        "": "expected a column or a value",
        "day = date '2026-02-30'": "is not a date",
        "(" * 10_000 + "id = 1": "nested over 100 deep",
        "not " * 10_000: "nested over 100 deep",
        "nmae = 'a'": "did you mean 'name'?",
        "id = 'one'": "'one' cannot be compared as 'id'",
        "day = 1": "cannot be compared with '1'",
        "id": "is not a boolean",
        "id like '1'": "LIKE is for text",
        r"name like 'a\\'": "escape character",
        "name > 1": "compares 'name' as a number, and 'a' is none",
    }.items():
        assert words in inlet("copy", "in.csv", "out", "--where", condition, status=1).stderr
    assert not (tmp_path / "out/_delta_log").exists()


class Items:
    """A table of four rows, and an upsert of it by watermark."""

    def __init__(self, inlet, shop):
        self.inlet, self.shop, self.out = inlet, shop, inlet.folder / "out"
        shop.execute("create table t (id integer primary key, stamp int, state text)")
        shop.execute(f"insert into t select n, n, 'open' from {numbers(1, 4)}; create index i on t (stamp)")

    def task(self, mode="upsert", exclude=(), **read):
        return {
            "source": {"location": self.shop.url, "table": "t"},
            "destination": {"location": "out"},
            "read": {"method": "watermark", "column": "stamp"} | read,
            "write": {"mode": mode},
            "exclude": exclude,
        }

    def run(self, *options, status=0, **settings):
        return self.inlet("run", "-", *options, stdin=json.dumps(self.task(**settings)), status=status)

    def ids(self):
        return sorted(row["id"] for row in delta_rs_rows(self.out) if row.get("__END_AT") is None)


@pytest.fixture
def items(inlet, shop):
    return Items(inlet, shop)


def test_an_append_moves_past_the_rows_that_it_leaves_out(items):
    report = items.run("--commit-rows", 1, mode="append", filter="id = 3").json
    assert (report["rows_read"], report["rows_filtered"], report["position"], items.ids()) == (4, 3, "4", [3])
    assert items.run(mode="append", filter="ID=3").json["status"] == "unchanged"
    for changed in ("id = 4", ""):
        assert "filter has changed" in items.run(mode="append", filter=changed, status=1).stderr
    items.inlet("watermark", "set", "-", "4", stdin=json.dumps(items.task("append", filter="id > 4")))
    items.shop.execute("insert into t values (5, 5, 'open')")
    items.run(mode="append", filter="id > 4")
    assert items.ids() == [3, 5]


@pytest.mark.parametrize("mode", ["upsert", "scd2"])
def test_a_merge_deletes_by_an_excluded_column(items, mode):
    settings = {"filter": "state <> 'hidden'", "deleted_when": "state = 'gone'", "exclude": ["STATE", "typo"]}
    items.shop.execute("update t set state = 'hidden' where id = 4")
    report = items.run(mode=mode, **settings).json
    assert (report["rows_written"], report["warnings"]) == (3, ["the source has no column 'typo' to exclude"])
    items.shop.execute("replace into t values (1, 5, 'gone'), (2, 5, null), (4, 5, 'open')")
    items.run(mode=mode, **settings)
    rows = delta_rs_rows(items.out)
    assert (items.ids(), len(rows), "state" in rows[0]) == ([3, 4], 4 if mode == "scd2" else 2, False)


def test_a_row_that_leaves_the_filter_need_not_fit(inlet, tmp_path):
    (tmp_path / "in").mkdir()
    task = {
        "source": {"location": "in"},
        "destination": {"location": "out"},
        "read": {"method": "new_files", "filter": "code like '_'"},
        "write": {"mode": "upsert", "keys": ["id"]},
        "columns": [{"from": "id"}, {"from": "code", "length": 1}],
    }
    (tmp_path / "in/a.csv").write_text("id,code\n1,a\n2,b\n1,long\n")
    inlet("run", "-", stdin=json.dumps(task))
    assert delta_rs_rows(tmp_path / "out") == [{"id": 2, "code": "b"}]


def test_a_source_s_own_deletes_pass_the_filter(items):
    follow = ["copy", "out", "copy", "--cdc", "--key", "id", "--where", "id > 1", "--exclude-column", "state"]
    items.run()
    items.inlet(*follow)
    items.shop.execute("delete from t where id = 2")
    items.run(key_sync_seconds=0)
    items.inlet(*follow)
    rows = sorted(delta_rs_rows(items.inlet.folder / "copy"), key=lambda row: row["id"])
    assert rows == [{"id": 3, "stamp": 3}, {"id": 4, "stamp": 4}]


def test_keys_are_compared_no_more_often_than_the_interval(items):
    items.run()
    items.shop.execute("delete from t where id = 1")
    assert items.run(key_sync_seconds=3600).json["warnings"] == [
        "deleted 1 row that the source no longer has"
    ]
    items.shop.execute("delete from t where id = 2; insert into t values (5, 5, 'open')")
    items.run(key_sync_seconds=3600)
    assert (items.run(key_sync_seconds=3600).json["status"], items.ids()) == ("unchanged", [2, 3, 4, 5])
    items.shop.execute("insert into t values (6, 6, 'open')")
    items.run(key_sync_seconds=0)
    assert (items.ids(), len(delta_commits(items.out))) == ([3, 4, 5, 6], 4)


def test_a_comparison_that_finds_nothing_counts_without_a_commit(items):
    items.run()
    assert items.run(key_sync_seconds=3600).json["status"] == "unchanged"
    items.shop.execute("delete from t where id = 1")
    items.run(key_sync_seconds=3600)
    assert (items.ids(), len(delta_commits(items.out))) == ([1, 2, 3, 4], 1)


def test_a_row_that_cannot_be_read_is_not_taken_for_deleted(items):
    items.shop.execute("alter table t add column amount integer default 1")
    items.run()
    items.shop.execute("update t set amount = 'many' where id = 1")
    assert "cannot be read" in items.run(key_sync_seconds=0).stderr
    assert items.ids() == [1, 2, 3, 4]


def test_a_key_that_the_destination_respells_is_not_taken_for_deleted(inlet, shop, postgres):
    postgres.execute("create table t (id uuid primary key, stamp bigint)")
    shop.execute("create table t (id text primary key, stamp int)")
    shop.execute(f"insert into t select 'ABCDEF00-0000-0000-0000-00000000000' || n, n from {numbers(1, 3)}")
    task = inlet(
        "copy",
        shop.url,
        "@to",
        "--watermark",
        "stamp",
        "--mode",
        "upsert",
        "--plan",
        env={"INLET_CONNECTION_TO": postgres.url},
    ).json
    task["read"]["key_sync_seconds"] = 0
    for _ in range(2):
        inlet("run", "-", stdin=json.dumps(task), env={"INLET_CONNECTION_TO": postgres.url})
        shop.execute("delete from t where stamp = 1")
    assert sorted(row["stamp"] for row in postgres.rows("select stamp from t")) == [2, 3]


def test_settings_that_make_no_sense_are_refused(items):
    assert "upsert" in items.run(mode="scd2", key_sync_seconds=1, status=1).stderr
    assert "upsert or scd2" in items.run(mode="append", deleted_when="id = 1", status=1).stderr
    assert "every column" in items.run(mode="append", exclude=["id", "stamp", "state"], status=1).stderr
    items.run()
    items.shop.execute("create table u as select id + 4 as id, stamp, state from t")
    items.inlet("copy", items.shop.url, "out", "--table", "u", "--watermark", "stamp")
    assert "would delete the rows that" in items.run(key_sync_seconds=0, status=1).stderr
    assert items.ids() == list(range(1, 9))


def test_a_task_line_keeps_its_settings(items):
    task = items.task(exclude=["state"], filter="id > 1", deleted_when="id = 2", key_sync_seconds=60)
    task["write"] |= {"sequence_by": ["stamp"], "mark_dropped": True}
    window = {"start_hour": 9, "days": ["monday"], "time_zone": "Europe/Paris"}
    task["refresh"] = {
        "requested": True,
        "discard_history": True,
        "window": window,
        "automatic_after_hours": 2,
    }
    planned = items.inlet("plan", "-", stdin=json.dumps(task)).json
    assert {key: planned[key] for key in task} == task


def test_hard_deletes_are_found_between_two_tables_of_one_server(inlet, postgres):
    postgres.execute("create table t (a int, b text, stamp int, body text not null, primary key (a, b))")
    postgres.execute("insert into t select n / 2, 'k' || n % 2, n, '' from generate_series(1, 10000) as n")
    inlet.env["INLET_CONNECTION_DB"] = postgres.url
    command = ["copy", "@db", "@db", "--table", "t", "--to-table", "u", "--watermark", "stamp"]
    task = inlet(*command, "--mode", "upsert", "--plan").json
    task["read"]["key_sync_seconds"] = 0
    inlet("run", "-", stdin=json.dumps(task))
    postgres.execute("delete from t where stamp % 3 = 0; insert into t values (0, 'new', 10001, '')")
    assert inlet("run", "-", stdin=json.dumps(task)).json["rows_written"] == 3334
    assert_same_rows(postgres.rows("select * from u"), postgres.rows("select * from t"))
