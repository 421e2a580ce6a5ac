"""Renumbers, filters and transforms records, one by one in Python."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from .._dataset.schema import PictureLayout, Schema
from .._errors import FeatureError
from .._native import Decoder, Encoder
from .._options import warn
from .._records.image_keys import ENCODED
from .._records.record import Record
from .._records.rounding import warn_of_rounding
from .._records.schema import Usage, usages_of
from .._records.sequences import warn_of_lists
from .._specs import RawFeature, Spec

Row = dict[str, Any]

_AS_INTEGERS = "make transform return only ints under this key"
_NO_STRINGS = np.zeros(0, "S1")  # unlike [], it has a kind


def _refuse_lists(place: str) -> NoReturn:
    raise FeatureError(
        f"{place} is a SequenceExample, whose feature lists would be lost; change such records "
        "with Reader.sequences() and write_sequence()"
    )


def _storable(value: Any) -> Any:
    return _NO_STRINGS if type(value) is list and not value else value


def _fits(spec: Spec, usage: Usage, rows: int) -> bool:
    rule = spec._rule()
    has_length = rule.length < 0 or usage.fewest == usage.most == rule.length
    is_there = usage.present == rows or not rule.required
    return rule.dtype == usage.dtype and has_length and is_there


def renumbered(records: Iterator[Record], changes: dict[str, dict[int, int]]) -> Iterator[Record]:
    """A negative id, which stands for no label, stays."""
    decoder = Decoder(None, _refuse_lists)
    encoder = Encoder()
    for record in records:
        row = decoder.decode(record.payload, record.place)
        for key, ids in changes.items():
            if (old := row.get(key)) is not None:
                if unknown := [id_ for id_ in old.tolist() if id_ >= 0 and id_ not in ids]:
                    raise FeatureError(
                        f"{record.place()}: {key!r} is {unknown[0]}, which has no class name to go "
                        "by"
                    )
                row[key] = np.array([ids.get(id_, id_) for id_ in old.tolist()], np.int64)
        payload = encoder.encode({key: _storable(value) for key, value in row.items()})
        yield record._replace(payload=payload)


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
        self._typed, self._plain = Decoder(schema.specs, self._on_lists), Decoder()
        self._encoder, self._warned_of_lists = Encoder(), False
        self._labels = schema.label_keys
        self._changed: set[str] = set()
        self._no_longer_raw: set[str] = set()

    @property
    def keeps_bytes(self) -> bool:
        return self._transform is None

    def _on_lists(self, place: str) -> None:
        if self._transform is not None:
            _refuse_lists(place)
        if not self._warned_of_lists:
            self._warned_of_lists = True
            warn_of_lists(place)

    def edited(self, record: Record) -> bytes | None:
        """None for a record that is left out."""
        row = self._typed.decode(record.payload, record.place)
        if self._where is not None and not self._where(row):
            return None
        if self._transform is None:
            return record.payload
        stored = self._plain.decode(record.payload, record.place)
        given = stored | row
        result = self._transform(dict(given))
        if not isinstance(result, Mapping):
            hint = "; to leave records out, pass where" if result is None else ""
            raise TypeError(f"transform must return a dict, got {type(result).__name__}{hint}")
        try:
            payload = self._encoder.encode(self._features(result, given, stored))
        except FeatureError as error:
            raise FeatureError(f"{record.place()}, transformed, {error}") from None
        while self._encoder.unreported:
            warn_of_rounding(*self._encoder.unreported.pop(), _AS_INTEGERS)
        return payload

    def _features(self, result: Mapping[str, Any], given: Row, stored: Row) -> Row:
        """What the transform has only passed on stays as it was stored, absent or empty too."""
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
            features[key] = _storable(value) if is_passed_on else value
        return features

    def schema(self) -> Schema:
        """Of the edited records: what the transform has changed loses its type or class names."""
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
