"""A record's further pictures, which are cropped and flipped with its main one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from numpy.typing import NDArray

from .._errors import ImageError
from .._native import BatchFiller, PlainPicture, probe
from .._pixels.decode import DecodeOptions, out_of_memory
from .._pixels.formats import Size
from .._skips import UnusableImage
from .fields import EXTRA_ENDING, ImageFields, picture_keys
from .records import ImageRecord, Picture, decoded_picture
from .view import View


def extra_names(keys: Iterable[str]) -> list[str]:
    return [key.removesuffix(EXTRA_ENDING) for key in keys if key.endswith(EXTRA_ENDING)]


def _proportion(own: int, main: int) -> float:
    """A whole multiple or fraction, if it is one but for the rounding of the shorter side."""
    longer, shorter = max(own, main), min(own, main)
    times = round(longer / shorter)
    if abs(longer - times * shorter) >= times:
        return own / main
    return times if own > main else 1 / times


class Extra:
    """The record `first` decides its size, channels and type in all batches.

    A grey picture beside a coloured one, or the other way round, keeps its own channels. If it has
    16 bits and the main one has not, it keeps those too.
    """

    def __init__(self, name: str, first: ImageRecord, view: View) -> None:
        self.name, self._fields = name, ImageFields(keys=picture_keys(name))
        self.keys = list(self._fields.keys.values())
        whole = DecodeOptions(max_pixels=view.max_pixels, deep=True)
        main, own = first.decoded(whole)[0], self._decoded(first, whole)
        canvas = view.size and tuple(
            max(1, round(side * _proportion(own.shape[axis], main.shape[axis])))
            for axis, side in enumerate(view.size)
        )
        is_grey, is_alike = own.shape[2] < 3, (own.shape[2] < 3) == (main.shape[2] < 3)
        channels = None if is_alike else 1 if is_grey else 3
        self.view = view.beside(canvas, channels, own.itemsize > main.itemsize)
        self._must_be_grey = channels == 1 and view.channels != 1

    def _decoded(self, item: ImageRecord, decoding: DecodeOptions) -> NDArray[Any]:
        try:
            return decoded_picture(self._fields.picture(item.row), decoding)[0]
        except UnusableImage as problem:
            reason = problem.skip.message()
            raise ImageError(f"{item.place()}, extra picture {self.name!r}: {reason}") from None
        except MemoryError:
            raise out_of_memory(item.place()) from None

    def plain(self, picture: Picture, leader: Size) -> PlainPicture | None:
        """If the core may be able to load it."""
        row = picture.row()
        files = row.get(self.keys[0])
        if not isinstance(files, list) or len(files) != 1 or self._fields.is_raw(row):
            return None
        return PlainPicture(files[0], picture.record.key, leader)

    def pixels(self, picture: Picture, leader: Size, filler: BatchFiller) -> NDArray[Any]:
        item = picture.parsed()
        pixels = self._decoded(item, self.view.decoding(filler, picture.record.key, leader))
        if self._must_be_grey:
            stored = self._fields.picture(item.row)
            channels = probe(stored).channels if isinstance(stored, bytes) else stored.shape[2]
            self.check_channels(picture, channels)
        return pixels

    def check_channels(self, picture: Picture, channels: int) -> None:
        if self._must_be_grey and channels > 2:
            raise ImageError(
                f"{picture.parsed().place()}: its extra picture {self.name!r} has colours, and "
                "that of the first record is grey; save them all in one way, and write them again"
            )
