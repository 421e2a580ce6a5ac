"""Draws class folders of sample pictures: python examples/sample_pictures.py FOLDER"""

from __future__ import annotations

import colorsys
import random
import sys
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw

SHAPES = ("circle", "square", "triangle")
CORNERS = (60, 4, 3, 5, 6)  # of each class's shape, in turn


def _colour(chance: random.Random, saturation: float, value: float) -> tuple[int, ...]:
    return tuple(
        int(255 * part) for part in colorsys.hsv_to_rgb(chance.random(), saturation, value)
    )


def draw_shape(corners: int, chance: random.Random) -> Image.Image:
    width, height = chance.randrange(240, 480), chance.randrange(240, 400)
    picture = Image.new("RGB", (width, height), _colour(chance, 0.15, 0.98))
    radius = chance.randrange(70, 115)
    centre = (chance.randrange(radius, width - radius), chance.randrange(radius, height - radius))
    ImageDraw.Draw(picture).regular_polygon(
        (*centre, radius), corners, chance.randrange(360), fill=_colour(chance, 0.8, 0.8)
    )
    return picture


def draw_folders(
    root: str | Path, classes: Sequence[str] = SHAPES, per_class: int = 40, mixed: bool = False
) -> Path:
    """With `mixed`, some are grey JPEGs and some are PNGs with alpha. Existing files stay."""
    kinds = [("RGB", "jpg"), ("L", "jpg"), ("RGBA", "png")] if mixed else [("RGB", "jpg")]
    for position, name in enumerate(classes):
        Path(root, name).mkdir(parents=True, exist_ok=True)
        for number in range(per_class):
            mode, suffix = kinds[number % len(kinds)]
            path = Path(root, name, f"{number}.{suffix}")
            if not path.exists():
                chance = random.Random(f"{name} {number}")
                draw_shape(CORNERS[position % len(CORNERS)], chance).convert(mode).save(path)
    return Path(root)


if __name__ == "__main__":
    print(f"Drew sample pictures in {draw_folders(sys.argv[1] if sys.argv[1:] else 'photos')}")
