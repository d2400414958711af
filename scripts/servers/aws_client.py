"""A small client of SQS, SNS and EventBridge, at moto or at AWS."""

import hashlib
import json
from typing import Any
from urllib.parse import urlencode, urlsplit
from xml.etree import ElementTree

from servers.client import call
from servers.stores.buckets import S3Bucket

SERVICES = ("sqs", "sns", "events")


class AwsClient:
    """Has the keys and the region of `bucket`. `endpoints` has one for each of SERVICES."""

    def __init__(self, bucket: S3Bucket, endpoints: dict[str, str]):
        self._bucket = bucket
        self._endpoints = endpoints

    def sqs(self, action: str, **fields: object) -> Any:
        return self._ask_json("sqs", "1.0", f"AmazonSQS.{action}", fields)

    def event_bridge(self, action: str, **fields: object) -> Any:
        return self._ask_json("events", "1.1", f"AWSEvents.{action}", fields)

    def sns(self, action: str, **fields: str) -> ElementTree.Element:
        form = urlencode({"Action": action, "Version": "2010-03-31", **fields})
        return ElementTree.fromstring(
            self._post("sns", form, {"content-type": "application/x-www-form-urlencoded"})
        )

    def _ask_json(self, service: str, version: str, target: str, fields: dict[str, object]) -> Any:
        headers = {"content-type": f"application/x-amz-json-{version}", "x-amz-target": target}
        return json.loads(self._post(service, json.dumps(fields), headers) or "{}")

    def _post(self, service: str, text: str, headers: dict[str, str]) -> bytes:
        url, body = f"{self._endpoints[service]}/", text.encode()
        parts = urlsplit(url)
        signed = headers | {"host": parts.netloc}
        self._bucket.sign_for(service, "POST", parts.path, {}, signed, hashlib.sha256(body).hexdigest())
        return call("POST", url, signed, body).body
