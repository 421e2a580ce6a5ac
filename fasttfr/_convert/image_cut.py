"""Cuts images by fractions: copies stay together, and what the folder holds keeps its split."""

from __future__ import annotations

import numpy as np

from .._dataset.cut import FREE, Cut, Integers, joined_by_content
from .._dataset.items import Hashes, positions_among
from .._storage.files import Indexes
from .image_records import ImageRecords
from .stored_items import StoredItems


def name_hashes(records: ImageRecords, rows: Indexes) -> Hashes:
    """Of each image's group, or else of its name."""
    names, groups = records.labelling.groups or (records.images.names, slice(None))
    return names.hashes(records.options.output.seed)[groups][rows]


def _classes_of(records: ImageRecords, labels: Integers) -> tuple[Integers, Integers]:
    """Pairs each place among these labels with each class that the label has."""
    sets = records.labelling.labels.sets
    if sets is None:
        return np.arange(len(labels)), labels
    own = [sets[label] for label in labels.tolist()]
    places = np.repeat(np.arange(len(own)), list(map(len, own)))
    return places, np.array([each for classes in own for each in classes], np.int64)


def _held(cut: Cut, records: ImageRecords, rows: Indexes, stored: StoredItems) -> Integers:
    """Each row's stored side, or FREE. It is found by content, else by name, and by group."""
    items, contents = stored.items.rows, records.contents[rows]
    by_content = cut.held(contents, items["content"], stored.sides)
    is_elsewhere = np.isin(items["content"], contents[contents != 0])
    named = (stored.rows >= 0) & ~is_elsewhere
    by_name = np.full(len(records.images), FREE, np.int32)
    by_name[stored.rows[named]] = stored.sides[named]
    held = np.where(by_content == FREE, by_name[rows], by_content)
    # Only the stored pictures that the source lacks are looked up by group.
    absent = ~is_elsewhere & ~np.isin(stored.rows, rows)
    by_group = cut.held(records.group_hashes[rows], items["group"][absent], stored.sides[absent])
    return cut.either(held, by_group)


def sides_of(
    cut: Cut, records: ImageRecords, rows: Indexes, stored: StoredItems, appends: bool
) -> Integers:
    """If it `appends`, the stored pictures stay beside these rows, whose contents must be known."""
    labels, items = records.labelling.labels.positions[rows], stored.items.rows
    hashes = joined_by_content(name_hashes(records, rows), records.contents[rows])
    held = _held(cut, records, rows, stored) if len(items) else None
    members, kept = _classes_of(records, labels), None
    if appends:
        classes = positions_among(records.label_entries.hashes(0), items["label"])
        classes[~items["stored"]] = -1
        kept = cut.counts(classes, stored.sides, len(records.label_entries))
        shown = _classes_of(records, np.flatnonzero(kept[:, cut.largest]))[1]
        lacking = ~np.isin(members[1], shown)
        members = members[0][lacking], members[1][lacking]
    elif records.objects is not None and records.labelling.labels.ids is None:
        boxes, starts = records.objects.rows_of(rows)
        images = np.repeat(np.arange(len(rows)), np.diff(starts))
        members = images, records.objects.rows["class"][boxes]
    return cut.sides(hashes, labels, held, kept, members)
