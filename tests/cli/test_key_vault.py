"""${keyvault:VAULT/SECRET} in what the user wrote, and nowhere else."""

import json
import signal
from contextlib import ExitStack, closing

import pytest

from servers.identity.azure import Azure
from servers.identity.double import Reply, json_reply
from servers.loopback import HOST
from support.accounts import real_account
from support.control_sql import ControlRows
from support.runner import wait_until
from support.sources import SqliteFile
from support.vaults import DoubleVault, RealVault


@pytest.fixture
def vaults(inlet):
    with closing(Azure()) as double:
        inlet.env |= double.principal
        yield double


@pytest.fixture
def vault(request, inlet):
    """One of `vaults`, or the real one that INLET_TEST_KEY_VAULT names."""
    account = real_account("INLET_TEST_KEY_VAULT")
    with ExitStack() as cleanup:
        yield (
            RealVault(inlet, cleanup, account) if account else DoubleVault(request.getfixturevalue("vaults"))
        )


@pytest.fixture
def rows(tmp_path):
    return ControlRows(SqliteFile(tmp_path / "control.db"))


def asked(vaults):
    return [call.path for call in vaults.calls if call.path.startswith("/vaults")]


def test_a_password_is_fetched_at_use_and_kept_nowhere(inlet, vault, postgres):
    postgres.execute("create table t as select 1 as id")
    vault.keep("sql-main", postgres.password)
    reference = f"${{keyvault:{vault.name.capitalize()}/{vault.secret('sql-main')}}}"
    url = f"postgres://{postgres.user}:{reference}@{HOST}:{postgres.server.port}/{postgres.name}"
    inlet("connections", "add", "shop", url)
    assert inlet("connections", "list").json["url"] == url
    if vault.double:
        assert not vault.double.calls
        vault.double.faults["/vaults"] = [Reply(429), Reply(503), Reply(401)]
    assert inlet("copy", "@shop", "out/").json["rows_written"] == 1
    if vault.double:
        assert len(vault.double.grants) == 2
    stored = b"".join(path.read_bytes() for path in inlet.folder.rglob("*") if path.is_file())
    # How the double's tokens start, and Entra's.
    assert b"token+" not in stored
    assert b"eyJ0eXAi" not in stored
    assert f":{postgres.password}@".encode() not in stored


def test_many_rows_make_one_request_for_each_secret(inlet, vault, rows, shop):
    shop.execute("create table t (id int); insert into t values (1)")
    inlet("connections", "add", "source", "${keyvault:" + vault.name + "/{SecretName}}")
    vault.keep("shop-url", shop.url)
    rows.add_connection("source", SecretName=vault.secret("shop-url"))
    for number in range(40):
        rows.add("t", f"t{number}", SourceConnectionSettingsName="source")
    reports = inlet("run", *rows.options, "--sink", "out", "--jobs", "8").lines
    assert [report["rows_written"] for report in reports] == [1] * 40
    if vault.double:
        assert asked(vault.double) == ["/vaults/corp/secrets/shop-url"]
        assert len(vault.double.calls) == 2


@pytest.mark.parametrize(
    ("template", "value", "message"),
    [
        ("${keyvault:{Name}/password}", "other", "cannot stand in a key vault's name"),
        ("${keyvault:corp-{Name}/password}", "x", "cannot stand in a key vault's name"),
        ("${keyvault:corp/{Name}}", "../keys/a", "may hold only letters"),
        ("${keyvault:corp/{Name}}", "a.b", "is not the name of a secret"),
        ("{Name}", "${keyvault:corp/password}", "unable to open|cannot open|does not exist"),
    ],
)
def test_a_row_chooses_no_vault_and_makes_no_reference(inlet, vaults, rows, template, value, message):
    inlet("connections", "add", "source", f"sqlite:{template}")
    rows.add_connection("source", Name=value)
    rows.add("t", SourceConnectionSettingsName="source")
    result = inlet("run", *rows.options, "--sink", "out", status=1)
    assert any(part in result.stdout + result.stderr for part in message.split("|"))
    assert not vaults.calls


def test_a_definition_reads_no_secret(inlet, vaults, rows, shop, tmp_path):
    reference = "${keyvault:corp/password}"
    shop.execute("create table t (id int); insert into t values (1)")
    rows.add("t", {"fileName": reference + ".csv"})
    rows.add("t", reference)
    assert len(inlet("run", *rows.options, "--source", shop.url, "--sink", "out", status=1).lines) == 2
    inlet("connections", "add", "shop", shop.url)
    table = {"source_table": "t", "destination_catalog": reference, "destination_schema": reference}
    spec = {"name": "p", "ingestion_definition": {"connection_name": "shop", "objects": [{"table": table}]}}
    assert "cannot hold" in inlet("run", "-", stdin=json.dumps(spec), status=1).stderr
    assert not vaults.calls


def test_versions_and_a_secret_that_is_not_there(inlet, vault, tmp_path):
    (tmp_path / "a.csv").write_text("id\n1\n")
    version = vault.keep("file", "a.csv")
    vault.keep("file", "a-secret-file-that-is-gone.csv")
    file, gone = vault.secret("file"), vault.secret("gone")
    assert inlet("cat", f"${{keyvault:{vault.name}/{file}/{version}}}").json == {"id": 1}
    assert "a-secret-file" not in inlet("cat", f"${{keyvault:{vault.name}/{file}}}", status=1).stderr
    error = inlet("cat", f"${{keyvault:{vault.name}/{gone}}}", status=1).stderr
    assert f"cannot read the secret '{gone}' of the vault '{vault.name}': SecretNotFound" in error


def test_faults(inlet, vaults, tmp_path):
    def refusal(reference, **env):
        return inlet("cat", f"${{keyvault:{reference}}}", status=1, env=env).stderr

    vaults.faults["/vaults"] = [json_reply(403, {"error": {"code": "Forbidden", "message": "No."}})]
    assert "the identity may get the vault's secrets" in refusal("corp/file")
    assert "found no credentials for Azure" in refusal("corp/file", AZURE_CLIENT_SECRET=None, PATH=tmp_path)
    with closing(Azure()) as elsewhere:
        vaults.faults["/vaults"] = [Reply(307, headers={"Location": elsewhere.url})]
        assert "no redirect is followed" in refusal("corp/file")
        assert not elsewhere.calls
    before = len(vaults.calls)
    assert "write ${keyvault:VAULT/SECRET}" in refusal("corp")
    assert "is not the name of a key vault" in refusal("corp.example#/file")
    assert len(vaults.calls) == before


def test_an_interrupt_ends_the_wait_for_a_vault(inlet, vaults):
    vaults.faults["/vaults"] = [Reply(429, headers={"Retry-After": "3"})] * 9
    run = inlet.start("cat", "${keyvault:corp/file}")
    wait_until(lambda: asked(vaults))
    result = run.kill(signal.SIGINT)
    assert result.status == -signal.SIGINT
    assert result.stderr == ""
