"""JSON files, checked against Python's json module and delta-rs."""

import json
import random
from datetime import date
from decimal import Decimal

import pytest

from support.environment import seeds
from support.rows import assert_same_rows, delta_rs_rows


def random_record(rng, number):
    def maybe(value):
        return None if rng.random() < 0.2 else value

    text = "".join(rng.choices(["a", "é", "😀", '"', "\\", "\n", "\0", "}", "]"], k=rng.randrange(6)))
    return {
        "id": number,
        "real": maybe(rng.random() * 10 ** rng.randrange(-8, 20)),
        "user": maybe({"name": maybe(text), "ok": maybe(rng.random() < 0.5)}),
        "items": maybe([maybe({"n": rng.randrange(-(2**63), 2**63)}) for _ in range(rng.randrange(3))]),
    }


@seeds(sample=3, full=90)
def test_what_pythons_json_module_writes_is_read_back(inlet, tmp_path, seed):
    rng = random.Random(seed)
    rows = [random_record(rng, number) for number in range(20_000)]
    if seed % 3 == 0:
        text = json.dumps(rows, indent=2)
    else:
        text = "".join(json.dumps(row, ensure_ascii=seed % 3 == 1) + "\n" for row in rows)
    (tmp_path / "in.json").write_text(text)
    inlet("copy", "in.json", "out")
    assert_same_rows(delta_rs_rows(tmp_path / "out"), rows)


def test_keys_differing_by_case_keep_their_columns_in_later_loads(inlet, tmp_path):
    inlet("copy", "-", "out", stdin='{"id":1,"Id":2}')
    inlet("copy", "-", "out", "--mode", "append", stdin='{"Id":3}')
    assert_same_rows(delta_rs_rows(tmp_path / "out"), [{"id": 1, "Id_2": 2}, {"id": None, "Id_2": 3}])


def test_a_malformed_line_fails_the_load_or_is_set_aside(inlet, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"a":1}\n{"a":\n{"a":3}\n')
    assert "'in.jsonl' line 2" in inlet("copy", "in.jsonl", "out", status=1).json["error"]["message"]
    assert inlet("copy", "in.jsonl", "out", "--on-bad-row", "quarantine").json["rows_rejected"] == 1
    assert_same_rows(delta_rs_rows(tmp_path / "out"), [{"a": 1}, {"a": 3}])


def test_a_later_load_may_have_more_decimals(inlet, tmp_path):
    inlet("copy", "-", "out", stdin='{"v":1.5}\n{"v":2.5}')
    inlet("copy", "-", "out", "--mode", "append", stdin='{"v":1.25}')
    assert_same_rows(delta_rs_rows(tmp_path / "out"), [{"v": 1.5}, {"v": 2.5}, {"v": 1.25}])


EVOLVING = ["--mode=append", "--option=format=json", "--option=rescuedDataColumn=_rescued_data"]


def rows_and_rescued(table):
    """Each row with its rescued data parsed, and without the file's path."""
    rows = delta_rs_rows(table)
    for row in rows:
        row["_rescued_data"] = json.loads(row["_rescued_data"] or "{}", parse_float=Decimal)
        row["_rescued_data"].pop("_file_path", None)
    return rows


def drifted(rng, value):
    """The value with, now and then, a key added, left out or in capitals, or a value of another type."""
    if rng.random() < 0.03:
        return rng.choice([None, "x", 2**70, True, [], {}, [[1]], {"deep": {"er": ["é\n"]}}])
    if isinstance(value, list):
        return [drifted(rng, element) for element in value]
    if not isinstance(value, dict):
        return value
    members = [
        (key.upper() if rng.random() < 0.03 else key, drifted(rng, member))
        for key, member in value.items()
        if rng.random() < 0.9
    ]
    members += [("extra", 1)] * (rng.random() < 0.05)
    rng.shuffle(members)
    return dict(members)


def fitted(value, kind):
    """What a column of a kind shaped like the value holds, and what is left over; None for nothing."""
    if value is None:
        return None, None
    if kind is str:
        text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
        return value if isinstance(value, str) else text, None
    if isinstance(kind, list) and isinstance(value, list):
        parts = [fitted(element, kind[0]) for element in value]
        return [kept for kept, _ in parts], value if any(left is not None for _, left in parts) else None
    if isinstance(kind, dict) and isinstance(value, dict):
        parts = {key: fitted(value.get(key), inner) for key, inner in kind.items()}
        left = {key: parts[key][1] if key in kind else member for key, member in value.items()}
        left = {key: member for key, member in left.items() if member is not None}
        return {key: kept for key, (kept, _) in parts.items()}, left or None
    return (value, None) if type(value) is kind and abs(value) < 2**31 else (None, value)


@seeds(sample=2, full=60)
def test_every_value_of_drifting_records_is_in_its_column_or_rescued(inlet, tmp_path, seed):
    rng = random.Random(seed)
    schema = "id INT, body STRUCT<ok: BOOLEAN, note: STRING, items: ARRAY<STRUCT<n: INT, sizes: ARRAY<INT>>>>"
    kind = {"id": int, "body": {"ok": bool, "note": str, "items": [{"n": int, "sizes": [int]}]}}
    body = {"ok": True, "note": "a b", "items": [{"n": 1, "sizes": [2, 3]}, {"n": 4, "sizes": []}]}
    records = [{"id": number, "body": drifted(rng, body)} for number in range(5000)]
    lines = [json.dumps(record, indent=seed % 2 or None, ensure_ascii=False) for record in records]
    (tmp_path / "in.json").write_text("\n".join(lines))
    inlet("copy", "in.json", "out", f"--option=schema={schema}", "--option=rescuedDataColumn=_rescued_data")
    parts = [fitted(record, kind) for record in records]
    expected = [kept | {"_rescued_data": left or {}} for kept, left in parts]
    assert sorted(rows_and_rescued(tmp_path / "out"), key=lambda row: row["id"]) == expected


def test_nested_fields_join_a_table_once_a_value_shows_their_type(inlet, tmp_path):
    inlet("copy", "-", "out", *EVOLVING, stdin='{"id":1,"seen":null,"items":[{"n":1}],"tags":[]}')
    inlet("copy", "-", "out", *EVOLVING, stdin='{"id":2,"seen":7,"items":[{"n":1.10,"ok":true}],"tags":[8]}')
    assert sorted(rows_and_rescued(tmp_path / "out"), key=lambda row: row["id"]) == [
        {"id": 1, "seen": None, "items": [{"n": 1, "ok": None}], "tags": None, "_rescued_data": {"tags": []}},
        {
            "id": 2,
            "seen": 7,
            "items": [{"n": None, "ok": True}],
            "tags": [8],
            "_rescued_data": {"items": [{"n": Decimal("1.10"), "ok": True}]},
        },
    ]


def test_hints_type_some_fields_while_the_rest_are_text(inlet, tmp_path):
    hints = "--option=schemaHints=user.dob DATE, photo BINARY, sizes MAP<STRING,TINYINT>"
    record = "{'user':{'dob':'2000-02-29','age':26},'photo':'AP8=','sizes':{'s':1},'more':{'a': [1]}}"
    inlet("copy", "-", "out", *EVOLVING, hints, "--option=inferSchema=false", stdin=record)
    user = {"dob": date(2000, 2, 29), "age": "26"}
    assert rows_and_rescued(tmp_path / "out") == [
        {"user": user, "photo": b"\0\xff", "sizes": {"s": 1}, "more": '{"a":[1]}', "_rescued_data": {}}
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_json_as_windows_saves_it_gives_the_same_rows(inlet, tmp_path, encoding):
    rows = [{"name": "Zoë 😀", "n": 2**70}, {"name": None, "n": 1}]
    layouts = ["\n\n".join(map(json.dumps, rows)) + "\n \n", json.dumps(rows, indent=2, ensure_ascii=False)]
    (tmp_path / "in").mkdir()
    for number, text in enumerate(layouts):
        mark = "\ufeff" if encoding == "utf-16-be" else ""
        (tmp_path / f"in/{number}.json").write_text(mark + text, encoding=encoding, newline="\r\n")
    inlet("copy", "in", "out", *EVOLVING)
    assert_same_rows(
        delta_rs_rows(tmp_path / "out"),
        [row | {"n": Decimal(row["n"]), "_rescued_data": None} for row in rows * 2],
    )


def test_a_deep_record_makes_a_table_that_others_can_read(inlet, tmp_path):
    record = "1"
    for _ in range(99):
        record = f'{{"a":{record}}}'
    inlet("copy", "-", "out", stdin=record)
    [value] = delta_rs_rows(tmp_path / "out")
    text = json.dumps(value, separators=(",", ":"))
    assert text.replace("\\", "").replace('"{', "{").replace('}"', "}") == record


def strictly_parsed(line):
    """The object that Python reads in the line, with numbers as text, or None."""
    try:
        value = json.loads(line.decode(), parse_int=str, parse_float=str)
        json.dumps(value, ensure_ascii=False).encode()  # refuses half a surrogate pair
    except ValueError:
        return None
    return value


@seeds(sample=2, full=60)
def test_a_damaged_line_is_taken_exactly_if_python_takes_it(inlet, tmp_path, seed):
    rng = random.Random(seed)
    whole = (
        r'{"text":"a\"b\\ é \u00e9\ud83d\ude00", "a rather longer key":[1,-0.5e+3,true,null,{"k":"v"},[]]}'
    )
    lines = []
    for number in range(10_000):
        line = bytearray(whole.encode())
        for _ in range(rng.randrange(3)):
            at = rng.randrange(len(line))
            line[at : at + rng.randrange(2)] = rng.choices(
                b'{}[]",:\\ \t\0\xff\xc301.eE+-/udn', k=rng.randrange(2)
            )
        lines.append(b'{"id":%d,"o":%s}' % (number, line))
    (tmp_path / "in.jsonl").write_bytes(b"\n".join(lines))
    schema = "id STRING, o STRUCT<text: STRING, `a rather longer key`: ARRAY<STRING>>"
    options = [f"schema={schema}", "rescuedDataColumn=left", "allowSingleQuotes=false", "multiLine=false"]
    inlet("copy", "in.jsonl", "out", "--on-bad-row=quarantine", *(f"--option={one}" for one in options))
    expected = {record["id"]: record["o"].get("text") for record in map(strictly_parsed, lines) if record}
    assert 3000 < len(expected) < 9000
    assert {row["id"]: row["o"]["text"] for row in delta_rs_rows(tmp_path / "out")} == expected


def test_a_large_document_is_told_from_lines_whose_first_is_cut_short(inlet, tmp_path):
    items = [json.dumps({"id": number}) for number in range(100_000)]
    (tmp_path / "document.json").write_text('{"type": "F", "features": [\n' + ",\n".join(items) + "]}")
    inlet("copy", "document.json", "document")
    assert [len(row["features"]) for row in delta_rs_rows(tmp_path / "document")] == [len(items)]
    (tmp_path / "lines.json").write_text('{"id": [\n' + "\n".join(items))
    report = inlet("copy", "lines.json", "lines", "--on-bad-row", "quarantine").json
    assert (report["rows_written"], report["rows_rejected"]) == (len(items), 1)


def test_empty_objects_are_rows_of_a_table_that_has_columns(inlet, tmp_path):
    for text in ('{"a": 1}\n', "{}\n{}\n"):
        (tmp_path / "in.json").write_text(text)
        inlet("copy", "in.json", "out", "--mode", "append")
    assert_same_rows(delta_rs_rows(tmp_path / "out"), [{"a": 1}, {"a": None}, {"a": None}])


def test_a_malformed_line_with_a_new_key_is_called_malformed(inlet, tmp_path):
    (tmp_path / "in.json").write_text('{"a": 1}\n{"b": 2,\n')
    message = inlet("copy", "in.json", "out", status=1).json["error"]["message"]
    assert "line 2" in message and "JSON" in message
