"""The SQL Server samples of control tables, Copy jobs and pipelines run unchanged."""

import json
import re

import pytest
from pyarrow import parquet

from support.control_sql import START
from support.rows import delta_rs_rows

# By a mapping's physicalType: a column's type, and its value in row n.
STAND_INS = {
    "bit": ("bit", "1"),
    "date": ("date", "'2024-01-0{n}'"),
    "datetime": ("datetime", "'2024-01-0{n}T00:00:00.003'"),
    "datetime2": ("datetime2", "'2024-01-0{n} 00:00:00.1234567'"),
    "decimal": ("decimal(18,2)", "{n}.5"),
    **{kind: (kind, "{n}") for kind in ["tinyint", "smallint", "int", "bigint", "money", "numeric", "float"]},
    "uniqueidentifier": ("uniqueidentifier", "'00000000-0000-4000-8000-00000000000{n}'"),
}


class Table:
    """A source table with the columns that a definition names. The first is its key."""

    def __init__(self, database, schema, name, kinds):
        self.database = database
        self.schema, self.name, self.quoted = schema, name, f"[{schema}].[{name}]"
        self.kinds = {
            column: STAND_INS.get(kind, ("nvarchar(50)", "N'v{n}'")) for column, kind in kinds.items()
        }
        self.key = next(iter(kinds))
        columns = ", ".join(f"[{column}] {kind}" for column, (kind, _) in self.kinds.items())
        database.ensure_schema(schema)
        database.execute(f"CREATE TABLE {self.quoted} ({columns}, PRIMARY KEY ([{self.key}]))")
        self.add(1, 2)

    def add(self, *numbers):
        rows = (f"({', '.join(value.format(n=n) for _, value in self.kinds.values())})" for n in numbers)
        self.database.execute(f"INSERT INTO {self.quoted} VALUES {', '.join(rows)}")

    def add_one_and_remove_one(self):
        self.add(3)
        self.database.execute(f"DELETE FROM {self.quoted} WHERE [{self.key}] = 1")


def mapped(translator):
    sources = [mapping["source"] for mapping in (translator or {}).get("mappings", [])]
    return {source["name"]: source.get("physicalType") for source in sources}


def current_keys(folder, key):
    return sorted(
        row[key] for row in delta_rs_rows(folder) if not (row.get("__END_AT") or row.get("Valid_To"))
    )


def run_script(database, script):
    if database.is_babelfish:
        # Its OPENJSON looks for a column's name in lower case, unless it is given a path.
        column = r"\[(\w+)\] \[\w+\](?:\(max\))?(?= AS JSON|[,)])"
        script = re.sub(column, r"\g<0> '$.\1'", script)
    for batch in re.split(r"^GO$", script, flags=re.MULTILINE):
        if batch.strip():
            database.execute(batch)


def test_the_wizard_s_own_tables_are_used_in_place(inlet, sqlserver, samples):
    folder = samples / "definitions/control-table"
    wizard = (folder / "adls-to-adls-binary-full-01.sql").read_text("utf-8-sig")
    create = wizard[: wizard.index("DECLARE")].replace(
        "[fileBasedingestion].[MainControlTable_vp9]", "edw_stage.ControlLoadTable"
    )
    sqlserver.execute("CREATE SCHEMA edw_stage")
    sqlserver.execute(
        f"{create}; ALTER TABLE edw_stage.ControlLoadTable ADD LastExecution nvarchar(max);"
        " ALTER TABLE edw_stage.ControlLoadTable ADD CustomScript nvarchar(max)"
    )
    names = ["sqlserver-to-sql-delta-upsert-04", "sqlserver-to-sql-precopy-truncate-03"]
    for name in names:
        run_script(
            sqlserver, (folder / f"{name}.sql").read_text("utf-8-sig").partition("WHERE NOT EXISTS")[0]
        )
    place = ("--control", sqlserver.url, "--control-table", "[edw_stage].[ControlLoadTable]")
    ends = ("--source", sqlserver.url, "--sink", sqlserver.url)
    rows = [
        row for name in names for row in json.loads((folder / f"{name}.rows.json").read_text("utf-8-sig"))
    ]
    tables = [
        Table(
            sqlserver,
            *row["SourceObjectSettings"].values(),
            mapped(row["CopyActivitySettings"]["translator"]),
        )
        for row in rows
    ]

    for count in (2, 3):
        assert len(inlet("run", *place, *ends, "--trigger", "Trigger_1i1").lines) == len(rows)
        for table in tables:
            assert sqlserver.rows(f"SELECT COUNT(*) AS n FROM edw_stage.[{table.name}]") == [{"n": count}]
            table.add(count + 1)
    cell = sqlserver.rows(
        "SELECT DataLoadingBehaviorSettings AS cell FROM edw_stage.ControlLoadTable WHERE Id = 1"
    )[0]["cell"]
    assert json.loads(cell)[START] == "2024-01-03T00:00:00." + (
        "123457" if sqlserver.is_babelfish else "1234567"
    )
    inlet("control-table", "set", "2", "CopyEnabled=0", *place)
    inlet("control-table", "remove", "3", *place)
    assert [
        report["rows_written"] for report in inlet("run", *place, *ends, "--trigger", "Trigger_1i1").lines
    ] == [1]


@pytest.mark.parametrize("name", ["azuresql-to-azuresql-delta-and-full-08", "sqlserver-to-adls-csv-full-07"])
def test_a_sample_s_rows_are_imported_and_run(inlet, sqlserver, samples, tmp_path, name):
    path = samples / f"definitions/control-table/{name}.rows.json"
    rows = json.loads(path.read_text("utf-8-sig"))
    for row in rows:
        Table(
            sqlserver,
            *row["SourceObjectSettings"].values(),
            mapped((row.get("CopyActivitySettings") or {}).get("translator")) or {"id": "int"},
        )
    target = sqlserver.create(sqlserver.cleanup)
    inlet("control-table", "import", path, "--control", target.url)
    ends = ("--source", sqlserver.url, "--sink", tmp_path / "out" if "csv" in name else target.url)
    reports = inlet("run", "--control-table", "--control", target.url, *ends).lines
    assert [report["rows_written"] for report in reports] == [2] * len(rows)


def test_the_wizard_s_script_names_its_server_in_the_connection_table(inlet, sqlserver, samples, tmp_path):
    script = samples / "definitions/control-table/constructed-connection-table-int-watermark-09.sql"
    sqlserver.ensure_schema("metadata")
    run_script(sqlserver, script.read_text("utf-8-sig"))
    settings = {
        "ServerName": f"{sqlserver.host},{sqlserver.port}",
        "DatabaseName": sqlserver.name,
        "UserName": sqlserver.user,
    }
    sqlserver.execute(
        "UPDATE metadata.ConnectionControlTable_abc SET ConnectionSettings = %s WHERE Id = 1",
        (json.dumps(settings),),
    )
    template = f"sqlserver://{{UserName}}:{sqlserver.password}@{{ServerName}}/{{DatabaseName}}?{sqlserver.parameters}"
    inlet("connections", "add", "LS_SQLServer", template)
    inlet("connections", "add", "LS_Lake", tmp_path / "lake")
    command = ["run", "--control", sqlserver.url, "--control-table", "metadata.MainControlTable_abc"]
    command += ["--connection-table", "metadata.ConnectionControlTable_abc"]
    table = Table(sqlserver, "Sales", "Orders", {"OrderID": "int"})
    assert inlet(*command).json["rows_written"] == 2
    table.add(3)
    assert inlet(*command).json["rows_written"] == 1
    assert parquet.read_table(list(tmp_path.glob("lake/raw/landing/Sales/Orders/*.parquet"))).num_rows == 3
    [row] = sqlserver.rows("SELECT DataLoadingBehaviorSettings AS cell FROM metadata.MainControlTable_abc")
    assert json.loads(row["cell"])[START] == "3"


def test_init_keeps_schemas_at_a_sql_server_sink(inlet, sqlserver):
    Table(sqlserver, "sales", "orders", {"id": "int"})
    target = sqlserver.create(sqlserver.cleanup)
    inlet("control-table", "init", "--source", sqlserver.url, "--sink", target.url)
    inlet("run", "--control-table")
    assert target.rows("SELECT id FROM sales.orders ORDER BY id") == [{"id": 1}, {"id": 2}]


def test_init_prints_a_script_that_runs_twice(inlet, sqlserver, tmp_path):
    Table(sqlserver, "dbo", "o'dd", {"id": "int", "changed": "datetime"})
    inlet("connections", "add", "db", sqlserver.url)
    inlet("connections", "add", "lake", tmp_path / "lake")
    place = ("--control-table", "meta.MainControlTable_abc", "--connection-table", "meta.Links")
    script = inlet(
        "control-table",
        "init",
        "--source",
        "db",
        "--sink",
        "lake",
        "--watermark",
        "changed",
        "--sql",
        "sqlserver",
        *place,
    ).stdout
    run_script(sqlserver, script)
    sqlserver.execute(
        "EXEC meta.UpdateWatermarkColumnValue_abc"
        " @watermarkColumnStartValue = '2024-01-01T00:00:00.0033333', @Id = 1"
    )
    assert inlet("run", *place, "--control", "@db").json["rows_written"] == 1
    run_script(sqlserver, script)
    assert [
        row["Id"] for row in inlet("control-table", "list", *place, "--control", sqlserver.odbc_url).lines
    ] == [1, 2]
    (tmp_path / "script.sql").write_text(script)
    assert len(inlet("control-table", "import", "script.sql").lines) == 1


@pytest.mark.parametrize("kind", ["native-scd2-01", "native-upsert-01"])
def test_a_copy_job_follows_its_tables(inlet, sqlserver, samples, kind):
    path = samples / f"definitions/copyjob/azuresql-to-lakehouse-cdc-{kind}.json"
    job = json.loads(path.read_text("utf-8-sig"))
    inlet(
        "connections",
        "add",
        job["properties"]["source"]["connectionSettings"]["externalReferences"]["connection"],
        sqlserver.url,
    )
    tables = []
    for activity in (entry["properties"] for entry in job["activities"]):
        source = activity["source"]
        kinds = dict.fromkeys(activity["destination"]["upsertSettings"]["keys"], "int") | mapped(
            activity.get("translator")
        )
        tables.append(
            Table(sqlserver, source["datasetSettings"]["schema"], source["datasetSettings"]["table"], kinds)
        )
        sqlserver.capture(tables[-1].name, tables[-1].schema)
    inlet("run", path)
    for table in tables:
        table.add_one_and_remove_one()
    for report in inlet("run", path).lines:
        key = next(table.key for table in tables if report["task"].endswith("." + table.name))
        assert current_keys(inlet.folder / report["destination"], key) == [2, 3]


def test_pipelines_follow_their_tables(inlet, sqlserver, samples):
    folder = samples / "definitions/pipeline"
    for name in ["sqlserver_prod", "sqlserver_conn"]:
        inlet("connections", "add", name, sqlserver.url)
    kinds = {
        "hmy": "int",
        "property_hmy": "int",
        "tenant_hmy": "int",
        "customer_id": "int",
        "modified_at": "datetime",
        "updated_at": "datetime",
    }
    tables = [
        Table(sqlserver, "dbo", name, kinds)
        for name in ["account", "property", "tenant", "lease", "customers"]
    ]
    for table in tables:
        sqlserver.capture(table.name)
    tables += [Table(sqlserver, *name, kinds) for name in [("dbo", "Orders"), ("sales", "regions")]]
    sqlserver.track("Orders", "sales.regions")

    def create(document):
        return inlet("pipelines", "create", "--json", document).json["pipeline_id"]

    gateway = create(f"@{folder}/api-sqlserver-gateway-13.json")
    spec = json.loads((folder / "api-sqlserver-table-and-schema-14.json").read_text())
    spec["ingestion_definition"]["ingestion_gateway_id"] = gateway
    variables = {
        "sqlserver_connection_name": "sqlserver_prod",
        "source_catalog": "x",
        "source_schema": "dbo",
        "source_table": "Orders",
        "dest_catalog": "demo",
        "dest_schema": "raw",
    }
    jobs = [
        [create(json.dumps(spec | {"notifications": []}))],
        [folder / "api-sqlserver-cdc-without-gateway-15.json"],
        [folder / "bundle-sqlserver-scd1-scd2-04"],
        [
            folder / "bundle-sqlserver-gateway-01",
            *(f"--var={name}={value}" for name, value in variables.items()),
        ],
    ]
    for job in jobs:
        inlet("run", *job)
    for table in tables:
        table.add_one_and_remove_one()
    reports = [report for job in jobs for report in inlet("run", *job).lines]
    assert len(reports) == 12
    for report in reports:
        assert current_keys(inlet.folder / report["destination"], "hmy") == [2, 3]
