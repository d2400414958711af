"""A folder and the servers around it, which are saved as a record and brought back from one."""

import json
import re
import subprocess
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from types import SimpleNamespace

from releases import archive
from servers import mysql
from servers.loopback import HOST
from servers.sqlserver import catalog
from servers.sqlserver.conversions import datetime_ticks, three_hundredths_of, ticks_of
from servers.sqlserver.server import Server as SqlServerDouble
from servers.stores.double import Blob
from support.environment import require_program, unavailable
from support.mysql import SETTINGS, MysqlDatabase
from support.postgres import Database
from support.sources import SqliteFile
from support.sqlserver import SqlServerDatabase

# It is part of tasks' keys.
DATABASE = "released"

# What PostgreSQL numbers anew when a database is restored, and a position has to be told of.
_NUMBERS = """
    select 'server' as name, system_identifier::text as value from pg_control_system()
    union all select 'slot',
      lpad(split_part(at, '/', 1), 8, '0') || '/' || lpad(split_part(at, '/', 2), 8, '0')
      from pg_replication_slots, cast(confirmed_flush_lsn as text) as at where database = current_database()
    union all select 'publication', xmin::text from pg_publication
    union all select 'entry of ' || prrelid::regclass, oid::text from pg_publication_rel
    union all select 'table ' || prrelid::regclass, prrelid::text from pg_publication_rel
    union all select attrelid::regclass || '.' || attname, a.xmin::text
      from pg_attribute a join pg_publication_rel on prrelid = attrelid
"""


class Site:
    """A server starts when it is first named, and is then the connection of its name."""

    def __init__(self, request, inlet, cleanup: ExitStack):
        self.inlet = inlet
        self.folder = inlet.folder
        self.fixture = request.getfixturevalue
        self.cleanup = cleanup
        self.sqlite = SqliteFile(self.folder / "shop.db")
        self._connected("sqlite", self.sqlite)
        self._sqlserver_batches: list[str] = []

    def _connected(self, name, database):
        self.inlet.env[f"INLET_CONNECTION_{name.upper()}"] = database.url
        return database

    @cached_property
    def postgres(self) -> Database:
        database = Database.create(self.fixture("postgres_server"), DATABASE, self.cleanup)
        return self._connected("postgres", database)

    @cached_property
    def mariadb(self) -> MysqlDatabase:
        database = MysqlDatabase.create(self.fixture("mariadb_server"), DATABASE, self.cleanup)
        return self._connected("mariadb", database)

    @cached_property
    def binlog(self) -> MysqlDatabase:
        """MariaDB on a server of its own, whose log is among the folder's files."""
        program = mysql.find_mariadb() or unavailable("MariaDB (scripts/setup mariadb)")
        data = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory(prefix="inlet-mysql-")))
        (self.folder / "binlog").mkdir(exist_ok=True)
        server = mysql.Server(program, data, [*SETTINGS, f"--log-bin={self.folder}/binlog/binlog"])
        with self.cleanup.enter_context(server).connect() as admin:
            admin.query(f"set sql_log_bin = 0; create database {DATABASE}")
        return self._connected("binlog", MysqlDatabase(server, DATABASE, self.cleanup))

    @cached_property
    def sqlserver(self) -> SqlServerDatabase:
        """A double of its own, which the same batches always bring to the same state."""
        same_id = SimpleNamespace(uuid4=lambda: "5a3e0000-0000-4000-8000-000000000001")
        self.fixture("monkeypatch").setattr(catalog, "uuid", same_id)
        server = self.cleanup.enter_context(SqlServerDouble(self.fixture("tmp_path")))
        noon = datetime_ticks(three_hundredths_of(ticks_of(datetime(2026, 3, 1, 12))))
        server.instance.now = lambda: noon
        server.instance.create_database(DATABASE)
        database = replace(SqlServerDatabase.on_double(server), name=DATABASE, cleanup=self.cleanup)
        return self._connected("sqlserver", database)

    @cached_property
    def bucket(self):
        return self.fixture("gcs")

    def execute(self, kind: str, *batches: str) -> None:
        for batch in batches:
            getattr(self, kind).execute(batch)
        if kind == "sqlserver":
            self._sqlserver_batches += batches

    def lose_state(self) -> None:
        for path in self.inlet.state.parent.glob("*"):
            path.unlink()

    def save(self, path: Path) -> None:
        used = vars(self)
        entries = [{"server": "sqlserver", "sql": batch} for batch in self._sqlserver_batches]
        entries += [{"server": n, "sql": _dump_mariadb(used[n])} for n in ("mariadb", "binlog") if n in used]
        if "binlog" in used:
            self.binlog.server.stop()
        if "postgres" in used:
            entries.append({"server": "postgres", "sql": self._dump_postgres()})
            slots = "select slot_name from pg_replication_slots where database = current_database()"
            for row in self.postgres.rows(slots):
                create = f"select pg_create_logical_replication_slot('{row['slot_name']}', 'pgoutput')"
                entries.append({"server": "postgres", "sql": create})
            entries.append({"numbers": self._numbers()})
        for key, blob in self.bucket.double.blobs.items() if "bucket" in used else ():
            facts = {"notes": blob.notes, "tag": blob.tag, "modified": blob.modified}
            entries.append({"object": key, "facts": facts} | archive.encode(blob.content))
        entries += archive.pack(self.folder)
        with path.open("x") as record:
            record.writelines(json.dumps(entry) + "\n" for entry in entries)

    def restore(self, path: Path) -> None:
        entries = [json.loads(line) for line in path.read_text().splitlines()]
        for entry in entries:
            if "file" in entry:
                archive.unpack(entry, self.folder)
            elif "object" in entry:
                self.bucket.double.store(entry["object"], Blob(archive.decode(entry), **entry["facts"]))
        for entry in entries:
            if "server" in entry:
                self.execute(entry["server"], entry["sql"])
            elif "numbers" in entry:
                self._renumber(entry["numbers"])

    def _dump_postgres(self) -> str:
        command = [self.postgres.server.programs / "pg_dump", "--inserts", "--no-owner", self.postgres.url]
        return _without(r"--|\\|$", subprocess.check_output(command, text=True))

    def _numbers(self) -> dict[str, str]:
        return {row["name"]: row["value"] for row in self.postgres.rows(_NUMBERS)}

    def _renumber(self, recorded: dict[str, str]) -> None:
        present = self._numbers()
        new = {value: present[name] for name, value in recorded.items()}
        pattern = re.compile(rf"(?<![\w-])({'|'.join(new)})(?![\w-])")
        for path in self.folder.glob("**/_inlet/tasks/*/*.json"):
            path.write_text(pattern.sub(lambda found: new[found[1]], path.read_text()))


def _dump_mariadb(database: MysqlDatabase) -> str:
    login = [f"--host={HOST}", f"--port={database.server.port}", f"--user={database.user}"]
    command = [require_program("mariadb-dump"), "--no-defaults", *login, "--compact", "--hex-blob", DATABASE]
    text = subprocess.check_output(command, text=True, env={"MYSQL_PWD": database.password})
    return "set sql_log_bin = 0;\n" + _without(r"/\*", text)


def _without(start: str, text: str) -> str:
    return "\n".join(line for line in text.splitlines() if not re.match(start, line))
