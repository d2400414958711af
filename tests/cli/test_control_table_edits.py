"""The control tables in each place that can hold them, and the commands that edit their rows."""

import json
import stat

import pytest

from support.control_rows import Control, delta_load, row
from support.rows import json_lines

AWKWARD = 'it\'s "Å" 😀 \\ ? $1 `x`; --\r\n'


@pytest.fixture
def control(inlet):
    return Control(inlet)


@pytest.fixture(params=["state", "shop", "postgres", "mariadb", "mysql"])
def anywhere(request, inlet):
    return Control(inlet, None if request.param == "state" else request.getfixturevalue(request.param))


def test_rows_and_extras_survive_every_command_and_plain_sql(anywhere):
    control = anywhere
    extras = {
        "Owner's ?": AWKWARD,
        "Weight": 3,
        "Share": 0.5,
        "Audited": True,
        "Notes": {"a": [1]},
        "Spare": None,
    }
    first = row("a", DataLoadingBehaviorSettings=delta_load("id", "5") | {"mine": AWKWARD}, **extras)
    second = row(AWKWARD, Id=40, SourceConnectionSettingsName="", **extras)
    connection = {"Name": "LS", "ConnectionSettings": {"ServerName": AWKWARD}, "Region": "west"}
    assert [line.get("id") for line in control.load([second, first, connection]).lines] == [40, 41, None]
    assert control("export").lines == [second, first | {"Id": 41}, connection]

    control.database.execute(
        "UPDATE MainControlTable SET CopyEnabled = 0, TaskId = 7 WHERE Id = 41;"
        "INSERT INTO MainControlTable (SourceObjectSettings) VALUES ('not JSON')"
    )
    control("set", 41, "--start", "9")
    first |= {"Id": 41, "CopyEnabled": 0, "TaskId": 7}
    first["DataLoadingBehaviorSettings"]["watermarkColumnStartValue"] = "9"
    broken = {"Id": 42, "SourceObjectSettings": "not JSON"} | dict.fromkeys(extras)
    exported = control("export")
    assert exported.lines == [second, first, broken, connection]

    assert control("import", "-", stdin=exported.stdout).lines == []
    assert len(control("remove", "--all").lines) == 3
    control("import", "-", stdin=exported.stdout)
    assert control("export").stdout == exported.stdout


def test_tables_take_any_names(anywhere, request):
    control = anywhere
    schema = "meta." if request.node.callspec.id == "postgres" else ""
    control.options += ["--control-table", f'{schema}"My.Jobs; --"', "--connection-table", f"{schema}[Links]"]
    error = control("list", status=1).stderr
    assert "has no control table" in error and "inlet control-table init" in error
    assert getattr(control.database, "password", "\0") not in error
    control("init")
    control("add", "--table", "a")
    control("add", "--connection", "LS", "ServerName=db")
    mark = "`" if request.node.callspec.id in {"mariadb", "mysql"} else '"'
    for table in ["My.Jobs; --", "Links"]:
        assert len(control.database.rows(f"select * from {schema}{mark}{table}{mark}")) == 1


OWN_TABLES = {
    "postgres": 'create table "MainControlTable" ("CopyEnabled" boolean,'
    ' "ID" int generated always as identity,'
    ' "SourceObjectSettings" jsonb, sinkobjectsettings json, "DataLoadingBehaviorSettings" jsonb,'
    " team text not null default 'etl', twice int generated always as (\"ID\" * 2) stored)",
    "any_mysql": "create table MainControlTable (CopyEnabled bit(1), ID int not null,"
    " SourceObjectSettings json, sinkobjectsettings text, DataLoadingBehaviorSettings text charset latin1,"
    " team varchar(9) not null default 'etl', twice int generated always as (ID * 2) stored)",
    "shop": "create table maincontroltable (CopyEnabled boolean, ID, SourceObjectSettings,"
    " sinkobjectsettings,"
    " DataLoadingBehaviorSettings json, team not null default 'etl', twice int generated always as (ID * 2))",
}


@pytest.mark.parametrize("kind", ["postgres", "mariadb", "mysql", "shop"])
def test_a_table_that_the_user_made_is_edited_and_run(inlet, request, tmp_path, kind):
    database = request.getfixturevalue(kind)
    database.execute(OWN_TABLES.get(kind, OWN_TABLES["any_mysql"]))
    database.execute("create table t (id int primary key); insert into t values (1), (2)")
    control = Control(inlet, database)
    control("add", "--table", "t", "--watermark", "id", "--disable", "DataLoadingBehaviorSettings.by=Åsa")
    assert control.rows()[0]["CopyEnabled"] == 0
    control("set", 1, "--enable")
    inlet("run", "--control-table", *control.options, "--source", database.url, "--sink", tmp_path / "out")
    [saved] = control.rows()
    assert (saved["Id"], saved["CopyEnabled"], saved["team"], saved["twice"]) == (1, 1, "etl", 2)
    assert saved["DataLoadingBehaviorSettings"]["watermarkColumnStartValue"] == "2"
    assert saved["DataLoadingBehaviorSettings"]["by"] == "Åsa"


def test_a_refusal_by_the_database_saves_no_row(anywhere):
    control = anywhere
    control.load([row("a")])
    control.database.execute("create unique index one_each on MainControlTable (TaskId)")
    control.load([row("b", TaskId=1), row("c", Id=9, TaskId=2), row("d", TaskId=1)], status=1)
    assert control.sources() == ["a"]


def test_commands_at_once_lose_no_edit(anywhere):
    control = anywhere
    control.load([row("a")])
    changes = [["set", 1, f"DataLoadingBehaviorSettings.key{i}={i}"] for i in range(6)]
    for run in [control.inlet.start("control-table", *change, *control.options) for change in changes]:
        run.wait()
    assert len(control.rows()[0]["DataLoadingBehaviorSettings"]) == 7


def test_many_rows_keep_their_order(inlet, postgres):
    control = Control(inlet, postgres)
    names = [f"t{i}" for i in range(2500)]
    assert [line["id"] for line in control.load(map(row, names)).lines] == list(range(1, 2501))
    assert control.sources() == names


def test_the_state_file_is_private_and_keeps_its_own_tables(control, inlet):
    control("list", status=1)
    assert not inlet.state.exists()
    control("init")
    assert stat.S_IMODE(inlet.state.stat().st_mode) == 0o600
    assert "has no column" in control("init", "--control-table", "runs", status=1).stderr
    assert "has no column" in control("init", "--connection-table", "connections", status=1).stderr
    assert "sqlite:PATH" in control("init", "--control", "meta.db", status=2).stderr


def test_add_makes_rows_from_options_and_from_json(control):
    control(
        *["add", "--table", "sales.orders", "--to-path", "raw/orders.csv", "--watermark", "at"],
        "--start",
        "7",
    )
    control(
        "add", "--query", "select 1", "--to-table", "one", "--key", "a", "--key", "b", "--trigger", "Hourly"
    )
    given = [
        {"sourceobjectsettings": {"table": name}, "SinkObjectSettings": {"table": name}} for name in "xy"
    ]
    control("add", "--task-id", 4, stdin=json.dumps(given, indent=2))
    files, query, *others = control.rows()
    assert files["SourceObjectSettings"] == {"schema": "sales", "table": "orders"}
    assert files["SinkObjectSettings"] == {"folderPath": "raw", "fileName": "orders.csv"}
    assert files["DataLoadingBehaviorSettings"] == delta_load("at", "7")
    assert query["CopySourceSettings"] == {"sqlReaderQuery": "select 1"}
    assert query["CopySinkSettings"] == {"writeBehavior": "upsert", "upsertSettings": {"keys": ["a", "b"]}}
    assert query["TriggerName"] == ["Hourly"]
    assert [
        (each["SourceObjectSettings"]["table"], each["TaskId"], each["CopyEnabled"]) for each in others
    ] == [
        ("x", 4, 1),
        ("y", 4, 1),
    ]


def test_set_changes_only_what_it_names(control):
    rows = [
        row(name, Id=i, DataLoadingBehaviorSettings=delta_load("at", "1")) for i, name in enumerate("abc", 1)
    ]
    control.load(rows)
    control("set", "1,2", "dataLoadingBehaviorSettings.WATERMARKCOLUMNSTARTVALUE=20", "TaskId=3")
    control("set", "--table", "[bc]", "CopyActivitySettings.enableSkipIncompatibleRow=true", "--disable")
    control("set", stdin=json_lines([{"Id": 3, "SinkObjectSettings": {"schema": "s"}}]))
    control(
        "set",
        1,
        "--unset",
        "TopLevelPipelineName",
        "--unset",
        "DataLoadingBehaviorSettings.watermarkColumnStartValue",
    )
    for each in rows[:2]:
        each |= {"TaskId": 3, "DataLoadingBehaviorSettings": delta_load("at", "20")}
    for each in rows[1:]:
        each |= {"CopyEnabled": 0, "CopyActivitySettings": {"enableSkipIncompatibleRow": True}}
    rows[2]["SinkObjectSettings"]["schema"] = "s"
    del rows[0]["TopLevelPipelineName"], rows[0]["DataLoadingBehaviorSettings"]["watermarkColumnStartValue"]
    assert control.rows() == rows

    control.inlet.shell(
        "inlet control-table list | jq '.TaskId = .Id * 10' | inlet control-table set;"
        "inlet control-table list --table b | inlet control-table remove"
    )
    assert [each["TaskId"] for each in control.rows()] == [10, 30]
    text = control("list", "-o", "text").stdout.splitlines()
    assert text[2].split() == ["3", "c", "s.c", "DeltaLoad", "at", "1", "Sandbox,Manual", "30", "false"]


@pytest.mark.parametrize(
    ("words", "stdin", "status", "message"),
    [
        (["set", "1,9", "--disable"], "", 1, "no row with the Id 9"),
        (["remove", 1, 9], "", 1, "no row with the Id 9"),
        (["remove", "--table", "z*"], "", 1, "no row for the source 'z*'"),
        (["remove"], "", 2, "give an Id"),
        (["set", "--disable"], "", 2, "give an Id"),
        (["set", 1, "CopyEnabeld=0"], "", 1, "did you mean 'CopyEnabled'"),
        (["set", 1, "CopyEnabled=maybe"], "", 1, "CopyEnabled cannot be 'maybe'"),
        (["set", 1, "TaskId=1.5"], "", 1, "TaskId cannot be '1.5'"),
        (["set", 1, "Id=5"], "", 2, "keeps its Id"),
        (["set", 1, "TriggerName=[1]"], "", 1, "TriggerName"),
        (
            ["set", "--all", "DataLoadingBehaviorSettings.dataLoadingBehavior=DeltaLoad"],
            "",
            1,
            "watermarkColumnName",
        ),
        (["set", 1, "--enable", "--disable"], "", 2, "cannot be used together"),
        (["set"], '{"Id": 1, "TaskId": 5}\n{"Id": 2,}', 1, "line 2"),
        (["add"], json_lines([row("c"), row("d", SinkObjectSettings=None)]), 1, "SinkObjectSettings"),
        (["add"], json_lines([row("c", Id=2)]), 1, "the Id 2"),
        (["add", "--table", "c", "--to-path", "../up"], "", 1, "'..'"),
    ],
)
def test_a_faulty_edit_changes_nothing(control, words, stdin, status, message):
    control.load([row("a"), row("b")])
    before = control.rows()
    assert message in control(*words, stdin=stdin, status=status).stderr
    assert control.rows() == before


def test_a_faulty_row_can_be_disabled_and_mended(control):
    control.load([row("a")])
    control.database.execute("update MainControlTable set SinkObjectSettings = '{oops'")
    assert "SinkObjectSettings" in control("set", 1, "--disable").stderr
    assert "--unset" in control("set", 1, "SinkObjectSettings.table=a", status=1).stderr
    control("set", 1, "--unset", "SinkObjectSettings", "SinkObjectSettings.table=a", "--enable")
    assert control.rows() == [row("a", Id=1)]


def test_connection_rows_are_edited_and_listed_without_secrets(control):
    said = control(
        "add", "--connection", "LS", "ServerName=db", "Password=hunter2", "SecretName=entry", "Old=1"
    )
    assert "already" in control("add", "--connection", "LS", status=1).stderr
    control("set", "--connection", "LS", "ServerName=other", "--unset", "Old")
    listed = control("list", "--connections")
    assert listed.json["settings"] == {"ServerName": "other", "Password": "***", "SecretName": "entry"}
    assert "hunter2" not in said.stdout + said.stderr
    control("remove", "--connection", "LS")
    assert control("export").lines == []
