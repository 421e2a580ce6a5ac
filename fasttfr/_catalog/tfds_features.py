"""Turns the features.json of TensorFlow Datasets into a Schema."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from .._dataset.classes import ClassList
from .._dataset.schema import LABEL, TFDS_OBJECT_LABEL, PictureLayout, Schema, Specs
from .._specs import FixedLenFeature, FixedLenSequenceFeature, RawFeature, Spec, VarLenFeature
from .._storage.location import Location
from .shards import Problem

_TENSORS = ("tensor", "audio", "boundingBox")
_LEGACY_KINDS = {
    "FeaturesDict": "featuresDict",
    "Sequence": "sequence",
    "Dataset": "sequence",
    "ClassLabel": "classLabel",
    "Image": "image",
    "Video": "video",
    "Text": "text",
    "Translation": "translation",
    "Tensor": "tensor",
    "Audio": "audio",
    "BBoxFeature": "boundingBox",
}
# The standard keys of an image record, and what datasets call them, the likeliest last.
_NAME_KEYS = {"image/filename": ("path", "image_name", "filename", "image/filename", "file_name")}
_SIDE_KEYS = {
    "image/height": ("height", "image/height"),
    "image/width": ("width", "image/width"),
    "image/channels": ("depth", "channels", "image/channels"),
}


@dataclass(frozen=True)
class _Leaf:
    """One feature of the stored Examples. A side of -1 varies."""

    key: str = ""
    file_stem: str = ""  # of its list of class names
    lengths: tuple[int, ...] = ()  # of the sequences around it
    sequence: str = ""  # the key of the innermost one
    kind: str = "unknown"
    shape: tuple[int, ...] = ()
    dtype: str = "string"
    encoding: str = "none"
    optional: bool = False
    classes: int = 0
    floats: bool = False  # a picture whose PNG holds the bytes of float32 values

    def child(self, name: str) -> _Leaf:
        stem = name.replace("/", ".")
        if not self.key:
            return replace(self, key=name, file_stem=stem)
        return replace(self, key=f"{self.key}/{name}", file_stem=f"{self.file_stem}-{stem}")

    def repeated(self, length: Any) -> _Leaf:
        return replace(self, lengths=(*self.lengths, int(length or -1)), sequence=self.key)


def _kind_and_content(feature: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Reads a feature in either form: {"type", "content"}, or the later protocol buffers."""
    if "type" in feature or "jsonFeature" in feature:
        name = feature.get("type") or feature["pythonClassName"]
        kind = _LEGACY_KINDS.get(name.rpartition(".")[2], "unknown")
        content = feature.get("content") or {}
        if "jsonFeature" in feature:
            content = feature["jsonFeature"]["json"]
        if isinstance(content, str):
            content = json.loads(content)
        return kind, {"features": content} if kind == "featuresDict" else content
    kind = next((kind for kind in _LEGACY_KINDS.values() if kind in feature), "unknown")
    return kind, feature.get(kind, {})


def _shape(content: dict[str, Any]) -> tuple[int, ...]:
    shape = content.get("shape") or ()
    sides = shape.get("dimensions", ()) if isinstance(shape, dict) else shape
    return tuple(-1 if side is None else int(side) for side in sides)


def _leaves(feature: dict[str, Any], place: _Leaf) -> Iterator[_Leaf]:
    kind, content = _kind_and_content(feature)
    if kind == "featuresDict":
        for name, child in sorted(content.get("features", {}).items()):
            yield from _leaves(child, place.child(name))
    elif kind == "sequence":
        yield from _leaves(content["feature"], place.repeated(content.get("length")))
    elif kind == "video":
        yield replace(place.repeated((*_shape(content), -1)[0]), kind="image")
    elif kind == "translation":
        names = content.get("languages", ())
        if content.get("variableLanguagesPerExample"):
            place, names = place.repeated(-1), ("language", "translation")
        yield from (replace(place.child(name), kind="text") for name in names)
    elif kind == "classLabel":
        classes = int(content.get("numClasses") or content.get("num_classes") or 0)
        yield replace(place, kind=kind, dtype="int64", classes=classes)
    elif kind in ("image", "text") and not content.get("use_encoder"):
        yield replace(place, kind=kind, floats=content.get("dtype") == "float32")
    elif content.get("lazyDecode"):  # the bytes of an audio file
        yield replace(place, kind="text")
    elif kind in _TENSORS:
        box = kind == "boundingBox"
        yield replace(
            place,
            kind="tensor",
            shape=_shape(content) or ((4,) if box else ()),
            dtype=content.get("dtype", "float32" if box else "int64"),
            encoding=(content.get("encoding") or "none").lower(),
            optional=bool(content.get("optional")),
        )
    else:
        yield place


def _spec(sides: tuple[int, ...], dtype: str) -> Spec:
    stored = "string"
    if "int" in dtype or dtype == "bool":
        stored = "int64"
    elif "float" in dtype:
        stored = "float32"
    if all(side > 0 for side in sides):
        return FixedLenFeature(sides, stored)
    if len(sides) > 1 and min(sides[1:]) > 0:
        return FixedLenSequenceFeature(sides[1:], stored, allow_missing=True)
    return VarLenFeature(stored)


def _specs(leaf: _Leaf) -> Specs:
    """Returns the specs of the keys under which TFDS's example_serializer stores a feature."""
    key, encoded = leaf.key, leaf.encoding != "none"
    if leaf.shape.count(-1) > 1:
        sides = replace(leaf.child("shape"), shape=(len(leaf.shape),), dtype="int64")
        value = replace(leaf.child("value"), shape=(), dtype="string")
        return _specs(replace(sides, encoding="none")) | _specs(replace(value, encoding="none"))
    whole = not leaf.lengths and not leaf.optional and all(side > 0 for side in leaf.shape)
    if leaf.encoding == "bytes" and whole and leaf.dtype not in ("bfloat16", "string"):
        return {key: RawFeature(leaf.shape, leaf.dtype)}
    shape, dtype = ((), "string") if encoded else (leaf.shape, leaf.dtype)
    if len(leaf.lengths) > 1:
        rows = [f"{key}/ragged_row_lengths_{level}" for level in range(len(leaf.lengths) - 1)]
        values = {f"{key}/ragged_flat_values": _spec((-1, *shape), dtype)}
        return values | {row: _spec((-1,), "int64") for row in rows}
    return {key: _spec((-1,) if leaf.optional else (*leaf.lengths, *shape), dtype)}


def _main(leaves: list[_Leaf], supervised: Collection[str], usual: str) -> _Leaf | None:
    """Returns the feature that the dataset trains on, else that of the usual name, else the only
    one."""
    declared = [leaf for leaf in leaves if leaf.key in supervised]
    chosen = declared if len(declared) == 1 else [leaf for leaf in leaves if leaf.key == usual]
    chosen = chosen or leaves
    return chosen[0] if len(chosen) == 1 else None


def _is_pixels(leaf: _Leaf) -> bool:
    sides = len(leaf.shape) == 2 or leaf.shape[2:] in ((1,), (2,), (3,), (4,))
    readable = leaf.dtype == "uint8" and leaf.encoding in ("none", "bytes")
    return sides and readable and min(leaf.shape) > 0


def _class_names(folder: Location, label: _Leaf, problems: list[Problem]) -> ClassList:
    file = folder / f"{label.file_stem}.labels.txt"
    data = file.read()
    lines = map(str.strip, (data or b"").decode(errors="surrogateescape").split("\n"))
    names = list(filter(None, lines))
    if data is not None and label.classes and len(names) != label.classes:
        problem = (
            f"names {len(names):,} of the {label.classes:,} classes that features.json declares; "
            "restore it, or remove it to do without names"
        )
        problems.append(Problem(str(file), problem))
        return ClassList()
    return ClassList.numbered(names)


def _layout(leaves: list[_Leaf]) -> PictureLayout:
    pictures = [leaf for leaf in leaves if leaf.kind == "image"]
    steps = [leaf for leaf in leaves if len(leaf.lengths) == 1 and not leaf.shape]
    frame_keys = {
        picture.key: [leaf.key for leaf in steps if leaf.sequence == picture.sequence]
        for picture in pictures
        if len(picture.lengths) == 1
    }
    floats = [picture.key for picture in pictures if picture.floats]
    return PictureLayout(frame_keys=frame_keys or None, float_pictures=floats or None)


def declared_schema(
    folder: Location, supervised: Collection[str], problems: list[Problem]
) -> Schema:
    """Returns the schema of all the splits. It has no specs if a feature's class is unknown."""
    data = (folder / "features.json").read()
    if data is None:  # TFDS 3 stored only the class names
        classes = _class_names(folder, _Leaf().child("label"), problems)
        return Schema(classes=classes, keys={LABEL: "label"} if classes else {})
    leaves = list(_leaves(json.loads(data), _Leaf()))
    schema = Schema(layout=_layout(leaves))
    if all(leaf.kind != "unknown" and leaf.key for leaf in leaves):
        schema.specs = {key: spec for leaf in leaves for key, spec in _specs(leaf).items()}
    for leaf in leaves:
        if leaf.key == TFDS_OBJECT_LABEL:
            schema.object_classes = _class_names(folder, leaf, problems) or None
    single = [leaf for leaf in leaves if not leaf.lengths]
    pictures = [leaf for leaf in single if leaf.kind == "image"] or list(filter(_is_pixels, single))
    labels = [leaf for leaf in single if leaf.kind == "classLabel"] or [
        leaf
        for leaf in leaves
        if leaf.key in ("label", "labels") and leaf.kind != "image" and len(leaf.lengths) < 2
    ]
    picture, label = _main(pictures, supervised, "image"), _main(labels, supervised, "label")
    raw = picture is not None and picture.kind == "tensor"
    if label is None and not raw:
        return schema  # the image readers go by the records' keys
    present = {leaf.key for leaf in single}
    roles = _NAME_KEYS if picture else _NAME_KEYS | _SIDE_KEYS
    keys = {role: key for role, usual in roles.items() for key in usual if key in present}
    if label is not None:
        keys[LABEL], schema.classes = label.key, _class_names(folder, label, problems)
    if picture is None:
        keys["image/format"] = "image/format"  # each record tells whether it is encoded
    else:
        keys["image/encoded"] = picture.key
    if picture is not None and raw:
        schema.layout = replace(schema.layout, encoding="raw", shapes=[list(picture.shape)])
    schema.keys = keys
    return schema
