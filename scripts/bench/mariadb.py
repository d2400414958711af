"""The benchmark's tables in MariaDB, loaded on first use and kept between runs."""

from pathlib import Path

from bench.tables import Table
from servers.loopback import HOST
from servers.mysql import SUPERUSER, Server

# The defaults, except that the table fits in the buffer pool, as a PostgreSQL table does in the page cache.
SETTINGS = [
    "--innodb-buffer-pool-size=2G",
    "--innodb-buffer-pool-load-at-startup=OFF",
    "--innodb-log-file-size=1G",
]
_PRIMARY_KEYS = {"lineitem": "l_orderkey, l_linenumber"}


def is_loaded(server: Server, database: str, table: Table) -> bool:
    query = "select 1 from information_schema.tables where table_schema = %s and table_name = %s"
    with server.connect() as connection, connection.cursor() as cursor:
        return bool(cursor.execute(query, [database, table.name]))


def load(server: Server, database: str, table: Table, csv: Path) -> None:
    columns = ", ".join(
        f"{name} {kind.replace('text', 'varchar(44)')}" for name, kind in table.columns.items()
    )
    statements = [
        f"create database if not exists {database}",
        f"use {database}",
        f"create or replace table loading ({columns}, primary key ({_PRIMARY_KEYS[table.name]}))",
        "set unique_checks = 0, foreign_key_checks = 0",
        f"""load data infile '{csv}' into table loading
            fields terminated by ',' optionally enclosed by '"' ignore 1 lines""",
        "analyze table loading",
        f"rename table loading to {table.name}",
    ]
    with server.connect() as connection, connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)


def warm_url(server: Server, database: str, table: Table) -> str:
    """The URL, with the table read once. The password is left for MYSQL_PWD."""
    with server.connect(database) as connection, connection.cursor() as cursor:
        cursor.execute(f"select count(*) from {table.name}")
    return f"mysql://{SUPERUSER}@{HOST}:{server.port}/{database}"


def middle_key(server: Server, database: str, table: Table) -> int:
    with server.connect(database) as connection, connection.cursor() as cursor:
        cursor.execute(f"select (min({table.key}) + max({table.key})) div 2 from {table.name}")
        return int(cursor.fetchone()[0])
