"""What a MySQL source reads, over how many connections, and how it connects and fails."""

import signal
import socket
import tempfile
from pathlib import Path

import pytest

from servers.loopback import HOST
from servers.mysql import Server
from support.rows import assert_same_rows, delta_rs_query, delta_rs_rows
from support.runner import wait_until
from support.sources import numbers

SPLIT = ["--table", "t", "--threads", "3", "--option", "partitionColumn=id"]


def fill(database, rows=900, value="n"):
    database.execute(f"""create table t (id int primary key, v text);
        insert into t select n, {value} from {numbers(1, rows)}""")


@pytest.fixture
def scans(any_mysql):
    """Counts the statements that have streamed rows since the test began."""

    def count():
        return int(any_mysql.rows("show global status like 'Com_stmt_execute'")[0]["Value"])

    start = count()
    return lambda: count() - start


def sleepers(database):
    return database.rows("select id from information_schema.processlist where state = 'User sleep'")


def test_a_large_table_is_split_under_one_snapshot(inlet, any_mysql, tmp_path, scans):
    fill(any_mysql, value="repeat('x', 12000)")
    any_mysql.execute("analyze table t")
    writer = any_mysql.connect()
    version = 0
    run = inlet.start("copy", any_mysql.url, "t", "--table", "t", "--threads", "3")
    while run.process.poll() is None:
        version += 1
        writer.query(f"update t set v = '{version}' where id % 100 = 1")
    run.wait()
    assert scans() > 3
    summary = "select count(*) n, sum(id) s, count(distinct case when id % 100 = 1 then v end) v from t"
    assert delta_rs_query(tmp_path / "t", summary) == [{"n": 900, "s": 450 * 901, "v": 1}]


@pytest.mark.parametrize(
    ("kind", "value", "bounds"),
    [
        ("bigint unsigned", "18446744073709551615 - n", []),
        ("int", "n - 20", ["lowerBound=-3", "upperBound=9"]),
        ("date", "if(n = 2, 0, '2026-01-01' + interval n day)", ["upperBound=2026-01-20"]),
        ("timestamp(6) null", "'2026-01-01' + interval n * 1.5 second", []),
    ],
)
def test_a_partition_column_loses_no_row(inlet, any_mysql, tmp_path, scans, kind, value, bounds):
    any_mysql.execute(f"""set sql_mode = ''; create table t (n int, id {kind});
        insert into t select n, if(n = 1, null, {value}) from {numbers(1, 50)}""")
    inlet("copy", any_mysql.url, "t", *SPLIT, *(f"--option={bound}" for bound in bounds))
    assert sorted(row["n"] for row in delta_rs_rows(tmp_path / "t")) == list(range(1, 51))
    assert scans() == 3


@pytest.mark.parametrize("obstacle", ["writer", "rights", "connections", "engine"])
def test_one_connection_reads_what_cannot_be_shared(inlet, any_mysql, tmp_path, scans, obstacle):
    fill(any_mysql)
    reader = any_mysql
    writer = any_mysql.connect(autocommit=False)
    if obstacle == "writer":
        writer.query("update t set v = 'uncommitted' where id = 1")
    elif obstacle == "rights":
        reader = any_mysql.create_user("reader", "select")
    elif obstacle == "connections":
        reader = any_mysql.create_user("reader", "select, lock tables", "with max_user_connections 2")
    else:
        any_mysql.execute("alter table t engine = MyISAM")
    [warning] = inlet("copy", reader.url, "t", *SPLIT).json["warnings"]
    assert "one connection" in warning
    assert scans() == 1
    assert_same_rows(delta_rs_rows(tmp_path / "t"), any_mysql.rows("select * from t"))


def test_all_tables_with_awkward_names(inlet, any_mysql, tmp_path):
    any_mysql.execute("""create table `a``'b` (`x``?` int, hidden int invisible default 5);
        insert into `a``'b` values (1); create view v as select 2 as n""")
    assert inlet("copy", any_mysql.url, "all/").json["task"] == f"{any_mysql.name}/a`'b"
    assert inlet("cat", any_mysql.url, "--table", "a`'b").lines == [{"x`?": 1, "hidden": 5}]
    any_mysql.execute("create table V (m int)")
    assert inlet("cat", any_mysql.url, "--table", "v").lines == [{"n": 2}]


def test_queries(inlet, any_mysql):
    fill(any_mysql, rows=3)

    def cat(query, status=0):
        return inlet("cat", any_mysql.url, "--query", query, status=status)

    query = r"""select id, 'a\';' `;`, 1--1 id from t order by 1 desc /*! limit 2 */; # it's over"""
    assert cat(query).lines == [{"id": n, ";": "a';", "id_2": 2} for n in (3, 2)]
    for refused in (
        "select 1; drop table t",
        "delete from t",
        "select ?",
        "select * from t for update",
        "selec",
    ):
        assert cat(refused, status=None).status in (1, 2)
    assert len(any_mysql.rows("select * from t")) == 3
    report = inlet("copy", any_mysql.url, "t", "--query", "select cast('x' as signed) n").json
    assert "Truncated" in report["warnings"][0]
    assert "no table or view 'tt'" in inlet("cat", any_mysql.url, "--table", "tt", status=None).stderr


@pytest.mark.parametrize("tls", ["disabled", "required"])
def test_a_signal_kills_the_servers_statement(inlet, any_mysql, tls):
    run = inlet.start("copy", f"{any_mysql.url}?ssl-mode={tls}", "t", "--query", "select sleep(100)")
    wait_until(lambda: sleepers(any_mysql))
    kills = any_mysql.rows("show global status like 'Com_kill'")
    assert run.kill(signal.SIGTERM).status == -signal.SIGTERM
    assert any_mysql.rows("show global status like 'Com_kill'") != kills
    wait_until(lambda: not sleepers(any_mysql))


def test_a_scan_that_is_cut_off_commits_nothing(inlet, any_mysql, tmp_path):
    fill(any_mysql)
    run = inlet.start("copy", any_mysql.url, "t", "--query", "select id, sleep(100 * (id = 800)) s from t")
    wait_until(lambda: sleepers(any_mysql))
    any_mysql.execute(f"kill {sleepers(any_mysql)[0]['id']}")
    assert run.wait(status=1).json["status"] == "failed"
    assert not list(tmp_path.glob("t/_delta_log/*.json"))


def test_ways_to_log_in(inlet, any_mysql, tmp_path):
    server = any_mysql.server
    query = ["--query", "select current_user() like 'inlet@%' as ok"]
    (tmp_path / "home").mkdir()
    (tmp_path / "other.cnf").write_text(f"[inlet]\npassword={any_mysql.password}\nlocal-infile=1\n")

    def works(url, **env):
        return inlet("cat", url, *query, env=env).lines == [{"ok": 1}]

    assert works(any_mysql.bare_url, MYSQL_PWD=any_mysql.password)
    assert works(f"{any_mysql.bare_url}?defaults-file={tmp_path}/other.cnf")
    assert works(f"mysql://inlet:{any_mysql.password}@/?socket={server.socket}")
    assert works(f"{any_mysql.url}?ssl-mode=verify_identity&ssl-ca={server.certificate}")
    (tmp_path / "home/.my.cnf").write_text(f"[client]\nuser=inlet\npassword={any_mysql.password}\n")
    assert works(f"mysql://{HOST}:{server.port}")


def test_failed_logins_keep_the_password_to_themselves(inlet, mariadb, tmp_path):
    place = f"{HOST}:{mariadb.server.port}/{mariadb.name}"
    (tmp_path / "lax.cnf").write_text("[client]\nssl-verify-server-cert=0\n")
    cases = {
        f"mysql://inlet:s3cret@{place}": "Access denied",
        f"mysql://inlet:12/s3cret@{place}": "malformed",
        f"mysql://inlet:12?s3cret=@{place}": "malformed",
        f"{mariadb.url}?ssl-mod=required": "did you mean 'ssl-mode'",
        f"{mariadb.url}?ssl-mode=verify_identity": "TLS",
        f"{mariadb.url}?ssl-mode=verify_identity&defaults-file={tmp_path}/lax.cnf": "overrules",
    }
    for url, expected in cases.items():
        result = inlet("cat", url, "--query", "select 1", status=None)
        assert result.status in (1, 2)
        assert expected in result.stderr
        assert "s3cret" not in result.stdout + result.stderr


def test_required_tls_is_not_given_up(inlet, mariadb_server):
    with tempfile.TemporaryDirectory() as folder, Server(mariadb_server.program, Path(folder)) as plain:
        url = f"mariadb://inlet:my-s3cret@{HOST}:{plain.port}"
        assert inlet("cat", url, "--query", "select 1 a").lines == [{"a": 1}]
        assert (
            "requires TLS" in inlet("cat", f"{url}?ssl-mode=required", "--query", "select 1", status=1).stderr
        )


def test_a_silent_server(inlet):
    with socket.create_server((HOST, 0)) as silent:
        url = f"mysql://u:p@{HOST}:{silent.getsockname()[1]}/d"
        run = inlet.start("cat", url, "--table", "t")
        with silent.accept()[0]:
            assert run.kill(signal.SIGTERM).status == -signal.SIGTERM
        assert "cannot connect" in inlet("cat", f"{url}?connect-timeout=1", "--table", "t", status=1).stderr
