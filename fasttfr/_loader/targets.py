"""What a batch gives beside its pictures: the items of `target`, found, read and stacked."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._dataset.schema import joint_names
from .._errors import DatasetError, FeatureError, InvalidValue
from .._messages import arg, listed, suggestion, warn
from .._native import BatchFiller
from .._options import bad_argument, distinct_names
from .._pixels.formats import Size
from .._pixels.transform import Transform
from .._ragged import Ragged
from .._records.epochs import Repeat
from .._records.image_keys import (
    CLASS_MASK,
    CLASS_MASK_FORMAT,
    CORNERS,
    KEYPOINT_KEYS,
    KEYPOINT_X,
    LABEL,
)
from .._records.merging import declared_keys, merged_spec
from .._records.schema import Usage
from .._records.sequences import dtype_of
from .._skips import UnusableImage
from .._specs import FixedLenFeature, RawFeature, Spec, VarLenFeature, ragged
from .extras import Extra, extra_fields
from .fields import EXTRA_ENDING
from .objects import BOX_KEYS, RecordObjects, may_have_boxes
from .records import ImageRecord, ImageRecords, PendingPicture
from .target_geometry import mask_of, moved_keypoints, objects_of, shown_box
from .view import View, transform_of

Place = Callable[[int], str]  # names a picture of the batch

_BUILT_IN = ("label", "mask", "objects", "index", "window")
_SAMPLED_RECORDS = 100
_STORE_A_SCHEMA = (
    "copy the files with fasttfr.rewrite(source, out, transform=dict), which stores a schema that "
    "fits all of them"
)


class LoadedPicture(NamedTuple):
    """A picture that has been put into its batch, and its stored size."""

    picture: PendingPicture
    stored: Size
    filler: BatchFiller

    def transform(self) -> Transform:
        return transform_of(self.filler, self.stored, self.picture.record.key)

    def objects(self) -> RecordObjects:
        return RecordObjects(self.picture.row(), self.picture.fields)


class Target(ABC):
    """One item of `target`. Threads share it. `keys` are the keys or roles that it reads."""

    keys: Sequence[str] = ()

    @abstractmethod
    def of(self, shown: LoadedPicture) -> Any: ...

    def stacked(self, values: list[Any], place: Place) -> Any:
        first = values[0]
        for number, value in enumerate(values):
            if getattr(value, "shape", None) != getattr(first, "shape", None):
                raise FeatureError(
                    f"{place(0)} and {place(number)} have labels of different lengths or kinds, "
                    "which cannot share a batch; leave batch_size out"
                )
        dtype = object if isinstance(first, bytes) else None
        return None if first is None else np.array(values, dtype)


class _Label(Target):
    keys = (LABEL,)

    def __init__(self, records: ImageRecords) -> None:
        self._records = records

    def of(self, shown: LoadedPicture) -> Any:
        picture, unlabelled = shown.picture, self._records.unlabelled
        fields = picture.fields
        label = fields.label(picture.row())
        if LABEL in fields.keys and (label is None or unlabelled):
            place = unlabelled or picture.parsed().place()
            raise FeatureError(
                f"{place} has no label under {fields.keys[LABEL]!r}; keep records without labels "
                "in files of their own, and read those by themselves"
            )
        return label


class _Index(Target):
    def __init__(self, records: ImageRecords) -> None:
        self._firsts = np.cumsum([0, *records.epochs.counts], dtype=np.int64)

    def of(self, shown: LoadedPicture) -> Any:
        record = shown.picture.record
        if isinstance(record, Repeat):
            return np.int64(-1)
        return self._firsts[record.shard] + record.number


class _Window(Target):
    def of(self, shown: LoadedPicture) -> Any:
        transform = shown.transform()
        return {
            "box": np.array(shown_box(transform), np.float32),
            "size": np.array(shown.stored, np.int64),
            "flip": np.bool_(transform.flip),
        }

    def stacked(self, values: list[Any], place: Place) -> Any:
        return {key: np.array([value[key] for value in values]) for key in values[0]}


class _Mask(Target):
    keys = (CLASS_MASK, CLASS_MASK_FORMAT)

    def of(self, shown: LoadedPicture) -> Any:
        return mask_of(shown.objects(), shown.transform())


class _Objects(Target):
    """The target "objects". `keypoints` is the least number of keypoints that each object is padded
    to, or None if the records have none."""

    def __init__(self, keypoints: int | None, has_window: bool) -> None:
        self.keys = (*BOX_KEYS, *((KEYPOINT_X,) if keypoints is None else KEYPOINT_KEYS))
        self._keypoints, self._has_window = keypoints, has_window
        self.has_boxes: set[bool] = set()

    def of(self, shown: LoadedPicture) -> Any:
        objects, transform = shown.objects(), shown.transform()
        found, kept = objects_of(objects, transform)
        self.has_boxes.add(bool(len(kept)))
        if self._keypoints is not None:
            stored = objects.keypoints()
            try:
                moved = moved_keypoints(stored, transform, self._keypoints, self._has_window)
            except DatasetError as problem:
                raise FeatureError(f"{shown.picture.parsed().place()}: {problem}") from None
            found["keypoints"] = moved[kept]
        elif objects.has_keypoints():
            raise FeatureError(
                f"{shown.picture.parsed().place()} has keypoints, and the first records have none; "
                + _STORE_A_SCHEMA
            )
        return found

    def stacked(self, values: list[Any], place: Place) -> Any:
        splits = np.cumsum([0, *(len(value["labels"]) for value in values)])
        columns = {key: [value[key] for value in values] for key in values[0]}
        if len({each.shape[1] for each in columns.get("keypoints", ())}) > 1:
            most = max(each.shape[1] for each in columns["keypoints"])
            columns["keypoints"] = [
                np.pad(each, [(0, 0), (0, most - each.shape[1]), (0, 0)])
                for each in columns["keypoints"]
            ]
        return {key: Ragged(np.concatenate(parts), splits) for key, parts in columns.items()}


class StoredFeature(Target):
    """A feature as it is stored. Its spec is `declared`, or else is what the first records
    suggest."""

    def __init__(self, key: str, spec: Spec, declared: bool) -> None:
        self.keys, self._spec, self._declared = (key,), spec, declared
        self._kind = spec._rule().dtype
        self._dtype = object if str(spec.dtype) == "string" else spec.dtype
        self.is_ragged = not isinstance(spec, FixedLenFeature | RawFeature)

    def of(self, shown: LoadedPicture) -> Any:
        values = shown.picture.row().get(self.keys[0])
        try:
            if values is not None and dtype_of(values) != self._kind:
                raise InvalidValue(f"expected {self._kind}, got {dtype_of(values)}")
            return np.asarray(self._spec._finish(values), self._dtype)[()]
        except InvalidValue as error:
            invalid = error if self._declared else self._unlike_the_first(values)
            raise invalid.located(shown.picture.parsed().place(), self.keys[0]) from None

    def _unlike_the_first(self, values: Any) -> InvalidValue:
        count = 0 if values is None else len(values)
        got = f"{count} of {dtype_of(values)}" if count else "no value"
        return InvalidValue(
            f"the first records have {self._spec!r}, but this one has {got}; {_STORE_A_SCHEMA}"
        )

    def stacked(self, values: list[Any], place: Place) -> Any:
        if self.is_ragged:
            return ragged(np.concatenate(values), np.array(list(map(len, values))))
        return np.array(values, self._dtype)


def checked_target(target: object) -> str | list[str]:
    if isinstance(target, str):
        return target
    if not isinstance(target, list | tuple) or not all(isinstance(each, str) for each in target):
        raise TypeError(bad_argument("target", "a name, or a list of names", target))
    return distinct_names("target", target)


class _Finder:
    """Tells what a name stands for, from the schemas or else from the first records."""

    def __init__(self, records: ImageRecords, view: View, names: list[str]) -> None:
        self._records, self._view, self._names = records, view, names
        schemas = records.epochs.catalog.schemas
        self._schemas = {place: each for place, each in schemas.items() if each and each.specs}
        self._declared_keys = set(declared_keys(self._schemas))
        self._all_declare = len(self._schemas) == len(schemas)

    @cached_property
    def _sample(self) -> list[ImageRecord]:
        return self._records.first_items(_SAMPLED_RECORDS)

    @cached_property
    def _keys(self) -> set[str]:
        if self._all_declare:
            return self._declared_keys
        sampled = (key for item in self._sample for key, v in item.row.items() if v is not None)
        return self._declared_keys.union(sampled)

    def _stored(self, key: str) -> StoredFeature:
        if key in self._declared_keys:
            return StoredFeature(key, merged_spec(key, self._schemas), self._all_declare)
        present = [values for item in self._sample if (values := item.row.get(key)) is not None]
        fewest, most = min(map(len, present)), max(map(len, present))
        usage = Usage(dtype_of(present[0]), len(present), fewest, most, scalar=most == 1)
        # The first records are only a sample, so any key of objects is taken to vary in length.
        if "/object/" in key or key.startswith("objects/"):
            return StoredFeature(key, VarLenFeature(usage.dtype), False)
        return StoredFeature(key, usage.spec(key, len(self._sample)), False)

    def _objects(self) -> _Objects:
        schema = self._records.schema
        if not may_have_boxes(schema):
            raise DatasetError(
                f"{self._records.first_path()} has no boxes for {arg('target', 'objects')}; write "
                "it with annotations"
            )
        if schema.keys.get(KEYPOINT_X, KEYPOINT_X) not in self._keys:
            return _Objects(None, False)
        counts = [0]
        for item in self._sample:
            try:
                counts += item.objects.keypoints().counts
            except UnusableImage as problem:
                raise item.error(problem) from None
        return _Objects(max(counts), "window" in self._names)

    def __call__(self, name: str) -> Target | Extra:
        role = {"mask": CLASS_MASK, "objects": KEYPOINT_X}.get(name, name)
        joint_names(self._schemas, [self._records.schema.keys.get(role, role)])
        if name == "label":
            return _Label(self._records)
        if name == "index":
            return _Index(self._records)
        if name == "objects":
            return self._objects()
        if name in _BUILT_IN:
            return _Mask() if name == "mask" else _Window()
        roles = self._records.schema.keys
        # An extra picture may be stored under its own name, and then the name means the picture.
        if name in self._keys and roles.get(name + EXTRA_ENDING) != name:
            return self._stored(name)
        if not self._sample:
            return _Label(self._records)  # There is no record, so any target will do.
        extras = extra_fields(self._sample[0].fields.picture_key, roles, self._keys)
        if name in extras:
            return Extra(name, extras[name], self._sample, self._view)
        known = [*_BUILT_IN, *extras, *sorted(self._keys)]
        raise DatasetError(
            f"{self._records.first_path()} has no {name!r}{suggestion(name, known)} for "
            f"{arg('target')}; choose among {listed(known, 100)}"
        )


class Targets:
    """All the items of a `target`. One name gives its value, and a list of them a dict.

    A picture's values are a list with one for each of `items`. The pipeline loads the `extras`.
    """

    def __init__(self, found: Mapping[str, Target | Extra], is_single: bool) -> None:
        self.names, self._is_single = list(found), is_single
        self.items = {name: each for name, each in found.items() if isinstance(each, Target)}
        self.extras = [each for each in found.values() if isinstance(each, Extra)]

    @classmethod
    def named(cls, target: str | list[str], records: ImageRecords, view: View) -> Targets:
        """Finds what each name of the user's `target` stands for in these records."""
        names = [target] if isinstance(target, str) else target
        find = _Finder(records, view, names)
        return cls({name: find(name) for name in names}, is_single=isinstance(target, str))

    @property
    def keys(self) -> list[str]:
        own = [key for item in self.items.values() for key in item.keys]
        return own + [key for extra in self.extras for key in extra.keys]

    def of(self, shown: LoadedPicture) -> list[Any]:
        try:
            return [item.of(shown) for item in self.items.values()]
        except UnusableImage as problem:
            raise shown.picture.parsed().error(problem) from None

    def joined(self, values: list[Any], extras: list[Any]) -> Any:
        """What the user gets for one picture, or for a batch of them."""
        found = dict(zip(self.items, values, strict=True))
        found.update(zip((extra.name for extra in self.extras), extras, strict=True))
        return found[self.names[0]] if self._is_single else {n: found[n] for n in self.names}

    def stacked(self, rows: list[list[Any]], extras: list[Any], place: Place) -> Any:
        columns = zip(self.items.values(), zip(*rows, strict=True), strict=True)
        return self.joined([item.stacked(list(column), place) for item, column in columns], extras)

    def end_pass(self) -> None:
        if isinstance(objects := self.items.get("objects"), _Objects):
            has_boxes, objects.has_boxes = objects.has_boxes, set()
            if has_boxes == {False}:
                warn(
                    f"no picture of this pass has a box under {CORNERS[0]!r}, so all targets are "
                    "empty"
                )
