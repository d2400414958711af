"""A marker in every kind of secret shows in nothing that inlet prints, stores or sends to others."""

import base64
import json
import re
import socket
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote
from xml.sax.saxutils import escape

import pytest

from servers.identity import aws, azure, google
from servers.identity.double import OBJECT, xml_error
from servers.loopback import make_certificate, openssl
from servers.salesforce.api import Reply
from servers.salesforce.server import CLIENT_ID, CLIENT_SECRET
from support import alerts
from support.autoload import as_flags
from support.control_sql import ControlRows
from support.copyjob import SOURCE_ID, activity, copy_job
from support.environment import FULL, sampled
from support.leaks import MARKER, WRONG, Search
from support.odbc import find_driver
from support.pipelines import Pipelines, cursor, gateway, spec, table
from support.runner import wait_until
from support.salesforce import add_accounts
from support.sources import SqliteFile
from support.web import Request, WebServer

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data")

ALERTS = ["on-update-success", "on-update-failure", "on-flow-failure"]
QUICK = {"configuration": {"pipelines.maxFlowRetryAttempts": "0"}}
WATCHED = QUICK | {
    "notifications": [{"alerts": ALERTS, "email_recipients": ["ops@example.com"], "webhooks": ["chat"]}]
}


@pytest.fixture
def search(inlet):
    inlet.env["INLET_HTTP_ATTEMPTS"] = 1
    return Search(inlet)


@pytest.fixture
def closed(inlet):
    """A port that refuses connections. Whatever a malformed location leaves to a default leads there too."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        port = held.getsockname()[1]
        inlet.env |= {"PGHOSTADDR": "127.0.0.1", "PGPORT": port, "MYSQL_TCP_PORT": port}
        inlet.env["MYSQL_UNIX_PORT"] = inlet.folder / "no-socket"
        inlet.env |= dict.fromkeys(["AWS_ENDPOINT_URL", "AZURE_AUTHORITY_HOST"], f"http://127.0.0.1:{port}")
        yield port


@pytest.fixture(scope="module")
def listeners():
    with closing(alerts.MailServer()) as mail, closing(alerts.Webhook()) as hook:
        yield mail, hook


@pytest.fixture
def take_notices(inlet, search, listeners):
    """Adds to the search what pipelines have sent, which must be something."""
    mail, hook = listeners
    mail.take(), hook.take()
    inlet.env |= {"INLET_CONNECTION_SMTP": mail.url, "INLET_CONNECTION_CHAT": hook.connection}

    def take():
        assert mail.mails
        assert hook.posts
        search.add("a mail", [(message.items(), message.get_content()) for _, message in mail.take()])
        search.add("a webhook's post", hook.take())

    return take


@dataclass
class Way:
    """Of giving a secret. Each <name> is filled; <quoted> is the secret as a URL has it."""

    location: str
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)

    def set_up(self, search, **facts) -> str:
        """Makes it the connection `shop`."""
        facts |= {"quoted": quote(facts["secret"], safe=""), "folder": search.inlet.folder}

        def fill(text):
            return re.sub(r"<(\w+)>", lambda name: str(facts[name[1]]), text)

        search.inlet.env |= {name: fill(value) for name, value in self.env.items()}
        search.inlet.env["INLET_CONNECTION_SHOP"] = fill(self.location)
        for name, text in self.files.items():
            search.give(name, fill(text), 0o700 if text.startswith("#!") else 0o600)
        return fill(self.location)


def read_in_every_way(inlet, location, *options, entry):
    """`entry` is a pipeline's object for the same source."""
    inlet("copy", location, "out", *options)
    planned = inlet("copy", location, "out", *options, "--plan", status=None)
    lines = planned.stdout or inlet("copy", "@shop", "out", *options, "--plan").stdout
    inlet("connections", "add", "stored", location)
    Pipelines(inlet).create(spec(entry, **WATCHED))
    inlet("run", "shop")
    inlet("verify", "-", stdin=lines, status=None)
    if FULL:
        for command in ["refresh"], ["run", "--dry-run"], ["watermark", "show"], ["plan"]:
            inlet(*command, "-", stdin=lines, status=None)


def fail_to_read(inlet, location, *options):
    """Returns the error."""
    inlet("run", "shop", status=1)
    return inlet("copy", location, "failed", *options, status=1).stderr


def show_history(inlet):
    for command in "connections list", "runs list", "runs show", "pipelines list-pipeline-events shop":
        for form in ("json", "text") if FULL else ("json",):
            inlet(*command.split(), "-o", form)


def test_the_search_finds_a_marker_wherever_it_is(inlet, search, shop):
    search.give("given", MARKER)
    inlet("connections", "add", "stored", f"postgres://me:{quote(MARKER, safe='')}@127.0.0.1/db")
    assert search.leaks() == {}
    shop.execute(f"create table t as select '{MARKER}' as v")
    name = MARKER[:8]
    inlet("copy", shop.url, "out", "--table", "t", "--run-id", name)
    inlet("copy", shop.url, "sqlite:to.db", "--query", "select 1 as n", "--to-table", name)
    inlet("copy", shop.url, "log", "--query", f"select 1 as {name}")
    inlet("cat", "out")
    inlet("cat", name, status=1)
    plain = MARKER.encode()
    encoded = [quote(MARKER), plain.hex(), MARKER.encode("utf-16"), MARKER.upper(), MARKER[-8:]]
    encoded += [base64.b64encode(b"me:"[:size] + plain) for size in range(3)]
    for number, form in enumerate(encoded):
        search.add(f"form {number}", form)
    places = ["cat out", f"cat {name}", "the state file's runs", "out/part-", "log/_delta_log/", "to.db"]
    places += [f"form {number}" for number in range(len(encoded))]
    found = search.leaks()
    assert [place for place in places if not any(one.startswith(place) for one in found)] == []
    with pytest.raises(AssertionError, match="the state file's runs"):
        search.assert_nothing()


AT = "@127.0.0.1:<port>/<name>"
TRUSTING = "TrustServerCertificate=true"
ODBC = "odbc:Driver=<driver>;Server=127.0.0.1;Port=<port>;Database=<name>;Uid=<user>"
ADO = f"sqlserver:Server=127.0.0.1,<port>;Database=<name>;{TRUSTING};User ID=<user>"
SECRET = {"SECRET": "<secret>"}
LOGINS = {
    "postgres url": Way(f"postgres://<user>:<quoted>{AT}"),
    "postgres parameter": Way(f"postgres://<user>{AT}?password=<quoted>&sslpassword=<quoted>"),
    "postgres env": Way(f"postgres://<user>:${{env:SECRET}}{AT}", SECRET),
    "postgres file": Way(f"postgres://<user>:${{file:pw}}{AT}", files={"pw": "<secret>\n"}),
    "postgres keyvault": Way(f"postgres://<user>:${{keyvault:corp/pw}}{AT}"),
    "postgres whole": Way("${env:URL}", {"URL": f"postgres://<user>:<quoted>{AT}"}),
    "postgres PGPASSWORD": Way(f"postgres://<user>{AT}", {"PGPASSWORD": "<secret>"}),
    "postgres pgpass": Way(f"postgres://<user>{AT}", {"PGPASSFILE": "pw"}, {"pw": "*:*:*:*:<secret>\n"}),
    "postgres odbc": Way(ODBC + ";Pwd={<secret>}"),
    "postgres odbc env": Way(ODBC + ";Password=${env:SECRET}", SECRET),
    "mariadb url": Way(f"mysql://<user>:<quoted>{AT}"),
    "mariadb parameter": Way(f"mariadb://<user>{AT}?password=<quoted>"),
    "mariadb MYSQL_PWD": Way(f"mysql://<user>{AT}", {"MYSQL_PWD": "<secret>"}),
    "mariadb my.cnf": Way(f"mysql://<user>{AT}", files={"home/.my.cnf": "[client]\npassword=<secret>\n"}),
    "mariadb odbc": Way(ODBC + ";PWD=<secret>"),
    "mariadb dsn": Way(
        "odbc:DSN=shop",
        {"ODBCINI": "<folder>/odbc.ini"},
        {"odbc.ini": "[shop]\n" + ODBC[5:].replace(";", "\n") + "\nPassword=<secret>\n"},
    ),
    "sqlserver url": Way(f"sqlserver://<user>:<quoted>{AT}?{TRUSTING}"),
    "sqlserver parameter": Way(f"sqlserver://<user>{AT}?{TRUSTING}&Pwd=<quoted>"),
    "sqlserver ado": Way(ADO + ";Password=<secret>"),
    "sqlserver ado env": Way(ADO + ';Password="${env:SECRET}"', SECRET),
    "sqlserver SQLCMDPASSWORD": Way(f"sqlserver://<user>{AT}?{TRUSTING}", {"SQLCMDPASSWORD": "<secret>"}),
}


@dataclass
class Login:
    """A database with the table t, whose user's password is MARKER. `echo` fails with that password."""

    database: object
    facts: dict
    schema: str
    echo: str = "select cast(v as int) as n from own"


def postgres_login(request):
    database = request.getfixturevalue("postgres")
    database.create_role("marked", "superuser replication")
    database.execute(f"alter role marked password '{MARKER}'")
    facts = {"user": "marked", "port": database.server.port, "driver": find_driver("psqlodbcw.so")}
    return Login(database, facts, "public")


def mariadb_login(request):
    database = request.getfixturevalue("mariadb")
    database.create_user("marked", "all")
    database.execute(f"alter user marked identified by '{MARKER}'")
    facts = {"user": "marked", "port": database.server.port, "driver": find_driver("libmaodbc.so")}
    return Login(database, facts, database.name, f"select extractvalue(1, '~{MARKER}') as n")


def sqlserver_login(request):
    database = request.getfixturevalue("sqlserver")
    request.getfixturevalue("monkeypatch").setitem(database.double.instance.passwords, database.user, MARKER)
    return Login(replace(database, password=MARKER), {"user": database.user, "port": database.port}, "dbo")


def make_login(request, kind):
    login = {"postgres": postgres_login, "mariadb": mariadb_login, "sqlserver": sqlserver_login}[kind](
        request
    )
    login.facts |= {"name": login.database.name, "secret": MARKER}
    login.database.execute(
        "create table t (id int primary key); insert into t values (1);"
        f" create table own (v varchar(40)); insert into own values ('{MARKER}')"
    )
    return login


@pytest.mark.parametrize(
    "name", sampled(LOGINS, ["postgres url", "postgres odbc", "mariadb my.cnf", "sqlserver ado"])
)
def test_a_database_s_password(request, inlet, search, closed, take_notices, name):
    way = LOGINS[name]
    login = make_login(request, name.split()[0])
    with closing(azure.Azure()) as vault:
        inlet.env |= vault.principal

        def set_up(**changes):
            vault.secrets["corp/pw"] = changes.get("secret", MARKER)
            return way.set_up(search, **login.facts | changes)

        location = set_up()
        entry = table("t", login.schema, **cursor("id"))
        read_in_every_way(inlet, location, "--table", "t", "--watermark", "id", entry=entry)
        inlet("copy", "out", location, "--to-table", "back", "--watermark", "id")
        search.add("_inlet_positions", login.database.rows("select * from _inlet_positions"))
        assert "***" in inlet("cat", location, "--query", login.echo, status=1).stderr
        for fault in {"secret": WRONG}, {"port": closed}:
            assert "cannot connect" in fail_to_read(inlet, set_up(**fault), "--table", "t")
    show_history(inlet)
    take_notices()
    search.plant(azure.CLIENT_SECRET, *vault.grants)
    search.assert_nothing()


@pytest.mark.parametrize("kind", ["postgres", "sqlserver"])
def test_changes_and_their_staging(request, inlet, search, kind):
    login = make_login(request, kind)
    if kind == "sqlserver":
        login.database.track("t")
    LOGINS[f"{kind} url"].set_up(search, **login.facts)
    with closing(Pipelines(inlet)) as pipelines:
        through = pipelines.create(
            gateway("shop") | {"configuration": {"pipelines.trigger.interval": "50ms"}}
        )
        pipelines.create(spec(table("t", login.schema), source={"ingestion_gateway_id": through}))
        inlet("run", "shop")
        pipelines.start("gateway")
        login.database.execute("insert into t values (2)")
        wait_until(lambda: any(inlet.lake.glob("main/staging/*/*/*/*/[0-9]*")))
        assert inlet("run", "shop").json["rows_written"] == 1
        inlet("watermark", "show", "shop")
    show_history(inlet)
    pipelines("delete", "shop")
    search.assert_nothing()


def test_salesforce_s_secret_and_token(inlet, search, salesforce, closed, take_notices):
    add_accounts(salesforce, 1)
    way = Way(f"salesforce://{CLIENT_ID}:<quoted>@<host>")
    location = way.set_up(search, secret=CLIENT_SECRET, host=salesforce.login_host)
    read_in_every_way(inlet, location, "--table", "Account", entry=table("Account", "objects"))
    salesforce.meddler = lambda request, _: Reply.refusing(400, "ECHO", f"{request.headers} {CLIENT_SECRET}")
    assert "Bearer ***" in fail_to_read(inlet, location, "--table", "Account")
    for host in salesforce.login_host, f"127.0.0.1:{closed}":
        fail_to_read(inlet, way.set_up(search, secret=WRONG, host=host), "--table", "Account")
    show_history(inlet)
    take_notices()
    # A token starts with the org's id, which is no secret.
    search.plant(CLIENT_SECRET, *(token.partition("!")[2] for token in salesforce.issued))
    search.assert_nothing()


def files_entry(path=""):
    options = {"cloudFiles.format": "csv"}
    return {"autoload": {"source": f"@shop/{path}", "destination": "main.bronze.t", "options": options}}


S3 = "s3://bucket/?endpoint=<url>"
KEY = {"AWS_ACCESS_KEY_ID": "ID", "AWS_SECRET_ACCESS_KEY": "<secret>"}
ROLE = "&role_arn=arn:aws:iam::123456789012:role/a"
BOX = f"abfss://box@{azure.ACCOUNT}.dfs.core.windows.net/?endpoint=<url>"
CLIENT = f"{BOX}&authority_host=<url>&tenant_id={azure.TENANT}&client_id={azure.CLIENT}"
ACCOUNT = f"AccountName={azure.ACCOUNT};AccountKey=<secret>"
GS = "gs://bucket/?endpoint=<url>&token_endpoint=<url>/token"
AWS_PROGRAM = '{"Version": 1, "AccessKeyId": "ID", "SecretAccessKey": "<secret>"}'
AZ_PROGRAM = '{"accessToken": "<secret>", "expires_on": 4000000000}'
ON_PATH = {"PATH": "<folder>/bin"}
MACHINE = {"INLET_MACHINE_IDENTITY": "on"}


def program(reply):
    """It keeps its arguments, where the search finds them."""
    return f"#!/bin/sh\necho \"$*\" >>arguments\necho '{reply}'\n"


def token_for(audience):
    return lambda double: double.issue("given", audience)


def own_key(_double):
    return aws.secret_of("ID")


def google_user(secret):
    return json.dumps(google.USER | {"type": "authorized_user", "refresh_token": secret})


# Each with the secret that its double takes.
SIGN_INS = {
    "aws setting": (Way(f"{S3}&access_key_id=ID&secret_access_key=<quoted>"), own_key),
    "aws variable and role": (Way(S3 + ROLE, KEY), own_key),
    "aws session": (
        Way(
            f"{S3}&access_key_id=ASIA&secret_access_key={quote(aws.secret_of('ASIA'))}&session_token=<quoted>"
        ),
        token_for("ASIA"),
    ),
    "aws profile": (
        Way(
            S3,
            {"AWS_SHARED_CREDENTIALS_FILE": "keys"},
            {"keys": "[default]\naws_access_key_id=ID\naws_secret_access_key=<secret>\n"},
        ),
        own_key,
    ),
    "aws process": (
        Way(
            S3,
            {"AWS_CONFIG_FILE": "config"},
            {"config": "[default]\ncredential_process=<folder>/keys\n", "keys": program(AWS_PROGRAM)},
        ),
        own_key,
    ),
    "aws web identity": (
        Way(f"{S3}{ROLE}&web_identity_token_file=jwt", files={"jwt": "<secret>"}),
        "web_identity",
    ),
    "aws container": (
        Way(
            S3,
            MACHINE
            | {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": "<url>/container",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN": "<secret>",
            },
        ),
        "container_authorization",
    ),
    "azure key": (Way(f"{BOX}&account_key=<quoted>"), lambda _: azure.ACCOUNT_KEY),
    "azure key variable": (Way(BOX, {"AZURE_STORAGE_KEY": "<secret>"}), lambda _: azure.ACCOUNT_KEY),
    "azure connection string": (
        Way(f"{BOX}&connection_string=${{file:text}}", files={"text": ACCOUNT}),
        lambda _: azure.ACCOUNT_KEY,
    ),
    "azure signature": (
        Way(f"{BOX}&{azure.SAS.partition('sig=')[0]}sig=<quoted>"),
        lambda _: "abcdef+ghijkl/mn=",
    ),
    "azure signature variable": (
        Way(BOX, {"AZURE_STORAGE_SAS_TOKEN": f"{azure.SAS.partition('sig=')[0]}sig=<quoted>"}),
        lambda _: "abcdef+ghijkl/mn=",
    ),
    "azure client secret": (Way(f"{CLIENT}&client_secret=<quoted>"), lambda _: azure.CLIENT_SECRET),
    "azure certificate": (
        Way(f"{CLIENT}&client_certificate_path=<keys>/key.p12&client_certificate_password=<quoted>"),
        lambda _: MARKER,
    ),
    "azure federated": (
        Way(f"{CLIENT}&federated_token_file=jwt", files={"jwt": "<secret>"}),
        "federated_token",
    ),
    "azure az": (Way(BOX, ON_PATH, {"bin/az": program(AZ_PROGRAM)}), token_for(azure.STORAGE)),
    "azure app": (
        Way(BOX, ON_PATH | MACHINE | {"IDENTITY_ENDPOINT": "<url>/app/token", "IDENTITY_HEADER": "<secret>"}),
        "identity_header",
    ),
    "google hmac": (Way(f"{GS}&hmac_key_id=ID&hmac_secret=<quoted>"), own_key),
    "google token": (Way(f"{GS}&access_token=<quoted>"), token_for("")),
    "google token variable": (Way(GS, {"GOOGLE_OAUTH_ACCESS_TOKEN": "<secret>"}), token_for("")),
    "google key": (
        Way(f"{GS}&client_email={google.EMAIL}&private_key=<quoted>"),
        lambda double: double.key.read_text(),
    ),
    "google user": (
        Way(GS, {"GOOGLE_APPLICATION_CREDENTIALS": "user"}, {"user": google_user("<secret>")}),
        lambda _: google.USER["refresh_token"],
    ),
}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    openssl(*request, "-keyout", key, "-out", certificate)
    (folder / "both.pem").write_text(key.read_text() + certificate.read_text())
    export = ["pkcs12", "-export", "-passout", f"pass:{MARKER}"]
    openssl(*export, "-in", folder / "both.pem", "-out", folder / "key.p12")
    return folder


def echo(call):
    proofs = [
        value for name, value in call.headers.items() if re.search("authorization|token|identity", name)
    ]
    sent = [
        *proofs[::-1],
        *call.form.values(),
        call.query.get("sig", ""),
        call.query_text,
        call.body.decode(),
    ]
    return xml_error(403, "Echo", escape(" ".join(sent)))


@pytest.mark.parametrize(
    "name", sampled(SIGN_INS, ["aws session", "azure signature", "azure client secret", "google key"])
)
def test_a_cloud_s_credentials(inlet, search, closed, take_notices, keys, name):
    way, secret_of = SIGN_INS[name]
    del inlet.env["AWS_ENDPOINT_URL"]
    with closing(
        {"aws": aws.Aws, "azure": azure.Azure, "google": google.Google}[name.split()[0]]()
    ) as double:
        double.key, double.certificate = keys / "key.pem", keys / "both.pem"
        inlet.env |= dict.fromkeys(
            ["AZURE_POD_IDENTITY_AUTHORITY_HOST", "AWS_EC2_METADATA_SERVICE_ENDPOINT"], double.url
        )
        if isinstance(secret_of, str):
            setattr(double, secret_of, MARKER)
        facts = {
            "secret": secret_of(double) if callable(secret_of) else MARKER,
            "url": double.url,
            "keys": keys,
        }
        location = way.set_up(search, **facts)
        options = ["--option", "format=csv", "--new-files"]
        read_in_every_way(inlet, location, *options, entry=files_entry())
        for fault in {"secret": WRONG}, {"url": f"http://127.0.0.1:{closed}"}:
            fail_to_read(inlet, way.set_up(search, **facts | fault), *options)
        # First the store repeats what it is sent, and then whoever gives the tokens does too.
        location, answer = way.set_up(search, **facts), double.answer
        for start in ("/bucket", "/box"), "/":
            double.answer = lambda call, start=start: (
                echo(call) if call.path.startswith(start) else answer(call)
            )
            inlet("cat", location.replace("/?", f"/{OBJECT}?"), status=1)
            inlet("copy", location, "failed", *options, status=1)
    show_history(inlet)
    take_notices()
    search.plant(facts["secret"], *double.grants, *(aws.secret_of(f"ASIA{n}") for n in range(20)))
    search.plant(*(call.form[n] for call in double.calls for n in call.form if n.endswith("assertion")))
    search.assert_nothing()


@pytest.mark.parametrize("kind", sampled(["s3", "azure", "gcs", "adls"], ["gcs"]))
def test_a_store_that_is_written_to(request, inlet, search, shop, kind):
    bucket = request.getfixturevalue(kind)
    # MinIO ends a connection on which it has refused a write.
    for name in [*bucket.variables, "INLET_HTTP_ATTEMPTS"]:
        del inlet.env[name]
    shop.execute("create table t (id integer primary key); insert into t values (1)")
    inlet.env["INLET_CONNECTION_SHOP"] = shop.url
    at = bucket.full_url
    inlet("copy", shop.url, at("t"), "--table", "t", "--watermark", "id")
    inlet("copy", at("t"), at("in/t.csv"))
    places = [f"cloudFiles.schemaLocation={at('schemas')}", f"badRecordsPath={at('bad')}"]
    inlet("autoload", at("in"), at("u"), *as_flags("cloudFiles.format=csv", *places), status=None)
    inlet("autoload", at("in"), at("v"), *as_flags("cloudFiles.format=csv"))
    inlet("files", "list", at("v"))
    for verb in "history", "optimize", "vacuum":
        inlet("table", verb, at("t"))
    inlet("schema", at("t"))
    inlet("control-table", "init", "--source", at("in"), "--sink", at("sink"))
    inlet("run", "--control-table")
    inlet("control-table", "export")
    inlet("copyjob", "init", at("in"), at("sink"), status=None)
    inlet.env["INLET_LAKE"] = at("lake")
    with closing(Pipelines(inlet)) as pipelines:
        pipelines.create(spec(table("t", **cursor("id"))))
        assert pipelines.finish() == "COMPLETED"
        inlet("plan", "shop")
        inlet("watermark", "show")
        show_history(inlet)
        pipelines("delete", "shop", "--cascade")
    for key in bucket:
        search.add(key, key.encode() + bucket.get(key))
    search.plant(bucket.secret)
    search.assert_nothing()


def test_a_queue_s_credentials(inlet, search, landing):
    landing.needs_emulator("its settings are the test's own")
    landing.begin(queue=landing.making)
    origin = landing.queue_origin
    if type(landing).__name__ == "GoogleLanding":
        inlet.env["INLET_CONNECTION_LANDING"] += f"&token_endpoint={origin}"
    own = {
        "SqsLanding": ["cloudFiles.awsAccessKey=ID", f"cloudFiles.awsSecretKey={MARKER}"],
        "AzureLanding": [
            f"cloudFiles.connectionString=AccountName=a;AccountKey={MARKER};QueueEndpoint={origin}"
        ],
        "GoogleLanding": ["cloudFiles.clientEmail=a@example.com", f"cloudFiles.privateKey={MARKER}"],
    }[type(landing).__name__]
    for more in [], ["--plan"], ["--dry-run"]:
        inlet(*landing.command(*own, *more, to="own"), status=None)
    for options in landing.making, own:
        inlet("queues", "list", "@landing", *as_flags(*options), status=None)
    inlet("runs", "list")
    search.add("what was made", landing.made())
    search.plant(landing.bucket.secret, azure.CLIENT_SECRET)
    search.assert_nothing()


@pytest.mark.parametrize(
    "way",
    [
        Way("https://me:<quoted>@127.0.0.1:<port>/t.csv"),
        Way("https://<quoted>@127.0.0.1:<port>/t.csv"),
        Way("https://127.0.0.1:<port>/t.csv?X-Amz-Signature=<quoted>&api_key=<quoted>"),
        Way("https://me:${env:SECRET}@127.0.0.1:<port>/t.csv?any=${env:SECRET}", SECRET),
    ],
    ids=["password", "user", "query", "references"],
)
def test_a_web_address(inlet, search, closed, tmp_path_factory, way):
    certificate = make_certificate(tmp_path_factory.mktemp("web"))
    inlet.env["CURL_CA_BUNDLE"] = certificate[0]
    with closing(WebServer(certificate)) as web:
        web.files["/t.csv"] = b"id\n1\n"
        location = way.set_up(search, secret=MARKER, port=web.server_port)
        inlet("copy", location, "out/", "--new-files")
        inlet("copy", location, "out/", "--plan", status=None)
        inlet("copy", location, "rows.csv", "--option", "header=false")
        for command in "files list out/t", "connections list", "watermark show":
            inlet(*command.split())
        inlet("connections", "test", "shop", status=None)
        signed = f"me:{quote(WRONG, safe='')}@127.0.0.1:{closed}/moved?sig={quote(WRONG)}"

        def refuse(request: Request):
            request.answer(401, f"{request.path} {request.headers}".encode())

        def redirect(scheme):
            return lambda request: request.answer(302, headers={"Location": f"{scheme}://{signed}"})

        for fault in refuse, redirect("http"), redirect("ftp"):
            web.faults = [fault]
            inlet("copy", location, "failed", status=1)
        if FULL:
            inlet("copy", way.set_up(search, secret=MARKER, port=closed), "failed", status=1)
    inlet("runs", "list")
    search.assert_nothing()


def test_the_mail_server_and_webhooks(inlet, search, shop, closed, tmp_path_factory):
    shop.execute("create table t (id integer primary key)")
    inlet.env["INLET_CONNECTION_SHOP"] = shop.url
    Pipelines(inlet).create(spec(table("t"), **WATCHED))
    certificate = make_certificate(tmp_path_factory.mktemp("mail"))
    inlet.env["CURL_CA_BUNDLE"] = certificate[0]
    with closing(alerts.MailServer("starttls", certificate)) as mail, closing(alerts.Webhook()) as hook:

        def notify(password, mail_port, hook_port):
            inlet("connections", "add", "smtp", f"smtp://me:{quote(password, safe='')}@127.0.0.1:{mail_port}")
            path = f"{quote(MARKER)}?key={quote(MARKER, safe='')}"
            inlet("connections", "add", "chat", f"webhook:http://127.0.0.1:{hook_port}/{path}")
            inlet("connections", "test", status=None)
            return inlet("run", "shop").stderr.count("was not notified")

        assert notify(alerts.PASSWORD, mail.port, hook.server_port) == 0
        search.add("what was sent", [mail.take()[0][1].get_content(), hook.take()])
        hook.faults = [lambda request: request.answer(404, request.path.encode())]
        assert notify(WRONG, mail.port, hook.server_port) == 2
        assert notify(WRONG, closed, closed) == 2
    for command in "cat @chat", "cat @smtp", "copy @shop @chat/", "copy @shop @smtp/":
        inlet(*command.split(), status=1)
    show_history(inlet)
    search.plant(alerts.PASSWORD)
    search.assert_nothing()


# Where a client might take the user for a host, that is this machine, and the port is closed.
MALFORMED = [
    *(
        f"{scheme}://localhost:{password}@127.0.0.1:<port>/db"
        for scheme in ("postgres", "mysql", "sqlserver", "salesforce", "http", "smtp", "s3")
        for password in (
            "<secret>",
            "<word>%zz",
            "<port>/<word>",
            "<port>?<word>",
            "<port>#<word>",
        )
        # That is a web address with a path, and nothing is wrong with it.
        if (scheme, password) != ("http", "<port>/<word>")
    ),
    "postgre://me:<word>@127.0.0.1:<port>/db",
    "postgres:/me:<word>@127.0.0.1:<port>/db",
    "postgres//me:<word>@127.0.0.1:<port>/db",
    " postgres://me:<word>@127.0.0.1:<port>/db",
    "POSTGRES://me:<word>@127.0.0.1:<port>/db",
    "me:<word>@127.0.0.1:<port>/db",
    "host=127.0.0.1 port=<port> password = <word>",
    "jdbc:postgresql://127.0.0.1:<port>/db?user=me&password=<word>",
    "jdbc:sqlserver://127.0.0.1:<port>;user=me;password=<word>",
    "postgres://me@127.0.0.1:<port>/db?passwd=<word>",
    "mysql://me@127.0.0.1:<port>/db?password=a&<word>",
    "postgres://me@127.0.0.1:<port>/db?pasword=<word>",
    "mysql://me@127.0.0.1:<port>/db?pass=<word>",
    "sqlserver:Server=127.0.0.1,<port>;User ID=me;Passwrod=<word>",
    "odbc:Driver=none;Passowrd=<word>",
    "sqlserver://127.0.0.1:<port>;user=me;password=<word>",
    "Server=127.0.0.1,<port>;User ID=me;Password=<word>",
    "sqlserver:Server=127.0.0.1,<port>;User ID=me;Password=a;<word>",
    "sqlserver:Server=127.0.0.1,<port>;User ID=me;Password=a;<word>=b",
    'sqlserver:Server=127.0.0.1,<port>;User ID=me;Password="<word>',
    "odbc:Driver=none;Pwd=a;<word>",
    "odbc:Driver=none;Pwd={<word>",
    "odbc:Driver=none;Uid=me/<word>",
    "odbc://me:<word>@127.0.0.1:<port>/db",
    "s3:/bucket/t?secret_access_key=<word>",
    "s3://bucket/t?access_key_id=ID&secret_acess_key=<word>",
    "s3://bucket/t?access_key_id=ID&secret_access_key=a&<word>",
    "s3://bucket/t&secret_access_key=<word>",
    "az://box/t?endpoint=http://127.0.0.1:<port>&account=a&account_key=<word>!",
    "az://box/t?endpoint=http://127.0.0.1:<port>&connection_string=<word>",
    "DefaultEndpointsProtocol=https;AccountName=a;AccountKey=<word>",
    'gs://bucket/t?endpoint=http://127.0.0.1:<port>&credentials_json={"private_key":<word>}',
    "webhook:127.0.0.1:<port>/<word>",
]


@pytest.mark.parametrize("text", sampled(MALFORMED, MALFORMED[::4]))
def test_a_malformed_location(inlet, search, closed, text):
    # Too short to be taken out of every error, so the place in the location has to give it away.
    location = Way(text).set_up(search, secret=MARKER, word=MARKER[:8], port=closed)
    search.give("in.csv", "a\n1\n")
    commands = [["copy", location, "out"], ["copy", "in.csv", location], ["connections", "list"]]
    commands += [["copy", location, "out", "--table", "t", "--plan"], ["connections", "test"]] * FULL
    for command in commands:
        inlet(*command, status=None)
    search.assert_nothing()


def usages(inlet, *command):
    """Each command, with its operands and the options that take a value."""
    usage, _, listing = inlet(*command, "--help").stdout.split("Usage:")[1].partition("\n")
    operands = re.findall(r"\b[A-Z_]+\b", usage.replace("OPTION", "").replace("COMMAND", ""))
    subcommands = re.findall(r"^  ([a-z][\w-]*) ", listing, re.M)
    if not subcommands:
        yield command, operands, re.findall(r"^  (?:-\w, )?(--[\w-]+) \S", listing, re.M)
    for subcommand in subcommands:
        yield from usages(inlet, *command, subcommand)


def test_a_url_in_the_wrong_place_on_the_command_line(inlet, search, closed, shop):
    url = f"postgres://me:{MARKER[:8]}@127.0.0.1:{closed}/db"
    shop.execute("create table t (id int)")
    task = {"source": {"location": shop.url, "table": "t"}, "destination": {"location": "out"}}
    search.give("job", json.dumps(task | {"write": {"mode": "overwrite"}}))
    fitting = {"SOURCE": shop.url, "DEST": "to/", "JOB": "job", "LOCATION": shop.url, "URL": "folder"}
    # These take any text as the name of what they make.
    naming = {"--to-table", "--run-id", "--lakehouse"}
    tried = set()
    inlet(url, status=2)
    for command, operands, options in usages(inlet):
        words = [fitting.get(operand, "name") for operand in operands]
        lines = [[*words[:at], url, *words[at + 1 :]] for at in range(len(words) + 1)]
        lines += [[*words, f"{each}={url}"] for each in sorted(set(options) - naming - tried)]
        tried.update(options)
        for line in lines:
            inlet(*command, *line, status=None)
    assert {"--state", "--lake", "--control", "--table"} <= tried
    assert "cannot be a postgres:// URL" in inlet("runs", "list", "--state", url, status=2).stderr
    search.assert_nothing()


def test_secrets_in_a_copy_job(inlet, search, shop):
    shop.execute("create table t (id integer primary key)")
    inlet("connections", "add", SOURCE_ID, shop.url)
    job = copy_job([activity("t", watermark="id")])
    job["properties"]["source"]["connectionSettings"]["typeProperties"] = {
        "password": {"type": "SecureString", "value": MARKER},
        "connectionString": f"Server=db;Password={MARKER}",
        "encryptedCredential": MARKER,
    }
    text = json.dumps(job)
    for number, content in enumerate(
        [text, text.replace(f'"{MARKER}"', MARKER), text[: text.rindex(MARKER) + 20]]
    ):
        path = search.give(f"job{number}/copyjob-content.json", content)
        for command in ["copyjob", "validate"], ["plan"], ["run"]:
            inlet(*command, path, status=None if number == 0 else 1)
    search.assert_nothing()


def test_secrets_in_a_pipeline_s_spec(inlet, search, shop):
    shop.execute("create table t (id integer primary key)")
    inlet.env["INLET_CONNECTION_SHOP"] = shop.url
    cluster = {"spark_env_vars": {"API_TOKEN": MARKER}, "spark_conf": {"fs.s3a.secret.key": MARKER}}
    settings = {"fs.azure.account.key.corp": MARKER, "source.url": f"postgres://me:{WRONG[:8]}@db/shop"}
    document = spec(table("t"), configuration=settings | QUICK["configuration"], clusters=[cluster])
    with closing(Pipelines(inlet)) as pipelines:
        pipelines.create(document)
        update = pipelines("get-update", "shop", pipelines.start()).json["update"]
        assert update["config"]["configuration"] == dict.fromkeys(settings, "***") | QUICK["configuration"]
        pipelines("stop", "shop")
        for command in "run shop", "plan shop", "pipelines list", "pipelines list-updates shop":
            inlet(*command.split())
    show_history(inlet)
    bundle = {"bundle": {"name": "b"}, "variables": {"key": {}}, "resources": {"pipelines": {"p": document}}}
    search.give(
        "databricks.yml", json.dumps(bundle).replace(MARKER, "${var.key}").replace('"shop"', '"b"', 1)
    )
    pipelines("deploy", "--var", f"key={MARKER}")
    for text in f"name: a\nconfiguration:\n  key: [{MARKER}\n", f'name: a\npassword: "{MARKER}\\q"\n':
        inlet("run", search.give("broken.yml", text), status=1)
    search.assert_nothing()


@pytest.mark.parametrize(
    "text",
    [
        '{"cloudFiles.format": "csv", "cloudFiles.clientSecret": "<secret>"}',
        '{"cloudFiles.format": "csv", "cloudFiles.clientSecrte": "<secret>"}',
        '{"cloudFiles.format": "csv", "fs.s3a.secret.key": "<secret>", "cloudFiles.validateOptions": false}',
        '{"cloudFiles.format": "csv", "cloudFiles.privateKey": "<secret>", "cloudfiles.privatekey": "b"}',
        '{"cloudFiles.format": "csv", "cloudFiles.awsSecretKey": ["<secret>"]}',
        '{"cloudFiles.format": "csv", "cloudFiles.awsSecretKey": <secret>}',
        '{"cloudFiles.connectionString": "<secret>", "cloudFiles.useNotifications": true}',
    ],
)
def test_secrets_among_auto_loader_s_options(inlet, search, text):
    search.give("in/a.csv", "a\n1\n")
    for more in [], ["--plan"]:
        options = ["--options", "-", *more]
        result = inlet("autoload", "in", "out", *options, stdin=text.replace("<secret>", MARKER), status=None)
        assert result.status in (0, 1)
        assert result.stderr
    search.assert_nothing()


def test_a_password_in_a_control_row(request, inlet, search, closed, tmp_path_factory):
    login = make_login(request, "postgres")
    rows = ControlRows(SqliteFile(tmp_path_factory.mktemp("control") / "control.db"))
    ports = {"good": login.facts["port"], "wrong": login.facts["port"], "closed": closed, "unfit": "x"}
    for name, port in ports.items():
        inlet("connections", "add", name, f"postgres://marked:{{Pass}}@{{Server}}/{login.database.name}")
        rows.add_connection(name, Server=f"127.0.0.1:{port}", Pass=WRONG if name == "wrong" else MARKER)
        rows.add("t", name, SourceConnectionSettingsName=name)
    query = {"sqlReaderQuery": login.echo}
    rows.add("own", SourceConnectionSettingsName="good", CopySourceSettings=query)
    rows.database.execute(f"""insert into links values (2, 'broken', '{{"Pass": {MARKER}}}')""")
    run = [*rows.options, "--sink", "out"]
    assert [line["status"] for line in inlet("run", *run, status=1).lines].count("loaded") == 1
    for command in ["plan"], ["run", "--dry-run"], ["verify"], ["watermark", "show"]:
        inlet(*command, *run, status=None)
    for verb in ["list", "--connections"], ["set", "--connection", "good", f"Pass={WRONG}"]:
        inlet("control-table", *verb, *rows.options, status=None)

    location = LOGINS["postgres url"].set_up(search, **login.facts)
    control = ["--control", location]
    inlet("run", "--control-table", *control, status=1)
    inlet("control-table", "init", *control, "--source", location, "--sink", "lake", "--table", "t")
    inlet("run", "--control-table", *control)
    inlet("control-table", "export", *control)
    inlet("runs", "list")
    search.assert_nothing()


def arguments_of_children(process) -> list[bytes]:
    lists = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [Path(f"/proc/{child}/cmdline").read_bytes() for one in lists for child in one.read_text().split()]


def test_what_the_scheduler_starts_and_tells(request, inlet, search, gcs, take_notices):
    login = make_login(request, "postgres")
    location = LOGINS["postgres url"].set_up(search, **login.facts)
    refused = inlet(
        "scheduler", "add", "a", "--control-table", "--control", location, "--every", "1h", status=2
    )
    assert "holds a password" in refused.stderr
    source = {"location": location.replace(quote(MARKER, safe=""), quote(WRONG, safe="")), "table": "t"}
    job = search.give("job", json.dumps({"source": source, "destination": {"location": "out"}}))
    told = ["--on-failure", "ops@example.com", "--on-failure", "webhook:chat", "--retries", "0"]
    inlet("scheduler", "add", "failing", job, "--every", "1s", *told)
    pipelines = Pipelines(inlet)
    pipelines.create(spec(table("t", "public", **cursor("id")), continuous=True))
    pipelines("schedule", "shop", "--continuous")
    mail, hook = request.getfixturevalue("listeners")
    with ExitStack() as cleanup:
        scheduler = inlet.start("scheduler", "--lake", gcs.full_url("lake"))
        cleanup.callback(scheduler.kill, 15)
        wait_until(lambda: any("_delta_log" in key for key in gcs) and mail.mails and hook.posts)
        inlet("scheduler", "set", "failing", "--pause")
        wait_until(lambda: len(arguments_of_children(scheduler.process)) == 1)
        [arguments] = arguments_of_children(scheduler.process)
    assert b"\0run\0" in arguments
    search.add("a child's arguments", arguments)
    inlet("scheduler", "list")
    show_history(inlet)
    take_notices()
    search.plant(gcs.secret)
    search.assert_nothing()
