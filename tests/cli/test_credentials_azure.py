"""Where Azure's credentials are found, and in which order."""

import hmac
import json
import time
from base64 import b64decode, b64encode
from contextlib import closing
from urllib.parse import unquote, urlencode

import pytest

from servers.identity.azure import ACCOUNT, ACCOUNT_KEY, CLIENT, CLIENT_SECRET, SAS, STORAGE, TENANT, Azure
from servers.identity.double import OBJECT, Reply, content_for
from servers.loopback import openssl
from support.accounts import Principal, allow_hosts, real_account
from support.buckets import new_folder
from support.identity import Store


@pytest.fixture
def box(inlet):
    with closing(Azure()) as double:
        inlet.env |= {"AZURE_AUTHORITY_HOST": double.url, "AZURE_POD_IDENTITY_AUTHORITY_HOST": double.url}
        store = Store(inlet, double, f"abfss://box@{ACCOUNT}.dfs.core.windows.net")
        store.install("az", "echo \"ERROR: Please run 'az login' to setup account.\" >&2; exit 1")
        yield store


def log_in(box):
    reply = {"accessToken": box.double.issue("az", STORAGE), "expires_on": int(time.time()) + 3600}
    box.install("az", f"echo \"$*\" >arguments; echo 'WARNING: old' >&2; echo '{json.dumps(reply)}'")


@pytest.fixture
def principal(request, inlet):
    """A store that a service principal reads: `box`, or the container that INLET_TEST_ENTRA names."""
    account = real_account("INLET_TEST_ENTRA")
    if not account:
        box = request.getfixturevalue("box")
        log_in(box)
        box.env |= box.double.principal
        yield box
        return
    folder = new_folder(account)
    Principal(account).sign_in(inlet)
    allow_hosts(inlet, folder.endpoint)
    # The runs are not given the account's key, so only the principal can read this.
    folder.put(OBJECT, content_for("secret"))
    yield Store(inlet, None, folder.url().removesuffix("/"), endpoint=folder.endpoint)
    folder.clear()


def test_each_place_beats_the_ones_after_it(box):
    del box.env["INLET_MACHINE_IDENTITY"]
    assert box.reader() == "machine"
    box.env |= {
        "IDENTITY_ENDPOINT": box.double.url + "/app/token",
        "IDENTITY_HEADER": box.double.identity_header,
    }
    assert box.reader() == "app"
    log_in(box)
    box.env["AZURE_TENANT_ID"] = TENANT
    assert box.reader() == "az"
    arguments = (box.inlet.folder / "arguments").read_text()
    assert arguments == f"account get-access-token --output json --resource {STORAGE} --tenant {TENANT}\n"
    assert box.reader(client_id=CLIENT) == "app-client"
    box.env["AZURE_CLIENT_ID"] = CLIENT
    box.env["AZURE_FEDERATED_TOKEN_FILE"] = token_file = box.write("jwt", box.double.federated_token)
    assert box.reader() == "federated"
    box.env["AZURE_CLIENT_SECRET"] = CLIENT_SECRET
    assert box.reader() == "secret"
    box.env["AZURE_STORAGE_SAS_TOKEN"] = "?" + SAS
    assert box.reader() == "sas"
    box.env["AZURE_STORAGE_KEY"] = ACCOUNT_KEY
    assert box.reader() == "key"
    assert box.reader(sas_token=unquote(SAS)) == "sas"
    assert box.reader(federated_token_file=token_file) == "federated"


def test_the_environments_key_is_only_for_its_own_account(box):
    box.env |= box.double.principal | {"AZURE_STORAGE_ACCOUNT": "other", "AZURE_STORAGE_KEY": ACCOUNT_KEY}
    box.env["AZURE_STORAGE_CONNECTION_STRING"] = f"AccountName=other;AccountKey={ACCOUNT_KEY}"
    assert box.reader() == "secret"


def test_connection_strings_and_pasted_signatures(box, inlet):
    start = f"AccountName={ACCOUNT};BlobEndpoint={box.double.url};"
    for rest, reader in (f"AccountKey={ACCOUNT_KEY}", "key"), (f"SharedAccessSignature={SAS}", "sas"):
        env = {"AZURE_STORAGE_CONNECTION_STRING": start + rest}
        assert inlet("cat", "az://box/who.csv", env=env).json["who"] == reader
        named = "az://box/who.csv?connection_string=${env:S}"
        assert inlet("cat", named, env={"S": start + rest}).json["who"] == reader
    assert inlet("cat", f"{box.url()}&{SAS}").json["who"] == "sas"


def test_certificates(box, tmp_path):
    key, certificate, both = (tmp_path / name for name in ("key.pem", "certificate.pem", "both.pem"))
    openssl(
        "req", "-x509", "-nodes", "-subj", "/CN=a", "-newkey", "rsa:2048", "-keyout", key, "-out", certificate
    )
    both.write_text(certificate.read_text() + key.read_text())
    openssl("pkcs12", "-export", "-in", both, "-passout", "pass:word", "-out", tmp_path / "both.pfx")
    box.double.certificate = both
    box.env |= {"AZURE_TENANT_ID": TENANT, "AZURE_CLIENT_ID": CLIENT, "AZURE_CLIENT_CERTIFICATE_PATH": both}
    assert box.reader() == "certificate"
    assert box.reader(client_certificate_path="both.pfx", client_certificate_password="word") == "certificate"
    assert "'both.pfx' holds no RSA private key" in box.refusal(client_certificate_path="both.pfx")
    assert "holds no certificate of its key" in box.refusal(client_certificate_path=key)


def test_a_principal_signs_in_and_entra_s_refusals_are_told(principal):
    assert principal.reader() == "secret"
    wrong_secret = principal.refusal(client_secret="a mistyped secret")
    wrong_tenant = principal.refusal(tenant_id="no-such-tenant.invalid")
    assert "AADSTS7000215" in wrong_secret
    assert "mistyped" not in wrong_secret
    assert "AADSTS90002" in wrong_tenant
    if principal.double:
        assert "AADSTS7000215: Invalid *** (status 401)" in wrong_secret
        assert "AADSTS90002: Tenant not found. (status 400)" in wrong_tenant


def test_faults_are_named_and_not_passed_over(box):
    log_in(box)
    assert "has no tenant" in box.refusal(client_secret=CLIENT_SECRET)
    box.env |= box.double.principal
    assert "is not the name of an Entra tenant" in box.refusal(tenant_id="../x")
    assert "is not base64" in box.refusal(account_key="a*b")
    assert "has no 'sig'" in box.refusal(sas_token="sv=1")
    assert "AuthenticationFailed" in box.refusal(account_key="AAAA")


def test_the_error_lists_what_was_tried(box):
    error = box.refusal()
    for part in "AZURE_CLIENT_SECRET", "`az`: it failed: ERROR: Please run 'az login'", "managed identity":
        assert part in error
    assert not box.double.calls


@pytest.mark.parametrize("lifetime", [1, 3600])
def test_a_long_run_renews_its_token(box, lifetime):
    box.env |= box.double.principal
    box.double.faults[f"/{TENANT}"] = [Reply(503), Reply(429)]
    box.outlasts_its_tokens(lifetime=lifetime)


def test_azurite_holds_a_signature_to_its_permissions(inlet, azurite_server):
    container = azurite_server.create_bucket("signed")

    def url(permissions):
        fields = {"sp": permissions, "ss": "b", "srt": "co", "se": "2099-01-01T00:00:00Z", "sv": "2020-12-06"}
        names = "sp", "ss", "srt", "st", "se", "sip", "spr", "sv", "ses"
        text = "\n".join([container.user, *(fields.get(name, "") for name in names), ""])
        signature = b64encode(hmac.digest(b64decode(container.secret), text.encode(), "sha256"))
        return (
            f"{container.url('a.csv')}?endpoint={container.endpoint}&{urlencode(fields | {'sig': signature})}"
        )

    refused = inlet("copy", "-", url("rl"), stdin="id\n1\n", status=1)
    assert "AuthorizationPermissionMismatch" in refused.stdout + refused.stderr
    assert url("rl").partition("sig=")[2] not in refused.stdout + refused.stderr
    inlet("copy", "-", url("rwdlc"), stdin="id\n1\n")
    assert inlet("cat", url("rl")).json == {"id": 1}
