"""Where things are, what to do when one is absent, and how much of a long suite to run."""

import os
import shutil
from pathlib import Path
from typing import NoReturn

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXECUTABLE = Path(os.environ.get("INLET_BIN", ROOT / "build/release/inlet")).absolute()
SAMPLES = Path(os.environ.get("INLET_SAMPLES", ROOT / "../shared/samples")).resolve()
FULL = os.environ.get("INLET_TEST_FULL") == "1"

# With these, no default of inlet's, or of a cloud's own library, leads to credentials or a metadata service.
NO_CLOUD = {
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AZURE_CONFIG_DIR": os.devnull,
    "CLOUDSDK_CONFIG": os.devnull,
    "NO_GCE_CHECK": "true",
    "INLET_MACHINE_IDENTITY": "off",
    "INLET_CLOUD_HOSTS": "127.0.0.1,localhost,*.localhost",
}
_CLOUD_PREFIXES = ("AWS_", "AZURE_", "GOOGLE_", "GCE_", "GCS_", "CLOUDSDK_", "IDENTITY_", "MSI_")


def leave_the_clouds() -> None:
    """Takes the caller's cloud settings out of this process, whose readers and servers would use them."""
    for name in list(os.environ):
        if name.startswith(_CLOUD_PREFIXES) or name.endswith("_EMULATOR_HOST"):
            del os.environ[name]
    os.environ.update(NO_CLOUD)


def unavailable(what: str) -> NoReturn:
    """Skips the test with a notice, or fails it in CI, where everything must be present."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"{what} is not available", pytrace=False)
    pytest.skip(f"{what} is not available")


def require_program(name: str) -> str:
    """The path of a program, such as jq or zsh, that the test cannot do without."""
    return shutil.which(name) or unavailable(name)


def sampled(cases, sample):
    """All the cases under `make test-full`, and otherwise those of the sample."""
    assert set(sample) <= set(cases)
    return list(cases if FULL else sample)


def seeds(sample: int, full: int):
    """Runs the decorated test once for each `seed`: `sample` times, or `full` times under `make test-full`.

        @seeds(sample=5, full=200)
        def test_kill(inlet, seed): ...

    The seed is in the test's name. INLET_TEST_SEED=N replays that one alone.
    """
    chosen = os.environ.get("INLET_TEST_SEED")
    values = [int(chosen)] if chosen else range(full if FULL else sample)
    return pytest.mark.parametrize("seed", values, ids=lambda seed: f"seed{seed}")
