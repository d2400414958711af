"""moto on a free loopback port, for SQS and what feeds it. It checks no signature and no policy."""

import json
from typing import Any
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener
from xml.etree import ElementTree

from servers.postgres import HOST
from servers.stores.buckets import S3Bucket
from servers.stores.emulators import INSTALLED, Emulator

ACCOUNT = "123456789012"
REGION = "eu-west-1"


class Moto(Emulator):
    """The server that `scripts/venv moto` installs."""

    program = INSTALLED / "moto/bin/moto_server"
    KEY_ID = "moto-test"
    SECRET = "moto-s3cret-key"

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def create_bucket(self, name: str) -> S3Bucket:
        bucket = S3Bucket(self.url, name, self.KEY_ID, self.SECRET, region=REGION)
        region = f"<LocationConstraint>{REGION}</LocationConstraint>"
        where = f"<CreateBucketConfiguration>{region}</CreateBucketConfiguration>"
        bucket.send("PUT", "", body=where.encode(), headers={"content-type": "application/xml"})
        return bucket

    def sqs(self, action: str, **fields: object) -> Any:
        return self._ask_json("sqs", f"AmazonSQS.{action}", fields)

    def event_bridge(self, action: str, **fields: object) -> Any:
        return self._ask_json("events", f"AWSEvents.{action}", fields)

    def sns(self, action: str, **fields: str) -> ElementTree.Element:
        form = urlencode({"Action": action, "Version": "2010-03-31", **fields})
        return ElementTree.fromstring(
            self._post("sns", form, {"Content-Type": "application/x-www-form-urlencoded"})
        )

    def _ask_json(self, service: str, target: str, fields: dict[str, object]) -> Any:
        headers = {"Content-Type": "application/x-amz-json-1.0", "X-Amz-Target": target}
        return json.loads(self._post(service, json.dumps(fields), headers) or "{}")

    def _post(self, service: str, body: str, headers: dict[str, str]) -> bytes:
        # The scope is how it tells the service and the region.
        scope = f"{self.KEY_ID}/20260301/{REGION}/{service}/aws4_request"
        headers["Authorization"] = f"AWS4-HMAC-SHA256 Credential={scope}, SignedHeaders=host, Signature=0"
        with build_opener(ProxyHandler({})).open(Request(self.url, body.encode(), headers)) as response:
            return bytes(response.read())

    def _command(self) -> tuple[list[str], dict[str, str]]:
        variables = {"AWS_ACCESS_KEY_ID": self.KEY_ID, "AWS_SECRET_ACCESS_KEY": self.SECRET}
        variables |= {"AWS_EC2_METADATA_DISABLED": "true"}
        return [str(self.program), "--host", HOST, "--port", str(self.port)], variables
