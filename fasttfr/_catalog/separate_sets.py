"""Tells whether the files of one split, by their names, are several sets or copies of one."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from .._file_names import without_codec
from .._series import INDEX_OF_TOTAL, totals_of
from .._split_names import SPLIT_WORD, Stem, counted_with_letters, stems_of, without_hashes

_NUMBER = re.compile(r"\d+")
_NAMES_A_SET = re.compile(r"(fold|(?<![a-z])(v|ver|version))[-_]?$", re.I)
_LONGEST_SIZE = 5  # longer numbers are ids, dates or offsets


def _of_several_series(names: Collection[str], split: str) -> list[str]:
    """Returns one file of each series, if the names have several stems."""
    stems, examples = stems_of(names), dict[Stem, str]()
    for name in names:
        # Loose files, as in a.tfrecord and b.tfrecord, are one set unless they speak of splits.
        if split or INDEX_OF_TOTAL.search(name) or re.search(SPLIT_WORD, name, re.I):
            examples.setdefault(stems[name], name)
    return list(examples.values()) if len(examples) > 1 else []


def _counts_shards(before: str, numbers: Sequence[str], split: str) -> bool:
    """Whether these numbers, which follow the text `before`, count shards.

    Within a split, a counter is padded with zeros or starts at 0 or 1. Sizes, as in train_224 and
    train_512, do not.
    """
    if _NAMES_A_SET.search(before):
        return False
    return not split or any(n[0] == "0" or n == "1" or len(n) > _LONGEST_SIZE for n in numbers)


def _with_one_counter(names: Collection[str], split: str) -> list[str]:
    """Returns two files whose names differ only in numbers that do not count shards, if any do."""
    lettered = counted_with_letters(names)
    by_shape: dict[tuple[tuple[str, ...], ...], dict[str, list[str]]] = {}
    for name in names:
        if name not in lettered and not INDEX_OF_TOTAL.search(name):
            text, hashes = without_hashes(without_codec(name))
            shape = (tuple(_NUMBER.split(text)), hashes)
            by_shape.setdefault(shape, {})[name] = _NUMBER.findall(text)
    for (texts, _), files in by_shape.items():
        columns = enumerate(zip(*files.values(), strict=True))
        counters = [at for at, numbers in columns if _counts_shards(texts[at], numbers, split)]
        seen: dict[tuple[str, ...], str] = {}
        for name, numbers in files.items():
            if (first := seen.setdefault(tuple(numbers[at] for at in counters), name)) != name:
                return [first, name]
    return []


def separate_sets(names: Collection[str], split: str) -> list[str]:
    """Returns one file of each set, if these files of one folder look like several sets."""
    names = list({without_codec(name): name for name in names}.values())
    return _of_several_series(names, split) or _with_one_counter(names, split)


def twin_files(names: Collection[str]) -> list[str]:
    """Returns two files that may hold the same records, in two codecs or in two shardings."""
    seen: dict[str, str] = {}
    for name in names:
        if (first := seen.setdefault(without_codec(name), name)) != name:
            return [first, name]
    totals = totals_of(names)
    if len(set(totals.values())) < 2:
        return []
    firsts: dict[Stem, str] = {}
    for name, stem in stems_of(totals).items():
        if totals[first := firsts.setdefault(stem, name)] != totals[name]:
            return [first, name]
    return []
