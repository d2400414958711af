"""A double of Pub/Sub's REST API and of Cloud Storage's notifications, which refuses what they would."""

import base64
import json
import re
import secrets
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from servers.identity.double import Call, Double, Reply, json_reply

PROJECT = "landing-project"
PROJECT_NUMBER = "4711"
AGENT = f"service-{PROJECT_NUMBER}@gs-project-accounts.iam.gserviceaccount.com"
TOKEN = "pubsub-access-token"
PAGE_SIZE = 2

Document = dict[str, Any]
_CODES = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 404: "NOT_FOUND"}


def failure(status: int, message: str) -> Reply:
    code = _CODES.get(status, "ALREADY_EXISTS")
    return json_reply(status, {"error": {"code": status, "message": message, "status": code}})


def _check(holds: object, message: str) -> None:
    if not holds:
        raise failure(400, message)


def _body(call: Call, *fields: str) -> Document:
    _check(call.headers.get("content-type") == "application/json", "the body must be JSON")
    document: Document = json.loads(call.body)
    _check(set(document) <= set(fields), f"unknown fields in {sorted(document)}")
    return document


def _check_labels(resource: Document) -> None:
    for key, value in resource.get("labels", {}).items():
        is_valid = re.fullmatch(r"[a-z][a-z0-9_-]{0,62}", key) and re.fullmatch(r"[a-z0-9_-]{0,63}", value)
        _check(is_valid, f"invalid label {key}")


@dataclass
class Delivery:
    message: Document
    ack_id: str = ""
    hidden_until: float = 0
    attempts: int = 0


@dataclass
class Subscription:
    resource: Document
    deliveries: list[Delivery] = field(default_factory=list)


class PubSub(Double):
    """A pull gives at most `pull_size` messages. A call is refused if its path matches `denied`."""

    def __init__(self) -> None:
        super().__init__()
        self.topics: dict[str, Document] = {}
        self.policies: dict[str, Document] = {}
        self.subscriptions: dict[str, Subscription] = {}
        self.notifications: dict[str, list[Document]] = {}
        self.pull_size = 100
        self.denied = ""

    def publish(self, topic: str, attributes: dict[str, str], data: bytes = b"") -> None:
        sent = datetime.now(UTC).isoformat().replace("+00:00", "Z")
        message = {"messageId": secrets.token_hex(8), "publishTime": sent, "attributes": attributes}
        if data:
            message["data"] = base64.b64encode(data).decode()
        with self._lock:
            for subscription in self.subscriptions.values():
                if subscription.resource["topic"] == topic:
                    subscription.deliveries.append(Delivery(message))

    def announce(self, bucket: str, key: str, event: str = "OBJECT_FINALIZE") -> None:
        """Does what the bucket would about this object."""
        for entry in list(self.notifications.get(bucket, [])):
            if key.startswith(entry.get("object_name_prefix", "")) and event in entry.get(
                "event_types", [event]
            ):
                attributes = {
                    "eventType": event,
                    "bucketId": bucket,
                    "objectId": key,
                    "objectGeneration": "1",
                }
                self.publish(entry["topic"].removeprefix("//pubsub.googleapis.com/"), attributes)

    def answer(self, call: Call) -> Reply:
        if call.headers.get("authorization") != f"Bearer {TOKEN}":
            return failure(401, "Request had invalid authentication credentials.")
        if self.denied and re.search(self.denied, f"{call.method} {call.path}"):
            return failure(403, "User not authorized to perform this action.")
        if call.path.startswith("/storage/v1/"):
            return json_reply(200, self._storage(call, call.path.removeprefix("/storage/v1/")))
        if call.path == f"/v1/projects/{PROJECT}/subscriptions" and call.method == "GET":
            return json_reply(200, self._list(int(call.query.get("pageToken", 0))))
        names = re.fullmatch(
            rf"/v1/(projects/{PROJECT}/(topics|subscriptions)/[a-zA-Z][\w.~+%-]{{2,254}})(:\w+)?", call.path
        )
        if not names:
            return failure(404, "Requested project not found or user does not have access to it.")
        name, kind, verb = names.groups("")
        exists = name in self.topics or name in self.subscriptions
        if exists == (call.method == "PUT"):
            return failure(409 if exists else 404, f"Resource {'already exists' if exists else 'not found'}.")
        serve = self._topic if kind == "topics" else self._subscription
        return json_reply(200, serve(call, name, call.method + verb))

    def _list(self, first: int) -> Document:
        resources = [subscription.resource for subscription in self.subscriptions.values()]
        end = first + PAGE_SIZE
        page: Document = {"subscriptions": resources[first:end]} if resources else {}
        return page | ({"nextPageToken": str(end)} if end < len(resources) else {})

    def _topic(self, call: Call, name: str, action: str) -> Document:
        if action == "PUT":
            _check_labels(topic := _body(call, "labels"))
            self.topics[name] = topic | {"name": name}
            self.policies[name] = {"etag": "ACAB"}
            return self.topics[name]
        if action == "DELETE":
            self.delete_topic(name)
            return {}
        if action == "POST:setIamPolicy":
            policy = _body(call, "policy")["policy"]
            if policy.get("etag") != self.policies[name]["etag"]:
                raise failure(409, "There were concurrent policy changes.")
            self.policies[name] = policy | {"etag": secrets.token_hex(4)}
        else:
            _check(action == "GET:getIamPolicy", action)
        return self.policies[name]

    def delete_topic(self, name: str) -> None:
        del self.topics[name], self.policies[name]
        for subscription in self.subscriptions.values():
            if subscription.resource["topic"] == name:
                subscription.resource["topic"] = "_deleted-topic_"

    def _subscription(self, call: Call, name: str, action: str) -> Document:
        if action == "PUT":
            _check_labels(given := _body(call, "topic", "ackDeadlineSeconds", "expirationPolicy", "labels"))
            _check(10 <= given.get("ackDeadlineSeconds", 10) <= 600, "invalid ack deadline")
            if given["topic"] not in self.topics:
                raise failure(404, "Resource not found.")
            defaults = {"name": name, "ackDeadlineSeconds": 10, "messageRetentionDuration": "604800s"}
            self.subscriptions[name] = Subscription(defaults | given)
        subscription = self.subscriptions[name]
        if action == "PATCH":
            update = _body(call, "subscription", "updateMask")
            _check(update["updateMask"] == "labels", "invalid update mask")
            _check_labels(update["subscription"])
            subscription.resource["labels"] = update["subscription"]["labels"]
        elif action == "DELETE":
            del self.subscriptions[name]
            return {}
        elif action == "POST:pull":
            return self._pull(subscription, _body(call, "maxMessages", "returnImmediately")["maxMessages"])
        elif action not in ("PUT", "GET"):
            return self._settle(call, subscription, action)
        return subscription.resource

    def _pull(self, subscription: Subscription, count: int) -> Document:
        _check(count > 0, "maxMessages must be positive")
        now = time.monotonic()
        due = [delivery for delivery in subscription.deliveries if delivery.hidden_until <= now]
        due = due[: min(count, self.pull_size)]
        for delivery in due:
            delivery.ack_id = secrets.token_urlsafe(16)
            delivery.hidden_until = now + subscription.resource["ackDeadlineSeconds"]
            delivery.attempts += 1
        return (
            {"receivedMessages": [{"ackId": one.ack_id, "message": one.message} for one in due]}
            if due
            else {}
        )

    def _settle(self, call: Call, subscription: Subscription, action: str) -> Document:
        is_ack = action == "POST:acknowledge"
        _check(is_ack or action == "POST:modifyAckDeadline", action)
        request = _body(call, "ackIds") if is_ack else _body(call, "ackIds", "ackDeadlineSeconds")
        _check(request["ackIds"] and len(call.body) <= 512 << 10, "invalid ackIds")
        named = set(request["ackIds"])
        if is_ack:
            subscription.deliveries = [one for one in subscription.deliveries if one.ack_id not in named]
            return {}
        _check(0 <= request["ackDeadlineSeconds"] <= 600, "invalid ack deadline")
        for delivery in subscription.deliveries:
            if delivery.ack_id in named:
                delivery.hidden_until = time.monotonic() + request["ackDeadlineSeconds"]
        return {}

    def _storage(self, call: Call, path: str) -> Document:
        if path == f"projects/{PROJECT_NUMBER}/serviceAccount":
            return {"kind": "storage#serviceAccount", "email_address": AGENT}
        names = re.fullmatch(r"b/([^/]+)(/notificationConfigs)?(?:/(\d+))?", path)
        if not names:
            raise failure(404, "Not Found")
        if not names[2]:
            return {"projectNumber": PROJECT_NUMBER}
        entries = self.notifications.setdefault(names[1], [])
        if call.method == "POST":
            entries.append(self._new_notification(call))
            return entries[-1]
        if call.method == "DELETE":
            if all(entry["id"] != names[3] for entry in entries):
                raise failure(404, "Not Found")
            entries[:] = [entry for entry in entries if entry["id"] != names[3]]
            return {}
        return {"kind": "storage#notifications"} | ({"items": entries} if entries else {})

    def _new_notification(self, call: Call) -> Document:
        entry = _body(
            call, "topic", "payload_format", "event_types", "object_name_prefix", "custom_attributes"
        )
        _check(entry["payload_format"] in ("NONE", "JSON_API_V1"), "invalid payload format")
        _check(entry["topic"].startswith("//pubsub.googleapis.com/"), "invalid topic")
        bindings = self.policies.get(entry["topic"].split("/", 3)[3], {}).get("bindings", [])
        publishers = [
            m for one in bindings if one["role"] == "roles/pubsub.publisher" for m in one["members"]
        ]
        if f"serviceAccount:{AGENT}" not in publishers:
            raise failure(403, "The service account does not have permission to publish to the topic.")
        return entry | {"id": str(len(self.calls)), "kind": "storage#notification"}
