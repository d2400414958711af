"""Workers that share only the destination divide a job among them."""

import json
import re

import pytest

from support.environment import ROOT
from support.rows import delta_rs_rows

TABLES = [f"t{number}" for number in range(12)]


@pytest.fixture
def job(inlet, shop, tmp_path):
    shop.execute("".join(f"create table {name} as select 1 as id;" for name in TABLES))
    inlet.env["INLET_CONNECTION_SHOP"] = shop.url
    (tmp_path / "job").write_text(inlet("copy", "@shop", "out/", "--watermark", "id", "--plan").stdout)
    return tmp_path / "job"


def share(inlet, job, shard, **env):
    lines = inlet("run", job, "--shard", shard, "--dry-run", env=env).lines
    return sorted(line["task"].split("/")[-1] for line in lines)


def test_each_task_is_in_one_share(inlet, job, tmp_path):
    workers = [
        inlet.start("run", job, "--shard", f"{i}/3", env={"INLET_STATE": f"state{i}.db"}) for i in (1, 2, 3)
    ]
    shares = [[line["task"] for line in worker.wait().lines] for worker in workers]
    assert all(shares) and sorted(task for one in shares for task in one) == sorted(
        f"shop/{t}" for t in TABLES
    )
    assert all(delta_rs_rows(tmp_path / "out" / name) == [{"id": 1}] for name in TABLES)
    assert {line["status"] for line in inlet("run", job, env={"INLET_STATE": "other.db"}).lines} == {
        "unchanged"
    }
    assert sorted(line["task"] for line in inlet("verify", job, "--shard", "2/3").lines) == sorted(shares[1])


def test_a_share_does_not_depend_on_the_other_tasks(inlet, job):
    before = share(inlet, job, "1/3")
    lines = job.read_text().splitlines(keepends=True)
    job.write_text("".join(reversed(lines[3:])))
    left = {json.loads(line)["task"] for line in lines[3:]}
    assert share(inlet, job, "1/3") == [name for name in before if name in left]


def test_the_tasks_of_a_destination_stay_together(inlet, job):
    job.write_text(inlet("copy", "@shop", "out/", "--to-table", "all", "--watermark", "id", "--plan").stdout)
    assert sorted(len(share(inlet, job, f"{i}/2")) for i in (1, 2)) == [0, len(TABLES)]


def slurm(index, first, last, step=1, count=3):
    values = {"ID": index, "MIN": first, "MAX": last, "STEP": step, "COUNT": count}
    return {f"SLURM_ARRAY_TASK_{name}": value for name, value in values.items()}


def test_auto_reads_the_workers_index(inlet, job):
    second = share(inlet, job, "2/3")
    for env in (
        slurm(1, 0, 2),
        slurm(2, 1, 3),
        slurm(15, 10, 20, 5),
        {"JOB_COMPLETION_INDEX": 1, "INLET_SHARDS": 3},
    ):
        assert share(inlet, job, "auto", **env) == second


@pytest.mark.parametrize(
    ("shard", "env", "text"),
    [
        *((shard, {}, "count from 1") for shard in ("0/3", "4/3", "1/0", "2", "1/2/3", "")),
        ("auto", {}, "found neither"),
        ("auto", slurm(2, 1, 7), "even range"),
        ("auto", slurm(2, 2, 2, count=1), "array of one"),
        ("auto", {"JOB_COMPLETION_INDEX": 0}, "INLET_SHARDS"),
        ("auto", {"JOB_COMPLETION_INDEX": 3, "INLET_SHARDS": 3}, "number 4 of only 3"),
        ("auto", {"JOB_COMPLETION_INDEX": "x"}, "whole number"),
    ],
)
def test_a_wrong_shard_is_refused(inlet, shard, env, text):
    assert text in inlet("run", "job", "--shard", shard, env=env, status=2).stderr


def test_the_examples_agree_with_themselves(inlet, job):
    script = ROOT / "man/examples/inlet-array.sbatch"
    assert len(inlet.shell(f"bash {script} {job}", env=slurm(2, 1, 3)).lines) == len(share(inlet, job, "2/3"))
    again = slurm(2, 2, 2, count=1) | {"SHARD": "2/3", "RUN_ID": "slurm-0"}
    assert len(inlet.shell(f"bash {script} {job}", env=again).lines) == len(share(inlet, job, "2/3"))
    manifest = (ROOT / "man/examples/inlet-job.yaml").read_text()
    assert re.findall(r"completions: (\d+)", manifest) == re.findall(
        r'INLET_SHARDS\n +value: "(\d+)"', manifest
    )
