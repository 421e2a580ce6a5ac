"""Checks schemas, infers them from what was written, and stores them as JSON."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._errors import FeatureError
from .._native import Tally
from .._specs import FixedLenFeature, FixedLenSequenceFeature, RawFeature, Spec, VarLenFeature

Schema: TypeAlias = dict[str, Spec]
SchemaLike: TypeAlias = "Mapping[str, Any] | None"

_SPECS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (FixedLenFeature, VarLenFeature, FixedLenSequenceFeature, RawFeature)
}


def checked_schema(schema: object) -> Schema | None:
    """TensorFlow's own specs are accepted too."""
    if schema is None:
        return None
    if not isinstance(schema, Mapping):
        hint = ""
        if isinstance(schema, str) and schema.lower() in ("gzip", "zlib"):
            hint = f"; for compression, pass compression={schema!r}"
        raise TypeError(f"schema must be a dict of feature specs, got {schema!r}{hint}")
    checked = {}
    for key, spec in schema.items():
        if type(spec).__name__ in _SPECS and hasattr(spec, "_asdict"):
            spec = _SPECS[type(spec).__name__](**spec._asdict())
        if not isinstance(key, str) or not isinstance(spec, Spec):
            raise TypeError(
                f"a schema maps str keys to specs such as FixedLenFeature([], 'int64') or "
                f"VarLenFeature('string'); got {key!r}: {spec!r}"
            )
        checked[key] = spec
    return checked


def example_schema(schema: object) -> Schema | None:
    """The schema to read Examples by."""
    checked = checked_schema(schema)
    for key, spec in (checked or {}).items():
        if isinstance(spec, FixedLenSequenceFeature) and not spec.allow_missing:
            raise ValueError(
                f"feature {key!r}: in an Example, FixedLenSequenceFeature needs allow_missing=True"
            )
    return checked


def _bytes_as_text(value: Any) -> Any:
    if isinstance(value, list):
        return [_bytes_as_text(item) for item in value]
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value


def _text_as_bytes(value: Any) -> Any:
    if isinstance(value, list):
        return [_text_as_bytes(item) for item in value]
    return value.encode(errors="surrogateescape") if isinstance(value, str) else value


def schema_to_json(schema: Schema) -> dict[str, Any]:
    return {
        key: {"type": type(spec).__name__}
        | {name: _bytes_as_text(value) for name, value in spec._arguments().items()}
        for key, spec in schema.items()
    }


def schema_from_json(stored: dict[str, Any]) -> Schema:
    schema = {}
    for key, fields in stored.items():
        arguments = dict(fields)
        kind = _SPECS[arguments.pop("type")]
        if "default_value" in arguments:
            arguments["default_value"] = _text_as_bytes(arguments["default_value"])
        if isinstance(arguments["dtype"], list):
            arguments["dtype"] = np.lib.format.descr_to_dtype(arguments["dtype"])
        schema[key] = kind(**arguments)
    return schema


class Usage(NamedTuple):
    """What some rows held under one key. It is stored in manifests, as a list."""

    dtype: str
    present: int
    fewest: int
    most: int
    scalar: bool

    def joined(self, other: Usage, key: str) -> Usage:
        if self.dtype != other.dtype:
            raise FeatureError(
                f"feature {key!r}: expected {self.dtype} values, as in other records, got "
                f"{other.dtype}; give it the same type everywhere"
            )
        return Usage(
            self.dtype,
            self.present + other.present,
            min(self.fewest, other.fewest),
            max(self.most, other.most),
            self.scalar and other.scalar,
        )

    def spec(self, key: str, rows: int) -> Spec:
        """Objects in a picture vary in number, whatever these rows happen to hold."""
        constant = self.present >= rows and self.fewest == self.most > 0
        if not constant or key.startswith("image/object/"):
            return VarLenFeature(self.dtype)
        return FixedLenFeature([] if self.scalar else [self.most], self.dtype)


def usages_of(tallies: Mapping[str, Tally]) -> dict[str, Usage]:
    return {
        key: Usage(tally.dtype, tally.present, tally.fewest, tally.most, tally.scalar)
        for key, tally in tallies.items()
        if tally.dtype and tally.present
    }


def join_usages(total: dict[str, Usage], more: Mapping[str, Iterable[Any]]) -> None:
    for key, fields in more.items():
        usage = Usage(*fields)
        total[key] = total[key].joined(usage, key) if key in total else usage
