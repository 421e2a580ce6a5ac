"""Takes a SequenceExample apart, puts it together, and applies specs to its feature lists."""

from __future__ import annotations

from collections.abc import Callable, Container
from typing import Any

import numpy as np

from .._dataset.schema import Specs
from .._errors import FeatureError, InvalidValue
from .._native import LIST_PREFIX, Decoder, Encoder
from .._specs import FixedLenSequenceFeature, Spec, VarLenFeature

Row = dict[str, Any]

_NO_STRINGS = np.zeros(0, "S1")  # unlike [], it has a kind


def context_and_lists(
    decoder: Decoder, payload: bytes, place: Callable[[], str]
) -> tuple[Row, Row]:
    """Decodes either kind of record. An Example's features are a context without lists."""
    try:
        return decoder.decode_sequence(payload, place)
    except FeatureError:
        return decoder.decode(payload, place), {}  # or the error for what is no Example either


def list_name(key: str, taken: Container[str]) -> str:
    """Returns the name of a feature list in a row, with a prefix if a feature has its key."""
    return LIST_PREFIX + key if key in taken else key


def storable(value: Any) -> Any:
    """Returns a value that was read in a form that is written again with the same kind."""
    return _NO_STRINGS if type(value) is list and not value else value


def encoded(encoder: Encoder, context: Row, lists: Row) -> bytes:
    if not lists:
        return encoder.encode(context)
    return encoder.encode_sequence(context, {k: list(map(storable, s)) for k, s in lists.items()})


def lists_in_columns(path: str, advice: str) -> FeatureError:
    return FeatureError(
        f"{path} holds SequenceExamples, whose feature lists would be left out; {advice}"
    )


def dtype_of(values: Any) -> str:
    """Returns the kind of a feature that was decoded without a schema."""
    return "string" if isinstance(values, list) else str(values.dtype)


def _steps(spec: Spec, steps: list[Any] | None) -> Any:
    if steps is None and not getattr(spec, "allow_missing", isinstance(spec, VarLenFeature)):
        raise InvalidValue(
            "the record has no such feature list; pass allow_missing=True to allow that"
        )
    dtype, finished = spec._rule().dtype, []
    for step, values in enumerate(steps or ()):
        try:
            if values is not None and dtype_of(values) != dtype:
                raise InvalidValue(
                    f"expected {dtype} values, got {dtype_of(values)}; fix the dtype in the schema"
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
