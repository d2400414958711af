"""The resources under /services/data."""

import gzip
import itertools
import json
import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from servers.salesforce import soql
from servers.salesforce.org import COMPOUND_TYPES, Org, Record, Refusal, text_of, to_json

NOT_FOUND = (404, "NOT_FOUND", "The requested resource does not exist")


@dataclass
class Request:
    method: str
    target: str
    # By their names in lower case.
    headers: dict[str, str]
    body: bytes = b""

    @property
    def path(self) -> str:
        return urlsplit(self.target).path

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.target).query))

    def document(self) -> Any:
        if not self.headers.get("content-type", "").startswith("application/json"):
            raise Refusal(415, "UNSUPPORTED_MEDIA_TYPE", "MediaType is not supported by this resource")
        return json.loads(self.body)


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def of(document: Any, status: int = 200) -> "Reply":
        return Reply(status, to_json(document).encode(), {"Content-Type": "application/json;charset=UTF-8"})

    @staticmethod
    def refusing(status: int, code: str, message: str) -> "Reply":
        return Reply.of([{"message": message, "errorCode": code}], status)


@dataclass
class Job:
    info: Record
    header: str
    lines: list[str]
    looks: int = 0


class Api:
    """`page_records` shortens the pages of both APIs, as Salesforce may."""

    def __init__(self, org: Org):
        self.org = org
        self.page_records = 100_000
        # How often a job is asked about before it ends, and why it then fails, if it does.
        self.job_looks = 1
        self.job_failure: str | None = None
        self.jobs: dict[str, Job] = {}
        self.jobs_created = 0
        self.cursors: dict[str, list[Record]] = {}
        self._numbers = itertools.count(1)

    def answer(self, request: Request) -> Reply:
        routes: dict[str, Any] = {
            "GET sobjects": self._list,
            r"GET sobjects/(\w+)/describe": self._describe,
            r"GET sobjects/(\w+)/deleted": self._deleted,
            "GET (query|queryAll)": self._query,
            r"GET (?:query|queryAll)/(\w+)-(\d+)": self._page,
            "POST composite": self._composite,
            "POST jobs/query": self._create_job,
            r"(GET|PATCH|DELETE) jobs/query/(\w+)": self._job,
            r"GET jobs/query/(\w+)/results": self._results,
            r"GET analytics/reports/(\w+)": self._report,
        }
        try:
            if path := re.fullmatch(r"/services/data/v\d+\.0/(.*?)/?", request.path):
                for pattern, resource in routes.items():
                    if match := re.fullmatch(pattern, f"{request.method} {path[1]}"):
                        reply: Reply = resource(request, *match.groups())
                        return reply
            raise Refusal(*NOT_FOUND)
        except Refusal as refusal:
            return Reply.refusing(refusal.status, refusal.code, refusal.message)

    def _list(self, _request: Request) -> Reply:
        objects = [one.describe() for one in self.org.objects.values()]
        return Reply.of({"encoding": "UTF-8", "maxBatchSize": 200, "sobjects": objects})

    def _describe(self, _request: Request, name: str) -> Reply:
        if not (table := self.org.objects.get(name.lower())):
            raise Refusal(*NOT_FOUND)
        return Reply.of(table.describe() | {"fields": [one.describe() for one in table.fields]})

    def _deleted(self, request: Request, name: str) -> Reply:
        start, end = (datetime.fromisoformat(request.query[key]) for key in ("start", "end"))
        if end - start < timedelta(minutes=1) or start < self.org.now - timedelta(days=30):
            raise Refusal(400, "INVALID_REPLICATION_DATE", "startDate must be before endDate, and recent")
        table = self.org.object(name)
        deleted = [
            {"id": record["Id"], "deletedDate": record["SystemModstamp"]}
            for record in table.records.values()
            if record["IsDeleted"] and start <= record["SystemModstamp"] < end
        ]
        earliest = table.last_purged or self.org.now - timedelta(days=3650)
        return Reply.of(
            {"deletedRecords": deleted, "earliestDateAvailable": earliest, "latestDateCovered": end}
        )

    def _query(self, request: Request, resource: str) -> Reply:
        result = soql.run(self.org, request.query.get("q", ""), resource == "queryAll")
        if not result.paths:
            return Reply.of({"totalSize": len(result.records), "done": True, "records": []})
        cursor = f"01g{next(self._numbers):015}"
        self.cursors[cursor] = [self._shape(result.table.name, one, result.paths) for one in result.records]
        return self._page(request, cursor, "0")

    def _shape(self, name: str, record: Record, paths: list[soql.Path]) -> Record:
        shaped: Record = {"attributes": {"type": name, "url": f"/sobjects/{name}/{record['Id']}"}}
        for first, *rest in paths:
            if not rest:
                shaped[first.name] = record.get(first.name)
                continue
            parent = soql.parent_of(self.org, record, first)
            inner = [path[1:] for path in paths if path[0] is first and path[1:]]
            shaped[str(first.relationship)] = parent and self._shape(first.parent[0], parent, inner)
        return shaped

    def _page(self, request: Request, cursor: str, offset: str) -> Reply:
        if cursor not in self.cursors:
            raise Refusal(400, "INVALID_QUERY_LOCATOR", "invalid query locator")
        wanted = int(request.headers.get("sforce-query-options", "batchSize=2000").removeprefix("batchSize="))
        if not 200 <= wanted <= 2000:
            raise Refusal(400, "INVALID_BATCH_SIZE", "batchSize must be from 200 to 2000")
        records, end = self.cursors[cursor], int(offset) + min(wanted, self.page_records)
        page: Record = {"totalSize": len(records), "done": end >= len(records)}
        if not page["done"]:
            page["nextRecordsUrl"] = f"{request.path.partition('/query')[0]}/query/{cursor}-{end}"
        return Reply.of(page | {"records": records[int(offset) : end]})

    def _composite(self, request: Request) -> Reply:
        parts = []
        for part in request.document()["compositeRequest"]:
            reply = self.answer(Request(part["method"], part["url"], {}))
            about = to_json(
                {"httpHeaders": {}, "httpStatusCode": reply.status, "referenceId": part["referenceId"]}
            )
            parts.append(b'{"body":' + reply.body + b"," + about[1:].encode())
        return Reply(200, b'{"compositeResponse":[' + b",".join(parts) + b"]}", Reply.of({}).headers)

    def _create_job(self, request: Request) -> Reply:
        settings = {"contentType": "CSV", "columnDelimiter": "COMMA", "lineEnding": "LF"}
        given = request.document()
        text, operation = given.pop("query"), given.pop("operation")
        if settings | given != settings or operation not in ("query", "queryAll"):
            raise Refusal(400, "INVALIDJOB", "a setting is not known")
        result = soql.run(self.org, text, operation == "queryAll")
        types = {path[-1].type for path in result.paths}
        if not result.table.in_bulk:
            raise Refusal(
                400, "INVALIDENTITY", f"Entity '{result.table.name}' is not supported by the Bulk API."
            )
        if not types or types & {*COMPOUND_TYPES, "base64"}:
            raise Refusal(400, "API_ERROR", "Selecting compound data not supported in Bulk Query")

        def line(values: list[Any]) -> str:
            return ",".join('"' + text_of(value, "Z").replace('"', '""') + '"' for value in values) + "\n"

        key = f"750{next(self._numbers):015}"
        info = {"id": key, "operation": operation, "object": result.table.name, "state": "UploadComplete"}
        lines = [
            line([soql.value_at(self.org, one, path) for path in result.paths]) for one in result.records
        ]
        self.jobs[key] = Job(info | settings, line(list(map(soql.name_of, result.paths))), lines)
        self.jobs_created += 1
        return Reply.of(self.jobs[key].info)

    def _job(self, request: Request, method: str, key: str) -> Reply:
        if not (job := self.jobs.get(key)):
            raise Refusal(*NOT_FOUND)
        is_running = job.info["state"] in ("UploadComplete", "InProgress")
        if method == "DELETE":
            if is_running:
                raise Refusal(
                    400, "API_ERROR", "Error encountered when deleting the job: it is not terminated"
                )
            del self.jobs[key]
            return Reply(204)
        if method == "PATCH":
            if not is_running or request.document() != {"state": "Aborted"}:
                raise Refusal(400, "INVALIDJOBSTATE", "Aborting already Completed Job not allowed")
            job.info["state"] = "Aborted"
        elif is_running:
            job.looks += 1
            ended: Record = {"state": "JobComplete", "numberRecordsProcessed": len(job.lines)}
            if self.job_failure:
                ended = {"state": "Failed", "errorMessage": self.job_failure}
            job.info |= ended if job.looks >= self.job_looks else {"state": "InProgress"}
        return Reply.of(job.info)

    def _results(self, request: Request, key: str) -> Reply:
        if not (job := self.jobs.get(key)) or job.info["state"] != "JobComplete":
            raise Refusal(400, "INVALIDJOBSTATE", "the job has no results")
        locator = re.fullmatch(r"MT\+(\d+)=", request.query.get("locator", "MT+0="))
        if not locator:
            raise Refusal(400, "API_ERROR", "the locator is not valid")
        start = int(locator[1])
        end = start + min(int(request.query.get("maxRecords", self.page_records)), self.page_records)
        reply = Reply(
            200, "".join([job.header, *job.lines[start:end]]).encode(), {"Content-Type": "text/csv"}
        )
        reply.headers["Sforce-NumberOfRecords"] = str(len(job.lines[start:end]))
        reply.headers["Sforce-Locator"] = f"MT+{end}=" if end < len(job.lines) else "null"
        if "gzip" in request.headers.get("accept-encoding", ""):
            reply.body = gzip.compress(reply.body, 1)
            reply.headers["Content-Encoding"] = "gzip"
        return reply

    def _report(self, request: Request, key: str) -> Reply:
        if not (report := self.org.reports.get(key[:15])):
            raise Refusal(*NOT_FOUND)
        if request.query.get("includeDetails") == "true":
            return Reply.of(report)
        return Reply.of(report | {"hasDetailRows": False, "factMap": {key: {} for key in report["factMap"]}})
