"""Change tracking and change data capture, with the traps that their documentation describes."""

import pickle
from collections.abc import Iterator

from servers.sqlserver.catalog import Table, Tracking
from servers.sqlserver.datatypes import TICKS_PER_SECOND, Value, make_type
from servers.sqlserver.errors import SqlError
from servers.sqlserver.expressions import literal
from servers.sqlserver.functions import max_lsn, min_lsn
from servers.sqlserver.replies import Heading, Row
from servers.sqlserver.session import Session
from servers.sqlserver.storage import (
    create_storage,
    drop_object,
    new_column,
    new_object,
    read_rows,
    store_rows,
)
from servers.sqlserver.system_views import headings_of

# The row before and the row after. An insert has no first, and a delete no second.
Change = tuple[Row | None, Row | None]
_CDC_TABLES = {
    "change_tables": (
        "object_id int, source_object_id int, capture_instance sysname, start_lsn binary(10),"
        " create_date datetime"
    ),
    "captured_columns": "object_id int, column_name sysname, column_id int, is_computed bit",
    "lsn_time_mapping": "start_lsn binary(10), tran_end_time datetime",
    "ddl_history": (
        "source_object_id int, object_id int, required_column_update bit, ddl_command nvarchar(max),"
        " ddl_lsn binary(10)"
    ),
}
_CHANGE_COLUMNS = headings_of(
    "__$start_lsn binary(10), __$seqval binary(10), __$operation int, __$command_id int"
)
_DELETE, _INSERT, _BEFORE, _AFTER = 1, 2, 3, 4


def record(session: Session, table: Table, changes: list[Change]) -> None:
    if not changes or not (table.tracking or table.is_captured):
        return
    places = [table.columns.index(column) for column in table.key_columns()]
    operations = list(_operations(places, changes))
    if table.tracking:
        if session.version is None:
            session.version = session.catalog.version = (session.catalog.version or 0) + 1
        letters = {_DELETE: "D", _INSERT: "I", _AFTER: "U"}
        rows = [
            (session.version, letters[op], *(row[place] for place in places))
            for op, row in operations
            if op != _BEFORE
        ]
        session.execute_many(f"INSERT INTO tracked{table.id} VALUES (?, ?{', ?' * len(places)})", rows)
    if table.is_captured:
        ids = [column.id for column in table.columns]
        _log(session, table, [(operation, dict(zip(ids, row, strict=True))) for operation, row in operations])


def _operations(key: list[int], changes: list[Change]) -> Iterator[tuple[int, Row]]:
    """An update of a key is a delete and an insert, and a statement's deletes come first."""
    moved = []
    for old, new in changes:
        if old and new and all(old[place] == new[place] for place in key):
            yield from ((_BEFORE, old), (_AFTER, new))
            continue
        if old:
            yield _DELETE, old
        if new:
            moved.append((_INSERT, new))
    yield from moved


def enable_tracking(session: Session, table: Table) -> None:
    version = session.catalog.version
    if version is None:
        raise SqlError(
            1718, "Change tracking must be enabled on the database before it can be enabled on a table."
        )
    if not table.key:
        raise SqlError(
            4997, f"Cannot enable change tracking on table '{table.name}'. It requires a primary key."
        )
    table.tracking = Tracking(version, version)
    keys = ", ".join(f"{column.stored} COLLATE {column.type.order}" for column in table.key_columns())
    session.query(f"DROP TABLE IF EXISTS tracked{table.id}")
    session.query(f"CREATE TABLE tracked{table.id} (version, operation, {keys})")


def clean_tracking(session: Session, table: Table) -> None:
    """As if all that was tracked were older than the retention."""
    if table.tracking:
        table.tracking.min_valid_version = session.catalog.version or 0
        session.query(f"DELETE FROM tracked{table.id}")


def tracked_changes(session: Session, table: Table, version: Value) -> tuple[str, list[Heading]]:
    """CHANGETABLE(CHANGES). A version that is too old gives what is left, and no error."""
    if not table.tracking:
        raise SqlError(22105, f"Change tracking is not enabled on table '{table.name}'.")
    session.require("view change tracking", table)
    keys = table.key_columns()
    side = f"tracked{table.id}"
    groups = (
        f"SELECT min(rowid) AS first, max(rowid) AS last FROM {side} WHERE version > {literal(version or 0)}"
        f" GROUP BY {', '.join(column.stored for column in keys)}"
    )
    sql = (
        "SELECT z.version AS o0, CASE WHEN z.operation = 'D' THEN 'D' WHEN a.operation = 'I' THEN 'I'"
        " ELSE 'U' END AS o1, "
        + ", ".join(f"z.{column.stored} AS o{place}" for place, column in enumerate(keys, 2))
        + f" FROM ({groups}) g JOIN {side} a ON a.rowid = g.first JOIN {side} z ON z.rowid = g.last"
    )
    return sql, headings_of("SYS_CHANGE_VERSION bigint, SYS_CHANGE_OPERATION nchar(1)") + [
        Heading(c.name, c.type) for c in keys
    ]


def _cdc(session: Session, name: str) -> Table:
    return session.table(["cdc", name])


def _next_lsn(session: Session) -> bytes:
    return (next(session.database.numbers) << 16).to_bytes(10)


def _log(session: Session, table: Table | None, content: object) -> None:
    if session.lsn is None:
        session.lsn = int.from_bytes(_next_lsn(session))
    entry: list[Value] = [
        session.lsn.to_bytes(10),
        session.instance.now(),
        table.id if table else 0,
        pickle.dumps(content),
    ]
    session.query("INSERT INTO log VALUES (?, ?, ?, ?)", entry)


def log_alteration(session: Session, table: Table, command: str, retyped: str | None) -> None:
    if not table.is_captured:
        return
    _log(session, table, (command, retyped is not None))
    for change_id, source_id, *_ in read_rows(session, _cdc(session, "change_tables")):
        for column in session.catalog.tables[int(change_id or 0)].columns:
            if source_id == table.id and column.name == retyped:
                column.type = table.column(column.name).type


def _create_cdc_table(session: Session, name: str, headings: list[Heading]) -> Table:
    table = new_object(session, ["cdc", name])
    for heading in headings:
        new_column(table, heading.name, heading.type)
    create_storage(session, table)
    return table


def enable_database(session: Session) -> None:
    session.catalog.is_captured = True
    session.catalog.schemas.append("cdc")
    for name, declaration in _CDC_TABLES.items():
        _create_cdc_table(session, name, headings_of(declaration))
    session.query("CREATE TABLE log (lsn, time, table_id, content)")


def enable_capture(session: Session, table: Table, instance: str, names: list[str] | None) -> None:
    if not session.catalog.is_captured:
        raise SqlError(22901, "The database is not enabled for Change Data Capture.")
    instances = _cdc(session, "change_tables")
    if len(read_rows(session, instances, f"c2 = {table.id}")) == 2:
        raise SqlError(22962, f"Two capture instances already exist for source table '{table.name}'.")
    columns = [table.column(name) for name in names] if names else table.columns
    headings = [
        Heading(c.name, make_type("binary", 8) if c.type.name == "timestamp" else c.type) for c in columns
    ]
    change_table = _create_cdc_table(session, f"{instance}_CT", _CHANGE_COLUMNS + headings)
    # Until the capture job comes this far, the instance starts above the highest LSN.
    _log(session, None, None)
    store_rows(
        session,
        instances,
        [(change_table.id, table.id, instance, (session.lsn or 0).to_bytes(10), session.instance.now())],
    )
    described = [(change_table.id, c.name, c.id, int(bool(c.computed))) for c in columns]
    store_rows(session, _cdc(session, "captured_columns"), described)
    table.is_captured = True


def disable_capture(session: Session, table: Table, instance: str) -> None:
    instances = _cdc(session, "change_tables")
    for _, _, name, *_ in read_rows(session, instances, f"c2 = {table.id}"):
        if instance in ("all", name):
            drop_object(session, _cdc(session, f"{name!s}_CT"))
            session.query(f"DELETE FROM {instances.stored} WHERE c3 = ?", [name])
    table.is_captured = bool(read_rows(session, instances, f"c2 = {table.id}"))


def clean_capture(session: Session, instance: str, low_water_mark: Value) -> None:
    session.query(
        f"UPDATE {_cdc(session, 'change_tables').stored} SET c4 = ? WHERE c3 = ?", [low_water_mark, instance]
    )
    session.query(f"DELETE FROM {_cdc(session, f'{instance}_CT').stored} WHERE c1 < ?", [low_water_mark])


def is_scan_due(session: Session) -> bool:
    """Whether the capture job would have work now. If it would find none, that is noted."""
    database, now = session.database, session.instance.now()
    if not session.catalog.is_captured or not database.is_capturing or database.fails_to_capture:
        return False
    # The difference comes first: a float cannot hold a time in ticks exactly.
    if now - (database.last_scan or 0) < database.capture_seconds * TICKS_PER_SECOND:
        return False
    if session.query("SELECT 1 FROM log LIMIT 1"):
        return True
    database.last_scan = database.last_empty_scan = now
    return False


def scan_log(session: Session) -> None:
    """One session of the capture job."""
    times = {}
    for lsn, time, table_id, content in session.query("SELECT * FROM log ORDER BY rowid"):
        assert isinstance(content, bytes)
        times[lsn] = time
        entry = pickle.loads(content)
        for change_id, *_ in read_rows(
            session, _cdc(session, "change_tables"), f"c2 = {table_id!r} AND c4 <= {literal(lsn)}"
        ):
            if isinstance(entry, tuple):
                store_rows(
                    session,
                    _cdc(session, "ddl_history"),
                    [(table_id, change_id, int(entry[1]), entry[0], lsn)],
                )
            else:
                _capture(session, session.catalog.tables[int(change_id or 0)], lsn, entry)
    store_rows(session, _cdc(session, "lsn_time_mapping"), times.items())
    session.query("DELETE FROM log")
    session.database.last_scan = session.instance.now()


def _capture(
    session: Session, change_table: Table, lsn: Value, operations: list[tuple[int, dict[int, Value]]]
) -> None:
    """A statement's rows share one `__$seqval`, so that only `__$command_id` gives their order."""
    captured = read_rows(session, _cdc(session, "captured_columns"), f"c1 = {change_table.id}")
    sequence = _next_lsn(session)
    rows = []
    command = 0
    for operation, values in operations:
        command = command if operation == _AFTER else next(session.database.numbers)
        cells = [
            None if is_computed else values.get(int(number or 0)) for _, _, number, is_computed in captured
        ]
        rows.append((lsn, sequence, operation, command, *cells))
    # Nothing promises the order in which they are stored.
    store_rows(session, change_table, reversed(rows))


def captured_changes(
    session: Session, instance: str, first: Value, last: Value, option: Value
) -> tuple[str, list[Heading]]:
    """cdc.fn_cdc_get_all_changes_<instance>, which has one misleading error for every bad range."""
    table = _cdc(session, f"{instance}_CT")
    ends = [
        end for end in (min_lsn(session, instance), first, last, max_lsn(session)) if isinstance(end, bytes)
    ]
    if len(ends) < 4 or ends != sorted(ends) or option not in ("all", "all update old"):
        raise SqlError(
            313,
            "An insufficient number of arguments were supplied for the procedure or function"
            " cdc.fn_cdc_get_all_changes_ ... .",
        )
    columns = [column for column in table.columns if column.name != "__$command_id"]
    selected = ", ".join(f"{column.stored} AS o{place}" for place, column in enumerate(columns))
    condition = (
        f"c1 BETWEEN {literal(first)} AND {literal(last)} AND c3 <> {_BEFORE if option == 'all' else 0}"
    )
    return f"SELECT {selected} FROM {table.stored} WHERE {condition}", [
        Heading(c.name, c.type) for c in columns
    ]
