"""A pipeline's alerts, by mail and by webhook."""

from contextlib import closing

import pytest

from servers.loopback import make_certificate
from support.alerts import PASSWORD, MailServer, Webhook
from support.pipelines import Pipelines, cursor, spec, table

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data")


@pytest.fixture
def create(inlet, shop):
    shop.execute("create table orders (id integer primary key); insert into orders values (1)")
    inlet.env["INLET_CONNECTION_SHOP"] = shop.url

    def create(*notifications, tables=("orders",), name="shop"):
        objects = [table(each, **cursor("id")) for each in tables]
        return Pipelines(inlet).create(spec(*objects, name=name, notifications=list(notifications)))

    return create


def on_success(*emails, **more):
    return {"alerts": ["on-update-success"], "email_recipients": list(emails), **more}


def test_each_alert_reaches_its_own_recipients_and_names_stay_data(inlet, shop, create):
    name = "Bücher =?x?= " + "長" * 40 + "\r\nBcc: other@example.com\r\n.\r\nQUIT"
    alerts = ["on-update-success", "on-update-failure", "on-update-fatal-failure", "on-flow-failure"]
    entries = [{"alerts": [alert], "email_recipients": [f"{alert}@example.com"]} for alert in alerts]
    every = {"alerts": alerts, "webhooks": ["chat"]}
    pipeline = create(*entries, every, every, tables=["orders", "late"], name=name)
    with closing(MailServer()) as server, closing(Webhook()) as hook:
        inlet("connections", "add", "smtp", server.url + "&from=loads%40example.com")
        inlet("connections", "add", "chat", hook.connection)
        inlet("run", pipeline, status=1)
        assert {sender for sender, _, _ in server.mails} == {"loads@example.com"}
        assert sorted(to for to, _ in server.take()) == sorted(f"{each}@example.com" for each in alerts[1:])
        flow, update = hook.take()
        assert (flow["event"], flow["name"], flow["pipeline_id"]) == ("on-flow-failure", name, pipeline)
        assert "late" in flow["flow"]
        assert flow["error"]["message"] in flow["text"]
        assert update["event"] == "on-update-fatal-failure"

        shop.execute("create table late (id integer primary key)")
        inlet("run", pipeline)
        [(to, mail)] = server.take()
        assert to == mail["To"] == "on-update-success@example.com"
        assert mail["Subject"] == f"[inlet] {name} succeeded".replace("\r\n", "  ")
        assert (mail["Bcc"], mail.defects) == (None, [])
        assert f"pipeline_id: {pipeline}" in mail.get_content().splitlines()
        assert "    Bcc: other@example.com" in mail.get_content().splitlines()
        assert [body["event"] for body in hook.take()] == ["on-update-success"]


@pytest.mark.parametrize(("tls", "scheme"), [("starttls", "smtp"), ("implicit", "smtps")])
def test_mail_checks_the_certificate_and_logs_in(inlet, create, tmp_path, tls, scheme):
    create(on_success("nobody@example.com", "ops@example.com"))
    certificate = make_certificate(tmp_path)
    with closing(MailServer(tls, certificate)) as server:
        inlet.env["INLET_CONNECTION_SMTP"] = f"{scheme}://me:${{env:MAIL_PASSWORD}}@127.0.0.1:{server.port}"
        inlet.env["MAIL_PASSWORD"] = PASSWORD
        assert "certificate" in inlet("run", "shop").stderr
        inlet.env["CURL_CA_BUNDLE"] = certificate[0]
        denied = inlet("run", "shop", env={"MAIL_PASSWORD": "wr0ng"}).stderr
        assert "check the user and the password" in denied
        assert "wr0ng" not in denied
        assert inlet("connections", "test", "smtp").json["found"] == "a mail server"
        assert server.take() == []
        assert "'nobody@example.com' was not notified" in inlet("run", "shop").stderr
        assert [to for to, _ in server.take()] == ["ops@example.com"]


def test_a_delivery_that_fails_is_a_warning_without_the_secret(inlet, create):
    create(on_success("ops@example.com", webhooks=["chat"]))

    def warnings():
        result = inlet("run", "shop")
        assert "S3CRET" not in result.stderr + result.stdout
        return result.stderr

    assert "no mail server is set" in warnings()
    assert "no connection has that name" in warnings()
    with closing(MailServer()) as server, closing(Webhook()) as hook, closing(Webhook()) as elsewhere:
        inlet.env["INLET_CONNECTION_SMTP"] = server.url.removesuffix("?tls=none")
        inlet.env["INLET_CONNECTION_CHAT"] = hook.url
        assert "its connection is no webhook" in warnings()
        inlet.env["INLET_CONNECTION_CHAT"] = hook.connection
        assert "tls=none" in warnings()
        assert server.take() == []
        assert "S3CRET" not in inlet("connections", "list").stdout
        assert inlet("connections", "test", "chat").json["status"] == "ok"
        assert "S3CRET" not in inlet("cat", "@chat", status=1).stderr
        assert len(hook.take()) == 1

        hook.faults = [lambda request: request.answer(503)]
        assert "webhook" not in warnings()
        assert len(hook.take()) == 2
        hook.faults = [lambda request: request.answer(404, b"no /services/S3CRET")]
        assert "status 404" in warnings()
        hook.faults = [lambda request: request.answer(307, headers={"Location": elsewhere.url})]
        assert "status 307" in warnings()
        assert elsewhere.posts == []
        hook.faults = [lambda request: request.answer(308, headers={"Location": "/moved"})]
        assert "webhook" not in warnings()
        assert hook.posts[-1][0] == "/moved"
    assert "the webhook 'chat' was not notified: cannot send to 'chat'" in warnings()
    assert Pipelines(inlet)("get", "shop").json["health"] == "HEALTHY"
