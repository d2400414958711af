"""Compressed files and archives, as Python and Arrow write them."""

import bz2
import gzip
import io
import random
import struct
import tarfile
import zipfile
import zlib

import pyarrow
import pyarrow.parquet
import pytest

from support.environment import seeds

ROWS = 30_000
TEXT = b"n\n" + b"".join(b"%d\n" % n for n in range(ROWS))


def pieces(data):
    return [data[at : at + 50_000] for at in range(0, len(data), 50_000)]


def arrow(data, codec):
    return pyarrow.compress(data, codec, asbytes=True)


def hadoop(data, codec):
    """One frame of several blocks."""
    blocks = [arrow(piece, codec) for piece in pieces(data)]
    return struct.pack(">I", len(data)) + b"".join(struct.pack(">I", len(block)) + block for block in blocks)


def crc32c(data):
    table = list(range(256))
    for _ in range(8):
        table = [entry >> 1 ^ (0x82F63B78 if entry & 1 else 0) for entry in table]
    total = 0xFFFFFFFF
    for byte in data:
        total = table[(total ^ byte) & 0xFF] ^ total >> 8
    return total ^ 0xFFFFFFFF


def snappy_frames(data):
    packed = b"\xff\6\0\0sNaPpY"
    for number, piece in enumerate(pieces(data)):
        total = crc32c(piece)
        body = piece if number % 2 else arrow(piece, "snappy")
        masked = ((total >> 15 | total << 17) + 0xA282EAD8) & 0xFFFFFFFF
        packed += struct.pack("<II", number % 2 | (len(body) + 4) << 8, masked) + body
    return packed


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def tarred(members, mode="w"):
    """A member is bytes, or the type and the target of a link."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=mode) as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
            else:
                entry.type, entry.linkname = content
                archive.addfile(entry)
    return out.getvalue()


# For each: the option's value, the extension, whether its first bytes tell, and TEXT packed that way.
PACKINGS = {
    "bzip2": ("bzip2", "csv.bz2", True, b"".join(map(bz2.compress, pieces(TEXT)))),
    "zlib": ("deflate", "csv.deflate", False, zlib.compress(TEXT)),
    "bare deflate": ("deflate", "csv.deflate", False, zlib.compress(TEXT)[2:-4]),
    "lz4 frames": ("lz4", "csv.lz4", True, b"".join(arrow(piece, "lz4") for piece in pieces(TEXT))),
    "hadoop lz4": ("lz4", "csv.lz4", False, hadoop(TEXT, "lz4_raw")),
    "snappy frames": ("snappy", "csv.sz", True, snappy_frames(TEXT)),
    "hadoop snappy": ("snappy", "csv.snappy", False, hadoop(TEXT, "snappy")),
    "bare snappy": ("snappy", "csv.snappy", False, arrow(TEXT, "snappy")),
    "zip": ("zip", "zip", True, zipped({"a.csv": TEXT})),
    "tar": ("tar", "tar", True, tarred({"a.csv": TEXT})),
    "targzip": ("targzip", "tgz", True, tarred({"a.csv": TEXT}, "w:gz")),
    "tar in bzip2": ("tar", "tar.bz2", True, tarred({"a.csv": TEXT}, "w:bz2")),
}


def cat(inlet, *args, **options):
    return inlet("cat", "--format", "csv", *args, **options)


@pytest.mark.parametrize("packing", PACKINGS)
def test_a_packing_is_known_by_option_name_or_first_bytes(inlet, tmp_path, packing):
    option, extension, has_magic, packed = PACKINGS[packing]
    (tmp_path / "in").mkdir()
    (tmp_path / f"in/a.{extension}").write_bytes(packed)
    assert cat(inlet, "in").stdout.encode() == TEXT
    assert cat(inlet, "-", "--option", f"compression={option}", stdin=packed).stdout.encode() == TEXT
    if has_magic:
        assert cat(inlet, "-", stdin=packed).stdout.encode() == TEXT


@seeds(sample=1, full=50)
@pytest.mark.parametrize("packing", PACKINGS)
def test_a_file_cut_short_or_damaged_is_an_error(inlet, packing, seed):
    option, _, _, packed = PACKINGS[packing]
    chance = random.Random(seed)
    command = ("-", "--option", f"compression={option}")
    assert cat(inlet, *command, stdin=packed[: len(packed) // 2 + 1], status=1).stderr.startswith(
        "error: cannot"
    )
    damaged = bytearray(packed)
    damaged[chance.randrange(40)] ^= chance.randrange(1, 256)
    damaged[chance.randrange(len(packed))] ^= chance.randrange(1, 256)
    assert cat(inlet, *command, stdin=bytes(damaged), status=None).status in (0, 1)


def test_a_tar_archive_that_ends_between_members_is_cut_short(inlet):
    packed = tarred({"a.csv": b"n\n1\n", "b.csv": b"n\n2\n"})
    assert "cut short" in cat(inlet, "-", stdin=packed[:1024], status=1).stderr
    assert cat(inlet, "-", stdin=packed * 2).stdout == "n\n1\n2\n1\n2\n"


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_every_member_is_read_and_its_name_stays_data(inlet, tmp_path, pack):
    names = ["./é/東.csv", "../up.csv", f"{tmp_path}/absolute.csv", "__MACOSX/._a.csv", "notes.pdf"]
    members = {name: b"n\n%d\n" % number for number, name in enumerate(names)}
    (tmp_path / "work").mkdir()
    (tmp_path / "work/in").write_bytes(pack(members | {"z.csv.gz": gzip.compress(b"n\n9\n")}))
    result = cat(inlet, "in", cwd=tmp_path / "work")
    assert result.stdout == "n\n0\n1\n2\n9\n"
    assert "in/notes.pdf" in result.stderr
    assert not list(tmp_path.rglob("*.csv"))


def test_links_in_a_tar_archive(inlet):
    links = {"b.csv": (tarfile.LNKTYPE, "a.csv"), "c.csv": (tarfile.SYMTYPE, "other.csv")}
    result = cat(inlet, "-", stdin=tarred({"a.csv": b"n\n1\n"} | links))
    assert result.stdout == "n\n1\n1\n"
    assert "'c.csv'" in result.stderr


def test_a_bad_row_is_named_by_archive_member_and_line(inlet, tmp_path):
    (tmp_path / "in.zip").write_bytes(zipped({"a.csv": b"a,b\n1,2\n", "d/b.csv": b"a,b\n1,2\n3\n"}))
    assert "'in.zip/d/b.csv' line 3" in cat(inlet, "in.zip", status=1).stderr


def test_parquet_in_an_archive_or_named_after_its_codec(inlet, tmp_path):
    pyarrow.parquet.write_table(pyarrow.table({"n": [1]}), tmp_path / "a.parquet.snappy")
    (tmp_path / "b.zip").write_bytes(zipped({"b.parquet": (tmp_path / "a.parquet.snappy").read_bytes()}))
    assert cat(inlet, "{a,b}.*").stdout == "n\n1\n1\n"


@pytest.mark.parametrize(
    ("content", "option", "message"),
    [
        (zipped({"[Content_Types].xml": b"<a/>"}), "zip", "spreadsheet"),
        (zipped({"inner.zip": zipped({"a.csv": b"n\n1\n"})}), "zip", "inside another"),
        (zipped({}), "zip", "no file to load"),
        (TEXT, "gzip", "not compressed that way"),
        (TEXT, "zip", "cannot unpack"),
        (TEXT, "rar", "give one of none, gzip"),
    ],
    ids=["xlsx", "nested", "empty", "not gzip", "not zip", "unknown"],
)
def test_refusals(inlet, content, option, message):
    assert message in cat(inlet, "-", "--option", f"compression={option}", stdin=content, status=1).stderr


def test_a_binary_copy_unpacks_only_on_request(inlet, tmp_path):
    def copy(source, out, *options):
        inlet("copy", source, out, "--option", "format=binary", "--to-option", "format=binary", *options)
        files = [
            file for file in (tmp_path / out).rglob("*") if file.is_file() and "_inlet" not in file.parts
        ]
        return {str(file.relative_to(tmp_path / out)): file.read_bytes() for file in files}

    packed = zipped({"../../up": b"1", "d/.hidden": b"2"})
    (tmp_path / "a.zip").write_bytes(packed)
    (tmp_path / "b.txt.gz").write_bytes(gzip.compress(b"3"))
    assert copy("a.zip", "whole") == {"a.zip": packed}
    members = copy("a.zip", "members", "--option", "compression=zip")
    assert members == {"a.zip/~2E~2E/~2E~2E/up": b"1", "a.zip/d/.hidden": b"2"}
    assert copy("b.txt.gz", "plain", "--option", "compression=gzip") == {"b.txt": b"3"}


def test_a_bzip2_file_that_ends_within_its_first_bytes_is_cut_short(inlet, tmp_path):
    (tmp_path / "in.csv.bz2").write_bytes(b"BZh91AY")
    assert "cut short" in inlet("copy", "in.csv.bz2", "out", status=1).json["error"]["message"]
