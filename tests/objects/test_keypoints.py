"""Keypoints are stored as the Object Detection API has them, and move with their picture."""

import io
from pathlib import Path

import numpy as np
import pytest
from image_support import exif
from object_support import BOXES, coco_of, records, save_coco, save_yolo
from pictures import encoded, save_files
from PIL import Image, ImageOps

import fasttfr


def points_in(row):
    names = ("x", "y", "visibility", "num", "text")
    found = {name: row.get(f"image/object/keypoint/{name}") for name in names}
    return found | {axis: np.round(found[axis], 5).tolist() for axis in "xy"}


def with_poses(*poses, boxes=BOXES):
    document = coco_of(boxes)
    document["categories"][1]["keypoints"] = ["nose", "tail"]
    for item, pose in zip(document["annotations"], poses, strict=False):
        item["keypoints"] = pose
    return save_coco(document)


def test_coco(write):
    rows = records(write(with_poses([8, 10, 2, 40, 20, 1], [], [500, 10, 2])))
    assert points_in(rows["a.jpg"]) == {
        "x": [0.1, 0.5, 0, 0],
        "y": [0.25, 0.5, 0, 0],
        "visibility": [2, 1, 0, 0],
        "num": [2, 0],
        "text": [b"nose", b"tail", b"", b""],
    }
    assert points_in(rows["b.v2.jpg"])["visibility"] == [0, 0]
    assert points_in(rows["empty.jpg"])["num"] == [] and fasttfr.verify("out0").ok
    with pytest.raises(FileExistsError, match="overwrite=True"):
        fasttfr.write_images("images", "out0", annotations=with_poses([9, 10, 2, 40, 20, 1]))


def test_sets_without_keypoints_have_no_such_keys(write):
    assert not any("keypoint" in key for key in records(write(with_poses([], [])))["a.jpg"])


def test_the_points_of_a_dropped_box_go_with_it(write):
    boxes = {"a.jpg": [("dog", 9, 9, 9, 9), ("dog", 8, 4, 40, 20), ("cat", 1, 1, 9, 9)]}
    path = with_poses([1, 1, 2, 1, 1, 2], [8, 10, 2, 0, 0, 0], [4, 4, 2], boxes=boxes)
    with pytest.warns(UserWarning, match="dropped 1 box"):
        report = write(path, classes=["dog"], other_classes="drop")
    assert points_in(records(report)["a.jpg"])["x"] == [0.1, 0]


@pytest.mark.parametrize(
    ("shape", "pose", "visibility"),
    [("[2, 3]", ".45 .4 1 .3 .3 0", [1, 0]), ("[2, 2]", ".45 .4 0 0", [2, 0])],
)
@pytest.mark.parametrize("name", ["data.yaml", "animal-pose.yaml"])
def test_yolo(write, shape, pose, visibility, name):
    save_files(save_yolo({}, names=None), {"a.txt": f"0 .5 .5 .2 .2 {pose}".encode()})
    names = "names: [dog]\nkpt_names: {0: [nose, tail]}"
    Path(name).write_text(f"train: images\nkpt_shape: {shape}\n{names}")
    for report in (write("labels", classes=["hound"]), fasttfr.write_images(name, "out")):
        row = records(report)["a.jpg"]
        wanted = {"x": [0.45, 0], "y": [0.4, 0], "num": [1], "text": [b"nose", b"tail"]}
        assert points_in(row) == wanted | {"visibility": visibility}
        assert row["image/object/bbox/xmin"] == pytest.approx([0.4])


@pytest.mark.parametrize(
    ("pose", "words"),
    [
        ([1, 2], "an x, y and visibility for each point"),
        ([1, 2, 0.93], "keypoint 0 is .*visibility of 0, 1 or 2"),
        ([1, None, 2], "keypoint 0 is"),
        ([[1, 2, 2]] * 3, "an x, y and visibility"),
    ],
)
def test_bad_keypoints(refuse, pose, words):
    refuse(with_poses([], pose), rf"annotations\[1\]: .*{words}")


@pytest.mark.parametrize("orientation", [None, "stored"])
@pytest.mark.parametrize("fit", [None, "stretch", "crop", "pad", "shorter", "longer"])
def test_a_point_stays_on_its_mark(fit, orientation):
    """The second mark is in a part that a square crop cuts off."""
    marks, seen = [(50, 15), (10, 45)], np.zeros((60, 120, 3), np.uint8)
    for channel, (x, y) in enumerate(marks):
        seen[y - 3 : y + 3, x - 3 : x + 3, channel] = 255
    tags, files = range(5, 9) if orientation else range(1, 9), {}
    for tag in tags:
        image = Image.fromarray(seen)
        image.getexif()[0x0112] = {6: 8, 8: 6}.get(tag, tag)
        files[f"{tag}.png"] = encoded(ImageOps.exif_transpose(image), "PNG", exif=exif(tag))
    document = coco_of({name: [("dog", 0, 0, 120, 60)] for name in files})
    for image, item in zip(document["images"], document["annotations"], strict=True):
        image |= {"height": 60, "width": 120}
        item["keypoints"] = [number for mark in marks for number in (*mark, 2)]
    options = {"orientation": orientation} | ({"fit": fit, "resize": 90} if fit else {})
    save_files("marked", files)
    rows = records(
        fasttfr.write_images("marked", "out", annotations=save_coco(document), **options)
    )
    assert len(rows) == len(tags)
    for row in rows.values():
        pixels, points = np.asarray(Image.open(io.BytesIO(row["image/encoded"][0]))), points_in(row)
        assert points["visibility"] == [2, 0 if fit == "crop" else 2]
        for channel in range(points["num"][0]):
            mark = np.argwhere(pixels[..., channel] > 127).mean(axis=0) + 0.5
            point = np.multiply((points["y"][channel], points["x"][channel]), pixels.shape[:2])
            assert np.abs(mark - point).max() <= 0.6
