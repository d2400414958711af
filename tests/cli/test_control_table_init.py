"""`inlet control-table init` writes rows that run, asks its questions, and prints working scripts."""

import os
import pty
import select
import subprocess

import pyarrow.csv
import pyarrow.json
import pyarrow.parquet
import pytest

from servers.loopback import HOST
from servers.postgres import find_programs
from support.control_rows import Control
from support.environment import ROOT, require_program
from support.rows import assert_same_rows, delta_rs_rows

TABLES = """
create table orders (id int primary key, total int, updated_at timestamp);
create table visits (id int primary key, born timestamp);
create table events (name varchar(9), created_at timestamp);
create table colours (name varchar(9));
insert into orders values (1, 10, '2026-03-01 10:00:00'), (2, 20, '2026-03-02 10:00:00');
insert into visits values (1, null);
insert into events values ('a', '2026-03-01 10:00:00');
insert into colours values ('red');
"""


@pytest.fixture
def control(inlet):
    return Control(inlet)


def watermarks(lines) -> dict:
    return {line["source"].split(".")[-1]: line["watermark"] for line in lines}


def written(inlet, *options) -> int:
    return sum(report["rows_written"] for report in inlet("run", "--control-table", *options).lines)


def test_chinook_goes_to_delta_tables_in_two_commands(inlet, postgres, samples, tmp_path):
    script = (samples / "data/chinook/Chinook_PostgreSql.sql").read_text(encoding="utf-8-sig")
    postgres.execute(script[script.index("CREATE TABLE") :])
    made = inlet("control-table", "init", "--source", postgres.url, "--sink", "out/")
    assert written(inlet) == 15_607
    assert postgres.password not in made.stdout + made.stderr + inlet("control-table", "export").stdout
    assert len(made.lines) == 11
    for line in made.lines:
        table = tmp_path / "out" / line["source"].replace(".", "/")
        assert_same_rows(delta_rs_rows(table), postgres.rows(f"select * from {line['source']}"))


def test_auto_picks_a_watermark_and_says_which(control, inlet, database, tmp_path):
    database.execute(TABLES)
    made = control(
        "init", "--source", database.url, "--sink", "out", "--watermark", "auto", "--to-table", "{table}"
    )
    assert watermarks(made.lines) == {
        "orders": "updated_at",
        "visits": "id",
        "events": "created_at",
        "colours": None,
    }
    assert "orders' is loaded by 'updated_at'" in made.stderr and "colours' has no column" in made.stderr
    assert written(inlet) == 5
    database.execute("update orders set total = 11, updated_at = '2026-03-03 10:00:00' where id = 1")
    assert written(inlet) == 2
    assert sorted(each["total"] for each in delta_rs_rows(tmp_path / "out/orders")) == [11, 20]


def test_a_second_init_adds_new_tables_and_keeps_the_rest(inlet, postgres):
    postgres.execute(TABLES)
    control = Control(inlet, postgres)
    inlet("connections", "add", "shop", postgres.url)
    options = ["--sink", "out/", "--watermark", "UPDATED_AT"]
    assert watermarks(control("init", "--source", "shop", *options, "--table", "orders").lines) == {
        "orders": "updated_at"
    }
    written(inlet, *control.options)
    control("set", 1, "--task-id", 9, "SinkObjectSettings.table=moved")
    [before] = control.rows()
    assert before["DataLoadingBehaviorSettings"]["watermarkColumnStartValue"].startswith("2026-03-02")
    added = control("init", "--source", postgres.url, *options).lines
    assert watermarks(added) == dict.fromkeys(["colours", "events", "visits"])
    assert control.rows()[0] == before
    assert control("init", "--source", "@shop", *options).lines == []


@pytest.mark.parametrize(
    ("form", "read"),
    [
        ("parquet", pyarrow.parquet.read_table),
        ("csv", pyarrow.csv.read_csv),
        ("json", pyarrow.json.read_json),
    ],
)
def test_a_folder_gets_files_of_a_format(control, inlet, shop, tmp_path, form, read):
    shop.execute(TABLES)
    inlet("connections", "add", "disk", tmp_path)
    control("init", "--source", shop.url, "--sink", "@disk/out", "--table", "col*", "--format", form)
    assert written(inlet) == written(inlet) == 1
    [file] = (tmp_path / "out/colours").glob(f"*.{form}")
    assert read(file).to_pylist() == [{"name": "red"}]


def test_a_database_gets_tables(control, inlet, shop, postgres):
    shop.execute(TABLES)
    options = ["--source", shop.url, "--sink", postgres.url]
    assert "inserts its rows again" in control("init", *options, "--table", "colours").stderr
    control("init", *options, "--mode", "overwrite", "--watermark", "updated_at", "--to-table", "raw.{table}")
    assert (written(inlet), written(inlet)) == (5, 3)
    counts = {"colours": 2, "raw.orders": 2, "raw.events": 1}
    assert {table: len(postgres.rows(f"select * from {table}")) for table in counts} == counts


def test_files_and_folders_become_tables(control, inlet, tmp_path):
    files = {
        "orders.csv": "id;updated\n1;2026-03-01 10:00:00\n",
        "hr/people.jsonl": '{"name": "Åsa"}\n',
        "hr/teams.csv": "name\netl\n",
        "logs/2026-03-01.csv": "line\na\n",
        "logs/2026-03-02.csv": "line\nb\n",
        "notes.md": "",
    }
    for name, text in files.items():
        (tmp_path / "in" / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / "in" / name).write_text(text)
    inlet("copy", "in/hr/teams.csv", "in/old/teams")
    made = control("init", "--source", "in", "--sink", "out", "--watermark", "auto")
    assert {line["sink"]: (line["load"], line["watermark"]) for line in made.lines} == {
        "orders": ("DeltaLoad", "updated"),
        "logs": ("DeltaLoad", None),
        **dict.fromkeys(["hr.people", "hr.teams", "old.teams"], ("FullLoad", None)),
    }
    assert "notes.md" in made.stderr
    assert written(inlet) == 6
    (tmp_path / "in/logs/2026-03-03.csv").write_text("line\nc\n")
    written(inlet)
    assert sorted(each["line"] for each in delta_rs_rows(tmp_path / "out/logs")) == ["a", "b", "c"]
    assert [each["id"] for each in delta_rs_rows(tmp_path / "out/orders")] == [1]
    assert control("init", "--source", "in/hr/*.csv", "--sink", "other").json["source"] == "teams.csv"


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ([], 2, "needs --source and --sink"),
        (["--sink", "out", "--watermark", "nope"], 1, "no table has the watermark column 'nope'"),
        (["--sink", "out", "--table", "ordrs"], 1, "did you mean 'orders'"),
        (["--sink", "out", "--to-table", "one"], 1, "would go to 'one'"),
        (["--sink", "out", "--mode", "upsert"], 1, "no primary key"),
        (["--sink", "@nowhere"], 1, "inlet connections add nowhere"),
        (["--sink", "sqlite:shop.db"], 2, "into itself"),
        (["--sink", "sqlite:other.db", "--format", "csv"], 2, "--format"),
    ],
)
def test_a_faulty_request_creates_nothing(control, inlet, shop, options, status, message):
    shop.execute(TABLES)
    assert message in control("init", "--source", shop.url, *options, status=status).stderr
    control("list", status=1)
    assert inlet("connections", "list").lines == []


def converse(inlet, dialogue, status=0) -> str:
    """Answers each question on a terminal when it appears. Returns all that the terminal showed."""
    ours, theirs = pty.openpty()
    run = inlet.start("control-table", "init", stdin=theirs, stderr=theirs)
    shown = b""
    for question, answer in dialogue:
        start = len(shown)
        while question.encode() not in shown[start:]:
            assert select.select([ours], [], [], 30)[0], shown
            shown += os.read(ours, 4096)
        os.write(ours, answer.encode())
    run.wait(status)
    while select.select([ours], [], [], 0.1)[0]:
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    return shown.decode()


def test_a_terminal_is_asked_the_wizards_questions(control, inlet, shop):
    shop.execute(TABLES)
    converse(inlet, [("control tables", "\n"), ("Source:", "\x04")], status=2)
    control("list", status=1)
    dialogue = [
        ("control tables", "\n"),
        ("Source:", "sqlite:missing.db\n"),
        ("Source:", "sqlite:shop.db\n"),
        ("Tables:", "orders, vis*\n"),
        ("Watermark", "auto\n"),
        ("Sink:", "out\n"),
        ("Format:", "xml\n"),
        ("Format:", "\n"),
    ]
    shown = converse(inlet, dialogue)
    assert "4 tables: colours, events, orders, visits" in shown
    assert "--sink out --table orders --table 'vis*' --watermark auto" in shown
    assert written(inlet) == 3


@pytest.mark.parametrize("kind", ["postgres", "mariadb", "mysql", "shop"])
def test_the_script_runs_on_its_server(inlet, request, tmp_path, kind):
    database = request.getfixturevalue(kind)
    name = "it's \\ Å 😀"
    subprocess.run(
        [require_program("sqlite3"), tmp_path / "in.db", f'create table "{name}" (id int)'], check=True
    )
    options = ["--source", "sqlite:in.db", "--sink", "out", "--watermark", "id", "--pipeline", name]
    names = ["--control-table", ("meta." if kind == "postgres" else "") + "MainControlTable_abc"]
    call = "CALL UpdateWatermarkColumnValue_abc('7', 1);"
    if kind == "postgres":
        dialect, call = "postgres", call.replace(" ", " meta.", 1)
        client = [find_programs() / "psql", "-Xq", "-v", "ON_ERROR_STOP=1", database.url]
    elif kind == "shop":
        dialect, call = "sqlite", "INSERT INTO UpdateWatermarkColumnValue_abc VALUES (7, 1);"
        client = [require_program("sqlite3"), "-bail", database.path]
    else:
        login = [f"-h{HOST}", f"-P{database.server.port}", f"-u{database.user}", f"-p{database.password}"]
        dialect, client = (
            "mysql",
            [require_program("mariadb"), "--no-defaults", "--ssl", *login, database.name],
        )
    printed = inlet("control-table", "init", "--sql", dialect, *options, *names)
    assert "inlet connections add" in printed.stderr and not inlet.state.exists()
    subprocess.run(client, input=(printed.stdout + call).encode(), check=True)

    inlet("control-table", "init", *options)
    expected = inlet("control-table", "export").json
    inlet("control-table", "import", "-", "--control-table", "again", stdin=printed.stdout)
    assert inlet("control-table", "export", "--control-table", "again").json == expected
    expected["DataLoadingBehaviorSettings"]["watermarkColumnStartValue"] = "7"
    assert Control(inlet, database)("export", *names).json == expected


def test_the_examples_of_the_manual_run(inlet, shop):
    shop.execute(TABLES)
    page = (ROOT / "man/inlet-control-table.1.md").read_text()
    inlet.shell(page.split("```sh\n")[1].split("```")[0])
    assert len((inlet.folder / "control.jsonl").read_text().splitlines()) == 4
