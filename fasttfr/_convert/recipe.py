"""What happens to each picture: which keep their bytes, and how the others are converted."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._messages import arg, arg_value
from .._native import Probe, with_channels
from .._options import refuse
from .._pixels.decode import RECORD_LIMIT, TENSORFLOW_LIMIT, DecodeOptions, Picture, check, decode
from .._pixels.encode import encode_jpeg, encode_png
from .._pixels.formats import Pixels, Size
from .._skips import UnusableImage

DEFAULT_QUALITY = 95
_SMALL_PICTURE = 1 << 20  # pixels, of which any number of workers may hold one
_LARGEST_SIDE = {"jpeg": 65500, "png": 1_000_000}


class NativeRecipe(NamedTuple):
    """Mirrors ftr_recipe."""

    jpeg: bool
    png: bool
    cmyk: bool
    rotated: bool
    channels: int
    max_pixels: int
    max_file_size: int
    small_pixels: int
    size: Size | None
    fit: str
    raw: bool
    checks: bool


Encoded = tuple[bytes | memoryview, Probe]


def _too_large(height: int, width: int) -> UnusableImage:
    return UnusableImage("past_tensorflow", width=width, height=height)


@dataclass(frozen=True)
class Recipe:
    """Decides for each picture whether its bytes are kept, and converts it if they are not."""

    decoding: DecodeOptions
    encoding: str
    quality: int
    check: str
    max_file_size: int
    keeps_cmyk: bool

    @classmethod
    def of(
        cls,
        *,
        encoding: str,
        resize: Size | None,
        fit: str,
        orientation: str,
        channels: int | None,
        quality: int,
        check: str,
        max_pixels: int,
        max_file_size: int,
        preset: str | None,
    ) -> Recipe:
        """Makes the recipe from options that have each been checked, and checks their
        combination."""
        if resize is None and fit != "stretch":
            refuse(f"{arg('fit', fit)} needs a size; pass {arg('resize')} too")
        if resize is not None and resize[0] != resize[1] and fit in ("shorter", "longer"):
            refuse(f"{arg('fit', fit)} keeps the aspect, so {arg('resize')} must be one integer")
        if preset == "imagenet":
            if encoding not in ("original", "jpeg") or channels not in (None, 3):
                refuse(
                    f"{arg('preset', 'imagenet')} stores 3-channel JPEG; drop {arg('encoding')} "
                    f"and {arg('channels')}"
                )
            encoding = "jpeg"
        if preset == "tfds" and encoding == "raw":
            refuse(
                f"{arg('preset', 'tfds')} stores JPEG or PNG, so {arg('encoding')} cannot be "
                f"{arg_value('raw')}"
            )
        if channels == 4 and encoding == "jpeg":
            refuse(
                f"JPEG has no alpha channel; for {arg('channels', 4)} use {arg('encoding', 'png')} "
                f"or {arg_value('raw')}"
            )
        decoding = DecodeOptions(
            3 if channels is None and encoding == "raw" else channels,
            resize,
            fit,
            orientation == "upright",
            strict=True,  # a damaged scan that was encoded anew could never be found again
            max_pixels=max_pixels,
            opaque=encoding == "jpeg",
            deep=encoding in ("original", "png"),
            finds_losses=True,
            size_limit=RECORD_LIMIT if encoding == "raw" else TENSORFLOW_LIMIT,
        )
        return cls(decoding, encoding, quality, check, max_file_size, preset != "imagenet")

    @property
    def keeps_most(self) -> bool:
        """Whether an ordinary JPEG goes from disk to record as it is."""
        return self.native.jpeg and not self.decoding.size and self.decoding.channels in (None, 3)

    @property
    def native(self) -> NativeRecipe:
        return NativeRecipe(
            jpeg=self.encoding in ("original", "jpeg"),
            png=self.encoding in ("original", "png"),
            cmyk=self.keeps_cmyk,
            rotated=not self.decoding.upright,
            channels=self.decoding.channels or 0,
            max_pixels=self.decoding.max_pixels,
            max_file_size=self.max_file_size,
            small_pixels=_SMALL_PICTURE,
            size=self.decoding.size,
            fit=self.decoding.fit,
            raw=self.encoding == "raw",
            checks=self.check == "decode",
        )

    def is_small(self, found: Probe) -> bool:
        """Whether a picture is small before and after resizing. Only JPEG and PNG tell in time."""
        target = math.prod(self.decoding.size or ())
        return 0 < found.height * found.width <= _SMALL_PICTURE and target <= _SMALL_PICTURE

    def check_kept(self, data: bytes, found: Probe) -> None:
        if self.check == "decode":
            check(data, self.decoding, found)

    def decode(self, data: bytes, found: Probe) -> Picture:
        if found.format and not found.damaged and self.encoding != "raw" and not self.decoding.size:
            self.decoding.check_size(found.height, found.width)
            channels = self.decoding.channels or min(found.channels, 3)
            if found.height * found.width * channels >= TENSORFLOW_LIMIT:
                raise _too_large(found.height, found.width)  # before gigabytes are decoded
        if found.keyed and not self.decoding.channels:  # the clear colour becomes alpha
            return decode(data, replace(self.decoding, channels=found.channels + 1), found)
        return decode(data, self.decoding, found)

    def encode(self, pixels: Pixels, orientation: int, lossy: bool) -> Encoded:
        """Encodes pixels whose `orientation` is still to be applied. `lossy` is of their source."""
        encoding = self.encoding
        alpha = pixels.shape[2] in (2, 4)
        if encoding == "original":
            opaque = not alpha or (self.decoding.channels is None and pixels[..., -1].min() == 255)
            encoding = "jpeg" if lossy and opaque else "png"
        if encoding == "jpeg" and alpha:
            pixels = with_channels(pixels, pixels.shape[2] - 1)
        height, width, channels = pixels.shape
        encoded: bytes | memoryview
        if encoding == "raw":
            encoded = np.ascontiguousarray(pixels).reshape(-1).data
        elif max(height, width) > _LARGEST_SIDE[encoding] or pixels.size >= TENSORFLOW_LIMIT:
            raise _too_large(height, width)
        elif encoding == "jpeg":
            encoded = encode_jpeg(pixels, self.quality, orientation)
        else:
            encoded = encode_png(pixels, orientation)
        return encoded, Probe(encoding, height, width, channels, orientation)
