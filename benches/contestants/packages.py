"""Other packages. Each function imports its own, since they cannot share a process."""

from __future__ import annotations

import importlib
import itertools
import random
from pathlib import Path

import inputs

from . import Work


def checksum(package: str, function: str, size: int, calls: int) -> Work:
    data, crc32c = (
        random.Random(0).randbytes(size),
        getattr(importlib.import_module(package), function),
    )

    def work() -> int:
        for _ in itertools.repeat(None, calls):
            crc32c(data)
        return size * calls

    return work


def tfrecord_write(count: int, out: Path) -> Work:
    from tfrecord import TFRecordWriter

    kinds = {"id": "int", "score": "float", "name": "byte", "tags": "int"}
    rows = [
        {key: (row[key], kind) for key, kind in kinds.items()} for row in inputs.small_rows(count)
    ]

    def work() -> int:
        writer = TFRecordWriter(str(out / "rows.tfrecord"))
        for row in rows:
            writer.write(row)
        writer.close()
        return count

    return work


def tfrecord_rows(source: str) -> Work:
    """It checks no checksum."""
    from tfrecord.reader import tfrecord_loader

    return lambda: sum(1 for _ in tfrecord_loader(source, None))


def tfrecord_lite_rows(source: str) -> Work:
    """It checks no checksum."""
    from tfrecord_lite import tf_record_iterator

    return lambda: sum(1 for _ in tf_record_iterator(source))


def tfrecords_records(source: str) -> Work:
    from tfrecords import tf_record_iterator

    return lambda: sum(1 for _ in tf_record_iterator(source))
