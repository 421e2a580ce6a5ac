"""Release 3's appended datasets, item lists, keypoints, further pictures and checkpoints."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from growth_support import add
from growth_support import stored as pictures_in
from object_support import BOXES, HEIGHT, WIDTH
from release_3_support import (
    CALLS,
    FIRST,
    LATER,
    LEVELS,
    MASK,
    POINTS,
    STORED,
    TABLES,
    add_rows,
    add_table,
    convert,
    readers,
)
from scale_support import tree

import fasttfr

COUNTS = dict.fromkeys(["grown", "tfds", "mixed"], len(FIRST | LATER))
COUNTS |= dict.fromkeys(["posed", "paired"], len(BOXES))
COUNTS |= {"masked": 1, "legend": 1, "deep": 1, "table": 3, "rows": 10}
IDS = {"cat": 0, "dog": 1, "ant": 2}


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(STORED, tmp_path / "stored"))


def by_name(source):
    return {row["image/filename"].decode(): row for row in fasttfr.Reader(source, "auto")}


def shards_of(folder):
    return {name: data for name, data in tree(folder).items() if "/" not in name}


@pytest.mark.parametrize("out", COUNTS)
def test_datasets_verify(out):
    result = fasttfr.verify(STORED / out)
    assert (result.problems, result.records) == ([], COUNTS[out])


@pytest.mark.parametrize("append", [False, True])
@pytest.mark.parametrize("out", CALLS)
def test_a_repeated_call_changes_no_shard(stored, out, append):
    report = convert(stored, out, append=append)
    assert (report.records, report.added) == (COUNTS[out], 0)
    assert shards_of(stored / out) == shards_of(STORED / out) != {}


def test_an_appended_dataset_has_every_picture_with_its_class():
    found = pictures_in(STORED / "grown")
    assert found.keys() == (FIRST | LATER).keys()
    for name, (_, picture, text, id_) in found.items():
        assert picture == (STORED / "sources/photos" / name).read_bytes()
        assert (text, id_) == (name[:3], IDS[text])


@pytest.mark.parametrize("way", ["append", "overwrite"])
def test_sides_and_ids_hold_as_it_grows_on(stored, way):
    before, photos = pictures_in(stored / "grown"), stored / "sources/photos"
    add("bee", range(20, 24), photos)
    copied = next(name for name, (split, *_) in before.items() if split == "validation")
    shutil.copy(photos / copied, photos / "bee/copy.jpg")
    convert(stored, "grown", **{"append": False, way: True})
    after = pictures_in(stored / "grown")
    assert len(after) == len(before) + 5 and before.items() <= after.items()
    assert after["bee/copy.jpg"][0::3] == ("validation", 3)


def test_a_rewritten_dataset_takes_an_append(stored):
    before, photos = pictures_in(stored / "mixed"), stored / "sources/photos"
    add("bee", range(20, 24), photos)
    with pytest.warns(UserWarning, match="skipped"):
        assert fasttfr.write_images(photos, stored / "mixed", **CALLS["grown"][1]).added == 4
    assert before == pictures_in(STORED / "grown")
    assert before.items() < pictures_in(stored / "mixed").items()


def test_a_legends_names_hold(stored):
    (stored / "sources/painted/labelmap.txt").write_text("background:0,0,0::\nsky:200,0,0::\n")
    with pytest.raises(fasttfr.DatasetError, match="road"):
        convert(stored, "legend", split="val")


def test_keypoints():
    row = by_name(STORED / "posed")["a.jpg"]
    x, y, seen = (row[f"image/object/keypoint/{key}"][:2] for key in ("x", "y", "visibility"))
    assert np.allclose(np.column_stack([x * WIDTH, y * HEIGHT, seen]), list(POINTS.values()))


def test_a_mask_has_its_declared_classes():
    loader = fasttfr.ImageLoader(STORED / "masked", size=MASK.shape, batch_size=1, target="mask")
    assert np.array_equal(next(iter(loader))[1][0], MASK * 3)


def test_further_pictures():
    for name, row in by_name(STORED / "paired").items():
        assert row["small/encoded"] == (STORED / "sources/small" / name).read_bytes()
    loader = fasttfr.ImageLoader(STORED / "paired", size=8, batch_size=3, target="small")
    assert next(iter(loader))[1].shape == (3, 2, 2, 3)


def test_a_deep_picture_keeps_its_levels():
    options = {"size": LEVELS.shape, "batch_size": 1, "channels": 1, "dtype": "uint16"}
    images = next(iter(fasttfr.ImageLoader(STORED / "deep", target="index", **options)))[0]
    assert np.array_equal(images[0, :, :, 0], LEVELS)


def test_a_table_is_not_appended_twice(stored):
    pytest.importorskip("pyarrow")
    assert [add_table(stored, name).added for name in TABLES] == [0, 0]
    assert fasttfr.read_table(stored / "table").to_pydict() == {
        "id": [1, 2, 3],
        "x": [0.5, 1.5, 2.5],
    }


def test_a_writer_goes_on(stored):
    add_rows(stored, [10])
    assert [row["id"] for row in fasttfr.Reader(stored / "rows", "auto")] == list(range(11))


@pytest.mark.parametrize("name", ["loader", "stream"])
def test_a_checkpoint_goes_on(name):
    checkpoint = json.loads((STORED / "checkpoints.json").read_text())[name]
    reader, mark = readers(STORED)[name]
    reader.load_state_dict(checkpoint["state"])
    assert list(map(mark, reader)) == checkpoint["rest"] != []
