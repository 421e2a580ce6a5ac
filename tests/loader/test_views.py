"""Which part of each picture the loader shows, and in which numbers."""

import io
import math
import random

import numpy as np
import pytest
from image_support import psnr
from loader_support import numbered
from pictures import draw, encoded, jpeg
from PIL import Image, ImageOps
from reading_support import opened, pixels, records

from fasttfr import ImageLoader
from fasttfr._loader.view import View

BICUBIC = Image.Resampling.BICUBIC


def views(count, stored, seed=0, epoch=0, **options):
    """The boxes as top, left, height and width, and the flips, of a file's first records."""
    view = View(size=32, channels=3, dtype="uint8", value_range=(0, 1), **options)
    found = [view.filler(seed, epoch).transform(stored, number) for number in range(count)]
    return np.array([each[0] for each in found]), np.array([each[3] for each in found])


def stated_box(chance, height, width, areas):
    for _ in range(10):
        area = chance.uniform(*areas) * height * width
        aspect = math.exp(chance.uniform(math.log(3 / 4), math.log(4 / 3)))
        down, across = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
        if 0 < down <= height and 0 < across <= width:
            return chance.randint(0, height - down), chance.randint(0, width - across), down, across
    down, across = min(height, round(width * 4 / 3)), min(width, round(height * 4 / 3))
    return (height - down) // 2, (width - across) // 2, down, across


def largest_gap(first, second):
    """Between their cumulative distributions, as in the Kolmogorov-Smirnov test."""
    points = np.concatenate([first, second])
    shares = [np.searchsorted(np.sort(x), points, "right") / len(x) for x in (first, second)]
    return np.abs(shares[0] - shares[1]).max()


@pytest.mark.parametrize("stored", [(375, 500), (300, 300), (900, 100)])
@pytest.mark.parametrize("areas", [True, (0.35, 0.6)])
def test_random_boxes_follow_the_stated_distribution(stored, areas):
    count, chance = 8000, random.Random(0)
    boxes, flips = views(count, stored, random_crop=areas, flip=True)
    shares = (0.08, 1) if areas is True else areas
    stated = np.array([stated_box(chance, *stored, shares) for _ in range(count)])

    def measures(boxes):
        return [*boxes.T, boxes[:, 2] * boxes[:, 3], boxes[:, 3] / boxes[:, 2]]

    assert max(map(largest_gap, measures(boxes), measures(stated))) < 0.035  # p = 0.0001
    assert (boxes[:, :2] >= 0).all() and (boxes[:, :2] + boxes[:, 2:] <= stored).all()
    assert abs(flips.mean() - 0.5) < 0.02
    assert largest_gap(boxes[flips, 2], boxes[~flips, 2]) < 0.05


def test_seeds_epochs_and_neighbours_are_unrelated():
    def areas(**place):
        return views(2000, (300, 300), random_crop=True, **place)[0][:, 2:].prod(axis=1)

    rows = [areas(), np.roll(areas(), 1), areas(seed=1), areas(epoch=1), areas(seed=1, epoch=1)]
    assert np.abs(np.corrcoef(rows) - np.eye(5)).max() < 0.08


STORED = {
    "4:2:0": lambda image: {"image": encoded(image, quality=95)},
    "4:4:4": lambda image: {"image": encoded(image, subsampling=0)},
    "grey": lambda image: {"image": encoded(image.convert("L"))},
    "progressive": lambda image: {"image": encoded(image, progressive=True)},
    "PNG": lambda image: {"image": encoded(image, "PNG")},
    "raw": lambda image: {
        "image/encoded": image.tobytes(),
        "image/format": "raw",
        "image/height": image.height,
        "image/width": image.width,
        "image/channels": 3,
    },
}


@pytest.mark.parametrize("kind", STORED)
def test_each_output_is_pillows_crop_and_resize_of_its_box(kind):
    originals = [draw(seed, 150, 200) for seed in range(24)]
    rows = list(map(STORED[kind], originals))
    options = {"random_crop": True, "flip": True}
    loader = ImageLoader(records(rows), size=(48, 64), batch_size=24, seed=3, **options)
    for epoch in range(2):
        [(images, _)] = loader
        boxes, flips = views(24, (150, 200), 3, epoch, **options)
        for number, (top, left, height, width) in enumerate(boxes):
            whole = originals[number] if kind == "raw" else opened(rows[number]["image"])
            crop = Image.fromarray(np.asarray(whole)).crop((left, top, left + width, top + height))
            expected = crop.resize((64, 48), BICUBIC)
            expected = ImageOps.mirror(expected) if flips[number] else expected
            assert psnr(images[number], expected) > 42


def test_crops_of_photographs_are_close_to_pillows(shared):
    scores = []
    for seed, path in enumerate(sorted(shared.glob("photos/*/*.jpg"))[::8]):
        source = records([{"image": path.read_bytes()}] * 2)
        [(images, _)] = ImageLoader(source, size=224, batch_size=2, seed=seed, random_crop=True)
        whole = Image.fromarray(opened(path))
        top, left, height, width = views(2, whole.size[::-1], seed, random_crop=True)[0][1]
        crop = whole.crop((left, top, left + width, top + height))
        scores.append(psnr(images[1], crop.resize((224, 224), BICUBIC)))
    assert min(scores) > 38 and np.mean(scores) > 45


@pytest.mark.parametrize("kind", ["4:4:4", "PNG"])
@pytest.mark.parametrize(
    ("options", "box"),
    [
        ({}, (0, 0, 160, 80)),
        ({"fit": "crop"}, (40, 0, 120, 80)),
        ({"crop_fraction": 0.875}, (45, 5, 115, 75)),
        ({"crop_fraction": 0.5, "fit": "stretch"}, (40, 20, 120, 60)),
    ],
)
def test_fit_and_crop_fraction(kind, options, box):
    row = STORED[kind](draw(1, 80, 160))
    [(images, _)] = ImageLoader(records([row] * 2), size=32, batch_size=2, **options)
    expected = Image.fromarray(opened(row["image"])).resize((32, 32), BICUBIC, box)
    assert min(psnr(image, expected) for image in images) > 42


def test_padding_is_black():
    [(images, _)] = ImageLoader(
        records([{"image": jpeg(1, 16, 32)}] * 2), size=32, batch_size=2, fit="pad"
    )
    assert not images[:, :8].any() and not images[:, 24:].any()
    assert (images[:, 8:24] == opened(jpeg(1, 16, 32))).all()


def test_a_flip_needs_no_size():
    found = [image for image, _ in ImageLoader(records([{"image": jpeg()}] * 20), flip=True)]
    plain = opened(jpeg())
    assert {image.tobytes() for image in found} == {plain.tobytes(), plain[:, ::-1].tobytes()}


@pytest.mark.parametrize("kind", ["4:2:0", "PNG", "raw"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("channels_first", [False, True])
def test_mean_and_std_follow_the_value_range(kind, dtype, channels_first):
    source = records(STORED[kind](draw(seed)) for seed in range(3))
    mean, std = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    [(levels, _)] = ImageLoader(source, size=(9, 14), batch_size=3)
    options = {"dtype": dtype, "mean": mean, "std": std, "channels_first": channels_first}
    [(images, _)] = ImageLoader(source, size=(9, 14), batch_size=3, **options)
    expected = (levels / 255 - mean) / std
    assert images.dtype == dtype and images.flags.c_contiguous
    expected = expected.transpose(0, 3, 1, 2) if channels_first else expected
    np.testing.assert_allclose(images, expected, atol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_channels_first_of_levels(channels):
    source, options = numbered(count=3), {"size": (5, 7), "batch_size": 3, "channels": channels}
    [(last, _)] = ImageLoader(source, **options)
    [(first, _)] = ImageLoader(source, channels_first=True, **options)
    assert first.shape == (3, channels, 5, 7) and (first == last.transpose(0, 3, 1, 2)).all()


def test_raw_pixels_with_a_given_shape_keep_their_bytes():
    source = records({"image": pixels(seed).tobytes()} for seed in range(3))
    [(images, _)] = ImageLoader(source, size=(24, 32), batch_size=3, shape=(24, 32, 3))
    assert (images == [pixels(seed) for seed in range(3)]).all()


def test_a_file_object_is_read_too():
    with open(records([{"image": jpeg(), "label": 4}]), "rb") as file:
        [(image, label)] = ImageLoader(io.BytesIO(file.read()))
    assert label == 4 and (image == opened(jpeg())).all()


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"random_crop": (0.5, 0.2)}, "random_crop must be"),
        ({"random_crop": 0.5}, "random_crop must be"),
        ({"random_crop": (8, 100)}, "random_crop must be"),
        ({"crop_fraction": 87.5}, "crop_fraction must be"),
        ({"crop_fraction": 0.9, "random_crop": True}, "pass one"),
        ({"random_crop": True, "size": None}, "need a size"),
        ({"fit": "shorter"}, "fit must be"),
        ({"mean": 0.5}, "pass dtype='float32'"),
        ({"dtype": "float32", "mean": (123.7, 116.3, 103.5)}, r"value_range=\(0, 255\)"),
        ({"dtype": "float32", "mean": (0.5, 0.5)}, "mean must be"),
        ({"dtype": "float32", "std": 0}, "std must be"),
        ({"rank": 2, "world_size": 2}, "rank must be"),
        ({"target": ["label", "label"]}, "target must be"),
    ],
)
def test_bad_options_are_refused_at_once(options, problem):
    with pytest.raises(ValueError, match=problem):
        ImageLoader("absent", **{"size": 8} | options)
