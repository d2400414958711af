"""STS, the metadata of instances and containers, and a bucket that checks Signature Version 4."""

import hashlib
import hmac
import re
import time
from collections.abc import Mapping
from urllib.parse import parse_qsl, quote

from servers.identity.double import Call, Double, Reply, bucket_reply, json_reply, xml_error

ROLES = "/latest/meta-data/iam/security-credentials/"


def secret_of(key_id: str) -> str:
    """Every key's secret follows from its id."""
    return f"secret/of+{key_id}"


def check_v4(call: Call, scopes: Mapping[str, str]) -> str:
    """The id of the key that signed the call. `scopes` has the one "REGION/SERVICE" of each spelling."""
    parts = re.fullmatch(
        r"(\w+)-HMAC-SHA256 Credential=([^/]+)/(\d{8})/(\S+)/(\w+), ?SignedHeaders=(\S+), ?Signature=(\w+)",
        call.headers.get("authorization", ""),
    )
    if not parts:
        raise xml_error(403, "AccessDenied")
    family, key_id, day, scope, ending, names, signature = parts.groups()
    prefix = "x-amz-" if family == "AWS4" else "x-goog-"
    instant = call.headers.get(f"{prefix}date", "")
    needed = {"host", *(name for name in call.headers if name.startswith(prefix))}
    if (
        scopes.get(family) != scope
        or ending != f"{family.lower()}_request"
        or not instant.startswith(day)
        or not needed <= set(names.split(";"))
    ):
        raise xml_error(400, "AuthorizationHeaderMalformed")
    query = [(quote(n, safe=""), quote(v, safe="")) for n, v in parse_qsl(call.query_text, True)]
    canonical = [
        call.method,
        call.path,
        "&".join(f"{name}={value}" for name, value in sorted(query)),
        "".join(f"{name}:{call.headers[name]}\n" for name in sorted(names.split(";"))),
        names,
        hashlib.sha256(call.body).hexdigest(),
    ]
    steps = [day, *scope.split("/"), ending]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = (family + secret_of(key_id)).encode()
    for step in [*steps, f"{family}-HMAC-SHA256\n{instant}\n{'/'.join(steps)}\n{digest}"]:
        key = hmac.digest(key, step.encode(), "sha256")
    if key.hex() != signature:
        # As AWS does, it tells what it expected to be signed.
        raise xml_error(403, "SignatureDoesNotMatch", " ".join(canonical[3].split()))
    return key_id


class Aws(Double):
    """A key is named by its id, and an assumed role by who assumed it: "alice>loader"."""

    def __init__(self) -> None:
        super().__init__()
        self.region = "us-east-1"
        self.is_public = False
        self.external_id: str | None = None
        self.web_identity = "a.web.identity"
        self.container_authorization = "the container's proof"

    def answer(self, call: Call) -> Reply:
        if call.path.startswith("/bucket"):
            is_anonymous = self.is_public and "authorization" not in call.headers
            return bucket_reply(call, "nobody" if is_anonymous else self._signer(call, "s3"))
        if call.path.startswith("/latest/"):
            return self._instance(call)
        if call.path == "/container":
            if call.headers.get("authorization") != self.container_authorization:
                return Reply(401)
            return json_reply(200, self.session("container", "Token"))
        return self._sts(call) if call.path == "/" else Reply(404)

    def session(self, owner: str, token_name: str = "SessionToken") -> dict[str, str]:
        key_id = f"ASIA{len(self.grants)}"
        return {
            "AccessKeyId": key_id,
            "SecretAccessKey": secret_of(key_id),
            token_name: self.issue(owner, key_id),
            "Expiration": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + self.lifetime + 1)),
        }

    def _signer(self, call: Call, service: str) -> str:
        key_id = check_v4(call, {"AWS4": f"{self.region}/{service}"})
        token = call.headers.get("x-amz-security-token")
        if token is None and not key_id.startswith("ASIA"):
            return key_id
        owner = self.owner_of(token or "", key_id)
        if owner is None:
            raise xml_error(400, "ExpiredToken", f"The token {token} has expired.")
        return owner

    def _sts(self, call: Call) -> Reply:
        form = call.form
        action = form.get("Action")
        role = re.fullmatch(r"arn:aws:iam::\d{12}:role/(\w+)", form.get("RoleArn", ""))
        is_named = re.fullmatch(r"[\w+=,.@-]{2,64}", form.get("RoleSessionName", ""))
        if not role or not is_named or form.get("Version") != "2011-06-15":
            return xml_error(400, "ValidationError")
        if action == "AssumeRoleWithWebIdentity":
            if form.get("WebIdentityToken") != self.web_identity:
                return xml_error(400, "InvalidIdentityToken", f"Cannot read {form.get('WebIdentityToken')}")
            caller = "web"
        elif action == "AssumeRole":
            caller = self._signer(call, "sts")
            if form.get("ExternalId") != self.external_id:
                return xml_error(
                    403, "AccessDenied", f"{caller} is not authorized to perform: sts:AssumeRole"
                )
        else:
            return xml_error(400, "InvalidAction")
        key = "".join(f"<{n}>{v}</{n}>" for n, v in self.session(f"{caller}>{role[1]}").items())
        result = f"<{action}Result><Credentials>{key}</Credentials></{action}Result>"
        namespace = "https://sts.amazonaws.com/doc/2011-06-15/"
        return Reply(200, f'<{action}Response xmlns="{namespace}">\n{result}\n</{action}Response>')

    def _instance(self, call: Call) -> Reply:
        if (call.method, call.path) == ("PUT", "/latest/api/token"):
            seconds = int(call.headers.get("x-aws-ec2-metadata-token-ttl-seconds", 0))
            return Reply(200, self.issue("", "metadata")) if 1 <= seconds <= 21600 else Reply(400)
        if self.owner_of(call.headers.get("x-aws-ec2-metadata-token", ""), "metadata") is None:
            return Reply(401)
        if call.path == ROLES:
            return Reply(200, "machine")
        if call.path == ROLES + "machine":
            return json_reply(200, {"Code": "Success", **self.session("instance", "Token")})
        return Reply(404)
