"""Decodes an extra picture so that it is cropped, resized, turned and padded as its main one is."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._skips import UnusableImage
from .decode import DecodeOptions
from .formats import Size
from .transform import Crop, Transform, oriented, turned_back


@contextmanager
def naming_extra(name: str) -> Iterator[None]:
    """Turns a problem of the extra picture `name` into a reason to skip its main picture."""
    try:
        yield
    except UnusableImage as problem:
        raise UnusableImage("bad_extra", name=name, problem=problem.skip.stored_message) from None


def proportion(own: int, main: int) -> float:
    """`own / main`, but exactly n or 1/n if the shorter is the longer divided by n and rounded."""
    longer, shorter = max(own, main), min(own, main)
    times = round(longer / shorter)
    if abs(longer - times * shorter) >= times:
        return own / main
    return times if own > main else 1 / times


@cache
def _turn_between(first: int, second: int) -> int:
    """The EXIF orientation that turns by `first`, and then undoes `second`."""
    sample = np.arange(6, dtype=np.uint8).reshape(2, 3)

    def turned(orientation: int) -> NDArray[Any]:
        return Transform.fitting((2, 3), orientation, None, "stretch").pixels(sample)

    wanted = turned_back(turned(first), second)
    return next(each for each in range(1, 9) if np.array_equal(turned(each), wanted))


@dataclass(frozen=True, kw_only=True)
class Following(DecodeOptions):
    """`leader` is what happens to the main picture, whose EXIF orientation is `leader_tag`.

    Both pictures show the same scene from edge to edge. `transform` adds no padding, because
    centring could put the two a pixel apart. `padded` adds the main picture's margins, to scale.
    """

    leader: Transform
    leader_tag: int

    def _lies_as_leader_is_stored(self, stored: Size) -> bool:
        """Whether a picture without an EXIF orientation lies as the main one is stored, or as
        that is shown. Portrait or landscape decides if it can, and otherwise `upright` does."""
        main = self.leader.stored
        if oriented(main, self.leader_tag) == main or stored[0] == stored[1]:
            return not self.upright
        return (stored[0] > stored[1]) == (main[0] > main[1])

    def _turn(self, stored: Size, tag: int) -> int:
        """The EXIF orientation that makes the picture lie as the main one's result does."""
        if tag == 1 and self._lies_as_leader_is_stored(stored):
            tag = self.leader_tag
        return tag if self.upright else _turn_between(tag, self.leader_tag)

    def _scaled(self, sides: Size, own: Size) -> Size:
        """Scales lengths in the main one's result to a picture whose turned size is `own`."""
        main = oriented(self.leader.stored, self.leader.orientation)
        return (
            round(sides[0] * proportion(own[0], main[0])),
            round(sides[1] * proportion(own[1], main[1])),
        )

    @property
    def _filled(self) -> Size:
        """The main one's result without its padding."""
        return oriented(self.leader.size, self.leader.orientation)

    @property
    def pads(self) -> bool:
        return self.leader.canvas != self._filled

    def transform(self, stored: Size, orientation: int = 1) -> Transform:
        leader, turn = self.leader, self._turn(stored, orientation)
        if not leader.resamples and not self.pads:
            return Transform.fitting(stored, turn, None, "stretch")
        height, width = self._scaled(self._filled, oriented(stored, turn))
        canvas = max(height, 1), max(width, 1)
        # Every crop is centred, so only a change of axes matters to it.
        axes = oriented(oriented((0, 1), leader.orientation), turn)
        tall, wide = (
            leader.crop[2 + axis] * (side / leader.stored[axis])
            if leader.crop[2 + axis] < leader.stored[axis]
            else side
            for axis, side in zip(axes, stored, strict=True)
        )
        crop = Crop((stored[0] - tall) / 2, (stored[1] - wide) / 2, tall, wide)
        return Transform(stored, crop, oriented(canvas, turn), turn, canvas)

    def padded(self, pixels: NDArray[Any], transform: Transform) -> NDArray[Any]:
        """`pixels` are those that `transform` has given."""
        if not self.pads:
            return pixels
        whole, filled = self.leader.canvas, self._filled
        own = oriented(transform.stored, transform.orientation)
        margins = round((whole[0] - filled[0]) / 2), round((whole[1] - filled[1]) / 2)
        spare = np.maximum(np.subtract(self._scaled(whole, own), transform.canvas), 0)
        before = np.minimum(self._scaled(margins, own), spare)
        return np.pad(pixels, [*zip(before, spare - before, strict=True), (0, 0)])
