"""The steps of the manual's pages for moving from a service, on tables that were filled in its place."""

import json
import os
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from support.control_rows import delta_load, row
from support.copyjob import LAKEHOUSE_ID, SOURCE_ID, activity, copy_job, file_side
from support.example_world import run_examples
from support.pipelines import cursor, spec, table
from support.rows import delta_rs_rows

# The examples' shop has Amara with the first stamp, and Jonas with the second.
FIRST, SECOND = datetime(2026, 3, 1, 9, tzinfo=UTC), datetime(2026, 3, 2, 10, tzinfo=UTC)
AMARA = {"id": 1, "name": "Amara", "changed": FIRST, "updated_at": FIRST}
INSTANT = pa.timestamp("us", "UTC")


def fill(path, *rows):
    """A column of nothing but NULL is the end of a version."""
    data = pa.Table.from_pylist(list(rows))
    fields = [field.with_type(INSTANT) if pa.types.is_null(field.type) else field for field in data.schema]
    write_deltalake(path, data.cast(pa.schema(fields)))
    return path


def values(path, *columns):
    return sorted(tuple(found[column] for column in columns) for found in delta_rs_rows(path))


def versions(path, end):
    return sorted((found["id"], found["name"], found[end] is None) for found in delta_rs_rows(path))


def land(inlet, name, text, time):
    os.utime(inlet.write(name, text), (time.timestamp(),) * 2)


def test_from_a_copy_job(inlet, request):
    lakehouse = inlet.folder / "data/bronze"
    customers = fill(lakehouse / "Tables/customers", AMARA)
    job = copy_job([activity("customers", watermark="updated_at")], fullLoadBehavior="Truncate")
    inlet.write("Nightly.CopyJob/copyjob-content.json", json.dumps(job))

    events = fill(lakehouse / "Tables/events", {"id": "1"})
    land(inlet, "data/bronze/Files/in/1.csv", "id\n1\n", FIRST)
    land(inlet, "data/bronze/Files/in/2.csv", "id\n2\n", SECOND)
    files = activity("events")
    location = {"type": "LakehouseLocation", "folderPath": "in"}
    files["properties"]["source"] = {
        "datasetSettings": {"location": location, "firstRowAsHeader": True},
        "changeDataSettings": {"readMethod": "SnapshotPlusIncremental"},
    }
    job = copy_job([files], source=file_side("DelimitedText"))
    inlet.write("Files.CopyJob/copyjob-content.json", json.dumps(job))

    reports = run_examples(inlet, request, "inlet-from-copyjob.7.md").lines
    assert sum(report.get("rows_written", 0) for report in reports) == 2
    assert values(customers, "id", "updated_at") == [(1, FIRST), (2, SECOND)]
    assert values(events, "id") == [("1",), ("2",)]


def test_from_data_factory(inlet, request):
    loading = delta_load("updated_at", "2026-03-01T09:00:00.0000000") | {"watermarkColumnType": "DateTime"}
    rows = row("customers", TriggerName=["Sandbox", "Trigger_abc"], DataLoadingBehaviorSettings=loading)
    inlet.write("rows.json", json.dumps(rows))
    given = """
        inlet control-table import rows.json --control postgres://me@db/meta \\
            --control-table MainControlTable_abc --connection-table ConnectionControlTable_abc
        inlet copy postgres://me@db/shop amara.parquet --table customers --where 'id = 1'
        inlet copy amara.parquet postgres://me@dw/stats --to-table customers"""
    reports = run_examples(inlet, request, "inlet-from-data-factory.7.md", given).lines
    [verified] = [report for report in reports if "missing" in report]
    assert (verified["status"], verified["source_rows"], verified["destination_rows"]) == ("equal", 2, 2)


def test_from_lakeflow(inlet, request):
    earlier = datetime(2026, 1, 1, tzinfo=UTC)
    customers = fill(
        inlet.folder / "data/main/bronze/customers",
        AMARA | {"name": "Amy", "updated_at": earlier, "__START_AT": earlier, "__END_AT": FIRST},
        AMARA | {"__START_AT": FIRST, "__END_AT": None},
    )
    history = table("customers", "public", scd_type="SCD_TYPE_2", **cursor("updated_at"))
    settings = spec(history, table("orders", "public", **cursor("updated_at")), id="5e1ec7ed")
    printed = {"pipeline_id": "5e1ec7ed", "name": "shop", "state": "IDLE", "spec": settings}
    inlet.write("pipeline.json", json.dumps(printed))
    run_examples(inlet, request, "inlet-from-lakeflow.7.md")
    assert versions(customers, "__END_AT") == [(1, "Amara", True), (1, "Amy", False), (2, "Jonas", True)]
    assert values(customers.with_name("orders"), "id") == [(1,), (2,)]


def test_from_auto_loader(inlet, request):
    events = fill(inlet.folder / "lake/events", {"id": 0, "_rescued_data": "{}"})
    # The examples' world adds landing/1.json, which the stream has not seen.
    land(inlet, "0.json", '{"id": 0}\n', FIRST)
    result = run_examples(inlet, request, "inlet-from-autoloader.7.md", "mv 0.json landing")
    assert result.stderr.count("the 1 file now present") == 2
    assert values(events, "id") == [(0,), (1,)]


@pytest.mark.parametrize("service", ["copyjob", "lakeflow"])
def test_a_captured_history_is_carried_on(inlet, postgres, tmp_path, service):
    postgres.execute(
        "create table t (id int primary key, name text); insert into t values (1, 'a'), (2, 'c')"
    )
    if service == "copyjob":
        path, start, end = "lake/Tables/t", "Valid_From", "Valid_To"
        job = copy_job([activity("t", behavior="SCD2")], jobMode="CDC")
        job["activities"][0]["properties"]["source"]["changeDataSettings"] = {}
    else:
        path, start, end = "lake/bronze/t", "__START_AT", "__END_AT"
        source = {"connection_name": SOURCE_ID, "connector_type": "CDC"}
        job = spec(table("t", "public", scd_type="SCD_TYPE_2"), source=source)
    stored = [(1, "old", SECOND), (1, "a", None), (2, "b", None), (3, "deleted", None)]
    rows = [{"id": key, "name": name, start: FIRST, end: ended} for key, name, ended in stored]
    if service == "copyjob":
        rows = [version | {"Is_Current": version[end] is None} for version in rows]
    history = fill(tmp_path / path, *rows)
    for name, url in {SOURCE_ID: postgres.url, LAKEHOUSE_ID: "lake", "main": "lake"}.items():
        inlet("connections", "add", name, url)
    inlet.write("job.json", json.dumps(job))

    inlet("run", "job.json", "--adopt")
    inlet("verify", "job.json", "--repair", "--discard-history")
    postgres.execute("insert into t values (4, 'new')")
    inlet("run", "job.json")
    inlet("watermark", "reset", "job.json", "--release")
    assert versions(history, end) == [
        (1, "a", True),
        (1, "old", False),
        (2, "b", False),
        (2, "c", True),
        (3, "deleted", False),
        (4, "new", True),
    ]
