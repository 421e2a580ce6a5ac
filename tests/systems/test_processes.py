"""Locks, open files, kills and Ctrl-C, in ways that every system has."""

import subprocess
import sys

import pytest
from pictures import collection
from scale_support import PATIENCE, command, run, script, started, tree

import fasttfr

WAITING_WRITER = """
import sys, fasttfr

writer = fasttfr.ShardWriter(sys.argv[1])
writer.write({"blob": bytes(1 << 20)})
print("waiting", flush=True)
sys.stdin.read()
"""

INTERRUPTED = """
import os, signal, sys, time, fasttfr
from fasttfr._dataset.transaction import SplitTransaction
from fasttfr._threads import map_ahead

def interrupt_and_hang(*arguments):
    time.sleep(0.3)
    signal.raise_signal(signal.SIGINT)
    time.sleep(600)

SplitTransaction.publish = interrupt_and_hang
try:
    if sys.argv[1] == "job":
        fasttfr.write_images(*sys.argv[2:])
    else:
        list(map_ahead(interrupt_and_hang, [0], 1, 1))
except KeyboardInterrupt:
    print("interrupted", flush=True)
    os._exit(0)
"""


@pytest.fixture
def photos(tmp_path):
    return collection(tmp_path / "photos", per_class=4)


def test_a_job_keeps_another_out_until_it_is_killed(photos, tmp_path):
    out = tmp_path / "out"
    with started(script(WAITING_WRITER, out), stdin=subprocess.PIPE) as job:
        assert job.stdout.readline() == "waiting\n"
        with pytest.raises(fasttfr.DatasetError, match="another job"):
            fasttfr.write_images(photos, out, overwrite=True)
        assert list(out.rglob("*.tmp"))
        job.kill()
        job.wait(PATIENCE)
    for folder in (out, tmp_path / "undisturbed"):
        fasttfr.write_images(photos, folder, overwrite=True)
    assert tree(out) == tree(tmp_path / "undisturbed")


def test_two_processes_share_one_job(photos, tmp_path):
    arguments = command("images", photos, tmp_path / "out", "--shards", 12)
    with started(arguments) as first, started(arguments) as second:
        assert (first.wait(PATIENCE), second.wait(PATIENCE)) == (0, 0)
    fasttfr.write_images(photos, tmp_path / "undisturbed", shards=12)
    assert tree(tmp_path / "out") == tree(tmp_path / "undisturbed")


@pytest.mark.parametrize("waiting_for", ["job", *["thread"] * (sys.platform == "win32")])
def test_ctrl_c_ends_a_wait(photos, tmp_path, waiting_for):
    result = run(script(INTERRUPTED, waiting_for, photos, tmp_path / "out"))
    assert result.stdout == "interrupted\n"


def write(writer, first):
    with writer:
        for number in range(first, first + 30):
            writer.write({"id": number})


def test_a_file_is_replaced_while_it_is_open(tmp_path):
    write(fasttfr.Writer(tmp_path / "a.tfrecord"), 0)
    dataset = fasttfr.Dataset(tmp_path / "a.tfrecord")
    assert dataset[0]["id"] == 0
    write(fasttfr.Writer(tmp_path / "a.tfrecord"), 100)
    assert dataset[1]["id"] == 1
    assert fasttfr.Dataset(tmp_path / "a.tfrecord")[1]["id"] == 101
    del dataset
    assert [path.name for path in tmp_path.iterdir()] == ["a.tfrecord"]


@pytest.mark.parametrize("new_size", [10, 30])
def test_a_split_is_replaced_while_its_shards_are_open(tmp_path, new_size):
    write(fasttfr.ShardWriter(tmp_path, records_per_shard=10), 0)
    dataset = fasttfr.Dataset(tmp_path)
    assert [row["id"] for row in dataset] == list(range(30))
    write(fasttfr.ShardWriter(tmp_path, records_per_shard=new_size, overwrite=True), 100)
    assert [row["id"] for row in fasttfr.Reader(tmp_path)] == list(range(100, 130))
    assert fasttfr.verify(tmp_path).ok


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows lets a program forbid it")
def test_a_file_that_another_program_holds_loses_nothing(tmp_path):
    target = tmp_path / "a.tfrecord"
    write(fasttfr.Writer(target), 0)
    with target.open("rb"), pytest.raises(PermissionError, match="close any program") as caught:
        write(fasttfr.Writer(target), 100)
    [kept] = set(tmp_path.iterdir()) - {target}
    assert kept.name in str(caught.value)
    assert [fasttfr.Dataset(file)[0]["id"] for file in (target, kept)] == [0, 100]
