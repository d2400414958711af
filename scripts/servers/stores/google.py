"""A double of Cloud Storage's XML API. It checks that a request is signed, and not the signature."""

import itertools
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import quote, unquote
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from servers.loopback import HOST
from servers.stores.buckets import GoogleBucket
from servers.stores.double import Blob, DoubleBucket, Refusal, StoreDouble
from servers.stores.wire import Message, reply

_BUCKET = "lake"
_CONDITION = "x-goog-if-generation-match"
_PAGE = 1000
_PART_BYTES_MIN = 5 << 20


@dataclass(frozen=True, kw_only=True)
class _Bucket(DoubleBucket, GoogleBucket):
    pass


@dataclass
class _Upload:
    key: str
    notes: dict[str, str]
    began: float = field(default_factory=time.time)
    parts: dict[int, Blob] = field(default_factory=dict)


def _instant(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z"


def _notes(request: Message) -> dict[str, str]:
    return {name: value for name, value in request.headers.items() if name.startswith("x-goog-meta-")}


class GoogleDouble(StoreDouble):
    def __init__(self) -> None:
        super().__init__()
        self.bucket = _Bucket(f"http://{HOST}:{self.port}", _BUCKET, "GOOG1TEST", "hmac-s3cret", double=self)
        self._uploads: dict[str, _Upload] = {}
        self._numbers = itertools.count()

    def unfinished_uploads(self) -> list[str]:
        return [upload.key for upload in self._uploads.values()]

    def respond(self, request: Message) -> Message:
        if "authorization" not in request.headers:
            raise Refusal(403, "AccessDenied")
        families = {name.split("-")[1] for name in request.headers if name.startswith(("x-amz-", "x-goog-"))}
        self.require(len(families) < 2, request, "x-amz- and x-goog- headers are mixed")
        self.require("if-none-match" not in request.headers, request, "If-None-Match is for reading")
        bucket, _, key = request.path[1:].partition("/")
        if bucket != _BUCKET:
            raise Refusal(404, "NoSuchBucket")
        if not key:
            return self._list_uploads(request) if "uploads" in request.query else self._list(request)
        if request.query:
            return self._upload(request, key)
        if request.method == "PUT":
            return self._put(request, key)
        if key not in self.blobs:
            raise Refusal(404, "NoSuchKey")
        if request.method == "DELETE":
            del self.blobs[key]
            return reply(204)
        blob = self.blobs[key]
        is_transcoded = "content-encoding" in blob.notes and request.headers.get("accept-encoding") != "gzip"
        self.require(not is_transcoded, request, "the object would be decompressed, and the range ignored")
        return self.read(request, blob, {"x-goog-stored-content-length": str(len(blob.content))})

    def _put(self, request: Message, key: str) -> Message:
        blob = Blob(request.body, _notes(request))
        if source := request.headers.get("x-goog-copy-source"):
            original = self.blobs.get(unquote(source).removeprefix(f"/{_BUCKET}/"))
            if original is None:
                raise Refusal(404, "NoSuchKey")
            if request.headers.get("x-goog-copy-source-if-match", original.tag).strip('"') != original.tag:
                raise Refusal(412, "PreconditionFailed")
            replaces = request.headers.get("x-goog-metadata-directive") == "REPLACE"
            blob = Blob(original.content, blob.notes if replaces else original.notes)
        if request.headers.get(_CONDITION) == "0" and key in self.blobs:
            raise Refusal(412, "PreconditionFailed")
        self.blobs[key] = blob
        return reply(200, "<CopyObjectResult/>" if source else "", {"etag": f'"{blob.tag}"'})

    def _upload(self, request: Message, key: str) -> Message:
        self.require(_CONDITION not in request.headers, request, "a multipart upload takes no condition")
        if "uploads" in request.query:
            name = f"upload/{next(self._numbers)}=="
            self._uploads[name] = _Upload(key, _notes(request))
            return reply(
                200,
                f"<InitiateMultipartUploadResult><UploadId>{name}</UploadId></InitiateMultipartUploadResult>",
            )
        name = request.query["uploadId"]
        upload = self._uploads.get(name)
        if upload is None or upload.key != key:
            raise Refusal(404, "NoSuchUpload")
        if request.method == "PUT":
            part = upload.parts[int(request.query["partNumber"])] = Blob(request.body)
            return reply(200, "", {"etag": f'"{part.tag}"'})
        del self._uploads[name]
        if request.method == "DELETE":
            return reply(204)
        listed = ElementTree.fromstring(request.body)
        parts = [upload.parts[int(part.findtext("PartNumber", ""))] for part in listed]
        self.require(
            [f'"{part.tag}"' for part in parts] == [part.findtext("ETag") for part in listed], request, "tags"
        )
        self.require(
            all(len(part.content) >= _PART_BYTES_MIN for part in parts[:-1]), request, "a small part"
        )
        self.blobs[key] = Blob(b"".join(part.content for part in parts), upload.notes)
        return reply(200, "<CompleteMultipartUploadResult/>")

    def _list(self, request: Message) -> Message:
        query = request.query
        self.require(
            query.get("list-type") == "2" and query.get("encoding-type") == "url", request, "a listing"
        )
        count = min(int(query.get("max-keys", _PAGE)), _PAGE)
        after = bytes.fromhex(query.get("continuation-token", "")).decode() or query.get("start-after", "")
        prefix = query.get("prefix", "")
        entries = list(itertools.islice(self.entries(prefix, "delimiter" in query, after), count + 1))
        lines = [
            "<EncodingType>url</EncodingType>",
            f"<IsTruncated>{str(len(entries) > count).lower()}</IsTruncated>",
        ]
        if len(entries) > count:
            lines.append(
                f"<NextContinuationToken>{entries[count - 1].encode().hex()}</NextContinuationToken>"
            )
        for key in entries[:count]:
            if "delimiter" in query and key.endswith("/") and key != prefix:
                lines.append(f"<CommonPrefixes><Prefix>{quote(key)}</Prefix></CommonPrefixes>")
                continue
            blob = self.blobs[key]
            facts = f"<LastModified>{_instant(blob.modified)}</LastModified><Size>{len(blob.content)}</Size>"
            lines.append(f'<Contents><Key>{quote(key)}</Key><ETag>"{blob.tag}"</ETag>{facts}</Contents>')
        return reply(200, f"<ListBucketResult>{''.join(lines)}</ListBucketResult>")

    def _list_uploads(self, request: Message) -> Message:
        lines = [
            f"<Upload><Key>{escape(upload.key)}</Key><UploadId>{name}</UploadId>"
            f"<Initiated>{_instant(upload.began)}</Initiated></Upload>"
            for name, upload in self._uploads.items()
            if upload.key.startswith(request.query.get("prefix", ""))
        ]
        return reply(200, f"<ListMultipartUploadsResult>{''.join(lines)}</ListMultipartUploadsResult>")
