"""PostgreSQL as a destination: its types, its rights, and commits whose replies are lost."""

import select
import signal
import socket
import threading
import time
from contextlib import contextmanager

import pytest

from servers.loopback import HOST
from support.rows import json_lines
from support.sources import numbers

BINARY = {
    "uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
    "jsonb": '{"a": [1, 2.50]}',
    "json": '{"a":  1, "a": 2}',
    "varchar(5)": "héllo",
    "char(4)": "ab",
    "numeric(12,3)": "-12345.678",
    "numeric(38,0)": "1" + "0" * 37,
    "timestamp(3)": "2024-01-02 03:04:05.678",
    "oid": "4294967295",
    "name": "n",
}
TEXT = {
    "numeric": "1e-40",
    "numeric(60,2)": "9" * 58 + ".99",
    "numeric(3,-2)": "12300",
    "integer[]": "{1,NULL,3}",
    "varchar(3)[]": '{"a,b",""}',
    "bytea[]": '{"\\\\x00ff"}',
    "timestamptz[]": '{"2024-01-02 03:04:05+02"}',
    "box[]": "{(1,1),(0,0);(2,2),(1,1)}",
    "interval": "-1 year 2 days -03:04:05.000006",
    "timetz": "01:02:03+04",
    "inet": "10.0.0.0/8",
    "bit(3)": "101",
    "money": "12.34",
    "tstzrange": "[2024-01-01,infinity)",
    "xml": "<a>\t\n</a>",
    "boolean": "t",
    "real": "-Infinity",
    "date": "0001-01-01",
}


def definition(postgres, table):
    query = "select format_type(atttypid, atttypmod) from pg_attribute where attrelid = %s::regclass"
    return postgres.rows(query + " and attnum > 0 order by attnum", [table])


@pytest.mark.parametrize("values", [BINARY, BINARY | TEXT], ids=["binary", "text"])
def test_types_are_kept(inlet, postgres, values):
    columns = ", ".join(f"c{n} {name}" for n, name in enumerate(values))
    postgres.execute(f"create table t (id int primary key, {columns}); insert into t values (1)")
    postgres.execute(f"insert into t values (2{', %s' * len(values)})", list(values.values()))
    copy = ["copy", postgres.url, postgres.url, "--table", "t", "--strict"]
    for options in ([], ["--mode", "overwrite"], ["--mode", "upsert"]):
        inlet(*copy, "--to-table", "new.{table}", *options)
        assert definition(postgres, "new.t") == definition(postgres, "t")
        assert postgres.rows("select t::text from new.t order by id") == postgres.rows(
            "select t::text from public.t order by id"
        )
    for _ in range(2):
        inlet(*copy, "--to-table", "history", "--mode", "scd2")
    assert postgres.rows("select count(*) from history") == [{"count": 2}]


def test_nothing_is_rounded_or_cut(inlet, postgres, tmp_path):
    cases = {
        "varchar(3)": ("äöü", "abc "),
        "smallint": ("32767", "32768"),
        "numeric(4,2)": ("1.50", "1.005"),
        "numeric(50,1)": ("1.5", "1.55"),
        "numeric": ("1.50", "1,5"),
        "timestamp(0)": ("2024-01-01 00:00:01", "2024-01-01 00:00:00.5"),
        "time(1)": ("00:00:00.5", "00:00:00.55"),
        "name": ("n", "n" * 64),
        "uuid": (BINARY["uuid"], "a0eebc99"),
        "jsonb": ("[1]", '"\\u0000"'),
        "json": ("{}", "{"),
        "mood": ("ok", "sad"),
        "short": ("ab", "abc"),
        "int[]": ("{1,2}", "{\0}"),
    }
    columns = ", ".join(f"c{n} {name}" for n, name in enumerate(cases))
    postgres.execute(
        f"create type mood as enum ('ok'); create domain short as varchar(2); create table t ({columns})"
    )
    good = {f"c{n}": value for n, (value, _) in enumerate(cases.values())}
    rows = [good] + [good | {f"c{n}": value} for n, (_, value) in enumerate(cases.values())]
    (tmp_path / "t.jsonl").write_text(json_lines(rows))
    inlet("copy", "t.jsonl", "t")
    report = inlet("copy", "t", postgres.url, "--mode", "append", "--on-bad-row", "quarantine").json
    assert (report["rows_written"], report["rows_rejected"]) == (1, len(cases))
    assert postgres.rows(f"select {', '.join(f'{name}::text' for name in good)} from t") == [good]


def test_a_failed_batch_is_not_swallowed(inlet, postgres):
    postgres.execute(
        f"create table t as select n as id, date '2024-01-01' as day from {numbers(1, 1000)};"
        " update t set day = '20245-01-01' where id = 500"
    )
    command = ["copy", postgres.url, postgres.url, "--table", "t", "--to-table", "u", "--watermark", "id"]
    assert "20245-01-01" in inlet(*command, status=1).json["error"]["message"]
    assert postgres.rows("select to_regclass('u')") == [{"to_regclass": None}]
    postgres.execute("update t set day = '2024-01-01'")
    assert inlet(*command).json["rows_written"] == 1000


def test_overwrite_keeps_grants_and_hides_nothing_from_readers(inlet, postgres):
    reader = postgres.create_role("reader").connect(autocommit=False)
    postgres.execute("create table t (id bigint); insert into t values (1); grant select on t to reader")
    reader.execute("set transaction isolation level repeatable read; select * from t")
    inlet("copy", "-", postgres.url, "--to-table", "t", "--mode", "overwrite", stdin="id\n2\n")
    assert reader.execute("select * from t").fetchall() == [(1,)]
    reader.commit()
    assert reader.execute("select * from t").fetchall() == [(2,)]


def test_a_merge_is_staged_where_the_role_may(inlet, postgres):
    loader = postgres.create_role("loader")
    postgres.execute(
        f"revoke temporary on database {postgres.name} from public; create schema stage;"
        " grant usage, create on schema public, stage to loader"
    )
    command = ["copy", "-", loader.url, "--to-table", "t", "--key", "id"]
    assert inlet(*command, stdin="id\n1\n", status=1).json["error"]["kind"] == "destination"
    inlet(*command, "--to-option", "stagingSchema=stage", stdin="id\n1\n")
    assert postgres.rows("select * from t") == [{"id": 1}]
    assert postgres.rows("select * from pg_tables where schemaname = 'stage'") == []


def test_a_restored_dump_carries_on(inlet, postgres, tmp_path):
    (tmp_path / "t.csv").write_text("id\n1\n")
    command = ["copy", "t.csv", postgres.url, "--watermark", "id"]
    inlet(*command)
    for table in ("t", "_inlet_positions"):
        postgres.execute(
            f"create table fresh as table {table}; drop table {table}; alter table fresh rename to {table}"
        )
    (tmp_path / "t.csv").write_text("id\n1\n2\n")
    assert inlet(*command).json["rows_written"] == 1


def test_an_interrupt_ends_the_wait_for_a_lock(inlet, postgres, tmp_path):
    (tmp_path / "t.csv").write_text("id\n1\n")
    postgres.execute("create table t (id bigint)")
    postgres.connect(autocommit=False).execute("lock t in share mode")
    run = inlet.start("copy", "t.csv", postgres.url, "--mode", "append")
    while run.process.poll() is None and not postgres.rows("select from pg_locks where not granted"):
        time.sleep(0.01)
    assert run.kill(signal.SIGTERM).status == -signal.SIGTERM
    assert postgres.rows("select from pg_locks where not granted") == []


@contextmanager
def cutting_a_commit(port, *, delivers):
    """A relay to the server that hangs up, once, at the COMMIT that follows a COPY. Gives its port."""
    was_cut = threading.Event()

    def relay(client):
        with client, socket.create_connection((HOST, port)) as server:
            has_copied = False
            while data := (ready := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                has_copied |= b"FROM STDIN" in data
                if has_copied and data.endswith(b"\x0bCOMMIT\0") and not was_cut.is_set():
                    was_cut.set()
                    if delivers:
                        server.sendall(data)
                        server.recv(1)
                    return
                (server if ready is client else client).sendall(data)

    def accept():
        while True:
            try:
                threading.Thread(target=relay, args=[listener.accept()[0]], daemon=True).start()
            except OSError:
                return

    with socket.create_server((HOST, 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield listener.getsockname()[1]
        listener.shutdown(socket.SHUT_RDWR)
    assert was_cut.is_set()


@pytest.mark.parametrize("delivers", [True, False], ids=["reply", "request"])
def test_a_lost_commit_loads_once(inlet, postgres, tmp_path, delivers):
    (tmp_path / "t.csv").write_text("id\n1\n")
    with cutting_a_commit(postgres.server.port, delivers=delivers) as port:
        url = postgres.url.replace(f":{postgres.server.port}/", f":{port}/") + "?sslmode=disable"
        assert inlet("copy", "t.csv", url, "--mode", "append").json["rows_written"] == 1
    assert postgres.rows("select * from t") == [{"id": 1}]
