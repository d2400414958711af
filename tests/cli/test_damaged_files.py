"""A file that is cut short or damaged gives an error that names it, and nothing is committed."""

import random

import pytest

from fuzz import files, tables
from support.copyjob import write_files
from support.environment import seeds

# Text is cut where that shows: inside quotes and brackets.
SOUND = {
    "csv": b'a,b\n1,"' + b"x" * 100 + b'"',
    "json": f"[{files.RECORD}]".encode(),
    "parquet": files.parquet_files()["nested"],
    "orc": files.orc_files()["nested"],
    "avro": files.avro_files()["snappy"],
    **{f"csv.{name}": packed for name, packed in files.packed_files(files.CSV.encode()).items()},
}
# The bytes at either end that can be lost unnoticed: a header, and the padding of a tar archive.
KEPT = {"csv": (7, 0), "csv.tar": (1, 1024)}
TABLE_FILES = [(name, path) for name, table in tables.tables().items() for path in table]


def damaged(data: bytes, chance: random.Random) -> bytes:
    changed = bytearray(data)
    for _ in range(3):
        changed[chance.randrange(len(data))] ^= chance.randrange(1, 256)
    return bytes(changed)


def load(inlet, source: str, status: int | None) -> str | None:
    """The error's message, if the load fails."""
    result = inlet("copy", source, "out", status=status)
    if result.status == 0:
        return None
    assert result.status == 1
    assert not list(inlet.folder.glob("out/_delta_log/*.json"))
    assert result.json["error"]["kind"] != "internal"
    return result.json["error"]["message"]


@seeds(sample=1, full=30)
@pytest.mark.parametrize("extension", SOUND)
def test_a_file_that_is_cut_short_is_named(inlet, tmp_path, extension, seed):
    start, end = KEPT.get(extension, (1, 0))
    size = random.Random(seed).randrange(start, len(SOUND[extension]) - end)
    (tmp_path / f"rows.{extension}").write_bytes(SOUND[extension][:size])
    assert f"rows.{extension}" in load(inlet, f"rows.{extension}", status=1)


@seeds(sample=1, full=30)
@pytest.mark.parametrize("extension", SOUND)
def test_a_damaged_file_is_named_unless_it_is_still_sound(inlet, tmp_path, extension, seed):
    (tmp_path / f"rows.{extension}").write_bytes(damaged(SOUND[extension], random.Random(seed)))
    message = load(inlet, f"rows.{extension}", status=None)
    assert message is None or f"rows.{extension}" in message


@pytest.mark.parametrize(("name", "path"), [pair for pair in TABLE_FILES if "_last" not in pair[1]])
def test_a_file_of_a_table_that_is_cut_short_is_named(inlet, tmp_path, name, path):
    table = tables.tables()[name]
    write_files(tmp_path / "table", table | {path: table[path][:-9]})
    assert path in load(inlet, "table", status=1)


def test_a_checkpoint_with_a_malformed_action_is_named(inlet, tmp_path):
    path = "_delta_log/_sidecars/s.parquet"
    write_files(
        tmp_path / "table", tables.tables()["sidecar"] | {path: files.parquet({"add": [{"path": 7}]})}
    )
    assert path in load(inlet, "table", status=1)
