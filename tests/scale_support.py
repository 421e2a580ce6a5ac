"""What the tests of recovery and scale share."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import fasttfr

SHARDS = 6
IMAGES = 36
PATIENCE = 120  # seconds; only a hang comes near it


class Interrupted(Exception):
    pass


def tree(folder):
    """{relative path: bytes} of every file below the folder, hidden ones too."""
    paths = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def inodes(folder):
    """{name: identity} of the shards, which changes when one is written again."""
    statuses = {path.name: path.stat() for path in Path(folder).glob("*.tfrecord*")}
    return {name: (status.st_ino, status.st_mtime_ns) for name, status in statuses.items()}


def stored_names(source, **options):
    return [row["image/filename"][0].decode() for row in fasttfr.Reader(source, **options)]


def begin(source, out, **options):
    """Leaves an unfinished job with every other shard written."""
    report = fasttfr.write_images(source, out, **{"shards": SHARDS, "part": (0, 2), **options})
    assert not report.finished
    return report


def assert_unfinished(out, **options):
    with pytest.raises(fasttfr.DatasetError, match="unfinished"):
        list(fasttfr.Reader(out, **options))


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)


def command(*arguments):
    return [sys.executable, "-m", "fasttfr", *map(str, arguments)]


def script(code, *arguments):
    return [sys.executable, "-c", code, *map(str, arguments)]


@contextmanager
def started(arguments, env=None, **options):
    process = subprocess.Popen(
        arguments,
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )
    with process:
        try:
            yield process
        finally:
            process.kill()


def run(arguments, env=None):
    with started(arguments, env) as process:
        output, errors = process.communicate(timeout=PATIENCE)
    return subprocess.CompletedProcess(arguments, process.returncode, output, errors)
