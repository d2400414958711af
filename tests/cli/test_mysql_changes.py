"""Change capture from the binary log of MariaDB and MySQL."""

import json
import math
import random
import struct
from functools import cached_property

import pytest

from support.capture import Capture, by_table
from support.environment import seeds
from support.mysql import purge_older_files
from support.mysql_types import TYPES
from support.rows import assert_same_rows, delta_rs_rows
from support.runner import wait_until


class BinlogCapture(Capture):
    @cached_property
    def job(self):
        """The tables that the database has when it is first asked for."""
        return self.plan()

    def follow(self, *arguments, **options) -> dict:
        return self.run(self.job, *arguments, **options)

    def assert_as_copied(self):
        """Compares `t` with a full load, whose values other tests vouch for."""
        self.inlet("copy", self.source.url, "copied", "--table", "t", "--mode", "overwrite")
        copied = {row["id"]: row for row in delta_rs_rows(self.inlet.folder / "copied")}
        captured = {row["id"]: row for row in self.rows("t")}
        assert captured.keys() == copied.keys()
        for key, row in captured.items():
            assert_same_rows(row.items(), copied[key].items())


@pytest.fixture
def capture(inlet, any_mysql):
    return BinlogCapture(inlet, any_mysql)


@pytest.fixture
def set_global(any_mysql):
    """Changes a setting of the server until the test ends."""
    before = {}

    def change(name, value):
        before.setdefault(name, any_mysql.rows(f"select @@global.{name} v")[0]["v"])
        any_mysql.execute(f"set global {name} = %s", [value])

    yield change
    for name, value in before.items():
        any_mysql.execute(f"set global {name} = %s", [value])


def assert_gap(report, words):
    assert report["error"]["kind"] == "gap", report
    assert words in report["error"]["message"]
    assert "inlet refresh" in report["error"]["hint"]


MANY = ", ".join(f"'m{i}'" for i in range(300))
FLAGS = ", ".join(f"'f{i}'" for i in range(64))
# A column's type, and values as SQL.
MORE_TYPES = [
    ("tinyint(1)", "-3", "5"),
    ("bigint unsigned", "9007199254740993", "18446744073709551615"),
    ("year", "1901", "2000"),
    ("int", "-1", "1"),
    ("float(7,3) unsigned", "1.5", "9999.999"),
    ("double", "-0e0", "1.7976931348623157e308"),
    ("decimal(19,9)", "-1234567890.000000001", "0", "0.1"),
    ("decimal(45,2) zerofill", "0", "12.5"),
    ("decimal(40,0)", "0", "-1" + "0" * 39),
    ("decimal(60,30)", "-0.5", "0"),
    ("bit(8)", "255", "0"),
    ("date", "'0000-00-00'", "'2010-00-05'", "'2010-02-30'"),
    ("datetime", "'0000-00-00'", "'2024-02-29 23:59:59'"),
    ("datetime(1)", "'1969-12-31 23:59:59.9'", "'0000-01-01 00:00:00.1'"),
    ("datetime(4)", "'2024-03-31 02:30:00.0001'"),
    ("timestamp null", "0", "'2001-02-03 04:05:06'"),
    ("timestamp(6) null", "'2001-02-03 04:05:06.000007'"),
    *(
        (f"time({n})", "'-0:0:0.987654'", "'-1:02:03.123456'", "'-0:0:1'", "'800:0:0.5'")
        for n in (1, 2, 4, 5, 6)
    ),
    ("char(255)", "repeat('😀', 255)", "'a  '", "' '"),
    ("char(4) character set utf32", "'a '", "'😀'"),
    ("char(4) character set ucs2", "'Ā '", "'†'", "' '"),
    ("char(4) character set latin1", "'é '"),
    ("varchar(300) character set ascii", "repeat('a', 300)"),
    ("binary(255)", "x'00200000'", "''", "x'2020'"),
    ("point", "point(1, 2)"),
    ("varbinary(3)", "x'0000'"),
    ("tinytext character set cp1251", "'Жук'"),
    ("mediumblob", "repeat(x'ff', 70000)"),
    ("enum('é', '😀')", "'😀'", "'no such label'"),
    ("enum('é', 'ß') character set latin1", "'é'", "'ß'"),
    ("set('é', 'ж') character set utf16", "'é,ж'", "'ж'"),
    ("enum('a', 'b') character set binary", "'b'"),
    (f"enum({MANY})", "'m299'"),
    (f"set({FLAGS})", "'f0,f63'"),
    ("int invisible", "7"),
]
MARIADB_TYPES = [
    (
        "uuid",
        "'123e4567-e89b-12d3-a456-426655440000'",
        "'00000000-0000-0000-0000-000000000000'",
        "'6ccd780c-baba-4026-9564-5b8c65602000'",
    ),
    ("inet4", "'10.0.0.0'", "'255.1.2.3'", "'0.0.0.0'"),
    ("inet6", "'::'", "'::1'", "'1:0:2:3:4:5:6:7'", "'::ffff:1.2.3.4'"),
    ("inet6", "'::1.2.3.4'", "'1::'", "'1:0:0:2:0:0:0:3'", "'1:2:3:4:5:6:7:abcd'"),
    ("text compressed", "repeat('é', 5000)", "'short'", "''"),
    ("varchar(255) compressed character set latin1", "repeat('é', 255)", "'a'"),
    ("blob compressed", "repeat(x'00ff', 500)"),
    ("varchar(9) collate utf8mb4_uca1400_ai_ci", "'é'"),
    ("text unique", "uuid()"),
]


def test_snapshot_and_stream_agree_on_every_type(capture, any_mysql, set_global):
    kinds = [(kind[0], kind[2], kind[4]) for kind in TYPES] + MORE_TYPES
    if any_mysql.server.is_mariadb:
        kinds += MARIADB_TYPES
    elif any_mysql.rows("select version() >= '9' v")[0]["v"]:
        kinds.insert(0, ("vector(3)", "string_to_vector('[1.5, -2, 0]')"))
    names = ", ".join(f"c{i}" for i in range(len(kinds)))
    columns = ", ".join(f"c{i} {kind[0]}" for i, kind in enumerate(kinds))
    any_mysql.execute(f"""create table t (id int primary key, n int, {columns}, kept int as (n + 1) stored,
        computed varchar(20) as (concat('é', n)) virtual)""")
    if not any_mysql.server.is_mariadb:
        any_mysql.execute("create index by_expression on t ((n * 2))")

    def insert(first):
        rows = [
            f"({first + at}, 1, {', '.join(kind[1:][at % (len(kind) - 1)] for kind in kinds)})"
            for at in range(4)
        ]
        any_mysql.execute(f"""set sql_mode = 'ALLOW_INVALID_DATES';
            insert into t (id, n, {names}) values {", ".join(rows)};
            insert into t (id) values ({first + 4})""")

    insert(0)
    usual_mode = any_mysql.rows("select @@sql_mode v")[0]["v"]
    set_global("sql_mode", "PAD_CHAR_TO_FULL_LENGTH")
    first = capture.follow()["t"]
    set_global("sql_mode", usual_mode)
    insert(10)
    second = capture.follow()["t"]
    assert second["warnings"] == first["warnings"] != []
    insert(20)
    any_mysql.execute("""set sql_mode = 'ALLOW_INVALID_DATES';
        update t set n = 2, id = id + 100 * (id % 2) where id >= 20""")
    capture.follow()
    capture.assert_as_copied()


def test_every_character_set(capture, any_mysql):
    sets = {row["Charset"]: row["Maxlen"] for row in any_mysql.rows("show character set")}
    columns = ", ".join(f"`{name}` mediumtext character set {name}" for name in sets)
    any_mysql.execute(f"create table t (id int primary key, {columns})")
    capture.follow()
    text = "".join(chr(code) for code in [*range(0xD800), *range(0xE000, 0x10000), 0x1F600, 0x20000])
    converted = ", ".join(f"convert(@text using {name})" for name in sets)
    raw = ", ".join(f"x'{bytes(range(256)).hex()}'" if size == 1 else "null" for size in sets.values())
    any_mysql.execute(
        f"set sql_mode = '', @text = %s; insert into t values (1, {converted}), (2, {raw})", [text]
    )
    capture.follow()
    capture.assert_as_copied()


def test_misread_mysql_unsigned_bigint_and_enum_in_binlog(capture, any_mysql):
    any_mysql.execute("""create table t (id int primary key, e enum('lo', 'hi'), v bigint unsigned);
        insert into t values (1, 'hi', 9007199254740993), (2, 'lo', 18446744073709551615)""")
    capture.follow()
    # The labels' numbers change after the first two rows are logged.
    any_mysql.execute("""insert into t select id + 2, e, v from t;
        alter table t modify e enum('new', 'hi', 'lo'); insert into t values (5, 'new', 0)""")
    capture.follow()
    values = [("hi", 2**53 + 1), ("lo", 2**64 - 1)] * 2 + [("new", 0)]
    assert_same_rows(capture.rows("t"), [{"id": i, "e": e, "v": v} for i, (e, v) in enumerate(values, 1)])


def random_json(rng, depth=0):
    kind = rng.randrange(7 if depth < 3 else 5) if depth else 6
    if kind == 0:
        return rng.choice([None, True, False, 0, -32768, 65535, -(2**31), 2**32 - 1, -(2**63), 2**64 - 1])
    if kind == 1:
        value = struct.unpack("d", rng.randbytes(8))[0]
        return value if math.isfinite(value) and abs(value) < 1e300 else -0.0
    if kind == 2:
        return round(rng.uniform(-10, 10), rng.choice([0, 2, 17])) * 10.0 ** rng.randint(-20, 20)
    if kind <= 4:
        return "".join(rng.choices('a/é😀"\\\0\b\f\n\r\t\x1f\x7f', k=rng.choice([0, 3, 200])))
    members = [random_json(rng, depth + 1) for _ in range(rng.randrange(0 if depth else 4, 7))]
    return (
        members
        if kind == 5
        else dict(zip(rng.sample(["a", "b", "k k", 'q"', "é", "", "long_key"], 7), members, strict=False))
    )


def random_path(rng, value):
    path = "$"
    while value and isinstance(value, dict | list) and (path == "$" or rng.random() < 0.6):
        step = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if isinstance(value, dict):
            path += "." + json.dumps(step)
        else:
            path += rng.choice([f"[{step}]", f"[last-{len(value) - 1 - step}]"])
        value = value[step]
    return path


@seeds(sample=1, full=20)
def test_lost_mysql_partial_json_and_binary_json(inlet, mysql, seed):
    rng = random.Random(seed)
    capture = BinlogCapture(inlet, mysql)
    mysql.execute("create table t (id int primary key, n int, other json, j json)")
    capture.follow()
    documents = [random_json(rng) | {"k": 1, "pad": "x" * rng.choice([1000, 1000, 70000])} for _ in range(60)]
    own_types = """json_array(cast('2020-01-02' as date), cast('-800:01:02.5' as time(1)), -1.50, 0.001, 100,
        cast('2020-01-02 03:04:05.06' as datetime(2)), x'cafe', cast(repeat('b', 114) as binary), b'101',
        1e15, 1e14, 123456789012345678e0, 1234567890123456.7e0, 1e-15, 1e-16, 0e0, (select 'a'))"""
    with mysql.connect() as connection, connection.cursor() as cursor:
        cursor.execute("set binlog_row_value_options = 'PARTIAL_JSON'")
        cursor.execute(f"insert into t values (-1, 1, '\"alone\"', {own_types})")
        for i, document in enumerate(documents):
            cursor.execute("insert into t values (%s, 1, '[1]', %s)", [i, json.dumps(document)])
            edits = [random_path(rng, document), json.dumps(random_json(rng, 1)), random_path(rng, document)]
            edit = rng.choice(
                [
                    "json_remove(json_replace(j, %s, cast(%s as json)), %s)",
                    "json_set(j, %s, cast(%s as json), concat(%s, '.z'), 1, '$.c', 2)",
                    "json_set(j, concat(%s, '[9]'), cast(%s as json), %s, null)",
                ]
            )
            if i % 6:
                cursor.execute(f"update t set j = {edit} where id = {i}", edits)
        cursor.execute("update t set n = 2, j = json_set(j, '$.k', 7) where id % 2 = 0")
    assert any(event["Event_type"] == "Update_rows_partial" for event in last_events(mysql))
    capture.follow()
    capture.assert_equal("t")


def last_events(database):
    return database.rows("show binlog events in %s", [database.rows("show binary logs")[-1]["Log_name"]])


def test_only_what_commits_arrives(capture, any_mysql, set_global):
    any_mysql.execute("create table t (id int, name varchar(9), v longtext, primary key (id, name))")
    any_mysql.execute("insert into t values (1, 'a', 'x'), (2, 'a', 'x'), (3, 'a', 'x')")
    capture.follow()
    # Writing a table without transactions makes the server log what it rolls back.
    any_mysql.execute("""create table plain (n int) engine = MyISAM;
        begin; insert into t values (4, 'kept', ''); savepoint `A b`; insert into t values (5, 'undone', '');
        savepoint inner_one; insert into plain values (1); delete from t; rollback to `a B`;
        insert into t values (6, 'undone', ''); insert into plain values (2); rollback to `A b`;
        insert into t values (7, 'kept', ''); commit;
        begin; savepoint first; insert into t values (8, 'undone', ''); insert into plain values (3);
        rollback to first; commit;
        begin; insert into t values (9, 'undone', ''); insert into plain values (4); rollback;
        update t set name = 'A' where id = 1; update t set id = id + 1 where id > 1 order by id desc;
        replace into t values (3, 'a', 'replaced'); create table made as select * from t""")
    set_global("binlog_checksum", "NONE")
    any_mysql.execute(
        "insert into t values (20, 'bare', repeat('b', 3000000)), (21, 'bare', repeat('c', 3000000))"
    )
    set_global("binlog_checksum", "CRC32")
    if any_mysql.server.is_mariadb:
        set_global("log_bin_compress", 1)
        set_global("log_bin_compress_min_len", 10)
    compress = "" if any_mysql.server.is_mariadb else "set binlog_transaction_compression = on;"
    any_mysql.execute(f"""{compress} alter table t add later int;
        begin; update t set later = id; delete from t where id = 21;
        insert into t values (22, '', '', 0); commit""")
    kinds = " ".join(event["Event_type"] for event in last_events(any_mysql))
    assert "compressed" in kinds or "Transaction_payload" in kinds
    capture.follow()
    capture.assert_equal("t")
    any_mysql.execute("truncate t; insert into t values (1, 'again', '', 1)")
    capture.follow()
    capture.assert_equal("t")


def test_xa_transactions_arrive_when_they_commit(capture, any_mysql):
    any_mysql.execute("create table t (id int primary key)")
    capture.follow()
    sessions = {name: any_mysql.connect() for name in ("late", "undone", "soon", "purged")}

    def prepare(name, key):
        for statement in ["xa start '{0}'", "insert into t values ({1})", "xa end '{0}'", "xa prepare '{0}'"]:
            sessions[name].query(statement.format(name, key))

    for key, name in enumerate(["late", "undone", "soon"]):
        prepare(name, key)
    any_mysql.execute("xa start 'x'; insert into t values (9); xa end 'x'; xa commit 'x' one phase")
    sessions["soon"].query("xa commit 'soon'")
    any_mysql.execute("flush binary logs")
    capture.follow()
    assert_same_rows(capture.rows("t"), [{"id": 2}, {"id": 9}])
    sessions["undone"].query("xa rollback 'undone'")
    sessions["late"].query("xa commit 'late'")
    capture.follow()
    assert_same_rows(capture.rows("t"), [{"id": 0}, {"id": 2}, {"id": 9}])

    prepare("purged", 5)
    any_mysql.execute("flush binary logs")
    capture.follow()
    sessions["purged"].query("xa commit 'purged'")
    purge_older_files(any_mysql)
    assert_gap(capture.follow(status=1)["t"], "XA transaction")


FOLLOWED = [
    "alter table {t} add column x int, add (y varchar(5) default null comment 'not null, default 1', z json)",
    "alter table {t} add x timestamp(3) null first, add index (n), algorithm = copy",
    "/* a tool */ ALTER TABLE {db}.`{t}` /*!50100 ADD `a``é` numeric(5) unsigned after id */ -- , add b int",
    "alter table {t} modify s varchar(90) not null default 'x', alter n set default 5, comment 'drop n'",
    "alter table {t} change n N int(4) after s, modify d datetime(6), engine = InnoDB",
    "alter table {t} convert to character set utf8mb4; optimize table {t}; create index i on {t} (n)",
    "alter table {t} partition by range (id) (partition a values less than (9));"
    " alter table {t} add partition (partition b values less than (99))",
    "create table if not exists {t} (other int); create table {t}_2 like {t}; drop table {t}_2",
    "create temporary table {t} (n int); truncate {t}; drop table {t}",
    "truncate table {db} . {t}",
]
PARTITIONED = (
    "alter table {t} partition by range (id) "
    "(partition a values less than (2), partition b values less than (99));"
)
STOPPED = [
    ("alter table {t} add x int default 5", "added with a default"),
    ("alter table {t} add x int not null", "added with a default"),
    ("alter table {t} add x int as (n + 1)", "computed values"),
    ("alter table {t} drop n; alter table {t} add n int", "dropped and added again"),
    ("alter table {t} rename column n to m", "renamed"),
    ("alter table {t} change n m int", "renamed"),
    ("alter table {t} modify n varchar(20)", "redefined"),
    ("alter table {t} modify d datetime", "redefined"),
    ("alter table {t} modify s char(30)", "redefined"),
    ("set sql_mode = ''; alter table {t} modify n int not null", "redefined"),
    ("alter table {t} convert to character set ascii", "converted"),
    ("alter table {t} engine = MyISAM", "engine"),
    ("alter table {t} drop id", "key's column"),
    ("alter table {t} drop primary key, add primary key (id, n); update {t} set s = ''", "primary key"),
    (PARTITIONED + "alter table {t} drop partition a", "partition was dropped"),
    (PARTITIONED + "alter table {t} truncate partition a", "TRUNCATE"),
    (
        "create table {t}_2 like {t}; alter table {t}_2 partition by hash (id);"
        " alter table {t}_2 exchange partition p0 with table {t}",
        "traded",
    ),
    ("create table {t}_2 like {t}; rename table {t} to {t}_3, {t}_2 to {t}", "renamed"),
    ("drop table {t}; create table {t} (id int primary key)", "dropped"),
    ("set sql_log_bin = 0; alter table {t} add x int; set sql_log_bin = 1; delete from {t}", "no statement"),
    ("set binlog_row_image = 'MINIMAL'; update {t} set n = 5", "binlog_row_image"),
]


def test_alterations_are_followed_or_stop_their_table(capture, any_mysql, set_global):
    if not any_mysql.server.is_mariadb:
        set_global("innodb_file_per_table", 1)
    cases = {f"followed{i}": sql for i, sql in enumerate(FOLLOWED)}
    cases |= {f"stopped{i}": sql for i, (sql, _) in enumerate(STOPPED)}
    cases |= {"dropped": "alter table {t} drop n", "é": "set names latin1; truncate `{latin}`"}
    if any_mysql.server.is_mariadb:
        cases["followed_in_phases"] = "set binlog_alter_two_phase = 1; alter table {t} add x int"
    for name in cases:
        any_mysql.execute(f"""create table {name} (id int primary key, n int, s varchar(9), d datetime(3))
            charset latin1;
            insert into {name} values (1, 1, 'a', '2020-01-01 00:00:00.5')""")
    capture.follow()
    for name, sql in cases.items():
        any_mysql.execute(f"insert into {name} (id, n, s) values (2, 2, 'b')")
        with any_mysql.connect() as connection, connection.cursor() as cursor:
            for statement in sql.format(t=name, db=any_mysql.name, latin="\udce9").split(";"):
                cursor.execute(statement.encode(errors="surrogateescape"))
        if not name.startswith("stopped"):
            any_mysql.execute(f"insert into {name} (id, s) values (3, 'é')")
    reports = capture.follow(status=1)
    for i, (_, words) in enumerate(STOPPED):
        assert_gap(reports[f"stopped{i}"], words)
    assert [row["id"] for row in capture.rows("stopped0")] == [1]
    assert_same_rows([(row["id"], row["n"]) for row in capture.rows("dropped")], [(1, 1), (2, 2), (3, None)])

    # The definition that the first read left must fit the next rows too.
    followed = [name for name in cases if name.startswith(("followed", "é"))]
    any_mysql.execute(
        "".join(f"update {name} set s = 'c' where id = 3;" for name in followed)
        + "update followed0 set x = 1, z = '[]'"
    )
    reports = capture.follow(status=1)
    assert_gap(reports["stopped0"], "added with a default")
    for name in followed:
        assert reports[name]["status"] == "loaded", reports[name]
        lowered = [
            {key.lower(): value for key, value in row.items()}
            for row in any_mysql.rows(f"select * from {name}")
        ]
        assert_same_rows(capture.rows(name), lowered)
    capture.follow("--table", "stopped0", command="refresh")
    capture.assert_equal("stopped0")


def test_a_column_grows(capture, any_mysql, inlet):
    any_mysql.execute("create table t (id int primary key, n int); insert into t values (1, 1)")
    capture.follow()
    any_mysql.execute(
        "insert into t values (2, 2); alter table t modify n bigint; insert into t values (3, 1 << 40)"
    )
    capture.follow()
    assert_same_rows(inlet("cat", "out/t").lines, any_mysql.rows("select * from t"))


def test_a_log_that_lacks_changes_is_a_gap(capture, any_mysql, set_global, inlet):
    any_mysql.execute("create table t (id int primary key); insert into t values (0)")
    capture.follow()
    # A table that is idle moves on with the log.
    any_mysql.execute("flush binary logs")
    assert capture.follow()["t"]["status"] == "unchanged"
    purge_older_files(any_mysql)
    any_mysql.execute("insert into t values (1)")
    status = inlet("watermark", "show", capture.job).json
    assert 0 < status["lag_bytes"] < status["retained_bytes"]
    assert 0 <= status["lag_seconds"] < 60
    assert capture.follow()["t"]["rows_written"] == 1

    def expect_gap(words):
        before = capture.rows("t")
        assert_gap(capture.follow(status=1)["t"], words)
        assert_same_rows(capture.rows("t"), before)
        capture.follow(command="refresh")
        capture.assert_equal("t")

    any_mysql.execute("set binlog_format = 'STATEMENT'; insert into t values (2)")
    expect_gap("logged as a statement")
    set_global("binlog_row_metadata", "MINIMAL")
    any_mysql.execute("insert into t values (3)")
    set_global("binlog_row_metadata", "FULL")
    expect_gap("binlog_row_metadata")
    any_mysql.execute("insert into t values (4)")
    any_mysql.execute("flush binary logs")
    purge_older_files(any_mysql)
    expect_gap("purged")

    # The new log has a file of the same name, and a longer one.
    number = int(any_mysql.rows("show binary logs")[-1]["Log_name"].split(".")[-1])
    second = any_mysql.rows("select now() v")
    wait_until(lambda: any_mysql.rows("select now() v") != second)
    reset = "reset master" if any_mysql.server.is_mariadb else "reset binary logs and gtids"
    any_mysql.execute(
        f"{reset} to {number}; " + "".join(f"insert into t values ({i});" for i in range(5, 30))
    )
    expect_gap("reset")


def test_the_check_names_each_fix(inlet, any_mysql, set_global):
    any_mysql.execute("""create table parent (id int primary key); create table keyless (n int);
        create table child (id int primary key, p int,
                            constraint fk foreign key (p) references parent (id) on delete cascade);
        create table plain (id int primary key) engine = MyISAM; create view v as select 1 id""")
    reader = any_mysql.create_user("reader", "select")
    wrong = {"binlog_format": "MIXED", "binlog_row_image": "NOBLOB", "binlog_row_metadata": "MINIMAL"}
    for name, value in wrong.items():
        set_global(name, value)
    error = inlet("copy", reader.url, "out/", "--cdc", "--table", "parent", status=1).json["error"]
    fixes = [line.removeprefix("run ").split(", ")[0] for line in error["hint"].splitlines()]
    assert sum("GRANT REPLICATION" in fix for fix in fixes) == 2
    assert all(name in error["message"] for name in wrong)
    for fix in fixes:
        any_mysql.execute(fix.replace("PERSIST", "GLOBAL"))

    tables = [word for name in ["parent", "child", "keyless", "plain", "v"] for word in ("--table", name)]
    inlet("copy", reader.url, "out/", "--cdc", *tables, status=1)
    any_mysql.execute("insert into parent values (1); insert into child values (1, 1); delete from parent")
    reports = by_table(inlet("copy", reader.url, "out/", "--cdc", *tables, status=1).lines)
    assert (reports["parent"]["status"], reports["parent"]["warnings"]) == ("loaded", []), reports
    assert "ADD PRIMARY KEY" in reports["keyless"]["error"]["hint"]
    assert "ENGINE = InnoDB" in reports["plain"]["error"]["hint"]
    assert "view" in reports["v"]["error"]["message"]
    # A server that logs the cascade needs no warning.
    is_stale = delta_rs_rows(inlet.folder / "out/child") != []
    assert is_stale == ("`fk`" in "".join(reports["child"]["warnings"]))


def test_a_snapshot_waits_for_an_open_writer_and_lets_others_by(capture, any_mysql, inlet):
    any_mysql.execute("create table t (id int primary key)")
    writer = any_mysql.connect(autocommit=False)
    writer.query("insert into t values (1)")
    run = inlet.start("copy", any_mysql.url, "out/", "--cdc", "--mode", "append")
    waiting = "select 1 from information_schema.processlist where info like 'LOCK TABLES %t` READ'"
    wait_until(lambda: run.process.poll() is not None or any_mysql.rows(waiting))
    any_mysql.execute("insert into t values (2)")
    writer.commit()
    run.wait()
    inlet("copy", any_mysql.url, "out/", "--cdc", "--mode", "append")
    assert_same_rows(capture.rows("t"), [{"id": 1}, {"id": 2}])


def test_a_surrogate_makes_a_bad_row(capture, any_mysql):
    any_mysql.execute("create table t (id int primary key, s varchar(5) character set ucs2)")
    capture.follow()
    any_mysql.execute("insert into t values (1, 'a'), (2, _ucs2 x'd800'), (3, 'c')")
    assert "id=2" in capture.follow(status=1)["t"]["error"]["message"]
    report = capture.load("--on-bad-row", "quarantine")["t"]
    assert (sorted(row["id"] for row in capture.rows("t")), report["rows_rejected"]) == ([1, 3], 1)
