"""Finds a record's extra pictures, and loads them cropped and flipped with its main one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

from numpy.typing import NDArray

from .._errors import ImageError
from .._messages import arg
from .._native import BatchFiller, PlainPicture
from .._pixels.beside import proportion
from .._pixels.formats import Pixels, Size
from .._pixels.transform import Transform
from .._records.image_keys import CLASS_MASK, ENCODED
from .._skips import UnusableImage
from .fields import EXTRA_ENDING, ImageFields, extra_keys
from .headers import has_16_bits, has_colours, size_of
from .records import ImageRecord, PendingPicture
from .target_geometry import padding_shift
from .view import View, transform_of

_LARGEST_DENOMINATOR = 4


def extra_fields(
    main_key: str | None, renamed: Mapping[str, str], keys: Iterable[str]
) -> dict[str, ImageFields]:
    """Returns the fields of each picture beside the main one, by name.

    `renamed` are the keys of a schema, and `keys` those of the records.
    """
    standard_keys = {*renamed, *set(keys).difference(renamed.values())} - {CLASS_MASK}
    found = {}
    for key in sorted(standard_keys):
        if key.endswith(EXTRA_ENDING) and renamed.get(key, key) != main_key:
            name = key.removesuffix(EXTRA_ENDING)
            found[name] = ImageFields(keys=extra_keys(name, renamed))
    return found


def extra_pictures(item: ImageRecord) -> dict[str, ImageRecord]:
    """Returns each extra picture as a record of its own, for those who show or check them all.

    A key that no schema declares may hold other data, so it counts only beside a picture's format.
    """
    declared = item.fields.keys
    return {
        name: item._replace(fields=fields)
        for name, fields in extra_fields(item.fields.picture_key, declared, item.row).items()
        if not f"{name}/".startswith("image/")
        and (name + EXTRA_ENDING in declared or fields.is_raw(item.row) is not None)
    }


@lru_cache(4096)
def _scaled_side(side: int, own: int, main: int) -> int:
    """Returns `side` times own / main. A ratio such as 3/2 is taken as exact if only the rounding
    of the stored sides is against it, so that all the records of a dataset give one result."""
    ratio: float | Fraction = proportion(own, main)
    simple = Fraction(own, main).limit_denominator(_LARGEST_DENOMINATOR)
    if ratio == own / main and abs(own - simple * main) < max(float(simple), 1):
        ratio = simple
    return max(1, round(side * ratio))


def _canvas_of(size: Size, own: Size, main: Size) -> Size:
    """Returns the size of an extra picture in a batch whose main pictures have `size`."""
    return _scaled_side(size[0], own[0], main[0]), _scaled_side(size[1], own[1], main[1])


def _is_deeper(own: bytes | Pixels, item: ImageRecord) -> bool:
    return has_16_bits(own) and not has_16_bits(item.fields.picture(item.row))


class _Pair(NamedTuple):
    """What the headers of one record's extra and main picture say."""

    size: Size
    main_size: Size
    has_colours: bool
    main_has_colours: bool
    is_deeper: bool

    @classmethod
    def of(cls, item: ImageRecord, fields: ImageFields) -> _Pair:
        own, main = fields.picture(item.row), item.fields.picture(item.row)
        return cls(
            size_of(own), size_of(main), has_colours(own), has_colours(main), _is_deeper(own, item)
        )


class Extra:
    """Loads the extra pictures of one name, with one size and type in all batches.

    The first records, in `sample`, decide those together, so their order does not matter:

    * The pictures keep their proportion to the main ones if all have the same. Otherwise they come
      at the main ones' size.
    * If all are grey and some main ones are not, or the other way round, they keep their channels.
    * If one has 16 bits beside a main one of 8, all come with 16.

    A later record that would have changed the decision is an error.
    """

    def __init__(
        self, name: str, fields: ImageFields, sample: list[ImageRecord], view: View
    ) -> None:
        self.name, self._fields, self.keys = name, fields, list(fields.keys.values())
        pairs = []
        for item in sample:
            with suppress(UnusableImage):  # A bad picture is reported when its turn comes.
                pairs.append(_Pair.of(item, fields))
        canvas = view.size
        if view.size is not None:
            canvases = {_canvas_of(view.size, pair.size, pair.main_size) for pair in pairs}
            if len(canvases) == 1:
                canvas = canvases.pop()
        is_coloured, channels = any(pair.has_colours for pair in pairs), None
        if is_coloured != any(pair.main_has_colours for pair in pairs):
            channels = 3 if is_coloured else 1
        self.view = view.beside(canvas, channels, any(pair.is_deeper for pair in pairs))
        self._must_be_grey = channels == 1 and view.channels != 1
        self._takes_deeper = self.view.options() == view.beside(canvas, channels, True).options()

    def plain(self, picture: PendingPicture, main_size: Size) -> PlainPicture | None:
        """Returns the encoded file for the core to try, or None if only Python can load it."""
        row = picture.row()
        files = row.get(self._fields.keys[ENCODED])
        if not isinstance(files, list) or len(files) != 1 or self._fields.is_raw(row):
            return None
        return PlainPicture(files[0], picture.record.key, main_size)

    def check_loaded(
        self, picture: PendingPicture, main_size: Size, shape: tuple[int, int, int]
    ) -> None:
        """Raises unless a picture of this stored shape, which the core has loaded, fits."""
        if self._must_be_grey and shape[2] > 2:
            raise self._not_grey(picture)
        self._check_proportion(picture, shape[:2], main_size)

    def pixels(self, picture: PendingPicture, main_size: Size, filler: BatchFiller) -> NDArray[Any]:
        """Decodes and checks a picture that the core has not loaded."""
        item, decoding = picture.parsed(), self.view.decoding(filler, picture.record.key, main_size)
        try:
            pixels, transform = item._replace(fields=self._fields).decoded_or_unusable(decoding)
            own = self._fields.picture(item.row)
            if self._must_be_grey and has_colours(own):
                raise self._not_grey(picture)
            if not self._takes_deeper and _is_deeper(own, item):
                raise self._misfit(
                    picture,
                    "has 16 bits, and those of the first records have 8; save them all in one way, "
                    f"or pass {arg('dtype', 'uint16')} or a float type without mean and std",
                )
        except UnusableImage as problem:
            reason = problem.skip.message()
            raise ImageError(f"{item.place()}, extra picture {self.name!r}: {reason}") from None
        self._check_proportion(picture, transform.stored, main_size)
        return pixels

    def align(self, image: NDArray[Any], main: Transform, key: int, filler: BatchFiller) -> None:
        """Moves a loaded picture so that its padding lies where that of the main one does."""
        if main.size != main.canvas and main.canvas != self.view.canvas:
            # Its size on its canvas follows from the main one's, whatever its stored size.
            own = transform_of(filler, main.stored, key, main.stored)
            self.view.roll(image, padding_shift(main, own))

    def _check_proportion(self, picture: PendingPicture, own: Size, main: Size) -> None:
        size, canvas = self.view.size, self.view.canvas
        if size is None or canvas is None or canvas == size:
            return
        if _canvas_of(size, own, main) != canvas:
            height, width = _canvas_of(main, canvas, size)
            raise self._misfit(
                picture,
                f"has {own[1]} x {own[0]} pixels, but in the proportion of the first records it "
                f"would have {width} x {height}; resize it and write again, or leave "
                f"{arg('size')} out",
            )

    def _not_grey(self, picture: PendingPicture) -> ImageError:
        return self._misfit(
            picture,
            "has colours, and those of the first records are grey; save them all in one way, and "
            "write again",
        )

    def _misfit(self, picture: PendingPicture, problem: str) -> ImageError:
        return ImageError(f"{picture.parsed().place()}: its extra picture {self.name!r} {problem}")
