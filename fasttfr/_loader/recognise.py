"""Finds the keys of the picture, its shape, its label and its name, whoever wrote the record."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .._dataset.classes import ClassList
from .._dataset.schema import Schema
from .._errors import DatasetError
from .._messages import arg, listed, suggestion, warn
from .._options import checked_int
from .._records.image_keys import (
    CHANNELS,
    CLASS_MASK,
    ENCODED,
    FILENAME,
    FORMAT,
    HEIGHT,
    LABEL,
    TEXT,
    WIDTH,
)
from .._skips import UnusableImage
from .._specs import FixedLenFeature, RawFeature
from .fields import (
    EXTRA_ENDING,
    SHAPE,
    ImageFields,
    Row,
    extra_keys,
    is_channels_first,
    is_encoded,
    levels_of,
    shape_advice,
    stored_order,
    summary,
)
from .frame_lists import RecordFeatures, is_filled

_PICTURE_NAME = re.compile(r"im(age|g)|pixel|raw|data", re.IGNORECASE)
_SMALLEST_RAW, _LONGEST_TEXT = 48, 4096
_CHANNEL_AXES = ((1,), (2,), (3,), (4,))


def checked_shape(shape: object) -> tuple[int, ...] | None:
    if shape is None:
        return None
    if not isinstance(shape, tuple | list) or len(shape) not in (2, 3):
        raise ValueError(
            f"{arg('shape')} must give a height, a width and perhaps the channels, got {shape!r}"
        )
    sides = tuple(checked_int("shape", side, 1, 2**31) for side in shape)
    if len(sides) == 3 and not is_channels_first(sides):
        checked_int(f"{arg('shape')}'s channels", sides[2], 1, 4)
    return sides


def _is_bytes(values: Any) -> bool:
    return isinstance(values, list) and len(values) == 1


def _is_text(values: Any) -> bool:
    """Whether a feature is one short text, and not, say, a mask that is stored as the label."""
    return _is_bytes(values) and len(values[0]) <= _LONGEST_TEXT and b"\0" not in values[0]


def _is_numbers(values: Any) -> bool:
    return isinstance(values, np.ndarray)


def _is_integer(values: Any) -> bool:
    return _is_numbers(values) and values.dtype == np.int64 and len(values) == 1


def _is_shape(values: Any) -> bool:
    return _is_numbers(values) and values.dtype == np.int64 and len(values) in (2, 3)


_LABEL_ENDINGS = r"labels?|class|target|category|(label|class|category)_(id|index|idx)"
_ROLES = {
    HEIGHT: (r"height|rows|h", _is_integer),
    WIDTH: (r"width|cols|columns|w", _is_integer),
    CHANNELS: (r"channels?|depth|mode", _is_integer),
    SHAPE: (r"shape", _is_shape),
    FORMAT: (r"format", _is_text),
    FILENAME: (r"file_?name|(image|img)_name|path", _is_text),
    LABEL: (_LABEL_ENDINGS, _is_integer),
    TEXT: (r"(class|label)[/_](text|name)|labels?|class|category", _is_text),
}


def _candidates(row: Row, role: str, endings: str, fits: Callable[[Any], bool]) -> list[str]:
    """Returns the keys whose names and values suit a role. The role's own key beats all others."""
    name = re.compile(rf"(?:.*[/_])?(?:{endings})", re.IGNORECASE)
    keys = [key for key in sorted(row) if name.fullmatch(key) and fits(row[key])]
    return [role] if role in keys else [key for key in keys if "/object/" not in key]


def _from_names(row: Row, schema: Schema) -> ImageFields:
    found = {role: _candidates(row, role, *rule) for role, rule in _ROLES.items()}
    found[LABEL] = found[LABEL] or _candidates(row, LABEL, _LABEL_ENDINGS, _is_numbers)
    found[LABEL] = found[LABEL] or found[TEXT]
    fields = ImageFields(**vars(schema))
    fields.keys = {role: keys[0] for role, keys in found.items() if len(keys) == 1}
    fields.rival_labels = found[LABEL] if len(found[LABEL]) > 1 else []
    return fields


def _from_schema(row: Row, schema: Schema) -> ImageFields:
    """Takes the roles from a schema, and adds any label that it does not declare as one.

    Where each record states its format or its sides, those count before the schema's layout.
    """
    stored, layout = schema.keys, schema.layout
    has_sides = HEIGHT in stored and WIDTH in stored
    fields = ImageFields(
        **vars(replace(schema, keys=dict(stored))),
        shape=tuple(layout.shapes[0]) if len(layout.shapes) == 1 and not has_sides else None,
        raw=None if FORMAT in stored or layout.encoding is None else layout.encoding == "raw",
    )
    # `features` may have filled the keys that write_images keeps for a label and its name.
    for role in (LABEL, TEXT):
        for key in ((layout.keys or {}).get(role, role), role):
            if key in row and key not in stored.values():
                fields.keys.setdefault(role, key)
    # A feature that is plainly called "label" counts too, if every record has it at one length.
    if isinstance((schema.specs or {}).get("label"), FixedLenFeature):
        fields.keys.setdefault(LABEL, "label")
    return fields


def _require(row: Row, option: str, key: str) -> None:
    if key not in row:
        raise DatasetError(
            f"the records have no {key!r}{suggestion(str(key), row)}. They have {summary(row)}; "
            f"choose one of these for {arg(option)}"
        )


def label_fields(row: Row, schema: Schema, label_key: str | None = None) -> ImageFields:
    """Finds the keys of every role but the picture itself."""
    fields = _from_schema(row, schema) if schema.keys else _from_names(row, schema)
    if label_key is not None and label_key != fields.keys.get(LABEL):
        _require(row, "label_key", label_key)
        fields.keys[LABEL], fields.rival_labels = label_key, []
        fields.keys.pop(TEXT, None)
    if fields.keys.get(LABEL) != schema.keys.get(LABEL):
        fields.classes, fields.multi_hot = ClassList(), False
    return fields


def unclear_label(fields: ImageFields) -> str:
    return (
        f"several features could be the label: {listed(fields.rival_labels)}; choose one, as in "
        f"{arg('label_key', fields.rival_labels[0])}"
    )


def _holds_pictures(row: Row, fields: ImageFields, key: str) -> bool:
    data = row[key][0]
    return isinstance(data, bytes) and (
        fields.raw_pixels(row, data) is not None or is_encoded(data)
    )


def _is_named_picture(row: Row, key: str) -> bool:
    size = len(row[key][0] if isinstance(row[key], list) else row[key])
    return key == ENCODED or bool(_PICTURE_NAME.search(key) and size >= _SMALLEST_RAW)


def _free_keys(row: Row, fields: ImageFields) -> list[str]:
    """Returns the keys with values that have no role yet and belong to no object."""
    return [
        key
        for key, values in sorted(row.items())
        if is_filled(values) and "/object/" not in key and key not in fields.keys.values()
    ]


def _frame_keys(features: RecordFeatures, row: Row, fields: ImageFields) -> list[str]:
    return [
        key
        for key in _free_keys(row, fields)
        if isinstance(row[key], list) and (key in features.lists or len(row[key]) > 1)
    ]


def _picture_key(features: RecordFeatures, row: Row, fields: ImageFields) -> str:
    """Chooses the picture's key. Content counts before names, and one picture before frames."""
    free, frames = _free_keys(row, fields), _frame_keys(features, row, fields)
    single = [key for key in free if _is_bytes(row[key]) and key not in frames]
    keys = (
        [key for key in single if _holds_pictures(row, fields, key)]
        or [key for key in frames if _holds_pictures(row, fields, key)]
        or [key for key in single if _is_named_picture(row, key)]
        or [key for key in free if _is_named_picture(row, key)]
    )
    keys = [key for key in keys if key != CLASS_MASK] or keys
    if ENCODED in keys and all(key.endswith(EXTRA_ENDING) for key in keys):
        return ENCODED  # the others are its extra pictures
    if len(keys) > 1:
        raise DatasetError(
            f"several features could be the picture: {listed(keys)}. The records have "
            f"{summary(row)}; choose one, as in {arg('image_key', keys[0])}"
        )
    if not keys:
        raise DatasetError(
            f"no feature looks like a picture. The records have {summary(row)}; name one with "
            f"{arg('image_key')}"
        )
    return keys[0]


def warn_of_other_frames(features: RecordFeatures, fields: ImageFields) -> None:
    row = features.sample()
    keys = [key for key in _frame_keys(features, row, fields) if _holds_pictures(row, fields, key)]
    if keys:
        warn(
            f"the pictures under {fields.keys[ENCODED]!r} are read, and the frames under "
            f"{listed(keys)} are left out; choose with {arg('image_key', keys[0])} or "
            f"{arg('image_key', fields.keys[ENCODED])}"
        )


def _refuse_float_pictures(fields: ImageFields) -> None:
    key = fields.keys[ENCODED]
    if key in (fields.layout.float_pictures or ()):
        raise DatasetError(
            f"{key!r} holds float32 values, and pictures are uint8; read it with Reader, decode "
            f"each PNG to its four channels, and view those as one of float32"
        )


def _take_declared_shape(fields: ImageFields) -> None:
    """Gives the fields the shape of the picture's spec, if that declares an array."""
    key = fields.keys[ENCODED]
    spec = (fields.specs or {}).get(key)
    if not isinstance(spec, RawFeature | FixedLenFeature) or str(spec.dtype) == "string":
        return
    if isinstance(spec, RawFeature) and spec.dtype != np.uint8:
        raise DatasetError(
            f"{key!r} holds {spec.dtype} values, and pictures are uint8; read it as arrays with "
            "Reader(source, 'auto')"
        )
    declared = tuple(spec.shape)
    if fields.shape is not None:
        fields.shape = stored_order(fields.shape, declared)
    elif len(declared) == 2 or is_channels_first(declared) or declared[2:] in _CHANNEL_AXES:
        fields.shape, fields.raw = declared, True
    elif len(declared) > 2:
        raise DatasetError(
            f"{key!r} holds arrays of shape {declared}, which is not one picture of up to four "
            "channels; read them with Reader(source, 'auto')"
        )


def _add_listed_roles(fields: ImageFields, features: RecordFeatures, row: Row) -> None:
    """Lets feature lists give the frames the roles that the context lacks, such as a label."""
    steps = _from_names({key: row[key] for key in features.lists}, Schema())
    if LABEL in fields.keys or fields.rival_labels:
        steps.keys = {role: key for role, key in steps.keys.items() if role not in (LABEL, TEXT)}
    else:
        fields.rival_labels = steps.rival_labels
    fields.keys = steps.keys | fields.keys


def _roles_of_extra(image_key: str, schema: Schema, row: Row) -> dict[str, str]:
    """Returns the keys of its own format and sides, if the chosen picture is an extra one."""
    standard = next((role for role, key in schema.keys.items() if key == image_key), image_key)
    if standard == ENCODED or not standard.endswith(EXTRA_ENDING):
        return {}
    keys = extra_keys(standard.removesuffix(EXTRA_ENDING), schema.keys)
    return {role: key for role, key in keys.items() if key in row}


def recognise(
    features: RecordFeatures,
    schema: Schema,
    image_key: str | None,
    label_key: str | None,
    shape: tuple[int, ...] | None,
) -> ImageFields:
    """Returns the keys of all roles: the user's, else the schema's, else those that this record
    suggests."""
    row = features.sample()
    fields = label_fields(features.context if label_key is None else row, schema, label_key)
    if image_key is None or image_key == fields.keys.get(ENCODED):
        fields.shape = shape or fields.shape
        fields.keys[ENCODED] = fields.keys.get(ENCODED) or _picture_key(features, row, fields)
    else:
        _require(row, "image_key", image_key)
        fields.keys[ENCODED], fields.shape, fields.raw = image_key, shape, None
        fields.layout = replace(fields.layout, encoding=None)
        if image_key != ENCODED:
            fields.keys.pop(FORMAT, None)  # it may describe another feature
            fields.keys |= _roles_of_extra(image_key, schema, row)
    key = fields.keys[ENCODED]
    if key in features.lists:
        _add_listed_roles(fields, features, row)
    _refuse_float_pictures(fields)
    _take_declared_shape(fields)
    values = row.get(key)
    if values is None or not len(values) or fields.sides(row) is not None:
        return fields
    data = values[0] if isinstance(values, list) else values
    if not isinstance(data, bytes):
        try:
            levels_of(key, data)
        except UnusableImage as problem:  # no shape would help
            raise DatasetError(problem.skip.message()) from None
    raw = fields.is_raw(row)
    if raw is None:
        raw = not isinstance(data, bytes) or (bool(data) and not is_encoded(data))
    if raw:
        raise DatasetError(
            f"{key!r} is no image file, so it may be raw pixels, but the records do not give their "
            f"shape. They have {summary(row)}; {shape_advice()}"
        )
    return fields
