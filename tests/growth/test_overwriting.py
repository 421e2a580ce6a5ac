"""Whatever has changed, overwrite=True leaves the shards that a fresh write gives."""

import inspect
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fasttfr import write_images

NAMES = ["a", "b", "c"]
MASKS = {"masks": "masks", "mask_values": {0: 0, 100: 1}}
TABLE = {"table": "t.csv", "labels": "kind"}
BOX_TABLE = {"annotations": "boxes.csv", "box_format": "xyxy"}

# Each option has the options of the first call, and those that the second one changes. Where the
# classes change too, it lists them, since stored ones would otherwise keep their ids.
CHANGES = {
    "labels": (TABLE, {"labels": "other"}),
    "resize": ({}, {"resize": 8}),
    "fit": ({"resize": (8, 20)}, {"fit": "pad"}),
    "classes": (TABLE, {"classes": ["y", "x"]}),
    "label_offset": (TABLE, {"label_offset": 5}),
    "other_classes": (TABLE | {"classes": ["x", "y"]}, {"classes": ["x"], "other_classes": "drop"}),
    "label_separator": (
        TABLE | {"labels": "tags"},
        {"label_separator": "-", "classes": list("xyz")},
    ),
    "features": ({"features": lambda path: {"n": 1}}, {"features": lambda path: {"n": 2}}),
    "table": (TABLE, {"table": "u.csv"}),
    "id_column": (TABLE | {"id_column": "file"}, {"id_column": "twin"}),
    "columns": (TABLE | {"columns": "other"}, {"columns": "tags"}),
    "annotations": ({"annotations": "coco.json"}, BOX_TABLE | {"classes": ["p1", "p2"]}),
    "box_format": (BOX_TABLE, {"box_format": "xywh"}),
    "masks": (MASKS, {"masks": "other_masks"}),
    "mask_values": (MASKS, {"mask_values": {0: 0, 100: 7}}),
    "extra_images": (
        {"extra_images": {"more": "masks"}},
        {"extra_images": {"more": "other_masks"}},
    ),
    "encoding": ({}, {"encoding": "png"}),
    "quality": ({"resize": 8}, {"quality": 20}),
    "channels": ({}, {"channels": 1}),
    "orientation": ({"source": "turned"}, {"orientation": "stored"}),
    "shards": ({}, {"shards": 2}),
    "shard_size": ({}, {"shard_size": 1000}),
    "shuffle": ({}, {"shuffle": False}),
    "seed": ({}, {"seed": 2}),
    "compression": ({}, {"compression": "gzip"}),
    "name": ({}, {"name": "{split}.{index}.tfrecord"}),
    "keys": ({}, {"keys": {"image/filename": "path"}}),
    "preset": (TABLE, {"preset": "imagenet"}),
}
# These choose the source or the splits, limit what is skipped, or only say how the job runs.
UNSHAPING = {"source", "out", "split", "split_column", "group_by", "sidecars", "image_column"}
UNSHAPING |= {"check", "on_error", "max_skipped", "max_pixels", "max_file_size"}
UNSHAPING |= {"append", "overwrite", "workers", "dry_run", "part", "scratch", "fsync", "progress"}
UNSHAPING |= {"executor", "storage_options"}

# Each field of a COCO file is the list that has it, its key in the first entry, and a new value.
FIELDS = [
    ("images", "id", 77),
    ("categories", "name", "other"),
    ("categories", "keypoints", ["left", "right"]),
    ("annotations", "category_id", 2),
    ("annotations", "bbox", [3, 2, 20, 20]),
    ("annotations", "area", 33),
    ("annotations", "iscrowd", 1),
    ("annotations", "keypoints", [6, 5, 2, 9, 9, 2]),
    ("annotations", "segmentation", {"size": [32, 32], "counts": [10, 50, 964]}),
]


def coco():
    shared = {"category_id": 1, "bbox": [2, 2, 20, 20], "area": 400, "iscrowd": 0}
    shared["keypoints"] = [5, 5, 2, 9, 9, 2]
    shared["segmentation"] = {"size": [32, 32], "counts": [20, 50, 954]}
    return {
        "images": [{"id": n, "file_name": f"{name}.jpg"} for n, name in enumerate(NAMES)],
        "categories": [{"id": n, "name": f"p{n}", "keypoints": ["a", "b"]} for n in (1, 2)],
        "annotations": [shared | {"image_id": n} for n in (1, 2)],
    }


@pytest.fixture(autouse=True)
def sources():
    random, tag = np.random.default_rng(0), Image.Exif()
    tag[274] = 6
    for folder in ("images", "turned", "masks", "other_masks"):
        Path(folder).mkdir()
    for name in NAMES:
        picture = Image.fromarray(random.integers(0, 255, (32, 32, 3), np.uint8))
        picture.save(f"images/{name}.jpg")
        picture.save(f"turned/{name}.jpg", exif=tag)
        for folder in ("masks", "other_masks"):
            mask = random.integers(0, 2, (32, 32), np.uint8) * 100
            Image.fromarray(mask).save(f"{folder}/{name}.png")
    rows = "file,twin,kind,other,tags\na.jpg,b.jpg,x,y,x-y\nb.jpg,c.jpg,y,x,z\nc.jpg,a.jpg,x,x,z\n"
    Path("t.csv").write_text(rows)
    Path("u.csv").write_text(rows.replace("a.jpg,b.jpg,x", "a.jpg,b.jpg,y"))
    Path("boxes.csv").write_text('filename,class,bbox\na.jpg,p1,"[2,2,9,9]"\n')
    Path("coco.json").write_text(json.dumps(coco()))


def shards(out, source="images", **options):
    if "table" in options:
        options.setdefault("id_column", "file")
    report = write_images(source, out, overwrite=True, **options)
    return {Path(shard).name: Path(shard).read_bytes() for shard in report.shards}


def assert_follows(before, **options):
    assert shards("out", **options) == shards("fresh", **options) != before


def test_every_option_is_covered():
    assert set(inspect.signature(write_images).parameters) == CHANGES.keys() | UNSHAPING


@pytest.mark.parametrize("option", CHANGES)
def test_a_changed_option(option):
    options, change = CHANGES[option]
    before = shards("out", **options)
    assert_follows(before, **options | change)


@pytest.mark.parametrize(("part", "key", "value"), FIELDS)
def test_a_changed_annotation(part, key, value):
    pytest.importorskip("pycocotools")
    options, document = {"annotations": "coco.json", "masks": True}, coco()
    before = shards("out", **options)
    document[part][0][key] = value
    Path("coco.json").write_text(json.dumps(document))
    classes = [each["name"] for each in document["categories"]]
    assert_follows(before, classes=classes, **options)


def test_an_edited_legend():
    Path("legend.txt").write_text("sea 0 0 0\nsky 100 100 100\n")
    before = shards("out", masks="masks", mask_values="legend.txt")
    Path("legend.txt").write_text("sky 100 100 100\nsea 0 0 0\n")
    assert_follows(before, masks="masks", mask_values="legend.txt")
