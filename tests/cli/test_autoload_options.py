"""Auto Loader's options become an ordinary task, or are refused by name."""

import json
from datetime import date

import pyarrow
import pyarrow.parquet
import pytest

from support.autoload import as_flags
from support.environment import SAMPLES, unavailable
from support.rows import delta_rs_rows

JSON = "cloudFiles.format=json"
CSV = "cloudFiles.format=csv"


def plan(inlet, *options):
    return inlet("autoload", "in", "out", "--plan", *as_flags(*options)).json


def refusal(inlet, *options, status=1):
    return inlet("autoload", "in", "out", *as_flags(*options), status=status).stderr


def test_the_defaults_are_spelled_out(inlet):
    task = plan(inlet, JSON)
    assert (task["read"], task["write"]) == ({"method": "new_files"}, {"mode": "append"})
    assert task["source"]["options"] == {
        "format": "json",
        "inferSchema": "false",
        "mode": "PERMISSIVE",
        "partitionDiscovery": "true",
        "rescuedDataColumn": "_rescued_data",
        "schemaEvolutionMode": "addNewColumns",
        "useStrictGlobber": "false",
    }
    given = plan(inlet, CSV, "--schema=n INT")["source"]["options"]
    assert (given["schemaEvolutionMode"], given["header"]) == ("none", "false")
    assert "rescuedDataColumn" not in given
    assert "header" not in plan(inlet, CSV)["source"]["options"]
    assert plan(inlet, JSON, "cloudFiles.schemaEvolutionMode=addNewColumnsWithTypeWidening")["write"]["widen"]


def test_the_rules_survive_a_task_line(inlet):
    task = plan(
        inlet,
        JSON,
        "CLOUDFILES.INCLUDEEXISTINGFILES=false",
        "cloudFiles.allowOverwrites=true",
        "cloudFiles.maxFilesPerTrigger=7",
        "cloudFiles.maxBytesPerTrigger=10g",
        "cloudFiles.maxFileAge=1 day",
        "cloudFiles.backfillInterval=1 hour",
        "cloudFiles.cleanSource=move",
        "cloudFiles.cleanSource.moveDestination=done",
        "ignoreCorruptFiles=true",
        "ignoreMissingFiles=true",
    )
    assert task["read"] == {
        "method": "new_files",
        "on_overwrite": "load_again",
        "skip_existing": True,
        "skip_corrupt": True,
        "skip_missing": True,
        "max_files": 7,
        "max_bytes": 10 << 30,
        "max_age_seconds": 86400,
        "backfill_seconds": 3600,
        "clean": "move",
        "retention_seconds": 30 * 86400,
        "move_to": "done",
    }
    assert inlet("plan", "-", stdin=json.dumps(task)).json == task


@pytest.mark.parametrize(
    ("size", "count"), [("5", 5), ("5b", 5), ("2K", 2048), ("3 mb", 3 << 20), ("1GiB", 1 << 30)]
)
def test_sizes(inlet, size, count):
    assert plan(inlet, JSON, f"cloudFiles.maxBytesPerTrigger={size}")["read"]["max_bytes"] == count


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("cloudFiles.inferColumnType=true", "did you mean 'cloudFiles.inferColumnTypes'?"),
        ("cloudFile.schemaLocation=x", "did you mean 'cloudFiles.schemaLocation'?"),
        ("schemaHints=n int", "did you mean 'cloudFiles.schemaHints'?"),
        ("maxFilesPerTrigger=1", "did you mean 'cloudFiles.maxFilesPerTrigger'?"),
        ("cloudFiles.header=true", "did you mean 'header'?"),
        ("delimeter=;", "did you mean 'delimiter'?"),
        ("inlet.replaceOverwrite=true", "did you mean 'inlet.replaceOverwrites'?"),
        ("schema=n int", "--schema"),
        ("wholeText=true", "'wholeText' is not an option of csv files"),
        ("header=maybe", "'header' cannot be 'maybe'"),
        ("modifiedAfter=yesterday", "'modifiedAfter' cannot be"),
        ("cloudFiles.schemaEvolutionMode=add", "addNewColumns"),
        ("cloudFiles.maxFilesPerTrigger=0", "'cloudFiles.maxFilesPerTrigger' cannot be"),
        ("cloudFiles.maxBytesPerTrigger=10x", "such as 10g"),
        ("cloudFiles.maxBytesPerTrigger=99999999p", "such as 10g"),
        ("cloudFiles.maxFileAge=soon", "a span of time"),
        ("cloudFiles.cleanSource=MOVE", "cloudFiles.cleanSource.moveDestination"),
        ("cloudFiles.cleanSource=yes", "OFF, DELETE or MOVE"),
    ],
)
def test_a_wrong_option_is_refused_before_any_file_exists(inlet, tmp_path, option, words):
    assert words in refusal(inlet, CSV, option)
    assert not (tmp_path / "out").exists()


def test_other_refusals(inlet):
    assert "'cloudFiles.format' is missing" in refusal(inlet)
    assert "forbids" in refusal(
        inlet, JSON, "inlet.replaceOverwrites=true", "cloudFiles.allowOverwrites=false"
    )
    assert "schemaHints" in refusal(
        inlet, JSON, "--schema=n INT", "cloudFiles.schemaEvolutionMode=addNewColumns"
    )
    assert "continuous" in refusal(inlet, JSON, "--trigger=often", status=2)
    assert "no part of a plan" in refusal(inlet, JSON, "--trigger=1m", "--plan", status=2)
    assert "--dry-run" in refusal(inlet, JSON, "--trigger=1m", "--dry-run", status=2)


def test_without_validation_an_unknown_option_is_a_warning(inlet):
    flags = as_flags(
        JSON, "cloudFiles.validateOptions=false", "cloudFiles.other=1", "sep=;", "mergeSchema=true"
    )
    result = inlet("autoload", "in", "out", "--plan", "--option=checkpointLocation=c", *flags)
    assert result.json == plan(inlet, JSON)
    assert [name in result.stderr for name in ("'cloudFiles.other'", "'sep'", "merge")] == [True, True, False]


@pytest.mark.parametrize(
    "text",
    [
        '{"cloudFiles.format": "csv", "cloudFiles.clientSecret": "hunter2"}',
        '{"cloudFiles.format": "csv", "cloudFiles.clientSecrte": "hunter2"}',
        '{"cloudFiles.format": "csv", "cloudFiles.clientSecrte": "hunter2",'
        ' "cloudFiles.validateOptions": false}',
        '{"cloudFiles.format": "csv", "cloudFiles.privateKey": "hunter2",'
        ' "cloudfiles.privatekey": "hunter22"}',
        '{"cloudFiles.format": "csv", "cloudFiles.awsSecretKey": ["hunter2"]}',
        '{"cloudFiles.format": "csv", "cloudFiles.awsSecretKey": hunter2}',
        '{"cloudFiles.connectionString": "hunter2", "cloudFiles.useNotifications": true}',
    ],
)
def test_a_credential_is_never_shown(inlet, text):
    result = inlet("autoload", "in", "out", "--options", "-", "--plan", stdin=text, status=None)
    assert result.status in (0, 1)
    assert result.stderr
    assert "hunter2" not in result.stdout + result.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_option_overrides_the_file(inlet, tmp_path, encoding):
    text = '{\r\n"cloudFiles.format": "csv",\r\n"HEADER": false, "skipRows": 2}\r\n'
    (tmp_path / "o.json").write_bytes(text.encode(encoding))
    options = plan(inlet, "--options=o.json", "header=true")["source"]["options"]
    assert (options["header"], options["skipRows"], "HEADER" in options) == ("true", "2", False)


def _parquet():
    sink = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(pyarrow.table({"n": [1]}), sink)
    return sink.getvalue().to_pybytes()


# For each sample's number: a file's name and bytes, and values of its one row.
RUNS = {
    1: ("a.json", b'{"n": 1, "o": {"a": 2}}', {"n": "1", "o": '{"a":2}', "_rescued_data": None}),
    2: ("a.json", b'{"n": 1}', {"n": 1, "_rescued_data": None}),
    3: ("a.csv", b"n,s\n1,x\n", {"n": 1, "s": "x"}),
    4: (
        "a.csv",
        'Title\nn|s|t\n1|"é\n""x"""|NULL\n'.encode("latin-1"),
        {"n": "1", "s": 'é\n"x"', "t": None},
    ),
    5: (
        "a.json",
        b'{"event_date": "2026-03-01", "user_info": {"dob": "2000-01-02"}, "tags": {"a": "b"},'
        b' "items": [{"qty": 2}]}',
        {"event_date": date(2026, 3, 1), "user_info": {"dob": date(2000, 1, 2)}, "tags": {"a": "b"}},
    ),
    6: ("a.json", b'{\n "n": 1\n}\n', {"n": "1", "_corrupt_record": None}),
    7: ("event=click/date=x/hour=y/a.parquet", _parquet(), {"n": 1, "event": "click", "hour": "y"}),
    8: ("a.png", b"\x89PNG", {"content": b"\x89PNG", "length": 4}),
    9: ("a.csv", b"n\n1\n", {"n": "1"}),
    13: ("a.tsv", b"1\tx\n", {"_c0": "1", "_c1": "x", "_rescued": None}),
    14: ("a.log", b"one\ntwo\n", {"value": "one\ntwo\n"}),
}
# With a local folder; test_queue_setup.py runs the first two on buckets.
REFUSALS = {10: "useNotifications", 11: "useNotifications", 12: "useManagedFileEvents", 15: "xml"}


@pytest.mark.parametrize("number", sorted(RUNS | REFUSALS))
def test_each_sample_runs_or_is_refused_by_name(inlet, tmp_path, number):
    samples = sorted(SAMPLES.glob("definitions/autoloader/*.json")) or unavailable("the Auto Loader samples")
    assert len(samples) == len(RUNS | REFUSALS)
    sample = next(path for path in samples if path.stem.endswith(f"-{number:02}"))
    (tmp_path / "o.json").write_text(sample.read_text().replace("/Volumes", str(tmp_path / "Volumes")))
    command = ("autoload", "in", "out", "--options", "o.json")
    if number in REFUSALS:
        assert REFUSALS[number] in inlet(*command, status=1).stderr
        return
    name, content, expected = RUNS[number]
    (tmp_path / "in" / name).parent.mkdir(parents=True)
    (tmp_path / "in" / name).write_bytes(content)
    assert [inlet(*command).json["status"] for _ in range(2)] == ["loaded", "unchanged"]
    [row] = delta_rs_rows(tmp_path / "out")
    assert {column: row[column] for column in expected} == expected
