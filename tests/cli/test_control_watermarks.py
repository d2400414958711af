"""The watermark in a control table's row: written back, edited by hand, and left stale by a crash."""

import shutil

import pytest

from support.control_sql import START, ControlRows, delta_load, literal
from support.rows import delta_rs_rows
from support.runner import wait_until
from support.sources import SqliteFile


class Load:
    """One row that appends the ids 1 to 3 of a table, and any that are added, to a Delta table."""

    def __init__(self, inlet, source, folder):
        self.inlet, self.source, self.table = inlet, source, folder / "out/t"
        self.rows = ControlRows(SqliteFile(folder / "control.db"))
        self.options = (*self.rows.options, "--source", source.url, "--sink", "out")
        source.execute("create table t (id int); insert into t values (1), (2), (3)")
        self.rows.add("t", **delta_load("id", "0"))

    def run(self, *added):
        for number in added:
            self.source.execute(f"insert into t values ({number})")
        return self.inlet("run", *self.options).json

    def run_and_lose_the_write_back(self, *added):
        before = self.rows.loading()
        self.run(*added)
        self.rows.put_loading(before)

    def ids(self):
        return sorted(row["id"] for row in delta_rs_rows(self.table))


@pytest.fixture
def load(inlet, shop, tmp_path):
    return Load(inlet, shop, tmp_path)


def test_the_value_is_written_back_only_when_it_moves(load):
    load.rows.put_loading(load.rows.loading() | {"mine": [1]})
    load.run()
    written = load.rows.loading()
    assert (written[START], written["mine"], written["inletCommit"][:2]) == ("3", [1], "1/")
    stored = load.rows.database.path.read_bytes()
    assert load.run()["status"] == "unchanged"
    assert load.rows.database.path.read_bytes() == stored
    load.run(4)
    assert (load.rows.loading()[START], load.rows.loading()["inletCommit"][:2]) == ("4", "2/")


def test_a_stale_value_repeats_nothing(load):
    load.run_and_lose_the_write_back()
    load.run(4)
    load.run_and_lose_the_write_back(5)
    load.run_and_lose_the_write_back(6)
    assert load.run()["status"] == "unchanged"
    assert (load.ids(), load.rows.loading()[START]) == ([1, 2, 3, 4, 5, 6], "6")


@pytest.mark.parametrize("is_stale", [False, True])
@pytest.mark.parametrize(
    ("value", "ids"),
    [("2", [1, 2, 3, 3, 4, 4, 5, 6]), (5, [1, 2, 3, 4, 6]), (None, [1, 1, 2, 2, 3, 3, 4, 4, 5, 6])],
)
def test_an_edit_is_obeyed_once(load, is_stale, value, ids):
    load.run()
    (load.run_and_lose_the_write_back if is_stale else load.run)(4)
    load.rows.edit_start(value)
    load.run_and_lose_the_write_back(5, 6)
    assert load.run()["status"] == "unchanged"
    assert (load.ids(), load.rows.loading()[START]) == (ids, "6")


def test_the_same_edit_again_is_obeyed_again_and_a_skip_needs_no_rows(load):
    load.run()
    for _ in range(2):
        load.rows.edit_start("2")
        assert "added again" in load.run()["warnings"][0]
    load.rows.edit_start("10")
    assert load.inlet("watermark", "show", *load.options).json["edited_to"] == "10"
    assert load.run()["position"] == "10"
    load.run(7, 11)
    assert load.ids() == [1, 2, 3, 3, 3, 11]


def test_an_edit_that_cannot_be_obeyed_stays(load):
    load.run()
    load.rows.edit_start("three")
    assert "watermarkColumnStartValue" in load.inlet("run", *load.options, status=1).stderr
    assert load.rows.loading()[START] == "three"


@pytest.mark.parametrize("to_database", [False, True])
def test_a_full_load_between_delta_loads_doubles_nothing(inlet, load, tmp_path, to_database):
    sink = SqliteFile(tmp_path / "sink.db")
    if to_database:
        load.options = (*load.options[:-1], sink.url)

    def switch(behavior, script=None):
        load.rows.put_loading(load.rows.loading() | {"dataLoadingBehavior": behavior})
        settings = literal({"preCopyScript": script})
        load.rows.database.execute(f"update main set CopySinkSettings = {settings}")

    load.run()
    switch("FullLoad", "delete from t")
    before = load.rows.loading()
    inlet("run", *load.options, "--dry-run")
    assert load.rows.loading() == before
    load.run(4)
    load.run(5)
    switch("DeltaLoad")
    assert "has run as a full load since" in inlet("run", *load.options, status=1).stderr
    load.rows.edit_start("5")
    load.run(6)
    load.run(7)
    ids = sorted(row["id"] for row in sink.rows("select id from t")) if to_database else load.ids()
    assert ids == [1, 2, 3, 4, 5, 6, 7]


def test_a_full_load_that_found_nothing_newer_needs_only_the_number_removed(load):
    load.run()
    load.rows.put_loading(load.rows.loading() | {"dataLoadingBehavior": "FullLoad"})
    load.run()
    load.rows.put_loading(delta_load("id", "3")["DataLoadingBehaviorSettings"])
    load.run(4)
    assert load.ids() == [1, 2, 3, 4]


@pytest.mark.parametrize("way_on", ["--adopt", "edit"])
def test_a_row_that_has_only_run_in_full_doubles_nothing_from_an_old_value(inlet, load, way_on):
    delta = load.rows.loading()
    load.rows.put_loading({"dataLoadingBehavior": "FullLoad"})
    load.run("null")
    load.rows.put_loading(delta)
    load.source.execute("insert into t values (4)")
    assert "rows up to id = '3'" in inlet("run", *load.options, status=1).stderr
    if way_on == "edit":
        load.rows.edit_start("3")
    inlet("run", *load.options, *([] if way_on == "edit" else [way_on]))
    load.run(5)
    assert sorted(row["id"] or 0 for row in delta_rs_rows(load.table)) == [0, 1, 2, 3, 4, 5]


def test_a_row_without_its_number(load):
    imported = load.rows.loading()
    load.run()
    load.rows.put_loading(imported)
    assert "carries on" in load.run(4)["warnings"][0]
    load.rows.put_loading(imported | {START: "3"})
    load.run()
    assert load.ids() == [1, 2, 3, 4, 4]


def test_a_dropped_destination_is_loaded_afresh_or_from_an_edit(load):
    load.run()
    shutil.rmtree(load.table)
    assert "afresh" in load.run()["warnings"][0]
    assert load.ids() == [1, 2, 3]
    shutil.rmtree(load.table)
    load.rows.edit_start("1")
    load.run()
    assert load.ids() == [2, 3]


def test_set_and_reset_reach_the_row(load):
    load.run()
    load.rows.edit_start("1")
    load.rows.database.execute("update main set CopyEnabled = 0")
    assert load.inlet("watermark", "set", "5", *load.options).json["id"] == 1
    load.rows.database.execute("update main set CopyEnabled = 1")
    assert load.rows.loading()[START] == "5"
    load.run(4, 6)
    assert load.ids() == [1, 2, 3, 6]
    load.inlet("watermark", "reset", *load.options, status=1)
    assert load.rows.loading()[START] == "6"
    load.inlet("watermark", "reset", *load.options, "--allow-duplicates")
    assert load.rows.loading()[START] is None
    assert load.run()["rows_written"] == 5


def test_a_locked_row_does_not_hold_the_run_up(inlet, postgres, tmp_path):
    postgres.execute("create table t as select 1 as id")
    rows = ControlRows(postgres)
    rows.add("t", **delta_load("id", "0"))
    run = ("run", *rows.options, "--source", postgres.url, "--sink", "out")
    with postgres.connect(autocommit=False) as editor:
        editor.execute("update main set TaskId = 1")
        assert "another session may have it locked" in inlet(*run).json["warnings"][0]
    postgres.execute("insert into t values (2)")
    inlet(*run)
    assert sorted(row["id"] for row in delta_rs_rows(tmp_path / "out/t")) == [1, 2]
    assert rows.loading()[START] == "2"


def test_one_connection_serves_the_control_table_and_its_rows(inlet, postgres):
    rows = ControlRows(postgres)
    for number in range(4):
        postgres.execute(f"create table t{number} as select {number + 1} as id")
        rows.add(f"t{number}", **delta_load("id", "0"))
    url = postgres.create_role("loader", "connection limit 1 in role pg_read_all_data, pg_write_all_data").url
    options = ("--control-table", "main", "--control", url, "--source", url, "--sink", "out")
    assert [(line["rows_written"], line["warnings"]) for line in inlet("run", *options).lines] == [
        (1, [])
    ] * 4
    assert [rows.loading(row)[START] for row in range(1, 5)] == ["1", "2", "3", "4"]


def test_an_edit_during_a_run_is_kept_for_the_next(inlet, postgres, tmp_path):
    load = Load(inlet, postgres, tmp_path)
    load.run()
    holder = postgres.connect(autocommit=False)
    holder.execute("lock table t; insert into t values (4)")
    run = inlet.start("run", *load.options)
    wait_until(lambda: postgres.rows("select from pg_locks where not granted"))
    load.rows.edit_start("2")
    holder.commit()
    assert "changed meanwhile" in run.wait().json["warnings"][-1]
    load.run()
    assert load.ids() == [1, 2, 3, 3, 4, 4]


def test_emptying_a_table_and_rewinding_reloads_it(inlet, shop, tmp_path):
    load, sink = Load(inlet, shop, tmp_path), SqliteFile(tmp_path / "sink.db")
    load.options = (*load.options[:-1], sink.url)
    imported = load.rows.loading()
    load.run()
    for rewind in (lambda: load.rows.edit_start("0"), lambda: load.rows.put_loading(imported)):
        sink.execute("delete from t")
        assert inlet("run", *load.options, status=1).json["error"]["kind"] == "gap"
        rewind()
        load.run()
        assert [row["id"] for row in sink.rows("select id from t")] == [1, 2, 3]


@pytest.mark.parametrize("kind", ["shop", "postgres", "mariadb"])
def test_data_factorys_times_fit_every_column(request, inlet, tmp_path, kind):
    source, rows = request.getfixturevalue(kind), ControlRows(SqliteFile(tmp_path / "control.db"))
    written = {"timestamp": "2026-03-03T10:00:00", "date": "2026-03-03"}
    for name in written:
        declared = "datetime" if (kind, name) == ("mariadb", "timestamp") else name
        source.execute(f"create table t_{name} (id int, stamp {declared})")
        time = " 10:00:00" if name == "timestamp" else ""
        values = ", ".join(f"({day}, '2026-03-0{day}{time}')" for day in (1, 2, 3))
        source.execute(f"insert into t_{name} values {values}, (0, null)")
        rows.add(f"t_{name}", **delta_load("stamp", "2026-03-01T10:00:00.000Z", "DateTime"))
    command = ("run", *rows.options, "--source", source.url, "--sink", "out")
    inlet(*command)
    for row, (name, value) in enumerate(written.items(), 1):
        assert sorted(found["id"] for found in delta_rs_rows(tmp_path / f"out/t_{name}")) == [0, 2, 3]
        assert rows.loading(row)[START] == value
        rows.edit_start("2026-03-03T09:59:59.9999999" if row == 1 else "2026-03-02T23:00:00", row)
    assert [line["rows_written"] for line in inlet(*command).lines] == [1, 1]
