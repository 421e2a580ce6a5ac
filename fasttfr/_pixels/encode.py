"""Encodes pixels as JPEG or PNG, without the GIL."""

from __future__ import annotations

import os
import struct
import tempfile
import zlib
from collections.abc import Callable
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .._storage.compression import zlib_stream
from .bare_png import SIGNATURE, png_chunk
from .formats import ORIENTATION_TAG, Pixels, as_image, simplejpeg

_FULL_CHROMA_FROM = 90  # at such qualities, halving the colour would be the larger loss
_PNG_LEVEL = 4
_PNG_COLOUR_TYPES, _PNG_FILTER_UP = {1: 0, 2: 4, 3: 2, 4: 6}, 2


def _exif(orientation: int) -> bytes:
    from PIL import Image

    exif = Image.Exif()
    exif[ORIENTATION_TAG] = orientation
    return exif.tobytes()


def _scratch_file() -> IO[bytes]:
    """Pillow drops the GIL only when it encodes to a real descriptor."""
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("fasttfr"), "w+b")
    return tempfile.TemporaryFile()


def _saved_by_pillow(pixels: Pixels, format: str, **options: Any) -> bytes:
    with _scratch_file() as file:
        as_image(pixels).save(file, format, **options)
        file.seek(0)
        return file.read()


def _plain_jpeg(pixels: Pixels, quality: int) -> bytes:
    """The two encoders give the same bytes only past quality 95, where their DCT is the same."""
    is_grey = pixels.shape[2] == 1
    halves_chroma = quality < _FULL_CHROMA_FROM and not is_grey
    if (library := simplejpeg()) is None:
        sampling = "4:2:0" if halves_chroma else "4:4:4"
        return _saved_by_pillow(pixels, "JPEG", quality=quality, subsampling=sampling)
    colours, sampling = ("GRAY", "Gray") if is_grey else ("RGB", "420" if halves_chroma else "444")
    data: bytes = library.encode_jpeg(
        np.ascontiguousarray(pixels), quality, colours, sampling, fastdct=False
    )
    return data


def encode_jpeg(pixels: Pixels, quality: int, orientation: int = 1) -> bytes:
    data = _plain_jpeg(pixels, quality)
    if orientation == 1:
        return data
    exif, after_jfif = _exif(orientation), 4 + int.from_bytes(data[4:6], "big")
    segment = b"\xff\xe1" + (len(exif) + 2).to_bytes(2, "big") + exif
    return data[:after_jfif] + segment + data[after_jfif:]


def _plain_png(pixels: NDArray[Any], exif: bytes, compress: Callable[[Any], bytes]) -> bytes:
    """Each row is stored as its difference from the one above."""
    height, width, channels = pixels.shape
    samples = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">"))
    rows = samples.reshape(height, -1).view(np.uint8)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[:, 1:] = _PNG_FILTER_UP, rows
    filtered[1:, 1:] -= rows[:-1]
    depth = 8 * pixels.itemsize
    chunks = {
        b"IHDR": struct.pack(">IIBB3x", width, height, depth, _PNG_COLOUR_TYPES[channels]),
        **({b"eXIf": exif.removeprefix(b"Exif\0\0")} if exif else {}),
        b"IDAT": compress(filtered.data),
        b"IEND": b"",
    }
    return b"".join([SIGNATURE, *map(png_chunk, chunks, chunks.values())])


def encode_mask(indexes: NDArray[np.uint8]) -> bytes:
    """As 8-bit grey PNG. Its rows mostly repeat, so a search for better filters would not pay."""
    return _plain_png(indexes[..., None], b"", zlib_stream)


def encode_png(pixels: NDArray[Any], orientation: int = 1, quick: bool = False) -> bytes:
    """Of uint8 or uint16. `quick` is for a file that will only be decoded again."""
    exif = b"" if orientation == 1 else _exif(orientation)
    if pixels.dtype == np.uint16:
        # Pillow writes this depth only for one channel.
        return _plain_png(pixels, exif, partial(zlib.compress, level=_PNG_LEVEL))
    return _saved_by_pillow(pixels, "PNG", compress_level=0 if quick else _PNG_LEVEL, exif=exif)
