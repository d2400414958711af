"""One client's conversation: PRELOGIN, LOGIN7, and then its requests."""

import struct
from collections.abc import Callable, Iterator
from contextlib import closing

from servers.sqlserver import replies, wire
from servers.sqlserver.codec import Reader, collation_bytes, name, number, read_type, read_value
from servers.sqlserver.datatypes import Type, Value, decode_text
from servers.sqlserver.dml import load_bulk
from servers.sqlserver.errors import Attention, SqlError, unknown
from servers.sqlserver.instance import Instance
from servers.sqlserver.replies import ACKNOWLEDGED, DONE, DONE_IN_PROC, DONE_PROC, FAILED, MORE, Outcome, done
from servers.sqlserver.session import Session
from servers.sqlserver.statements import run_batch

_LOGIN_ONLY, _ENCRYPTED, _UNSUPPORTED = 0, 1, 2
_TDS_7_4 = 0x74000004
_VERSION = bytes([16, 0, 0x10, 0])
_SP_EXECUTESQL = 10
_BEGIN, _COMMIT, _ROLLBACK = 5, 7, 8


def converse(instance: Instance, link: wire.Wire) -> None:
    encryption = _prelogin(instance, link)
    kind, login = link.receive()
    if encryption == _LOGIN_ONLY:
        link.end_tls()
    try:
        if kind != wire.LOGIN:
            raise unknown("a login of another protocol")
        session = _log_in(instance, link, login)
    except SqlError as error:
        link.send(wire.REPLY, replies.failure(error) + done(DONE, FAILED))
        return
    with closing(session):
        while True:
            link.send(wire.REPLY, _answer(session, *link.receive()))


def _prelogin(instance: Instance, link: wire.Wire) -> int:
    _, message = link.receive()
    offsets = {}
    for at in range(0, len(message), 5):
        if message[at] == 0xFF:
            break
        offsets[message[at]] = int.from_bytes(message[at + 1 : at + 3])
    encryption = message[offsets[1]] if instance.tls else _UNSUPPORTED
    options = [_VERSION + bytes(2), bytes([encryption]), b"\0", b"", b"\0"]
    head, start = b"", 5 * len(options) + 1
    for token, option in enumerate(options):
        head += struct.pack(">BHH", token, start, len(option))
        start += len(option)
    link.send(wire.REPLY, head + b"\xff" + b"".join(options))
    if instance.tls and encryption != _UNSUPPORTED:
        link.start_tls(instance.tls)
    return encryption


def _log_in(instance: Instance, link: wire.Wire, login: bytes) -> Session:
    def part(place: int) -> bytes:
        offset, length = struct.unpack_from("<HH", login, 36 + 4 * place)
        return login[offset : offset + 2 * length]

    version, packet_bytes = struct.unpack_from("<II", login, 4)
    if version != _TDS_7_4:
        raise unknown(f"the TDS version {version:#x}")
    password = bytes((byte ^ 0xA5) >> 4 | ((byte ^ 0xA5) & 15) << 4 for byte in part(2))
    user, secret, server_name, database = (
        text.decode("utf-16-le") for text in (part(1), password, part(4), part(8))
    )
    session = Session(instance, instance.admit(user, secret, database or "master"), user, link.is_interrupted)
    instance.logins.append(
        {"server": server_name, "encrypted": link.is_encrypted, "read_only": bool(login[26] & 0x20)}
    )
    # Only the login of an ODBC or OLE DB client brings the usual settings.
    if not login[25] & 2:
        session.text_size = 4096
    else:
        session.switches.add("ansi_null_dflt_on")
    packet_bytes = min(max(packet_bytes or 4096, 512), 16_384)
    accepted = b"\1" + _TDS_7_4.to_bytes(4) + name("Microsoft SQL Server") + _VERSION
    tokens = [
        replies.change(1, session.database.name),
        replies.sized(0xE3, b"\7\5" + collation_bytes(None) + b"\0"),
        replies.sized(0xAD, accepted),
        replies.change(4, str(packet_bytes)),
    ]
    link.send(wire.REPLY, b"".join(tokens) + done(DONE, 0))
    link.packet_bytes = packet_bytes
    return session


def _answer(session: Session, kind: int, message: bytes) -> bytes:
    if kind == wire.ATTENTION:
        session.bulk = None
        return done(DONE, ACKNOWLEDGED)
    reader = Reader(message)
    if kind in (wire.BATCH, wire.RPC, wire.TRANSACTION):
        reader.take(reader.number(4) - 4)
    if kind == wire.TRANSACTION:
        return _manage_transaction(session, reader)
    requests = {wire.BATCH: _batch, wire.RPC: _call, wire.BULK: _bulk}
    return _reply(session, lambda: requests.get(kind, _refuse)(session, reader), kind == wire.RPC)


def _manage_transaction(session: Session, reader: Reader) -> bytes:
    """MS-TDS 2.2.6.9. A commit or a rollback may begin the next transaction."""
    request = reader.number(2)
    descriptor, tokens = b"\x08" + number(1, 8), b""
    if request not in (_BEGIN, _COMMIT, _ROLLBACK):
        return replies.failure(unknown("this request to the transaction manager")) + done(DONE, FAILED)
    begins = request == _BEGIN
    if not begins:
        reader.name()
        begins = bool(reader.number(1) & 1)
        session.end(commits=request == _COMMIT)
        tokens += replies.sized(0xE3, bytes([9 if request == _COMMIT else 10, 0]) + descriptor)
    if begins:
        session.depth += 1
        tokens += replies.sized(0xE3, b"\x08" + descriptor + b"\0")
    return tokens + done(DONE, 0)


def _reply(session: Session, request: Callable[[], Iterator[Outcome]], is_call: bool) -> bytes:
    parts: list[bytes] = []
    count, status = None, 0
    try:
        for outcome in request():
            rows = replies.result(outcome, session.text_size) if outcome.headings else b""
            notice = replies.failure(outcome.notice) if outcome.notice else b""
            count = outcome.count
            parts += [rows + notice, done(DONE_IN_PROC if is_call else DONE, MORE, count)]
    except SqlError as error:
        session.fail()
        parts += [replies.failure(error), b""]
        count, status = None, FAILED
    except Attention:
        session.fail()
        return done(DONE, FAILED)
    if is_call:
        return b"".join(parts) + b"\x79" + number(0, 4) + done(DONE_PROC, status)
    return b"".join(parts[:-1]) + done(DONE, status, count)


def _refuse(session: Session, reader: Reader) -> Iterator[Outcome]:
    raise unknown("this kind of request")


def _batch(session: Session, reader: Reader) -> Iterator[Outcome]:
    return run_batch(session, decode_text(reader.data[reader.at :], "utf-16-le"), {})


def _call(session: Session, reader: Reader) -> Iterator[Outcome]:
    length = reader.number(2)
    procedure = reader.number(2) if length == 0xFFFF else reader.take(2 * length).decode("utf-16-le")
    if procedure not in (_SP_EXECUTESQL, "sp_executesql"):
        raise SqlError(2812, f"Could not find stored procedure '{procedure}'.")
    reader.take(2)
    arguments: list[tuple[str, Type, Value]] = []
    while reader.has_more():
        label = reader.name()
        reader.take(1)
        kind, count_size = read_type(reader)
        arguments.append((label.lower(), kind, read_value(reader, kind, count_size)))
    return run_batch(
        session, str(arguments[0][2]), {label: (kind, value) for label, kind, value in arguments[2:]}
    )


def _bulk(session: Session, reader: Reader) -> Iterator[Outcome]:
    if reader.number(1) != 0x81:
        raise SqlError(
            4804, "While reading current row from host, a premature end-of-message was encountered."
        )
    types = []
    for _ in range(reader.number(2)):
        reader.take(6)
        types.append(read_type(reader))
        reader.name()
    rows = []
    while reader.has_more() and reader.number(1) == 0xD1:
        rows.append(tuple(read_value(reader, kind, count_size) for kind, count_size in types))
    yield Outcome(count=load_bulk(session, [kind for kind, _ in types], rows))
