"""Running and planning Copy jobs."""

import json
from datetime import UTC, datetime

import pytest

from support.copyjob import LAKEHOUSE_ID, SOURCE_ID, activity, copy_job, lakehouse_table, save
from support.environment import require_program
from support.rows import delta_rs_rows


@pytest.fixture(autouse=True)
def tables(inlet, shop):
    shop.execute(
        "create table a (id integer, at datetime); insert into a values (1, '2024-01-01 10:00');"
        "create table b (id integer); insert into b values (1), (2)"
    )
    inlet("connections", "add", SOURCE_ID, shop.url)


def count(inlet, table):
    return len(delta_rs_rows(lakehouse_table(inlet, table)))


def test_batch_mode_appends_or_overwrites_and_names_the_lake_once(inlet, tmp_path):
    save(copy_job([activity("a"), activity("b", behavior="Overwrite")]), tmp_path)
    assert str(inlet.lake / LAKEHOUSE_ID) in inlet("run", tmp_path).stderr
    assert inlet("run", tmp_path).stderr == ""
    assert (count(inlet, "a"), count(inlet, "b")) == (2, 2)


def test_cdc_mode_with_overwrite_keeps_the_last_increment(inlet, shop, tmp_path):
    job = save(copy_job([activity("b", watermark="id", behavior="Overwrite")]), tmp_path)
    inlet("run", job)
    shop.execute("insert into b values (3)")
    assert [inlet("run", job).json["status"] for _ in range(2)] == ["loaded", "unchanged"]
    assert delta_rs_rows(lakehouse_table(inlet, "b")) == [{"id": 3}]


def test_truncate_empties_the_table_before_each_first_load(inlet, tmp_path):
    inlet("run", save(copy_job([activity("b")]), tmp_path))
    job = save(copy_job([activity("b", watermark="id")], fullLoadBehavior="Truncate"), tmp_path)
    inlet("run", job)
    inlet("watermark", "reset", job)
    assert inlet("run", job).json["rows_written"] == 2
    assert count(inlet, "b") == 2


def test_one_failed_task_does_not_stop_the_others(inlet, tmp_path):
    job = save(copy_job([activity("missing"), activity("b")]), tmp_path)
    reports = inlet("run", job, "--jobs", "1", status=1).lines
    assert [report["status"] for report in reports] == ["failed", "loaded"]
    assert set(reports[0]["error"]) >= {"kind", "message", "hint"}


def test_a_plan_can_be_filtered_and_run(inlet, tmp_path):
    require_program("jq")
    job = save(copy_job([activity("a", watermark="id"), activity("b", watermark="id")]), tmp_path)
    first = inlet.shell(f"""inlet plan {job} | jq -c 'select(.source.table == "b")' | inlet run -""")
    assert first.json["task"] == "shop/b"
    second = inlet.shell(f"inlet plan {job} | jq . | inlet run - --jobs 1")
    assert [line["status"] for line in second.lines] == ["loaded", "unchanged"]
    assert inlet.shell(f"inlet plan {job} | jq -c 'select(false)' | inlet run -").stdout == ""
    assert inlet("plan", "-", stdin=inlet("plan", job).stdout).stdout == inlet("plan", job).stdout


def test_a_dry_run_changes_nothing(inlet, shop, tmp_path):
    job = save(copy_job([activity("a"), activity("b")]), tmp_path)
    inlet.state.unlink()
    variable = "INLET_CONNECTION_" + SOURCE_ID.upper().replace("-", "_")
    report = inlet("run", job, "--table", "B", "--dry-run", env={variable: shop.url}).json
    assert (report["status"], report["action"], report["columns"][0]["type"]) == ("planned", "create", "long")
    assert not inlet.lake.exists()
    assert not inlet.state.exists()


def test_keys_ignore_case_and_timestamps_can_be_instants(inlet, tmp_path):
    one = activity("a")
    one["properties"]["destination"] = {
        "WriteBehaviour": "overwrite",
        "DatasetSettings": {"Schema": "dbo", "Table": "a"},
        "enableTimestampNtz": False,
    }
    inlet("run", "-", stdin="\ufeff" + json.dumps(copy_job([one])))
    assert delta_rs_rows(lakehouse_table(inlet, "dbo/a"))[0]["at"] == datetime(2024, 1, 1, 10, tzinfo=UTC)


def test_what_cannot_be_honoured_fails_alone_also_from_a_plan(inlet, tmp_path):
    native = activity("a")
    native["properties"]["source"]["changeDataSettings"] = {"readMethod": "SnapshotPlusIncremental"}
    job = save(copy_job([native, activity("b", watermark="id")]), tmp_path)
    refused, loaded = inlet("run", job, "--jobs", "1", status=1).lines
    assert (refused["error"]["kind"], loaded["status"]) == ("unsupported", "loaded")
    assert "cannot be captured" in refused["error"]["message"]
    planned = inlet.shell(f"inlet plan {job} | inlet run - --jobs 1", status=1).lines
    assert [report["status"] for report in planned] == ["failed", "unchanged"]


def test_an_unknown_key_is_a_warning_and_an_error_stops_everything(inlet, tmp_path):
    job = copy_job([activity("a"), activity("b")], colour="red")
    assert "unknown key 'colour'" in inlet("run", save(job, tmp_path)).stderr
    job["activities"][1]["properties"]["destination"]["writeBehavior"] = "Apend"
    assert "did you mean 'Append'?" in inlet("run", save(job, tmp_path), status=1).stderr
    assert count(inlet, "a") == 1


def test_a_definition_cannot_read_secrets_or_leave_its_lakehouse(inlet, tmp_path):
    one = activity("b")
    one["properties"]["destination"]["datasetSettings"] = {"schema": "..", "table": "../${env:HIDDEN}"}
    job = save(copy_job([one]), tmp_path)
    inlet.shell(f"inlet plan {job} | inlet run -", env={"HIDDEN": "marker"})
    assert count(inlet, "~2E./~2E.~2F$~7Benv~3AHIDDEN~7D") == 2


def test_the_timeout_cancels_the_query(inlet, postgres, tmp_path):
    inlet("connections", "add", SOURCE_ID, postgres.url)
    one = activity("slow")
    one["properties"]["source"]["datasetSettings"] = {
        "querySettings": {"queryName": "slow", "query": "select 1 as one from pg_sleep(100)"}
    }
    job = save(copy_job([one], policy={"timeout": "0.00:00:00.5"}), tmp_path)
    assert inlet("run", job, status=1, timeout=30).json["error"]["kind"] == "timeout"
    assert not (lakehouse_table(inlet, "slow") / "_delta_log").exists()


def test_a_sqlite_file_stands_in_for_schemas(inlet, shop, tmp_path):
    shop.execute('create table "sales.b" (id integer); insert into "sales.b" values (7)')
    plain, whole = activity("b", schema="dbo"), activity("b", schema="sales", behavior="Overwrite")
    whole["properties"]["destination"]["datasetSettings"]["schema"] = "sales"
    job = copy_job([plain, whole])
    inlet("run", save(job, tmp_path))
    assert (count(inlet, "b"), count(inlet, "sales/b")) == (2, 1)
    job["properties"]["destination"] = job["properties"]["source"]
    assert "one overwrites it" in inlet("run", save(job, tmp_path), status=1).stderr
