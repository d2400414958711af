"""Real accounts, which the tests reach only when an INLET_TEST_ variable names one."""

import json
import os
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from servers.client import call


class Account:
    """A variable's `SCHEME://NAME?SETTING=VALUE&...`. No credential is looked for anywhere else."""

    def __init__(self, variable: str):
        url = urlsplit(os.environ[variable])
        self.variable = variable
        self.scheme = url.scheme
        self.name = url.netloc
        self._settings = dict(parse_qsl(url.query.replace("+", "%2B")))

    def __getitem__(self, setting: str) -> str:
        if setting not in self._settings:
            pytest.fail(f"{self.variable} needs the setting {setting}", pytrace=False)
        return self._settings[setting]

    def get(self, setting: str, default: str) -> str:
        return self._settings.get(setting, default)

    def endpoint(self, setting: str, default: str) -> str:
        return self.get(setting, default).removesuffix("/")


def real_account(variable: str) -> Account | None:
    return Account(variable) if os.environ.get(variable) else None


def allow_hosts(inlet, *urls: str) -> None:
    """Lets this test's runs, and no other's, call these too."""
    for url in urls:
        inlet.env["INLET_CLOUD_HOSTS"] += f",{urlsplit(url).hostname}"


def call_json(method: str, url: str, token: str, document: dict | None = None) -> dict:
    __tracebackhide__ = True
    headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
    body = b"" if document is None else json.dumps(document).encode()
    return json.loads(call(method, url, headers, body).body or "{}")


class Principal:
    """The service principal among an account's settings."""

    def __init__(self, account: Account):
        self.authority = account.endpoint("authority_host", "https://login.microsoftonline.com")
        self.tenant = account["tenant_id"]
        self.client = account["client_id"]
        self.secret = account["client_secret"]

    def sign_in(self, inlet) -> None:
        allow_hosts(inlet, self.authority)
        inlet.env |= {
            "AZURE_AUTHORITY_HOST": self.authority,
            "AZURE_TENANT_ID": self.tenant,
            "AZURE_CLIENT_ID": self.client,
            "AZURE_CLIENT_SECRET": self.secret,
        }

    def token(self, resource: str) -> str:
        form = {"grant_type": "client_credentials", "scope": f"{resource}/.default"}
        form |= {"client_id": self.client, "client_secret": self.secret}
        url = f"{self.authority}/{self.tenant}/oauth2/v2.0/token"
        headers = {"content-type": "application/x-www-form-urlencoded"}
        return json.loads(call("POST", url, headers, urlencode(form).encode()).body)["access_token"]
