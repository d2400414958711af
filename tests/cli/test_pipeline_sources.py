"""Pipelines from end to end, on real servers."""

import json
import socket
from contextlib import closing
from datetime import UTC, datetime

import pytest
from deltalake import DeltaTable

from support.pipelines import Pipelines, cursor, gateway, schema, spec, table
from support.rows import assert_same_rows, delta_rs_rows
from support.runner import wait_until


@pytest.fixture
def pipelines(inlet):
    with closing(Pipelines(inlet)) as verbs:
        yield verbs


@pytest.fixture(params=["postgres", "mariadb"])
def source(request, inlet):
    """A database whose server, and no more, is the connection `shop`. `place` names it in an object."""
    database = request.getfixturevalue(request.param)
    inlet.env["INLET_CONNECTION_SHOP"] = database.url.removesuffix(database.name)
    database.is_postgres = request.param == "postgres"
    database.place = (
        {"source_catalog": database.name, "source_schema": "public"}
        if database.is_postgres
        else {"source_schema": database.name}
    )
    return database


def placed(database, *objects):
    return [{kind: entry | database.place} for one in objects for kind, entry in one.items()]


def rows(inlet, name, *columns):
    path = inlet.lake / "main/bronze" / name
    found = delta_rs_rows(path) if any(path.glob("_delta_log/0*.json")) else []
    return sorted((tuple(row.get(column) for column in columns) for row in found), key=repr)


def run(database, *statements):
    for statement in statements:
        database.execute(statement)


def test_query_based_ingestion(inlet, source, pipelines):
    moment = "timestamp" if source.is_postgres else "datetime"
    run(
        source,
        f"create table t (id int primary key, v varchar(9), secret int, gone int, m {moment})",
        "insert into t values (1, 'a', 0, 0, '2026-01-01'), (2, 'b', 0, 0, '2026-01-01'),"
        " (3, 'c', 0, 0, '2026-01-01'), (4, 'skip', 0, 0, '2026-01-01')",
    )
    hard = cursor("m", hard_deletion_sync_min_interval_in_seconds=0, deletion_condition="gone = 1")
    objects = placed(
        source,
        table("t", row_filter="v <> 'skip'", table_properties={"owner": "sales"}, **hard),
        table("t", to="history", scd_type="SCD_TYPE_2", **cursor("m", deletion_condition="gone = 1")),
        table("t", to="log", scd_type="APPEND_ONLY", include_columns=["id", "m"], **cursor("m")),
    )
    defaults = {"connection_name": "shop", "table_configuration": {"exclude_columns": ["secret", "other"]}}
    pipelines.create(spec(*objects, source=defaults))
    inlet("run", "shop")
    run(
        source,
        "update t set v = 'A', m = '2026-01-02' where id = 1",
        "update t set gone = 1, m = '2026-01-02' where id = 2",
        "delete from t where id = 3",
    )
    assert pipelines.finish() == "COMPLETED"

    first, second = (datetime(2026, 1, day, tzinfo=UTC) for day in (1, 2))
    current = inlet.lake / "main/bronze/t"
    assert_same_rows(delta_rs_rows(current), [{"id": 1, "v": "A", "gone": 0, "m": second}])
    assert DeltaTable(current).metadata().configuration["owner"] == "sales"
    assert DeltaTable(current).protocol().min_reader_version == 1
    assert_same_rows(
        rows(inlet, "history", "v", "__START_AT", "__END_AT"),
        [
            ("a", first, second),
            ("A", second, None),
            ("b", first, second),
            ("c", first, None),
            ("skip", first, None),
        ],
    )
    assert rows(inlet, "log", "id", "v") == [(id_, None) for id_ in (1, 1, 2, 2, 3, 4)]
    assert {line["status"] for line in inlet("run", "shop").lines} == {"unchanged"}


def test_change_capture_through_a_gateway(inlet, source, pipelines):
    run(
        source,
        *(f"create table {name} (id int primary key, v int)" for name in "abc"),
        *(f"insert into {name} values (1, 1), (2, 2)" for name in "abc"),
    )
    through = {"ingestion_gateway_id": pipelines.create(gateway("shop"))}
    objects = placed(source, schema(), table("b", scd_type="SCD_TYPE_2"))
    pipelines.create(spec(*objects, source=through))
    assert pipelines.finish(validate_only=True) == "COMPLETED"
    assert [line["rows_written"] for line in inlet("run", "shop").lines] == [2, 2, 2]

    run(
        source,
        "delete from a where id = 1",
        "update b set v = 3 where id = 1",
        "update b set v = 4 where id = 1",
        "drop table c",
        "create table d (id int primary key, v int)",
        "insert into d values (5, 5)",
    )
    inlet("run", "shop", "--table", "a")
    assert (rows(inlet, "a", "id"), rows(inlet, "b", "v")) == ([(2,)], [(1,), (2,)])
    assert [line["warnings"] for line in inlet("run", "shop").lines] == [[], [], []]
    assert rows(inlet, "b", "v") == [(1,), (2,), (3,), (4,)]
    assert (rows(inlet, "c", "id"), rows(inlet, "d", "id")) == ([(1,), (2,)], [(5,)])
    assert pipelines.finish(full_refresh_selection=["b"]) == "COMPLETED"
    assert rows(inlet, "b", "v", "__END_AT") == [(2, None), (4, None)]
    assert len(inlet("watermark", "show", "shop").lines) == 3

    settings = {"inlet.discoveryInterval": "200ms"}
    pipelines(
        "update", "shop", "--json", spec(*objects, source=through, continuous=True, configuration=settings)
    )
    update = pipelines.start()
    run(source, "insert into a values (6, 6)")
    wait_until(lambda: rows(inlet, "a", "id") == [(2,), (6,)])
    run(source, "create table e (id int primary key)", "insert into e values (7)")
    wait_until(lambda: rows(inlet, "e", "id") == [(7,)])
    run(source, "insert into e values (8)", "delete from a where id = 2")
    wait_until(lambda: rows(inlet, "e", "id") + rows(inlet, "a", "id") == [(7,), (8,), (6,)])
    assert (pipelines.state(update), pipelines.events("level = 'ERROR'")) == ("RUNNING", [])

    made = """select slot_name::text from pg_replication_slots where database = current_database()
              union all select pubname::text from pg_publication"""
    assert not source.is_postgres or source.rows(made)
    pipelines("stop", "shop")
    source.execute("drop table a, b, d, e")
    assert pipelines("delete", "shop", "--cascade").stderr == ""
    assert not source.is_postgres or source.rows(made) == []
    assert list((inlet.lake / "main/bronze").iterdir()) == []


def test_passing_faults_are_retried_and_a_failed_notification_is_a_warning(inlet, shop, pipelines):
    shop.execute("create table t (id integer primary key)")
    alerts = ["on-update-success", "on-update-failure", "on-flow-failure"]
    top = {
        "configuration": {"pipelines.maxFlowRetryAttempts": "1"},
        "notifications": [{"webhooks": ["hook"], "alerts": alerts}],
    }
    pipelines.create(spec(schema(**cursor("id")), **top))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        inlet.env |= {"INLET_CONNECTION_SHOP": f"postgres://u:hunter2@{address}/d"}
        assert inlet("run", "shop", status=1).stderr.count("attempt") == 1
    (failure,) = pipelines.events("level = 'ERROR'")
    assert ("fatal" in failure["error"], failure["error"]["exceptions"][0]["class_name"]) == (
        False,
        "connection",
    )

    inlet.env["INLET_CONNECTION_SHOP"] = shop.url
    assert pipelines.finish() == "COMPLETED"
    assert ["'hook'" in event["message"] for event in pipelines.events("level = 'WARN'")] == [
        True,
        True,
        False,
    ]
    assert "hunter2" not in json.dumps(pipelines.events())
