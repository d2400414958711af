"""The history columns' types, inactive columns and users' own properties, as delta-rs sees them."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import DeltaTable
from pyarrow import parquet

from support.rows import assert_same_rows, delta_rs_rows, plain_rows

RISING = {
    "short": (pa.int16(), [-32768, -1, 0, 32767]),
    "float": (pa.float32(), [float("-inf"), -0.5, 0.25, float("inf")]),
    "decimal": (pa.decimal128(38, 2), [Decimal(-(10**35)), Decimal("-0.01"), Decimal(9), Decimal(10**35)]),
    "string": (pa.string(), ["", "a" * 40, "a" * 40 + "\0", "é"]),
    "date": (pa.date32(), [date(1, 1, 1), date(1969, 12, 31), date(1970, 1, 1), date(9999, 1, 1)]),
    "instant": (pa.timestamp("us", "UTC"), [datetime(2024, 1, 1, 0, 0, 0, n, UTC) for n in range(4)]),
}


def run(inlet, rows, write, *, options=None, status=0):
    parquet.write_table(pa.table(rows), inlet.folder / "in.parquet")
    task = {"source": {"location": "in.parquet"}, "destination": {"location": "t", "options": options or {}}}
    return inlet("run", "-", stdin=json.dumps(task | {"write": write}), status=status).json


def history(table):
    return [(row["__START_AT"], row["__END_AT"]) for row in delta_rs_rows(table)]


@pytest.mark.parametrize("kind", RISING)
def test_versions_take_the_type_of_their_sequence(inlet, tmp_path, kind):
    column_type, values = RISING[kind]
    write = {"mode": "scd2", "keys": ["id"], "sequence_by": ["seq"]}
    for load in [[values[3], values[0]], [values[2]], [values[1], values[2]]]:
        run(inlet, {"id": [1] * len(load), "seq": pa.array(load, column_type)}, write)
    assert_same_rows(history(tmp_path / "t"), zip(values, [*values[1:], None], strict=True))


def test_several_columns_make_a_struct(inlet, tmp_path):
    write = {"mode": "scd2", "keys": ["id"], "sequence_by": ["day", "tag"], "partition_by": ["id"]}
    feed = {"delta.enableChangeDataFeed": "true"}
    run(inlet, {"id": [1, 1, 1], "day": [2, None, 1], "tag": ["a", None, "z"]}, write, options=feed)
    run(inlet, {"id": [1, 1], "day": [2, 3], "tag": [None, "a"]}, write)
    starts = [{"day": day, "tag": tag} for day, tag in [(1, "z"), (2, None), (2, "a"), (3, "a")]]
    assert_same_rows(history(tmp_path / "t"), zip([None, *starts], [*starts, None], strict=True))
    changes = plain_rows(pa.table(DeltaTable(tmp_path / "t").load_cdf(starting_version=1)))
    kinds = ["insert", "update_preimage", "update_postimage"]
    assert_same_rows([row["_change_type"] for row in changes], kinds * 2)

    error = run(inlet, {"id": [1], "day": [4], "tag": ["a"]}, write | {"sequence_by": ["day"]}, status=1)[
        "error"
    ]
    assert "history column '__START_AT' is struct" in error["message"]
    error = run(inlet, {"id": [1], "day": [4]}, write, status=1)["error"]
    assert "sequence_by column 'tag'" in error["message"]


def test_a_dropped_column_is_inactive_until_the_table_is_replaced(inlet, tmp_path):
    def properties():
        return DeltaTable(tmp_path / "t").metadata().configuration

    write = {"mode": "upsert", "keys": ["id"], "mark_dropped": True}
    own = {"property.Owner": "sales", "property.delta.appendOnly": "false"}
    run(inlet, {"id": [1], "a,b": ["x"]}, write, options=own)
    run(inlet, {"id": [2]}, write, options=own)
    assert properties() == {"Owner": "sales", "delta.appendOnly": "false", "inlet.inactiveColumns": '["a,b"]'}
    assert_same_rows(delta_rs_rows(tmp_path / "t"), [{"id": 1, "a,b": "x"}, {"id": 2, "a,b": None}])

    error = run(inlet, {"id": [3], "A,B": [3]}, write, status=1)["error"]
    assert (error["kind"], "refresh" in error["hint"]) == ("gap", True)
    run(inlet, {"id": [3], "A,B": [3]}, {"mode": "overwrite"})
    run(inlet, {"id": [3], "A,B": [4]}, write)
    assert properties() == {"Owner": "sales", "delta.appendOnly": "false"}
    assert delta_rs_rows(tmp_path / "t") == [{"id": 3, "A,B": 4}]
