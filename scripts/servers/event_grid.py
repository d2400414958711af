"""A double of the Resource Manager's API for Event Grid's subscriptions to a storage account."""

import json
import re
from collections.abc import Callable
from typing import Any

from servers.identity.azure import Azure, azure_error
from servers.identity.double import Call, Reply, json_reply

SUBSCRIPTION = "00000000-0000-0000-0000-000000000000"
GROUP = "rg-data"
EVENT_TYPES = {
    f"Microsoft.Storage.{thing}{change}"
    for thing in ("Blob", "Directory")
    for change in ("Created", "Deleted", "Renamed")
}


def scope_of(subscription: str, group: str, account: str) -> str:
    """A storage account's resource id."""
    place = f"/subscriptions/{subscription}/resourceGroups/{group}"
    return f"{place}/providers/Microsoft.Storage/storageAccounts/{account}"


class EventGrid(Azure):
    """It is also Entra. A new subscription is being created until it is looked at, and then `ends_as`."""

    def __init__(self, account: str, has_queue: Callable[[str], bool]):
        super().__init__()
        self.scope = scope_of(SUBSCRIPTION, GROUP, account)
        self.subscriptions: dict[str, dict[str, Any]] = {}
        self.ends_as = "Succeeded"
        self._has_queue = has_queue

    def queues_for(self, event: dict[str, Any]) -> list[str]:
        """Where the event would be delivered."""
        return [
            found["destination"]["properties"]["queueName"]
            for found in self.subscriptions.values()
            if found["provisioningState"] == "Succeeded"
            and event["subject"].lower().startswith(found["filter"]["subjectBeginsWith"].lower())
            and event["eventType"] in found["filter"]["includedEventTypes"]
        ]

    def answer(self, call: Call) -> Reply:
        if not call.path.startswith("/subscriptions/"):
            return super().answer(call)
        if self.bearer(call.headers, self.url) is None:
            return azure_error(401, "InvalidAuthenticationToken", "The access token is invalid.")
        if call.query != {"api-version": "2022-06-15"}:
            return azure_error(400, "InvalidApiVersionParameter", "The api-version is invalid.")
        scope, _, name = call.path.partition("/providers/Microsoft.EventGrid/eventSubscriptions/")
        if scope != self.scope:
            return azure_error(404, "ResourceGroupNotFound", "The resource group could not be found.")
        if call.method == "PUT":
            self.subscriptions[name] = self._checked(name, call) | {"provisioningState": "Creating"}
            return json_reply(201, {"name": name, "properties": self.subscriptions[name]})
        if call.method == "DELETE":
            return Reply(202 if self.subscriptions.pop(name, None) else 204)
        if name not in self.subscriptions:
            return azure_error(404, "ResourceNotFound", "Event subscription doesn't exist.")
        found = self.subscriptions[name]
        reply = json_reply(200, {"name": name, "properties": found})
        if found["provisioningState"] == "Creating":
            found["provisioningState"] = self.ends_as
        return reply

    def _checked(self, name: str, call: Call) -> dict[str, Any]:
        given: dict[str, Any] = json.loads(call.body)["properties"]
        queue = given["destination"]["properties"]
        is_valid = (
            call.headers.get("content-type") == "application/json"
            and re.fullmatch(r"[A-Za-z0-9-]{3,64}", name)
            and set(given) <= {"destination", "filter", "labels", "eventDeliverySchema", "retryPolicy"}
            and given["destination"]["endpointType"] == "StorageQueue"
            and set(given["filter"]["includedEventTypes"]) <= EVENT_TYPES
            and all(isinstance(label, str) for label in given.get("labels", []))
        )
        if not is_valid:
            raise azure_error(400, "InvalidRequest", "The event subscription is invalid.")
        if queue["resourceId"] != self.scope or not self._has_queue(queue["queueName"]):
            raise azure_error(400, "Endpoint validation", "The destination endpoint was not found.")
        return given
