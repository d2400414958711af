"""Delta tables as independent readers see them, and comparing rows.

A row is a dict of plain values, the same from either reader: None, bool, int, float, Decimal, str, bytes,
date, datetime (aware for `timestamp`, naive for `timestamp_ntz`), list, and dict for a struct or a map.
"""

import json
import math
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

import pyarrow
from deltalake import DeltaTable, QueryBuilder


def delta_rs_rows(table: Path, version: int | None = None) -> list[dict]:
    """Honours column mapping and deletion vectors. delta-rs refuses a table with type widening."""
    return delta_rs_query(table, "select * from t", version)


def delta_rs_query(table: Path, query: str, version: int | None = None) -> list[dict]:
    """The result of a query in which the table is `t`."""
    builder = QueryBuilder().register("t", DeltaTable(table, version=version))
    return plain_rows(pyarrow.table(builder.execute(query)))


def spark_rows(spark, table: Path, version: int | None = None) -> list[dict]:
    # Spark caches a table's log by path, and tests replace and restore tables behind its back.
    spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()
    reader = spark.read.format("delta")
    if version is not None:
        reader = reader.option("versionAsOf", version)
    return plain_rows(reader.load(str(table)).toArrow())


def plain_rows(table: pyarrow.Table) -> list[dict]:
    try:
        return table.to_pylist(maps_as_pydicts="strict")
    except TypeError:
        # A dict cannot have nested values as keys, so this table's maps are lists of pairs.
        return table.to_pylist()


def delta_commits(table: Path) -> dict[int, list[dict]]:
    """The actions of each JSON commit in a table's log, by version."""
    files = sorted(Path(table, "_delta_log").glob("[0-9]" * 20 + ".json"))
    return {int(file.stem): [json.loads(line) for line in file.read_bytes().splitlines()] for file in files}


def json_lines(rows: Iterable) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def assert_same_rows(actual: Iterable, expected: Iterable) -> None:
    """Compares rows in any order, counting repeats. NaN equals NaN, and -0.0 differs from 0.0."""
    __tracebackhide__ = True
    actual, expected = Counter(map(_hashable, actual)), Counter(map(_hashable, expected))
    missing, extra = list((expected - actual).elements()), list((actual - expected).elements())
    if missing or extra:
        lines = [f"{len(missing)} of {expected.total()} rows are missing and {len(extra)} are extra"]
        lines += [f"missing: {row!r:.1000}" for row in missing[:5]]
        lines += [f"extra:   {row!r:.1000}" for row in extra[:5]]
        raise AssertionError("\n".join(lines))


class _Fields(frozenset):
    def __repr__(self):
        return repr(dict(sorted(self, key=repr)))


def _hashable(value):
    match value:
        case dict():
            return _Fields((key, _hashable(item)) for key, item in value.items())
        case list() | tuple():
            return tuple(map(_hashable, value))
        case float() if math.isnan(value) or (value == 0 and math.copysign(1, value) < 0):
            return float, repr(value)
        case datetime() if value.tzinfo:
            return value.astimezone(UTC)
    return value
