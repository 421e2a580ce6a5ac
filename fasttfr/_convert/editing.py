"""Filters and transforms records, one by one in Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._dataset.schema import PictureLayout, Schema
from .._errors import FeatureError
from .._messages import warn
from .._native import LIST_PREFIX, Decoder, Encoder
from .._records.image_keys import ENCODED
from .._records.record import Record
from .._records.schema import Usage, usages_of
from .._records.sequences import Row, context_and_lists, encoded, storable
from .._specs import RawFeature, Spec


def _fits(spec: Spec, usage: Usage, rows: int) -> bool:
    rule = spec._rule()
    has_length = rule.length < 0 or usage.fewest == usage.most == rule.length
    is_there = usage.present == rows or not rule.required
    return rule.dtype == usage.dtype and has_length and is_there


def _feature_lists(result: Mapping[str, Any], row: Row, lists: Row) -> dict[str, str]:
    """Maps those keys of a transform's result that are feature lists to the keys to store.

    A list stays one under its own key, and where it is only renamed.
    """
    stored = {LIST_PREFIX + key if LIST_PREFIX + key in row else key: key for key in lists}
    given = {id(row[key]) for key in stored}
    return {
        key: stored.get(key, key)
        for key, value in result.items()
        if (key in stored or id(value) in given)
        and (isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0)
    }


class Editor:
    """Applies the user's functions to the records of one split, on one thread."""

    def __init__(
        self,
        schema: Schema,
        where: Callable[[Row], object] | None,
        transform: Callable[[Row], Mapping[str, Any]] | None,
    ) -> None:
        self._schema, self._where, self._transform = schema, where, transform
        self._specs = schema.specs or {}
        self._typed, self._plain = Decoder(schema.specs, lists=True), Decoder()
        self._encoder = Encoder()
        self._labels = schema.label_keys
        self._changed: set[str] = set()
        self._no_longer_raw: set[str] = set()

    @property
    def keeps_bytes(self) -> bool:
        return self._transform is None

    def edited(self, record: Record) -> bytes | None:
        """Returns the record's new bytes, or None if it is left out."""
        row = self._typed.decode(record.payload, record.place)
        if self._where is not None and not self._where(row):
            return None
        if self._transform is None:
            return record.payload
        stored, lists = context_and_lists(self._plain, record.payload, record.place)
        given = stored | row
        result = self._transform(dict(given))
        if not isinstance(result, Mapping):
            hint = "; to leave records out, pass where" if result is None else ""
            raise TypeError(f"transform must return a dict, got {type(result).__name__}{hint}")
        keys = _feature_lists(result, row, lists) if lists else {}
        context = {key: value for key, value in result.items() if key not in keys}
        try:
            features = self._features(context, given, stored)
            return encoded(self._encoder, features, {keys[key]: result[key] for key in keys})
        except FeatureError as error:
            raise FeatureError(f"{record.place()}, transformed, {error}") from None

    def _features(self, result: Mapping[str, Any], given: Row, stored: Row) -> Row:
        """Returns the features to encode.

        What the transform has only passed on stays as it was stored, even if absent or empty.
        """
        features: Row = {}
        self._changed.update(given.keys() ^ result.keys())
        for key, value in result.items():
            is_passed_on, spec = key in given and value is given[key], self._specs.get(key)
            if is_passed_on and stored.get(key) is None and not np.size(value):
                features |= {key: None} if key in stored else {}
                continue
            if key in self._labels and stored.get(key) is not None:
                is_passed_on = np.array_equal(np.ravel(value), stored[key])
            if not is_passed_on:
                self._changed.add(key)
            if isinstance(spec, RawFeature):
                array = np.asarray(value)
                if (array.dtype.str[1:], array.shape) == (spec.dtype.str[1:], spec.shape):
                    value = spec._to_bytes(array)
                else:
                    self._no_longer_raw.add(key)
            features[key] = storable(value) if is_passed_on else value
        return features

    def schema(self) -> Schema:
        """Returns the edited records' schema, in which what has changed has no type or class
        names."""
        old, changed, rows = self._schema, self._changed, self._encoder.rows
        if not rows:
            return old
        specs = {}
        for key, usage in usages_of(self._encoder.tallies()).items():
            spec = self._specs.get(key)
            if spec is None or key in self._no_longer_raw or not _fits(spec, usage, rows):
                spec = usage.spec(key, rows)
            specs[key] = spec
        keys = {role: key for role, key in old.keys.items() if key in specs}
        if ENCODED not in keys:  # a merge must still find the ids that it has to renumber
            keys = {role: key for role, key in keys.items() if key in self._labels}
        new = replace(old.without_names(changed), specs=specs, keys=keys)
        if keys.get(ENCODED) in changed or ENCODED not in keys:
            new.layout = PictureLayout()
        if old.table is not None:
            kept = [each for each in old.table["columns"] if changed.isdisjoint(each["keys"])]
            new.table = old.table if kept == old.table["columns"] else {"columns": kept}
        for label, classes in zip(self._labels, old.class_lists, strict=True):
            if classes and label in changed and label in specs:
                warn(f"transform changed the ids under {label!r}, so they have no names now")
        return new
