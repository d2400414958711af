"""Batches, and the statements that control a session."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from servers.sqlserver import changes, ddl, dml
from servers.sqlserver.conversions import convert
from servers.sqlserver.datatypes import Type, Value
from servers.sqlserver.errors import SqlError, unknown
from servers.sqlserver.procedures import call_system
from servers.sqlserver.queries import Translator
from servers.sqlserver.replies import Outcome
from servers.sqlserver.session import Session
from servers.sqlserver.tokens import END, Cursor, Token, tokenize

Variables = dict[str, tuple[Type, Value]]
_SWITCHES = [
    "ansi_null_dflt_on",
    "ansi_nulls",
    "ansi_padding",
    "ansi_warnings",
    "arithabort",
    "concat_null_yields_null",
    "fmtonly",
    "implicit_transactions",
    "nocount",
    "numeric_roundabort",
    "quoted_identifier",
    "xact_abort",
]
_DEFINITIONS = {
    "create": ddl.create,
    "alter": ddl.alter,
    "drop": ddl.drop,
    "truncate": ddl.truncate,
    "grant": ddl.grant,
}


def run_batch(session: Session, text: str, variables: Variables) -> Iterator[Outcome]:
    """The first error ends the batch."""
    session.instance.batches.append(text[:1000])
    if session.depth == 0:
        _run_capture_job(session)
    return _run(session, tokenize(text), variables)


def _run_capture_job(session: Session) -> None:
    """The job works between clients' requests, if the database has no other writer."""
    with suppress(SqlError), session.statement():
        if changes.is_scan_due(session):
            session.start_writing(timeout_ms=50)
            changes.scan_log(session)


def _run(session: Session, tokens: list[Token], variables: Variables) -> Iterator[Outcome]:
    cursor = Cursor(tokens)
    while cursor.peek() is not END:
        session.variables = variables
        if cursor.take(";"):
            continue
        if cursor.sees("exec") or cursor.sees("execute"):
            yield from _execute(session, cursor)
        elif cursor.peek().key in ("begin", "commit", "rollback"):
            _control_transaction(session, cursor)
            yield Outcome()
        else:
            with session.statement():
                t = Translator(session, cursor)
                outcome = _STATEMENTS[cursor.one_of(*_STATEMENTS)](t)
                if cursor.peek().kind not in ("word", "end") and not cursor.sees(";"):
                    raise cursor.error()
            if "nocount" in session.switches:
                outcome.count = None
            yield outcome


def _control_transaction(session: Session, cursor: Cursor) -> None:
    verb = cursor.next().key
    if not (cursor.take("transaction") or cursor.take("tran")) and verb == "begin":
        raise unknown("BEGIN without TRANSACTION")
    if verb == "begin":
        session.depth += 1
    elif session.depth == 0:
        raise SqlError(
            3902 if verb == "commit" else 3903,
            f"The {verb.upper()} request has no corresponding BEGIN TRANSACTION.",
        )
    elif verb == "commit" and session.depth > 1:
        session.depth -= 1
    else:
        session.end(commits=verb == "commit")


def _execute(session: Session, cursor: Cursor) -> Iterator[Outcome]:
    cursor.next()
    t = Translator(session, cursor)
    placed: list[Value] = []
    named: dict[str, Value] = {}

    def argument() -> None:
        if cursor.peek(1).key == "=":
            name = cursor.next().text.lower()
            cursor.next()
            named[name[1:]] = t.evaluate(t.value())
        else:
            placed.append(t.evaluate(t.value()))

    with session.statement():
        if cursor.sees("("):
            cursor.enclosed(argument)
            body, variables = tokenize(str(placed[0])), {}
        else:
            path = cursor.path()
            if cursor.peek().kind not in ("word", "mark", "end"):
                cursor.listed(argument)
            if not (procedure := session.find(path)):
                outcome = call_system(session, path[-1], placed, named)
                body = []
            else:
                values = [*placed, *(named[c.name[1:]] for c in procedure.columns[len(placed) :])]
                body, variables = (
                    procedure.body,
                    {c.name: (c.type, v) for c, v in zip(procedure.columns, values, strict=True)},
                )
    with _scope(session):
        yield from _run(session, body, variables) if body else [outcome]


@contextmanager
def _scope(session: Session) -> Iterator[None]:
    """What a procedure or a string sets ends with it."""
    settings = (session.switches, session.text_size, session.rows_max, session.identity_insert)
    try:
        yield
    finally:
        session.switches, session.text_size, session.rows_max, session.identity_insert = settings


def _select(t: Translator) -> Outcome:
    t.cursor.at -= 1
    sql, headings = t.statement_query()
    rows = [] if "fmtonly" in t.session.switches else t.session.query(sql)[: t.session.rows_max]
    return Outcome(headings, rows, len(rows))


def _define(t: Translator) -> Outcome:
    t.session.start_writing()
    _DEFINITIONS[t.cursor.peek(-1).key](t)
    return Outcome()


def _declare(t: Translator) -> Outcome:
    def variable() -> None:
        name, kind = t.cursor.next().text.lower(), t.cursor.type()
        value = t.value() if t.cursor.take("=") else None
        t.session.variables[name] = kind, convert(t.evaluate(value), value.type, kind) if value else None

    t.cursor.listed(variable)
    return Outcome()


def _if(t: Translator) -> Outcome:
    """Its one statement must end with a semicolon, or with the batch."""
    if not t.session.query(f"SELECT {t.condition()}")[0][0]:
        t.cursor.at = t.cursor.find(";", frozenset()) or len(t.cursor.tokens)
    return Outcome()


def _set(t: Translator) -> Outcome:
    cursor, session = t.cursor, t.session
    if cursor.take("textsize"):
        session.text_size = cursor.integer()
    elif cursor.take("rowcount"):
        # SQL Server limits the rows that a statement changes, too.
        session.rows_max = cursor.integer() or None
    elif cursor.take("lock_timeout"):
        session.lock_timeout_ms = cursor.integer()
    elif cursor.take("transaction", "isolation", "level"):
        session.is_snapshot = cursor.take("snapshot")
        if not session.is_snapshot:
            cursor.expect("read", "committed")
    elif cursor.take("identity_insert"):
        table = session.table(cursor.path())
        is_on = cursor.one_of("on", "off") == "on"
        if not any(column.is_identity for column in table.columns):
            raise SqlError(8106, f"Table '{table.name}' does not have the identity property.")
        if is_on and session.identity_insert not in (None, table.id):
            raise SqlError(8107, "IDENTITY_INSERT is already ON for another table.")
        session.identity_insert = table.id if is_on else None
    else:
        names = {*cursor.listed(lambda: cursor.one_of(*_SWITCHES))}
        session.switches = (
            session.switches | names if cursor.one_of("on", "off") == "on" else session.switches - names
        )
        if "implicit_transactions" in session.switches:
            raise unknown("implicit transactions")
    return Outcome()


_STATEMENTS: dict[str, Callable[[Translator], Outcome]] = {
    "select": _select,
    "with": _select,
    "insert": lambda t: dml.announce_bulk(t) if t.cursor.take("bulk") else dml.insert(t),
    "update": dml.update,
    "delete": dml.delete,
    "declare": _declare,
    "if": _if,
    "set": _set,
    **dict.fromkeys(_DEFINITIONS, _define),
}
