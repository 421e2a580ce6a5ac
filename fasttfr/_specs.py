"""The kinds of feature that a schema names, with TensorFlow's rules for reading them."""

from __future__ import annotations

import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._errors import FeatureError, InvalidValue, misfit_of
from ._native import Decoder, Encoder
from ._ragged import Ragged

Counts = NDArray[np.int64]  # each row's number of values, or -1 where it has none

_ARRAY_TYPES: dict[str, type] = {"int64": np.int64, "float32": np.float32, "string": object}
_TEXT_TYPES = ("string", "bytes", "str", "object", "bytes_", "str_", "object_")


class Rule(NamedTuple):
    """What the native encoder and decoder need to know of a spec."""

    dtype: str
    length: int = -1
    multiple: int = 1
    required: bool = False
    rank: int = 2  # 0 and 1 are decoded natively, to a scalar and to a flat array or list
    to_bytes: Callable[[Any], Any] | None = None
    step_length: int = -1
    accepts_loss: bool = True  # float32 may round large numbers, and uneven lists may be joined


def _dtype_name(dtype: Any) -> str:
    name = str(getattr(dtype, "name", None) or getattr(dtype, "__name__", dtype))
    if name in _TEXT_TYPES:
        return "string"
    if name not in _ARRAY_TYPES:
        raise ValueError(
            f"dtype must be 'int64', 'float32' or 'string', the only ones that a Feature holds; "
            f"got {name!r}. RawFeature(shape, dtype) stores any other"
        )
    return name


def _shape(shape: Any) -> tuple[int, ...]:
    sides = (shape,) if isinstance(shape, numbers.Integral) or shape is None else tuple(shape)
    if not all(isinstance(side, numbers.Integral) and int(side) > 0 for side in sides):
        raise ValueError(
            f"shape must hold positive integers, or be [] for a scalar; got {shape!r}. "
            "VarLenFeature takes any number of values"
        )
    return tuple(int(side) for side in sides)


def _default(value: Any, dtype: str, count: int) -> NDArray[Any]:
    """Checks a default value by encoding it, so that it obeys the rules of written values."""
    try:
        schema = {"default_value": FixedLenFeature([count], dtype)}
        row = Decoder().decode(Encoder(schema).encode({"default_value": value}))
    except FeatureError as error:
        problem = misfit_of(error)[1].problem
        raise ValueError(f"default_value does not fit the shape and dtype: {problem}") from None
    return np.array(row["default_value"], _ARRAY_TYPES[dtype])


def refuse_first(wrong: NDArray[np.bool_], problem: Callable[[int], InvalidValue]) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        invalid = problem(row)
        invalid.row = row
        raise invalid


def wrong_count(expected: object, count: int) -> InvalidValue:
    if count < 0:
        return InvalidValue(
            "expected a value, but the record has none under this key; check its spelling "
            "(`fasttfr info` lists the keys), or give a default_value or use a VarLenFeature"
        )
    return InvalidValue(
        f"expected {expected} value(s), got {count}; fix the shape, or use VarLenFeature"
    )


def ragged(values: NDArray[Any], counts: Counts) -> Ragged:
    splits = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(np.maximum(counts, 0), out=splits[1:])
    return Ragged(values, splits)


class Spec(ABC):
    dtype: Any

    @abstractmethod
    def _arguments(self) -> dict[str, Any]:
        """Gives the arguments that make an equal spec."""

    @abstractmethod
    def _rule(self) -> Rule: ...

    @abstractmethod
    def _finish(self, values: Any) -> Any:
        """Makes one row's value from its flat values or None."""

    @abstractmethod
    def _finish_batch(self, values: NDArray[Any], counts: Counts) -> Any: ...

    def _finish_step(self, values: Any) -> Any:
        return self._finish(values)

    def __repr__(self) -> str:
        shown = (
            repr(value) if name in ("shape", "dtype") else f"{name}={value!r}"
            for name, value in self._arguments().items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))


class FixedLenFeature(Spec):
    """A feature with as many values as ``shape`` holds; ``[]`` gives a scalar.

    A record without it is an error, unless there is a ``default_value``.

    Example::

        schema = {"age": fasttfr.FixedLenFeature([], "int64", default_value=-1)}
    """

    __module__ = "fasttfr"

    def __init__(self, shape: Any, dtype: Any, default_value: Any = None) -> None:
        self.shape, self.dtype, self.default_value = (
            _shape(shape),
            _dtype_name(dtype),
            default_value,
        )
        self._size = math.prod(self.shape)
        self._default = None
        if default_value is not None:
            self._default = _default(default_value, self.dtype, self._size)

    def _arguments(self) -> dict[str, Any]:
        arguments = {"shape": list(self.shape), "dtype": self.dtype}
        if self._default is not None:
            arguments["default_value"] = self._default.reshape(self.shape).tolist()
        return arguments

    def _rule(self) -> Rule:
        return Rule(self.dtype, self._size, required=self._default is None, rank=len(self.shape))

    def _finish(self, values: Any) -> Any:
        values = self._default if values is None else values
        if values is None or len(values) != self._size:
            raise wrong_count(self._size, -1 if values is None else len(values))
        array: NDArray[Any] = np.array(values, _ARRAY_TYPES[self.dtype]).reshape(self.shape)
        if self.dtype == "string" and array.ndim == 1:
            return array.tolist()
        return array[()] if array.ndim or self.dtype == "float32" else array.item()

    def _finish_batch(self, values: NDArray[Any], counts: Counts) -> NDArray[Any]:
        whole = counts == self._size
        if not whole.all():
            wrong = ~whole if self._default is None else ~whole & (counts >= 0)
            refuse_first(wrong, lambda row: wrong_count(self._size, counts[row]))
            filled = np.empty((len(counts), self._size), values.dtype)
            filled[whole], filled[~whole] = values.reshape(-1, self._size), self._default
            values = filled
        return values.reshape(len(counts), *self.shape)


class VarLenFeature(Spec):
    """A feature with any number of values. A record without it gives none.

    Example::

        schema = {"likes": fasttfr.VarLenFeature("string")}
    """

    __module__ = "fasttfr"

    def __init__(self, dtype: Any) -> None:
        self.dtype = _dtype_name(dtype)

    def _arguments(self) -> dict[str, Any]:
        return {"dtype": self.dtype}

    def _rule(self) -> Rule:
        return Rule(self.dtype, rank=1)

    def _finish(self, values: Any) -> Any:
        if values is not None:
            return values
        return [] if self.dtype == "string" else np.empty(0, self.dtype)

    def _finish_batch(self, values: NDArray[Any], counts: Counts) -> Ragged:
        return ragged(values, counts)


class InferredFeature(VarLenFeature):
    """Fixes a key's kind for an encoder. The user did not declare it, so it accepts no loss."""

    def _rule(self) -> Rule:
        return Rule(self.dtype, rank=1, accepts_loss=False)


class FixedLenSequenceFeature(Spec):
    """Any number of items of one ``shape``: the steps of a feature list, or an Example's values.

    Examples need ``allow_missing=True``, and their batches are padded with ``default_value``.

    Example::

        schema = {"points": fasttfr.FixedLenSequenceFeature([2], "float32", allow_missing=True)}
    """

    __module__ = "fasttfr"

    def __init__(
        self, shape: Any, dtype: Any, allow_missing: bool = False, default_value: Any = None
    ) -> None:
        self._item = FixedLenFeature(shape, dtype)
        self.shape, self.dtype = self._item.shape, self._item.dtype
        self.allow_missing, self.default_value = bool(allow_missing), default_value
        zero = b"" if self.dtype == "string" else 0
        self._padding = _default(zero if default_value is None else default_value, self.dtype, 1)

    def _arguments(self) -> dict[str, Any]:
        arguments = {**self._item._arguments(), "allow_missing": self.allow_missing}
        if self.default_value is not None:
            arguments["default_value"] = self._padding.item()
        return arguments

    def _rule(self) -> Rule:
        return Rule(self.dtype, multiple=self._item._size, step_length=self._item._size)

    def _finish(self, values: Any) -> Any:
        array: NDArray[Any] = np.array([] if values is None else values, _ARRAY_TYPES[self.dtype])
        items = self._finish_batch(array, np.array([len(array)]))[0]
        return items.tolist() if self.dtype == "string" and not self.shape else items

    def _finish_batch(self, values: NDArray[Any], counts: Counts) -> NDArray[Any]:
        size, counts = self._item._size, np.maximum(counts, 0)
        refuse_first(
            counts % size != 0, lambda row: wrong_count(f"a multiple of {size}", counts[row])
        )
        longest = int(counts.max(initial=0))
        padded = np.empty((len(counts), longest), values.dtype)
        padded[:] = self._padding
        padded[np.arange(longest) < counts[:, None]] = values
        return padded.reshape(len(counts), longest // size, *self.shape)

    def _finish_step(self, values: Any) -> Any:
        return self._item._finish([] if values is None else values)


class RawFeature(Spec):
    """An array of any NumPy dtype, stored as one bytes value. float64 keeps every digit.

    Example::

        schema = {"position": fasttfr.RawFeature([3], "float64")}
    """

    __module__ = "fasttfr"

    def __init__(self, shape: Any, dtype: DTypeLike) -> None:
        self.shape, self.dtype = _shape(shape), np.dtype(getattr(dtype, "as_numpy_dtype", dtype))
        if self.dtype.hasobject or not self.dtype.itemsize:
            raise ValueError(f"a RawFeature needs a dtype of fixed size, got {self.dtype}")
        self._bytes = math.prod(self.shape) * self.dtype.itemsize

    def _arguments(self) -> dict[str, Any]:
        plain = self.dtype.isnative and self.dtype.kind in "biufcmM"
        dtype = self.dtype.name if plain else np.lib.format.dtype_to_descr(self.dtype)
        return {"shape": list(self.shape), "dtype": dtype}

    def _rule(self) -> Rule:
        return Rule("string", 1, required=True, to_bytes=self._to_bytes)

    def _cast(self, value: Any, shape: tuple[int, ...]) -> NDArray[np.uint8]:
        """Casts a value. A float may round to a narrower float, and nothing else may change."""
        try:
            given = np.asarray(value)
            narrowed = given.dtype == np.float64 and self.dtype.kind in "iu"
            if narrowed and not isinstance(value, np.ndarray) and (abs(given) >= 2.0**53).any():
                given = np.array(value, object)  # NumPy has rounded the large integers of a list
            if given.dtype.kind in "SUc" and given.dtype.kind != self.dtype.kind:
                raise TypeError(f"got {given.dtype}")
            with np.errstate(all="ignore"):
                cast = given.astype(self.dtype, order="C", copy=False)
            if given.dtype.kind in "iu" and self.dtype == np.float64:
                with np.errstate(all="ignore"):
                    changed = np.asarray(cast.astype(given.dtype) != given)
            elif given.dtype.kind in "biuf" and self.dtype.kind == "f":
                changed = np.isinf(cast) & ~np.isinf(given)
            elif given.dtype == cast.dtype:
                changed = np.asarray(False)
            else:  # a NaN may stay a NaN
                changed = np.asarray((cast != given) & ((given == given) | (cast == cast)))
        except (TypeError, ValueError, OverflowError) as error:
            raise InvalidValue(f"expected an array of {self.dtype}: {error}") from None
        if changed.any() or np.ma.is_masked(value):
            position = int((changed if changed.any() else np.ma.getmask(value)).argmax())
            got = np.ma.ravel(value)[position]
            raise InvalidValue(
                f"expected a value that {self.dtype} holds, got {got}", position=position
            )
        if cast.size != math.prod(shape) or (cast.ndim > 1 and cast.shape != shape):
            raise InvalidValue(
                f"expected shape {self.shape}, got {cast.shape[len(shape) > len(self.shape) :]}"
            )
        return cast.reshape(-1).view(np.uint8)

    def _to_bytes(self, value: Any) -> Any:
        if isinstance(value, bytes | bytearray | memoryview) and self.dtype.kind != "S":
            self._check_size(memoryview(value).nbytes)
            return value
        return self._cast(value, self.shape).data

    def _wrong_size(self, size: int) -> InvalidValue:
        return InvalidValue(
            f"expected {self._bytes:,} bytes for {self.dtype} {list(self.shape)}, got {size:,}"
            "; fix the shape or the dtype"
        )

    def _check_size(self, size: int) -> None:
        if size != self._bytes:
            raise self._wrong_size(size)

    def _finish(self, values: Any) -> Any:
        if values is None or len(values) != 1:
            raise wrong_count(1, -1 if values is None else len(values))
        self._check_size(len(values[0]))
        return np.frombuffer(bytearray(values[0]), self.dtype).reshape(self.shape)[()]

    def _finish_batch(self, values: NDArray[Any], counts: Counts) -> NDArray[Any]:
        refuse_first(counts != 1, lambda row: wrong_count(1, counts[row]))
        for row, value in enumerate(values):
            try:
                self._check_size(len(value))
            except InvalidValue as invalid:
                invalid.row = row
                raise
        joined = bytearray().join(values)
        return np.frombuffer(joined, self.dtype).reshape(len(counts), *self.shape)
