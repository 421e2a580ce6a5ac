"""show, info, extract and verify on boxes and masks, whoever wrote them."""

import json
from pathlib import Path

import numpy as np
import pytest
from object_support import (
    CLASS_MASK,
    INSTANCES,
    SIDES,
    class_indexes,
    mask_of,
    png_of,
    save_voc,
)
from pictures import jpeg
from reading_support import command
from record_support import framed

import fasttfr
from fasttfr._catalog.find import find_splits
from fasttfr._loader.check import bad_pictures

BLACK = png_of(np.zeros((40, 80, 3), np.uint8))
BOX = dict(
    zip(
        (f"image/object/bbox/{side}" for side in SIDES), ([0.25], [0.5], [0.75], [0.9]), strict=True
    )
)
XMIN, LABELS = "image/object/bbox/xmin", "image/object/class/label"


def foreign(*features):
    payloads = (fasttfr.encode_example({"image/encoded": BLACK} | each) for each in features)
    Path("other.tfrecord").write_bytes(framed(*payloads))
    return "other.tfrecord"


def cell(source):
    """The 80 x 40 picture, as the sheet has it in a cell of 80 x 80."""
    return np.asarray(fasttfr.contact_sheet(source, size=80, rows=1, columns=1))[26:66, 6:86]


def extent(mask):
    rows, columns = np.nonzero(mask)
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1


@pytest.mark.parametrize("box", [BOX, {"objects/bbox": [0.5, 0.25, 0.9, 0.75]}])
def test_a_box_is_drawn_where_it_is(box):
    drawn = cell(foreign(box)).any(axis=2)
    assert np.allclose(extent(drawn), (20, 20, 60, 36), atol=1) and not drawn[24:32, 24:56].any()


def test_a_box_has_its_name():
    named = [
        cell(foreign(BOX | {"image/object/class/text": [n], LABELS: [1]})) for n in ("cat", "cot")
    ]
    left, top, right, bottom = extent((named[0] != named[1]).any(axis=2))
    assert 20 < left < right < 45 and 5 < top < bottom <= 20


def test_masks_are_tinted():
    indexes = class_indexes()
    tinted = cell(foreign({CLASS_MASK: png_of(indexes)}))
    assert np.array_equal(tinted.any(axis=2), indexes > 0)
    assert len(np.unique(tinted.reshape(-1, 3), axis=0)) == 4
    instance = (indexes == 3).astype(np.uint8)
    for masks in ([png_of(instance)], instance.astype(np.float32)):
        assert np.array_equal(cell(foreign({INSTANCES: masks})).any(axis=2), instance)


def test_a_sheet_of_bad_boxes_says_so():
    with pytest.warns(UserWarning, match="record 0: box 0 .* is empty or inverted"):
        assert cell(foreign(BOX | {XMIN: [0.9]})).any()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({XMIN: [0.8]}, "box 0 (x from 0.8 to 0.75, y from 0.5 to 0.9) is empty or inverted"),
        ({XMIN: [-0.1]}, "out of range"),
        ({XMIN: [float("nan")]}, "out of range"),
        ({XMIN: [b"0.2"]}, "holds no floats"),
        ({XMIN: [0.1, 0.2]}, "unequal lengths"),
        ({LABELS: [1, 2]}, "2 in 'image/object/class/label'"),
        ({INSTANCES: [BLACK, BLACK]}, "2 in 'image/object/mask'"),
        ({INSTANCES: [png_of(class_indexes(20))]}, "object 0 has 80 x 20 pixels"),
        ({CLASS_MASK: png_of(class_indexes().T)}, "its mask has 40 x 80 pixels"),
        ({CLASS_MASK: png_of(class_indexes())[:70]}, "its mask cannot be used"),
        ({CLASS_MASK: jpeg(0, 40, 80)}, "lossy JPEG"),
    ],
    ids=range(11),
)
def test_what_verify_finds(change, words):
    good = BOX | {LABELS: [1], CLASS_MASK: png_of(class_indexes())}
    (catalog,) = find_splits(foreign(good, {}, good | change), None, None).values()
    (problem,) = bad_pictures(catalog, 2, None, None)
    assert str(problem.reason).startswith("record 2: ") and words in str(problem.reason)


def test_the_commands(write):
    masks = dict.fromkeys(["a", "b.v2", "empty"], class_indexes())
    write(save_voc(), masks=masks, keys={"image/object/class/text": None})
    assert command("verify", "out0", "--images").status == 0
    assert json.loads(command("info", "out0", "--json").out)["object_counts"] == {
        "cat": 2,
        "dog": 1,
    }
    path = foreign({}, BOX | {LABELS: [7], XMIN: [40.0]})
    assert command("verify", path, "--images").status == 1
    assert ["7", "1", "100.0%"] in [
        line.split()[:3] for line in command("info", path).out.splitlines()
    ]


def test_extract_saves_masks_under_their_pictures_names():
    named = {"image/filename": "x.png", CLASS_MASK: png_of(class_indexes())}
    other = named | {"image/encoded": png_of(class_indexes()), INSTANCES: [BLACK, BLACK]}
    for _ in range(2):
        paths = fasttfr.extract_images(foreign(named, other), "back")
        assert [path.name for path in paths] == ["x.png", "x-1.png"]
    assert sorted(path.relative_to("back").as_posix() for path in Path("back").glob("*/*")) == [
        "_instances/x-1_000.png",
        "_instances/x-1_001.png",
        "_masks/x-1.png",
        "_masks/x.png",
    ]
    assert np.array_equal(mask_of(Path("back/_masks/x.png").read_bytes()), class_indexes())


def keypoints(**lists):
    lists = {"x": [0.375, 0.625, 0.0], "y": [0.71, 0.71, 0.0], "visibility": [2, 1, 0]} | lists
    return BOX | {f"image/object/keypoint/{name}": values for name, values in lists.items()}


def faults(source):
    (catalog,) = find_splits(source, None, None).values()
    return [str(problem) for problem in bad_pictures(catalog, 1, None, None)]


def test_a_visible_keypoint_is_a_dot_and_a_hidden_one_a_ring():
    drawn = (cell(foreign(keypoints())) != cell(foreign(BOX))).any(axis=2)
    assert extent(drawn[:, :40]) == (28, 26, 33, 31) and extent(drawn[:, 40:]) == (8, 26, 13, 31)
    assert drawn[28, 30] and not drawn[28, 50]


@pytest.mark.parametrize(
    ("lists", "words"),
    [
        ({"x": [0.5, 1.2, 0.0]}, "keypoint 1 (x 1.2, y 0.71) is out of range"),
        ({"visibility": [2, 3, 0]}, "visibility 3"),
        ({"y": [0.5]}, "do not fit"),
    ],
)
def test_verify_finds_bad_keypoints(lists, words):
    (fault,) = faults(foreign(keypoints(), keypoints(**lists)))
    assert "record 1" in fault and words in fault


@pytest.mark.parametrize("keys", [None, {"white/encoded": "other", "white/format": None}])
def test_an_extra_picture_has_the_next_cell(keys, write):
    write(extra_images={"white": lambda path: np.full((8, 8), 250, np.uint8)}, keys=keys)
    sheet = np.asarray(fasttfr.contact_sheet("out0", size=80, rows=1, columns=4))
    is_extra = [(sheet[6:86, left : left + 80] == 250).all() for left in range(6, 340, 86)]
    assert is_extra == [False, True] * 2 and not faults("out0")


def test_verify_finds_a_damaged_extra_picture():
    sound = {"sharp/format": b"jpeg", "sharp/encoded": jpeg(), "sound/encoded": b"RIFF"}
    (fault,) = faults(foreign(sound, sound | {"sharp/encoded": jpeg()[:-60] + b"\xff\xd9"}))
    assert "record 1: its extra picture 'sharp'" in fault and "damaged" in fault
