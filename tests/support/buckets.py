"""Buckets for tests: on MinIO and Azurite, on doubles, or in a real account.

INLET_TEST_S3, INLET_TEST_AZURE and INLET_TEST_GCS put a real bucket in the place of MinIO, Azurite and
Google's double; see inlet-stores(7).
"""

import os
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pyarrow
import pytest
from deltalake import DeltaTable, QueryBuilder

from servers.stores.buckets import AzureContainer, Bucket, GoogleBucket, S3Bucket
from servers.stores.proxy import Proxy
from support.environment import NO_CLOUD
from support.rows import delta_rs_rows, plain_rows


def real_bucket(variable: str) -> Bucket | None:
    """A new folder in the bucket that the variable names, if it is set."""
    if not os.environ.get(variable):
        return None
    url = urlsplit(os.environ[variable])
    given = dict(parse_qsl(url.query.replace("+", "%2B")))
    prefix = f"inlet-test-{uuid.uuid4()}/"
    if url.scheme == "s3":
        endpoint = given.get("endpoint", f"https://s3.{given['region']}.amazonaws.com")
        keys = given["access_key_id"], given["secret_access_key"]
        return S3Bucket(endpoint, url.netloc, *keys, prefix, given["region"])
    if url.scheme == "gs":
        endpoint = given.get("endpoint", "https://storage.googleapis.com")
        return GoogleBucket(endpoint, url.netloc, given["hmac_key_id"], given["hmac_secret"], prefix)
    endpoint = given.get("endpoint", f"https://{given['account']}.blob.core.windows.net")
    return AzureContainer(endpoint, url.netloc, given["account"], given["account_key"], prefix)


def connect(inlet, bucket: Bucket) -> Bucket:
    """Lets every later run reach `bucket.url()`."""
    inlet.env |= bucket.variables
    if bucket.prefix:
        inlet.env["INLET_CLOUD_HOSTS"] = (
            f"{NO_CLOUD['INLET_CLOUD_HOSTS']},{urlsplit(bucket.endpoint).hostname}"
        )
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
