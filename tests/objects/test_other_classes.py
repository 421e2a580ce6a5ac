"""other_classes="drop" keeps only the objects or the pictures of some classes."""

import pytest
from object_support import FORMATS, boxes_of, fractions, ids_of, records, save_pictures, save_yolo

import fasttfr
from fasttfr import DatasetError


@pytest.mark.parametrize("save", FORMATS.values(), ids=FORMATS)
def test_objects(write, refuse, save):
    refuse(save(), "class", classes=["dog"])
    refuse(save(), "no class 'Dog'.*'dog'", classes=["cat", "Dog"], other_classes="drop")
    report = write(save(), classes=["dog"], other_classes="drop")
    dogs = {name: [box for box in each if box[0] == "dog"] for name, each in fractions().items()}
    assert boxes_of(report) == dogs and ids_of(report) == {"dog": 1}


def test_numbers_without_names(write):
    report = write(save_yolo(names=None), classes=["cat"], other_classes="drop")
    assert report.class_counts == {"cat": 2}


def test_pictures():
    save_pictures("photos", ["ant/1.jpg", "bee/1.jpg", "bee/2.jpg", "cow/1.jpg"])
    options = {"classes": ["cow", "ant"], "other_classes": "drop"}
    report = fasttfr.write_images("photos", "out", **options)
    assert (report.class_counts, report.unannotated) == ({"cow": 1, "ant": 1}, 2)
    assert not report.skipped and fasttfr.write_images("photos", "out", **options).resumed
    with pytest.raises(DatasetError, match="no class 'emu'"):
        fasttfr.write_images("photos", "new", classes=["emu"], other_classes="drop")


def test_several_labels(write):
    labels = {"a": ["sea", "sky"], "b.v2": ["sky"], "empty": []}
    rows = records(write(labels=labels, classes=["sea"], other_classes="drop"))
    assert [row["image/class/text"] for _, row in sorted(rows.items())] == [[b"sea"], [], []]


def test_it_needs_classes(refuse):
    refuse(None, "pass those as classes", ValueError, other_classes="drop")
