"""YAML, bundles, and their deployment."""

import re

import pytest

from support.copyjob import write_files
from support.pipelines import Pipelines
from support.rows import delta_rs_rows

ROOT = """
bundle: {name: shop}
include: [resources/*.yml]
variables:
  catalog: {default: main}
  schema: {description: has no default}
  key: {type: complex, default: {columns: [id]}}
  cluster: {lookup: {cluster: shared}}
presets: {tags: {team: sales}}
targets:
  dev: {mode: development, default: true}
  prod:
    variables: {catalog: live}
    resources:
      jobs:
        nightly:
          tasks: [{task_key: load, max_retries: 9}]
"""
PIPELINES = """
resources:
  schemas:
    bronze:
      name: ${var.schema}
  pipelines:
    changes:
      ingestion_definition:
        ingestion_gateway_id: ${resources.pipelines.gateway.id}
        objects:
          - schema: &to
              source_schema: main
              destination_catalog: ${var.catalog}
              destination_schema: ${resources.schemas.bronze.name}
    gateway:
      gateway_definition: {connection_name: db, gateway_storage_catalog: c, gateway_storage_schema: s}
    orders:
      name: orders-${bundle.target}
      ingestion_definition:
        connection_name: shop
        objects:
          - table:
              <<: *to
              source_table: orders
              table_configuration:
                primary_keys: ${var.key.columns}
                query_based_connector_config:
                  cursor_columns: ["${var.key.columns[0]}"]
"""
JOBS = """
resources:
  jobs:
    nightly:
      schedule: {quartz_cron_expression: "0 0 2 * * ?", timezone_id: Europe/Paris}
      email_notifications:
        on_failure: ["${workspace.current_user.userName}"]
      tasks:
        - task_key: load
          pipeline_task: {pipeline_id: "${resources.pipelines.orders.id}"}
        - task_key: report
          existing_cluster_id: ${var.cluster}
          notebook_task: {notebook_path: r.py}
"""
GATEWAY = "gateway_definition: {connection_name: db, gateway_storage_catalog: c, gateway_storage_schema: s}"


@pytest.fixture
def pipelines(inlet, tmp_path):
    write_files(tmp_path, {"databricks.yml": ROOT, "resources/p.yml": PIPELINES, "resources/j.yml": JOBS})
    inlet.env |= {"INLET_USER": "jo.doe@example.com", "BUNDLE_VAR_schema": "bronze"}
    return Pipelines(inlet)


def actions(result):
    return {line["resource"]: line["action"] for line in result.lines}


def test_a_bundle_is_deployed_in_place_and_whole(inlet, pipelines, shop, tmp_path):
    def deploy(*options, **more):
        return pipelines("deploy", "--target", "prod", *options, **more)

    planned = deploy("--dry-run")
    assert not inlet.state.exists()
    assert deploy().lines == planned.lines
    assert list(actions(planned).items()) == [
        ("pipelines.gateway", "created"),
        ("pipelines.changes", "created"),
        ("pipelines.orders", "created"),
        ("jobs.nightly.load", "created"),
        ("jobs.nightly.report", "skipped"),
        ("schemas.bronze", "skipped"),
    ]
    changes = pipelines("get", "changes").json["spec"]
    assert changes["ingestion_definition"]["ingestion_gateway_id"] == planned.lines[0]["pipeline_id"]
    nightly = pipelines("schedule", "orders-prod").json
    assert (nightly["status"], nightly["max_retries"]) == ("active", 9)
    assert nightly["email_notifications"] == {"on_failure": ["jo.doe@example.com"]}
    shop.execute("create table orders (id int); insert into orders values (1)")
    inlet("run", "orders-prod", env={"INLET_CONNECTION_SHOP": shop.url})
    assert set(actions(deploy()).values()) == {"unchanged", "skipped"}

    write_files(tmp_path, {"resources/j.yml": JOBS.replace("0 0 2", "0 0 25")})
    assert "nothing was deployed" in deploy("--var", "catalog=other", status=1).stderr
    assert pipelines("get", "changes").json["spec"] == changes
    write_files(tmp_path, {"resources/j.yml": JOBS.replace("0 0 2", "0 0 3")})
    updated = deploy("--var", "catalog=other")
    assert [line["action"] for line in updated.lines[:4]] == ["unchanged", "updated", "updated", "updated"]
    assert pipelines("schedule", "orders-prod").json["times"] == "0 0 3 * * ? (Europe/Paris)"

    write_files(tmp_path, {"resources/j.yml": "", "resources/p.yml": PIPELINES.partition("    orders:")[0]})
    write_files(tmp_path, {"databricks.yml": ROOT.partition("    resources:")[0]})
    left = deploy()
    assert (actions(left)["jobs.nightly"], actions(left)["pipelines"]) == ("removed", "kept")
    assert "'orders-prod' has left the bundle" in left.stderr
    assert pipelines("schedule", "orders-prod").lines == []
    assert len(pipelines("list").json) == 3
    assert delta_rs_rows(inlet.lake / "live/bronze/orders") == [{"id": 1}]


def test_development_mode_and_the_order_of_values(inlet, pipelines, tmp_path):
    def destination(*options, name="[dev jo_doe] orders-dev", **more):
        pipelines("deploy", *options, **more)
        entry = pipelines("get", name).json["spec"]["ingestion_definition"]["objects"][0]["table"]
        return (
            entry["destination_catalog"],
            entry["destination_schema"],
            entry["table_configuration"]["primary_keys"],
        )

    assert destination() == ("main", "dev_jo_doe_bronze", ["id"])
    spec = pipelines("get", "[dev jo_doe] orders-dev").json["spec"]
    assert (spec["development"], spec["tags"]) == (True, {"dev": "jo_doe", "team": "sales"})
    assert inlet("scheduler", "list").json["status"] == "paused"

    prod = {"name": "orders-prod"}
    assert destination("--target", "prod", **prod)[0] == "live"
    write_files(tmp_path, {".databricks/bundle/prod/variable-overrides.json": '{"catalog": "file"}'})
    inlet.env["DATABRICKS_BUNDLE_TARGET"] = "prod"
    assert destination(**prod)[0] == "file"
    inlet.env["BUNDLE_VAR_catalog"] = "env"
    assert destination(**prod)[0] == "env"
    given = ["--var", "catalog=flag", "--var", 'key={"columns": ["a", "b"]}']
    assert destination(*given, **prod) == ("flag", "bronze", ["a", "b"])


def test_faults_of_a_bundle_say_where_and_what(inlet, pipelines, tmp_path):
    def fault(*options, extra="", **more):
        write_files(tmp_path, {"resources/x.yml": extra})
        return pipelines("deploy", *options, status=1, **more).stderr

    def pipeline(name):
        return f'resources: {{pipelines: {{x: {{name: "{name}", {GATEWAY}}}}}}}'

    assert "'schema' has no value; give --var schema=" in fault(env={"BUNDLE_VAR_schema": None})
    assert "did you mean 'catalog'" in fault("--var", "catlog=x")
    assert "'dev', 'prod'" in fault("--target", "test")
    assert "'cluster' is a 'lookup'" in fault(extra=pipeline("${var.cluster}"))
    pipelines("deploy", "--dry-run", "--var", "cluster=given")
    assert "x.yml: resources.pipelines.x.name" in fault(extra=pipeline("${resources.pipelines.gone.id}"))
    assert "do not end" in fault(extra=pipeline("a${resources.pipelines.x.name}"))
    assert "is a list or a map" in fault(extra=pipeline("a${var.key}"))
    assert "another pipeline of the bundle" in fault(extra=pipeline("gateway"))
    assert "'jobs.nightly' is defined in" in fault(extra="resources: {jobs: {nightly: {}}}")
    assert "resources.jobs must be a map" in fault(extra="resources: {jobs: [a]}")
    assert "x.yml:3:1: 'a' is given twice" in fault(extra="a: 1\nb: 2\na: 3")
    assert re.search(r"x\.yml:2:\d+: ", fault(extra="a: 1\nb: c: d"))
    assert "never closed" in fault(extra='a: "b\nresources: {}\n')
    assert "x.yml:2:1: this line is indented with no-break" in fault(extra="resources:\n\xa0\xa0jobs: {}\n")
    assert "within its own anchor" in fault(extra="a: &a [*a]")
    assert "a second document" in fault(extra="a: 1\n---\nb: 2")
    assert "x.yml:1:" in fault(extra=",")
    assert "nested too deeply" in fault(extra="[" * 300 + "]" * 300)
    laughs = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}*a{n}]\n" for n in range(12))
    assert "expand to too much" in fault(extra=laughs)
    assert not inlet.state.exists()


def test_a_lone_file_needs_no_declarations_and_scalars_have_the_vendors_types(pipelines):
    scalars = {
        "yes": "yes", "On": "On", "True": True, "~": None, "'1'": "1", "010": 10, "0x1F": 31, "0o17": 15,
        "1_000": 1000, "-1.5": -1.5, ".5": 0.5, "1e3": 1000, "1.2.3": "1.2.3", "2026-03-01": "2026-03-01",
        "12:30": "12:30", "!!str 5": "5", "inf": "inf", "${env:X}": "${env:X}", "${var.v}": "7",
    }  # fmt: skip
    listed = "".join(f"\n        - {text}" for text in scalars)
    text = f"resources:\n  pipelines:\n    p:\n      {GATEWAY}\n      extra:{listed}\n"
    pipelines("deploy", "-", "--var", "v=7", stdin=b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert pipelines("get", "p").json["spec"]["extra"] == list(scalars.values())


def test_the_samples_deploy_or_name_what_is_missing(inlet, samples):
    folder = samples / "definitions/pipeline"
    outcomes = {}
    for path in [*folder.glob("bundle-*"), *folder.glob("resources-*.yml")]:
        text = "".join(file.read_text() for file in ([path] if path.is_file() else path.rglob("*.yml")))
        values = {f"BUNDLE_VAR_{name}": name for name in re.findall(r"\$\{var\.(\w+)", text)}
        result = inlet("pipelines", "deploy", path, "--dry-run", env=values, status=None)
        outcomes[path.stem[-2:]] = result.stderr if result.status else ""
    assert "${resources.schemas.bronze.name}" in outcomes.pop("07")
    assert "not supported" in outcomes.pop("12")
    assert len(outcomes) == 10
    assert {name: error for name, error in outcomes.items() if error and "not supported" not in error} == {}
