"""Gives datasets that are read or written together one list of classes, by name."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce

from .._catalog.contents import Shard
from .._dataset.classes import ClassList
from .._dataset.schema import Schema


def joint_classes(schemas: Iterable[Schema]) -> tuple[ClassList, ClassList]:
    """The lists of labels and of objects. The first schema keeps its ids, and new names follow."""
    distinct = {id(each): each for each in schemas}.values()
    labels = dict.fromkeys(each.classes for each in distinct if each.classes)
    objects = dict.fromkeys(each.object_classes for each in distinct if each.object_classes)
    return (
        reduce(lambda whole, more: whole.extended(more.names), labels or [ClassList()]),
        reduce(ClassList.joined, objects, ClassList()),
    )


def with_joint_classes(splits: Sequence[Sequence[Shard]]) -> list[list[Shard]]:
    """The same shards, each with the joint lists in its schema and the ids that it must change."""
    schemas = {id(s.schema): s.schema for shards in splits for s in shards if s.schema}
    labels, objects = joint = joint_classes(schemas.values())
    changes = {}
    for identity, own in schemas.items():
        schema = replace(
            own,
            classes=labels if own.classes else own.classes,
            object_classes=objects if own.object_classes else own.object_classes,
        )
        lists = zip(own.label_keys, own.class_lists, joint, strict=True)
        ids = {key: new for key, old, to in lists if key and (new := old.renumbering(to))}
        if schema.class_lists != own.class_lists:
            changes[identity] = schema, ids

    def changed(shard: Shard) -> Shard:
        if id(shard.schema) not in changes:
            return shard
        schema, ids = changes[id(shard.schema)]
        return replace(shard, schema=schema, renumbering=ids)

    return [list(map(changed, shards)) for shards in splits]
