"""Watermarks and pipelines on Salesforce's objects. The org is a double."""

import json
import re
from datetime import timedelta
from decimal import Decimal

import pytest

from servers.salesforce.org import Field
from support.pipelines import cursor, schema, spec
from support.rows import delta_commits, delta_rs_rows
from support.runner import wait_until
from support.salesforce import NAME, add_accounts, bronze, names, pipeline

APPEND = ["copy", "@sf", "t", "--table", "account", "--watermark", "SystemModstamp"]


def update(inlet, document, status=0):
    return inlet("run", "-", stdin=json.dumps(document), status=status)


@pytest.mark.parametrize("api", ["rest", "bulk"])
def test_ties_and_late_commits_arrive_once(inlet, salesforce, api):
    org = salesforce.org

    def load():
        return inlet(*APPEND, "--option", f"api={api}").json["rows_written"]

    assert load() == 0
    org.insert("Account", Name="first")
    assert load() == 1
    org.insert("Account", Name="tie")
    org.wait(minutes=9)
    org.insert("Account", Name="late", SystemModstamp=org.now - timedelta(minutes=10))
    assert load() == 2
    org.wait(days=1)
    org.insert("Account", Name="next day", SystemModstamp=org.now + timedelta(milliseconds=500))
    assert (load(), load()) == (1, 0)
    assert names(delta_rs_rows(inlet.folder / "t")) == ["first", "late", "next day", "tie"]


@pytest.mark.parametrize("longer", ["lookback", "commit_delay"])
def test_the_wait_for_late_commits_can_be_longer(inlet, salesforce, longer):
    words = ["--lookback", "2h"] if longer == "lookback" else []
    inlet.env["INLET_CONNECTION_SF"] += "" if words else "?commit_delay=2h"
    add_accounts(salesforce, 1)
    inlet(*APPEND, *words)
    salesforce.org.insert("Account", SystemModstamp=salesforce.org.now - timedelta(hours=1))
    assert inlet(*APPEND, *words).json["rows_written"] == 1


def test_nothing_new_starts_no_job_and_stops_reading_the_last_burst(inlet, salesforce):
    add_accounts(salesforce, 2500)
    salesforce.org.wait(seconds=1)
    newest = salesforce.org.insert("Account")
    inlet(*APPEND)
    salesforce.org.wait(hours=1)
    assert inlet(*APPEND).json["status"] == "unchanged"
    salesforce.log.clear()
    salesforce.api.cursors.clear()
    assert inlet(*APPEND).json["status"] == "unchanged"
    assert [len(records) for records in salesforce.api.cursors.values()] == [1, 1]
    assert (len(salesforce.log), salesforce.api.jobs_created, len(delta_commits(inlet.folder / "t"))) == (
        3,
        1,
        1,
    )

    salesforce.org.delete("Account", newest)
    assert inlet(*APPEND).json["warnings"] == []
    inlet("watermark", "set", "-", "2026-01-01", "--allow-duplicates", stdin=inlet(*APPEND, "--plan").stdout)
    assert inlet(*APPEND).json["rows_written"] == 2500


@pytest.mark.parametrize("tail", ["WHERE Name = 'a' OR Name = 'b'", "WHERE Name != 'c' ORDER BY Name"])
def test_a_query_takes_a_watermark(inlet, salesforce, tail):
    load = ["copy", "@sf", "t", "--query", f"SELECT Id, Name, CreatedDate FROM Account {tail}"]
    for name in "abc":
        salesforce.org.insert("Account", Name=name)
        salesforce.org.wait(hours=1)
        inlet(*load, "--watermark", "createddate")
    assert names(delta_rs_rows(inlet.folder / "t")) == ["a", "b"]


def test_a_watermark_may_be_null_or_a_number(inlet, salesforce):
    org = salesforce.org
    org.define("Account", NAME, Field("Sent", "datetime"), Field("Serial", "int"))
    org.insert("Account", Name="unstamped")
    for number in range(2):
        org.insert("Account", Name=str(number), Sent=org.now, Serial=number)
        org.wait(hours=1)
        for column in ("Sent", "Serial"):
            inlet("copy", "@sf", column, "--table", "account", "--watermark", column)
    for column in ("Sent", "Serial"):
        assert names(delta_rs_rows(inlet.folder / column)) == ["0", "1", "unstamped"]


def test_another_org_behind_the_connection_stops_the_task(inlet, salesforce):
    add_accounts(salesforce, 1)
    inlet(*APPEND)
    salesforce.org.id = "00D000000000002AAA"
    assert "its server has changed" in inlet(*APPEND, status=1).stderr


def test_copy_can_follow_deletes(inlet, salesforce):
    load = [*APPEND, "--key", "Id", "--option", "includeDeleted=true", "--where", "NOT IsDeleted"]
    keys = add_accounts(salesforce, 2)
    inlet(*load)
    salesforce.org.delete("Account", keys[0])
    inlet(*load)
    assert names(delta_rs_rows(inlet.folder / "t")) == ["n1"]


def test_a_pipeline_follows_updates_deletes_and_undeletes(inlet, salesforce):
    org = salesforce.org
    keys = add_accounts(salesforce, 4)
    org.delete("Account", keys[0])
    document = pipeline("Account")
    update(inlet, document)
    assert names(bronze(inlet)) == ["n1", "n2", "n3"]
    # In the very second that was loaded.
    org.update("Account", keys[1], Name="renamed")
    org.delete("Account", keys[2])
    update(inlet, document)
    assert names(bronze(inlet)) == ["n3", "renamed"]
    org.wait(hours=1)
    org.update("Account", keys[2], IsDeleted=False)
    update(inlet, document)
    assert names(bronze(inlet)) == ["n2", "n3", "renamed"]
    assert update(inlet, document).json["status"] == "unchanged"


def test_history_ends_a_version_at_a_change_or_a_delete(inlet, salesforce):
    org = salesforce.org
    (key,) = add_accounts(salesforce, 1)
    document = pipeline("Account", scd_type="SCD_TYPE_2", include_columns=["Id", "Name", "SystemModstamp"])
    times = []
    for change in ({}, {"Name": "renamed"}, {"IsDeleted": True}):
        org.wait(hours=1)
        org.update("Account", key, **change)
        times.append(org.now)
        update(inlet, document)
    versions = sorted((row["__START_AT"], row["__END_AT"], row["Name"]) for row in bronze(inlet))
    assert versions == [(times[0], times[1], "n0"), (times[1], times[2], "renamed")]


def test_filters_and_the_users_own_deletes_join_salesforces(inlet, salesforce):
    keys = add_accounts(salesforce, 4)
    own = cursor("LastModifiedDate", deletion_condition="Name = 'gone'")
    document = pipeline("Account", row_filter="Name <> 'hidden'", exclude_columns=["IsDeleted"], **own)
    update(inlet, document)
    salesforce.org.wait(hours=1)
    salesforce.org.update("Account", keys[0], Name="hidden")
    salesforce.org.update("Account", keys[1], Name="gone")
    salesforce.org.delete("Account", keys[2])
    update(inlet, document)
    assert [(row["Name"], "IsDeleted" in row) for row in bronze(inlet)] == [("n3", False)]


@pytest.mark.parametrize("is_purged", [False, True])
def test_records_that_left_the_recycle_bin_unseen_are_told_of_and_can_be_found(inlet, salesforce, is_purged):
    org = salesforce.org
    keys = add_accounts(salesforce, 2)
    update(inlet, pipeline("Account"))
    org.wait(days=1)
    org.delete("Account", keys[0])
    org.wait(days=16)
    if is_purged:
        org.empty_recycle_bin("Account")
    org.insert("Account", Name="new")
    assert ("recycle bin" in str(update(inlet, pipeline("Account")).json["warnings"])) == is_purged
    assert len(bronze(inlet)) == 2 + is_purged
    sync = {"hard_deletion_sync_min_interval_in_seconds": 0}
    update(inlet, pipeline("Account", query_based_connector_config=sync))
    assert names(bronze(inlet)) == ["n1", "new"]


@pytest.mark.parametrize("scd_type", ["SCD_TYPE_1", "SCD_TYPE_2", "APPEND_ONLY"])
def test_fields_come_and_go(inlet, salesforce, scd_type):
    org = salesforce.org
    document = pipeline("Account", scd_type=scd_type)
    add_accounts(salesforce, 1)
    update(inlet, document)
    fields = org.object("Account").fields
    fields.append(Field("Tier__c"))
    org.wait(hours=1)
    org.insert("Account", Name="gold", Tier__c="1")
    assert "added column 'Tier__c'" in str(update(inlet, document).json["warnings"])
    fields.pop()
    org.wait(hours=1)
    org.insert("Account", Name="last")
    update(inlet, document)
    assert names(row for row in bronze(inlet) if not row.get("__END_AT")) == ["gold", "last", "n0"]
    assert "Tier__c" in bronze(inlet)[0]


def test_formula_fields_are_taken_when_asked_for(inlet, salesforce):
    salesforce.org.define("Account", Field("Age__c", "double", formula="TODAY() - Born__c"))
    salesforce.org.insert("Account", Age__c=Decimal(3))
    assert update(inlet, pipeline("Account")).json["warnings"] == ["formula fields are left out: 'Age__c'"]
    assert "Age__c" not in bronze(inlet)[0]
    document = pipeline("Account", salesforce_include_formula_fields=True)
    document["ingestion_definition"]["objects"][0]["table"]["destination_table"] = "whole"
    assert "only when their record changes" in str(update(inlet, document).json["warnings"])
    assert bronze(inlet, "whole")[0]["Age__c"] == 3


def test_a_schema_takes_each_object_by_the_best_cursor_that_it_has(inlet, salesforce):
    org = salesforce.org
    org.define("Share", stamps=("CreatedDate", "LastModifiedDate"))
    org.define("History", stamps=("CreatedDate",))
    org.define("LoginHistory", stamps=("LoginTime",), deletable=False)
    org.define("Period", stamps=(), deletable=False)
    org.define("Vote", needs_filter=True)
    document = spec(schema("objects"), source={"connection_name": "sf"})
    tasks = inlet("plan", "-", stdin=json.dumps(document)).lines
    assert {task["source"]["table"]: task["read"].get("column") for task in tasks} == {
        "Account": "SystemModstamp",
        "Share": "LastModifiedDate",
        "History": "CreatedDate",
        "LoginHistory": "LoginTime",
        "Period": None,
    }
    for count in (1, 2):
        for task in tasks:
            org.insert(task["source"]["table"], LoginTime=org.now)
        update(inlet, document)
        assert {len(bronze(inlet, task["destination"]["table"])) for task in tasks} == {count}

    run = inlet.start("run", "-")
    run.process.stdin.write(json.dumps(document | {"continuous": True}).encode())
    salesforce.log.clear()
    run.process.stdin.close()
    run.process.stdin = None
    wait_until(lambda: sum("ORDER" in request.target for request in salesforce.log) >= 4)
    assert "'Period' has no cursor" in run.kill().stderr


def test_a_missing_object_fails_alone(inlet, salesforce):
    reports = update(inlet, pipeline("Acount", "Account"), status=1).lines
    assert sorted(line["status"] for line in reports) == ["failed", "loaded"]


@pytest.mark.parametrize("number", ["05", "09", "16"])
def test_the_samples_run(inlet, salesforce, samples, number):
    (path,) = (samples / "definitions/pipeline").glob(f"*-{number}.*")
    text = path.read_text()
    org = salesforce.org
    objects = ["Account", "Contact", "Lead", "Opportunity", "Case"]
    for name in objects:
        org.define(name, NAME, Field("AnnualRevenue", "currency"), Field("Description", "textarea"))
    doomed = {name: org.insert(name, Name="doomed") for name in objects}
    variables = set(re.findall(r"\$\{var\.(\w+)", text))
    words = [f"--var={name}={'sf' if 'connection' in name else name}" for name in variables]
    words += ["--pipeline", "salesforce_ingestion"] if number == "05" else []
    inlet.env["INLET_CONNECTION_SALESFORCE_LAKEFLOW_POC_CONNECTION"] = inlet.env["INLET_CONNECTION_SF"]
    inlet("run", path, *words)
    org.wait(hours=1)
    for name, key in doomed.items():
        org.delete(name, key)
        org.insert(name, Name="kept")
    reports = inlet("run", path, *words).lines
    assert len(reports) == len(re.findall(r'source_schema"?: "?objects', text))
    for report in reports:
        assert names(row for row in delta_rs_rows(report["destination"]) if not row.get("__END_AT")) == [
            "kept"
        ]
