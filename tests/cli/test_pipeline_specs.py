"""What a pipeline's spec compiles to, and what is refused."""

import json
import re

import pytest

from support.pipelines import BRONZE, cursor, gateway, schema, spec, table

TABLES = """
create table orders (id integer primary key, m int, note text);
create table "Line.Items" (id integer primary key, m int);
create view recent as select * from orders;
"""
REFUSED = {"resources-drive-files-no-source-table-12.yml": "gdrive_options"}


def plan(inlet, document, status=0):
    return inlet("plan", "-", stdin=json.dumps(document), status=status)


def test_every_sample_is_accepted_or_refused_by_name(inlet, shop, samples):
    shop.execute(TABLES)
    paths = sorted((samples / "definitions/pipeline").iterdir())
    assert len(paths) >= 18
    for path in paths:
        if path.suffix == ".json":
            created = inlet("pipelines", "create", "--json", path, "--dry-run")
            assert created.json == {"effective_settings": json.loads(path.read_text())}
            assert "unknown key" not in created.stderr
            continue
        text = "".join(file.read_text() for file in ([path] if path.is_file() else path.rglob("*.yml")))
        if "${resources.schemas." in text:
            # It refers to resources in a file that is not there.
            schemas = "resources: {schemas: {landing: {name: landing}, bronze: {name: bronze}}}\n"
            (inlet.folder / path.name).write_text(text + schemas)
            path = inlet.folder / path.name  # noqa: PLW2901
        variables = [f"--var={name}={name}" for name in set(re.findall(r"\$\{var\.(\w+)", text))]
        result = inlet(
            "plan", path, *variables, env={"INLET_CONNECTION_CONNECTION_NAME": shop.url}, status=None
        )
        if path.name in REFUSED:
            assert result.status == 1
            assert f"'{REFUSED[path.name]}' is not supported" in result.stderr
            continue
        assert result.status == 0, (path.name, result.stderr)
        assert "unknown key" not in result.stderr
        assert len(result.lines) >= text.count("- table:") > 0
    assert not inlet.state.exists()


def test_settings_are_inherited_key_by_key_and_a_table_overrides_its_schema(inlet, shop):
    shop.execute(TABLES)
    inlet.env["INLET_CONNECTION_SHOP"] = shop.url
    defaults = cursor("m", deletion_condition="m < 0") | {
        "table_properties": {"a": "1", "b": "1"},
        "exclude_columns": ["note"],
        "auto_full_refresh_policy": {"enabled": True},
    }
    document = spec(
        table("ORDERS", to="History", include_columns=["id", "m"], table_properties={"b": "3"}),
        schema(scd_type="SCD_TYPE_2", auto_full_refresh_policy={"min_interval_hours": 2}, **cursor("id")),
        source={
            "connection_name": "shop",
            "table_configuration": defaults,
            "full_refresh_window": {"start_hour": 9, "days_of_week": ["MONDAY"]},
        },
    )
    items, orders = plan(inlet, document).lines
    assert [task["destination"]["table"] for task in (items, orders)] == ["line_items", "history"]
    for task in items, orders:
        assert (task["read"]["column"], task["read"]["deleted_when"]) == ("id", "m < 0")
        assert (task["write"]["mode"], task["write"]["sequence_by"]) == ("scd2", ["id"])
        assert task["refresh"]["automatic_after_hours"] == 2
        assert task["refresh"]["window"]["start_hour"] == 9
    assert (items["exclude"], "include" in items) == (["note"], False)
    assert (orders["include"], "exclude" in orders) == (["id", "m"], False)
    assert orders["destination"]["options"] == {"property.a": "1", "property.b": "3"}


def test_each_way_to_name_a_source(inlet):
    def only(entry, **source):
        (task,) = plan(inlet, spec({"table": {"source_table": "T", **BRONZE, **entry}}, source=source)).lines
        return task

    foreign = only(
        {"source_catalog": "ora", "cursor_columns": ["m"], "primary_keys": ["k"]},
        ingest_from_uc_foreign_catalog=True,
    )
    assert foreign["source"] == {"location": "@ora", "table": "T"}
    assert (foreign["read"]["column"], foreign["write"]["keys"]) == ("m", ["k"])
    queried = only(
        {"source_catalog": "db", "table_configuration": {"cursor_column": "m"}}, connection_name="c"
    )
    assert (queried["source"]["database"], queried["read"]["column"]) == ("db", "m")
    assert only({"source_schema": "objects"}, connection_name="sf")["read"]["column"] == "SystemModstamp"
    assert only({}, connection_name="c")["write"]["mode"] == "overwrite"

    slots = [{"catalog": {"source_catalog": n, "postgres": {"slot_config": {"slot_name": n}}}} for n in "ab"]
    captured = only(
        {"source_catalog": "b"}, connection_name="c", connector_type="CDC", source_configurations=slots
    )
    assert captured["read"] == {"method": "changes", "capture": {"slot": "b"}}
    created = inlet("pipelines", "create", "--json", json.dumps(gateway("erp"))).json
    assert only({}, ingestion_gateway_id=created["pipeline_id"])["source"]["location"] == "@erp"
    assert only({}, ingestion_gateway_id="1234")["source"]["location"] == "@1234"


def test_all_faults_are_listed_at_once(inlet):
    faults = {
        "did you mean 'SCD_TYPE_2'": table("a", scd_type="SCD_TYPE2"),
        "cannot be combined with 'include_columns'": table("b", include_columns=["x"], exclude_columns=["y"]),
        "a cursor is one column": table("c", cursor_columns=["x", "y"]),
        "[3].table.table_configuration.row_filter": table("d", row_filter="x = = 1"),
        "cannot be combined with SCD_TYPE_2": table(
            "e", scd_type="SCD_TYPE_2", **cursor("m", hard_deletion_sync_min_interval_in_seconds=1)
        ),
        "'k' is in 'primary_keys'": table("f", primary_keys=["k"], exclude_columns=["K"]),
        "another object goes to 'main.bronze.a'": table("g", to="A"),
        "'../x' cannot hold": table("h", to="../x"),
        "'source_metadata_column' is not supported": table("i", source_metadata_column="m"),
        "'destination_schema' is missing": {"table": {"source_table": "j", "destination_catalog": "main"}},
        "'report' objects are not supported": {"report": {}},
        "expected one of 'table'": {},
        "a continuous pipeline needs 'cursor_columns'": table("k"),
        "did you mean 'exclude_columns'": table("l", exclude_colums=["x"]),
    }
    source = {
        "connection_name": "c",
        "ingest_from_uc_foreign_catalog": False,
        "source_type": "SERVICENOW",
        "full_refresh_window": {"start_hour": 24, "time_zone_id": "Mars/Base"},
    }
    top = {"notifications": [{"alerts": ["on-failure"]}], "libraries": [{}], "continuous": "true"}
    error = plan(inlet, spec(*faults.values(), source=source, **top), status=1).stderr
    others = ["'SERVICENOW' sources", "0 to 23", "'Mars/Base'", "not 'on-failure'", "'libraries'"]
    assert [fault for fault in [*faults, *others] if fault not in error] == []
    assert (
        "line 1: invalid JSON: a comma"
        in inlet("plan", "-", stdin='{"name": "x"\n "ingestion_definition": {}}', status=1).stderr
    )


def test_names_are_data_and_stay_in_the_lake(inlet, shop):
    name = "../${env:SECRET}"
    shop.execute(f'create table "{name}" (id integer primary key); insert into "{name}" values (1)')
    inlet.env |= {"INLET_CONNECTION_SHOP": shop.url, "SECRET": "hunter2"}
    entry = schema(**cursor("id"))
    entry["schema"] |= {"destination_catalog": "${env:SECRET}", "destination_schema": "@x"}
    result = inlet("run", "-", stdin=json.dumps(spec(entry)))
    assert result.json["rows_written"] == 1
    (log,) = inlet.folder.rglob("_delta_log")
    assert len(log.relative_to(inlet.lake).parts) == 4
    assert "hunter2" not in result.stdout + result.stderr + str(log)


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ({"source": "landing"}, "expected @CONNECTION/PATH"),
        ({"source": "@landing/../other"}, "cannot hold '..'"),
        ({"source": "@landing/${env:SECRET}"}, "cannot hold '..' or '${'"),
        (
            {"options": {"cloudFiles.format": "csv", "badRecordsPath": "bad"}},
            "'badRecordsPath' is not supported",
        ),
        ({"options": {"cloudFiles.format": "csv", "heder": True}}, "did you mean 'header'"),
    ],
)
def test_an_autoload_object_reads_only_what_is_connected(inlet, keys, fault):
    entry = {"source": "@landing", "options": {"cloudFiles.format": "csv"}, "destination": "a.b.c"} | keys
    assert fault in plan(inlet, spec({"autoload": entry}), status=1).stderr
