"""Decodes an image of any format, and brings it to a size."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._messages import arg, safe_text
from .._native import Probe, decode_scan, describe_png, probe, scan_is_whole, with_channels
from .._skips import TOO_MANY_PIXELS, UnusableImage
from .deep import deep_pixels, has_deep_clear_colour
from .formats import (
    Size,
    eight_bit_pixels,
    is_lossy,
    open_image,
    orientation_of,
    own_channels,
)
from .jpeg import DamagedScan, decode_jpeg, is_lossless, without_metadata
from .loading import load_whole
from .losses import PAGES, losses_of, refuse_stack
from .png import check_png, decode_png
from .transform import Transform, oriented, turned_back

if TYPE_CHECKING:
    from PIL.Image import Image

TENSORFLOW_LIMIT = 2**29  # it decodes only JPEGs of fewer samples
MAX_PIXELS = TENSORFLOW_LIMIT // 3
RECORD_LIMIT = 2**31  # bytes


@dataclass(frozen=True)
class DecodeOptions:
    """How to decode.

    `channels` of None keeps the image's own, without alpha if `opaque`. Alpha that has to go is
    blended onto white, or without `blends` cut off. `strict` refuses damaged scans. With `deep`,
    a picture of more than 8 bits comes as uint16.
    A picture that `size` would give `size_limit` samples or more is refused before it is made.
    """

    channels: int | None = None
    size: Size | None = None
    fit: str = "stretch"
    upright: bool = False
    strict: bool = False
    max_pixels: int = MAX_PIXELS
    opaque: bool = False
    deep: bool = False
    finds_losses: bool = False
    size_limit: int = RECORD_LIMIT
    blends: bool = True

    def channels_for(self, own: int) -> int:
        channels = self.channels or own
        return channels - (self.opaque and channels in (2, 4))

    def transform(self, stored: Size, orientation: int = 1) -> Transform:
        return Transform.fitting(stored, orientation if self.upright else 1, self.size, self.fit)

    def check_size(self, height: int, width: int) -> None:
        if height * width > self.max_pixels:
            raise UnusableImage(TOO_MANY_PIXELS, width=width, height=height, limit=self.max_pixels)

    def checked_transform(self, stored: Size, orientation: int, channels: int) -> Transform:
        transform = self.transform(stored, orientation)
        height, width = transform.canvas
        # An encoder may yet drop the alpha channel.
        if self.size and height * width * min(channels, 3) >= self.size_limit:
            raise UnusableImage("large_target", width=width, height=height)
        return transform


class Picture(NamedTuple):
    pixels: NDArray[Any]
    orientation: int  # still to be applied
    lossy: bool
    transform: Transform  # from the stored picture to these pixels
    losses: tuple[str, ...]  # what the file holds beyond them, if the options ask


def _pixels_of(image: Image, data: bytes, channels: int, deep: bool, blends: bool) -> NDArray[Any]:
    if deep and (pixels := deep_pixels(image, data, channels)) is not None:
        return pixels
    png = describe_png(data) if blends or channels == 4 else None
    if png and has_deep_clear_colour(png) and (rgba := deep_pixels(image, data, 4)) is not None:
        return with_channels((rgba >> 8).astype(np.uint8), channels)
    return eight_bit_pixels(image, channels, blends)


def _decode_with_pillow(
    data: bytes, found: Probe, options: DecodeOptions
) -> tuple[NDArray[Any], int, bool, tuple[str, ...]]:
    image = open_image(without_metadata(data) if found.format == "jpeg" else data)
    options.check_size(image.height, image.width)
    try:
        refuse_stack(image, data)
        orientation = found.orientation if found.format else orientation_of(image)
        load_whole(image, data)
        channels = options.channels_for(found.channels if found.sound else own_channels(image))
        # Pillow turns a TIFF as it loads it.
        turn = orientation if image.format == "TIFF" and orientation_of(image) != orientation else 1
        stored = oriented((image.height, image.width), turn)
        if not min(stored):
            raise UnusableImage("no_pixels")
        pixels = _pixels_of(image, data, channels, options.deep, options.blends)
        deep = pixels.dtype == np.uint16
        if found.format == "jpeg":
            lossy = found.sound or not is_lossless(data)
        else:
            lossy = not deep and is_lossy(image, data)
        losses = losses_of(image, data, channels, deep) if options.finds_losses else ()
    except (UnusableImage, MemoryError):
        raise
    except Exception as error:
        raise UnusableImage("undecodable", format=image.format, detail=str(error)) from None
    return turned_back(pixels, turn), orientation, lossy, losses


def _decode_jpeg(
    data: bytes, found: Probe, transform: Transform, options: DecodeOptions
) -> NDArray[Any] | None:
    """By the core, or else by libjpeg. None needs Pillow."""
    channels = options.channels or found.channels
    if (pixels := decode_scan(found, transform, channels, options.strict)) is not None:
        return pixels
    try:
        pixels = decode_jpeg(data, found, channels, transform.halvings, options.strict)
    except DamagedScan as damage:
        raise UnusableImage("damaged_scan", detail=str(damage)) from None
    return None if pixels is None else transform.pixels(pixels, transform.halvings)


def _decode_png(data: bytes, found: Probe, options: DecodeOptions) -> Picture | None:
    """None needs Pillow."""
    png, channels = describe_png(data), options.channels_for(found.channels)
    assert png is not None
    transform = options.checked_transform((png.height, png.width), found.orientation, channels)
    cuts_alpha = not options.blends and found.channels in (2, 4) and channels in (1, 3)
    if not png.is_usual or cuts_alpha or (pixels := decode_png(png, channels)) is None:
        if options.strict:
            check_png(png)
        return None
    orientation = 1 if options.upright else found.orientation
    losses = (PAGES,) * (options.finds_losses and png.animated)
    return Picture(transform.pixels(pixels), orientation, False, transform, losses)


def decode(data: bytes, options: DecodeOptions, found: Probe | None = None) -> Picture:
    found = found or probe(data)
    if found.damaged:
        raise UnusableImage("structure", finding=found.reason)
    options.check_size(found.height, found.width)
    if found.sound and found.format == "png" and (picture := _decode_png(data, found, options)):
        return picture
    pixels, orientation, lossy = None, found.orientation, True
    losses: tuple[str, ...] = ()
    if found.sound and found.format == "jpeg":
        channels = options.channels or found.channels
        transform = options.checked_transform((found.height, found.width), orientation, channels)
        pixels = _decode_jpeg(data, found, transform, options)
    if pixels is None:
        try:
            pixels, orientation, lossy, losses = _decode_with_pillow(data, found, options)
        except UnusableImage:
            if found.format and not found.sound:
                raise UnusableImage("structure", finding=found.reason) from None
            raise
        height, width, channels = pixels.shape
        transform = options.checked_transform((height, width), orientation, channels)
        pixels = transform.pixels(pixels)
    return Picture(pixels, 1 if options.upright else orientation, lossy, transform, losses)


def check(data: bytes, options: DecodeOptions, found: Probe) -> None:
    """Raises what a strict decode or libpng would, but makes no pixels if it can help it."""
    if scan_is_whole(found):
        options.check_size(found.height, found.width)
    elif found.sound and (png := describe_png(data)):
        options.check_size(found.height, found.width)
        check_png(png)
    else:
        decode(
            data, replace(options, size=None, upright=False, strict=True, finds_losses=False), found
        )


def out_of_memory(place: str) -> MemoryError:
    return MemoryError(
        safe_text(
            f"{place}: there is not enough memory to decode or resize this picture; ask for a "
            f"smaller size, use fewer {arg('workers')}, or allow the process more memory"
        )
    )
