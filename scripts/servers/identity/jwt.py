"""Checking a signed token with the openssl program."""

import base64
import hashlib
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from servers.loopback import openssl


def _from_base64url(text: str) -> bytes:
    assert re.fullmatch(r"[\w-]+", text)
    return base64.urlsafe_b64decode(text + "==")


class Jwt:
    def __init__(self, text: str):
        header, claims, signature = text.split(".")
        self.header: dict[str, Any] = json.loads(_from_base64url(header))
        self.claims: dict[str, Any] = json.loads(_from_base64url(claims))
        self._signed = f"{header}.{claims}".encode()
        self._signature = _from_base64url(signature)

    def names(self, certificate: Path) -> bool:
        der = openssl("x509", "-in", certificate, "-outform", "der")
        return _from_base64url(self.header["x5t"]) == hashlib.sha1(der).digest()

    def is_valid(self, key: Path, audience: str) -> bool:
        is_timely = self.claims["iat"] <= time.time() < self.claims["exp"] <= self.claims["iat"] + 3600
        with tempfile.NamedTemporaryFile(buffering=0) as signature:
            signature.write(self._signature)
            try:
                openssl("dgst", "-sha256", "-prverify", key, "-signature", signature.name, stdin=self._signed)
            except subprocess.CalledProcessError:
                return False
        return bool(is_timely and self.header["alg"] == "RS256" and self.claims["aud"] == audience)
