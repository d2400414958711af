"""How locations, connections, mounts, the lake and definitions lead to stores."""

import json
from contextlib import closing
from urllib.parse import quote, urlencode

import pytest

from servers.loopback import make_certificate
from servers.stores.adls import AdlsDouble
from support.buckets import behind_proxy, table_ids
from support.control_sql import ControlRows
from support.copyjob import LAKEHOUSE_ID, SOURCE_ID, activity, copy_job, save
from support.sources import SqliteFile
from support.web import WebServer

WORKSPACE = "0c0ffee0-0000-4000-8000-00000000000c"


def forget(inlet, bucket):
    """From now on only a location's own settings lead there."""
    inlet.env = {name: value for name, value in inlet.env.items() if name not in bucket.variables}


def query(bucket, **more) -> str:
    return urlencode(bucket.settings | more, quote_via=quote)


@pytest.fixture
def orders(shop):
    shop.execute("create table orders (id integer primary key); insert into orders values (1), (2)")
    return shop


def test_a_connection_keeps_its_settings_behind_every_path(inlet, s3, orders):
    forget(inlet, s3)
    inlet("connections", "add", "lake", s3.full_url("home"))
    results = [
        inlet("copy", orders.url, "@lake/shop/"),
        inlet("copy", orders.url, s3.full_url("direct/")),
        inlet("copy", s3.full_url("direct/orders"), "@lake/again/"),
        inlet("connections", "test", "lake"),
        inlet("connections", "list"),
        inlet("runs", "list"),
    ]
    assert results[0].json["destination"] == s3.url("home/shop/orders")
    for table in ("home/shop/orders", "direct/orders", "home/again/orders"):
        assert table_ids(s3, table) == [1, 2]
    shown = "".join(result.stdout + result.stderr for result in results)
    assert s3.secret not in shown
    assert quote(s3.secret, safe="") not in shown
    assert "must not" in inlet("copy", orders.url, s3.full_url("x/"), "--plan", status=2).stderr


@pytest.mark.parametrize("mark", ["", "?"])
def test_a_reference_may_stand_for_whole_settings(inlet, s3, orders, mark):
    forget(inlet, s3)
    inlet.env |= {"ALL": mark + query(s3), "FOLDER": "a b", "WORD": "hush-hush"}
    inlet("connections", "add", "lake", s3.url("${env:FOLDER}") + "?${env:ALL}")
    assert inlet("copy", orders.url, "@lake/shop/").json["destination"] == s3.url("${env:FOLDER}/shop/orders")
    assert table_ids(s3, "a b/shop/orders") == [1, 2]
    assert len(inlet("cat", s3.url("a b/shop/orders?requester_pays=false&${env:ALL}")).lines) == 2
    refusal = inlet("copy", orders.url, s3.url("t?${env:WORD}"), status=1)
    assert "holds no settings" in refusal.stderr
    listed = inlet("connections", "add", "mixed", s3.url("?${env:ALL}&secret_access_key=hush"))
    assert "hush" not in refusal.stdout + refusal.stderr + listed.stdout


def test_a_template_fills_a_path_without_escapes(inlet, s3, orders, tmp_path):
    rows = ControlRows(SqliteFile(tmp_path / "control.db"))
    inlet("connections", "add", "sink", s3.url("{Region}"))
    rows.add_connection("sink", Region="Côte d'Or/1")
    rows.add("orders", "orders", SinkConnectionSettingsName="sink")
    inlet("run", *rows.options, "--source", orders.url)
    keys = s3.keys()
    assert {key.split("/")[0] for key in keys} == {"Côte d'Or~2F1"}


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("copy a.csv s3:/bucket/t{}", "write s3://"),
        ("copy a.csv abfss:container/t", "write abfss://"),
        ("copy a.csv sqlite:s3://bucket/a.db{}", "a SQLite database cannot be in an object store"),
        ("runs list --state s3://bucket/state.db{}", "the state file cannot be"),
        ("run s3://bucket/a.CopyJob{}", "a job cannot be"),
        ("copyjob validate s3://bucket/a.CopyJob{}", "a job cannot be"),
        ("copyjob init sqlite:shop.db s3://bucket/a.CopyJob{}", "a job cannot be"),
        ("pipelines create --json @s3://bucket/a.json{}", "cannot be in an object store"),
        ("pipelines deploy s3://bucket/bundle{}", "a bundle cannot be"),
    ],
)
def test_a_url_is_never_taken_for_a_local_path(inlet, s3, orders, command, complaint):
    (inlet.folder / "a.csv").write_text("id\n1\n")
    words = command.replace("sqlite:shop.db", orders.url).format("?secret_access_key=hush").split()
    result = inlet(*words, status=1)
    assert complaint in result.stderr
    assert "hush" not in result.stdout + result.stderr + inlet("runs", "list").stdout
    assert not list(inlet.folder.glob("*:*"))


def test_nothing_is_written_below_an_empty_name(inlet, gcs):
    assert "holds '//'" in inlet("copy", "-", gcs.url("lake//t"), stdin="id\n1\n", status=1).stderr
    assert not gcs.keys()


def test_every_spelling_is_one_source(inlet, azure):
    azure.put("in/a.csv", "id\n1\n")
    name, account, path = azure.name, azure.user, f"{azure.prefix}in"
    spellings = [
        azure.url("in"),
        f"az://{name}/{path}/",
        f"az://{name}@{account}/{path}",
        f"wasbs://{name}@{account}.blob.core.windows.net/{path}",
        f"abfss://{account}.dfs.core.windows.net/{name}/{path}",
    ]
    assert [inlet("copy", url, "t", "--new-files").json["rows_written"] for url in spellings] == [
        1,
        0,
        0,
        0,
        0,
    ]


@pytest.mark.parametrize(
    ("location", "complaint"),
    [
        ("s3://", "names no bucket"),
        ("s3://buck*t/a.csv", "names no bucket"),
        ("s3://key:hush@bucket/a.csv", "takes no user"),
        ("s3://bucket/a.csv?regoin=x", "regoin"),
        ("s3://bucket/a.csv?addressing_style=round", "addressing_style"),
        ("s3://bucket/a/../b.csv", "holds '..'"),
        ("az://container/a.csv", "names no storage account"),
        ("abfss://container@account.dfs.localhost/a.csv", "no host of Azure"),
    ],
)
def test_a_wrong_location_says_what_is_wrong(inlet, s3, location, complaint):
    stderr = inlet("cat", location.replace("//bucket/", f"//{s3.name}/"), status=1).stderr
    assert complaint in stderr
    assert "hush" not in stderr


def test_wrong_keys_are_reported_with_the_stores_reason(inlet, s3):
    error = inlet("copy", s3.full_url("a.csv", secret_access_key="hush-hush"), "t", status=1)
    assert error.json["error"]["code"] == "SignatureDoesNotMatch"
    assert "hush" not in error.stdout + error.stderr


def test_an_endpoints_certificate_is_checked(inlet, tmp_path):
    with closing(WebServer(make_certificate(tmp_path))) as server:
        location = f"s3://bucket/a.csv?endpoint={server.url}&access_key_id=a&secret_access_key=b"
        assert "certificate" in inlet("cat", location, status=1).stderr


def test_a_path_cannot_add_settings_or_change_the_account(inlet, azure):
    inlet("connections", "add", "account", f"az://?{query(azure, account=azure.user)}")
    assert "taken for settings" in inlet("cat", f"@account/c/a?endpoint={azure.endpoint}", status=1).stderr
    assert "no container's name" in inlet("cat", "@account/c@other/a.csv", status=1).stderr


def test_the_settings_of_s3_reach_its_requests(inlet, s3):
    s3.put("a.csv", "id\n1\n")
    with behind_proxy(inlet, s3) as proxy:
        source = f"{s3.url('a.csv')}?endpoint=http://localhost:{proxy.port}&addressing_style=virtual&requester_pays=true"
        assert inlet("cat", source).lines == [{"id": 1}]
        for request in proxy.requests:
            assert request.headers["host"] == f"{s3.name}.localhost:{proxy.port}"
            assert request.headers["x-amz-request-payer"] == "requester"
        # MinIO has no keys to encrypt with.
        inlet("copy", "-", f"{s3.url('t')}?sse_kms_key_id=mine", stdin="id\n1\n", status=1)
    first = next(request.headers for request in proxy.requests if request.method == "PUT")
    assert first["x-amz-server-side-encryption"] == "aws:kms"
    assert first["x-amz-server-side-encryption-aws-kms-key-id"] == "mine"


@pytest.mark.parametrize(
    ("name", "path", "key"),
    [
        ("/mnt/landing", "/mnt/landing/in/a.csv", "in/a.csv"),
        ("/mnt/landing", "dbfs:/mnt/landing/a.csv", "a.csv"),
        ("landing-zone", "/mnt/landing-zone/a.csv", "a.csv"),
        ("/Volumes/main/raw/files", "dbfs:/Volumes/main/raw/files/a.csv", "a.csv"),
        ("main", "/Volumes/main/raw/files/a.csv", "raw/files/a.csv"),
        ("dbfs", "dbfs:///FileStore/a.csv", "FileStore/a.csv"),
        ("dbfs", "/dbfs/mnt/x/a.csv", "mnt/x/a.csv"),
    ],
)
def test_a_databricks_path_goes_through_a_connection(inlet, gcs, name, path, key):
    gcs.put(f"home/{key}", "id\n1\n")
    inlet("connections", "add", name, gcs.full_url("home"))
    assert inlet("cat", path).lines == [{"id": 1}]


def test_a_databricks_path_without_a_connection_is_the_local_mount(inlet):
    assert "'/dbfs/mnt/none/a.csv' does not exist" in inlet("cat", "dbfs:/mnt/none/a.csv", status=1).stderr
    assert (
        "'/Volumes/c/s/v/a.csv' does not exist" in inlet("cat", "dbfs:/Volumes/c/s/v/a.csv", status=1).stderr
    )


def test_autoloads_places_go_through_mounts_too(inlet, gcs):
    gcs.put("in/a.json", '{"id": 1}\n')
    forget(inlet, gcs)
    inlet("connections", "add", "/mnt/lake", gcs.full_url())
    options = {
        "format": "json",
        "schemaLocation": "dbfs:/mnt/lake/schema",
        "cleanSource": "MOVE",
        "cleanSource.retentionDuration": "0 seconds",
        "cleanSource.moveDestination": "/mnt/lake/done",
    }
    inlet(
        "autoload",
        "/mnt/lake/in",
        "/mnt/lake/t",
        *(f"--option=cloudFiles.{k}={v}" for k, v in options.items()),
    )
    assert {key.split("/")[0] for key in gcs} == {"schema", "done", "t"}
    [state] = inlet("files", "list", "/mnt/lake/t").lines
    assert state["path"] == gcs.url("in/a.json")


@pytest.mark.parametrize("lake", ["dbfs:/mnt/home/lake", "@home/lake", "${env:LAKE}"])
def test_the_lake_and_a_pipelines_volumes_go_through_connections(inlet, gcs, lake):
    gcs.put("files/in/a.json", '{"id": 1}\n')
    forget(inlet, gcs)
    inlet.env |= {"INLET_LAKE": lake, "LAKE": gcs.full_url("lake")}
    inlet("connections", "add", "home", gcs.full_url())
    inlet("connections", "add", "/Volumes/main/raw/files", gcs.full_url("files"))
    files = {"source": "/Volumes/main/raw/files/in", "options": {"cloudFiles.format": "json"}}
    files["destination"] = "main.raw.t"
    spec = {"name": "p", "ingestion_definition": {"objects": [{"autoload": files}]}}
    inlet("run", "-", stdin=json.dumps(spec))
    assert table_ids(gcs, "lake/main/raw/t") == ["1"]
    assert len(inlet("cat", "main.raw.t").lines) == 1


def test_a_copy_jobs_ids_name_a_lakehouse_in_onelake(inlet, orders, tmp_path):
    job = copy_job([activity("orders")])
    lakehouse = job["properties"]["destination"]["connectionSettings"]["typeProperties"]
    lakehouse["workspaceId"] = WORKSPACE
    inlet("connections", "add", SOURCE_ID, orders.url)
    with AdlsDouble(WORKSPACE) as onelake:
        settings = f"endpoint={onelake.bucket.endpoint}&sv=2022-11-02&sig=abc"
        inlet.env["INLET_LAKE"] = f"abfss://{{workspaceId}}@onelake.dfs.fabric.microsoft.com?{settings}"
        report = inlet("run", "-", stdin=inlet("plan", save(job, tmp_path)).stdout).json
        table = f"{LAKEHOUSE_ID}/Tables/orders"
        assert report["destination"] == f"abfss://{WORKSPACE}@onelake.dfs.fabric.microsoft.com/{table}"
        assert table_ids(onelake.bucket, table) == [1, 2]
    lakehouse["workspaceId"] = "00000000-0000-0000-0000-000000000000"
    assert "workspace" in inlet("run", save(job, tmp_path), status=1).stderr


@pytest.mark.parametrize(
    ("bucket", "system", "container", "root"),
    [
        ("s3", "AmazonS3", "bucketName", "s3://"),
        ("azure", "AzureBlobStorage", "container", "az://"),
        ("gcs", "GoogleCloudStorage", "bucketName", "gs://"),
        ("adls", "AzureBlobFS", "fileSystem", "abfss://adlstest.dfs.core.windows.net"),
    ],
    indirect=["bucket"],
)
def test_a_copy_job_names_the_bucket(inlet, bucket, tmp_path, system, container, root):
    bucket.put_all({"in/a.csv": "id\n1\n", "in/b.txt": "id\n2\n"})
    place = {"type": f"{system}Location", container: bucket.name, "folderPath": f"{bucket.prefix}in"}
    step = activity("orders")
    step["properties"]["source"] = {
        "datasetSettings": {"location": place, "firstRowAsHeader": True},
        "storeSettings": {"type": f"{system}ReadSettings", "wildcardFileName": "*.csv"},
    }
    settings = {"type": system, "externalReferences": {"connection": SOURCE_ID}}
    job = copy_job([step], source={"type": "DelimitedText", "connectionSettings": settings})
    inlet("connections", "add", SOURCE_ID, root)
    inlet("run", save(job, tmp_path), "--lake", bucket.full_url("lake"))
    assert table_ids(bucket, f"lake/{LAKEHOUSE_ID}/Tables/orders") == ["1"]


def test_a_control_table_is_made_from_a_bucket_and_loads_one(inlet, s3):
    s3.put_all(
        {"in/orders.csv": "id\n1\n", "in/parts/part-0.csv": "id\n2\n", "in/parts/part-1.csv": "id\n3\n"}
    )
    forget(inlet, s3)
    inlet("control-table", "init", "--source", s3.full_url("in"), "--sink", s3.full_url("out/"))
    assert len(inlet("run", "--control-table").lines) == 2
    assert [int(n) for table in ("orders", "parts") for n in table_ids(s3, f"out/{table}")] == [1, 2, 3]


def test_a_pipelines_tables_are_dropped_with_their_folders(inlet, adls, orders):
    inlet.env["INLET_LAKE"] = adls.url("lake")
    inlet("connections", "add", "shop", orders.url)
    table = {"source_table": "orders", "destination_catalog": "main", "destination_schema": "shop"}
    spec = {"name": "p", "ingestion_definition": {"connection_name": "shop", "objects": [{"table": table}]}}
    inlet("pipelines", "create", "--json", json.dumps(spec))
    inlet("run", "p")
    assert sorted(row["id"] for row in inlet("cat", "main.shop.orders").lines) == [1, 2]
    inlet("pipelines", "delete", "p", "--cascade")
    assert not [key for key in adls.double.blobs if "orders" in key]
