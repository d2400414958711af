"""Loads through a proxy that throttles, resets, stalls and loses replies."""

import random
import signal
import threading

import pytest

from servers.stores.proxy import Exchange
from servers.stores.wire import reply
from support.buckets import table_ids
from support.environment import seeds
from support.runner import wait_until

MIB = 1 << 20
only_s3 = pytest.mark.parametrize("bucket", ["s3"], indirect=True)
real_servers = pytest.mark.parametrize("bucket", ["s3", "azure"], indirect=True)
AS_CSV = ["--to-option=format=csv", "--to-option=copyBehavior=merge"]


def is_commit(request) -> bool:
    is_ours = request.path.endswith(".manifest") or "/_delta_log/0" in request.path
    return request.method == "PUT" and is_ours


def is_part(request) -> bool:
    return "partNumber" in request.query or request.query.get("comp") == "block"


def file_ids(bucket, folder="t") -> list[int]:
    return sorted(int(line) for key in bucket.keys(f"{folder}/part-") for line in bucket.get(key).split()[1:])


@pytest.fixture(params=["delta", "files"])
def append(request, inlet, bucket, tmp_path):
    """Gives a function that makes the command to load one more file, and one that reads the ids."""
    (tmp_path / "in").mkdir()

    def command(number):
        (tmp_path / f"in/{number}.csv").write_text(f"id\n{number}\n")
        return ["copy", "in", bucket.url("t"), "--new-files", *(AS_CSV if request.param == "files" else [])]

    return command, lambda: file_ids(bucket) if request.param == "files" else table_ids(bucket, "t")


@pytest.fixture
def large_csv(tmp_path):
    """Of 10 MiB that do not compress, so two parts."""
    chance = random.Random(0)
    lines = (f"{n},{chance.randbytes(2048).hex()}x\n" for n in range(2600))
    (tmp_path / "large.csv").write_text("id,noise\n" + "".join(lines))
    return "large.csv"


@real_servers
@pytest.mark.parametrize("attempts", [1, 10])
def test_a_commit_whose_reply_is_lost_is_found(inlet, proxy, append, attempts):
    command, ids = append
    proxy.once(is_commit, Exchange.lose_reply)
    assert inlet(*command(1), env={"INLET_HTTP_ATTEMPTS": attempts}).json["rows_written"] == 1
    assert proxy.faults == 1
    assert len({request.path for request in proxy.requests if is_commit(request)}) == 1
    assert ids() == [1]


@only_s3
def test_two_writers_append_once_though_one_reply_is_lost(inlet, bucket, proxy):
    proxy.once(is_commit, Exchange.lose_reply)
    runs = [
        inlet.start("copy", "-", bucket.url("t"), "--mode=append", env={"INLET_STATE": f"{n}.db"})
        for n in (1, 2)
    ]
    for n, run in enumerate(runs):
        run.process.stdin.write(f"id\n{n}\n".encode())
        run.process.stdin.close()
        run.process.stdin = None
    assert [run.wait().json["rows_written"] for run in runs] == [1, 1]
    assert table_ids(bucket, "t") == [0, 1]


@only_s3
@pytest.mark.parametrize("ending", ["gives up", "is interrupted"])
def test_a_commit_that_arrives_after_the_run_has_its_files(inlet, proxy, append, ending):
    command, ids = append
    inlet(*command(1))
    held = []

    def hold(exchange):
        held.append(exchange.request)
        exchange.reset() if ending == "gives up" else exchange.stall()

    proxy.always(is_commit, hold)
    run = inlet.start(*command(2), env={"INLET_HTTP_ATTEMPTS": 1})
    if ending == "gives up":
        assert "confirmed none" in run.wait(1).json["error"]["message"]
    else:
        wait_until(lambda: held)
        assert run.kill(signal.SIGTERM).status == -signal.SIGTERM
    proxy.rules.clear()
    assert " 200 " in proxy.deliver(held[0]).start
    assert inlet(*command(3)).json["rows_written"] == 1
    assert ids() == [1, 2, 3]


@real_servers
def test_a_move_that_was_killed_halfway_is_not_made_twice(inlet, bucket, proxy, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/1.csv").write_text("id\n1\n")
    command = ["copy", "in", bucket.url("t"), "--new-files", *AS_CSV]
    proxy.once(lambda request: request.method == "DELETE" and request.path.endswith(".0"), Exchange.stall)
    run = inlet.start(*command)
    wait_until(lambda: proxy.faults)
    run.kill()
    assert inlet(*command).json["status"] == "unchanged"
    assert file_ids(bucket) == [1]
    assert not [key for key in bucket if "/staged/" in key]


@seeds(sample=1, full=20)
def test_random_faults_lose_and_repeat_nothing(inlet, bucket, proxy, append, seed):
    command, ids = append
    proxy.at_random(seed, 0.12)
    for number in (1, 2):
        assert inlet(*command(number)).json["rows_written"] == 1
    assert ids() == [1, 2]
    assert proxy.faults > 0


@seeds(sample=1, full=10)
def test_large_files_pass_through_faults(inlet, bucket, proxy, large_csv, tmp_path, seed):
    bucket.put("large.csv", (tmp_path / large_csv).read_bytes())
    proxy.once(
        lambda r: r.query.get("comp") == "blocklist" or (r.method, *r.query) == ("POST", "uploadId"),
        Exchange.lose_reply,
    )
    proxy.once(is_part, Exchange.reset)
    proxy.once(lambda request: request.headers.get("range", "bytes=0-")[:8] != "bytes=0-", Exchange.cut_reply)
    proxy.at_random(seed, 0.1)
    report = inlet("copy", bucket.url("large.csv"), bucket.url("t"), "--threads=1", "--compression=none").json
    assert report["requests"]["part"] >= 3
    assert table_ids(bucket, "t") == list(range(2600))


@only_s3
def test_a_stall_times_out_and_is_tried_again(inlet, bucket, proxy):
    bucket.put("a.csv", "id\n1\n")
    proxy.once(lambda request: "range" in request.headers, Exchange.stall)
    assert inlet("cat", bucket.url("a.csv"), env={"INLET_HTTP_STALL_SECONDS": 1}).lines == [{"id": 1}]
    assert proxy.faults == 1


@only_s3
@pytest.mark.parametrize("command", [["cat"], ["copy", "-"]])
def test_a_signal_ends_a_wait(inlet, bucket, proxy, command):
    proxy.always(lambda _: True, Exchange.stall)
    run = inlet.start(*command, bucket.url("a.csv"))
    wait_until(lambda: proxy.faults)
    assert run.kill(signal.SIGINT).status == -signal.SIGINT


@only_s3
def test_lasting_throttling_is_a_retryable_error(inlet, bucket, proxy):
    proxy.always(lambda _: True, Exchange.refuse)
    report = inlet(
        "copy", "-", bucket.url("t"), stdin="id\n1\n", status=1, env={"INLET_HTTP_ATTEMPTS": 3}
    ).json
    assert report["error"]["retryable"]
    assert sum(report["requests"].values()) == len(proxy.requests) == 3


@real_servers
@pytest.mark.parametrize("heeds_if_match", [True, False])
def test_an_object_that_is_replaced_while_it_is_read_fails_the_load(inlet, bucket, proxy, heeds_if_match):
    bucket.put("a.csv", "id\n" + "1\n" * 1_000_000)
    once = threading.Lock()

    def replace(exchange):
        with once:
            bucket.put("a.csv", "id\n" + "2\n" * 1_000_000)
        if heeds_if_match:
            return exchange.forward()
        first, last = map(int, exchange.request.headers["range"].removeprefix("bytes=").split("-"))
        headers = {"etag": '"new"', "content-range": f"bytes {first}-{last}/2000003"}
        return exchange.answer(reply(206, bucket.get("a.csv")[first : last + 1], headers))

    proxy.always(lambda request: request.headers.get("range", "bytes=0-")[:8] != "bytes=0-", replace)
    assert (
        "changed while it was read"
        in inlet("copy", bucket.url("a.csv"), "t", status=1).json["error"]["message"]
    )


@pytest.mark.parametrize("bucket", ["gcs"], indirect=True)
@pytest.mark.parametrize("answer", ["ignores", "does not have"])
def test_a_store_without_conditional_writes_is_refused(inlet, bucket, proxy, append, answer):
    def weaken(exchange):
        del exchange.request.headers["x-goog-if-generation-match"]
        exchange.forward() if answer == "ignores" else exchange.refuse(501, "NotImplemented")

    proxy.always(lambda request: "x-goog-if-generation-match" in request.headers, weaken)
    error = inlet(*append[0](1), status=1).json["error"]
    assert error["kind"] == "unsupported"
    assert f"{answer} conditional writes" in error["message"]
    assert bucket.keys() == []


@only_s3
def test_a_failed_load_aborts_its_upload(inlet, bucket, proxy, large_csv):
    proxy.always(
        lambda r: r.query.get("partNumber") == "2", lambda exchange: exchange.refuse(403, "AccessDenied")
    )
    report = inlet("copy", large_csv, bucket.url("t"), "--threads=1", "--compression=none", status=1).json
    assert report["error"]["code"] == "AccessDenied"
    assert bucket.keys() == bucket.unfinished_uploads() == []


@pytest.mark.parametrize("bucket", ["s3", "gcs"], indirect=True)
@pytest.mark.parametrize("options", [["--compression=none"], AS_CSV], ids=["delta", "files"])
def test_the_next_commit_aborts_a_killed_runs_upload(inlet, bucket, proxy, large_csv, options):
    bucket.put("t-other/x", "")
    command = ["copy", large_csv, bucket.url("t"), "--mode=overwrite", "--threads=1", *options]
    proxy.once(is_part, Exchange.stall)
    run = inlet.start(*command)
    wait_until(lambda: proxy.faults)
    run.kill()
    assert bucket.unfinished_uploads()
    inlet(*command)
    assert not bucket.unfinished_uploads()


@only_s3
def test_vacuum_aborts_old_uploads_in_the_table_alone(inlet, bucket, proxy):
    inlet("copy", "-", bucket.url("t"), stdin="id\n1\n")
    for key in ("t/part-9.parquet", "t2/part-9.parquet"):
        bucket.send("POST", key, {"uploads": ""})
    inlet("table", "vacuum", bucket.url("t"))
    assert len(bucket.unfinished_uploads()) == 2
    inlet("table", "vacuum", bucket.url("t"), "--retain=0s", "--force")
    assert bucket.unfinished_uploads() == ["t2/part-9.parquet"]
    proxy.always(
        lambda request: "uploads" in request.query, lambda exchange: exchange.refuse(403, "AccessDenied")
    )
    inlet("table", "vacuum", bucket.url("t"))


@only_s3
def test_a_bucket_is_followed_to_its_region_and_nowhere_else(inlet, bucket, proxy):
    bucket.put("a.csv", "id\n1\n")
    moved = reply(301, "", {"x-amz-bucket-region": "eu-west-1", "location": f"{bucket.endpoint}/elsewhere"})
    proxy.always(
        lambda r: "/eu-west-1/" not in r.headers["authorization"], lambda exchange: exchange.answer(moved)
    )
    assert inlet("cat", bucket.url("a.csv")).lines == [{"id": 1}]
    assert proxy.faults == 1
    del moved.headers["x-amz-bucket-region"]
    assert "301" in inlet("cat", bucket.url("a.csv"), status=1).stderr


@only_s3
def test_rights_to_one_folder_or_one_object_are_enough(inlet, bucket, proxy):
    def is_outside(request):
        key = request.query.get("prefix") or request.path.removeprefix(f"/{bucket.name}/")
        return not key.startswith("home/t/") and key != "a.csv"

    bucket.put("a.csv", "id\n1\n")
    proxy.always(is_outside, lambda exchange: exchange.refuse(403, "AccessDenied"))
    for _ in range(2):
        inlet("copy", bucket.url("a.csv"), bucket.url("home/t"), "--mode=append")
    assert table_ids(bucket, "home/t") == [1, 1]
    assert inlet("copy", bucket.url("b.csv"), "t", status=1).json["error"]["code"] == "AccessDenied"


@real_servers
@pytest.mark.parametrize("body", ["<html><body>Welcome</body></html>", "not XML", ""])
def test_a_reply_that_is_no_listing_is_not_an_empty_folder(inlet, bucket, proxy, body):
    proxy.always(
        lambda request: "prefix" in request.query, lambda exchange: exchange.answer(reply(200, body))
    )
    error = inlet("copy", "-", bucket.url("t"), stdin="id\n1\n", status=1).json["error"]
    assert "list" in error["message"]
    assert bucket.keys() == []
