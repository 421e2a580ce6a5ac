"""Folders that arrange a collection, and so are no classes: splits, and numbered archives."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from .._catalog.split_names import is_only_a_split
from .._sources.request import Found
from .._sources.source import ImageSource
from .._system import fsdecode
from .layout_names import layout_names

_COUNTER = re.compile(r"[-_.]0[0-9]{4,}(?![0-9])")  # as in WebDataset's NAME-000123
_DIGITS = re.compile(r"[0-9]+")


def top_folders(images: ImageSource) -> list[str]:
    """With "" for the pictures that lie in no folder."""
    return sorted({fsdecode(folder).partition("/")[0] for folder in images.names.folders()[0]})


def named_like_splits(folders: Iterable[str], classes: Collection[str]) -> list[str]:
    return [name for name in folders if is_only_a_split(name) and name not in classes]


def numbered_parts(stems: Collection[str]) -> set[str]:
    """Those of the archives' stems that only number the parts of a dataset."""
    series = defaultdict(list)
    for stem in stems:
        if _DIGITS.search(stem) and not is_only_a_split(stem):
            series[_DIGITS.sub("0", stem)].append(stem)
    numbered = (
        each for each in series.values() if layout_names(each) or any(map(_COUNTER.search, each))
    )
    return {stem for each in numbered for stem in each}


def paths_of_parts(found: Found) -> set[str]:
    """Of the archives that are numbered parts, from the source's root."""
    parts = numbered_parts(found.archive_stems)
    folders = found.images.names.folders()[0] if parts else ()
    steps = (fsdecode(folder).split("/") for folder in folders)
    return {
        "/".join(each[: n + 1]) for each in steps for n, name in enumerate(each) if name in parts
    }
