"""Real Copy jobs run unchanged, against local stand-ins for their connections."""

import csv
import io
import json
from pathlib import Path
from urllib.parse import urlparse

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from support.copyjob import read_files, write_files
from support.rows import delta_rs_rows
from support.sources import SqliteFile
from support.sqlserver import SqlServerDatabase

GUIDS = {n: f"00000000-0000-4000-8000-00000000000{n}" for n in range(1, 4)}
# By interim type: a column's SQL type and its value in row n.
STAND_INS = {
    "DateTime": ("timestamp", lambda n: f"2024-01-0{n} 00:00:00"),
    "Date": ("date", lambda n: f"2024-01-0{n}"),
    "Decimal": ("decimal(9,2)", int),
    "Double": ("float", float),
    "Guid": ("text", GUIDS.get),
    "String": ("text", "v{}".format),
}
T_SQL_TYPES = {"timestamp": "datetime2", "text": "nvarchar(50)", "integer": "int"}
FILE_KINDS = ["DelimitedText", "Parquet", "Binary"]


def columns_of(activity):
    """The source columns that an activity names, by interim type."""
    named = [m["source"] for m in activity.get("translator", {}).get("mappings", [])]
    named += activity["source"].get("changeDataSettings", {}).get("columns", [])
    keys = activity["destination"].get("upsertSettings", {}).get("keys", [])
    columns = dict.fromkeys(keys, "Int32") | {column["name"]: column["type"] for column in named}
    for audit in activity.get("auditColumns", []):
        columns.pop(audit["name"], None)
    return {
        name: STAND_INS.get(kind, ("integer", int)) for name, kind in (columns | {"note": "String"}).items()
    }


class Side:
    """Stands in for a job's source or destination."""

    def __init__(self, inlet, side, database):
        self.kind = side["type"]
        settings = side["connectionSettings"]
        properties = settings.get("typeProperties", {})
        self.database = None
        self.tables = set()
        if settings["type"] in ["Lakehouse", "DataWarehouse"]:
            name = properties["artifactId"]
        else:
            name = (
                settings.get("externalReferences", {}).get("connection")
                or urlparse(properties["containerUri"]).hostname
            )
            self.database = None if self.kind in FILE_KINDS else database
        root = inlet.folder / "stores" / "".join(filter(str.isalnum, name))
        inlet("connections", "add", name, self.database.url if self.database else root)
        self.root = root / properties.get("rootFolder", "Tables" if self.kind == "DataWarehouseTable" else "")

    def path(self, end) -> Path:
        dataset = end["datasetSettings"]
        if "table" in dataset:
            return self.root / dataset.get("schema", "") / dataset["table"]
        place = dataset["location"]
        folder = end["storeSettings"].get("wildcardFolderPath", place.get("folderPath", ""))
        return self.root / place.get("container", place.get("fileSystem", "")) / folder.replace("*", "1")

    def fill(self, activity, numbers):
        """Makes the source hold the rows with these numbers."""
        source, columns = activity["source"], columns_of(activity)
        dataset = source["datasetSettings"]
        rows = [{name: value(n) for name, (_, value) in columns.items()} for n in numbers]
        if self.database:
            table = f'"{dataset["table"]}"'
            kinds = {name: kind for name, (kind, _) in columns.items()}
            if isinstance(self.database, SqlServerDatabase):
                self.database.ensure_schema(dataset["schema"])
                kinds = {name: T_SQL_TYPES.get(kind, kind) for name, kind in kinds.items()}
            elif not isinstance(self.database, SqliteFile):
                self.database.execute(f'create schema if not exists "{dataset["schema"]}"')
            if not isinstance(self.database, SqliteFile):
                table = f'"{dataset["schema"]}".{table}'
            declared = ", ".join(f'"{name}" {kind}' for name, kind in kinds.items())
            values = ", ".join(f"({', '.join(map(repr, row.values()))})" for row in rows)
            if table not in self.tables:
                self.database.execute(f"create table {table} ({declared})")
                self.tables.add(table)
            self.database.execute(f"delete from {table}; insert into {table} values {values}")
        elif self.kind not in FILE_KINDS:
            write_deltalake(self.path(source), pa.Table.from_pylist(rows), mode="overwrite")
        else:
            name = dataset["location"].get("fileName", "one.parquet")
            write_files(self.path(source), {name: self.encode(rows, dataset)})

    def encode(self, rows, dataset):
        if self.kind == "Parquet":
            pq.write_table(pa.Table.from_pylist(rows), buffer := io.BytesIO())
            return buffer.getvalue()
        lines = [rows[0].keys()] * dataset.get("firstRowAsHeader", True) + [row.values() for row in rows]
        return "".join(dataset.get("columnDelimiter", ",").join(map(str, line)) + "\n" for line in lines)

    def rows(self, activity):
        destination = activity["destination"]
        dataset = destination["datasetSettings"]
        if self.database:
            return self.database.rows(f'select * from "{dataset["table"]}"')
        if self.kind not in FILE_KINDS:
            return delta_rs_rows(self.path(destination))
        name = dataset["location"].get("fileName")
        files = read_files(self.path(destination))
        (content,) = [files[name]] if name in files else files.values()
        if self.kind == "Parquet":
            return pq.read_table(io.BytesIO(content)).to_pylist()
        return list(csv.DictReader(io.StringIO(content.decode())))


def start(inlet, samples, name, source_database):
    path = samples / f"definitions/copyjob/{name}.json"
    job = json.loads(path.read_text("utf-8-sig"))
    source = Side(inlet, job["properties"]["source"], source_database)
    destination = Side(inlet, job["properties"]["destination"], SqliteFile(inlet.folder / "target.db"))
    return path, [activity["properties"] for activity in job["activities"]], source, destination


# The rows at the destination after a run with two at the source, and another with a third.
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("adls-csv-to-lakehouse-csv-cdc-files-01", 2),
        ("adls-csv-to-warehouse-batch-append-01", 5),
        ("azuresql-to-lakehouse-cdc-watermark-upsert-01", 3),
        ("azuresql-to-lakehouse-cdc-watermark-upsert-03", 3),
        ("azuresql-to-warehouse-batch-append-01", 5),
        ("blob-parquet-to-lakehouse-batch-append-01", 5),
        ("blob-parquet-to-lakehouse-batch-append-04", 5),
        ("blob-parquet-to-lakehouse-batch-overwrite-01", 3),
        ("blob-parquet-to-lakehouse-parquet-batch-01", 3),
        ("db2-to-lakehouse-cdc-watermark-upsert-01", 3),
        ("fabricsql-to-lakehouse-batch-append-03", 5),
        ("fileserver-csv-to-lakehouse-csv-batch-01", 3),
        ("fileserver-csv-to-lakehouse-csv-batch-audit-01", 3),
        ("lakehouse-binary-to-lakehouse-binary-batch-01", 3),
        ("lakehouse-csv-to-lakehouse-batch-overwrite-01", 3),
        ("lakehouse-csv-to-warehouse-batch-append-01", 5),
        ("lakehouse-parquet-to-lakehouse-csv-batch-01", 3),
        ("lakehouse-to-lakehouse-batch-append-01", 5),
        ("lakehouse-to-lakehouse-batch-overwrite-01", 3),
        ("lakehouse-to-warehouse-batch-01", 5),
        ("oracle-to-lakehouse-batch-overwrite-01", 3),
        ("postgres-to-lakehouse-batch-overwrite-01", 3),
        ("snowflake-to-lakehouse-batch-append-01", 5),
        ("sqlserver-to-lakehouse-cdc-watermark-append-audit-01", 3),
        ("warehouse-to-lakehouse-batch-overwrite-audit-01", 3),
        ("warehouse-to-lakehouse-cdc-fullread-upsert-01", 3),
        ("warehouse-to-snowflake-batch-01", 5),
    ],
)
def test_a_sample_runs_twice(inlet, samples, request, name, expected):
    system = name.partition("-")[0]
    is_t_sql = system in ("sqlserver", "azuresql", "fabricsql")
    database = request.getfixturevalue(
        "sqlserver" if is_t_sql else system if system == "postgres" else "shop"
    )
    path, activities, source, destination = start(inlet, samples, name, database)
    for numbers in [(1, 2), (1, 2, 3)]:
        for activity in activities:
            source.fill(activity, numbers)
        assert len(inlet("run", path).lines) == len(activities)
    for activity in activities:
        rows = destination.rows(activity)
        assert len(rows) == expected
        mapped = [m["destination"]["name"] for m in activity.get("translator", {}).get("mappings", [])]
        audited = [column["name"] for column in activity.get("auditColumns", [])]
        assert all(row[name] is not None for row in rows for name in mapped + audited)
        if not mapped:
            assert {row.get("note", row.get("Prop_0")) for row in rows} == {
                f"v{n}" for n in range(1, min(expected, 3) + 1)
            }


def test_a_warehouse_can_be_a_database_which_gets_the_query(inlet, samples, sqlserver):
    name = "warehouse-to-fabricsql-batch-append-query-01"
    path, activities, _, destination = start(inlet, samples, name, None)
    warehouse = json.loads(path.read_text("utf-8-sig"))["properties"]["source"]["connectionSettings"]
    inlet("connections", "add", warehouse["typeProperties"]["artifactId"], sqlserver.url)
    sqlserver.execute(f"create table Weather (id int); insert into Weather values {', '.join(['(1)'] * 11)}")
    inlet("run", path, "--jobs", "1")
    assert [len(destination.rows(activity)) for activity in activities] == [11, 10]


@pytest.mark.parametrize("part", ["excel", "rest"])
def test_a_sample_that_cannot_run_is_refused_by_name(inlet, samples, part):
    for path in (samples / "definitions/copyjob").glob(f"*{part}-*.json"):
        for report in inlet("run", path, status=1).lines:
            assert (report["error"]["kind"], part in report["error"]["message"].lower()) == (
                "unsupported",
                True,
            )
    assert not inlet.lake.exists()
