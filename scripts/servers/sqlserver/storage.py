"""Tables as SQLite holds them."""

from collections.abc import Iterable

from servers.sqlserver.catalog import Column, Table
from servers.sqlserver.datatypes import Type
from servers.sqlserver.errors import SqlError
from servers.sqlserver.replies import Row
from servers.sqlserver.session import Session


def new_object(session: Session, path: list[str], kind: str = "U") -> Table:
    catalog = session.catalog_for(path[-1])
    schema = path[-2] if len(path) > 1 else "dbo"
    if session.find(path):
        raise SqlError(2714, f"There is already an object named '{path[-1]}' in the database.")
    if (number := catalog.schema_id(schema)) is None:
        raise SqlError(2760, f'The specified schema name "{schema}" does not exist.')
    table = Table(
        next(session.database.numbers), catalog.schemas[number - 1], path[-1], session.instance.now(), kind
    )
    catalog.tables[table.id] = table
    return table


def new_column(table: Table, name: str, kind: Type) -> Column:
    if any(column.name.lower() == name.lower() for column in table.columns):
        raise SqlError(2705, f"Column name '{name}' is specified more than once.")
    table.last_column_id += 1
    table.columns.append(Column(table.last_column_id, name, kind))
    return table.columns[-1]


def declaration(column: Column) -> str:
    return f"{column.stored} COLLATE {column.type.order}"


def create_storage(session: Session, table: Table, constraints: Iterable[str] = ()) -> None:
    parts = [*map(declaration, table.columns), *constraints]
    session.query(f"CREATE {'TEMP ' * table.is_temporary}TABLE {table.stored} ({', '.join(parts)})")


def drop_object(session: Session, table: Table) -> None:
    del session.catalog_for(table.name).tables[table.id]
    session.query(f"DROP TABLE IF EXISTS {table.stored}")


def store_rows(session: Session, table: Table, rows: Iterable[Row]) -> None:
    """They have all the table's columns."""
    names = ", ".join(column.stored for column in table.columns)
    session.execute_many(
        f"INSERT INTO {table.stored} ({names}) VALUES ({', '.join('?' * len(table.columns))})", rows
    )


def read_rows(session: Session, table: Table, condition: str = "1") -> list[Row]:
    return session.query(
        f"SELECT {', '.join(c.stored for c in table.columns)} FROM {table.stored} WHERE {condition} ORDER"
        " BY rowid"
    )
