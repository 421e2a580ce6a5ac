"""Masks and keypoints that are numbered differently never meet in a folder or a reader."""

import json
from pathlib import Path

import numpy as np
import pytest
from object_support import CLASS_MASK, mask_of
from pictures import jpeg, save_files

import fasttfr
from fasttfr import DatasetError, ImageLoader, Reader, rewrite, write_images

FACE, TURNED = ["nose", "left_eye", "right_eye"], ["left_eye", "right_eye", "nose"]


def write_mask(name, out, **options):
    save_files(name, {f"{name}.jpg": jpeg(len(name), 24, 32)})
    Path(f"{name}.txt").write_text(f"background:0,0,0::\n{name}:255,0,0::\n")
    masks = {name: np.full((24, 32, 3), (255, 0, 0), np.uint8)}
    return write_images(name, out, **{"masks": masks, "mask_values": f"{name}.txt"} | options)


def export(folder, names):
    name = f"{Path(folder).name}.jpg"
    save_files(folder, {name: jpeg(len(name), 24, 32)})
    pose = [number for point in names for number in (4 + 4 * FACE.index(point), 6, 2)]
    document = {
        "images": [{"id": 1, "file_name": name, "height": 24, "width": 32}],
        "categories": [{"id": 1, "name": "face", "keypoints": names}],
        "annotations": [
            {"id": 1, "image_id": 1, "category_id": 1, "bbox": [1, 1, 20, 20], "keypoints": pose}
        ],
    }
    Path(folder, "_annotations.coco.json").write_text(json.dumps(document))
    return folder


def write_pose(folder, names, out, **options):
    return write_images(export(folder, names), out, annotations=folder, **options)


def loaded(target):
    return list(ImageLoader(["A", "B"], size=16, batch_size=2, target=target))


def assert_not_joined(target, problem):
    for call in (
        lambda: loaded(target),
        lambda: list(Reader(["A", "B"])),
        lambda: rewrite(["A", "B"], "both"),
    ):
        with pytest.raises(DatasetError, match=problem):
            call()
    assert len(loaded("index")) == 1


@pytest.mark.parametrize("edits", [{}, {"where": bool}, {"split": {"train": 1.0}}])
def test_legends(edits):
    write_mask("cat", "A")
    write_mask("horse", "B")
    rewrite("A", "A", overwrite=True, **edits)
    assert_not_joined("mask", "class 1 is 'cat' in .*1 is 'horse' in .*mask_values")
    with pytest.raises(DatasetError, match="class 1 is 'cat'"):
        write_mask("horse", "A", split="val")
    write_mask("horse", "B", mask_values={(255, 0, 0): 2}, overwrite=True)
    rewrite(["A", "B"], "both")
    assert [mask_of(row[CLASS_MASK][0]).max() for row in Reader("both")] == [1, 2]


@pytest.mark.parametrize("options", [{"append": True}, {"split": "val"}])
def test_keypoints_in_one_folder(options):
    write_pose("a", FACE, "A")
    rewrite("A", "A", shuffle=True, overwrite=True)
    with pytest.raises(DatasetError, match=r"keypoint 0 is 'nose'.*'left_eye'.*same order"):
        write_pose("bb", TURNED, "A", **options)
    write_pose("bb", FACE, "A", **options)
    rows = Reader("A", split=list(fasttfr.info("A").splits))
    assert [row["image/object/keypoint/x"].tolist() for row in rows] == [[0.125, 0.25, 0.375]] * 2


def test_keypoints_of_two_datasets():
    write_pose("a", FACE, "A")
    write_pose("bb", TURNED, "B")
    assert_not_joined("objects", "'face', keypoint 0 is 'nose' in .*0 is 'left_eye'")
    write_pose("bb", FACE[:2], "B", overwrite=True)
    assert len(loaded("objects")) == 1


def test_keypoints_of_one_export():
    export("set/train", FACE)
    export("set/test", TURNED)
    with pytest.raises(DatasetError, match="same order"):
        write_images("set", "out", annotations="set")
    export("set/test", FACE)
    assert write_images("set", "out", annotations="set").records == 2
    for split in ("train", "test"):
        export(f"set/{split}", TURNED)
    assert write_images("set", "out", annotations="set", overwrite=True).records == 2
