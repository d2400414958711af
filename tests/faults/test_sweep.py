"""Makes each operation of a load go wrong in turn; see THE SWEEP in inlet-loading(7).

CI takes a few points of each load, and `make test-full` all of them.
"""

import itertools
import random
import re

import pytest

from faults.sweep.loads import DESTINATIONS, LOADS
from faults.sweep.shim import points_of
from faults.sweep.trial import Trial
from support.environment import FULL, seeds
from support.sources import SqliteFile

POINTS_SAMPLED = 2
# Points that have found a fault are in every sample: the first that matches "FAULT CALL NUMBER DETAIL".
ALWAYS = {
    "delta-files-append-refresh": [r"outage link .*/annexes/", r"fail unlink .*/annexes/"],
    "delta_s3-full_large-overwrite-first": [r"lose send .*\?uploads="],
    "delta_s3-watermark-append-later": [r"kill send .*probe"],
    "files-watermark-append-later-nfs": [r"kill sync .*/\.inlet-"],
    "sqlite-files-append-repair": [r"fail stat 2 "],
    "mysql-full-overwrite-later": [r"fail send .*RENAME TABLE"],
    "mysql-full-append-later": [r"lose send .*SET NAMES"],
    "mysql-changes_postgres-upsert-later": [r"fail send .*DROP TABLE"],
}


@pytest.fixture
def origin(tmp_path):
    return SqliteFile(tmp_path / "origin.db")


def sample_of(points, load, seed):
    named = {f"{fault} {at.call} {at.number} {at.detail}": (at, fault) for at, fault in points}
    known = [next(name for name in named if re.match(form, name)) for form in ALWAYS.get(str(load), [])]
    return [named[name] for name in known] + random.Random(f"{seed} {load}").sample(points, POINTS_SAMPLED)


@seeds(sample=1, full=1)
@pytest.mark.parametrize("load", LOADS, ids=str)
def test_each_operation_may_go_wrong(request, record_property, load, seed):
    trial = Trial(request, load)
    operations = trial.count()
    assert {operation.place for operation in operations} == set(load.places)
    points = points_of(operations)
    if not FULL:
        points = sample_of(points, load, seed)
    failures, missed = [], 0
    for operation, fault in points:
        try:
            missed += not trial.disturb(operation, fault)
        except AssertionError as error:
            failures.append(f"{fault} at {operation}: {error}")
    record_property("points", len(points) - missed)
    record_property("points failed", len(failures))
    if failures:
        pytest.fail("\n".join([f"{len(failures)} of {len(points)} points failed", *failures]), pytrace=False)
    assert missed <= max(POINTS_SAMPLED, len(points) // 10)


def test_the_loads_cover_every_pair():
    values = {
        "destination": DESTINATIONS,
        "reading": ("full", "watermark", "files", "changes"),
        "mode": ("append", "overwrite", "upsert", "scd2"),
        "step": ("first", "later", "refresh", "repair"),
    }
    missing = set()
    for one, other in itertools.combinations(values, 2):
        covered = {(getattr(load, one), getattr(load, other)) for load in LOADS}
        missing |= set(itertools.product(values[one], values[other])) - covered
    refused = {("changes", "overwrite"), *itertools.product(("files", "files_s3"), ("upsert", "scd2"))}
    assert missing == refused
