"""What a new user gets wrong, on a terminal or from cron, ends in an error that says what to do."""

import json
import os
import pty
import subprocess
import termios

import pytest

from support.rows import delta_rs_rows


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.csv").write_text("id,n\n1,2\n")


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        ("copy in out --mode apend", 2, "did you mean 'append'"),
        ("copy in out --key id n", 2, "write --key before each value"),
        ("copy in out --where id = 1", 2, "put the value of --where in quotes"),
        ("copy a.csv b.csv out", 2, "put a glob in quotes"),
        ("copy in out.db", 2, "write sqlite:out.db"),
        ("copy in out.xlsx", 2, "a file that inlet does not write"),
        ("copy in ~/out", 1, "no shell has expanded"),
        ("copy sqlite:~/shop.db out/", 1, "no shell has expanded"),
        ("copy in out --state ~/state.db", 1, "no shell has expanded"),
        ("connections add lake ~/lake", 1, "no shell has expanded"),
        ("connections add sqlite:shop.db shop", 2, "the order is"),
        ("copy jdbc:postgresql://127.0.0.1/shop out/", 1, "is a JDBC URL"),
        ("copy postgress://127.0.0.1/shop out/", 1, "use postgres://"),
        ("copy data/a.csv out", 1, "which is relative to '{folder}'"),
        ("run data/tasks.jsonl", 1, "which is relative to '{folder}'"),
        ("copy in out --state in/a.csv/state.db", 1, "--state or INLET_STATE"),
        ("copy in out --state in/a.csv", 1, "--state or INLET_STATE"),
        ("copy in .", 1, "with a final '/'"),
        ("copy out in/a.csv", 1, "the destination 'in/a.csv' already exists"),
        ("verify in", 1, "add --plan"),
        ("run in/a.csv", 1, "is data, not a job"),
        ("copy in ./in --to-option format=csv --mode append", 1, "the source's own folder"),
        ("copy in/*.csv in --to-option format=csv --mode overwrite", 1, "which is in the destination"),
        ("copy in in/out/t --new-files", 1, "inside the source's folder"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(inlet, tmp_path, command, status, said):
    assert said.format(folder=tmp_path.resolve()) in inlet(*command.split(), status=status).stderr
    assert {path.name for path in tmp_path.iterdir()} <= {"in", "state"}
    assert [path.read_text() for path in (tmp_path / "in").iterdir()] == ["id,n\n1,2\n"]


@pytest.mark.parametrize(
    "command",
    [
        "copy in ./~/out",
        "copy in out.db/",
        "copy in in/_out --new-files",
        "copy in/*.csv in/out --new-files",
        "copy in/*.csv in --to-option format=json",
    ],
)
def test_what_only_looks_like_one_is_loaded(inlet, command):
    for _ in range(2):
        assert inlet(*command.split(), "--mode", "append").json["status"] in ("loaded", "unchanged")


def test_a_faulty_spec_with_a_long_path_is_an_error(inlet, tmp_path):
    """A short path lies within its string, and so would survive being freed twice."""
    (tmp_path / "a.yml").write_text("ingestion_definition: {}")
    assert "cannot run" in inlet("plan", tmp_path / "a.yml", status=1).stderr


def test_a_connection_without_its_mark(inlet, shop):
    inlet("connections", "add", "shop", shop.url)
    assert "write @shop" in inlet("copy", "shop", "out/", status=1).stderr


def test_the_wizard_does_not_take_a_connection_with_another_password(inlet, postgres, tmp_path):
    postgres.execute("create table t (id int); insert into t values (1)")
    login, server = postgres.url.split("@")
    inlet("connections", "add", "old", f"{login}-stale@{server}")
    inlet("control-table", "init", "--source", postgres.url, "--sink", "out")
    inlet("run", "--control-table")
    assert delta_rs_rows(tmp_path / "out/public/t") == [{"id": 1}]


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        ("a.csv", 'id,n\n1,"1\n1"\n\n2\n3,x\n4,4\n5,y\n', [2, 5, 6, 8]),
        ("a.json", '{"id":1,"n":"1"}\n\n{bad\n{"id":3,"n":"x"}\n{"id":5,"n":"y"}\n', [3, 4, 5]),
    ],
)
def test_a_mapped_value_that_does_not_fit_is_named_by_its_line(inlet, tmp_path, name, text, lines):
    (tmp_path / name).write_text(text)
    task = {
        "source": {"location": name, "options": {"inferSchema": "false"}},
        "destination": {"location": "out"},
        "columns": [{"from": "n", "type": "integer"}],
    }
    inlet("run", "-", "--on-bad-row", "quarantine", stdin=json.dumps(task))
    [rejected] = tmp_path.glob("out/_inlet/rejected/*")
    places = sorted(json.loads(line)["where"] for line in rejected.read_text().splitlines())
    assert places == [f"'{name}' line {line}" for line in lines]


def test_a_first_file_with_no_good_record_is_not_sent_to_quarantine(inlet, tmp_path):
    (tmp_path / "a.json").write_text("{bad\n")
    error = inlet("copy", "a.json", "out", status=1).json["error"]
    assert "'a.json' line 1" in error["message"]
    assert error["hint"].startswith("no record can be read") and "quarantine" not in error["hint"]


@pytest.mark.parametrize(
    ("kind", "first", "later"),
    [
        ("json", '{"a":"1"}', '{"a":"2","_rescued_data":"x","b":"3"}'),
        ("csv", "a\n1\n", "a,_rescued_data,b\n2,x,3\n"),
    ],
)
def test_a_later_file_s_own_rescued_data_is_rescued(inlet, tmp_path, kind, first, later):
    (tmp_path / "landing").mkdir()
    for number, text in enumerate([first, later]):
        (tmp_path / f"landing/{number}").write_text(text)
        inlet("autoload", "landing", "out", "--option", f"cloudFiles.format={kind}")
    [row] = [row for row in delta_rs_rows(tmp_path / "out") if row["a"] == "2"]
    assert (row["b"], json.loads(row["_rescued_data"])["_rescued_data"]) == ("3", "x")


@pytest.mark.parametrize("cron", ["0 0 0 30 2 ?", "0 0 0 1 1 ? 2020"])
def test_times_that_never_come_get_a_warning(inlet, tmp_path, cron):
    warning = "so it will not run"
    (tmp_path / "tasks.jsonl").write_text(inlet("copy", "in", "out", "--plan").stdout)
    assert warning in inlet("scheduler", "add", "never", "tasks.jsonl", "--cron", cron).stderr
    assert warning in inlet("scheduler", "list").json["problems"][0]
    assert warning not in inlet("scheduler", "set", "never", "--cron", "0 0 0 29 2 ?").stderr

    objects = [{"schema": {"source_schema": "s", "destination_catalog": "c", "destination_schema": "s"}}]
    spec = {"name": "p", "ingestion_definition": {"connection_name": "shop", "objects": objects}}
    timed = spec | {"name": "timed", "trigger": {"cron": {"quartz_cron_schedule": cron}}}
    assert warning in inlet("pipelines", "create", "--json", json.dumps(timed)).stderr
    task = {"task_key": "t", "pipeline_task": {"pipeline_id": "${resources.pipelines.p.id}"}}
    job = {"schedule": {"quartz_cron_expression": cron}, "tasks": [task]}
    (tmp_path / "b.yml").write_text(json.dumps({"resources": {"pipelines": {"p": spec}, "jobs": {"j": job}}}))
    assert warning in inlet("pipelines", "deploy", "b.yml").stderr


@pytest.mark.parametrize(
    ("url", "names_one"),
    [
        ("sqlserver:Server=127.0.0.1;User ID=u;Password=p;Initial Catalog=other", True),
        ("sqlserver://u@127.0.0.1?Database=other", True),
        ("odbc:Driver=FreeTDS;Dialect=sqlserver;Server=127.0.0.1;Database=other", True),
        ("postgres://shop@127.0.0.1/other", True),
        ("sqlserver:Server=127.0.0.1;User ID=u", False),
        ("odbc:Driver=FreeTDS;Server=127.0.0.1", False),
    ],
)
def test_a_connection_s_own_database_never_beats_a_catalog_silently(inlet, url, names_one):
    def plan(*catalogs, status=0):
        place = {"source_schema": "dbo", "destination_catalog": "c", "destination_schema": "s"}
        objects = [{"table": place | {"source_catalog": name, "source_table": name}} for name in catalogs]
        spec = {"name": "p", "ingestion_definition": {"connection_name": "db", "objects": objects}}
        return inlet("plan", "-", stdin=json.dumps(spec), status=status).stderr

    inlet("connections", "add", "db", url)
    assert ("in place of 'shop'" in plan("shop")) == names_one
    assert "in place of" not in plan("Other")
    assert ("leads to one database" in plan("shop", "crm", status=int(names_one))) == names_one


@pytest.mark.parametrize(
    ("width", "headings"),
    [
        (80, "TASK STATUS ROWS WRITTEN SECONDS POSITION DESTINATION"),
        (50, "TASK STATUS ROWS WRITTEN POSITION DESTINATION"),
        (40, "TASK STATUS ROWS WRITTEN DESTINATION"),
    ],
)
def test_a_narrow_terminal_gets_fewer_columns(inlet, width, headings):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, width))
    inlet.start("copy", "in", "out", "--watermark", "id", stdin=subprocess.DEVNULL, stdout=theirs).wait()
    lines = os.read(ours, 1 << 16).decode().splitlines()
    os.close(ours)
    os.close(theirs)
    assert lines[0].split() == headings.split()
    assert max(map(len, lines)) <= width
