"""What is particular to ODBC as a destination; tests/conformance has the rest."""

import pytest

from support.odbc import odbc_url, unknown_driver
from support.rows import assert_same_rows, json_lines


def write_lines(path, rows):
    path.write_text(json_lines(rows))
    return path


@pytest.mark.parametrize("fixture", ["postgres", "mariadb", "shop"])
def test_arrays_hold_values_of_very_different_lengths(request, inlet, tmp_path, fixture):
    db = request.getfixturevalue(fixture)
    rows = [
        {"id": n, "s": None if n % 7 == 0 else "é" * (600_000 if n == 4500 else n % 50)} for n in range(5000)
    ]
    inlet("copy", write_lines(tmp_path / "t.jsonl", rows), odbc_url(db))
    assert_same_rows(db.rows("select * from t"), rows)


@pytest.mark.parametrize("fixture", ["postgres", "mariadb", "shop"])
def test_one_refused_row_of_an_array_fails_the_load(request, inlet, tmp_path, fixture):
    db = request.getfixturevalue(fixture)
    db.execute("create table t (id bigint check (id <> 250))")
    source = write_lines(tmp_path / "t.jsonl", [{"id": n} for n in range(500)])
    error = inlet("copy", source, odbc_url(db), "--mode", "append", status=1).json["error"]
    assert error["kind"] == "destination"
    assert "constraint" in error["message"].lower()
    assert db.rows("select * from t") == []


def test_an_unknown_driver_whose_ddl_commits(mariadb, inlet, tmp_path):
    url = odbc_url(mariadb, unknown_driver(mariadb, tmp_path))
    mariadb.execute("create table t (id int, s varchar(3), n decimal(4,1))")

    def load(rows, *options):
        source = write_lines(tmp_path / "t.jsonl", rows)
        return inlet("copy", source, url, "--to-option", "wideCharacters=false", *options).json

    report = load(
        [{"id": 1, "s": "abc"}, {"id": 2, "s": "long"}], "--mode", "append", "--on-bad-row", "quarantine"
    )
    assert report["rows_rejected"] == 1
    load([{"id": 1, "s": "new"}, {"id": 3, "s": "c"}], "--key", "id")
    assert_same_rows(mariadb.rows("select id, s from t"), [{"id": 1, "s": "new"}, {"id": 3, "s": "c"}])
    load([{"other": 7}], "--mode", "overwrite")
    assert mariadb.rows("select * from t") == [{"other": 7}]
    assert {name for row in mariadb.rows("show tables") for name in row.values()} == {"t", "_inlet_positions"}
