"""Real photographs and real odd files, as TensorFlow decodes them."""

import json

import numpy as np
import pytest
from image_support import (
    ENCODED,
    LABEL,
    TEXT,
    by_name,
    pixels_of,
    psnr,
    reasons,
    shape_of,
    write_leniently,
)
from pictures import encoded, save_files
from PIL import Image
from png_support import on_white

import fasttfr

CLASSES = ["daisy", "dandelion", "roses", "sunflowers", "tulips"]
TOO_SHORT_FOR_ITS_SIZE = "jpeg_motion_photo_scan_cut_short.jpg"


def assert_decodes(tf, row):
    height, width, channels = shape_of(row)
    assert tf.io.decode_jpeg(row[ENCODED], channels=3).shape == (height, width, 3)
    picture = tf.io.decode_image(row[ENCODED], expand_animations=False)
    assert picture.shape == (height, width, channels)


def shown(image):
    return Image.fromarray(on_white(np.asarray(image.convert("RGBA"))))


def reference(path):
    with Image.open(path) as image:
        if image.mode.startswith("I"):
            return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert("RGB")
        return shown(image)


def test_tensorflow_reads_and_decodes_the_photographs(tf, shared, tmp_path):
    report = fasttfr.write_images(shared / "photos/*/*.jpg", tmp_path, shards=3)
    seen = set()
    for payload in tf.data.TFRecordDataset(report.shards).as_numpy_iterator():
        features = tf.train.Example.FromString(payload).features.feature
        row = {
            key: [*each.bytes_list.value, *each.int64_list.value][0]
            for key, each in features.items()
        }
        path = shared / "photos" / row["image/filename"].decode()
        assert row[ENCODED] == path.read_bytes()
        assert CLASSES[row[LABEL]] == row[TEXT].decode() == path.parent.name
        assert_decodes(tf, row)
        seen.add(path)
    assert len(seen) == report.records == 160


@pytest.mark.parametrize("side", [224, 64])
@pytest.mark.parametrize("sampling", [None, "4:2:0"])
def test_resized_photographs_are_within_48_db_of_pillow_and_40_at_worst(
    shared, tmp_path, side, sampling
):
    source = shared / "photos"
    if sampling:
        files = {
            p.name: encoded(reference(p), subsampling=sampling) for p in source.glob("*/*.jpg")
        }
        source = save_files(tmp_path / "in", files)
    report = fasttfr.write_images(source, tmp_path / "out", resize=side, encoding="raw")
    scores = [
        psnr(pixels_of(row), reference(source / name).resize((side, side), Image.BICUBIC))
        for name, row in by_name(report).items()
    ]
    assert len(scores) == 160
    assert np.mean(scores) >= 48 and min(scores) >= 40


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "options",
    [
        {"check": "structure", "orientation": "stored"},
        {"orientation": "stored"},
        {"resize": 64, "encoding": "jpeg", "orientation": "stored"},
        {"resize": 64, "encoding": "raw", "orientation": "stored"},
    ],
    ids=str,
)
def test_every_odd_file_meets_its_expectation(tf, shared, tmp_path, options):
    folder = shared / "images"
    report = write_leniently(folder, tmp_path, **options)
    written, skipped = by_name(report), reasons(report)
    for entry in json.loads((folder / "manifest.json").read_text()):
        name, expect = entry["file"], entry["expect"]
        if expect == "kept_unless_decode_check":
            is_found = options.get("check") != "structure" or name == TOO_SHORT_FOR_ITS_SIZE
            expect = "skipped" if is_found else "kept"
        if expect == "converted_or_skipped":
            expect = "skipped" if name in skipped else "converted"
        assert (name in written) == (expect in ("kept", "converted")), name
        assert (name in skipped) == (expect == "skipped"), name
        if name not in written:
            assert name not in skipped or "; " in skipped[name]
            continue
        row = written[name]
        if row["image/format"] != b"raw":
            assert_decodes(tf, row)
        kept = expect == "kept" and "resize" not in options
        assert (row[ENCODED] == (folder / name).read_bytes()) == kept, name
        if not kept:
            wanted = reference(folder / name)
            wanted = wanted.resize((64, 64), Image.BICUBIC) if "resize" in options else wanted
            stored = pixels_of(row).squeeze()
            levels = stored if stored.dtype == "uint8" else (stored >> 8).astype("uint8")
            got = shown(Image.fromarray(levels))
            assert psnr(got, wanted) > (28 if row["image/format"] == b"jpeg" else 35), name
