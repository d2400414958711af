"""The help, the manual and the completions say the same as the executable does."""

import re

import pytest

from bench import chart
from support.environment import EXECUTABLE, ROOT
from support.manual import PAGES, assert_parses, blocks, calls_in, read_help


@pytest.fixture(scope="module")
def commands():
    return read_help(EXECUTABLE)


def test_each_command_has_a_page_that_lists_exactly_its_options(commands):
    overview = PAGES["inlet.1.md"].read_text()
    common = commands["connections", "list"].options
    assert all(option in overview for option in common | commands[()].options)
    for name in commands[()].subcommands:
        page = PAGES[f"inlet-{name}.1.md"].read_text()
        below = {words: command for words, command in commands.items() if words[:1] == (name,)}
        assert all(f"inlet {' '.join(words)}" in page for words in below), name
        options = set().union(*(command.options for command in below.values()))
        section = page.partition("## OPTIONS")[2].partition("\n## ")[0]
        assert set(re.findall(r"`(--[\w-]+)", section)) - common == options - common, name
        assert f"inlet-{name}(1)" in overview


@pytest.mark.parametrize("page", PAGES)
def test_a_synopsis_names_only_commands_and_options_that_exist(commands, page):
    synopsis = "".join(block.text for block in blocks(page, "") if block.section == "SYNOPSIS")
    for form in re.findall(r"^inlet (.*(?:\n .*)*)", synopsis, re.M):
        words = tuple(re.match(r"(?:[a-z][a-z-]*(?: |$))*", form)[0].split())
        assert set(re.findall(r"--[a-z-]+", form)) <= commands[words].options | {"--help"}, form


def test_each_help_opens_with_examples_that_parse(inlet, commands):
    for words, command in commands.items():
        script = "\n".join(command.examples)
        assert any(tuple(call[: len(words)]) == words for call in calls_in(script)), words
        assert_parses(inlet, script)


def test_completions_offer_what_the_help_lists(inlet, commands):
    def offered(*words):
        lines = inlet("completions", "fish", "--line", " ".join(["inlet", *words])).stdout.splitlines()
        return [line.partition("\t")[0] for line in lines[1:]]

    for words, command in commands.items():
        assert set(offered(*words, "--")) == command.options | {"--help"}
        if command.subcommands:
            assert offered(*words, "") == command.subcommands


def test_links_lead_to_files():
    for page in [ROOT / "lib/README.md", *PAGES.values()]:
        for target in re.findall(r"\]\(([^):#]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


@pytest.mark.parametrize(
    ("file", "pin", "named"),
    [
        ("requirements/test.txt", r"deltalake==(\d+\.\d+)", "delta-rs {}"),
        ("requirements/spark.txt", r"pyspark==(\d+\.\d+)", "Spark {}"),
        ("requirements/spark.txt", r"delta_spark==(\d+\.\d+)", "Delta {}"),
        ("requirements/azurite/package.json", r'"azurite": "(\d+\.\d+)', "Azurite {}"),
    ],
)
def test_the_table_of_connectors_names_the_pinned_versions(file, pin, named):
    version = re.search(pin, (ROOT / "scripts" / file).read_text())[1]
    assert named.format(version) in PAGES["inlet-connectors.7.md"].read_text()


def test_the_chart_shows_the_rows_in_bold():
    page = (ROOT / "man/inlet-benchmarks.7.md").read_text()
    bars = chart.read_bars(page)
    assert len(bars) == page.count("\n| **")
    assert (ROOT / "man/speed.svg").read_text() == chart.draw(bars) + "\n"
