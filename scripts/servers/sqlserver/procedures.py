"""The system's stored procedures."""

from collections.abc import Callable

from servers.sqlserver import changes
from servers.sqlserver.catalog import Table
from servers.sqlserver.datatypes import Value
from servers.sqlserver.errors import SqlError
from servers.sqlserver.queries import Translator
from servers.sqlserver.replies import Heading, Outcome, Row
from servers.sqlserver.session import Session
from servers.sqlserver.system_views import headings_of
from servers.sqlserver.tokens import Cursor, tokenize

_DESCRIPTION = headings_of(
    "is_hidden bit, column_ordinal int, name sysname, is_nullable bit, system_type_id int,"
    " system_type_name nvarchar(256),"
    " max_length smallint, precision tinyint, scale tinyint, collation_name sysname, user_type_id int,"
    " user_type_database sysname, user_type_schema sysname, user_type_name sysname"
)


def _described(place: int, heading: Heading) -> Row:
    kind = heading.type
    sizes = f"({'max' if kind.length < 0 else kind.length})" if kind.name.endswith(("char", "binary")) else ""
    own = (kind.user_type_id, "master", "sys", kind.name) if kind.family == "clr" else (None,) * 4
    named = (kind.system_type_id, None if kind.family == "clr" else kind.name + sizes)
    return (
        0,
        place,
        heading.name or None,
        int(heading.nullable),
        *named,
        kind.max_length,
        kind.precision,
        kind.scale,
        kind.collation,
        *own,
    )


def _describe(session: Session, tsql: str) -> Outcome:
    t = Translator(session, Cursor(tokenize(tsql)))
    _, headings = t.statement_query()
    t.expect_end()
    return Outcome(_DESCRIPTION, [_described(*pair) for pair in enumerate(headings, 1)], len(headings))


def _writing(session: Session, schema: str, name: str) -> Table:
    session.start_writing()
    return session.table([schema, name])


def _enable_db(session: Session) -> None:
    session.start_writing()
    changes.enable_database(session)


def _enable_table(
    session: Session,
    source_schema: str,
    source_name: str,
    role_name: None,
    capture_instance: str = "",
    supports_net_changes: int = 0,
    captured_column_list: str = "",
) -> None:
    table = _writing(session, source_schema, source_name)
    cursor = Cursor(tokenize(captured_column_list))
    names = cursor.listed(cursor.name) if captured_column_list else None
    changes.enable_capture(session, table, capture_instance or f"{table.schema}_{table.name}", names)


def _disable_table(session: Session, source_schema: str, source_name: str, capture_instance: str) -> None:
    changes.disable_capture(session, _writing(session, source_schema, source_name), capture_instance)


def _scan(session: Session) -> None:
    session.start_writing()
    changes.scan_log(session)


def _cleanup(session: Session, capture_instance: str, low_water_mark: bytes) -> None:
    session.start_writing()
    changes.clean_capture(session, capture_instance, low_water_mark)


def _flush(session: Session, tabletoclean: str) -> None:
    session.start_writing()
    changes.clean_tracking(session, session.table(Cursor(tokenize(tabletoclean)).path()))


def _start_job(session: Session, job_type: str = "capture") -> None:
    session.database.is_capturing = True


def _stop_job(session: Session, job_type: str = "capture") -> None:
    session.database.is_capturing = False


def _change_job(session: Session, job_type: str, pollinginterval: int) -> None:
    session.database.capture_seconds = pollinginterval


def _rename(session: Session, objname: str, newname: str, objtype: str) -> None:
    session.start_writing()
    *path, name = Cursor(tokenize(objname)).path()
    table = session.table(path)
    if table.is_captured:
        raise SqlError(4928, f"Cannot alter column '{name}' because it is 'REPLICATED'.")
    table.column(name).name = newname


def _draw_rowversion(session: Session) -> None:
    """The double's own. The next row gets an older rowversion than those that commit meanwhile."""
    session.drawn_rowversion = session.next_rowversion()


_PROCEDURES: dict[str, Callable[..., Outcome | None]] = {
    "sp_cdc_change_job": _change_job,
    "sp_cdc_cleanup_change_table": _cleanup,
    "sp_cdc_disable_table": _disable_table,
    "sp_cdc_enable_db": _enable_db,
    "sp_cdc_enable_table": _enable_table,
    "sp_cdc_scan": _scan,
    "sp_cdc_start_job": _start_job,
    "sp_cdc_stop_job": _stop_job,
    "sp_describe_first_result_set": _describe,
    "sp_double_draw_rowversion": _draw_rowversion,
    "sp_flush_ct_internal_table_on_demand": _flush,
    "sp_rename": _rename,
}


def call_system(session: Session, name: str, placed: list[Value], named: dict[str, Value]) -> Outcome:
    if name.lower() not in _PROCEDURES:
        raise SqlError(2812, f"Could not find stored procedure '{name}'.")
    try:
        return _PROCEDURES[name.lower()](session, *placed, **named) or Outcome()
    except TypeError as error:
        raise SqlError(201, f"Procedure '{name}' was given the wrong parameters: {error}") from None
