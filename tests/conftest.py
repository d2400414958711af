"""Fixtures for the tests of the executable. Run the tests with scripts/pytest."""

import itertools
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from servers import mysql as mysql_servers
from servers.loopback import make_certificate
from servers.moto import Moto
from servers.postgres import Server, find_programs
from servers.salesforce.server import Server as SalesforceDouble
from servers.sqlserver.server import Server as SqlServerDouble
from servers.stores.adls import AdlsDouble
from servers.stores.emulators import Azurite, Minio
from servers.stores.google import GoogleDouble
from support.accounts import real_account
from support.buckets import behind_proxy, connect, real_bucket, refuse_default_credentials
from support.environment import EXECUTABLE, SAMPLES, leave_the_clouds, unavailable
from support.mysql import SETTINGS as MYSQL_SETTINGS
from support.mysql import MysqlDatabase
from support.postgres import SETTINGS, Database
from support.queue_accounts import AzureInAccount, GoogleInAccount, SqsInAccount
from support.queues import AzureLanding, GoogleLanding, SqsLanding
from support.runner import Inlet
from support.salesforce import connect_to_new_org
from support.sources import SqliteFile
from support.spark import start_session
from support.sqlserver import REAL_URL, SqlServerDatabase

_database_numbers = itertools.count(1)


def pytest_configure():
    leave_the_clouds()
    refuse_default_credentials()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for name in {"postgres", "spark"}.intersection(item.fixturenames):
            item.add_marker(name)


@pytest.fixture
def inlet(tmp_path):
    """Runs the executable in `tmp_path`; see support.runner.Inlet."""
    if not EXECUTABLE.exists():
        pytest.fail(f"{EXECUTABLE} does not exist; run make", pytrace=False)
    with closing(Inlet(tmp_path)) as runner:
        yield runner


@pytest.fixture(scope="session")
def postgres_server():
    if find_programs() is None:
        unavailable("PostgreSQL (scripts/setup postgres)")
    # Not under pytest's own folder, which the server's user may not enter.
    with (
        tempfile.TemporaryDirectory(prefix="inlet-postgres-") as folder,
        Server(Path(folder), SETTINGS, tls=True) as server,
    ):
        yield server


@pytest.fixture
def postgres(postgres_server):
    """An empty database on a real server; see support.postgres.Database."""
    with ExitStack() as cleanup:
        yield Database.create(postgres_server, f"test{next(_database_numbers)}", cleanup)


def _serve_mysql(program):
    with (
        tempfile.TemporaryDirectory(prefix="inlet-mysql-") as folder,
        mysql_servers.Server(program, Path(folder), MYSQL_SETTINGS, tls=True) as server,
    ):
        yield server


@pytest.fixture(scope="session")
def mariadb_server():
    yield from _serve_mysql(mysql_servers.find_mariadb() or unavailable("MariaDB (scripts/setup mariadb)"))


@pytest.fixture(scope="session")
def mysql_server():
    yield from _serve_mysql(mysql_servers.find_mysql() or unavailable("MySQL (scripts/setup-tool mysql)"))


@pytest.fixture
def mariadb(mariadb_server):
    """An empty database on a real MariaDB server; see support.mysql.MysqlDatabase."""
    with ExitStack() as cleanup:
        yield MysqlDatabase.create(mariadb_server, f"test{next(_database_numbers)}", cleanup)


@pytest.fixture
def mysql(mysql_server):
    """The same on a real MySQL server."""
    with ExitStack() as cleanup:
        yield MysqlDatabase.create(mysql_server, f"test{next(_database_numbers)}", cleanup)


@pytest.fixture(params=["mariadb", "mysql"])
def any_mysql(request):
    """MariaDB and MySQL in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def sqlserver_master(tmp_path_factory):
    if REAL_URL:
        yield SqlServerDatabase.at(REAL_URL)
        return
    with SqlServerDouble(tmp_path_factory.mktemp("sqlserver")) as server:
        yield SqlServerDatabase.on_double(server)


@pytest.fixture
def sqlserver(sqlserver_master):
    """An empty database on SQL Server's double, or on a real one; see support.sqlserver."""
    with ExitStack() as cleanup:
        yield sqlserver_master.create(cleanup)


def _serve_emulator(kind, setup, tmp_path_factory):
    if not kind.program.exists():
        unavailable(f"{kind.__name__} ({setup})")
    with kind(tmp_path_factory.mktemp(kind.__name__)) as server:
        yield server


@pytest.fixture(scope="session")
def minio_server(tmp_path_factory):
    yield from _serve_emulator(Minio, "scripts/setup-tool minio", tmp_path_factory)


@pytest.fixture(scope="session")
def azurite_server(tmp_path_factory):
    yield from _serve_emulator(Azurite, "scripts/setup-tool azurite", tmp_path_factory)


def _fresh_bucket(request, inlet, variable, server):
    name = f"test{next(_database_numbers)}"
    bucket = real_bucket(variable) or request.getfixturevalue(server).create_bucket(name)
    yield connect(inlet, bucket)
    if bucket.prefix:
        bucket.clear()


def _double_bucket(inlet, double):
    with double:
        yield connect(inlet, double.bucket)
    assert not double.complaints


@pytest.fixture
def s3(request, inlet):
    """An empty bucket on MinIO, which `inlet` can reach; see servers.stores.buckets.Bucket."""
    yield from _fresh_bucket(request, inlet, "INLET_TEST_S3", "minio_server")


@pytest.fixture
def azure(request, inlet):
    """The same on Azurite."""
    yield from _fresh_bucket(request, inlet, "INLET_TEST_AZURE", "azurite_server")


@pytest.fixture
def gcs(request, inlet):
    """The same on a double of Google Cloud Storage."""
    if real_bucket("INLET_TEST_GCS"):
        yield from _fresh_bucket(request, inlet, "INLET_TEST_GCS", None)
    else:
        yield from _double_bucket(inlet, GoogleDouble())


@pytest.fixture
def adls(inlet):
    """The same on a double of ADLS Gen2."""
    yield from _double_bucket(inlet, AdlsDouble())


@pytest.fixture(params=["s3", "azure", "gcs", "adls"])
def bucket(request):
    """Each of those in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def proxy(inlet, bucket):
    """Stands between `inlet` and `bucket`; see servers.stores.proxy."""
    with behind_proxy(inlet, bucket) as server:
        yield server


@pytest.fixture(scope="session")
def moto_server(tmp_path_factory):
    yield from _serve_emulator(Moto, "scripts/venv moto", tmp_path_factory)


def _landing(request, variable, in_account, emulated, *servers):
    inlet = request.getfixturevalue("inlet")
    with ExitStack() as cleanup:
        if account := real_account(variable):
            yield in_account(inlet, cleanup, account)
        else:
            yield emulated(inlet, cleanup, *map(request.getfixturevalue, servers))


@pytest.fixture
def sqs(request):
    """A bucket and a queue on moto, or in a real account; see support.queues.Landing."""
    yield from _landing(request, "INLET_TEST_SQS", SqsInAccount, SqsLanding, "moto_server")


@pytest.fixture
def azure_queue(request):
    """The same on Azurite, with a double of Event Grid."""
    yield from _landing(request, "INLET_TEST_AZURE_QUEUE", AzureInAccount, AzureLanding, "azurite_server")


@pytest.fixture
def pubsub(request):
    """The same on doubles of Cloud Storage and Pub/Sub."""
    yield from _landing(request, "INLET_TEST_PUBSUB", GoogleInAccount, GoogleLanding)


@pytest.fixture(params=["sqs", "azure_queue", "pubsub"])
def landing(request):
    """Each of those in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def salesforce_server(tmp_path_factory):
    with closing(SalesforceDouble(*make_certificate(tmp_path_factory.mktemp("salesforce")))) as server:
        yield server


@pytest.fixture
def salesforce(salesforce_server, inlet):
    """Salesforce's double as the connection `sf`, with an empty Account; see support.salesforce."""
    return connect_to_new_org(salesforce_server, inlet)


@pytest.fixture
def shop(tmp_path):
    """An empty SQLite database named shop."""
    return SqliteFile(tmp_path / "shop.db")


@pytest.fixture(params=["shop", "postgres"], ids=["sqlite", "postgres"])
def database(request):
    """Each kind of database in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """A local SparkSession with Delta, started by the first test that asks; see support.rows.spark_rows."""
    session = start_session(tmp_path_factory.mktemp("spark"))
    yield session
    session.stop()


@pytest.fixture(scope="session")
def samples():
    """The folder of public sample files, which holds data/ and definitions/. Copy one before changing it."""
    if not SAMPLES.is_dir():
        unavailable(f"the samples folder {SAMPLES} (INLET_SAMPLES)")
    return SAMPLES
