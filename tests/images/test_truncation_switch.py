"""Pillow's LOAD_TRUNCATED_IMAGES neither weakens a check nor is touched."""

import io

import numpy as np
import pytest
from image_support import convert_one, pixels_of
from pictures import draw, encoded
from PIL import Image, ImageFile
from png_support import chunk
from reading_support import command, records

import fasttfr

PICTURE = draw(0, 64, 64)
FILES = {
    **{
        name: encoded(PICTURE, name)
        for name in ("BMP", "GIF", "TIFF", "PPM", "TGA", "PCX", "SGI", "JPEG2000", "WEBP", "ICO")
    },
    "packed TGA": encoded(PICTURE, "TGA", rle=True),
    "bitmap ICO": encoded(PICTURE, "ICO", bitmap_format="bmp"),
}


@pytest.fixture
def lenient(monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)


@pytest.mark.usefixtures("lenient")
@pytest.mark.parametrize("kind", FILES)
def test_cut_files_are_skipped_and_whole_ones_are_not(tmp_path, kind):
    data = FILES[kind]
    assert pixels_of(convert_one(tmp_path, data)).shape[:2] == (64, 64)
    assert isinstance(convert_one(tmp_path, data[: len(data) * 3 // 4]), str)


@pytest.mark.usefixtures("lenient")
@pytest.mark.parametrize("damage", [lambda body: body[:-200], lambda body: body[:2] + b"\xff" * 99])
def test_bad_pixel_data_behind_good_checksums(tmp_path, damage):
    data = encoded(PICTURE, "PNG")
    start = data.index(b"IDAT")
    bad = data[: start - 4] + chunk(b"IDAT", damage(data[start + 4 : -16])) + data[-12:]
    assert "cannot be decoded" in convert_one(tmp_path, bad, check="decode")


@pytest.mark.usefixtures("lenient")
def test_the_readers_refuse_a_cut_picture(tmp_path):
    source = records([{"image": FILES["BMP"][:5000]}], tmp_path / "cut.tfrecord")
    with pytest.raises(fasttfr.ImageError, match="truncated"):
        list(fasttfr.read_images(source))
    assert command("verify", source, "--images").status == 1


def test_the_switch_stays_the_users_even_in_the_middle_of_a_decode(tmp_path, monkeypatch):
    cut, prepare, seen = FILES["BMP"][:5000], ImageFile.ImageFile.load_prepare, []

    def switch_on_meanwhile(image):
        seen.append(ImageFile.LOAD_TRUNCATED_IMAGES)
        monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
        prepare(image)

    monkeypatch.setattr(ImageFile.ImageFile, "load_prepare", switch_on_meanwhile)
    for _ in range(2):
        assert "truncated" in convert_one(tmp_path, cut, shards=1)
    assert seen[0] is False and all(value is True for value in seen[1:])
    assert np.asarray(Image.open(io.BytesIO(cut))).shape == (64, 64, 3)
