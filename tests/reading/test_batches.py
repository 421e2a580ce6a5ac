"""What read_images yields, and in what order."""

import io
import threading
from pathlib import Path

import numpy as np
import pytest
from pictures import collection, draw, encoded, jpeg
from PIL import Image
from reading_support import difference, opened, pixels, records

import fasttfr


@pytest.fixture
def out():
    fasttfr.write_images(collection("photos"), "out", shuffle=False, shards=3)
    return "out"


@pytest.fixture
def numbered():
    for shard in range(3):
        rows = [{"image": jpeg(), "label": 20 * shard + number} for number in range(20)]
        records(rows, f"numbered/{shard}.tfrecord")
    return "numbered"


def order(source, **options):
    return [int(label) for _, label in fasttfr.read_images(source, **options)]


def threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith("fasttfr")}


def test_pictures_come_with_their_labels(out):
    found = list(fasttfr.read_images(out))
    assert [label for _, label in found] == [0] * 4 + [1] * 4 + [2] * 4
    for seed, (image, _) in enumerate(found):
        assert difference(image, opened(jpeg(seed))) < 1
        assert image.dtype == np.uint8 and image.flags.writeable and image.flags.c_contiguous


def test_resizing_is_bicubic_with_the_height_first():
    source = records([{"image": encoded(draw(1, 90, 70), "PNG")}])
    ((images, labels),) = fasttfr.read_images(source, size=(20, 30), batch_size=2)
    assert difference(images[0], draw(1, 90, 70).resize((30, 20), Image.Resampling.BICUBIC)) < 1
    assert labels is None


@pytest.mark.parametrize(("drop", "sizes"), [(False, [5, 5, 2] * 2), (True, [5, 5] * 2)])
def test_the_remainder_is_per_epoch(out, drop, sizes):
    batches = list(fasttfr.read_images(out, batch_size=5, epochs=2, drop_remainder=drop))
    assert [images.shape for images, _ in batches] == [(size, 24, 32, 3) for size in sizes]
    assert [(labels.shape, labels.dtype) for _, labels in batches] == [((n,), "i8") for n in sizes]


@pytest.mark.parametrize("dtype", ["float16", "float32", np.float64])
def test_floats_span_the_value_range(dtype):
    source = records([{"image": bytes([0, 51, 255])}])
    options = {"image_key": "image", "shape": (1, 1, 3), "value_range": (-0.5, 0.5)}
    ((image, _),) = fasttfr.read_images(source, dtype=dtype, **options)
    assert image.dtype == dtype
    assert image.ravel().tolist() == np.array([-0.5, -0.3, 0.5], dtype).tolist()


@pytest.mark.parametrize(("channels", "mode"), [(1, "L"), (3, "RGB"), (4, "RGBA")])
@pytest.mark.parametrize("stored", ["L", "LA", "RGB", "RGBA"])
@pytest.mark.parametrize("raw", [False, True])
def test_channels(channels, mode, stored, raw):
    picture = draw().convert(stored)
    data = picture.tobytes() if raw else encoded(picture, "PNG")
    source = records([{"image": data, "height": 24, "width": 32, "channels": len(stored)}])
    ((image, _),) = fasttfr.read_images(source, channels=channels)
    assert np.array_equal(image, np.atleast_3d(picture.convert(mode)))
    assert next(fasttfr.read_images(source, channels=None))[0].shape == (24, 32, len(stored))


def test_exif_rotation_is_not_applied():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert next(fasttfr.read_images(records([{"image": jpeg(exif=exif)}])))[0].shape == (24, 32, 3)


@pytest.mark.parametrize("shuffle", [True, 7])
def test_a_seed_gives_one_order_for_any_workers(numbered, shuffle):
    orders = [order(numbered, shuffle=shuffle, epochs=2, seed=3, workers=n) for n in (1, 2, 16)]
    assert orders[0] == orders[1] == orders[2]
    first, second = orders[0][:60], orders[0][60:]
    assert sorted(first) == sorted(second) == order(numbered) == list(range(60))
    assert sorted(first) != first != second
    assert first != order(numbered, shuffle=shuffle, seed=4)


def test_endless_epochs_repeat_but_end_when_there_is_nothing(out):
    batches = fasttfr.read_images(out, batch_size=12, epochs=None)
    assert [len(next(batches)[0]) for _ in range(4)] == [12] * 4
    batches.close()
    assert not list(fasttfr.read_images(records([]), epochs=None))
    assert not list(fasttfr.read_images(out, epochs=None, batch_size=13, drop_remainder=True))


def test_leaving_the_loop_stops_the_threads(numbered):
    before = threads()
    for _ in fasttfr.read_images(numbered, epochs=None, workers=4):
        assert threads() - before
        break
    assert threads() <= before


def test_an_error_stops_the_threads():
    before = threads()
    source = records({"image": jpeg(0, 24 + number)} for number in range(40))
    with pytest.raises(fasttfr.ImageError) as kept:
        list(fasttfr.read_images(source, batch_size=2))
    assert kept.traceback and threads() <= before


def test_reading_stays_close_behind_the_consumer():
    row = {"image": pixels(0, 128, 128).tobytes(), "height": 128, "width": 128}
    file = io.BytesIO(Path(records([row] * 400)).read_bytes())
    batches = fasttfr.read_images(file, batch_size=4, workers=2)
    next(batches)
    assert file.tell() < len(file.getvalue()) / 3
    batches.close()


def test_a_split_is_chosen_by_name(out):
    fasttfr.write_images(collection("more", 1), out, split="validation", shuffle=False)
    assert order(out, split="validation") == [0, 1, 2]
    with pytest.raises(fasttfr.DatasetError, match="several splits"):
        fasttfr.read_images(out)


@pytest.mark.parametrize(
    "options",
    [
        {"size": 0},
        {"size": (1, 2, 3)},
        {"batch_size": 0},
        {"epochs": 0},
        {"channels": 2},
        {"dtype": "int32"},
        {"value_range": (1, 0)},
        {"value_range": (-1, 1)},
        {"shape": 5},
        {"shape": (5, 24, 32)},
        {"workers": 0},
        {"seed": -1},
        {"shuffle": "yes"},
        {"drop_remainder": "no"},
    ],
    ids=str,
)
def test_a_bad_option_fails_at_the_call_and_is_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        fasttfr.read_images(records([]), **options)
