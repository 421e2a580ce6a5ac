"""Masks of classes and of instances."""

import os
from pathlib import Path

import numpy as np
import pytest
from object_support import (
    BOXES,
    CLASS_MASK,
    HEIGHT,
    INSTANCES,
    WIDTH,
    class_indexes,
    coco_of,
    mask_of,
    png_of,
    records,
    save_coco,
    save_yolo,
)
from pictures import encoded, save_files
from PIL import Image

import fasttfr
from fasttfr import DatasetError

INDEXES = class_indexes()
VOC_COLOURS = np.zeros((256, 3), np.uint8)
VOC_COLOURS[[1, 3, 255]] = [(128, 0, 0), (128, 128, 0), (224, 224, 192)]


def with_palette(indexes):
    image = Image.fromarray(indexes)
    image.putpalette(np.random.default_rng(0).bytes(768))
    return image


def stored_mask(report):
    row = records(report)["a.jpg"]
    assert row["image/segmentation/class/format"] == [b"png"]
    return mask_of(row[CLASS_MASK][0])


@pytest.mark.parametrize(
    ("image", "format"),
    [
        (Image.fromarray(INDEXES), "PNG"),
        (Image.fromarray(INDEXES), "TIFF"),
        (with_palette(INDEXES), "PNG"),
        (with_palette(INDEXES), "BMP"),
        (Image.fromarray(INDEXES.astype(np.uint16)), "PNG"),
        (Image.fromarray(VOC_COLOURS[INDEXES]), "PNG"),
        (Image.fromarray(VOC_COLOURS[INDEXES]).convert("RGBA"), "PNG"),
        (Image.fromarray(INDEXES).convert("RGB"), "PNG"),
    ],
    ids=lambda value: getattr(value, "mode", value),
)
def test_every_kind_of_file_gives_its_indexes(write, image, format):
    report = write(masks=save_files("masks", {f"a.{format.lower()}": encoded(image, format)}))
    assert np.array_equal(stored_mask(report), INDEXES)
    assert (report.records, report.unannotated) == (1, 2)
    assert records(report)["a.jpg"]["image/encoded"] == [Path("images/a.jpg").read_bytes()]


@pytest.mark.parametrize(
    "mask",
    [INDEXES, INDEXES.astype(np.int64), with_palette(INDEXES), png_of(INDEXES), "m.png"],
    ids=range(5),
)
def test_a_mapping_or_a_function(write, mask):
    Path("m.png").write_bytes(png_of(INDEXES))
    for masks in ({"a": mask}, lambda path: mask if path.name == "a.jpg" else None):
        assert np.array_equal(stored_mask(write(masks=masks)), INDEXES)


def test_masks_of_two_values(write):
    assert np.array_equal(stored_mask(write(masks={"a": png_of(INDEXES == 3)})), INDEXES == 3)
    binary = (INDEXES == 3) * np.uint8(255)
    for mask in (binary, png_of(np.dstack([binary] * 3))):
        assert np.array_equal(stored_mask(write(masks={"a": mask})), INDEXES == 3)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (png_of(VOC_COLOURS[INDEXES] // 3), r"colour \(42, 0, 0\) is not one of Pascal VOC's"),
        (png_of(INDEXES.astype(np.uint16) * 2), "holds 510"),
        (encoded(Image.fromarray(INDEXES)), "lossy JPEG"),
    ],
    ids=range(3),
)
def test_values_that_are_no_indexes(write, data, words):
    with pytest.raises(DatasetError, match=rf"masks/a\.png, the mask of images/a\.jpg: .*{words}"):
        write(masks=save_files("masks", {"a.png": data}))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (png_of(INDEXES[:20]), "its mask has 80 x 20 pixels, but it has 80 x 40"),
        (png_of(INDEXES)[:60], "its mask cannot be used"),
    ],
    ids=range(2),
)
def test_a_bad_mask_is_a_skip(write, data, words):
    with pytest.warns(UserWarning, match=words):
        report = write(masks=save_files("masks", {"a.png": data, "empty.png": png_of(INDEXES)}))
    assert report.records == 1


def test_a_mask_that_has_changed_is_read_again(write):
    write(masks=save_files("masks", {"a.png": png_of(INDEXES)}))
    save_files("masks", {"a.png": png_of(INDEXES[::-1])})
    os.utime("masks/a.png", (0, 0))
    report = fasttfr.write_images("images", "out0", masks="masks", overwrite=True)
    assert np.array_equal(stored_mask(report), INDEXES[::-1])


def test_features_that_would_stay_behind_point_to_masks(write):
    for features in ({CLASS_MASK: png_of(INDEXES)}, {"image/object/area": [4.0]}):
        with pytest.raises(fasttfr.FeatureError, match=r"not be resized.*annotations and masks"):
            write(features=dict.fromkeys(BOXES, features), resize=16, encoding="raw")
    fitting = {CLASS_MASK: png_of(INDEXES[:16, :16])}
    assert write(features=lambda path: fitting, resize=16).records == len(BOXES)


def instances(report):
    return [mask_of(each) for each in records(report)["a.jpg"][INSTANCES]]


def test_polygons(write):
    pytest.importorskip("pycocotools")
    wanted = np.zeros((2, HEIGHT, WIDTH), np.uint8)
    for mask, (_, left, top, right, bottom) in zip(wanted, BOXES["a.jpg"], strict=True):
        mask[top:bottom, left:right] = 1
    assert np.array_equal(instances(write(save_coco(), masks=True)), wanted)
    save_files(save_yolo({}), {"a.txt": b"1 .1 .1 .5 .1 .5 .5 .1 .5"})
    assert np.array_equal(instances(write("labels", masks=True)), wanted[:1])


def with_outlines(*outlines):
    document = coco_of({"a.jpg": BOXES["a.jpg"][:1] * len(outlines)})
    for item, outline in zip(document["annotations"], outlines, strict=True):
        item["segmentation"] = outline
    return save_coco(document)


def test_run_lengths_read_as_pycocotools_writes_them(write):
    tools = pytest.importorskip("pycocotools.mask")
    chance = np.random.default_rng(0)
    masks = [
        (chance.random((HEIGHT, WIDTH)) < p).astype(np.uint8) for p in (0, 0.002, 0.5, 0.99, 1)
    ]
    runs = [tools.encode(np.asfortranarray(mask)) for mask in masks]
    path = with_outlines(*(each | {"counts": each["counts"].decode()} for each in runs))
    assert np.array_equal(instances(write(path, masks=True)), masks)


def test_plain_runs_go_down_the_columns(write):
    path = with_outlines({"size": [HEIGHT, WIDTH], "counts": [41, 2, HEIGHT * WIDTH - 43]})
    assert np.argwhere(instances(write(path, masks=True))[0]).tolist() == [[1, 1], [2, 1]]


@pytest.mark.parametrize(
    ("outline", "words"),
    [
        ([], r"annotations\[0\]: it has no polygon or RLE"),
        ({"size": [HEIGHT, WIDTH], "counts": [5, 10**12]}, "do not add up"),
        ({"size": [HEIGHT, WIDTH], "counts": "\u00e9~"}, "neither polygons nor RLE"),
        ({"size": [4, 4], "counts": [16]}, r"object 0 .*size \[4, 4\]"),
        ([[0, 0, 1e12, 0, 5, 5]], "far outside"),
    ],
)
def test_bad_outlines(write, outline, words):
    pytest.importorskip("pycocotools")
    with pytest.raises(DatasetError, match=words):
        write(with_outlines(outline), masks=True)
