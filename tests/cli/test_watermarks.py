"""Incremental loads take every row once: ties, NULLs, look-back and steps."""

import random

import pytest

from support.environment import seeds
from support.rows import assert_same_rows, delta_commits, delta_rs_rows
from support.sources import numbers


@pytest.fixture
def load(inlet, database):
    return lambda *more, **options: (
        inlet("copy", database.url, "out", "--table", "t", "--watermark", "u", *more, **options).json
    )


def ids(tmp_path):
    return sorted(row["id"] for row in delta_rs_rows(tmp_path / "out"))


def files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.parametrize("key", ["primary key", ""])
@pytest.mark.parametrize(
    ("kind", "low", "high"),
    [
        ("date", "'2024-03-01'", "'2024-03-02'"),
        ("integer", "9", "10"),
        ("decimal(9,3)", "9.125", "10.5"),
        ("timestamp", "'2024-03-01 10:00:00.123456'", "'2024-03-01 10:00:00.123457'"),
        ("text", "'it''s'", "'zoë'"),
    ],
)
def test_watermark_tie(load, database, tmp_path, key, kind, low, high):
    database.execute(f"create table t (id int {key}, u {kind}); insert into t values (1, {low})")
    load()
    database.execute(f"insert into t values (2, {low})")
    assert [load()["rows_written"] for _ in range(2)] == [1, 0]
    database.execute(f"insert into t values (3, {low}), (4, {high})")
    assert [load()["rows_written"] for _ in range(2)] == [2, 0]
    assert ids(tmp_path) == [1, 2, 3, 4]


def test_identical_rows_without_a_key_are_counted(load, database, tmp_path):
    database.execute("create table t (id int, u int); insert into t values (1, 5), (1, 5)")
    load()
    database.execute("insert into t values (1, 5)")
    assert load()["rows_written"] == 1
    assert ids(tmp_path) == [1, 1, 1]


def test_a_keyed_row_changed_without_a_new_stamp_is_not_repeated(load, database):
    database.execute("create table t (id int primary key, u int, v int); insert into t values (1, 1, 1)")
    load()
    database.execute("update t set v = 2")
    assert load()["status"] == "unchanged"


def test_merged_rows_that_tie_on_key_and_stamp_are_counted(load, database, tmp_path):
    database.execute("create table t (id int, u int)")
    database.execute("insert into t values (1, 1), (1, 2), (2, 2), (2, 2), (2, 2), (3, 2)")
    assert load("--key", "id")["warnings"] == [
        "dropped 2 rows that had the same 'id', 'u' as another; choose a key that is unique"
    ]
    assert ids(tmp_path) == [1, 2, 3]


def test_watermark_null_cursor(load, database, tmp_path):
    database.execute(
        "create table t (id int, u timestamp); insert into t values (1, null), (2, '2024-05-01 08:00')"
    )
    assert load()["warnings"] == []
    assert load()["warnings"] == []
    # The count of NULLs stays the same.
    database.execute("delete from t where id = 1; insert into t values (3, null)")
    assert "1 row with NULL in the watermark column 'u' was not loaded" in load()["warnings"][0]
    assert ids(tmp_path) == [1, 2]


def test_watermark_precision(inlet, postgres):
    postgres.execute(
        "create table t (id int, u timestamptz); insert into t values (1, '2024-02-02 10:00:00.123456+00')"
    )
    reports = [inlet("copy", postgres.url, "out", "--table", "t", "--watermark", "u").json for _ in range(3)]
    assert [report["rows_written"] for report in reports] == [1, 0, 0]
    assert {report["position"] for report in reports} == {"2024-02-02 10:00:00.123456Z"}


def test_watermark_reset_and_nothing_new_costs_nothing(load, database, tmp_path):
    database.execute("create table t (id int, u int); insert into t values (1, 1), (2, 2), (3, 3)")
    load()
    before = files(tmp_path / "out")
    idle = load()
    assert (idle["status"], idle["position"], idle["rows_read"]) == ("unchanged", "3", 0)
    assert files(tmp_path / "out") == before
    database.execute("insert into t values (4, 4)")
    load()
    assert ids(tmp_path) == [1, 2, 3, 4]


def test_an_empty_source_gives_an_empty_table_and_later_a_first_load(load, database, tmp_path):
    database.execute("create table t (id int, u int)")
    assert [load()["status"] for _ in range(2)] == ["loaded", "unchanged"]
    database.execute("insert into t values (1, null), (2, 2)")
    load()
    assert ids(tmp_path) == [1, 2]


@pytest.mark.parametrize(
    ("kind", "lookback", "first", "late", "too_late"),
    [
        ("bigint", "10", "100", "90", "89"),
        ("numeric", "10.25", "100.5", "90.25", "90.125"),
        ("date", "36h", "'2024-03-03'", "'2024-03-01'", "'2024-02-29'"),
        ("timestamp", "1h", "'2024-03-01 10:00:00'", "'2024-03-01 09:00:00'", "'2024-03-01 08:59:59'"),
        ("text", "1h", "'2024-03-01T10:00:00Z'", "'2024-03-01T09:00:00Z'", "'2024-03-01T08:58:00Z'"),
    ],
)
def test_lookback_takes_late_rows_and_repeats_nothing(
    load, database, tmp_path, kind, lookback, first, late, too_late
):
    database.execute(f"create table t (id int, u {kind}); insert into t values (1, {first}), (2, {late})")
    load("--lookback", lookback)
    database.execute(f"insert into t values (3, {late}), (4, {too_late})")
    assert [load("--lookback", lookback)["rows_written"] for _ in range(2)] == [1, 0]
    assert ids(tmp_path) == [1, 2, 3]


def test_a_longer_lookback_does_not_repeat_older_rows(load, database):
    database.execute("create table t (id int, u int); insert into t values (1, 1), (2, 50)")
    load()
    report = load("--lookback", "100")
    assert report["status"] == "unchanged"
    assert "reaches only to '50'" in report["warnings"][0]


def test_a_lookback_of_the_wrong_kind_is_refused(load, database):
    database.execute("create table t (id int, u int); insert into t values (1, 1)")
    assert "give a number" in load("--lookback", "5m", status=1)["error"]["hint"]


def test_a_long_load_commits_as_it_goes(load, database, tmp_path):
    database.execute(
        f"create table t (id int, u int); insert into t select n, n / 7 from {numbers(1, 5000)};"
        "create index t_u on t (u); analyze"
    )
    assert load("--commit-rows", "1000")["rows_written"] == 5000
    assert len(delta_commits(tmp_path / "out")) >= 4
    assert ids(tmp_path) == list(range(1, 5001))


def test_more_tied_rows_than_memory_holds(load, database):
    database.execute(f"create table t (id int, u int); insert into t select n, 1 from {numbers(1, 600_000)}")
    load()
    database.execute("insert into t values (0, 1)")
    assert load()["rows_written"] == 1


def test_an_added_column_does_not_repeat_tied_rows(load, database, tmp_path):
    database.execute("create table t (id int, u int); insert into t values (1, 1)")
    load()
    database.execute("alter table t add column note text; insert into t values (2, 1, 'x')")
    assert load()["warnings"] == ["added column 'note' (string)"]
    assert load()["status"] == "unchanged"
    assert_same_rows(delta_rs_rows(tmp_path / "out"), database.rows("select * from t"))


def test_a_widened_column_does_not_repeat_tied_rows(inlet, postgres):
    command = ("copy", postgres.url, "out", "--table", "t", "--watermark", "u")
    postgres.execute("create table t (id int, u int); insert into t values (1, 1)")
    inlet(*command)
    postgres.execute("alter table t alter id type bigint; insert into t values (2, 1)")
    assert inlet(*command).json["rows_written"] == 1


def test_a_source_that_went_back_is_reported(load, database):
    database.execute("create table t (id int, u int); insert into t values (1, 1), (2, 2)")
    load()
    database.execute("delete from t where u = 2")
    assert "below the '2' already loaded" in load()["warnings"][0]


@pytest.mark.parametrize("through_delta", [False, True])
def test_files_and_delta_tables_take_a_watermark_too(inlet, tmp_path, through_delta):
    for text, new in [("1,5\n2,\n", 2), ("1,5\n2,\n3,5\n4,6\n", 2), ("1,5\n2,\n3,5\n4,6\n", 0)]:
        (tmp_path / "in.csv").write_text("id,u\n" + text)
        if through_delta:
            inlet("copy", "in.csv", "in", "--mode", "overwrite")
        assert (
            inlet("copy", "in" if through_delta else "in.csv", "out", "--watermark", "u").json["rows_written"]
            == new
        )
    assert ids(tmp_path) == [1, 2, 3, 4]


@seeds(sample=3, full=100)
def test_random_inserts_within_the_lookback(load, database, inlet, tmp_path, seed):
    chance = random.Random(seed)
    database.execute("create table t (id int, u int); insert into t values (0, 0); create index t_u on t (u)")
    clock = 0
    for _ in range(8):
        for _ in range(chance.randrange(3)):
            clock += chance.randrange(3)
            rows = [
                f"({chance.randrange(3)}, {clock - chance.randrange(4)})" for _ in range(chance.randint(1, 9))
            ]
            database.execute(f"insert into t values {', '.join(rows)}; analyze")
        if chance.random() < 0.3:
            inlet.state.unlink(missing_ok=True)
        load("--lookback", "3", "--commit-rows", chance.choice([2, 1000]))
        assert_same_rows(delta_rs_rows(tmp_path / "out"), database.rows("select * from t"))


def test_a_changing_column_of_a_query_is_noticed_and_a_key_settles_it(inlet, postgres):
    postgres.execute("create table t as select 1 as id, 1 as u")
    query = ("--query", "select *, now() from t", "--watermark", "u")
    inlet("copy", postgres.url, "keyless", *query)
    assert "there twice" in inlet("copy", postgres.url, "keyless", *query).json["warnings"][0]
    keyed = ("copy", postgres.url, "keyed", *query, "--mode", "append", "--key", "id")
    assert [inlet(*keyed).json["rows_written"] for _ in range(2)] == [1, 0]


def test_a_number_that_a_trigger_takes_from_the_clock_may_commit_late(inlet, postgres, tmp_path):
    postgres.execute("""create table t (id int, u bigint);
        create function stamp() returns trigger language plpgsql as
          'begin new.u = extract(epoch from now()) * 1e6; return new; end';
        create trigger stamp before insert on t for each row execute function stamp()""")
    late = postgres.connect(autocommit=False)
    late.execute("select 1")
    postgres.execute("insert into t values (2)")
    inlet("copy", postgres.url, "out", "--watermark", "u")
    late.execute("insert into t values (1)")
    late.commit()
    inlet("copy", postgres.url, "out", "--watermark", "u")
    assert ids(tmp_path) == [1, 2]


def test_an_empty_first_file_fixes_no_types(inlet, tmp_path):
    for text in ["", "9\n", "9\n10\n"]:
        (tmp_path / "in.csv").write_text("id\n" + text)
        inlet("copy", "in.csv", "out", "--watermark", "id")
    assert ids(tmp_path) == [9, 10]


@pytest.mark.parametrize("values", ["9\nn/a", '"9"\n"1O"', "12/11/2025"])
def test_text_that_does_not_rise_is_refused_in_a_file(inlet, tmp_path, values):
    (tmp_path / "in.csv").write_text(f"u\n{values}\n")
    assert "do not rise" in inlet("copy", "in.csv", "out", "--watermark", "u", status=1).stderr


def test_a_row_that_was_set_aside_does_not_fail_a_later_run(inlet, tmp_path):
    (tmp_path / "in.csv").write_text("id,v\n1,a\n2,b,c\n")
    inlet("copy", "in.csv", "out", "--watermark", "id", "--on-bad-row", "quarantine")
    assert inlet("copy", "in.csv", "out", "--watermark", "id").json["status"] == "unchanged"
