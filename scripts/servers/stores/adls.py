"""A double of a storage account with a hierarchical namespace, as ADLS Gen2 and OneLake are: its Blob API,
and the renaming of its dfs API, on one port. It checks that a request is signed, and not the signature."""

import itertools
from dataclasses import dataclass
from email.utils import formatdate
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from servers.loopback import HOST
from servers.stores.buckets import AzureContainer
from servers.stores.double import Blob, DoubleBucket, Refusal, StoreDouble
from servers.stores.wire import Message, reply

_PAGE = 5000


@dataclass(frozen=True, kw_only=True)
class _Container(DoubleBucket, AzureContainer):
    pass


def _order(key: str) -> str:
    """A folder's files come straight after it."""
    return key.replace("/", "\0")


def _notes(request: Message) -> dict[str, str]:
    return {name: value for name, value in request.headers.items() if name.startswith("x-ms-meta-")}


class AdlsDouble(StoreDouble):
    """Without `lists_folders`, it lists as an account with no hierarchy does."""

    def __init__(self, container: str = "lake", *, lists_folders: bool = True) -> None:
        super().__init__()
        self.bucket = _Container(
            f"http://{HOST}:{self.port}", container, "adlstest", "a2V5LW9mLWFkbHM=", double=self
        )
        self._lists_folders = lists_folders
        self._blocks: dict[str, dict[str, bytes]] = {}

    def store(self, key: str, blob: Blob) -> None:
        self.blobs[key] = blob
        self._blocks.pop(key, None)
        while self._lists_folders and (key := key.rpartition("/")[0]) and key not in self.blobs:
            self.blobs[key] = Blob(notes={"x-ms-meta-hdi_isfolder": "true"}, is_folder=True)

    def respond(self, request: Message) -> Message:
        if "authorization" not in request.headers and "sig" not in request.query:
            raise Refusal(401, "NoAuthenticationInformation")
        self.require("x-ms-version" in request.headers, request, "no version")
        container, _, key = request.path[1:].partition("/")
        if container != self.bucket.name:
            raise Refusal(404, "ContainerNotFound")
        if not key:
            return self._list(request)
        if request.method == "PUT":
            return self._put(request, key)
        if key not in self.blobs:
            raise Refusal(404, "BlobNotFound")
        blob = self.blobs[key]
        if request.method != "DELETE":
            return self.read(request, blob, {"x-ms-resource-type": "directory" if blob.is_folder else "file"})
        if blob.is_folder and next(self.entries(f"{key}/", False, "", _order), None):
            raise Refusal(409, "DirectoryIsNotEmpty")
        del self.blobs[key]
        return reply(202)

    def _put(self, request: Message, key: str) -> Message:
        step = request.query.get("comp")
        if step == "block":
            blocks = self._blocks.setdefault(key, {})
            blocks[request.query["blockid"]] = request.body
            self.require(len({len(name) for name in blocks}) == 1, request, "block ids of two lengths")
            return reply(201)
        if source := request.headers.get("x-ms-rename-source"):
            return self._rename(request, unquote(source).removeprefix(f"/{self.bucket.name}/"), key)
        is_folder = request.query.get("resource") == "directory"
        if request.headers.get("if-none-match") == "*" and key in self.blobs:
            raise Refusal(409, "PathAlreadyExists" if is_folder else "BlobAlreadyExists")
        content = request.body
        if step == "blocklist":
            names = [block.text or "" for block in ElementTree.fromstring(request.body)]
            if not self._blocks.get(key, {}).keys() >= set(names):
                raise Refusal(400, "InvalidBlockList")
            content = b"".join(self._blocks[key][name] for name in names)
        elif not is_folder:
            self.require(request.headers.get("x-ms-blob-type") == "BlockBlob", request, "no type of blob")
        self.store(key, Blob(content, _notes(request), is_folder))
        return reply(201)

    def _rename(self, request: Message, source: str, key: str) -> Message:
        if "sig" in request.query and "sig=" not in source:
            raise Refusal(403, "AuthorizationFailure")
        if source not in self.blobs:
            raise Refusal(404, "SourcePathNotFound")
        if "/" in key and key.rpartition("/")[0] not in self.blobs:
            raise Refusal(404, "RenameDestinationParentPathNotFound")
        if request.headers.get("if-none-match") == "*" and key in self.blobs:
            raise Refusal(409, "PathAlreadyExists")
        self.blobs[key] = self.blobs.pop(source)
        return reply(201)

    def _list(self, request: Message) -> Message:
        query = request.query
        self.require(
            (query.get("restype"), query.get("comp")) == ("container", "list"), request, "no listing"
        )
        count = min(int(query.get("maxresults", _PAGE)), _PAGE)
        after = bytes.fromhex(query.get("marker", "")).decode()
        order = _order if self._lists_folders else str
        entries = list(
            itertools.islice(
                self.entries(query.get("prefix", ""), "delimiter" in query, after, order), count + 1
            )
        )
        marker = entries[count - 1].encode().hex() if len(entries) > count else ""
        blobs = "".join(self._describe(key) for key in entries[:count])
        return reply(
            200,
            f"<EnumerationResults><Blobs>{blobs}</Blobs><NextMarker>{marker}</NextMarker></EnumerationResults>",
        )

    def _describe(self, key: str) -> str:
        name = f"<Name>{escape(key)}</Name>"
        if key not in self.blobs:
            return f"<BlobPrefix>{name}</BlobPrefix>"
        blob = self.blobs[key]
        facts = (
            f"<Last-Modified>{formatdate(blob.modified, usegmt=True)}</Last-Modified><Etag>{blob.tag}</Etag>"
        )
        facts += f"<Content-Length>{len(blob.content)}</Content-Length>"
        if self._lists_folders:
            facts += f"<ResourceType>{'directory' if blob.is_folder else 'file'}</ResourceType>"
        return f"<Blob>{name}<Properties>{facts}</Properties></Blob>"
