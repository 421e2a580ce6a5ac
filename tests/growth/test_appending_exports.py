"""Appending annotated images, whose exports number and name them anew each time."""

import json
import shutil
from pathlib import Path

import pytest
from growth_support import CUT, assert_refused
from pictures import jpeg, save_files

import fasttfr
from fasttfr import Reader, write_images


def yolo(root, numbers):
    files = {f"images/{n}.jpg": jpeg(n) for n in numbers} | {"labels/classes.txt": b"cat\n"}
    save_files(Path(root), files | {f"labels/{n}.txt": b"0 .5 .5 .3 .3\n" for n in numbers})
    return {"source": f"{root}/images", "annotations": f"{root}/labels"}


def coco(folder, numbers, first_id=0):
    """Every export calls its pictures frame_0.jpg, frame_1.jpg and so on."""
    images = [{"id": first_id + n, "file_name": f"frame_{n}.jpg"} for n in range(len(numbers))]
    boxes = [{"image_id": each["id"], "category_id": 1, "bbox": [1, 1, 4, 4]} for each in images]
    document = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "cat"}]}
    files = {f"frame_{n}.jpg": jpeg(number) for n, number in enumerate(numbers)}
    save_files(Path(folder), files | {"_annotations.coco.json": json.dumps(document).encode()})


def append(source, **options):
    return write_images(source, "out", append=True, **{"annotations": source} | options)


def source_ids(*splits):
    rows = Reader("out", split=list(splits))
    return {row["image/filename"][0].decode(): int(row["image/source_id"][0]) for row in rows}


@pytest.mark.parametrize("split", ["train", CUT])
@pytest.mark.parametrize("root", ["first", "second"])
def test_new_pictures_are_numbered_after_the_stored_ones(root, split):
    splits = list(split) if split == CUT else [split]
    append(**yolo("first", range(50, 58)), split=split)
    before = source_ids(*splits)
    call = yolo(root, [10, 11]) | {"split": split}
    assert (append(**call).added, append(**call).added) == (2, 0)
    assert source_ids(*splits) == before | {"10.jpg": 9, "11.jpg": 10}


def test_the_plain_call_repairs_a_shard_with_the_ids_that_it_had():
    append(**yolo("all", range(50, 54)))
    last = Path(append(**(call := yolo("all", [10]))).shards[-1])
    before = last.read_bytes()
    last.unlink()
    assert (write_images(out="out", **call).resumed, last.read_bytes()) == (1, before)
    write_images(out="out", overwrite=True, **call)
    assert source_ids("train")["10.jpg"] == 1


def test_stated_ids_stay_where_they_are_free():
    coco("a/one", [1, 2])
    coco("b/two", [3, 4], first_id=70)
    append("a"), append("b")
    assert sorted(source_ids("train").values()) == [0, 1, 70, 71]


def test_an_export_that_reuses_the_names_of_an_earlier_one():
    for root, first in (("one", 0), ("two", 10)):
        coco(f"{root}/train", [first, first + 1])
        coco(f"{root}/valid", [first + 2])
    append("one")
    advice = r"has other content\); if .* into an empty folder .*old and new.*removes the records"
    assert_refused(lambda: append("two"), advice)
    shutil.move("two", "new/two")
    assert (append("new").splits, append("new").added) == ({"train": 4, "valid": 2}, 0)
    assert sorted(source_ids("train").values()) == [0, 1, 2, 3]
    pictures = {row["image/encoded"][0] for row in Reader("out", split=["train", "valid"])}
    assert pictures == {jpeg(number) for number in (0, 1, 2, 10, 11, 12)}
    assert fasttfr.verify("out").ok


def test_a_moved_picture_with_other_boxes_is_refused():
    call = yolo("all", [1, 2])
    append(**call)
    for kind, name in (("images", "1.jpg"), ("labels", "1.txt")):
        Path(f"all/{kind}/sub").mkdir()
        Path(f"all/{kind}/{name}").rename(f"all/{kind}/sub/{name}")
    assert append(**call).known == 2
    Path("all/labels/sub/1.txt").write_text("0 .4 .5 .3 .3\n")
    assert_refused(lambda: append(**call), r"1\.jpg has other features or boxes\); leave it out")


def test_one_picture_in_several_rows():
    def rows(captions):
        source = [{"image": jpeg(1), "caption": caption} for caption in captions]
        return write_images(source, "out", columns="caption", labels=None, append=True)

    assert (rows("abc").added, rows("cb").known) == (3, 2)
    assert_refused(lambda: rows("d"), "other features")
