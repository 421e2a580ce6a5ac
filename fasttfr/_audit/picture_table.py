"""Reads the records once, and keeps what the audit needs of each picture."""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from .._catalog.shards import Catalog, Shard
from .._loader.fields import ImageFields, Row
from .._loader.pipeline import Pipeline, Threads
from .._loader.records import ImageRecords, PendingPicture
from .._loader.targets import LoadedPicture, Place, Target, Targets
from .._loader.view import View
from .._native import content_hash
from .._pixels.formats import Size
from .._records.epochs import Epochs
from .._records.image_keys import ENCODED, FILENAME, LABEL, TEXT
from .._records.record import shard_and_number
from .._skips import UnusableImage
from .fingerprints import LENGTH, SIDE, Fingerprints, Floats, are_blank, fingerprints_of
from .mean_std import MeanAndStd

Label = str | tuple[str, ...] | None

_BATCH_SIZE = 64


class KeyArguments(NamedTuple):
    """The readers' arguments that say where a record has its picture and its label."""

    image_key: str | None
    label_key: str | None
    shape: tuple[int, ...] | None


class RecordPlace(NamedTuple):
    """Where a picture can be read again. `content` is the hash that it had in the audit."""

    shard: Shard
    fields: ImageFields
    record: int
    frame: int
    content: int


def picture_hash(value: Any) -> int:
    """Hashes a picture's feature, or the first of its frames.

    The hash is the same whether the feature was decoded with a schema or without one.
    """
    if isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        value = next(iter(np.ravel(np.array(value, object))), None)
    if isinstance(value, np.ndarray):
        value = value.tobytes()
    return content_hash(value) if isinstance(value, bytes) else 0


def _label_of(fields: ImageFields, row: Row) -> Label:
    texts = fields.label_texts(row)
    return tuple(texts) if len(texts) > 1 else next(iter(texts), None)


class _Seen(NamedTuple):
    picture: PendingPicture
    name: str | None
    label: Label
    content: int
    size: Size
    damage: str | None


def _seen(picture: PendingPicture, size: Size, damage: str | None) -> _Seen:
    fields, row = picture.fields, picture.row()
    name, content = fields.file_name(row) or None, picture_hash(row.get(fields.keys[ENCODED]))
    return _Seen(picture, name, _label_of(fields, row), content, size, damage)


def _on_damaged(picture: PendingPicture, problem: UnusableImage) -> list[_Seen]:
    return [_seen(picture, (0, 0), problem.skip.message(False))]


class _Notes(Target):
    """The audit's one target, which notes each picture on the thread that decoded it."""

    keys = (ENCODED, FILENAME, LABEL, TEXT)

    def of(self, shown: LoadedPicture) -> _Seen:
        return _seen(shown.picture, shown.stored, None)

    def stacked(self, values: list[Any], place: Place) -> list[_Seen]:
        return values


class PictureTable:
    """Columns with a row for each picture, split after split."""

    def __init__(self, keys: KeyArguments, workers: int | None) -> None:
        self._keys = keys
        self._view = View(
            size=SIDE,
            channels=3,
            dtype="float32",
            value_range=(0, 1),
            channels_first=True,
            strict=True,
        )
        self._pipeline = Pipeline(self._view, _BATCH_SIZE, False, workers, _on_damaged)
        self.workers = self._pipeline.workers
        self.splits: dict[str, range] = {}
        self.fields: dict[str, ImageFields] = {}  # of the splits that have records
        self.names: list[str | None] = []
        self.labels: list[Label] = []
        self.indexes = array("q")  # of each one's record within its split
        self.contents = array("Q")  # digests of the stored pictures
        self.heights, self.widths = array("q"), array("q")
        self.damaged: dict[int, str] = {}
        self.blank: list[int] = []
        self.levels = MeanAndStd()  # of the largest split
        self.largest = ""
        self._fingerprints = bytearray()
        self._record_keys = array("q")
        self._shards: dict[str, list[Shard]] = {}
        self._labels: dict[Label, Label] = {}  # one object for all that are equal

    def __len__(self) -> int:
        return len(self.names)

    @property
    def fingerprints(self) -> Fingerprints:
        return np.frombuffer(self._fingerprints, np.int8).reshape(-1, LENGTH)

    def read(self, split: str, catalog: Catalog, on_records: Callable[[int], object]) -> None:
        """Adds the pictures of one split. `on_records` gets the number of records in each batch."""
        records = ImageRecords(Epochs(catalog), *self._keys)
        notes, threads = Targets({"notes": _Notes()}, is_single=True), Threads(self.workers)
        pictures = records.pictures(wanted=notes.keys)
        first, levels, index, last_key = len(self), MeanAndStd(), -1, None
        with closing(self._pipeline.steps(pictures, notes, 0, 0, threads)) as steps:
            for step in steps:
                before = index
                self._measure(step.images, step.targets, levels)
                for seen in step.targets:
                    if seen.picture.record.key != last_key:  # Frames share a record.
                        index, last_key = index + 1, seen.picture.record.key
                    self._note(seen, index)
                self.fields[split] = seen.picture.fields
                on_records(index - before)
        threads.stop()
        self.splits[split], self._shards[split] = range(first, len(self)), catalog.shards
        if set(self.labels[first:]) == {"-1"}:  # as TFDS marks a test set without labels
            self.labels[first:] = [None] * (len(self) - first)
        if levels.count > self.levels.count:
            self.levels, self.largest = levels, split

    def _measure(self, thumbnails: Floats, batch: list[_Seen], levels: MeanAndStd) -> None:
        is_sound = np.array([seen.damage is None for seen in batch])
        self._fingerprints += fingerprints_of(thumbnails).tobytes()
        self.blank += (len(self) + np.flatnonzero(are_blank(thumbnails) & is_sound)).tolist()
        levels.add(thumbnails[is_sound], [seen.picture for seen in batch if seen.damage is None])

    def _note(self, seen: _Seen, index: int) -> None:
        if seen.damage is not None:
            self.damaged[len(self)] = seen.damage
        self.names.append(seen.name)
        self.labels.append(self._labels.setdefault(seen.label, seen.label))
        self.indexes.append(index)
        self.contents.append(seen.content)
        self.heights.append(seen.size[0])
        self.widths.append(seen.size[1])
        self._record_keys.append(seen.picture.record.key)

    def split_of(self, row: int) -> str:
        return next(name for name, rows in self.splits.items() if row in rows)

    def origin(self, row: int) -> RecordPlace:
        split = self.split_of(row)
        rows, shards, fields = self.splits[split], self._shards[split], self.fields[split]
        shard, record = shard_and_number(self._record_keys[row])
        first = bisect_left(self.indexes, self.indexes[row], rows.start, rows.stop)
        return RecordPlace(shards[shard], fields, record, row - first, self.contents[row])
