"""The landings of support.queues in real accounts; see inlet-queues(7)."""

import base64
import json
import time
from unittest.mock import ANY
from urllib.parse import urlencode
from xml.etree import ElementTree

import pytest

from servers.aws_client import SERVICES, AwsClient
from servers.client import StatusError
from support.accounts import Account, Principal, allow_hosts, call_json
from support.autoload import as_flags
from support.buckets import new_folder
from support.queues import AzureLanding, GoogleLanding, Landing, SqsLanding

_PROXIES = {"store_proxy", "queue_proxy", "queue_origin"}
_DOUBLES = {"azurite", "grid", "pubsub", "subscription"}


class _InAccount(Landing):
    """Works in a new folder with a new queue. A test that asks for a proxy or a double is skipped.

    No service says that a change has taken effect everywhere, so each is given `delay` seconds.
    """

    delay: float = 15

    def __init__(self, inlet, cleanup, account: Account):
        # Past the emulated landing's own, which would start servers.
        Landing.__init__(self, inlet, cleanup, new_folder(account))
        self.delay = float(account.get("delay", str(self.delay)))
        self.patience += 4 * self.delay
        self._is_unsettled = False
        cleanup.callback(self.bucket.clear)
        self._open(account)
        cleanup.callback(self._remove_made, self._listed())

    def _open(self, account: Account) -> None:
        """Makes the given queue, to be removed by `_cleanup`, and connects."""
        raise NotImplementedError

    def __getattr__(self, name: str):
        if name in _PROXIES:
            self.needs_emulator("the proxy is for servers of the tests' own")
        if name in _DOUBLES:
            self.needs_emulator(f"the test looks into an emulator or a double ({name})")
        raise AttributeError(name)

    def needs_emulator(self, reason):
        pytest.skip(reason)

    def written(self, secret):
        """A reference, since a failing test prints its command line."""
        self.inlet.env["WRITTEN"] = secret
        return "${env:WRITTEN}"

    def connect(self, **settings):
        self.inlet.env["INLET_CONNECTION_LANDING"] = self.bucket.full_url(**settings)

    def settle(self) -> None:
        time.sleep(self.delay)
        self._is_unsettled = False

    def tell(self, key, **more):
        super().tell(key, **more)
        self._is_unsettled = True

    def announce(self, key):
        """The store does."""

    def put(self, name, *numbers, told=True):
        super().put(name, *numbers, told=told)
        self._is_unsettled = True

    def command(self, *options, **more):
        if self._is_unsettled:
            self.settle()
        return super().command(*options, **more)

    def count(self):
        self.settle()
        return self._count()

    def _count(self) -> int:
        return super().count()

    def made(self):
        self.settle()
        return self._made()

    def _made(self) -> list[str]:
        return super().made()

    def listings(self):
        """Only the proxy can count them."""
        return ANY

    def _listed(self) -> set[str]:
        return {
            line["name"] for line in self.inlet("queues", "list", "@landing", *as_flags(*self.making)).lines
        }

    def _remove_made(self, before: set[str]) -> None:
        """Only this bucket's: another's new queue may be in use."""
        self.inlet.close()
        self.settle()
        for name in self._listed() - before:
            self.inlet("queues", "remove", "@landing", "--name", name, *as_flags(*self.making))


class SqsInAccount(_InAccount, SqsLanding):
    # SQS's counts and lists may be a minute behind.
    delay = 60

    def _open(self, account):
        if len(ElementTree.fromstring(self.bucket.send("GET", "", {"notification": ""}))):
            pytest.fail(
                f"{account.variable} needs a bucket without notifications, since the tests replace them",
                pytrace=False,
            )
        self._cleanup.callback(super().notify)
        endpoints = {
            service: account.endpoint(
                f"{service}_endpoint",
                account.endpoint("endpoint", f"https://{service}.{self.bucket.region}.amazonaws.com"),
            )
            for service in SERVICES
        }
        self.aws = AwsClient(self.bucket, endpoints)
        self._before = set(self._resources())
        self._create_queue()
        self._cleanup.callback(self.aws.sqs, "DeleteQueue", QueueUrl=self.url)
        policy = self._policy("sqs:SendMessage", self.arn)
        self.aws.sqs("SetQueueAttributes", QueueUrl=self.url, Attributes={"Policy": policy})
        allow_hosts(self.inlet, self.bucket.endpoint, endpoints["sqs"], endpoints["sns"], self.url)
        self.connect(sqs_endpoint=endpoints["sqs"], sns_endpoint=endpoints["sns"])

    def _policy(self, action: str, resource: str) -> str:
        """Lets in the bucket, and the test's topic and rule."""
        senders = [
            f"arn:aws:s3:::{self.bucket.name}",
            self.arn_of("sns", self.name),
            self.arn_of("events", f"rule/{self.name}"),
        ]
        statement = {
            "Effect": "Allow",
            "Principal": {"Service": [f"{service}.amazonaws.com" for service in ("s3", "sns", "events")]},
            "Action": action,
            "Resource": resource,
            "Condition": {"ArnLike": {"aws:SourceArn": senders}},
        }
        return json.dumps({"Version": "2012-10-17", "Statement": [statement]})

    def notify(self, *entries, more=""):
        # S3 tries each target at once, so their policies must be in force.
        self.settle()
        super().notify(*entries, more=more)
        self.settle()

    def create_topic(self):
        topic = super().create_topic()
        self._cleanup.callback(self.aws.sns, "DeleteTopic", TopicArn=topic)
        policy = self._policy("sns:Publish", topic)
        self.aws.sns("SetTopicAttributes", TopicArn=topic, AttributeName="Policy", AttributeValue=policy)
        return topic

    def create_rule(self, prefix):
        self._cleanup.callback(self.aws.event_bridge, "DeleteRule", Name=self.name)
        super().create_rule(prefix)
        self._cleanup.callback(self.aws.event_bridge, "RemoveTargets", Rule=self.name, Ids=["queue"])


class AzureInAccount(_InAccount, AzureLanding):
    def _open(self, account):
        self._principal = principal = Principal(account)
        self._management = account.endpoint("management_endpoint", "https://management.azure.com")
        self._let_make(
            account["subscription_id"], account["resource_group"], principal.tenant, principal.client
        )
        self.inlet.env["SECRET"] = principal.secret
        self._seen: set[str] = set()
        endpoints = {
            "queue_endpoint": account.endpoint(
                "queue_endpoint", f"https://{self.bucket.user}.queue.core.windows.net"
            ),
            "management_endpoint": self._management,
            "authority_host": principal.authority,
        }
        self._create_queue(endpoints["queue_endpoint"])
        self._cleanup.callback(self.queue(self.name).send, "DELETE", "")
        allow_hosts(self.inlet, self.bucket.endpoint, *endpoints.values())
        self.connect(**endpoints)

    def post(self, event, queue=""):
        super().post(event, queue)
        self._is_unsettled = True

    def _ask_event_grid(self, method: str, name: str) -> bool:
        """Whether the subscription was there."""
        path = f"{self.scope}/providers/Microsoft.EventGrid/eventSubscriptions/{name}?api-version=2022-06-15"
        try:
            call_json(method, self._management + path, self._principal.token(self._management))
        except StatusError as error:
            if error.status != 404:
                raise
            return False
        return True

    def _made(self):
        """A subscription has the name of its queue, and could outlive it."""
        queues = [name for name in self._queues() if name.startswith("inlet-") and name not in self._before]
        self._seen.update(queues)
        return queues + [name for name in self._seen if self._ask_event_grid("GET", name)]

    def cut_off(self):
        for name in self._listed() - self._before:
            self._ask_event_grid("DELETE", name)
        self.settle()


class GoogleInAccount(_InAccount, GoogleLanding):
    def _open(self, account):
        endpoint = account.endpoint("pubsub_endpoint", "https://pubsub.googleapis.com")
        project = account["project"]
        self._token = account["access_token"]
        self._root = f"{endpoint}/v1/projects/{project}"
        self._before = set(self._resources())
        topic = self._ask("PUT", f"topics/{self.name}", {})["name"]
        self._cleanup.callback(self._ask, "DELETE", f"topics/{self.name}")
        self._ask("PUT", f"subscriptions/{self.name}", {"topic": topic})
        self._cleanup.callback(self._ask, "DELETE", f"subscriptions/{self.name}")
        self.making = (f"cloudFiles.projectId={project}",)
        self.given = (*self.making, f"cloudFiles.subscription={self.name}")
        allow_hosts(self.inlet, self.bucket.endpoint, endpoint)
        self.connect(pubsub_endpoint=endpoint, access_token=self._token)

    def _ask(self, method: str, path: str, document: dict | None = None) -> dict:
        return call_json(method, f"{self._root}/{path}", self._token, document)

    def _publish(self, attributes, data=b""):
        message = {"attributes": attributes, "data": base64.b64encode(data).decode()}
        self._ask("POST", f"topics/{self.name}:publish", {"messages": [message]})
        self._is_unsettled = True

    def _count(self):
        """Pub/Sub gives no count, so this takes the messages and gives them back. A pull may miss some."""
        subscription, held, misses = f"subscriptions/{self.name}", {}, 0
        while misses < 3:
            reply = self._ask(
                "POST", f"{subscription}:pull", {"maxMessages": 1000, "returnImmediately": True}
            )
            found = {one["message"]["messageId"]: one["ackId"] for one in reply.get("receivedMessages", [])}
            misses += found.keys() <= held.keys()
            held |= found
        if held:
            request = {"ackIds": list(held.values()), "ackDeadlineSeconds": 0}
            self._ask("POST", f"{subscription}:modifyAckDeadline", request)
            self._is_unsettled = True
        return len(held)

    def _names(self, kind: str) -> list[str]:
        found, query = [], {"pageSize": 1000}
        while True:
            page = self._ask("GET", f"{kind}?{urlencode(query)}")
            found += (resource["name"] for resource in page.get(kind, []))
            if not page.get("nextPageToken"):
                return found
            query["pageToken"] = page["nextPageToken"]

    def _resources(self) -> list[str]:
        url = f"{self.bucket.endpoint}/storage/v1/b/{self.bucket.name}/notificationConfigs"
        notified = [entry["topic"] for entry in call_json("GET", url, self._token).get("items", [])]
        return [*self._names("topics"), *self._names("subscriptions"), *notified]

    def _made(self):
        return [name for name in self._resources() if "/inlet-" in name and name not in self._before]

    def cut_off(self):
        older = {name.rpartition("/")[2] for name in self._before}
        for name in self._listed() - older:
            self._ask("DELETE", f"topics/{name}")
        self.settle()
