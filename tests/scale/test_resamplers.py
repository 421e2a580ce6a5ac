"""Release 1 resized slightly differently, so its resized shards never share a split with ours."""

import json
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


@pytest.mark.parametrize("part", [None, (0, 2)])
def test_a_finished_job_that_lost_only_its_skip_list_keeps_its_shards(stored, part):
    [skip_list] = (stored / "resized" / "_fasttfr").glob("*.csv")
    skip_list.unlink()
    assert convert(stored, "resized", part=part).finished
    assert skip_list.exists()
    assert shard_bytes(stored / "resized") == shard_bytes(STORED / "resized")


def test_the_splits_of_one_call_do_not_mix_either(stored):
    def resamplers():
        manifests = sorted((stored / "cut" / "_fasttfr").glob("*.json"))
        return [s.get("resampler") for m in manifests for s in json.loads(m.read_text())["shards"]]

    options = {"resize": 6, "shards": 1, "split": {"train": 0.5, "val": 0.5}}
    convert(stored, "cut", **options)
    for manifest in (stored / "cut" / "_fasttfr").glob("*.json"):
        manifest.write_text(manifest.read_text().replace(', "resampler": 2', ""))
    assert (convert(stored, "cut", **options).resumed, resamplers()) == (2, [None, None])
    (stored / "cut" / "val-00000-of-00001.tfrecord").unlink()
    assert (convert(stored, "cut", **options).resumed, resamplers()) == (0, [2, 2])
