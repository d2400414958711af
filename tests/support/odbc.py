"""The test databases as ODBC drivers reach them."""

import glob
from pathlib import Path

from servers.loopback import HOST
from support.environment import unavailable
from support.mysql import MysqlDatabase
from support.sources import SqliteFile


def find_driver(file: str) -> Path:
    found = glob.glob(f"/usr/lib/*/odbc/{file}")
    return Path(found[0]) if found else unavailable(f"the ODBC driver {file} (scripts/setup odbc)")


def driver_file(database) -> str:
    if isinstance(database, SqliteFile):
        return "libsqlite3odbc.so"
    return "libmaodbc.so" if isinstance(database, MysqlDatabase) else "psqlodbcw.so"


def odbc_url(database, driver: str | Path | None = None, **attributes) -> str:
    """The location of a test database. `attributes` add to the string's, or with None remove them."""
    given = {"Driver": driver or find_driver(driver_file(database))}
    if isinstance(database, SqliteFile):
        given["Database"] = database.path
    else:
        given |= {"Server": HOST, "Port": database.server.port, "Database": database.name}
        given |= {"Uid": database.user, "Pwd": database.password}
    pairs = (given | attributes).items()
    return "odbc:" + ";".join(f"{key}={value}" for key, value in pairs if value is not None)


def unknown_driver(database, folder: Path) -> Path:
    """The database's driver under a name that inlet does not know, so it relies on the standard alone."""
    link = folder / "libunknown.so"
    if not link.exists():
        link.symlink_to(find_driver(driver_file(database)))
    return link
