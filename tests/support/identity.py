"""Signing in to the clouds' doubles, whose stores answer with the name of whoever reads them."""

from contextlib import closing
from urllib.parse import quote, urlencode

from servers.identity.double import OBJECT, Double
from support.runner import wait_until


class Store:
    """The folder `root` on `double`, reached by `inlet` with the variables `env`.

    A real store has no double, and its `endpoint` among the settings.
    """

    def __init__(self, inlet, double: Double | None, root: str, **settings):
        self.inlet = inlet
        self.double = double
        self.root = root
        self.settings = ({"endpoint": double.url} if double else {}) | settings
        self.env = inlet.env

    def url(self, path: str = OBJECT, **settings) -> str:
        return f"{self.root}/{path}?{urlencode(self.settings | settings, quote_via=quote)}"

    def reader(self, **settings) -> str:
        """Who a run with these settings is, to the store."""
        __tracebackhide__ = True
        return self.inlet("cat", self.url(**settings)).json["who"]

    def refusal(self, **settings) -> str:
        __tracebackhide__ = True
        result = self.inlet("cat", self.url(**settings), status=1)
        assert not self.double or not any(token in result.stderr for token in self.double.grants)
        return result.stderr

    def write(self, name: str, text: str, mode: int = 0o600) -> str:
        """Makes a file under the run's folder, and gives its path."""
        return str(self.inlet.write(name, text, mode))

    def install(self, program: str, script: str) -> None:
        """Puts a shell script first on the runs' PATH."""
        self.write(f"bin/{program}", f"#!/bin/sh\n{script}\n", 0o700)
        self.env["PATH"] = f"{self.inlet.folder}/bin:{self.env['PATH']}"

    def outlasts_its_tokens(self, *, lifetime: int, **settings) -> None:
        """A long run goes on to a new token: before a short one expires, or after a long one is revoked."""
        self.double.lifetime = lifetime
        arguments = [
            self.url("", **settings),
            "table",
            "--option",
            "cloudFiles.format=csv",
            "--trigger",
            "0.1s",
        ]
        with closing(self.inlet.start("autoload", *arguments)) as run:
            wait_until(lambda: any((self.inlet.folder / "table/_delta_log").glob("*.json")))
            used = self.double.used_tokens()
            if lifetime > 60:
                self.double.revoke()
            wait_until(lambda: self.double.used_tokens() > used)
            result = run.kill()
        assert result.stderr == ""
        assert "failed" not in result.stdout
