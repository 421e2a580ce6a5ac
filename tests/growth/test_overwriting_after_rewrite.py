"""After a rewrite in place, overwrite still removes the splits that would share records."""

from pathlib import Path

import pytest
from growth_support import CUT, add
from record_support import ids

import fasttfr
from fasttfr import Reader, rewrite, write_images, write_table

REWRITES = [{}, {"where": lambda row: True}, {"where": lambda row: True, "compression": "gzip"}]
OTHER_CUT = {"train": 0.5, "test": 0.5}


def shuffle(**options):
    rewrite("out", "out", shuffle=True, overwrite=True, **options)
    rewrite("out", "out", shuffle=True, overwrite=True, seed=1, **options)


def blanked(row):
    return row | {"image/encoded": b""}


def splits():
    return set(fasttfr.info("out").splits)


@pytest.fixture(autouse=True)
def photos():
    add("cat", range(8))
    add("dog", range(100, 108))


@pytest.mark.parametrize("edits", [*REWRITES, {"transform": dict}, {"transform": blanked}])
@pytest.mark.parametrize("split", [None, "train", OTHER_CUT])
@pytest.mark.parametrize("resize", [None, 8])
def test_pictures_that_were_cut(edits, split, resize):
    write_images("photos", "out", split=CUT, resize=resize)
    shuffle(**edits)
    write_images("photos", "out", split=split, resize=resize, overwrite=True)
    assert splits() == (set(OTHER_CUT) if split == OTHER_CUT else {"train"})


@pytest.mark.parametrize("edits", [*REWRITES, {"transform": dict}])
@pytest.mark.parametrize("split", [None, "train", OTHER_CUT])
def test_rows_that_were_cut(edits, split):
    pytest.importorskip("pyarrow")
    table = {"id": list(range(20))}
    write_table(table, "out", split=CUT)
    shuffle(**edits)
    write_table(table, "out", split=split, overwrite=True)
    assert sorted(ids(Reader("out", "auto", split=list(splits())))) == table["id"]


@pytest.mark.parametrize("edits", REWRITES)
@pytest.mark.parametrize("split", [None, OTHER_CUT])
def test_split_folders(edits, split):
    for start, name in enumerate(["train", "val"]):
        add("cat", range(start, 8, 2), f"sets/{name}")
        add("dog", range(100 + start, 108, 2), f"sets/{name}")
    write_images("sets", "out")
    shuffle(**edits)
    if split is None:
        Path("sets/val").rename("sets/test")
    write_images("sets", "out", split=split, labels="folder", overwrite=True)
    assert splits() == {"train", "test"}


def test_a_side_into_which_more_was_merged():
    add("cat", [50], "more")
    write_images("photos", "out", split=CUT)
    write_images("more", "extra", split="validation", labels="folder", classes=["cat", "dog"])
    rewrite(["out", "extra"], "out", split="validation", overwrite=True)
    write_images("photos", "out", split="train", overwrite=True)
    assert splits() == {"train"}


def test_a_changed_side_stays_beside_other_pictures():
    add("cat", [50], "more")
    add("dog", [51], "more")
    write_images("photos", "out", split=CUT)
    shuffle(transform=blanked)
    write_images("more", "out", split="train", overwrite=True)
    assert splits() == set(CUT)


def test_a_split_from_another_source_stays():
    add("cat", [50], "held")
    add("dog", [51], "held")
    write_images("photos", "out", split=CUT)
    write_images("held", "out", split="test")
    shuffle()
    write_images("photos", "out", overwrite=True)
    assert splits() == {"train", "test"}


def test_a_split_that_was_copied_from_another_cut_stays():
    add("cat", [50], "more")
    add("dog", [51], "more")
    write_images("photos", "cut", split=CUT)
    rewrite("cut", "out", split="validation")
    for overwrite in (False, True):
        write_images("more", "out", overwrite=overwrite)
        assert splits() == {"train", "validation"}
