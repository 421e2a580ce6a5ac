"""Resizing and EXIF orientation."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from image_support import ENCODED, convert_one, exif, pixels_of, psnr, rows, shape_of
from pictures import draw, encoded, jpeg, save_files
from PIL import Image, ImageOps

import fasttfr
from fasttfr._pixels.decode import DecodeOptions, decode

FITS = ["stretch", "crop", "pad", "shorter", "longer"]
STORING = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}  # the Image.Transpose that each tag undoes
UPRIGHT = draw(3, 64, 96)
WANTED = {
    None: (None, UPRIGHT),
    "stretch": ((20, 40), UPRIGHT.resize((40, 20))),
    "crop": ((30, 20), ImageOps.fit(UPRIGHT, (20, 30))),
    "pad": ((41, 24), ImageOps.pad(UPRIGHT, (24, 41))),
    "shorter": (32, UPRIGHT.resize((48, 32))),
    "longer": (24, UPRIGHT.resize((24, 16))),
}


def stored_as(orientation, source):
    picture = UPRIGHT.transpose(STORING[orientation]) if orientation > 1 else UPRIGHT
    options = {"JPEG": {"quality": 100, "subsampling": 0}, "WEBP": {"lossless": True}}
    return encoded(picture, source, exif=exif(orientation), **options.get(source, {}))


@pytest.mark.parametrize("fit", WANTED)
@pytest.mark.parametrize("source", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_all_eight_orientations_come_out_upright(tmp_path, source, fit):
    files = save_files(tmp_path / "in", {f"{n}.jpg": stored_as(n, source) for n in range(1, 9)})
    size, wanted = WANTED[fit]
    options = {"resize": size, "fit": fit or "stretch", "encoding": "raw"}
    report = fasttfr.write_images(files, tmp_path / "out", **options)
    assert (report.records, report.rotated) == (8, 0)
    assert min(psnr(pixels_of(row), wanted) for row in rows(report)) > 40


@pytest.mark.parametrize("source", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("options", [{}, {"encoding": "jpeg"}], ids=str)
def test_a_picture_that_is_not_turned_keeps_its_tag(tmp_path, source, options):
    files = save_files(tmp_path / "in", {"a.jpg": stored_as(6, source)})
    report = fasttfr.write_images(files, tmp_path / "out", orientation="stored", **options)
    [row] = rows(report)
    assert shape_of(row) == (96, 64, 3)
    assert psnr(ImageOps.exif_transpose(Image.open(io.BytesIO(row[ENCODED]))), UPRIGHT) > 35
    assert "rotated by EXIF: 1" in str(report)


def test_upright_encodes_only_what_it_turns(tmp_path):
    level, turned = stored_as(1, "JPEG"), stored_as(3, "JPEG")
    assert convert_one(tmp_path, level, orientation="upright")[ENCODED] == level
    row = convert_one(tmp_path, turned, orientation="upright")
    assert psnr(pixels_of(row), UPRIGHT) > 35
    assert not Image.open(io.BytesIO(row[ENCODED])).getexif()


@given(st.lists(st.integers(1, 9) | st.integers(1, 300), min_size=4, max_size=4))
def test_any_size_meets_any_target(sides):
    height, width, *target = sides
    for fit in FITS:
        request = DecodeOptions(3, tuple(target), fit)
        flat = encoded(Image.new("L", (width, height), 200))
        pixels = decode(flat, request).pixels
        assert set(np.unique(pixels)) - {0 if fit == "pad" else None} == {200}
        if fit in ("shorter", "longer"):
            assert pixels.shape[0] <= height and pixels.shape[1] <= width
        else:
            assert pixels.shape == (*target, 3)


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
@pytest.mark.parametrize(
    ("stored", "size"), [((3, 6), (9, 4)), ((20, 141), (40, 5)), ((9, 2), (4, 8))]
)
def test_a_crop_can_be_enlarged(tmp_path, stored, size, mode):
    picture = draw(0, *stored).convert(mode)
    options = {"resize": size, "fit": "crop", "encoding": "png"}
    row = convert_one(tmp_path, encoded(picture, "PNG"), **options)
    assert psnr(pixels_of(row), ImageOps.fit(picture, size[::-1])) > 40


@pytest.mark.parametrize("encoding", ["jpeg", "png"])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("size", [(1, 1), (1, 9), (9, 1)])
def test_thin_pictures_are_encoded(tmp_path, size, channels, encoding):
    row = convert_one(
        tmp_path, stored_as(6, "JPEG"), resize=size, channels=channels, encoding=encoding
    )
    assert pixels_of(row).shape == shape_of(row) == (*size, channels)


@pytest.mark.parametrize("side", [64, 200, 512])
def test_a_scaled_decode_is_within_40_db_of_pillow(tmp_path, side):
    detail = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)
    data = encoded(Image.fromarray(detail).resize((2003, 1501)))
    row = convert_one(tmp_path, data, resize=side, fit="crop", encoding="raw")
    assert psnr(pixels_of(row), ImageOps.fit(Image.open(io.BytesIO(data)), (side, side))) >= 40


def test_raw_rows_of_mixed_sizes_are_written_with_a_warning(tmp_path):
    files = save_files(tmp_path / "in", {"a.jpg": jpeg(0, 8, 9), "b.jpg": jpeg(0, 9, 8)})
    with pytest.warns(UserWarning, match="differ in shape.*resize"):
        report = fasttfr.write_images(files, tmp_path / "out", encoding="raw")
    assert {pixels_of(row).shape for row in rows(report)} == {(8, 9, 3), (9, 8, 3)}
