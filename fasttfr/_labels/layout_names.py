"""Tells folders that arrange a collection, such as train2017 or part-003, from classes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection

from .._catalog.split_names import SPLIT_WORD, is_split_word

_CONTAINERS = (
    "image|img|im|photo|picture|pic|frame|file|data|dataset|set|jpeg|jpg|png|tif|tiff|rgb|raw|all"
    "|mask|annotation|thumbnail|unlabell?ed"
)
_PARTS = (
    "part|partition|shard|batch|chunk|fold|folder|dir|split|subset|volume|vol|disk|disc|archive"
    "|pack|bucket|block|segment|seq|sequence|download|upload|export"
)
# Words may also be run together, as in jpegimages and trainset.
_LAYOUT_WORD = re.compile(rf"(?:(?:(?:mini)?(?:{SPLIT_WORD})|{_CONTAINERS}|{_PARTS})(?:e?s)?)+")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")
_YEAR = re.compile(r"(?<![0-9])(?:19|20)[0-9]{2}$")
_PADDED = re.compile(r"0[0-9]+")
# Alone, these are layout; beside ordinary names, they are classes like those.
_ALSO_CLASSES = re.compile(
    r"(?:train|training|valid|photo|picture|frame|file|set|raw|all|mask|part|fold|folder|split"
    r"|disk|disc|archive|pack|bucket|block|volume|shard|segment|jpeg|png|rgb)s?"
)


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _is_layout(words: list[str]) -> bool:
    """A single letter beside such words numbers a part, as in part_a."""
    longer = [word for word in words if len(word) > 1]
    return bool(longer) and all(map(_LAYOUT_WORD.fullmatch, longer))


def layout_names(names: Collection[str]) -> list[str]:
    """Those of the sibling folders that are named like splits, stores of images or parts."""
    if all(map(str.isdecimal, names)):
        return sorted(names) if any(map(_PADDED.fullmatch, names)) else []
    words = {name: _words(name) for name in sorted(names)}
    layout = [name for name in words if _is_layout(words[name])]
    if len(layout) == len(names):
        return layout
    # celeba_part1 beside celeba_part2, and VOC2007 beside VOC2012, differ only in their numbers.
    shared, *others = set(map(tuple, words.values()))
    numbered = len(names) > 1 and not others
    if numbered and (any(map(_LAYOUT_WORD.fullmatch, shared)) or all(map(_YEAR.search, names))):
        return list(words)
    # cars_train beside cars_test is a split, but "bullet train" beside "test tube" is a class.
    rests = {
        name: tuple(word for word in each if not is_split_word(word))
        for name, each in words.items()
        if any(map(is_split_word, each))
    }
    uses = Counter(rests.values())
    splits = {name for name, rest in rests.items() if uses[rest] > 1 or len(names) == 1}
    return sorted(
        splits.union(name for name in layout if not _ALSO_CLASSES.fullmatch(name.lower()))
    )
