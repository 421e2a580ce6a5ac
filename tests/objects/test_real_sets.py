"""Published sets give the answers that other tools computed for them."""

import hashlib
import json
from collections import Counter

import numpy as np
import pytest
from object_support import CLASS_MASK, INSTANCES, boxes_in, mask_of, records

import fasttfr

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def root(shared):
    return shared / "annotations"


@pytest.fixture(scope="module")
def answers(root):
    sets = json.loads((root / "manifest.json").read_text())["sets"]
    return {name: each["answers"] for name, each in sets.items()}


def check_boxes(rows, answer):
    got = {name.rpartition("/")[2]: boxes_in(row) for name, row in rows.items()}
    # An image that no VOC file describes is left out.
    wanted = {k: n for k, n in answer["kept_per_image"].items() if k != "2007_000002.jpg"}
    assert {name: len(boxes) for name, boxes in got.items()} == wanted
    assert Counter(box[0] for each in got.values() for box in each) == answer["kept_per_class"]
    for name, boxes in answer["boxes"].items():
        assert [box[0] for box in got[name]] == [box[0] for box in boxes]
        assert np.allclose([box[1:] for box in got[name]], [box[1:5] for box in boxes], atol=2e-5)


@pytest.mark.parametrize(
    "name",
    ["bccd", "chess", "panoptic", "nanoshapes", "bok_choy", "flowers", "wheat", "datumaro"],
)
def test_boxes_and_instance_masks(root, answers, name):
    parts = {key: each for key, each in answers[name].items() if "kept_per_image" in each}
    assert parts
    for key, answer in parts.items():
        with_masks = bool(answer.get("mask_sha256"))
        if with_masks:
            pytest.importorskip("pycocotools")
        images, annotations = root / answer["image_folder"], root / answer["annotations"]
        report = fasttfr.write_images(images, key, annotations=annotations, masks=with_masks)
        rows = records(report)
        check_boxes(rows, answer)
        assert len(report.dropped) == len(answer["empty"])
        assert report.clipped == len(answer["stick_out"])
        for image, digest in answer.get("mask_sha256", {}).items():
            masks = b"".join(mask_of(each).tobytes() for each in rows[image][INSTANCES])
            assert hashlib.sha256(masks).hexdigest() == digest


@pytest.mark.parametrize("name", ["bok_choy", "flowers", "wheat"])
def test_yolo_datasets(root, answers, name):
    report = fasttfr.write_images(root / name / "data.yaml", "out")
    assert len(report.splits) == len(answers[name])
    for key, answer in answers[name].items():
        check_boxes(records(report, key.replace("valid", "val")), answer)


@pytest.mark.parametrize("name", ["chess", "bok_choy", "flowers", "wheat"])
def test_roboflow_trees(root, answers, name):
    report = fasttfr.write_images(root / name, "out", annotations=root / name)
    assert len(report.splits) == len(answers[name])
    for key, answer in answers[name].items():
        check_boxes(records(report, key), answer)


@pytest.mark.parametrize(
    ("name", "splits"),
    [
        ("bccd", {"train": 8}),
        ("datumaro/coco", {"train": 1, "val": 1}),
        ("datumaro/darknet", {"train": 1}),
    ],
)
def test_other_trees(root, name, splits):
    assert fasttfr.write_images(root / name, "out", annotations=root / name).splits == splits


def test_a_table_whose_one_column_of_boxes_has_no_stated_order(root):
    folder = root / "datumaro/csv"
    with pytest.raises(fasttfr.DatasetError, match=r"numbers in 'bbox'.*box_format='xywh'"):
        fasttfr.write_images(folder / "images", "out", annotations=folder / "ann3.csv")
    options = {"annotations": folder / "ann3.csv", "box_format": "xywh"}
    report = fasttfr.write_images(folder / "images", "out", **options)
    assert report.class_counts == {"cat": 3, "dog": 3}


def test_class_masks(root, answers):
    def written(name):
        images, masks = root / name / "JPEGImages", root / name / "SegmentationClass"
        (row,) = records(fasttfr.write_images(images, name, masks=masks)).values()
        return mask_of(row[CLASS_MASK][0])

    (answer,) = answers["ficus"].values()
    assert hashlib.sha256(written("ficus").tobytes()).hexdigest() == answer["sha256_of_indices"]
    assert np.array_equal(written("datumaro/voc"), np.full((10, 20), 2))
    with pytest.raises(fasttfr.DatasetError, match="not one of Pascal VOC's"):
        folder = root / "panoptic"
        fasttfr.write_images(folder / "images", "out", masks=folder / "panoptic_examples")


def test_one_hot_columns(root, answers):
    classes, table = answers["eggs"]["classes"], root / "eggs/_classes.csv"
    report = fasttfr.write_images(root / "eggs", "out", table=table, labels=classes)
    texts = {name: row["image/class/text"] for name, row in records(report).items()}
    assert texts == {name: [text.encode()] for name, text in answers["eggs"]["labels"].items()}
    assert report.classes == classes
