"""The JSON Schemas of man/schemas, checked by the library jsonschema against what inlet prints and takes."""

import json
import re

import pytest
from jsonschema import Draft202012Validator

from support.environment import ROOT
from support.manual import PAGES, blocks
from support.runner import Log, wait_until
from support.sources import SqliteFile

SCHEMAS = {
    path.name.removesuffix(".schema.json"): json.loads(path.read_text())
    for path in ROOT.glob("man/schemas/*")
}


def closed(schema):
    """A report's schema lets later releases add fields. This release must have none that it lacks."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    is_open = (
        schema.get("type") == "object" and "properties" in schema and "unevaluatedProperties" not in schema
    )
    return inner | {"additionalProperties": False} if is_open else inner


VALIDATORS = {name: Draft202012Validator(closed(schema)) for name, schema in SCHEMAS.items()}


def validated(name, lines):
    assert lines
    for line in lines:
        VALIDATORS[name].validate(line)
    return lines


def gather(schema, keyword):
    """All that any `properties` or `enum` of the schema names."""
    if isinstance(schema, list):
        return set().union(*(gather(item, keyword) for item in schema))
    if not isinstance(schema, dict):
        return set()
    return set(schema.get(keyword, [])) | gather(list(schema.values()), keyword)


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_schema_is_one(name):
    Draft202012Validator.check_schema(SCHEMAS[name])


@pytest.mark.parametrize(
    ("name", "page"),
    [("task", "inlet-tasks.5.md"), ("report", "inlet-run.1.md"), ("verify-report", "inlet-verify.1.md")],
)
def test_the_manual_shows_a_valid_line_and_names_the_schema(name, page):
    validated(name, [json.loads(blocks(page, "json")[0].text)])
    assert f"schemas/{name}.schema.json" in PAGES[page].read_text()


ENDPOINT = {"location": "@a", "schema": "s", "table": "t", "query": "select 1", "database": "d", "lake": True}
ENDPOINT |= {"workspace": "w", "aliases": ["b"], "values": {"Host": "h"}, "options": {"n": 1}}
ENDS = {"source": {"location": "in"}, "destination": {"location": "out"}}
# Between them they have every key, and each object once in every form that takes other keys.
TASKS = [
    {"task": "t", "format": 1, "source": ENDPOINT, "destination": ENDPOINT, "read": {"method": "full"}}
    | {"write": {"mode": "append"}, "refusal": "no", "invalid": True, "id": 7, "include": ["a"]},
    ENDS
    | {
        "read": {"method": "watermark", "column": "u", "lookback": "1m", "start": 5, "key": ["id"]}
        | {"on_null": "fail", "key_sync_seconds": 60, "copy": {"commit": 1, "edited": True}}
        | {"filter": "a > 1", "deleted_when": "gone"},
        "write": {
            "mode": "upsert",
            "keys": ["id"],
            "sequence_by": ["u"],
            "partition_by": ["day"],
            "widen": True,
        }
        | {"truncate_first": True, "timestamp_ntz": False, "mark_dropped": True, "mirror": True},
        "columns": [{"from": "a", "to": "b", "type": "string", "length": 9}, {"ordinal": 2}],
        "audit": [{"name": "c", "value": "constant", "text": "x"}, {"name": "n", "value": "now"}],
    },
    ENDS
    | {
        "read": {
            "method": "new_files",
            "on_overwrite": "load_again",
            "skip_existing": True,
            "skip_corrupt": True,
        }
        | {"skip_missing": True, "allow_empty": True, "max_files": 9, "max_bytes": 99, "max_age_seconds": 9}
        | {"backfill_seconds": 9, "clean": "move", "retention_seconds": 9, "move_to": "done", "queue": {}},
        "exclude": ["a"],
        "policy": {"on_bad_row": "quarantine", "strict": True, "timeout_seconds": 1.5, "retries": 2}
        | {"truncate": True, "booleans_as_numbers": True},
    },
    ENDS
    | {
        "read": {
            "method": "changes",
            "capture": {"slot": "s", "publication": "p", "staging": "g", "detach_after_seconds": 9},
        },
        "write": {"mode": "scd2", "history": {"start": "a", "end": "b", "current": "c"}},
        "refresh": {"requested": True, "discard_history": True, "automatic_after_hours": 24}
        | {"window": {"start_hour": 2, "days": ["monday"], "time_zone": "UTC"}},
    },
]
NONSENSE = "z" * 40


def spoiled(value):
    """The value with one unknown key or one unknown choice in it, in each possible place."""
    if isinstance(value, dict):
        yield "properties", value | {NONSENSE: 1}
        for key in value.keys() - {"options", "values", "queue"}:
            yield from ((kind, value | {key: inner}) for kind, inner in spoiled(value[key]))
    elif isinstance(value, list):
        yield from ((kind, [inner]) for item in value for kind, inner in spoiled(item))
    elif value in gather(SCHEMAS["task"], "enum"):
        yield "enum", NONSENSE


def test_the_task_schema_has_exactly_the_keys_and_choices_that_inlet_takes(inlet):
    validated("task", TASKS)
    validated("task", inlet("plan", "-", stdin="".join(map(json.dumps, TASKS))).lines)
    taken = {"properties": set(), "enum": set()}
    for kind, task in (pair for whole in TASKS for pair in spoiled(whole)):
        assert not VALIDATORS["task"].is_valid(task)
        refusal = inlet("plan", "-", stdin=json.dumps(task), status=1).stderr
        taken[kind] |= set(re.search(r"use one of (.*)", refusal)[1].split(", "))
    assert taken == {kind: gather(SCHEMAS["task"], kind) for kind in taken}


@pytest.mark.parametrize(
    "part",
    [
        {"source": {}},
        {"read": {"column": "u"}},
        {"read": {"method": "watermark"}},
        {"read": {"method": "watermark", "column": "u", "max_files": 1}},
        {"read": {"method": "new_files", "clean": "move"}},
        {"read": {"method": "new_files", "retention_seconds": 1}},
        {"write": {"keys": ["id"]}},
        {"write": {"mode": "upsert", "history": {}}},
        {"columns": [{"from": "a", "ordinal": 1}]},
        {"audit": [{"name": "n", "value": "now", "text": "x"}]},
        {"policy": {"retries": -1}},
        {"refresh": {"window": {"start_hour": 24}}},
    ],
    ids=json.dumps,
)
def test_both_refuse_a_key_in_the_wrong_place(inlet, part):
    assert not VALIDATORS["task"].is_valid(ENDS | part)
    inlet("plan", "-", stdin=json.dumps(ENDS | part), status=1)


def test_the_plans_of_every_dialect_are_valid(inlet, shop, samples):
    shop.execute((ROOT / "man/examples/shop.sql").read_text())
    inlet("connections", "add", "shop", shop.url)
    inlet("control-table", "init", "--source", "@shop", "--sink", "out/", "--watermark", "auto")
    examples, definitions = ROOT / "man/examples", samples / "definitions"
    for job in ["--control-table", examples / "shop.CopyJob", examples / "shop.pipeline.yml"]:
        validated("task", inlet("plan", job).lines)
    validated("task", inlet("copy", "@shop", "out/", "--cdc", "--where", "id > 1", "--plan").lines)

    def plan_rows(path):
        state = {"INLET_STATE": inlet.folder / f"{path.stem}.db"}
        inlet("control-table", "import", path, "--force", env=state)
        return inlet("plan", "--control-table", "--source", "in", "--sink", "out", env=state, status=None)

    # Those that need a live source, or that inlet refuses, print nothing.
    plans = {
        "copyjob/*.json": lambda path: inlet("plan", path, status=None),
        "pipeline/*": lambda path: inlet("plan", path, status=None),
        "control-table/*.rows.json": plan_rows,
        "autoloader/*": lambda path: inlet("autoload", "in", "out", "--options", path, "--plan", status=None),
    }
    for pattern, plan in plans.items():
        validated("task", [line for path in definitions.glob(pattern) for line in plan(path).lines])


def assert_covers(name, lines):
    """The lines are valid, and between them have every status and every field."""
    validated(name, lines)
    fields = SCHEMAS[name]["properties"]
    assert {line["status"] for line in lines} == set(fields["status"]["enum"])
    assert set().union(*lines) == set(fields)


def while_loading(inlet, postgres, command):
    """The command's lines for a task that another run is following, and whose two sides differ."""
    postgres.execute("create table held (id int primary key); insert into held values (1)")
    inlet.env["INLET_CONNECTION_PG"] = postgres.url
    copy = SqliteFile(inlet.folder / "copy.db")
    inlet.write("held.jsonl", inlet("copy", "@pg", copy.url, "--cdc", "--plan").stdout)
    log = Log(inlet)
    log.start("run", "held.jsonl", "--continuous")
    log.wait_for_rows(1)
    copy.execute("update held set id = 2")
    lines = inlet(command, "held.jsonl", status=75).lines
    inlet.close()
    wait_until(lambda: not postgres.rows("select from pg_replication_slots where active"))
    return lines


def test_reports_of_every_status_are_valid(inlet, shop, postgres, adls):
    shop.execute("create table t (id integer primary key); insert into t values (1), (2)")
    copy = ["copy", shop.url, adls.url("t"), "--watermark", "id", "--where", "id > 1"]
    lines = [inlet(*copy, *more).json for more in [["--dry-run"], [], [], ["--refresh"]]]
    inlet("control-table", "init", "--source", shop.url, "--sink", "out/")
    lines += inlet("run", "--control-table").lines
    lines += inlet("copy", postgres.url, "x", "--query", "select nothing", status=1).lines
    lines += while_loading(inlet, postgres, "run")
    assert_covers("report", lines)


def test_reports_of_verify_of_every_status_are_valid(inlet, shop, postgres):
    shop.execute("create table t (id integer primary key); create table u (a); insert into t values (1), (2)")
    inlet("control-table", "init", "--source", shop.url, "--sink", "out/", "--mode", "overwrite")
    inlet("run", "--control-table")
    shop.execute("delete from t where id = 1; insert into u values (1)")
    lines = inlet("verify", "--control-table", status=1).lines
    lines += inlet("verify", "--control-table", "--repair").lines
    shop.execute("drop table u")
    lines += inlet("verify", "--control-table", status=1).lines
    lines += inlet.shell(
        """mkdir in; echo '{"a": 1}' > in/1.json; inlet copy in files --new-files --plan > files.jsonl
        inlet run files.jsonl >&2; echo '{"a": 2}' > in/2.json; inlet verify files.jsonl"""
    ).lines
    lines += while_loading(inlet, postgres, "verify")
    assert_covers("verify-report", lines)


def body_of(signature):
    """Of the C++ function in lib/ that begins so."""
    pattern = re.compile(rf"^{re.escape(signature)}.*?^}}", re.M | re.S)
    (body,) = (found for path in ROOT.glob("lib/**/*.cpp") for found in pattern.findall(path.read_text()))
    return body


@pytest.mark.parametrize(
    ("name", "report"), [("report", "const TaskReport&"), ("verify-report", "const Report&")]
)
def test_a_report_has_no_field_that_its_schema_lacks(name, report):
    """It reads the code, since a new field may appear only in a case that no test here brings about."""

    def fields_of(argument):
        return set(re.findall(r'(?:\.set\(|\{)\s*"(\w+)",\s*[^"\s]', body_of(f"Json to_json({argument}")))

    error = SCHEMAS[name]["$defs"]["error"]["properties"]
    assert fields_of(report) == set(SCHEMAS[name]["properties"])
    assert fields_of("const Error&") == set(error)
    kinds = re.findall(r'"(\w+)"', body_of("std::string_view name_of(ErrorKind"))
    assert set(kinds) == set(error["kind"]["enum"])
