"""The manual's pages and their blocks, the commands' help, and the calls of inlet in a shell script."""

import re
import shlex
import subprocess
import textwrap
from dataclasses import dataclass

from support.environment import ROOT

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("man/*.md"))]}
# The tags of a block's fence. Only the second keeps a block of shell from being run.
RUN, PARSE_ONLY = "sh", "sh parse-only"


@dataclass
class Block:
    tag: str
    text: str
    section: str


def blocks(page: str, *tags: str) -> list[Block]:
    """The page's fenced blocks that have one of these tags, or all."""
    found, section = [], ""
    for match in re.finditer(r"^## (.*)$|^ *```(.*)\n((?s:.*?))^ *```$", PAGES[page].read_text(), re.M):
        if match[1]:
            section = match[1]
        elif not tags or match[2] in tags:
            found.append(Block(match[2], textwrap.dedent(match[3]), section))
    return found


@dataclass
class Help:
    examples: list[str]
    options: set[str]
    subcommands: list[str]


def read_help(executable, *command: str) -> dict[tuple[str, ...], Help]:
    """The help of the command and of all below it, by their words."""
    text = subprocess.run([executable, *command, "--help"], check=True, capture_output=True, text=True).stdout
    opening, _, listing = text.partition("\nUsage:")
    examples = re.match(r".*\n\nExamples:\n((?:  .*\n)+)", opening)
    own = Help(
        textwrap.dedent(examples[1]).splitlines() if examples else [],
        set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", listing, re.M)),
        re.findall(r"^  ([a-z][\w-]*)\s", listing, re.M),
    )
    tree = {command: own}
    for name in own.subcommands:
        tree |= read_help(executable, *command, name)
    return tree


_WORD = r"""(?:\\.|'[^']*'|"(?:\$\([^)]*\)|\\.|[^"\\])*"|[^\s'"|&;()<>\\])+"""
_TOKEN = re.compile(rf"\\\n|#[^\n]*|\d?[<>]+&? *{_WORD}|[|&;()\n]|{_WORD}", re.S)


def calls_in(script: str) -> list[list[str]]:
    """The words after each call of inlet, also within "$(...)". Nothing is expanded or run."""
    script = re.sub(r"<<-? ?'?(\w+)'?([^\n]*)\n.*?\n\1$", r"\2", script, flags=re.S | re.M)
    commands, calls = [[]], []
    for token in _TOKEN.findall(script):
        if token in "|&;()\n":
            commands.append([])
        elif not re.match(r"\\\n|#|\d?[<>]", token):
            commands[-1].append(token)
            for inner in re.findall(r"\$\(([^)]*)\)", token) if token.startswith('"') else []:
                calls += calls_in(inner)
    for words in commands:
        # What may stand before a command: variables, and a program that starts another.
        while words and re.fullmatch(r"\w+=.*|exec|sudo|env|time|srun|do|then|if", words[0], re.S):
            words = words[1:]
        if words and (name := re.fullmatch(r"(?:.*/)?inlet(?:-([a-z-]+))?", words[0])):
            plain = [word if "$(" in word else shlex.split(word)[0] for word in words[1:]]
            calls.append([name[1], *plain] if name[1] else plain)
    return calls


def assert_parses(inlet, script: str) -> None:
    __tracebackhide__ = True
    subprocess.run(["bash", "-n", "-c", script], check=True)
    for words in calls_in(script):
        inlet("--parse-only", *words)
