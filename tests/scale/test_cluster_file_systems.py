"""File systems whose locks or renames are missing or fail."""

import errno
import itertools
import os
import sys

import pytest
from scale_support import SHARDS, tree

import fasttfr

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these are POSIX's errors")


def failing(number):
    def fail(*arguments):
        raise OSError(number, os.strerror(number))

    return fail


@pytest.mark.parametrize("number", [524, errno.ENOTSUP, errno.ENOLCK, errno.ENOSYS])
def test_without_locks(photos, out, undisturbed, monkeypatch, number):
    expected = undisturbed()
    monkeypatch.setattr("fcntl.flock", failing(number))
    fasttfr.write_images(photos, out, shards=SHARDS)
    assert tree(out) == expected


@pytest.mark.parametrize("stale_call", range(6))
def test_a_stale_lock_file_is_opened_again(photos, out, undisturbed, monkeypatch, stale_call):
    import fcntl

    expected, calls, flock, stale = undisturbed(), itertools.count(), fcntl.flock, []

    def flock_unless_stale(file, operation):
        if next(calls) == stale_call:
            stale.append(file)
        (failing(errno.ESTALE) if file in stale else flock)(file, operation)

    monkeypatch.setattr(fcntl, "flock", flock_unless_stale)
    fasttfr.write_images(photos, out, shards=SHARDS)
    assert stale
    assert tree(out) == expected


def test_a_mount_that_stays_stale_is_an_error(photos, out, monkeypatch):
    monkeypatch.setattr("fcntl.flock", failing(errno.ESTALE))
    with pytest.raises(OSError, match=f"Stale.*{out}"):
        fasttfr.write_images(photos, out)


def test_a_writer_keeps_the_file_that_it_cannot_rename(tmp_path, monkeypatch):
    monkeypatch.setattr("os.replace", failing(errno.ENOSYS))
    with pytest.raises(OSError, match="s3://") as caught, fasttfr.Writer(tmp_path / "a") as writer:
        writer.write({"id": 7})
    [kept] = tmp_path.iterdir()
    assert str(kept) in str(caught.value)
    assert [row["id"] for row in fasttfr.Reader(kept)] == [7]


def test_a_job_that_could_rename_nothing_ends_before_it_reads(photos, out, monkeypatch):
    monkeypatch.setattr("os.replace", failing(errno.ENOSYS))
    with pytest.raises(OSError, match="s3://"):
        fasttfr.write_images(photos, out, shards=1, progress=lambda *_: pytest.fail("it began"))
    with pytest.raises(OSError, match="s3://"):
        fasttfr.ShardWriter(out)


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_shard_writer_keeps_the_rows_that_it_cannot_publish(out, monkeypatch, overwrite):
    if overwrite:
        fasttfr.ShardWriter(out).close()
    writer = fasttfr.ShardWriter(out, records_per_shard=10, overwrite=overwrite)
    writer.write_batch({"id": range(15), "filler": [bytes(1 << 20)] * 15})
    monkeypatch.setattr("os.replace", failing(errno.EACCES))
    with pytest.raises(PermissionError, match=r"stays in .*\.tmp"):
        writer.close()
    kept = [*out.glob("*.tfrecord"), *out.rglob("*.shard"), *out.rglob("*.tmp")]
    assert [row["id"][0] for file in kept for row in fasttfr.Reader(file)] == list(range(15))
