"""Boxes and masks in parts, on other processes and from S3 give the bytes of one local call."""

import multiprocessing
import zlib
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from image_support import write_leniently
from object_support import BOXES, class_indexes, coco_of, png_of, save_coco, save_pictures, save_voc
from pictures import save_files, shard_bytes

import fasttfr
from fasttfr._storage.compression import zlib_stream

OPTIONS = {"shards": 3, "resize": 30, "fit": "crop"}


def inputs(root):
    return {"source": f"{root}/images", "annotations": f"{root}/voc", "masks": f"{root}/masks"}


@pytest.fixture
def given(tmp_path):
    root = tmp_path / "set"
    save_pictures(root / "images")
    save_voc(folder=root / "voc")
    save_files(root / "masks", {name[:-3] + "png": png_of(class_indexes()) for name in BOXES})
    report = write_leniently(out=tmp_path / "expected", **inputs(root), **OPTIONS)
    assert (report.records, len(report.dropped)) == (3, 1)
    return root, shard_bytes(tmp_path / "expected")


def test_deflated_bytes_do_not_depend_on_where_the_compressor_lies():
    """ISA-L's did, at about one address in ten thousand. The spacers move it through memory."""
    rows, spacers, results = b"\2\xff\xff\xff\xff\xff" * 50 + b"\2" + b"\xff" * 99, [], set()
    for _ in range(40_000):
        results.add(zlib_stream(memoryview(rows)))
        spacers.append(np.empty(70_000, np.uint8))
    assert [zlib.decompress(each) for each in results] == [rows]


def test_in_parts(given, out):
    for part in (2, 0, 1):
        report = write_leniently(out=out, part=(part, 3), **inputs(given[0]), **OPTIONS)
    assert shard_bytes(out) == given[1] and len(report.dropped) == 1


def test_on_other_processes(given, out):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        report = write_leniently(out=out, executor=pool, **inputs(given[0]), **OPTIONS)
    assert shard_bytes(out) == given[1] and len(report.dropped) == 1


def test_from_a_bucket(given, out, bucket):
    bucket.files.put(str(given[0]), f"{bucket.name}/set", recursive=True)
    write_leniently(out=out, **inputs(f"{bucket.url}/set"), **OPTIONS, **bucket.access)
    assert shard_bytes(out) == given[1]


def test_boxes_that_are_refused_while_packing_leave_no_shard(tmp_path):
    save_pictures(tmp_path / "images")
    outside = {name: [("cat", 900, 900, 990, 990)] * 6 for name in BOXES}
    boxes = save_coco(coco_of(outside), tmp_path / "coco.json")
    with pytest.raises(fasttfr.Error, match="max_skipped"):
        fasttfr.write_images(tmp_path / "images", tmp_path / "out", annotations=boxes, shards=2)
    assert not list(tmp_path.glob("out/train-*"))
