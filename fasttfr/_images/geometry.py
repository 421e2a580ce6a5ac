"""Sizes, crops, turns and resizing."""

from __future__ import annotations

import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .formats import as_image

Pixels = NDArray[np.uint8]  # [height, width, channels]
Size = tuple[int, int]  # height, width
Box = tuple[float, float, float, float]  # left, top, width, height

_SCALED_DECODE_MARGIN = 2  # closer to the target, a scaled decode visibly differs from a full one
_UNDONE_BY = {6: 8, 8: 6}
_local = threading.local()


class Geometry(NamedTuple):
    """The middle `crop` of a picture is resized to `size`, and centred on `canvas`."""

    crop: tuple[float, float]
    size: Size
    canvas: Size

    def transposed(self) -> Geometry:
        return Geometry(self.crop[::-1], self.size[::-1], self.canvas[::-1])

    def shrink(self) -> int:
        """By how much a JPEG decoder may reduce the picture."""
        room = min(self.crop[0] / self.size[0], self.crop[1] / self.size[1])
        return next((factor for factor in (8, 4, 2) if room >= factor * _SCALED_DECODE_MARGIN), 1)


def geometry_for(stored: Size, orientation: int, target: Size | None, fit: str) -> Geometry:
    """In the stored picture's axes, for a `target` in those of the picture once it is turned."""
    if target is None:
        return Geometry(stored, stored, stored)
    if orientation >= 5:
        target = target[::-1]
    if fit == "stretch":
        return Geometry(stored, target, target)
    (height, width), scales = stored, (target[0] / stored[0], target[1] / stored[1])
    if fit == "crop":
        crop = (
            min(height, width * target[0] / target[1]),
            min(width, height * target[1] / target[0]),
        )
        return Geometry(crop, target, target)
    scale = {"pad": min(scales), "shorter": min(1, max(scales)), "longer": min(1, *scales)}[fit]
    size = (max(1, round(height * scale)), max(1, round(width * scale)))
    return Geometry(stored, size, target if fit == "pad" else size)


def turned(pixels: Pixels, orientation: int) -> Pixels:
    """A view of the pixels with an EXIF orientation applied."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels


def turned_back(pixels: Pixels, orientation: int) -> Pixels:
    return turned(pixels, _UNDONE_BY.get(orientation, orientation))


class _Resizer:
    """One to a thread, since it keeps scratch memory."""

    def __init__(self) -> None:
        import cykooz_resizer as library

        self.library, self.resizer = library, library.Resizer()
        self.types = [None, *(library.PixelType[name] for name in ("U8", "U8x2", "U8x3", "U8x4"))]
        # Catmull-Rom is the filter that Pillow calls bicubic.
        bicubic = library.ResizeAlg.convolution(library.FilterType.catmull_rom)
        self.whole = library.ResizeOptions(bicubic, use_alpha=True)

    def resize(self, pixels: Pixels, box: Box, size: Size) -> Pixels:
        height, width, channels = pixels.shape
        options: Any = self.whole
        if box != (0, 0, width, height):
            options = options.copy()
            options.crop_box = self.library.CropBox(*box)
        source = self.library.ImageData(width, height, self.types[channels], pixels.tobytes())
        target = self.library.ImageData(size[1], size[0], self.types[channels])
        self.resizer.resize(source, target, options)
        resized = np.frombuffer(target.get_buffer(), np.uint8, size[0] * size[1] * channels)
        return resized.reshape(*size, channels)


def _resized(pixels: Pixels, box: Box, size: Size) -> Pixels:
    left, top, width, height = box
    if (left or top) and (height < size[0] or width < size[1]):
        # cykooz.resizer 4.0 reads out of bounds, and can crash, when it enlarges a crop.
        from PIL import Image

        corners = (left, top, left + width, top + height)
        enlarged = as_image(pixels).resize(size[::-1], Image.Resampling.BICUBIC, corners)
        return np.asarray(enlarged).reshape(*size, -1)
    if not hasattr(_local, "resizer"):
        _local.resizer = _Resizer()
    resizer: _Resizer = _local.resizer
    return resizer.resize(pixels, box, size)


def reshaped(pixels: Pixels, stored: Size, shrink: int, plan: Geometry, orientation: int) -> Pixels:
    """Crops, resizes, turns and pads `pixels`, which are `stored` reduced by `shrink`."""
    if pixels.shape[:2] != plan.size or plan.crop != stored:
        top, left = ((stored[axis] - plan.crop[axis]) / 2 / shrink for axis in (0, 1))
        height = min(plan.crop[0] / shrink, pixels.shape[0] - top)
        width = min(plan.crop[1] / shrink, pixels.shape[1] - left)
        pixels = _resized(pixels, (left, top, width, height), plan.size)
    pixels = turned(pixels, orientation)
    if plan.canvas == plan.size:
        return pixels
    plan = plan.transposed() if orientation >= 5 else plan
    canvas = np.zeros((*plan.canvas, pixels.shape[2]), np.uint8)
    top, left = (round((plan.canvas[axis] - plan.size[axis]) / 2) for axis in (0, 1))
    canvas[top : top + plan.size[0], left : left + plan.size[1]] = pixels
    return canvas
