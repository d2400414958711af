"""Change tracking and change data capture, and the traps of each."""

from datetime import timedelta

import pytest
from deltalake import DeltaTable

from support.capture import Capture
from support.rows import assert_same_rows
from support.verify import keys_named

METHODS = ["tracking", "tracking without snapshots", "capture"]


class Changes(Capture):
    def follow(self, method, *tables):
        self.create(*tables)
        for table in tables:
            if method == "capture":
                self.source.capture(table)
            else:
                self.source.track(table, snapshots=method == "tracking")

    def clean_up(self, method, table):
        """As the server's own jobs do when all that they keep is older than the retention."""
        assert self.source.double
        if method != "capture":
            return self.sql(f"EXEC sys.sp_flush_CT_internal_table_on_demand '{table}'")
        return self.sql(
            "DECLARE @mark binary(10) = sys.fn_cdc_get_max_lsn();"
            f"EXEC sys.sp_cdc_cleanup_change_table @capture_instance = 'dbo_{table}', @low_water_mark = @mark"
        )

    def gap(self, table):
        error = self.load(status=1)[table]["error"]
        assert error["kind"] == "gap", error
        return error["message"]

    def refresh(self, table):
        self.run(self.plan(), "--table", table, command="refresh")


@pytest.fixture
def changes(inlet, sqlserver):
    return Changes(inlet, sqlserver)


@pytest.mark.parametrize("location", ["url", "odbc_url"])
def test_one_stream_follows_tables_of_both_kinds(changes, inlet, sqlserver, location):
    inlet("connections", "remove", "db")
    inlet("connections", "add", "db", getattr(sqlserver, location))
    changes.follow("tracking", "a")
    changes.follow("capture", "b")
    changes.load()
    for table in "ab":
        changes.sql(
            f"UPDATE {table} SET id = id + 1",
            f"INSERT INTO {table} VALUES (9, 'brief'); DELETE FROM {table} WHERE id IN (4, 9)",
            f"INSERT INTO {table} VALUES (1, 'back'); UPDATE {table} SET v = N'é' WHERE id = 2",
        )
    changes.load()
    changes.assert_equal("a", "b")
    assert {report["status"] for report in changes.load().values()} == {"unchanged"}


@pytest.mark.parametrize("method", METHODS)
def test_an_idle_table_outlasts_the_retention_and_lost_changes_are_a_gap(changes, method):
    changes.follow(method, "idle", "busy")
    changes.load()
    for number in range(2):
        changes.sql(f"UPDATE busy SET v = '{number}'")
        assert changes.load()["idle"]["status"] == "unchanged"
        changes.clean_up(method, "idle")
    assert changes.commits("idle") == 1
    changes.sql("UPDATE idle SET v = 'lost' WHERE id = 1", "UPDATE busy SET v = 'later'")
    changes.clean_up(method, "idle")
    changes.sql("UPDATE idle SET v = 'kept' WHERE id = 2")
    assert "cleaned away" in changes.gap("idle")
    changes.assert_equal("busy")
    changes.refresh("idle")
    changes.assert_equal("idle")


@pytest.mark.parametrize("method", METHODS)
def test_verify_tells_pending_changes_from_damage(changes, method):
    changes.follow(method, "a")
    plan = changes.plan()
    changes.run(plan)
    changes.sql("UPDATE a SET v = 'new' WHERE id = 1", "DELETE FROM a WHERE id = 2")
    changes.sql("INSERT INTO a VALUES (4, 'v4')")
    assert changes.run(plan, command="verify")["a"]["pending"] == 3
    DeltaTable(changes.out / "a").delete("id = 3")
    assert keys_named(changes.run(plan, "--repair", command="verify")["a"]) == {"missing": [3]}
    assert_same_rows(changes.rows("a"), [{"id": key, "v": f"v{key}"} for key in (1, 2, 3)])
    changes.run(plan)
    changes.assert_equal("a")


def test_what_tracking_does_not_tell_is_a_gap(changes):
    cases = {
        "TRUNCATE TABLE {0}": "truncated",
        "ALTER TABLE {0} DISABLE CHANGE_TRACKING": "no longer has change tracking",
        "ALTER TABLE {0} ADD n int NOT NULL DEFAULT 7": "added with values",
        "ALTER TABLE {0} ADD n int NOT NULL CONSTRAINT d DEFAULT 7;"
        " ALTER TABLE {0} DROP CONSTRAINT d": "added with values",
        "ALTER TABLE {0} ALTER COLUMN v char(40)": "changed from varchar(40)",
        "EXEC sp_rename '{0}.v', 'w', 'COLUMN'": "renamed from 'v'",
        "ALTER TABLE {0} DROP COLUMN v; ALTER TABLE {0} ADD v int": "dropped and added again",
        "DROP TABLE {0}; CREATE TABLE {0} (id int PRIMARY KEY)": "dropped and created again",
    }
    tables = [f"t{number}" for number in range(len(cases))]
    changes.follow("tracking", "fine", *tables)
    changes.load()
    changes.sql(
        "ALTER TABLE fine ADD n int",
        "ALTER TABLE fine ALTER COLUMN v varchar(50)",
        "UPDATE fine SET n = 1 WHERE id = 1",
    )
    changes.sql(*(statement.format(table) for statement, table in zip(cases, tables, strict=True)))
    reports = changes.load(status=1)
    for table, expected in zip(tables, cases.values(), strict=True):
        assert (reports[table]["error"]["kind"], expected in reports[table]["error"]["message"]) == (
            "gap",
            True,
        ), reports[table]
    changes.assert_equal("fine")


def test_a_dropped_column_s_name_is_remembered_from_run_to_run(changes):
    changes.follow("tracking", "t")
    changes.load()
    changes.sql("ALTER TABLE t DROP COLUMN v", "INSERT INTO t VALUES (4)")
    changes.load()
    changes.sql("ALTER TABLE t ADD v varchar(40)", "INSERT INTO t VALUES (5, 'new')")
    assert "dropped and added again" in changes.gap("t")


def test_an_excluded_column_may_change(changes):
    changes.follow("tracking", "t")
    options = ("--exclude-column", "v", "--exclude-column", "n")
    changes.load(*options)
    changes.sql(
        "ALTER TABLE t ALTER COLUMN v nchar(9)",
        "ALTER TABLE t ADD n int NOT NULL DEFAULT 7",
        "DELETE FROM t WHERE id = 1",
    )
    changes.load(*options)
    assert_same_rows(changes.rows("t"), [{"id": 2}, {"id": 3}])


def test_a_tracked_table_goes_on_while_capture_starts_afresh(changes, sqlserver):
    assert sqlserver.double
    changes.follow("capture", "other")
    changes.follow("tracking", "t")
    changes.load("--table", "t")
    # As after sp_cdc_disable_db and sp_cdc_enable_db: no highest LSN, and no job to wait for.
    changes.sql(
        "EXEC sys.sp_cdc_disable_table @source_schema = 'dbo', @source_name = 'other',"
        " @capture_instance = 'all'",
        "DELETE FROM cdc.lsn_time_mapping; EXEC sys.sp_cdc_stop_job",
        "UPDATE t SET v = 'later'",
    )
    assert [changes.load("--table", "t")["t"]["rows_read"] for _ in range(2)] == [3, 0]


@pytest.mark.parametrize("method", ["tracking", "capture"])
def test_a_restored_database_is_a_gap_even_once_it_has_moved_on(changes, sqlserver, tmp_path, method):
    database = sqlserver.double.instance.databases[sqlserver.name]
    changes.follow(method, "t")
    database.back_up(tmp_path / "backup")
    changes.sql("UPDATE t SET v = 'undone'")
    changes.load()
    database.restore(tmp_path / "backup")
    changes.sql("DELETE FROM t WHERE id = 1", "DELETE FROM t WHERE id = 2")
    assert "restored" in changes.gap("t")
    changes.refresh("t")
    changes.sql("INSERT INTO t VALUES (7, 'after')")
    changes.load()
    changes.assert_equal("t")


def test_capture_keeps_every_version_under_a_key_of_the_user_s(changes, sqlserver):
    changes.sql(
        "CREATE TABLE t (code int, v nvarchar(max), twice AS code * 2)", "INSERT INTO t VALUES (1, 'a')"
    )
    sqlserver.capture("t")
    options = ("--mode", "scd2", "--key", "code")
    assert "'twice' is left out" in changes.load(*options)["t"]["warnings"][0]
    changes.sql("UPDATE t SET v = 'b'", "UPDATE t SET v = 'c'", "UPDATE t SET code = 2")
    changes.load(*options)
    rows = sorted(changes.rows("t"), key=lambda row: row["__START_AT"])
    assert [(row["code"], row["v"]) for row in rows] == [(1, "a"), (1, "b"), (1, "c"), (2, "c")]
    assert [row["__END_AT"] for row in rows] == [*(row["__START_AT"] for row in rows[1:]), None]


def test_a_second_capture_instance_brings_a_new_column(changes, sqlserver):
    disable = (
        "EXEC sys.sp_cdc_disable_table @source_schema = 'dbo', @source_name = 't', @capture_instance = '{}'"
    )
    changes.follow("capture", "t")
    changes.load()
    changes.sql("ALTER TABLE t ADD n int", "UPDATE t SET v = 'first' WHERE id = 1")
    warnings = " ".join(changes.load()["t"]["warnings"])
    assert "ALTER TABLE t ADD n int" in warnings
    assert "add a second instance" in warnings
    changes.sql("UPDATE t SET v = 'older' WHERE id = 2")
    sqlserver.capture("t", instance="second")
    changes.sql("UPDATE t SET n = 3 WHERE id = 3")
    assert changes.load()["t"]["rows_read"] == 2
    changes.sql(disable.format("dbo_t"), "DELETE FROM t WHERE id = 1")
    changes.load()
    changes.assert_equal("t")
    changes.sql(disable.format("second"), "DELETE FROM t WHERE id = 2")
    sqlserver.capture("t", instance="second")
    assert "dropped with their capture instance" in changes.gap("t")


def test_a_job_that_lags_is_waited_for_and_one_that_has_stopped_is_reported(changes, sqlserver, monkeypatch):
    instance = sqlserver.double.instance
    changes.follow("capture", "captured")
    changes.follow("tracking", "tracked")
    changes.load()
    changes.sql(
        "EXEC sys.sp_cdc_change_job @job_type = 'capture', @pollinginterval = 1",
        "DELETE FROM captured WHERE id = 1",
    )
    changes.load()
    changes.assert_equal("captured")
    changes.sql(
        "EXEC sys.sp_cdc_stop_job", "DELETE FROM captured WHERE id = 2", "DELETE FROM tracked WHERE id = 2"
    )
    monkeypatch.setattr(instance, "clock_shift", timedelta(minutes=20))
    error = changes.load(status=1)["captured"]["error"]
    assert (error["kind"], "sp_cdc_start_job" in error["hint"]) == ("source", True)
    changes.assert_equal("tracked")
    changes.sql(
        "EXEC sys.sp_cdc_change_job @job_type = 'capture', @pollinginterval = 0; EXEC sys.sp_cdc_start_job"
    )
    changes.load()
    changes.assert_equal("captured")


def test_a_job_that_only_fails_has_stopped(changes, sqlserver, monkeypatch):
    instance = sqlserver.double.instance
    changes.follow("capture", "t")
    changes.load()
    instance.databases[sqlserver.name].fails_to_capture = True
    monkeypatch.setattr(instance, "clock_shift", timedelta(minutes=20))
    assert "dm_cdc_errors" in changes.load(status=1)["t"]["error"]["hint"]


def test_a_job_that_never_ran_has_stopped(changes, sqlserver, monkeypatch):
    instance = sqlserver.double.instance
    changes.create("t")
    changes.sql(
        "EXEC sys.sp_cdc_stop_job; EXEC sys.sp_cdc_enable_db",
        "EXEC sys.sp_cdc_enable_table @source_schema = 'dbo', @source_name = 't', @role_name = NULL",
    )
    monkeypatch.setattr(instance, "clock_shift", timedelta(minutes=20))
    assert "SQL Server Agent" in changes.load(status=1)["t"]["error"]["hint"]


def test_a_name_is_not_taken_for_a_switch_of_partitions(changes):
    changes.follow("capture", "t")
    changes.load()
    changes.sql("ALTER TABLE t ADD SwitchToken int", "DELETE FROM t WHERE id = 1")
    assert changes.load()["t"]["rows_read"] == 1


def test_a_default_that_was_not_captured_is_reported(changes, sqlserver):
    assert sqlserver.double
    changes.sql(
        "CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL DEFAULT 7)", "INSERT INTO t VALUES (1, 7)"
    )
    sqlserver.capture("t")
    changes.load()
    # As the server captures a row that is older than its column.
    changes.sql("UPDATE t SET n = n", "UPDATE cdc.dbo_t_CT SET n = NULL")
    assert "'n' was captured as NULL" in changes.load()["t"]["warnings"][0]


def test_the_check_prints_what_to_run_and_changes_nothing(changes, inlet, sqlserver):
    changes.create("keyed")
    changes.sql("CREATE TABLE keyless (id int)")
    reader = sqlserver.create_user()
    changes.sql(f"GRANT SELECT ON SCHEMA::dbo TO {reader.user}")
    commands = {
        table: ["copy", reader.url, table, "--cdc", "--table", table, "--key", "id"]
        for table in ["keyed", "keyless"]
    }
    state = (
        "SELECT is_cdc_enabled, CHANGE_TRACKING_CURRENT_VERSION() AS version FROM sys.databases WHERE"
        " name = DB_NAME()"
    )
    for command in commands.values():
        # First the feature is missing, and then the right to read it.
        for _ in range(2):
            before = sqlserver.rows(state)
            hint = inlet(*command, status=1).json["error"]["hint"]
            assert sqlserver.rows(state) == before
            changes.sql(
                *filter(str.strip, hint.removeprefix("have an administrator run: ").split("\n")[0].split(";"))
            )
        assert inlet(*command).json["status"] == "loaded"
    assert (
        inlet(*commands["keyed"][:2], "log", "--cdc", "--table", "keyed", "--mode", "append", status=1).json[
            "error"
        ]["kind"]
        == "unsupported"
    )


def test_a_continuous_run_outlasts_a_failover_and_loads_sql_server(changes, inlet, sqlserver):
    changes.follow("capture", "t")
    run = changes.start(changes.plan())
    changes.wait_until_equal("t")
    sqlserver.double.disconnect()
    changes.sql("UPDATE t SET v = 'after'")
    changes.wait_until_equal("t")
    run.kill()
    command = ["copy", "@db", "@db", "--cdc", "--table", "t", "--to-table", "history", "--mode", "scd2"]
    inlet(*command)
    changes.sql("UPDATE t SET v = 'last' WHERE id = 1", "DELETE FROM t WHERE id = 2")
    inlet(*command)
    assert_same_rows(
        sqlserver.rows("SELECT id, v FROM history WHERE __END_AT IS NULL"), sqlserver.rows("SELECT * FROM t")
    )
    assert sqlserver.rows("SELECT COUNT(*) AS n FROM history") == [{"n": 4}]
