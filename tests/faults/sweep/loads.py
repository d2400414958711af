"""The loads that are swept: not every combination, but every pair, as test_sweep.py checks."""

from dataclasses import dataclass
from functools import partial

from conformance import stores
from conformance.bucket_stores import DeltaInBucket, ParquetInBucket, in_bucket
from conformance.file_stores import ParquetFiles
from faults.sweep.destinations import Database, DeltaTable, ParquetFolder, SqliteDatabase
from faults.sweep.sources import DeltaChanges, LargeFile, NewFiles, Table

DESTINATIONS = {
    "delta": (DeltaTable, stores.Delta),
    "delta_s3": (DeltaTable, in_bucket(DeltaInBucket, "s3")),
    "delta_azure": (DeltaTable, in_bucket(DeltaInBucket, "azure")),
    "files": (ParquetFolder, ParquetFiles),
    "files_s3": (ParquetFolder, in_bucket(ParquetInBucket, "s3")),
    "sqlite": (SqliteDatabase, stores.Sqlite),
    "postgres": (Database, stores.Postgres),
    "mysql": (Database, stores.Mysql),
    "sqlserver": (Database, stores.SqlServer),
    "odbc": (Database, stores.OdbcStandard),
}

# Each name starts with the way of reading. Without a second part, a table is SQLite's.
SOURCES = {
    "full": partial(Table, reading="full"),
    "full_large": LargeFile,
    "full_mariadb": partial(Table, reading="full", fixture="mariadb"),
    "full_odbc": partial(Table, reading="full", fixture="postgres", through_odbc=True),
    "watermark": partial(Table, reading="watermark"),
    "watermark_postgres": partial(Table, reading="watermark", fixture="postgres"),
    "watermark_sqlserver": partial(Table, reading="watermark", fixture="sqlserver"),
    "files": NewFiles,
    "changes_delta": DeltaChanges,
    "changes_postgres": partial(Table, reading="changes", fixture="postgres"),
    "changes_mariadb": partial(Table, reading="changes", fixture="mariadb"),
    "changes_sqlserver": partial(Table, reading="changes", fixture="sqlserver"),
}


@dataclass(frozen=True)
class Load:
    destination: str
    source: str
    mode: str
    # The first load, a later one, or a refresh or a repair in its place.
    step: str = "later"
    # Whose operations are swept. Those of the source and the state file are the same for any destination.
    places: tuple = ("destination",)
    options: tuple = ()
    # Whether the disk lacks files without a name, as NFS does.
    as_on_nfs: bool = False

    @property
    def reading(self) -> str:
        return self.source.split("_")[0]

    @property
    def repairs_a_loss(self) -> bool:
        """Files and a log show every change of theirs, so there it is the destination that has gone wrong."""
        return self.step == "repair" and self.reading in ("files", "changes")

    def __str__(self):
        places = [] if self.places == ("destination",) else self.places
        words = [self.destination, self.source, self.mode, self.step, *places]
        return "-".join(words + ["nfs"] * self.as_on_nfs)


ALL = ("destination", "source", "state")
SOURCE = ("source",)
CHECKPOINTS = ("--to-option=delta.checkpointInterval=1",)
VECTORS = ("--to-option=delta.enableDeletionVectors=true", "--to-option=delta.enableChangeDataFeed=true")
# Stands for the name of the test's database.
STAGING = ("--to-option=stagingSchema={database}",)

LOADS = [
    Load("delta", "full", "append", places=ALL),
    Load("delta", "full", "overwrite", options=CHECKPOINTS),
    Load("delta", "watermark", "upsert", places=ALL, options=VECTORS),
    Load("delta", "watermark", "scd2", "first", options=("--partition-by=stamp",)),
    Load("delta", "files", "append", places=ALL),
    Load("delta", "changes_postgres", "scd2", places=ALL),
    Load("delta", "changes_postgres", "append", "first", places=ALL),
    Load("delta", "files", "append", "refresh"),
    Load("delta", "watermark", "upsert", "repair"),
    Load("delta", "files", "upsert", options=CHECKPOINTS, as_on_nfs=True),
    Load("delta", "full_large", "upsert", "first", options=("--partition-by=id",)),
    Load("delta", "full_mariadb", "upsert", "first", SOURCE),
    Load("delta", "full_odbc", "overwrite", places=SOURCE),
    Load("delta", "watermark_postgres", "append", places=SOURCE),
    Load("delta", "watermark_sqlserver", "append", places=SOURCE),
    Load("delta", "changes_delta", "upsert", places=SOURCE),
    Load("delta", "changes_mariadb", "append", places=SOURCE),
    Load("delta", "changes_sqlserver", "upsert", places=SOURCE),
    Load("delta", "changes_postgres", "upsert", "refresh", ("destination", "source")),
    Load("delta_s3", "full_large", "overwrite", "first"),
    Load("delta_s3", "watermark", "append"),
    Load("delta_s3", "files", "scd2"),
    Load("delta_s3", "changes_delta", "upsert"),
    Load("delta_s3", "full", "upsert", "refresh"),
    Load("delta_s3", "full", "upsert", "repair"),
    Load("delta_azure", "full", "scd2"),
    Load("delta_azure", "watermark", "overwrite"),
    Load("delta_azure", "files", "append", "first"),
    Load("delta_azure", "changes_delta", "upsert", "refresh"),
    Load("delta_azure", "watermark", "append", "repair"),
    Load("files", "full", "overwrite"),
    Load("files", "watermark", "append", "first"),
    Load("files", "files", "append"),
    Load("files", "changes_postgres", "append"),
    Load("files", "files", "append", "refresh"),
    Load("files", "full", "overwrite", "repair"),
    Load("files", "watermark", "append", as_on_nfs=True),
    Load("files_s3", "full", "append"),
    Load("files_s3", "files", "overwrite"),
    Load("files_s3", "changes_delta", "append", "first"),
    Load("files_s3", "watermark", "append", "refresh"),
    Load("files_s3", "full", "overwrite", "repair"),
    Load("sqlite", "full", "overwrite"),
    Load("sqlite", "files", "append", "first"),
    Load("sqlite", "changes_mariadb", "upsert"),
    Load("sqlite", "watermark", "scd2", "refresh"),
    Load("sqlite", "files", "append", "repair"),
    Load("postgres", "full", "append"),
    Load("postgres", "files", "upsert", "first"),
    Load("postgres", "changes_mariadb", "scd2"),
    Load("postgres", "full", "overwrite"),
    Load("postgres", "watermark", "append", "refresh"),
    Load("postgres", "changes_mariadb", "upsert", "repair"),
    Load("mysql", "full", "overwrite"),
    Load("mysql", "files", "append", "first"),
    Load("mysql", "changes_postgres", "upsert", options=STAGING),
    Load("mysql", "full", "append"),
    Load("mysql", "watermark", "append", "refresh"),
    Load("mysql", "watermark", "scd2", "repair"),
    Load("sqlserver", "full", "overwrite"),
    Load("sqlserver", "watermark", "append", "first"),
    Load("sqlserver", "changes_delta", "scd2"),
    Load("sqlserver", "files", "append", "refresh"),
    Load("sqlserver", "watermark", "upsert", "repair"),
    Load("odbc", "full", "append"),
    Load("odbc", "files", "scd2", "first"),
    Load("odbc", "changes_delta", "upsert"),
    Load("odbc", "watermark", "overwrite", "refresh"),
    Load("odbc", "watermark", "append", "repair"),
]
