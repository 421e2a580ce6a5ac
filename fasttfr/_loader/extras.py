"""A record's further pictures, which are cropped and flipped with its main one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from numpy.typing import NDArray

from .._errors import ImageError
from .._native import BatchFiller, PlainPicture, probe
from .._pixels.beside import proportion
from .._pixels.decode import DecodeOptions, out_of_memory
from .._pixels.formats import Size
from .._pixels.transform import Transform
from .._records.image_keys import picture_keys
from .._skips import UnusableImage
from .fields import EXTRA_ENDING, ImageFields, Row
from .moved import padding_shift
from .records import ImageRecord, Picture, decoded_picture
from .view import View, transform_of


def extra_names(keys: Iterable[str]) -> list[str]:
    return [key.removesuffix(EXTRA_ENDING) for key in keys if key.endswith(EXTRA_ENDING)]


def _has_colours(row: Row, fields: ImageFields) -> bool:
    """By its header. A bad picture is reported when its turn comes."""
    try:
        stored = fields.picture(row)
    except UnusableImage:
        return False
    return (probe(stored).channels if isinstance(stored, bytes) else stored.shape[2]) > 2


class Extra:
    """The first record of `sample` decides its size and type in all batches.

    Grey pictures beside coloured ones, or the other way round, keep their own channels. Photos may
    happen to be grey, so that goes by the whole sample. If it has 16 bits and the main one has not,
    it keeps those too.
    """

    def __init__(self, name: str, sample: list[ImageRecord], view: View) -> None:
        self.name, self._fields = name, ImageFields(keys=picture_keys(name))
        self.keys = list(self._fields.keys.values())
        first, whole = sample[0], DecodeOptions(max_pixels=view.max_pixels, deep=True)
        main, own = first.decoded(whole)[0], self._decoded(first, whole)
        canvas = view.size and tuple(
            max(1, round(side * proportion(own.shape[axis], main.shape[axis])))
            for axis, side in enumerate(view.size)
        )
        coloured = own.shape[2] > 2 or any(_has_colours(item.row, self._fields) for item in sample)
        main_coloured = main.shape[2] > 2 or any(_has_colours(i.row, i.fields) for i in sample)
        channels = None if coloured == main_coloured else 3 if coloured else 1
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
            self.check_colours(picture, _has_colours(item.row, self._fields))
        return pixels

    def align(self, image: NDArray[Any], main: Transform, key: int, filler: BatchFiller) -> None:
        """Puts the padding of a loaded picture where that of the main one is."""
        if main.size != main.canvas and main.canvas != self.view.canvas:
            # Its size on its canvas follows from the main one's, whatever its stored size.
            own = transform_of(filler, main.stored, key, main.stored)
            self.view.roll(image, padding_shift(main, own))

    def check_colours(self, picture: Picture, has_colours: bool) -> None:
        if self._must_be_grey and has_colours:
            raise ImageError(
                f"{picture.parsed().place()}: its extra picture {self.name!r} has colours, and "
                "those of the first records are grey; save them all in one way, and write again"
            )
