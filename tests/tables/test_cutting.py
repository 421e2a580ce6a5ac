"""One cut by fractions serves pictures, records and rows."""

import json
from pathlib import Path

import numpy as np
import pytest
from pictures import collection, save_files
from record_support import ids, write_ids, write_rows
from scale_support import inodes, tree

import fasttfr
from fasttfr import DatasetError, ImageError, Reader
from fasttfr._dataset.upgrade import cut_by_position

CUT = {"train": 0.8, "val": 0.2}


def by_rewrite(numbers, out, **options):
    source = write_rows(f"{out}.tfrecord", [{"id": number} for number in numbers])
    return fasttfr.rewrite(source, out, **{"split": CUT, **options})


def by_table(numbers, out, **options):
    pytest.importorskip("pyarrow")
    return fasttfr.write_table({"id": np.array(numbers)}, out, **{"split": CUT, **options})


def held_back(out):
    return set(ids(Reader(out, "auto", split="val")))


@pytest.mark.parametrize("write", [by_rewrite, by_table])
def test_one_more_row_moves_at_most_two_others(write):
    assert write(range(1000), "first").splits == {"train": 800, "val": 200}
    for new in range(1000, 1005):
        write([new, *range(1000)], f"with-{new}")
        assert len((held_back("first") ^ held_back(f"with-{new}")) - {new}) <= 2
    write(range(1000), "reseeded", seed=1)
    assert 20 < len(held_back("first") & held_back("reseeded")) < 60


def test_both_calls_cut_alike():
    by_rewrite(range(100), "a")
    by_table(range(100)[::-1], "b", shuffle=True)
    assert held_back("a") == held_back("b")


@pytest.mark.parametrize("write", [by_rewrite, by_table])
def test_equal_records_stay_on_one_side(write):
    assert write([*range(50)] * 3, "out").splits == {"train": 120, "val": 30}
    assert held_back("out").isdisjoint(ids(Reader("out", "auto", split="train")))


def by_images(numbers, out, **options):
    return fasttfr.write_images(collection(Path("photos"), len(numbers), ["cat"]), out, **options)


@pytest.mark.parametrize("write", [by_rewrite, by_table, by_images])
def test_no_split_is_left_empty(write):
    with pytest.raises(DatasetError, match=r"'val' with none of 4 .*larger fraction"):
        write(range(4), "out", split={"train": 0.999, "val": 0.001})
    assert not Path("out").exists()
    assert write(range(4), "out", split={"train": 0.5, "val": 0.5}).splits["val"] == 2


def test_one_group_cannot_be_cut():
    with pytest.raises(DatasetError, match="make the groups of group_by smaller"):
        by_images(range(4), "out", split=CUT, group_by=lambda path: "all")


@pytest.mark.filterwarnings("ignore:skipped")
@pytest.mark.parametrize(
    ("good", "bad", "what"),
    [("cat", "dog", "class 'dog'"), ("train/cat", "val/cat", "split 'val'")],
)
def test_skips_may_not_empty_a_class_or_a_split(good, bad, what):
    collection(Path("photos"), 30, [good])
    save_files(Path("photos"), {f"{bad}/{n}.jpg": b"<html>" for n in range(2)})
    with pytest.raises(ImageError, match=rf"(?s)of {what} is unusable.*\.jpg.*max_skipped=2"):
        fasttfr.write_images("photos", "out")
    with pytest.raises(DatasetError, match="unfinished"):
        fasttfr.count("out")
    assert fasttfr.write_images("photos", "out", max_skipped=2).records == 30
    assert fasttfr.write_images("photos", "out").finished


def test_a_cut_of_release_2_is_accepted_and_mended(monkeypatch):
    """That release cut by position, and stored no `release`."""
    positions = cut_by_position(10, CUT, 0)
    assert positions["val"].tolist() == [0, 9]
    with monkeypatch.context() as patch:
        patch.setattr("fasttfr._dataset.cut.Cut.parts", lambda cut, sides: positions)
        fasttfr.rewrite(write_ids("rows", 10), "out", split=CUT)
    for file in Path("out/_fasttfr").glob("*.json"):
        file.write_text(json.dumps(json.loads(file.read_text()) | {"release": 2}))
    before = inodes("out")
    assert (fasttfr.rewrite("rows", "out", split=CUT).resumed, inodes("out")) == (2, before)
    shard = Path("out/val-00000-of-00001.tfrecord")
    stored = tree("out")[shard.name]
    shard.unlink()
    assert (fasttfr.rewrite("rows", "out", split=CUT).resumed, shard.read_bytes()) == (1, stored)
