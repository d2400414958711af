"""INSERT, UPDATE, DELETE and bulk loads."""

import math
from collections.abc import Sequence

from servers.sqlserver.catalog import Column, Table
from servers.sqlserver.changes import Change, record
from servers.sqlserver.conversions import convert, require_implicit
from servers.sqlserver.datatypes import Type, Value
from servers.sqlserver.errors import SqlError, unknown
from servers.sqlserver.expressions import Expression, Scope
from servers.sqlserver.queries import Translator
from servers.sqlserver.replies import Outcome, Row
from servers.sqlserver.session import Session
from servers.sqlserver.storage import store_rows
from servers.sqlserver.tokens import STARTERS, Cursor


def _target(t: Translator, right: str) -> Table:
    t.session.start_writing()
    table = t.session.table(t.cursor.path())
    if table.kind != "U":
        raise unknown("how to change a view")
    t.session.require(right, table)
    return table


def _require_writable(column: Column) -> None:
    if column.computed or column.type.name == "timestamp":
        raise SqlError(271 if column.computed else 273, f'The column "{column.name}" cannot be modified.')


def _stored(value: Value, source: Type, column: Column) -> Value:
    return convert(value, source, column.type, cuts=False)


def _converted(columns: list[Column], types: list[Type], rows: list[Row]) -> list[Row]:
    if len(types) != len(columns):
        raise SqlError(213, "Column name or number of supplied values does not match table definition.")
    for kind, column in zip(types, columns, strict=True):
        require_implicit(kind, column.type)
    if types == [column.type for column in columns]:
        return rows
    return [tuple(map(_stored, row, types, columns)) for row in rows]


def default_of(session: Session, column: Column) -> Value:
    t = Translator(session, Cursor(column.default))
    return t.evaluate(t.cast(t.value(), column.type)) if column.default else None


def _completed(session: Session, table: Table, values: dict[int, Value]) -> Row:
    """A whole row, with what the server gives it."""
    for column in table.columns:
        if column.type.name == "timestamp":
            values[column.id] = session.next_rowversion().to_bytes(8)
        elif column.is_identity:
            last = session.database.identities.get(table.id, 0)
            session.database.identities[table.id] = max(
                last, int(values.setdefault(column.id, last + 1) or 0)
            )
        elif column.id not in values:
            values[column.id] = default_of(session, column)
        if values[column.id] is None and not column.nullable:
            raise SqlError(
                515, f"Cannot insert the value NULL into column '{column.name}'; it does not allow nulls."
            )
    for column in table.columns:
        if column.computed:
            t = Translator(session, Cursor(column.computed))
            t.add_row(table, values)
            values[column.id] = t.evaluate(t.value())
    return tuple(values[column.id] for column in table.columns)


def _store_unless_duplicate(session: Session, table: Table, row: Row) -> bool:
    try:
        store_rows(session, table, [row])
    except SqlError as error:
        if error.number != 2627:
            raise
        return False
    return True


def _insert_rows(session: Session, table: Table, rows: Sequence[dict[int, Value]]) -> int:
    whole = [_completed(session, table, values) for values in rows]
    if table.ignores_duplicates:
        whole = [row for row in whole if _store_unless_duplicate(session, table, row)]
    else:
        store_rows(session, table, whole)
    record(session, table, [(None, row) for row in whole])
    return len(whole)


def _by_id(columns: list[Column], rows: list[Row]) -> list[dict[int, Value]]:
    ids = [column.id for column in columns]
    return [dict(zip(ids, row, strict=True)) for row in rows]


def _values(t: Translator, columns: list[Column]) -> list[Row]:
    tuples = t.cursor.listed(lambda: t.cursor.enclosed(t.value))
    if len(tuples) > 1000:
        raise SqlError(
            10738, "The number of row value expressions exceeds the maximum of 1000 row values.", 15
        )
    # Each column's values meet in one type before they meet the table.
    unified = [t.unify(list(values)) for values in zip(*tuples, strict=True)]
    rows = list(zip(*([t.evaluate(value) for value in values] for values in unified), strict=True))
    return _converted(columns, [values[0].type for values in unified], rows)


def insert(t: Translator) -> Outcome:
    cursor, session = t.cursor, t.session
    cursor.take("into")
    table = _target(t, "insert")
    columns = [c for c in table.columns if not (c.is_identity or c.computed or c.type.name == "timestamp")]
    if cursor.sees("("):
        columns = cursor.enclosed(lambda: table.column(cursor.name()))
    for column in columns:
        _require_writable(column)
    if any(column.is_identity for column in columns) != (session.identity_insert == table.id):
        number = 545 if session.identity_insert == table.id else 544
        raise SqlError(
            number, f"The identity column of '{table.name}' takes a value only when IDENTITY_INSERT is ON."
        )
    if cursor.take("values"):
        rows = _values(t, columns)
    else:
        sql, headings = t.query(is_nested=False)
        rows = _converted(columns, [heading.type for heading in headings], session.query(sql))
    count = _insert_rows(session, table, _by_id(columns, rows))
    notice = SqlError(3604, "Duplicate key was ignored.", 0) if count < len(rows) else None
    return Outcome(count=count, notice=notice)


def _matches(
    t: Translator, table: Table, sources: str, values: list[Expression]
) -> dict[Value, tuple[Row, Row]]:
    """By rowid: the row, and the values for it."""
    [target] = t.scope.named([table.schema, table.name])
    width = len(table.columns)
    selected = ", ".join([f"{target.alias}.rowid", *(value.sql for value in target.columns + values)])
    rows = t.session.query(f"SELECT {selected} FROM {sources}{t.where_clause()}")
    return {row[0]: (row[1 : width + 1], row[width + 1 :]) for row in rows}


def _sources(t: Translator, table: Table) -> str:
    """The optional FROM clause, and the table unless that names it."""
    t.scope = Scope()
    sources = [t.from_clause()] if t.cursor.take("from") else []
    if not t.scope.named([table.schema, table.name]):
        sources.append(t.add_table(table, [table.schema, table.name]))
    return ", ".join(sources)


def update(t: Translator) -> Outcome:
    cursor, session = t.cursor, t.session
    table = _target(t, "update")
    cursor.expect("set")
    start = cursor.at
    cursor.at = cursor.find("from", STARTERS | {";"}) or start
    sources = _sources(t, table)
    end, cursor.at = cursor.at, start

    def assignment() -> tuple[Column, Expression]:
        column = table.column(cursor.name())
        _require_writable(column)
        if column.is_identity:
            raise SqlError(8102, f"Cannot update identity column '{column.name}'.")
        cursor.expect("=")
        return column, t.value()

    assignments = cursor.listed(assignment)
    cursor.at = max(cursor.at, end)
    columns, values = [column for column, _ in assignments], [value for _, value in assignments]
    matches = _matches(t, table, sources, values)
    olds = [old for old, _ in matches.values()]
    given = _converted(columns, [value.type for value in values], [new for _, new in matches.values()])
    pairs = zip(_by_id(table.columns, olds), _by_id(columns, given), strict=True)
    news = [_completed(session, table, old | new) for old, new in pairs]
    if any(column.id in table.key for column in columns):
        # All at once, so that keys may pass each other.
        session.execute_many(f"DELETE FROM {table.stored} WHERE rowid = ?", [(rowid,) for rowid in matches])
        store_rows(session, table, news)
    else:
        assigned = ", ".join(f"{column.stored} = ?" for column in table.columns)
        rows = [(*new, rowid) for new, rowid in zip(news, matches, strict=True)]
        session.execute_many(f"UPDATE {table.stored} SET {assigned} WHERE rowid = ?", rows)
    changes: list[Change] = list(zip(olds, news, strict=True))
    record(session, table, changes)
    return Outcome(count=len(news))


def delete(t: Translator) -> Outcome:
    t.cursor.take("from")
    table = _target(t, "delete")
    matches = _matches(t, table, _sources(t, table), [])
    t.session.execute_many(f"DELETE FROM {table.stored} WHERE rowid = ?", [(rowid,) for rowid in matches])
    record(t.session, table, [(old, None) for old, _ in matches.values()])
    return Outcome(count=len(matches))


def announce_bulk(t: Translator) -> Outcome:
    """INSERT BULK."""
    cursor = t.cursor
    if t.session.instance.refuses_bulk:
        raise SqlError(4834, "You do not have permission to use the bulk load statement.")
    table = t.session.table(cursor.path())
    t.session.require("insert", table)
    columns = cursor.enclosed(lambda: (table.column(cursor.name()), cursor.type())[0])
    hints = (
        cursor.enclosed(lambda: cursor.one_of("keep_nulls", "tablock", "check_constraints", "fire_triggers"))
        if cursor.take("with")
        else []
    )
    t.session.bulk = table, columns, "keep_nulls" in hints
    return Outcome()


def load_bulk(session: Session, types: list[Type], rows: list[Row]) -> int:
    if not session.bulk:
        raise SqlError(4022, "Bulk load data was not expected.")
    (table, columns, keeps_nulls), session.bulk = session.bulk, None
    if any(isinstance(value, float) and not math.isfinite(value) for row in rows for value in row):
        raise SqlError(4816, "Invalid data for type float.")
    with session.statement():
        session.start_writing()
        values = _by_id(columns, _converted(columns, types, rows))
        if not keeps_nulls:
            values = [{number: value for number, value in row.items() if value is not None} for row in values]
        return _insert_rows(session, session.table([table.schema, table.name]), values)
