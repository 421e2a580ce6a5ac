"""A table's rows in memory, and what the reader of each format offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any

from .._dataset.schema import Specs
from .._errors import DatasetError
from .._messages import unknown_column
from .._text import text_of, tidy
from .cells import Column, Place, looked_at

Chooser = Callable[[str], bool]  # whether the column of this name is read

DEEPEST_NESTING = 32
_NESTED = (dict, list, tuple)


@dataclass
class Table:
    """With a `delimiter`, cells are CSV text. Without, they are Python values, or None if blank.

    A column that was not read has no cells. Only `TableReader.typed` gives Arrow arrays.
    """

    name: str
    columns: dict[str, Any]
    size: int
    place: Place
    delimiter: str = ""

    def column(self, name: str) -> str:
        """Gives the name as `columns` has it. Raises if there is no such column."""
        if tidy(name) not in self.columns:
            is_declared = ":" in name and tidy(name.rpartition(":")[0]) in self.columns
            hint = " (a type is int64, float32 or string, with [] for a list)" * is_declared
            raise DatasetError(unknown_column(self.name, name, self.columns, hint))
        return tidy(name)

    def cells(self, name: str) -> Column:
        name = self.column(name)
        return Column(name, self.columns[name], self.delimiter, self.place)

    def texts(self, name: str) -> Sequence[str]:
        """Gives the cells as ids or names, without the spaces around them."""
        cells: Sequence[Any] = self.columns[self.column(name)]
        return cells if self.delimiter else list(map(text_of, cells))

    def spread(self, rows: Sequence[int], values: Iterable[Any]) -> list[Any]:
        """Puts the values into these rows of a blank column."""
        column = [None] * self.size
        for row, value in zip(rows, values, strict=True):
            column[row] = value
        return column


def inferred_values(column: Column) -> list[Any]:
    """Gives the cells as they are stored where no type is declared."""
    return looked_at(column).read(column) if column.delimiter else list(column.cells)


class TableReader(ABC):
    """Reads a table in batches. Only a user's stream cannot be read a second time."""

    name: str
    delimiter = ""
    has_header = True
    unnamed: Collection[str] = ()  # columns with a blank heading, which get names such as column_1

    @abstractmethod
    def names(self) -> list[str]:
        """Gives all the columns. Those of JSON are known only once it has been read."""

    @abstractmethod
    def batches(self, is_chosen: Chooser) -> Iterator[Table]:
        """A batch may lack a column that is blank in all its rows. Times come as ISO text."""

    @abstractmethod
    def typed(self, is_chosen: Chooser, specs: Specs) -> tuple[Any, Iterator[Table]]:
        """Gives an Arrow schema, and batches that fit it. Times keep their types.

        A column is an Arrow array or a list. Its type in the schema is null if it is read as its
        spec declares.
        """

    def may_hold_ids(self, name: str) -> bool:
        """False if the column's type shows that its cells are lists or structs."""
        return True

    def read(self, is_chosen: Chooser) -> Table:
        """Gives all the rows at once, under tidied names."""
        columns: dict[str, list[Any]] = {}
        places, starts = list[Place](), [0]
        for batch in self.batches(is_chosen):
            for name, cells in batch.columns.items():
                own = columns.setdefault(name, [])
                own.extend(repeat("" if self.delimiter else None, starts[-1] - len(own)))
                own.extend(cells)
            places.append(batch.place)
            starts.append(starts[-1] + batch.size)
        if not starts[-1]:
            raise no_rows(self.name)
        for own in columns.values():
            own.extend(repeat("" if self.delimiter else None, starts[-1] - len(own)))

        def place(row: int) -> str:
            batch = bisect_right(starts, row) - 1
            return places[batch](row - starts[batch])

        check_distinct(self.name, list(map(tidy, self.names())))
        named = {tidy(name): columns.get(name, ()) for name in self.names()}
        return Table(self.name, named, starts[-1], place, self.delimiter)


def rows_from(name: object, first: int) -> Place:
    return lambda row: f"{name}, row {first + row}"


def on_lines(name: object, lines: Sequence[int]) -> Place:
    return lambda row: f"{name}, line {lines[row]}"


def check_distinct(table: str, names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise DatasetError(f"{table} has two columns named {name!r}; rename one")


def no_rows(table: str) -> DatasetError:
    return DatasetError(f"{table} has no rows; check what made it")


def too_deep(place: str) -> DatasetError:
    return DatasetError(
        f"{place}: values are nested more than {DEEPEST_NESTING} deep; flatten them, or store "
        "them as text"
    )


def are_too_deep(values: list[Any]) -> bool:
    """Whether any of these Python values is nested too deep. One that holds itself is."""
    level = values
    for _ in range(DEEPEST_NESTING + 1):
        if not any(issubclass(kind, _NESTED) for kind in set(map(type, level))):
            return False
        nested = {id(each): each for each in level if isinstance(each, _NESTED)}
        inner = (each.values() if isinstance(each, dict) else each for each in nested.values())
        level = list(chain.from_iterable(inner))
    return True
