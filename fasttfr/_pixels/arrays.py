"""Takes the pixels of an array or of a Pillow image that the user has in memory."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._skips import UnusableImage
from .formats import (
    eight_bit_pixels,
    is_deep_grey,
    orientation_of,
    own_channels,
    sixteen_bit_pixels,
)


def is_pillow_image(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("PIL.Image"), "Image", ()))


def pixels_of(picture: Any) -> tuple[NDArray[Any], int]:
    """A copy as uint8 or uint16 of shape [height, width, channels], and its EXIF orientation."""
    if is_pillow_image(picture):
        try:
            picture.load()
        except (OSError, ValueError) as error:
            raise UnusableImage("undecodable", format=picture.format, detail=str(error)) from None
        convert = sixteen_bit_pixels if is_deep_grey(picture) else eight_bit_pixels
        pixels, orientation = convert(picture, own_channels(picture)), orientation_of(picture)
    else:
        pixels, orientation = _levels(np.asarray(picture)), 1
    if not pixels.size:
        raise UnusableImage("no_pixels")
    return pixels, orientation


def _levels(array: NDArray[Any]) -> NDArray[Any]:
    """Other integers are taken if they are within 0 to 255. Floats have no agreed range."""
    pixels = np.atleast_3d(array)
    if pixels.ndim > 3 or pixels.shape[2] > 4:
        raise UnusableImage("array_shape", shape=array.shape)
    if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        return pixels.astype(f"u{pixels.itemsize}")
    if pixels.dtype.kind not in "iu" or (
        pixels.size and not 0 <= pixels.min() <= pixels.max() <= 255
    ):
        raise UnusableImage("array_type", dtype=str(array.dtype))
    return pixels.astype(np.uint8)
