"""The groups of copies in the two forms that `group_by` takes: by file name, and by record."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from .._dataset.disjoint_sets import DisjointSets
from .._labels.columns import PartialGroups
from .._records.image_keys import ENCODED, SYNSET
from .picture_table import PictureTable, picture_hash


def _file_names(table: PictureTable, copies: DisjointSets) -> list[str | None]:
    """Returns a name for each picture that `write_images` can match to a file of its source.

    That is the stored name, unless different files share it. They may, since the ImageNet preset
    stores no class folders, and splits that were written one by one store no split folder. Then the
    class or the split is put in front. If that does not tell them apart either, the stored names
    are returned.
    """
    splits = [split for split, rows in table.splits.items() for _ in rows]
    columns = table.names, splits, table.labels
    files = list(zip(copies.leaders.tolist(), table.labels, strict=True))
    # Only the ImageNet preset stores a synset.
    lacks_classes = any(SYNSET in (fields.specs or ()) for fields in table.fields.values())
    path = "{label}/{name}" if lacks_classes else "{name}"
    for template in dict.fromkeys(["{name}", path, "{split}/" + path]):
        names: list[str | None] = [
            name and template.format(name=name, split=split, label=label)
            for name, split, label in zip(*columns, strict=True)
        ]
        named = dict(zip(names, files, strict=True))
        if all(named[name] == file for name, file in zip(names, files, strict=True) if name):
            return names
    return table.names


class Groups(PartialGroups):
    """Maps each file name to the lowest name in its group, for `write_images`.

    `rewrite` calls it with a row instead. It knows a row by the hash of its picture, so the records
    need no names.
    """

    def __init__(self, table: PictureTable, copies: DisjointSets) -> None:
        together, rows = deepcopy(copies), np.arange(len(table))
        contents = np.array(table.contents, np.uint64)
        # A cut cannot tell apart the frames of one record, records with equal content, or
        # records with equal names. So each of these sets joins one group.
        starts = np.diff(table.indexes, prepend=-1) != 0
        starts[[own.start for own in table.splits.values() if own]] = True
        together.join_equal(rows, starts.cumsum())
        together.join_equal(rows[starts], contents[starts])
        names, firsts = _file_names(table, together), dict[str, int]()
        same_name = [
            firsts.setdefault(name, row) if name else row for row, name in enumerate(names)
        ]
        together.join(rows, np.array(same_name))

        leaders, lowest = together.leaders.tolist(), dict[int, str]()
        for name in sorted(firsts):
            self[name] = lowest.setdefault(leaders[firsts[name]], name)
        self._contents, places = np.unique(contents[starts], return_index=True)
        self._groups = contents[together.leaders[starts][places]]
        self._picture_keys = sorted({fields.keys[ENCODED] for fields in table.fields.values()})

    def __call__(self, row: Mapping[str, Any]) -> int | None:
        """Returns the number of the row's group, or None for a picture that was not audited."""
        picture = next((row[key] for key in self._picture_keys if key in row), None)
        content = np.uint64(picture_hash(picture))
        place = min(int(self._contents.searchsorted(content)), len(self._contents) - 1)
        return int(self._groups[place]) if self._contents[place] == content else None
