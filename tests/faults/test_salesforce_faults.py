"""Limits, ended sessions, broken replies and kills, on Salesforce's double."""

import json
import random
import signal
import threading

import pytest

from servers.salesforce.api import Reply
from servers.salesforce.server import CUT, LOST
from support.environment import seeds
from support.rows import assert_same_rows, delta_rs_rows
from support.runner import wait_until
from support.salesforce import add_accounts, bronze, live_records, pipeline

COPY = ["copy", "@sf", "t", "--table", "account"]
CROWDED = (403, "REQUEST_LIMIT_EXCEEDED", "ConcurrentPerOrgLongTxn Limit exceeded.")
both_apis = pytest.mark.parametrize("api", ["rest", "bulk"])


def stored(inlet, column="Id"):
    return [row[column] for row in delta_rs_rows(inlet.folder / "t")]


@both_apis
def test_a_session_that_ends_between_pages_is_renewed(inlet, salesforce, api):
    keys = add_accounts(salesforce, 5)
    salesforce.api.page_records = 2

    def meddle(request, answer):
        if len(salesforce.issued) == 1 and ("locator" in request.target or "/query/01g" in request.target):
            salesforce.end_sessions()
        return answer()

    salesforce.meddler = meddle
    inlet(*COPY, "--option", f"api={api}")
    assert (stored(inlet), len(salesforce.issued)) == (keys, 2)


def test_a_spent_daily_limit_ends_the_load_at_once(inlet, salesforce):
    keys = add_accounts(salesforce, 5)
    salesforce.api.page_records = 2
    salesforce.requests_left = 3
    # A pipeline would try a passing fault again.
    error = inlet("run", "-", stdin=json.dumps(pipeline("Account")), status=1).json["error"]
    assert error["message"].startswith("a daily limit of the org is spent")
    assert "24 hours" in error["hint"]
    assert len(salesforce.log) == 4
    salesforce.requests_left = 100
    inlet("run", "-", stdin=json.dumps(pipeline("Account")))
    assert_same_rows([row["Id"] for row in bronze(inlet)], keys)


def test_spent_bulk_jobs_are_not_made_up_for_by_requests(inlet, salesforce):
    add_accounts(salesforce, 2001)
    spent = Reply.refusing(
        400, "LIMIT_EXCEEDED", "Max bulk v2 query jobs (10000) per 24 hrs has been reached"
    )
    salesforce.meddler = lambda request, answer: spent if request.method == "POST" else answer()
    assert "daily limit" in inlet(*COPY, status=1).stderr
    assert salesforce.log[-1].method == "POST"


def test_a_job_is_aborted_and_removed_when_the_run_is_stopped(inlet, salesforce):
    salesforce.api.job_looks = 10**9
    run = inlet.start(*COPY, "--option", "api=bulk")
    wait_until(lambda: any(job.looks for job in list(salesforce.api.jobs.values())))
    assert run.kill(signal.SIGTERM).status == -signal.SIGTERM
    assert salesforce.api.jobs == {}


@pytest.mark.parametrize(
    ("api", "old", "new", "message"),
    [
        ("bulk", '"n1"', '"n1","more"', "CSV is malformed"),
        ("bulk", '"Name"', '"Other"', "not those that were asked for"),
        ("bulk", "Sforce-NumberOfRecords", "3", "2 of '3' records"),
        ("bulk", "Sforce-Locator", "", "whether more pages follow"),
        ("rest", '"Name":"n1",', "", "lacks 'Name'"),
        ("rest", '"done":false,', "", "no page of records"),
        ("rest", '"nextRecordsUrl":"', '"nextRecordsUrl":"https://LOGIN', "not on the same instance"),
        ("rest", '"nextRecordsUrl":"', '"nextRecordsUrl":"@LOGIN', "not on the same instance"),
    ],
)
def test_a_wrong_reply_commits_nothing(inlet, salesforce, api, old, new, message):
    add_accounts(salesforce, 3)
    salesforce.api.page_records = 2

    def meddle(request, answer):
        request.headers.pop("accept-encoding", None)
        reply = answer()
        if old in reply.headers:
            reply.headers[old] = new
        elif "describe" not in request.path:
            reply.body = reply.body.replace(
                old.encode(), new.replace("LOGIN", salesforce.login_host).encode()
            )
        return reply

    salesforce.meddler = meddle
    assert message in inlet(*COPY, "--option", f"api={api}", status=1).stderr
    assert not list(inlet.folder.glob("t/_delta_log/*"))
    assert salesforce.api.jobs == {}


def test_the_token_stays_with_the_instance_and_out_of_errors(inlet, salesforce):
    elsewhere = Reply(307, headers={"Location": f"https://{salesforce.instance_host}/elsewhere"})
    salesforce.meddler = lambda request, answer: elsewhere
    assert "307" in inlet(*COPY, status=1).stderr
    assert len(salesforce.log) == 1

    salesforce.meddler = lambda request, answer: Reply.refusing(400, "ODD", request.headers["authorization"])
    result = inlet(*COPY, status=1)
    assert "ODD" in result.stderr
    assert salesforce.issued[-1] not in result.stdout + result.stderr

    salesforce.instance_url = f"http://{salesforce.instance_host}"
    assert "no instance with https://" in inlet(*COPY, status=1).stderr


class Chaos:
    """Spoils a share of the replies, and holds back one request until its sender has been killed."""

    def __init__(self, server, rng):
        self.server, self.rng = server, rng
        self.requests_to_kill = None
        self.reached, self.killed = threading.Event(), threading.Event()

    def __call__(self, request, answer):
        if self.requests_to_kill is not None:
            self.requests_to_kill -= 1
            if self.requests_to_kill < 0:
                self.reached.set()
                self.killed.wait(30)
                return Reply(LOST)
        fault = self.rng.randrange(25)
        if fault == 0:
            return Reply.refusing(*CROWDED)
        if fault == 1:
            return Reply(503, b"<html>We are down for maintenance.</html>")
        if fault == 2:
            self.server.end_sessions()
        reply = answer()
        if fault == 3 and reply.body:
            reply.headers[CUT] = "yes"
        return Reply(LOST) if fault == 4 else reply


@seeds(sample=2, full=60)
def test_faults_and_kills_end_exact(inlet, salesforce, seed):
    """Even seeds append through bulk jobs, and odd ones merge through the REST API."""
    rng, org = random.Random(seed), salesforce.org
    merges = seed % 2 == 1
    how = ["--key", "Id", "--option", "includeDeleted=true", "--where", "NOT IsDeleted"]
    how = how if merges else ["--option", "api=bulk"]
    load = [*COPY, "--watermark", "SystemModstamp", *how]
    salesforce.api.page_records = 7
    for _ in range(4):
        for record in rng.sample(live_records(salesforce), 4) if merges and live_records(salesforce) else []:
            org.update("Account", record["Id"], Name=str(rng.random()), IsDeleted=rng.random() < 0.5)
        add_accounts(salesforce, rng.randint(6, 12))
        chaos = salesforce.meddler = Chaos(salesforce, rng)
        chaos.requests_to_kill = rng.randrange(12)
        run = inlet.start(*load)
        wait_until(lambda chaos=chaos, run=run: chaos.reached.is_set() or run.process.poll() is not None)
        result = run.kill()
        chaos.killed.set()
        assert (
            result.status in (0, -signal.SIGKILL)
            or "INVALID_" in json.loads(result.stdout)["error"]["message"]
        )
        org.wait(minutes=rng.choice([0, 1, 60]))
    salesforce.meddler = Chaos(salesforce, rng)
    assert any(inlet(*load, status=None).status == 0 for _ in range(5))
    assert_same_rows(
        zip(stored(inlet), stored(inlet, "Name"), strict=True),
        [(record["Id"], record["Name"]) for record in live_records(salesforce)],
    )


def test_a_crowded_org_is_waited_for(inlet, salesforce):
    keys = add_accounts(salesforce, 1)
    salesforce.meddler = lambda request, answer: (
        Reply.refusing(*CROWDED) if len(salesforce.log) < 3 else answer()
    )
    inlet(*COPY)
    assert stored(inlet) == keys
