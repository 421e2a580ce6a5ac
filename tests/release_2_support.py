"""The calls behind tests/compatibility/release_2. Release 2 ran this file to store them."""

import datetime
import json
import os
import warnings
from contextlib import suppress
from itertools import islice
from pathlib import Path
from unittest import mock

from archive_support import tar_of
from object_support import BOXES, HEIGHT, WIDTH, class_indexes, coco_of, png_of
from pictures import jpeg, save_files

import fasttfr

STORED = Path(__file__).with_name("compatibility") / "release_2"
SOURCE_TIME = 1_700_000_000
NAMES = [f"{kind}/{number}.jpg" for kind in ("cat", "dog") for number in range(4)]
TAGS = dict(zip(BOXES, [["sea", "sky"], ["sky"], []], strict=True))
ROWS = [
    {"id": 2**40, "at": datetime.datetime(2026, 1, 2, 3, 4), "tags": ["é"], "place": {"x": 0.5}},
    {"id": None, "at": None, "tags": [], "place": {"x": None}},
]
LOADER = {"size": 4, "batch_size": 2, "shuffle": True, "random_crop": True, "flip": True, "seed": 5}
STREAM = {"shuffle": 3, "seed": 5, "rank": 1, "world_size": 2}

# Each has its source and its options. The paths are below sources/.
FINISHED = {
    "archive": ("photos.tar", {"shards": 2, "resize": (4, 6), "encoding": "raw"}),
    "sidecars": (
        "photos.tar",
        {
            "sidecars": True,
            "labels": "folder",
            "columns": {"txt": fasttfr.VarLenFeature("int64")},
            "split": {"train": 0.5, "test": 0.5},
            "group_by": lambda path: path.stem,
        },
    ),
    "boxes": ("scenes", {"annotations": "coco.json"}),
    "masks": ("scenes", {"masks": "masks"}),
    "tagged": ("scenes", {"labels": TAGS}),
}
# Each was to replace a split of one shard, and was stopped before or after its commit.
REPLACEMENT = {"shards": 2, "seed": 1, "overwrite": True}


def convert(folder, out, **more):
    """A checkout gives files new times, which would make their shards stale."""
    sources = folder / "sources"
    for file in sources.rglob("*.*"):
        os.utime(file, (SOURCE_TIME, SOURCE_TIME))
    source, options = FINISHED.get(out, ("photos.tar", {}))
    paths = {name: sources / options[name] for name in options.keys() & {"annotations", "masks"}}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "skipped")
        return fasttfr.write_images(sources / source, folder / out, **options | paths | more)


def readers(folder):
    """Each with what tells its items apart."""
    source = folder / "archive"
    return {
        "loader": (fasttfr.ImageLoader(source, **LOADER), lambda batch: batch[0].tobytes().hex()),
        "stream": (fasttfr.Stream(source, **STREAM), lambda row: row["image/filename"][0].decode()),
    }


def _store_sources(folder):
    members = {name: jpeg(number, 8, 12) for number, name in enumerate(NAMES)}
    members |= {
        name.replace("jpg", "txt"): f"{number} 7".encode() for number, name in enumerate(NAMES)
    }
    files = {
        "photos.tar": tar_of(members | {"cat/empty.jpg": b""}),
        "coco.json": json.dumps(coco_of()).encode(),
        "masks/a.png": png_of(class_indexes()),
    }
    save_files(folder, files | {f"scenes/{name}": jpeg(0, HEIGHT, WIDTH) for name in BOXES})


def _store_checkpoints(folder):
    checkpoints = {}
    for name, (reader, mark) in readers(folder).items():
        reader.set_epoch(1)
        items = iter(reader)
        list(islice(items, 1))
        checkpoints[name] = {"state": reader.state_dict(), "rest": list(map(mark, items))}
    (folder / "checkpoints.json").write_text(json.dumps(checkpoints) + "\n")


def store(folder):
    import pyarrow

    _store_sources(folder / "sources")
    for out in [*FINISHED, "staging", "committing"]:
        convert(folder, out)
    convert(folder, "staging", part=(0, 2), **REPLACEMENT)
    stop = mock.patch("fasttfr._shards.store.SplitStore._remove_unlisted", side_effect=SystemExit)
    with stop, suppress(SystemExit):
        convert(folder, "committing", **REPLACEMENT)
    fasttfr.rewrite([folder / "archive"], folder / "rewritten", shuffle=True, compression="gzip")
    fasttfr.write_table(pyarrow.Table.from_pylist(ROWS), folder / "table")
    _store_checkpoints(folder)
