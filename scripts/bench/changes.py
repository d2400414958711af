"""Change capture from lineitem in PostgreSQL: a backlog, and a steady flow."""

import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from deltalake import DeltaTable, QueryBuilder

from bench import checksum
from bench.arrivals import CommitReader
from bench.data import Data, fill_table, progress
from bench.environments import SCRIPTS
from bench.measure import Sample, measure
from bench.tables import Table, connect_duckdb
from bench.tools import EXECUTABLE, LINEITEM_KEYS, CannotRun, Command, Job, Tool, installed
from servers.loopback import HOST
from servers.postgres import SUPERUSER

_KEYS = ", ".join(LINEITEM_KEYS)
_CHANGES_PER_STEP = 100
_STEPS_PER_SECOND = 50
_NEW_KEYS = 10**9
# The peers' slot and publication. A slot's copy under `_SAVED` and its name lets a backlog be read again.
_PEERS = "peers"
_SAVED = "saved_"

# A step is one transaction of 40 updates, 20 deletes and 40 inserts, whose l_suppkey is the step's number.
_STEP = f"""
    create function step(number int) returns void language sql
    set enable_hashjoin = off set enable_mergejoin = off set enable_seqscan = off as $$
      update lineitem set l_comment = l_comment || ' (changed)', l_quantity = l_quantity + 1
      where ({_KEYS}) in (select {_KEYS} from picked where n between 100 * number and 100 * number + 39);
      delete from lineitem
      where ({_KEYS}) in (select {_KEYS} from picked where n between 100 * number + 40 and 100 * number + 59);
      insert into lineitem select {{columns}} from lineitem join picked using ({_KEYS})
      where n between 100 * number + 60 and 100 * number + 99
    $$"""


def _inlet(*options: str) -> Tool:
    def commands(job: Job) -> list[Command]:
        return [[EXECUTABLE, "copy", job.source, job.output, "--table", job.table.name, "--cdc", *options]]

    return Tool("inlet", "inlet", "Delta", commands)


def _recvlogical(job: Job) -> list[Command]:
    server = job.data.logical_server
    with server.connect() as connection:
        [(end,)] = connection.execute("select pg_current_wal_flush_lsn()")
    command: Command = [server.programs / "pg_recvlogical", "-d", job.source, "--slot", _PEERS, "--start"]
    command += ["--endpos", end, "--no-loop", "--fsync-interval=0", "--file=/dev/null"]
    return [[*command, "-oproto_version=1", "-obinary=true", f"-opublication_names={_PEERS}"]]


def _debezium(job: Job) -> list[Command]:
    folder = installed("debezium")
    settings = {
        "database.hostname": HOST,
        "database.port": job.data.logical_server.port,
        "database.user": SUPERUSER,
        "database.dbname": job.database,
        "slot.name": _PEERS,
        "publication.name": _PEERS,
    }
    count = _backlog_steps(job.data, job.table, job.scale) * _CHANGES_PER_STEP
    command: Command = ["java", "-cp", f"{folder}:{folder}/*", "WithDebezium", str(count)]
    return [[*command, *(f"{name}={value}" for name, value in settings.items())]]


_DEBEZIUM_VERSION = ElementTree.parse(SCRIPTS / "requirements/debezium-jars.xml").findtext(
    ".//{*}debezium.version"
)

INLET = _inlet()
INLET_WITH_VECTORS = _inlet("--to-option=delta.enableDeletionVectors=true")
RECVLOGICAL = Tool("pg_recvlogical", "pg_recvlogical", None, _recvlogical)
DEBEZIUM = Tool("debezium", f"Debezium {_DEBEZIUM_VERSION}", None, _debezium, "debezium")


def backlog(data: Data, table: Table, scale: float) -> str:
    """The URL of a table that inlet has loaded, and in which each row has since been changed or copied."""
    steps = _backlog_steps(data, table, scale)
    url = _create(data, table, scale, steps)
    loaded = Job(data, table, scale, url, _loaded_folder(data), "snappy", None)
    shutil.rmtree(loaded.folder, ignore_errors=True)
    loaded.folder.mkdir()
    if EXECUTABLE.exists():
        measure(INLET.commands(loaded), loaded, memory=False, sync=False)
    progress(f"making {steps * _CHANGES_PER_STEP:,} changes")
    with data.logical_server.connect() as connection:
        connection.execute(f"create publication {_PEERS} for table {table.name}")
        connection.execute("select pg_create_logical_replication_slot(%s, 'pgoutput')", [_PEERS])
        save = (
            "select pg_copy_logical_replication_slot(slot_name, (%s || slot_name)::name)"
            " from pg_replication_slots"
        )
        connection.execute(save, [_SAVED])
        connection.execute("set synchronous_commit = off")
        for step in range(steps):
            connection.execute("select step(%s)", [step])
        connection.execute("checkpoint")
    return url


def rewind(job: Job, tool: Tool) -> None:
    """Puts the slots, and inlet's table, back before the backlog."""
    with job.data.logical_server.connect() as connection:
        while connection.execute("select from pg_replication_slots where active").fetchall():
            time.sleep(0.05)
        slots = "select slot_name from pg_replication_slots where not starts_with(slot_name, %s)"
        for (slot,) in connection.execute(slots, [_SAVED]).fetchall():
            connection.execute("select pg_drop_replication_slot(%s)", [slot])
            connection.execute("select pg_copy_logical_replication_slot(%s, %s)", [_SAVED + slot, slot])
    if tool.writes:
        shutil.copytree(replace(job, folder=_loaded_folder(job.data)).output, job.output)


def flow(data: Data, table: Table, scale: float) -> str:
    """The URL of a table that is ready for a minute's changes at scale 1."""
    return _create(data, table, scale, _flow_steps(scale))


def measure_delays(tool: Tool, job: Job) -> list[Sample]:
    """Loads the table, then changes it during a continuous load. Gives a sample for each transaction but the
    first, which shows that the load has started."""
    job.folder.mkdir()
    [command] = tool.commands(job)
    measure([command], job, memory=False, sync=True)
    query = f"select distinct l_suppkey from read_parquet(?) where l_orderkey >= {_NEW_KEYS}"
    reader = CommitReader(job.output, query)
    steps = _flow_steps(job.scale)
    with (
        subprocess.Popen([*command, "--continuous"], env=job.variables, stdout=subprocess.DEVNULL) as load,
        ThreadPoolExecutor(1) as writer,
    ):
        try:
            _write_steadily(job, range(1))
            reader.follow(lambda: 0 in reader.read_at)
            written = writer.submit(_write_steadily, job, range(1, steps))
            while not written.done():
                reader.pause(0.1)
            committed_at = written.result()
            reader.follow(lambda: len(reader.read_at) == steps)
        finally:
            load.terminate()
    return [Sample(reader.read_at[step] - moment, None) for step, moment in committed_at.items()]


def equals_source(job: Job) -> bool:
    """Reads the result with delta-rs, which applies deletion vectors."""
    csv = job.data.logical_server.folder / "rows.csv"
    with job.data.logical_server.connect() as connection:
        connection.execute(f"copy {job.table.name} to '{csv}' (format csv, header)")
    wanted = checksum.of_source(job.table, csv)
    csv.unlink()
    with connect_duckdb() as reader:
        reader.register(
            "loaded", QueryBuilder().register("t", DeltaTable(job.output)).execute("select * from t")
        )
        return reader.execute(checksum.query(job.table, "loaded")).fetchall() == [wanted]


def _backlog_steps(data: Data, table: Table, scale: float) -> int:
    return data.checksum(table, scale).rows // _CHANGES_PER_STEP


def _flow_steps(scale: float) -> int:
    return max(3, round(60 * _STEPS_PER_SECOND * scale))


def _loaded_folder(data: Data) -> Path:
    return data.logical_server.folder / "loaded"


def _create(data: Data, table: Table, scale: float, steps: int) -> str:
    """Makes the table afresh, and picks rows from all over it for so many steps."""
    server = data.logical_server
    with server.connect() as connection:
        connection.execute("select pg_drop_replication_slot(slot_name) from pg_replication_slots")
        for (publication,) in connection.execute("select pubname from pg_publication").fetchall():
            connection.execute(f"drop publication {publication}")
        connection.execute("drop function if exists step; drop table if exists picked")
        fill_table(connection, table, data.csv(table, scale))
        connection.execute(f"alter table {table.name} add primary key ({_KEYS})")
        connection.execute(f"""
            create table picked as select row_number() over () - 1 as n, * from (
              select {_KEYS} from {table.name} order by hashint8(8 * l_orderkey + l_linenumber)
              limit {steps * _CHANGES_PER_STEP}) as shuffled;
            create index on picked (n)""")
        changed = {"l_orderkey": f"l_orderkey + {_NEW_KEYS}", "l_suppkey": "number"}
        connection.execute(_STEP.format(columns=", ".join(changed.get(name, name) for name in table.columns)))
        connection.execute("vacuum (freeze, analyze)")
        connection.execute("checkpoint")
    return f"postgres://{SUPERUSER}@{HOST}:{server.port}/postgres"


def _write_steadily(job: Job, steps: range) -> dict[int, float]:
    """Gives the time of each step's commit."""
    committed_at = {}
    with job.data.logical_server.connect() as connection:
        start = time.perf_counter()
        for count, step in enumerate(steps):
            time.sleep(max(0, start + count / _STEPS_PER_SECOND - time.perf_counter()))
            connection.execute("select step(%s)", [step])
            committed_at[step] = time.perf_counter()
    if time.perf_counter() - start > 1.05 * len(steps) / _STEPS_PER_SECOND + 1:
        raise CannotRun("the server could not make the changes fast enough")
    return committed_at
