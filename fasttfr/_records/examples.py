"""Single Examples, to and from bytes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .._errors import FeatureError
from .._native import Decoder, Encoder
from .schema import SchemaLike, example_schema

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


def as_dict(features: object, what: str = "features") -> dict[str, Any]:
    if not isinstance(features, Mapping):
        raise FeatureError(f"expected a dict of {what}, got {type(features).__name__}")
    return dict(features)


def encode_example(features: Mapping[str, Any]) -> bytes:
    """Return the serialized ``tf.train.Example`` of a dict of features.

    Example::

        data = fasttfr.encode_example({"name": "Ada", "age": 36})
    """
    return Encoder().encode(as_dict(features))


def decode_example(data: ReadableBuffer, schema: SchemaLike = None) -> dict[str, Any]:
    """Return the features of a serialized Example, as a :class:`Reader` would.

    Example::

        row = fasttfr.decode_example(fasttfr.encode_example({"age": 36}))
        assert row["age"].tolist() == [36]
    """
    payload = data if type(data) is bytes else bytes(memoryview(data))
    return Decoder(example_schema(schema)).decode(payload)
