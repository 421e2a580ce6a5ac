import itertools
from pathlib import Path

import pytest
from object_support import save_pictures

import fasttfr


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.filterwarnings("error::UserWarning"), append=False)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write():
    """Converts the usual pictures, each time into a new folder."""
    save_pictures()
    folders = (f"out{number}" for number in itertools.count())
    return lambda annotations=None, **options: fasttfr.write_images(
        "images", next(folders), annotations=annotations, **options
    )


@pytest.fixture
def refuse(write):
    def check(annotations, words, error=fasttfr.DatasetError, **options):
        with pytest.raises(error, match=words):
            write(annotations, **options)
        assert not list(Path().glob("out*/*.tfrecord*"))

    return check
