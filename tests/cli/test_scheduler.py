"""Editing schedules, the process that runs them, and the retention of what they leave."""

import json
import os
import signal
import socket
import sqlite3
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from support.alerts import MailServer, Webhook
from support.control_sql import ControlRows
from support.copyjob import SOURCE_ID, activity, copy_job, lakehouse_table, save
from support.pipelines import Pipelines, cursor, spec, table
from support.rows import delta_rs_rows
from support.runner import Log, wait_until
from support.sources import SqliteFile

YEARLY = ["--cron", "0 0 0 1 1 ?"]
EVERY_SECOND = ["--cron", "* * * * * ?"]


class Scheduler:
    def __init__(self, inlet, *options):
        self._log = Log(inlet, f"log{time.monotonic_ns()}")
        self.running = self._log.start("scheduler", *options, cwd="/")
        self.wait("ready")

    def events(self, event, schedule=None) -> list[dict]:
        lines = self._log.lines()
        return [line for line in lines if line["event"] == event and schedule in (None, line.get("schedule"))]

    def wait(self, event, schedule=None, count=1) -> dict:
        try:
            wait_until(lambda: len(self.events(event, schedule)) >= count)
        except AssertionError:
            pytest.fail(f"no {event} of {schedule} in\n{self._log.path.read_text()[-3000:]}")
        return self.events(event, schedule)[count - 1]

    def stop(self) -> None:
        assert self.running.kill(signal.SIGTERM).status == -signal.SIGTERM
        assert self.events("ended")


@pytest.fixture(autouse=True)
def orders(inlet, shop):
    shop.execute("create table orders (id integer primary key); insert into orders values (1)")
    for name in ("shop", SOURCE_ID):
        inlet("connections", "add", name, shop.url)


def make_job(inlet, name, *activities):
    (inlet.folder / name).mkdir()
    save(copy_job(list(activities or [activity("orders")])), inlet.folder / name)
    return name


def move_back(inlet, days):
    """As if the schedules had been added so long ago."""
    SqliteFile(inlet.state).execute(f"update schedules set since = since - {days * 86_400_000_000}")


@contextmanager
def locked(database):
    """Whatever reads it waits."""
    with closing(sqlite3.connect(database.path)) as connection:
        connection.execute("begin exclusive")
        yield


def test_a_pipelines_schedules_are_added_changed_paused_and_removed(inlet):
    pipelines = Pipelines(inlet)
    trigger = {"cron": {"quartz_cron_schedule": "0 0 6 * * ?", "timezone_id": "Asia/Tokyo"}}
    identity = pipelines.create(spec(table("orders", **cursor("id")), trigger=trigger))

    def schedule(*args, **options):
        return pipelines("schedule", "shop", *args, **options)

    own = schedule("--after", "2030-01-01").json
    assert (own["name"], own["next"]) == ("trigger.cron", "2030-01-01T21:00:00Z")
    assert "in the pipeline's spec" in schedule("--every", "1h", status=1).stderr
    assert "part of the pipeline's spec" in schedule("--remove", status=1).stderr

    task = {
        "task_key": "t",
        "pipeline_task": {"pipeline_id": "elsewhere", "full_refresh": True},
        "max_retries": 7,
    }
    job = {
        "name": "weekly",
        "trigger": {"periodic": {"interval": 2, "unit": "WEEKS"}},
        "tasks": [task, {"task_key": "report", "notebook_task": {}}],
        "email_notifications": {"on_failure": ["ops@example.com"]},
        "webhook_notifications": {"on_success": [{"id": "chat"}]},
    }
    added = schedule("--json", {"job_id": 1, "settings": job})
    assert "'report' is skipped" in added.stderr
    weekly = added.json
    assert (weekly["times"], weekly["full_refresh"], weekly["max_retries"]) == ("every 2 weeks", True, 7)
    assert (
        abs(datetime.fromisoformat(weekly["next"]) - datetime.now(UTC) - timedelta(weeks=2)).total_seconds()
        < 60
    )
    again = schedule("--json", weekly)
    assert again.json == weekly
    assert "warning" not in again.stderr

    changed = schedule("--name", "weekly", "--on-failure", "webhook:pager", "--on-success", "none").json
    assert changed["webhook_notifications"] == {"on_failure": [{"id": "pager"}]}
    assert ("email_notifications" in changed, changed["next"]) == (False, weekly["next"])
    assert "several schedules" in schedule("--retries", "1", status=2).stderr
    assert (
        "S3CRET"
        not in schedule("--name", "weekly", "--on-start", "webhook:https://h/S3CRET", status=1).stderr
    )
    assert "no mail address" in schedule("--name", "weekly", "--on-start", "a@b\nBcc: c@d", status=1).stderr
    assert "'file_arrival'" in schedule("--json", {"trigger": {"file_arrival": {}}}, status=1).stderr
    assert [(line["status"], line["next"]) for line in schedule("--pause").lines] == [("paused", None)] * 2
    assert schedule("--name", "weekly", "--resume").json["status"] == "active"
    schedule("--name", "weekly", "--remove")
    assert [line["name"] for line in inlet("scheduler", "list").lines] == ["trigger.cron"]

    schedule("--name", "hourly", "--every", "1h")
    pipelines("delete", "shop")
    pipelines.create(spec(table("orders", **cursor("id")), id=identity))
    assert schedule().lines == []


def test_every_kind_of_job_runs_and_edits_need_no_restart(inlet, shop, tmp_path):
    scheduler = Scheduler(inlet, "--jobs", "2")
    assert "has a scheduler already" in inlet("scheduler", status=75).stderr

    pipelines = Pipelines(inlet)
    pipelines.create(
        spec(table("orders", **cursor("id")), trigger={"cron": {"quartz_cron_schedule": "* * * * * ?"}})
    )
    rows = ControlRows(SqliteFile(tmp_path / "control.db"))
    rows.add(
        "orders", {"folderPath": "{yyyy-MM-dd}T{hour}:{minute}", "fileName": "o.csv"}, TriggerName=["Often"]
    )
    rows.add("orders", "manual")
    inlet("scheduler", "add", "Often", *rows.options, "--source", "shop", "--sink", "out", "--every", "1s")
    schedules = tmp_path / make_job(inlet, "a job", activity("orders", watermark="id")) / ".schedules"
    schedules.write_text("{")
    inlet("scheduler", "add", "copy", "a job")
    assert ".schedules:1" in scheduler.wait("warning", "copy")["message"]
    soon = [(datetime.now(UTC) + timedelta(seconds=n)).strftime("%H:%M:%S") for n in range(30)]
    schedules.write_text(json.dumps({"schedules": [{"configuration": {"type": "Daily", "times": soon}}]}))

    window = scheduler.wait("succeeded", "Often")["scheduled"]
    assert (tmp_path / "out" / window[:16] / "o.csv").read_text().split() == ["id", "1"]
    assert not (tmp_path / "out/manual").exists()
    inlet("scheduler", "remove", "Often")
    scheduler.wait("succeeded", "copy")
    assert delta_rs_rows(lakehouse_table(inlet, "orders")) == [{"id": 1}]
    scheduler.wait("succeeded", "shop/trigger.cron")
    assert pipelines("list-updates", "shop").json["updates"][-1]["cause"] == "JOB_TASK"
    assert scheduler.wait("task", "shop/trigger.cron")["rows_written"] == 1
    scheduler.wait("removed", "Often")
    scheduler.stop()
    assert {line["last_run"]["status"] for line in inlet("scheduler", "list").lines} == {"succeeded"}


def test_missed_times_make_one_run_which_overlaps_nothing_and_outlasts_a_restart(inlet, shop):
    inlet("scheduler", "add", "first", make_job(inlet, "one"), *YEARLY)
    with locked(shop):
        by_hand = inlet.start("run", "one/copyjob-content.json")
        wait_until(lambda: inlet("runs", "list").lines)
        move_back(inlet, 1200)
        scheduler = Scheduler(inlet, "--jobs", "1")
        assert scheduler.wait("waiting", "first")["reason"] == "the job is running"
        by_hand.kill()
        started = scheduler.wait("started", "first")
        assert started["missed_since"] < started["scheduled"] == f"{datetime.now(UTC).year}-01-01T00:00:00Z"
        wait_until(lambda: len(inlet("runs", "list").lines) == 2)
        assert "the scheduler is running this job" in inlet("run", "one", status=75).stderr

        other = make_job(inlet, "two", activity("other"))
        inlet("scheduler", "add", "second", other, *EVERY_SECOND, "--timeout", "1s")
        assert scheduler.wait("waiting", "second")["reason"] == "the limit on jobs is reached"
        scheduler.stop()
        assert scheduler.events("interrupted", "first")
        with pytest.raises(ProcessLookupError):
            os.kill(started["pid"], 0)

        scheduler = Scheduler(inlet)
        assert scheduler.wait("failed", "second")["error"]["kind"] == "timeout"
        inlet("scheduler", "set", "second", "--pause")
    assert scheduler.wait("succeeded", "first")["scheduled"] == started["scheduled"]
    scheduler.stop()
    assert delta_rs_rows(lakehouse_table(inlet, "orders")) == [{"id": 1}]

    # As after a clock that was a year ahead.
    inlet("scheduler", "set", "second", "--resume")
    move_back(inlet, -365)
    scheduler = Scheduler(inlet)
    assert "the clock was set back" in scheduler.wait("warning", "second")["message"]
    scheduler.wait("started", "second")
    scheduler.stop()
    assert not scheduler.events("started", "first")


def test_passing_faults_are_retried_and_failures_are_told(inlet, shop, tmp_path):
    other = SqliteFile(tmp_path / "other.db")
    other.execute("create table t (id int); insert into t values (1)")
    lines = [
        inlet("copy", url, name, "--table", source, "--mode", "append", "--plan").stdout
        for url, name, source in [(shop.url, "a", "orders"), (other.url, "b", "t")]
    ]
    (tmp_path / "tasks.jsonl").write_text("".join(lines))
    told = [*YEARLY, "--retry-wait", "0", "--on-failure", "ops@example.com", "--on-failure", "webhook:chat"]
    inlet("scheduler", "add", "killed", "tasks.jsonl", "--jobs", "2", *told, "--on-success", "webhook:chat")
    inlet("scheduler", "add", "wrong", make_job(inlet, "wrong", activity("absent")), *told)
    rows = ControlRows(SqliteFile(tmp_path / "control.db"))
    rows.add("orders", "c", TriggerName=["down"])
    inlet("connections", "add", "ops", f"sqlite:{tmp_path}/control.db")
    control = [*rows.options, "--source", "shop", "--sink", "out"]
    control[control.index("--control") + 1] = "@ops"
    inlet("scheduler", "add", "down", *control, *told, "--retries", "2")
    move_back(inlet, 400)

    with closing(MailServer()) as server, closing(Webhook()) as hook, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        inlet("connections", "add", "ops", f"postgres://me:pw@127.0.0.1:{closed.getsockname()[1]}/ops")
        inlet.env |= {"INLET_CONNECTION_SMTP": server.url, "INLET_CONNECTION_CHAT": hook.connection}
        with locked(other):
            scheduler = Scheduler(inlet)
            assert scheduler.wait("task", "killed")["rows_written"] == 1
            os.kill(scheduler.wait("started", "killed")["pid"], signal.SIGKILL)
        assert "signal 9" in scheduler.wait("retrying", "killed")["error"]["message"]
        scheduler.wait("succeeded", "killed")
        assert delta_rs_rows(tmp_path / "a") == delta_rs_rows(tmp_path / "b") == [{"id": 1}]
        assert scheduler.wait("failed", "wrong")["attempts"] == 1
        assert scheduler.wait("failed", "down")["attempts"] == 3
        assert [line["wait_seconds"] for line in scheduler.events("retrying", "down")] == [0.1, 0.2]
        scheduler.stop()
        assert sorted(mail["Subject"] for _, mail in server.take()) == [
            "[inlet] down failed",
            "[inlet] wrong failed",
        ]
        posts = {body["name"]: body for body in hook.take()}
    assert (posts["killed"]["event"], posts["down"]["error"]["kind"]) == ("on_success", "connection")
    assert "absent" in posts["wrong"]["failed_tasks"][0]


def test_a_continuous_pipeline_is_kept_running_until_it_is_paused(inlet, shop):
    pipelines = Pipelines(inlet)
    pipelines.create(spec(table("orders", **cursor("id")), continuous=True))
    pipelines("schedule", "shop", "--continuous", "--retry-wait", "0")
    scheduler = Scheduler(inlet)
    scheduler.wait("task")
    os.kill(scheduler.wait("started")["pid"], signal.SIGKILL)
    scheduler.wait("started", count=2)
    shop.execute("insert into orders values (2)")
    wait_until(lambda: len(delta_rs_rows(inlet.lake / "main/bronze/orders")) == 2)
    pipelines("stop", "shop")
    scheduler.wait("started", count=3)
    pipelines("schedule", "shop", "--pause")
    scheduler.wait("stopped", count=2)
    assert pipelines("get", "shop").json["state"] == "IDLE"
    scheduler.stop()
    assert not scheduler.events("failed")


def test_old_history_goes_but_not_what_a_run_needs_to_resume(inlet, shop):
    state = SqliteFile(inlet.state)
    pipelines = Pipelines(inlet)
    pipelines.create(spec(table("orders", **cursor("id"))))
    for _ in range(2):
        inlet("run", "shop")
    state.execute("""
        insert into runs values (100, 'interrupted', 'job', 1, '2020-01-01T00:00:00Z', null, null);
        insert into open_loads values ('task', 'interrupted', 100);
        update runs set started = '2020-01-01T00:00:00Z', ended = '2020-01-01T00:00:01Z'
            where ended is not null;
        update pipeline_updates set ended = '2020-01-01T00:00:01Z';
        update pipeline_events set created = '2020-01-01T00:00:01Z'""")

    def run_when_pruning_is_due():
        state.execute("update settings set value = 0 where name = 'next_pruning'")
        inlet("run", "job")
        return [line["status"] for line in inlet("runs", "list").lines]

    assert inlet("runs", "retention").json["retention"] == "90 days"
    inlet("run", make_job(inlet, "job"))
    assert len(inlet("runs", "list").lines) == 4
    inlet("runs", "retention", "forever")
    assert len(run_when_pruning_is_due()) == 5
    state.execute("delete from settings where name = 'retention'")
    assert run_when_pruning_is_due() == ["succeeded"] * 3 + ["interrupted"]
    assert state.rows("select count(*) n from reports") == [{"n": 3}]
    assert len(pipelines("list-updates", "shop").json["updates"]) == 1
    assert pipelines.events() == []

    state.execute("update runs set ended = '2020-01-01T00:00:01Z' where ended is not null")
    assert inlet("runs", "retention", "30d").json == {"retention": "30 days", "seconds": 30 * 86400}
    assert [line["id"] for line in inlet("runs", "list").lines] == ["interrupted"]
    assert "no retention" in inlet("runs", "retention", "soon", status=2).stderr
