"""The TensorFlow specs that parse a source."""

from __future__ import annotations

from .._specs import FixedLenFeature, Spec


def as_tensorflow_spec(spec: Spec) -> Spec:
    """Returns a spec that TensorFlow has. It reads a RawFeature as one string."""
    return spec if spec._rule().to_bytes is None else FixedLenFeature([], "string")


def spec_source(spec: Spec) -> str:
    """Returns the spec as TensorFlow code."""
    spec = as_tensorflow_spec(spec)
    return "tf.io." + repr(spec).replace(repr(spec.dtype), f"tf.{spec.dtype}", 1)
