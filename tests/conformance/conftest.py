import pyarrow as pa
import pytest
from pyarrow import parquet

from conformance.bucket_stores import InBucket
from conformance.stores import STORES
from support.environment import FULL
from support.sources import SqliteFile

# What runs on MinIO and Azurite outside `make test-full`.
_SAMPLE_FOR_BUCKETS = {
    "test_a_rerun_takes_only_what_is_new",
    "test_killed_runs_add_up_to_one",
    "test_competing_runs_of_one_task_load_each_row_once",
    "test_upsert_takes_the_last_change_to_each_key",
    "test_awkward_names_are_written",
}


def _is_left_for_full(item) -> bool:
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    store = parameters.get("destination") or parameters.get("source")
    if FULL or not (isinstance(store, type) and issubclass(store, InBucket)):
        return False
    return store.fixture not in ("s3", "azure") or item.originalname not in _SAMPLE_FOR_BUCKETS


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not _is_left_for_full(item)]


@pytest.fixture(params=[store for store in STORES if store.values[0].modes])
def destination(request):
    """Each store that can be loaded, in turn."""
    return request.param(request)


@pytest.fixture(params=[store for store in STORES if store.values[0].source_kinds])
def source(request):
    """Each store that can be read, in turn."""
    return request.param(request)


@pytest.fixture
def origin(tmp_path):
    """An SQLite database with an empty table `events`, as a source that has watermarks."""
    database = SqliteFile(tmp_path / "origin.db")
    database.execute("create table events (id integer primary key, stamp integer, note text)")
    return database


@pytest.fixture
def load(inlet, destination, tmp_path):
    """Copies rows from a Parquet file to the destination, and gives the report."""

    def run(rows, *options, table="t", schema=None, status=0):
        path = tmp_path / "input.parquet"
        parquet.write_table(pa.Table.from_pylist(rows, schema), path)
        return inlet("copy", path, *destination.destination(table), *options, status=status).json

    return run
