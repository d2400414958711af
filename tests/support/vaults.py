"""A key vault that `inlet` may read: the double's, or a real one; see inlet-credentials(7)."""

import time
import uuid
from contextlib import ExitStack

from servers.client import StatusError
from servers.identity.azure import VAULTS, Azure
from support.accounts import Account, Principal, allow_hosts, call_json


class Vault:
    """`double` is None for a real one."""

    name = "corp"
    double: Azure | None = None

    def secret(self, word: str) -> str:
        """This test's name for a secret."""
        return word

    def keep(self, word: str, value: str) -> str:
        """Adds a version of `secret(word)`, and gives its id."""
        raise NotImplementedError


class DoubleVault(Vault):
    def __init__(self, double: Azure):
        self.double = double

    def keep(self, word, value):
        version = uuid.uuid4().hex
        self.double.secrets |= {f"{self.name}/{word}": value, f"{self.name}/{word}/{version}": value}
        return version


class RealVault(Vault):
    def __init__(self, inlet, cleanup: ExitStack, account: Account):
        self.name = account.name
        self._prefix = f"inlet-test-{uuid.uuid4().hex}-"
        self._kept: set[str] = set()
        self._cleanup = cleanup
        template = account.endpoint("endpoint", "https://{vault}.vault.azure.net")
        self._url = template.replace("{vault}", self.name)
        principal = Principal(account)
        self._token = principal.token(VAULTS)
        principal.sign_in(inlet)
        allow_hosts(inlet, self._url)
        inlet.env["INLET_KEYVAULT_URL"] = template

    def secret(self, word):
        return self._prefix + word

    def keep(self, word, value):
        name = self.secret(word)
        reply = call_json("PUT", self._address("secrets", name), self._token, {"value": value})
        if name not in self._kept:
            self._kept.add(name)
            self._cleanup.callback(self._remove, name)
        return reply["id"].rpartition("/")[2]

    def _address(self, kind: str, name: str) -> str:
        return f"{self._url}/{kind}/{name}?api-version=7.4"

    def _remove(self, name: str) -> None:
        """A deletion takes some seconds, and only then can the secret be purged, if that is allowed."""
        call_json("DELETE", self._address("secrets", name), self._token)
        for _ in range(60):
            try:
                call_json("DELETE", self._address("deletedsecrets", name), self._token)
                return
            except StatusError as error:
                if error.status == 403:
                    return
                if error.status not in (404, 409):
                    raise
            time.sleep(1)
        raise TimeoutError(f"the secret {name} is deleted, but could not be purged")
