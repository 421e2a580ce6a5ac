"""Two calls on one split. A progress callback runs the second while the first holds the lock."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from scale_support import IMAGES, PATIENCE, SHARDS, command, script, started, tree

import fasttfr
from fasttfr._dataset.transaction import SplitTransaction

KILLED_WITH_A_FORKED_CHILD = """
import os, signal, sys
import fasttfr

def fork_and_die(done, total):
    if os.fork():
        os.kill(os.getpid(), signal.SIGKILL)
    print("forked", flush=True)
    sys.stdin.read()
    os._exit(0)

fasttfr.write_images(sys.argv[1], sys.argv[2], progress=fork_and_die)
"""


def write(photos, out, meanwhile=None, **options):
    def progress(done, total):
        if meanwhile and not done:
            meanwhile()

    return fasttfr.write_images(photos, out, **{"shards": SHARDS, **options}, progress=progress)


def test_a_different_job_is_refused(photos, out, undisturbed):
    def intrude():
        with pytest.raises(fasttfr.DatasetError, match="another job"):
            write(photos, out, seed=1, overwrite=True)
        with pytest.raises(fasttfr.DatasetError, match="another job"):
            fasttfr.ShardWriter(out, overwrite=True)

    write(photos, out, intrude)
    assert tree(out) == undisturbed()


def test_an_open_shard_writer_keeps_a_job_out(photos, out):
    with fasttfr.ShardWriter(out), pytest.raises(fasttfr.DatasetError, match="another job"):
        write(photos, out, overwrite=True)


def test_another_split_is_free(photos, out):
    write(photos, out, lambda: write(photos, out, split="test"))
    assert [len(fasttfr.Dataset(out, split=name)) for name in ("train", "test")] == [IMAGES] * 2


def test_the_same_job_may_overtake(photos, out, undisturbed):
    assert write(photos, out, lambda: write(photos, out)).finished
    assert tree(out) == undisturbed()


def test_the_same_job_leaves_temporary_files_that_may_be_in_use(photos, out):
    temporary = out / "_fasttfr/.train.0123456789ab-1-01234567-0.tmp"

    def same_job():
        temporary.write_bytes(b"half")
        write(photos, out)
        assert temporary.exists()

    write(photos, out, same_job)
    assert not temporary.exists()


def test_a_late_call_does_not_reopen_a_finished_split(photos, out, monkeypatch):
    def claim_once_the_other_is_done(transaction, *arguments):
        monkeypatch.undo()
        write(photos, out)
        transaction.claim(*arguments)

    monkeypatch.setattr(SplitTransaction, "claim", claim_once_the_other_is_done)
    counts = []
    fasttfr.write_images(
        photos, out, shards=SHARDS, progress=lambda *_: counts.append(fasttfr.count(out))
    )
    assert counts == [IMAGES]


def test_the_same_job_on_threads(photos, out, undisturbed):
    expected = undisturbed()

    def write_and_count(folder):
        write(photos, folder)
        return fasttfr.count(folder)

    with ThreadPoolExecutor(4) as pool:
        for attempt in range(10):
            assert list(pool.map(write_and_count, [out / str(attempt)] * 4)) == [IMAGES] * 4
            assert tree(out / str(attempt)) == expected


def test_the_same_job_in_processes(photos, out, undisturbed):
    arguments = command("images", photos, out, "--shards", IMAGES, "--resize", 300)
    with started(arguments) as first, started(arguments) as second:
        assert (first.wait(PATIENCE), second.wait(PATIENCE)) == (0, 0)
    assert tree(out) == undisturbed(shards=IMAGES, resize=300)


def test_a_killed_jobs_forked_child_does_not_hold_the_lock(photos, out, undisturbed):
    with started(script(KILLED_WITH_A_FORKED_CHILD, photos, out), stdin=subprocess.PIPE) as job:
        assert job.stdout.readline() == "forked\n"
        assert job.wait(PATIENCE) == -signal.SIGKILL
        write(photos, out, seed=1)
    assert tree(out) == undisturbed(seed=1)


@pytest.mark.parametrize("replacing", [False, True])
def test_the_same_job_twice_without_locks(photos, out, undisturbed, monkeypatch, replacing):
    expected = undisturbed()
    monkeypatch.setattr("fcntl.flock", lambda file, operation: None)
    with ThreadPoolExecutor(2) as pool:
        for attempt in range(20):
            folder = out / str(attempt)
            if replacing:
                write(photos, folder, seed=1)
            calls = [pool.submit(write, photos, folder, overwrite=True) for _ in range(2)]
            assert [call.result().finished for call in calls] == [True, True]
            assert expected.items() <= tree(folder).items()
            assert fasttfr.verify(folder).ok
