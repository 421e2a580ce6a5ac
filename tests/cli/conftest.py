import pytest
from pictures import collection

import fasttfr


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def photos():
    """Twelve JPEGs in three classes, in ./photos."""
    return collection("photos")


@pytest.fixture
def shards(photos):
    """The paths of their three shards, in ./out."""
    return fasttfr.write_images(photos, "out", shards=3).shards
