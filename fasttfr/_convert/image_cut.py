"""Cuts images by fractions: copies stay together, and what the folder holds keeps its split."""

from __future__ import annotations

import numpy as np

from .._dataset.cut import Cut, Integers, Marks, joined_by_content
from .._dataset.items import Hashes, positions_among
from .._storage.files import Indexes
from .image_records import PlannedImages
from .stored_items import StoredItems


def name_hashes(records: PlannedImages, rows: Indexes) -> Hashes:
    """Hashes each image's group, or else its name, with the call's seed."""
    names, groups = records.labelling.groups or (records.images.names, slice(None))
    return names.hashes(records.options.output.seed)[groups][rows]


def _classes_of(records: PlannedImages, labels: Integers) -> tuple[Integers, Integers]:
    """Pairs each place among these labels with each class that the label has."""
    sets = records.labelling.labels.sets
    if sets is None:
        return np.arange(len(labels)), labels
    own = [sets[label] for label in labels.tolist()]
    places = np.repeat(np.arange(len(own)), list(map(len, own)))
    return places, np.array([each for classes in own for each in classes], np.int64)


def image_sides(
    cut: Cut, records: PlannedImages, rows: Indexes, stored: StoredItems, appends: bool
) -> Integers:
    """Returns the side of each of these rows, whose contents must have been hashed.

    If the call `appends`, the stored pictures count towards the fractions.
    """
    labels, items = records.labelling.labels.positions[rows], stored.items.rows
    hashes = joined_by_content(name_hashes(records, rows), records.contents[rows])
    # A row's number stands for its name. It counts from 1, since 0 is unknown.
    new = Marks(records.contents[rows], records.group_hashes[rows], (rows + 1).astype(np.uint64))
    old = Marks(items["content"], items["group"], (stored.rows + 1).astype(np.uint64))
    held = cut.held(new, old, stored.sides, appends)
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
