"""SELECT and its FROM clause."""

import itertools
import json
from dataclasses import replace

from servers.sqlserver.catalog import Table
from servers.sqlserver.changes import captured_changes, tracked_changes
from servers.sqlserver.conversions import convert
from servers.sqlserver.datatypes import INT, NULL, TEXT, Value
from servers.sqlserver.errors import SqlError, unknown
from servers.sqlserver.expressions import Expression, Expressions, Scope, Source, column_expression, literal
from servers.sqlserver.replies import Heading, Row
from servers.sqlserver.session import Session
from servers.sqlserver.system_views import read_view
from servers.sqlserver.tokens import END, STARTERS, Cursor

_ALIASES = (f"a{number}" for number in itertools.count())
_LIST_ENDS = STARTERS | {";", "union"}
_ALL_CHANGES = "fn_cdc_get_all_changes_"
# A query for SQLite, whose columns are called o0, o1 and so on, and their headings.
Query = tuple[str, list[Heading]]


def table_headings(table: Table) -> list[Heading]:
    return [Heading(c.name, c.type, c.nullable, c.is_identity, bool(c.computed)) for c in table.columns]


def _rows_query(headings: list[Heading], rows: list[Row]) -> Query:
    values = ", ".join(f"({', '.join(map(literal, row))})" for row in rows or [(None,) * len(headings)])
    columns = ", ".join(f"column{place + 1} AS o{place}" for place in range(len(headings)))
    return f"SELECT {columns} FROM (VALUES {values}) WHERE {len(rows)}", headings


class Translator(Expressions):
    def __init__(self, session: Session, cursor: Cursor):
        super().__init__(session, cursor)
        self.named_queries: dict[str, Query] = {}

    def subquery(self) -> Query:
        return self.query(is_nested=True)

    def statement_query(self) -> Query:
        def named() -> None:
            name = self.cursor.name().lower()
            self.cursor.expect("as")
            [self.named_queries[name]] = self.cursor.enclosed(self.subquery)

        if self.cursor.take("with"):
            self.cursor.listed(named)
        return self.query(is_nested=False)

    def query(self, *, is_nested: bool) -> Query:
        outer, self.scope = self.scope, Scope(self.scope)
        try:
            return self._select(is_nested)
        finally:
            self.scope = outer

    def _select(self, is_nested: bool) -> Query:
        cursor = self.cursor
        cursor.expect("select")
        distinct = "DISTINCT " if cursor.take("distinct") else ""
        limit = None
        if cursor.take("top"):
            limit = self.evaluate(cursor.enclosed(self.value)[0]) if cursor.sees("(") else cursor.integer()
        start, sources = cursor.at, ""
        if (middle := cursor.find("from", _LIST_ENDS)) is not None:
            cursor.at = middle + 1
            sources = f" FROM {self.from_clause()}"
        end, cursor.at = cursor.at, start
        items = [item for items in cursor.listed(self._items) for item in items]
        if middle is not None:
            cursor.expect("from")
            cursor.at = end
        values = [self.cast(value, INT) if value.type == NULL else value for _, value in items]
        columns = ", ".join(
            f"{value.sql} COLLATE {value.type.order} AS o{place}" for place, value in enumerate(values)
        )
        sql = f"SELECT {distinct}{columns}{sources}{self.where_clause()}"
        if cursor.take("group", "by"):
            sql += f" GROUP BY {', '.join(cursor.listed(lambda: self.value().ordered))}"
        names = [name for name, _ in items]
        sql += self._order_clause(names, may_sort=limit is not None or not is_nested)
        headings = [
            replace(v.heading or Heading("", v.type), name=name)
            for name, v in zip(names, values, strict=True)
        ]
        return sql + ("" if limit is None else f" LIMIT {limit!r}"), headings

    def where_clause(self) -> str:
        return f" WHERE {self.condition()}" if self.cursor.take("where") else ""

    def _order_clause(self, names: list[str], *, may_sort: bool) -> str:
        cursor = self.cursor

        def item() -> str:
            if cursor.peek().kind == "number":
                return str(cursor.integer())
            if cursor.sees_name() and cursor.peek().text in names and cursor.peek(1).key not in (".", "("):
                return str(names.index(cursor.name()) + 1)
            return self.value().ordered

        if not cursor.take("order", "by"):
            return ""
        sql = f" ORDER BY {self.sorting(item)}"
        if cursor.take("offset"):
            skipped = cursor.integer()
            cursor.expect("rows", "fetch", "next")
            sql += f" LIMIT {cursor.integer()} OFFSET {skipped}"
            cursor.expect("rows", "only")
        elif not may_sort:
            raise SqlError(
                1033, "The ORDER BY clause is invalid in views, derived tables and subqueries.", 15
            )
        return sql

    def _items(self) -> list[tuple[str, Expression]]:
        cursor = self.cursor
        path = [cursor.name()] if cursor.peek(1).key == "." and cursor.peek(2).key == "*" else []
        if cursor.take(".", "*") if path else cursor.take("*"):
            return [
                (c.heading.name, c) for source in self.scope.named(path) for c in source.columns if c.heading
            ]
        value = self.value()
        has_name = cursor.take("as") or cursor.sees_name()
        return [(cursor.name() if has_name else value.heading.name if value.heading else "", value)]

    def from_clause(self) -> str:
        cursor = self.cursor
        sql = self._source()
        while True:
            if cursor.take(",") or cursor.take("cross", "join"):
                sql += f", {self._source()}"
                continue
            is_outer = cursor.take("left", "join") or cursor.take("left", "outer", "join")
            if not (is_outer or cursor.take("join") or cursor.take("inner", "join")):
                return sql
            sql += f" {'LEFT ' * is_outer}JOIN {self._source()}"
            if is_outer:
                joined = self.scope.sources[-1]
                joined.columns = [
                    replace(c, heading=c.heading and replace(c.heading, nullable=True))
                    for c in joined.columns
                ]
            cursor.expect("on")
            sql += f" ON {self.condition()}"

    def add_table(self, table: Table, path: list[str]) -> str:
        alias = next(_ALIASES)
        pairs = zip(table.columns, table_headings(table), strict=True)
        self.scope.sources.append(
            Source(path, alias, [column_expression(f"{alias}.{c.stored}", h) for c, h in pairs])
        )
        return f"{table.stored} {alias}"

    def add_row(self, table: Table, values: dict[int, Value]) -> None:
        """Lets a computed column's expression name the others."""
        pairs = zip(table.columns, table_headings(table), strict=True)
        columns = [replace(self.constant(values.get(c.id), c.type), heading=heading) for c, heading in pairs]
        self.scope.sources.append(Source([table.name], "", columns))

    def _add_query(self, query: Query, path: list[str] | None) -> str:
        cursor = self.cursor
        sql, headings = query
        if cursor.take("as") or cursor.sees_name() or path is None:
            path = [cursor.name()]
            if cursor.sees("("):
                headings = [
                    replace(h, name=name)
                    for h, name in zip(headings, cursor.enclosed(cursor.name), strict=True)
                ]
        names = [heading.name.lower() for heading in headings]
        if "" in names or len(set(names)) < len(names):
            raise SqlError(8155 if "" in names else 8156, f"A column of '{path[-1]}' has no name of its own.")
        alias = next(_ALIASES)
        self.scope.sources.append(
            Source(path, alias, [column_expression(f"{alias}.o{n}", h) for n, h in enumerate(headings)])
        )
        return f"({sql}) {alias}"

    def _source(self) -> str:
        cursor, session = self.cursor, self.session
        if cursor.sees("("):
            return self._add_query(cursor.enclosed(self.subquery)[0], None)
        path = cursor.path()
        if cursor.sees("("):
            is_tracking = path[0].lower() == "changetable"
            return self._add_query(
                self._tracked() if is_tracking else self._table_function(path), None if is_tracking else path
            )
        if len(path) == 1 and path[0].lower() in self.named_queries:
            return self._add_query(self.named_queries[path[0].lower()], path)
        if path[0].lower() == "sys":
            return self._add_query(_rows_query(*read_view(session, path[-1])), path)
        table = session.table(path)
        self._require_access(table)
        if table.kind == "V":
            view = Translator(session, Cursor(table.body))
            return self._add_query(view.subquery(), [table.schema, table.name])
        sql = self.add_table(
            table, [cursor.name()] if cursor.take("as") or cursor.sees_name() else [table.schema, table.name]
        )
        if cursor.take("with"):
            hints = cursor.enclosed(
                lambda: cursor.one_of("nolock", "holdlock", "tablock", "tablockx", "updlock")
            )
            if hints != ["nolock"] and not session.database.is_replica:
                session.start_writing()
        return sql

    def _require_access(self, table: Table) -> None:
        session = self.session
        session.require("select", table)
        if session.is_snapshot and table.is_in_memory:
            raise SqlError(
                41332, "Memory optimized tables cannot be accessed at the isolation level SNAPSHOT."
            )
        if session.is_snapshot and not session.catalog.allows_snapshots:
            raise SqlError(
                3952, "Snapshot isolation transaction failed because snapshot isolation is not allowed."
            )

    def _tracked(self) -> Query:
        cursor = self.cursor
        cursor.expect("(", "changes")
        table = self.session.table(cursor.path())
        self._require_access(table)
        cursor.expect(",")
        # It takes no expression.
        if cursor.peek(1).key != ")":
            raise cursor.error()
        version = self.evaluate(self.value())
        cursor.expect(")")
        return tracked_changes(self.session, table, version)

    def _table_function(self, path: list[str]) -> Query:
        values = [self.evaluate(value) for value in self.cursor.enclosed(self.value)]
        name = path[-1].lower()
        if name.startswith(_ALL_CHANGES):
            return captured_changes(self.session, path[-1][len(_ALL_CHANGES) :], *values)
        if name == "generate_series":
            first, last = map(literal, values)
            sql = (
                f"WITH RECURSIVE n(o0) AS (SELECT {first} UNION ALL SELECT o0 + 1 FROM n WHERE o0 <"
                f" {last}) SELECT o0 FROM n"
            )
            return sql, [Heading("value", INT)]
        if name == "openjson":
            return self._open_json(json.loads(str(values[0])))
        raise unknown(f"the function {name}")

    def _open_json(self, items: list[dict[str, object]]) -> Query:
        cursor = self.cursor

        def column() -> tuple[Heading, bool]:
            return Heading(cursor.name(), cursor.type()), cursor.take("as", "json")

        def cell(value: object, heading: Heading, as_json: bool) -> Value:
            if value is None or isinstance(value, dict | list) != as_json:
                return None
            return convert(
                value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), TEXT, heading.type
            )

        cursor.expect("with")
        columns = cursor.enclosed(column)
        rows = [tuple(cell(item.get(h.name), h, as_json) for h, as_json in columns) for item in items]
        return _rows_query([heading for heading, _ in columns], rows)

    def expect_end(self) -> None:
        self.cursor.take(";")
        if self.cursor.peek() is not END:
            raise self.cursor.error()
