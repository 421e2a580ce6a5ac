"""Turns a column that holds each image's objects, as Hugging Face has it, into a table of boxes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from .._tables.table import Table
from .annotations import malformed

OBJECT_COLUMNS = ("objects", "object", "annotations", "annotation", "instances")
_SINGULAR = {
    "bboxes": "bbox",
    "boxes": "bbox",
    "categories": "category",
    "classes": "class",
    "labels": "label",
    "names": "name",
}


def singular(field: str) -> str:
    return _SINGULAR.get(field, field)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def _objects(cell: Any, place: str) -> list[Mapping[str, Any]]:
    """Gives the objects of a cell, which is a list of dicts or a dict of lists."""
    if cell is None or (isinstance(cell, float) and cell != cell):
        return []
    if _is_list(cell) and all(isinstance(item, Mapping) for item in cell):
        return list(cell)
    if isinstance(cell, Mapping):
        lists = {key: value for key, value in cell.items() if _is_list(value)}
        if len(set(map(len, lists.values()))) > 1:
            lengths = {key: len(value) for key, value in lists.items()}
            raise malformed(place, f"its lists differ in length, {lengths}; correct them")
        if lists or not any(cell.values()):
            return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    raise malformed(
        place, "expected a list of objects, or a list for each of their fields, such as bbox"
    )


def table_of_objects(table: Table, name: str, per_image: Mapping[str, Sequence[Any]]) -> Table:
    """Makes a row for each object, and one for each image that has none.

    Each row also gets its image's cells of the `per_image` columns.
    """
    column, rows, objects = table.cells(name), list[int](), list[Mapping[str, Any]]()
    for row, cell in enumerate(column.cells):
        own = _objects(cell, column.place(row)) or [{}]
        rows += [row] * len(own)
        objects += own
    keys = dict.fromkeys(key for each in objects for key in each)
    columns = {singular(key): [each.get(key) for each in objects] for key in keys}
    columns = columns or {key: [None] * len(rows) for key in ("bbox", "category")}
    columns = {key: [cells[row] for row in rows] for key, cells in per_image.items()} | columns
    return Table(table.name, columns, len(rows), lambda index: table.place(rows[index]))
