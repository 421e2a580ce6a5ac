import os

import pytest
from web_support import Site


@pytest.fixture
def site(monkeypatch):
    """Starts web servers. Attempts follow each other without the usual pauses."""
    pytest.importorskip("fsspec")
    pytest.importorskip("aiohttp")
    monkeypatch.setattr("fasttfr._storage.ranges._FIRST_PAUSE", 0.001)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    sites = []

    def start(files, **options):
        sites.append(Site(files, **options))
        return sites[-1]

    yield start
    for each in sites:
        each.stop()
