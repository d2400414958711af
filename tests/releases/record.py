"""Not a test: scripts/record-release runs it."""

import os
from pathlib import Path

import pytest

from releases.scenarios import SCENARIOS


@pytest.mark.parametrize("name", SCENARIOS)
def test_record(site, name):
    SCENARIOS[name].record(site)
    site.save(Path(os.environ["INLET_RELEASE_FOLDER"], f"{name}.jsonl"))
