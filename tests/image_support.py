"""Runs write_images, and reads what it wrote with protobuf and Pillow alone."""

import io
import struct
import warnings
from pathlib import Path

import numpy as np
from pictures import draw, encoded, jpeg, save_files
from PIL import Image
from record_support import by_protobuf, framed

import fasttfr

ENCODED, FILENAME, LABEL, TEXT = (
    "image/encoded",
    "image/filename",
    "image/class/label",
    "image/class/text",
)


def payloads(shard):
    data, found, at = Path(shard).read_bytes(), [], 0
    while at < len(data):
        (size,) = struct.unpack_from("<Q", data, at)
        found.append(data[at + 12 : at + 12 + size])
        at += size + 16
    assert framed(*found) == data
    return found


def rows(report, split=""):
    """Each record as a dict. One value stands alone, and a kind-less feature is None."""
    return [
        {
            key: None if kind is None else values[0] if len(values) == 1 else list(values)
            for key, (kind, values) in by_protobuf(payload).items()
        }
        for shard in report.shards
        if Path(shard).name.startswith(split)
        for payload in payloads(shard)
    ]


def name_of(row):
    return row[FILENAME].decode(errors="surrogateescape")


def names(report, split=""):
    return [name_of(row) for row in rows(report, split)]


def by_name(report):
    return {name_of(row): row for row in rows(report)}


def column(report, key):
    return {name: row[key] for name, row in by_name(report).items()}


def reasons(report):
    return {Path(each.path).name: each.reason for each in report.skipped}


def write_leniently(source, out, **options):
    """Allows any number of skips, and mutes the warnings."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return fasttfr.write_images(source, out, **{"max_skipped": 1.0, **options})


def convert_one(folder, data, **options):
    """The record of one file, or the reason why it was skipped."""
    source = save_files(folder / "one", {"a.jpg": data})
    report = write_leniently(source, folder / "one-out", overwrite=True, **options)
    return report.skipped[0].reason if report.skipped else rows(report)[0]


def photos(root, *paths):
    return save_files(root, {path: jpeg(seed) for seed, path in enumerate(paths)})


def shape_of(row):
    return tuple(row[f"image/{key}"] for key in ("height", "width", "channels"))


def pixels_of(row):
    if row["image/format"] == b"raw":
        return np.frombuffer(row[ENCODED], np.uint8).reshape(shape_of(row))
    return np.atleast_3d(Image.open(io.BytesIO(row[ENCODED])))


def psnr(first, second):
    first, second = np.atleast_3d(first), np.atleast_3d(second)
    assert first.shape == second.shape
    return 10 * np.log10(255**2 / max(np.mean((first.astype(float) - second) ** 2), 1e-6))


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags.tobytes()


def with_alpha(image):
    image = image.convert("RGBA")
    image.putalpha(draw(99, image.height, image.width).convert("L"))
    return image


def png(seed=0, **options):
    return encoded(draw(seed), "PNG", **options)
