"""The peers' pinned environments, and a network that holds nothing but loopback."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parents[1]
_ISOLATED = "INLET_BENCH_ISOLATED"
# It shares the tests' environment, in which the benchmark runs too.
_SPARK = "spark"


def requirements(name: str) -> Path:
    return SCRIPTS / f"requirements/{'' if name == _SPARK else 'bench-'}{name}.txt"


def pinned_version(name: str, package: str) -> str:
    lines = requirements(name).read_text().splitlines()
    return dict(line.split("==") for line in lines if not line.startswith("#"))[package]


@cache
def environment(name: str) -> Path | None:
    """The folder of an environment, installed now if need be; None if it cannot be."""
    if name in os.environ.get(_ISOLATED, "").split():
        return None
    is_tool = name in (_SPARK, "debezium")
    setup: list[str | Path] = (
        [SCRIPTS / "setup-tool", name] if is_tool else [SCRIPTS / "venv", f"bench-{name}"]
    )
    done = subprocess.run(setup, stdout=subprocess.PIPE, text=True)
    return Path(done.stdout.strip()) if done.returncode == 0 else None


def is_isolated() -> bool:
    return _ISOLATED in os.environ


def isolate(names: set[str]) -> None:
    """Installs the environments, then starts this program again in a network namespace of its own.

    Not every peer lets its update check be turned off, and none should be timed waiting for one.
    Returns if that is already done, or if the kernel does not allow it.
    """
    if is_isolated():
        return
    failed = [name for name in sorted(names) if environment(name) is None]
    as_user = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
    enter = [
        "unshare",
        *as_user,
        "--net",
        "sh",
        "-c",
        'PATH=$PATH:/sbin ip link set lo up && exec "$@"',
        "sh",
    ]
    if subprocess.run([*enter, "true"]).returncode == 0:
        os.execvpe(enter[0], [*enter, *sys.orig_argv], os.environ | {_ISOLATED: " ".join(failed)})
