"""What the records of a new split mean, carried over from the datasets that they come from."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from .._catalog.contents import Catalog
from .._dataset.conflicts import class_ids
from .._dataset.manifest import Manifest
from .._errors import FeatureError
from .._options import warn
from .._records.image_keys import LABEL, OBJECT_LABEL
from .._records.inference import inferred_schema, surveyed
from .._records.merging import Described, conflict, merged_schema, merged_table
from .._records.schema import Schema, schema_from_json
from .._records.survey import summarise
from .._threads import map_all

Renumbering = dict[str, dict[int, int]]  # for some keys, the new id of each old one

_READERS_OPTIONS = ("encoding", "keys", "frame_keys", "float_pictures")
_TFDS_OBJECT_LABEL = "objects/label"


@dataclass
class Meaning:
    """The parts of a manifest that readers use. `options` and `shapes` tell how pictures are
    stored."""

    schema: Schema | None = None
    table: dict[str, Any] | None = None
    classes: list[str] | None = None
    label_offset: int = 0
    object_classes: dict[str, int] | None = None
    image_keys: dict[str, str] | None = None
    options: dict[str, Any] = field(default_factory=dict)
    shapes: list[list[int]] = field(default_factory=list)


def label_keys(image_keys: dict[str, str] | None) -> tuple[str | None, str]:
    """Of the pictures' ids, and of the objects'."""
    return (image_keys or {}).get(LABEL), (image_keys or {}).get(OBJECT_LABEL, _TFDS_OBJECT_LABEL)


def _nfc(name: str) -> str:
    return unicodedata.normalize("NFC", name)


class Numbering:
    """One list of classes for all the sources. The first keeps its ids, and new names follow."""

    def __init__(self, parts: Sequence[Catalog]) -> None:
        manifests = {id(each.manifest): each.manifest for each in parts if each.manifest}.values()
        first = next((each for each in manifests if each.classes), Manifest("", ""))
        self.classes, self.offset = list(first.classes or ()), first.label_offset
        self._ids = class_ids(first)
        self.objects: dict[str, int] = {}
        self._object_ids: dict[str, int] = {}
        for manifest in manifests:
            for name in manifest.classes or ():
                if _nfc(name) not in self._ids:
                    self._ids[_nfc(name)] = self.offset + len(self.classes)
                    self.classes.append(name)
            for name, id_ in (manifest.object_classes or {}).items():
                if _nfc(name) not in self._object_ids:
                    taken = self.objects.values()
                    own = max(taken) + 1 if id_ in taken else id_
                    self.objects[name] = self._object_ids[_nfc(name)] = own

    def changes(self, manifest: Manifest | None) -> Renumbering:
        if manifest is None:
            return {}
        numbered = list(enumerate(manifest.classes or (), manifest.label_offset))
        # Two classes may have one name, as ImageNet's cranes do, so equal lists stay as they are.
        is_same = numbered == list(enumerate(self.classes, self.offset))[: len(numbered)]
        labels = {} if is_same else {id_: self._ids[_nfc(name)] for id_, name in numbered}
        named = (manifest.object_classes or {}).items()
        objects = {id_: self._object_ids[_nfc(name)] for name, id_ in named}
        return {
            key: ids
            for key, ids in zip(label_keys(manifest.image_keys), (labels, objects), strict=True)
            if key is not None and any(old != new for old, new in ids.items())
        }


def _place(part: Catalog) -> str:
    return part.shards[0].path


def _description(part: Catalog, surveys: bool) -> Described | None:
    """None if the records' schema is unknown, or if no one schema fits them."""
    if (manifest := part.manifest) is not None and manifest.schema is not None:
        return Described(_place(part), schema_from_json(manifest.schema), table=manifest.table)
    if surveys and not (survey := surveyed(part.shards)).others:
        with suppress(FeatureError):
            schema = inferred_schema(summarise(survey.features), survey.records)
            return Described(_place(part) if survey.records else "", schema, declared=False)
    return None


def _image_keys(parts: Sequence[Catalog]) -> dict[str, str] | None:
    keys: dict[str, tuple[str, str]] = {}
    for part in parts:
        for role, key in ((part.manifest and part.manifest.image_keys) or {}).items():
            first, place = keys.setdefault(role, (key, _place(part)))
            if first != key:
                raise conflict(role, place, f"stored as {first!r}", _place(part), f"as {key!r}")
    return {role: key for role, (key, _) in keys.items()} or None


def _check_labels(
    key: str | None, described: list[tuple[Catalog, Described | None]], named: Catalog
) -> None:
    """Records without the label would pass for pictures of no class."""
    for part, each in described:
        if key is None or each is None or (part.manifest and part.manifest.classes):
            continue
        if key not in each.schema:
            raise conflict(key, _place(named), "the label", each.place, "absent")
        warn(
            f"{each.place} has no class names, so its ids under {key!r} stay as they are, and are "
            f"taken to mean the classes of {_place(named)}"
        )
        return


def meaning_of(
    parts: Sequence[Catalog], numbering: Numbering, surveys: bool, workers: int
) -> Meaning:
    """With `surveys`, files without a stored schema are read for theirs. They always are
    beside files with one."""
    parts = list({id(each.manifest or each): each for each in parts if each.shards}.values())
    surveys = surveys or any(each.manifest and each.manifest.schema for each in parts)
    found = map_all(lambda part: _description(part, surveys), parts, workers)
    described = [
        (part, each) for part, each in zip(parts, found, strict=True) if not each or each.place
    ]
    known = [each for _, each in described if each is not None]
    meaning, manifests = Meaning(), [each.manifest for each in parts if each.manifest]
    meaning.image_keys = _image_keys(parts)
    if named := next((each for each in parts if each.manifest and each.manifest.classes), None):
        meaning.classes, meaning.label_offset = numbering.classes, numbering.offset
        _check_labels(label_keys(meaning.image_keys)[0], described, named)
    schema = merged_schema(known, warns=True)
    if len(known) == len(described):
        meaning.schema, meaning.table = schema, merged_table(known)
    if any(each.object_classes for each in manifests):
        meaning.object_classes = numbering.objects
    for name in _READERS_OPTIONS if len(manifests) == len(parts) > 0 else ():
        value = manifests[0].options.get(name)
        if value is not None and all(each.options.get(name) == value for each in manifests):
            meaning.options[name] = value
    shapes = {tuple(s) for each in manifests for shard in each.shards for s in shard.shapes}
    meaning.shapes = list(map(list, sorted(shapes)[:2]))
    return meaning
