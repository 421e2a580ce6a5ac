"""The calls behind tests/compatibility/release_3. Release 3 ran `store` to write them."""

import json
import warnings
from itertools import islice
from pathlib import Path

import numpy as np
from object_support import BOXES, HEIGHT, WIDTH, coco_of, png_of
from pictures import encoded, jpeg, save_files
from PIL import Image

import fasttfr

STORED = Path(__file__).with_name("compatibility") / "release_3"
CUT = {"train": 0.75, "validation": 0.25}
FIRST = {f"{('cat', 'dog')[n % 2]}/{n}.jpg": n for n in range(8)} | {"cat/copy.jpg": 0}
LATER = {f"{('ant', 'dog')[n % 2]}/{n}.jpg": n for n in range(8, 12)}
POINTS = {"nose": (20, 10, 2), "tail": (30, 15, 1)}
MASK = (np.arange(HEIGHT * WIDTH).reshape(HEIGHT, WIDTH) % 7 == 0).astype(np.uint8)
LEVELS = np.arange(24, dtype=np.uint16).reshape(4, 6) * 171
TABLES = {"a.csv": "id,x\n1,0.5\n2,1.5\n", "b.csv": "id,x\n3,2.5\n"}

# Each has its source and its options. The paths are below sources/.
CALLS = {
    "grown": ("photos", {"split": CUT, "shards": 2, "append": True}),
    "tfds": ("photos", {"preset": "tfds", "append": True}),
    "posed": ("scenes", {"annotations": Path("coco.json")}),
    "masked": ("scenes", {"masks": Path("masks"), "mask_values": {0: 0, 255: 3}}),
    "legend": ("scenes", {"masks": Path("painted")}),
    "paired": ("scenes", {"extra_images": {"small": Path("small")}}),
    "deep": ("scans", {"encoding": "png", "resize": (4, 6)}),
}


def _below(folder, value):
    if isinstance(value, dict):
        return {key: _below(folder, each) for key, each in value.items()}
    return folder / value if isinstance(value, Path) else value


def convert(folder, out, **more):
    source, options = CALLS[out]
    sources = folder / "sources"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "skipped")
        options = _below(sources, options) | more
        return fasttfr.write_images(sources / source, folder / out, **options)


def add_table(folder, name):
    return fasttfr.write_table(folder / "sources" / name, folder / "table", append=True)


def add_rows(folder, ids):
    with fasttfr.ShardWriter(folder / "rows", records_per_shard=2, append=True) as writer:
        for id_ in ids:
            writer.write({"id": id_})


def readers(folder):
    """Each with what tells its items apart. The rows are sorted, and so are read by offset."""
    options = {"size": 4, "batch_size": 2, "split": "train", "target": "index"}
    loader = fasttfr.ImageLoader(folder / "grown", shuffle=True, seed=5, **options)
    stream = fasttfr.Stream(folder / "rows", shuffle=True, seed=5, rank=1, world_size=2)
    return {
        "loader": (loader, lambda batch: batch[1].tolist()),
        "stream": (stream, lambda row: row["id"].tolist()),
    }


def _posed():
    document = coco_of()
    for category in document["categories"]:
        category["keypoints"] = list(POINTS)
    document["annotations"][0]["keypoints"] = [each for xyv in POINTS.values() for each in xyv]
    return json.dumps(document).encode()


def _photos(numbers):
    return {f"photos/{name}": jpeg(number, 8, 12) for name, number in numbers.items()}


def _store_sources(folder):
    files = {"photos/cat/empty.jpg": b"", "coco.json": _posed(), "masks/a.png": png_of(MASK * 255)}
    files["painted/a.png"] = png_of(np.dstack([MASK * 200, MASK * 0, MASK * 0]))
    files["painted/labelmap.txt"] = b"background:0,0,0::\nroad:200,0,0::\n"
    files["scans/a.tif"] = encoded(Image.fromarray(LEVELS), "TIFF")
    for number, name in enumerate(BOXES):
        files[f"scenes/{name}"] = jpeg(number, HEIGHT, WIDTH)
        files[f"small/{name}"] = jpeg(number, HEIGHT // 4, WIDTH // 4)
    save_files(folder, files | _photos(FIRST) | {name: TABLES[name].encode() for name in TABLES})


def store(folder):
    _store_sources(folder / "sources")
    for out in CALLS:
        convert(folder, out)
    save_files(folder / "sources", _photos(LATER))
    for out in ("grown", "tfds"):
        convert(folder, out)
    fasttfr.rewrite(folder / "grown", folder / "mixed", shuffle=True, compression="gzip")
    for name in TABLES:
        add_table(folder, name)
    add_rows(folder, range(5))
    add_rows(folder, range(5, 10))
    checkpoints = {}
    for name, (reader, mark) in readers(folder).items():
        items = iter(reader)
        list(islice(items, 1))
        checkpoints[name] = {"state": reader.state_dict(), "rest": list(map(mark, items))}
    (folder / "checkpoints.json").write_text(json.dumps(checkpoints) + "\n")
