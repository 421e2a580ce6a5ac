"""The package's exceptions."""

from __future__ import annotations

from typing import Any

from ._messages import safe_text

_TRACEBACK = "Traceback (most recent call last):\n"


class Error(Exception):
    """The base of every error that fasttfr defines.

    Example::

        try:
            rows = list(fasttfr.Reader("members.tfrecord"))
        except fasttfr.Error as error:
            print(error)
    """

    __module__ = "fasttfr"

    def __init__(self, *lines: object) -> None:
        """Each argument is one line. A line break within it is a user's text, and is escaped."""
        if lines and _TRACEBACK in str(lines[0]):  # PyTorch rebuilds a worker's error from that
            lines = tuple(str(lines[0]).split("\n"))
        super().__init__(*(safe_text(str(line)) for line in lines))

    def __str__(self) -> str:
        return "\n".join(self.args)


class CorruptRecordError(Error, ValueError):
    """A file is cut, damaged or no TFRecord at all.

    ``index`` is the number of the first bad record in ``path``, from 0, and ``offset`` is
    where it starts. In a compressed file, offsets count decompressed bytes.

    Example::

        try:
            fasttfr.count("members.tfrecord")
        except fasttfr.CorruptRecordError as error:
            print(error.path, error.index, error.offset)
    """

    __module__ = "fasttfr"

    def __init__(self, path: str, index: int = -1, offset: int = -1, problem: str = "") -> None:
        # PyTorch rebuilds a worker's exception from its message alone.
        super().__init__(
            f"{path}: record {index} at offset {offset}: {problem}" if problem else path
        )
        self.path = path if problem else ""
        self.index = index
        self.offset = offset
        self._problem = problem

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path or str(self), self.index, self.offset, self._problem)


class FeatureError(Error, ValueError, TypeError):
    """A value does not fit its feature, or a record is not the Example that was asked for.

    Example::

        try:
            fasttfr.encode_example({"id": 2**64})
        except fasttfr.FeatureError as error:
            print(error)
    """

    __module__ = "fasttfr"

    _misfit: tuple[str, InvalidValue] | None = None


class ImageError(Error, ValueError):
    """A picture cannot be used, or too many of a job's pictures cannot.

    Example::

        try:
            fasttfr.write_images("photos", "checked", on_error="raise")
        except fasttfr.ImageError as error:
            print(error)
    """

    __module__ = "fasttfr"


class DatasetError(Error, ValueError):
    """A dataset, or the labels or table for one, is unfinished, ambiguous or inconsistent.

    Example::

        try:
            reader = fasttfr.Reader("out")
        except fasttfr.DatasetError as error:
            print(error)
    """

    __module__ = "fasttfr"


class StorageError(OSError):
    """Remote storage failed, and the message names the URL."""


class StreamDamage(Exception):
    """A compressed stream cannot go on. The scanner adds the location."""


class InvalidValue(Exception):
    """A value does not fit. Whoever knows the record and the key makes it a FeatureError."""

    def __init__(
        self, problem: str, advice: str = "", *, row: int = 0, position: int | None = None
    ) -> None:
        super().__init__(problem)
        self.problem, self.advice = problem, advice
        self.row, self.position = row, position

    def located(self, place: str, key: str, noun: str = "feature") -> FeatureError:
        where = f"{noun} {key!r}" + ("" if self.position is None else f"[{self.position}]")
        where = f"{place}, {where}" if place else where
        error = FeatureError(f"{where}: {self.problem}{self.advice}")
        error._misfit = key, self
        return error


class FloatAmongIntegers(InvalidValue):
    """A float follows integers. If the key's kind is open, the encoder starts again with floats."""


class RoundedValue(InvalidValue):
    """float32 would change an id, a time or an amount, and its key is not declared float32."""

    def __init__(self, value: float, stored: float, position: int | None = None) -> None:
        super().__init__(
            f"{value} would be stored as {stored}, since float32 keeps about seven digits",
            "; to keep them all, give the key only integers, or declare it in a schema as int64 or "
            "as a RawFeature of float64; to accept the rounding, pass np.float32 values, or "
            "declare it as float32",
            position=position,
        )


class UnevenLists(InvalidValue):
    """The lists within a list differ in length, which a flat feature could not tell."""

    def __init__(self, length: int, other: int, row: int = 0) -> None:
        super().__init__(
            f"expected equally long lists within a list, got {length} value(s) and then {other}",
            "; store their lengths under another key and join them, or declare the key in a "
            "schema as a VarLenFeature, which joins them",
            row=row,
        )


def misfit_of(error: FeatureError) -> tuple[str, InvalidValue]:
    """Gives the key and the fault of an error's value, for a caller that knows a better place.

    It raises the error again if that is not about one value.
    """
    if error._misfit is None:
        raise error
    return error._misfit
