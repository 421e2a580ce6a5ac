"""Gives a column of text one type, by the rules for label tables, without holding all of it."""

from __future__ import annotations

import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._options import warn
from ..._specs import FixedLenFeature, Spec
from ..cells import BLANKS, inferred_values, warn_of_units
from ..column import Column
from ..declared import declared_values, telling_cells
from ..numerals import NARROW, decimal_marks
from .rows import Place

# Cells that fit these readings whatever else the column holds, and that Arrow can convert.
_PLAIN: dict[tuple[type | None, str], str] = {
    (int, "."): r"^-?(0|[1-9][0-9]{0,17})$",
    (int, ","): r"^-?(0|[1-9][0-9]{0,17})$",
    (float, ","): r"^-?(0|[1-9][0-9]*)$",
    (float, "."): r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?$",
}
_ONE_TEXT = ("string", ())
_ARROW_TYPES: dict[type | None, Any] = {
    None: pa.null(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
}


def tidied(cells: Any) -> Any:
    """As the cells of a label table are."""
    cells = pc.utf8_trim_whitespace(cells)
    if pc.all(pc.string_is_ascii(cells)).as_py() is not False:
        return cells
    return pa.array([unicodedata.normalize("NFC", cell) for cell in cells.to_pylist()], cells.type)


class InferredColumn:
    """Show it all the cells with `look`, again while it is `unsettled`, and then `read` them.

    The type is that of a sample: the first batch, and the later cells that changed the type.
    """

    def __init__(self, name: str) -> None:
        self._name, self._delimiter = name, ""
        self._sample: list[str] = []
        self._places: list[tuple[Place, int]] = []
        self._blanks: set[str] = set()  # those in the sample
        self._reading: tuple[type | None, str] = (None, "")  # with the decimal mark
        self._is_text = self.unsettled = False
        self._doubts: list[str] = []

    @property
    def type(self) -> Any:
        return _ARROW_TYPES[self._reading[0]]

    def _with_sample(self, texts: list[str], places: list[tuple[Place, int]]) -> Column:
        def place(row: int) -> str:
            of_batch, number = (self._places + places)[row]
            return of_batch(number)

        return Column(self._name, self._sample + texts, self._delimiter, place, "schema")

    def _plain(self, cells: Any) -> Any:
        if self._reading not in _PLAIN:
            return np.zeros(len(cells), np.bool_)
        return pc.match_substring_regex(cells, _PLAIN[self._reading]).to_numpy(False)

    def _unusual(self, cells: Any, plain: Any) -> Any:
        blank = pc.is_in(cells, pa.array(self._blanks, pa.string())).to_numpy(False)
        return np.flatnonzero(~(plain | blank))

    def look(self, cells: Any, delimiter: str, place: Place) -> None:
        if self._is_text:
            return
        cells, self._delimiter = tidied(cells), delimiter
        rows = self._unusual(cells, self._plain(cells))
        if not len(rows):
            return
        texts, places = cells.take(rows).to_pylist(), [(place, row) for row in rows.tolist()]
        column, doubts = self._with_sample(texts, places), list[str]()
        values = inferred_values(column, doubts.append)
        warn_of_units(column, doubts.append)
        kind = next((type(value) for value in values if value is not None), None)
        filled = {text.translate(NARROW) for text in set(column.cells) - BLANKS}
        reading = kind, decimal_marks(filled, delimiter) if kind in (int, float) else ""
        blanks = BLANKS.intersection(texts)
        if reading != self._reading:
            self.unsettled |= self._reading in _PLAIN and kind is not str
            self._doubts = []
        if reading != self._reading or blanks or (filled and kind is str):
            self._sample += texts
            self._places += places
            self._blanks |= blanks
        self._reading, self._is_text = reading, kind is str and bool(filled)
        self._doubts = self._doubts or doubts

    def warn_of_doubts(self) -> None:
        for doubt in self._doubts:
            warn(doubt)

    def read(self, cells: Any, delimiter: str, place: Place) -> Any:
        cells = tidied(cells)
        if self._reading[0] is None:
            return pa.nulls(len(cells))
        if self._reading[0] is str:
            return pc.if_else(pc.equal(cells, ""), None, cells)
        plain = self._plain(cells)
        numbers = pc.if_else(plain, cells, None).cast(self.type)
        if not len(rows := self._unusual(cells, plain)):
            return numbers
        places = [(place, row) for row in rows.tolist()]
        column = self._with_sample(cells.take(rows).to_pylist(), places)
        values = inferred_values(column, lambda doubt: None)[len(self._sample) :]
        unusual = np.zeros(len(cells), np.bool_)
        unusual[rows] = True
        return pc.replace_with_mask(numbers, unusual, pa.array(values, self.type))


class DeclaredColumn:
    """The same for a column whose type the user has declared. Single texts stay as they are."""

    type, unsettled = pa.null(), False

    def __init__(self, name: str, spec: Spec) -> None:
        self._name, self._spec, self._telling = name, spec, set[str]()
        self._is_text = isinstance(spec, FixedLenFeature) and (spec.dtype, spec.shape) == _ONE_TEXT

    def _cells(self, cells: Any) -> list[Any]:
        if isinstance(cells, list):
            return cells
        return list((cells if self._is_text else tidied(cells)).to_pylist())

    def look(self, cells: Any, delimiter: str, place: Place) -> None:
        if not self._is_text:
            self._telling = telling_cells([*self._telling, *self._cells(cells)])

    def warn_of_doubts(self) -> None:
        """There are none before the cells are read."""

    def read(self, cells: Any, delimiter: str, place: Place) -> list[Any]:
        column = Column(self._name, self._cells(cells), delimiter, place, "schema")
        return declared_values(column, self._spec, range(len(cells)), self._telling)


def text_column(name: str, spec: Spec | None) -> InferredColumn | DeclaredColumn:
    return InferredColumn(name) if spec is None else DeclaredColumn(name, spec)
