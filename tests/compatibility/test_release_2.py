"""Release 2's archives, boxes, tables, replacements and checkpoints."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from object_support import BOXES, CLASS_MASK, SIDES, class_indexes, fractions
from release_2_support import FINISHED, NAMES, REPLACEMENT, ROWS, STORED, TAGS, convert, readers
from scale_support import tree

import fasttfr

COUNTS = dict.fromkeys(["archive", "sidecars", "staging", "committing", "rewritten"], len(NAMES))
COUNTS |= {"boxes": len(BOXES), "tagged": len(BOXES), "masks": 1, "table": len(ROWS)}


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(STORED, tmp_path / "stored"))


def by_name(source, **options):
    rows = fasttfr.Reader(source, "auto", **options)
    return {row["image/filename"].decode(): row for row in rows}


def visible(folder):
    return {name: data for name, data in tree(folder).items() if "/." not in name}


@pytest.mark.parametrize("out", COUNTS)
def test_datasets_verify(stored, out):
    result = fasttfr.verify(stored / out)
    assert (result.problems, result.records) == ([], COUNTS[out])


@pytest.mark.parametrize("out", FINISHED)
def test_a_finished_job_is_reused_untouched(stored, out):
    report = convert(stored, out)
    assert (report.records, report.resumed) == (COUNTS[out], len(report.shards))
    assert visible(stored / out) == visible(STORED / out)


@pytest.mark.parametrize("out", ["archive", "rewritten"])
def test_raw_pixels_keep_their_shape_and_classes(stored, out):
    images, labels = next(fasttfr.read_images(stored / out, batch_size=len(NAMES)))
    assert images.shape == (len(NAMES), 4, 6, 3)
    assert labels.tolist() == [int(name.startswith("dog")) for name in by_name(stored / out)]


def test_declared_columns(stored):
    rows = by_name(stored / "sidecars", split=["train", "test"])
    assert [rows[name]["txt"].tolist() for name in NAMES] == [[n, 7] for n in range(len(NAMES))]


def test_boxes(stored):
    for name, row in by_name(stored / "boxes").items():
        expected = fractions()[name]
        assert row["image/object/class/text"] == [kind.encode() for kind, *_ in expected]
        boxes = np.column_stack([row[f"image/object/bbox/{side}"] for side in SIDES])
        assert boxes.tolist() == [pytest.approx(box) for _, *box in expected]


def test_masks(stored):
    assert CLASS_MASK in by_name(stored / "masks")["a.jpg"]
    loader = fasttfr.ImageLoader(stored / "masks", size=(40, 80), batch_size=1, target="mask")
    assert np.array_equal(next(iter(loader))[1][0], class_indexes())


def test_several_labels(stored):
    labels = [label.tolist() for _, label in fasttfr.read_images(stored / "tagged")]
    names = by_name(stored / "tagged")
    assert labels == [["sea" in TAGS[name], "sky" in TAGS[name]] for name in names]


def test_a_table_keeps_its_types(stored):
    pytest.importorskip("pyarrow")
    assert fasttfr.read_table(stored / "table").to_pylist() == ROWS


@pytest.mark.parametrize(("out", "shards"), [("staging", 1), ("committing", 2)])
def test_a_stopped_replacement_reads_and_is_finished(stored, out, shards):
    assert (stored / out / "_fasttfr/train.staged").is_dir()
    assert (fasttfr.info(stored / out).files, sorted(by_name(stored / out))) == (shards, NAMES)
    assert convert(stored, out, **REPLACEMENT).finished
    convert(stored, "fresh", **REPLACEMENT)
    assert list(by_name(stored / out)) == list(by_name(stored / "fresh"))
    assert len(list((stored / out).glob("train-*"))) == 2


@pytest.mark.parametrize("name", ["loader", "stream"])
def test_a_checkpoint_goes_on(name):
    checkpoint = json.loads((STORED / "checkpoints.json").read_text())[name]
    reader, mark = readers(STORED)[name]
    reader.load_state_dict(checkpoint["state"])
    assert list(map(mark, reader)) == checkpoint["rest"] != []
