"""The stores of the conformance suite, with what the sweep must know besides. Their table is `t`."""

import shutil
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

from pyarrow import parquet

from conformance.bucket_stores import InBucket
from conformance.store import SqlStore
from faults.sweep import litter
from faults.sweep.session import Session
from support.rows import delta_rs_rows
from support.sources import SqliteFile

# Contents by path.
Files = dict[str, bytes]


def _counted(rows: list[dict]) -> Counter:
    return Counter((row["id"], row["note"], row.get("__END_AT") is None) for row in rows)


def files_in(folder: Path) -> Files:
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def put_files(folder: Path, files: Files) -> None:
    """In place of what the folder holds."""
    shutil.rmtree(folder, ignore_errors=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


class Destination:
    """`words` are DEST and its options, and `place` is where its operations go."""

    words: list
    place: Path | int

    def reset(self) -> None:
        """As if nothing had been loaded."""
        raise NotImplementedError

    def save(self) -> Files | None:
        """What `restore` takes, which costs less than loading it again. None if it cannot be saved."""
        return None

    def restore(self, saved: Files) -> None:
        raise NotImplementedError

    def read(self) -> Counter | None:
        """As sources.loaded counts the rows, by a reader that we did not write. None if there is no table."""
        raise NotImplementedError

    def may_show(self, old: Counter | None, new: Counter, replaces: bool) -> list[Counter | None]:
        """What it promises its readers until a load has ended."""
        return [old, new]

    def bad_rows(self) -> int:
        raise NotImplementedError

    def litter(self) -> list[str]:
        """As of the last `read`."""
        raise NotImplementedError


class InFolder(Destination):
    """On the disk, or in a bucket. That is read from a copy, which costs less than starting a client."""

    def __init__(self, request, store):
        self.words = store.destination("t")
        self.bucket = store.bucket if isinstance(store, InBucket) else None
        self.folder = store.folder / "copy" if self.bucket else self.words[0]
        self.place = urlsplit(self.bucket.endpoint).port if self.bucket else store.folder
        # Or else the first run would have more to create than the others.
        self.folder.parent.mkdir(exist_ok=True)
        self._uploads = set(self.bucket.unfinished_uploads() if self.bucket else ())

    def reset(self):
        shutil.rmtree(self.folder, ignore_errors=True)
        if self.bucket:
            self.bucket.clear()

    def save(self):
        self._download()
        return files_in(self.folder)

    def restore(self, saved):
        if not self.bucket:
            return put_files(self.folder, saved)
        # No load changes an object, but for its note of progress.
        found = {key.removeprefix("t/") for key in self.bucket.keys("t/")}
        for path in found - saved.keys():
            self.bucket.delete(f"t/{path}")
        for path, content in saved.items():
            if path not in found or path.endswith("progress.json"):
                self.bucket.put(f"t/{path}", content)
        return None

    def _download(self):
        if self.bucket:
            shutil.rmtree(self.folder, ignore_errors=True)
            self.bucket.download("t", self.folder)

    def read(self):
        self._download()
        return self.read_folder()

    def read_folder(self) -> Counter | None:
        raise NotImplementedError

    def bad_rows(self):
        return sum(len(path.read_text().splitlines()) for path in self.folder.glob("_inlet/rejected/*.jsonl"))

    def litter(self):
        """MinIO lists the uploads of all buckets, so each is told of only once."""
        uploads = set(self.bucket.unfinished_uploads() if self.bucket else ())
        new, self._uploads = uploads - self._uploads, uploads
        return sorted(new)


class DeltaTable(InFolder):
    def read_folder(self):
        return _counted(delta_rs_rows(self.folder)) if any(self.folder.glob("_delta_log/0*.json")) else None

    def litter(self):
        return super().litter() + litter.of_delta_table(self.folder)


class ParquetFolder(InFolder):
    """Each load writes one file."""

    def read_folder(self):
        files = [parquet.ParquetFile(path).read().to_pylist() for path in self.folder.glob("part-*")]
        return _counted([row for file in files for row in file]) if files else None

    def may_show(self, old, new, replaces):
        """A file is whole, and the one that it replaces goes only afterwards."""
        return [old, new, old + new] if old and replaces else [old, new]

    def litter(self):
        return super().litter() + litter.of_files(self.folder)


class Database(Destination):
    def __init__(self, request, store: SqlStore):
        self.session = Session(request, store.fixture)
        self.place = self.session.place
        self._store = store
        is_native = store.url == store.database.url
        request.getfixturevalue("inlet").env["INLET_CONNECTION_TO"] = (
            self.session.url if is_native else store.url
        )
        self.words = ["@to", "--to-table=t"]

    def reset(self):
        for table in self._tables():
            self.session.run(f"drop table {self._store.quote(table)}")

    def read(self):
        return _counted(self.session.rows("select * from t")) if "t" in self._tables() else None

    def lose_first_row(self):
        self.session.run("delete from t where id = 1")

    def bad_rows(self):
        return sum(row["content"].count("\n") for row in self._items() if row["item"].startswith("rejected-"))

    def litter(self):
        lasting = ("table", "position", "progress", "attachment", "annex-", "rejected-")
        items = [row["item"] for row in self._items() if not row["item"].startswith(lasting)]
        return items + sorted(self._tables() - {"t", "_inlet_positions"})

    def _tables(self):
        return set(self.session.names(self._store.tables_query))

    def _items(self):
        return self.session.rows("select item, content from _inlet_positions")


class SqliteDatabase(Database):
    def __init__(self, request, store):
        super().__init__(request, store)
        self._file = self.place
        self._copy = self.session.place = store.folder / "copy.db"

    def reset(self):
        for path in self._file.parent.glob(f"{self._file.name}*"):
            path.unlink()

    def save(self):
        return {self._file.name: self._file.read_bytes()} if self._file.exists() else {}

    def restore(self, saved):
        self.reset()
        for content in saved.values():
            self._file.write_bytes(content)

    def lose_first_row(self):
        SqliteFile(self._file).execute("delete from t where id = 1")

    def read(self):
        """From a copy, so that it is the next run that must roll back what a killed one left."""
        for suffix in ("", "-journal"):
            Path(f"{self._copy}{suffix}").unlink(missing_ok=True)
            if Path(f"{self._file}{suffix}").exists():
                shutil.copyfile(f"{self._file}{suffix}", f"{self._copy}{suffix}")
        return super().read()

    def litter(self):
        return super().litter() + [path.name for path in self._file.parent.glob(f"{self._file.name}-*")]
