"""Updates in which files, folders and columns have moved."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from growth_support import CUT, add, assert_refused, stored
from pictures import jpeg

import fasttfr
from fasttfr import DatasetError, write_images, write_table


@pytest.fixture
def divided():
    add("cat", range(4), "all/train")
    add("dog", range(4, 8), "all/train")
    add("cat", [20, 21], "all/val")
    add("dog", [22, 23], "all/val")
    write_images("all", "out")


@pytest.fixture
def tables():
    pytest.importorskip("pyarrow")


def sides(key):
    return {
        np.asarray(row[key]).item(): split
        for split in CUT
        for row in fasttfr.Reader("out", "auto", split=split)
    }


@pytest.mark.parametrize("source", ["week", "week/val", "week/val/*/*.jpg"])
def test_new_validation_pictures_are_not_added_to_train(divided, source):
    add("cat", [70], "week/val")
    add("dog", [71], "week/val")
    assert_refused(lambda: write_images(source, "out", append=True), "='val'", error=DatasetError)
    write_images(source, "out", append=True, split="val")
    assert [fasttfr.count("out", split=name) for name in ("train", "val")] == [8, 6]


@pytest.mark.parametrize("name", ["val.csv", "val/rows.csv", "sales_val.csv"])
def test_new_validation_rows_are_not_added_to_train(tables, name):
    Path("val").mkdir()
    Path("train.csv").write_text("id\n1\n2\n")
    Path(name).write_text("id\n3\n")
    write_table("train.csv", "out", append=True)
    assert_refused(lambda: write_table(name, "out", append=True), "='val'", error=DatasetError)
    assert write_table(name, "out", append=True, split="val").splits == {"val": 1}


def test_a_split_that_has_gone_from_the_source_goes(divided):
    shutil.copytree("out", "other")
    write_images("all/train", "other", overwrite=True)
    assert set(fasttfr.info("other").splits) == {"train", "val"}
    shutil.copytree("all/val", "all/train", dirs_exist_ok=True)
    shutil.rmtree("all/val")
    assert "replaced: 12 stored records" in str(write_images("all", "out", overwrite=True))
    assert set(fasttfr.info("out").splits) == {"train"} and fasttfr.count("out") == 12


@pytest.mark.parametrize(("to", "change"), [("val/dog", "label"), ("train/cat", "split")])
def test_a_moved_picture_is_not_stored_twice(divided, to, change):
    os.rename("all/val/cat/20.jpg", f"all/{to}/20.jpg")
    assert_refused(lambda: write_images("all", "out", append=True), f"20.jpg has another {change}")
    assert write_images("all", "out", overwrite=True).records == 12


def test_an_edited_picture_is_noticed_from_further_down():
    add("cat", range(8))
    add("dog", range(8, 16))
    write_images("photos", "out", split=CUT)
    Path("photos/cat/3.jpg").write_bytes(jpeg(99))
    assert_refused(
        lambda: write_images("photos/cat", "out", split=CUT, append=True), "3.jpg has other content"
    )


def test_sides_outlast_resharding():
    for numbers in (range(20), range(20, 40)):
        add("cat", numbers)
        write_images("photos", "out", split=CUT, append=True)
    before = {picture: split for split, picture, *_ in stored("out").values()}
    for shards in (2, 3):
        fasttfr.rewrite("out", "out", shards=shards, overwrite=True)
    for path in list(Path("photos").glob("*/*")):
        path.rename(path.with_stem(f"x{path.stem}"))
    write_images("photos", "out", split=CUT, overwrite=True)
    assert {picture: split for split, picture, *_ in stored("out").values()} == before
    halves = dict.fromkeys(CUT, 0.5)
    fasttfr.rewrite("out", "out", shards=2, overwrite=True)
    assert write_images("photos", "out", split=halves, overwrite=True).splits["train"] == 20


@pytest.mark.parametrize("order", [("y", "id"), ("id", "y", "z"), ("id",)])
def test_rows_hold_when_columns_change(tables, order):
    columns = {"id": np.arange(200), "y": np.arange(200) % 3, "z": np.ones(200)}
    write_table({key: columns[key] for key in ("id", "y")}, "out", split=CUT)
    before = sides("id")
    write_table({key: columns[key] for key in order}, "out", split=CUT, overwrite=True)
    assert sides("id") == before


def test_the_same_table_in_another_order_of_columns_adds_nothing(tables):
    write_table({"id": [1, 2], "y": [3, 4]}, "out")
    assert write_table({"y": [3, 4], "id": [1, 2]}, "out", append=True).added == 0


def test_groups_that_come_later_need_a_new_cut(tables):
    rows = {"id": np.arange(400), "patient": np.arange(400) // 20}
    write_table(rows, "out", split=CUT)
    options = {"split": CUT, "group_by": "patient", "overwrite": True}
    assert_refused(lambda: write_table(rows, "out", **options), "another seed", error=DatasetError)
    assert write_table(rows, "out", seed=1, **options).splits == {"train": 300, "validation": 100}


def test_rows_that_are_mostly_equal_cannot_be_cut(tables):
    rows = {"smokes": np.arange(200) % 2}
    with pytest.raises(DatasetError, match=r"100 of the 200 records are equal.*numbers the rows"):
        write_table(rows, "out", split=CUT)
    report = write_table(rows | {"row": np.arange(200)}, "out", split=CUT)
    assert report.splits == {"train": 150, "validation": 50}


def test_an_empty_split_takes_any_rows():
    for rows in ([], [{"id": 5}]):
        with fasttfr.ShardWriter("out", append=True) as writer:
            for row in rows:
                writer.write(row)
    assert [row["id"] for row in fasttfr.Reader("out", "auto")] == [5]


def test_a_new_part_with_only_new_classes():
    add("cat", range(4))
    add("dog", range(4, 8))
    add("ant", range(8, 12), "week")
    write_images("photos", "out", split=CUT)
    assert write_images("week", "out", split=CUT, append=True).classes == ["cat", "dog", "ant"]


def test_whole_numbers_join_a_stored_column_of_floats():
    add(".", range(2))
    add(".", [20], "week")
    options = {"table": "labels.csv", "labels": "kind", "columns": ["weight"], "append": True}
    Path("labels.csv").write_text("file,kind,weight\n0.jpg,a,1.5\n1.jpg,b,2\n")
    write_images("photos", "out", **options)
    Path("labels.csv").write_text("file,kind,weight\n20.jpg,a,3\n")
    assert_refused(lambda: write_images("week", "out", **options), "declared as stored")
    options["columns"] = {"weight": fasttfr.FixedLenFeature([], "float32")}
    assert write_images("week", "out", **options).added == 1
