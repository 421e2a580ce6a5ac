"""Cuts the records of rewrite and write_table by fractions, as the images of write_images are."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from .._dataset.cut import Cut, Integers, Marks, joined_by_content
from .._dataset.inspection import good_records
from .._dataset.items import Hashes, mixed
from .._dataset.manifest import Manifest
from .._dataset.plan import Rows
from .._dataset.schema import LABEL, Schema
from .._dataset.split import Split
from .._errors import DatasetError
from .._messages import arg, listed
from .._native import Decoder, Strings, content_hash
from .._records.image_keys import ENCODED
from .._threads import map_all
from .copied_records import CopiedRecords

GroupBy = str | Callable[[dict[str, Any]], object] | None
_BYTES_AT_ONCE, _RECORDS_AT_ONCE = 4 << 20, 64
_FEW = 10  # equal rows, which even a small table may have


class _Columns(NamedTuple):
    """The hashes by which some records are cut. The last two are empty where they do not apply."""

    contents: Hashes
    groups: Hashes
    labels: Hashes

    @classmethod
    def joined(cls, parts: Iterable[_Columns]) -> _Columns:
        nothing = cls(*np.zeros((3, 0), np.uint64))
        return cls(*map(np.concatenate, zip(nothing, *parts, strict=True)))


def _hash_of(values: Any) -> int:
    """Hashes a feature as it is decoded without a schema. Returns 0 if it has no value."""
    if values is None or not len(values):
        return 0
    return content_hash(values.data if isinstance(values, np.ndarray) else b"\0".join(values))


class _Marker:
    """Hashes records for a cut.

    The content of an image record is its picture, so it keeps its side under a new name or label.
    That of any other record is its bytes, or its values under the `compared` keys if there are any.
    """

    def __init__(self, schema: Schema, group_by: GroupBy, compared: Sequence[str]) -> None:
        self._compared = compared
        self._picture, self._label = schema.keys.get(ENCODED), schema.keys.get(LABEL)
        self._specs, self._group_by = schema.specs, group_by
        if isinstance(group_by, str) and schema.specs and group_by not in schema.specs:
            raise DatasetError(
                f"{arg('group_by', group_by)} names no feature; there are {listed(schema.specs)}"
            )

    def marks(self, records: Strings) -> _Columns:
        contents, groups, labels = records.content_hashes(), [], []
        plain, typed = Decoder(), Decoder(self._specs, lists=True)
        decodes = self._picture or self._compared or self._group_by is not None
        for number, record in enumerate(records if decodes else ()):
            features = plain.decode(record, str)
            if self._compared:
                hashes = [_hash_of(features.get(key)) for key in self._compared]
                contents[number] = content_hash(np.array(hashes, np.uint64).data)
            contents[number] = _hash_of(features.get(self._picture or "")) or contents[number]
            if self._picture and self._label:
                labels.append(_hash_of(features.get(self._label)))
            if isinstance(self._group_by, str):
                groups.append(_hash_of(features.get(self._group_by)))
            elif self._group_by is not None:
                group = np.asarray(self._group_by(typed.decode(record, str))).tolist()
                groups.append(0 if group is None else content_hash(ascii(group).encode()))
        return _Columns(contents, np.array(groups, np.uint64), np.array(labels, np.uint64))


def stored_records(split: Split, manifest: Manifest) -> Iterable[Strings]:
    """Yields the good records of a split, some at a time."""
    for entry in manifest.shards:
        if (split.folder / entry.name).exists():
            count = max(_BYTES_AT_ONCE * entry.records // max(entry.size, 1), _RECORDS_AT_ONCE)
            records = good_records(split.folder / entry.name)
            while some := list(islice(records, min(count, _BYTES_AT_ONCE // 64))):
                yield Strings.of(some)


def _compared_keys(schema: Schema, stored: Iterable[Manifest | None]) -> list[str]:
    """Returns the columns that the stored table shares, if any have moved, come or gone."""
    keys = list(schema.specs or ())
    older = next((list(each.schema.specs or ()) for each in stored if each), keys)
    return [] if older == keys else sorted({*keys} & {*older})


def _check_repeats(cut: Cut, contents: Hashes) -> None:
    """Refuses too many equal rows, which may be copies or cases that happen to be alike."""
    most = int(np.unique(contents, return_counts=True)[1].max(initial=0))
    if most > max(min(cut.fractions.values()) * len(contents), _FEW):
        raise DatasetError(
            f"{most:,} of the {len(contents):,} records are equal, which is more than a split has "
            "room for, and equal ones stay together; drop them if they are copies, and otherwise "
            "add a column that numbers the rows"
        )


def record_sides(
    cut: Cut,
    records: CopiedRecords,
    rows: Rows,
    schema: Schema,
    group_by: GroupBy,
    seed: int,
    stored: Mapping[Split, Manifest | None],
    appends: bool,
) -> Integers:
    """Returns each row's side. A record that the `stored` splits hold keeps the side that it has.

    If the call `appends`, the stored records count towards the fractions.
    """
    compared = [] if appends else _compared_keys(schema, stored.values())
    marker = _Marker(schema, group_by, compared)
    workers = 1 if callable(group_by) else records.workers
    new = _Columns.joined(records.each_run(rows, marker.marks, workers))
    if not (appends or compared or ENCODED in schema.keys):
        _check_repeats(cut, new.contents)
    if not new.groups.all():
        row = new.groups.argmin()
        raise DatasetError(f"record {row} has no group for {arg('group_by')}; give it one")

    def marks_of(split: Split) -> _Columns:
        manifest = stored[split]
        return _Columns.joined(
            map(marker.marks, stored_records(split, manifest) if manifest else ())
        )

    parts = map_all(marks_of, list(stored), workers)
    old = _Columns.joined(parts)
    sides = np.repeat(np.arange(len(parts)), [len(each.contents) for each in parts])
    if group_by is None:
        hashes = mixed(new.contents, seed)
        held = cut.held(Marks(new.contents), Marks(old.contents), sides, appends)
    else:
        hashes = joined_by_content(mixed(new.groups, seed), new.contents)
        marks = Marks(new.contents, new.groups), Marks(old.contents, old.groups)
        held = cut.held(*marks, sides, appends)
    if not len(new.labels):  # Only tables can be appended, and their rows have no classes.
        kept = cut.counts(np.zeros_like(sides), sides, 1) if appends else None
        return cut.sides(hashes, None, held, kept)
    classes = np.unique(new.labels, return_inverse=True)[1]
    return cut.sides(hashes, classes, held, None, (np.arange(len(classes)), classes))
