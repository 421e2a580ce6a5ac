"""tf.io, as tutorials use it and as a careful user tunes it: one Example, filled in place."""

from __future__ import annotations

import glob
import io
import json
import os
import random
import tarfile
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import inputs
import numpy as np
import tensorflow as tf
from PIL import Image

from . import EVERYTHING, Work, labelled_files
from .tf_read import on_threads

_DETECTION = [
    *((key, "bytes") for key in ("encoded", "format", "filename", "source_id")),
    *((key, "int64") for key in ("height", "width", "channels")),
    *((f"object/bbox/{key}", "float") for key in ("xmin", "ymin", "xmax", "ymax")),
    ("object/area", "float"),
    ("object/is_crowd", "int64"),
    ("object/class/label", "int64"),
    ("object/class/text", "bytes"),
]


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
        image: Image.Image = Image.open(io.BytesIO(data), formats=["JPEG", "PNG"])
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


def _checked_by_decoding(ratio: int) -> Callable[[bytes], Picture]:
    """At a `ratio` of 8, the decoder reads every scan but makes only one pixel of a block."""
    unchecked = _by_pillow(0, False, False)
    fastest = {"dct_method": "INTEGER_FAST", "fancy_upscaling": False}

    def convert(data: bytes) -> Picture:
        if data.startswith(b"\x89PNG"):
            tf.io.decode_png(data)
        else:
            tf.io.decode_jpeg(data, ratio=ratio, **fastest)
        return unchecked(data)

    return convert


Labelled = tuple[bytes, str, int, bytes]  # a file's bytes and name, and its class's id and name


def _write_pictures(
    pictures: Callable[[], Iterable[Labelled]],
    convert: Callable[[bytes], Picture],
    out: Path,
    raw: bool = False,
) -> Work:
    texts = ("encoded", "filename", "class/text")
    numbers = ("height", "width", "channels", "class/label")
    empty = tf.train.Example()
    for key in texts:
        _values(empty, f"image/{key}", "bytes", b"")
    for key in numbers:
        _values(empty, f"image/{key}", "int64", 0)
    _values(empty, "image/format", "bytes", b"raw" if raw else b"jpeg")
    template = empty.SerializeToString()

    def work() -> int:
        count = 0
        with _writer(out) as writer:
            for data, name, class_id, class_name in pictures():
                if count % 16 == 0:  # protobuf frees replaced values only with their message
                    example = tf.train.Example.FromString(template)
                    encoded, filename, text = (
                        _values(example, f"image/{key}", "bytes") for key in texts
                    )
                    height, width, channels, label = (
                        _values(example, f"image/{key}", "int64") for key in numbers
                    )
                encoded[0], height[0], width[0], channels[0] = convert(data)
                filename[0], text[0], label[0] = name.encode(), class_name, class_id
                writer.write(example.SerializeToString())
                count += 1
        return count

    return work


def images(
    pattern: str,
    out: Path,
    share: slice = EVERYTHING,
    side: int = 0,
    raw: bool = False,
    draft: bool = False,
    opencv: bool = False,
    check_ratio: int = 0,
) -> Work:
    """Keeps the bytes, or resizes to `side`. With a `check_ratio` it decodes what it keeps."""
    files, root = labelled_files(pattern)[share], len(pattern.partition("*")[0])

    def pictures() -> Iterator[Labelled]:
        for path, class_id, class_name in files:
            with open(path, "rb", buffering=0) as file:
                yield file.read(), path[root:], class_id, class_name

    convert = _raw_by_opencv(side) if opencv else _by_pillow(side, raw, draft)
    convert = _checked_by_decoding(check_ratio) if check_ratio else convert
    return _write_pictures(pictures, convert, out, raw)


def from_tar(source: str, out: Path, share: slice = EVERYTHING) -> Work:
    """Each process lists the tar, and then reads its share of the members in shuffled order."""

    def pictures() -> Iterator[Labelled]:
        with tarfile.open(source) as tar, open(source, "rb", buffering=0) as file:
            members = [member for member in tar if member.isfile()]
            classes = sorted({member.name.partition("/")[0] for member in members})
            ids = {name: label for label, name in enumerate(classes)}
            random.Random(0).shuffle(members)
            for member in members[share]:
                data = os.pread(file.fileno(), member.size, member.offset_data)
                folder = member.name.partition("/")[0]
                yield data, member.name, ids[folder], folder.encode()

    return _write_pictures(pictures, _by_pillow(0, False, False), out)


def from_parquet(source: str, out: Path, share: slice = EVERYTHING, shuffle: bool = False) -> Work:
    """Each process takes its share of the row groups. To `shuffle` those in bounded memory, it
    copies their pictures to a temporary file first."""
    from pyarrow import parquet

    def pictures() -> Iterator[Labelled]:
        file = parquet.ParquetFile(source, pre_buffer=False, buffer_size=1 << 16)
        groups = list(range(file.num_row_groups))[share]
        for batch in file.iter_batches(16, groups, use_threads=False):
            for row in batch.to_pylist():
                yield row["image"]["bytes"], row["image"]["path"], row["label"], b""

    def shuffled() -> Iterator[Labelled]:
        with tempfile.TemporaryFile(buffering=0, dir=out) as copy:
            rows = [(copy.tell(), copy.write(row[0]), row[1:]) for row in pictures()]
            random.Random(0).shuffle(rows)
            for offset, size, rest in rows:
                yield os.pread(copy.fileno(), size, offset), *rest

    return _write_pictures(shuffled if shuffle else pictures, _by_pillow(0, False, False), out)


def from_coco(pattern: str, annotations: str, out: Path, share: slice = EVERYTHING) -> Work:
    """Each process reads the file, and then writes its share of the images in shuffled order."""
    root = pattern.partition("*")[0]

    def work() -> int:
        document, by_image = json.loads(Path(annotations).read_bytes()), defaultdict(list)
        names = {each["id"]: each["name"].encode() for each in document["categories"]}
        for item in document["annotations"]:
            by_image[item["image_id"]].append(item)
        random.Random(0).shuffle(document["images"])
        with _writer(out) as writer:
            for count, image in enumerate(document["images"][share]):
                if count % 16 == 0:  # protobuf frees replaced values only with their message
                    example = tf.train.Example()
                    lists = [_values(example, f"image/{key}", kind) for key, kind in _DETECTION]
                with open(root + image["file_name"], "rb", buffering=0) as file:
                    data = file.read()
                picture = Image.open(io.BytesIO(data), formats=["JPEG"])
                (width, height), items = picture.size, by_image[image["id"]]
                boxes, ids = ([each[key] for each in items] for key in ("bbox", "category_id"))
                texts = (data, b"jpeg", image["file_name"].encode(), b"%d" % image["id"])
                values = (
                    *([each] for each in (*texts, height, width, len(picture.mode))),
                    [max(x / width, 0) for x, _, _, _ in boxes],
                    [max(y / height, 0) for _, y, _, _ in boxes],
                    [min((x + w) / width, 1) for x, _, w, _ in boxes],
                    [min((y + h) / height, 1) for _, y, _, h in boxes],
                    [each["area"] for each in items],
                    [each["iscrowd"] for each in items],
                    ids,
                    [names[id_] for id_ in ids],
                )
                for stored, new in zip(lists, values, strict=True):
                    stored[:] = new
                writer.write(example.SerializeToString())
        return len(document["images"][share])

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


def shuffle(source: str, out: Path, buffer: int, batch: int, share: slice = EVERYTHING) -> Work:
    """Each process shuffles only its own files, through a buffer that holds them whole."""
    records = tf.data.TFRecordDataset(sorted(glob.glob(source))[share], buffer_size=256 << 10)
    batches = on_threads(records.shuffle(buffer).batch(batch).prefetch(2), 1)

    def work() -> int:
        count = 0
        with _writer(out) as writer:
            write = writer.write
            for some in batches.as_numpy_iterator():
                for record in some:
                    write(record)
                count += len(some)
        return count

    return work


def table(source: str, out: Path, share: slice = EVERYTHING) -> Work:
    from pyarrow import parquet

    def work() -> int:
        example, count = tf.train.Example(), 0
        id_, score = _values(example, "id", "int64", 0), _values(example, "score", "float", 0)
        name, tags = _values(example, "name", "bytes", b""), _values(example, "tags", "int64")
        file = parquet.ParquetFile(source)
        groups = list(range(file.num_row_groups))[share]
        with _writer(out) as writer:
            for batch in file.iter_batches(4096, groups, use_threads=False):
                columns = [column.to_pylist() for column in batch.columns]
                for id_[0], score[0], name[0], tags[:] in zip(*columns, strict=True):
                    writer.write(example.SerializeToString())
                count += len(batch)
        return count

    return work
