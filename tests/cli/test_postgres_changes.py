"""PostgreSQL's changes arrive as its rows would, or the table stops and says why; the source is unharmed."""

import random
import signal
import tempfile
from contextlib import ExitStack
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from deltalake import DeltaTable

from servers.postgres import Server
from support.capture import Capture
from support.environment import seeds
from support.postgres import SETTINGS, Database
from support.postgres_types import AS_TEXT, ODD_SETTINGS, TYPED
from support.rows import assert_same_rows

# So long and irregular that the server stores it out of line.
LARGE = "(select string_agg(md5(n || random()::text), '') from generate_series(1, {}) n)"
BIG = LARGE.format(100)


@pytest.fixture
def capture(inlet, postgres):
    return Capture(inlet, postgres)


def assert_failures(reports, expected, kind):
    """Exactly these tables have failed, each with its text in the message or the hint."""
    errors = {table: report["error"] for table, report in reports.items() if report["status"] == "failed"}
    assert errors.keys() == expected.keys(), errors
    for table, text in expected.items():
        assert text in f"{errors[table]['message']} {errors[table]['hint']}", errors[table]
        assert kind is None or errors[table]["kind"] == kind, errors[table]


def tables(*names):
    return [word for name in names for word in ("--table", name)]


def made_by_inlet(postgres):
    query = """select slot_name::text as name from pg_replication_slots where database = current_database()
               union all select pubname from pg_publication"""
    return [row["name"] for row in postgres.rows(query) if row["name"].startswith("inlet_")]


ARRAYS = [
    ("int8[]", "{1,null}"),
    ("numeric(6,1)[]", "{1.5}"),
    ("uuid[]", "{}"),
    ("price[]", "{3.25}"),
    ("ints", "{4}"),
    ("ints[]", '{"{1,2}"}'),
    ("mood[]", "{sad,ok}"),
    ("pair[]", '{"(1,)",null}'),
    ("box[]", "{(1,1),(0,0);(2,2),(1,1)}"),
    ("interval[]", "{1 day}"),
    ("span", "1 day 00:00:01"),
    ("numeric", "1e45"),
    ("aclitem", "inlet=r/inlet"),
]


@pytest.mark.parametrize("more", [[], [("aclitem[]", "{inlet=r/inlet}")]], ids=["binary", "text"])
def test_every_type_is_the_same_in_snapshot_and_stream(capture, postgres, more):
    """An array of a type with no binary form makes the whole stream text."""
    cases = [case[:2] for case in TYPED] + AS_TEXT + ARRAYS + more
    columns = ", ".join(f"c{i} {case[0]}" for i, case in enumerate(cases))
    postgres.execute(f"""
        create type mood as enum ('ok', 'sad'); create type pair as (n int, b bytea);
        create domain price as numeric(5,2); create domain ints as int[]; create domain span as interval;
        create table t (id int primary key, {columns}); alter table t replica identity full;
        insert into t (id) values (0)""")
    postgres.execute(
        f"insert into t values (1, {', '.join(['%s'] * len(cases))})", [case[1] for case in cases]
    )
    postgres.execute("".join(f"alter database {postgres.name} set {one};" for one in ODD_SETTINGS))
    capture.load()
    snapshot = {row["id"]: row for row in capture.rows("t")}
    schema = DeltaTable(capture.out / "t").schema()

    names = ", ".join(f"c{i}" for i in range(len(cases)))
    postgres.execute(f"""insert into t select 2 * n + id, {names} from t, generate_series(1, 1100) n;
                         update t set id = id + 10000 where id < 2""")
    assert capture.load()["t"]["warnings"] == []
    ids = [*range(2, 2202), 10000, 10001]
    assert_same_rows(capture.rows("t"), [snapshot[n % 2] | {"id": n} for n in ids])
    assert DeltaTable(capture.out / "t").schema() == schema


def test_misread_postgresql_infinity_and_domain(capture):
    values = "('{}', 'infinity', 'infinity', 12.34), ('{}', '-infinity', '-infinity', 'NaN')"
    capture.sql(
        "create domain d1 as numeric(9,2); create domain d2 as d1",
        "create table t (id int primary key, ts timestamp, d date, v d2)",
        "insert into t values " + values.format(1, 2),
    )
    first = capture.load()["t"]
    capture.sql("insert into t values " + values.format(3, 4))
    assert capture.load()["t"]["warnings"] == first["warnings"] != []
    kinds = [(datetime.min, date.min, None), (datetime.max, date.max, Decimal("12.34"))]
    assert_same_rows(
        [tuple(row.values()) for row in capture.rows("t")], [(n, *kinds[n % 2]) for n in range(1, 5)]
    )
    assert "decimal(9,2)" in DeltaTable(capture.out / "t").schema().to_json()

    capture.sql("insert into t (id, d) values (5, '20245-01-01'), (6, '2024-01-01')")
    assert "row with id=5, column 'd'" in capture.load(status=1)["t"]["error"]["message"]
    assert capture.load("--on-bad-row", "quarantine")["t"]["rows_rejected"] == 1
    assert sorted(row["id"] for row in capture.rows("t")) == [1, 2, 3, 4, 6]


def partitioned(name):
    return f"""create table {name} (id int, day int, v text, primary key (id, day)) partition by range (day);
        create table {name}_0 partition of {name} for values from (0) to (10);
        create table {name}_1 (v text, day int not null, id int not null);
        alter table {name} attach partition {name}_1 for values from (10) to (20);
        insert into {name} values (1, 1, 'a'), (2, 11, 'b')"""


def test_lost_postgresql_partitioned_table(capture):
    gaps = {
        "attached": "has been attached",
        "filled": "has been attached",
        "detached": "detached or dropped",
        "returned": "has been attached",
        "truncated": "partition has been truncated",
    }
    names = ["ev", "emptied", *gaps]
    capture.sql(*map(partitioned, names))
    assert sorted(capture.load()) == sorted(names)
    capture.sql(
        "insert into ev values (3, 2, 'c'), (4, 12, 'd'); update ev set day = 13 where id = 1",
        "create table ev_2 partition of ev for values from (20) to (30); insert into ev values (5, 21, 'e')",
        "create table ev_3 (like ev); alter table ev attach partition ev_3 for values from (30) to (40)",
        "insert into ev values (6, 31, 'f'); delete from ev where id = 2",
        "truncate emptied; insert into emptied values (7, 7, 'g')",
        "create table attached_2 (like attached); insert into attached_2 values (8, 21, 'h')",
        "alter table attached attach partition attached_2 for values from (20) to (30)",
        """create table filled_2 (like filled); insert into filled_2 values (8, 21, 'h');
           alter table filled attach partition filled_2 for values from (20) to (30)""",
        "drop table detached_1",
        "alter table returned detach partition returned_0",
        "delete from returned_0",
        "alter table returned attach partition returned_0 for values from (0) to (10)",
        "truncate truncated_0",
    )
    assert_failures(capture.load(status=1), gaps, "gap")
    capture.assert_equal("ev", "emptied")


def test_lost_toast_in_logical_replication(capture):
    capture.sql(
        "create table t (id int primary key, n int, big text, list text[])",
        "create table whole (like t including all)",
        "alter table whole replica identity full",
        f"insert into t select n, 1, {LARGE.format(3200)} || n, array[{BIG}] from generate_series(1, 5) n",
        "insert into whole select * from t",
    )
    capture.load()
    for table in ("t", "whole"):
        capture.sql(f"update {table} set n = 2")
    capture.load()
    capture.assert_equal("t", "whole")

    for table in ("t", "whole"):
        capture.sql(
            f"update {table} set id = 10 where id = 1; update {table} set id = 1 where id = 2",
            f"update {table} set id = 2, n = 3 where id = 10",
            f"update {table} set big = {BIG} where id = 3; update {table} set n = 4 where id = 3",
            f"delete from {table} where id = 4; insert into {table} values (4, 5, {BIG}, null)",
            f"update {table} set n = n + 10",
        )
    capture.load()
    capture.assert_equal("t", "whole")


@seeds(sample=1, full=20)
def test_unchanged_values_reach_every_kind_of_destination(capture, inlet, postgres, postgres_server, seed):
    rng = random.Random(seed)
    capture.sql(
        "create table t (k text, id int, n int, a text, b text, primary key (id, k))",
        f"insert into t select 'k' || n % 3, n, 0, {BIG} || n, n || {BIG} from generate_series(1, 12) n",
    )
    with ExitStack() as cleanup:
        other = Database.create(postgres_server, postgres.name + "_to", cleanup)
        targets = [("out/", "upsert"), ("history/", "scd2"), (other.url, "upsert"), ("sqlite:to.db", "scd2")]
        ids = list(range(1, 13))
        for step in range(4):
            for new in range(100 * step, 100 * step + 30 * (step > 0)):
                row = rng.randrange(len(ids))
                change = rng.choice(
                    ["n = n + 1", f"a = {BIG}", "b = null", f"b = {BIG}", "k = k || ''''", "id"]
                )
                capture.sql(
                    f"update t set {f'id = {new}' if change == 'id' else change} where id = {ids[row]}"
                )
                ids[row] = new if change == "id" else ids[row]
            for to, mode in targets:
                capture.load("--mode", mode, to=to)
        expected = postgres.rows("select * from t")
        capture.assert_equal("t")
        assert_same_rows(other.rows("select * from t"), expected)
    inlet("copy", "sqlite:to.db", "from_sqlite", "--table", "t")
    for history in ("history/t", "from_sqlite"):
        current = [row for row in inlet("cat", history).lines if row["__END_AT"] is None]
        assert_same_rows([{name: row[name] for name in expected[0]} for row in current], expected)


def test_one_transaction_with_more_unchanged_values_than_are_held_at_once(capture):
    """Rows of many short values are stored out of line too. The keys change between all batches."""
    names = [f"c{i}" for i in range(60)]
    capture.sql(
        f"create table t (id int primary key, n int, {', '.join(f'{name} text' for name in names)})"
        " with (toast_tuple_target = 128)",
        f"insert into t select n, 0, {', '.join(['md5(random()::text) || n'] * len(names))}"
        " from generate_series(1, 30) n",
    )
    capture.load()
    capture.sql("""do $$ begin for i in 1..400 loop
        update t set id = id + 100 where id % 100 < 28;
        update t set c1 = md5(c1) || c1 where id % 100 = i % 40;
        update t set n = i where id = 28 and i < 9 or id = 29 and i > 390 or id = 30 and i % 50 = 0;
        end loop; end $$""")
    # The removal of each old key counts, and a row that a later change supersedes does not.
    assert capture.load()["t"]["rows_read"] > 400 * 27
    capture.assert_equal("t")
    assert capture.commits("t") == 2


def test_unchanged_values_under_a_mapping_a_filter_and_an_append(capture):
    names = ("mapped", "filtered", "entering", "appended")
    for name in names:
        capture.sql(f"""create table {name} (id int primary key, n int, big text, unused text);
                        insert into {name} select n, n, {BIG} || n, {BIG} from generate_series(1, 2) n""")

    def edit(task):
        name = task["source"]["table"]
        if name == "mapped":
            task["columns"] = [{"from": "id", "to": "key", "type": "long"}, {"from": "big", "to": "text"}]
        elif name == "appended":
            task["write"]["mode"] = "append"
        else:
            task["read"]["filter"] = "n = 1"

    job = capture.plan(edit=edit)
    capture.run(job)
    capture.sql("update mapped set n = 5; update filtered set id = id + 10")
    capture.sql("update entering set n = 1; update appended set n = 5")
    gaps = {"entering": "the destination does not have it", "appended": "REPLICA IDENTITY FULL"}
    assert_failures(capture.run(job, status=1), gaps, "gap")
    assert_same_rows(capture.rows("mapped"), capture.source.rows("select id as key, big as text from mapped"))
    assert_same_rows(capture.rows("filtered"), capture.source.rows("select * from filtered where n = 1"))


def test_a_key_other_than_the_replica_identity(capture):
    capture.sql(
        "create table t (id int primary key, code text, v int); insert into t values (1, 'a', 0), (2, 'b', 0)"
    )
    assert_failures(
        capture.load("--key", "code", status=1), {"t": "ALTER TABLE public.t REPLICA IDENTITY FULL"}, "config"
    )
    capture.sql("alter table t replica identity full")
    capture.load("--key", "code")
    capture.sql(
        "update t set code = 'c' where id = 1; update t set id = 3 where id = 2",
        "update t set code = 'a' where id = 3",
    )
    capture.load("--key", "code")
    capture.assert_equal("t")
    capture.sql(
        "alter table t replica identity default", "delete from t", "alter table t replica identity full"
    )
    assert_failures(capture.load("--key", "code", status=1), {"t": "did not hold its key"}, "gap")


def test_source_harmed_slot_growth(capture, postgres):
    capture.create("a")
    capture.sql("create table b (v text); alter table b alter v set storage external")
    capture.load("--table", "a")
    capture.sql("insert into b select repeat('x', 1000000) from generate_series(1, 20)")
    end = capture.log_end()
    assert [capture.load("--table", "a")["a"]["status"] for _ in range(2)] == ["unchanged"] * 2
    assert capture.slots()[0] >= end
    assert capture.commits("a") == 1

    # Neither a commit that is not flushed nor an open transaction keeps a run from its end.
    open_one = postgres.connect(autocommit=False)
    capture.sql("set synchronous_commit = off", "insert into a values (4, 'unflushed')")
    open_one.execute("insert into b values ('open')")
    capture.load("--table", "a")
    capture.assert_equal("a")


def test_the_sources_own_updates_never_fail(capture, inlet, postgres):
    capture.sql(
        "create table keyless (id int); create table nothing (id int primary key)",
        "alter table nothing replica identity nothing",
        "create table deferred (id int primary key deferrable)",
        "create unlogged table unlogged (id int primary key)",
        "create table parent (id int primary key); create table heir () inherits (parent)",
        "create view seen as select 1",
        "create table split (id int) partition by list (id); alter table split replica identity full",
        partitioned("ev") + "; alter table ev_1 replica identity nothing",
        "create table losing (id int primary key); insert into losing values (1)",
        "insert into keyless values (1)",
    )
    refusals = {
        "keyless": "ADD PRIMARY KEY",
        "nothing": "ALTER TABLE public.nothing REPLICA IDENTITY DEFAULT",
        "deferred": "deferrable",
        "unlogged": "SET LOGGED",
        "parent": "inherits",
        "seen": "no ordinary table",
        "split": "no primary key",
        "ev": "ALTER TABLE public.ev_1 REPLICA IDENTITY DEFAULT",
    }
    assert_failures(capture.load(*tables(*refusals), status=1), refusals, None)
    assert made_by_inlet(postgres) == []

    appends = ("--mode", "append", *tables("keyless", "split", "ev"))
    assert "only inserts are captured" in capture.load(*appends)["keyless"]["warnings"][0]
    capture.sql(
        "create table split_1 partition of split for values in (1); insert into split values (1)",
        "update split set id = 1; update ev set v = 'x'; update keyless set id = 2",
        "insert into keyless values (3)",
    )
    capture.load(*appends)
    assert_same_rows(capture.rows("keyless"), [{"id": 1}, {"id": 3}])
    assert capture.rows("split") == [{"id": 1}]

    capture.load("--table", "losing")
    capture.sql("alter table losing drop constraint losing_pkey")
    capture.load("--table", "losing", status=1)
    capture.sql("update losing set id = 2")

    for options in (appends, ("--table", "losing")):
        inlet("watermark", "reset", capture.plan(*options), "--release", "--allow-duplicates")
    assert made_by_inlet(postgres) == []


def test_a_check_gives_the_statements_that_a_role_needs(inlet, postgres):
    postgres.execute("""create schema shop; create table shop.t (id int primary key);
        insert into shop.t values (1);
                        alter table shop.t enable row level security""")
    reader = postgres.create_role("reader")
    postgres.execute("grant usage on schema shop to reader")
    command = ("copy", reader.url, "t", "--table", "shop.t", "--cdc")
    hints = inlet(*command, status=1).json["error"]["hint"].split("\n")
    assert [" ".join(hint.split()[1:3]) for hint in hints] == [
        "ALTER ROLE", "GRANT CREATE", "GRANT USAGE", "ALTER ROLE", "ALTER TABLE",
    ]  # fmt: skip
    for hint in hints:
        postgres.execute(hint.removeprefix("run: ").split("; or ")[0])
    inlet(*command)
    postgres.execute("insert into shop.t values (2)")
    inlet(*command)
    assert_same_rows(inlet("cat", "t").lines, [{"id": 1}, {"id": 2}])


def test_a_users_own_slot_and_publication_are_checked_and_left_alone(inlet, postgres):
    reader = postgres.create_role("reader", "replication")
    capture = Capture(inlet, reader)
    postgres.execute(f"""{partitioned("ev")}; create table t (id int primary key, v text);
        create table some_rows (like t including all);
                         grant select on ev, t, some_rows to reader""")
    job = capture.plan(
        edit=lambda task: task["read"].update(capture={"slot": "mine", "publication": "My 'own'"})
    )
    missing = capture.run(job, status=1)["t"]["error"]["hint"]
    assert "pg_create_logical_replication_slot('mine', 'pgoutput')" in missing
    assert "CREATE PUBLICATION \"My 'own'\"" in missing

    # The slot is older than the publication, and has changes from before it.
    postgres.execute("select pg_create_logical_replication_slot('mine', 'pgoutput')")
    postgres.execute("insert into t values (1, 'early')")
    postgres.execute("""create publication "My 'own'" for table ev, some_rows where (id > 0)
                        with (publish_via_partition_root)""")
    assert_failures(
        capture.run(job, status=1), {"t": "ADD TABLE public.t", "some_rows": "only some rows"}, "config"
    )
    postgres.execute("""alter publication "My 'own'" set table ev, some_rows, t""")
    capture.run(job)
    postgres.execute("insert into t values (2, 'late'); update ev set v = 'x'; delete from ev where id = 2")
    capture.run(job)
    capture.assert_equal("t", "ev")
    postgres.execute("truncate ev_0")
    assert_failures(capture.run(job, status=1), {"ev": "truncated"}, "gap")

    inlet("watermark", "reset", job, "--release")
    assert len(capture.slots()) == 1
    assert len(postgres.rows("select * from pg_publication_rel")) == 3
    assert made_by_inlet(postgres) == []


HARMLESS = {
    "labelled": [
        "alter type labelled_mood add value 'sad' before 'ok'",
        "update {} set m = 'sad' where id = 1",
    ],
    "added": ["alter table {} add n int", "insert into {} values (4, 'four', 4)"],
    "longer": [
        "update {} set v = 'x'",
        "alter table {} alter v type text",
        "update {} set v = repeat('y', 50) where id = 1",
    ],
    "vacuumed": ["vacuum full {}", "delete from {} where id = 1"],
    "defaulted": [
        "alter table {} add n int; alter table {} alter n set default 7",
        "insert into {} values (4, 'four')",
    ],
    "fleeting": ["alter table {} add n int", "update {} set n = 1, v = 'x'", "alter table {} drop n"],
}
GAPS = {
    "relabelled": (["alter type relabelled_mood rename value 'ok' to 'fine'"], "label was renamed"),
    "renamed_column": (["alter table {} rename v to w"], "renamed to 'w'"),
    "renamed_back": (
        ["alter table {} rename v to w", "update {} set w = 'x'", "alter table {} rename w to v"],
        "renamed",
    ),
    "retyped": (["alter table {} alter id type text"], "changed its type"),
    "rewritten": (["alter table {} alter v type varchar(40) using upper(v)"], "rewritten"),
    "backfilled": (["alter table {} add n int default 7"], "with a default"),
    "numbered": (["alter table {} add n serial"], "rewritten"),
    "replaced_column": (["alter table {} drop v, add v text"], "dropped and added again"),
    "rekeyed": (["alter table {} drop constraint {}_pkey, add primary key (v)"], "primary key has changed"),
    "replaced": (["drop table {}", "create table {} (id int primary key, v varchar(40))"], "replaced"),
    "unpublished": (
        ["alter publication {own} drop table {}", "delete from {}", "alter publication {own} add table {}"],
        "out of its publication",
    ),
}


def test_ddl_is_followed_or_stops_its_table_alone(capture, postgres):
    capture.create(*HARMLESS, *GAPS, "dropped_column")
    for name in ("labelled", "relabelled"):
        capture.sql(
            f"create type {name}_mood as enum ('ok'); alter table {name} add m {name}_mood default 'ok'"
        )
    capture.sql(
        "create table computed (id int primary key, twice int generated always as (2 * id) stored, v text)"
    )
    assert "'twice' is left out" in capture.load()["computed"]["warnings"][0]
    own = min(made_by_inlet(postgres))
    for name, statements in (HARMLESS | {name: gap[0] for name, gap in GAPS.items()}).items():
        capture.sql(*(statement.replace("{}", name).replace("{own}", own) for statement in statements))
    capture.sql(
        "insert into computed (id, v) values (1, 'x')", "update dropped_column set v = 'last' where id = 1"
    )
    capture.sql("alter table dropped_column drop v", "insert into dropped_column values (4)")

    for _ in range(2):
        assert_failures(capture.load(status=1), {name: gap[1] for name, gap in GAPS.items()}, "gap")
    capture.assert_equal(*HARMLESS)
    assert capture.rows("computed") == [{"id": 1, "v": "x"}]
    assert {row["id"]: row["v"] for row in capture.rows("dropped_column")} == {
        1: "last",
        2: "v2",
        3: "v3",
        4: None,
    }
    assert {capture.commits(name) for name in GAPS} == {1}


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (["select pg_drop_replication_slot('{}')"], "is gone"),
        (
            [
                "select pg_drop_replication_slot('{}')",
                "select pg_create_logical_replication_slot('{}', 'pgoutput')",
            ],
            "made again",
        ),
        (["select pg_replication_slot_advance('{}', pg_current_wal_lsn())"], "advanced"),
        (["drop publication {}_inserts", "update t set v = 'y'"], "does not exist"),
    ],
    ids=["dropped", "recreated", "advanced", "publication"],
)
def test_a_slot_that_lacks_changes_is_a_gap_until_a_refresh(capture, postgres, harm, message):
    capture.create("t")
    job = capture.plan()
    capture.run(job)
    capture.sql(
        "update t set v = 'x'", *(statement.format(min(made_by_inlet(postgres))) for statement in harm)
    )
    assert_failures(capture.run(job, status=1), {"t": message}, "gap")
    capture.run(job, command="refresh")
    capture.sql("delete from t where id = 1")
    capture.run(job)
    capture.assert_equal("t")


def test_settings_a_restart_and_lost_log(inlet):
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="inlet-postgres-")))
        low = {"wal_level": "replica", "max_wal_senders": "1", "max_replication_slots": "1"}
        with Server(folder, SETTINGS | low) as server:
            capture = Capture(inlet, Database(server, "postgres", cleanup))
            capture.create("t")
            error = capture.load(status=1)["t"]["error"]
            assert all(f"ALTER SYSTEM SET {name} = " in error["hint"] for name in low)

        # Two slots are enough for any number of tables.
        tight = {"max_replication_slots": "2", "max_slot_wal_keep_size": "0", "wal_sender_timeout": "2s"}
        server = cleanup.enter_context(Server(folder, SETTINGS | tight, port=server.port))
        capture.create(*(f"t{i}" for i in range(8)))
        job = capture.plan()
        capture.run(job, "--jobs", "4")

        run = capture.start(job)
        capture.sql("update t set v = 'before'")
        capture.wait_until_equal("t")
        server.stop()
        server.start()
        capture.sql("update t set v = 'after'")
        capture.wait_until_equal("t")
        run.kill(signal.SIGTERM)

        for _ in range(2):
            capture.sql("update t set v = v || 'x'", "select pg_switch_wal()", "checkpoint")
        assert "has removed log" in capture.run(job, status=1)["t"]["error"]["message"]
        capture.run(job, command="refresh")
        capture.assert_equal("t")


def test_a_snapshot_joins_the_stream_while_the_source_is_written(capture, postgres):
    """An append shows every row that comes twice or never."""
    capture.sql(
        "create table t (id serial primary key, pad text)",
        "insert into t (pad) select repeat('x', 500) from generate_series(1, 20000)",
    )
    run = capture.inlet.start("copy", "@db", "out/", "--cdc", "--mode", "append")
    writers = [postgres.connect(autocommit=False) for _ in range(2)]
    turn = 0
    while run.process.poll() is None:
        # One of the two is always open.
        writers[turn % 2].execute("insert into t (pad) values ('during')")
        turn += 1
        writers[turn % 2].commit()
    run.wait()
    for writer in writers:
        writer.commit()
    capture.load("--mode", "append")
    capture.assert_equal("t")
