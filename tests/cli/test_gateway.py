"""A gateway stages changes, so that the source can release its log, and ingestion applies them later."""

import json
import os
import re
import time
from contextlib import closing
from datetime import date

import pytest

from support.capture import by_table
from support.mysql import MysqlDatabase, purge_older_files
from support.pipelines import Pipelines, gateway, schema, spec, table
from support.postgres import Database
from support.rows import assert_same_rows, delta_commits, delta_rs_rows
from support.runner import wait_until

DAY = 86400
QUICK = {"pipelines.trigger.interval": "50ms"}


def read_note(file):
    signature, prefix, body = file.read_bytes().split(b"\n", 2)
    assert (signature, int(prefix[:16], 16)) == (b"inlet staging 1", len(body))
    return json.loads(body)


class Shop:
    """The pipeline `gateway` on `source`, and the pipelines that ingest through it."""

    def __init__(self, inlet, pipelines, source):
        self.inlet = inlet
        self.pipelines = pipelines
        self.source = source
        self.is_postgres = isinstance(source, Database)
        self.schema = (
            "public" if self.is_postgres else source.name if isinstance(source, MysqlDatabase) else "dbo"
        )
        inlet.env["INLET_CONNECTION_SHOP"] = source.url
        self.id = pipelines.create(gateway("shop") | {"configuration": QUICK})
        self.staging = inlet.lake / "main/staging/_inlet_staging" / self.id

    def sql(self, *statements):
        for statement in statements:
            self.source.execute(statement)

    def create(self, *tables):
        for name in tables:
            self.sql(
                f"create table {name} (id int primary key, v int)",
                f"insert into {name} values (1, 1), (2, 2)",
            )

    def spec(self, *objects, name="shop", source=None, **top):
        placed = [
            {kind: entry | {"source_schema": self.schema}} for one in objects for kind, entry in one.items()
        ]
        return spec(*placed, name=name, source={"ingestion_gateway_id": self.id, **(source or {})}, **top)

    def ingest(self, *objects, **options):
        """Creates a pipeline and makes its first load."""
        self.pipelines.create(self.spec(*objects, **options))
        self.run(options.get("name", "shop"))

    def run(self, name="shop", *options, command="run", status=0):
        return by_table(self.inlet(command, name, *options, status=status).lines)

    def show(self, name="shop"):
        return by_table(self.inlet("watermark", "show", name).lines)

    def pieces(self):
        return sorted(self.staging.glob("*/*/[0-9]*"))

    def heads(self):
        """By track, each with its table's name."""
        found = {}
        for file in self.staging.glob("*/heads"):
            tracks = read_note(file.with_name("demand"))["tracks"]
            found |= {key: tracks[key] | head for key, head in read_note(file).items() if key in tracks}
        return found

    def stage(self, *statements, of="t"):
        """Runs each statement, and waits until the gateway has staged a file more of that table."""

        def files():
            heads = self.heads().items()
            return {(key, n) for key, head in heads if head["table"] == of for n in range(head["end_piece"])}

        for statement in statements:
            before = files()
            self.sql(statement)
            wait_until(lambda before=before: files() - before)

    def release_log(self):
        """Returns when the source has given up all its log so far."""
        if not self.is_postgres:
            self.sql("flush binary logs")
            last = int(self.source.rows("show binary logs")[-1]["Log_name"].split(".")[-1])
            wait_until(lambda: all(head["position"] >= f"{last:010}" for head in self.heads().values()))
            purge_older_files(self.source)
            return
        end = self.source.rows("select pg_current_wal_lsn()::text as lsn")[0]["lsn"]
        behind = """select from pg_replication_slots
                    where database = current_database() and confirmed_flush_lsn < %s::pg_lsn"""
        wait_until(lambda: not self.source.rows(behind, [end]))

    def rows(self, name):
        return delta_rs_rows(self.inlet.lake / "main/bronze" / name)

    def assert_equal(self, *tables):
        __tracebackhide__ = True
        for name in tables:
            assert_same_rows(self.rows(name), self.source.rows(f"select * from {name}"))

    def warnings(self):
        return " ".join(event["message"] for event in self.pipelines.events("level = 'WARN'", "gateway"))


@pytest.fixture
def pipelines(inlet):
    with closing(Pipelines(inlet)) as verbs:
        yield verbs


@pytest.fixture
def shop(inlet, request):
    """On PostgreSQL, unless the test names another fixture. The gateway stops before its database goes."""
    source = request.getfixturevalue(getattr(request, "param", "postgres"))
    with closing(Pipelines(inlet)) as pipelines:
        yield Shop(inlet, pipelines, source)


def on(*sources):
    return pytest.mark.parametrize("shop", sources, indirect=True)


@on("postgres", "mariadb")
def test_the_source_releases_its_log_while_ingestion_is_stopped(shop):
    shop.create("t", "history", "log", "idle")
    shop.ingest(schema(), table("history", scd_type="SCD_TYPE_2"), table("log", scd_type="APPEND_ONLY"))
    update = shop.pipelines.start("gateway")
    many = ", ".join(f"({n}, {n})" for n in range(10, 10_000))
    shop.sql("update history set v = 3 where id = 1", "update history set v = 4 where id = 1")
    shop.sql("truncate table history", "insert into history values (5, 5)", "insert into log values (3, 3)")
    shop.stage("delete from t where id = 1")
    shop.sql("alter table t add day date", f"insert into t (id, v) values {many}")
    shop.stage("update t set id = 3, day = '2024-02-29' where id = 2")
    shop.release_log()
    shop.pipelines("stop", "gateway")
    assert shop.pipelines.state(update, "gateway") == "CANCELED"

    # What follows the staged changes comes from the source.
    shop.sql("insert into log values (4, 4)")
    assert shop.run()["idle"]["status"] == "unchanged"
    shop.assert_equal("t", "log", "idle")
    assert {"id": 3, "v": 2, "day": date(2024, 2, 29)} in shop.rows("t")
    versions = [(row["v"], row["__END_AT"] is None) for row in shop.rows("history")]
    assert sorted(versions) == [(1, False), (2, False), (3, False), (4, False), (5, True)]
    assert len(delta_commits(shop.inlet.lake / "main/bronze/idle")) == 1

    # A gateway that starts again goes on from where ingestion has come, and a run waits for it.
    shop.pipelines.start("gateway")
    shop.stage("insert into log values (5, 5)", of="log")
    shop.sql("insert into log values (6, 6)")
    assert shop.run()["log"]["rows_written"] == 2
    shop.assert_equal("log")
    assert shop.warnings() == ""


def test_tables_come_go_and_are_refreshed_while_the_gateway_runs(shop):
    shop.create("t", "other")
    shop.pipelines.start("gateway")
    shop.ingest(table("t"), table("other"))
    # Only the table that has changed its type stops, and it holds no log.
    shop.stage("update t set v = 5")
    shop.sql("alter table t alter v type text", "update t set v = 'x'", "update other set v = 7")
    reports = shop.run(status=1)
    assert (reports["t"]["error"]["kind"], reports["other"]["status"]) == ("gap", "loaded")
    assert "gap" in shop.show()["t"]
    shop.release_log()
    wait_until(lambda: "'public.t': its changes are not being staged" in shop.warnings())
    shop.run("shop", "--table", "t", command="refresh")

    shop.create("late")
    shop.pipelines("update", "shop", "--json", shop.spec(table("t"), table("late"), continuous=True))
    shop.pipelines.start()
    shop.sql("insert into late values (3, 3)", "insert into t values (3, 'y')")
    late = shop.inlet.lake / "main/bronze/late/_delta_log" / f"{0:020}.json"
    wait_until(lambda: late.exists() and len(shop.rows("late") + shop.rows("t")) == 6)
    shop.pipelines("stop", "shop")
    shop.stage("delete from late where id = 1", of="late")
    shop.release_log()
    shop.run(command="refresh", name="shop")
    shop.assert_equal("t", "late")
    # What was staged of a table that has left, or before a refresh, is removed.
    wait_until(lambda: shop.pieces() == [])
    assert shop.pipelines.events("level = 'ERROR'", "gateway") == []


def test_pipelines_share_a_gateway_and_delete_leaves_nothing(shop):
    shop.create("t")
    shop.sql(
        "create publication own for table t", "select pg_create_logical_replication_slot('own', 'pgoutput')"
    )
    own = {"postgres": {"slot_config": {"slot_name": "own", "publication_name": "own"}}}
    shop.ingest(table("t"))
    shop.ingest(table("t", to="twin"), name="second", source={"source_configurations": [{"catalog": own}]})
    update = shop.pipelines.start("gateway")
    shop.stage("insert into t values (3, 3)")
    shop.release_log()
    assert shop.pipelines("delete", "shop").stderr == ""
    slots = "select slot_name::text from pg_replication_slots where database = current_database()"
    assert (shop.source.rows(slots), len(list(shop.staging.iterdir()))) == ([{"slot_name": "own"}], 1)

    shop.stage("insert into t values (4, 4)")
    assert shop.run("second")["t"]["rows_written"] == 2
    assert shop.pipelines.state(update, "gateway") == "RUNNING"
    (demand,) = shop.staging.glob("*/demand")
    assert shop.source.password not in demand.read_text()
    shop.pipelines("delete", "gateway", "--force")
    assert not shop.staging.exists()


def test_values_and_findings_survive_staging(shop):
    shop.sql("""create table t (id int primary key, price numeric(30,2), tags text[], day date, big text);
                insert into t select 1, 1.5, '{a,null}', '2020-01-01', string_agg(md5(n::text), '')
                from generate_series(1, 3000) n""")
    shop.ingest(table("t"))
    (first,) = shop.rows("t")
    shop.pipelines.start("gateway")
    # The transaction is larger than a run's memory for changes.
    shop.stage("""update t set id = 2, day = 'infinity';
                  insert into t (id, big)
                  select n, repeat(md5(n::text), 10000) from generate_series(10, 129) n""")
    shop.release_log()
    assert "would change" in shop.run("shop", "--strict", status=1)["t"]["error"]["message"]
    assert "infinite date" in shop.run()["t"]["warnings"][0]
    rows = {row["id"]: row for row in shop.rows("t")}
    assert rows.pop(2) == first | {"id": 2, "day": date(9999, 12, 31)}
    assert_same_rows(rows.values(), shop.source.rows("select * from t where id > 2"))


def test_a_column_that_is_left_out_may_change_its_type(shop):
    shop.create("t")
    shop.ingest(table("t", exclude_columns=["v"]))
    shop.pipelines.start("gateway")
    shop.sql("alter table t alter v type text")
    shop.stage("insert into t values (3, 'x')")
    shop.run()
    assert_same_rows(shop.rows("t"), shop.source.rows("select id from t"))


def flip_last_byte(file):
    content = file.read_bytes()
    file.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


def cut_last_frame(file):
    content = file.read_bytes()
    file.write_bytes(content[: [*re.finditer(rb"[0-9a-f]{16} [0-9a-f]{32}\n", content)][-1].start()])


def test_damaged_staging_is_a_gap_until_a_refresh(shop):
    shop.create("t")
    shop.ingest(table("t"))
    shop.pipelines.start("gateway")
    shop.stage(*(f"insert into t values ({n}, {n})" for n in (3, 4, 5)))
    shop.release_log()
    shop.pipelines("stop", "gateway")
    first, middle, last = shop.pieces()
    shown = shop.show()["t"]
    assert (shown["staged_files"], shown["staged_position"] > shown["position"]) == (3, True)
    (heads,) = shop.staging.glob("*/heads")

    def swap(file):
        file.write_bytes(first.read_bytes())

    harms = [(file, os.remove) for file in (first, middle, last, heads)]
    harms += [(middle, flip_last_byte), (last, cut_last_frame), (last, swap), (heads, flip_last_byte)]
    for file, harm in harms:
        content = file.read_bytes()
        harm(file)
        error = shop.run(status=1)["t"]["error"]
        assert (error["kind"], len(shop.rows("t"))) == ("gap", 2), (file, harm, error)
        assert "inlet refresh" in error["hint"]
        file.write_bytes(content)

    last.write_bytes(last.read_bytes().replace(b"inlet staging 1", b"inlet staging 2"))
    assert "later version" in shop.run(status=1)["t"]["error"]["message"]
    shop.run(command="refresh")
    shop.sql("insert into t values (6, 6)")
    shop.run()
    shop.assert_equal("t")


def test_staged_changes_are_due_after_25_days_and_removed_after_30(shop):
    shop.create("t")
    shop.ingest(table("t"))
    shop.pipelines.start("gateway")
    shop.stage("insert into t values (3, 3)")
    shop.run()
    shop.stage("insert into t values (4, 4)")
    applied, waiting = shop.pieces()

    def restart_after(days):
        shop.pipelines("stop", "gateway")
        for file in shop.pieces():
            os.utime(file, (time.time() - days * DAY,) * 2)
        shop.pipelines.start("gateway")

    restart_after(24.9)
    shop.stage("insert into t values (5, 5)")
    assert (applied.exists(), shop.warnings()) == (True, "")
    restart_after(25.1)
    wait_until(lambda: "due for deletion" in shop.warnings())
    assert (applied.exists(), waiting.exists()) == (False, True)
    restart_after(30.1)
    wait_until(lambda: "expired unapplied" in shop.warnings() and shop.pieces() == [])
    error = shop.run(status=1)["t"]["error"]
    assert (error["kind"], len(shop.rows("t"))) == ("gap", 3)
    assert "expired" in error["message"]
    assert "expired" in shop.show()["t"]["gap"]

    # An edit restarts the gateway.
    shop.run(command="refresh")
    shop.stage("insert into t values (6, 6)")
    settings = QUICK | {"inlet.stagingRemovedAfter": "100ms"}
    shop.pipelines("update", "gateway", "--json", gateway("shop") | {"configuration": settings})
    wait_until(lambda: shop.pieces() == [])
    policy = {"auto_full_refresh_policy": {"enabled": True, "min_interval_hours": 0}}
    shop.pipelines("update", "shop", "--json", shop.spec(table("t", **policy)))
    assert shop.run()["t"]["refresh"] == "done"
    shop.assert_equal("t")


@on("sqlserver")
@pytest.mark.parametrize("method", ["track", "capture"])
def test_sql_server(shop, method):
    shop.create("t")
    getattr(shop.source, method)("t")
    shop.ingest(table("t"))
    shop.pipelines.start("gateway")
    shop.stage("update t set v = 3 where id = 1")
    shop.sql("delete from t where id = 2")
    shop.run()
    shop.assert_equal("t")
    assert shop.pieces()


def test_what_a_gateway_refuses(inlet, pipelines):
    def settings(**configuration):
        return {"configuration": {f"inlet.staging{key}After": span for key, span in configuration.items()}}

    def refusal(document):
        return pipelines("create", "--json", document, status=1).stderr

    assert "no longer than" in refusal(gateway("shop") | settings(Due="2d", Removed="1d"))
    assert "a span of time" in refusal(gateway("shop") | settings(Due="soon"))
    assert "a setting of the gateway" in refusal(spec(table("t")) | settings(Removed="1d"))
    pipelines.create(gateway("erp"))
    assert "unknown connection 'erp'" in inlet("run", "gateway", status=1).stderr
    for command in ["refresh"], ["run", "--table", "t"], ["run", "--full-refresh"], ["watermark", "show"]:
        assert "has no tables" in inlet(*command, "gateway", status=1).stderr
    inlet("connections", "add", "erp", "files/")
    assert "is no database" in inlet("run", "gateway", status=1).stderr
    inlet("connections", "add", "erp", "sqlite:erp.db")
    assert pipelines.finish("gateway", validate_only=True) == "COMPLETED"
    inlet("connections", "add", "main", "sqlite:main.db")
    assert "staged in files" in inlet("run", "gateway", status=1).stderr


def test_the_gateways_of_the_samples_run(inlet, postgres, pipelines, samples):
    folder = samples / "definitions/pipeline"
    inlet.env["INLET_CONNECTION_SQLSERVER_PROD"] = inlet.env["INLET_CONNECTION_MY_PG_CONNECTION"] = (
        postgres.url
    )
    postgres.execute(
        "create table orders (id int primary key); create publication shop_slot_pub for table orders"
    )
    postgres.execute("select pg_create_logical_replication_slot('shop_slot', 'pgoutput')")
    pipelines("create", "--json", folder / "api-sqlserver-gateway-13.json")
    pipelines("deploy", folder / "resources-postgres-cdc-slot-11.yml", "--var", "catalog=main")
    updates = {name: pipelines.start(name) for name in ("sqlserver_gateway_prod", "shop_gw")}
    inlet("run", "shop_ap")
    postgres.execute("insert into orders values (1)")
    wait_until(lambda: any(inlet.lake.glob("main/shop_staging/shop_gw/*/*/*/0*")))
    for name, update in updates.items():
        assert pipelines.state(update, name) == "RUNNING"
        pipelines("stop", name)
    assert inlet("run", "shop_ap").json["rows_written"] == 1


def test_columns_that_are_not_copied_are_not_staged_and_may_change(shop):
    shop.create("t")
    shop.ingest(table("t", include_columns=["id", "v"]))
    shop.pipelines.start("gateway")
    # Were it read, this date would make a bad row.
    shop.sql("alter table t add day date default '0100-01-01 BC'")
    shop.stage("insert into t values (3, 3)")
    shop.run()
    assert_same_rows(shop.rows("t"), shop.source.rows("select id, v from t"))
