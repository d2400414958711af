"""A client that is not FreeTDS confirms what the double sends. On a real server, these confirm the double."""

import pytds
import pytest

from support.sqlserver_values import SENT, column_name, create_table


def test_each_type_is_sent_as_the_protocol_has_it(sqlserver):
    rows = create_table(sqlserver, "t", SENT)
    assert sqlserver.rows("SELECT * FROM t ORDER BY id") == rows
    # A column that takes no NULL has another form.
    firsts = {kind: next(iter(values.items())) for kind, values in SENT.items()}
    columns = ", ".join(f"[{column_name(kind)}] {kind} NOT NULL" for kind in firsts)
    constants = ", ".join(constant for constant, _ in firsts.values())
    sqlserver.execute(f"CREATE TABLE fixed ({columns}); INSERT INTO fixed VALUES ({constants})")
    assert sqlserver.rows("SELECT * FROM fixed") == [
        {column_name(kind): value for kind, (_, value) in firsts.items()}
    ]


def test_wrong_statements_have_the_server_s_errors(sqlserver):
    sqlserver.execute(
        "CREATE TABLE t (id int IDENTITY PRIMARY KEY, name varchar(2) NOT NULL, twice AS id * 2)"
    )
    sqlserver.capture("t")
    lsns = "sys.fn_cdc_get_min_lsn('unknown'), sys.fn_cdc_get_max_lsn()"
    for statement, number in {
        "SELECT * FROM t LIMIT 5": 102,
        "SELECT id = 1 AS a FROM t": 102,
        "SELECT * FROM t WHERE id": 4145,
        "SELECT * FROM (SELECT * FROM t ORDER BY id) AS q": 1033,
        "SELECT * FROM (SELECT id + 1 FROM t) AS q": 8155,
        "SELECT * FROM absent": 208,
        "SELECT absent FROM t": 207,
        "INSERT INTO t (id, name) VALUES (1, 'a')": 544,
        "INSERT INTO t (name) VALUES (NULL)": 515,
        "INSERT INTO t (name, twice) VALUES ('a', 1)": 271,
        "INSERT INTO t (name) VALUES " + ", ".join(["('a')"] * 1001): 10738,
        "TRUNCATE TABLE t": 4711,
        f"SELECT * FROM cdc.fn_cdc_get_all_changes_dbo_t({lsns}, 'all')": 313,
    }.items():
        with pytest.raises(pytds.Error) as raised:
            sqlserver.execute(statement)
        assert raised.value.number in ((102, 156) if number == 102 else (number,)), statement


def test_a_stale_version_answers_incompletely(sqlserver):
    assert sqlserver.double
    sqlserver.execute("CREATE TABLE t (id int PRIMARY KEY, n int)")
    sqlserver.track("t")
    sqlserver.execute("INSERT INTO t VALUES (1, 1), (2, 1); UPDATE t SET n = 2; DELETE FROM t WHERE id = 2")
    changes = "SELECT id, SYS_CHANGE_OPERATION AS kind FROM CHANGETABLE(CHANGES t, 0) AS c ORDER BY id"
    assert sqlserver.rows(changes) == [{"id": 1, "kind": "I"}, {"id": 2, "kind": "D"}]
    sqlserver.execute("EXEC sys.sp_flush_CT_internal_table_on_demand 't'; INSERT INTO t VALUES (3, 1)")
    assert sqlserver.rows(changes) == [{"id": 3, "kind": "I"}]
