"""Today's executable carries on from what each release has stored, and loses and repeats no row."""

from pathlib import Path

import pytest

from releases.scenarios import SCENARIOS

RECORDS = sorted(Path(__file__).parent.glob("*/*.jsonl"))


@pytest.mark.parametrize("record", RECORDS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_load_carries_on(site, record):
    site.restore(record)
    SCENARIOS[record.stem].resume(site)


def test_every_scenario_has_a_record():
    assert {record.stem for record in RECORDS} == set(SCENARIOS)
