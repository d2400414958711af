"""The queues that inlet makes, the options of a queue, and the definitions that have them."""

import json
import time

import pytest

from support.autoload import as_flags
from support.pipelines import spec
from support.runner import wait_until

TAG = "cloudFiles.resourceTag.team=data"


def manage(landing, verb, *options, status=0, **more):
    line = landing.inlet(*landing.command("--plan", *options, queue=landing.making, **more)).stdout
    return landing.inlet("queues", verb, "-", stdin=line, status=status)


def test_a_queue_is_made_used_mended_and_removed(landing):
    def load():
        return landing.load(TAG, queue=landing.making)

    assert manage(landing, "list").json["status"] == "absent"
    assert landing.made() == []
    [notice] = landing.begin(TAG, queue=landing.making)["warnings"]
    [queue] = landing.inlet("queues", "list", "@landing", *as_flags(*landing.making)).lines
    assert queue["name"] in notice
    assert (queue["status"], queue["tags"]) == ("ready", {"team": "data"})
    made = landing.made()

    landing.put("1.json", 1)
    assert (load()["warnings"], landing.numbers(), landing.listings()) == ([], [0, 1], 1)
    landing.cut_off()
    landing.put("2.json", 2)
    assert (load()["warnings"], landing.numbers(), landing.listings()) == ([notice], [0, 1, 2], 2)
    assert sorted(landing.made()) == sorted(made)

    assert [manage(landing, "remove").json["status"] for _ in range(2)] == ["removed", "absent"]
    assert landing.made() == []


def test_a_bucket_s_queues_are_found_without_their_tasks(landing):
    names = sorted(manage(landing, "create", to=table).json["name"] for table in "abc")
    assert manage(landing, "create", to="a").json["status"] == "ready"
    options = as_flags(*landing.making)
    landing.settle()
    assert [line["name"] for line in landing.inlet("queues", "list", "@landing", *options).lines] == names
    for name in "given", landing.name, "inlet-0":
        assert (
            "has made no queue"
            in landing.inlet("queues", "remove", "@landing", "--name", name, *options, status=1).stderr
        )
    for name in names:
        landing.inlet("queues", "remove", "@landing", "--name", name, *options)
    assert landing.made() == []
    line = landing.inlet(*landing.command("--plan")).stdout
    assert landing.inlet("queues", "remove", "-", stdin=line).json["status"] == "given"
    assert landing.count() == 0


def test_tasks_of_a_folder_share_a_topic_and_other_notifications_stay(sqs):
    sqs.notify(("Queue", sqs.arn, "other/"))
    first = manage(sqs, "create", TAG).json["name"]
    second = manage(sqs, "create", source="@landing/in/deeper", to="deep").json["name"]
    [ours, theirs] = sqs.notifications()
    topic = sqs.arn_of("sns", ours)
    assert theirs == "of-other/"
    assert sqs.aws.sns("ListTagsForResource", ResourceArn=topic).findtext(".//{*}Value") == "data"
    url = sqs.aws.sqs("GetQueueUrl", QueueName=first)["QueueUrl"]
    policy = sqs.aws.sqs("GetQueueAttributes", QueueUrl=url, AttributeNames=["Policy"])["Attributes"][
        "Policy"
    ]
    assert json.loads(policy)["Statement"][0]["Condition"] == {"ArnLike": {"aws:SourceArn": topic}}

    manage(sqs, "remove")
    sqs.put("deeper/1.json", 1, told=False)
    url = sqs.aws.sqs("GetQueueUrl", QueueName=second)["QueueUrl"]

    def is_told():
        reply = sqs.aws.sqs("ReceiveMessage", QueueUrl=url, MaxNumberOfMessages=10, WaitTimeSeconds=1)
        return any("1.json" in message["Body"] for message in reply.get("Messages", []))

    wait_until(is_told, sqs.patience)
    sqs.inlet("queues", "remove", "@landing", "--name", second)
    assert (sqs.notifications(), sqs.made()) == ([theirs], [])


def test_the_user_s_topic_is_subscribed_to_and_any_other_overlap_refused(sqs):
    sqs.notify(("Queue", sqs.arn, "i"))
    assert "'of-i' takes the events" in manage(sqs, "create", status=1).stderr
    assert sqs.made() == []
    topic = sqs.create_topic()
    sqs.notify(("Topic", topic, "i"))
    name = manage(sqs, "create").json["name"]
    assert sqs.aws.sns("ListSubscriptionsByTopic", TopicArn=topic).findtext(".//{*}Endpoint").endswith(name)
    manage(sqs, "remove")
    assert (sqs.notifications(), sqs.made()) == (["of-i"], [])
    assert sqs.aws.sns("GetTopicAttributes", TopicArn=topic) is not None


def test_event_grid_s_subscription_has_labels_and_may_fail(azure_queue):
    assert "cloudFiles.resourceGroup" in azure_queue.load(queue=(), status=1)["error"]["hint"]
    assert (
        "cannot have the tag"
        in manage(azure_queue, "create", "cloudFiles.resourceTag.a-b=c", status=1).stderr
    )
    assert azure_queue.made() == []
    azure_queue.grid.ends_as = "Failed"
    assert "in the state 'Failed'" in manage(azure_queue, "create", status=1).stderr
    assert manage(azure_queue, "list").json["status"] == "incomplete"
    azure_queue.grid.ends_as = "Succeeded"
    name = manage(azure_queue, "create", 'cloudFiles.resourceTag={"team": "data"}').json["name"]
    assert azure_queue.grid.subscriptions[name]["labels"] == ['{"team":"data"}']


def test_a_load_needs_no_right_to_set_up_once_that_is_done(pubsub):
    theirs = {"id": "1", "topic": "//pubsub.googleapis.com/projects/p/topics/theirs"}
    pubsub.pubsub.notifications[pubsub.bucket.name] = [theirs]
    pubsub.pubsub.denied = denied = "^(PUT|PATCH)|/storage/|Iam"
    assert "rights" in pubsub.begin(queue=pubsub.making, status=1)["error"]["hint"]
    pubsub.pubsub.denied = ""
    manage(pubsub, "create")
    pubsub.pubsub.denied = denied
    assert pubsub.load(queue=pubsub.making)["rows_written"] == 1
    pubsub.pubsub.denied = ""
    manage(pubsub, "remove")
    assert pubsub.pubsub.notifications[pubsub.bucket.name] == [theirs]


def test_a_new_queue_is_not_trusted_for_its_first_minutes(pubsub):
    pubsub.begin(queue=pubsub.making)
    [labels] = [
        one.resource["labels"] for one in pubsub.pubsub.subscriptions.values() if "labels" in one.resource
    ]
    # As if it had been set up just under ten minutes ago, which makes it another queue.
    reliable = time.time() + 0.5
    labels["inlet_ready"] = str(int((reliable - 600) * 1e6))
    pubsub.load(queue=pubsub.making)
    was_too_early = time.time() < reliable
    time.sleep(max(reliable - time.time(), 0))
    for _ in range(2):
        pubsub.load(queue=pubsub.making)
    assert pubsub.listings() in ([3] if was_too_early else [2, 3])


def test_a_continuous_load_makes_its_queue_again(pubsub):
    pubsub.begin(queue=pubsub.making)
    pubsub.start(queue=pubsub.making)
    pubsub.wait_for(0)
    pubsub.put("1.json", 1, told=False)
    manage(pubsub, "remove")
    pubsub.wait_for(1)
    wait_until(pubsub.made, pubsub.patience)
    assert pubsub.numbers() == [0, 1]


@pytest.mark.parametrize(
    ("source", "options", "fault"),
    [
        ("in", [], "the source is not in one"),
        (
            "in",
            ["cloudFiles.queueName=q", 'cloudFiles.pathRewrites={"b": "/elsewhere"}'],
            "none of the pathRewrites",
        ),
        ("@landing/in", ["cloudFiles.queueName=q"], "'queueName' is for another cloud"),
        ("@landing/in", ["cloudFiles.region=a", "cloudFiles.projectId=p"], "are for different clouds"),
        ("@landing/in", ["cloudFiles.queueUrl=landing"], "queueUrl"),
        ("@landing/in", ["cloudFiles.region=a/b"], "region"),
        ("@landing/in", ["cloudFiles.awsSecretKey=hunter2"], "go together"),
        ("@landing/in", ["cloudFiles.fetchParallelism=0"], "fetchParallelism"),
        ("@landing/in", ["cloudFiles.pathRewrites=[1]"], "pathRewrites"),
        ("@landing/in", ["cloudFiles.resourceTag=a"], "resourceTag"),
        ("@landing/in", ["cloudFiles.resourceTag.inlet_ready=1"], "name of a tag"),
        ("@landing/in", ["cloudFiles.resourceTag.a=b\r\nc: d"], "control characters"),
        ("@landing/in", ["inlet.visibilityTimeout=1h"], "visibilityTimeout"),
        ("@landing/in", ["databricks.serviceCredential=c"], "databricks.serviceCredential"),
        ("@landing/in", ["cloudFiles.queueUrll=q"], "did you mean 'cloudFiles.queueUrl'"),
    ],
)
def test_a_wrong_option_is_refused_by_name(pubsub, source, options, fault):
    result = pubsub.inlet(*pubsub.command(source=source, queue=options), status=1)
    assert pubsub.queue_proxy.requests == []
    assert fault in result.stderr
    assert "hunter2" not in result.stdout + result.stderr


def test_onelake_is_refused(pubsub):
    origin = pubsub.queue_origin
    location = f"abfss://w@onelake/in?anonymous=true&endpoint={origin}&queue_endpoint={origin}"
    assert "OneLake sends no" in pubsub.inlet("queues", "list", location, status=1).stderr


def test_a_source_that_is_one_file_is_refused(pubsub):
    assert "one file" in pubsub.begin(source="@landing/in/0.json", status=1)["error"]["message"]


def test_a_connection_string_leads_to_the_queue_and_is_never_shown(azure_queue):
    server, inlet = azure_queue.azurite, azure_queue.inlet
    azure_queue.connect()
    text = f"AccountName={server.ACCOUNT};AccountKey={server.KEY};QueueEndpoint={server.queue_endpoint}"
    refusal = inlet(*azure_queue.command(f"cloudFiles.connectionString={text}", "--plan"), status=2)
    assert "'connectionString' holds a secret" in refusal.stderr
    azure_queue.begin(f"cloudFiles.connectionString={text}")
    line = inlet(*azure_queue.command("cloudFiles.connectionString=${env:TEXT}", "--plan")).stdout
    azure_queue.put("1.json", 1)
    assert inlet("run", "-", stdin=line, env={"TEXT": text}).json["rows_written"] == 1
    wrong = inlet(
        "run", "-", stdin=line, env={"TEXT": text.replace(server.KEY, "aHVudGVyMmh1bnRlcjI=")}, status=1
    )
    assert "aHVudGVy" not in wrong.stdout + wrong.stderr
    assert not any(
        server.KEY.encode() in path.read_bytes() for path in inlet.folder.rglob("*") if path.is_file()
    )


def autoload_spec(**options):
    given = {f"cloudFiles.{name}": value for name, value in options.items()}
    given |= {"cloudFiles.format": "json", "cloudFiles.useNotifications": True}
    return json.dumps(spec({"autoload": {"source": "@landing/in", "options": given, "destination": "a.b.c"}}))


def test_a_pipeline_reads_its_queue_where_the_connection_says(sqs):
    document = autoload_spec(queueUrl=f"{sqs.queue_origin}/{sqs.account_id}/{sqs.name}")
    sqs.connect()
    for number in 0, 1:
        sqs.put(f"{number}.json", number)
        sqs.inlet("run", "-", stdin=document)
    assert (sqs.numbers("lake/a/b/c"), sqs.listings(), sqs.count()) == ([0, 1], 1, 0)
    assert sqs.queue_proxy.requests == []


@pytest.mark.parametrize(
    "options",
    [{"connectionString": "hunter2"}, {"stsEndpoint": "http://127.0.0.1:1"}, {"queueName": "${env:HOME}"}],
    ids=lambda options: next(iter(options)),
)
def test_a_pipeline_holds_no_secret_and_no_host(inlet, options):
    result = inlet(
        "plan", "-", stdin=autoload_spec(**options), env={"INLET_CONNECTION_LANDING": "in"}, status=1
    )
    assert next(iter(options)) in result.stderr
    assert "hunter2" not in result.stdout + result.stderr


def run_sample(landing, samples, number, *options):
    [sample] = samples.glob(f"definitions/autoloader/*-{number}.json")
    text = sample.read_text().replace("/Volumes", str(landing.inlet.folder / "Volumes"))
    return landing.inlet(
        "autoload", "@landing/in", "out", "--options=-", *as_flags(*options), stdin=text
    ).json


def test_the_sample_of_an_existing_sqs_queue_runs(sqs, samples):
    for number in 0, 1:
        sqs.put(f"{number}.json", number)
        run_sample(sqs, samples, 10, *sqs.given)
    assert (sqs.numbers(), sqs.listings(), sqs.count()) == ([1], 1, 0)


def test_the_sample_of_an_azure_queue_runs(azure_queue, samples):
    azure_queue.needs_emulator("the sample's queue has a name that may be taken")
    azure_queue.queue("landing-events").send("PUT", "")
    for number in 0, 1:
        azure_queue.bucket.put(f"in/{number}.csv", f"n\n{number}\n")
        azure_queue.post(azure_queue.event(f"in/{number}.csv"), "landing-events")
        run_sample(azure_queue, samples, 11)
    assert (azure_queue.numbers(), azure_queue.listings()) == ([0, 1], 1)
