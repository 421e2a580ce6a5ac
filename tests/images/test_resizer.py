"""The core's resizer against Pillow's bicubic, its limits, and the routes that lead to it."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from image_support import convert_one, exif, psnr, rows, write_leniently
from jpeg_support import SAMPLINGS, busy, by_libjpeg, sampled
from pictures import draw, encoded, jpeg, save_files, shard_bytes
from PIL import Image, ImageDraw
from record_support import run_python

import fasttfr
from fasttfr._convert import recipe
from fasttfr._native import decode_scan, probe
from fasttfr._pixels.decode import DecodeOptions, decode
from fasttfr._pixels.formats import as_image
from fasttfr._pixels.transform import Crop, Transform

SIDES = st.tuples(st.integers(1, 150), st.integers(1, 150))


def by_pillow(pixels, size, crop=None):
    box = crop and (crop.left, crop.top, crop.left + crop.width, crop.top + crop.height)
    return np.atleast_3d(as_image(pixels).resize(size[::-1], Image.Resampling.BICUBIC, box))


@given(SIDES, SIDES, st.sampled_from([1, 3]), st.floats(0, 0.5), st.floats(0.1, 0.5))
def test_levels_are_within_two_of_pillows(stored, size, channels, start, extent):
    # Away from black and white, so that the order of the two passes does not matter.
    pixels = np.random.default_rng(0).integers(70, 186, (*stored, channels), np.uint8)
    crop = Crop(*(np.multiply(stored, start)), *(np.multiply(stored, extent)))
    for each in (Crop(0, 0, *stored), crop):
        ours = Transform(stored, each, size, 1, size).pixels(pixels)
        assert np.abs(ours.astype(int) - by_pillow(pixels, size, each)).max() <= 2


@pytest.mark.parametrize("channels", [2, 4])
@pytest.mark.parametrize("size", [(9, 14), (70, 91)])
def test_what_is_transparent_does_not_tint_its_neighbours(channels, size):
    pixels = np.full((30, 40, channels), 255, np.uint8)
    pixels[:, 20:], pixels[:8, :20, -1] = 0, 90
    ours = Transform.fitting((30, 40), 1, size, "stretch").pixels(pixels)
    assert ours[ours[..., -1] > 0][:, :-1].min() == 255
    assert psnr(ours[..., -1], by_pillow(pixels, size)[..., -1]) > 48


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize(
    ("stored", "size"),
    [((375, 500), (224, 224)), ((33, 47), (90, 61)), ((1203, 1601), (150, 140))],
)
def test_resized_planes_are_close_to_resized_pixels(sampling, stored, size):
    data = sampled(busy(1, *stored), sampling, quality=90)
    for fit in ("stretch", "crop"):
        picture = decode(data, DecodeOptions(3, size, fit))
        score = psnr(picture.pixels, by_pillow(by_libjpeg(data), size, picture.transform.crop))
        assert score > (40 if sampling == "4:4:0" else 45)  # whose blocks are out of order


@pytest.mark.parametrize("halvings", [1, 2, 3])
@pytest.mark.parametrize("progressive", [False, True])
def test_a_large_picture_is_halved_in_its_place(halvings, progressive):
    side = 279 << halvings
    drawn = draw(0, side, side + 13)
    drawn.paste("grey", (side // 3, side // 4, side // 2, side))
    data = encoded(drawn, subsampling="4:2:0", progressive=progressive)
    picture = decode(data, DecodeOptions(3, (100, 90), "crop"))
    assert picture.transform.halvings == halvings
    assert psnr(picture.pixels, by_pillow(by_libjpeg(data), (100, 90), picture.transform.crop)) > 45


@pytest.mark.parametrize("fit", ["stretch", "crop"])
def test_saturated_text_keeps_its_colours(fit):
    page = Image.new("RGB", (400, 300), "yellow")
    for line in range(25):
        ImageDraw.Draw(page).text((0, 12 * line), "TFRecord " * 9, ("blue", "red")[line % 2])
    data = sampled(page, "4:2:0", quality=80)
    picture = decode(data, DecodeOptions(3, (160, 160), fit))
    assert (
        psnr(picture.pixels, by_pillow(by_libjpeg(data), (160, 160), picture.transform.crop)) > 45
    )


def test_a_large_saturated_picture_is_left_to_a_decoder_that_can_halve_it():
    data = sampled(busy(3, 300, 300).resize((1200, 1200), Image.Resampling.NEAREST), "4:2:0")
    picture = decode(data, DecodeOptions(3, (200, 200)))
    assert decode_scan(probe(data), picture.transform, 3, True) is None
    halved = by_libjpeg(data, size=(600, 600))
    assert np.array_equal(picture.pixels, picture.transform.pixels(halved, 1))


def test_a_crop_of_whole_pixels_is_not_resampled():
    data = sampled(busy(2, 33, 51), "4:2:0")
    pixels = decode(data, DecodeOptions(3, (33, 33), "crop")).pixels
    assert np.array_equal(pixels, by_libjpeg(data)[:, 9:42])


@pytest.mark.parametrize(
    "options",
    [
        {"resize": 20, "encoding": "raw"},
        {"resize": (17, 30), "fit": "pad", "encoding": "raw", "channels": 4},
        {"resize": 20, "fit": "crop", "channels": 1},
        {"resize": 30, "fit": "shorter", "orientation": "stored", "check": "decode"},
        {"encoding": "raw", "orientation": "stored"},
        {"encoding": "png"},
        {"orientation": "upright"},
    ],
    ids=str,
)
def test_native_runs_write_what_single_pictures_give(tmp_path, monkeypatch, options):
    files = {
        f"{number}.jpg": sampled(busy(number, 21 + number, 50), sampling, exif=exif(number % 8 + 1))
        for number, sampling in enumerate(SAMPLINGS * 3)
    }
    files |= {"later.jpg": jpeg(progressive=True), "cut.jpg": jpeg(1, 90, 90)[:-200] + b"\xff\xd9"}
    source = save_files(tmp_path / "in", files)
    decoded, decode_one = [], recipe.decode
    monkeypatch.setattr(recipe, "decode", lambda *given: decoded.append(1) or decode_one(*given))
    native = write_leniently(source, tmp_path / "native", shards=1, **options)
    assert len(decoded) <= 2

    monkeypatch.setattr(recipe, "_SMALL_PICTURE", 0)
    single = write_leniently(source, tmp_path / "single", shards=1, **options)
    assert len(decoded) >= 10
    assert shard_bytes(tmp_path / "native") == shard_bytes(tmp_path / "single")
    for field in ("records", "converted", "rotated", "skipped"):
        assert getattr(native, field) == getattr(single, field)
    assert len(rows(native)) >= 19


@pytest.mark.parametrize("encoding", ["original", "jpeg", "png", "raw"])
@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_a_target_that_no_record_can_hold_is_a_skip(tmp_path, encoding, format):
    reason = convert_one(tmp_path, encoded(draw(), format), resize=65500, encoding=encoding)
    assert re.match("65500 x 65500 pixels is more than .*; ask for a smaller size", reason)


@pytest.mark.parametrize("size", [(9_000_000, 1), (1, 40_000_000)])
@pytest.mark.slow
def test_a_picture_that_is_too_long_to_resize_is_a_skip(tmp_path, size):
    data = encoded(Image.new("1", size), "BMP" if size[1] == 1 else "TIFF")
    reason = convert_one(tmp_path, data, resize=8, channels=1)
    assert f"{size[0]} x {size[1]} pixels is too long and thin to resize" in reason


@pytest.mark.posix
@pytest.mark.slow
def test_under_a_memory_cap_every_size_ends_in_a_result_or_a_message(tmp_path):
    thin = {"wide.png": (900_000, 2), "tall.png": (2, 900_000)}
    save_files(tmp_path / "thin", {n: encoded(Image.new("RGB", s), "PNG") for n, s in thin.items()})
    save_files(tmp_path / "small", {"a.jpg": jpeg()})
    fasttfr.write_images(tmp_path / "small", tmp_path / "kept")
    code = """
        import resource
        import fasttfr
        resource.setrlimit(resource.RLIMIT_AS, (1500 << 20,) * 2)
        for call in [
            lambda: fasttfr.write_images("thin", "a", resize=1024, workers=1).records,
            lambda: fasttfr.write_images("small", "b", resize=25600, workers=1),
            lambda: fasttfr.write_images("small", "c", resize=25600, encoding="raw", workers=1),
            lambda: next(fasttfr.read_images("kept", size=25600, workers=1)),
        ]:
            try:
                print(call())
            except (fasttfr.ImageError, MemoryError) as error:
                print(type(error).__name__, " ".join(str(error).split()))
    """
    lines = run_python(code, tmp_path, OPENBLAS_NUM_THREADS="1").stdout.splitlines()
    assert lines[0] == "2"
    assert re.match(r"ImageError .*a\.jpg: 25600 x 25600 pixels .* smaller size", lines[1])
    for line in lines[2:]:
        assert re.match(r"MemoryError .*a\.jpg.* not enough memory .* smaller size", line)
    assert len(lines) == 4
