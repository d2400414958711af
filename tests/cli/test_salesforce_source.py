"""Salesforce's objects, queries and reports, read in full. The org is a double."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from servers.salesforce.org import Field
from servers.salesforce.server import CLIENT_SECRET
from support.copyjob import LAKEHOUSE_ID, activity, copy_job
from support.rows import assert_same_rows, delta_rs_rows
from support.salesforce import NAME, add_accounts, names, report_of, url_of

both_apis = pytest.mark.parametrize("api", ["rest", "bulk"])
REPORT = "00O000000000001EAA"
VALUES = {
    "string": ['a "b", c', "one\r\ntwo\n", " é東😀 ", "null", "#N/A", "back\\", " "],
    "boolean": [True, False],
    "int": [0, -(2**31), 2**31],
    "currency": [Decimal("9999999999999999.99"), Decimal("-0.01"), Decimal("1.234567")],
    "double": [Decimal("999999999999999999"), Decimal("0.000012"), Decimal("0.0")],
    "percent": [Decimal("33.33333333333333")],
    "date": [date(1700, 1, 1), date(4000, 12, 31)],
    "datetime": [datetime(1969, 12, 31, 23, 59, 59, 123000, UTC)],
    "time": ["23:59:59.999Z"],
    "multipicklist": ["a;b"],
    "textarea": ["x" * 131_072],
}


@both_apis
def test_every_type_arrives_exactly(inlet, salesforce, api):
    salesforce.org.define(
        "All__c", *(Field(f"{kind}__c", kind) for kind in VALUES), stamps=(), deletable=False
    )
    expected = []
    for row in range(8):
        values = {f"{kind}__c": (some + [None] * 8)[row] for kind, some in VALUES.items()}
        expected.append({"Id": salesforce.org.insert("All__c", **values), **values})
    salesforce.api.page_records = 3
    report = inlet("copy", "@sf", "t", "--table", "all__c", "--option", f"api={api}", "--strict").json
    assert report["warnings"] == []
    assert delta_rs_rows(inlet.folder / "t") == expected
    assert (salesforce.api.jobs_created, salesforce.api.jobs) == (api == "bulk", {})


@both_apis
def test_values_that_do_not_fit_are_counted_or_set_aside(inlet, salesforce, api):
    salesforce.org.define("Account", Field("Ratio", "double"))
    salesforce.org.insert("Account", Ratio=Decimal("3.3333333333333335E-7"))
    load = ["copy", "@sf", "t", "--table", "Account", "--option", f"api={api}", "--mode", "overwrite"]
    assert "18th decimal" in inlet(*load, "--strict", status=1).stderr
    huge = salesforce.org.insert("Account", Ratio=Decimal("1E25"))
    assert f"Id='{huge}', column 'Ratio'" in inlet(*load, status=1).json["error"]["message"]
    report = inlet(*load, "--on-bad-row", "quarantine").json
    assert report["rows_rejected"] == 1
    assert "18th decimal" in str(report["warnings"])
    assert [row["Ratio"] for row in delta_rs_rows(inlet.folder / "t")] == [Decimal("0.000000333333333333")]
    assert salesforce.api.jobs == {}


def test_compound_fields_come_in_parts_and_base64_is_named(inlet, salesforce):
    fields = [Field("BillingAddress", "address"), Field("BillingCity"), Field("Logo", "base64")]
    salesforce.org.define("Account", *fields, stamps=(), deletable=False)
    key = salesforce.org.insert("Account", BillingAddress={"city": "Oslo"}, BillingCity="Oslo", Logo="/blob")
    assert [line["name"] for line in inlet("schema", "@sf", "--table", "Account").lines] == [
        "Id",
        "BillingCity",
    ]
    result = inlet("cat", "@sf", "--table", "Account", "--option", "api=bulk")
    assert result.lines == [{"Id": key, "BillingCity": "Oslo"}]
    assert "not read: 'Logo'" in result.stderr
    whole = inlet("cat", "@sf", "--query", "SELECT BillingAddress FROM Account").json
    assert json.loads(whole["BillingAddress"]) == {"city": "Oslo"}
    assert "'Logo' is a base64" in inlet("cat", "@sf", "--query", "SELECT Logo FROM Account", status=1).stderr


@pytest.mark.parametrize("trouble", [None, "refused", "failed"])
def test_many_records_take_a_job_unless_bulk_cannot(inlet, salesforce, trouble):
    keys = add_accounts(salesforce, 2001)
    salesforce.org.object("Account").in_bulk = trouble != "refused"
    salesforce.api.job_failure = "Retried more than 15 times" if trouble == "failed" else None
    salesforce.api.job_looks = 2
    report = inlet("copy", "@sf", "t", "--table", "Account").json
    assert_same_rows([row["Id"] for row in delta_rs_rows(inlet.folder / "t")], keys)
    assert ("the REST API is asked" in str(report["warnings"])) == bool(trouble)
    assert (salesforce.api.jobs_created, salesforce.api.jobs) == (trouble != "refused", {})
    if trouble:
        error = inlet("cat", "@sf", "--table", "Account", "--option", "api=bulk", status=1).stderr
        assert ("not supported by the Bulk API" if trouble == "refused" else "15 times") in error


def test_a_query_too_long_for_a_url_is_read(inlet, salesforce):
    values = {f"A_rather_long_name_of_a_field_{number}__c": str(number) for number in range(500)}
    salesforce.org.define("Account", *map(Field, values), stamps=(), deletable=False)
    expected = [{"Id": salesforce.org.insert("Account", **values), **values} for _ in range(3)]
    salesforce.api.page_records = 2
    assert inlet("cat", "@sf", "--table", "Account").lines == expected
    assert salesforce.api.jobs_created == 0


def test_a_whole_org_is_what_can_be_read_without_a_filter(inlet, salesforce):
    salesforce.org.define("Vote", needs_filter=True)
    salesforce.org.define("AccountChangeEvent", queryable=False)
    salesforce.org.define("Archive__b")
    salesforce.org.define("Empty__c")
    add_accounts(salesforce, 2)
    assert inlet("connections", "test", "sf").json["found"] == "4 tables"
    reports = inlet("copy", "@sf", "all/").lines
    assert {line["task"]: line["rows_written"] for line in reports} == {
        "salesforce/Account": 2,
        "salesforce/Empty__c": 0,
    }
    assert len(salesforce.issued) == 2
    assert "Implementation restriction" in inlet("cat", "@sf", "--table", "Vote", status=1).stderr


@both_apis
def test_a_query_follows_parents_and_keeps_its_condition(inlet, salesforce, api):
    org = salesforce.org
    org.define("Account", NAME, Field("Revenue", "currency"))
    org.define("Contact", NAME, Field("AccountId", "reference", parent=("Account",)))
    parent = org.insert("Account", Name="acme", Revenue=Decimal("1.5"))
    org.insert("Contact", Name="it's (from, limit", AccountId=parent)
    org.insert("Contact", Name="orphan")
    org.insert("Contact", Name="other")
    text = "select name,\n account.revenue from contact where(name='it\\'s (from, limit') or name = 'orphan'"
    inlet("copy", "@sf", "t", "--query", text, "--option", f"api={api}")
    assert delta_rs_rows(inlet.folder / "t") == [
        {"Name": "it's (from, limit", "Account.Revenue": 1.5},
        {"Name": "orphan", "Account.Revenue": None},
    ]
    limited = "SELECT Account.Name FROM Contact ORDER BY Name LIMIT 2"
    rows = inlet("cat", "@sf", "--query", limited, "--option", f"api={api}").lines
    assert rows == [{"Account.Name": "acme"}, {"Account.Name": None}]


def test_mistakes_are_named(inlet, salesforce):
    for words, message in [
        (["--table", "acount"], "did you mean 'objects.Account'?"),
        (["--table", "account", "--option", "sep=;"], "not an option of a Salesforce object"),
        (["--table", "account", "--option", "api=soap"], "auto, bulk or rest"),
        (["--table", "account where x?/limits"], "no table"),
        (["--table", "reports.00O/x?y=1234567"], "not the id of a report"),
        (["--query", "SELECT * FROM Account"], "'*' is not supported"),
        (["--query", "SELECT COUNT(Id) n FROM Account"], "'COUNT(Id) n' is not supported"),
        (["--query", "SELECT Id, (SELECT Id FROM Contacts) FROM Account"], "(SELECT Id FROM Contacts)"),
        (["--query", "SELECT Name FROM Account GROUP BY Name"], "'GROUP BY' is not supported"),
        (["--query", "SELECT Name FROM Account FOR VIEW"], "inlet only reads"),
        (["--query", "SELECT Nmae FROM Account"], "did you mean 'Name'?"),
        (["--query", "SELECT Name, name FROM Account"], "twice"),
        (["--query", "SELECT Name, FROM Account"], "name is missing"),
        (["--query", "SELECT Name FROM"], "no object"),
        (["--query", "SELECT Name FROM Account WHERE Name = 'a') OR (Name = 'b'"], "do not match"),
        (["--query", "SELECT Name FROM Account WHERE Size = 1"], "INVALID_FIELD: No such column 'Size'"),
    ]:
        assert message in inlet("cat", "@sf", *words, status=1).stderr
    assert not [
        request for request in salesforce.log if "limits" in request.target or "00O" in request.target
    ]
    assert (
        "as a destination"
        in inlet("copy", "@sf", "@sf", "--table", "account", "--to-table", "x", status=1).stderr
    )
    assert "by a watermark" in inlet("copy", "@sf", "t", "--table", "account", "--cdc", status=1).stderr


def test_a_wrong_login_is_explained_without_its_secret(inlet, salesforce):
    for url, message in [
        (url_of(salesforce, "not-the-word"), "invalid client credentials"),
        (url_of(salesforce) + "/services", "no path"),
        (url_of(salesforce) + "?api_version=46.0", "47.0 or a later"),
        (url_of(salesforce) + "?api_version=62", "47.0 or a later"),
        (url_of(salesforce) + "?commit_dely=1m", "commit_delay"),
        (f"salesforce://{salesforce.login_host}", "CLIENT_SECRET"),
    ]:
        result = inlet("copy", url, "t", "--table", "account", status=1)
        assert message in result.stderr
        assert "word" not in result.stdout + result.stderr
    by_reference = url_of(salesforce, "X").replace(":X@", ":${env:SF_SECRET}@") + "?api_version=50.0"
    inlet("copy", by_reference, "t", "--table", "account", env={"SF_SECRET": CLIENT_SECRET})
    assert {request.path.split("/")[3] for request in salesforce.log} == {"v50.0"}
    assert "certificate" in inlet("connections", "test", "sf", env={"CURL_CA_BUNDLE": None}, status=1).stderr


def test_a_report_gives_its_detail_rows_with_their_groups(inlet, salesforce):
    def load(report):
        salesforce.org.reports[REPORT[:15]] = report
        inlet("copy", "@sf", "t", "--table", f"reports.{REPORT}", "--mode", "overwrite")
        return delta_rs_rows(inlet.folder / "t")

    values = {"Amount": Decimal("1234567890123456.78"), "Close Date": None}
    assert load(report_of({"T!T": "ab"})) == [{"Name": name, **values} for name in "ab"]
    matrix = {"0_1!0": "a", "1_0!1": "b", "0!0": "a", "T!T": "ab"}
    assert load(report_of(matrix, ["Region", "Owner"], ["Stage"], "NOK")) == [
        {"Region": "g0", "Owner": "g0_1", "Stage": "g0", "Name": "a", "Amount Currency": "NOK", **values},
        {"Region": "g1", "Owner": "g1_0", "Stage": "g1", "Name": "b", "Amount Currency": "NOK", **values},
    ]


def test_a_report_that_is_cut_short_or_has_no_rows_is_an_error(inlet, salesforce):
    for report, message in [
        (report_of({"T!T": "a" * 2000}, allData=False), "more rows than the 2000"),
        (report_of({}, hasDetailRows=False), "only totals"),
        (report_of({}, reportMetadata={"reportFormat": "MULTI_BLOCK"}), "joined report"),
    ]:
        salesforce.org.reports[REPORT[:15]] = report
        assert message in inlet("copy", "@sf", "t", "--table", f"reports.{REPORT}", status=1).stderr
        assert not list(inlet.folder.glob("t/_delta_log/*"))


def salesforce_job(**sources):
    activities = [activity(name) for name in sources]
    for one, source in zip(activities, sources.values(), strict=True):
        one["properties"]["source"] = source
    connection = {"type": "Salesforce", "externalReferences": {"connection": "sf"}}
    return copy_job(activities, source={"type": "SalesforceV2Object", "connectionSettings": connection})


def test_a_copy_job_reads_objects_reports_and_queries(inlet, salesforce):
    salesforce.org.delete("Account", add_accounts(salesforce, 3)[0])
    salesforce.org.reports[REPORT[:15]] = report_of({"T!T": "ab"})
    account = {"datasetSettings": {"objectApiName": "Account"}}
    query = "SELECT Name FROM Account WHERE Name = 'n1'"
    job = salesforce_job(
        live=account,
        every=account | {"includeDeletedObjects": True},
        report={"datasetSettings": {"reportId": REPORT}},
        named={"datasetSettings": {"querySettings": {"queryName": "q", "query": query}}},
        bare=account | {"SOQLQuery": query},
    )
    assert "warning" not in inlet("run", "-", stdin=json.dumps(job)).stderr
    tables = inlet.lake / LAKEHOUSE_ID / "Tables"
    assert {path.name: names(delta_rs_rows(path)) for path in tables.iterdir()} == {
        "live": ["n1", "n2"],
        "every": ["n0", "n1", "n2"],
        "report": ["a", "b"],
        "named": ["n1"],
        "bare": ["n1"],
    }

    job = salesforce_job(new=account | {"changeDataSettings": {"columns": [{"name": "SystemModstamp"}]}})
    assert inlet("run", "-", stdin=json.dumps(job)).json["rows_written"] == 2
    salesforce.org.insert("Account", Name="later")
    assert inlet("run", "-", stdin=json.dumps(job)).json["rows_written"] == 1


def test_a_drafted_copy_job_runs(inlet, salesforce):
    add_accounts(salesforce, 2)
    draft = inlet("copyjob", "init", "@sf", "--watermark", "SystemModstamp").stdout
    assert inlet("run", "-", stdin=draft).json["rows_written"] == 2


def test_a_copy_job_names_what_it_cannot_do(inlet, salesforce):
    account = {"datasetSettings": {"objectApiName": "Account"}}
    backwards = salesforce_job(t=account)
    backwards["properties"]["destination"] = backwards["properties"]["source"]
    for job, message in [
        (salesforce_job(t={"datasetSettings": {}}), "expected 'objectApiName'"),
        (salesforce_job(t={"datasetSettings": {"objectApiName": "Account", "reportId": REPORT}}), "not both"),
        (salesforce_job(t=account | {"changeDataSettings": {}}), "without a watermark column"),
        (backwards, "not supported as a destination"),
    ]:
        assert message in inlet("run", "-", stdin=json.dumps(job), status=1).stderr
    assert salesforce.log == []
