"""The options that decide what a batch shows of each picture, and in which numbers."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._messages import arg
from .._native import BatchFiller
from .._options import bad_argument, checked_int, choice, flag, height_and_width
from .._pixels.decode import MAX_PIXELS, DecodeOptions
from .._pixels.deep import WHITE
from .._pixels.formats import Size
from .._pixels.transform import Crop, Transform

_USUAL_AREAS = [0.08, 1.0]


def _floats(value: Any) -> list[float]:
    """Returns the value as a list of finite numbers, or an empty list if it is anything else."""
    try:
        values = np.asarray(value, np.float64).reshape(-1)
    except (TypeError, ValueError):
        return []
    return list(values.tolist()) if np.isfinite(values).all() else []


def _per_channel(name: str, value: Any, channels: int | None) -> NDArray[np.float64]:
    values = _floats(value)
    if len(values) not in (1, channels) or (name == "std" and min(values) <= 0):
        number = "positive number" if name == "std" else "number"
        rule = f"one {number}, or one for each of the {arg('channels')}"
        raise ValueError(bad_argument(name, rule, value))
    return np.resize(values, (4, 1))


def _ends(
    kind: np.dtype[Any], value_range: Any, mean: Any, std: Any, channels: int | None
) -> NDArray[np.float64]:
    """Returns what black and white become in each channel, in the shape [4, 2]."""
    ends = _floats(value_range)
    if kind not in (np.uint8, np.uint16) and kind.kind != "f":
        raise ValueError(f"dtype must be uint8, uint16 or a float type, got {kind}")
    if len(ends) != 2 or not 0 < ends[1] - ends[0] < math.inf:
        raise ValueError(f"value_range must be (low, high), such as (-1, 1); got {value_range!r}")
    if kind.kind != "f":
        levels = [0, np.iinfo(kind).max]
        if ends not in ([0, 1], levels):
            raise ValueError("value_range applies to floats; pass dtype='float32' too")
        if mean is not None or std is not None:
            raise ValueError("mean and std apply to floats; pass dtype='float32' too")
        return np.array([levels] * 4, np.float64)
    means = _per_channel("mean", 0 if mean is None else mean, channels)
    if mean is not None and not ends[0] <= means.min() <= means.max() <= ends[1]:
        raise ValueError(
            f"mean={mean!r} lies outside value_range={value_range!r}, which is applied first; for "
            "a mean of levels, pass value_range=(0, 255)"
        )
    return np.asarray((ends - means) / _per_channel("std", 1 if std is None else std, channels))


def _areas(random_crop: Any) -> list[float] | None:
    if isinstance(random_crop, bool | np.bool_):
        return _USUAL_AREAS if random_crop else None
    areas = _floats(random_crop)
    if len(areas) != 2 or not 0 < areas[0] <= areas[1] <= 1:
        rule = "True, False, or the least and the most share of the area, such as (0.35, 1)"
        raise ValueError(bad_argument("random_crop", rule, random_crop))
    return areas


class View:
    """The checked options for the size, crop, flip, type and value range of a batch's pictures.

    With `strict`, a picture must pass the whole check that write_images makes of a JPEG's scans.
    """

    def __init__(
        self,
        *,
        size: int | tuple[int, int] | None,
        channels: int | None,
        dtype: DTypeLike,
        value_range: Any,
        fit: str | None = None,
        crop_fraction: float | None = None,
        random_crop: Any = False,
        flip: bool = False,
        mean: Any = None,
        std: Any = None,
        channels_first: bool = False,
        max_pixels: int = MAX_PIXELS,
        strict: bool = False,
    ) -> None:
        self.channels = choice("channels", channels, (None, 1, 3, 4))
        self.size = None if size is None else height_and_width("size", size)
        self.canvas, self._strict = self.size, strict  # an extra picture may have another canvas
        self._dtype, self._value_range = np.dtype(dtype), value_range
        self._ends = _ends(self._dtype, value_range, mean, std, self.channels)
        self._fit = choice("fit", fit, (None, "stretch", "crop", "pad"))
        self._fit = self._fit or ("stretch" if crop_fraction is None else "crop")
        fraction: Any = 1 if crop_fraction is None else crop_fraction
        if not (isinstance(fraction, numbers.Real) and 0 < float(fraction) <= 1):
            raise ValueError(bad_argument("crop_fraction", "above 0 and at most 1", fraction))
        self._fraction, self._areas = float(fraction), _areas(random_crop)
        self._flip = flag("flip", flip)
        self._channels_first = flag("channels_first", channels_first)
        self.max_pixels = checked_int("max_pixels", max_pixels)
        if self._areas and self._fraction < 1:
            raise ValueError(
                "random_crop is for training and crop_fraction for evaluation; pass one"
            )
        if self.size is None and (self._areas or self._fraction < 1 or self._fit != "stretch"):
            raise ValueError("fit, crop_fraction and random_crop need a size; pass size too")

    def options(self) -> dict[str, Any]:
        """Returns the options that a loaded state must share, as JSON gives them back."""
        ends = self._ends.astype(self._dtype).astype(float).tolist()
        return {
            "size": self.size and list(self.size),
            "channels": self.channels,
            "fit": self._fit,
            "crop_fraction": self._fraction,
            "random_crop": self._areas or False,
            "flip": self._flip,
            "channels_first": self._channels_first,
            "dtype": self._dtype.name,
            "black and white": None if self._dtype == np.uint8 else ends,
        }

    def beside(self, canvas: Any, channels: int | None, is_deeper: bool) -> View:
        """Returns the view for an extra picture, which has its own `canvas`.

        One with `channels` of its own, or with more bits, is another kind of picture, so the main
        one's mean and std are not applied to it.
        """
        view = copy(self)
        view.canvas, view.channels = canvas, channels or self.channels
        if is_deeper and self._dtype == np.uint8:
            view._dtype, view._value_range = np.dtype(np.uint16), (0, 1)
        if channels or is_deeper:
            view._ends = _ends(view._dtype, view._value_range, None, None, None)
        return view

    def filler(self, seed: int, epoch: int) -> BatchFiller:
        black, white = self._ends.T
        levels = np.linspace(black, white, 256, axis=1).astype(self._dtype)
        return BatchFiller(
            self.size,
            str(self._fit),
            self._fraction,
            self._areas,
            self._flip,
            seed,
            epoch,
            self.channels or 0,
            self.max_pixels,
            None if self._dtype == np.uint8 else levels,
            self._channels_first,
            self.canvas,
            self._strict,
        )

    def decoding(
        self, filler: BatchFiller, record: int, leader: Size | None = None
    ) -> DecodeOptions:
        """Returns the options for decoding, in Python, a picture that the filler cannot load."""
        return _Viewing(
            self.channels,
            self.canvas,
            strict=self._strict,
            max_pixels=self.max_pixels,
            deep=self._dtype != np.uint8,
            moving=partial(transform_of, filler, record=record, leader=leader),
        )

    def put(self, filler: BatchFiller, pixels: NDArray[Any], out: NDArray[Any]) -> None:
        """Writes uint8 or uint16 pixels as the batch holds them."""
        if pixels.dtype == np.uint8:
            return filler.put(pixels, out)
        black, white = self._ends[: pixels.shape[2]].T
        values = pixels * ((white - black) / WHITE) + black
        out[:] = values.transpose(2, 0, 1) if self._channels_first else values

    def roll(self, image: NDArray[Any], shift: tuple[int, int]) -> None:
        """Moves a picture of the batch down and right, within its padding."""
        if any(shift):
            image[:] = np.roll(image, shift, (1, 2) if self._channels_first else (0, 1))


def transform_of(
    filler: BatchFiller, stored: Size, record: int, leader: Size | None = None
) -> Transform:
    """Returns the crop and the flip that the filler draws for the record with this key.

    For an extra picture, `leader` is the stored size of the record's main picture.
    """
    crop, size, canvas, flip = filler.transform(stored, record, leader)
    return Transform(stored, Crop(*crop), size, 1, canvas, flip)


@dataclass(frozen=True, kw_only=True)
class _Viewing(DecodeOptions):
    """Options for decoding whose transform is the loader's, and not one that fits a size."""

    moving: Callable[[Size], Transform]

    def transform(self, stored: Size, orientation: int = 1) -> Transform:
        return self.moving(stored)
