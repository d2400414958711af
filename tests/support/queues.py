"""A folder `in` of JSON files in each cloud's store, a queue that hears of them, and loads by it."""

import base64
import http.client
import json
import re
import uuid
from contextlib import ExitStack, closing
from urllib.parse import quote_plus, urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from servers import event_grid, moto, pubsub
from servers.identity.azure import CLIENT, CLIENT_SECRET, TENANT
from servers.stores.buckets import AzureContainer
from servers.stores.google import GoogleDouble
from servers.stores.proxy import Proxy
from support.autoload import as_flags, lines_of
from support.rows import delta_rs_rows
from support.runner import wait_until

S3_NAMES = "http://s3.amazonaws.com/doc/2006-03-01/"
NOTIFIED = ("cloudFiles.format=json", "cloudFiles.useNotifications=true")


class Landing:
    """inlet knows the bucket as @landing, and reaches it by `store_proxy` and the queue by `queue_proxy`.

    `given` has the options that name the test's own queue, and `making` those that let inlet make one.
    """

    given: tuple[str, ...]
    making: tuple[str, ...] = ()

    def __init__(self, inlet, cleanup: ExitStack, bucket, queue_port: int):
        self.inlet = inlet
        self.bucket = bucket
        self.out = inlet.folder / "out"
        self.store_proxy = cleanup.enter_context(Proxy(urlsplit(bucket.endpoint).port))
        self.queue_proxy = cleanup.enter_context(Proxy(queue_port))
        self.queue_origin = f"http://127.0.0.1:{self.queue_proxy.port}"
        self._log = inlet.folder / "reports"
        cleanup.callback(inlet.close)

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
        with self._log.open("w") as log:
            return self.inlet.start(*self.command(*options, **more), "--trigger", trigger, stdout=log)

    def reports(self) -> list[dict]:
        return [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]

    def wait_for(self, rows: int) -> None:
        wait_until(lambda: self.reports() and sum(line["rows_written"] for line in self.reports()) >= rows)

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
        name = f"b{uuid.uuid4().hex}"
        super().__init__(inlet, cleanup, server.create_bucket(name), server.port)
        self.moto = server
        self.url = server.sqs("CreateQueue", QueueName=name)["QueueUrl"]
        self.arn = f"arn:aws:sqs:{moto.REGION}:{moto.ACCOUNT}:{name}"
        self.given = (f"cloudFiles.queueUrl={self.url}",)
        self._before = set(self._resources())
        self.queue_proxy.rules.append(_shorten_wait)
        self.connect(sqs_endpoint=self.queue_origin, sns_endpoint=self.queue_origin)

    def send(self, text):
        self.moto.sqs("SendMessage", QueueUrl=self.url, MessageBody=text)

    def tell(self, key, *, bucket="", is_gone=False):
        place = {"bucket": {"name": bucket or self.bucket.name}, "object": {"key": quote_plus(key)}}
        name = "ObjectRemoved:Delete" if is_gone else "ObjectCreated:Put"
        self.send(json.dumps({"Records": [{"eventSource": "aws:s3", "eventName": name, "s3": place}]}))

    def count(self):
        facts = self.moto.sqs("GetQueueAttributes", QueueUrl=self.url, AttributeNames=["All"])["Attributes"]
        return int(facts["ApproximateNumberOfMessages"]) + int(facts["ApproximateNumberOfMessagesNotVisible"])

    def notify(self, *entries: tuple[str, str, str], more: str = "") -> None:
        """Sets the bucket's notifications: each a kind, an ARN and a prefix."""
        text = "".join(
            f"<{kind}Configuration><Id>of-{prefix}</Id><{kind}>{arn}</{kind}><Event>s3:ObjectCreated:*</Event><Filter>"
            f"<S3Key><FilterRule><Name>prefix</Name><Value>{prefix}</Value></FilterRule></S3Key></Filter>"
            f"</{kind}Configuration>"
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
        return self.moto.sns("CreateTopic", Name=self.bucket.name).findtext(".//{*}TopicArn")

    def _resources(self) -> list[str]:
        topics = [arn.text for arn in self.moto.sns("ListTopics").iterfind(".//{*}TopicArn")]
        subscribed = [end.text for end in self.moto.sns("ListSubscriptions").iterfind(".//{*}Endpoint")]
        return self.moto.sqs("ListQueues").get("QueueUrls", []) + topics + subscribed + self.notifications()

    def made(self):
        return [name for name in self._resources() if "inlet-" in name and name not in self._before]

    def cut_off(self):
        self.notify()


class AzureLanding(Landing):
    def __init__(self, inlet, cleanup, server):
        name = f"b{uuid.uuid4().hex}"
        super().__init__(inlet, cleanup, server.create_bucket(name), server.queue_port)
        self.azurite = server
        self.queue(name).send("PUT", "")
        self.given = (f"cloudFiles.queueName={name}",)
        self.grid = cleanup.enter_context(
            closing(event_grid.EventGrid(server.ACCOUNT, lambda q: q in self._queues()))
        )
        self.making = (
            f"cloudFiles.subscriptionId={event_grid.SUBSCRIPTION}",
            f"cloudFiles.resourceGroup={event_grid.GROUP}",
            f"cloudFiles.tenantId={TENANT}",
            f"cloudFiles.clientId={CLIENT}",
            "cloudFiles.clientSecret=${env:SECRET}",
        )
        inlet.env["SECRET"] = CLIENT_SECRET
        self._before = set(self._queues())
        self.connect(
            queue_endpoint=f"{self.queue_origin}/{server.ACCOUNT}",
            management_endpoint=self.grid.url,
            authority_host=self.grid.url,
        )

    def queue(self, name: str) -> AzureContainer:
        """Queues are signed for as containers are."""
        return AzureContainer(self.azurite.queue_endpoint, name, self.azurite.ACCOUNT, self.azurite.KEY)

    def event(self, key: str, kind: str = "BlobCreated", api: str = "PutBlob", bucket: str = "") -> dict:
        return {
            "topic": self.grid.scope,
            "subject": f"/blobServices/default/containers/{bucket or self.bucket.name}/blobs/{key}",
            "eventType": f"Microsoft.Storage.{kind}",
            "data": {"api": api},
        }

    def post(self, event: dict, queue: str = "") -> None:
        self.send(base64.b64encode(json.dumps(event).encode()).decode(), queue)

    def send(self, text, queue=""):
        body = f"<QueueMessage><MessageText>{escape(text)}</MessageText></QueueMessage>"
        self.queue(queue or self.bucket.name).send("POST", "messages", body=body.encode())

    def tell(self, key, *, bucket="", is_gone=False):
        self.post(self.event(key, "BlobDeleted" if is_gone else "BlobCreated", bucket=bucket))

    def announce(self, key):
        for queue in self.grid.queues_for(self.event(key)):
            self.post(self.event(key), queue)

    def count(self):
        path, headers = f"/{self.azurite.ACCOUNT}/{self.bucket.name}", {}
        self.bucket.sign("GET", path, {"comp": "metadata"}, headers, 0)
        with closing(http.client.HTTPConnection("127.0.0.1", self.azurite.queue_port)) as connection:
            connection.request("GET", f"{path}?comp=metadata", headers=headers)
            return int(connection.getresponse().headers["x-ms-approximate-messages-count"])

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
        super().__init__(
            inlet, cleanup, cleanup.enter_context(GoogleDouble()).bucket, self.pubsub.server_port
        )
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

    def send(self, text):
        self.pubsub.publish(self.TOPIC, {}, text.encode())

    def tell(self, key, *, bucket="", is_gone=False):
        kind = "OBJECT_DELETE" if is_gone else "OBJECT_FINALIZE"
        self.pubsub.publish(
            self.TOPIC, {"eventType": kind, "bucketId": bucket or self.bucket.name, "objectId": key}
        )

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
