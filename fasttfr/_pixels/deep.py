"""Gives all 16 bits of a picture that has them. Pillow does so only for grey."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .._native import Png, describe_png
from .bare_png import clear_colour
from .formats import is_deep_grey, open_image, sixteen_bit_pixels
from .loading import load_low_bytes, load_whole
from .losses import PPM_HEADER, is_ten_bit_photograph, sample_bits
from .tiff import has_colour_planes, has_unspecified_band, plane_as_grey

if TYPE_CHECKING:
    from PIL.Image import Image

DeepPixels = NDArray[np.uint16]  # [height, width, channels]

WHITE = 0xFFFF
_LUMA = np.array([19595, 38470, 7471], np.uint32)  # ITU-R 601, in 16 bits


def _with_channels(pixels: DeepPixels, channels: int) -> DeepPixels:
    """From RGB or RGBA. Alpha that has to go is blended onto white, as it is for 8 bits."""
    colour, alpha = pixels[..., :3], pixels[..., 3:]
    if alpha.size and channels % 2:
        shade = (WHITE - colour).astype(np.uint32) * alpha
        colour = (WHITE - (shade + WHITE // 2) // WHITE).astype(np.uint16)
    if channels < 3:
        colour = ((colour @ _LUMA + 0x8000) >> 16).astype(np.uint16)[..., None]
    if channels % 2:
        return colour
    return np.dstack([colour, alpha if alpha.size else np.full_like(colour[..., :1], WHITE)])


def _ppm_colours(image: Image, data: bytes) -> DeepPixels | None:
    if not data.startswith(b"P6") or not (header := PPM_HEADER.match(data)):
        return None
    white, shape = int(header[1]), (image.height, image.width, 3)
    samples = np.frombuffer(data, ">u2", int(np.prod(shape)), header.end() + 1).reshape(shape)
    levels = (samples.clip(max=white).astype(np.uint32) * WHITE + white // 2) // white
    return np.asarray(levels, np.uint16)


def _heif_colours(data: bytes) -> DeepPixels | None:
    from pillow_heif import open_heif

    file = open_heif(io.BytesIO(data), convert_hdr_to_8bit=False)
    return np.array(file) if file.mode in ("RGB;16", "RGBA;16") else None


def _plane(image: Image, data: bytes, number: int) -> DeepPixels:
    grey = plane_as_grey(image, data, number)
    plane = open_image(grey)
    load_whole(plane, grey)
    return sixteen_bit_pixels(plane, 1)


def _colours(image: Image, data: bytes) -> DeepPixels | None:
    """RGB or RGBA, of a loaded image that has more than 8 bits."""
    if image.format == "PPM":
        return _ppm_colours(image, data)
    if image.format == "HEIF":
        return None if is_ten_bit_photograph(image, data) else _heif_colours(data)
    if has_colour_planes(image):
        return np.dstack([_plane(image, data, n) for n in range(3 + (image.mode == "RGBA"))])
    # The image has the high bytes, and a second reading gets the low ones.
    if image.format not in ("PNG", "TIFF") or not load_low_bytes(second := open_image(data), data):
        return None
    low, png = np.asarray(second), describe_png(data)
    if png and png.colour_type == 4:  # grey and alpha, each as its high and its low byte
        low = low[..., [1, 1, 1, 3]]
    levels: DeepPixels = np.asarray(image).astype(np.uint16) << 8 | low
    if png and has_deep_clear_colour(png):
        shows = (levels != clear_colour(png)).any(axis=2)
        return np.dstack([levels, shows * np.uint16(WHITE)])
    return levels[..., :3] if image.mode == "RGBX" else levels


def has_deep_clear_colour(png: Png) -> bool:
    return png.colour_type == 2 and png.depth == 16 and bool(png.transparency)


def deep_pixels(image: Image, data: bytes, channels: int) -> DeepPixels | None:
    """Of a loaded image. None if it has 8 bits, or if Pillow gives no more than those."""
    if is_deep_grey(image):
        return sixteen_bit_pixels(image, channels)
    if sample_bits(image, data) <= 8 or (colours := _colours(image, data)) is None:
        return None
    if has_unspecified_band(image):
        colours = colours[..., :3]
    return _with_channels(colours, channels)
