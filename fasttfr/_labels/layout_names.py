"""Tells folders that arrange a collection, such as train2017 or part-003, from classes."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection

from .._split_names import SPLIT_WORD, is_only_a_split, is_split_word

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
_ANY_SPLIT_WORD = re.compile(SPLIT_WORD, re.I)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")
_YEAR = re.compile(r"(?<![0-9])(?:19|20)[0-9]{2}$")
_PADDED = re.compile(r"0[0-9]+")
_COUNTER = re.compile(r"[-_.]0[0-9]{4,}(?![0-9])")  # as in WebDataset's NAME-000123
_DIGITS = re.compile(r"[0-9]+")
# Alone, these are layout; beside ordinary names, they are classes like those.
_ALSO_CLASSES = re.compile(
    r"(?:train|training|valid|photo|picture|frame|file|set|raw|all|mask|part|fold|folder|split"
    r"|disk|disc|archive|pack|bucket|block|volume|shard|segment|jpeg|png|rgb)s?"
)


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _is_layout(words: list[str]) -> bool:
    """Tells whether all words are layout words. A single letter is a counter, as in part_a."""
    longer = [word for word in words if len(word) > 1]
    return bool(longer) and all(map(_LAYOUT_WORD.fullmatch, longer))


def named_like_splits(names: Collection[str]) -> list[str]:
    """Picks the folders that are named like splits.

    cars_train beside cars_test is a split, but "bullet train" beside "test tube" is a class.
    """
    by_rest = defaultdict[tuple[str, ...], dict[str, tuple[str, ...]]](dict)
    for name in filter(_ANY_SPLIT_WORD.search, names):
        words = _words(name)
        if split := tuple(filter(is_split_word, words)):
            by_rest[tuple(w for w in words if not _LAYOUT_WORD.fullmatch(w))][name] = split
    rivals = {name for group in by_rest.values() if len(set(group.values())) > 1 for name in group}
    return [name for name in names if name in rivals or is_only_a_split(name)]


def layout_names(names: Collection[str]) -> list[str]:
    """Picks the sibling folders that are named like splits, stores of images or parts."""
    if all(map(str.isdecimal, names)):
        return sorted(names) if any(map(_PADDED.fullmatch, names)) else []
    words = {name: _words(name) for name in sorted(names)}
    layout = [name for name in words if _is_layout(words[name])]
    if len(layout) == len(names):
        return layout
    if len(names) == 1:
        return [name for name in names if any(map(is_split_word, words[name]))]
    # celeba_part1 beside celeba_part2, and VOC2007 beside VOC2012, differ only in their numbers.
    shared, *others = set(map(tuple, words.values()))
    if not others and (any(map(_LAYOUT_WORD.fullmatch, shared)) or all(map(_YEAR.search, names))):
        return list(words)
    return [name for name in layout if not _ALSO_CLASSES.fullmatch(name.lower())]


def numbered_parts(stems: Collection[str]) -> set[str]:
    """Picks the archives' stems that only number the parts of a dataset."""
    series = defaultdict(list)
    for stem in stems:
        if _DIGITS.search(stem) and not is_only_a_split(stem):
            series[_DIGITS.sub("0", stem)].append(stem)
    numbered = (
        each for each in series.values() if layout_names(each) or any(map(_COUNTER.search, each))
    )
    return {stem for each in numbered for stem in each}
