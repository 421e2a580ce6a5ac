"""Takes the picture, its label and its name from a record whose keys are known."""

from __future__ import annotations

import base64
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._dataset.schema import Schema
from .._messages import arg, counted
from .._native import probe
from .._pixels.formats import Pixels, open_image
from .._records.image_keys import (
    CHANNELS,
    ENCODED,
    FILENAME,
    FORMAT,
    HEIGHT,
    LABEL,
    OBJECT_TEXT,
    TEXT,
    WIDTH,
    picture_keys,
)
from .._skips import UnusableImage

Row = dict[str, Any]

SHAPE = "shape"
EXTRA_ENDING = "/encoded"
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG")
_BASE64 = re.compile(rb"[\w+/-]+={0,2}")
_RAW_FORMATS = {b"raw": True, b"jpeg": False, b"jpg": False, b"png": False}
_FEATURES_LISTED, _TEXTS_IN_A_CAPTION, _MOST_CHANNELS = 20, 20, 4
_WIDE_TYPES = {2: "uint16 or float16", 4: "float32 or int32", 8: "float64 or int64"}


def extra_keys(name: str, renamed: Mapping[str, str]) -> dict[str, str]:
    """Returns the stored key of each role of an extra picture. `renamed` are a schema's keys."""
    return {role: renamed.get(key, key) for role, key in picture_keys(name).items()}


def is_encoded(data: bytes) -> bool:
    """Whether the bytes are an image file, and not raw pixels."""
    if data.startswith(_SIGNATURES):
        return True
    try:
        return open_image(data).format not in ("TGA", "PCX", "PCD")  # raw pixels can pass for these
    except UnusableImage:
        return False


def decoded_texts(values: Any) -> list[str]:
    return [
        value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value)
        for value in values
    ]


def summary(row: Row) -> str:
    """Lists a record's features with their sizes, for a message."""

    def describe(values: Any) -> str:
        if values is None:
            return "empty"
        if not isinstance(values, list):
            return f"{len(values):,} {values.dtype}"
        return counted(len(values[0]), "byte") if len(values) == 1 else f"{len(values)} strings"

    shown = [f"{key!r} ({describe(values)})" for key, values in sorted(row.items())]
    text = ", ".join(shown[:_FEATURES_LISTED]) or "nothing"
    more = len(shown) - _FEATURES_LISTED
    return f"{text} and {more} more" if more > 0 else text


def is_channels_first(shape: tuple[int, ...]) -> bool:
    """Whether a shape starts with its channels. It does only if its last side is too long for
    them."""
    return len(shape) == 3 and shape[0] <= _MOST_CHANNELS < shape[2]


def stored_order(shape: tuple[int, ...], stated: tuple[int, ...] | None) -> tuple[int, ...]:
    """Returns the `stated` shape if that is `shape` with the channels first, or else `shape`."""
    if stated and is_channels_first(stated) and shape in (stated[1:], (*stated[1:], stated[0])):
        return stated
    return shape


def shape_advice(size: int = 0, sides: tuple[int, ...] | None = None) -> str:
    """Returns advice for raw pixels that fit no known shape.

    It suggests no shape, since a size tells neither the sides, nor their order, nor the type.
    """
    each, rest = divmod(size, math.prod(sides)) if sides and min(sides) > 0 else (0, 0)
    if sides and each > 1 and not rest:
        kinds = _WIDE_TYPES.get(each) if len(sides) == 3 else None
        unit = "value" if len(sides) == 3 else "pixel"
        kinds_text = f"{kinds}, or for {each} frames" if kinds else "floats, many bands or frames"
        return (
            f"they are {each} bytes for each {unit}, as for {kinds_text}; read such arrays with "
            "Reader and a RawFeature. If the picture has other sides than those, pass "
            f"{arg('shape', ...)}"
        )
    return (
        f"for uint8 pixels pass {arg('shape', ...)}, with the channels first if they are stored "
        "plane by plane; read other types, such as float32, with Reader and a RawFeature"
    )


def levels_of(key: str, values: NDArray[Any]) -> Pixels:
    """Returns a feature's numbers as uint8, or raises unless all are whole and from 0 to 255.

    Fractions are not scaled, since 0 to 1, -1 to 1 and standardised values all occur.
    """
    levels: Pixels = np.nan_to_num(values).clip(0, 255).astype(np.uint8)
    if not np.array_equal(values, levels):
        low, high = float(values.min()), float(values.max())
        raise UnusableImage("not_levels", key=key, dtype=str(values.dtype), low=low, high=high)
    return levels


@dataclass
class ImageFields(Schema):
    """A schema with what a sample record adds to it, such as the roles of undeclared keys."""

    shape: tuple[int, ...] | None = None
    raw: bool | None = None  # None: each record tells
    rival_labels: list[str] = field(default_factory=list)

    @property
    def frame_keys(self) -> list[str]:
        """The keys that are declared to have a value for each frame."""
        return (self.layout.frame_keys or {}).get(self.keys[ENCODED], [])

    @property
    def picture_key(self) -> str | None:
        return self.keys.get(ENCODED)

    def _values(self, row: Row, role: str) -> Any:
        return row.get(self.keys[role]) if role in self.keys else None

    def _first(self, row: Row, role: str) -> Any:
        values = self._values(row, role)
        return None if values is None or not len(values) else values[0]

    def _text(self, row: Row, role: str) -> str | None:
        value = self._first(row, role)
        return value.decode(errors="surrogateescape") if isinstance(value, bytes) else None

    def is_raw(self, row: Row) -> bool | None:
        """Whether the picture is stated to be raw pixels. None means that only its content can
        tell."""
        stated = self._first(row, FORMAT)
        return _RAW_FORMATS.get(stated.lower()) if isinstance(stated, bytes) else self.raw

    def sides(self, row: Row) -> tuple[int, ...] | None:
        """Returns the height, the width and perhaps the channels of raw pixels, in stored order."""
        stated = None
        if isinstance(self._first(row, SHAPE), np.integer):
            stated = tuple(self._values(row, SHAPE).tolist())
        if self.shape is not None:
            return stored_order(self.shape, stated)
        if stated is not None:
            return stated
        height, width = self._first(row, HEIGHT), self._first(row, WIDTH)
        if not isinstance(height, np.integer) or not isinstance(width, np.integer):
            return None
        channels = self._first(row, CHANNELS)
        return (int(height), int(width), *([int(channels)] if channels in (1, 2, 3, 4) else []))

    def _shaped(self, data: bytes, sides: tuple[int, ...]) -> Pixels | None:
        planar = is_channels_first(sides)
        if planar:
            sides = (*sides[1:], sides[0])
        channels, rest = divmod(len(data), sides[0] * sides[1])
        # A mask shares the sides of its picture, but has one channel.
        mask = channels == 1 and self.shape is None
        if rest or not 1 <= channels <= 4 or not (mask or sides[2:] in ((), (channels,))):
            return None
        levels = np.frombuffer(data, np.uint8)
        if planar:
            return np.ascontiguousarray(levels.reshape(channels, *sides[:2]).transpose(1, 2, 0))
        return levels.reshape(*sides[:2], channels)

    def raw_pixels(self, row: Row, data: bytes) -> Pixels | None:
        """Returns the data as pixels, or None if the record's sides do not account for its size."""
        sides = self.sides(row)
        if sides is None or len(sides) < 2 or min(sides) < 1:
            return None
        pixels = self._shaped(data, sides)
        if pixels is None and len(sides) == 3 and len(data) % 4 == 0 and _BASE64.fullmatch(data):
            return self._shaped(base64.urlsafe_b64decode(data), sides)  # as TFRecorder writes them
        return pixels

    def _data(self, row: Row) -> bytes:
        key, values = self.keys[ENCODED], self._values(row, ENCODED)
        if isinstance(values, np.ndarray) and len(values):
            return levels_of(key, values).tobytes()
        if values is None or len(values) != 1:
            raise UnusableImage("no_picture", key=key, features=summary(row))
        data: bytes = values[0]
        return data

    def _could_be_wider(self, row: Row, pixels: Pixels) -> bool:
        """Whether two or four unstated channels of uint8 could be one of uint16 or float32."""
        if pixels.shape[2] not in (2, 4) or self.raw or self.layout.encoding:
            return False
        return isinstance(self._values(row, ENCODED), list) and len(self.sides(row) or ()) == 2

    def picture(self, row: Row) -> bytes | Pixels:
        """Returns the encoded file, or the raw pixels."""
        data, raw = self._data(row), self.is_raw(row)
        if raw is False:
            return data
        pixels = self.raw_pixels(row, data)
        if pixels is not None and (raw or not probe(data).sound):
            if not self._could_be_wider(row, pixels):
                return pixels
            wide = "uint16" if pixels.shape[2] == 2 else "float32"
            advice = (
                f"if they are {pixels.shape[2]} channels of uint8, pass "
                f"{arg('shape', pixels.shape)}; one channel of {wide} takes Reader and a RawFeature"
            )
        elif raw or (data and not is_encoded(data) and self.sides(row)):
            advice = shape_advice(len(data), self.sides(row))
        else:
            return data
        size, key = counted(len(data), "byte"), self.keys[ENCODED]
        raise UnusableImage("wrong_shape", size=size, key=key, shape=self.sides(row), advice=advice)

    def label(self, row: Row) -> Any:
        """Returns one value, an array of several, a multi-hot row, or None."""
        values = self._values(row, LABEL)
        if self.multi_hot and isinstance(values, np.ndarray):
            flags = np.zeros(len(self.classes), np.float32)
            flags[values - self.classes.offset] = 1
            return flags
        if values is not None and len(values) == 1:
            return values[0]
        return np.array(values, object) if isinstance(values, list) else values

    def class_name(self, row: Row) -> str | None:
        """Returns the name of the picture's one class. It is None where pictures may have
        several."""
        if self.multi_hot:
            return None
        label = self.label(row)
        if text := self._text(row, LABEL if isinstance(label, bytes) else TEXT):
            return text
        if isinstance(label, np.integer) or (isinstance(label, np.floating) and label.is_integer()):
            return self.classes.names_by_id.get(int(label), str(int(label)))
        return None

    def class_names(self, row: Row) -> list[str]:
        if self.multi_hot and isinstance(ids := self._values(row, LABEL), np.ndarray):
            return [self.classes.names_by_id.get(id_, str(id_)) for id_ in ids.tolist()]
        name = self.class_name(row)
        return [] if name is None else [name]

    def file_name(self, row: Row) -> str | None:
        return self._text(row, FILENAME)

    def label_texts(self, row: Row, most: int | None = None) -> list[str]:
        """Returns the names of the picture's classes, or else its label's values as text."""
        values = self.class_names(row) or self._values(row, LABEL)
        return [] if values is None else decoded_texts(values[:most])

    def caption(self, row: Row) -> str:
        """Returns the label as text, or else the objects' classes, or else the file name."""
        texts = self.label_texts(row, _TEXTS_IN_A_CAPTION)
        if not texts and isinstance(objects := row.get(OBJECT_TEXT), list):
            texts = decoded_texts(dict.fromkeys(objects))[:_TEXTS_IN_A_CAPTION]
        return ", ".join(texts) or self.file_name(row) or ""
