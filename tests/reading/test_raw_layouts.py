"""Raw pixels with the channels first or of other types are read rightly, or named."""

import re

import numpy as np
import pytest
from reading_support import command, opened, pixels, records

import fasttfr

PLANES = pixels().transpose(2, 0, 1)


def only(source, **options):
    ((image, _),) = fasttfr.read_images(source, channels=None, **options)
    return image


def declared(spec, value):
    with fasttfr.ShardWriter("out", {"image": spec}) as writer:
        writer.write({"image": value})
    return "out"


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("store", [np.ndarray.tobytes, np.int64, np.float32])
def test_a_stated_shape_with_the_channels_first(channels, store):
    planes = np.random.default_rng(0).integers(0, 256, (channels, 6, 9), np.uint8)
    source = records([{"image": store(planes), "shape": planes.shape}])
    for shape in (None, (6, 9, channels), planes.shape):
        assert np.array_equal(only(source, shape=shape), planes.transpose(1, 2, 0))


@pytest.mark.parametrize(
    "spec",
    [fasttfr.RawFeature([3, 24, 32], "uint8"), fasttfr.FixedLenFeature([3, 24, 32], "int64")],
)
@pytest.mark.parametrize("shape", [None, (24, 32, 3)])
def test_a_declared_shape_with_the_channels_first(spec, shape):
    assert np.array_equal(only(declared(spec, PLANES), shape=shape), pixels())


def test_a_given_shape_with_the_channels_first():
    source = records([{"image": PLANES.tobytes()}])
    assert command("extract", source, "x", "--shape", "3x24x32").status == 0
    assert np.array_equal(opened("x/000000.png"), pixels())


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"image": bytes(16 * 16 * 3)}, "channels first"),
        ({"image": bytes(8 * 8 * 12), "shape": [8, 8, 3]}, "4 bytes for each value.*float32"),
        ({"image": bytes(8 * 8 * 24), "shape": [3, 8, 8]}, "8 bytes for each value.*float64"),
        ({"image": bytes(8 * 8 * 12), "height": 8, "width": 8}, "12 bytes for each pixel"),
        ({"image": np.linspace(-1, 1, 192), "shape": [8, 8, 3]}, "float32 numbers from -1 to 1"),
        ({"pixels": np.linspace(0, 1, 192)}, "float32 numbers from 0 to 1"),
        ({"image": np.arange(1024), "shape": [32, 32]}, "int64 numbers from 0 to 1023"),
    ],
)
def test_what_cannot_be_read_is_named_and_no_shape_is_guessed(row, words):
    with pytest.raises(fasttfr.Error, match=words) as caught:
        only(records([row]))
    assert not re.search(r"shape=\(\d", str(caught.value))


@pytest.mark.parametrize("shape", [(5, 8, 8, 3), (8, 8, 13)])
def test_a_declared_array_that_is_no_picture(shape):
    source = declared(fasttfr.RawFeature(shape, "uint8"), np.zeros(shape, np.uint8))
    with pytest.raises(fasttfr.DatasetError, match="not one picture"):
        only(source)


def test_sides_alone_do_not_make_floats_four_channels_in_silence():
    source = records([{"image": np.ones((8, 8), np.float32).tobytes()}])
    with pytest.raises(fasttfr.ImageError, match="one channel of float32"):
        only(source, shape=(8, 8))


def test_a_raw_format_does_not_say_that_four_bytes_are_four_channels():
    sides = {"image/height": 8, "image/width": 8, "image/format": "raw"}
    with pytest.raises(fasttfr.ImageError, match="one channel of float32"):
        only(records([{"image/encoded": np.ones((8, 8), np.float32).tobytes(), **sides}]))
