"""Files from a web server. The runner passes on no proxy setting."""

import gzip
import signal
from contextlib import closing

import pyarrow
import pyarrow.parquet
import pytest

from servers.loopback import make_certificate
from support.rows import delta_rs_query, delta_rs_rows
from support.web import Request, WebServer

ROWS = 90_000
LARGE = b"n,pad\n" + b"".join(b"%d,%s\n" % (n, b"x" * 100) for n in range(ROWS))


@pytest.fixture
def web():
    with closing(WebServer()) as server:
        server.files |= {"/a.csv": b"n\n1\n2\n", "/large.csv": LARGE}
        yield server


def failure(inlet, url, *options, **settings):
    error = inlet("copy", url, "out", *options, status=1, **settings).json["error"]
    assert not (inlet.folder / "out/_delta_log").exists()
    return error["message"]


def assert_large(table):
    assert delta_rs_query(table, "select count(*) as n, count(distinct n) as d from t") == [
        {"n": ROWS, "d": ROWS}
    ]


def redirect(to):
    return lambda request: request.answer(302, b"moved", {"Location": to})


def cut(request):
    request.serve(cut=True)


def busy(request):
    request.answer(503, b"later")


def test_certificates_are_checked(inlet, web, tmp_path):
    certificate = make_certificate(tmp_path)
    trusted = {"CURL_CA_BUNDLE": certificate[0]}
    with closing(WebServer(certificate)) as secure:
        secure.files = web.files
        url = f"{secure.url}/a.csv"
        assert "certificate" in failure(inlet, url)
        assert inlet("cat", url, env=trusted).lines == [{"n": 1}, {"n": 2}]
        web.faults = [redirect(url)]
        assert len(inlet("cat", f"{web.url}/old.csv", env={"SSL_CERT_FILE": certificate[0]}).lines) == 2
        secure.faults = [redirect(f"{web.url}/a.csv")]
        assert '"http" not supported' in failure(inlet, url, env=trusted)


def test_a_large_file_is_fetched_once_in_ranges(inlet, web, tmp_path):
    inlet("copy", f"{web.url}/large.csv", "out")
    assert_large(tmp_path / "out")
    assert len(web.ranges) == len(set(web.ranges)) == 3


@pytest.mark.parametrize(
    ("setting", "value", "requests"), [("has_ranges", False, 1), ("etag_prefix", "W/", 2)]
)
def test_a_file_that_cannot_be_pinned_is_downloaded_whole(inlet, web, tmp_path, setting, value, requests):
    setattr(web, setting, value)
    inlet("copy", f"{web.url}/large.csv", "out")
    assert_large(tmp_path / "out")
    assert len(web.ranges) == requests


@pytest.mark.parametrize("heeds", [True, False])
def test_two_versions_are_never_mixed(inlet, web, heeds):
    def replace(request):
        request.serve()
        web.files["/large.csv"] = LARGE.replace(b"x", b"y")

    web.heeds_if_match = heeds
    web.faults = [replace]
    assert "changed while it was read" in failure(inlet, f"{web.url}/large.csv")


def test_passing_faults_are_tried_again(inlet, web, tmp_path):
    web.faults = [busy, cut, None, cut]
    inlet("copy", f"{web.url}/large.csv", "out")
    assert_large(tmp_path / "out")


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ([cut] * 4, "cut short"),
        ([Request.stall] * 4, "nothing arrived for 0.1 seconds"),
        ([lambda request: request.answer(403)], "status 403"),
        ([lambda request: request.answer(404)], "does not exist"),
        ([redirect("/a.csv")] * 30, "redirects"),
    ],
    ids=["cut", "stall", "denied", "missing", "circle"],
)
def test_lasting_faults_fail_the_load(inlet, web, faults, message):
    web.faults = list(faults)
    timeout = "100ms" if Request.stall in faults else "60s"
    assert message in failure(inlet, f"{web.url}/a.csv", "--option", f"requestTimeout={timeout}")


def test_a_wait_is_cancelled(inlet, web):
    web.faults = [Request.stall]
    run = inlet.start("copy", f"{web.url}/a.csv", "out", "--option", "requestTimeout=1h")
    assert web.stalled.wait(60)
    assert run.kill(signal.SIGTERM).status == -signal.SIGTERM


def test_formats_are_found_past_the_query(inlet, web, tmp_path):
    pyarrow.parquet.write_table(pyarrow.table({"n": [1]}), tmp_path / "p")
    web.files |= {
        "/a.parquet": (tmp_path / "p").read_bytes(),
        "/b%20c": gzip.compress(b'{"n":1}'),
        "/e.csv": b"",
    }
    for path in ("/a.parquet?as=x.csv", "/b c"):
        assert inlet("cat", web.url + path).lines == [{"n": 1}]
    assert "is empty" in failure(inlet, f"{web.url}/e.csv")
    env = {"INLET_CONNECTION_SITE": f"{web.url}/?sig=1"}
    assert len(inlet("cat", "@site/a.csv", "--option", "modifiedSince=2026-03-01 10:00", env=env).lines) == 2


def test_a_signature_is_neither_shown_nor_part_of_the_task(inlet, web, tmp_path):
    def copy(signature, status=0):
        query = f"own=hunter2&X-Amz-Date={signature}&sig=hunter2{signature}"
        url = f"{web.url.replace('//', '//me:hunter2@')}/a.csv?{query}"
        result = inlet("copy", url, "lake/", "--new-files", status=status)
        assert "hunter2" not in result.stdout + result.stderr
        return result.json

    web.faults = [lambda request: request.answer(403)]
    assert copy(0, status=1)["status"] == "failed"
    assert [copy(1)["status"], copy(2)["status"]] == ["loaded", "unchanged"]
    web.files["/a.csv"] = b"n\n3\n4\n"
    assert "changed after being loaded" in copy(3)["warnings"][0]
    assert len(delta_rs_rows(tmp_path / "lake/a")) == 2
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]
    assert (
        "hunter2" not in inlet("copy", f"{web.url}/a?X-Amz-Signature=hunter2", "t", "--plan", status=2).stderr
    )


def test_a_web_server_is_no_destination(inlet, web):
    assert "can only be read" in inlet("copy", "-", f"{web.url}/t", stdin="n\n1", status=1).stdout
    assert web.ranges == []
