"""Run as a program in an empty folder, it kills a rewrite at each file operation in turn."""

import itertools
import os
import shutil
import sys
import warnings

from record_support import write_ids, write_rows
from replacement_support import CHANGES
from scale_support import tree

from fasttfr import Reader, info, rewrite

SHUFFLE = {"shuffle": True, "shards": 2, "workers": 1, "overwrite": True}
HALVES = {"train": 0.5, "validation": 0.5}


def shifted(row):
    return {"id": row["id"] + 100}


# Each is the call, and the folder that it writes.
REWRITES = {
    "into a new folder": (lambda: rewrite("two", "new", **SHUFFLE), "new"),
    "two splits in place": (lambda: rewrite("two", "two", **SHUFFLE), "two"),
    "a merge in place": (lambda: rewrite(["one", "packed"], "one", **SHUFFLE), "one"),
    "a cut in place": (lambda: rewrite("one", "one", split=HALVES, **SHUFFLE), "one"),
    "a cut in place under new names": (
        lambda: rewrite("one", "one", split={"a": 0.5, "b": 0.5}, **SHUFFLE),
        "one",
    ),
    "a transform in place": (lambda: rewrite("two", "two", transform=shifted, **SHUFFLE), "two"),
    "other names in place": (lambda: rewrite("parts", "parts", **SHUFFLE), "parts"),
    "another tool's folder in place": (lambda: rewrite("other", "other", **SHUFFLE), "other"),
}


def make_sources():
    write_ids("one", 8, 3)
    write_ids("two", 8, 3)
    write_ids("two", 4, first=8, split="test")
    write_ids("packed", 4, first=8, compression="gzip")
    os.mkdir("other")
    os.mkdir("parts")
    write_rows("parts/part-0.tfrecord", [{"id": n} for n in range(4)])
    for split in ("train", "test"):
        write_rows(f"other/{split}-00000-of-00001.tfrecord", [{"id": n} for n in range(4)])


def die_at(operations):
    def hook(event, arguments):
        nonlocal operations
        if event in CHANGES and (event != "open" or arguments[2] & os.O_CREAT):
            operations -= 1
            if operations == -1:
                os._exit(9)

    sys.addaudithook(hook)


def visible(folder):
    return {name: data for name, data in tree(folder).items() if "/." not in name}


def content(folder):
    """Each split's records, or None if there is no dataset."""
    try:
        splits = list(info(folder).splits)
    except FileNotFoundError:
        return None
    found = {name: sorted(Reader(folder, split=name).records()) for name in splits or [None]}
    return {name: records for name, records in found.items() if records}


def main(name):
    warnings.simplefilter("ignore")
    call, out = REWRITES[name]
    os.mkdir("sources")
    os.chdir("sources")
    make_sources()
    before = content(out)
    for operations in itertools.count(-1):
        os.chdir("..")
        os.chdir(shutil.copytree("sources", str(operations)))
        if operations < 0:
            call()
            expected, after = visible(out), content(out)
            continue
        if not (child := os.fork()):
            die_at(operations)
            call()
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, 9), status
        assert content(out) in (before, after), operations
        if status or "transform" not in name:  # a call that has returned applies it again
            call()
        assert visible(out) == expected, (operations, sorted(visible(out)))
        if status == 0:
            return operations


if __name__ == "__main__":
    print(main(sys.argv[1]))
