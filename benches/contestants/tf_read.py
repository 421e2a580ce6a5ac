"""TensorFlow's readers, with tf.data free to use every core."""

from __future__ import annotations

import glob
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from harness import CORES

from . import Work

_NUMBER, _TEXT = tf.io.FixedLenFeature([], tf.int64), tf.io.FixedLenFeature([], tf.string)
_SMALL = {
    "id": _NUMBER,
    "score": tf.io.FixedLenFeature([], tf.float32),
    "name": _TEXT,
    "tags": tf.io.FixedLenFeature([3], tf.int64),
}
_IMAGE = {"image/encoded": _TEXT, "image/class/label": _NUMBER}


def rows(source: str) -> Work:
    def work() -> int:
        count, parse = 0, tf.train.Example.FromString
        for record in tf.compat.v1.io.tf_record_iterator(source):
            features = parse(record).features.feature
            row = {
                "id": features["id"].int64_list.value[:],
                "score": features["score"].float_list.value[:],
                "name": features["name"].bytes_list.value[:],
                "tags": features["tags"].int64_list.value[:],
            }
            count += bool(row)
        return count

    return work


def on_threads(dataset: Any, threads: int) -> Any:
    """For parsing alone, a fixed pool is faster than tf.data's own tuning."""
    options = tf.data.Options()
    options.threading.private_threadpool_size, options.autotune.enabled = threads, False
    return dataset.with_options(options)


def _counting(dataset: Any, key: Any) -> Work:
    """Keeps each iterator. Closing one can wait for the tuner, whose naps double in length, and so
    would add up to the work's own time again."""
    iterators = []

    def work() -> int:
        iterators.append(iter(dataset))
        return sum(len(batch[key]) for batch in iterators[-1])

    return work


def _parsed(file: Any, spec: dict[str, Any], size: int, buffer: int, calls: int | None) -> Any:
    records = tf.data.TFRecordDataset(file, buffer_size=buffer)
    return records.batch(size).map(lambda batch: tf.io.parse_example(batch, spec), calls)


def _side_by_side(source: str, spec: dict[str, Any], size: int, buffer: int) -> Any:
    files = tf.data.Dataset.from_tensor_slices(sorted(glob.glob(source)))
    parsed = files.interleave(
        lambda file: _parsed(file, spec, size, buffer, None), CORES, num_parallel_calls=CORES
    )
    return on_threads(parsed.prefetch(2), CORES)


def batches(source: str) -> Work:
    parsed = _parsed(source, _SMALL, 4096, 256 << 10, CORES)
    return _counting(on_threads(parsed.prefetch(2), CORES), "id")


def large_records(source: str) -> Work:
    return _counting(_side_by_side(source, _IMAGE, 32, 4 << 20), "image/class/label")


def _examples(
    source: str, spec: dict[str, Any], example: Callable[[Any], Any], shuffle: int = 0
) -> Work:
    records = tf.data.TFRecordDataset(sorted(glob.glob(source)))
    records = records.shuffle(shuffle) if shuffle else records
    examples = records.map(lambda r: example(tf.io.parse_single_example(r, spec)), tf.data.AUTOTUNE)
    return _counting(examples.batch(64).prefetch(tf.data.AUTOTUNE), 0)


def _pictures(source: str, decode: Callable[[Any], Any]) -> Work:
    return _examples(source, _IMAGE, lambda r: (decode(r["image/encoded"]), r["image/class/label"]))


def _antialiased(image: Any) -> Any:
    return tf.saturate_cast(tf.image.resize(image, (224, 224), "bicubic", antialias=True), tf.uint8)


def images(source: str) -> Work:
    return _pictures(source, lambda data: _antialiased(tf.io.decode_jpeg(data, channels=3)))


def evaluation_crops(source: str) -> Work:
    def decode(data: Any) -> Any:
        sides = tf.image.extract_jpeg_shape(data)[:2]
        side = tf.reduce_min(sides) * 7 // 8
        window = tf.concat([(sides - side) // 2, [side, side]], 0)
        return _antialiased(tf.image.decode_and_crop_jpeg(data, window, channels=3))

    return _pictures(source, decode)


def _random_window(shape: Any) -> Any:
    start, size, _ = tf.image.sample_distorted_bounding_box(
        shape,
        tf.zeros([1, 0, 4]),
        min_object_covered=0,
        aspect_ratio_range=(3 / 4, 4 / 3),
        area_range=(0.08, 1),
        max_attempts=10,
        use_image_if_no_bounding_boxes=True,
    )
    return tf.concat([start[:2], size[:2]], 0)


def _crops(files: list[Any], png: bool) -> list[Any]:
    """One window of all these pictures. A PNG has to be decoded whole."""
    if not png:
        window = _random_window(tf.image.extract_jpeg_shape(files[0]))
        return [tf.image.decode_and_crop_jpeg(data, window, channels=3) for data in files]
    wholes = [tf.io.decode_png(data, channels=3) for data in files]
    top, left, height, width = tf.unstack(_random_window(tf.shape(wholes[0])))
    return [whole[top : top + height, left : left + width] for whole in wholes]


def random_crops(
    source: str, shuffle: int, more_targets: bool = False, pairs: bool = False, png: bool = False
) -> Work:
    spec = _IMAGE | ({"image/filename": _TEXT, "image/height": _NUMBER} if more_targets else {})
    spec |= {"twin/encoded": _TEXT} if pairs else {}

    def pair(row: dict[str, Any]) -> tuple[Any, ...]:
        files = [row.pop(key) for key in spec if key.endswith("/encoded")]
        small = [tf.cast(tf.image.resize(c, (224, 224)), tf.uint8) for c in _crops(files, png)]
        flips = tf.random.uniform([]) < 0.5
        return *tf.cond(flips, lambda: [tf.reverse(s, [1]) for s in small], lambda: small), row

    def single(row: dict[str, Any]) -> tuple[Any, ...]:
        (crop,) = _crops([row.pop("image/encoded")], png)
        small = tf.cast(tf.image.resize(crop, (224, 224)), tf.uint8)
        return tf.image.random_flip_left_right(small), row

    return _examples(source, spec, pair if pairs else single, shuffle)


def whole_table(source: str) -> Work:
    """Reads the shards side by side, and joins the batches into whole columns."""
    batches = _side_by_side(source, _SMALL, 4096, 256 << 10)

    def work() -> int:
        found = list(batches)
        return len({key: tf.concat([each[key] for each in found], 0) for key in _SMALL}["id"])

    return work
