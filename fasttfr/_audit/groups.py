"""The groups of copies in the two forms that `group_by` takes: by file name, and by record."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from .._records.image_keys import ENCODED
from .matching import Partition
from .survey import Survey, digest_of

_SYNSET = "image/class/synset"  # Only the ImageNet preset has it.


def _file_names(survey: Survey, copies: Partition) -> list[str | None]:
    """The stored names, with the folders that it takes to tell their files apart.

    The ImageNet preset stores no folders, and splits that were written one by one do not store
    their own. A name that repeats whatever is put before it stays as it is.
    """
    splits = [split for split, rows in survey.splits.items() for _ in rows]
    columns = survey.names, splits, survey.labels
    files = list(zip(copies.leaders.tolist(), survey.labels, strict=True))
    lacks_classes = any(_SYNSET in (fields.specs or ()) for fields in survey.fields.values())
    path = "{label}/{name}" if lacks_classes else "{name}"
    for template in dict.fromkeys(["{name}", path, "{split}/" + path]):
        names: list[str | None] = [
            name and template.format(name=name, split=split, label=label)
            for name, split, label in zip(*columns, strict=True)
        ]
        named = dict(zip(names, files, strict=True))
        if all(named[name] == file for name, file in zip(names, files, strict=True) if name):
            return names
    return survey.names


class Groups(dict[str, str]):
    """Maps each file name to the lowest name in its group, for `write_images`.

    `rewrite` calls it with a row instead, which it knows by its picture and so needs no name.
    """

    def __init__(self, survey: Survey, copies: Partition) -> None:
        together, rows = deepcopy(copies), np.arange(len(survey))
        contents = np.array(survey.contents, np.uint64)
        # No cut parts the frames of a record, the records of one content, or those of one name.
        starts = np.diff(survey.indexes, prepend=-1) != 0
        starts[[own.start for own in survey.splits.values() if own]] = True
        together.join_equal(rows, starts.cumsum())
        together.join_equal(rows[starts], contents[starts])
        names, firsts = _file_names(survey, together), dict[str, int]()
        same_name = [
            firsts.setdefault(name, row) if name else row for row, name in enumerate(names)
        ]
        together.join(rows, np.array(same_name))

        leaders, lowest = together.leaders.tolist(), dict[int, str]()
        for name in sorted(firsts):
            self[name] = lowest.setdefault(leaders[firsts[name]], name)
        self._contents, places = np.unique(contents[starts], return_index=True)
        self._groups = contents[together.leaders[starts][places]]
        self._picture_keys = sorted({fields.keys[ENCODED] for fields in survey.fields.values()})

    def __call__(self, row: Mapping[str, Any]) -> int | None:
        """None for a picture that was not audited."""
        picture = next((row[key] for key in self._picture_keys if key in row), None)
        content = np.uint64(digest_of(picture))
        place = min(int(self._contents.searchsorted(content)), len(self._contents) - 1)
        return int(self._groups[place]) if self._contents[place] == content else None
