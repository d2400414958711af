"""`inlet copyjob validate` and `init`."""

import base64
import json

import pytest

from support.copyjob import LAKEHOUSE_ID, SOURCE_ID, activity, copy_job, file_side, mapping, save, write_files
from support.rows import delta_rs_rows


def validate(inlet, job, *options, status=0):
    text = json.dumps(job, indent=2) if isinstance(job, dict) else job
    return inlet("copyjob", "validate", *options, stdin=text, status=status).json["diagnostics"]


def platform(name, kind="CopyJob", logical_id="1"):
    return json.dumps({"metadata": {"type": kind, "displayName": name}, "config": {"logicalId": logical_id}})


def test_every_sample_is_valid_and_has_no_unknown_key(inlet, samples):
    folder = samples / "definitions/copyjob"
    files = [path for path in folder.rglob("*") if path.is_file()]
    reports = inlet("copyjob", "validate", *files).lines
    assert len(reports) == len(files) > 40
    for report in reports:
        messages = " ".join(found["message"] for found in report["diagnostics"])
        parts = [part for part in ["excel", "rest"] if f"{part}-" in report["file"].split("/")[-1]]
        assert report["valid"], report
        assert report["runnable"] == (not parts), report
        assert all(part in messages.lower() for part in parts)
        assert "unknown" not in messages
        assert ("is an upsert key" in messages) == report["file"].endswith(
            "azuresql-to-lakehouse-cdc-watermark-upsert-01.json"
        )


def test_every_fault_is_reported_with_its_place(inlet):
    text = """{"properties": {"jobMode": "Bach", // when
  "é": 1, "polcy": {},
  "policy": {"timeout": "soon" "retry": True,}},
 "activities": 5}"""
    found = validate(inlet, text, status=1)
    assert [(f["severity"], f["path"], f["line"], f["column"], f.get("suggestion")) for f in found] == [
        ("error", "$.properties.jobMode", 1, 28, "Batch"),
        ("error", "$.properties", 1, 36, None),
        ("warning", "$.properties['é']", 2, 3, None),
        ("warning", "$.properties.polcy", 2, 11, "policy"),
        ("error", "$.properties.policy.timeout", 3, 25, None),
        ("error", "$.properties.policy", 3, 31, None),
        ("error", "$.properties.policy.retry", 3, 41, None),
        ("error", "$.properties.policy.retry", 3, 41, None),
        ("error", "$.properties.policy", 3, 45, None),
        ("error", "$.activities", 4, 16, None),
    ]


@pytest.mark.parametrize(
    ("text", "line", "column"),
    [
        ("", 1, 1),
        ("null", 1, 1),
        ('{\n "a": "b\n}', 2, 7),
        ('{"a": [1', 1, 9),
        ("[" * 9999, 1, 102),
        (b'{"\xe9": 1}', 1, 3),
    ],
    ids=["empty", "null", "string", "cut", "deep", "latin1"],
)
def test_a_fault_beyond_mending_is_the_only_one(inlet, text, line, column):
    assert [(f["line"], f["column"]) for f in validate(inlet, text, status=1)] == [(line, column)]


def test_any_value_may_be_of_the_wrong_kind(inlet, tmp_path):
    def variants(value):
        yield from [None, 7, "", [[]], {"": {}}]
        for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []:
            for changed in variants(value[key]):
                copy = value.copy()
                copy[key] = changed
                yield copy

    one = activity("a", watermark="id", behavior="SCD2")
    one["properties"] |= {"auditColumns": [{"name": "n", "value": "$$NOW"}]}
    one["properties"]["translator"]["mappings"] = [mapping("id", "decimal", precision=5)]
    files = {f"{n}.json": json.dumps(job) for n, job in enumerate(variants(copy_job([one])))}
    write_files(tmp_path, files)
    assert len(inlet("copyjob", "validate", *files, status=1).lines) == len(files)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_encodings(inlet, encoding):
    (found,) = validate(inlet, '{"properties": {"jobMode": "CDC"},\r\n "naïve": 1}'.encode(encoding))
    assert (found["message"], found["line"], found["column"]) == (
        "unknown key 'naïve' has no effect here",
        2,
        2,
    )


def test_folders_envelopes_and_the_other_forms_of_output(inlet, tmp_path):
    schedule = {"configuration": {"type": "Weekly", "times": ["09:30"], "weekdays": ["Mondy"]}}
    parts = {
        "copyjob-content.json": json.dumps(copy_job([activity("a")])),
        ".platform": platform("Nightly"),
        ".schedules": json.dumps({"schedules": [schedule]}),
    }
    write_files(tmp_path / "space/a,b.CopyJob", parts)
    report = inlet("copyjob", "validate", "space", status=1).json
    assert (report["name"], report["activities"], report["errors"]) == ("Nightly", 1, 1)
    annotation = inlet("copyjob", "validate", "space", "-o", "github", status=1).stdout
    assert annotation.startswith("::error file=space/a%2Cb.CopyJob/.schedules,line=1,col=")
    text = inlet("copyjob", "validate", "absent", "space", "-o", "text", status=1).stdout
    assert "absent: 1 error" in text
    assert text.endswith("did you mean 'Monday'?\nspace/a,b.CopyJob: 1 error\n")

    encoded = [
        {"path": path, "payload": base64.b64encode(text.encode()).decode(), "payloadType": "InlineBase64"}
        for path, text in parts.items()
    ]
    envelope = {"displayName": "Nightly", "definition": {"parts": encoded}}
    assert [found["part"] for found in validate(inlet, envelope, status=1)] == [".schedules"]
    assert inlet("plan", "-", stdin=json.dumps(envelope)).json["task"] == "a"


def test_settings_that_contradict_each_other(inlet):
    one, two = activity("a", behavior="Upsert"), activity("b", behavior="Overwrite")
    one["properties"]["translator"]["mappings"] = [
        mapping("ident", "integr"),
        mapping("sum", "decimal", "ident", precision=3, scale=4),
    ]
    one["properties"]["destination"] |= {"upsertSettings": {"keys": ["idnet"]}, "writeBehaviour": "Append"}
    two["properties"]["destination"]["datasetSettings"]["table"] = "a"
    found = validate(inlet, copy_job([one, two]), status=1)
    places = sorted(f["path"].split(".")[-1] for f in found if f["severity"] == "error")
    assert places == ["destination", "keys[0]", "name", "physicalType", "scale", "writeBehaviour"]


@pytest.mark.parametrize("path", ["../up", "a\\..\\..", "%2e%2e/up", "${env:HOME}", "a\0b"])
def test_paths_stay_data(inlet, path):
    location = {"folderPath": path, "fileName": path, "container": path}
    store = {"wildcardFolderPath": path, "wildcardFileName": path}
    properties = {
        "source": {"datasetSettings": {"location": location}, "storeSettings": store},
        "destination": {"datasetSettings": {"location": location}, "formatSettings": {"fileExtension": path}},
    }
    job = copy_job([{"properties": properties}], source=file_side("Json"), destination=file_side("Json"))
    assert len({found["path"] for found in validate(inlet, job, status=1)}) == 9
    assert inlet("plan", "-", stdin=json.dumps(job), status=1).stdout == ""


def test_connect_checks_connections_tables_columns_and_keys(inlet, shop):
    shop.execute("create table a (ident integer, stamp integer); create table b (id integer)")
    keyed = activity("a", watermark="stamps", behavior="Upsert")
    keyed["properties"]["destination"]["upsertSettings"] = {"keys": ["idnet"]}
    job = copy_job([keyed, activity("c", watermark="id"), activity("b", watermark="id", behavior="Merge")])
    errors = [f for f in validate(inlet, job, "--connect", status=1) if f["severity"] == "error"]
    assert [f["path"].split(".")[-1] for f in errors] == ["connection"]
    inlet("connections", "add", SOURCE_ID, shop.url)
    errors = [f["message"] for f in validate(inlet, job, "--connect", status=1) if f["severity"] == "error"]
    for message, part in zip(
        errors, ["'stamp'?", "'ident'?", "no table or view 'c'", "needs a key"], strict=True
    ):
        assert part in message
    assert validate(inlet, copy_job([activity("b")]), "--connect") == []
    assert not inlet.lake.exists()


def test_a_sibling_item_gives_a_lakehouse_its_name(inlet, shop, tmp_path):
    shop.execute("create table a (id integer); insert into a values (1)")
    job = copy_job([activity("a")])
    job["properties"]["destination"]["connectionSettings"]["typeProperties"]["workspaceId"] = (
        "00000000-0000-0000-0000-000000000000"
    )
    write_files(
        tmp_path,
        {
            "x.Lakehouse/.platform": platform("Bronze", "Lakehouse", LAKEHOUSE_ID),
            "j.CopyJob/.platform": platform("j"),
        },
    )
    inlet("connections", "add", SOURCE_ID, shop.url)
    inlet("connections", "add", "bronze", "elsewhere")
    inlet("run", save(job, tmp_path / "j.CopyJob"))
    assert delta_rs_rows(tmp_path / "elsewhere/Tables/a") == [{"id": 1}]


def test_init_writes_a_job_that_validates_and_runs(inlet, database):
    database.execute(
        "create table a (id integer primary key, stamp integer, price decimal(5,2));"
        "insert into a values (1, 1, 2.5);"
        "create table b (id integer); insert into b values (1)"
    )
    inlet("connections", "add", "shop", database.url)
    inlet("copyjob", "init", "@shop", "New.CopyJob", "--watermark", "stamp", "--mappings")
    report = inlet("copyjob", "validate", "New.CopyJob", "--connect").json
    assert (report["name"], report["diagnostics"]) == ("New", [])
    inlet("run", "New.CopyJob")
    database.execute("update a set stamp = 2")
    inlet("run", "New.CopyJob")
    (a,), (b,) = (delta_rs_rows(next(inlet.lake.glob(f"lakehouse/Tables/**/{name}"))) for name in "ab")
    assert (a, b) == ({"id": 1, "stamp": 2, "price": 2.5}, {"id": 1})
    assert "holds a job already" in inlet("copyjob", "init", "@shop", "New.CopyJob", status=1).stderr
    unnamed = inlet("copyjob", "init", database.url)
    assert "inlet connections add" in unnamed.stderr
    assert ":/" not in unnamed.stdout


def test_init_names_the_delimiter_and_the_types_of_a_file(inlet, tmp_path):
    write_files(tmp_path, {"in/sales/one.csv": "id;name\n1;a,b\n"})
    inlet("connections", "add", "landing", "in")
    inlet.shell("inlet copyjob init '@landing/sales/*.csv' | inlet run -")
    assert delta_rs_rows(inlet.lake / "lakehouse/Tables/sales") == [{"id": 1, "name": "a,b"}]


def test_init_writes_a_job_that_runs_on_a_title_and_decimal_commas(inlet, tmp_path):
    write_files(tmp_path, {"in/a.csv": "Prices\n\nid;price\n1;1,50\n2;2,25\n"})
    inlet("connections", "add", "landing", "in")
    assert "'price' is loaded as text" in inlet("copyjob", "init", "@landing/a.csv", "A.CopyJob").stderr
    inlet("run", "A.CopyJob")
    rows = delta_rs_rows(inlet.lake / "lakehouse/Tables/a")
    assert rows == [{"id": 1, "price": "1,50"}, {"id": 2, "price": "2,25"}]
