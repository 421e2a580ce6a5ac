"""A temporary file goes only when its writer is provably dead."""

import subprocess
from contextlib import contextmanager

import pytest
from scale_support import PATIENCE, SHARDS, begin, script, started

import fasttfr

WRITER = """
import sys
from fasttfr._storage.location import locate
from fasttfr._storage.temporary import Temporaries
print(Temporaries(locate(sys.argv[1]), "train").new(), flush=True)
sys.stdin.read()
"""
OF_ANOTHER_NODE = ".train.0123456789ab-1-01234567-0.tmp"


@contextmanager
def living_writer(out):
    """Gives its temporary file. It holds no lock, as if on a node with locks of its own."""
    with started(script(WRITER, out / "_fasttfr"), stdin=subprocess.PIPE) as process:
        path = out / process.stdout.readline().strip()
        path.write_bytes(b"half")
        yield path
        process.kill()
        process.wait(PATIENCE)


@pytest.fixture(params=["a local disk", "shared storage"])
def shared_storage(request, monkeypatch):
    shared = request.param == "shared storage"
    monkeypatch.setattr("fasttfr._storage.temporary._is_unshared", lambda folder: not shared)
    return shared


@pytest.mark.usefixtures("shared_storage")
def test_a_process_of_this_machine_is_asked_after(photos, out):
    begin(photos, out)
    with living_writer(out) as temporary:
        fasttfr.write_images(photos, out, shards=SHARDS)
        assert temporary.exists()
    fasttfr.write_images(photos, out, shards=SHARDS)
    assert not temporary.exists()


def test_for_other_writers_a_free_lock_counts_only_on_a_local_disk(photos, out, shared_storage):
    begin(photos, out)
    (out / "_fasttfr" / OF_ANOTHER_NODE).write_bytes(b"half")
    fasttfr.write_images(photos, out, shards=SHARDS)
    with fasttfr.ShardWriter(out, overwrite=True):
        assert (out / "_fasttfr" / OF_ANOTHER_NODE).exists() == shared_storage


def test_parts_whose_locks_exclude_nobody(photos, out, monkeypatch):
    def features(path):
        if list(out.glob("_fasttfr/.*.tmp")) and not other:
            other.append(None)
            other[0] = write(1)
        return {}

    def write(number):
        options = {"shards": 2, "workers": 1, "features": features}
        return fasttfr.write_images(photos, out, part=(number, 2), **options)

    other = []
    monkeypatch.setattr("fcntl.flock", lambda file, operation: None)
    monkeypatch.setattr("fasttfr._labels.features._FEATURE_SAMPLE", 1)
    assert write(0).finished
    assert not other[0].finished
    assert fasttfr.verify(out).ok
