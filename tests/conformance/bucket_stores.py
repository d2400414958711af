"""Delta tables and folders of files in object stores."""

import io
import tempfile
from pathlib import Path

from deltalake import DeltaTable, write_deltalake
from pyarrow import parquet

from conformance.file_stores import ParquetFiles
from conformance.store import Store
from support.buckets import table_rows


class InBucket(Store):
    fixture: str

    def __init__(self, request):
        super().__init__(request)
        self.bucket = request.getfixturevalue(self.fixture)

    def drop(self, table):
        self.bucket.clear(f"{table}/")


class DeltaInBucket(InBucket):
    def destination(self, table):
        return [self.bucket.url(table)]

    source = destination

    def read(self, table):
        has_log = any(key.endswith(".json") for key in self.bucket.keys(f"{table}/_delta_log/"))
        return table_rows(self.bucket, table) if has_log else None

    def put(self, table, rows):
        with tempfile.TemporaryDirectory() as folder:
            write_deltalake(folder, rows)
            self.bucket.upload(Path(folder), table)

    def empty(self, table):
        if options := self.bucket.delta_options:
            DeltaTable(self.bucket.url(table), storage_options=options).delete()
        return bool(options)


class ParquetInBucket(InBucket, ParquetFiles):
    def path(self, table):
        return self.bucket.url(table)

    def read(self, table):
        files = [io.BytesIO(self.bucket.get(key)) for key in self.bucket.keys(f"{table}/part-")]
        return [row for file in files for row in self.read_file(file)] if files else None

    def put(self, table, rows):
        content = io.BytesIO()
        parquet.write_table(rows, content)
        self.bucket.put(f"{table}/part-0.parquet", content.getvalue())


def in_bucket(kind: type, fixture: str) -> type:
    return type(kind.__name__, (kind,), {"fixture": fixture})
