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
from .jpeg import check_scans, decode_jpeg, is_lossless, without_metadata
from .loading import blaming_file, load_whole
from .losses import BANDS, DEPTH, PAGES, losses_of, refuse_stack, sample_bits
from .png import check_png, decode_png
from .tiff import has_unspecified_band, with_band_as_alpha
from .transform import Transform, turned_back

if TYPE_CHECKING:
    from PIL.Image import Image

TENSORFLOW_LIMIT = 2**29  # TensorFlow decodes only JPEGs of fewer samples
MAX_PIXELS = TENSORFLOW_LIMIT // 3
RECORD_LIMIT = 2**31  # bytes


@dataclass(frozen=True)
class DecodeOptions:
    """How to decode.

    `channels` of None keeps the image's own, without alpha if `opaque`. Alpha that has to go is
    blended onto white, or without `blends` cut off. `strict` refuses damaged scans. With `deep`,
    a picture of more than 8 bits comes as uint16. `finds_losses` lists what the pixels lack of
    their file, and refuses a loss of depth or bands that the other options do not ask for.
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
    lossy: bool  # whether the file was
    transform: Transform  # from the stored picture to these pixels
    losses: tuple[str, ...]  # codes of losses.py, if the options have `finds_losses`


def _pixels_of(image: Image, data: bytes, channels: int, deep: bool, blends: bool) -> NDArray[Any]:
    if deep and (pixels := deep_pixels(image, data, channels)) is not None:
        return pixels
    png = describe_png(data) if blends or channels == 4 else None
    if png and has_deep_clear_colour(png) and (rgba := deep_pixels(image, data, 4)) is not None:
        return with_channels((rgba >> 8).astype(np.uint8), channels)
    return eight_bit_pixels(image, channels, blends)


def _chosen_losses(
    image: Image, data: bytes, deep: bool, options: DecodeOptions
) -> tuple[str, ...]:
    """Refuses a picture that would lose levels or a band, unless the options ask for that."""
    losses = losses_of(image, data, 16 if deep else 8)
    if DEPTH in losses and options.deep:
        raise UnusableImage("deep", bits=sample_bits(image, data), format=image.format)
    if BANDS in losses and not (options.channels or options.opaque):
        raise UnusableImage("unnamed_alpha" if has_unspecified_band(image) else "unnamed_band")
    return losses


def _decode_with_pillow(data: bytes, found: Probe, options: DecodeOptions) -> Picture:
    image = open_image(without_metadata(data) if found.format == "jpeg" else data)
    options.check_size(image.height, image.width)
    with blaming_file(image):
        refuse_stack(image, data)
        if options.channels == 4 and has_unspecified_band(image):
            image = open_image(data := with_band_as_alpha(data))
        orientation = found.orientation if found.format else orientation_of(image)
        load_whole(image, data)
        if not min(image.size):
            raise UnusableImage("no_pixels")
        channels = options.channels_for(found.channels if found.sound else own_channels(image))
        pixels = _pixels_of(image, data, channels, options.deep, options.blends)
        deep = pixels.dtype == np.uint16
        if found.format == "jpeg":
            lossy = not is_lossless(data)
        else:
            lossy = not deep and is_lossy(image, data)
        losses = _chosen_losses(image, data, deep, options) if options.finds_losses else ()
        if image.format == "TIFF" and orientation_of(image) != orientation:
            pixels = turned_back(pixels, orientation)  # Pillow has turned it while loading
    transform = options.checked_transform(pixels.shape[:2], orientation, pixels.shape[2])
    return Picture(transform.pixels(pixels), orientation, lossy, transform, losses)


def _decode_jpeg(data: bytes, found: Probe, options: DecodeOptions) -> Picture:
    """By the core, or else by libjpeg."""
    channels = options.channels or found.channels
    transform = options.checked_transform((found.height, found.width), found.orientation, channels)
    if (pixels := decode_scan(found, transform, channels, options.strict)) is None:
        if options.strict:
            check_scans(data, found)
        halvings = 0 if found.cmyk else transform.halvings
        pixels = transform.pixels(decode_jpeg(data, found, channels, halvings), halvings)
    return Picture(pixels, found.orientation, True, transform, ())


def _decode_png(data: bytes, found: Probe, options: DecodeOptions) -> Picture | None:
    """By the core. None for an unusual kind or an odd stream, which Pillow then gets."""
    png, channels = describe_png(data), options.channels_for(found.channels)
    assert png is not None
    transform = options.checked_transform((png.height, png.width), found.orientation, channels)
    cuts_alpha = not options.blends and found.channels in (2, 4) and channels in (1, 3)
    if not png.is_usual or cuts_alpha or (pixels := decode_png(png, channels)) is None:
        if options.strict:
            check_png(png)
        return None
    losses = (PAGES,) * (options.finds_losses and png.animated)
    return Picture(transform.pixels(pixels), found.orientation, False, transform, losses)


def decode(data: bytes, options: DecodeOptions, found: Probe | None = None) -> Picture:
    found = found or probe(data)
    if found.damaged:
        raise UnusableImage("structure", finding=found.reason)
    options.check_size(found.height, found.width)
    picture = None
    if found.sound:
        picture = (_decode_jpeg if found.format == "jpeg" else _decode_png)(data, found, options)
    try:
        picture = picture or _decode_with_pillow(data, found, options)
    except UnusableImage:
        if found.format and not found.sound:
            raise UnusableImage("structure", finding=found.reason) from None
        raise
    return picture._replace(orientation=1) if options.upright else picture


def check(data: bytes, options: DecodeOptions, found: Probe) -> None:
    """Raises for a damaged picture. Most JPEGs and all PNGs are checked without making pixels."""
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
