"""Further pictures of each image: how they are found, checked, moved, stored and read again."""

import io
import os
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
from image_support import exif, psnr
from object_support import (
    CLASS_MASK,
    boxes_of,
    class_indexes,
    fractions,
    png_of,
    records,
    save_coco,
)
from pictures import encoded, jpeg, save_files, shard_bytes
from PIL import Image, ImageOps
from reading_support import command

import fasttfr
from fasttfr._convert.image_packer import ImagePacker

FITS = ["stretch", "crop", "pad", "shorter", "longer"]
SHARP = {"sharp": "sharp"}


def save_pairs(count=6, scale=1):
    names = [f"{n}.jpg" for n in range(count)]
    save_files("blurred", {name: jpeg(n) for n, name in enumerate(names)})
    files = {name: jpeg(100 + n, 24 * scale, 32 * scale) for n, name in enumerate(names)}
    save_files("sharp", files)
    return files


def stored(report, name="sharp", split=""):
    return {key: row[f"{name}/encoded"][0] for key, row in records(report, split).items()}


def pixels(row, name):
    data = row[f"{name}/encoded"][0]
    shape = [row[f"{name}/{side}"][0] for side in ("height", "width", "channels")]
    if row[f"{name}/format"] == [b"raw"]:
        return np.frombuffer(data, np.uint8).reshape(shape)
    array = np.atleast_3d(Image.open(io.BytesIO(data)))
    assert list(array.shape) == shape
    return array


def scene(height, width):
    """Each pixel's red and green tell where in the scene it is."""
    y, x = np.meshgrid(*((np.arange(n) + 0.5) / n for n in (height, width)), indexing="ij")
    return Image.fromarray(np.dstack([y * 255, x * 255, np.full_like(y, 255)]).astype(np.uint8))


def tagged(image, tag):
    return encoded(image, "PNG", exif=exif(tag))


def convert_pair(main, extra, **options):
    save_files(".", {"blurred/a.png": main, "sharp/a.png": extra})
    report = fasttfr.write_images("blurred", "out", extra_images=SHARP, overwrite=True, **options)
    (row,) = records(report).values()
    return pixels(row, "image"), pixels(row, "sharp")


@pytest.mark.parametrize("options", [{}, {"resize": 16, "encoding": "raw"}])
def test_pairs_of_jpegs_are_packed_by_the_core(options, monkeypatch):
    files = save_pairs()
    monkeypatch.delattr(ImagePacker, "_add")
    report = fasttfr.write_images("blurred", "out", extra_images=SHARP, **options)
    assert report.records == 6 and (options or stored(report) == files)
    row = records(report)["0.jpg"]
    assert row["sharp/format"] == row["image/format"]
    wanted = Image.open("sharp/0.jpg").resize((16, 16) if options else (32, 24))
    assert psnr(pixels(row, "sharp"), np.asarray(wanted)) > 25


@pytest.mark.parametrize("fit", FITS[:3])
@pytest.mark.parametrize("options", [{}, {"resize": (13, 10), "encoding": "raw"}])
def test_the_core_and_python_write_the_same_bytes(options, fit):
    save_pairs()
    shutil.make_archive("sharp", "zip", "sharp")  # Python inflates these.
    options = options and options | {"fit": fit}
    fasttfr.write_images("blurred", "a", extra_images={"x": "sharp", "y": "sharp"}, **options)
    fasttfr.write_images("blurred", "b", extra_images={"y": "sharp.zip", "x": "sharp"}, **options)
    assert shard_bytes("a") == shard_bytes("b")


@pytest.mark.parametrize("orientation", ["upright", "stored"])
@pytest.mark.parametrize("fit", FITS)
def test_it_shows_the_same_part_at_its_own_scale(fit, orientation):
    size = 15 if fit in ("shorter", "longer") else (15, 18)
    for tag in range(1, 9):
        main, extra = tagged(scene(30, 70), tag), tagged(scene(90, 210), tag)
        main, extra = convert_pair(main, extra, resize=size, fit=fit, orientation=orientation)
        assert extra.shape == (3 * main.shape[0], 3 * main.shape[1], 3)
        assert np.array_equal(extra[..., 2] > 0, (main[..., 2] > 0).repeat(3, 0).repeat(3, 1))
        assert np.abs(extra[1::3, 1::3] - main.astype(int)).max() <= 4


@pytest.mark.parametrize("orientation", ["upright", "stored"])
@pytest.mark.parametrize("options", [{}, {"resize": (10, 14), "fit": "crop"}])
def test_it_is_turned_by_its_own_tag_or_else_as_its_shape_tells(options, orientation):
    main = tagged(scene(30, 70), 6)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(main)))
    extras = [tagged(each, 1) for each in (scene(30, 70), upright)]
    extras += [tagged(upright.rotate(180), 3), tagged(upright.rotate(-90, expand=True), 8)]
    for extra in extras:
        first, second = convert_pair(main, extra, orientation=orientation, **options)
        assert first.shape == second.shape and np.abs(first - second.astype(int)).max() <= 1


def test_another_aspect_and_depth_are_kept():
    depth = (np.arange(40) * 1500).astype(np.uint16)[None].repeat(60, 0)
    _, extra = convert_pair(tagged(scene(30, 80), 1), png_of(depth))
    assert np.array_equal(extra[..., 0], depth)
    _, extra = convert_pair(tagged(scene(30, 80), 1), png_of(depth), resize=30, fit="crop")
    assert extra.shape == (60, 15, 1) and np.allclose(
        extra[0, 2:-2, 0], 1500 * np.r_[14.5:25], 0.01
    )


def test_only_the_picture_that_needs_it_is_converted():
    files = save_pairs(2)
    Image.open("sharp/0.jpg").save("sharp/0.bmp")
    Image.open("blurred/1.jpg").save("blurred/1.bmp")
    os.remove("sharp/0.jpg"), os.remove("blurred/1.jpg")
    report = fasttfr.write_images("blurred", "out", extra_images=SHARP)
    rows = records(report)
    assert report.converted == 2 and rows["1.bmp"]["sharp/encoded"] == [files["1.jpg"]]
    assert (rows["0.jpg"]["image/encoded"], rows["0.jpg"]["sharp/format"]) == ([jpeg(0)], [b"png"])


def test_a_bad_one_skips_its_image_and_a_missing_one_leaves_it_out():
    files = save_pairs(30)
    damaged = files["1.jpg"][:-60] + b"\xff\xd9"
    save_files("sharp", {"0.jpg": b"<html>", "1.jpg": damaged, "2.jpg": jpeg(0, 600, 600)})
    os.remove("sharp/3.jpg")
    limit = len(files["0.jpg"]) * 3
    with pytest.warns(UserWarning, match="skipped 3"):
        report = fasttfr.write_images("blurred", "out", extra_images=SHARP, max_file_size=limit)
    assert (report.records, report.unannotated) == (26, 1)
    reasons = {Path(each.path).name: each.reason for each in report.skipped}
    for name, words in {"0.jpg": "but text", "1.jpg": "damaged", "2.jpg": "past the"}.items():
        assert "its extra picture 'sharp'" in reasons[name] and words in reasons[name]
    with pytest.raises(fasttfr.ImageError, match="extra picture 'sharp'"):
        fasttfr.write_images("blurred", "strict", extra_images=SHARP, on_error="raise")


@pytest.mark.parametrize(
    "given",
    [
        "sharp/*.jpg",
        {f"{n}": f"sharp/{n}.jpg" for n in range(6)},
        lambda path: Path("sharp", path.name),
        lambda path: Path("sharp", path.name).read_bytes(),
    ],
)
def test_globs_mappings_and_functions(given):
    files = save_pairs()
    assert stored(fasttfr.write_images("blurred", "out", extra_images={"sharp": given})) == files


def test_arrays_and_one_file_for_many_images():
    files, depth = save_pairs(), np.full((6, 8), 40_000, np.uint16)
    given = {"depth": lambda path: depth, "sharp": lambda path: "sharp/0.jpg"}
    report = fasttfr.write_images("blurred", "out", extra_images=given)
    assert list(stored(report).values()) == [files["0.jpg"]] * 6
    assert np.array_equal(pixels(records(report)["2.jpg"], "depth")[..., 0], depth)


@pytest.mark.parametrize(
    ("main", "extra", "source", "given"),
    [
        ("{}/blur/{}", "{}/sharp/{}", "set", "set"),
        ("{}/blur/{}", "{}/sharp/{}", "set", "set/*/sharp/*"),
        ("{}/blur/{}", "{}/target/{}", "set/*/blur/*", "set"),
        ("blur/{}/{}", "sharp/{}/{}", "set/blur", "set/sharp"),
        ("{}/{}", "{}/{}_sharp", "set", "set"),
    ],
)
def test_a_root_with_splits(main, extra, source, given):
    places = [(split, n) for split in ("train", "test") for n in range(2)]
    save_files("set", {main.format(*each) + ".jpg": jpeg(n) for n, each in enumerate(places)})
    save_files("set", {extra.format(*each) + ".jpg": jpeg(9 + n) for n, each in enumerate(places)})
    report = fasttfr.write_images(source, "out", extra_images={"sharp": given}, labels=None)
    assert (report.splits, report.unannotated) == ({"train": 2, "test": 2}, 0)
    pairs = {row["image/encoded"][0]: row["sharp/encoded"][0] for row in records(report).values()}
    assert pairs == {jpeg(n): jpeg(9 + n) for n in range(4)}


def test_names_that_recur_in_each_scene():
    for n, place in enumerate(["train/a", "train/b", "test/c", "test/d"]):
        save_files("set", {f"{place}/blur/1.jpg": jpeg(n), f"{place}/sharp/1.jpg": jpeg(9 + n)})
    report = fasttfr.write_images("set", "out", extra_images={"sharp": "set"}, labels=None)
    assert report.splits == {"train": 2, "test": 2}
    pairs = {row["image/encoded"][0]: row["sharp/encoded"][0] for row in records(report).values()}
    assert pairs == {jpeg(n): jpeg(9 + n) for n in range(4)}


def test_a_column_of_rows():
    rows = [{"blurred": jpeg(n), "sharp": jpeg(9 + n) if n else None} for n in range(3)]
    report = fasttfr.write_images(rows, "out", extra_images=SHARP)
    assert sorted(stored(report).values()) == sorted([jpeg(10), jpeg(11)])
    assert report.unannotated == 1


def test_the_advice_for_a_sample_with_two_pictures():
    depth = png_of(class_indexes())
    save_files("samples", {"a.jpg": jpeg(), "a.cls": b"0", "a.depth.png": depth})
    source = shutil.make_archive("samples", "tar", "samples")
    with pytest.raises(fasttfr.DatasetError, match=r"'depth\.png' or name it in extra_images"):
        fasttfr.write_images(source, "out", sidecars=True)
    report = fasttfr.write_images(source, "out", sidecars=True, extra_images={"d": "depth.png"})
    assert stored(report, "d") == {"a.jpg": depth}


def test_beside_boxes_and_a_mask(write):
    mask = png_of(class_indexes())
    report = write(save_coco(), masks=lambda path: mask, extra_images={"again": lambda path: path})
    assert boxes_of(report) == fractions() and stored(report, "again") == stored(report, "image")
    assert all(CLASS_MASK in row for row in records(report).values())


def test_a_repeat_and_an_append_notice_a_changed_one():
    files, given = save_pairs(), {"first": "first.zip", "sharp": "sharp"}
    shutil.make_archive("first", "zip", "blurred")

    def write(**options):
        return fasttfr.write_images("blurred", "out", extra_images=given, shards=2, **options)

    write()
    os.utime("sharp/0.jpg", (1, 1))
    assert write().resumed == 2
    save_files("sharp", {"1.jpg": jpeg(50)})
    for options in ({}, {"append": True}):
        with pytest.raises(FileExistsError, match=r"1\.jpg has another mask or extra picture"):
            write(**options)
    assert stored(write(overwrite=True)) == files | {"1.jpg": jpeg(50)}
    with pytest.raises(FileExistsError, match="extra_images"):
        fasttfr.write_images("blurred", "out", extra_images=SHARP, shards=2)


def test_an_append_adds_new_pairs():
    save_pairs(3)
    fasttfr.write_images("blurred", "out", extra_images=SHARP)
    files = save_pairs(5)
    report = fasttfr.write_images("blurred", "out", extra_images=SHARP, append=True)
    assert report.added == 2 and stored(report) == files


def test_an_append_of_rows_notices_a_changed_one():
    def append(*sharp):
        rows = [{"blurred": jpeg(n // 2), "sharp": jpeg(seed)} for n, seed in enumerate(sharp)]
        return fasttfr.write_images(rows, "out", extra_images=SHARP, append=True)

    assert (append(10, 11).added, append(10, 11, 12).added) == (2, 1)
    with pytest.raises(FileExistsError, match="has another mask or extra picture"):
        append(10, 11, 13)


def test_parts_and_executors_write_the_same_bytes():
    save_pairs(scale=2)
    options = {"extra_images": SHARP | {"noise": lambda path: jpeg(7)}, "shards": 3, "resize": 8}
    fasttfr.write_images("blurred", "whole", **options)
    for part in range(2):
        fasttfr.write_images("blurred", "parts", part=(part, 2), **options)
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        fasttfr.write_images("blurred", "far", executor=executor, **options)
    assert shard_bytes("whole") == shard_bytes("parts") == shard_bytes("far")


@pytest.mark.parametrize("encoding", ["original", "raw"])
def test_the_loader_and_the_reader_read_them(encoding):
    save_pairs(scale=2)
    fasttfr.write_images("blurred", "out", extra_images=SHARP, encoding=encoding, shuffle=False)
    loader = fasttfr.ImageLoader("out", size=(24, 32), batch_size=6, target=["sharp"])
    ((images, targets),) = loader
    assert (images.shape, targets["sharp"].shape) == ((6, 24, 32, 3), (6, 48, 64, 3))
    assert psnr(targets["sharp"][3], np.asarray(Image.open("sharp/3.jpg"))) > 35
    assert {int(row["sharp/width"]) for row in fasttfr.Reader("out", "auto")} == {64}


def test_the_flag():
    files = save_pairs()
    shutil.copytree("sharp", "a,b")
    assert not command("images", "blurred", "out", "--extra-images", "x=a,b,sharp=sharp").status
    for key in ("x/encoded", "sharp/encoded"):
        assert {row[key] for row in fasttfr.Reader("out", "auto")} == set(files.values())


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"extra_images": "images"}, TypeError, "a dict from names"),
        ({"extra_images": {"a": 3}}, TypeError, "a folder, a glob"),
        ({"extra_images": {"": "images"}}, TypeError, "a name"),
        ({"extra_images": {"mask": "images"}}, ValueError, "choose another name"),
        ({"extra_images": {"a": "nowhere"}}, FileNotFoundError, "check extra_images"),
        ({"extra_images": {"a": "images"}}, fasttfr.DatasetError, "its own 'a' picture"),
        ({"extra_images": {"a": lambda path: 3}}, TypeError, "of type int"),
        ({"extra_images": {"a": "b"}, "preset": "tfds"}, ValueError, "no keys for extra_images"),
        ({"extra_images": {"a": "b"}, "keys": {"a/encoded": None}}, ValueError, "be dropped"),
    ],
)
def test_refusals(options, error, words, refuse):
    refuse(None, words, error, **options)
