"""Whether the records of an append fit the schema of the split that they join."""

from __future__ import annotations

from dataclasses import replace

from .._dataset.conflicts import refuse
from .._dataset.manifest import Manifest
from .._dataset.schema import Schema, Specs
from .._dataset.split import Split
from .._specs import Spec
from .merging import merged_table


def _fits(stored: Spec | None, new: Spec | None) -> bool:
    if stored is None or new is None:
        return stored is not None and not stored._rule().required
    old, rule = stored._rule(), new._rule()
    return stored == new or (old.dtype == rule.dtype and old.length < 0 and not old.required)


def check_specs_fit(split: Split, stored: Manifest, specs: Specs, is_whole: bool = True) -> None:
    """Raises if a spec differs from the stored one, or if whole `specs` lack a required key."""
    if (old := stored.schema.specs) is None or not stored.records:
        return
    for key in old | specs if is_whole else specs:
        if not _fits(old.get(key), specs.get(key)):
            before, now = (each.get(key, "absent") for each in (old, specs))
            unless = " unless it is declared as stored" * (key in old and key in specs)
            history = f"written with the feature {key!r} {before}, and it would be {now}{unless}"
            refuse(split, stored, history)


def appended_schema(split: Split, stored: Manifest, new: Schema, is_whole: bool = True) -> Schema:
    """The stored schema with any new classes and categories. Raises if `new` does not fit it."""
    old = stored.schema
    if not stored.records and not old.keys:
        return new
    check_specs_fit(split, stored, new.specs or {}, is_whole)
    if new.keys != old.keys:
        role = next(iter(new.keys.items() ^ old.keys.items()))[0]
        refuse(split, stored, f"written {'with' if role in old.keys else 'without'} {role!r}")
    for before, now in zip(old.class_lists, new.class_lists, strict=True):
        for name, id_ in zip(before.names, before.ids, strict=True):
            if now.names_by_id.get(id_) != name and now.id_of(name) != id_:
                refuse(split, stored, f"written with the class {name!r} as id {id_}")
    if old.table and new.table:  # release 2 called a narrowed column double
        wide = {
            (each["name"], each["type"].replace("double", "float")): each
            for each in old.table["columns"]
            if "double" in each["type"]
        }
        columns = [wide.get((each["name"], each["type"]), each) for each in new.table["columns"]]
        new = replace(new, table=new.table | {"columns": columns})
    table = merged_table({"the stored split": old, "the new rows": new})
    return replace(old, table=table, classes=new.classes, object_classes=new.object_classes)
