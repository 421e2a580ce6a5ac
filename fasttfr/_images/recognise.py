"""Finds the picture, its shape, its label and its name in a record, whoever wrote it."""

from __future__ import annotations

import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._errors import DatasetError
from .._native import probe
from .._options import listed, suggestion, whole
from .._shards.manifest import Manifest
from .formats import Unusable, open_image
from .geometry import Pixels
from .layout import CHANNELS, ENCODED, FILENAME, FORMAT, HEIGHT, LABEL, TEXT, WIDTH

Row = dict[str, Any]

SHAPE = "shape"
_OBJECT_TEXT = "image/object/class/text"
_ENDINGS = {
    HEIGHT: r"height|rows|h",
    WIDTH: r"width|cols|columns|w",
    CHANNELS: r"channels?|depth|mode",
    SHAPE: r"shape",
    FORMAT: r"format",
    FILENAME: r"file_?name|(image|img)_name|path",
    LABEL: r"labels?|class|target|category|(label|class|category)_(id|index|idx)",
    TEXT: r"(class|label)[/_](text|name)|labels?|class|category",
}
_PICTURE_NAME = re.compile(r"im(age|g)|pixel|raw|data", re.IGNORECASE)
_SMALLEST_RAW = 48


def checked_shape(shape: object) -> tuple[int, ...] | None:
    if shape is None:
        return None
    if not isinstance(shape, tuple | list) or len(shape) not in (2, 3):
        raise ValueError(
            f"shape must be (height, width) or (height, width, channels), got {shape!r}"
        )
    return tuple(
        whole("shape", side, 1, 4 if axis == 2 else 2**31) for axis, side in enumerate(shape)
    )


def _is_text(values: Any) -> bool:
    return isinstance(values, list) and len(values) == 1


def _is_number(values: Any, lengths: Collection[int] = (1,)) -> bool:
    return isinstance(values, np.ndarray) and values.dtype == np.int64 and len(values) in lengths


def _is_encoded(data: bytes) -> bool:
    if probe(data).format:
        return True
    try:
        return open_image(data).format not in ("TGA", "PCX", "PCD")  # raw pixels can pass for these
    except Unusable:
        return False


def _named(row: Row, role: str) -> list[str]:
    ending = re.compile(rf"(?:.*[/_])?(?:{_ENDINGS[role]})", re.IGNORECASE)
    fits = _is_text if role in (FORMAT, FILENAME, TEXT) else _is_number
    return [
        key
        for key, values in sorted(row.items())
        if ending.fullmatch(key) and "/object/" not in key
        if (_is_number(values, (2, 3)) if role == SHAPE else fits(values))
    ]


def _summary(row: Row) -> str:
    def describe(values: Any) -> str:
        if values is None:
            return "empty"
        if isinstance(values, list):
            return f"{len(values[0]):,} bytes" if len(values) == 1 else f"{len(values)} strings"
        return f"{len(values):,} {values.dtype}"

    shown = [f"{key!r} ({describe(values)})" for key, values in sorted(row.items())]
    return (
        ", ".join(shown[:20]) + (f" and {len(shown) - 20} more" if len(shown) > 20 else "")
        or "nothing"
    )


@dataclass
class Lens:
    """The stored key of each role that the records have."""

    keys: dict[str, str]
    shape: tuple[int, ...] | None = None
    raw: bool | None = None  # None: each record tells
    class_names: dict[int, str] = field(default_factory=dict)
    rival_labels: list[str] = field(default_factory=list)

    def _first(self, row: Row, role: str) -> Any:
        values = row.get(self.keys.get(role, ""))
        return None if values is None or not len(values) else values[0]

    def _sides(self, row: Row) -> tuple[int, ...] | None:
        if self.shape is not None:
            return self.shape
        if self._first(row, SHAPE) is not None:
            return tuple(row[self.keys[SHAPE]].tolist())
        sides = (self._first(row, HEIGHT), self._first(row, WIDTH))
        return None if None in sides else (int(sides[0]), int(sides[1]))

    def raw_shape(self, row: Row, size: int) -> tuple[int, int, int] | None:
        """The shape of `size` bytes of pixels, if the record's sides account for them."""
        sides = self._sides(row)
        if sides is None or min(sides) < 1:
            return None
        channels, rest = divmod(size, sides[0] * sides[1])
        fits = not rest and 1 <= channels <= 4 and sides[2:] in ((), (channels,))
        return (sides[0], sides[1], channels) if fits else None

    def picture(self, row: Row) -> bytes | Pixels:
        """The encoded file, or the raw pixels."""
        key = self.keys[ENCODED]
        values = row.get(key)
        if isinstance(values, np.ndarray):
            if not np.array_equal(values, np.nan_to_num(values).clip(0, 255).astype(np.uint8)):
                raise Unusable(f"{key!r} holds numbers that are not whole and within 0 to 255")
            values = [values.astype(np.uint8).tobytes()]
        if not isinstance(values, list) or len(values) != 1:
            raise Unusable(
                f"expected one picture under {key!r}, but the record has {_summary(row)}"
            )
        data: bytes = values[0]
        shape = None if self.raw is False else self.raw_shape(row, len(data))
        if shape is not None and (self.raw or not probe(data).sound):
            return np.frombuffer(data, np.uint8).reshape(shape)
        if self.raw:
            raise Unusable(
                f"the {len(data):,} bytes under {key!r} are not uint8 pixels of shape "
                f"{self._sides(row)}; pass the right shape=(height, width, channels){_guess(len(data))}"
            )
        return data

    def label(self, row: Row) -> Any:
        """One value, an array of several, or None."""
        values = row.get(self.keys.get(LABEL, ""))
        return values[0] if values is not None and len(values) == 1 else values

    def class_name(self, row: Row) -> str | None:
        label, text = self.label(row), self._first(row, TEXT)
        text = label if isinstance(label, bytes) else text
        if isinstance(text, bytes):
            return text.decode(errors="surrogateescape")
        if isinstance(label, np.generic):
            return self.class_names.get(label.item(), str(label))
        return None

    def caption(self, row: Row) -> str:
        objects = (
            dict.fromkeys(each for each in row.get(_OBJECT_TEXT, ()) if isinstance(each, bytes))
            if isinstance(row.get(_OBJECT_TEXT), list)
            else {}
        )
        return (
            self.class_name(row)
            or b", ".join(objects).decode(errors="replace")
            or self.file_name(row)
            or ""
        )

    def file_name(self, row: Row) -> str | None:
        name = self._first(row, FILENAME)
        return name.decode(errors="surrogateescape") if isinstance(name, bytes) else None

    def require_clear_label(self) -> None:
        if self.rival_labels:
            raise DatasetError(
                f"several features could be the label: {listed(self.rival_labels)}; choose one, as "
                f"in label_key={self.rival_labels[0]!r}"
            )


def _guess(size: int) -> str:
    for channels in (3, 1, 4):
        side = math.isqrt(size // channels)
        if side and side * side * channels == size:
            return f", perhaps shape={(side, side, channels)}"
    return ""


def _from_manifest(manifest: Manifest, stored: dict[str, str]) -> Lens:
    shapes = {tuple(shape) for shard in manifest.shards for shape in shard.shapes}
    return Lens(
        dict(stored),
        shapes.pop() if len(shapes) == 1 else None,
        manifest.options.get("encoding") == "raw",
        dict(enumerate(manifest.classes or (), manifest.label_offset)),
    )


def labelled_lens(row: Row, manifest: Manifest | None, label_key: str | None = None) -> Lens:
    """All but the picture."""
    if manifest is not None and manifest.image_keys:
        lens = _from_manifest(manifest, manifest.image_keys)
    else:
        named = {role: _named(row, role) for role in _ENDINGS}
        lens = Lens({role: keys[0] for role, keys in named.items() if len(keys) == 1})
        lens.rival_labels = named[LABEL] if len(named[LABEL]) > 1 else []
    if label_key is not None and label_key != lens.keys.get(LABEL):
        _require(row, "label_key", label_key)
        lens.keys[LABEL], lens.rival_labels, lens.class_names = label_key, [], {}
        lens.keys.pop(TEXT, None)
    return lens


def _require(row: Row, option: str, key: str) -> None:
    if key not in row:
        raise DatasetError(
            f"{option}: the records have no {key!r}{suggestion(str(key), row)}; they have {_summary(row)}"
        )


def _picture_key(row: Row, lens: Lens) -> str:
    single = {
        key: values[0]
        for key, values in sorted(row.items())
        if _is_text(values) and "/object/" not in key
    }
    keys = [
        key
        for key, data in single.items()
        if (lens.raw_shape(row, len(data)) and key not in lens.keys.values()) or _is_encoded(data)
    ]
    named = [key for key in single if _PICTURE_NAME.search(key) and key not in lens.keys.values()]
    keys = keys or [key for key in named if len(single[key]) >= _SMALLEST_RAW]
    if len(keys) != 1:
        what = (
            f"several features could be the picture: {listed(keys)}"
            if keys
            else "no feature looks like a picture"
        )
        raise DatasetError(
            f"{what}. The records have {_summary(row)}; pass image_key={(keys or ['...'])[0]!r}"
            + ("" if keys else ", and shape=(height, width, channels) for raw pixels")
        )
    return keys[0]


def recognise(
    row: Row,
    manifest: Manifest | None,
    image_key: str | None,
    label_key: str | None,
    shape: tuple[int, ...] | None,
) -> Lens:
    """From the manifest, else from the first record."""
    lens = labelled_lens(row, manifest, label_key)
    if image_key is not None and image_key != lens.keys.get(ENCODED):
        _require(row, "image_key", image_key)
        lens.keys[ENCODED], lens.raw = image_key, None
    lens.shape = shape or lens.shape
    if ENCODED not in lens.keys:
        lens.keys[ENCODED] = _picture_key(row, lens)
    key = lens.keys[ENCODED]
    values = row.get(key)
    if lens.raw is None and values is not None and len(values):
        encoded = isinstance(values, list) and _is_encoded(values[0])
        stated = lens._first(row, FORMAT) not in (None, b"raw", b"RAW")
        lens.raw = True if not encoded and not stated and (shape or not lens._sides(row)) else None
    if lens.raw and values is not None and lens._sides(row) is None:
        size = len(values[0] if isinstance(values, list) else values)
        raise DatasetError(
            f"{key!r} is no image file, so it may be raw pixels, but the records do not give their "
            f"shape: they have {_summary(row)}. Pass shape=(height, width, channels){_guess(size)}"
        )
    return lens
