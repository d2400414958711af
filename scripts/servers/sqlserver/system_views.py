"""The catalog views, with those of their columns that are modelled."""

from collections.abc import Callable, Iterator

from servers.sqlserver.catalog import Table
from servers.sqlserver.errors import SqlError
from servers.sqlserver.functions import partition_of
from servers.sqlserver.replies import Heading, Row
from servers.sqlserver.session import Session
from servers.sqlserver.tokens import Cursor, tokenize

_Rows = Callable[[Session], Iterator[Row]]
_VIEWS: dict[str, tuple[list[Heading], _Rows]] = {}


def headings_of(declaration: str) -> list[Heading]:
    cursor = Cursor(tokenize(declaration))
    return cursor.listed(lambda: Heading(cursor.next().text, cursor.type()))


def _view(name: str, declaration: str) -> Callable[[_Rows], _Rows]:
    def register(rows: _Rows) -> _Rows:
        _VIEWS[name] = headings_of(declaration), rows
        return rows

    return register


def read_view(session: Session, name: str) -> tuple[list[Heading], list[Row]]:
    if name.lower() not in _VIEWS:
        raise SqlError(208, f"Invalid object name 'sys.{name}'.")
    headings, rows = _VIEWS[name.lower()]
    return headings, list(rows(session))


def _visible(session: Session) -> list[Table]:
    return [table for table in session.catalog.tables.values() if session.may("select", table.id)]


def _function_id(session: Session, table: Table) -> int:
    """Also the id of its scheme. 1 stands for a filegroup."""
    return list(session.catalog.functions).index(table.partitioning[0]) + 2 if table.partitioning else 1


@_view(
    "databases",
    "name sysname, database_id int, snapshot_isolation_state tinyint, is_read_committed_snapshot_on bit,"
    " is_cdc_enabled bit, service_broker_guid uniqueidentifier, is_read_only bit",
)
def _databases(session: Session) -> Iterator[Row]:
    own = session.catalog
    yield (
        session.database.name,
        5,
        int(own.allows_snapshots),
        int(own.reads_committed_snapshots),
        int(own.is_captured),
        own.guid,
        0,
    )


@_view(
    "objects",
    "object_id int, name sysname, schema_id int, parent_object_id int, type char(2), create_date"
    " datetime, is_ms_shipped bit",
)
def _objects(session: Session) -> Iterator[Row]:
    for table in _visible(session):
        schema_id = session.catalog.schema_id(table.schema)
        yield (
            table.id,
            table.name,
            schema_id,
            0,
            table.kind.ljust(2),
            table.created,
            int(table.schema == "cdc"),
        )
        for _ in table.references:
            yield -table.id, f"FK_{table.name}", schema_id, table.id, "F ", table.created, 0


@_view(
    "columns",
    "object_id int, column_id int, name sysname, system_type_id tinyint, user_type_id int, max_length"
    " smallint, precision tinyint, scale tinyint, collation_name sysname, is_nullable bit, is_identity"
    " bit, is_computed bit, default_object_id int, generated_always_type tinyint, is_hidden bit",
)
def _columns(session: Session) -> Iterator[Row]:
    for table in _visible(session):
        for column in table.columns:
            kind = column.type
            sizes = kind.system_type_id, kind.user_type_id, kind.max_length, kind.precision, kind.scale
            flags = column.nullable, column.is_identity, bool(column.computed), bool(column.default)
            yield table.id, column.id, column.name, *sizes, kind.collation, *map(int, flags), 0, 0


def _indexes_of(table: Table) -> dict[int, list[int]]:
    return (
        ({1: table.key} if table.key else {0: []}) | dict(enumerate(table.indexed, 2))
        if table.kind == "U"
        else {}
    )


@_view("indexes", "object_id int, index_id int, is_primary_key bit, has_filter bit, data_space_id int")
def _indexes(session: Session) -> Iterator[Row]:
    for table in _visible(session):
        for number in _indexes_of(table):
            yield table.id, number, int(number == 1), 0, _function_id(session, table)


@_view(
    "index_columns",
    "object_id int, index_id int, column_id int, key_ordinal tinyint, partition_ordinal tinyint",
)
def _index_columns(session: Session) -> Iterator[Row]:
    for table in _visible(session):
        divider = [table.partitioning[1]] if table.partitioning else []
        for number, key in _indexes_of(table).items():
            for column in dict.fromkeys(key + divider):
                yield (
                    table.id,
                    number,
                    column,
                    key.index(column) + 1 if column in key else 0,
                    int(column in divider),
                )


@_view("partitions", "object_id int, index_id int, partition_number int, rows bigint")
def _partitions(session: Session) -> Iterator[Row]:
    for table in _visible(session):
        if table.kind != "U":
            continue
        counts = {1: session.query(f"SELECT count(*) FROM {table.stored}")[0][0]}
        if table.partitioning:
            function = session.catalog.functions[table.partitioning[0]]
            numbers = [
                partition_of(function, v)
                for (v,) in session.query(f"SELECT c{table.partitioning[1]} FROM {table.stored}")
            ]
            counts = {number: numbers.count(number) for number in range(1, len(function.boundaries) + 2)}
        for number, count in counts.items():
            yield table.id, int(bool(table.key)), number, count


@_view("partition_schemes", "data_space_id int, function_id int")
def _partition_schemes(session: Session) -> Iterator[Row]:
    return ((number, number) for number, _ in enumerate(session.catalog.functions, 2))


@_view("partition_functions", "function_id int, name sysname, fanout int")
def _partition_functions(session: Session) -> Iterator[Row]:
    for number, (name, function) in enumerate(session.catalog.functions.items(), 2):
        yield number, name, len(function.boundaries) + 1


@_view("foreign_keys", "parent_object_id int, referenced_object_id int, delete_referential_action tinyint")
def _foreign_keys(session: Session) -> Iterator[Row]:
    for table in _visible(session):
        for reference in table.references:
            yield table.id, reference.table_id, int(reference.cascades)


@_view("tables", "object_id int, name sysname, is_tracked_by_cdc bit, is_memory_optimized bit")
def _tables(session: Session) -> Iterator[Row]:
    return (
        (table.id, table.name, int(table.is_captured), int(table.is_in_memory))
        for table in _visible(session)
        if table.kind == "U"
    )


@_view("database_recovery_status", "database_id int, recovery_fork_guid uniqueidentifier")
def _recovery_status(session: Session) -> Iterator[Row]:
    yield 5, session.catalog.fork


@_view("change_tracking_databases", "database_id int")
def _change_tracking_databases(session: Session) -> Iterator[Row]:
    if session.catalog.version is not None:
        yield (5,)


@_view("change_tracking_tables", "object_id int, begin_version bigint, min_valid_version bigint")
def _change_tracking_tables(session: Session) -> Iterator[Row]:
    for table in _visible(session):
        if table.tracking:
            yield table.id, table.tracking.begin_version, table.tracking.min_valid_version


@_view(
    "dm_cdc_log_scan_sessions",
    "session_id int, start_time datetime, end_time datetime, empty_scan_count int, error_count int",
)
def _log_scan_sessions(session: Session) -> Iterator[Row]:
    session.require("view database state")
    database = session.database
    if database.last_scan:
        yield 0, database.last_scan, database.last_scan, 1, 0
        yield 2, database.last_scan, database.last_scan, 0, 0
    if database.last_empty_scan:
        yield 1, database.last_empty_scan, database.last_empty_scan, 1, 0
    if database.fails_to_capture:
        yield 3, session.instance.now(), session.instance.now(), 0, 1
