"""A refresh replaces the rows in one commit, and its request outlives the run that made it."""

import json
import random
import time

import pytest

from conformance.store import SqlStore
from support.environment import seeds
from support.sources import numbers


@pytest.fixture
def place(inlet, destination):
    """DEST and its options. A server is named by a connection, since a plan holds no password."""
    location, *options = destination.destination("t")
    inlet.env["INLET_CONNECTION_TO"] = location
    return ["@to" if isinstance(destination, SqlStore) else location, *options]


@pytest.fixture
def command(place, origin):
    origin.execute(f"insert into events select n, n, 'old' from {numbers(1, 3)}")
    return ["copy", origin.url, *place, "--table", "events", "--watermark", "stamp"]


def notes(destination):
    return sorted((row["id"], row["note"]) for row in destination.read("t") or [])


def test_a_failed_refresh_is_completed_by_the_next_run(inlet, destination, origin, command):
    inlet(*command)
    origin.execute("delete from events where id = 1; update events set note = 'new'")
    assert inlet(*command, "--refresh", "--where", "note > 1", status=1).json["refresh"] == "pending"
    assert notes(destination) == [(1, "old"), (2, "old"), (3, "old")]
    assert inlet(*command, env={"INLET_STATE": "elsewhere.db"}).json["refresh"] == "done"
    origin.execute("insert into events values (4, 3, 'tied')")
    assert inlet(*command).json["rows_written"] == 1
    assert notes(destination) == [(2, "new"), (3, "new"), (4, "tied")]
    if destination.empty("t"):
        assert "inlet refresh" in inlet(*command, status=1).json["error"]["hint"]
        assert inlet(*command, "--refresh").json["rows_written"] == 3
        assert inlet(*command).json["status"] == "unchanged"


@seeds(sample=1, full=20)
def test_a_killed_refresh_shows_all_old_rows_or_all_new_ones(inlet, destination, origin, command, seed):
    chance = random.Random(seed)
    inlet(*command)
    old = notes(destination)
    origin.execute(f"replace into events select n, n, 'new' from {numbers(1, 3000)}")
    origin.execute("create index by_stamp on events (stamp)")
    new = [(number, "new") for number in range(1, 3001)]
    inlet(*command, "--refresh", "--where", "missing", status=1)
    for attempt in range(4):
        run = inlet.start(*command, "--commit-rows", 500, *(["--refresh"] if attempt % 2 else []))
        time.sleep(chance.uniform(0, 0.12))
        run.kill()
        # Files are published one by one, which is all that a folder promises.
        assert "upsert" not in destination.modes or notes(destination) in (old, new)
    inlet(*command)
    assert notes(destination) == new
    assert "refresh" not in inlet(*command).json


def test_tasks_that_share_a_table_are_refreshed_together(
    inlet, destination, origin, command, place, tmp_path
):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.csv").write_text("id,note\n7,old\n")
    files = ["copy", "in", *place, "--new-files"]
    origin.execute("create table more as select id + 3 as id, stamp, note from events")
    more = [word if word != "events" else "more" for word in command]
    job = "".join(inlet(*each, "--plan").stdout for each in (command, files, more))
    inlet("run", "-", stdin=job)
    origin.execute("update events set note = 'new'; update more set note = 'new'")
    (tmp_path / "in/a.csv").write_text("id,note\n7,new\n")
    assert "in one run" in inlet(*command, "--refresh", status=1).json["error"]["hint"]
    if "upsert" not in destination.modes:
        assert "folder of files" in inlet("refresh", "-", stdin=job, status=1).stderr
        return
    reports = inlet("refresh", "-", stdin=job).lines
    assert [(each["refresh"], each["rows_written"]) for each in reports] == [("done", 7), *[("done", 0)] * 2]
    origin.execute("insert into more values (8, 3, 'new')")
    assert [each["rows_written"] for each in inlet("run", "-", stdin=job).lines] == [0, 0, 1]
    assert notes(destination) == [(number, "new") for number in range(1, 9)]


def test_filters_and_hard_deletes_remove_rows(inlet, destination, origin, command):
    if "upsert" not in destination.modes:
        pytest.skip("it takes no merges")
    task = inlet(*command, "--mode", "upsert", "--where", "note IS NOT NULL", "--plan").json
    task["read"]["key_sync_seconds"] = 0
    inlet("run", "-", stdin=json.dumps(task))
    origin.execute("delete from events where id = 1; update events set stamp = 4, note = null where id = 2")
    origin.execute("insert into events values (4, 4, 'new')")
    inlet("run", "-", stdin=json.dumps(task))
    assert notes(destination) == [(3, "old"), (4, "new")]
