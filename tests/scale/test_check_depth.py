"""`check` is no part of a job: each shard says how deeply it was checked."""

import json
import os

import pytest
from pictures import jpeg, shard_bytes
from scale_support import IMAGES, SHARDS, begin, command, run, tree

import fasttfr

pytestmark = pytest.mark.filterwarnings("ignore:skipped")


@pytest.fixture(autouse=True)
def hole_in_a_scan(photos):
    """Only decoding finds it."""
    data = jpeg(1, 200, 200)
    middle = len(data) * 3 // 4
    (photos / "cat/0.jpg").write_bytes(data[:middle] + b"\xff\xd9")


def write(photos, out, **options):
    return fasttfr.write_images(photos, out, **{"shards": SHARDS, "shuffle": False, **options})


def checks(out):
    manifest = json.loads((out / "_fasttfr/train.json").read_text())
    assert "check" not in manifest["options"]
    return {shard["check"] for shard in manifest["shards"]}


def test_every_scan_is_checked_by_default(photos, out, tmp_path):
    assert (write(photos, out).records, checks(out)) == (IMAGES - 1, {"decode"})
    assert run(command("images", photos, tmp_path / "other")).returncode == 0
    assert fasttfr.count(tmp_path / "other") == IMAGES - 1


@pytest.mark.parametrize(("first", "then"), [("structure", "decode"), ("decode", "structure")])
def test_a_finished_split_is_accepted_as_it_is(photos, out, first, then):
    shard = write(photos, out, check=first).shards[0]
    before, shards = tree(out), shard_bytes(out)
    assert write(photos, out, check=then).resumed == SHARDS
    os.unlink(shard)
    assert write(photos, out, check=then).resumed == SHARDS - 1
    assert tree(out) == before
    os.utime(photos / "cat/0.jpg", (1, 1))
    assert write(photos, out, check=then).resumed == SHARDS
    assert (shard_bytes(out), checks(out)) == (shards, {first})


def test_overwrite_checks_again_what_was_checked_less(photos, out, undisturbed):
    assert write(photos, out, check="structure").records == IMAGES
    assert write(photos, out, overwrite=True).resumed == 0
    assert write(photos, out, overwrite=True, check="structure").resumed == SHARDS
    assert tree(out) == undisturbed(shuffle=False)


def test_so_does_an_unfinished_job(photos, out, undisturbed):
    begin(photos, out, shuffle=False, check="structure")
    assert not write(photos, out, part=(1, 2)).finished
    assert write(photos, out).resumed == SHARDS // 2
    assert tree(out) == undisturbed(shuffle=False)


def test_an_unfinished_job_keeps_what_was_checked_more(photos, out):
    begin(photos, out, shuffle=False)
    assert write(photos, out, check="structure").resumed == SHARDS // 2
    assert checks(out) == {"decode", "structure"}


def test_the_number_of_shards_does_not_depend_on_it(photos, out):
    options = {
        "shards": None,
        "shard_size": 5000,
        "encoding": "jpeg",
        "channels": 3,
        "resize": 200,
        "fit": "longer",
        "dry_run": True,
    }
    plans = [write(photos, out, check=check, **options) for check in ("structure", "decode")]
    assert (plans[0].shards, plans[0].bytes) == (plans[1].shards, plans[1].bytes)


def test_a_file_that_joins_a_finished_shard_is_checked_as_the_call_asks(photos, out):
    mended = photos / "cat/1.jpg"
    mended.write_bytes(b"")
    assert write(photos, out, check="structure").records == IMAGES - 1
    mended.write_bytes((photos / "cat/0.jpg").read_bytes())
    assert [each.path for each in write(photos, out).skipped] == [str(mended)]
    mended.write_bytes(jpeg(2))
    assert (write(photos, out).records, checks(out)) == (IMAGES, {"structure"})
