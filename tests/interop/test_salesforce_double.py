"""Salesforce's double as simple-salesforce sees it, and a smoke test that also runs on a real org.

The real org is that of the URL in INLET_TEST_SALESFORCE. It is only read.
"""

import json
import os
import subprocess
from decimal import Decimal

import pytest

from servers.salesforce.org import Field
from servers.salesforce.server import CLIENT_ID, CLIENT_SECRET
from support.environment import ROOT, unavailable
from support.rows import assert_same_rows, delta_rs_rows
from support.salesforce import NAME, add_accounts

REAL_URL = os.environ.get("INLET_TEST_SALESFORCE")
CLIENT = """
import csv, io, json, sys
import requests
from simple_salesforce import Salesforce, SalesforceMalformedRequest, SalesforceResourceNotFound

host, key, secret = sys.argv[1:]

class Loopback(requests.Session):
    def request(self, method, url, **options):
        url = url.replace("acme.my.salesforce.com", host)
        assert url.startswith("https://127.0.0.1:")
        return super().request(method, url, **options)

org = Salesforce(consumer_key=key, consumer_secret=secret, domain="acme.my", session=Loopback())
query = "SELECT Name, Revenue FROM Account"
pages = org.bulk2.Account.query(query, wait=0)
seen = {
    "objects": [one["name"] for one in org.describe()["sobjects"]],
    "types": {one["name"]: one["type"] for one in org.Account.describe()["fields"]},
    "count": org.query("SELECT COUNT() FROM Account")["totalSize"],
    "rest": [[one["Name"], one["Revenue"]] for one in org.query_all(query)["records"]],
    "with deleted": len(org.query_all(query, include_deleted=True)["records"]),
    "bulk": [row for page in pages for row in list(csv.reader(io.StringIO(page)))[1:]],
}
for name, call in {"malformed": lambda: org.query("SELECT"), "missing": org.Nothing.describe}.items():
    try:
        call()
    except (SalesforceMalformedRequest, SalesforceResourceNotFound) as error:
        seen[name] = error.content[0]["errorCode"]
print(json.dumps(seen))
"""


def test_an_independent_client_reads_the_double(salesforce):
    venv = subprocess.run([ROOT / "scripts/venv", "simple-salesforce"], capture_output=True, text=True)
    if venv.returncode != 0:
        unavailable("simple-salesforce")
    org = salesforce.org
    org.define("Account", NAME, Field("Revenue", "currency"), stamps=())
    org.insert("Account", Name='a "b",\nc', Revenue=Decimal("12345678.5"))
    org.delete("Account", add_accounts(salesforce, 3)[0])
    salesforce.api.page_records = 2
    command = [
        f"{venv.stdout.strip()}/bin/python",
        "-c",
        CLIENT,
        salesforce.login_host,
        CLIENT_ID,
        CLIENT_SECRET,
    ]
    seen = subprocess.check_output(command, env={"REQUESTS_CA_BUNDLE": str(salesforce.certificate)})
    assert json.loads(seen) == {
        "objects": ["Account"],
        "types": {"Id": "id", "IsDeleted": "boolean", "Name": "string", "Revenue": "currency"},
        "count": 3,
        "rest": [['a "b",\nc', 12345678.5], ["n1", None], ["n2", None]],
        "with deleted": 4,
        "bulk": [['a "b",\nc', "1.23456785E7"], ["n1", ""], ["n2", ""]],
        "malformed": "MALFORMED_QUERY",
        "missing": "NOT_FOUND",
    }


@pytest.mark.parametrize("org", ["double", "real"] if REAL_URL else ["double"])
def test_both_apis_and_a_watermark_give_the_same_accounts(inlet, request, org):
    """A real org needs an account, and to be left alone meanwhile."""
    if org == "real":
        inlet.env |= {"INLET_CONNECTION_SF": REAL_URL, "INLET_CLOUD_HOSTS": None}
    else:
        add_accounts(request.getfixturevalue("salesforce"), 3)
    assert inlet("connections", "test", "sf").json["status"] == "ok"
    source = ["--table", "Account", "--option", "includeFormulaFields=false"]
    for api in ("rest", "bulk"):
        inlet("copy", "@sf", api, *source, "--option", f"api={api}", timeout=900)
    increment = ["copy", "@sf", "merged", *source, "--watermark", "SystemModstamp", "--key", "Id"]
    assert [inlet(*increment, timeout=900).json["status"] for _ in range(2)] == ["loaded", "unchanged"]
    rest, bulk, merged = (delta_rs_rows(inlet.folder / name) for name in ("rest", "bulk", "merged"))
    assert rest
    assert_same_rows(bulk, rest)
    assert_same_rows(merged, rest)
