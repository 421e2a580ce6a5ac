"""Whatever stops a replacement, the split reads whole, and the same call finishes it."""

import itertools
import json
import shutil
import signal
import subprocess
import sys

import pytest
import replacement_support
from replacement_support import REPLACEMENTS
from scale_support import IMAGES, Interrupted, started, tree

import fasttfr
from fasttfr._dataset.store import SplitStore


def records(source, **options):
    return list(fasttfr.Reader(source, **options).records())


def files(folder):
    """Each ShardWriter gives its manifest a random job."""
    found = tree(folder)
    for name in [name for name in found if name.endswith(".json")]:
        found[name] = json.loads(found[name]) | {"job": None}
    return found


@pytest.mark.parametrize("kind", ["kill", "interrupt", "exception", "full"])
@pytest.mark.parametrize("name", REPLACEMENTS)
@pytest.mark.slow
def test_a_fault_at_every_file_operation(photos, out, tmp_path, fault, name, kind):
    write_old, write_new, pattern = REPLACEMENTS[name]
    write_old(photos, tmp_path / "old")
    write_new(photos, tmp_path / "new")
    versions, seen = [records(tmp_path / "old"), records(tmp_path / "new")], []
    program = [sys.executable, replacement_support.__file__, str(photos)]
    with started(program, fault("none", out), stdin=subprocess.PIPE) as process:
        for step in itertools.count():
            shutil.rmtree(out, ignore_errors=True)
            shutil.copytree(tmp_path / "old", out)
            print(json.dumps([str(out), name, kind, step]), file=process.stdin, flush=True)
            *struck, status = process.stdout.readline().split()
            assert int(status) == (-signal.SIGKILL if struck and kind == "kill" else 0), " ".join(
                struck
            )
            seen.append(versions.index(records(out)))
            assert records(out / pattern) == versions[seen[-1]]
            assert fasttfr.verify(out).ok
            if "gzip" not in name:
                assert len(list(fasttfr.Dataset(out))) == len(versions[seen[-1]])
            if not struck:
                break
            write_new(photos, out)
            assert files(out) == files(tmp_path / "new"), step
    assert step > 25
    assert (seen[0], seen[-1]) == (0, 1)


@pytest.fixture
def cut_short(monkeypatch):
    """Runs a call until it has moved one staged shard into place."""

    def run(call):
        def move_one(store, index, manifest):
            if index:
                raise Interrupted
            move(store, index, manifest)

        move = SplitStore._move_into_place
        with monkeypatch.context() as patch, pytest.raises(Interrupted):
            patch.setattr(SplitStore, "_move_into_place", move_one)
            call()

    return run


def test_every_reader_sees_through_a_commit(photos, out, cut_short):
    fasttfr.write_images(photos, out, shards=5)
    cut_short(lambda: fasttfr.write_images(photos, out, shards=3, seed=1, overwrite=True))
    expected = fasttfr.write_images(photos, out.parent / "new", shards=3, seed=1)
    names = [row["image/filename"] for row in fasttfr.Reader(expected.shards, "auto")]
    for opener in (fasttfr.Reader, fasttfr.Dataset, fasttfr.Stream):
        for source in (out, out / "*.tfrecord", sorted(out.glob("train-*"))):
            assert [row["image/filename"] for row in opener(source, "auto")] == names
    assert (fasttfr.count(out), fasttfr.info(out).files) == (len(names), 3)
    with pytest.raises(fasttfr.DatasetError, match="some of its files are old and some new"):
        fasttfr.Reader(out / "*-of-00005.tfrecord")


def test_a_reader_follows_the_shards_when_the_commit_is_finished(photos, out, cut_short):
    fasttfr.write_images(photos, out, shards=5)
    cut_short(lambda: fasttfr.write_images(photos, out, shards=3, overwrite=True))
    opened = [opener(out) for opener in (fasttfr.Reader, fasttfr.Dataset, fasttfr.Stream)]
    assert fasttfr.write_images(photos, out, shards=3).resumed == 3
    assert [len(list(rows)) for rows in opened] == [IMAGES] * 3


def test_tensorflow_sees_through_a_commit(out, tf, cut_short):
    write_old, write_new, _ = REPLACEMENTS["rows under the same names"]
    write_old(None, out)
    cut_short(lambda: write_new(None, out))
    assert [int(row["id"]) for row in fasttfr.tensorflow.dataset(out)] == list(range(10, 16))


def test_any_later_call_finishes_a_commit(photos, out, undisturbed, cut_short):
    fasttfr.write_images(photos, out, shards=5)
    cut_short(lambda: fasttfr.write_images(photos, out, shards=3, overwrite=True))
    with pytest.raises(FileExistsError, match="with shards=3, not 5"):
        fasttfr.write_images(photos, out, shards=5)
    assert tree(out) == undisturbed(shards=3)


def test_a_replacement_resumes_with_what_it_staged(photos, out, undisturbed):
    fasttfr.write_images(photos, out, shards=6)
    before, options = records(out), {"shards": 6, "seed": 1, "overwrite": True}
    assert not fasttfr.write_images(photos, out, part=(0, 2), **options).finished
    assert records(out) == before
    assert fasttfr.write_images(photos, out, shards=6).resumed == 6
    assert fasttfr.write_images(photos, out, **options).resumed == 3
    assert tree(out) == undisturbed(seed=1)


def test_a_replacement_that_fails_leaves_no_trace(photos, out):
    fasttfr.write_images(photos, out, shards=2)
    before = tree(out)
    with pytest.raises(fasttfr.ImageError):
        fasttfr.write_images(photos, out, max_pixels=1, overwrite=True)
    assert tree(out) == before


@pytest.mark.parametrize("name", ["rows under the same names", "images under the same names"])
def test_files_without_a_manifest_stay_until_the_commit_too(photos, out, name, monkeypatch):
    def fail(*arguments):
        raise Interrupted

    write_old, write_new, pattern = REPLACEMENTS[name]
    write_old(photos, out)
    shutil.rmtree(out / "_fasttfr")
    before = records(out)
    monkeypatch.setattr("fasttfr._dataset.transaction.SplitTransaction.prepare_commit", fail)
    with pytest.raises(Interrupted):
        write_new(photos, out)
    assert records(out) == records(out / pattern) == before


@pytest.mark.parametrize("name", ["rows with gzip", "images under the same names"])
def test_a_store_that_stops_taking_changes(photos, bucket, tmp_path, name, monkeypatch):
    def refuse_later_changes(request):
        return request.method not in ("GET", "HEAD") and next(changes) >= step

    monkeypatch.setattr("fsspec.config.conf", {bucket.server.scheme: bucket.server.options})
    write_old, write_new, _ = REPLACEMENTS[name]
    write_old(photos, tmp_path / "old")
    write_new(photos, tmp_path / "new")
    versions, seen = [records(tmp_path / "old"), records(tmp_path / "new")], set()
    for step in range(0, 100, 3):
        url, changes = bucket.upload(tree(tmp_path / "old"), str(step)), itertools.count()
        bucket.server.intercept = refuse_later_changes
        try:
            write_new(photos, url)
            break
        except PermissionError:
            bucket.server.intercept = lambda request: False
        seen.add(versions.index(records(url)))
        write_new(photos, url)
        assert records(url) == versions[1]
        assert bucket.tree(str(step)).keys() == tree(tmp_path / "new").keys()
    assert seen == {0, 1}


@pytest.mark.parametrize("name", ["rows under the same names", "images under the same names"])
def test_a_commit_that_a_power_cut_has_torn(photos, out, tmp_path, cut_short, name):
    write_old, write_new, _ = REPLACEMENTS[name]
    write_old(photos, out)
    cut_short(lambda: write_new(photos, out))
    (out / "_fasttfr/train.staged/commit.json").write_bytes(b"")
    with pytest.raises(fasttfr.DatasetError, match="may be old and some new"):
        records(out)
    for folder in (out, tmp_path / "new"):
        write_new(photos, folder)
    assert files(out) == files(tmp_path / "new")
