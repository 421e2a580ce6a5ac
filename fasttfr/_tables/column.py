"""One column of a table, and where its cells are."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def text_of(cell: Any) -> str:
    """A frame's value as an id or a name. A blank is empty."""
    if isinstance(cell, bytes):
        return cell.decode(errors="surrogateescape")
    if isinstance(cell, float):
        return "" if cell != cell else str(int(cell) if cell.is_integer() else cell)
    return "" if cell is None else tidy(str(cell))


@dataclass(frozen=True)
class Column:
    """With a `delimiter`, cells are text; without, Python values with None for blanks."""

    name: str
    cells: Sequence[Any]
    delimiter: str
    row_place: Callable[[int], str]
    option: str = "columns"  # the argument that declares types

    def place(self, row: int) -> str:
        return f"{self.row_place(row)}, column {self.name!r}"

    def place_of(self, text: str) -> str:
        """Of the first cell that holds the text."""
        rows = (
            row for row, cell in enumerate(self.cells) if isinstance(cell, str) and cell == text
        )
        return self.place(next(rows))
