"""What `inlet verify` makes of each way of reading and writing, and what a repair refuses."""

import random
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from pyarrow import parquet

from support.capture import Capture, by_table
from support.environment import seeds
from support.rows import assert_same_rows, delta_commits, delta_rs_rows, json_lines
from support.sources import SqliteFile, numbers
from support.verify import faults, keys_named


class Job:
    """A file of task lines that load the Delta table `t`, unless they say otherwise."""

    def __init__(self, inlet):
        self.inlet = inlet
        self.table = inlet.folder / "t"

    def plan(self, *command, edit=lambda task: None):
        tasks = self.inlet(*command, "--plan").lines
        for task in tasks:
            edit(task)
        (self.inlet.folder / "job").write_text(json_lines(tasks))

    def load(self, *command, **options):
        self.plan(*command, **options)
        return self.run()

    def run(self):
        return self.inlet("run", "job").json

    def verify(self, *options, status=0):
        return self.inlet("verify", "job", *options, status=status).json

    def repair(self, *options):
        commits = len(delta_commits(self.table))
        report = self.verify("--repair", *options)
        assert (report["status"], report["faults_left"]) == ("repaired", 0)
        assert len(delta_commits(self.table)) == commits + 1
        return report

    def refused_repair(self, *options):
        before = delta_commits(self.table)
        error = self.verify("--repair", *options, status=1)["error"]
        assert delta_commits(self.table) == before
        return f"{error['message']}; {error['hint']}"

    def rows(self):
        return delta_rs_rows(self.table)

    def ids(self):
        return sorted(row["id"] for row in self.rows())

    def delete(self, condition):
        DeltaTable(self.table).delete(condition)

    def update(self, condition, **values):
        DeltaTable(self.table).update(new_values=values, predicate=condition)

    def double(self, key):
        table = DeltaTable(self.table)
        rows = [row for row in self.rows() if row["id"] == key]
        write_deltalake(
            table, pa.Table.from_pylist(rows, pa.schema(table.schema().to_arrow())), mode="append"
        )


@pytest.fixture
def job(inlet):
    return Job(inlet)


def fill(database, rows=9):
    database.execute("create table items (id integer primary key, stamp integer, note varchar(20))")
    database.execute(f"insert into items select n, n, 'a' from {numbers(1, rows)}")
    return database


@pytest.fixture
def items(shop):
    return fill(shop)


def by_stamp(source, *options):
    return ["copy", source.url, "t", "--table", "items", "--watermark", "stamp", *options]


def write(folder, **files):
    folder.mkdir(exist_ok=True)
    for name, lines in files.items():
        (folder / f"{name}.csv").write_text("id,note\n" + "".join(f"{line}\n" for line in lines))


def test_an_equal_table_is_left_alone(inlet, job, items):
    job.plan(*by_stamp(items))
    report = job.verify()
    assert (report["pending"], job.table.exists()) == (9, False) and "not exist" in report["warnings"][0]
    job.run()
    files = set(job.table.rglob("*"))
    report = job.verify("--repair")
    assert report.pop("source_checksum") == report.pop("destination_checksum") != "0" * 16
    assert report | {"seconds": 0} == {
        "task": "shop/items",
        "status": "equal",
        "destination": "t",
        "position": "9",
        "source_rows": 9,
        "destination_rows": 9,
        "examples": [],
        "seconds": 0,
        "warnings": [],
        **dict.fromkeys(["missing", "extra", "different", "pending", "unchecked", "rows_rejected"], 0),
    }
    assert set(job.table.rglob("*")) == files
    job.delete("id < 5")
    assert len(job.verify("--examples", 2, status=1)["examples"]) == 2
    text = inlet("verify", "job", "-o", "text", status=1).stdout
    assert "different" in text and "shop/items: missing key id=4\n" in text


def test_values_that_change_places_are_different(job, tmp_path):
    (tmp_path / "in.csv").write_text('id,a,b\n1,x,y\n2,p,q\n3,r,s\n4,ab,c\n5,"",\n')
    job.load("copy", "in.csv", "t", "--key", "id")
    (tmp_path / "in.csv").write_text('id,a,b\n1,y,x\n2,r,q\n3,p,s\n4,a,bc\n5,,""\n')
    report = job.verify(status=1)
    assert keys_named(report) == {"different": [1, 2, 3, 4, 5]}
    assert report["source_checksum"] != report["destination_checksum"]


def test_what_a_watermark_cannot_see_is_repaired(inlet, job, database):
    inlet.env["INLET_CONNECTION_DB"] = fill(database).url
    job.load("copy", "@db", "t", "--table", "items", "--watermark", "stamp", "--key", "id")
    for statement in (
        "delete from items where id = 1",
        "update items set note = 'unstamped' where id = 2",
        "insert into items values (10, 3, 'late'), (11, 9, 'tied'), (12, null, 'never')",
        "update items set note = 'stamped', stamp = 20 where id = 3",
    ):
        database.execute(statement)
    report = job.repair()
    assert keys_named(report) == {"extra": [1], "different": [2], "missing": [10]}
    assert (report["pending"], report["unchecked"]) == (2, 1)
    assert "NULL in the watermark" in report["warnings"][0]
    assert job.ids() == list(range(2, 11))
    assert job.run()["rows_written"] == 2
    assert_same_rows(job.rows(), database.rows("select * from items where id < 12"))


def test_a_text_watermark_is_in_the_order_of_its_source(job, shop):
    shop.execute("create table items (id integer primary key, stamp text collate nocase)")
    shop.execute("insert into items values (1, 'a'), (2, 'B')")
    job.load(*by_stamp(shop))
    shop.execute("insert into items values (3, 'aa'), (4, 'b'), (5, 'C')")
    report = job.repair()
    assert (keys_named(report), report["pending"]) == ({"missing": [3]}, 2)
    job.run()
    assert job.ids() == [1, 2, 3, 4, 5]


def test_rows_within_the_lookback_are_pending(job, items):
    job.load(*by_stamp(items, "--lookback", 3))
    items.execute("insert into items values (10, 7, 'soon'), (11, 5, 'too late')")
    job.delete("id = 8")
    report = job.repair()
    assert (keys_named(report), report["pending"]) == ({"missing": [8, 11]}, 1)
    job.run()
    assert job.ids() == list(range(1, 12))


def test_an_append_keeps_a_rows_earlier_versions(job, items):
    job.load(*by_stamp(items, "--partition-by", "note"))
    items.execute("update items set stamp = 10 + id, note = '' where id < 3")
    job.run()
    assert job.verify()["unchecked"] == 2
    job.update("stamp = 11", note="wrong")
    job.update("id = 5", stamp=99)
    assert keys_named(job.repair()) == {"different": [1, 5]}
    assert sorted(row["stamp"] for row in job.rows()) == [*range(1, 10), 11, 12]
    assert DeltaTable(job.table).metadata().partition_columns == ["note"]


def test_rows_below_a_start_value_need_not_be_there(job, items):
    job.load(*by_stamp(items), edit=lambda task: task["read"].update(start="4"))
    assert job.verify()["unchecked"] == 4
    job.delete("id = 5")
    job.repair()
    assert job.ids() == [5, 6, 7, 8, 9]


def test_conditions_mappings_and_audit_columns_are_heeded(job, items):
    def edit(task):
        task["read"].update(filter="id > 1", deleted_when="note = 'gone'")
        task["columns"] = [{"from": "id"}, {"from": "stamp", "to": "at", "type": "string"}]
        task["audit"] = [{"name": "loaded", "value": "now"}, {"name": "site", "text": "x"}]

    job.load(*by_stamp(items, "--key", "id"), edit=edit)
    items.execute("update items set note = 'b' where id = 2")
    items.execute("update items set note = 'gone', stamp = 10 where id = 3")
    assert job.verify()["pending"] == 1
    items.execute("update items set note = 'gone' where id = 4")
    job.update("id = 5", site="y")
    assert keys_named(job.repair()) == {"extra": [4], "different": [5]}
    job.run()
    assert job.ids() == [2, 5, 6, 7, 8, 9]
    assert all(row["loaded"] and row["site"] == "x" for row in job.rows())


def test_a_repair_closes_a_gap(inlet, job, items):
    job.load(*by_stamp(items))
    job.delete("true")
    items.execute("insert into items values (10, 10, 'new')")
    assert inlet("run", "job", status=1).json["error"]["kind"] == "gap"
    assert faults(job.repair()) == (9, 0, 0)
    job.run()
    assert job.ids() == list(range(1, 11))


def test_a_gap_stays_open_while_the_pending_rows_may_be_there(inlet, job, items):
    job.load(*by_stamp(items))
    items.execute("insert into items values (10, 10, 'new')")
    columns = pa.schema(DeltaTable(job.table).schema().to_arrow())
    reloaded = pa.Table.from_pylist(items.rows("select * from items"), columns)
    write_deltalake(job.table, reloaded, mode="overwrite")
    assert "--adopt" in job.refused_repair("--discard-history")
    inlet("run", "job", "--adopt")
    assert job.ids() == list(range(1, 11))


def test_a_pending_row_does_not_hide_the_loss_of_its_twin(job, shop):
    shop.execute("create table items (id integer, stamp integer); insert into items values (1, 1), (2, 2)")
    job.load(*by_stamp(shop))
    shop.execute("insert into items values (2, 2)")
    job.delete("id = 2")
    assert faults(job.repair()) == (1, 0, 0)
    job.run()
    assert job.ids() == [1, 2, 2]


@pytest.mark.parametrize("key", ["primary key", ""])
def test_an_appends_versions_go_only_on_request(job, shop, key):
    shop.execute(f"create table items (id int {key}, stamp int); insert into items values (1, 1), (2, 2)")
    job.load(*by_stamp(shop))
    shop.execute("update items set stamp = 3 where id = 1")
    job.run()
    shop.execute("delete from items where id = 1")
    assert "earlier versions" in job.refused_repair()
    job.repair("--discard-history")
    assert job.ids() == [2]


@pytest.mark.parametrize(
    "mode", [["--mode", "append"], ["--key", "id"], ["--key", "id", "--watermark", "id"]]
)
def test_rows_that_the_source_never_had_go_only_on_request(inlet, job, tmp_path, mode):
    write(tmp_path, earlier=["1,a"], today=["2,b"])
    if "--watermark" in mode:
        write(tmp_path, today=["1,a"])
        job.load("copy", "today.csv", "t", *mode)
        write(tmp_path, today=["2,b"])
    else:
        inlet("copy", "earlier.csv", "t")
    job.load("copy", "today.csv", "t", *mode)
    assert "earlier loads" in job.refused_repair()
    job.repair("--discard-history")
    assert job.ids() == [2]


def test_a_repair_does_not_put_a_late_row_before_a_later_one(job, tmp_path):
    for line in ("1,5", "1,3"):
        write(tmp_path, rows=[line])
        job.load(
            "copy", "rows.csv", "t", "--key", "id", edit=lambda t: t["write"].update(sequence_by=["note"])
        )
    assert "sequence" in job.refused_repair()
    job.repair("--discard-history")
    assert job.rows() == [{"id": 1, "note": 3}]


def test_a_repair_does_not_undo_a_file_that_is_gone(job, tmp_path):
    for name in "abc":
        write(tmp_path / "in", **{name: [f"1,{name}"]})
        job.load("copy", "in", "t", "--new-files", "--key", "id")
    (tmp_path / "in/a.csv").unlink()
    job.update("id = 1", note="wrong")
    job.repair()
    (tmp_path / "in/c.csv").unlink()
    assert "files that are gone" in job.refused_repair()
    assert job.rows() == [{"id": 1, "note": "c"}]


def test_a_file_that_the_task_did_not_write_is_pointed_out(job, items, tmp_path):
    job.load("copy", items.url, "out", "--table", "items", "--watermark", "stamp", "--to-option=format=csv")
    (tmp_path / "out/mine.csv").write_text("id,stamp,note\n77,1,a\n")
    report = job.verify("--repair", status=1)
    assert report["faults_left"] == 1 and "look for others" in report["warnings"][0]


def test_an_empty_job_passes_no_check(inlet):
    assert "no tasks" in inlet("verify", "-", stdin="", status=1).stderr


@pytest.mark.parametrize("order", [[], ["stamp"]])
def test_a_history_is_compared_by_its_current_rows(job, items, order):
    job.load(*by_stamp(items, "--mode", "scd2"), edit=lambda task: task["write"].update(sequence_by=order))
    items.execute("update items set stamp = 10, note = 'b' where id = 1")
    job.run()
    assert job.verify()["destination_rows"] == 9
    items.execute("delete from items where id = 2; update items set note = 'c' where id = 3")
    assert "--discard-history" in job.refused_repair()
    assert keys_named(job.repair("--discard-history")) == {"extra": [2], "different": [3]}
    job.double(4)
    items.execute("update items set note = 'd' where id = 5")
    assert keys_named(job.repair("--discard-history")) == {"extra": [4], "different": [5]}
    current = [row for row in job.rows() if row.pop("__END_AT") is None and row.pop("__START_AT")]
    assert_same_rows(current, items.rows("select * from items"))
    assert job.ids().count(1) == 2


def test_a_shared_table_is_compared_but_not_repaired(inlet, job, items):
    items.execute("create table more as select id + 10 as id, stamp, note from items")
    job.plan("copy", items.url, "./", "--to-table", "t", "--watermark", "stamp")
    inlet("run", "job")
    assert [line["unchecked"] for line in inlet("verify", "job").lines] == [9, 9]
    job.delete("id = 1")
    reports = by_table(inlet("verify", "job", status=1).lines)
    assert (reports["more"]["status"], faults(reports["items"])) == ("equal", (1, 0, 0))
    assert "another task" in job.refused_repair("--table", "items")
    job.plan("copy", items.url, "./", "--table", "items", "--to-table", "t", "--watermark", "stamp")
    assert "another task" in job.refused_repair()


def test_a_full_append_adds_its_rows_again(job, items):
    job.load("copy", items.url, "t", "--table", "items", "--mode", "append")
    job.double(1)
    assert keys_named(job.repair()) == {"extra": [1]}
    job.run()
    assert job.verify()["unchecked"] == 9
    job.delete("id = 2")
    job.repair()
    assert (job.ids().count(1), job.ids().count(2)) == (2, 1)


def test_a_repair_keeps_the_destinations_own_columns_and_runs_no_script(job, items, tmp_path):
    target = SqliteFile(tmp_path / "to.db")
    target.execute(
        "create table items (id integer, stamp integer, note text, own text); create table runs (n)"
    )
    script = "--to-option=preCopyScript=delete from items; insert into runs values (1)"
    job.load("copy", items.url, target.url, "--table", "items", "--mode", "append", script)
    job.run()
    target.execute("update items set own = 'mine'; insert into items values (1, 1, 'a', 'mine')")
    target.execute("update items set stamp = 'text' where id = 2")
    assert job.verify("--repair")["status"] == "repaired"
    assert_same_rows(target.rows("select id, stamp, note from items"), items.rows("select * from items"))
    assert [row["id"] for row in target.rows("select id from items where own is null")] == [2]
    assert len(target.rows("select * from runs")) == 2


def test_a_servers_own_spelling_is_no_difference(inlet, job, postgres, tmp_path):
    postgres.execute("create table t (id uuid, code char(5), doc jsonb, amount numeric)")
    row = {"id": "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11", "code": "ab", "doc": '{"b":1e2,"a":[1]}'}
    parquet.write_table(pa.Table.from_pylist([row | {"amount": Decimal("1.50")}]), tmp_path / "in.parquet")
    inlet.env["INLET_CONNECTION_DB"] = postgres.url
    job.load("copy", "in.parquet", "@db", "--to-table", "t", "--mode", "append")
    assert job.verify()["status"] == "equal"
    postgres.execute("""update t set doc = '{"b": 101, "a": [1]}'""")
    assert faults(job.verify(status=1)) == (1, 1, 0)


def test_rows_set_aside_are_no_fault(job, tmp_path):
    def edit(task):
        task["columns"] = [{"from": "id", "type": "long"}, {"from": "note", "type": "integer"}]

    write(tmp_path / "in", a=["1,1", "2,two", "3,3"])
    job.plan("copy", "in", "t", "--key", "id", edit=edit)
    job.inlet("run", "job", "--on-bad-row", "quarantine")
    assert "quarantine" in job.verify(status=1)["error"]["hint"]
    assert job.verify("--on-bad-row", "quarantine")["rows_rejected"] == 1
    write(tmp_path / "in", a=["1,one", "3,3"])
    assert "cannot be read" in job.refused_repair("--on-bad-row", "quarantine")


def test_a_written_files_name_is_no_pattern(job, tmp_path):
    (tmp_path / "in.csv").write_text("id\n1\n2\n")
    job.load("copy", "in.csv", "out", "--to-option=format=csv", "--to-option=fileName=a,b [1].csv")
    (tmp_path / "out" / "a").write_text("id\n3\n")
    assert faults(job.verify()) == (0, 0, 0)


def test_new_files_are_pending_and_the_last_loaded_row_counts(job, tmp_path):
    write(tmp_path / "in", z=["1,first", "2,first", "2,second"])
    job.load(
        "autoload",
        "in",
        "t",
        "--option=cloudFiles.format=csv",
        "--option=header=true",
        edit=lambda task: task.update(write={"mode": "upsert", "keys": ["id"]}),
    )
    write(tmp_path / "in", a=["1,later"])
    job.run()
    write(tmp_path / "in", b=["2,pending", "3,pending"])
    report = job.verify()
    assert (report["pending"], report["pending_files"]) == (2, 1)
    job.delete("true")
    job.repair()
    assert sorted(row["note"] for row in job.rows()) == ["later", "second"]
    assert job.run()["rows_written"] == 2


@pytest.mark.parametrize("option", ["cloudFiles.allowOverwrites=false", "inlet.replaceOverwrites=true"])
def test_the_rows_of_a_file_that_is_gone_stay(job, tmp_path, option):
    write(tmp_path / "in", a=["1,a"], b=["2,b", "3,b"])
    job.load(
        "autoload", "in", "t", "--option=cloudFiles.format=csv", "--option=header=true", "--option", option
    )
    (tmp_path / "in/a.csv").unlink()
    job.delete("id = '2'")
    report = job.repair()
    assert (faults(report), report["unchecked"], job.ids()) == ((1, 0, 0), 1, ["1", "2", "3"])
    job.repair("--discard-history")
    assert job.ids() == ["2", "3"]


def test_copied_bytes_are_compared(inlet, job, tmp_path):
    write(tmp_path / "in", a=["1,a"], b=["2,b"])
    job.load("copy", "in", "out", "--to-option", "format=binary", "--mode", "overwrite")
    assert job.verify()["source_rows"] == 2
    (tmp_path / "out/b.csv").write_text("rot")
    assert job.verify("--repair")["examples"][0]["row"]["path"] == "b.csv"
    assert (tmp_path / "out/b.csv").read_text() == "id,note\n2,b\n"


@pytest.mark.parametrize(
    "place",
    [
        ["out.csv.gz", "--to-option=header=false", "--to-option=sep=;"],
        ["out.json", "--to-option=jsonArray=true"],
    ],
)
def test_a_single_file_is_read_back_as_it_was_written(job, items, place):
    job.load("copy", items.url, *place, "--table", "items")
    assert job.verify()["destination_rows"] == 9
    items.execute("delete from items where id = 1")
    assert keys_named(job.verify("--repair")) == {"extra": [1]}


def test_a_delta_sources_later_versions_are_pending(job, tmp_path):
    write_deltalake(tmp_path / "from", pa.table({"id": [1, 2, 3], "note": ["a"] * 3}))
    write_deltalake(tmp_path / "from", pa.table({"id": [4], "note": ["a"]}), mode="append")
    job.load("copy", "from", "t", "--cdc", "--key", "id")
    DeltaTable(tmp_path / "from").delete("id = 4")
    write_deltalake(tmp_path / "from", pa.table({"id": [5], "note": ["b"]}), mode="append")
    job.delete("id = 1")
    report = job.repair()
    assert (keys_named(report), report["pending"], job.ids()) == ({"missing": [1]}, 2, [1, 2, 3, 4])
    job.run()
    assert job.ids() == [1, 2, 3, 5]


@pytest.mark.parametrize("server", [pytest.param("postgres", marks=pytest.mark.postgres), "mariadb"])
def test_changes_in_the_log_are_pending(inlet, request, server):
    capture = Capture(inlet, request.getfixturevalue(server))
    capture.create("a", "b", rows=5)
    plan = capture.plan()
    capture.run(plan)
    capture.sql("update a set v = 'new' where id = 1", "delete from a where id = 2")
    capture.sql("update a set id = 9 where id = 3", "truncate table b")
    reports = capture.run(plan, command="verify")
    assert (reports["a"]["pending"], reports["b"]["unchecked"]) == (4, 5)
    DeltaTable(capture.out / "a").delete("id = 4")
    assert keys_named(capture.run(plan, "--repair", command="verify")["a"]) == {"missing": [4]}
    assert sorted(row["id"] for row in capture.rows("a")) == [1, 2, 3, 4, 5]
    capture.run(plan)
    capture.assert_equal("a", "b")


@seeds(sample=1, full=10)
def test_a_repair_beside_loads_loses_and_doubles_nothing(inlet, job, items, seed):
    chance = random.Random(seed)
    job.load(*by_stamp(items))
    for last in range(10, 14):
        job.delete(f"id = {chance.randrange(1, last)}")
        items.execute(f"insert into items values ({last}, {last - 1}, 'tied')")
        runs = [inlet.start("verify", "job", "--repair") for _ in range(2)] + [inlet.start("run", "job")]
        assert all(run.wait(status=None).status in (0, 75) for run in runs)
        job.verify("--repair")
        job.run()
        assert job.ids() == list(range(1, last + 1))


def test_many_differences_spill(job, tmp_path):
    def put(ids, values):
        parquet.write_table(pa.table({"id": ids, "value": values}), tmp_path / "in.parquet")

    put(range(150_000), [0] * 150_000)
    job.load("copy", "in.parquet", "t", "--key", "id")
    put(range(50_000, 170_000), [number % 2 for number in range(120_000)])
    report = job.verify(status=1)
    assert (faults(report), len(report["examples"])) == ((20_000, 50_000, 50_000), 30)


def test_what_cannot_be_verified_is_refused_by_name(inlet, job, items):
    for command, reason in [
        (["copy", "-", "t", "--option", "format=csv"], "stdin"),
        (["copy", items.url, "-", "--table", "items"], "stdout"),
    ]:
        job.plan(*command)
        error = job.verify(status=1)["error"]
        assert error["kind"] == "unsupported" and reason in error["message"]
    job.plan("copy", items.url, "t", "--table", "items")
    assert faults(job.verify(status=1)) == (9, 0, 0)
    assert "no load to repair" in job.refused_repair()
    assert "--repair" in inlet("verify", "job", "--discard-history", status=2).stderr
