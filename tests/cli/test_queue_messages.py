"""What a load does with the messages of a queue that it is given, and when it lists all the same."""

import json
import os
import shutil
import signal
import threading
import time

import pytest

from servers.stores.proxy import Exchange
from support.autoload import lines_of
from support.runner import wait_until


def reads_of(name):
    return lambda request: request.method == "GET" and request.path.endswith(name)


def hides(request):
    target = request.headers.get("x-amz-target", "")
    return "Visibility" in target or request.method == "PUT" or request.path.endswith(":modifyAckDeadline")


def hold_back(landing, name):
    """Returns two events: that the file is being read, and one that lets that go on."""
    reached, freed = threading.Event(), threading.Event()

    def wait(exchange):
        reached.set()
        freed.wait(60)
        exchange.forward()

    landing.store_proxy.once(reads_of(name), wait)
    return reached, freed


def test_after_the_first_listing_only_messages_count(landing):
    landing.put("0.json", 0)
    assert (landing.load()["rows_written"], landing.listings(), landing.count()) == (1, 1, 0)
    landing.put("day/a b+ü=%41&.json", 1)
    landing.put("silent.json", 2, told=False)
    shutil.rmtree(landing.inlet.state.parent)
    report = landing.load()
    assert (report["rows_written"], report["warnings"]) == (1, [])
    assert (landing.numbers(), landing.listings(), landing.count()) == ([0, 1], 1, 0)


def test_a_report_counts_the_requests_to_the_queue(landing):
    landing.begin()
    landing.put("1.json", 1)
    before = len(landing.queue_proxy.requests)
    assert landing.load()["requests"]["queue"] == len(landing.queue_proxy.requests) - before > 0


def test_repeated_late_foreign_and_malformed_messages_do_no_harm(landing):
    landing.begin()
    landing.put("1.json", 1)
    for key in "1.json", "0.json", "gone.json", "_SUCCESS", "a.json.tmp", "folder/":
        landing.tell(f"in/{key}")
    landing.tell("in/1.json", is_gone=True)
    landing.bucket.put("inner/2.json", lines_of(2))
    landing.tell("inner/2.json")
    landing.put("3.json", 3, told=False)
    landing.tell("in/3.json", bucket="another")
    for text in "hello", '{"Records": [{"s3": 1}]}', "[" * 5000:
        landing.send(text)
    unreadable, foreign = landing.load()["warnings"]
    assert "no file events" in unreadable
    assert "left for its other readers" in foreign
    assert (landing.numbers(), landing.listings(), landing.count()) == ([0, 1], 1, 5)
    assert landing.load("inlet.exclusiveQueue=true")["status"] == "unchanged"
    assert (landing.versions(), landing.count()) == (2, 0)


def test_a_message_stays_hidden_until_its_file_is_committed(landing):
    landing.begin()
    landing.put("1.json", 1)
    reached, freed = hold_back(landing, "1.json")
    run = landing.start("inlet.visibilityTimeout=1s")
    assert reached.wait(30)
    wait_until(lambda: sum(map(hides, landing.queue_proxy.requests)) >= 3)
    assert (landing.count(), landing.numbers()) == (1, [0])
    freed.set()
    wait_until(lambda: landing.count() == 0)
    landing.put("2.json", 2)
    landing.wait_for(2)
    assert run.kill(signal.SIGTERM).status == -signal.SIGTERM
    assert (landing.numbers(), landing.listings()) == ([0, 1, 2], 1)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_the_run_after_an_interrupted_one_has_its_files(pubsub, number):
    pubsub.begin()
    pubsub.put("1.json", 1)
    reached, freed = hold_back(pubsub, "1.json")
    option = "inlet.visibilityTimeout=1s"
    run = pubsub.inlet.start(*pubsub.command(option))
    assert reached.wait(30)
    run.kill(number)
    freed.set()
    pubsub.load(option)
    assert (pubsub.numbers(), pubsub.listings(), pubsub.count()) == ([0, 1], 1, 0)


def test_a_run_waits_for_the_messages_of_a_lost_reply(pubsub):
    pubsub.begin()
    pubsub.put("1.json", 1)
    pubsub.queue_proxy.once(lambda request: request.path.endswith(":pull"), Exchange.lose_reply)
    pubsub.load("inlet.visibilityTimeout=1s")
    assert (pubsub.numbers(), pubsub.listings(), pubsub.count()) == ([0, 1], 1, 0)


def test_a_load_that_fails_gives_its_messages_back(azure_queue):
    options = ("mode=FAILFAST", "inlet.visibilityTimeout=10m")
    azure_queue.begin(*options)
    azure_queue.put("1.json", 1)
    azure_queue.bucket.put("in/2.json", "{")
    azure_queue.tell("in/2.json")
    assert azure_queue.load(*options, status=1)["error"]["kind"] == "data"
    assert azure_queue.count() == 2
    azure_queue.put("2.json", 2, told=False)
    azure_queue.load(*options)
    assert (azure_queue.numbers(), azure_queue.listings(), azure_queue.count()) == ([0, 1, 2], 1, 0)


def test_messages_that_cannot_be_deleted_are_a_warning(pubsub):
    pubsub.begin()
    pubsub.put("1.json", 1)
    pubsub.pubsub.denied = "GET .*subscriptions|:acknowledge"
    [warning] = pubsub.load()["warnings"]
    assert "PERMISSION_DENIED" in warning
    assert (pubsub.numbers(), pubsub.count()) == ([0, 1], 1)


def test_a_queue_that_is_not_there_fails_the_first_run(landing):
    landing.put("0.json", 0)
    error = landing.load(queue=[*landing.given[:-1], landing.given[-1] + "x"], status=1)["error"]
    assert error["message"].startswith("cannot open the ")
    assert not landing.out.exists()


def test_tasks_that_share_a_queue_leave_each_other_their_files(pubsub):
    def load(name):
        pubsub.load(f"pathGlobFilter={name}*", to=name)

    for number in range(3):
        for name in "ab":
            pubsub.put(f"{name}{number}.json", number)
        for name in "ab":
            load(name)
    assert pubsub.numbers("a") == pubsub.numbers("b") == [0, 1, 2]
    assert (pubsub.listings(), pubsub.count()) == (2, 0)

    lines = "".join(pubsub.inlet(*pubsub.command("--plan", to=name)).stdout for name in "cd")
    assert "delete the other's messages" in pubsub.inlet("run", "-", stdin=lines, status=1).stderr


def test_a_queue_that_is_full_of_others_messages_gives_way_to_a_listing(pubsub):
    pubsub.begin()
    pubsub.pubsub.pull_size = 1000
    for number in range(10_001):
        pubsub.tell(f"other/{number}")
    pubsub.put("1.json", 1)
    assert "found by listing" in pubsub.load()["warnings"][-1]
    assert (pubsub.numbers(), pubsub.count()) == ([0, 1], 10_002)


@pytest.mark.parametrize("readers", [1, 4])
def test_a_long_queue_is_read_in_rounds(pubsub, readers):
    options = ("cloudFiles.maxFilesPerTrigger=5", f"cloudFiles.fetchParallelism={readers}")
    pubsub.begin(*options)
    pubsub.pubsub.pull_size = 2
    for number in range(20):
        pubsub.tell(f"in/gone{number}.json")
    for number in range(1, 21):
        pubsub.put(f"{number}.json", number)
    assert pubsub.load(*options)["rows_written"] == 20
    assert (pubsub.numbers(), pubsub.listings(), pubsub.count()) == (list(range(21)), 1, 0)
    assert pubsub.versions() == 5


def test_a_round_of_corrupt_files_does_not_end_the_run(pubsub):
    options = ("cloudFiles.maxFilesPerTrigger=1", "ignoreCorruptFiles=true")
    pubsub.begin(*options)
    pubsub.bucket.put("in/bad.json.gz", b"\x1f\x8b\x08 no gzip")
    pubsub.tell("in/bad.json.gz")
    pubsub.put("1.json", 1)
    pubsub.load(*options)
    assert (pubsub.numbers(), pubsub.count()) == ([0, 1], 0)


@pytest.mark.parametrize(
    "destination", [["out"], ["sqlite:out.db", "--to-table=t"], ["out", "--to-option=format=csv"]]
)
def test_the_last_backfill_is_known_without_the_state_file(pubsub, destination):
    def load(interval):
        shutil.rmtree(pubsub.inlet.state.parent)
        report = pubsub.load(f"cloudFiles.backfillInterval={interval}", *more, to=to)
        return report["rows_written"], pubsub.listings()

    to, *more = destination
    pubsub.begin(*more, to=to)
    pubsub.put("silent.json", 1, told=False)
    assert load("1 day") == (0, 1)
    assert load("1ms") == (1, 2)
    # A listing that finds nothing is remembered too.
    assert pubsub.load("cloudFiles.maxFileAge=90 days", *more, to=to)["rows_written"] == 0
    assert pubsub.load("cloudFiles.maxFileAge=90 days", *more, to=to)["status"] == "unchanged"
    assert pubsub.listings() == 3


def test_a_backfill_that_finds_nothing_commits_nothing(pubsub):
    pubsub.begin()
    assert pubsub.load("cloudFiles.listOnStart=true")["status"] == "unchanged"
    assert (pubsub.listings(), pubsub.versions()) == (2, 1)


@pytest.mark.parametrize("trigger", ["continuous", "50ms"])
def test_a_load_that_repeats_lists_only_for_backfills(pubsub, trigger):
    run = pubsub.start(trigger=trigger)
    pubsub.wait_for(0)
    pubsub.put("silent.json", 0, told=False)
    for number in 1, 2:
        pubsub.put(f"{number}.json", number)
        pubsub.wait_for(number)
    run.kill(signal.SIGTERM)
    assert pubsub.numbers() == [1, 2]
    pubsub.start("cloudFiles.backfillInterval=100ms", trigger=trigger)
    pubsub.wait_for(1)
    pubsub.put("3.json", 3, told=False)
    pubsub.wait_for(2)
    assert pubsub.numbers() == [0, 1, 2, 3]


def test_a_continuous_load_outlasts_an_outage_of_the_queue(pubsub):
    pubsub.inlet.env["INLET_HTTP_ATTEMPTS"] = 1
    pubsub.begin()
    pubsub.start()
    pubsub.wait_for(0)
    pubsub.queue_proxy.always(lambda _: True, Exchange.refuse)
    wait_until(lambda: pubsub.reports()[-1]["status"] == "failed")
    pubsub.put("1.json", 1)
    pubsub.queue_proxy.rules.clear()
    pubsub.wait_for(1)
    assert (pubsub.numbers(), pubsub.listings()) == ([0, 1], 1)


def test_events_that_may_have_expired_are_made_up_for(pubsub):
    pubsub.subscription.resource["messageRetentionDuration"] = "0.1s"
    pubsub.begin()
    pubsub.put("1.json", 1, told=False)
    time.sleep(0.1)
    assert pubsub.load()["rows_written"] == 1


def test_the_queue_can_be_turned_on_and_off(pubsub):
    plain = ["autoload", "@landing/in", "out", "--option=cloudFiles.format=json"]
    for number, command in enumerate([plain, pubsub.command()] * 2):
        pubsub.put(f"{number}.json", number, told=False)
        pubsub.inlet(*command)
    assert pubsub.numbers() == [0, 1, 2, 3]


def test_a_refresh_and_a_reset_list(pubsub):
    pubsub.begin()
    pubsub.put("1.json", 1, told=False)
    pubsub.put("2.json", 2)
    assert pubsub.load("--dry-run")["status"] == "planned"
    assert pubsub.subscription.deliveries[0].attempts == 0
    assert pubsub.load("--refresh")["rows_written"] == 3
    pubsub.load()
    assert (pubsub.numbers(), pubsub.listings(), pubsub.count()) == ([0, 1, 2], 3, 0)
    line = pubsub.inlet(*pubsub.command("--plan")).stdout
    pubsub.inlet("watermark", "reset", "-", "--allow-duplicates", stdin=line)
    assert pubsub.inlet("run", "-", stdin=line).json["rows_written"] == 3


@pytest.mark.parametrize(
    ("option", "numbers"),
    [("cloudFiles.allowOverwrites=true", [0, 0, 1]), ("inlet.replaceOverwrites=true", [0, 1])],
)
def test_an_overwritten_file_follows_the_policy(azure_queue, option, numbers):
    azure_queue.begin(option)
    azure_queue.put("0.json", 0, 1, told=False)
    for _ in range(2):
        azure_queue.tell("in/0.json")
        azure_queue.load(option)
    assert (azure_queue.numbers(), azure_queue.listings()) == (numbers, 1)


def test_an_overwrite_that_was_reported_is_loaded_once_that_is_allowed(pubsub):
    pubsub.begin()
    pubsub.put("0.json", 1)
    assert "changed after being loaded" in pubsub.load()["warnings"][0]
    assert pubsub.count() == 0
    assert pubsub.load("cloudFiles.allowOverwrites=true")["rows_written"] == 1


def test_loaded_files_are_cleaned_away(pubsub):
    options = ("cloudFiles.cleanSource=DELETE", "cloudFiles.cleanSource.retentionDuration=0s")
    pubsub.begin(*options)
    pubsub.put("1.json", 1)
    pubsub.load(*options)
    assert (pubsub.numbers(), pubsub.bucket.keys(), pubsub.listings()) == ([0, 1], [], 1)


def test_s3_events_come_directly_through_sns_and_from_event_bridge(sqs):
    sqs.begin()
    topic = sqs.create_topic()
    sqs.aws.sns("Subscribe", TopicArn=topic, Protocol="sqs", Endpoint=sqs.arn)
    sqs.create_rule("in/bridge/")
    sqs.notify(
        ("Topic", topic, "in/sns/"), ("Queue", sqs.arn, "in/direct/"), more="<EventBridgeConfiguration/>"
    )
    for number, folder in enumerate(["direct", "sns", "bridge"], 1):
        sqs.put(f"{folder}/a b+ü=1.json", number, told=False)
    assert sqs.load()["warnings"] == []
    assert (sqs.numbers(), sqs.listings(), sqs.count()) == ([0, 1, 2, 3], 1, 0)


def test_azure_tells_of_files_that_are_not_whole_and_of_renamed_folders(azure_queue):
    landing = azure_queue
    one = "cloudFiles.maxFilesPerTrigger=1"
    landing.begin(one)
    landing.put("begun.json", 1, told=False)
    landing.post(landing.event("in/begun.json", api="CreateFile"))
    landing.put("copy.json", told=False)
    landing.post(landing.event("in/copy.json", api="CopyBlob"))
    landing.post(landing.event("in/0.json") | {"topic": landing.scope + "other"})
    landing.load(one)
    assert (landing.numbers(), landing.count()) == ([0], 2)
    landing.put("copy.json", 2, told=False)
    landing.load(one)
    assert (landing.numbers(), landing.count(), landing.listings()) == ([0, 2], 1, 1)
    landing.put("moved/3.json", 3, told=False)
    landing.post(landing.event("in/moved", "DirectoryRenamed", "RenameDirectory"))
    landing.load(one)
    assert landing.numbers() == [0, 1, 2, 3]


def test_a_mounted_bucket_is_followed_by_path_rewrites(sqs):
    folder = sqs.inlet.folder / "mount/in"
    folder.mkdir(parents=True)
    (folder / "0.json").write_text(lines_of(0))
    (folder.parent / "outside.json").write_text(lines_of(9))
    options = (
        "cloudFiles.pathRewrites=" + json.dumps({"far/away": str(folder.parent)}),
        f"cloudFiles.region={sqs.bucket.region}",
        f"cloudFiles.awsAccessKey={sqs.bucket.user}",
        f"cloudFiles.awsSecretKey={sqs.written(sqs.bucket.secret)}",
    )
    sqs.load(*options, source="mount/in")
    # Neither an earlier time nor the same one hides a file.
    for number, modified in (1, 1000), (2, (folder / "0.json").stat().st_mtime):
        (folder / f"{number}.json").write_text(lines_of(number))
        os.utime(folder / f"{number}.json", (modified, modified))
    for name in "1.json", "2.json", "not-shown-yet.json", "../outside.json", "a\0b", "x" * 300:
        sqs.tell(f"away/in/{name}", bucket="far")
    sqs.load(*options, source="mount/in")
    assert (sqs.numbers(), sqs.count()) == ([0, 1, 2], 1)
