"""A folder `in` of JSON files in each cloud's store, a queue that hears of them, and loads by it.

These are on emulators and doubles; support.queue_accounts has them in real accounts.
"""

import base64
import json
import re
import uuid
from contextlib import ExitStack, closing
from urllib.parse import quote_plus, urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from servers import event_grid, moto, pubsub
from servers.aws_client import SERVICES, AwsClient
from servers.identity.azure import CLIENT, CLIENT_SECRET, TENANT
from servers.stores.buckets import AzureContainer
from servers.stores.google import GoogleDouble
from servers.stores.proxy import Proxy
from support.autoload import as_flags, lines_of
from support.rows import delta_rs_rows
from support.runner import Log

S3_NAMES = "http://s3.amazonaws.com/doc/2006-03-01/"
NOTIFIED = ("cloudFiles.format=json", "cloudFiles.useNotifications=true")


class Landing:
    """inlet knows the bucket as @landing, and reaches it by `store_proxy` and the queue by `queue_proxy`.

    `given` has the options for the test's own queue, `name`, and `making` those that let inlet make one.
    """

    given: tuple[str, ...]
    making: tuple[str, ...] = ()
    patience: float = 30

    def __init__(self, inlet, cleanup: ExitStack, bucket):
        self.inlet = inlet
        self.name = f"inlettest{uuid.uuid4().hex}"
        self.bucket = bucket
        self.out = inlet.folder / "out"
        self._cleanup = cleanup
        self._log = Log(inlet)

    def _start_proxies(self, queue_port: int) -> None:
        self.store_proxy = self._cleanup.enter_context(Proxy(urlsplit(self.bucket.endpoint).port))
        self.queue_proxy = self._cleanup.enter_context(Proxy(queue_port))
        self.queue_origin = f"http://127.0.0.1:{self.queue_proxy.port}"
        self._cleanup.callback(self.inlet.close)

    def needs_emulator(self, reason: str) -> None:
        """Skips the test in a real account."""

    def settle(self) -> None:
        """Waits for changes to take effect, which on an emulator they do at once."""

    def written(self, secret: str) -> str:
        """A secret for a command line."""
        return secret

    def _place(self, key: str, bucket: str) -> tuple[str, str]:
        """The bucket and the key as an event has them."""
        return (bucket, key) if bucket else (self.bucket.name, self.bucket.prefix + key)

    def connect(self, **settings: str) -> None:
        self.inlet.env["INLET_CONNECTION_LANDING"] = self.bucket.at_port(self.store_proxy.port).full_url(
            **settings
        )

    def send(self, text: str) -> None:
        """Puts any message in the given queue."""
        raise NotImplementedError

    def tell(self, key: str, *, bucket: str = "", is_gone: bool = False) -> None:
        """Puts an event there."""
        raise NotImplementedError

    def announce(self, key: str) -> None:
        """Does what the store would for the queues that inlet has made."""

    def count(self) -> int:
        """The given queue's messages, hidden or not."""
        raise NotImplementedError

    def made(self) -> list[str]:
        """All that inlet has made for the bucket, as the cloud sees it."""
        raise NotImplementedError

    def cut_off(self) -> None:
        """Removes what feeds the queues that inlet has made."""
        raise NotImplementedError

    def put(self, name: str, *numbers: int, told: bool = True) -> None:
        self.bucket.put(f"in/{name}", lines_of(*numbers))
        if told:
            self.tell(f"in/{name}")
            self.announce(f"in/{name}")

    def command(self, *options: str, source: str = "@landing/in", to: str = "out", queue=None) -> list[str]:
        return [
            "autoload",
            source,
            to,
            *as_flags(*NOTIFIED, *(self.given if queue is None else queue), *options),
        ]

    def load(self, *options: str, status: int = 0, **more) -> dict:
        __tracebackhide__ = True
        return self.inlet(*self.command(*options, **more), status=status).json

    def begin(self, *options: str, **more) -> dict:
        """The first load, which lists, of a file with the number 0."""
        self.put("0.json", 0, told=False)
        return self.load(*options, **more)

    def start(self, *options: str, trigger: str = "continuous", **more):
        return self._log.start(*self.command(*options, **more), "--trigger", trigger)

    def reports(self) -> list[dict]:
        return self._log.lines()

    def wait_for(self, rows: int) -> None:
        self._log.wait_for_rows(rows, self.patience)

    def numbers(self, table: str = "out") -> list[int]:
        return sorted(int(row["n"]) for row in delta_rs_rows(self.inlet.folder / table))

    def versions(self) -> int:
        return len(list(self.out.glob("_delta_log/*.json")))

    def listings(self) -> int:
        """Leaves out the requests for one key, which only ask whether there is a folder."""
        queries = [request.query for request in self.store_proxy.requests]
        return sum(
            "prefix" in query and "1" not in (query.get("max-keys"), query.get("maxresults"))
            for query in queries
        )


def _shorten_wait(request) -> None:
    """moto overlooks no message, so the second that ends each run would prove nothing."""
    request.body = request.body.replace(b'"WaitTimeSeconds":1,', b'"WaitTimeSeconds":0,')
    request.body = re.sub(rb'"WaitTimeSeconds":[2-9],', b'"WaitTimeSeconds":1,', request.body)


class SqsLanding(Landing):
    def __init__(self, inlet, cleanup, server: moto.Moto):
        super().__init__(inlet, cleanup, server.create_bucket(f"b{uuid.uuid4().hex}"))
        self._start_proxies(server.port)
        self.aws = AwsClient(self.bucket, dict.fromkeys(SERVICES, server.url))
        self._create_queue()
        self._before = set(self._resources())
        self.queue_proxy.rules.append(_shorten_wait)
        self.connect(sqs_endpoint=self.queue_origin, sns_endpoint=self.queue_origin)

    def _create_queue(self) -> None:
        self.url = self.aws.sqs("CreateQueue", QueueName=self.name)["QueueUrl"]
        self.account_id = self.url.split("/")[-2]
        self.arn = self.arn_of("sqs", self.name)
        self.given = (f"cloudFiles.queueUrl={self.url}",)

    def arn_of(self, service: str, name: str) -> str:
        return f"arn:aws:{service}:{self.bucket.region}:{self.account_id}:{name}"

    def send(self, text):
        self.aws.sqs("SendMessage", QueueUrl=self.url, MessageBody=text)

    def tell(self, key, *, bucket="", is_gone=False):
        bucket, key = self._place(key, bucket)
        place = {"bucket": {"name": bucket}, "object": {"key": quote_plus(key)}}
        name = "ObjectRemoved:Delete" if is_gone else "ObjectCreated:Put"
        self.send(json.dumps({"Records": [{"eventSource": "aws:s3", "eventName": name, "s3": place}]}))

    def count(self):
        facts = self.aws.sqs("GetQueueAttributes", QueueUrl=self.url, AttributeNames=["All"])["Attributes"]
        return int(facts["ApproximateNumberOfMessages"]) + int(facts["ApproximateNumberOfMessagesNotVisible"])

    def notify(self, *entries: tuple[str, str, str], more: str = "") -> None:
        """Sets the bucket's notifications: each a kind, an ARN and a prefix."""
        text = "".join(
            f"<{kind}Configuration><Id>of-{prefix}</Id><{kind}>{arn}</{kind}><Event>s3:ObjectCreated:*</Event><Filter>"
            f"<S3Key><FilterRule><Name>prefix</Name><Value>{self.bucket.prefix}{prefix}</Value></FilterRule>"
            f"</S3Key></Filter></{kind}Configuration>"
            for kind, arn, prefix in entries
        )
        body = (
            f'<NotificationConfiguration xmlns="{S3_NAMES}">{text}{more}</NotificationConfiguration>'.encode()
        )
        self.bucket.send("PUT", "", {"notification": ""}, body, {"content-type": "application/xml"})

    def notifications(self) -> list[str]:
        document = ElementTree.fromstring(self.bucket.send("GET", "", {"notification": ""}))
        return sorted(name.text for name in document.iterfind("*/{*}Id"))

    def create_topic(self) -> str:
        return self.aws.sns("CreateTopic", Name=self.name).findtext(".//{*}TopicArn")

    def create_rule(self, prefix: str) -> None:
        """Has EventBridge send the folder's events to the given queue."""
        keys = [{"prefix": self.bucket.prefix + prefix}]
        pattern = {"source": ["aws.s3"], "detail": {"object": {"key": keys}}}
        self.aws.event_bridge("PutRule", Name=self.name, EventPattern=json.dumps(pattern))
        self.aws.event_bridge("PutTargets", Rule=self.name, Targets=[{"Id": "queue", "Arn": self.arn}])

    def _list_sns(self, action: str, field: str) -> list[str]:
        found, more = [], {}
        while True:
            page = self.aws.sns(action, **more)
            found += (entry.text or "" for entry in page.iterfind(f".//{{*}}{field}"))
            if not (token := page.findtext(".//{*}NextToken", "").strip()):
                return found
            more = {"NextToken": token}

    def _resources(self) -> list[str]:
        return [
            *self.aws.sqs("ListQueues", QueueNamePrefix="inlet-").get("QueueUrls", []),
            *self._list_sns("ListTopics", "TopicArn"),
            *self._list_sns("ListSubscriptions", "Endpoint"),
            *self.notifications(),
        ]

    def made(self):
        return [name for name in self._resources() if "inlet-" in name and name not in self._before]

    def cut_off(self):
        self.notify()


class AzureLanding(Landing):
    def __init__(self, inlet, cleanup, server):
        super().__init__(inlet, cleanup, server.create_bucket(f"b{uuid.uuid4().hex}"))
        self._start_proxies(server.queue_port)
        self.azurite = server
        self.grid = cleanup.enter_context(
            closing(event_grid.EventGrid(server.ACCOUNT, lambda q: q in self._queues()))
        )
        self._create_queue(server.queue_endpoint)
        self._let_make(event_grid.SUBSCRIPTION, event_grid.GROUP, TENANT, CLIENT)
        inlet.env["SECRET"] = CLIENT_SECRET
        self.connect(
            queue_endpoint=f"{self.queue_origin}/{server.ACCOUNT}",
            management_endpoint=self.grid.url,
            authority_host=self.grid.url,
        )

    def _create_queue(self, endpoint: str) -> None:
        self._queue_endpoint = endpoint
        self._before = {self.name, *self._queues()}
        self.queue(self.name).send("PUT", "")
        self.given = (f"cloudFiles.queueName={self.name}",)

    def _let_make(self, subscription: str, group: str, tenant: str, client: str) -> None:
        self.scope = event_grid.scope_of(subscription, group, self.bucket.user)
        self.making = (
            f"cloudFiles.subscriptionId={subscription}",
            f"cloudFiles.resourceGroup={group}",
            f"cloudFiles.tenantId={tenant}",
            f"cloudFiles.clientId={client}",
            "cloudFiles.clientSecret=${env:SECRET}",
        )

    def queue(self, name: str) -> AzureContainer:
        """Queues are signed for as containers are."""
        return AzureContainer(self._queue_endpoint, name, self.bucket.user, self.bucket.secret)

    def event(self, key: str, kind: str = "BlobCreated", api: str = "PutBlob", bucket: str = "") -> dict:
        bucket, key = self._place(key, bucket)
        return {
            "topic": self.scope,
            "subject": f"/blobServices/default/containers/{bucket}/blobs/{key}",
            "eventType": f"Microsoft.Storage.{kind}",
            "data": {"api": api},
        }

    def post(self, event: dict, queue: str = "") -> None:
        self.send(base64.b64encode(json.dumps(event).encode()).decode(), queue)

    def send(self, text, queue=""):
        body = f"<QueueMessage><MessageText>{escape(text)}</MessageText></QueueMessage>"
        self.queue(queue or self.name).send("POST", "messages", body=body.encode())

    def tell(self, key, *, bucket="", is_gone=False):
        self.post(self.event(key, "BlobDeleted" if is_gone else "BlobCreated", bucket=bucket))

    def announce(self, key):
        for queue in self.grid.queues_for(self.event(key)):
            self.post(self.event(key), queue)

    def count(self):
        facts = self.queue(self.name).ask("GET", "", {"comp": "metadata"}).headers
        return int(facts["x-ms-approximate-messages-count"])

    def _queues(self) -> list[str]:
        page = ElementTree.fromstring(self.queue("").send("GET", "", {"comp": "list"}))
        return [name.text for name in page.iterfind("Queues/Queue/Name")]

    def made(self):
        return [name for name in self._queues() if name not in self._before] + list(self.grid.subscriptions)

    def cut_off(self):
        self.grid.subscriptions.clear()


class GoogleLanding(Landing):
    TOPIC = f"projects/{pubsub.PROJECT}/topics/given"

    def __init__(self, inlet, cleanup):
        self.pubsub = cleanup.enter_context(closing(pubsub.PubSub()))
        super().__init__(inlet, cleanup, cleanup.enter_context(GoogleDouble()).bucket)
        self._start_proxies(self.pubsub.server_port)
        # One host serves both of Cloud Storage's APIs.
        detour = cleanup.enter_context(Proxy(self.queue_proxy.port))
        self.store_proxy.always(
            lambda request: request.path.startswith("/storage/v1/"),
            lambda exchange: exchange.answer(detour.deliver(exchange.request)),
        )
        name = f"projects/{pubsub.PROJECT}/subscriptions/given"
        # Below the service's least deadline, so that no test waits that long.
        self.subscription = pubsub.Subscription({"name": name, "topic": self.TOPIC, "ackDeadlineSeconds": 1})
        self.pubsub.subscriptions[name] = self.subscription
        self.making = (f"cloudFiles.projectId={pubsub.PROJECT}",)
        self.given = (*self.making, "cloudFiles.subscription=given")
        self.connect(pubsub_endpoint=self.queue_origin, access_token=pubsub.TOKEN)

    def _publish(self, attributes: dict[str, str], data: bytes = b"") -> None:
        self.pubsub.publish(self.TOPIC, attributes, data)

    def send(self, text):
        self._publish({}, text.encode())

    def tell(self, key, *, bucket="", is_gone=False):
        bucket, key = self._place(key, bucket)
        kind = "OBJECT_DELETE" if is_gone else "OBJECT_FINALIZE"
        self._publish({"eventType": kind, "bucketId": bucket, "objectId": key})

    def announce(self, key):
        self.pubsub.announce(self.bucket.name, key)

    def count(self):
        return len(self.subscription.deliveries)

    def made(self):
        notified = [entry["topic"] for entry in self.pubsub.notifications.get(self.bucket.name, [])]
        return [
            name for name in [*self.pubsub.topics, *self.pubsub.subscriptions, *notified] if "inlet-" in name
        ]

    def cut_off(self):
        for topic in list(self.pubsub.topics):
            self.pubsub.delete_topic(topic)
