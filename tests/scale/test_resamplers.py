"""Release 1 resized slightly differently, so its resized shards never share a split with ours."""

import shutil
from pathlib import Path

import pytest
from pictures import shard_bytes
from release_1_support import STORED, convert

import fasttfr


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(STORED, tmp_path / "stored"))


def written_anew(stored, out):
    shutil.rmtree(stored / out)
    convert(stored, out)
    return shard_bytes(stored / out)


def test_an_unfinished_job_writes_its_resized_shards_again(stored):
    before = shard_bytes(stored / "half-resized")
    report = convert(stored, "half-resized")
    after = shard_bytes(stored / "half-resized")
    assert (report.finished, report.resumed) == (True, 0)
    assert fasttfr.verify(stored / "half-resized").ok
    assert convert(stored, "half-resized").resumed == 4
    assert after == written_anew(stored, "half-resized")
    assert not before.items() <= after.items()


def test_another_part_does_not_finish_it(stored):
    with pytest.warns(UserWarning, match=r"earlier release .*-00000-.* run that part again"):
        assert not convert(stored, "half-resized", part=(1, 2)).finished
    assert convert(stored, "half-resized", part=(0, 2)).finished
    assert shard_bytes(stored / "half-resized") == written_anew(stored, "half-resized")


def test_a_finished_job_that_lost_a_shard_is_written_again_as_a_whole(stored):
    min((stored / "resized").glob("*.tfrecord")).unlink()
    report = convert(stored, "resized")
    assert (report.finished, report.resumed) == (True, 0)
    assert shard_bytes(stored / "resized") == written_anew(stored, "resized")


def test_a_finished_job_that_lost_only_its_skip_list_keeps_its_shards(stored):
    [skip_list] = (stored / "resized" / "_fasttfr").glob("*.csv")
    skip_list.unlink()
    assert convert(stored, "resized").resumed == 2
    assert skip_list.exists()
    assert shard_bytes(stored / "resized") == shard_bytes(STORED / "resized")
