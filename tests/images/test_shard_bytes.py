"""What the records hold, how they are encoded, and that nothing else changes them."""

import gzip
import json
import zlib
from itertools import accumulate
from pathlib import Path

import crc32c
import pytest
from image_support import ENCODED, by_name, payloads, png, rows, write_leniently
from pictures import collection, jpeg, save_files, shard_bytes

from fasttfr import write_images
from fasttfr.compat import train


def test_records_hold_the_given_values(tmp_path):
    source = collection(tmp_path / "in", per_class=2)
    assert by_name(write_images(source, tmp_path / "out")) == {
        f"{name}/{number}.jpg": {
            ENCODED: (source / name / f"{number}.jpg").read_bytes(),
            "image/format": b"jpeg",
            "image/height": 24,
            "image/width": 32,
            "image/channels": 3,
            "image/filename": f"{name}/{number}.jpg".encode(),
            "image/class/label": label,
            "image/class/text": name.encode(),
        }
        for label, name in enumerate(["cat", "dog", "horse"])
        for number in range(2)
    }


def test_keys_rename_and_drop(tmp_path):
    keys = dict.fromkeys(["image/format", "image/height", "image/filename", "image/class/text"])
    keys |= {ENCODED: "数据", "image/class/label": "label", "image/channels": "image/height"}
    source = save_files(tmp_path / "in", {"cat/a.jpg": jpeg()})
    assert rows(write_images(source, tmp_path / "out", keys=keys)) == [
        {"数据": jpeg(), "label": 0, "image/height": 3, "image/width": 32}
    ]


@pytest.mark.parametrize("edge", [2**14, 2**21])
def test_records_are_minimal_where_a_varint_changes_width(tmp_path, edge):
    pictures = [jpeg(0, 8, 8), jpeg(0, 130, 130), png()]
    sizes, lengths = range(edge - 190, edge + 2), []
    for first in range(0, len(sizes), 50):
        files = {
            f"{size:07}.jpg": pictures[size % 3].ljust(size, b"\0")
            for size in sizes[first : first + 50]
        }
        source = save_files(tmp_path / "in", files)
        report = write_images(source, tmp_path / "out", overwrite=True)
        assert {name: row[ENCODED] for name, row in by_name(report).items()} == files
        for payload in payloads(report.shards[0]):
            assert len(payload) == len(train.Example.FromString(payload).SerializeToString())
            lengths.append(len(payload))
        for name in files:
            (source / name).unlink()
    assert min(lengths) < edge


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    root = collection(tmp_path_factory.mktemp("mixed"), per_class=40)
    padded = {f"dog/big{n}.jpg": jpeg(n) + bytes(n * 40_000) for n in range(10)}
    return save_files(root, padded | {"cat/cut.jpg": jpeg()[:-9], "cat/a.png": png()})


@pytest.mark.usefixtures("many_cores")
@pytest.mark.parametrize("shards", [1, 7])
@pytest.mark.parametrize(
    "options",
    [{}, {"compression": "gzip"}, {"resize": 16}, {"features": lambda path: {"n": path.name}}],
)
def test_bytes_are_the_same_for_any_workers(mixed, tmp_path, shards, options):
    results = []
    for workers in (1, 2, 16):
        out = tmp_path / str(workers)
        assert write_leniently(mixed, out, workers=workers, shards=shards, **options).records == 131
        results.append((shard_bytes(out), shard_bytes(out / "_fasttfr")))
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize(
    ("out", "compression", "inflate"),
    [
        ("a", "GZIP", gzip.decompress),
        ("a.tfrec.gz", None, gzip.decompress),
        ("a", "zlib", zlib.decompress),
    ],
)
def test_compression_wraps_the_same_records(mixed, tmp_path, out, compression, inflate):
    [plain] = write_leniently(mixed, tmp_path / "plain").shards
    [packed] = write_leniently(mixed, tmp_path / out, compression=compression).shards
    assert inflate(Path(packed).read_bytes()) == Path(plain).read_bytes()
    assert packed.endswith(".gz") == (compression != "zlib")


def test_the_manifest_and_indexes_describe_the_shards(mixed, tmp_path):
    report = write_leniently(mixed, tmp_path, shards=2)
    text = (tmp_path / "_fasttfr/train.json").read_text()
    manifest = json.loads(text)
    assert str(tmp_path.parent) not in text
    assert (manifest["format_version"], manifest["classes"]) == (1, ["cat", "dog", "horse"])
    assert set(manifest["schema"]) == set(rows(report)[0])
    names = [f"train-0000{n}-of-00002.tfrecord" for n in range(2)]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["_fasttfr", *names]
    for name, entry in zip(names, manifest["shards"], strict=True):
        data = (tmp_path / name).read_bytes()
        sizes = [len(payload) + 16 for payload in payloads(tmp_path / name)]
        assert (entry["name"], entry["records"], entry["size"]) == (name, len(sizes), len(data))
        assert entry["crc32c"] == crc32c.crc32c(data)
        index = (tmp_path / f"_fasttfr/{name}.idx").read_text().splitlines()
        ends = accumulate(sizes)
        assert index == [f"{end - size} {size}" for end, size in zip(ends, sizes, strict=True)]
