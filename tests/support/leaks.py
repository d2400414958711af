"""Searching all that runs have printed, stored and sent for the secrets that a test has planted."""

import base64
import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, quote_plus

import pyarrow.parquet

# Either end survives any escaping, and shows if the other is cut off.
MARKER = "Kq7Zx9Wm/+@&=%41Vb3Nr5Ty"
WRONG = "Hd2Lp8Fs/+@&=%41Gc6Jm4Xw"
# What a user stores in the state file stays there as it was given.
USERS_TABLES = {"connections", "pipelines", "connectioncontroltable"}


def _base64_parts(plain: bytes) -> Iterator[bytes]:
    """What it becomes within any longer text."""
    for start in range(3):
        part = plain[start:]
        part = part[: len(part) // 3 * 3]
        yield base64.b64encode(part)
        yield base64.urlsafe_b64encode(part)


def forms_of(secret: str) -> set[bytes]:
    """In lower case: the secret as it is and escaped, and its long words, each also encoded."""
    texts = {secret, quote(secret, safe=""), quote_plus(secret), json.dumps(secret)[1:-1]}
    forms = set()
    for text in texts | set(re.findall(r"[\w-]{8,}", secret)):
        plain = text.encode()
        forms |= {plain, plain.hex().encode(), text.encode("utf-16-le"), *_base64_parts(plain)}
    return {form.lower() for form in forms if len(form) >= 6}


class Search:
    """Of the output of all of `inlet`'s runs, of every file in its folder, and of what is added."""

    def __init__(self, inlet):
        self.inlet = inlet
        self._forms = set().union(*map(forms_of, [MARKER, MARKER[-8:], WRONG, WRONG[-8:]]))
        self._given: set[Path] = set()
        self._added: list[tuple[str, bytes]] = []

    def plant(self, *secrets: str) -> None:
        """MARKER and WRONG need no planting."""
        for secret in secrets:
            self._forms |= forms_of(secret)

    def give(self, name: str, text: str, mode: int = 0o600) -> Path:
        """Writes a file of the user's, which may hold secrets."""
        path = self.inlet.write(name, text, mode)
        self._given.add(path)
        return path

    def add(self, place: str, content: object) -> None:
        self._added.append((place, content if isinstance(content, bytes) else str(content).encode()))

    def leaks(self) -> dict[str, str]:
        """Each place that holds a secret, with the text around it."""
        found = {}
        for place, content in [*self.inlet.outputs(), *self._files(), *self._added]:
            if (at := self._find(content)) is not None:
                found[place] = repr(content[max(at - 120, 0) : at + 80])
        return found

    def assert_nothing(self) -> None:
        __tracebackhide__ = True
        if found := self.leaks():
            raise AssertionError("\n".join(f"{place}\n    {text}" for place, text in found.items()))

    def _find(self, content: bytes) -> int | None:
        lower = content.lower()
        return min((at for form in self._forms if (at := lower.find(form)) >= 0), default=None)

    def _files(self) -> Iterator[tuple[str, bytes]]:
        state = self.inlet.state
        tables = _dump(state) if state.exists() else {}
        users = b"".join(tables.pop(name) for name in USERS_TABLES & tables.keys())
        yield from ((f"the state file's {name}", rows) for name, rows in tables.items())
        for path in set(self.inlet.folder.rglob("*")) - self._given:
            place = str(path.relative_to(self.inlet.folder))
            yield f"the name {place}", place.encode(errors="surrogateescape")
            # The state file's free pages count too, if it has nothing of the user's to show there.
            if not path.is_file() or (str(path).startswith(str(state)) and self._find(users) is not None):
                continue
            content = path.read_bytes()
            if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
                content += str(pyarrow.parquet.ParquetFile(path).read().to_pylist()).encode()
            yield place, content


def _dump(path: Path) -> dict[str, bytes]:
    with closing(sqlite3.connect(path)) as database:
        names = [name for (name,) in database.execute("select name from sqlite_schema where type = 'table'")]
        return {n.lower(): str(database.execute(f'select * from "{n}"').fetchall()).encode() for n in names}
