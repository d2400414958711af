"""For how long a source keeps its log for a stream's tables. PostgreSQL's slots show it."""

import pytest

from support.capture import Capture
from support.rows import assert_same_rows


@pytest.fixture
def capture(inlet, postgres):
    return Capture(inlet, postgres)


def write_elsewhere(capture):
    """Returns a place in the log that lies beyond all captured changes."""
    capture.sql("create table if not exists noise (n int)", "insert into noise values (1)")
    end = capture.log_end()
    capture.sql("insert into noise values (2)")
    return end


def test_an_idle_table_lets_the_log_go_without_a_commit(capture):
    capture.create("a")
    job = capture.plan()
    capture.run(job)
    end = write_elsewhere(capture)
    for _ in range(2):
        assert capture.run(job)["a"]["status"] == "unchanged"
        assert capture.slots()[0] >= end
    assert capture.commits("a") == 1


def test_a_run_of_some_tables_loses_nothing_for_the_others(capture):
    capture.create("a", "b")
    job = capture.plan()
    capture.run(job, "--table", "a")
    capture.run(job, "--table", "b")
    assert len(capture.slots()) == 1

    # The job says where the other table stands, so taking turns lets the log go.
    end = write_elsewhere(capture)
    for table in "ab":
        capture.sql("update a set v = v || '+'", "update b set v = v || '+'")
        assert list(capture.run(job, "--table", table)) == [table]
    assert capture.slots()[0] >= end

    capture.sql("delete from a where id = 1", "delete from b where id = 1")
    held = capture.slots()
    assert "tables that this run lacks" in capture.load("--table", "a")["a"]["warnings"][0]
    assert capture.slots() == held
    capture.run(job)
    capture.assert_equal("a", "b")

    capture.sql("delete from b where id = 2")
    capture.load("--table", "a", "--detach-after", "0")
    reports = capture.run(job, status=1)
    assert (reports["a"]["status"], reports["b"]["error"]["kind"]) == ("unchanged", "gap")
    capture.run(job, "--table", "b", command="refresh")
    capture.assert_equal("b")


def test_a_stopped_table_holds_the_log_until_it_is_detached(capture, shop):
    capture.create("a", "b")
    shop.execute("create table b (id integer primary key, v text check (v <> 'bad'))")
    tables = ("--table", "a", "--table", "b")
    capture.load(*tables, to=shop.url)
    capture.sql("update b set v = 'bad' where id = 1", "update a set v = 'x'")
    end = write_elsewhere(capture)
    for _ in range(2):
        assert capture.load(*tables, to=shop.url, status=1)["b"]["status"] == "failed"
        assert capture.slots()[0] < end
    assert_same_rows(shop.rows("select * from a"), capture.source.rows("select * from a"))

    # The limit counts from the first failure, and not from this run's.
    reports = capture.load(*tables, "--detach-after", "1ms", to=shop.url, status=1)
    assert "detached" in str(reports)
    assert capture.slots()[0] >= end
    assert capture.source.rows("select tablename from pg_publication_tables") == [{"tablename": "a"}]
    capture.sql("update b set v = 'good' where id = 1")
    assert capture.load(*tables, to=shop.url, status=1)["b"]["error"]["kind"] == "gap"


def test_a_release_takes_away_what_was_made_on_the_source(capture, inlet):
    capture.create("a", "b")
    job = capture.plan()
    capture.run(job)
    inlet("watermark", "reset", job, "--table", "b", "--release")
    assert capture.source.rows("select tablename from pg_publication_tables") == [{"tablename": "a"}]
    end = write_elsewhere(capture)
    assert capture.load("--table", "a")["a"]["warnings"] == []
    assert capture.slots()[0] >= end

    inlet("watermark", "reset", job, "--release")
    assert capture.slots() == capture.source.rows("select * from pg_publication") == []
    capture.assert_equal("a", "b")
    capture.sql("update a set v = 'x'")
    capture.run(job)
    capture.assert_equal("a", "b")


def test_a_lost_slot_is_a_gap_for_every_table_until_each_is_refreshed(capture):
    capture.create("a", "b")
    job = capture.plan()
    capture.run(job)
    capture.sql(
        "delete from b where id = 1",
        "select pg_drop_replication_slot(slot_name)"
        " from pg_replication_slots where database = current_database()",
    )
    assert {report["error"]["kind"] for report in capture.run(job, status=1).values()} == {"gap"}
    capture.run(job, "--table", "a", command="refresh")
    reports = capture.run(job, status=1)
    assert (reports["a"]["status"], reports["b"]["error"]["kind"]) == ("unchanged", "gap")
    capture.run(job, command="refresh")
    capture.assert_equal("a", "b")
