"""TensorFlow's readers, with tf.data free to use every core."""

from __future__ import annotations

import glob
from typing import Any

import tensorflow as tf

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


def images(source: str) -> Work:
    def decode(record: Any) -> tuple[Any, Any]:
        row = tf.io.parse_single_example(record, _IMAGE)
        image = tf.io.decode_jpeg(row["image/encoded"], channels=3)
        image = tf.image.resize(image, (224, 224), "bicubic", antialias=True)
        return tf.saturate_cast(image, tf.uint8), row["image/class/label"]

    records = tf.data.TFRecordDataset(sorted(glob.glob(source)))
    return _counting(records.map(decode, tf.data.AUTOTUNE).batch(64), 1)
