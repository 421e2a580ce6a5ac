"""tf.io, as tutorials use it and as a careful user tunes it: one Example, filled in place."""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import inputs
import numpy as np
import tensorflow as tf
from PIL import Image

from . import EVERYTHING, Work, labelled_files


def _writer(out: Path, compression: str = "") -> Any:
    return tf.io.TFRecordWriter(str(out / f"{os.getpid()}.tfrecord"), compression)


def _values(example: Any, key: str, kind: str, *initial: Any) -> Any:
    values = getattr(example.features.feature[key], f"{kind}_list").value
    values.extend(initial)
    return values


def tutorial(pattern: str, out: Path, count: int) -> Work:
    """Decodes each picture for its shape, and builds each message anew."""
    files = labelled_files(pattern)[:count]

    def number(value: int) -> Any:
        return tf.train.Feature(int64_list=tf.train.Int64List(value=[value]))

    def work() -> int:
        with _writer(out) as writer:
            for path, label, _ in files:
                data = Path(path).read_bytes()
                shape = tf.io.decode_jpeg(data).shape
                features = dict(zip(("height", "width", "depth"), map(number, shape), strict=True))
                features["label"] = number(label)
                features["image_raw"] = tf.train.Feature(
                    bytes_list=tf.train.BytesList(value=[data])
                )
                example = tf.train.Example(features=tf.train.Features(feature=features))
                writer.write(example.SerializeToString())
        return len(files)

    return work


Picture = tuple[bytes, int, int, int]  # what is stored, and its height, width and channels


def _by_pillow(side: int, raw: bool, draft: bool) -> Callable[[bytes], Picture]:
    def convert(data: bytes) -> Picture:
        image: Image.Image = Image.open(io.BytesIO(data), formats=["JPEG"])
        if not side:
            return data, image.height, image.width, len(image.mode)
        if draft:
            image.draft("RGB", (2 * side, 2 * side))
        image = image if image.mode == "RGB" else image.convert("RGB")
        image = image.resize((side, side), Image.Resampling.BICUBIC)
        if raw:
            return image.tobytes(), side, side, 3
        file = io.BytesIO()
        image.save(file, "JPEG", quality=95)
        return file.getvalue(), side, side, 3

    return convert


def _raw_by_opencv(side: int) -> Callable[[bytes], Picture]:
    """The area filter is the only one that OpenCV antialiases."""
    import cv2

    cv2.setNumThreads(1)  # there is a process for each core

    def convert(data: bytes) -> Picture:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB)
        return (
            cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA).tobytes(),
            side,
            side,
            3,
        )

    return convert


def images(
    pattern: str,
    out: Path,
    share: slice = EVERYTHING,
    side: int = 0,
    raw: bool = False,
    draft: bool = False,
    opencv: bool = False,
) -> Work:
    """Keeps the bytes, or resizes to `side`."""
    convert = _raw_by_opencv(side) if opencv else _by_pillow(side, raw, draft)
    files, example = labelled_files(pattern)[share], tf.train.Example()
    texts = ("encoded", "filename", "class/text")
    encoded, filename, text = (_values(example, f"image/{key}", "bytes", b"") for key in texts)
    numbers = ("height", "width", "channels", "class/label")
    height, width, channels, label = (
        _values(example, f"image/{key}", "int64", 0) for key in numbers
    )
    _values(example, "image/format", "bytes", b"raw" if raw else b"jpeg")
    root = len(pattern.partition("*")[0])

    def work() -> int:
        nonlocal example, encoded, filename, text, height, width, channels, label
        with _writer(out) as writer:
            for number, (path, class_id, class_name) in enumerate(files):
                if number % 16 == 0:  # protobuf frees replaced values only with their message
                    example = tf.train.Example.FromString(example.SerializeToString())
                    encoded, filename, text = (
                        _values(example, f"image/{key}", "bytes") for key in texts
                    )
                    height, width, channels, label = (
                        _values(example, f"image/{key}", "int64") for key in numbers
                    )
                with open(path, "rb", buffering=0) as file:
                    encoded[0], height[0], width[0], channels[0] = convert(file.read())
                filename[0], text[0], label[0] = path[root:].encode(), class_name, class_id
                writer.write(example.SerializeToString())
        return len(files)

    return work


def rows(count: int, out: Path) -> Work:
    given = inputs.small_rows(count)

    def work() -> int:
        example = tf.train.Example()
        id_, score = _values(example, "id", "int64", 0), _values(example, "score", "float", 0)
        name, tags = _values(example, "name", "bytes", b""), _values(example, "tags", "int64")
        with _writer(out) as writer:
            for row in given:
                id_[0], score[0], name[0], tags[:] = (
                    row["id"],
                    row["score"],
                    row["name"],
                    row["tags"],
                )
                writer.write(example.SerializeToString())
        return count

    return work


def rows_by_key(count: int, out: Path) -> Work:
    """Also one Example filled in place, but each field is looked up for each row."""
    given = inputs.small_rows(count)

    def work() -> int:
        example = tf.train.Example()
        features = example.features.feature
        with _writer(out) as writer:
            for row in given:
                features["id"].int64_list.value[:] = [row["id"]]
                features["score"].float_list.value[:] = [row["score"]]
                features["name"].bytes_list.value[:] = [row["name"]]
                features["tags"].int64_list.value[:] = row["tags"]
                writer.write(example.SerializeToString())
        return count

    return work


def vectors(count: int, out: Path) -> Work:
    given = inputs.vectors(count)["vector"]

    def work() -> int:
        example = tf.train.Example()
        id_, vector = _values(example, "id", "int64", 0), _values(example, "vector", "float")
        with _writer(out) as writer:
            for number, row in enumerate(given):
                id_[0], vector[:] = number, row.tolist()
                writer.write(example.SerializeToString())
        return count

    return work


def gzip(count: int, out: Path, share: slice = EVERYTHING) -> Work:
    pictures = inputs.raw_pixels(count)[share]

    def work() -> int:
        with _writer(out, "GZIP") as writer:
            for pixels in pictures:
                example = tf.train.Example()
                _values(example, "image", "bytes", pixels)
                writer.write(example.SerializeToString())
        return len(pictures)

    return work
