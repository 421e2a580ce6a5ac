"""Varied calls of every writer keep giving the same shards, however the code behind them changes.

Nothing here is encoded by a codec, whose bytes would differ between versions.
"""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import fasttfr
from fasttfr import FixedLenFeature, VarLenFeature, rewrite, write_images

STORED = Path(__file__).parents[1] / "compatibility"
DIGESTS = Path(__file__).with_name("shard_digests.json")
RAW = {"resize": 6, "encoding": "raw"}
CUT = {"train": 0.75, "test": 0.25}
NAMES = [f"{kind}/{number}.jpg" for kind in ("cat", "dog") for number in range(4)]
BOXES = "filename,class,xmin,ymin,xmax,ymax\ncat/0.jpg,b,1,1,5,5\ncat/0.jpg,a,2,0,9,3\n"


def images(source="photos", **options):
    return lambda: write_images(source, "out", **options)


def rewritten(source="rows", **options):
    return lambda: rewrite(source, "out", **options)


def table(source, **options):
    def call():
        pytest.importorskip("pyarrow")
        fasttfr.write_table(source, "out", **options)

    return call


def rows():
    with fasttfr.ShardWriter("out", records_per_shard=4) as writer:
        writer.write({"id": -1, "name": "é", "point": [0.5, 2.0]})
        writer.write_batch({"id": np.arange(9), "point": np.ones((9, 2), np.float32)})


CALLS = {
    "a folder": images(),
    "a glob": images("photos/*/[0-2].jpg", shards=2, seed=7),
    "a list": images([f"photos/{name}" for name in NAMES[::-3]], shuffle=False),
    "a tar": images("sources/photos.tar", shards=3),
    "an array": images(np.arange(360, dtype=np.uint8).reshape(4, 5, 6, 3), encoding="raw"),
    "split folders": images("tree"),
    "fractions": images(split=CUT),
    "groups": images(split=CUT, group_by=lambda path: path.stem),
    "no labels": images(labels=None, name="part-{index}-{count}.tfrecord"),
    "classes": images(classes=["dog", "emu", "cat"], label_offset=1),
    "several labels": images(labels={name: [name[:3], "pet"] for name in NAMES}),
    "features": images(features=lambda path: {"n": int(path.stem)}, keys={"image/format": None}),
    "a label table": images(table="labels.csv", labels="kind", columns="all"),
    "a split column": images(table="labels.csv", labels="kind", split_column="part"),
    "declared columns": images(
        table="labels.csv", labels=None, columns={"weight": FixedLenFeature([], "string")}
    ),
    "sidecars": images(
        "sources/photos.tar",
        sidecars=True,
        labels="folder",
        columns={"txt": VarLenFeature("int64")},
    ),
    "COCO": images("sources/scenes", annotations="sources/coco.json"),
    "COCO, cropped": images("sources/scenes", annotations="sources/coco.json", fit="crop", **RAW),
    "a box table": images(annotations="boxes.csv"),
    "padded grey": images(fit="pad", channels=1, **RAW),
    "ImageNet": images(preset="imagenet"),
    "TFDS": images(preset="tfds"),
    "gzip": images(compression="gzip"),
    "ShardWriter": rows,
    "resharded": rewritten(shards=3),
    "shuffled": rewritten(shuffle=True, seed=3, shards=2),
    "filtered": rewritten(where=lambda row: row["id"] % 3 == 0),
    "transformed": rewritten(transform=lambda row: row | {"twice": row["id"] * 2}),
    "merged": rewritten(["rows", "rows/train-00000.tfrecord"]),
    "CSV": table("labels.csv", shards=2),
    "JSON Lines": table("rows.jsonl", shuffle=True),
}


@pytest.fixture
def sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in NAMES:
        for folder in ("photos", f"tree/{'val' if '3' in name else 'train'}"):
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(STORED / "release_1/photos" / name, Path(folder, name))
    shutil.copytree(STORED / "release_1/rows", "rows")
    shutil.copytree(STORED / "release_2/sources", "sources")
    lines = (f"{name},{'xy'[n % 2]},{n}.5,{'ab'[n < 3]}\n" for n, name in enumerate(NAMES))
    Path("labels.csv").write_text("".join(["file,kind,weight,part\n", *lines]))
    Path("boxes.csv").write_text(BOXES)
    Path("rows.jsonl").write_text('{"a": 1, "b": {"c": [1.5]}}\n{"a": 2}\n{"b": {"c": []}}\n')


def digest_of(folder):
    """Of the shards' names and records."""
    hashed = hashlib.sha256()
    for manifest in sorted(folder.glob("_fasttfr/*.json")):
        for shard in json.loads(manifest.read_bytes())["shards"]:
            hashed.update(shard["name"].encode())
            for record in fasttfr.Reader([folder / shard["name"]]).records():
                hashed.update(len(record).to_bytes(8, "little") + record)
    return hashed.hexdigest()[:16]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CALLS)
def test_the_shards_stay_the_same(sources, name):
    CALLS[name]()
    assert digest_of(Path("out")) == json.loads(DIGESTS.read_bytes()).get(name)
