"""Masks: class indexes from pictures, and instances from COCO's polygons and run lengths."""

from __future__ import annotations

import functools
import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._messages import arg
from .arrays import is_pillow_image
from .formats import Size, is_lossy
from .loading import blaming_file, load_whole

if TYPE_CHECKING:
    from PIL.Image import Image

Indexes = NDArray[np.uint8]  # [height, width]
Colour = tuple[int, ...]  # red, green and blue
MaskValues = Mapping[int | Colour, int]  # the class index of each grey level or colour

_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")

VOID = 255

_PNG_DEPTH_AT = 24
# How many times the picture's side a corner may be from the origin. Drawing a polygon takes memory
# for its whole outline.
_FARTHEST = 4
_AS_GREY = "save the class indexes as a grey or palette PNG"


class BadMask(Exception):
    """Says what is wrong with a mask. The caller adds which mask it is."""


@functools.cache
def voc_colours() -> NDArray[np.uint8]:
    """An index's bits go to red, green and blue in turn, from their highest bits down."""
    bits = np.arange(256)[:, None] >> np.arange(9) & 1
    colours: NDArray[np.uint8] = (
        (bits.reshape(256, 3, 3) << [[7], [6], [5]]).sum(axis=1).astype(np.uint8)
    )
    return colours


def checked_indexes(values: NDArray[Any]) -> Indexes:
    values = values[..., 0] if values.shape[2:] == (1,) else values
    if values.ndim != 2 or not values.size or values.dtype.kind not in "biuf":
        raise BadMask(
            f"it is {values.dtype} of shape {values.shape}; give class indexes as [height, width]"
        )
    if values.dtype == np.uint8:
        return values
    indexes: Indexes = np.nan_to_num(values).clip(0, VOID).astype(np.uint8)
    if not np.array_equal(indexes, values):
        value = values[indexes != values][0].item()
        raise BadMask(
            f"it holds {value}, but class indexes are whole, from 0 to 255; renumber them"
        )
    return indexes


def storable_mask(value: Any, place: str) -> bytes | Indexes:
    """Gives a Pillow image or an array as a PNG or 8-bit pixels, with its values as they are."""
    if is_pillow_image(value) and value.mode in _PNG_MODES:
        value.save(file := io.BytesIO(), "PNG", compress_level=1, exif=b"")
        return file.getvalue()
    values = np.asarray(value)
    if values.dtype == np.uint8 and values.shape[2:] == (3,):
        return values
    try:
        return checked_indexes(values)
    except BadMask as problem:
        raise DatasetError(f"the mask of {place}: {problem}") from None


@functools.cache
def voc_indexes() -> dict[Colour, int]:
    return {tuple(colour): index for index, colour in enumerate(voc_colours().tolist())}


class MaskPixels(NamedTuple):
    """A mask as its file has it. Pixel p has the value list(counts)[places[p]].

    A value is a grey level, a colour, or an index into the `palette`.
    """

    places: NDArray[Any]
    counts: dict[int | Colour, int]  # of the pixels with each value
    palette: tuple[Colour, ...] | None = None
    is_one_bit: bool = False

    def summary(self) -> MaskPixels:
        """What helps to infer the values of a whole set. A 1-bit mask's counts do not, since
        its 1 may stand for 1 or for 255 in the others."""
        return self._replace(places=np.zeros(0), counts={} if self.is_one_bit else self.counts)


def _counted(values: NDArray[Any]) -> tuple[NDArray[Any], dict[int, int]]:
    """Each pixel's place among the distinct values, and their counts. It sorts only the runs."""
    flat = values.ravel()
    starts = np.flatnonzero(np.concatenate([[True], flat[1:] != flat[:-1]]))
    lengths = np.diff(starts, append=len(flat))
    distinct, of_runs = np.unique(flat[starts], return_inverse=True)
    places = np.repeat(of_runs.astype(np.min_scalar_type(len(distinct))), lengths)
    counts = np.bincount(of_runs, lengths).astype(np.int64)
    return places.reshape(values.shape), dict(zip(distinct.tolist(), counts.tolist(), strict=True))


def mask_pixels(image: Image, data: bytes) -> MaskPixels:
    """Of an image that was just opened from `data`."""
    if image.format in ("JPEG", "MPO") or is_lossy(image, data):
        raise BadMask(f"it is a lossy {image.format}, whose values are not exact; {_AS_GREY}")
    with blaming_file(image):
        load_whole(image, data)
    values = np.asarray(image)
    if image.mode in ("LA", "PA", "RGBA") and np.ptp(values[..., -1]):
        raise BadMask(f"its alpha channel varies, and is no class; {_AS_GREY}")
    if image.mode in ("RGB", "RGBA"):
        red, green, blue = np.moveaxis(values[..., :3], 2, 0).astype(np.uint32)
        places, counts = _counted(red << 16 | green << 8 | blue)
        return MaskPixels(places, {tuple(n.to_bytes(3, "big")): counts[n] for n in counts})
    values = values[..., 0] if image.mode in ("LA", "PA") else values
    if image.format == "PNG" and image.mode == "L" and data[_PNG_DEPTH_AT] < 8:
        values = values // (VOID // (2 ** data[_PNG_DEPTH_AT] - 1))  # Pillow has scaled them up
    if values.ndim != 2 or values.dtype.kind not in "iu":
        values = checked_indexes(values)
    places, counts = _counted(values)
    palette = None
    if image.mode in ("P", "PA"):
        entries = np.frombuffer(bytes(image.getpalette() or ()).ljust(768, b"\0"), np.uint8)
        palette = tuple(map(tuple, entries.reshape(-1, 3).tolist()))
    return MaskPixels(places, dict(counts.items()), palette, image.mode == "1")


def _is_grey(colour: Colour) -> bool:
    return len(set(colour)) == 1


def _giving_values() -> str:
    return f"pass {arg('mask_values')}, a mapping from each colour or level to its class index"


@dataclass(frozen=True)
class MaskReading:
    """What the values of a set's masks mean. Without `values`, grey levels are class indexes."""

    values: MaskValues | None = None
    is_inferred: bool = False  # The values come from other masks, and not from the user.
    is_voc: bool = False  # Colours are Pascal VOC's. Otherwise they must be grey.
    palette: Mapping[int, Colour] | None = None  # with which every mask's own must agree
    has_few_entries: bool = False  # The palette has only those that are used.

    def _given_index(self, value: int | Colour, pixels: MaskPixels) -> int:
        assert self.values is not None
        keys = [value]
        if isinstance(value, tuple):
            keys += [value[0]] * _is_grey(value)
        elif pixels.palette is None:
            keys += [(value,) * 3] + [VOID, (VOID,) * 3] * (pixels.is_one_bit and value == 1)
        else:
            colour = pixels.palette[value]
            if any(isinstance(key, tuple) for key in self.values):
                keys = [colour] + [colour[0]] * _is_grey(colour)
            elif all(map(_is_grey, pixels.palette)):
                keys = [colour[0], value]
        for key in keys:
            if key in self.values:
                return self.values[key]
        if self.is_inferred:
            raise BadMask(f"it holds {keys[0]}, but others hold only 0 and 255; {_giving_values()}")
        raise BadMask(
            f"it holds {keys[0]}, which has no class; add it to {arg('mask_values')} or the legend"
        )

    def _check_entry(self, index: int, colour: Colour) -> None:
        known = self.palette or {}
        is_taken = self.has_few_entries and list(known.values()).count(colour) > 1
        if known.get(index, colour) != colour or is_taken:
            raise BadMask(
                f"its palette has {colour} at index {index}, and those of other masks disagree; "
                f"pass {arg('mask_values')}, a mapping to class indexes from the colours, or from "
                "the palettes' indexes if those are right"
            )

    def _index(self, value: int | Colour, pixels: MaskPixels) -> int:
        if self.values is not None:
            return self._given_index(value, pixels)
        if isinstance(value, tuple):
            if self.is_voc and value in voc_indexes():
                return voc_indexes()[value]
            if not self.is_voc and _is_grey(value):
                return value[0]
            known = "one of Pascal VOC's" if self.is_voc else "grey, as those of other masks are"
            raise BadMask(f"its colour {value} is not {known}; {_giving_values()}")
        if pixels.palette is not None:
            self._check_entry(value, pixels.palette[value])
        if not 0 <= value <= VOID:
            raise BadMask(f"it holds {value}, but class indexes end at 255; {_giving_values()}")
        return value

    def indexes(self, pixels: MaskPixels) -> Indexes:
        table = np.array([self._index(value, pixels) for value in pixels.counts], np.uint8)
        return table.take(pixels.places)


def decode_mask(image: Image, data: bytes) -> tuple[Indexes, MaskPixels]:
    """For a mask in a record, which has no set to go by. Colours are Pascal VOC's, unless all are
    grey and some are not in VOC's palette."""
    pixels = mask_pixels(image, data)
    colours = [value for value in pixels.counts if isinstance(value, tuple)]
    is_voc = all(map(voc_indexes().__contains__, colours)) or not all(map(_is_grey, colours))
    return MaskReading(is_voc=is_voc).indexes(pixels), pixels


def _run_lengths(text: bytes) -> NDArray[np.int64]:
    """Decodes COCO's compressed RLE. A character holds five bits of a signed number, lowest first,
    and 0x20 if more follow. From the fourth on, a number is added to the run two before it."""
    groups = np.frombuffer(text, np.uint8).astype(np.int64) - ord("0")
    ends = np.flatnonzero(groups & 0x20 == 0)
    lengths = np.diff(ends, prepend=-1)
    if not len(ends) or lengths.sum() != len(text) or lengths.max() > 8 or (groups >> 6).any():
        raise ValueError
    starts = ends - lengths + 1
    shifts = 5 * (np.arange(len(groups)) - np.repeat(starts, lengths))
    runs: NDArray[np.int64] = np.add.reduceat((groups & 0x1F) << shifts, starts)
    runs -= (groups[ends] >> 4 & 1) << 5 * lengths
    runs[1::2], runs[2::2] = np.cumsum(runs[1::2]), np.cumsum(runs[2::2])
    return runs


def _of_runs(counts: Any, size: Size) -> Indexes:
    """Decodes RLE without pycocotools, which does not check that the runs fit the size."""
    text = counts.encode() if isinstance(counts, str) else counts
    runs = _run_lengths(text) if isinstance(text, bytes) else np.array(text, np.int64)
    if runs.ndim != 1 or runs.min() < 0 or runs.sum(dtype=float) != size[0] * size[1]:
        raise BadMask(f"its runs do not add up to {size[1]} x {size[0]} pixels")
    values = (np.arange(len(runs)) % 2).astype(np.uint8)
    return np.repeat(values, runs).reshape(size[::-1]).T


def _of_polygons(polygons: list[Any], size: Size, in_pixels: bool) -> Indexes:
    from pycocotools import mask

    sides = np.array(size[::-1])
    corners = [np.array(each, np.float64).reshape(-1, 2) for each in polygons]
    corners = [each if in_pixels else each * sides for each in corners if len(each) > 2]
    if not all((np.abs(each) <= _FARTHEST * sides).all() for each in corners):
        raise BadMask("its polygon reaches far outside the picture")
    if not corners:
        return np.zeros(size, np.uint8)
    united = mask.merge(mask.frPyObjects([each.ravel().tolist() for each in corners], *size))
    return _of_runs(united["counts"], size)


def instance_mask(outline: Any, size: Size, in_pixels: bool) -> Indexes:
    """0 and 1, from COCO's `segmentation`."""
    try:
        if isinstance(outline, list):
            flat = not isinstance(outline[0], list)
            return _of_polygons([outline] if flat else outline, size, in_pixels)
        if tuple(outline["size"]) != size:
            raise BadMask(
                f"its RLE has the size {outline['size']!r}, but the picture's is {list(size)}"
            )
        return _of_runs(outline["counts"], size)
    except (KeyError, TypeError, ValueError, OverflowError):
        raise BadMask("its segmentation is neither polygons nor RLE") from None
