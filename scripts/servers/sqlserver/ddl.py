"""CREATE, ALTER, DROP, TRUNCATE and GRANT."""

from dataclasses import replace

from servers.sqlserver import changes
from servers.sqlserver.catalog import Column, PartitionFunction, Reference, Table
from servers.sqlserver.conversions import convert, require_implicit
from servers.sqlserver.datatypes import MAX, Type, locale_of
from servers.sqlserver.dml import default_of
from servers.sqlserver.errors import SqlError, unknown
from servers.sqlserver.queries import Translator
from servers.sqlserver.storage import create_storage, declaration, drop_object, new_column, new_object
from servers.sqlserver.tokens import Token


def _expression(t: Translator) -> tuple[list[Token], Type]:
    start = t.cursor.at
    kind = t.value().type
    return t.cursor.tokens[start : t.cursor.at], kind


def _collated_type(t: Translator) -> Type:
    kind = t.cursor.type()
    if not t.cursor.take("collate"):
        return kind
    collation = t.cursor.name()
    locale_of(collation)
    return replace(kind, collation=collation)


def _index_columns(t: Translator, table: Table) -> list[Column]:
    cursor = t.cursor
    return cursor.enclosed(
        lambda: (table.column(cursor.name()), cursor.take("asc") or cursor.take("desc"))[0]
    )


def _require_indexable(columns: list[Column]) -> str:
    for column in columns:
        if column.type.length == MAX or not column.type.is_comparable:
            raise SqlError(
                1919,
                f"Column '{column.name}' is of a type that is invalid for use as a key column in an index.",
            )
    return ", ".join(column.stored for column in columns)


def _constraint(t: Translator, table: Table, own: Column | None, constraints: list[str]) -> bool:
    cursor = t.cursor
    if cursor.take("constraint"):
        cursor.name()
    if cursor.take("primary", "key"):
        _ = cursor.take("clustered") or cursor.take("nonclustered")
        key = [own] if own else _index_columns(t, table)
        for column in key:
            column.nullable = False
        table.key = [column.id for column in key]
        table.ignores_duplicates = cursor.take("with", "(", "ignore_dup_key", "=", "on", ")")
        constraints.append(f"UNIQUE ({_require_indexable(key)})")
    elif own and cursor.take("references"):
        parent = t.session.table(cursor.path())
        table.references.append(Reference(parent.id, cursor.take("on", "delete", "cascade")))
        action = " ON DELETE CASCADE" * table.references[-1].cascades
        constraints.append(
            f"FOREIGN KEY ({own.stored}) REFERENCES {parent.stored} (c{parent.key[0]}){action}"
        )
    else:
        return False
    return True


def _column(t: Translator, table: Table, constraints: list[str]) -> Column:
    cursor = t.cursor
    name = cursor.name()
    if cursor.take("as"):
        computing = Translator(t.session, cursor)
        computing.add_row(table, {})
        tokens, kind = _expression(computing)
        column = new_column(table, name, kind)
        column.computed = tokens
        return column
    column = new_column(table, name, _collated_type(t))
    # Without this setting, which db-lib does not make, a column takes no NULL unless it says so.
    column.nullable = "ansi_null_dflt_on" in t.session.switches and column.type.name != "timestamp"
    while True:
        if cursor.take("null") or cursor.take("not", "null"):
            column.nullable = cursor.peek(-2).key != "not"
        elif cursor.take("identity"):
            column.is_identity, column.nullable = True, False
            if cursor.sees("(") and cursor.enclosed(cursor.integer) != [1, 1]:
                raise unknown("an identity that does not count from 1 by 1")
        elif cursor.sees("constraint") and cursor.peek(2).key == "default":
            cursor.next()
            column.default_name = cursor.name()
        elif cursor.take("default"):
            column.default = _expression(t)[0]
        elif not _constraint(t, table, column, constraints):
            return column


def _create_table(t: Translator) -> None:
    cursor, session = t.cursor, t.session
    table = new_object(session, cursor.path())
    session.require("create table", table)
    constraints: list[str] = []
    cursor.enclosed(lambda: _constraint(t, table, None, constraints) or _column(t, table, constraints))
    if cursor.take("on"):
        function = session.catalog.schemes[cursor.name().lower()]
        table.partitioning = function, _index_columns(t, table)[0].id
    table.is_in_memory = cursor.take("with", "(", "memory_optimized", "=", "on", ")")
    create_storage(session, table, constraints)


def _create_index(t: Translator) -> None:
    t.cursor.name()
    t.cursor.expect("on")
    table = t.session.table(t.cursor.path())
    columns = _index_columns(t, table)
    table.indexed.append([column.id for column in columns])
    t.session.query(
        f"CREATE INDEX i{table.id}_{len(table.indexed)} ON {table.stored} ({_require_indexable(columns)})"
    )


def _create_module(t: Translator, kind: str) -> None:
    """A view or a procedure, which takes the rest of its batch."""
    cursor = t.cursor
    module = new_object(t.session, cursor.path(), kind)
    while cursor.peek().kind == "variable":
        new_column(module, cursor.next().text.lower(), cursor.type())
        cursor.take(",")
    cursor.expect("as")
    module.body = cursor.tokens[cursor.at :]
    if kind == "P":
        cursor.at = len(cursor.tokens)
        return
    for heading in t.subquery()[1]:
        new_column(module, heading.name, heading.type)
    t.expect_end()


def _create_partitioning(t: Translator) -> None:
    cursor, catalog = t.cursor, t.session.catalog
    is_scheme = cursor.one_of("scheme", "function") == "scheme"
    name = cursor.name().lower()
    if is_scheme:
        cursor.expect("as", "partition")
        catalog.schemes[name] = cursor.name().lower()
        cursor.expect("all", "to")
        cursor.enclosed(cursor.name)
        return
    [kind] = cursor.enclosed(cursor.type)
    cursor.expect("as", "range")
    is_right = cursor.one_of("left", "right") == "right"
    cursor.expect("for", "values")
    catalog.functions[name] = PartitionFunction(
        kind, is_right, cursor.enclosed(lambda: t.evaluate(t.cast(t.value(), kind)))
    )


def create(t: Translator) -> None:
    cursor, session = t.cursor, t.session
    is_first = cursor.at == 1
    replaces = cursor.take("or", "alter")
    kind = cursor.one_of(
        "table", "index", "view", "procedure", "schema", "partition", "database", "login", "user"
    )
    if kind in ("view", "procedure", "schema") and not is_first:
        raise SqlError(111, f"'CREATE {kind.upper()}' must be the first statement in a query batch.", 15)
    if replaces:
        start = cursor.at
        if old := session.find(cursor.path()):
            drop_object(session, old)
        cursor.at = start
    match kind:
        case "table":
            _create_table(t)
        case "index":
            _create_index(t)
        case "view" | "procedure":
            _create_module(t, kind[0].upper())
        case "partition":
            _create_partitioning(t)
        case "database":
            session.instance.create_database(cursor.name())
        case "login":
            name = cursor.name()
            cursor.expect("with", "password", "=")
            session.instance.passwords[name] = cursor.next().text
        case "user":
            cursor.name()
        case "schema" if session.catalog.schema_id(cursor.peek().text) is None:
            session.catalog.schemas.append(cursor.name())
        case _:
            raise SqlError(2714, f"There is already an object named '{cursor.name()}' in the database.")


def _alter_column(t: Translator, table: Table) -> str:
    column = table.column(t.cursor.name())
    old, column.type = column.type, _collated_type(t)
    require_implicit(old, column.type)
    column.nullable = t.cursor.take("null") or not t.cursor.take("not", "null")
    converted = t.session.call(lambda value: convert(value, old, column.type, cuts=False), column.stored)
    t.session.query(f"UPDATE {table.stored} SET {column.stored} = {converted}")
    return column.name


def _add_column(t: Translator, table: Table) -> None:
    session = t.session
    column = _column(t, table, [])
    session.query(f"ALTER TABLE {table.stored} ADD {declaration(column)}")
    if not column.nullable:
        if not column.default and session.query(f"SELECT 1 FROM {table.stored} LIMIT 1"):
            raise SqlError(4901, "ALTER TABLE only allows columns to be added that can contain nulls.")
        # No version and no change row tells of these values.
        session.query(f"UPDATE {table.stored} SET {column.stored} = ?", [default_of(session, column)])


def _drop_column(t: Translator, table: Table) -> None:
    column = table.column(t.cursor.name())
    if column.default or any(column.id in key for key in [table.key, *table.indexed]):
        raise SqlError(5074, f"An object is dependent on column '{column.name}'.")
    if len(table.columns) == 1:
        raise SqlError(4923, f"'{column.name}' is the only data column in table '{table.name}'.")
    table.columns.remove(column)


def _alter_table(t: Translator) -> None:
    cursor, session = t.cursor, t.session
    start = cursor.at - 2
    table = session.table(cursor.path())
    session.require("alter", table)
    retyped = None
    if cursor.take("enable", "change_tracking"):
        changes.enable_tracking(session, table)
        return
    if cursor.take("disable", "change_tracking"):
        table.tracking = None
        return
    if cursor.take("add"):
        cursor.listed(lambda: _add_column(t, table))
    elif cursor.take("drop", "column"):
        cursor.listed(lambda: _drop_column(t, table))
    elif cursor.take("drop", "constraint"):
        name = cursor.name()
        [column] = [column for column in table.columns if column.default_name == name]
        column.default = []
    else:
        cursor.expect("alter", "column")
        retyped = _alter_column(t, table)
    changes.log_alteration(
        session, table, " ".join(token.text for token in cursor.tokens[start : cursor.at]), retyped
    )


def _alter_database(t: Translator) -> None:
    cursor, catalog = t.cursor, t.session.catalog
    name = cursor.next()
    if name.key != "current" and name.text != t.session.database.name:
        raise unknown("how to alter another database")
    cursor.expect("set")
    option = cursor.one_of("allow_snapshot_isolation", "read_committed_snapshot", "change_tracking")
    if option == "change_tracking":
        cursor.expect("=")
    is_on = cursor.one_of("on", "off") == "on"
    if option == "allow_snapshot_isolation":
        catalog.allows_snapshots = is_on
    elif option == "read_committed_snapshot":
        catalog.reads_committed_snapshots = is_on
    else:
        catalog.version = 0 if is_on else None
        if cursor.take("(", "change_retention", "="):
            cursor.integer()
            cursor.expect("days", ",", "auto_cleanup", "=", "on", ")")


def alter(t: Translator) -> None:
    if t.cursor.one_of("table", "database") == "table":
        _alter_table(t)
    else:
        _alter_database(t)


def drop(t: Translator) -> None:
    cursor, session = t.cursor, t.session
    cursor.one_of("table", "view", "procedure")
    is_optional = cursor.take("if", "exists")
    path = cursor.path()
    if table := session.find(path):
        session.require("alter", table)
        if table.is_captured:
            changes.disable_capture(session, table, "all")
        drop_object(session, table)
    elif not is_optional:
        raise SqlError(
            3701, f"Cannot drop '{path[-1]}', because it does not exist or you do not have permission.", 11
        )


def truncate(t: Translator) -> None:
    t.cursor.expect("table")
    table = t.session.table(t.cursor.path())
    if table.is_captured:
        raise SqlError(
            4711, f"Cannot truncate table '{table.name}' because it is enabled for Change Data Capture."
        )
    t.session.query(f"DELETE FROM {table.stored}")
    t.session.database.identities.pop(table.id, None)
    if table.tracking:
        changes.enable_tracking(t.session, table)


def grant(t: Translator) -> None:
    cursor, session = t.cursor, t.session
    words = []
    while not cursor.sees("on") and not cursor.sees("to"):
        words.append(cursor.next().key)
    ids = [0]
    if cursor.take("on", "schema", ":", ":"):
        schema = cursor.name()
        ids = [table.id for table in session.catalog.tables.values() if table.schema == schema]
    elif cursor.take("on"):
        ids = [session.table(cursor.path()).id]
    cursor.expect("to")
    user = cursor.name()
    session.catalog.grants |= {
        (user, right.strip(), number) for right in " ".join(words).split(",") for number in ids
    }
