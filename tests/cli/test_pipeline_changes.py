"""What a pipeline does when its spec, or the shape of its source, changes after the first update."""

import json
import shutil
from contextlib import closing

import pytest
from deltalake import DeltaTable

from support.pipelines import Pipelines, cursor, spec, table
from support.rows import delta_rs_rows

AUTOMATIC = {"auto_full_refresh_policy": {"enabled": True}}


class Shop:
    """The pipeline `shop`, over tables that start with the rows (1, 'a', 1) and (2, 'b', 2)."""

    def __init__(self, inlet, database, pipelines, is_postgres):
        self.inlet, self.database, self.pipelines, self.is_postgres = inlet, database, pipelines, is_postgres
        self._exists = False
        inlet.env["INLET_CONNECTION_SHOP"] = database.url

    def sql(self, *statements):
        for statement in statements:
            self.database.execute(statement)

    def create(self, names):
        for name in names:
            self.sql(f"create table {name} (id int primary key, v varchar(9), w int)")
            self.sql(f"insert into {name} values (1, 'a', 1), (2, 'b', 2)")

    def spec(self, tables, captures=True, name="shop"):
        """`tables` has the configuration of each destination; its `of` is the source, if that differs."""
        place = "public" if self.is_postgres else self.database.name
        objects = [
            table(own.get("of", to), place, to, **{key: own[key] for key in own if key != "of"})
            for to, own in tables.items()
        ]
        source = {"connection_name": "shop", "connector_type": "CDC" if captures else "QUERY_BASED"}
        return spec(*objects, source=source, name=name)

    def define(self, captures=True, **tables):
        verb = ["update", "shop"] if self._exists else ["create"]
        self._exists = True
        return self.pipelines(*verb, "--json", self.spec(tables, captures))

    def run(self, *options, command="run", status=0):
        lines = self.inlet(command, "shop", *options, status=status).lines
        return {line["destination"].split("/")[-1]: line for line in lines}

    def path(self, name):
        return self.inlet.lake / "main/bronze" / name

    def rows(self, name, *columns):
        return sorted(
            (tuple(row[one] for one in columns) for row in delta_rs_rows(self.path(name))), key=repr
        )

    def count_slots(self):
        return len(self.database.rows("select from pg_replication_slots where database = current_database()"))


@pytest.fixture
def shop(request, inlet):
    kind = getattr(request, "param", "postgres")
    with closing(Pipelines(inlet)) as pipelines:
        yield Shop(inlet, request.getfixturevalue(kind), pipelines, kind == "postgres")


on_both = pytest.mark.parametrize("shop", ["postgres", "mariadb"], indirect=True)


@pytest.mark.parametrize("captures", [True, False])
def test_another_scd_type_or_key_needs_a_refresh(shop, captures):
    shop.create("abcd")
    shop.sql("alter table d replica identity full")
    read = {} if captures else cursor("w")
    history, log = ({"scd_type": kind, **read} for kind in ("SCD_TYPE_2", "APPEND_ONLY"))
    shop.define(captures, a=read, b=history, c=log, d=read)
    shop.run()
    shop.sql(*(f"update {name} set v = 'z', w = 3 where id = 1" for name in "abcd"))
    shop.define(captures, a=history, b=log, c=read | AUTOMATIC, d=read | {"primary_keys": ["v"]})
    for name, report in shop.run(status=1).items():
        assert f"loaded with the {'key' if name == 'd' else 'mode'}" in report["error"]["message"]
        assert shop.rows(name, "v") == [("a",), ("b",)]

    reports = shop.run(command="refresh", status=1)
    assert [name for name in reports if "error" in reports[name]] == ["b"]
    assert "--discard-history" in reports["b"]["error"]["hint"]
    shop.run("--table", "b", "--discard-history", command="refresh")
    assert {report["status"] for report in shop.run().values()} == {"unchanged"}
    assert [shop.rows(name, "v") for name in "abcd"] == [[("b",), ("z",)]] * 4


def test_a_table_without_a_cursor_overwrites_no_history_and_no_log(shop):
    shop.create("a")
    shop.define(False, a={"scd_type": "SCD_TYPE_2", **cursor("w")})
    shop.run()
    edit = shop.spec({"a": {"scd_type": "APPEND_ONLY"}}, False)
    assert "APPEND_ONLY needs" in shop.pipelines("update", "shop", "--json", edit, status=1).stderr
    shop.define(False, a={})
    assert "keeps history" in shop.run(status=1)["a"]["error"]["message"]
    assert shop.pipelines.finish(full_refresh=True) == "COMPLETED"
    assert "__END_AT" not in delta_rs_rows(shop.path("a"))[0]


@pytest.mark.parametrize("captures", [True, False])
def test_two_source_tables_are_never_mixed_in_one_destination(shop, captures):
    shop.create("ab")
    read = {} if captures else cursor("w")
    shop.define(captures, a=read)
    shop.run()
    shop.pipelines.create(shop.spec({"a": read | {"of": "b"}}, captures, name="other"))
    assert "already loaded from" in shop.inlet("run", "other", status=1).stderr

    shop.define(captures, a=read | {"of": "mistyped"})
    shop.run(status=1)
    shop.define(captures, a=read)
    assert shop.run()["a"]["status"] == "unchanged"

    shop.sql("alter table a rename to renamed", "delete from renamed where id = 1")
    shop.define(captures, a=read | {"of": "renamed"})
    assert "inlet refresh" in shop.run(status=1)["a"]["error"]["hint"]
    assert shop.run(command="refresh")["a"]["warnings"] == []
    assert (shop.rows("a", "id"), shop.count_slots()) == ([(2,)], int(captures))


@on_both
def test_columns_that_are_not_copied_may_change(shop):
    shop.create("abc")
    shop.define(
        a={"include_columns": ["id", "v"], "scd_type": "SCD_TYPE_2"},
        b={"include_columns": ["id", "v"]},
        c={"exclude_columns": ["v", "w"], "row_filter": "w < 9"},
    )
    shop.run()
    shop.sql(
        "alter table a add z int not null default 5",
        "alter table b drop v",
        "alter table c alter v type char(1)" if shop.is_postgres else "alter table c modify v char(1)",
        *(f"insert into {name} (id, w) values (3, 3), (9, 9)" for name in "abc"),
    )
    shop.run()
    assert (
        shop.rows("a", "id", "v") == shop.rows("b", "id", "v") == [(1, "a"), (2, "b"), (3, None), (9, None)]
    )
    assert DeltaTable(shop.path("b")).metadata().configuration["inlet.inactiveColumns"] == '["v"]'
    assert sorted(delta_rs_rows(shop.path("c")), key=repr) == [{"id": 1}, {"id": 2}, {"id": 3}]
    shop.run("--table", "b", command="refresh")
    assert list(delta_rs_rows(shop.path("b"))[0]) == ["id"]


def test_columns_that_are_not_copied_make_no_bad_rows_and_are_not_set_aside(shop, inlet):
    shop.sql("create table t (id int primary key, secret text, day date)")
    shop.define(
        a={"of": "t", "exclude_columns": ["day"]},
        b={"of": "t", "include_columns": ["id", "day"], "row_filter": "secret <> ''"},
    )
    for key in (1, 2):
        shop.sql(f"insert into t values ({key}, 'hunter2', '0100-01-01 BC')")
        reports = shop.run("--on-bad-row", "quarantine")
        assert [reports[name]["rows_rejected"] for name in "ab"] == [0, 1]
    assert shop.rows("a", "id") == [(1,), (2,)]
    kept = [json.loads(file.read_text()) for file in shop.path("b").glob("_inlet/rejected/*")]
    assert sorted(line["raw"] for line in kept) == [
        f'{{"id":"{key}","day":"0100-01-01 BC"}}' for key in (1, 2)
    ]

    (inlet.folder / "people.csv").write_text("id,secret\n1,x\n2,hunter2,3\n")
    inlet("copy", "people.csv", "people", "--exclude-column", "secret", "--on-bad-row", "quarantine")
    (line,) = (file.read_text() for file in inlet.folder.glob("people/_inlet/rejected/*"))
    assert "line 3" in line
    assert "hunter2" not in line


def test_a_cursor_follows_dropped_and_retyped_columns(shop):
    shop.create("abc")
    shop.define(False, a=cursor("w"), b=cursor("w"), c=cursor("w") | AUTOMATIC)
    shop.run()
    shop.sql(
        "alter table a drop v; insert into a values (3, 3)",
        "alter table b alter id type bigint; insert into b values (5000000000, 'c', 3)",
        "alter table c alter id type text; insert into c values ('x', 'c', 3)",
    )
    assert shop.run()["c"]["refresh"] == "done"
    assert shop.rows("a", "id") == [(1,), (2,), (3,)]
    assert shop.rows("b", "id") == [(1,), (2,), (5000000000,)]
    assert shop.rows("c", "id") == [("1",), ("2",), ("x",)]


def test_a_history_is_refreshed_by_its_policy(shop):
    shop.create("a")
    assert "throw away this history" in shop.define(a={"scd_type": "SCD_TYPE_2", **AUTOMATIC}).stderr
    shop.run()
    shop.sql("alter table a add z int default 5")
    assert shop.run()["a"]["refresh"] == "done"
    assert shop.rows("a", "z", "__END_AT") == [(5, None)] * 2


@pytest.mark.parametrize("scd_type", ["SCD_TYPE_1", "SCD_TYPE_2"])
def test_rows_that_share_a_chosen_key_are_counted(shop, scd_type):
    shop.create("ab")
    shop.sql("alter table a replica identity full", "alter table b replica identity full")
    shop.sql("insert into a values (3, 'a', 3), (4, 'a', 4)")
    chosen = {"primary_keys": ["v"], "scd_type": scd_type}
    shop.define(a=chosen, b=chosen)
    counted = ["dropped 2 rows that had the same 'v' as another; choose a key that is unique"]
    reports = shop.run()
    assert (reports["a"]["warnings"], reports["b"]["warnings"]) == (counted, [])
    assert shop.rows("a", "v") == [("a",), ("b",)]
    shop.sql("update b set w = 5", "update b set w = 6")
    assert shop.run()["b"]["warnings"] == []
    assert shop.run("--discard-history", command="refresh")["a"]["warnings"] == counted


def test_a_new_stream_warns_of_one_whose_founder_has_left(shop, inlet):
    shop.create("ab")
    shop.define(a={}, b={})
    assert shop.run()["a"]["warnings"] == []
    stream = inlet("watermark", "show", "shop").lines[0]["stream"]
    shop.define(b={})
    shop.run()
    shutil.rmtree(inlet.lake)
    assert [f"also keeps its log for '{stream}'" in line for line in shop.run()["b"]["warnings"]] == [True]
    assert shop.run()["b"]["warnings"] == []


def test_no_slot_is_left_behind(shop, inlet):
    shop.create("abc")
    shop.define(a={}, b={})
    shop.run()
    shutil.rmtree(inlet.lake)
    shop.define(b={}, a={}, c={"include_columns": ["id", "mistyped"]}, d={})
    reports = shop.run(status=1)
    assert "included column 'mistyped'" in reports["c"]["error"]["message"]
    assert (shop.rows("a", "id"), shop.count_slots()) == ([(1,), (2,)], 1)
    assert (shop.pipelines("delete", "shop").stderr, shop.count_slots()) == ("", 0)

    shop.pipelines.create(shop.spec({"mistyped": {}}))
    shop.run(status=1)
    shop.pipelines("delete", "shop")


def test_a_stopped_folder_still_remembers_its_filter(shop, inlet):
    shop.create("a")
    command = [
        "copy",
        "@shop",
        "out",
        "--table",
        "a",
        "--cdc",
        "--mode",
        "append",
        "--to-option",
        "format=csv",
    ]
    inlet(*command)
    for _ in range(2):
        assert "filter has changed" in inlet(*command, "--where", "w > 1", status=1).stderr
