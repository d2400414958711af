"""Entra's token endpoint, managed identities, Key Vault, and a container that checks who reads it."""

import base64
import hmac
import re
import time
from pathlib import Path

from servers.identity.double import (
    MODIFIED,
    OBJECT,
    Call,
    Double,
    Reply,
    content_for,
    json_reply,
    oauth_error,
    object_reply,
)
from servers.identity.jwt import Jwt

TENANT = "corp.example"
CLIENT = "0a1b2c3d-0000-4000-8000-000000000001"
CLIENT_SECRET = "a client~secret&1"
ACCOUNT = "account"
ACCOUNT_KEY = base64.b64encode(b"\xfb\xef\xff the account's key").decode()
SAS = "sv=2022-11-02&sp=rl&se=2099-01-01T00%3A00%3A00Z&sr=c&sig=abcdef%2Bghijkl%2Fmn%3D"
STORAGE = "https://storage.azure.com"
VAULTS = "https://vault.azure.net"


def azure_error(status: int, code: str, message: str) -> Reply:
    return json_reply(status, {"error": {"code": code, "message": message}})


class Azure(Double):
    """A reader is named by how it signed in. `secrets` are by "VAULT/SECRET" or "VAULT/SECRET/VERSION"."""

    def __init__(self) -> None:
        super().__init__()
        self.certificate: Path | None = None
        self.federated_token = "a.federated.token"
        self.identity_header = "the app's own proof"
        self.secrets: dict[str, str] = {}

    @property
    def principal(self) -> dict[str, str]:
        """The variables that sign a service principal in, and lead to the vaults."""
        return {
            "AZURE_AUTHORITY_HOST": self.url,
            "AZURE_TENANT_ID": TENANT,
            "AZURE_CLIENT_ID": CLIENT,
            "AZURE_CLIENT_SECRET": CLIENT_SECRET,
            "INLET_KEYVAULT_URL": self.url + "/vaults/{vault}",
        }

    def answer(self, call: Call) -> Reply:
        if call.path.endswith("/oauth2/v2.0/token"):
            return self._entra(call)
        if call.path == "/metadata/identity/oauth2/token":
            return self._managed(call, "machine", "2018-02-01", call.headers.get("metadata") == "true")
        if call.path == "/app/token":
            is_proven = call.headers.get("x-identity-header") == self.identity_header
            return self._managed(call, "app", "2019-08-01", is_proven)
        if call.path.startswith("/vaults/"):
            return self._vault(call)
        return self._container(call) if call.path.startswith("/box") else Reply(404)

    def _entra(self, call: Call) -> Reply:
        form = call.form
        if call.path.split("/")[1] != TENANT:
            return oauth_error("invalid_request", "AADSTS90002: Tenant not found.\r\nTrace ID: 1")
        if form.get("grant_type") != "client_credentials" or form.get("client_id") != CLIENT:
            return oauth_error("unauthorized_client", "AADSTS700016: Application not found.")
        if not form.get("scope", "").endswith("/.default"):
            return oauth_error("invalid_scope", "AADSTS1002012: The scope is not valid.")
        token = self.issue(self._proof(call), form["scope"].removesuffix("/.default"))
        return json_reply(200, {"token_type": "Bearer", "expires_in": self.lifetime, "access_token": token})

    def _proof(self, call: Call) -> str:
        form = call.form
        if form.get("client_assertion_type") != "urn:ietf:params:oauth:client-assertion-type:jwt-bearer":
            if form.get("client_secret") == CLIENT_SECRET:
                return "secret"
            raise oauth_error("invalid_client", f"AADSTS7000215: Invalid {form.get('client_secret')}", 401)
        if form["client_assertion"] == self.federated_token:
            return "federated"
        if self.certificate:
            jwt = Jwt(form["client_assertion"])
            is_own = jwt.claims["iss"] == jwt.claims["sub"] == CLIENT and jwt.claims["jti"]
            if (
                is_own
                and jwt.names(self.certificate)
                and jwt.is_valid(self.certificate, self.url + call.path)
            ):
                return "certificate"
        raise oauth_error("invalid_client", "AADSTS700027: The assertion is not valid.", 401)

    def _managed(self, call: Call, owner: str, version: str, is_proven: bool) -> Reply:
        if not is_proven or call.query.get("api-version") != version:
            return oauth_error("invalid_request", "Required header or version not specified")
        if call.query.get("client_id", CLIENT) != CLIENT:
            return oauth_error("invalid_request", "Identity not found")
        token = self.issue(owner + ("-client" if "client_id" in call.query else ""), call.query["resource"])
        return json_reply(
            200, {"access_token": token, "expires_on": str(int(time.time()) + self.lifetime + 1)}
        )

    def _vault(self, call: Call) -> Reply:
        if self.bearer(call.headers, VAULTS) is None:
            return azure_error(401, "Unauthorized", "AKV10000: Request is missing a Bearer token.")
        names = re.fullmatch(r"/vaults/([\w-]+)/secrets/([0-9A-Za-z-]+(?:/\w+)?)", call.path)
        if not names or call.method != "GET" or not re.fullmatch(r"7\.\d", call.query.get("api-version", "")):
            return azure_error(400, "BadParameter", "The request URI is not valid.")
        value = self.secrets.get(f"{names[1]}/{names[2]}".lower())
        if value is None:
            return azure_error(404, "SecretNotFound", f"A secret with (name/id) {names[2]} was not found.")
        return json_reply(200, {"value": value, "id": self.url + call.path, "attributes": {"enabled": True}})

    def _container(self, call: Call) -> Reply:
        reader = self._reader(call)
        if call.query.get("comp") != "list":
            return object_reply(call, call.path.removeprefix("/box/"), reader)
        blob = (
            f"<Blob><Name>{OBJECT}</Name><Properties><Last-Modified>{MODIFIED}</Last-Modified><Etag>1</Etag>"
            f"<Content-Length>{len(content_for(reader))}</Content-Length></Properties></Blob>"
        )
        blobs = blob if OBJECT.startswith(call.query.get("prefix", "")) else ""
        return Reply(200, f"<EnumerationResults><Blobs>{blobs}</Blobs><NextMarker/></EnumerationResults>")

    def _reader(self, call: Call) -> str:
        given = call.headers.get("authorization", "")
        if not given and Call("GET", "", SAS, {}, b"").query.items() <= call.query.items():
            return "sas"
        if given.startswith("Bearer "):
            if owner := self.bearer(call.headers, STORAGE):
                return owner
            raise Reply(401, headers={"x-ms-error-code": "InvalidAuthenticationInfo"})
        names = "content-encoding content-language content-length content-md5 content-type date "
        names += "if-modified-since if-match if-none-match if-unmodified-since range"
        lines = [call.method, *(call.headers.get(name, "") for name in names.split())]
        lines += [f"{n}:{v}" for n, v in sorted(call.headers.items()) if n.startswith("x-ms-")]
        lines += [f"/{ACCOUNT}{call.path}", *(f"{n}:{v}" for n, v in sorted(call.query.items()))]
        signature = hmac.digest(base64.b64decode(ACCOUNT_KEY), "\n".join(lines).encode(), "sha256")
        if given == f"SharedKey {ACCOUNT}:{base64.b64encode(signature).decode()}":
            return "key"
        raise Reply(403, headers={"x-ms-error-code": "AuthenticationFailed"})
