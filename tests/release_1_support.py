"""The calls behind tests/compatibility/release_1. Release 1 ran this file to store them."""

import os
import warnings
from pathlib import Path

from pictures import collection

import fasttfr

STORED = Path(__file__).with_name("compatibility") / "release_1"
SOURCE_TIME = 1_700_000_000
UNREADABLE = {"cat/empty.jpg": b"", "cat/phone.heic": b"\0\0\0\x18ftypheic" + bytes(24)}
STEMS = {"features": lambda path: {"stem": path.stem}}

FINISHED = {
    "resized": {"resize": 6, "fit": "shorter", "quality": 80, "shards": 2},
    "padded": {"resize": (6, 6), "fit": "pad", "encoding": "png", "channels": 4},
    "gzip": {"compression": "gzip", "shards": 3, "seed": 7},
    "imagenet": {"preset": "imagenet", "shards": 2, "split": "validation"},
    "tfds": {"preset": "tfds", "shard_size": 3000},
    "table": {
        "table": "table.csv",
        "labels": "kind",
        "classes": ["wild", "tame"],
        "label_offset": 2,
        "id_column": "file",
        "columns": ["weight"],
        "split_column": "part",
        "name": "{split}.{index}.{count}",
        "shuffle": False,
        "check": "decode",
        "max_pixels": 1000,
        "max_file_size": "1MB",
        "orientation": "upright",
    },
}
# Only the part (0, 2) of these has run. "replacing" took the place of a finished split.
UNFINISHED = {
    "half-gzip": {"compression": "gzip", "shards": 4, **STEMS},
    "replacing": {"name": "{split}_{index}.tfrecord", "shards": 4, "overwrite": True},
}
# The same, with pictures that are now resized slightly differently.
HALF_RESIZED = {"half-resized": {"resize": 6, "encoding": "raw", "shards": 4}}


def convert(folder, out, **more):
    """A checkout gives files new times, which would make their shards stale."""
    for file in (folder / "photos").glob("*/*"):
        os.utime(file, (SOURCE_TIME, SOURCE_TIME))
    options = (FINISHED | UNFINISHED | HALF_RESIZED).get(out, {}) | more
    if "table" in options:
        options["table"] = folder / options["table"]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "skipped")
        return fasttfr.write_images(folder / "photos", folder / out, **options)


def store(folder):
    photos = collection(folder / "photos", per_class=4, classes=("cat", "dog"), height=8, width=12)
    for name, data in UNREADABLE.items():
        (photos / name).write_bytes(data)
    names = sorted(path.relative_to(photos).as_posix() for path in photos.glob("*/*"))
    lines = [
        f"{name},{('wild', 'tame')[n % 2]},{n}.5,{'test' if n % 3 else 'train'}\n"
        for n, name in enumerate(names)
    ]
    (folder / "table.csv").write_text("".join(["file,kind,weight,part\n", *lines]))
    for out in FINISHED:
        convert(folder, out)
    convert(folder, "replacing", name=None, shards=2)
    for out in UNFINISHED | HALF_RESIZED:
        convert(folder, out, part=(0, 2))
    with fasttfr.ShardWriter(folder / "rows", records_per_shard=6) as writer:
        writer.write_batch({"id": list(range(20))})
