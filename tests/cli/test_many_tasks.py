"""The order of tasks, and the connections that they share."""

import fcntl
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psycopg
import pytest

from servers.loopback import HOST, free_port
from servers.mysql import PASSWORD as MYSQL_PASSWORD
from servers.postgres import PASSWORD, Server
from support.environment import unavailable
from support.odbc import odbc_url
from support.postgres import SETTINGS, Database
from support.rows import delta_rs_rows, json_lines
from support.runner import wait_until


def make_tables(database, count):
    for n in range(count):
        database.execute(f"create table t{n} (id int primary key)")
        database.execute(f"insert into t{n} values ({n}), ({n + 1000})")


def assert_loaded(reports, count):
    assert [(report["status"], report["rows_written"]) for report in reports] == [("loaded", 2)] * count


def assert_in_lake(folder, count):
    for n in range(count):
        assert sorted(row["id"] for row in delta_rs_rows(folder / f"t{n}")) == [n, n + 1000]


def assert_copied(database, count):
    for n in range(count):
        assert database.rows(f"select id from copy_t{n} order by id") == [{"id": n}, {"id": n + 1000}]


def task(database, destination, mode="append", **source):
    """The password is left to the environment."""
    return {
        "source": {"location": database.bare_url, **source},
        "destination": {"location": destination},
        "write": {"mode": mode},
    }


def start(inlet, tasks, *options):
    (inlet.folder / "tasks").write_text(json_lines(tasks))
    secrets = {"PGPASSWORD": PASSWORD, "MYSQL_PWD": MYSQL_PASSWORD}
    return inlet.start("run", "tasks", *options, env=secrets)


def hold(postgres, *tables):
    """Keeps readers of the tables waiting until the result commits."""
    holder = postgres.connect(autocommit=False)
    holder.execute(f"lock table {', '.join(tables)}")
    return holder


def sessions(postgres, condition="true"):
    query = "select pid from pg_stat_activity where application_name like 'inlet%%' and datname = %s"
    return postgres.rows(f"{query} and {condition}", [postgres.name])


def await_blocked(postgres, count):
    wait_until(lambda: len(sessions(postgres, "wait_event_type = 'Lock'")) == count)


def test_tasks_start_in_order_and_a_shared_destination_jumps_no_queue(inlet, postgres):
    make_tables(postgres, 5)
    places = ["a", "b", "a", "c", "a"]
    tasks = [task(postgres, place, table=f"t{n}") for n, place in enumerate(places)]
    reports = start(inlet, tasks, "--jobs", "1").wait().lines
    assert [report["task"][-2:] for report in reports] == ["t0", "t1", "t2", "t3", "t4"]


def test_twenty_tasks_are_in_flight_and_a_slow_one_holds_up_nobody(inlet, postgres, tmp_path):
    make_tables(postgres, 30)
    slow, others = hold(postgres, "t0"), hold(postgres, *(f"t{n}" for n in range(1, 30)))
    # The second and third wait for the first, and take no place meanwhile.
    places = ["lake/t0", "lake/t0", "lake/t0", *(f"lake/t{n}" for n in range(3, 30))]
    tasks = [task(postgres, place, "upsert", table=f"t{n}") for n, place in enumerate(places)]
    run = start(inlet, tasks, "--jobs", "20", "--threads", "2")
    await_blocked(postgres, 20)
    others.commit()
    wait_until(lambda: len(list(tmp_path.glob("lake/*/_delta_log/*.json"))) == 27)
    slow.commit()
    reports = run.wait().lines
    assert_loaded(reports, 30)
    assert [report["task"][-2:] for report in reports[-3:]] == ["t0", "t1", "t2"]


def test_appends_to_one_delta_table_overlap_and_two_spellings_of_a_task_load_once(inlet, postgres, tmp_path):
    make_tables(postgres, 12)
    holder = hold(postgres, *(f"t{n}" for n in range(1, 12)))
    tasks = [task(postgres, "all", table=f"t{n}") for n in range(12)]
    tasks.append(task(postgres, "all", schema="public", table="t5"))
    run = start(inlet, tasks, "--jobs", "20")
    await_blocked(postgres, 12)
    holder.commit()
    assert sorted(report["status"] for report in run.wait().lines) == ["loaded"] * 12 + ["unchanged"]
    assert sorted(row["id"] for row in delta_rs_rows(tmp_path / "all")) == [*range(12), *range(1000, 1012)]


def test_history_and_positions_are_whole_with_few_descriptors(inlet, postgres, tmp_path):
    postgres.execute("".join(f"create table t{n} as values ({n}), ({n + 1000});" for n in range(150)))

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))

    copy = ["copy", postgres.url, "lake/", "--watermark", "column1", "--jobs", "20"]
    assert_loaded(inlet(*copy, preexec_fn=limit).lines, 150)
    assert {report["status"] for report in inlet(*copy, preexec_fn=limit).lines} == {"unchanged"}
    assert [run["rows_written"] for run in inlet("runs", "list").lines] == [0, 300]
    assert sorted(int(line["position"]) for line in inlet("watermark", "show").lines) == [*range(1000, 1150)]


def test_a_late_commit_is_caught_on_a_connection_that_has_looked_before(inlet, postgres, tmp_path):
    for table in "abc":
        postgres.execute(f"create table {table} as select 1 as id, timestamptz '2020-01-01Z' as at")
    holder = hold(postgres, "b")
    copy = ["copy", postgres.url, "lake/", "--watermark", "at", "--jobs", "1"]
    run = inlet.start(*copy)
    await_blocked(postgres, 1)
    late = postgres.connect(autocommit=False)
    late.execute("insert into c values (2, now())")
    postgres.execute("insert into c values (3, now() + interval '2 s')")
    holder.commit()
    run.wait()
    late.commit()
    assert [report["rows_written"] for report in inlet(*copy).lines] == [0, 0, 1]
    assert sorted(row["id"] for row in delta_rs_rows(tmp_path / "lake/c")) == [1, 2, 3]


def test_an_unread_report_holds_up_no_task(inlet, shop, tmp_path):
    make_tables(shop, 60)
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    run = inlet.start("copy", shop.url, "lake/", stdout=writer)
    os.close(writer)
    wait_until(lambda: len(list(tmp_path.glob("lake/*/_delta_log/*.json"))) == 60)
    with os.fdopen(reader) as lines:
        assert_loaded([json.loads(line) for line in lines], 60)
    run.wait()


def test_an_ended_task_reaches_the_history_while_others_run(inlet, postgres):
    make_tables(postgres, 2)
    hold(postgres, "t1")
    run = inlet.start("copy", postgres.url, "lake/", "--jobs", "2")
    wait_until(lambda: [line["rows_written"] for line in inlet("runs", "list").lines] == [2])
    assert run.kill().status == -signal.SIGKILL


@pytest.mark.parametrize("odbc", [False, True], ids=["native", "odbc"])
@pytest.mark.parametrize("kind", ["postgres", "mariadb"])
def test_sources_and_destinations_reuse_their_connections(inlet, request, kind, odbc):
    database = request.getfixturevalue(kind)
    make_tables(database, 8)
    url = odbc_url(database) if odbc else database.url
    if kind == "postgres":
        database.execute(f"alter database {database.name} set log_statement = 'all'")
        offset = database.server.log.stat().st_size
    else:
        before = database.rows("select connection_id() as id")[0]["id"]
    assert_loaded(inlet("copy", url, url, "--to-table", "copy_{table}", "--jobs", "1").lines, 8)
    if kind == "postgres":
        log = database.server.log.read_bytes()[offset:].decode()
        assert len(set(re.findall(r"\[(\d+)\] LOG:  (?:statement|execute)", log))) == 2
    else:
        assert database.rows("select connection_id() as id")[0]["id"] == before + 3
    assert_copied(database, 8)


@pytest.mark.parametrize("through", ["query", "table"])
def test_a_postgres_query_or_view_leaves_nothing_to_the_next_task(inlet, postgres, tmp_path, through):
    postgres.execute("""create view meddle as select set_config('search_path', 'other', false) as path,
            set_config('IntervalStyle', 'iso_8601', false) as style, pg_try_advisory_lock(7) as has_lock;
        create table t as select '1 day'::interval as span;
        create schema other; create table other.t as select 'wrong' as span""")
    seen = "select pg_backend_pid() as pid, (select count(*) from pg_locks where locktype = 'advisory') as n"
    tasks = [
        task(postgres, "first", query=seen),
        task(postgres, "before", table="t"),
        task(postgres, "meddled", **{through: "table meddle" if through == "query" else "meddle"}),
        task(postgres, "after", table="t"),
        task(postgres, "last", query=seen),
    ]
    start(inlet, tasks, "--jobs", "1").wait()
    assert delta_rs_rows(tmp_path / "after") == delta_rs_rows(tmp_path / "before") == [{"span": "1 day"}]
    assert delta_rs_rows(tmp_path / "last") == delta_rs_rows(tmp_path / "first")


@pytest.fixture
def pooled_url(postgres):
    """The database behind PgBouncer, which passes two sessions from transaction to transaction."""
    program = shutil.which("pgbouncer", path="/usr/sbin:/usr/bin") or unavailable(
        "PgBouncer (scripts/setup postgres)"
    )
    port = free_port()
    with tempfile.TemporaryDirectory(prefix="inlet-pgbouncer-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "users").write_text(f'"{postgres.user}" "{postgres.password}"\n')
        (folder / "ini").write_text(
            f"[databases]\n* = host={HOST} port={postgres.server.port}\n[pgbouncer]\nlisten_addr = {HOST}\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nmax_client_conn = 5\n"
        )
        log = folder / "log"
        with log.open("wb") as output:
            user = "postgres" if os.geteuid() == 0 else None
            pooler = subprocess.Popen([program, "ini"], cwd=folder, stderr=output, user=user)
        try:
            wait_until(lambda: "process up" in log.read_text())
            yield postgres.url.replace(f":{postgres.server.port}/", f":{port}/")
        finally:
            pooler.kill()
            pooler.wait()


def test_nothing_is_kept_in_a_poolers_sessions(inlet, postgres, pooled_url, tmp_path):
    make_tables(postgres, 12)
    assert_loaded(inlet("copy", pooled_url, "lake/", "--watermark", "id", "--jobs", "8").lines, 12)
    assert_in_lake(tmp_path / "lake", 12)
    with psycopg.connect(pooled_url) as session:
        left = "select (select count(*) from pg_prepared_statements), current_setting('jit')"
        assert session.execute(left).fetchall() == [(0, "on")]


def test_a_mariadb_query_leaves_nothing_to_the_next_task(inlet, mariadb, tmp_path):
    seen = "select connection_id() as id, @mark is null as is_unset, is_free_lock('mark') as is_free"
    meddle = "select @mark := 1 as mark, get_lock('mark', 0) as has_lock"
    tasks = [task(mariadb, f"t{n}", query=query) for n, query in enumerate([seen, meddle, seen])]
    start(inlet, tasks, "--jobs", "1").wait()
    assert delta_rs_rows(tmp_path / "t1") == [{"mark": 1, "has_lock": 1}]
    assert delta_rs_rows(tmp_path / "t2") == delta_rs_rows(tmp_path / "t0")


@pytest.mark.parametrize("odbc", [False, True], ids=["native", "odbc"])
@pytest.mark.parametrize("kind", ["postgres", "mariadb"])
def test_a_connection_that_died_while_idle_is_replaced(inlet, request, tmp_path, kind, odbc):
    database = request.getfixturevalue(kind)
    make_tables(database, 2)
    inlet("connections", "add", "db", odbc_url(database) if odbc else database.url)
    tasks = [task(database, f"lake/t{n}", location="@db", table=f"t{n}") for n in range(2)]
    tasks.insert(1, task(database, "pause", location="-", options={"format": "csv"}))
    run = start(inlet, tasks, "--jobs", "1")
    wait_until(lambda: [line["rows_written"] for line in inlet("runs", "list").lines] == [2])
    if kind == "postgres":
        others = "from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"
        assert database.rows(f"select pg_terminate_backend(pid, 5000) {others}")
    else:
        others = (
            "select id from information_schema.processlist where db = database() and id <> connection_id()"
        )
        [idle] = database.rows(others)
        database.execute(f"kill {idle['id']}")
        wait_until(lambda: not database.rows(others))
    assert [report["warnings"] for report in run.wait(stdin="a\n1\n").lines] == [[]] * 3
    assert_in_lake(tmp_path / "lake", 2)


def test_a_sqlite_file_that_was_replaced_is_opened_again(inlet, shop, tmp_path):
    make_tables(shop, 1)
    other = type(shop)(tmp_path / "other.db")
    make_tables(other, 2)
    lines = [
        {"source": source, "destination": {"location": f"lake/{source.get('table', 'pause')}"}}
        for source in (
            {"location": shop.url, "table": "t0"},
            {"location": "-", "options": {"format": "csv"}},
            {"location": shop.url, "table": "t1"},
        )
    ]
    (tmp_path / "tasks").write_text("\n".join(map(json.dumps, lines)))
    run = inlet.start("run", "tasks", "--jobs", "1")
    wait_until(lambda: [line["rows_written"] for line in inlet("runs", "list").lines] == [2])
    os.replace(other.path, shop.path)
    run.wait(stdin="a\n1\n")
    assert_in_lake(tmp_path / "lake", 2)


@pytest.mark.parametrize("cap", ["3", "127.0.0.1=3", "127.0.0.1:{port}=3"])
def test_a_cap_holds(inlet, postgres, tmp_path, cap):
    make_tables(postgres, 8)
    holder = hold(postgres, *(f"t{n}" for n in range(8)))
    cap = cap.format(port=postgres.server.port)
    run = inlet.start("copy", postgres.url, "lake/", "--jobs", "8", "--max-connections", cap)
    await_blocked(postgres, 3)
    time.sleep(0.1)
    assert len(sessions(postgres)) == 3
    holder.commit()
    assert run.wait().stderr == ""
    assert_in_lake(tmp_path / "lake", 8)


@pytest.mark.parametrize("cap", [2, 3])
def test_tasks_that_need_two_connections_of_a_capped_server_all_end(inlet, postgres, cap):
    make_tables(postgres, 12)
    copy = ["copy", postgres.url, postgres.url, "--to-table", "copy_{table}", "--jobs", "12"]
    assert_loaded(inlet(*copy, "--max-connections", cap).lines, 12)
    assert_copied(postgres, 12)


def test_tasks_that_copy_both_ways_between_capped_servers_all_end(inlet, postgres, mariadb):
    make_tables(postgres, 5)
    make_tables(mariadb, 5)
    tasks = [
        task(source, "", table=f"t{n}") | {"destination": {"location": to.bare_url, "table": f"copy_t{n}"}}
        for n in range(5)
        for source, to in [(postgres, mariadb), (mariadb, postgres)]
    ]
    assert_loaded(start(inlet, tasks, "--jobs", "10", "--max-connections", "1").wait().lines, 10)
    assert_copied(postgres, 5)
    assert_copied(mariadb, 5)


def test_a_cap_below_one_tasks_need_is_an_error(inlet, postgres):
    make_tables(postgres, 3)
    copy = ["copy", postgres.url, postgres.url, "--to-table", "copy_{table}", "--jobs", "3"]
    errors = [line["error"] for line in inlet(*copy, "--max-connections", "1", status=1).lines]
    assert [error["hint"] for error in errors] == ["raise --max-connections"] * 3


@pytest.mark.parametrize(
    "option",
    ["--max-connections=0", "--max-connections=db=", "--max-connections==2", "--connection-wait=soon"],
)
def test_a_bad_limit_is_refused(inlet, option):
    assert option.split("=")[0] in inlet("copy", "a.csv", "t", option, status=2).stderr


def test_a_cap_for_no_server_is_reported(inlet, shop):
    make_tables(shop, 1)
    assert "'typo'" in inlet("copy", shop.url, "lake/", "--max-connections", "typo=2").stderr


def limited_postgres(postgres, limit):
    postgres.execute("grant all on schema public to public")
    if limit == "database":
        postgres.execute(f"alter database {postgres.name} connection limit 2")
    own = "connection limit 2" if limit == "role" else ""
    return postgres.create_role("loader", f"{own} in role pg_read_all_data")


@pytest.fixture
def small_postgres(postgres_server):
    """A server with room for two sessions of ordinary roles."""
    settings = SETTINGS | {"max_connections": "4", "superuser_reserved_connections": "2"}
    with (
        tempfile.TemporaryDirectory(prefix="inlet-postgres-") as folder,
        Server(Path(folder), settings) as server,
        ExitStack() as cleanup,
    ):
        yield Database.create(server, "small", cleanup)


@pytest.mark.parametrize(
    ("limit", "odbc"), [("role", False), ("role", True), ("database", False), ("server", False)]
)
def test_a_full_postgres_slows_the_run_and_fails_nothing(inlet, request, tmp_path, limit, odbc):
    postgres = request.getfixturevalue("small_postgres" if limit == "server" else "postgres")
    make_tables(postgres, 10)
    loader = limited_postgres(postgres, limit)
    url = odbc_url(loader) if odbc else loader.url
    assert_loaded(inlet("copy", url, "lake/", "--jobs", "10").lines, 10)
    assert_loaded(inlet("copy", url, url, "--to-table", "copy_{table}", "--jobs", "10").lines, 10)
    assert_in_lake(tmp_path / "lake", 10)
    assert_copied(postgres, 10)


@pytest.mark.parametrize(("limit", "odbc"), [("user", False), ("user", True), ("server", False)])
def test_a_full_mariadb_slows_the_run_and_fails_nothing(inlet, mariadb, tmp_path, limit, odbc):
    make_tables(mariadb, 12)
    loader = mariadb.create_user("loader", "all", "with max_user_connections 2" if limit == "user" else "")
    url = odbc_url(loader) if odbc else loader.url
    with ExitStack() as cleanup:
        if limit == "server":
            admin = cleanup.enter_context(mariadb.connect())
            admin.query("set global max_connections = 10")
            cleanup.callback(admin.query, "set global max_connections = default")
            for _ in range(6):
                cleanup.enter_context(mariadb.connect())
        assert_loaded(inlet("copy", url, "lake/", "--jobs", "12").lines, 12)
        assert_loaded(inlet("copy", url, url, "--to-table", "copy_{table}", "--jobs", "12").lines, 12)
    assert_in_lake(tmp_path / "lake", 12)
    assert_copied(mariadb, 12)


def test_a_server_that_others_have_filled_is_awaited_within_a_limit(inlet, postgres, tmp_path):
    make_tables(postgres, 6)
    loader = limited_postgres(postgres, "role")
    others = [loader.connect(), loader.connect()]
    tasks = [task(loader, f"lake/t{n}", table=f"t{n}") for n in range(6)]
    reports = start(inlet, tasks, "--jobs", "2", "--connection-wait", "0").wait(status=1).lines
    assert ["too many connections" in report["error"]["message"] for report in reports] == [True] * 6

    def refusals():
        return postgres.server.log.read_text(errors="replace").count("too many connections for role")

    def start_refused():
        before = refusals()
        run = start(inlet, tasks, "--jobs", "2")
        wait_until(lambda: refusals() > before + 2)
        return run

    assert start_refused().kill(signal.SIGTERM).status == -signal.SIGTERM
    run = start_refused()
    others[0].close()
    assert_loaded(run.wait().lines, 6)
    assert_in_lake(tmp_path / "lake", 6)
