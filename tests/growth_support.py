"""What the tests of growing datasets share."""

from pathlib import Path

import pytest
from pictures import jpeg, save_files
from scale_support import inodes, tree

import fasttfr

CUT = {"train": 0.75, "validation": 0.25}


def add(kind, numbers, root="photos"):
    """Each number gives another picture."""
    save_files(Path(root), {f"{kind}/{number}.jpg": jpeg(number) for number in numbers})


def stored(out):
    """{name: (split, picture, class, id)}, of which no name may come twice."""
    found = {}
    for split in fasttfr.info(out).splits:
        for row in fasttfr.Reader(out, "auto", split=split):
            name, text = row["image/filename"].decode(), row["image/class/text"].decode()
            assert name not in found
            found[name] = (split, row["image/encoded"], text, int(row["image/class/label"]))
    return found


def assert_refused(call, match, out="out", error=FileExistsError):
    before, files = tree(out), inodes(out)
    with pytest.raises(error, match=match):
        call()
    assert (tree(out), inodes(out)) == (before, files)
