import fcntl
import os
import shutil
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from releases.site import Site
from support.runner import Inlet

# Tasks' keys hold absolute paths, so a record is only ever made and opened here.
HOME = Path("/tmp/inlet-release")


@pytest.fixture
def inlet():
    """Runs in HOME, which one test on the machine has at a time."""
    with ExitStack() as cleanup:
        lock = os.open(HOME.with_suffix(".lock"), os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644)
        cleanup.callback(os.close, lock)
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(HOME, ignore_errors=True)
        HOME.mkdir()
        cleanup.callback(shutil.rmtree, HOME)
        yield cleanup.enter_context(closing(Inlet(HOME)))


@pytest.fixture
def site(request, inlet):
    with ExitStack() as cleanup:
        yield Site(request, inlet, cleanup)
