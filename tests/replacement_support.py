"""Replacements of a split by both writers. Run as a program, it tries them under faults."""

import json
import os
import sys
import traceback

import fasttfr
from fasttfr import ShardWriter, write_images


def rows(first, per_shard, **options):
    def write(photos, out):
        with ShardWriter(out, records_per_shard=per_shard, overwrite=True, **options) as writer:
            writer.write_batch({"id": list(range(first, first + 6))})

    return write


def images(file="", **options):
    return lambda photos, out: write_images(photos, os.path.join(out, file), workers=1, **options)


# Each is the call that wrote the older split, the call that replaces it, and what to read.
REPLACEMENTS = {
    "rows under the same names": (rows(0, 2), rows(10, 3), "train-*"),
    "rows with gzip": (rows(0, 3), rows(10, 3, compression="gzip"), "train-*"),
    "images under the same names": (
        images(shards=2),
        images(shards=2, seed=1, overwrite=True),
        "train-*",
    ),
    "images over rows": (
        rows(0, 3),
        images(shards=2, name="t{count}-{index}", overwrite=True),
        "t*",
    ),
    "images in one file": (
        images("all.tfrecord"),
        images("all.tfrecord", seed=1, overwrite=True),
        "all.tfrecord",
    ),
}
CHANGES = ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "fcntl.flock", "open")


def raise_at(operations):
    """Unlike a signal, this interrupt cannot be held back."""

    def hook(event, arguments):
        nonlocal operations
        if event in CHANGES and (event != "open" or arguments[2] & os.O_CREAT):
            operations -= 1
            if operations == -1:
                os.write(1, b"struck ")
                raise KeyboardInterrupt

    sys.addaudithook(hook)


def holds_a_lock():
    """A lock's file that is merely open keeps nobody out."""
    import fcntl

    for link in [f"/proc/self/fd/{fd}" for fd in os.listdir("/proc/self/fd")]:
        if any(name in os.path.realpath(link) for name in (".lock", ".turn")):
            with open(link, "rb") as again:
                try:
                    fcntl.flock(again, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    return True
    return False


def attempt(photos, out, name, kind, operations):
    os.environ.update(FAULT=f"any-{kind}", FAULT_AFTER=str(operations))
    if kind == "exception":
        raise_at(operations)
    try:
        REPLACEMENTS[name][1](photos, out)
    except KeyboardInterrupt:
        assert kind in ("interrupt", "exception")
        assert not holds_a_lock()
    except OSError as error:
        assert kind == "full" and "free some space" in str(error)
        assert not holds_a_lock()


if __name__ == "__main__":
    # Forks for each line that it reads, which spares a start of Python for each fault.
    fasttfr.write_images(sys.argv[1], "unused", dry_run=True)
    for line in sys.stdin:
        if not (child := os.fork()):
            try:
                attempt(sys.argv[1], *json.loads(line))
            except BaseException:
                os.write(1, f"{traceback.format_exc()!r} ".encode())
                os._exit(1)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
