"""Small seeded pictures and collections for the tests."""

import io
from pathlib import Path

import numpy as np
from PIL import Image


def draw(seed=0, height=24, width=32):
    """A smooth RGB picture that differs for each seed and in each corner."""
    coarse = np.random.default_rng(seed).integers(0, 256, (4, 4, 3), np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)


def encoded(image, format="JPEG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def jpeg(seed=0, height=24, width=32, **options):
    return encoded(draw(seed, height, width), **options)


def save_files(root, files):
    """Writes {relative path: bytes} below root, and returns root."""
    for name, data in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return Path(root)


def collection(root, per_class=4, classes=("cat", "dog", "horse"), height=24, width=32):
    """Class folders of distinct JPEGs named 0.jpg, 1.jpg and so on."""
    return save_files(
        root,
        {
            f"{name}/{number}.jpg": jpeg(position * per_class + number, height, width)
            for position, name in enumerate(classes)
            for number in range(per_class)
        },
    )


def shard_bytes(folder):
    """{name: bytes} of the files directly in a dataset folder."""
    return {
        path.name: path.read_bytes() for path in sorted(Path(folder).iterdir()) if path.is_file()
    }
