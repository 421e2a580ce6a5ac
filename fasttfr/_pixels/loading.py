"""Loads a Pillow image whole or fails, whatever ImageFile.LOAD_TRUNCATED_IMAGES says.

That switch belongs to the program, whose other threads may rely on it, so it is never set here.
With it, Pillow ignores a decoder that fails or runs out of data. So each decoder gets a wrapper
that raises by itself. Pillow has no public way to reach its decoders, so pyproject.toml allows
only the versions that this was tested with.
"""

from __future__ import annotations

import io
import re
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from .._skips import UnusableImage
from .tiff import BITS, tags_of

if TYPE_CHECKING:
    from PIL.Image import Image

_TRUNCATED = "image file is truncated"
_DEEP_LAYOUT = re.compile(r"(RGB[AX]?);16([BLN])")


@contextmanager
def blaming_file(image: Image) -> Iterator[None]:
    """Pillow's plugins raise errors of any type for a bad file."""
    try:
        yield
    except (UnusableImage, MemoryError):
        raise
    except Exception as error:
        if "unknown raw mode" in str(error):  # The file is sound, but Pillow lacks its layout.
            raise UnusableImage("bad_header", format=image.format, detail=f" ({error})") from None
        raise UnusableImage("undecodable", format=image.format, detail=str(error)) from None


class _CheckedDecoder:
    def __init__(self, name: str, mode: str, *arguments: Any) -> None:
        from PIL import Image

        self._decoder: Any = Image._getdecoder(mode, name, arguments)
        self._wants_data = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._decoder, name)

    def setimage(self, *arguments: Any) -> None:
        self._decoder.setimage(*arguments)
        self._wants_data = True

    def decode(self, data: bytes) -> tuple[int, int]:
        from PIL import ImageFile

        self._wants_data = False
        used, status = self._decoder.decode(data)
        self._wants_data = used >= 0 and not self._decoder.pulls_fd
        if status < 0 and not self._wants_data:
            raise OSError(ImageFile.ERRORS.get(status, f"decoder error {status}"))
        return used, status

    def cleanup(self) -> None:
        self._decoder.cleanup()
        if self._wants_data:
            raise OSError(_TRUNCATED)


def _like(tile: Any, *fields: Any) -> Any:
    """A tile of the same type: a named tuple, or in older versions of Pillow a plain one."""
    return getattr(tile, "_make", tuple)(fields)


def _checked(tile: Any) -> Any:
    from PIL import Image

    if tile[0] == "libtiff":  # TIFF's own loader ignores the switch
        return tile
    name = f"fasttfr.{tile[0]}"
    if name not in Image.DECODERS:
        factory: Any = partial(_CheckedDecoder, tile[0])
        Image.register_decoder(name, factory)
    return _like(tile, name, *tile[1:])


def _with_plane_depth(tile: Any, tags: Any) -> Any:
    """Pillow takes the separate planes of an uncompressed TIFF for 8-bit ones."""
    name, extents, offset, (layout, *more) = tile
    if name != "raw" or layout not in tuple("RGBACMYK") or tags.get(BITS, (1,))[0] != 16:
        return tile
    layout += ";16L" if tags.prefix == b"II" else ";16B"
    return _like(tile, name, extents, offset, (layout, *more))


def _stated_size(icon_format: str, data: bytes) -> int:
    if icon_format == "ICNS":
        return int.from_bytes(data[4:8], "big")
    entries = data[6 : 6 + 16 * int.from_bytes(data[4:6], "little")]
    return int(max(size + offset for size, offset in struct.iter_unpack("<8xII", entries)))


def load_whole(image: Image, data: bytes) -> None:
    """Loads an image that was just opened from `data`."""
    from PIL import ImageFile

    file: Any = image
    if image.format in ("JPEG", "MPO"):
        # Pillow's own reader makes up a missing end, and gives pieces, between which libjpeg
        # cannot pause arithmetic decoding.
        read = file.fp.read
        file.load_read = lambda _size: read()
    elif image.format == "HEIF" and ImageFile.LOAD_TRUNCATED_IMAGES:
        from pillow_heif import read_heif

        read_heif(io.BytesIO(data))  # raises where the plugin would give black pixels
    elif image.format == "TIFF":
        file.tile = [_with_plane_depth(tile, tags_of(image)) for tile in file.tile]
    # An icon opens the files inside it by itself, so their decoders get no wrapper.
    lenient_icon = image.format in ("ICO", "ICNS") and ImageFile.LOAD_TRUNCATED_IMAGES
    if lenient_icon and len(data) < _stated_size(str(image.format), data):
        raise OSError(_TRUNCATED)
    if getattr(file, "tile", None):
        file.tile = [_checked(tile) for tile in file.tile]
    image.load()


def _with_low_bytes(tile: Any) -> Any:
    """Pillow keeps only the high byte of a sample. Told the wrong byte order, it keeps the low."""
    layout, *more = (tile[3],) if isinstance(tile[3], str) else tile[3]
    if layout == "LA;16B":  # It has no other byte order, so its four bytes are read as RGBA.
        return _like(tile, *tile[:3], ("RGBA", *more))
    if not (match := _DEEP_LAYOUT.fullmatch(layout)):
        return None
    is_big = match[2] == "B" or (match[2] == "N" and sys.byteorder == "big")
    return _like(tile, *tile[:3], (f"{match[1]};16{'L' if is_big else 'B'}", *more))


def load_low_bytes(image: Image, data: bytes) -> bool:
    """Loads the low byte of each 16-bit colour of a PNG or TIFF. False if Pillow cannot."""
    file: Any = image
    file.tile = list(map(_with_low_bytes, file.tile))
    if None in file.tile:
        return False
    load_whole(image, data)
    return True
