"""Google's token endpoint and metadata server, and a bucket that takes tokens and HMAC keys."""

from pathlib import Path

from servers.identity.aws import check_v4
from servers.identity.double import Call, Double, Reply, bucket_reply, json_reply, oauth_error, xml_error
from servers.identity.jwt import Jwt

EMAIL = "loader@project.iam.example"
USER = {"client_id": "gcloud", "client_secret": "gcloud's own secret", "refresh_token": "1//a refresh token"}


class Google(Double):
    """`key` is the service account's."""

    def __init__(self) -> None:
        super().__init__()
        self.key: Path | None = None

    def answer(self, call: Call) -> Reply:
        if call.path == "/token":
            return self._token(self._grantee(call))
        if call.path == "/computeMetadata/v1/instance/service-accounts/default/token":
            return self._token("machine") if call.headers.get("metadata-flavor") == "Google" else Reply(403)
        if not call.path.startswith("/bucket"):
            return Reply(404)
        if "HMAC" in call.headers.get("authorization", ""):
            return bucket_reply(call, check_v4(call, {"AWS4": "auto/s3", "GOOG4": "auto/storage"}))
        reader = self.bearer(call.headers)
        return bucket_reply(call, reader) if reader else xml_error(401, "AuthenticationRequired")

    def _token(self, owner: str) -> Reply:
        token = self.issue(owner)
        return json_reply(200, {"access_token": token, "expires_in": self.lifetime, "token_type": "Bearer"})

    def _grantee(self, call: Call) -> str:
        form = call.form
        if form == USER | {"grant_type": "refresh_token"}:
            return "user"
        if form.get("grant_type") != "urn:ietf:params:oauth:grant-type:jwt-bearer":
            raise oauth_error("invalid_grant", "Token has been expired or revoked.")
        jwt = Jwt(form["assertion"])
        if jwt.claims.get("scope") != "https://www.googleapis.com/auth/cloud-platform":
            raise oauth_error("invalid_scope", "Invalid OAuth scope provided.")
        if jwt.claims["iss"] != EMAIL or not self.key or not jwt.is_valid(self.key, self.url + call.path):
            raise oauth_error("invalid_grant", "Invalid JWT Signature.")
        return EMAIL
