"""Buckets for tests: on MinIO and Azurite, on doubles, or in a real account.

INLET_TEST_S3, INLET_TEST_AZURE and INLET_TEST_GCS put a real bucket in the place of MinIO, Azurite and
Google's double; see inlet-stores(7).
"""

import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow
import pytest
from deltalake import DeltaTable, QueryBuilder

from servers.stores.buckets import AzureContainer, Bucket, GoogleBucket, S3Bucket
from servers.stores.proxy import Proxy
from support.accounts import Account, allow_hosts, real_account
from support.rows import delta_rs_rows, plain_rows


def refuse_default_credentials() -> None:
    """Without options, delta-rs asks a metadata service for a token, and no variable stops that."""
    open_table = DeltaTable.__init__

    def open_with_options(self, table_uri, version=None, storage_options=None, *more, **named):
        is_local = urlsplit(str(table_uri)).scheme in ("", "file")
        assert is_local or storage_options, f"{table_uri} needs storage_options"
        open_table(self, table_uri, version, storage_options, *more, **named)

    DeltaTable.__init__ = open_with_options


def real_bucket(variable: str) -> Bucket | None:
    """A new folder in the bucket that the variable names, if it is set."""
    account = real_account(variable)
    return new_folder(account) if account else None


def new_folder(given: Account) -> Bucket:
    prefix = f"inlet-test-{uuid.uuid4()}/"
    if given.scheme == "s3":
        endpoint = given.endpoint("endpoint", f"https://s3.{given['region']}.amazonaws.com")
        keys = given["access_key_id"], given["secret_access_key"]
        return S3Bucket(endpoint, given.name, *keys, prefix, given["region"])
    if given.scheme == "gs":
        endpoint = given.endpoint("endpoint", "https://storage.googleapis.com")
        return GoogleBucket(endpoint, given.name, given["hmac_key_id"], given["hmac_secret"], prefix)
    endpoint = given.endpoint("endpoint", f"https://{given['account']}.blob.core.windows.net")
    return AzureContainer(endpoint, given.name, given["account"], given["account_key"], prefix)


def connect(inlet, bucket: Bucket) -> Bucket:
    """Lets every later run reach `bucket.url()`."""
    inlet.env |= bucket.variables
    if bucket.prefix:
        allow_hosts(inlet, bucket.endpoint)
    return bucket


@contextmanager
def behind_proxy(inlet, bucket: Bucket):
    """A proxy that every later run goes through. The bucket's own methods go past it."""
    if bucket.prefix:
        pytest.skip("the proxy is for servers of the tests' own")
    with Proxy(urlsplit(bucket.endpoint).port) as proxy:
        connect(inlet, bucket.at_port(proxy.port))
        yield proxy


def table_rows(bucket: Bucket, table: str) -> list[dict]:
    """As delta-rs reads them: from the store itself where it can, and else from a copy."""
    if options := bucket.delta_options:
        builder = QueryBuilder().register("t", DeltaTable(bucket.url(table), storage_options=options))
        return plain_rows(pyarrow.table(builder.execute("select * from t")))
    with tempfile.TemporaryDirectory() as folder:
        return delta_rs_rows(bucket.download(table, Path(folder)))


def table_ids(bucket: Bucket, table: str) -> list[int]:
    return sorted(row["id"] for row in table_rows(bucket, table))
