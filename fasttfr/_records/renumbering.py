"""Gives datasets that are read or written together one list of classes, by name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce

import numpy as np

from .._catalog.shards import Catalog, Shard
from .._dataset.classes import ClassList
from .._dataset.schema import LABEL, OBJECT_LABEL, OBJECT_TEXT, TEXT, Schema, Specs, joint_names
from .._errors import DatasetError, FeatureError
from .._messages import arg
from .._native import Decoder
from .amending import amended
from .record import records_of
from .scan import Opener, scanning

_ROLES = (LABEL, TEXT), (OBJECT_LABEL, OBJECT_TEXT)  # in the order of Schema.class_lists


def joint_classes(schemas: Iterable[Schema]) -> tuple[ClassList, ClassList]:
    """Returns the lists of labels and of objects. The first schema keeps its ids, and new names
    follow."""
    distinct = {id(each): each for each in schemas}.values()
    labels = dict.fromkeys(each.classes for each in distinct if each.classes)
    objects = dict.fromkeys(each.object_classes for each in distinct if each.object_classes)
    return (
        reduce(lambda whole, more: whole.extended(more.names), labels or [ClassList()]),
        reduce(ClassList.joined, objects, ClassList()),
    )


def _stored_names(
    shard: Shard, key: str, text_key: str, opened: Opener
) -> Iterator[tuple[int, bytes | None]]:
    """Yields each id in the records with the name beside it. A negative id means no label."""
    decoder = Decoder()
    for record in amended(records_of(opened(shard)), [shard]):
        with suppress(FeatureError):
            row = decoder.decode_sequence(record.payload)[0]
            if isinstance(ids := row.get(key), np.ndarray) and ids.dtype == np.int64:
                names = row.get(text_key)
                if not isinstance(names, list) or len(names) != len(ids):
                    names = [None] * len(ids)
                yield from (pair for pair in zip(ids.tolist(), names, strict=True) if pair[0] >= 0)


def _with_stored_names(shard: Shard, named: Shard, which: int, opened: Opener) -> Shard:
    """Gives a shard without a class list one from the names in its records.

    `named` is a shard that has such a list. `which` is 0 for labels, and 1 for objects.
    """
    own, other, (role, text_role) = shard.schema or Schema(), named.schema, _ROLES[which]
    assert other is not None
    key = other.label_keys[which]
    if not key or own.class_lists[which] or own.keys.get(role, key) != key:
        return shard
    if own.specs is not None and key not in own.specs:
        return shard
    text_key, names = (other.keys | own.keys).get(text_role, text_role), dict[int, bytes]()
    for id_, name in _stored_names(shard, key, text_key, opened):
        if name is None or names.setdefault(id_, name) != name:
            raise DatasetError(
                f"{shard.path} has no one class name for the id {id_} under {key!r}, so it cannot "
                f"be matched to the classes of {named.path}; write it with {arg('classes', ...)}, "
                f"or first rewrite it with a transform that adds each name as {text_key!r}"
            )
    if not names:
        return shard
    ids = tuple(sorted(names))
    classes = ClassList(tuple(names[id_].decode(errors="surrogateescape") for id_ in ids), ids)
    own = replace(own, object_classes=classes) if which else replace(own, classes=classes)
    own.keys = own.keys | ({role: key} if role in other.keys else {})
    return replace(shard, schema=own)


def _all_named(shards: Sequence[Shard], opened: Opener) -> Sequence[Shard]:
    for which in range(len(_ROLES)):
        if named := next((s for s in shards if s.schema and s.schema.class_lists[which]), None):
            shards = [_with_stored_names(shard, named, which, opened) for shard in shards]
    return shards


def with_joint_classes(
    splits: Sequence[Sequence[Shard]], opened: Opener = scanning
) -> list[list[Shard]]:
    """Returns the shards, each with the joint lists in its schema and the ids that it must
    change."""
    declared = [shard.schema for shards in splits for shard in shards if shard.schema]
    splits = [_all_named(shards, opened) for shards in splits]
    schemas = {id(s.schema): s.schema for shards in splits for s in shards if s.schema}
    labels, objects = joint = joint_classes([*declared, *schemas.values()])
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


def join_classes(
    catalog: Catalog, specs: Specs | None = None, opened: Opener = scanning, only_ids: bool = False
) -> None:
    """Gives the catalog's shards joint class lists, unless the reader's `specs` leave labels out.

    Unless it is for `only_ids`, it refuses masks and keypoints among the `specs` that do not agree.
    """
    if not only_ids:
        joint_names(catalog.schemas, specs)
    schemas = catalog.schemas.values()
    keys = {key for each in schemas if each for key in each.label_keys}
    if len(schemas) > 1 and (specs is None or not keys.isdisjoint(specs)):
        (catalog.shards,) = with_joint_classes([catalog.shards], opened)
