"""A source for each way of reading, at two times, and the rows that a load of it must leave."""

import shutil
from collections import Counter
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

from faults.sweep.session import Session
from support.odbc import odbc_url

# A row is an id, a stamp and a note. From the first time to the second, 2 changes, 3 goes, 4 comes with the
# stamp of the last, and 5 with a new one.
FIRST = [(1, 1, "a"), (2, 2, "b"), (3, 2, "c")]
NEW = [(2, 3, "B"), (4, 2, "d"), (5, 3, "e")]
SECOND = [FIRST[0], *NEW]
# What a repair finds instead: 1 has changed without a new stamp, and 3 is gone.
ALTERED = [(1, 1, "A"), FIRST[1]]


def loaded(table: Counter, rows: list, mode: str, deleted=()) -> Counter:
    """A table, which counts each id, note and whether that is current, after a load of these rows."""
    added = Counter((key, note, True) for key, _, note in rows)
    if mode in ("append", "overwrite"):
        return table + added if mode == "append" else added
    keys = {row[0] for row in rows}.union(deleted)
    ended = Counter(row for row in table if row[0] in keys and row not in added)
    history = Counter((key, note, False) for key, note, _ in ended if mode == "scd2")
    return (table - ended | added) + history


class Source:
    """`words` are SOURCE and its options, and `place` is where its operations go."""

    reading: str
    words: list
    place: Path | int
    first = FIRST
    # What the second load reads, the keys that it learns are gone, and what a refresh reads.
    news = NEW
    deleted = ()
    whole = SECOND
    # How many rows each load sets aside.
    bad_rows = 0
    # Whether a load leaves a trace there.
    has_slots = False

    def reset(self) -> None:
        """Goes back to the first time, as if no load had read it."""
        raise NotImplementedError

    def advance(self) -> None:
        raise NotImplementedError

    def litter(self) -> list[str]:
        return []


class Table(Source):
    """In a database, which `fixture` names."""

    def __init__(self, request, reading: str, fixture="origin", through_odbc=False):
        self.reading = reading
        self.session = Session(request, fixture)
        self.place = self.session.place
        self.has_slots = fixture == "postgres" and reading == "changes"
        self.session.run("create table t (id int primary key, stamp int, note varchar(20))")
        url = odbc_url(self.session.database) if through_odbc else self.session.url
        request.getfixturevalue("inlet").env["INLET_CONNECTION_FROM"] = url
        options = {"full": [], "watermark": ["--watermark=stamp"], "changes": ["--cdc"]}[reading]
        self.words = ["@from", "--table=t", *options]
        if reading == "full":
            self.news = SECOND
        if reading == "changes":
            self.deleted = (3,)
            if fixture == "sqlserver":
                self.session.database.track("t")

    def reset(self):
        if self.has_slots:
            self.session.wait_for_others()
            for name in self._slots():
                self.session.run(f"select pg_drop_replication_slot('{name}')")
            for name in self._publications():
                self.session.run(f'drop publication "{name}"')
        self.session.run("delete from t", f"insert into t values {str(FIRST)[1:-1]}")

    def advance(self):
        self.session.run(
            "update t set stamp = 3, note = 'B' where id = 2",
            "delete from t where id = 3",
            f"insert into t values {str(NEW[1:])[1:-1]}",
        )

    def alter(self):
        """So that no load would notice."""
        self.session.run("update t set note = 'A' where id = 1", "delete from t where id = 3")

    def litter(self):
        if not self.has_slots:
            return []
        self.session.wait_for_others()
        slots = self._slots()
        publications = [name for name in self._publications() if not name.startswith(tuple(slots))]
        return publications + (slots if len(slots) > 1 else [])

    def _slots(self):
        return self.session.names(
            "select slot_name from pg_replication_slots where database = current_database()"
        )

    def _publications(self):
        return self.session.names("select pubname from pg_publication")


class Folder(Source):
    def __init__(self, request):
        self.place = request.getfixturevalue("tmp_path") / "in"

    def reset(self):
        shutil.rmtree(self.place, ignore_errors=True)
        self.place.mkdir()


class NewFiles(Folder):
    """Each file has a bad row too."""

    reading = "files"
    words = ["in", "--new-files", "--on-bad-row=quarantine"]
    whole = FIRST + NEW
    bad_rows = 1

    def reset(self):
        super().reset()
        self._write("1.csv", FIRST)

    def advance(self):
        self._write("2.csv", NEW)

    def _write(self, name, rows):
        lines = ["id,stamp,note", *(",".join(map(str, row)) for row in rows), "9,9,too,many"]
        (self.place / name).write_text("\n".join(lines) + "\n")


class LargeFile(Folder):
    """Too large for one request to an object store, and for a scratch file to stay in memory."""

    reading = "full"
    words = ["in/large.json", "--compression=none"]

    def __init__(self, request):
        super().__init__(request)
        self.first = [(key, stamp, note * 3_000_000) for key, stamp, note in FIRST]
        super().reset()
        lines = (f'{{"id":{key},"note":"{note}"}}\n' for key, _, note in self.first)
        (self.place / "large.json").write_text("".join(lines))

    def reset(self):
        pass


class DeltaChanges(Folder):
    reading = "changes"
    words = ["in", "--cdc"]
    deleted = (3,)

    def __init__(self, request):
        super().__init__(request)
        first, second = (
            pa.Table.from_pylist([dict(zip(("id", "stamp", "note"), row, strict=True)) for row in rows])
            for rows in (FIRST, SECOND)
        )
        write_deltalake(self.place, first, configuration={"delta.enableChangeDataFeed": "true"})
        merge = DeltaTable(self.place).merge(second, "s.id = t.id", source_alias="s", target_alias="t")
        merge = merge.when_matched_update_all("s.stamp != t.stamp").when_not_matched_insert_all()
        merge.when_not_matched_by_source_delete().execute()
        self._commit = self.place / f"_delta_log/{1:020}.json"
        self._actions = self._commit.read_bytes()

    def reset(self):
        self._commit.unlink(missing_ok=True)

    def advance(self):
        self._commit.write_bytes(self._actions)
