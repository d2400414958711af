"""`inlet refresh`: windows, history, automatic refreshes, running loads and shared tables."""

import json
import random
import signal
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from deltalake import DeltaTable

from support.autoload import Stream
from support.control_sql import START, ControlRows, delta_load
from support.environment import seeds
from support.rows import delta_commits, delta_rs_rows
from support.runner import wait_until
from support.sources import SqliteFile, numbers

ZONE = "Asia/Kathmandu"


class Orders:
    """A table with the ids 1 to 3, and a task that has loaded it by watermark."""

    def __init__(self, inlet, shop):
        self.inlet, self.shop, self.out = inlet, shop, inlet.folder / "out"
        shop.execute("create table t (id integer primary key, stamp int, note text)")
        shop.execute(f"insert into t select n, n, 'old' from {numbers(1, 3)}")
        self.task = {
            "source": {"location": shop.url, "table": "t"},
            "destination": {"location": "out"},
            "read": {"method": "watermark", "column": "stamp"},
            "write": {"mode": "append"},
        }

    def __call__(self, verb="run", *options, status=0, **parts):
        return self.inlet(
            *verb.split(), "-", *options, stdin=json.dumps(self.task | parts), status=status
        ).json

    def notes(self):
        return [row["note"] for row in sorted(delta_rs_rows(self.out), key=lambda row: row["id"])]


@pytest.fixture
def orders(inlet, shop):
    return Orders(inlet, shop)


def window(hours_ahead=0, days_ahead=0):
    """Waits out the end of an hour, so that the window stays as near as it is."""
    wait_until(lambda: datetime.now(ZoneInfo(ZONE)).strftime("%M%S") < "5945")
    start = datetime.now(ZoneInfo(ZONE)) + timedelta(days_ahead, hours=hours_ahead)
    days = [start.strftime("%A").lower()]
    return {"window": {"start_hour": start.hour, "days": days, "time_zone": ZONE}}


def test_a_refresh_is_one_commit_after_that_of_its_request(orders):
    orders()
    orders.shop.execute(
        f"replace into t select n, n, 'new' from {numbers(1, 50)}; create index i on t (stamp)"
    )
    assert orders("refresh", "--dry-run")["action"] == "overwrite"
    assert len(delta_commits(orders.out)) == 1
    orders.task["read"]["start"] = "40"
    report = orders("refresh", "--commit-rows", 10, "--run-id", "once")
    assert (report["refresh"], report["rows_written"], report["position"]) == ("done", 50, "50")
    assert orders("refresh", "--run-id", "once")["status"] == "unchanged"
    assert [len(delta_rs_rows(orders.out, version)) for version in delta_commits(orders.out)] == [3, 3, 50]


def test_a_refresh_mends_a_changed_definition_and_a_lost_position(orders):
    orders()
    for change in ({"column": "id"}, {"filter": "id > 1"}):
        orders.task["read"] |= change
        assert "inlet refresh" in orders(status=1)["error"]["hint"]
        orders("refresh")
        assert orders()["status"] == "unchanged"
    for position in orders.out.glob("_inlet/tasks/*/*.json"):
        position.unlink()
    assert orders(status=1)["error"]["kind"] == "gap"
    assert orders("refresh")["rows_written"] == 2


def test_a_refresh_mends_a_changed_server(inlet, orders):
    orders()
    (inlet.folder / "elsewhere").mkdir()
    orders.shop.execute(f"delete from t where id = 1; vacuum into '{inlet.folder}/elsewhere/shop.db'")
    orders.task["source"]["location"] = "sqlite:elsewhere/shop.db"
    assert "its server has changed" in orders(status=1)["error"]["message"]
    assert (orders("refresh")["rows_written"], orders()["status"]) == (2, "unchanged")


def test_a_full_append_and_a_change_feed_are_refreshed(inlet, orders):
    full = {"read": {"method": "full"}}
    for _ in range(2):
        orders(**full)
    follow = ["copy", "out", "copy", "--cdc", "--mode", "append"]
    assert inlet(*follow).json["rows_written"] == 6
    assert (orders("refresh", **full)["refresh"], orders.notes()) == ("done", ["old"] * 3)
    inlet(*follow, status=1)
    inlet(*follow, "--refresh")
    assert inlet(*follow).json["status"] == "unchanged"
    assert len(delta_rs_rows(inlet.folder / "copy")) == 3


def test_a_window_holds_a_refresh_while_loads_go_on(orders):
    orders()
    orders.shop.execute("update t set note = 'new'; insert into t values (4, 4, 'new')")
    report = orders("refresh", refresh=window(hours_ahead=1))
    opens = datetime.fromisoformat(report["warnings"][0].split()[-1])
    assert timedelta() < opens - datetime.now(opens.tzinfo) <= timedelta(hours=1)
    assert (opens.minute, report["refresh"], orders.notes()) == (15, "pending", ["old"] * 3 + ["new"])
    for shut in (window(hours_ahead=-1), window(days_ahead=1)):
        assert orders(refresh=shut)["refresh"] == "pending"
    assert orders("watermark show")["refresh"] == "pending"
    assert (orders(refresh=window())["refresh"], orders.notes()) == ("done", ["new"] * 4)


def test_a_request_does_not_hide_a_gap_and_can_be_withdrawn(inlet, orders):
    orders()
    DeltaTable(orders.out).delete()
    for verb in ("refresh", "run"):
        report = orders(verb, refresh=window(hours_ahead=2), status=1)
        assert (report["error"]["kind"], report["refresh"]) == ("gap", "pending")
    assert (
        "cannot be cancelled"
        in inlet("refresh", "-", "--cancel", stdin=json.dumps(orders.task), status=1).stderr
    )
    inlet("watermark", "set", "-", "2", stdin=json.dumps(orders.task))
    assert ("refresh" not in orders(), orders.notes()) == (True, ["old"])


def test_a_refresh_that_cannot_succeed_is_cancelled(orders):
    orders()
    DeltaTable(orders.out).alter.set_table_properties({"delta.appendOnly": "true"})
    for verb in ("refresh", "run"):
        assert orders(verb, status=1)["refresh"] == "pending"
    assert [orders("refresh", "--cancel")["refresh"] for _ in range(2)] == ["cancelled", None]
    orders.shop.execute("insert into t values (4, 3, 'tied')")
    assert orders()["rows_written"] == 1


def test_a_gap_asks_for_a_refresh_no_more_often_than_allowed(orders):
    orders()
    DeltaTable(orders.out).delete()
    report = orders(refresh={"automatic_after_hours": 24})
    assert (report["refresh"], report["rows_written"]) == ("done", 3)
    assert "truncated" in report["warnings"][0]
    orders.shop.execute("insert into t values (4, 4, 'new')")
    orders()
    DeltaTable(orders.out).delete()
    assert orders(refresh={"automatic_after_hours": 24}, status=1)["error"]["kind"] == "gap"
    assert orders(refresh={"automatic_after_hours": 0})["rows_written"] == 4


def test_versions_are_thrown_away_only_on_request(orders):
    orders.task["write"]["mode"] = "scd2"
    orders()
    orders.shop.execute("update t set note = 'new', stamp = 4 where id = 1")
    orders()
    for mode in ("scd2", "upsert"):
        assert "--discard-history" in orders("refresh", write={"mode": mode}, status=1)["error"]["hint"]
    orders.task["read"]["column"] = "id"
    assert orders(refresh={"automatic_after_hours": 0}, status=1)["error"]["kind"] == "gap"
    assert len(delta_commits(orders.out)) == 2
    orders("refresh", "--discard-history")
    assert orders.notes() == ["new", "old", "old"]


def test_every_file_is_loaded_again(inlet):
    stream = Stream(inlet)
    options = ["cloudFiles.includeExistingFiles=false", "cloudFiles.maxFileAge=1 day"]
    stream.put("before.json", 1, modified=1e9)
    stream.put("there.json", 2)
    stream.load(*options)
    stream.put("gone.json", 3)
    stream.load(*options)
    (stream.folder / "gone.json").unlink()
    stream.load(*options, "cloudFiles.maxFilesPerTrigger=1", "--refresh")
    assert (stream.numbers(), stream.load(*options)["status"]) == ([1, 2], "unchanged")
    assert sorted(stream.states()) == ["before.json", "there.json"]


def test_rows_of_cleaned_files_are_thrown_away_only_on_request(inlet):
    stream = Stream(inlet)
    stream.put("a.json", 1)
    stream.load("cloudFiles.cleanSource=DELETE", "cloudFiles.cleanSource.retentionDuration=0 seconds")
    assert "--discard-history" in stream.load("--refresh", status=1)["error"]["hint"]
    assert "keeps its rows" in stream.load("--refresh", "--discard-history", status=1)["error"]["message"]
    stream.put("b.json", 2)
    assert (stream.load()["refresh"], stream.numbers()) == ("done", [2])


def test_a_running_load_meets_each_request_once(inlet):
    stream = Stream(inlet)
    stream.put("a.json", 1)
    stream.load()
    run = stream.start("--refresh", trigger="100ms")
    stream.wait_for(1)
    stream.put("b.json", 2)
    stream.wait_for(2)
    (stream.folder / "a.json").unlink()
    report = stream.load("--refresh")
    assert (report["status"], report["refresh"]) == ("unchanged", "pending")
    stream.wait_for(3)
    run.kill(signal.SIGTERM)
    assert [line.get("refresh") for line in stream.reports() if line["rows_written"]] == [
        "done",
        None,
        "done",
    ]
    assert stream.numbers() == [2]


def test_a_load_that_watches_an_idle_folder_finds_the_request(inlet):
    stream = Stream(inlet)
    stream.put("a.json", 1)
    stream.start()
    stream.wait_for(1)
    assert stream.load("--refresh")["refresh"] == "pending"
    stream.wait_for(2)
    assert stream.numbers() == [1]


def test_a_control_row_gets_the_new_watermark(inlet, orders):
    rows = ControlRows(SqliteFile(inlet.folder / "control.db"))
    options = (*rows.options, "--source", orders.shop.url, "--sink", "sink")
    rows.add("t", **delta_load("id", "1"))
    assert inlet("run", *options).json["rows_written"] == 2
    orders.shop.execute("delete from t where id = 3")
    rows.put_loading(rows.loading() | {START: "0"})
    assert inlet("refresh", *options, "--table", "t").json["rows_written"] == 2
    assert (rows.loading()[START], rows.loading()["inletCommit"][:2]) == ("2", "2/")
    orders.shop.execute("insert into t values (3, 3, 'new')")
    assert inlet("run", *options).json["rows_written"] == 1
    assert sorted(row["id"] for row in delta_rs_rows(inlet.folder / "sink/t")) == [1, 2, 3]


def share(orders, mode="append"):
    """A job of three tasks that have loaded one table, whose sources have changed since."""
    orders.task["write"] = {"mode": mode} | ({"keys": ["id"]} if mode == "upsert" else {})
    tasks = [orders.task | {"source": {"location": orders.shop.url, "table": name}} for name in "tuv"]
    orders.shop.execute("create table u as select id + 3 as id, stamp, note, 1 as extra from t")
    orders.shop.execute("create table v as select id + 6 as id, stamp, note from t")
    (orders.inlet.folder / "job").write_text("".join(map(json.dumps, tasks)))
    orders.inlet("run", "job")
    orders.shop.execute("".join(f"update {name} set note = 'new';" for name in "tuv"))


def test_an_unfinished_refresh_of_a_shared_table_needs_all_its_tasks(inlet, orders):
    share(orders, "upsert")
    orders.shop.execute("update v set stamp = null where id = 9")
    job = (inlet.folder / "job").read_text()
    inlet("refresh", "-", stdin=job.replace('"stamp"', '"stamp", "on_null": "fail"'), status=1)
    for table in "tu":
        assert "unfinished" in inlet("run", "job", "--table", table, status=1).stderr
    assert orders.notes() == ["old"] * 9
    inlet("run", "job")
    assert orders.notes() == ["new"] * 9
    assert {line["status"] for line in inlet("run", "job").lines} == {"unchanged"}


def test_full_appends_that_share_a_table_are_refreshed_together(inlet, orders):
    orders.task["read"] = {"method": "full"}
    share(orders)
    assert "take away" in inlet("refresh", "job", "--table", "u", status=1).stderr
    inlet("refresh", "job")
    assert orders.notes() == ["new"] * 9


@seeds(sample=2, full=40)
def test_a_shared_table_is_never_half_refreshed(inlet, orders, seed):
    chance = random.Random(seed)
    share(orders)
    started = time.monotonic()
    inlet("refresh", "job")
    seconds = time.monotonic() - started
    for note in "abcd":
        before = orders.notes()
        orders.shop.execute("".join(f"update {name} set note = '{note}';" for name in "tuv"))
        version = max(delta_commits(orders.out))
        run = inlet.start("refresh", "job")
        wait_until(lambda: (orders.out / f"_delta_log/{version + 1:020}.json").exists())  # noqa: B023
        time.sleep(chance.uniform(0, seconds))
        run.kill()
        assert orders.notes() in (before, [note] * 9)
        inlet("run", "job", env={"INLET_STATE": f"{note}.db"})
        assert orders.notes() == [note] * 9
