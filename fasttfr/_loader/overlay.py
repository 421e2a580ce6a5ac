"""Draws a record's boxes and keypoints, and tints its masks, for a sheet."""

from __future__ import annotations

import colorsys
import zlib
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from .._pixels.formats import Pixels
from .._pixels.masks import VOID
from .._pixels.transform import Transform
from .._skips import UnusableImage
from .lettering import Lettering
from .objects import RecordObjects

if TYPE_CHECKING:
    from PIL.Image import Image

Colour = tuple[int, int, int]

_GOLDEN_RATIO = 0.618034  # steps of hue by it keep neighbouring numbers apart
_INK, _TAG_HEIGHT = (0, 0, 0), 13


def _colour(number: int) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(number * _GOLDEN_RATIO % 1, 0.65, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


_TINTS = np.array([*((*_colour(number), 255) for number in range(VOID)), (255,) * 4], np.uint8)


@dataclass
class Overlay:
    """The pixels with their masks, and the boxes and points that are still to be drawn."""

    pixels: Pixels
    boxes: list[tuple[list[float], str, Colour]] = field(default_factory=list)
    points: list[tuple[float, float, bool, Colour]] = field(default_factory=list)  # x, y, visible
    problem: UnusableImage | None = None

    @classmethod
    def bare(cls, pixels: Pixels, transform: Transform) -> Overlay:
        """Makes an overlay without objects from RGB pixels, and makes their padding transparent."""
        alpha = transform.mask(np.full(transform.stored, 255, np.uint8), 0)
        return cls(np.dstack([pixels, alpha]))

    @classmethod
    def of(cls, objects: RecordObjects, pixels: Pixels, transform: Transform) -> Overlay:
        """Makes an overlay of a record's objects. If they are faulty, it shows what it can."""
        overlay = cls.bare(pixels, transform)
        for step in (overlay._add_masks, overlay._add_boxes, overlay._add_keypoints):
            try:
                step(objects, transform)
            except UnusableImage as problem:
                overlay.problem = problem
        return overlay

    def _add_masks(self, objects: RecordObjects, transform: Transform) -> None:
        indexes = np.zeros(transform.canvas, np.uint8)
        if (mask := objects.class_mask(transform.stored)) is not None:
            indexes[:] = transform.mask(mask, 0)
        for number, mask in enumerate(objects.instance_masks(transform.stored)):
            indexes[transform.mask(mask, 0) > 0] = 1 + number % (VOID - 1)
        tinted = indexes > 0
        self.pixels[tinted] = self.pixels[tinted] // 2 + _TINTS[indexes[tinted]] // 2

    def _add_boxes(self, objects: RecordObjects, transform: Transform) -> None:
        corners = np.sort(np.nan_to_num(objects.boxes()).clip(0, 1).reshape(-1, 2, 2), axis=1)
        places = transform.boxes(corners.reshape(-1, 4)) * np.tile(transform.canvas, 2)
        names, ids = objects.names(), objects.labels()
        for number, (top, left, bottom, right) in enumerate(places.tolist()):
            name = names[number] if names else ""
            hue = zlib.crc32(name.encode(errors="replace")) if ids is None else int(ids[number])
            box = [left, top, max(left, right - 1), max(top, bottom - 1)]
            self.boxes.append((box, name, _colour(hue % 2**20)))
        objects.sound_boxes()

    def _add_keypoints(self, objects: RecordObjects, transform: Transform) -> None:
        """Adds the labelled keypoints, each in the colour of its box."""
        found = objects.keypoints()
        places, _ = transform.points(found.points[:, :2])
        owners = np.repeat(np.arange(len(found.counts)), found.counts)
        for (y, x), visibility, owner in zip(
            (places * transform.canvas).tolist(), found.points[:, 2], owners, strict=True
        ):
            if visibility > 0:
                self.points.append((x, y, visibility > 1, self.boxes[owner][2]))

    def draw(self, cell: Image, lettering: Lettering) -> None:
        """Draws the boxes and the keypoints, and then the names, so that no line crosses those."""
        from PIL import ImageDraw

        pen = ImageDraw.Draw(cell)
        for box, _, colour in self.boxes:
            pen.rectangle(box, outline=colour, width=1 + min(cell.size) // 256)
        radius = 2 + min(cell.size) // 256
        for x, y, is_visible, colour in self.points:  # A hidden one is a ring.
            around = [int(x) - radius, int(y) - radius, int(x) + radius, int(y) + radius]
            pen.ellipse(around, colour if is_visible else None, colour)
        for (left, top, _, _), name, colour in self.boxes:
            text, font = lettering[name]
            if length := font.getlength(text):
                left, top = max(min(left, cell.width - length - 2), 0), max(top - _TAG_HEIGHT, 0)
                pen.rectangle((left, top, left + length + 1, top + _TAG_HEIGHT - 1), colour)
                pen.text((left + 1, top - 1), text, _INK, font)
