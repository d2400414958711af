"""Loads by a queue, and its set-up, while requests go wrong and the process is killed."""

import random
import time

from support.buckets import table_rows
from support.environment import FULL, seeds
from support.runner import wait_until

OPTIONS = ("inlet.visibilityTimeout=1s", "cloudFiles.maxFilesPerTrigger=4", "cloudFiles.fetchParallelism=2")


@seeds(sample=1, full=20)
def test_a_load_under_faults_and_kills_ends_with_every_file_once(landing, seed):
    chance = random.Random(seed)
    table = "@landing/out"
    landing.begin(*OPTIONS, to=table)
    # Only a listing would find it, and make up for a message that was deleted too early.
    landing.put("silent.json", -1, told=False)
    for proxy in landing.store_proxy, landing.queue_proxy:
        proxy.at_random(chance.getrandbits(32), 0.1)

    count = 0
    for _ in range(8 if FULL else 3):
        run = landing.start(*OPTIONS, to=table)
        for _ in range(6):
            count += 1
            landing.put(f"{count}.json", count)
            if chance.random() < 0.3:
                landing.tell(f"in/{chance.randint(0, count)}.json")
        end = len(landing.store_proxy.requests) + chance.randint(5, 60)
        deadline = time.monotonic() + 20
        while len(landing.store_proxy.requests) < end and landing.count() and time.monotonic() < deadline:
            time.sleep(0.005)
        run.kill()

    run = landing.start(*OPTIONS, to=table)
    wait_until(lambda: landing.count() == 0, seconds=120)
    run.kill()
    assert sorted(int(row["n"]) for row in table_rows(landing.bucket, "out")) == list(range(count + 1))
    assert landing.store_proxy.faults + landing.queue_proxy.faults > 0


@seeds(sample=1, full=30)
def test_a_set_up_and_a_removal_that_break_off_can_be_repeated(landing, seed):
    line = landing.inlet(*landing.command("--plan", queue=landing.making)).stdout

    def repeat(verb):
        attempts = (landing.inlet("queues", verb, "-", stdin=line, status=None) for _ in range(200))
        assert any(result.status == 0 for result in attempts)

    repeat("create")
    made = sorted(landing.made())
    repeat("remove")
    landing.inlet.env["INLET_HTTP_ATTEMPTS"] = 1
    for proxy in landing.store_proxy, landing.queue_proxy:
        proxy.at_random(seed, 0.15)
    repeat("create")
    assert sorted(landing.made()) == made
    repeat("remove")
    assert landing.made() == []
