"""With fsync=True, data is durable before its name, and every name before the manifest."""

import os
from pathlib import Path

import pytest
from scale_support import SHARDS, begin, tree

import fasttfr

pytestmark = pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs /proc")


@pytest.fixture
def calls(monkeypatch):
    """The ("fsync", path), ("rename", old, new) and ("unlink", path) that succeed, in order."""
    log = []

    def record(name, describe):
        real = getattr(os, name)

        def recording(*arguments, **options):
            real(*arguments, **options)
            log.append(describe(*arguments))

        monkeypatch.setattr(os, name, recording)

    record("fsync", lambda fd: ("fsync", Path(os.readlink(f"/proc/self/fd/{fd}"))))
    record("replace", lambda old, new: ("rename", Path(old), Path(new)))
    record("unlink", lambda path: ("unlink", Path(path)))
    return log


def assert_durable_in_order(calls, last):
    renames = {at: call for at, call in enumerate(calls) if call[0] == "rename"}
    end = max(renames)
    assert renames[end][2] == last
    for at, (_, old, new) in renames.items():
        assert ("fsync", old) in calls[:at]
        assert ("fsync", new.parent) in calls[at : end if at < end else None]


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_write_images(photos, out, calls, compression):
    fasttfr.write_images(photos, out / "new", shards=SHARDS, compression=compression, fsync=True)
    assert_durable_in_order(calls, out / "new/_fasttfr/train.json")
    assert {("fsync", out), ("fsync", out.parent)} <= set(calls)


def test_writer(tmp_path, calls):
    with fasttfr.Writer(tmp_path / "a.tfrecord", fsync=True) as writer:
        writer.write({"id": 1})
    assert_durable_in_order(calls, tmp_path / "a.tfrecord")


def test_shard_writer(out, calls):
    with fasttfr.ShardWriter(out, records_per_shard=1, fsync=True) as writer:
        writer.write_batch({"id": [1, 2]})
    assert_durable_in_order(calls, out / "_fasttfr/train.json")


def test_what_an_earlier_call_left_unsynced_is_synced(photos, out, calls):
    begin(photos, out)
    fasttfr.write_images(photos, out, shards=SHARDS)
    assert not [call for call in calls if call[0] == "fsync"]
    fasttfr.write_images(photos, out, shards=SHARDS, fsync=True)
    synced = {call[1] for call in calls if call[0] == "fsync"}
    assert synced == {out.parent, out, out / "_fasttfr", *(out / name for name in tree(out))}


def test_a_removed_shard_cannot_come_back_after_the_manifest(photos, out, calls):
    fasttfr.write_images(photos, out, shards=SHARDS, part=(0, 2))
    stray = out / "train-00000-of-00099.tfrecord"
    stray.write_bytes(b"")
    fasttfr.write_images(photos, out, shards=SHARDS, fsync=True)
    manifest = max(at for at, call in enumerate(calls) if call[0] == "rename")
    assert ("fsync", out) in calls[calls.index(("unlink", stray)) : manifest]
