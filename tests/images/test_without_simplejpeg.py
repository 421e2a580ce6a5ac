"""Pillow stands in for simplejpeg, which has no wheels for the newest Python."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from image_support import ENCODED, convert_one, exif, pixels_of, psnr, reasons, write_leniently
from jpeg_support import busy, by_libjpeg, sampled
from pictures import draw, encoded, jpeg, save_files

import fasttfr
from fasttfr._native import probe
from fasttfr._pixels.formats import simplejpeg


@contextmanager
def without_simplejpeg():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "simplejpeg", None)
        simplejpeg.cache_clear()
        try:
            yield
        finally:
            simplejpeg.cache_clear()


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("resize", [None, 100, 40, 9])
@pytest.mark.parametrize("sampling", ["grey", "4:4:4", "4:2:0"])
def test_progressive_pictures_have_the_same_pixels(tmp_path, sampling, resize, channels):
    pytest.importorskip("simplejpeg")
    data = sampled(draw(0, 301, 405), sampling, progressive=True)
    options = {"resize": resize, "channels": channels, "encoding": "raw"}
    expected = convert_one(tmp_path, data, **options)[ENCODED]
    with without_simplejpeg():
        assert convert_one(tmp_path, data, **options)[ENCODED] == expected


@pytest.mark.parametrize("quality", [75, 95])
@pytest.mark.parametrize("channels", [1, 3])
def test_new_jpegs_are_as_good_and_keep_their_orientation(tmp_path, channels, quality):
    data = encoded(draw(0, 64, 80), "PNG", exif=exif(6))
    options = {"encoding": "jpeg", "channels": channels, "orientation": "stored"}
    usual = convert_one(tmp_path, data, quality=quality, **options)
    with without_simplejpeg():
        row = convert_one(tmp_path, data, quality=quality, **options)
    assert probe(row[ENCODED]).orientation == 6
    assert len(row[ENCODED]) == pytest.approx(len(usual[ENCODED]), rel=0.05)
    assert psnr(pixels_of(row), pixels_of(usual)) > 40


@pytest.fixture
def arithmetic():
    """Longer than the pieces that Pillow reads by itself."""
    if not shutil.which("jpegtran"):
        pytest.skip("needs libjpeg's jpegtran")
    plain = encoded(busy(2, 400, 400), quality=95)
    command = ["jpegtran", "-arithmetic"]
    data = subprocess.run(command, input=plain, capture_output=True, check=True).stdout
    assert len(data) > 1 << 16
    return data, by_libjpeg(plain)


@pytest.mark.posix
@pytest.mark.filterwarnings("ignore:skipped")
def test_a_scan_that_cannot_be_checked_waits_for_simplejpeg(tmp_path, arithmetic):
    source = save_files(tmp_path / "in", {"a.jpg": arithmetic[0], "b.jpg": jpeg()})
    with without_simplejpeg():
        found = reasons(write_leniently(source, tmp_path / "out"))
    assert found.keys() == {"a.jpg"} and "pip install simplejpeg" in found["a.jpg"]
    pytest.importorskip("simplejpeg")
    assert write_leniently(source, tmp_path / "out").records == 2


@pytest.mark.posix
def test_a_trusted_arithmetic_scan_is_stored_and_read(tmp_path, arithmetic):
    source = save_files(tmp_path / "in", {"a.jpg": arithmetic[0]})
    with without_simplejpeg():
        fasttfr.write_images(source, tmp_path / "out", check="structure")
        ((pixels, _),) = fasttfr.read_images(tmp_path / "out")
    assert np.array_equal(pixels, arithmetic[1])
