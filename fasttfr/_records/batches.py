"""Fills batches, and gives their flat columns the shapes that a schema asks for."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .._dataset.schema import Specs
from .._errors import InvalidValue
from .._native import Batch, ParseAhead, Scanner
from .._specs import ragged
from .._threads import usable_cpus


def new_batch(schema: Specs | None) -> Batch:
    return Batch(None if schema is None else {key: s._rule().dtype for key, s in schema.items()})


def filler_of(batch: Batch) -> ParseAhead:
    return ParseAhead(batch, lambda: usable_cpus() > 1)


@contextmanager
def filling_from(scanner: Scanner, filler: ParseAhead) -> Iterator[None]:
    try:
        filler.begin(scanner)
        yield
    finally:
        filler.end()


def take_batch(batch: Batch, schema: Specs | None, place: Callable[[int], str]) -> dict[str, Any]:
    """Returns the batch's columns, and empties it. `place` names a row in an error."""
    columns: dict[str, Any] = {}
    for key, (values, counts) in batch.take().items():
        try:
            if values is None:
                columns[key] = None
            elif schema is None:
                columns[key] = ragged(values, counts)
            else:
                columns[key] = schema[key]._finish_batch(values, counts)
        except InvalidValue as invalid:
            raise invalid.located(place(invalid.row), key) from None
    return columns
