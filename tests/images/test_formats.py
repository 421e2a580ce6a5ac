"""Which files keep their bytes, which are converted, and which are skipped."""

import struct

import numpy as np
import pytest
from image_support import ENCODED, convert_one, pixels_of, png, psnr, shape_of, with_alpha
from pictures import draw, encoded, jpeg
from PIL import Image, features
from png_support import on_white

PICTURE, LARGE = draw(), jpeg(0, 200, 300, quality=95)
DEEP = np.linspace(0, 65535, 24 * 32).astype(np.uint16).reshape(24, 32)
HIGH = (DEEP >> 8).astype(np.uint8)
SHORT_SCAN = LARGE[: len(LARGE) // 2] + b"\xff\xd9"


def frame_edited(offset, data):
    at = jpeg().index(b"\xff\xc0") + 4 + offset
    return jpeg()[:at] + data + jpeg()[at + len(data) :]


def grey_tiff(samples, bits, photometric):
    tags = {256: 32, 257: 24, 258: bits, 259: 1, 262: photometric, 273: 110, 278: 24}
    tags[279] = len(samples)
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4) + samples


KEPT = {
    "baseline": (jpeg(), b"jpeg", 3),
    "progressive": (jpeg(progressive=True), b"jpeg", 3),
    "grey": (encoded(PICTURE.convert("L")), b"jpeg", 1),
    "cmyk": (encoded(PICTURE.convert("CMYK")), b"jpeg", 3),
    "trailer": (jpeg() + b"a video", b"jpeg", 3),
    "padded scan": (jpeg()[:-2] + bytes(100) + b"\xff\xd9", b"jpeg", 3),
    "junk": (jpeg().replace(b"\xff\xc0", b"junk\xff\xc0", 1), b"jpeg", 3),
    "png": (png(), b"png", 3),
    "alpha": (encoded(with_alpha(PICTURE), "PNG"), b"png", 4),
    "grey alpha": (encoded(with_alpha(PICTURE).convert("LA"), "PNG"), b"png", 2),
    "palette": (encoded(PICTURE.quantize(), "PNG"), b"png", 3),
    "clear palette": (encoded(PICTURE.quantize(), "PNG", transparency=0), b"png", 4),
    "16 bits": (encoded(Image.fromarray(DEEP), "PNG"), b"png", 1),
}
SKIPPED = {
    "empty": b"",
    "cut short": jpeg()[:-20],
    "no end chunk": png()[:-12],
    "checksum": png()[:60] + bytes(4) + png()[64:],
    "12-bit": frame_edited(0, b"\x0c"),
    "web page": b"<!DOCTYPE html><html>",
    "git lfs pull": b"version https://git-lfs",
    "any known format": b"Some notes, and no picture at all",
    "pillow-heif": b"\0\0\0\x18ftypheic" + bytes(40),
    "HEIC needs": b"\0\0\0\x18ftypmif1" + bytes(40),
    "BMP that cannot be decoded": encoded(PICTURE, "BMP")[:500],
    "8 or 16 bits": encoded(PICTURE.convert("F"), "TIFF"),
    "max_pixels": frame_edited(1, b"\x36\xb0\x36\xb0"),
}


@pytest.mark.parametrize("check", ["structure", "decode"])
@pytest.mark.parametrize("kind", KEPT)
def test_sound_jpeg_and_png_keep_their_bytes(tmp_path, kind, check):
    data, stated, channels = KEPT[kind]
    row = convert_one(tmp_path, data, check=check)
    assert (row[ENCODED], row["image/format"], shape_of(row)) == (data, stated, (24, 32, channels))


@pytest.mark.parametrize("options", [{}, {"resize": 8}], ids=str)
@pytest.mark.parametrize("reason", SKIPPED)
def test_bad_files_get_a_reason(tmp_path, reason, options):
    assert reason in convert_one(tmp_path, SKIPPED[reason], **options)


@pytest.mark.parametrize(
    ("source", "options", "stored"),
    [
        *[(name, {}, b"png") for name in ("BMP", "GIF", "TIFF", "PPM", "TGA", "JPEG2000")],
        ("WEBP", {"lossless": True}, b"png"),
        ("WEBP", {"quality": 100}, b"jpeg"),
        ("AVIF", {"quality": 100}, b"jpeg"),
        ("TIFF", {"compression": "jpeg", "quality": 100}, b"jpeg"),
        ("GIF", {"save_all": True, "append_images": [draw(1, 96, 96)]}, b"png"),
    ],
)
def test_other_formats_are_converted(tmp_path, source, options, stored):
    if source == "AVIF" and "avif" not in features.get_supported_modules():
        pytest.skip("this Pillow has no AVIF")
    row = convert_one(tmp_path, encoded(draw(0, 96, 96), source, **options))
    assert row["image/format"] == stored
    assert psnr(pixels_of(row)[..., :3], draw(0, 96, 96)) > 30


def test_a_lossy_picture_with_alpha_becomes_png(tmp_path):
    row = convert_one(tmp_path, encoded(with_alpha(PICTURE), "WEBP"))
    assert (row["image/format"], shape_of(row)) == (b"png", (24, 32, 4))


@pytest.mark.parametrize(
    "options", [{}, {"resize": 8, "check": "structure"}, {"encoding": "png", "check": "structure"}]
)
def test_a_damaged_scan_is_found_whenever_it_is_decoded(tmp_path, options):
    assert convert_one(tmp_path, SHORT_SCAN, check="structure")[ENCODED] == SHORT_SCAN
    assert "scan is damaged" in convert_one(tmp_path, SHORT_SCAN, **options)


@pytest.mark.parametrize(("channels", "mode"), [(None, "RGB"), (1, "L"), (3, "RGB"), (4, "RGBA")])
@pytest.mark.parametrize("kind", ["baseline", "grey", "cmyk", "alpha", "grey alpha", "palette"])
def test_every_mode_gives_the_asked_channels(tmp_path, kind, channels, mode):
    row = convert_one(tmp_path, KEPT[kind][0], encoding="raw", channels=channels)
    with Image.open(tmp_path / "one/a.jpg") as image:
        rgba = image.convert("RGBA")
    expected = rgba if channels == 4 else Image.fromarray(on_white(np.asarray(rgba))).convert(mode)
    assert psnr(pixels_of(row), expected) > 40


def test_deep_grey_keeps_its_high_byte(tmp_path):
    twelve_bits = bytes.fromhex("".join(f"{value >> 4:03x}" for value in DEEP.ravel().tolist()))
    for data in (
        KEPT["16 bits"][0],
        grey_tiff(DEEP.tobytes(), 16, photometric=1),
        grey_tiff((~DEEP).tobytes(), 16, photometric=0),
        grey_tiff(twelve_bits, 12, photometric=1),
        b"P5 32 24 65535\n" + DEEP.astype(">u2").tobytes(),
    ):
        row = convert_one(tmp_path, data, encoding="raw")
        assert np.array_equal(pixels_of(row), np.dstack([HIGH] * 3))


def test_a_picture_that_fits_the_request_keeps_its_bytes(tmp_path):
    for fit in ("stretch", "crop", "pad"):
        options = {"resize": (24, 32), "fit": fit, "encoding": "jpeg", "channels": 3}
        assert convert_one(tmp_path, jpeg(), **options)[ENCODED] == jpeg()
    assert convert_one(tmp_path, png(), encoding="png", resize=99, fit="longer")[ENCODED] == png()


def test_quality_sets_the_size(tmp_path):
    low, high = (convert_one(tmp_path, LARGE, resize=100, quality=each) for each in (20, 95))
    assert len(low[ENCODED]) < len(high[ENCODED]) / 2


@pytest.mark.parametrize("source", ["JPEG", "PNG", "BMP", "WEBP"])
def test_limits_are_exact(tmp_path, source):
    data = encoded(PICTURE, source)
    row = convert_one(tmp_path, data, max_pixels=24 * 32, max_file_size=len(data))
    assert shape_of(row) == (24, 32, 3)
    assert "raise max_pixels" in convert_one(tmp_path, data, max_pixels=24 * 32 - 1)
    assert "raise max_file_size" in convert_one(tmp_path, data, max_file_size=len(data) - 1)


def test_a_side_too_long_for_jpeg_is_skipped(tmp_path):
    strip = encoded(Image.new("L", (65501, 1)), "PNG")
    assert "pass resize" in convert_one(tmp_path, strip, encoding="jpeg")


def test_a_picture_past_tensorflows_limit_is_skipped_undecoded(tmp_path, monkeypatch):
    monkeypatch.delattr("fasttfr._convert.recipe.decode")
    vast = frame_edited(1, struct.pack(">HH", 30_000, 30_000))
    assert "more than TensorFlow decodes" in convert_one(tmp_path, vast, max_pixels=10**10)


def test_a_lossless_jpeg_is_never_kept(tmp_path):
    segments = {
        0xC3: struct.pack(">BHH", 8, 8, 8) + b"\1\1\x11\0",
        0xC4: b"\0\1" + bytes(16),  # one code, for a difference of zero
        0xDA: b"\1\1\0\1\0\0",
    }
    head = b"".join(
        struct.pack(">BBH", 0xFF, kind, len(body) + 2) + body for kind, body in segments.items()
    )
    result = convert_one(tmp_path, b"\xff\xd8" + head + bytes(8) + b"\xff\xd9")
    if isinstance(result, str):
        assert "lossless" in result  # an older Pillow has no decoder for it
    else:
        assert (result["image/format"], set(pixels_of(result).flat)) == (b"png", {128})
