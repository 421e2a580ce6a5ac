"""What an earlier release stored opens whole, and its jobs are still recognised."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from compatibility_support import CALLS, PINNED, ROW_SCHEMA, convert
from pictures import shard_bytes

import fasttfr
from fasttfr._dataset.manifest import FORMAT_VERSION

CLASSES = ["cat", "狗"]
NAMES = [f"{name}/{number}.jpg" for name in CLASSES for number in range(4)]


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path):
    return Path(shutil.copytree(PINNED / f"format_{request.param}", tmp_path / "stored"))


def pictures_in(rows):
    return sorted(
        (row["image/filename"].decode(), row["image/encoded"], row["image/class/label"])
        for row in rows
    )


def sources_of(stored):
    return [
        (name, (stored / "photos" / name).read_bytes(), CLASSES.index(name.partition("/")[0]))
        for name in NAMES
    ]


@pytest.mark.parametrize("opener", [fasttfr.Reader, fasttfr.Dataset, fasttfr.Stream])
def test_splits(stored, opener):
    train, validation = (
        list(opener(stored / "splits", "auto", split=name)) for name in ("train", "validation")
    )
    assert (len(train), len(validation)) == (5, 3)
    assert pictures_in(train + validation) == sources_of(stored)
    assert {row["stem"] for row in train + validation} == {b"0", b"1", b"2", b"3"}


def test_one_compressed_file(stored):
    assert pictures_in(fasttfr.Reader(stored / "one/all.tfrecord.gz", "auto")) == sources_of(stored)


def test_raw_pixels_under_a_renamed_key(stored):
    [(images, labels)] = fasttfr.read_images(stored / "pixels", batch_size=8)
    assert images.shape == (8, 4, 6, 3)
    assert images.tobytes() == b"".join(row["data"][0] for row in fasttfr.Reader(stored / "pixels"))
    assert sorted(labels) == [0] * 4 + [1] * 4


@pytest.mark.parametrize("schema", ["auto", ROW_SCHEMA])
def test_every_kind_of_spec(stored, schema):
    rows = fasttfr.Reader(stored / "rows", schema)
    assert [{key: np.asarray(value).tolist() for key, value in row.items()} for row in rows] == [
        {
            "id": n,
            "pair": [0.5, 1.5],
            "words": ["é".encode()] * n,
            "steps": [[n, -n]],
            "exact": [0.1, 0.1],
        }
        for n in range(3)
    ]


@pytest.mark.parametrize(
    ("out", "records"), [("splits", 8), ("one/all.tfrecord.gz", 8), ("pixels", 8), ("rows", 3)]
)
def test_checksums_and_indexes_verify(stored, out, records):
    result = fasttfr.verify(stored / out)
    assert (result.problems, result.records) == ([], records)


@pytest.mark.parametrize("out", [out for out in CALLS if out != "unfinished"])
def test_repeating_a_finished_job_writes_nothing(stored, out):
    report = convert(stored, out)
    assert (report.records, report.resumed, report.classes) == (8, len(report.shards), CLASSES)
    assert [Path(item.path).name for item in report.skipped] == ["empty.jpg"]


def test_an_unfinished_job_starts_again(stored):
    with pytest.raises(fasttfr.DatasetError):
        fasttfr.count(stored / "unfinished")
    assert convert(stored, "unfinished").resumed == 0
    assert pictures_in(fasttfr.Reader(stored / "unfinished", "auto")) == sources_of(stored)


def test_the_same_call_still_writes_the_same_shards(stored):
    expected = shard_bytes(stored / "splits")
    shutil.rmtree(stored / "splits")
    convert(stored, "splits")
    assert shard_bytes(stored / "splits") == expected
