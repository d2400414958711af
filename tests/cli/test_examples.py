"""The examples of the README and the manual run; see support.example_world."""

import re

import fastavro
import pyarrow
import pyarrow.orc
import pytest

from support.environment import ROOT
from support.example_world import run_examples
from support.manual import PAGES, PARSE_ONLY, RUN, assert_parses, blocks, calls_in

JSON_OPTIONS = """echo '{"cloudFiles.format": "json"}' > """
NIGHTLY = "inlet run Nightly.CopyJob"

# What a page takes for granted beyond that world, as shell that runs before its examples.
GIVEN = {
    "inlet-autoload.1.md": rf"""
        mkdir -p landing/eu/orders exports; cp landing/1.json landing/eu/orders; {JSON_OPTIONS} orders.json
        printf 'sku,price\nA1,9.90\n' > exports/prices.csv""",
    "inlet-bundle.5.md": f"cat > databricks.yml <<'END'\n{blocks('inlet-bundle.5.md', 'yaml')[0].text}END",
    "inlet-cat.1.md": "for _ in 0 1 2 3; do inlet copy orders.csv lake/orders --mode append; done",
    "inlet-changes.7.md": "inlet copy @shop lake/ --cdc",
    "inlet-connections.1.md": "cp shop.db test.db",
    "inlet-control-table.1.md": """
        cat > MainControlTable_abc.sql <<'END'
INSERT INTO MainControlTable_abc (SourceObjectSettings, SourceConnectionSettingsName, SinkObjectSettings,
    TriggerName, DataLoadingBehaviorSettings, TaskId, CopyEnabled)
VALUES ('{"schema": "sales", "table": "invoices"}', 'LS_Sql', '{"table": "invoices"}', '["Manual"]',
    '{"dataLoadingBehavior": "FullLoad"}', 0, 1);
INSERT INTO ConnectionControlTable_abc (Name, ConnectionSettings) VALUES ('LS_Sql', 'SHOP_LOGIN');
END""",
    "inlet-copy.1.md": r"mkdir exports; printf 'id,day\n1,2026-03-01\n' | gzip > exports/1.csv.gz",
    "inlet-csv.7.md": r"""
        printf 'id;total;day\n1;9,90;01.03.2026\n' > export.csv
        printf 'Sales\nMarch\n-\nid,total\n1,9.90\nend\n' > report.csv""",
    "inlet-file-destinations.7.md": "mkdir photos; echo a > photos/a.jpg; inlet copy orders.csv lake/orders",
    "inlet-files.1.md": f"""
        {JSON_OPTIONS} events.json
        inlet autoload landing lake/events --options events.json
        inlet autoload landing @warehouse --to-table events --options events.json""",
    "inlet-files.7.md": r"""
        mkdir -p archive/2026-03; gzip < landing/1.json > archive/2026-03/1.jsonl.gz
        printf 'id;name\n1;Z\374rich\n' > export.txt""",
    "inlet-formats.7.md": """
        mkdir -p events warehouse/orders logs scans; mv 1.avro events; mv 1.orc warehouse/orders/000000_0
        echo started > logs/app.log; echo a > scans/a.pdf""",
    "inlet-queues.1.md": """
        echo '{"cloudFiles.format": "json", "cloudFiles.useNotifications": "true"}' > events.json""",
    "inlet-refresh.1.md": NIGHTLY,
    "inlet-run.1.md": "inlet control-table init --control @ops --source @shop --sink lake/ --trigger Nightly",
    "inlet-scheduler.1.md": """
        inlet control-table init --source sqlite:shop.db --sink lake/ --trigger Nightly
        echo '{"schedules": [{"enabled": true, "jobType": "Execute", "configuration": {"type": "Daily",
            "startDateTime": "2026-01-01T00:00:00", "endDateTime": "2099-01-01T00:00:00",
            "localTimeZoneId": "UTC", "times": ["02:00"]}}]}' > Sales.CopyJob/.schedules""",
    "inlet-schema.1.md": "inlet copy orders.csv lake/orders",
    "inlet-schemas.7.md": "mkdir exports; cp orders.csv exports; cp landing/1.json events.json",
    "inlet-verify.1.md": f"""
        {NIGHTLY}
        inlet copy @shop lake/ --table orders --key id --watermark updated_at
        inlet control-table init --source @shop --sink bronze/; inlet run --control-table""",
    "inlet-watermark.1.md": NIGHTLY,
}


def write_binary_files(folder):
    record = {"type": "record", "name": "event", "fields": [{"name": "id", "type": "long"}]}
    with (folder / "1.avro").open("wb") as file:
        fastavro.writer(file, record, [{"id": 1}])
    pyarrow.orc.write_table(pyarrow.table({"id": [1]}), folder / "1.orc")


# test_moving runs the pages inlet-from-*.
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, RUN) and "-from-" not in page])
def test_examples_run(inlet, request, page):
    write_binary_files(inlet.folder)
    result = run_examples(inlet, request, page, GIVEN.get(page, ""))
    if page == "inlet.1.md":
        assert [line["rows_written"] for line in result.lines if "status" in line] == [2, 1]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, PARSE_ONLY)])
def test_examples_that_cannot_run_parse(inlet, page):
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.M)
    for block in blocks(page, PARSE_ONLY):
        assert_parses(inlet, block.text)
        assert set(re.findall(r"^(?:sudo )?make ([a-z-]+)", block.text, re.M)) <= set(targets)
        assert all(
            (ROOT / path).exists() for path in re.findall(r"\b(?:scripts|tests|man)/[\w./-]+", block.text)
        )


@pytest.mark.parametrize("page", PAGES)
def test_no_example_hides_in_another_kind_of_block(page):
    for block in blocks(page):
        assert block.tag in (RUN, PARSE_ONLY) or not re.match(r"(ba|z|fi)?sh|console", block.tag), block
        if block.tag == "":
            for line in re.findall(r"^(?:\$ )?inlet .*", block.text, re.M):
                has_placeholder = re.search(r"\b[A-Z]{2,}\b|\[|\w\|\w| \| --", line)
                is_form = has_placeholder or (page.endswith(".1.md") and "/" not in line)
                assert block.section == "SYNOPSIS" and is_form, f"fence it `sh`: {line}"


def test_calls_are_found_wherever_a_shell_would_make_them():
    script = """A=1 inlet copy 'a b' \\\n c > out # inlet no
        cat x | inlet-run - && spark-sql -e "$(inlet schema t --ddl)"; man inlet"""
    assert sorted(calls_in(script)) == [["copy", "a b", "c"], ["run", "-"], ["schema", "t", "--ddl"]]


def test_parse_only_finds_faults_and_runs_nothing(inlet):
    (inlet.folder / "a.csv").write_text("id\n1\n")
    assert inlet("--parse-only", "copy", "a.csv", "out").stdout == ""
    assert [path.name for path in inlet.folder.iterdir()] == ["a.csv"]
    assert "--watermark" in inlet("--parse-only", "copy", "a.csv", "out", "--watermak", "id", status=2).stderr
    inlet("copy", "a.csv", "out", "--parse-only", status=2)
