"""Opens whatever Pillow reads, as 8-bit pixels or, if it is deep grey, as 16-bit ones."""

from __future__ import annotations

import functools
import io
import struct
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .._native import describe_png, with_channels
from .._skips import NO_DECODER, UnusableImage
from .bare_png import open_png
from .tiff import BITS, PHOTOMETRIC, has_unspecified_band, tags_of

if TYPE_CHECKING:
    from PIL.Image import Image

Pixels = NDArray[np.uint8]  # [height, width, channels]
Size = tuple[int, int]  # height, width

ORIENTATION_TAG = 0x0112
_WHITE_IS_ZERO = 0

# Formats that are never opened. They run an outside program, are only stubs in Pillow, or have no
# signature and would take any junk.
_NEVER = frozenset({"EPS", "WMF", "BUFR", "GRIB", "HDF5", "MPEG", "IM", "IMT", "IPTC", "SPIDER"})
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_HEIC_BRANDS = (b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1")
_BRANDS = {b"ftypavif": "AVIF", b"ftypavis": "AVIF"} | {b"ftyp" + b: "HEIC" for b in _HEIC_BRANDS}
_DECODERS = {  # by the format's usual name: its name in Pillow, and the package to install
    "AVIF": ("AVIF", "'Pillow>=11.3'"),
    "HEIC": ("HEIF", "pillow-heif"),
    "JPEG XL": ("JXL", "pillow-jxl-plugin"),
}
UNUSUAL_JPEG = "checking a JPEG with arithmetic coding or irregular scans"
_JPEG_XL = (b"\xff\x0a", b"\x00\x00\x00\x0cJXL ")


@functools.cache
def _load_plugins() -> None:
    from PIL import Image

    Image.init()
    with suppress(ImportError):
        from pillow_heif import register_heif_opener

        register_heif_opener()
    with suppress(ImportError):
        import_module("pillow_jxl")


@functools.cache
def simplejpeg() -> ModuleType | None:
    try:
        return import_module("simplejpeg")
    except ModuleNotFoundError:
        return None


def _has_decoder(name: str) -> bool:
    from PIL import Image

    return bool(simplejpeg()) if name == UNUSUAL_JPEG else _DECODERS[name][0] in Image.OPEN


def no_decoder(name: str) -> UnusableImage:
    package = "simplejpeg" if name == UNUSUAL_JPEG else _DECODERS[name][1]
    return UnusableImage(NO_DECODER, format=name, package=package)


def can_be_decoded_now(name: str) -> bool:
    """Whether a format that had no decoder has one by now."""
    if not _has_decoder(name):  # it may have been installed while this process ran
        simplejpeg.cache_clear()
        _load_plugins.cache_clear()
        _load_plugins()
    return _has_decoder(name)


def _why_unread(data: bytes, complaint: UnusableImage | None) -> UnusableImage:
    """`complaint` is that of the first format whose signature matched."""
    name = "JPEG XL" if data.startswith(_JPEG_XL) else _BRANDS.get(data[4:12])
    if name and not _has_decoder(name):
        return no_decoder(name)
    if complaint or name:
        return complaint or UnusableImage("bad_header", format=name, detail="")
    if data[:64].lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"<", b"{")):
        return UnusableImage("text")
    if data.startswith(b"version https://git-lfs"):
        return UnusableImage("lfs_pointer")
    return UnusableImage("unknown_format", start=repr(data[:8]))


def open_image(data: bytes) -> Image:
    """Reads only the header. Image.open would apply Pillow's process-wide pixel limit."""
    from PIL import Image

    if png := describe_png(data):
        return open_png(png)
    _load_plugins()
    problem = None
    for name in Image.ID:
        factory, accepts = Image.OPEN[name]
        try:
            accepted = name not in _NEVER and (accepts is None or accepts(data[:16]) is True)
            if accepted:
                return factory(io.BytesIO(data), "")
        except (MemoryError, ImportError):
            raise
        except Exception as error:
            if accepts is not None and not isinstance(error, IndexError | struct.error):
                problem = problem or UnusableImage("bad_header", format=name, detail=f" ({error})")
    raise _why_unread(data, problem)


def orientation_of(image: Image) -> int:
    try:
        orientation = image.getexif().get(ORIENTATION_TAG, 1)
    except Exception:  # a mangled tag does not spoil the picture
        return 1
    return int(orientation) if orientation in range(1, 9) else 1


def _webp_is_lossy(data: bytes) -> bool:
    at = 12
    while at + 8 <= len(data) and (kind := data[at : at + 4]) not in (b"VP8 ", b"VP8L"):
        size = int.from_bytes(data[at + 4 : at + 8], "little")
        at += 8 + (16 if kind == b"ANMF" else size + size % 2)  # a frame holds more chunks
    return data[at : at + 4] == b"VP8 "


def is_lossy(image: Image, data: bytes) -> bool:
    if image.format == "WEBP":
        return _webp_is_lossy(data)
    return image.format in ("AVIF", "HEIF") or "jpeg" in str(image.info.get("compression"))


def _has_alpha(image: Image) -> bool:
    if image.mode == "RGBA" and image.format in ("BMP", "DIB", "TGA"):
        # Programs leave a fourth byte that they do not use at zero.
        return image.getchannel("A").getbbox() is not None
    return image.has_transparency_data and not has_unspecified_band(image)


def own_channels(image: Image) -> int:
    grey = image.mode in ("1", "L", "LA", "La", "F") or image.mode.startswith("I")
    return (1 if grey else 3) + _has_alpha(image)


def is_deep_grey(image: Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _deep_levels(image: Image) -> NDArray[np.uint16]:
    """From 0 for black to 65535 for white."""
    if image.mode == "F" or (image.mode == "I" and image.format not in ("PNG", "PPM")):
        raise UnusableImage("wide_samples")
    # Pillow hands over a TIFF's samples as they are stored.
    tags = tags_of(image)
    levels: NDArray[np.uint16] = np.asarray(image).astype(np.uint16)
    levels <<= 16 - tags.get(BITS, (16,))[0]
    return ~levels if tags.get(PHOTOMETRIC) == _WHITE_IS_ZERO else levels


def _clear_places(image: Image, levels: NDArray[np.uint16]) -> NDArray[np.bool_]:
    clear: NDArray[np.bool_] = levels == image.info.get("transparency", -1)
    return clear


def sixteen_bit_pixels(image: Image, channels: int) -> NDArray[np.uint16]:
    """Of a deep grey image. It has no alpha, but one of its levels may stand for clear."""
    levels = _deep_levels(image)
    planes = [levels] * (1 if channels < 3 else 3)
    if channels in (2, 4):
        planes.append(~_clear_places(image, levels) * np.uint16(0xFFFF))
    elif _has_alpha(image):
        levels[_clear_places(image, levels)] = 0xFFFF
    return np.dstack(planes)


def eight_bit_pixels(image: Image, channels: int, blends: bool = True) -> Pixels:
    """Alpha that has to go is blended onto white, or without `blends` cut off."""
    keeps_alpha = channels in (2, 4) or (blends and _has_alpha(image))
    if is_deep_grey(image):
        # Pillow's own conversion clips at 255, which turns most such pictures white.
        levels = _deep_levels(image)
        planes = [(levels >> 8).astype(np.uint8)]
        if keeps_alpha:
            planes.append(~_clear_places(image, levels) * np.uint8(255))
        return with_channels(np.dstack(planes), channels)
    if image.mode in ("P", "PA"):
        image = image.convert("RGBA")
    elif image.mode == "1":
        image = image.convert("L")
    if keeps_alpha and image.has_transparency_data and image.mode not in ("LA", "RGBA"):
        image = image.convert("LA" if image.mode == "La" else "RGBA")
    elif image.mode not in _MODES.values():
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    if not (keeps_alpha and image.mode in ("LA", "RGBA")) and image.mode != _MODES[channels]:
        image = image.convert(_MODES[channels])
    return with_channels(np.asarray(image).reshape(image.height, image.width, -1), channels)


def as_image(pixels: Pixels) -> Image:
    from PIL import Image

    return Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels)
