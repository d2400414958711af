"""Where Google's credentials are found, and in which order."""

import json
from contextlib import closing

import pytest

from servers.identity.aws import secret_of
from servers.identity.google import EMAIL, USER, Google
from servers.loopback import openssl
from support.identity import Store


@pytest.fixture(scope="module")
def key(tmp_path_factory):
    path = tmp_path_factory.mktemp("google") / "key.pem"
    openssl("genrsa", "-out", path, "2048")
    return path


@pytest.fixture
def gs(inlet, key):
    with closing(Google()) as double:
        double.key = key
        del inlet.env["CLOUDSDK_CONFIG"]
        inlet.env["GCE_METADATA_HOST"] = f"127.0.0.1:{double.server_port}"
        yield Store(inlet, double, "gs://bucket")


def service_account(gs, **changes):
    content = {"type": "service_account", "client_email": EMAIL, "private_key": gs.double.key.read_text()}
    return json.dumps(content | {"token_uri": gs.double.url + "/token"} | changes)


def test_each_place_beats_the_ones_after_it(gs, key):
    del gs.env["INLET_MACHINE_IDENTITY"], gs.env["NO_GCE_CHECK"]
    assert gs.reader() == "machine"
    user = USER | {"type": "authorized_user", "quota_project_id": "payer"}
    gs.write("home/.config/gcloud/application_default_credentials.json", json.dumps(user))
    token_endpoint = gs.double.url + "/token"
    assert gs.reader(token_endpoint=token_endpoint) == "user"
    assert gs.double.calls[-1].headers["x-goog-user-project"] == "payer"
    gs.env["GOOGLE_APPLICATION_CREDENTIALS"] = gs.write("key.json", service_account(gs))
    assert gs.reader() == EMAIL
    gs.env["GOOGLE_OAUTH_ACCESS_TOKEN"] = gs.double.issue("given")
    assert gs.reader() == "given"
    gs.env |= {"GCS_HMAC_KEY_ID": "GOOG1", "GCS_HMAC_SECRET": secret_of("GOOG1")}
    assert gs.reader() == "GOOG1"
    assert gs.reader(hmac_key_id="GOOG2", hmac_secret=secret_of("GOOG2")) == "GOOG2"
    assert gs.reader(credentials_json=service_account(gs)) == EMAIL
    pasted = key.read_text().replace("\n", "\\n")
    assert gs.reader(client_email=EMAIL, private_key=pasted, token_endpoint=token_endpoint) == EMAIL


def test_faults_are_named_and_show_no_key(gs, key):
    errors = {
        "Invalid JWT Signature": gs.refusal(credentials_json=service_account(gs, client_email="other")),
        "holds no RSA private key": gs.refusal(credentials_json=service_account(gs, private_key="x")),
        "of the type 'external_account'": gs.refusal(credentials_json='{"type": "external_account"}'),
        "is not a JSON object": gs.refusal(credentials_file=gs.write("cut.json", service_account(gs)[:900])),
        "where the name of their file should be": gs.refusal(credentials_file=service_account(gs)),
        "'gone.json': No such file": gs.refusal(credentials_file="gone.json"),
        "only half of an HMAC key": gs.refusal(hmac_key_id="GOOG1"),
        "application_default_credentials.json': missing": gs.refusal(),
    }
    for message, error in errors.items():
        assert message in error
        assert "PRIVATE" not in error


def test_a_long_run_renews_its_token(gs):
    gs.outlasts_its_tokens(lifetime=1, credentials_json=service_account(gs))
