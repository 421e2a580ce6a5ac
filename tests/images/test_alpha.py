"""Alpha that has to go is blended onto white, when writing and when loading."""

import io
import json

import numpy as np
import pytest
from image_support import ENCODED, convert_one, pixels_of, psnr, rows, with_alpha
from pictures import draw, encoded, save_files
from PIL import Image
from png_support import GREY, RGB, on_white, random_png
from reading_support import records

import fasttfr
from fasttfr import compat

PICTURE = with_alpha(draw())
RGBA = np.asarray(PICTURE)
BLENDED = on_white(RGBA)
DRAWING = np.zeros((32, 32, 4), np.uint8)  # black, on a clear ground that hides black
DRAWING[8:24, 8:24, 3] = 255
FILES = {
    "png": encoded(PICTURE, "PNG"),
    "grey png": encoded(PICTURE.convert("LA"), "PNG"),
    "palette": encoded(PICTURE.quantize(), "PNG"),
    "clear colour": encoded(draw(), "PNG", transparency=draw().getpixel((0, 0))),
    "gif": encoded(draw().quantize(8), "GIF", transparency=1),
    "tiff": encoded(PICTURE, "TIFF"),
    "webp": encoded(PICTURE, "WEBP", lossless=True),
}


def rgba_of(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGBA"))


def grey(rgb):
    return np.atleast_3d(Image.fromarray(rgb).convert("L"))


@pytest.mark.parametrize("kind", FILES)
def test_writing_and_loading_blend_alike(tmp_path, kind):
    data, rgba = FILES[kind], rgba_of(FILES[kind])
    blended, stored = on_white(rgba), records([{"image": data}], tmp_path / "a.tfrecord")
    assert not np.array_equal(blended, rgba[..., :3])
    for channels, expected in {1: grey(blended), 3: blended, 4: rgba}.items():
        row = convert_one(tmp_path, data, encoding="raw", channels=channels)
        assert np.array_equal(pixels_of(row), expected)
        assert np.array_equal(next(fasttfr.read_images(stored, channels=channels))[0], expected)
    as_jpeg = pixels_of(convert_one(tmp_path, data, encoding="jpeg", quality=100))
    assert psnr(as_jpeg, blended[..., : as_jpeg.shape[2]]) > 40


@pytest.mark.parametrize(
    "options",
    [{}, {"encoding": "jpeg"}, {"encoding": "raw"}, {"channels": 1}, {"preset": "imagenet"}],
)
def test_a_black_drawing_stays_visible_and_nothing_is_said(tmp_path, options, recwarn):
    source = save_files(tmp_path / "in", {"n01/a.png": encoded(Image.fromarray(DRAWING), "PNG")})
    fasttfr.write_images(source, tmp_path / "out", **options)
    images, _ = next(iter(fasttfr.ImageLoader(tmp_path / "out", size=32, batch_size=1)))
    assert np.abs(images[0].astype(int) - on_white(DRAWING)).max() <= 2
    assert not recwarn.list


@pytest.mark.parametrize("picture", [RGBA, PICTURE, RGBA.astype(np.uint16) * 257])
def test_pictures_from_memory(tmp_path, picture):
    (row,) = rows(fasttfr.write_images([picture], tmp_path / "out", channels=3))
    # Sixteen bits are blended as such, and their high byte is not rounded.
    assert abs(pixels_of(row).astype(int) - BLENDED).max() <= (np.asarray(picture).itemsize > 1)


def test_deep_grey_is_white_where_it_is_clear(tmp_path):
    png = random_png(0, GREY, 16, transparent=True, height=6, width=7)
    levels = pixels_of(convert_one(tmp_path, png.file(), channels=1))[..., 0]
    assert levels[0, 0] == 65535 and np.array_equal(levels >> 8, on_white(png.rgba)[..., 0])


@pytest.mark.parametrize("kind", ["png", "tiff"])
def test_blending_comes_before_resizing_and_padding_stays_black(tmp_path, kind):
    options = {"encoding": "raw", "resize": 16, "fit": "pad"}
    expected = pixels_of(convert_one(tmp_path, encoded(Image.fromarray(BLENDED), "PNG"), **options))
    assert not expected[:2].any()
    assert np.array_equal(pixels_of(convert_one(tmp_path, FILES[kind], **options)), expected)
    stored = records([{"image": FILES[kind]}], tmp_path / "a.tfrecord")
    ((images, _),) = fasttfr.ImageLoader(stored, size=16, fit="pad", batch_size=1)
    assert np.array_equal(images[0], expected)


@pytest.mark.parametrize("pixels", [RGBA, RGBA[..., 2:]])
def test_raw_records(tmp_path, pixels):
    stored = records([{"image": pixels.tobytes()}], tmp_path / "a.tfrecord")
    expected = np.broadcast_to(on_white(pixels), BLENDED.shape)
    ((images, _),) = fasttfr.ImageLoader(stored, size=(24, 32), batch_size=1, shape=pixels.shape)
    assert np.array_equal(images[0], expected)
    ((image, _),) = fasttfr.read_images(stored, channels=1, shape=pixels.shape)
    assert np.array_equal(image, grey(expected))


def test_an_unused_fourth_byte_is_no_alpha(tmp_path):
    unused = PICTURE.copy()
    unused.putalpha(0)
    for picture, expected in [(unused, RGBA[..., :3]), (PICTURE, BLENDED)]:
        row = convert_one(tmp_path, encoded(picture, "TGA"), encoding="raw")
        assert np.array_equal(pixels_of(row), expected)


def test_alpha_that_may_stay_is_kept(tmp_path):
    assert np.array_equal(pixels_of(convert_one(tmp_path, FILES["tiff"])), RGBA)
    assert convert_one(tmp_path, FILES["png"])[ENCODED] == FILES["png"]


def test_compat_cuts_alpha_off_as_tensorflow_does(tf):
    deep = random_png(0, RGB, 16, transparent=True, height=6, width=7).file()
    for data in (FILES["png"], FILES["grey png"], FILES["palette"], FILES["clear colour"], deep):
        for channels in (0, 3, 4):
            expected = tf.io.decode_png(data, channels)
            assert np.array_equal(compat.image.decode_jpeg(data, channels), expected)


def test_a_manifest_that_lists_lost_alpha_still_opens(tmp_path, recwarn):
    source, out = save_files(tmp_path / "in", {"a.png": FILES["png"]}), tmp_path / "out"
    fasttfr.write_images(source, out, encoding="raw")
    path = out / "_fasttfr/train.json"
    manifest = json.loads(path.read_text())
    manifest["shards"][0]["losses"] = {"alpha": [1, 0]}
    path.write_text(json.dumps(manifest))
    assert len(list(fasttfr.read_images(out))) == 1
    assert fasttfr.write_images(source, out, encoding="raw").resumed == 1
    assert not recwarn.list


@pytest.mark.parametrize(("mode", "channels"), [("L", 1), ("RGB", 3)])
def test_a_clear_colour_is_blended_even_if_the_channels_fit(tmp_path, mode, channels):
    """TensorFlow would show the colour itself."""
    black = Image.new(mode, (8, 8))
    data = encoded(black, "PNG", transparency=black.getpixel((0, 0)))
    stored = Image.open(io.BytesIO(convert_one(tmp_path, data, channels=channels)[ENCODED]))
    assert stored.mode == mode and np.asarray(stored).min() == 255


@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_a_clear_colour_becomes_alpha_in_a_new_png(tmp_path, mode):
    black = Image.new(mode, (8, 8))
    data = encoded(black, "PNG", transparency=black.getpixel((0, 0)))
    stored = Image.open(io.BytesIO(convert_one(tmp_path, data, resize=4)[ENCODED]))
    assert stored.mode == mode + "A" and not np.asarray(stored)[..., -1].any()
