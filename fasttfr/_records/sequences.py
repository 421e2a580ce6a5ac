"""Applies a schema to the feature lists of a SequenceExample, or says that they are left out."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._dataset.schema import Specs
from .._errors import InvalidValue
from .._options import warn
from .._specs import FixedLenSequenceFeature, Spec, VarLenFeature


def warn_of_lists(place: str) -> None:
    place = place or "the record"
    warn(
        f"{place} is a SequenceExample, and this gives only the context of such records; "
        "Reader.sequences() gives their feature lists too"
    )


def _dtype_of(values: Any) -> str:
    return "string" if isinstance(values, list) else str(values.dtype)


def _steps(spec: Spec, steps: list[Any] | None) -> Any:
    if steps is None and not getattr(spec, "allow_missing", isinstance(spec, VarLenFeature)):
        raise InvalidValue(
            "the record has no such feature list; pass allow_missing=True to allow that"
        )
    dtype, finished = spec._rule().dtype, []
    for step, values in enumerate(steps or ()):
        try:
            if values is not None and _dtype_of(values) != dtype:
                raise InvalidValue(
                    f"expected {dtype} values, got {_dtype_of(values)}; fix the dtype in the schema"
                )
            finished.append(spec._finish_step(values))
        except InvalidValue as invalid:
            invalid.position = step
            raise
    if isinstance(spec, FixedLenSequenceFeature) and dtype != "string":
        return np.array(finished, dtype).reshape(len(finished), *spec.shape)
    return finished


def shape_lists(lists: dict[str, Any], schema: Specs, place: Callable[[], str]) -> dict[str, Any]:
    shaped = {}
    for key, spec in schema.items():
        try:
            shaped[key] = _steps(spec, lists.get(key))
        except InvalidValue as invalid:
            raise invalid.located(place(), key, "feature list") from None
    return shaped
