"""A folder as JSON lines, since git keeps no times and shows no differences in a SQLite file."""

import base64
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

_PRAGMAS = ["application_id", "user_version", "journal_mode"]


def pack(folder: Path) -> Iterator[dict]:
    """An entry for each file."""
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not path.name.endswith(("-wal", "-shm")):
            content = path.read_bytes()
            is_sqlite = content.startswith(b"SQLite format 3\0")
            entry = {"file": str(path.relative_to(folder)), "modified": path.stat().st_mtime_ns}
            yield entry | ({"sqlite": _dump(path)} if is_sqlite else encode(content))


def unpack(entry: dict, folder: Path) -> None:
    path = folder / entry["file"]
    path.parent.mkdir(parents=True, exist_ok=True)
    if "sqlite" in entry:
        with closing(sqlite3.connect(path)) as database:
            database.executescript(entry["sqlite"])
    else:
        path.write_bytes(decode(entry))
    os.utime(path, ns=(entry["modified"], entry["modified"]))


def encode(content: bytes) -> dict:
    if content.isascii() and b"\0" not in content:
        return {"text": content.decode()}
    return {"base64": base64.b64encode(content).decode()}


def decode(entry: dict) -> bytes:
    return entry["text"].encode() if "text" in entry else base64.b64decode(entry["base64"])


def _dump(path: Path) -> str:
    with closing(sqlite3.connect(path)) as database:
        pragmas = [f"PRAGMA {n} = {database.execute(f'PRAGMA {n}').fetchone()[0]};" for n in _PRAGMAS]
        return "\n".join([*pragmas, *database.iterdump()])
