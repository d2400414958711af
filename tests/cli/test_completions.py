"""The Tab key in real bash, zsh and fish, and the names that inlet offers them."""

import os
import pty
import select
import socket
import subprocess
import termios
from contextlib import contextmanager

import pytest

from support.environment import EXECUTABLE, ROOT, require_program
from support.pipelines import Pipelines, cursor, spec, table

RECORD = r"printf '%s\0' {} > $HOME/words; echo done-$COLUMNS"
# How each starts: its words, its start-up file, and what that holds.
SHELLS = {
    "bash": (
        ["--noprofile", "--rcfile", "home/.bashrc"],
        ".bashrc",
        f"""PS1='ready> '; record() {{ {RECORD.format('"$@"')}; }}""",
    ),
    "zsh": (
        ["--no-globalrcs"],
        ".zshrc",
        f"""PS1='ready> '; record() {{ {RECORD.format('"$@"')}; }}; bindkey -e
        fpath+=($XDG_DATA_DIRS/zsh/site-functions); autoload -U compinit; compinit -u -D""",
    ),
    "fish": (
        [],
        ".config/fish/config.fish",
        f"""function fish_prompt; echo 'ready> '; end; function record; {RECORD.format("$argv")}; end
        set fish_autosuggestion_enabled 0""",
    ),
}
AWKWARD = """it's "a" $b & c\\d: e!"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    subprocess.run([ROOT / "scripts/install", folder], check=True, env=os.environ | {"INLET_BIN": EXECUTABLE})
    return folder


@contextmanager
def terminal(inlet, shell, env, more=""):
    """Gives a function that types a line with a Tab in it, and returns the words that the shell would run."""
    words, start_up, text = SHELLS[shell]
    home = inlet.folder / "home"
    # Without this folder, fish first reads all the machine's man pages.
    (home / ".local/share/fish/generated_completions").mkdir(parents=True)
    (home / start_up).parent.mkdir(parents=True, exist_ok=True)
    (home / start_up).write_text(f"{text}\n{more}\n")
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 200))
    process = subprocess.Popen(
        ["setsid", "--ctty", require_program(shell), *words, "-i"],
        **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
        cwd=inlet.folder,
        env=inlet.env | {"TERM": "xterm"} | env,
    )

    def read_until(*marks):
        shown = b""
        for mark in marks:
            while mark not in shown:
                assert select.select([ours], [], [], 60)[0], shown
                shown += os.read(ours, 4096)
            shown = shown.partition(mark)[2]

    def press(keys):
        os.write(ours, f"{keys}\x01record \r".encode())
        read_until(b"done-200", b"ready>")
        return (home / "words").read_text().split("\0")[:-1]

    try:
        read_until(b"ready>")
        yield press
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize("shell", SHELLS)
def test_an_installed_shell_completes(inlet, shop, prefix, shell):
    shop.execute('create table orders (id int); create table "line items" (id int)')
    inlet("connections", "add", "shop", shop.url)
    inlet("connections", "add", "my db", shop.url)
    for name in ["nightly", AWKWARD, "kids'"]:
        Pipelines(inlet).create(spec(table("orders"), name=name))
    inlet("connections", "add", "elsewhere", "/nowhere", "--state", "home/other state.db")
    (inlet.folder / "some file.json").touch()
    (inlet.folder / "folder").mkdir()
    env = {"PATH": f"{prefix}/bin:{os.defpath}", "XDG_DATA_DIRS": f"{prefix}/share"}
    more = "source /usr/share/bash-completion/bash_completion" if shell == "bash" else ""
    cases = {
        "inlet-pipelines get nig\t": "nightly",
        "inlet waterm\tres\t": "reset",
        "inlet copy a b --new-f\t": "--new-files",
        "inlet copy a b --mode ov\t": "overwrite",
        "inlet copy a b --mode=ov\t": "--mode=overwrite",
        "inlet run nig\t": "nightly",
        "inlet run it\t": AWKWARD,
        "inlet run it\\'s\\ \t": AWKWARD,
        "inlet run 'it\t": AWKWARD,
        'inlet run "it\t': AWKWARD,
        "inlet run 'ki\t": "kids'",
        "inlet run som\t": "some file.json",
        "inlet run fol\tx": "folder/x",
        "inlet run nightly --table or\t": "orders",
        "inlet copy @sh\t": "@shop",
        "inlet copy @my\t": "@my db",
        "inlet copy '@my db' lake/ --table li\t": "line items",
        "inlet cat sqlite:sh\t": "sqlite:shop.db",
        "inlet pipelines create --json @som\t": "@some file.json",
        "inlet runs list --state=som\t": "--state=some file.json",
        "inlet connections remove som\t": "som",
        "inlet --state ~/other\\ state.db connections test el\t": "elsewhere",
        'inlet connections test --state "$HOME/other state.db" el\t': "elsewhere",
    }
    with terminal(inlet, shell, env, more) as press:
        assert {keys: press(keys)[-1] for keys in cases} == cases
        if shell != "fish":
            after = " --state 'home/other state.db'"
            assert press("inlet connections test el" + after + "\x02" * len(after) + "\t")[3] == "elsewhere"


@pytest.mark.parametrize("shell", SHELLS)
def test_the_printed_script_completes_by_itself(inlet, shell):
    inlet("connections", "add", "shop", "sqlite:shop.db")
    source = "inlet completions fish | source" if shell == "fish" else f"source <(inlet completions {shell})"
    with terminal(inlet, shell, {}, source) as press:
        assert press("inlet ca\t@sh\t") == ["inlet", "cat", "@shop"]


def offered(inlet, line, **options):
    result = inlet("completions", "fish", "--line", f"inlet {line}", **options)
    return sorted(each.partition("\t")[0] for each in result.stdout.splitlines()[1:])


def test_tables_come_from_sources_jobs_control_tables_and_the_lake(inlet, postgres):
    postgres.execute("create schema sales; create table sales.orders (id int); create table people (id int)")
    inlet("connections", "add", "shop", postgres.url)
    inlet("copyjob", "init", "@shop", "Job.CopyJob", "--table", "sales.orders")
    inlet("control-table", "init", "--source", "@shop", "--sink", "out/", "--table", "people")
    inlet("copy", "@shop", inlet.lake / "main/{schema}/{table}")
    inlet.shell("inlet copy @shop out/ --table people --plan > tasks.jsonl")
    for line in ["copy @shop x", "cat @shop", "copyjob init @shop", "control-table init --source @shop"]:
        assert offered(inlet, f"{line} --table ") == ["orders", "people"]
    assert offered(inlet, "copy @shop x --table sa") == ["sales.orders"]
    for line in ["run", "verify", "watermark reset", "scheduler add daily"]:
        assert offered(inlet, f"{line} Job.CopyJob --table ") == ["orders"]
    for line in [
        "run tasks.jsonl",
        "run --control-table",
        "watermark set 5 --control-table",
        "control-table set",
    ]:
        assert offered(inlet, f"{line} --table ") == ["people"]
    assert offered(inlet, "table history main.") == ["main.public.people", "main.sales.orders"]


def test_ids_and_schedules(inlet, shop):
    shop.execute("create table orders (id integer primary key)")
    inlet("connections", "add", "shop", shop.url)
    pipelines = Pipelines(inlet)
    pipeline = pipelines.create(spec(table("orders", **cursor("id"))))
    inlet("run", "shop", "--run-id", "first")
    inlet("scheduler", "add", "hourly", ROOT / "man/examples/shop.CopyJob", "--every", "1h")
    (update,) = pipelines("list-updates", "shop").json["updates"]
    assert offered(inlet, "pipelines stop ") == ["shop"]
    assert offered(inlet, f"pipelines stop {pipeline[:4]}") == [pipeline]
    assert offered(inlet, "pipelines get-update shop ") == [update["update_id"]]
    assert offered(inlet, "runs show ") == ["first"]
    assert offered(inlet, "scheduler remove ") == ["hourly"]
    assert offered(inlet, "scheduler add ") == []


def test_completing_writes_nothing_and_shows_no_secret(inlet, postgres):
    inlet.env["INLET_CONNECTION_SHOP"] = postgres.url.replace(postgres.password, "wrong-s3cret")
    lines = ["run ", "cat ", "connections test ", "runs show ", "scheduler set ", "pipelines get-update a "]
    lines += [
        f"{start} --table " for start in ["cat @shop", "cat sqlite:new.db", "run --control-table", "run -"]
    ]
    for line in [*lines, "control-table list --table ", "nonsense ", "copy 'a", "copy a b c d ", "--state "]:
        result = inlet("completions", "zsh", "--line", f"inlet {line}")
        assert "s3cret" not in result.stdout
        assert result.stderr == ""
    assert offered(inlet, "copy @") == ["@shop"]
    assert list(inlet.folder.iterdir()) == []


def test_neither_a_silent_server_nor_a_pipe_holds_it_up(inlet):
    os.mkfifo(inlet.folder / "job")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"mysql://me:pw@127.0.0.1:{silent.getsockname()[1]}/shop"
        runs = [
            inlet.start("completions", "fish", "--line", f"inlet {it} --table ")
            for it in [f"cat {url}", "run job"]
        ]
        assert [run.wait(timeout=20).stdout.splitlines()[1:] for run in runs] == [[], []]
