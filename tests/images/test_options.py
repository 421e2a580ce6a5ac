"""A nonsensical option fails before any work."""

import numpy as np
import pytest
from image_support import convert_one, photos, shape_of
from pictures import jpeg, save_files

from fasttfr import write_images
from fasttfr._options import byte_size
from fasttfr._threads import cpu_quota

BAD_VALUES = {
    "workers": [0, 1.5, True],
    "split": ["", "a/b", {"a": 0.5}, {"a": 1.5, "b": -0.5}, ["a"]],
    "shards": [0, "2"],
    "shard_size": [0, "big"],
    "shuffle": ["no"],
    "seed": [-1, None],
    "compression": ["zip"],
    "labels": [{"cat"}, 3],
    "classes": ["cat", {"cat"}, ["a", "a"], []],
    "label_offset": [0.5],
    "features": [[1]],
    "encoding": ["webp"],
    "resize": [0, (1, 2, 3), 0.5],
    "fit": ["fill", "crop"],
    "orientation": [True],
    "channels": [2, True, 3.0],
    "quality": [0, 101],
    "keys": [{"image": "a"}, {"image/encoded": None}, {"image/width": "image/height"}],
    "preset": ["coco"],
    "name": ["a/{index}", "{shard}", ".{index}", "{index", "{index:x}"],
    "check": [True],
    "on_error": ["ignore"],
    "max_skipped": [-1, 1.5, "5%"],
    "max_pixels": [0],
    "max_file_size": ["3GB"],
    "overwrite": ["yes"],
    "progress": ["bar"],
    "sidecars": ["txt"],
    "scratch": ["memory://scratch"],
}
CLASHES = [
    {"channels": 4, "encoding": "jpeg"},
    {"fit": "shorter", "resize": (2, 3)},
    {"classes": ["a"], "labels": None},
    {"name": "{index}", "split": {"a": 0.5, "b": 0.5}},
    {"shards": 2, "out": "a.tfrecord"},
    {"encoding": "png", "preset": "imagenet"},
    {"compression": "gzip", "preset": "tfds"},
    {"label_offset": 1, "preset": "tfds"},
    {"split": "all", "preset": "tfds"},
    {"split": "v1.2", "preset": "tfds"},
]


@pytest.mark.parametrize(
    "options",
    [{name: value} for name, values in BAD_VALUES.items() for value in values] + CLASHES,
    ids=str,
)
def test_the_error_names_the_option(tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        write_images("absent", **{"out": "out", **options})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "options",
    [
        {"labels": ["cat"]},
        {"labels": "species"},
        {"id_column": "id"},
        {"columns": "all"},
        {"split_column": "set"},
        {"image_column": "image"},
    ],
    ids=str,
)
def test_the_error_names_an_option_that_does_not_suit_the_source(tmp_path, options):
    save_files(tmp_path / "in", {"1.jpg": jpeg()})
    with pytest.raises((TypeError, ValueError), match=next(iter(options))):
        write_images(tmp_path / "in", tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_numpy_values_are_options_too(tmp_path):
    row = convert_one(
        tmp_path, jpeg(), channels=np.int64(1), resize=np.int32(8), fit=np.str_("pad")
    )
    assert shape_of(row) == (8, 8, 1)


def test_sizes_as_text():
    sizes = [byte_size("size", each) for each in ("150MB", "1.5 kb", "2GiB", "7", 1e6)]
    assert sizes == [150_000_000, 1500, 2**31, 7, 1_000_000]


def test_the_tightest_cpu_quota_counts(tmp_path):
    files = {"cpu.max": b"max 100", "a/cpu.max": b"150 100", "a/b/cpu.max": b"400 100"}
    save_files(tmp_path, files | {"self": b"0::/a/b\n"})
    assert cpu_quota(str(tmp_path), str(tmp_path / "self")) == 1.5


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_quality_that_changes_nothing_warns(tmp_path):
    source = photos(tmp_path / "some", "a.jpg")
    with pytest.warns(UserWarning, match="quality had no effect"):
        write_images(source, tmp_path / "kept", encoding="jpeg", quality=30)
    assert write_images(source, tmp_path / "small", resize=8, quality=30).converted == 1
