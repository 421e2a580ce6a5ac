import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# Otherwise gcsfs, and google-auth below it, call Google's own hosts.
os.environ.update(NO_GCE_CHECK="true", GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT="false")

# A shell starts background jobs with SIGINT ignored, and the tests of Ctrl-C need it.
signal.signal(signal.SIGINT, signal.default_int_handler)

# As in a default install. The tests of these decoders start interpreters of their own.
sys.modules.update(pillow_heif=None, pillow_jxl=None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if sys.platform == "win32" and item.get_closest_marker("posix"):
        pytest.skip("needs forks, links, pipes, limits or names that Windows or Wine lacks")


SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def tf():
    return pytest.importorskip("tensorflow")


@pytest.fixture(scope="session")
def shared():
    """Real files from other projects, which are kept outside the repository."""
    if not SHARED.is_dir():
        pytest.skip("the sample files in ../shared/data are absent")
    return SHARED


@pytest.fixture
def many_cores(monkeypatch):
    """Makes write_images start all its workers at once, as on a large machine."""
    monkeypatch.setattr("fasttfr._dataset.schedule.usable_cpus", lambda: 64)
