"""How a picture is cropped, resized, turned, padded and flipped, with its boxes and masks."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._native import (
    fitted,
    halvings_of,
    moved_boxes,
    moves_objects,
    placed,
    resized_deep,
    transformed,
)
from .._skips import UnusableImage
from .formats import Pixels, Size

_UNDONE_BY = {6: 8, 8: 6}
_TRANSPOSES = (5, 6, 7, 8)


class Crop(NamedTuple):
    """In stored pixels, which it may cut through."""

    top: float
    left: float
    height: float
    width: float


class Transform(NamedTuple):
    """The one description of where each point of a picture goes, for pixels, boxes and masks.

    The `crop` of a picture of the `stored` size is resized to `size`, both in the stored axes. That
    is turned by the EXIF `orientation`, centred on the `canvas`, and with `flip` mirrored.
    """

    stored: Size
    crop: Crop
    size: Size
    orientation: int
    canvas: Size
    flip: bool = False

    @classmethod
    def fitting(cls, stored: Size, orientation: int, target: Size | None, fit: str) -> Transform:
        """For a `target` in the axes of the picture once it is turned."""
        crop, size, canvas = fitted(stored, orientation, target, fit)
        return cls(stored, Crop(*crop), size, orientation, canvas)

    @classmethod
    def undoing(cls, turned: Size, orientation: int) -> Transform:
        """Turns a picture of the size `turned` back from this EXIF orientation."""
        return cls.fitting(turned, _UNDONE_BY.get(orientation, orientation), None, "stretch")

    @property
    def moves_objects(self) -> bool:
        """Whether a place that is given as fractions of the picture's sides changes."""
        return moves_objects(self)

    @property
    def resamples(self) -> bool:
        return self.size != self.stored or self.crop != (0, 0, *self.stored)

    @property
    def halvings(self) -> int:
        """How often a JPEG decoder may halve the picture."""
        return halvings_of(self)

    def pixels(self, pixels: NDArray[Any], halvings: int = 0) -> NDArray[Any]:
        """`pixels` are the stored picture as uint16, or as uint8 and halved so many times. Padding
        is 0."""
        if not self.resamples:
            return self._placed(pixels, 0)
        result: NDArray[Any] | None
        if pixels.dtype == np.uint8:
            result = transformed(pixels, halvings, self)
        elif (result := resized_deep(pixels, self)) is not None:
            result = self._placed(result, 0)
        if result is None:
            raise UnusableImage("too_long", width=self.stored[1], height=self.stored[0])
        return result

    def mask(self, mask: NDArray[Any], padding: int) -> NDArray[Any]:
        """Each pixel takes the value of the nearest stored one, so that no new value appears."""
        if not self.resamples:
            return self._placed(mask, padding)
        rows, columns = (
            (self.crop[axis] + (np.arange(side) + 0.5) * self.crop[2 + axis] / side).astype(np.intp)
            for axis, side in enumerate(self.size)
        )
        return self._placed(mask.take(rows, 0).take(columns, 1), padding)

    def boxes(self, boxes: NDArray[np.float64]) -> NDArray[np.float64]:
        """Rows of ymin, xmin, ymax and xmax, from fractions of the stored picture to fractions of
        the result. What the crop cuts off is clipped, so a box outside it becomes empty."""
        return moved_boxes(boxes, self)

    def points(
        self, points: NDArray[np.float64], slack: float = 0
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Moves rows of y and x as `boxes` moves corners, and tells which lie within the crop.

        A point outside is put on the crop's edge, and counts as inside if it missed by at most
        `slack` stored pixels.
        """
        start, end = np.array(self.crop[:2]), np.add(self.crop[:2], self.crop[2:])
        pixels = points * self.stored
        is_inside = ((pixels >= start - slack) & (pixels <= end + slack)).all(axis=1)
        return self.boxes(np.hstack([points, points]))[:, :2], np.asarray(is_inside)

    def _placed(self, array: NDArray[Any], padding: int) -> NDArray[Any]:
        stays = self.orientation == 1 and not self.flip and self.canvas == self.size
        return array if stays else placed(array, self, padding)


def turned_back(pixels: Pixels, orientation: int) -> Pixels:
    """Undoes an EXIF orientation. It also takes a mask, which has no axis for channels."""
    return Transform.undoing((pixels.shape[0], pixels.shape[1]), orientation).pixels(pixels)


def oriented(size: Size, orientation: int) -> Size:
    """The size after an EXIF orientation is applied, or undone."""
    return (size[1], size[0]) if orientation in _TRANSPOSES else size
