"""Values and names arrive exactly, or their rows are refused."""

import pyarrow as pa

from conformance.values import converted, one_value_a_row, schema_of
from support.rows import assert_same_rows, delta_rs_rows


def test_extremes_are_written(destination, load):
    rows = one_value_a_row(destination.kinds)
    held = [row for row in rows if all(destination.holds(kind, value) for kind, value in row.items())]
    schema = schema_of(destination.kinds)
    if len(held) < len(rows):
        assert load(rows, schema=schema, status=1)["error"]["kind"] == "data"
        assert destination.read("t") is None
    report = load(rows, "--on-bad-row", "quarantine", schema=schema)
    assert (report["rows_written"], report["rows_rejected"]) == (len(held), len(rows) - len(held))
    stored = converted(destination.read("t"), destination.decodes)
    assert_same_rows(_filled(stored), _filled(converted(held, destination.returns)))


def test_extremes_are_read(inlet, source, tmp_path):
    rows = one_value_a_row(source.source_kinds, source.holds)
    source.put("t", pa.Table.from_pylist(rows, schema_of(source.source_kinds)))
    location, *options = source.source("t")
    inlet("copy", location, "copied", *options, "--strict")
    assert_same_rows(_filled(delta_rs_rows(tmp_path / "copied")), _filled(converted(rows, source.arrives)))


def test_awkward_names_are_written(destination, load):
    row = {name: number for number, name in enumerate(destination.column_names)}
    changed = dict.fromkeys(row, 7) | {destination.column_names[0]: 0}
    for table in destination.table_names:
        load([row], table=table)
        assert destination.read(table) == [row]
        if "upsert" in destination.modes:
            load([changed], "--key", destination.column_names[0], table=table)
            assert destination.read(table) == [changed]


def test_awkward_names_are_read(inlet, source):
    row = {name: number for number, name in enumerate(source.column_names)}
    for table in source.table_names:
        source.put(table, pa.Table.from_pylist([row]))
        assert inlet("cat", *source.source(table)).lines == [row]


def _filled(rows):
    """Without their NULLs, so that a difference is easy to see."""
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def test_batches_of_one_row_and_of_several_follow_each_other(inlet, destination, tmp_path):
    sizes = [1, 3, 1, 1, 2]
    (tmp_path / "in").mkdir()
    for place, size in enumerate(sizes):
        (tmp_path / f"in/{place}.csv").write_text("id,note\n" + f"{place},text {place}\n" * size)
    inlet("copy", "in", *destination.destination("t"))
    expected = [(place, f"text {place}") for place, size in enumerate(sizes) for _ in range(size)]
    assert sorted((row["id"], row["note"]) for row in destination.read("t")) == expected
