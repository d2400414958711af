"""A database's definitions. They are stored in its file, so that transactions and snapshots cover them."""

import uuid
from dataclasses import dataclass, field

from servers.sqlserver.datatypes import Type, Value
from servers.sqlserver.errors import SqlError
from servers.sqlserver.tokens import Token


@dataclass
class Column:
    id: int
    name: str
    type: Type
    nullable: bool = True
    is_identity: bool = False
    # Expressions, or empty.
    default: list[Token] = field(default_factory=list)
    computed: list[Token] = field(default_factory=list)
    default_name: str = ""

    @property
    def stored(self) -> str:
        return f"c{self.id}"


@dataclass
class Reference:
    table_id: int
    cascades: bool


@dataclass
class Tracking:
    begin_version: int
    min_valid_version: int


@dataclass
class Table:
    """Any object of a schema. `kind` is the `type` of sys.objects: a table, a view or a procedure."""

    id: int
    schema: str
    name: str
    created: int
    kind: str = "U"
    columns: list[Column] = field(default_factory=list)
    last_column_id: int = 0
    key: list[int] = field(default_factory=list)
    ignores_duplicates: bool = False
    indexed: list[list[int]] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)
    # A view's query, or a procedure's statements.
    body: list[Token] = field(default_factory=list)
    # The partition function's name, and the column's id.
    partitioning: tuple[str, int] | None = None
    is_in_memory: bool = False
    tracking: Tracking | None = None
    is_captured: bool = False

    @property
    def stored(self) -> str:
        return f"t{self.id}"

    @property
    def is_temporary(self) -> bool:
        return self.name.startswith("#")

    def column(self, name: str) -> Column:
        for column in self.columns:
            if column.name.lower() == name.lower():
                return column
        raise SqlError(207, f"Invalid column name '{name}'.")

    def key_columns(self) -> list[Column]:
        return [column for number in self.key for column in self.columns if column.id == number]


@dataclass
class PartitionFunction:
    type: Type
    is_right: bool
    boundaries: list[Value]


@dataclass
class Catalog:
    guid: str = field(default_factory=lambda: str(uuid.uuid4()).upper())
    # A restore starts another.
    fork: str = field(default_factory=lambda: str(uuid.uuid4()).upper())
    schemas: list[str] = field(default_factory=lambda: ["dbo", "sys"])
    tables: dict[int, Table] = field(default_factory=dict)
    functions: dict[str, PartitionFunction] = field(default_factory=dict)
    # The function of each partition scheme.
    schemes: dict[str, str] = field(default_factory=dict)
    # The user, the right and the object's id, or 0 for the database.
    grants: set[tuple[str, str, int]] = field(default_factory=set)
    allows_snapshots: bool = False
    reads_committed_snapshots: bool = False
    # None while change tracking is off.
    version: int | None = None
    is_captured: bool = False

    def schema_id(self, name: str) -> int | None:
        return next(
            (number for number, own in enumerate(self.schemas, 1) if own.lower() == name.lower()), None
        )

    def find(self, schema: str, name: str) -> Table | None:
        wanted = (schema.lower(), name.lower())
        return next((t for t in self.tables.values() if (t.schema.lower(), t.name.lower()) == wanted), None)
