"""Scores a detector's boxes in the pixels of the original pictures: python evaluate_detector.py

The detector sees small, padded pictures, half of them mirrored. The target "window" maps its boxes
back, and they are saved as COCO results. A search for dark shapes stands in for a network.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np
from detection import draw_scenes
from numpy.typing import NDArray
from PIL import Image, ImageDraw

import fasttfr

Boxes = NDArray[np.float64]  # rows of ymin, xmin, ymax and xmax


def detect(image: NDArray[np.uint8]) -> Boxes:
    """The box of each connected dark region, as fractions of the picture that it is given."""
    is_dark = (image[..., 0] > 0) & (image[..., 0] < 165)  # padding is 0
    regions = Image.fromarray(is_dark.astype(np.uint8)).copy()
    boxes: list[list[int]] = []
    while (left := np.argwhere(np.asarray(regions) == 1)).size:
        ImageDraw.floodfill(regions, (int(left[0, 1]), int(left[0, 0])), 2 + len(boxes))
        points = np.argwhere(np.asarray(regions) == 2 + len(boxes))
        boxes.append([*points.min(axis=0), *points.max(axis=0) + 1])
    return np.asarray(np.reshape(boxes, (-1, 4)) / np.tile(image.shape[:2], 2))


def in_original_pixels(boxes: Boxes, shown: Boxes, size: NDArray[np.int64], flip: bool) -> Boxes:
    if flip:
        boxes = np.column_stack([boxes[:, 0], 1 - boxes[:, 3], boxes[:, 2], 1 - boxes[:, 1]])
    start, end = np.tile(shown[:2], 2), np.tile(shown[2:], 2)
    return np.asarray((start + boxes * (end - start)).clip(0, 1) * np.tile(size, 2))


def overlap(first: list[float], second: list[float]) -> float:
    """The intersection over the union of two COCO boxes."""
    a, b = np.array(first), np.array(second)
    sides = np.minimum(a[:2] + a[2:], b[:2] + b[2:]) - np.maximum(a[:2], b[:2])
    shared = sides.clip(0).prod()
    return float(shared / (a[2:].prod() + b[2:].prod() - shared))


def main(folder: Path) -> None:
    truth = draw_scenes(folder / "scenes", 8)
    (instances := folder / "instances.json").write_text(json.dumps(truth))
    out = folder / "evaluation"
    fasttfr.write_images(folder / "scenes", out, annotations=instances, overwrite=True)

    loader = fasttfr.ImageLoader(
        out, size=160, batch_size=4, fit="pad", flip=True, target=["image/source_id", "window"]
    )
    results: list[dict[str, Any]] = []
    for images, batch in loader:
        for number, image in enumerate(images):
            shown, size, flip = (batch["window"][key][number] for key in ("box", "size", "flip"))
            image_id = int(batch["image/source_id"][number])
            for ymin, xmin, ymax, xmax in in_original_pixels(detect(image), shown, size, flip):
                box = [xmin, ymin, xmax - xmin, ymax - ymin]
                results.append({"image_id": image_id, "bbox": box, "category_id": 1, "score": 1})
    (folder / "results.json").write_text(json.dumps(results))

    best = [
        max(overlap(own["bbox"], r["bbox"]) for r in results if r["image_id"] == own["image_id"])
        for own in truth["annotations"]
    ]
    print(f"{sum(each > 0.85 for each in best)} of {len(best)} objects found with an IoU over 0.85")


if __name__ == "__main__":
    main(Path("demo"))
