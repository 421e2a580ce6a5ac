"""Joins the schemas and the column types of datasets that are read or written as one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from .._errors import DatasetError
from .._options import warn
from .._specs import RawFeature, Spec, VarLenFeature
from .schema import Schema


class Described(NamedTuple):
    """What one of the datasets holds. `table` is as a manifest stores it."""

    place: str
    schema: Schema
    declared: bool = True  # or inferred from the records
    table: dict[str, Any] | None = None


def conflict(key: str, one: str, here: object, other: str, there: object) -> DatasetError:
    return DatasetError(
        f"feature {key!r} is {here} in {one} but {there} in {other}; keep them apart, or first "
        "rewrite one with a transform that makes it like the other"
    )


def _agrees(spec: Spec, other: Described, key: str) -> bool:
    """Records alone show neither a shape nor that a length may vary."""
    rule, own = spec._rule(), other.schema.get(key)
    if own is None:
        return not rule.required
    return own == spec or (not other.declared and rule.length in (-1, own._rule().length))


def _merged_spec(key: str, sources: Sequence[Described], warns: bool) -> Spec:
    having = [each for each in sources if key in each.schema]
    first = next((each for each in having if each.declared), having[0])
    spec = first.schema[key]
    for each in having:
        if (dtype := each.schema[key]._rule().dtype) != spec._rule().dtype:
            raise conflict(key, first.place, spec._rule().dtype, each.place, dtype)
    odd = next((each for each in sources if not _agrees(spec, each, key)), None)
    if odd is None:
        return spec
    there = odd.schema.get(key, "absent")
    if any(isinstance(each.schema[key], RawFeature) for each in having):
        raise conflict(key, first.place, spec, odd.place, there)
    if warns and first.declared and not isinstance(spec, VarLenFeature):
        warn(
            f"feature {key!r} is {spec} in {first.place} but {there} in {odd.place}, so the merged "
            "schema has it as a VarLenFeature"
        )
    return VarLenFeature(spec._rule().dtype)


def merged_schema(sources: Sequence[Described], warns: bool = False) -> Schema:
    """A key that differs in length, or that some lack, takes any length."""
    keys = dict.fromkeys(key for each in sources for key in each.schema)
    return {key: _merged_spec(key, sources, warns) for key in keys}


def merged_table(sources: Sequence[Described]) -> dict[str, Any] | None:
    """A column keeps its Arrow type if all who have its features give it that one."""
    tables = [each.table or {"columns": []} for each in sources]
    if all(table == tables[0] for table in tables):
        return sources[0].table if sources else None
    by_name = [{column["name"]: column for column in table["columns"]} for table in tables]
    columns = []
    for name in dict.fromkeys(name for own in by_name for name in own):
        alike = [own[name] for own in by_name if name in own]
        keys = list(dict.fromkeys(key for column in alike for key in column["keys"]))
        untyped = (each for each, own in zip(sources, by_name, strict=True) if name not in own)
        types = {column["type"] for column in alike}
        if len(types) > 1 or any(key in each.schema for each in untyped for key in keys):
            if not types <= {"int64", "string", "large_string", "float", "double", "null"}:
                warn(
                    f"column {name!r} is {alike[0]['type']} in only some of the sources, so it is "
                    "read as its features are stored; write them with one type to keep it"
                )
            continue
        nullable = len(alike) < len(sources) or any(column["nullable"] for column in alike)
        columns.append(alike[0] | {"nullable": nullable, "keys": keys})
        if alike[0]["type"].startswith("dictionary"):  # each has its own categories
            stored = (one for each in alike for one in (each["arrow"], *each.get("others", ())))
            columns[-1]["others"] = list(dict.fromkeys(stored))[1:]
            if columns[-1]["others"] and alike[0]["type"].endswith("ordered=1>"):
                warn(
                    f"column {name!r} has other ordered categories in some of the sources, and "
                    "those follow the first one's; give all the same categories to keep the order"
                )
    return {"columns": columns}
