"""The .deb and the tarball, unpacked outside the checkout. scripts/check-package installs them for real."""

import hashlib
import os
import re
import subprocess

import pytest

from support.environment import EXECUTABLE, ROOT, require_program
from support.example_world import run_examples
from support.manual import PAGES


def output_of(*command, **options) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """Holds deb/DEBIAN, and the prefixes deb/usr and tarball."""
    require_program("dpkg-shlibdeps")
    folder = tmp_path_factory.mktemp("packages")
    env = os.environ | {"INLET_BIN": EXECUTABLE, "DPKG_DEB_COMPRESSOR_TYPE": "none"}
    deb, tarball = output_of(ROOT / "scripts/package", folder, env=env).splitlines()
    output_of("dpkg-deb", "--raw-extract", deb, folder / "deb")
    (folder / "tarball").mkdir()
    output_of("tar", "-xf", tarball, "-C", folder / "tarball", "--strip-components=1")
    return folder


@pytest.fixture(params=["deb/usr", "tarball"])
def prefix(request, packages):
    return packages / request.param


def test_it_runs_the_readme(inlet, request, prefix):
    inlet.path = prefix / "bin/inlet"
    assert '"status":"loaded"' in run_examples(inlet, request, "README.md").stdout


def test_it_has_the_links_the_manual_and_the_completions(prefix):
    for command in re.findall(
        r"^  ([a-z][\w-]*)\s", output_of(EXECUTABLE, "--help").partition("Usage:")[2], re.M
    ):
        assert f"Usage: inlet {command} " in output_of(prefix / f"bin/inlet-{command}", "--help")
    pages = {f"{name.removesuffix('.md')}.gz" for name in PAGES if name != "README.md"}
    assert {path.name for path in prefix.glob("share/man/man?/*")} == pages
    assert "exactly once" in output_of("man", "-M", prefix / "share/man", "inlet")
    for shell, pattern in {
        "bash": "bash-completion/*/inlet",
        "zsh": "zsh/*/_inlet",
        "fish": "fish/*/inlet.fish",
    }.items():
        (script,) = (prefix / "share").glob(pattern)
        assert script.read_text() == output_of(EXECUTABLE, "completions", shell)
    for folder in ["examples", "schemas"]:
        output_of("diff", "-r", ROOT / "man" / folder, prefix / "share/doc/inlet" / folder)
    output_of("cmp", ROOT / "scripts/inlet-spark.py", prefix / "share/inlet/inlet-spark.py")


def test_the_deb_declares_what_it_needs_and_holds(packages):
    control = dict(re.findall(r"^([\w-]+): (.*)", (packages / "deb/DEBIAN/control").read_text(), re.M))
    depends = {entry.split()[0] for entry in control["Depends"].split(", ")}
    assert {"libc6", "libpq5", "libmariadb3", "libsybdb5", "tzdata", "ca-certificates"} <= depends
    assert (packages / "tarball/DEPENDS").read_text() == control["Depends"] + "\n"
    tree = packages / "deb"
    files = [path for path in (tree / "usr").rglob("*") if path.is_file() and not path.is_symlink()]
    sums = {f"{hashlib.md5(path.read_bytes()).hexdigest()}  {path.relative_to(tree)}" for path in files}
    assert set((tree / "DEBIAN/md5sums").read_text().splitlines()) == sums
    assert ".symtab" not in output_of("readelf", "--sections", tree / "usr/bin/inlet")


def test_each_statically_linked_library_has_its_notice(prefix):
    static = re.search(
        r"foreach\(name ([^)]*)\)\s*system_library\(\S* STATIC", (ROOT / "lib/CMakeLists.txt").read_text()
    )
    archives = [output_of("g++", f"-print-file-name=lib{name}.a").strip() for name in static[1].split()]
    owners = output_of(
        "dpkg-query", "--search", *(os.path.realpath(path) for path in archives if path.startswith("/"))
    )
    notices = (prefix / "share/doc/inlet/copyright").read_text()
    for owner in re.findall(r"^[\w.+-]+", owners, re.M):
        with open(f"/usr/share/doc/{owner}/copyright") as notice:
            assert notice.read() in notices, owner
