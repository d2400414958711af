"""A bucket as inlet and delta-rs are told of it, with a small client that shares no code with either."""

import base64
import hashlib
import hmac
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from email.utils import formatdate
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote_plus, urlencode, urlsplit
from xml.etree import ElementTree

from servers.client import call
from servers.stores.wire import Message

Query = Mapping[str, str]


@dataclass(frozen=True)
class Bucket:
    """`user` is a key's id or an account. Keys are relative to `prefix`."""

    endpoint: str
    name: str
    user: str
    secret: str = field(repr=False)
    prefix: str = ""

    @property
    def root(self) -> str:
        raise NotImplementedError

    @property
    def settings(self) -> dict[str, str]:
        """For the query of a location."""
        raise NotImplementedError

    @property
    def variables(self) -> dict[str, str]:
        """The same for the environment."""
        raise NotImplementedError

    @property
    def delta_options(self) -> dict[str, str] | None:
        """For delta-rs, if it can reach the bucket."""
        return None

    def keys(self, prefix: str = "") -> list[str]:
        raise NotImplementedError

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def unfinished_uploads(self) -> list[str]:
        return []

    def sign(self, method: str, path: str, query: Query, headers: dict[str, str], size: int) -> None:
        raise NotImplementedError

    def url(self, key: str = "") -> str:
        """Needs `variables`."""
        return f"{self.root}/{self.prefix}{key}"

    def full_url(self, key: str = "", **more: str) -> str:
        return f"{self.url(key)}?{urlencode(self.settings | more, quote_via=quote)}"

    def at_port(self, port: int) -> Self:
        """The bucket as a proxy serves it."""
        parts = urlsplit(self.endpoint)
        return replace(self, endpoint=parts._replace(netloc=f"{parts.hostname}:{port}").geturl())

    def put(self, key: str, content: str | bytes, headers: Query | None = None) -> None:
        body = content.encode() if isinstance(content, str) else content
        self.send("PUT", self.prefix + key, body=body, headers=headers)

    def get(self, key: str) -> bytes:
        return self.send("GET", self.prefix + key)

    def delete(self, key: str) -> None:
        self.send("DELETE", self.prefix + key)

    def put_all(self, files: Mapping[str, str | bytes]) -> None:
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(self.put, files, files.values()))

    def upload(self, folder: Path, prefix: str) -> None:
        files = (path for path in folder.rglob("*") if path.is_file())
        self.put_all({f"{prefix}/{path.relative_to(folder)}": path.read_bytes() for path in files})

    def download(self, prefix: str, folder: Path) -> Path:
        for key in self.keys(f"{prefix}/"):
            path = folder / key.removeprefix(f"{prefix}/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(self.get(key))
        return folder

    def clear(self, prefix: str = "") -> None:
        for key in reversed(self.keys(prefix)):
            self.delete(key)

    def send(
        self,
        method: str,
        key: str,
        query: Query | None = None,
        body: bytes = b"",
        headers: Query | None = None,
    ) -> bytes:
        return self.ask(method, key, query, body, headers).body

    def ask(
        self,
        method: str,
        key: str,
        query: Query | None = None,
        body: bytes = b"",
        headers: Query | None = None,
    ) -> Message:
        parts = urlsplit(self.endpoint)
        path = f"{parts.path}/{self.name}" + (f"/{quote(key)}" if key else "")
        signed = {"host": parts.netloc, **(headers or {})}
        self.sign(method, path, query or {}, signed, len(body))
        return call(method, parts._replace(path=path, query=_encode(query or {})).geturl(), signed, body)


def _encode(query: Query) -> str:
    return urlencode(sorted(query.items()), quote_via=quote)


@dataclass(frozen=True)
class S3Bucket(Bucket):
    region: str = "us-east-1"

    @property
    def root(self) -> str:
        return f"s3://{self.name}"

    @property
    def settings(self) -> dict[str, str]:
        keys = {"access_key_id": self.user, "secret_access_key": self.secret}
        return {"endpoint": self.endpoint, "region": self.region, **keys}

    @property
    def variables(self) -> dict[str, str]:
        keys = {"AWS_ACCESS_KEY_ID": self.user, "AWS_SECRET_ACCESS_KEY": self.secret}
        return {"AWS_ENDPOINT_URL": self.endpoint, "AWS_REGION": self.region, **keys}

    @property
    def delta_options(self) -> dict[str, str] | None:
        return self.variables | {"AWS_ALLOW_HTTP": "true", "aws_conditional_put": "etag"}

    def create(self) -> Self:
        self.send("PUT", "")
        return self

    def keys(self, prefix: str = "") -> list[str]:
        query = {"list-type": "2", "encoding-type": "url", "prefix": self.prefix + prefix}
        found: list[str] = []
        while True:
            page = ElementTree.fromstring(self.send("GET", "", query))
            found += (unquote_plus(key.text or "") for key in page.iterfind("{*}Contents/{*}Key"))
            if not (token := page.findtext("{*}NextContinuationToken")):
                return [key.removeprefix(self.prefix) for key in found]
            query["continuation-token"] = token

    def unfinished_uploads(self) -> list[str]:
        page = ElementTree.fromstring(self.send("GET", "", {"uploads": ""}))
        keys = [key.text or "" for key in page.iterfind("{*}Upload/{*}Key")]
        return [key.removeprefix(self.prefix) for key in keys if key.startswith(self.prefix)]

    def sign(self, method: str, path: str, query: Query, headers: dict[str, str], size: int) -> None:
        self.sign_for("s3", method, path, query, headers, "UNSIGNED-PAYLOAD")

    def sign_for(
        self, service: str, method: str, path: str, query: Query, headers: dict[str, str], digest: str
    ) -> None:
        """Signs for any of AWS's services, with the bucket's keys and region."""
        now = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
        headers |= {"x-amz-date": now, "x-amz-content-sha256": digest}
        names = ";".join(sorted(headers))
        lines = "".join(f"{name}:{value}\n" for name, value in sorted(headers.items()))
        request = "\n".join([method, path, _encode(query), lines, names, digest])
        scope = f"{now[:8]}/{self.region}/{service}/aws4_request"
        text = "\n".join(["AWS4-HMAC-SHA256", now, scope, hashlib.sha256(request.encode()).hexdigest()])
        key = f"AWS4{self.secret}".encode()
        for part in [*scope.split("/"), text]:
            key = hmac.digest(key, part.encode(), "sha256")
        headers["authorization"] = (
            f"AWS4-HMAC-SHA256 Credential={self.user}/{scope}, SignedHeaders={names}, Signature={key.hex()}"
        )


@dataclass(frozen=True)
class GoogleBucket(S3Bucket):
    """With HMAC keys."""

    region: str = "auto"

    @property
    def root(self) -> str:
        return f"gs://{self.name}"

    @property
    def settings(self) -> dict[str, str]:
        return {"endpoint": self.endpoint, "hmac_key_id": self.user, "hmac_secret": self.secret}

    @property
    def variables(self) -> dict[str, str]:
        keys = {"GCS_HMAC_KEY_ID": self.user, "GCS_HMAC_SECRET": self.secret}
        return {"STORAGE_EMULATOR_HOST": self.endpoint, **keys}

    @property
    def delta_options(self) -> dict[str, str] | None:
        return None


@dataclass(frozen=True)
class AzureContainer(Bucket):
    @property
    def root(self) -> str:
        return f"abfss://{self.name}@{self.user}.dfs.core.windows.net"

    @property
    def settings(self) -> dict[str, str]:
        return {"endpoint": self.endpoint, "account_key": self.secret}

    @property
    def variables(self) -> dict[str, str]:
        text = f"AccountName={self.user};AccountKey={self.secret};BlobEndpoint={self.endpoint}"
        return {"AZURE_STORAGE_CONNECTION_STRING": text}

    @property
    def delta_options(self) -> dict[str, str] | None:
        return {"account_key": self.secret, "azure_storage_endpoint": self.endpoint, "allow_http": "true"}

    def create(self) -> Self:
        self.send("PUT", "", {"restype": "container"})
        return self

    def put(self, key: str, content: str | bytes, headers: Query | None = None) -> None:
        super().put(key, content, {"x-ms-blob-type": "BlockBlob", **(headers or {})})

    def keys(self, prefix: str = "") -> list[str]:
        query = {"restype": "container", "comp": "list"}
        query |= {"prefix": self.prefix + prefix} if self.prefix + prefix else {}
        found: list[str] = []
        while True:
            page = ElementTree.fromstring(self.send("GET", "", query))
            blobs = page.iterfind("Blobs/Blob")
            files = (blob for blob in blobs if blob.findtext("Properties/ResourceType") != "directory")
            found += (blob.findtext("Name", "").removeprefix(self.prefix) for blob in files)
            if not (marker := page.findtext("NextMarker")):
                return sorted(found)
            query["marker"] = marker

    def sign(self, method: str, path: str, query: Query, headers: dict[str, str], size: int) -> None:
        headers |= {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2021-12-02"}
        lines = [method, "", "", str(size or ""), *[""] * 8]
        lines += [f"{name}:{value}" for name, value in sorted(headers.items()) if name.startswith("x-ms-")]
        lines += [f"/{self.user}{path}", *(f"{name}:{value}" for name, value in sorted(query.items()))]
        signature = hmac.digest(base64.b64decode(self.secret), "\n".join(lines).encode(), "sha256")
        headers["authorization"] = f"SharedKey {self.user}:{base64.b64encode(signature).decode()}"
