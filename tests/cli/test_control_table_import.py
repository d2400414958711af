"""`inlet control-table import` reads scripts, dumps, JSON and CSV as people have them."""

import csv
import io
import json
import subprocess

import pytest

from servers.loopback import HOST
from servers.postgres import find_programs
from support.control_rows import Control, delta_load, row
from support.environment import require_program
from support.rows import json_lines

ROWS = [
    row("O'Neil; -- Å 😀", Id=1, CopySourceSettings={"sqlReaderQuery": 'select "a\\b"\nGO\n/* x'}),
    row("orders", Id=2, DataLoadingBehaviorSettings=delta_load("at", "2026-03-01T00:00:00"), CopyEnabled=0),
]
COLUMNS = [
    *[
        "Id",
        "SourceObjectSettings",
        "SourceConnectionSettingsName",
        "CopySourceSettings",
        "SinkObjectSettings",
    ],
    *["SinkConnectionSettingsName", "CopySinkSettings", "CopyActivitySettings", "TopLevelPipelineName"],
    *["TriggerName", "DataLoadingBehaviorSettings", "TaskId", "CopyEnabled"],
]


@pytest.fixture
def control(inlet):
    return Control(inlet)


def cell(value):
    return json.dumps(value, indent=4, ensure_ascii=False) if isinstance(value, dict | list) else value


def literal(value) -> str:
    value = cell(value)
    if value is None:
        return "NULL"
    return "N'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)


def insert(each: dict, table="[etl].[Jobs]") -> str:
    columns = ", ".join(f"[{column}]" for column in each)
    return f"INSERT {table} ({columns}) VALUES ({', '.join(map(literal, each.values()))})\n"


def from_json(document, guard="") -> str:
    columns = [f"[{column}]" for column in COLUMNS[1:]]
    return (
        f"DECLARE @Rows NVARCHAR(max) = {literal(document)};\n"
        f"INSERT INTO [etl].[Jobs] ({', '.join(columns)})\nSELECT * FROM OPENJSON(@Rows)\n"
        f"WITH ({', '.join(f'{column} [nvarchar](max) AS JSON' for column in columns)}) {guard}\n"
    )


def spreadsheet(delimiter=",", null="", *, header=True) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerows(
        [COLUMNS] * header + [[cell(each.get(column, null)) for column in COLUMNS] for each in ROWS]
    )
    return text.getvalue()


def without_ids(rows):
    return [{key: value for key, value in each.items() if key != "Id"} for each in rows]


STUDIO = f"""USE [meta]
GO
/****** Object:  Table [etl].[Jobs]    Script Date: 3/1/2026 ******/
SET ANSI_NULLS ON
GO
IF NOT EXISTS (SELECT * FROM sys.objects WHERE object_id = OBJECT_ID(N'[etl].[Jobs]') AND type in (N'U'))
BEGIN
CREATE TABLE [etl].[Jobs](
	[Id] [int] IDENTITY(1,1) NOT NULL,
	[SourceObjectSettings] [nvarchar](max) NULL,
PRIMARY KEY CLUSTERED
(
	[Id] ASC
)WITH (PAD_INDEX = OFF) ON [PRIMARY]
) ON [PRIMARY] TEXTIMAGE_ON [PRIMARY]
END
GO
SET IDENTITY_INSERT [etl].[Jobs] ON
GO
{insert(ROWS[0])}GO
{insert(ROWS[1])}SET IDENTITY_INSERT [etl].[Jobs] OFF
GO
CREATE PROCEDURE [etl].[UpdateWatermarkColumnValue_abc] @watermarkColumnStartValue nvarchar(max), @Id [int]
AS
UPDATE [etl].[Jobs] SET [DataLoadingBehaviorSettings]=JSON_MODIFY([DataLoadingBehaviorSettings],
  '$.watermarkColumnStartValue', @watermarkColumnStartValue) WHERE Id = @Id
GO
"""
FORMS = {
    "studio": STUDIO,
    "wizard": from_json(without_ids(ROWS)),
    "single objects": "".join(from_json(each) + "GO\n" for each in without_ids(ROWS)),
    "no column list": "insert into MainControlTable values "
    + ", ".join(f"({', '.join(literal(each.get(column)) for column in COLUMNS[1:])})" for each in ROWS),
    "old line ends": "-- rows\r" + STUDIO.replace("\n", "\r"),
    "floats": json_lines(each | {"CopyEnabled": float(each["CopyEnabled"])} for each in ROWS),
    "array": json.dumps(ROWS, indent=2),
    "lines of text": json_lines({key.upper(): cell(value) for key, value in each.items()} for each in ROWS),
    "lookup": json.dumps({"count": 2, "value": ROWS}),
    "csv": spreadsheet() + ",,,,,,,,,,,,\r\n",
    "semicolons": spreadsheet(";"),
    "grid": spreadsheet("\t", "NULL", header=False),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_rows_once(control, form, encoding):
    text = FORMS[form] if encoding == "utf-8" else FORMS[form].replace("\r\n", "\n").replace("\n", "\r\n")
    control("import", "-", stdin=text.encode(encoding))
    assert control("import", "-", stdin=text.encode(encoding)).lines == []
    assert control("export").lines == ROWS


def test_every_sample_imports_and_equals_its_rows(control, samples):
    folder = samples / "definitions/control-table"
    files = sorted([*folder.glob("*.sql"), *folder.glob("*.json")])
    assert len(files) >= 17
    for number, file in enumerate(files):
        control.options = ["--control-table", f"main{number}", "--connection-table", f"links{number}"]
        control("import", file)
        twins = sorted(folder.glob(f"{file.stem}.*.json"), reverse=True) if file.suffix == ".sql" else [file]
        expected = [each for twin in twins for each in json.loads(twin.read_text())]
        exported = control("export").lines
        assert (exported if "Id" in expected[0] else without_ids(exported)) == expected, file.name


def test_dumps_by_the_databases_own_programs(inlet, postgres, mariadb, shop):
    connection = {"Name": "LS", "ConnectionSettings": {"ServerName": "a\\b"}}
    pg_dump = [find_programs() / "pg_dump", postgres.url]
    login = [f"-h{HOST}", f"-P{mariadb.server.port}", f"-u{mariadb.user}", f"-p{mariadb.password}"]
    commands = [
        pg_dump,
        [*pg_dump, "--inserts"],
        [
            require_program("mariadb-dump"),
            "--no-defaults",
            "--default-character-set=utf8mb4",
            *login,
            mariadb.name,
        ],
        [require_program("sqlite3"), shop.path, ".dump"],
    ]
    for database in [postgres, mariadb, shop]:
        Control(inlet, database).load([*ROWS, connection])
        database.execute("create table other (note text); insert into other values ('x')")
    control = Control(inlet)
    for number, command in enumerate(commands):
        control.options = ["--control-table", f"main{number}", "--connection-table", f"links{number}"]
        dump = subprocess.run(command, check=True, capture_output=True).stdout
        assert "passed over the rows of 'other'" in control("import", "-", stdin=dump).stderr
        assert control("export").lines == [*ROWS, connection]


def test_guards_and_updates_see_the_rows_in_the_table(control):
    control.load([row("a"), row("b")])
    has = "EXISTS (SELECT 1 FROM etl.Jobs j WHERE JSON_VALUE(j.SourceObjectSettings, '$.table') = '{}')"
    other = {"TopLevelPipelineName": "Other"}
    script = (
        from_json(row("a", **other), f"WHERE NOT {has.format('A')}")
        + from_json(row("c"), f"WHERE NOT {has.format('c')}")
        + f"IF NOT {has.format('b')} BEGIN\n{insert(row('b', **other))}END\nELSE {insert(row('d'))}"
        + """DECLARE @start varchar(30); SET @start = '20' + '26'
        UPDATE etl.Jobs
        SET DataLoadingBehaviorSettings = JSON_MODIFY(JSON_MODIFY(JSON_MODIFY(DataLoadingBehaviorSettings,
            '$.dataLoadingBehavior', 'DeltaLoad'), '$.watermarkColumnName', 'at'),
            '$.watermarkColumnStartValue', @start),
          TriggerName = JSON_MODIFY(TriggerName, 'append $', 'Hourly'), TaskId = TaskId + 2
        WHERE JSON_value(SourceObjectSettings,'$.table') IN ('b', 'c') AND TopLevelPipelineName LIKE 'N_ght%'
        UPDATE etl.Jobs SET CopyEnabled = 0 WHERE CopySinkSettings IS NULL AND NOT (TaskId >= 2 OR Id = 1)
        UPDATE etl.Jobs SET CopyEnabled = 0 WHERE Id = 99"""
    )
    assert "the UPDATE finds no row" in control("import", "-", stdin=script).stderr
    edited = {"DataLoadingBehaviorSettings": delta_load("at", "2026"), "TaskId": 2}
    edited["TriggerName"] = ["Sandbox", "Manual", "Hourly"]
    # The new row has no Id yet, so its condition is unknown.
    assert without_ids(control.rows()) == [row("a"), row("b", **edited), row("c", **edited), row("d")]


def test_only_replace_lets_a_file_undo_edits_or_delete_rows(control):
    control.load([row("a", TaskId=5), row("b")])
    script = "SET NOCOUNT ON TRUNCATE TABLE etl.Jobs " + insert(row("a"))
    warnings = control("import", "-", stdin=script).stderr
    assert (
        "kept 2 rows that the script deletes" in warnings
        and "kept the edits and watermarks of 1 row" in warnings
    )
    assert control.rows() == [row("a", Id=1, TaskId=5), row("b", Id=2)]
    control.load([row("a")], "--replace")
    assert control.rows()[0] == row("a", Id=1)
    control("import", "-", "--replace", stdin=script)
    assert control.sources() == ["a"]


def test_an_id_updates_its_own_row_and_no_other(control):
    control.load([row("a")])
    control.load([row("a", Id=1, TaskId=5)])
    assert "--new-ids" in control.load([row("b", Id=1)], status=1).stderr
    control.load([row("b", Id=1)], "--new-ids")
    assert control.rows() == [row("a", Id=1, TaskId=5), row("b", Id=2)]


def test_faulty_rows_need_force(control):
    faulty = row("b", DataLoadingBehaviorSettings={"dataLoadingBehavior": "DeltaLoad"})
    assert "--force" in control.load([row("a"), faulty], status=1).stderr
    control("list", status=1)
    assert "watermarkColumnName" in control.load([row("a"), faulty], "--force").stderr
    assert control.sources() == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (insert(row("b"))[:-30], "a string is never closed"),
        (insert(row("b")) + "MERGE etl.Jobs USING x ON 1 = 1", "found 'MERGE'"),
        (insert(row("b")) + "UPDATE etl.Jobs SET TaskId = 2 * 3", "found '*'"),
        (insert(row("b")) + "UPDATE etl.Jobs SET TaskId = dbo.rank(Id)", "line 11: expected a value"),
        ("INSERT etl.Jobs (SourceObjectSettings) SELECT s FROM staging", "found 'staging'"),
        ("INSERT etl.Jobs (SourceObjectSettings, TaskId) VALUES ('{}')", "1 value for 2 columns"),
        (from_json('[{"TaskId": 1,\n}]'), "the text for OPENJSON"),
        (f"DECLARE @a text = '{'a' * 9000}' SET @a = REPLACE(@a, 'a', @a)", "a text of more than 64 MiB"),
        (insert(row("b")) + "DELETE Jobs" + " WHERE EXISTS (SELECT 1 FROM Jobs" * 4 + "))))", "subqueries"),
        ("INSERT orders (id) VALUES (1)", "no statement on a control table"),
        (json_lines([row("b")]) + '{"TaskId": }', "line 2"),
        (json_lines([row("b"), {"id": 1, "total": 2}]), "line 2 has none of a control table's columns"),
        (json_lines([row("b", CopyEnabled="soon")]), "line 1: CopyEnabled cannot be 'soon'"),
        ("id,total\n1,2\n", "none of a control table's columns"),
        (insert(row("Å")).encode("cp1252"), "line 2 is not UTF-8"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_a_faulty_file_changes_nothing(control, text, message):
    control.load([row("a")])
    assert message in control("import", "-", stdin=text, status=1).stderr
    assert control.sources() == ["a"]


def test_the_suggested_template_works(control, inlet, sqlserver):
    sqlserver.execute("create table t (id int); insert into t values (1)")
    settings = {"ServerName": sqlserver.host, "Port": sqlserver.port, "DatabaseName": sqlserver.name}
    settings |= {"UserName": sqlserver.user, "SecretName": "entry"}
    rows = [
        row("t", SourceConnectionSettingsName="LS_Sql"),
        {"Name": "LS_Sql", "ConnectionSettings": settings},
    ]
    notes = control.load(rows).stderr
    [command] = [line.strip() for line in notes.splitlines() if "connections add" in line]
    assert "sqlserver://{UserName}:${env:LS_SQL_PASSWORD}@{ServerName}:{Port}/{DatabaseName}" in command
    assert "inlet run --control-table --sink CONN" in notes
    inlet.shell(command.replace("{DatabaseName}", "{DatabaseName}?" + sqlserver.parameters))
    inlet.env["LS_SQL_PASSWORD"] = sqlserver.password
    assert inlet("run", "--control-table", "--sink", "out/").json["rows_written"] == 1
    assert control("init", "--source", "@LS_Sql", "--sink", "other/").json["source"] == "dbo.t"
