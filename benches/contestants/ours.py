"""fasttfr."""

from __future__ import annotations

import itertools
import random
from pathlib import Path
from typing import Any

import inputs
from harness import CORES

import fasttfr

from . import Work

SMALL_SCHEMA = {
    "id": fasttfr.FixedLenFeature([], "int64"),
    "score": fasttfr.FixedLenFeature([], "float32"),
    "name": fasttfr.FixedLenFeature([], "string"),
    "tags": fasttfr.FixedLenFeature([3], "int64"),
}


def start_every_worker() -> None:
    """As on a large machine. Otherwise, workers beyond the cores wait until cores are idle."""
    from fasttfr._dataset import schedule

    vars(schedule)["usable_cpus"] = lambda: 1024


def write_images(pattern: str, out: Path, crowded: bool = False, **options: Any) -> Work:
    if crowded:
        start_every_worker()
    return lambda: fasttfr.write_images(pattern, out, progress=False, **options).records


class _Planned(Exception):
    pass


def plan(pattern: str, out: Path) -> Work:
    """All that comes before the first image is packed."""

    def stop(done: int, total: int) -> None:
        raise _Planned(total)

    def work() -> int:
        try:
            fasttfr.write_images(pattern, out, workers=CORES, progress=stop)
        except _Planned as planned:
            return int(planned.args[0])
        return 0

    return work


def _write_each(rows: list[Any], file: Path) -> Work:
    def work() -> int:
        with fasttfr.Writer(file) as writer:
            for row in rows:
                writer.write(row)
        return len(rows)

    return work


def write_rows(count: int, out: Path) -> Work:
    return _write_each(inputs.small_rows(count), out / "rows.tfrecord")


def write_gzip(count: int, out: Path) -> Work:
    return _write_each(
        [{"image": each} for each in inputs.raw_pixels(count)], out / "raw.tfrecord.gz"
    )


def write_batch(count: int, out: Path, columns: str) -> Work:
    batch = getattr(inputs, columns)(count)

    def work() -> int:
        with fasttfr.Writer(out / "rows.tfrecord") as writer:
            writer.write_batch(batch)
        return count

    return work


def read_rows(source: str, schema: Any = None) -> Work:
    return lambda: sum(1 for _ in fasttfr.Reader(source, schema))


def read_records(source: str) -> Work:
    return lambda: sum(1 for _ in fasttfr.Reader(source).records())


def read_batches(source: str) -> Work:
    return lambda: sum(
        len(batch["id"]) for batch in fasttfr.Reader(source, SMALL_SCHEMA).batches(4096)
    )


def read_images(source: str) -> Work:
    return lambda: sum(
        len(labels) for _, labels in fasttfr.read_images(source, size=224, batch_size=64)
    )


def loader(source: str, **options: Any) -> Work:
    batches = fasttfr.ImageLoader(source, size=224, batch_size=64, **options)
    return lambda: sum(len(images) for images, _ in batches)


def verify(source: str) -> Work:
    return lambda: fasttfr.verify(source).records


def random_rows(source: str, reads: int) -> Work:
    dataset = fasttfr.Dataset(source)
    order = random.Random(0).choices(range(len(dataset)), k=reads)

    def work() -> int:
        for index in order:
            dataset[index]
        return reads

    return work


def checksum(size: int, calls: int) -> Work:
    data, crc32c = random.Random(0).randbytes(size), fasttfr.crc32c

    def work() -> int:
        for _ in itertools.repeat(None, calls):
            crc32c(data)
        return size * calls

    return work


def shuffle(source: str, out: Path) -> Work:
    return lambda: fasttfr.rewrite(source, out, shuffle=True, progress=False).records


def reshard(source: str, out: Path, shards: int) -> Work:
    return lambda: fasttfr.rewrite(source, out, shards=shards, progress=False).records


def write_table(source: str, out: Path) -> Work:
    return lambda: fasttfr.write_table(source, out, progress=False).records


def read_table(source: str) -> Work:
    return lambda: len(fasttfr.read_table(source))
