"""Checks the specs that users pass, and infers specs from what was written."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

from .._dataset.schema import SPEC_TYPES, Specs
from .._errors import FeatureError
from .._native import Tally
from .._specs import FixedLenFeature, FixedLenSequenceFeature, Spec, VarLenFeature

SchemaLike: TypeAlias = "Mapping[str, Any] | None"


def checked_schema(schema: object) -> Specs | None:
    """Returns the user's schema as our specs. TensorFlow's own specs are accepted too."""
    if schema is None:
        return None
    if not isinstance(schema, Mapping):
        hint = ""
        if isinstance(schema, str) and schema.lower() in ("gzip", "zlib"):
            hint = f"; for compression, pass compression={schema!r}"
        raise TypeError(f"schema must be a dict of feature specs, got {schema!r}{hint}")
    checked = {}
    for key, spec in schema.items():
        if type(spec).__name__ in SPEC_TYPES and hasattr(spec, "_asdict"):
            spec = SPEC_TYPES[type(spec).__name__](**spec._asdict())
        if not isinstance(key, str) or not isinstance(spec, Spec):
            raise TypeError(
                f"a schema maps str keys to specs such as FixedLenFeature([], 'int64') or "
                f"VarLenFeature('string'); got {key!r}: {spec!r}"
            )
        checked[key] = spec
    return checked


def example_schema(schema: object) -> Specs | None:
    """As `checked_schema`, and refuses the specs that only a feature list can have."""
    checked = checked_schema(schema)
    for key, spec in (checked or {}).items():
        if isinstance(spec, FixedLenSequenceFeature) and not spec.allow_missing:
            raise ValueError(
                f"feature {key!r}: in an Example, FixedLenSequenceFeature needs allow_missing=True"
            )
    return checked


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
        """Returns the spec that fits. The keys of objects take any length, whatever these rows
        hold."""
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
