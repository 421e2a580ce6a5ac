"""Ctrl-C costs a writer no record, and leaves no lock held."""

import io
import itertools
import os
import re
import signal
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from pictures import collection
from record_support import ids
from replacement_support import holds_a_lock

import fasttfr

PADDING = np.random.default_rng(0).bytes(100_000)
PACKAGE = os.path.dirname(fasttfr.__file__)
# Every module that takes or releases a lock, wherever it is.
LOCK_HOLDERS = tuple(
    str(file)
    for file in Path(PACKAGE).rglob("*.py")
    if re.search(r"SplitLock|transaction\.release\(", file.read_text(encoding="utf-8"))
)


class Interrupter:
    """Acts at one of the places in the package where Python runs signal handlers."""

    def __init__(self, moment, act, files=PACKAGE):
        self.left, self.act, self.files = moment, act, files

    def look(self, frame, event, argument):
        if event in ("call", "c_return") and frame.f_code.co_filename.startswith(self.files):
            self.left -= 1
            if self.left == -1:
                self.act()

    def __enter__(self):
        sys.setprofile(self.look)
        return self

    def __exit__(self, *details):
        sys.setprofile(None)


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def raise_interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("opener", "step"),
    [
        (lambda path: fasttfr.Writer(path), 1),
        (lambda path: fasttfr.Writer(path, compression="gzip"), 3),
        (lambda path: fasttfr.ShardWriter(path, records_per_shard=5), 23),
    ],
)
def test_an_interrupt_that_is_caught_keeps_every_record(tmp_path, opener, step):
    for moment in itertools.count(0, step):
        with opener(tmp_path / str(moment)) as writer:
            caught = 0
            with Interrupter(moment, ctrl_c) as interrupter:
                for number in range(12):
                    try:
                        writer.write({"id": number, "padding": PADDING})
                    except KeyboardInterrupt:
                        caught += 1
        assert caught == (interrupter.left < 0)
        assert ids(fasttfr.Reader(tmp_path / str(moment))) == list(range(12))
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if not caught:
            break
    assert moment > 10


class InterruptedFile(io.BytesIO):
    def __init__(self, signals):
        super().__init__()
        self.signals = signals

    def write(self, data):
        while self.signals:
            self.signals -= 1
            ctrl_c()
        return super().write(data)


def test_an_interrupted_batch_keeps_its_first_rows():
    with fasttfr.Writer(file := InterruptedFile(1)) as writer:
        with pytest.raises(KeyboardInterrupt):
            writer.write_batch({"id": np.arange(100_000)})
        with pytest.raises(fasttfr.FeatureError, match="one kind"):
            writer.write({"id": "text"})
        writer.write({"id": -1})
    *first, last = ids(fasttfr.Reader(io.BytesIO(file.getvalue())))
    assert (first, last) == (list(range(len(first))), -1)
    assert 0 < len(first) < 100_000


def test_a_second_interrupt_ends_a_write_that_hangs():
    writer = fasttfr.Writer(InterruptedFile(2))
    with pytest.raises(KeyboardInterrupt):
        writer.write(bytes(2**20))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    with pytest.raises(OSError, match="a write failed: KeyboardInterrupt"):
        writer.close()


def test_an_interrupt_during_close_waits_until_the_file_is_there(tmp_path):
    writer = fasttfr.Writer(tmp_path / "a")
    writer.write({"id": 7})
    with pytest.raises(KeyboardInterrupt), Interrupter(0, ctrl_c):
        writer.close()
    assert ids(fasttfr.Reader(tmp_path / "a")) == [7]


def write_rows(photos, out):
    with fasttfr.ShardWriter(out, overwrite=True) as writer:
        writer.write({"id": 1})


def write_images(photos, out):
    fasttfr.write_images(photos, out, shards=1, workers=1, overwrite=True)


@pytest.mark.posix
@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs /proc")
@pytest.mark.filterwarnings(
    "ignore::pytest.PytestUnraisableExceptionWarning", "ignore:.*never closed"
)
@pytest.mark.parametrize("write", [write_rows, write_images])
def test_no_interrupt_leaves_a_lock_held(tmp_path, write):
    photos = collection(tmp_path / "photos", 1)
    write(photos, tmp_path / "warm")
    with fasttfr.ShardWriter(tmp_path / "open"):
        assert holds_a_lock()
    for moment in itertools.count():
        with Interrupter(moment, raise_interrupt, LOCK_HOLDERS) as interrupter:
            try:
                write(photos, tmp_path / str(moment))
            except KeyboardInterrupt:
                sys.setprofile(None)
                assert not holds_a_lock(), moment  # while the traceback keeps every frame alive
        if interrupter.left >= 0:
            break
    assert moment > 100


def test_an_interrupt_while_workers_start_is_raised_as_itself(tmp_path):
    photos = collection(tmp_path / "photos", 1)
    files = (threading.__file__, f"{PACKAGE}/_dataset/schedule.py")
    for moment in itertools.count():
        out = tmp_path / str(moment)
        with Interrupter(moment, ctrl_c, files) as interrupter:
            try:
                fasttfr.write_images(photos, out, shards=1, workers=1)
            except KeyboardInterrupt:
                continue
        if interrupter.left >= 0:
            break
    assert moment > 30
