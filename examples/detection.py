"""Draws scenes with a COCO file, converts them and makes a sheet: python examples/detection.py

The masks need `pip install pycocotools`.
"""

from __future__ import annotations

import json
import math
import random
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

import fasttfr

CORNERS = {"triangle": 3, "square": 4, "circle": 40}


def draw_scenes(folder: Path, count: int) -> dict[str, Any]:
    """Returns their annotations."""
    folder.mkdir(parents=True, exist_ok=True)
    chance, images, objects = random.Random(0), [], []
    for number in range(count):
        width, height = chance.choice([(480, 320), (360, 480), (480, 400)])
        scene = Image.new("RGB", (width, height), (225, 228, 232))
        for name in chance.sample(list(CORNERS), chance.randint(2, 3)):
            radius, turn = chance.randrange(45, 80), chance.random()
            x, y = (chance.randrange(radius, side - radius) for side in (width, height))
            angles = [turn + math.tau * n / CORNERS[name] for n in range(CORNERS[name])]
            xs = [x + radius * math.cos(angle) for angle in angles]
            ys = [y + radius * math.sin(angle) for angle in angles]
            polygon = [value for corner in zip(xs, ys, strict=True) for value in corner]
            ImageDraw.Draw(scene).polygon(polygon, (chance.randrange(60, 150),) * 3)
            box = [min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]
            ids = {"image_id": number, "category_id": list(CORNERS).index(name) + 1}
            objects.append({**ids, "bbox": box, "segmentation": [polygon]})
        scene.save(folder / f"{number}.jpg")
        images.append({"id": number, "file_name": f"{number}.jpg"})
    categories = [{"id": number, "name": name} for number, name in enumerate(CORNERS, 1)]
    return {"images": images, "annotations": objects, "categories": categories}


def main(folder: Path) -> None:
    scenes, instances, out = folder / "scenes", folder / "instances.json", folder / "detection"
    document = draw_scenes(scenes, 8)
    instances.write_text(json.dumps(document))
    report = fasttfr.write_images(
        scenes, out, annotations=instances, masks=True, resize=320, fit="pad", overwrite=True
    )
    print(report)
    fasttfr.contact_sheet(out, rows=2, columns=4, size=200).save(folder / "objects.png")


if __name__ == "__main__":
    main(Path("demo"))
