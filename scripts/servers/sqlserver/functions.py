"""The built-in functions."""

import hashlib
import json
from collections.abc import Callable
from typing import Any

from servers.sqlserver.catalog import PartitionFunction
from servers.sqlserver.conversions import convert
from servers.sqlserver.datatypes import (
    BIGINT,
    DATETIME,
    INT,
    LSN,
    MAX,
    NAME,
    TEXT,
    TYPE_NAMES,
    Type,
    Value,
    encode_text,
    locale_of,
    make_type,
    to_stored,
)
from servers.sqlserver.session import Session
from servers.sqlserver.tokens import Cursor, tokenize

# With the type of their result, where that is not their argument's.
AGGREGATES = {"min": None, "max": None, "sum": None, "count": INT, "count_big": BIGINT}
_VARIANT = make_type("sql_variant")


def _bytes(value: str | bytes, kind: Type) -> bytes:
    return value if isinstance(value, bytes) else encode_text(value, kind.encoding)


def _json_modify(text: str, path: str, value: str) -> str:
    return json.dumps(json.loads(text) | {path.removeprefix("$."): value}, ensure_ascii=False)


def partition_of(function: PartitionFunction, value: Any) -> int:
    return 1 + sum(value >= bound if function.is_right else value > bound for bound in function.boundaries)


def value_function(
    session: Session, name: str, types: list[Type]
) -> tuple[Type, Callable[..., Value]] | None:
    """A function that is called for each row, and the type of its result."""
    if name.startswith("$partition."):
        function = session.catalog.functions[name.partition(".")[2]]
        return INT, lambda value: partition_of(function, value)
    schemas = session.catalog.schemas if name == "schema_name" else []
    functions: dict[tuple[str, int], tuple[Type, Callable[..., Value]]] = {
        ("collationproperty", 2): (
            _VARIANT,
            lambda collation, _: convert(locale_of(collation)[1], INT, _VARIANT),
        ),
        ("datalength", 1): (BIGINT, lambda value: len(_bytes(value, types[0]))),
        ("hashbytes", 2): (
            make_type("varbinary", 8000),
            lambda _, value: hashlib.sha256(_bytes(value, types[1])).digest(),
        ),
        ("json_modify", 3): (TEXT, _json_modify),
        ("len", 1): (INT, lambda text: len(text.rstrip(" "))),
        ("nchar", 1): (make_type("nchar", 1), lambda number: to_stored(chr(number))),
        ("replicate", 2): (
            Type(types[0].name, MAX, collation=types[0].collation) if types else TEXT,
            lambda text, count: text * count,
        ),
        ("schema_name", 1): (NAME, lambda number: schemas[number - 1]),
        ("sql_variant_property", 2): (
            _VARIANT,
            lambda value, _: convert(json.loads(value)[0][0], NAME, _VARIANT),
        ),
        ("sys.fn_cdc_increment_lsn", 1): (LSN, lambda lsn: (int.from_bytes(lsn) + 1).to_bytes(10)),
        ("type_name", 1): (NAME, TYPE_NAMES.get),
    }
    return functions.get((name, len(types)))


def _object_id(session: Session, text: Value) -> int | None:
    table = session.find(Cursor(tokenize(str(text))).path())
    return table.id if table else None


def _min_valid_version(session: Session, object_id: Value) -> int | None:
    table = session.catalog.tables.get(object_id if isinstance(object_id, int) else 0)
    return (
        table.tracking.min_valid_version
        if table and table.tracking and session.may("select", table.id)
        else None
    )


def _lsn(session: Session, table: str, column: str, aggregate: str, instance: Value = None) -> Value:
    own = session.table(["cdc", table])
    condition = f"{own.column('capture_instance').stored} = ?" if instance else "? IS NULL"
    return session.query(
        f"SELECT {aggregate}({own.column(column).stored}) FROM {own.stored} WHERE {condition}", [instance]
    )[0][0]


def min_lsn(session: Session, instance: Value) -> Value:
    """Zeros, and not NULL, for an instance that does not exist."""
    return _lsn(session, "change_tables", "start_lsn", "min", instance) or bytes(10)


def max_lsn(session: Session) -> Value:
    return _lsn(session, "lsn_time_mapping", "start_lsn", "max")


def _has_permission(session: Session, securable: Value, kind: Value, right: Value) -> int:
    object_id = _object_id(session, securable) if kind == "OBJECT" else 0
    return int(object_id is not None and session.may(str(right).lower(), object_id))


def session_function(session: Session, name: str, values: list[Value]) -> tuple[Type, Value] | None:
    """A function of constants, which is called once for a statement."""
    database = session.database
    properties = {"EngineEdition": convert(3, INT, _VARIANT), "ServerName": convert("double", NAME, _VARIANT)}
    functions: dict[tuple[str, int], tuple[Type, Callable[..., Value]]] = {
        ("@@spid", 0): (make_type("smallint"), lambda: 51),
        ("@@trancount", 0): (INT, lambda: session.depth),
        ("change_tracking_current_version", 0): (BIGINT, lambda: session.catalog.version),
        ("change_tracking_min_valid_version", 1): (
            BIGINT,
            lambda number: _min_valid_version(session, number),
        ),
        ("databasepropertyex", 2): (
            _VARIANT,
            lambda *_: convert("READ_ONLY" if database.is_replica else "READ_WRITE", NAME, _VARIANT),
        ),
        ("db_id", 0): (INT, lambda: 5),
        ("db_name", 0): (NAME, lambda: database.name),
        ("getdate", 0): (DATETIME, session.instance.now),
        ("getutcdate", 0): (DATETIME, session.instance.now),
        ("has_perms_by_name", 3): (INT, lambda *given: _has_permission(session, *given)),
        ("min_active_rowversion", 0): (
            make_type("binary", 8),
            lambda: min([database.last_rowversion + 1, *database.active_rowversions.values()]).to_bytes(8),
        ),
        ("object_id", 1): (INT, lambda text: _object_id(session, text)),
        ("schema_id", 1): (INT, lambda text: session.catalog.schema_id(text)),
        ("schema_name", 0): (NAME, lambda: "dbo"),
        ("serverproperty", 1): (_VARIANT, properties.get),
        ("sys.fn_cdc_get_max_lsn", 0): (LSN, lambda: max_lsn(session)),
        ("sys.fn_cdc_get_min_lsn", 1): (LSN, lambda instance: min_lsn(session, instance)),
        ("user_name", 0): (NAME, lambda: session.user),
    }
    found = functions.get((name, len(values)))
    return (found[0], found[1](*values)) if found else None
