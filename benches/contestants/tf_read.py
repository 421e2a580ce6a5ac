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


def _counting(dataset: Any, key: Any) -> Work:
    dataset = dataset.prefetch(tf.data.AUTOTUNE)
    return lambda: sum(len(batch[key]) for batch in dataset)


def _parsed(source: str, spec: dict[str, Any], size: int) -> Any:
    records = tf.data.TFRecordDataset(sorted(glob.glob(source)), buffer_size=256 << 10)
    return records.batch(size).map(lambda batch: tf.io.parse_example(batch, spec), tf.data.AUTOTUNE)


def batches(source: str) -> Work:
    return _counting(_parsed(source, _SMALL, 4096), "id")


def large_records(source: str) -> Work:
    return _counting(_parsed(source, _IMAGE, 32), "image/class/label")


def _pictures(source: str, decode: Callable[[Any], Any], shuffle: int = 0) -> Work:
    def example(record: Any) -> tuple[Any, Any]:
        row = tf.io.parse_single_example(record, _IMAGE)
        return decode(row["image/encoded"]), row["image/class/label"]

    records = tf.data.TFRecordDataset(sorted(glob.glob(source)))
    records = records.shuffle(shuffle) if shuffle else records
    return _counting(records.map(example, tf.data.AUTOTUNE).batch(64), 1)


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


def random_crops(source: str, shuffle: int) -> Work:
    def decode(data: Any) -> Any:
        start, size, _ = tf.image.sample_distorted_bounding_box(
            tf.image.extract_jpeg_shape(data),
            tf.zeros([1, 0, 4]),
            min_object_covered=0,
            aspect_ratio_range=(3 / 4, 4 / 3),
            area_range=(0.08, 1),
            max_attempts=10,
            use_image_if_no_bounding_boxes=True,
        )
        image = tf.image.decode_and_crop_jpeg(data, tf.concat([start[:2], size[:2]], 0), channels=3)
        return tf.image.random_flip_left_right(
            tf.cast(tf.image.resize(image, (224, 224)), tf.uint8)
        )

    return _pictures(source, decode, shuffle)


def on_threads(dataset: Any, threads: int) -> Any:
    """On small records, a fixed pool is up to twice as fast as tf.data's own tuning."""
    options = tf.data.Options()
    options.threading.private_threadpool_size, options.autotune.enabled = threads, False
    return dataset.with_options(options)


def whole_table(source: str) -> Work:
    """Reads the shards side by side, and joins the batches into whole columns."""
    files = tf.data.Dataset.from_tensor_slices(sorted(glob.glob(source)))

    def parsed(file: Any) -> Any:
        records = tf.data.TFRecordDataset(file, buffer_size=256 << 10)
        return records.batch(4096).map(lambda batch: tf.io.parse_example(batch, _SMALL))

    batches = on_threads(
        files.interleave(parsed, CORES, num_parallel_calls=CORES).prefetch(2), CORES
    )

    def work() -> int:
        found = list(batches)
        return len({key: tf.concat([each[key] for each in found], 0) for key in _SMALL}["id"])

    return work
