"""Connecting to SQL Server: encryption, connection strings, named instances and passing errors."""

import signal

import pytest

from support.runner import wait_until

QUERY = ("--query", "SELECT DB_NAME() AS name")


def failure(inlet, location, **options):
    return inlet("cat", location, *QUERY, status=1, **options).stderr


def test_a_login_needs_its_password_and_a_trusted_certificate(inlet, sqlserver):
    for parameters in [sqlserver.parameters, "TrustServerCertificate=true", "Encrypt=false"]:
        assert inlet("cat", f"{sqlserver.plain_url}?{parameters}", *QUERY).lines == [{"name": sqlserver.name}]
    assert "certificate is not trusted" in failure(inlet, sqlserver.plain_url)
    message = failure(inlet, sqlserver.bare_url, env={"SQLCMDPASSWORD": "topsecret"})
    assert ("error 18456" in message, "topsecret" in message) == (True, False)


def test_the_certificate_is_checked_whatever_freetds_is_told(inlet, sqlserver, tmp_path, monkeypatch):
    instance, bare = sqlserver.double.instance, sqlserver.plain_url
    lax = "encryption = off\ntds version = 7.0\ntext size = 10\nport = 9\ndump file = dump\n"
    (tmp_path / "freetds.conf").write_text(
        f"[global]\n{lax}[{sqlserver.host}]\nhost = {sqlserver.host}\n{lax}"
    )
    inlet.env |= {"FREETDSCONF": "freetds.conf", "TDSVER": "7.0", "TDSPORT": "9", "TDSDUMP": "dump"}

    def logs_in(location):
        assert inlet("cat", location, *QUERY).lines == [{"name": sqlserver.name}]
        return instance.logins[-1]

    assert logs_in(sqlserver.url) == {"server": sqlserver.host, "encrypted": True, "read_only": False}
    assert logs_in(bare + "?TrustServerCertificate=true&ApplicationIntent=ReadOnly")["read_only"]
    assert not logs_in(bare + "?Encrypt=false")["encrypted"]
    seen = len(instance.logins)
    assert "certificate is not trusted" in failure(inlet, bare)
    assert "certificate is not trusted" in failure(inlet, sqlserver.url.replace("127.0.0.1", "localhost"))
    monkeypatch.setattr(instance, "tls", None)
    assert "no encryption" in failure(inlet, bare + "?TrustServerCertificate=true")
    assert len(instance.logins) == seen
    assert not (tmp_path / "dump").exists()


def test_a_connection_string_is_taken_as_it_is_and_never_shown(inlet, sqlserver):
    password = 'a;b="c?d&e'
    sqlserver.double.instance.passwords["odd"] = password
    start = (
        f"sqlserver:Data Source=tcp:{sqlserver.host},{sqlserver.port};Initial Catalog={sqlserver.name};"
        "Persist Security Info=False;MultipleActiveResultSets=False;TrustServerCertificate=True;User ID=odd;"
    )
    for end in [
        f"Password = '{password}';Connection Timeout=30;",
        'pwd="a;b=""c?d&e"',
        "Password=${env:SECRET};App=x",
    ]:
        assert inlet("cat", start + end, *QUERY, env={"SECRET": password}).lines == [{"name": sqlserver.name}]
        inlet("connections", "add", "db", start + end)
        assert "c?d" not in inlet("connections", "list").stdout
        inlet("connections", "remove", "db")
    inlet("cat", start, *QUERY, env={"SQLCMDPASSWORD": password})
    for end, expected in {
        "Password=wrong": "error 18456",
        "Password=top;secret=rest": "does not know",
        "Colour=red;Password=topsecret": "'colour'",
        "Password=topsecret;Authentication=Active Directory Default": "Dialect=sqlserver",
    }.items():
        message = failure(inlet, start + end)
        assert expected in message
        assert "secret" not in message


def test_a_named_instance_is_found_through_the_browser(inlet, sqlserver):
    with sqlserver.double.browser("SALES"):
        url = sqlserver.url.replace(f":{sqlserver.port}/", "\\sales/")
        assert inlet("cat", url, *QUERY).lines == [{"name": sqlserver.name}]


@pytest.mark.parametrize("location", ["url", "odbc_url"])
def test_a_database_that_is_waking_is_waited_for(inlet, sqlserver, location):
    url = getattr(sqlserver, location)
    errors = sqlserver.double.instance.login_errors
    errors += [40613, 40501]
    assert inlet("cat", url, *QUERY).lines == [{"name": sqlserver.name}]
    assert "error 4060" in failure(inlet, url.replace(sqlserver.name, "absent"))


@pytest.mark.parametrize("location", ["url", "odbc_url"])
def test_a_wait_for_a_lock_ends_on_a_signal(inlet, sqlserver, tmp_path, location):
    batches = sqlserver.double.instance.batches
    sqlserver.execute("CREATE TABLE t (id bigint)")
    holder = sqlserver.connect().cursor()
    holder.execute("BEGIN TRANSACTION; INSERT INTO t VALUES (1)")
    (tmp_path / "in.csv").write_text("id\n2\n")
    batches.clear()
    run = inlet.start("copy", "in.csv", getattr(sqlserver, location), "--to-table", "t", "--mode", "append")
    wait_until(lambda: any(batch.startswith("CREATE TABLE") for batch in batches))
    assert run.kill(signal.SIGTERM).status == -signal.SIGTERM
    holder.execute("COMMIT")
    assert sqlserver.rows("SELECT * FROM t") == [{"id": 1}]
