"""What the benchmark runs, in order, and what inlet must reach in each."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from bench import (
    arrivals,
    changes,
    copies,
    events,
    file_loaders,
    many_tables,
    small_files,
    sqlserver,
    stores,
    tools,
    upserts,
    verifying,
)
from bench.data import Data
from bench.results import (
    Target,
    faster_than,
    files_within,
    memory_growth_within,
    memory_within,
    size_within,
    time_growth_within,
    time_within,
)
from bench.tables import LINEITEM, WIDE, Table
from bench.tools import DRAIN, INLET, PSQL, Tool


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    table: Table
    source: Callable[[Data, Table, float], str]  # makes the source ready, and returns its location
    tools: list[Tool]
    targets: list[Target]
    codec: str = "snappy"
    on_disk: bool = False  # and synced, rather than in memory-backed storage
    to_database: bool = False  # with the tools of bench.copies
    rows_factor: float = 1
    repeats: int | None = None  # if not the number asked for
    watermark: str | None = None  # load once by this column, then time the runs that find nothing new
    knows_files: bool = False  # the same, for tools that remember the files that they loaded
    follows: bool = False  # time each write's way through a continuous load
    merges: bool = False  # into a copy of the table that bench.upserts makes
    captures: bool = False  # with the tools of bench.changes

    @property
    def is_charted(self) -> bool:
        return self.name in _CHARTED


_CHARTED = {
    *("postgres-lineitem", "postgres-wide", "mariadb-lineitem", "csv-lineitem", "csv-wide", "json-events"),
    *(
        "small-files-json",
        "store-csv",
        "store-small-files",
        "many-tables",
        "upsert-scattered",
        "capture-backlog",
    ),
}


_POSTGRES_PEERS = [
    tools.DUCKDB_POSTGRES,
    tools.POLARS,
    tools.CONNECTORX,
    tools.ADBC,
    tools.DLT,
    tools.INGESTR,
    tools.SLING,
]
_CSV_PEERS = [tools.POLARS, tools.DUCKDB]
_MEMORY = memory_within(200)
_SIZE = size_within(1.1)


def _postgres(table: Table) -> Workload:
    speed = [time_within(1.15, DRAIN), faster_than("faster than every peer", _POSTGRES_PEERS)]
    return Workload(
        name=f"postgres-{table.name}",
        title=f"PostgreSQL, {table.name}",
        table=table,
        source=Data.cached_table,
        tools=[INLET, DRAIN, *_POSTGRES_PEERS],
        targets=[*speed, _MEMORY, _SIZE],
    )


def _csv(table: Table) -> Workload:
    return Workload(
        name=f"csv-{table.name}",
        title=f"CSV, {table.name}",
        table=table,
        source=Data.cached_csv,
        tools=[INLET, *_CSV_PEERS],
        targets=[faster_than("3 times as fast as Polars and DuckDB", _CSV_PEERS, 3), _MEMORY, _SIZE],
    )


def _on_disk(base: Workload) -> Workload:
    return replace(base, name=f"{base.name}-disk", title=f"{base.title}, to disk", targets=[], on_disk=True)


def _zstd(base: Workload) -> Workload:
    return replace(
        base,
        name=f"{base.name}-zstd",
        title=f"{base.title}, zstd",
        tools=[tool for tool in base.tools if tool.name in ("inlet", "duckdb")],
        targets=[_SIZE],
        codec="zstd",
        repeats=1,
    )


def _ten_times(base: Workload) -> Workload:
    return replace(
        base,
        name=f"{base.name}-10x",
        title=f"{base.title}, ten times the rows",
        tools=[INLET],
        targets=[memory_growth_within(1.2, base.name)],
        rows_factor=10,
        repeats=1,
    )


def _verify(base: Workload) -> Workload:
    return replace(
        base,
        name=f"verify-{base.name}",
        title=f"verifying {base.title}",
        tools=[verifying.INLET, verifying.LOAD],
        targets=[time_within(1.5, verifying.LOAD), memory_within(300)],
    )


def _upsert(
    name: str, title: str, source: Callable[[Data, Table, float], str], factor: int, *options: str
) -> Workload:
    peers = [tools.DELTA_RS_MERGE]
    return Workload(
        name=f"upsert-{name}",
        title=f"upsert of 10,000 rows, {title}",
        table=LINEITEM,
        source=source,
        tools=[tools.inlet_upsert(*options), *peers],
        targets=[
            faster_than(f"{factor} times as fast as delta-rs's merge", peers, factor),
            memory_within(300),
        ],
        merges=True,
    )


_MARIADB_PEERS = [tools.DUCKDB_MYSQL, tools.POLARS, tools.CONNECTORX, tools.DLT, tools.INGESTR, tools.SLING]
_MARIADB = Workload(
    name="mariadb-lineitem",
    title="MariaDB, lineitem",
    table=LINEITEM,
    source=Data.cached_mariadb_table,
    tools=[INLET, tools.DRAIN_MARIADB, *_MARIADB_PEERS],
    targets=[
        time_within(1.5, tools.DRAIN_MARIADB),
        faster_than("faster than every peer", _MARIADB_PEERS),
        _MEMORY,
    ],
)

SQLSERVER = Workload(
    name="sqlserver-orders",
    title="SQL Server, orders",
    table=sqlserver.ORDERS,
    source=sqlserver.cached_table,
    tools=[sqlserver.INLET, sqlserver.DRAIN, sqlserver.DRAIN_HALVES],
    targets=[time_within(1.3, sqlserver.DRAIN), _MEMORY],
)

_NOTHING_NEW = Workload(
    name="nothing-new",
    title="a watermark run with nothing new",
    table=WIDE,
    source=Data.cached_table,
    tools=[INLET, PSQL],
    targets=[time_within(3, PSQL)],
    repeats=51,
    watermark="updated_at",
)

_JSON = replace(
    _csv(events.EVENTS),
    name="json-events",
    title="nested JSON events",
    tools=[events.INLET, *_CSV_PEERS],
)

_SMALL_FILES = Workload(
    name="small-files-json",
    title="87,610 small JSON files",
    table=small_files.READINGS,
    source=small_files.json_tree,
    tools=[file_loaders.AUTOLOAD, file_loaders.FIND_AND_CAT, *file_loaders.PEERS],
    targets=[time_within(2, file_loaders.FIND_AND_CAT), files_within(10)],
)
_SMALL_CSV_FILES = replace(
    _SMALL_FILES,
    name="small-files-csv",
    title="87,610 small CSV files",
    source=small_files.csv_tree,
)

_KNOWN_FILES = replace(
    _SMALL_FILES,
    name="known-files",
    title="87,610 files with nothing new",
    tools=[file_loaders.AUTOLOAD, arrivals.FIND, file_loaders.SPARK],
    targets=[time_within(2, arrivals.FIND)],
    knows_files=True,
)


def _a_million_files(base: Workload) -> Workload:
    return replace(
        base,
        name=f"{base.name}-12x",
        title=base.title.replace("87,610", "1,051,320"),
        tools=[tool for tool in base.tools if tool in (file_loaders.AUTOLOAD, arrivals.FIND)],
        targets=[time_growth_within(15, base.name), memory_within(300)],
        rows_factor=12,
    )


_CONTINUOUS = replace(
    _SMALL_FILES,
    name="continuous",
    title="from a file's close to its rows being read",
    tools=[file_loaders.AUTOLOAD],
    targets=[arrivals.delay_within(500)],
    on_disk=True,
    rows_factor=0.01,
    repeats=1,
    follows=True,
)

_POSTGRES_TO_POSTGRES = Workload(
    name="postgres-to-postgres",
    title="PostgreSQL to PostgreSQL, lineitem",
    table=LINEITEM,
    source=Data.cached_table,
    tools=[copies.INLET, copies.PIPED],
    targets=[time_within(1.3, copies.PIPED), _MEMORY],
    to_database=True,
)

_BACKLOG = Workload(
    name="capture-backlog",
    title="a backlog of a million PostgreSQL changes",
    table=LINEITEM,
    source=changes.backlog,
    tools=[changes.INLET, changes.RECVLOGICAL, changes.DEBEZIUM],
    targets=[
        time_within(1.3, changes.RECVLOGICAL),
        faster_than("3 times as fast as Debezium", [changes.DEBEZIUM], 3),
        memory_within(300),
    ],
    rows_factor=1 / 6,
    captures=True,
)
_FLOW = Workload(
    name="capture-continuous",
    title="from a commit to its rows being read",
    table=LINEITEM,
    source=changes.flow,
    tools=[changes.INLET_WITH_VECTORS],
    targets=[arrivals.delay_within(3000), files_within(50)],
    on_disk=True,
    repeats=1,
    follows=True,
    captures=True,
)

_MANY_TABLES = Workload(
    name="many-tables",
    title="2,000 small PostgreSQL tables",
    table=many_tables.MANY,
    source=many_tables.database,
    tools=[many_tables.INLET, *many_tables.PEERS],
    targets=[faster_than("5 times as fast as the fastest peer", many_tables.PEERS, 5)],
)
_MANY_TABLES_NOTHING_NEW = replace(
    _MANY_TABLES,
    name="many-tables-nothing-new",
    title="2,000 tables with nothing new",
    tools=[many_tables.INLET, many_tables.PSQL],
    targets=[time_within(10, many_tables.PSQL)],
    watermark=many_tables.WATERMARK,
)
_MANY_TABLES_TEN_TIMES = replace(
    _ten_times(_MANY_TABLES),
    title="20,000 small PostgreSQL tables",
    tools=[many_tables.INLET],
    targets=[time_growth_within(12, _MANY_TABLES.name), memory_within(300)],
)

_STORE_CSV = Workload(
    name="store-csv",
    title="CSV, lineitem, within MinIO",
    table=LINEITEM,
    source=stores.csv_object,
    tools=[stores.INLET, *stores.PEERS],
    targets=[faster_than("1.5 times as fast as the fastest peer", stores.PEERS, 1.5), memory_within(300)],
)
_STORE_SMALL_FILES = Workload(
    name="store-small-files",
    title="10,000 JSON files within MinIO, 30 ms away",
    table=small_files.READINGS,
    source=stores.distant_files,
    tools=[stores.INLET, *stores.FILE_PEERS],
    targets=[stores.round_trips_within(20)],
    rows_factor=stores.SMALL_FILES / small_files.count_files(1),
)

WORKLOADS = [
    _postgres(LINEITEM),
    _postgres(WIDE),
    _POSTGRES_TO_POSTGRES,
    _MARIADB,
    SQLSERVER,
    _csv(LINEITEM),
    _csv(WIDE),
    _JSON,
    _SMALL_FILES,
    _SMALL_CSV_FILES,
    _KNOWN_FILES,
    replace(_a_million_files(_SMALL_FILES), repeats=1),
    _a_million_files(_KNOWN_FILES),
    _CONTINUOUS,
    _STORE_CSV,
    _STORE_SMALL_FILES,
    _NOTHING_NEW,
    _MANY_TABLES,
    _MANY_TABLES_NOTHING_NEW,
    replace(_on_disk(_MANY_TABLES), tools=[many_tables.INLET, *many_tables.PEERS[:3]], repeats=1),
    _MANY_TABLES_TEN_TIMES,
    _upsert("scattered", "scattered keys", upserts.scattered, 2),
    _upsert("recent", "recent keys", upserts.recent, 2),
    _upsert(
        "vectors",
        "scattered keys, deletion vectors",
        upserts.scattered,
        10,
        "--to-option=delta.enableDeletionVectors=true",
    ),
    _verify(_postgres(LINEITEM)),
    _verify(_csv(LINEITEM)),
    _BACKLOG,
    _FLOW,
    _on_disk(_postgres(WIDE)),
    _on_disk(_csv(LINEITEM)),
    *(_zstd(make(table)) for make in (_postgres, _csv) for table in (LINEITEM, WIDE)),
    _ten_times(_postgres(LINEITEM)),
    _ten_times(_csv(LINEITEM)),
]
