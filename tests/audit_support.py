"""Pictures and their copies, for the tests of the audit."""

import functools

import numpy as np
from pictures import encoded, save_files
from PIL import Image, ImageOps

import fasttfr

CUT = {"train": 0.5, "validation": 0.5}
COPIES = {
    "quality 60": lambda image: encoded(image, quality=60),
    "halved": lambda image: encoded(image.resize((image.width // 2, image.height // 2))),
    "stretched": lambda image: encoded(image.resize((224, 224))),
    "png": lambda image: encoded(image, "PNG", compress_level=0),
    "mirrored": lambda image: encoded(ImageOps.mirror(image)),
    "grey": lambda image: encoded(image.convert("L")),
}


@functools.cache
def scene(seed):
    """Stands in for a photograph: it has detail at every scale."""
    chance = np.random.default_rng(seed)
    layers = [
        np.asarray(Image.fromarray(chance.integers(0, 256, (n, n, 3), np.uint8)).resize((96, 72)))
        for n in (3, 8, 24, 72)
    ]
    return Image.fromarray(np.average(layers, 0, [4, 3, 2, 2]).astype(np.uint8))


def original(seed):
    return encoded(scene(seed), quality=95)


def copy(seed, kind="halved"):
    return COPIES[kind](scene(seed))


def with_copies(root="photos", name="{kind}/{kind}{number}.jpg"):
    """Two classes of eight pictures, each with a copy whose number is greater by 100."""
    files = {}
    for seed in range(16):
        kind, number = ("cat", "dog")[seed // 8], seed % 8
        files[name.format(kind=kind, number=number)] = original(seed)
        files[name.format(kind=kind, number=number + 100)] = copy(seed)
    return save_files(root, files)


def written(folder="out", **splits):
    """Each split is a dict of files, whose folders are their classes."""
    for split, files in splits.items():
        fasttfr.write_images(save_files(f"source/{split}", files), folder, split=split)
    return folder


def names(groups):
    return sorted(sorted(member.filename for member in group) for group in groups)


def follow_the_advice(text, **known):
    advice = text.partition("kept together:\n")[2]
    assert advice
    for line in advice.splitlines():
        exec(line.strip(), known)
