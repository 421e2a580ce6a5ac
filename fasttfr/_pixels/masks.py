"""Masks: class indexes from pictures, and instances from COCO's polygons and run lengths."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._skips import UnusableImage
from .formats import Size, is_lossy
from .loading import load_whole

if TYPE_CHECKING:
    from PIL.Image import Image

Indexes = NDArray[np.uint8]  # [height, width]

VOID = 255
# What may be wrong with a mask. Manifests store these words.
BINARY, GREY_AS_VOC = "binary_mask", "grey_as_voc"

_PNG_DEPTH_AT = 24
_FARTHEST = 4  # sides of the picture; rasterising takes memory for a polygon's whole length
_AS_GREY = "save the class indexes as a grey or palette PNG"


class BadMask(Exception):
    """Carries a message to whoever knows which mask it is."""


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


def _by_colour(pixels: NDArray[np.uint8]) -> tuple[Indexes, bool]:
    """Also says whether the colours are VOC's, and yet all grey."""
    red, green, blue = np.moveaxis(pixels, 2, 0)
    is_grey = np.array_equal(red, green) and np.array_equal(red, blue)
    table = np.zeros(512, np.uint8)  # by the three high bits of each channel
    known = voc_colours().astype(np.uint16) >> 5
    table[known[:, 0] << 6 | known[:, 1] << 3 | known[:, 2]] = np.arange(256)
    indexes = table[(red >> 5).astype(np.uint16) << 6 | green >> 5 << 3 | blue >> 5]
    strange = (voc_colours()[indexes] != pixels).any(axis=2)
    if not strange.any():
        return indexes, is_grey and bool(red.any())
    if is_grey:
        return red, False
    raise BadMask(
        f"its colour {tuple(pixels[strange][0].tolist())} is not one of Pascal VOC's, so it has no "
        f"index; {_AS_GREY}"
    )


def indexes_of(image: Image) -> tuple[Indexes, bool]:
    """Also says whether they were grey levels that could be indexes themselves."""
    if image.mode in ("LA", "PA", "RGBA"):
        if np.ptp(np.asarray(image)[..., -1]):
            raise BadMask(f"its alpha channel varies, and is no class; {_AS_GREY}")
        if image.mode != "RGBA":
            return np.asarray(image)[..., 0], False
    if image.mode in ("RGB", "RGBA"):
        return _by_colour(np.asarray(image)[..., :3])
    return checked_indexes(np.asarray(image)), False


def decode_mask(image: Image, data: bytes) -> tuple[Indexes, list[str]]:
    """Of an image that was just opened from `data`. Also gives what may be wrong with it."""
    if image.format in ("JPEG", "MPO") or is_lossy(image, data):
        raise BadMask(f"it is a lossy {image.format}, whose values are not exact; {_AS_GREY}")
    try:
        load_whole(image, data)
    except MemoryError:
        raise
    except Exception as error:
        raise UnusableImage("undecodable", format=image.format, detail=str(error)) from None
    indexes, grey_as_voc = indexes_of(image)
    if image.format == "PNG" and image.mode == "L" and data[_PNG_DEPTH_AT] < 8:
        indexes = indexes // (VOID // (2 ** data[_PNG_DEPTH_AT] - 1))  # Pillow has scaled them up
    is_binary = indexes.max() == VOID and not ((indexes != 0) & (indexes != VOID)).any()
    return indexes, [BINARY] * bool(is_binary) + [GREY_AS_VOC] * grey_as_voc


def _run_lengths(text: bytes) -> NDArray[np.int64]:
    """Five bits a character, lowest first. From the fourth, a number adds to the last but one."""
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
    """pycocotools trusts the runs to fit the size, so it is not given a file's own."""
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
