"""What the records of a dataset mean, and how a manifest stores that."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from .._errors import DatasetError
from .._messages import arg
from .._specs import FixedLenFeature, FixedLenSequenceFeature, RawFeature, Spec, VarLenFeature
from .classes import ClassList, index_conflict

Specs: TypeAlias = dict[str, Spec]

SPEC_TYPES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (FixedLenFeature, VarLenFeature, FixedLenSequenceFeature, RawFeature)
}

# A role is named by the key that it has in a standard image record.
LABEL, TEXT = "image/class/label", "image/class/text"
OBJECT_LABEL, OBJECT_TEXT = "image/object/class/label", "image/object/class/text"
TFDS_OBJECT_LABEL = "objects/label"
CLASS_MASK, KEYPOINT_X = "image/segmentation/class/encoded", "image/object/keypoint/x"

_PICTURE_OPTIONS = ("encoding", "keys", "frame_keys", "float_pictures")


def _bytes_as_text(value: Any) -> Any:
    if isinstance(value, list):
        return [_bytes_as_text(item) for item in value]
    return value.decode(errors="surrogateescape") if isinstance(value, bytes) else value


def _text_as_bytes(value: Any) -> Any:
    if isinstance(value, list):
        return [_text_as_bytes(item) for item in value]
    return value.encode(errors="surrogateescape") if isinstance(value, str) else value


def specs_to_json(specs: Specs) -> dict[str, Any]:
    return {
        key: {"type": type(spec).__name__}
        | {name: _bytes_as_text(value) for name, value in spec._arguments().items()}
        for key, spec in specs.items()
    }


def specs_from_json(stored: dict[str, Any]) -> Specs:
    specs = {}
    for key, fields in stored.items():
        arguments = dict(fields)
        kind = SPEC_TYPES[arguments.pop("type")]
        if "default_value" in arguments:
            arguments["default_value"] = _text_as_bytes(arguments["default_value"])
        if isinstance(arguments["dtype"], list):
            arguments["dtype"] = np.lib.format.descr_to_dtype(arguments["dtype"])
        specs[key] = kind(**arguments)
    return specs


def _two_shapes(shapes: Iterable[Sequence[int]]) -> list[list[int]]:
    """Keeps two shapes at most, which are enough to show that the pictures differ."""
    return list(map(list, sorted(set(map(tuple, shapes)))[:2]))


@dataclass(frozen=True)
class PictureLayout:
    """What readers of pictures cannot see in the records.

    A manifest stores `shapes` with its shards, and the other fields among its options.
    """

    encoding: str | None = None
    keys: dict[str, str] | None = None  # of every role, also those that no feature has
    frame_keys: dict[str, list[str]] | None = None  # the keys with a value for each of its frames
    float_pictures: list[str] | None = None  # the keys whose PNGs hold the bytes of floats
    shapes: list[list[int]] = field(default_factory=list)  # of raw pixels, two at most

    @classmethod
    def shared(cls, layouts: Sequence[PictureLayout]) -> PictureLayout:
        """Returns what holds for the records of all these layouts."""
        options = layouts[0].options() if layouts else {}
        for layout in layouts:
            options = {name: v for name, v in options.items() if getattr(layout, name) == v}
        return cls(**options, shapes=_two_shapes(s for each in layouts for s in each.shapes))

    def options(self) -> dict[str, Any]:
        return {name: v for name in _PICTURE_OPTIONS if (v := getattr(self, name)) is not None}


@dataclass
class Schema:
    """The specs, the class lists, the role of each key and the Arrow types of some records.

    Manifests and shards share one, so change only a copy.
    """

    specs: Specs | None = None  # None if they are unknown
    table: dict[str, Any] | None = None  # the Arrow types of a table's columns, as JSON
    classes: ClassList = field(default_factory=ClassList)  # without gaps
    object_classes: ClassList | None = None  # None if the records have no boxes
    keys: dict[str, str] = field(default_factory=dict)  # the key of each role
    mask_classes: dict[int, str] = field(default_factory=dict)  # a legend's name for each index
    keypoints: dict[str, list[str]] = field(default_factory=dict)  # their names, by class
    # `to_json` leaves these out, since they follow from the rest of a manifest.
    layout: PictureLayout = field(default_factory=PictureLayout)
    multi_hot: bool = False  # whether a list of labels is loaded as a multi-hot row

    @property
    def label_keys(self) -> tuple[str | None, str]:
        """The keys of the ids that `classes` and `object_classes` name."""
        return self.keys.get(LABEL), self.keys.get(OBJECT_LABEL, TFDS_OBJECT_LABEL)

    @property
    def class_lists(self) -> tuple[ClassList, ClassList]:
        """In the order of `label_keys`."""
        return self.classes, self.object_classes or ClassList()

    def without_names(self, keys: Iterable[str]) -> Schema:
        """Returns the schema for records whose ids under these keys have changed."""
        schema, (label, object_label), keys = self, self.label_keys, set(keys)
        if label in keys:
            schema = replace(schema, classes=ClassList(offset=self.classes.offset), multi_hot=False)
        if self.keys.get(CLASS_MASK) in keys:
            schema = replace(schema, mask_classes={})
        if self.keys.get(KEYPOINT_X) in keys or object_label in keys:
            schema = replace(schema, keypoints={})
        return replace(schema, object_classes=None) if object_label in keys else schema

    def to_json(self) -> dict[str, Any]:
        """Returns the fields in which a manifest stores the schema."""
        objects = self.object_classes
        return {
            "schema": None if self.specs is None else specs_to_json(self.specs),
            "classes": list(self.classes.names) or None,
            "label_offset": self.classes.offset,
            "image_keys": self.keys or None,
            "object_classes": None if objects is None else objects.ids_by_name,
            "table": self.table,
            "mask_classes": self.mask_classes or None,
            "keypoints": self.keypoints or None,
        }

    @classmethod
    def from_json(cls, manifest: Mapping[str, Any]) -> Schema:
        specs, objects = manifest.get("schema"), manifest.get("object_classes")
        options = manifest.get("options", {})
        shapes = (shape for shard in manifest["shards"] for shape in shard.get("shapes", ()))
        schema = cls(
            None if specs is None else specs_from_json(specs),
            manifest.get("table"),
            ClassList.numbered(manifest.get("classes") or (), manifest.get("label_offset", 0)),
            None if objects is None else ClassList.of(objects),
            manifest.get("image_keys") or {},
            {int(index): name for index, name in manifest.get("mask_classes", {}).items()},
            manifest.get("keypoints", {}),
            PictureLayout(
                **{name: options.get(name) for name in _PICTURE_OPTIONS}, shapes=_two_shapes(shapes)
            ),
        )
        label = (schema.specs or {}).get(schema.keys.get(LABEL, ""))
        schema.multi_hot = bool(schema.classes) and isinstance(label, VarLenFeature)
        return schema


def _check_indexes(what: str, names: Mapping[str, Mapping[int, str]], advice: str) -> None:
    """Raises if two of the places in `names` name their indexes differently."""
    distinct = {tuple(own.items()): place for place, own in names.items()}
    for one, other in combinations(distinct.values(), 2):
        if found := index_conflict(names[one], names[other]):
            here, there = found
            raise DatasetError(
                f"{what} {here} is {names[one][here]!r} in {one}, but {there} is "
                f"{names[other][there]!r} in {other}; keep them apart, or {advice}"
            )


def joint_keypoints(sources: Mapping[str, Mapping[str, list[str]]]) -> dict[str, list[str]]:
    """Joins the keypoints that some places give each class, or raises if their orders differ."""
    joint = {}
    for name in dict.fromkeys(name for own in sources.values() for name in own):
        lists = {place: own[name] for place, own in sources.items() if name in own}
        indexed = {place: dict(enumerate(points)) for place, points in lists.items()}
        advice = "export both with the same keypoints in the same order"
        _check_indexes(f"for the class {name!r}, keypoint", indexed, advice)
        joint[name] = max(lists.values(), key=len)
    return joint


def joint_names(
    schemas: Mapping[str, Schema | None], keys: Collection[str] | None = None
) -> Schema:
    """Returns a schema of only the `mask_classes` and `keypoints` that these places have together.

    Neither is renumbered, so it raises if they conflict. With `keys`, only those features count.
    """

    def having(role: str) -> dict[str, Schema]:
        known = {place: each for place, each in schemas.items() if each}
        return {
            at: each for at, each in known.items() if keys is None or each.keys.get(role) in keys
        }

    legends = {place: each.mask_classes for place, each in having(CLASS_MASK).items()}
    advice = f"write one again with {arg('mask_values')} that give each class one index in both"
    _check_indexes("in the masks, class", legends, advice)
    return Schema(
        mask_classes={index: name for own in legends.values() for index, name in own.items()},
        keypoints=joint_keypoints({at: each.keypoints for at, each in having(KEYPOINT_X).items()}),
    )
