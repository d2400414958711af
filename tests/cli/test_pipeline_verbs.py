"""The verbs of `inlet pipelines`, with a SQLite file as the source."""

import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from support.environment import ROOT, require_program
from support.pipelines import Pipelines, cursor, gateway, schema, spec, table
from support.rows import delta_rs_rows
from support.runner import wait_until

TABLES = """
create table orders (id integer primary key, m int, note text);
create table users (id integer primary key, m int);
insert into orders values (1, 1, 'a'), (2, 2, 'b');
insert into users values (1, 1);
"""
WHOLE = schema(**cursor("m"))


@pytest.fixture
def pipelines(inlet, shop):
    shop.execute(TABLES)
    inlet.env["INLET_CONNECTION_SHOP"] = shop.url
    with closing(Pipelines(inlet)) as verbs:
        yield verbs


def ids(inlet, name):
    path = inlet.lake / "main/bronze" / name
    return sorted(row["id"] for row in delta_rs_rows(path)) if any(path.glob("_delta_log/0*.json")) else None


def test_a_spec_round_trips_and_is_edited(inlet, pipelines):
    document = spec(table("orders", row_filter="id > 0", **cursor("m")), future={"x": [1.50, None]})
    (inlet.folder / "spec.json").write_text(json.dumps(document))
    created = pipelines("create", "--json", "@spec.json")
    assert "unknown key 'future'" in created.stderr
    key = created.json["pipeline_id"]
    first = pipelines("get", "shop").json
    assert (first["spec"], first["state"], first["pipeline_id"]) == ({"id": key} | document, "IDLE", key)

    jq = require_program("jq")
    inlet.shell(
        f"inlet pipelines get shop | {jq} '.spec | .tags.a = \"b\"' | inlet pipelines update --json -"
    )
    inlet.shell("inlet pipelines get shop > whole.json; inlet pipelines update --json whole.json")
    assert pipelines("update", "--continuous", key, "--name", "store", "--photon=false").stdout == ""
    changes = {"tags": {"a": "b"}, "name": "store", "continuous": True, "photon": False}
    last = pipelines("get", key).json
    assert last["spec"] == first["spec"] | changes

    stale = pipelines(
        "update", key, "--name", "x", "--expected-last-modified", first["last_modified"], status=1
    )
    assert "was changed meanwhile" in stale.stderr
    moved = spec(table("orders", row_filter="id > 1", **cursor("m")), source={"connection_name": "other"})
    assert "connection_name, the row_filter of" in pipelines("update", key, "--json", moved, status=1).stderr
    pipelines("update", key, "--name", "x", "--dry-run")
    pipelines("update", key, status=2)
    assert pipelines("get", key).json == last
    pipelines("update", key, "--json", document, "--expected-last-modified", last["last_modified"])
    assert pipelines("get", key).json["spec"] == first["spec"]


def test_names_filters_and_gateways(inlet, pipelines):
    key = pipelines.create(spec(WHOLE))
    assert "is taken" in pipelines("create", "--json", spec(WHOLE, dry_run=True), status=1).stderr
    twin = pipelines.create(spec(WHOLE, allow_duplicate_names=True))
    assert twin in pipelines("get", "shop", status=1).stderr
    yaml = (
        "name: gw\ngateway_definition: {connection_name: c, gateway_storage_catalog: a,"
        " gateway_storage_schema: b}"
    )
    gate = pipelines("create", "--json", "-", stdin=yaml).json["pipeline_id"]
    assert [one["pipeline_id"] for one in pipelines("list-pipelines").json] == sorted([key, twin, gate])
    assert [one["name"] for one in pipelines("list", "--filter", "name LIKE '%w'").json] == ["gw"]
    assert len(pipelines("list", "--limit", 2).json) == 2
    pipelines("list", "--filter", "colour = 'red'", status=2)

    assert "is a gateway" in inlet("plan", "gw", status=1).stderr
    assert "gateway_storage_schema" in pipelines("update", "gw", "--json", gateway("c"), status=1).stderr
    pipelines.create(spec(table("t"), name="user", source={"ingestion_gateway_id": gate}))
    assert "is the gateway of 'user'" in pipelines("delete", "gw", status=1).stderr
    for name in "user", "gw", twin:
        pipelines("delete", name)
    assert "did you mean 'shop'" in pipelines("start-update", "shopp", status=1).stderr
    assert "did you mean 'shop'" in inlet("run", "shopp", status=1).stderr
    assert inlet("watermark", "show", "shop").lines[0]["position"] is None


def test_updates_selections_pages_and_events(inlet, shop, pipelines):
    pipelines.create(spec(WHOLE))
    assert pipelines.finish(validate_only=True) == "COMPLETED"
    assert not inlet.lake.exists()
    assert sorted(line["rows_written"] for line in inlet("run", "shop").lines) == [1, 2]

    shop.execute("delete from orders where id = 1; insert into users values (2, 2)")
    assert pipelines.finish(full_refresh_selection=["main.bronze.Orders"], cause="JOB_TASK") == "COMPLETED"
    assert (ids(inlet, "orders"), ids(inlet, "users")) == ([2], [1])
    shop.execute("insert into orders values (0, 0, 'late')")
    assert pipelines.finish(reset_checkpoint_selection=["orders"]) == "COMPLETED"
    assert (ids(inlet, "orders"), ids(inlet, "users")) == ([0, 2], [1, 2])
    shop.execute("delete from users where id = 1")
    assert inlet("refresh", "shop", "--table", "users").json["rows_written"] == 1
    assert pipelines.finish(refresh_selection=["order"]) == "FAILED"
    assert (
        "'full_refresh'"
        in pipelines("start-update", "shop", "--json", {"ful_refresh": True}, status=1).stderr
    )

    first = pipelines("list-updates", "shop", "--max-results", 4).json
    second = pipelines(
        "list-updates", "shop", "--max-results", 4, "--page-token", first["next_page_token"]
    ).json
    back = pipelines(
        "list-updates", "shop", "--max-results", 4, "--page-token", second["prev_page_token"]
    ).json
    assert (back, "prev_page_token" in first, "next_page_token" in second) == (first, False, False)
    failed, refreshed, _, selected, foreground, validated = first["updates"] + second["updates"]
    assert (selected["cause"], selected["full_refresh_selection"]) == ("JOB_TASK", ["main.bronze.Orders"])
    assert (refreshed["full_refresh_selection"], validated["validate_only"]) == (["users"], True)
    assert (foreground["state"], foreground["config"]["name"]) == ("COMPLETED", "shop")
    until = pipelines("list-updates", "shop", "--until-update-id", refreshed["update_id"]).json
    assert until == {"updates": [failed, refreshed]}
    assert inlet("runs", "show", foreground["update_id"]).json["rows_written"] == 3
    assert pipelines("get", "shop").json["health"] == "UNHEALTHY"

    (error,) = pipelines.events("level in ('ERROR', 'WARN')")
    assert (error["error"]["fatal"], error["error"]["exceptions"][0]["hint"]) == (
        True,
        "did you mean 'orders'?",
    )
    assert pipelines.events(f"id = '{error['id']}' AND timestamp >= '{error['timestamp']}'") == [error]
    assert pipelines.events(f"timestamp > '{error['timestamp']}'") == []
    assert pipelines("list-pipeline-events", "shop", "--limit", 1).json == [error]
    rows = {
        event["origin"]["flow_name"]: event["details"]["flow_progress"]["metrics"]["num_output_rows"]
        for event in pipelines.events("event_type = 'flow_progress'")
        if event["origin"]["update_id"] == foreground["update_id"]
    }
    assert rows == {"main.bronze.orders": 2, "main.bronze.users": 1}


def test_a_continuous_update_follows_its_source_and_its_spec_until_it_is_stopped(inlet, shop, pipelines):
    settings = {"inlet.discoveryInterval": "100ms", "pipelines.trigger.interval": "50ms"}
    document = spec(WHOLE, continuous=True, configuration=settings)
    pipelines.create(document)
    first = pipelines.start()
    wait_until(lambda: ids(inlet, "orders") == [1, 2])
    assert pipelines("get", "shop").json["state"] == "RUNNING"
    pipelines("start-update", "shop", status=75)
    inlet("run", "shop", status=75)
    shop.execute("create table late (id integer primary key, m int); insert into late values (7, 1)")
    wait_until(lambda: ids(inlet, "late") == [7])
    shop.execute("delete from orders where id = 1")
    assert inlet("refresh", "shop", "--table", "orders").json["refresh"] == "pending"
    wait_until(lambda: ids(inlet, "orders") == [2])
    assert pipelines.state(first) == "RUNNING"

    document["ingestion_definition"]["objects"].append(table("users", to="people", **cursor("m")))
    pipelines("update", "shop", "--json", document)
    wait_until(lambda: ids(inlet, "people") == [1])
    stopped = pipelines("stop", "shop").json
    assert (stopped["state"], [one["state"] for one in stopped["latest_updates"]]) == (
        "IDLE",
        ["CANCELED"] * 2,
    )
    assert pipelines.events("level = 'ERROR'") == []

    killed = inlet.start("run", "shop")
    wait_until(lambda: pipelines("get", "shop").json["state"] == "RUNNING")
    killed.kill()
    after = pipelines("stop", "shop").json
    assert (after["state"], after["latest_updates"][0]["state"]) == ("IDLE", "FAILED")
    running = inlet.start("run", "shop")
    wait_until(lambda: pipelines("get", "shop").json["state"] == "RUNNING")
    pipelines("delete", "shop")
    running.wait()
    assert ids(inlet, "users") == [1]


def test_delete_cascades_only_to_the_pipelines_own_tables(inlet, shop, pipelines):
    bronze = inlet.lake / "main/bronze"
    shop.execute("create table gone as select * from users; create table foreign_ as select * from users")
    inlet("copy", shop.url, bronze / "foreign_", "--table", "orders")
    inlet("copy", shop.url, bronze / "neighbour", "--table", "orders")
    store = table("orders", **cursor("m"))
    store["table"] |= {"destination_catalog": "store"}
    inlet.env["INLET_CONNECTION_STORE"] = "sqlite:store.db"
    pipelines.create(spec(schema(primary_keys=["id"], **cursor("m")), store, table("orders", to="whole")))
    assert [line["task"] for line in inlet("run", "shop", status=1).lines if "error" in line] == [
        "shop/foreign_"
    ]
    inlet("copy", shop.url, bronze / "users", "--table", "gone", "--watermark", "m", "--key", "id")
    shop.execute("drop table gone")
    assert "keeps its rows" in inlet("run", "shop", status=1).stderr
    assert ids(inlet, "gone") == [1]

    warnings = pipelines("delete", "shop", "--cascade").stderr
    assert sorted(path.name for path in bronze.iterdir()) == ["foreign_", "neighbour", "users"]
    assert ("not from this pipeline" in warnings, "loads it too" in warnings) == (True, True)
    with closing(sqlite3.connect(inlet.folder / "store.db")) as database:
        assert database.execute("select name from sqlite_schema where name = 'orders'").fetchall() == []

    pipelines.create(spec(table("users", to="neighbour")))
    assert "did not load" in inlet("run", "shop", status=1).stderr
    assert ids(inlet, "neighbour") == [1, 2]


def test_files_are_loaded_beside_tables(inlet, pipelines):
    volume = inlet.lake / "main/raw/landing"
    volume.mkdir(parents=True)
    files = {
        "source": "/Volumes/main/raw/landing",
        "options": {"cloudFiles.format": "json", "cloudFiles.inferColumnTypes": True},
        "destination": "main.bronze.events",
    }
    pipelines.create(spec({"autoload": files}, table("users", **cursor("m"))))
    for number in 1, 2:
        (volume / f"{number}.json").write_text(json.dumps({"id": number}))
        inlet("run", "shop")
    assert (ids(inlet, "events"), ids(inlet, "users")) == ([1, 2], [1])


def test_a_bundle_runs_its_pipelines_in_turn(inlet, pipelines):
    resources = {
        "a": spec(table("orders", **cursor("m")), name="first"),
        "b": spec(table("${var.table}", **cursor("m")), name="second"),
    }
    bundle = {"bundle": {"name": "b"}, "variables": {"table": {}}, "resources": {"pipelines": resources}}
    (inlet.folder / "databricks.yml").write_text(json.dumps(bundle))
    assert inlet("run", ".", "--var", "table=users", "--table", "users").json["task"] == "shop/users"
    assert inlet("run", ".", "--var", "table=users", "--pipeline", "b").json["status"] == "unchanged"
    lines = inlet("run", "databricks.yml", "--var", "table=missing", status=1).lines
    assert [line["status"] for line in lines] == ["loaded", "failed"]
    assert pipelines("list").json == []


def test_the_example_of_the_manual_runs(inlet, shop):
    shop.execute((ROOT / "man/examples/shop.sql").read_text())
    shutil.copy(ROOT / "man/examples/shop.pipeline.yml", inlet.folder)
    examples = (ROOT / "man/inlet-pipelines.1.md").read_text().split("## EXAMPLES")[1]
    lines = inlet.shell(re.search(r"```sh\n(.*?)```", examples, re.S)[1]).lines
    assert [line["id"] for line in lines if "__START_AT" in line] == [1, 2, 3, 4]
    assert [] in lines
