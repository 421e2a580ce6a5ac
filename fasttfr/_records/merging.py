"""Joins the schemas of datasets that are read or written as one."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

from .._dataset.classes import ClassList
from .._dataset.schema import LABEL, PictureLayout, Schema, Specs, joint_names
from .._errors import DatasetError
from .._messages import listed, warn
from .._options import require_pyarrow
from .._specs import RawFeature, Spec, VarLenFeature

Schemas = Mapping[str, Schema]  # each under the path of a file that it describes

_TIME_TYPE = re.compile(r"\b(timestamp|date32|date64|time32|time64|duration)\[")
_TIME_UNIT = re.compile(r"(?<=\[)(s|ms|us|ns)\b")
_UNITS = ("s", "ms", "us", "ns")


def conflict(key: str, one: str, here: object, other: str, there: object) -> DatasetError:
    return DatasetError(
        f"feature {key!r} is {here} in {one} but {there} in {other}; keep them apart, or first "
        "rewrite one with a transform that makes it like the other"
    )


def _agrees(spec: Spec, own: Spec | None, is_inferred: bool) -> bool:
    """Whether `spec` also reads a source whose own spec is `own`, or which lacks the key.

    An inferred spec need only agree in length, since records show no shape, nor that a length may
    vary.
    """
    rule = spec._rule()
    if own is None:
        return not rule.required
    return own == spec or (is_inferred and rule.length in (-1, own._rule().length))


def merged_spec(
    key: str, schemas: Schemas, inferred: Collection[str] = (), warns: bool = False
) -> Spec:
    """Returns the spec that reads this key in all the sources. At least one must declare it."""
    sources = {place: each.specs for place, each in schemas.items() if each.specs is not None}
    having = {place: specs[key] for place, specs in sources.items() if key in specs}
    first = next((place for place in having if place not in inferred), next(iter(having)))
    spec = having[first]
    for place, own in having.items():
        if own._rule().dtype != spec._rule().dtype:
            raise conflict(key, first, spec._rule().dtype, place, own._rule().dtype)
    odd = next((at for at in sources if not _agrees(spec, having.get(at), at in inferred)), None)
    if odd is None:
        return spec
    there = having.get(odd, "absent")
    if any(isinstance(own, RawFeature) for own in having.values()):
        raise conflict(key, first, spec, odd, there)
    if warns and first not in inferred and not isinstance(spec, VarLenFeature):
        warn(
            f"feature {key!r} is {spec} in {first} but {there} in {odd}, so the merged schema has "
            "it as a VarLenFeature"
        )
    return VarLenFeature(spec._rule().dtype)


def declared_keys(schemas: Schemas) -> list[str]:
    return list(dict.fromkeys(key for each in schemas.values() for key in each.specs or ()))


def merged_specs(schemas: Schemas, inferred: Collection[str] = (), warns: bool = False) -> Specs:
    """Returns specs for all the sources. A key that differs in length, or that some sources lack,
    takes any length.

    `inferred` are the places whose specs were found in their records, and not declared.
    """
    return {key: merged_spec(key, schemas, inferred, warns) for key in declared_keys(schemas)}


def _in_one_order(name: str, columns: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """Returns the column with the one order of categories that fits those of all the sources."""
    from graphlib import CycleError, TopologicalSorter

    pyarrow = require_pyarrow("ordered categories")
    from .column_types import column_from_json, table_to_json, with_room_for

    typed = [column_from_json(each) for each in columns.values()]
    orders: list[list[Any]] = [
        [] if each.categories is None else each.categories.to_pylist() for each in typed
    ]
    steps = {step for order in orders for step in pairwise(order)}
    sorter = TopologicalSorter[Any]({value: () for order in orders for value in order})
    for lower, higher in steps:
        sorter.add(higher, lower)
    try:
        merged = list(sorter.static_order())
    except CycleError:
        merged = None
    if merged is None or not steps.issuperset(pairwise(merged)):
        shown = dict(zip(map(listed, orders), columns, strict=True))
        found = " and ".join(f"{order} in {place}" for order, place in list(shown.items())[:2])
        raise DatasetError(
            f"column {name!r} has the ordered categories {found}, which give no one order; write "
            "each with all the categories"
        )
    categories = pyarrow.array(merged, typed[0].field.type.value_type)
    whole = typed[0]._replace(
        field=with_room_for(categories, typed[0].field), categories=categories
    )
    return dict(table_to_json([whole], {})["columns"][0])


def _with_one_type(name: str, columns: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    """Merges columns of the same type. A dictionary keeps the categories of every source."""
    first = next(iter(columns.values()))
    stored = (one for each in columns.values() for one in (each["arrow"], *each.get("others", ())))
    others = list(dict.fromkeys(stored))[1:]
    if not first["type"].startswith("dictionary"):
        return first
    if others and first["type"].endswith("ordered=1>"):
        return _in_one_order(name, columns)
    return first | {"others": others}


def _finest_unit(column: dict[str, Any]) -> list[int]:
    return [_UNITS.index(unit) for unit in _TIME_UNIT.findall(column["type"])]


def _merged_column(
    name: str, columns: Mapping[str, dict[str, Any]], untyped: Sequence[str]
) -> dict[str, Any] | None:
    """Returns the column for all the sources, or None if their types differ harmlessly.

    It raises if equal stored numbers would mean different times. `untyped` are the places that have
    the column's features, and no Arrow type for them.
    """
    columns = {at: each for at, each in columns.items() if each["type"] != "null"} or columns
    types = {each["type"]: at for at, each in columns.items()}
    types |= {"no column of a table": untyped[0]} if untyped else {}
    if len(types) == 1:
        return _with_one_type(name, columns)
    time = next((kind for kind in types if _TIME_TYPE.search(kind)), None)
    if time is None:
        return None
    # Times are stored as microseconds, whatever their unit.
    for kind, place in types.items():
        if _TIME_UNIT.sub("", kind) != _TIME_UNIT.sub("", time):
            raise DatasetError(
                f"column {name!r} is {time} in {types[time]} but {kind} in {place}, so equal "
                "numbers would mean different things; write both with one type, or keep them apart"
            )
    return max(columns.values(), key=_finest_unit)


def merged_table(schemas: Schemas) -> dict[str, Any] | None:
    """Merges the Arrow types. A column keeps its type if all sources with its features agree."""
    tables = {place: each.table or {"columns": []} for place, each in schemas.items()}
    if all(one == other for one, other in pairwise(tables.values())):
        return next((each.table for each in schemas.values()), None)
    by_name: dict[str, dict[str, dict[str, Any]]] = {}
    for place, table in tables.items():
        for column in table["columns"]:
            by_name.setdefault(column["name"], {})[place] = column
    merged = []
    for name, columns in by_name.items():
        keys = list(dict.fromkeys(key for each in columns.values() for key in each["keys"]))
        untyped = [
            place
            for place, each in schemas.items()
            if place not in columns and not (each.specs or {}).keys().isdisjoint(keys)
        ]
        if column := _merged_column(name, columns, untyped):
            nullable = len(columns) < len(schemas) or any(c["nullable"] for c in columns.values())
            merged.append(column | {"nullable": nullable, "keys": keys})
    return {"columns": merged}


def _merged_keys(schemas: Schemas) -> dict[str, str]:
    keys: dict[str, tuple[str, str]] = {}
    for place, schema in schemas.items():
        for role, key in schema.keys.items():
            first, first_place = keys.setdefault(role, (key, place))
            if first != key:
                raise conflict(role, first_place, f"stored as {first!r}", place, f"as {key!r}")
    return {role: key for role, (key, _) in keys.items()}


def _merged_meaning(schemas: Schemas) -> Schema:
    """Merges all but the specs and the Arrow types. The sources must share their class lists."""
    values = list(schemas.values())
    return Schema(
        classes=next((each.classes for each in values if each.classes), ClassList()),
        object_classes=next((each.object_classes for each in values if each.object_classes), None),
        keys=_merged_keys(schemas),
        layout=PictureLayout.shared([each.layout for each in values]),
        multi_hot=any(each.multi_hot for each in values),
    )


def schema_for_pictures(sources: Mapping[str, Schema | None]) -> Schema:
    """Returns the schema by which to read the pictures of these sources together.

    Readers of pictures pass over most features, so a key that no one spec fits is no error here.
    It is left out of the specs.
    """
    schemas = {place: each or Schema() for place, each in sources.items()}
    if len(schemas) == 1:
        return next(iter(schemas.values()))
    merged = _merged_meaning(schemas)
    if not all(each.keys for each in schemas.values()):
        # One source's raw shape says nothing of a source that declares no roles. And that source
        # may have labels, which only the names of its keys can show.
        merged.layout = replace(merged.layout, shapes=[])
        if LABEL not in merged.keys:
            merged.keys = {}
    if all(each.specs is not None for each in schemas.values()):
        merged.specs = {}
        for key in declared_keys(schemas):
            with suppress(DatasetError):
                merged.specs[key] = merged_spec(key, schemas)
    return merged


def merged_schema(schemas: Schemas, inferred: Collection[str]) -> Schema:
    """Returns the schema of all these records in one split. They must share their class lists."""
    merged, names = _merged_meaning(schemas), joint_names(schemas)
    merged.mask_classes, merged.keypoints = names.mask_classes, names.keypoints
    if merged.classes and (label := merged.label_keys[0]):
        named = next(place for place, each in schemas.items() if each.classes)
        for place, each in schemas.items():
            # Records without the label would pass for pictures of no class.
            if not each.classes and each.specs is not None and label not in each.specs:
                raise conflict(label, named, "the label", place, "absent")
    specs = merged_specs(schemas, inferred, warns=True)
    if all(each.specs is not None for each in schemas.values()):
        merged.specs, merged.table = specs, merged_table(schemas)
    return merged
