"""Loads that one release begins with `record` and a later one goes on with in `resume`."""

import csv
import json
from contextlib import closing
from dataclasses import dataclass

import pyarrow
from deltalake import DeltaTable, write_deltalake

from servers.pubsub import Subscription
from support.autoload import as_flags, lines_of
from support.buckets import table_rows
from support.capture import by_table
from support.control_rows import Control, delta_load, row
from support.copyjob import SOURCE_ID, activity, copy_job, lakehouse_table, save
from support.pipelines import Pipelines, cursor, gateway, spec, table
from support.rows import delta_rs_rows
from support.runner import wait_until
from support.salesforce import add_accounts

# With `id` as the key and `at` as the watermark. Each load's first row ties with the last one's before it.
ORDERS = "create table orders (id int primary key, at int, v varchar(9))"
FIRST = "insert into orders values (1, 1, 'a'), (2, 2, 'b')"
SECOND = "insert into orders values (3, 2, 'c'), (4, 3, 'd')"
THIRD = "insert into orders values (5, 3, 'e'), (6, 4, 'f')"
BY_WATERMARK = ["--table", "orders", "--watermark", "at"]


def column(rows, name="id"):
    return sorted(int(each[name]) for each in rows)


def loaded(site, name, of="id"):
    return column(delta_rs_rows(site.folder / name), of)


def written(result):
    return sum(line["rows_written"] for line in result.lines)


def assert_unchanged(result):
    __tracebackhide__ = True
    assert {line["status"] for line in result.lines} == {"unchanged"}


@dataclass
class Watermarks:
    """A keyless row is remembered by a hash of all its values, so `events` has many types."""

    kind: str
    types: str
    values: str
    source: str = ""

    def load(self, site):
        source = self.source or f"@{self.kind}"
        return site.inlet("copy", source, "out/", *BY_WATERMARK, "--table", "events")

    def add_event(self, site):
        site.execute(self.kind, f"insert into events values (7, {self.values})")

    def record(self, site):
        columns = ", ".join(f"c{n} {kind}" for n, kind in enumerate(self.types.split()))
        site.execute(self.kind, ORDERS, FIRST, f"create table events (at int, {columns})")
        self.add_event(site)
        self.load(site)
        site.execute(self.kind, SECOND, "insert into events (at) values (7)")
        self.add_event(site)
        self.load(site)

    def resume(self, site):
        site.lose_state()
        assert_unchanged(self.load(site))
        site.execute(self.kind, THIRD)
        self.add_event(site)
        assert written(self.load(site)) == 3
        assert loaded(site, "out/orders") == [1, 2, 3, 4, 5, 6]
        assert loaded(site, "out/events", "at") == [7] * 4


class WaysToWrite:
    """And the notes in a position: a query, a filter, a look-back, and the mode and key."""

    def load(self, site):
        def copy(to, *options):
            return site.inlet("copy", "@sqlite", to, *options)

        return [
            copy("upsert", *BY_WATERMARK, "--key", "id"),
            copy("scd2", *BY_WATERMARK, "--mode", "scd2", "--key", "id"),
            copy("lookback", *BY_WATERMARK, "--lookback", "5"),
            copy("query", "--query", "select id, at from orders where id <> 2", "--watermark", "at"),
        ]

    def record(self, site):
        site.execute("sqlite", ORDERS, FIRST, SECOND)
        self.load(site)

    def resume(self, site):
        for result in self.load(site):
            assert_unchanged(result)
        site.execute("sqlite", THIRD, "update orders set at = 4, v = 'new' where id = 1")
        site.execute("sqlite", "insert into orders values (7, 2, 'late')")
        self.load(site)
        assert loaded(site, "upsert") == [1, 2, 3, 4, 5, 6]
        assert loaded(site, "scd2") == [1, 1, 2, 3, 4, 5, 6]
        assert loaded(site, "lookback") == [1, 1, 2, 3, 4, 5, 6, 7]
        assert loaded(site, "query") == [1, 1, 3, 4, 5, 6]


class FullLoads:
    def load(self, site, to, *options, status=0):
        return site.inlet("copy", "@sqlite", to, "--table", "orders", *options, status=status)

    def record(self, site):
        site.execute("sqlite", ORDERS, FIRST)
        self.load(site, "appended", "--mode", "append", "--run-id", "monday")
        self.load(site, "replaced", "--mode", "overwrite")

    def resume(self, site):
        site.lose_state()
        site.execute("sqlite", SECOND)
        assert written(self.load(site, "appended", "--mode", "append", "--run-id", "monday")) == 0
        self.load(site, "appended", "--mode", "append", "--run-id", "tuesday")
        assert loaded(site, "appended") == [1, 1, 2, 2, 3, 4]
        # It would refuse a table whose position it took for another task's.
        self.load(site, "replaced", "--mode", "overwrite")
        assert loaded(site, "replaced") == [1, 2, 3, 4]


class NewFiles:
    """The state file's index is used for `out`, and made again for `again`."""

    def load(self, site, to):
        return site.inlet("autoload", "in", to, *as_flags("cloudFiles.format=json"))

    def put(self, site, number, text=None):
        (site.folder / "in").mkdir(exist_ok=True)
        (site.folder / f"in/{number}.json").write_text(text or lines_of(number))

    def record(self, site):
        for number, text in (1, None), (2, '{"n": 2, "added": "a"}\n'):
            self.put(site, number, text)
            for to in "out", "again":
                self.load(site, to)

    def resume(self, site):
        assert len(site.inlet("files", "list", "out").lines) == 2
        assert_unchanged(self.load(site, "out"))
        self.put(site, 3)
        for to in "out", "again":
            assert self.load(site, to).json["warnings"] == []
            assert loaded(site, to, "n") == [1, 2, 3]
            site.lose_state()


class DeltaChanges:
    def load(self, site):
        return site.inlet("copy", "in", "out", "--cdc", "--key", "id")

    def record(self, site):
        feed = {"delta.enableChangeDataFeed": "true"}
        write_deltalake(site.folder / "in", pyarrow.table({"id": [1, 2, 3]}), configuration=feed)
        self.load(site)
        DeltaTable(site.folder / "in").delete("id = 1")
        self.load(site)

    def resume(self, site):
        site.lose_state()
        assert_unchanged(self.load(site))
        DeltaTable(site.folder / "in").delete("id = 2")
        write_deltalake(site.folder / "in", pyarrow.table({"id": [4]}), mode="append")
        assert self.load(site).json["rows_read"] == 2
        assert loaded(site, "out") == [3, 4]


class FileDestinations:
    def load(self, site):
        as_csv = ["--to-option", "format=csv"]
        site.inlet("copy", "@sqlite", "replaced", "--table", "orders", "--mode", "overwrite", *as_csv)
        return site.inlet("copy", "@sqlite", "added", *BY_WATERMARK, *as_csv)

    def record(self, site):
        for rows in f"{ORDERS}; {FIRST}", SECOND:
            site.execute("sqlite", rows)
            self.load(site)

    def resume(self, site):
        site.lose_state()
        assert_unchanged(self.load(site))
        site.execute("sqlite", THIRD)
        self.load(site)
        for name in "added", "replaced":
            files = (site.folder / name).glob("*.csv")
            rows = [each for file in files for each in csv.DictReader(file.read_text().splitlines())]
            assert column(rows) == [1, 2, 3, 4, 5, 6]


@dataclass
class DatabaseDestination:
    """_inlet_positions, with an attachment and annexes."""

    kind: str

    def load(self, site):
        files = ["--new-files", "--option", "format=json", "--to-table", "numbers"]
        return [
            site.inlet("copy", "@sqlite", f"@{self.kind}", *BY_WATERMARK, "--to-table", "copied"),
            site.inlet("copy", "in", f"@{self.kind}", *files),
        ]

    def record(self, site):
        site.execute(self.kind, "select 1")
        for number, rows in enumerate([f"{ORDERS}; {FIRST}", SECOND]):
            site.execute("sqlite", rows)
            NewFiles().put(site, number)
            self.load(site)

    def resume(self, site):
        site.lose_state()
        for result in self.load(site):
            assert_unchanged(result)
        site.execute("sqlite", THIRD)
        NewFiles().put(site, 2)
        self.load(site)
        database = getattr(site, self.kind)
        assert column(database.rows("select id from copied")) == [1, 2, 3, 4, 5, 6]
        assert column(database.rows("select n from numbers"), "n") == [0, 1, 2]


class State:
    """Connections, history and control rows, whose watermarks have a copy in the row."""

    def record(self, site):
        inlet = site.inlet
        site.execute("sqlite", ORDERS, FIRST)
        inlet("connections", "add", SOURCE_ID, "sqlite:shop.db")
        inlet("connections", "add", "Far", "postgres://me:${env:PASSWORD}@127.0.0.1/db")
        inlet("run", save(copy_job([activity("orders", watermark="at")]), site.folder), "--run-id", "first")
        Control(inlet).load([row("orders", DataLoadingBehaviorSettings=delta_load("at", "1"))])
        self.run_rows(site)

    def run_rows(self, site):
        return site.inlet("run", "--control-table", "--source", "@sqlite", "--sink", "out")

    def resume(self, site):
        inlet = site.inlet
        stored = {each["name"]: each["url"] for each in inlet("connections", "list").lines}
        assert stored["Far"] == "postgres://me:${env:PASSWORD}@127.0.0.1/db"
        assert [run["status"] for run in inlet("runs", "list").lines] == ["succeeded"] * 2
        assert written(inlet("runs", "show", "first")) == 2
        assert [each["position"] for each in inlet("watermark", "show").lines] == ["2", "2"]
        site.execute("sqlite", SECOND)
        inlet("run", "copyjob-content.json")
        assert loaded(site, lakehouse_table(inlet, "orders")) == [1, 2, 3, 4]
        self.run_rows(site)
        assert loaded(site, "out/orders") == [2, 3, 4]
        assert [each["start"] for each in inlet("control-table", "set", "1", "TaskId=1").lines] == ["3"]
        # The tables that the state file has gained since.
        Pipelines(inlet).create(spec(table("orders"), source={"connection_name": "sqlite"}))
        assert written(inlet("run", "shop")) == 4


class PipelinesAndSchedules:
    def record(self, site):
        inlet, pipelines = site.inlet, Pipelines(site.inlet)
        site.execute("sqlite", ORDERS, FIRST)
        synced = cursor("at", hard_deletion_sync_min_interval_in_seconds=1)
        objects = [
            table("orders", to="filtered", row_filter="id <> 2", **synced),
            table("orders", to="history", scd_type="SCD_TYPE_2", **cursor("at")),
        ]
        pipelines.create(spec(*objects, source={"connection_name": "sqlite"}))
        inlet("run", "shop")
        pipelines("schedule", "shop", "--cron", "0 30 2 * * ?", "--timezone", "Europe/Paris")
        job = inlet("copy", "@sqlite", "out", *BY_WATERMARK, "--plan").stdout
        (site.folder / "job.jsonl").write_text(job)
        inlet("run", "job.jsonl")
        inlet("scheduler", "add", "often", "job.jsonl", "--every", "1s")
        # A refresh that fails stays asked for.
        DeltaTable(site.folder / "out").alter.set_table_properties({"delta.appendOnly": "true"})
        inlet("refresh", "job.jsonl", status=1)
        DeltaTable(site.folder / "out").alter.set_table_properties({"delta.appendOnly": "false"})

    def resume(self, site):
        inlet, pipelines = site.inlet, Pipelines(site.inlet)
        [update] = pipelines("list-updates", "shop").json["updates"]
        assert update["state"] == "COMPLETED"
        assert pipelines.events()
        after = ["--after", "2100-01-01T00:00:00Z"]
        assert pipelines("schedule", "shop", *after).json["next"] == "2100-01-01T01:30:00Z"
        pipelines("schedule", "shop", "--pause")
        site.execute("sqlite", SECOND, "delete from orders where id = 1")
        inlet("run", "shop")
        assert loaded(site, "lake/main/bronze/filtered") == [3, 4]
        assert loaded(site, "lake/main/bronze/history") == [1, 2, 3, 4]
        assert inlet("watermark", "show", "job.jsonl").json["refresh"] == "pending"
        with closing(inlet.start("scheduler")):
            wait_until(lambda: loaded(site, "out") == [2, 3, 4])
        pipelines("delete", "shop", "--cascade")
        assert not any(inlet.lake.rglob("*.parquet"))


TRACKED = [
    "ALTER DATABASE CURRENT SET CHANGE_TRACKING = ON",
    "ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON",
    "ALTER TABLE orders ENABLE CHANGE_TRACKING",
]


@dataclass
class Changes:
    kind: str

    def load(self, site):
        return site.inlet("copy", f"@{self.kind}", "out/", "--cdc")

    def record(self, site):
        site.execute(self.kind, ORDERS, FIRST, *(TRACKED if self.kind == "sqlserver" else []))
        self.load(site)
        site.execute(self.kind, SECOND)
        self.load(site)

    def resume(self, site):
        site.lose_state()
        site.execute(self.kind, THIRD, "delete from orders where id = 1")
        assert self.load(site).json["rows_read"] == 3
        assert loaded(site, "out/orders") == [2, 3, 4, 5, 6]


class StagedChanges:
    """The source's tracking has only a row's last version, so the earlier ones can only come from staging."""

    def record(self, site):
        site.execute("sqlserver", ORDERS, FIRST, *TRACKED)
        with closing(Pipelines(site.inlet)) as pipelines:
            quick = {"configuration": {"pipelines.trigger.interval": "50ms"}}
            source = {"ingestion_gateway_id": pipelines.create(gateway("sqlserver") | quick)}
            pipelines.create(spec(table("orders", "dbo", scd_type="SCD_TYPE_2"), source=source))
            site.inlet("run", "shop")
            pipelines.start("gateway")
            for count, batch in enumerate([SECOND, "update orders set v = 'staged' where id = 3"], 1):
                site.execute("sqlserver", batch)
                wait_until(lambda count=count: self.staged(site) == count)

    def staged(self, site):
        return by_table(site.inlet("watermark", "show", "shop").lines)["orders"].get("staged_files")

    def resume(self, site):
        assert self.staged(site) == 2
        site.execute("sqlserver", "update orders set v = 'last' where id = 3")
        site.inlet("run", "shop")
        rows = delta_rs_rows(site.inlet.lake / "main/bronze/orders")
        assert sorted(each["v"] for each in rows) == ["a", "b", "c", "d", "last", "staged"]


class Salesforce:
    """The double's clock stands still, so the same calls give the same org."""

    def load(self, site):
        return site.inlet("copy", "@sf", "out", "--table", "Account", "--watermark", "SystemModstamp")

    def record(self, site):
        add_accounts(site.fixture("salesforce"), 2)
        self.load(site)

    def resume(self, site):
        site.lose_state()
        ids = add_accounts(site.fixture("salesforce"), 3)
        assert written(self.load(site)) == 1
        assert [each["Id"] for each in sorted(delta_rs_rows(site.folder / "out"), key=str)] == ids


class InAStore:
    def load(self, site):
        return site.inlet(
            "autoload", *map(site.bucket.url, ["in", "out"]), *as_flags("cloudFiles.format=json")
        )

    def record(self, site):
        site.bucket.put("in/1.json", lines_of(1))
        self.load(site)

    def resume(self, site):
        site.lose_state()
        site.bucket.put("in/2.json", lines_of(2))
        assert self.load(site).json["warnings"] == []
        assert column(table_rows(site.bucket, "out"), "n") == [1, 2]


class Queues:
    """A queue is known by its name and its labels."""

    def record(self, site):
        landing = site.fixture("pubsub")
        landing.begin(queue=landing.making)
        (site.folder / "queues.json").write_text(json.dumps(self.made(landing.pubsub)))

    def made(self, double):
        subscriptions = {name: one.resource for name, one in double.subscriptions.items()}
        return [double.topics, double.policies, double.notifications, subscriptions]

    def resume(self, site):
        landing = site.fixture("pubsub")
        double = landing.pubsub
        recorded = json.loads((site.folder / "queues.json").read_text())
        double.topics, double.policies, double.notifications, subscriptions = recorded
        double.subscriptions = {name: Subscription(one) for name, one in subscriptions.items()}
        before = landing.made()
        landing.put("1.json", 1)
        assert landing.load(queue=landing.making)["warnings"] == []
        assert (landing.numbers(), landing.made()) == ([0, 1], before)
        [queue] = site.inlet("queues", "list", "@landing", *as_flags(*landing.making)).lines
        assert queue["status"] == "ready"


PLAIN_TYPES = "bigint float varchar(9) decimal(9,2) decimal(30,4) date"
PLAIN_VALUES = "-5, 0.5, 'naïve', 1.25, 1234567890123456789.5, '2026-03-01'"
STAMP = "'2026-03-01 10:00:00.5'"
IN_SQLITE = ("sqlite", "integer real text blob", "-5, 0.5, 'naïve', x'00ff'")

SCENARIOS = {
    "watermarks-sqlite": Watermarks(*IN_SQLITE),
    "watermarks-odbc": Watermarks(*IN_SQLITE, "odbc:Driver=SQLite3;Database=shop.db"),
    "watermarks-postgres": Watermarks(
        "postgres",
        f"{PLAIN_TYPES} boolean smallint real bytea timestamp timestamptz text[] uuid",
        f"{PLAIN_VALUES}, true, 1, 1.5, '\\x00ff', {STAMP}, {STAMP}, '{{a,NULL}}', '{'a' * 32}'",
    ),
    "watermarks-mariadb": Watermarks(
        "mariadb", f"{PLAIN_TYPES} tinyint blob datetime(6)", f"{PLAIN_VALUES}, 1, x'00ff', {STAMP}"
    ),
    "watermarks-sqlserver": Watermarks(
        "sqlserver", f"{PLAIN_TYPES} bit varbinary(9) datetime2", f"{PLAIN_VALUES}, 1, 0x00ff, {STAMP}"
    ),
    "watermarks-salesforce": Salesforce(),
    "ways-to-write": WaysToWrite(),
    "full-loads": FullLoads(),
    "new-files": NewFiles(),
    "in-a-store": InAStore(),
    "queues": Queues(),
    "changes-delta": DeltaChanges(),
    "changes-postgres": Changes("postgres"),
    "changes-mariadb": Changes("binlog"),
    "changes-sqlserver": Changes("sqlserver"),
    "changes-staged": StagedChanges(),
    "into-files": FileDestinations(),
    "into-sqlite": DatabaseDestination("sqlite"),
    "into-postgres": DatabaseDestination("postgres"),
    "into-mariadb": DatabaseDestination("mariadb"),
    "state": State(),
    "pipelines": PipelinesAndSchedules(),
}
