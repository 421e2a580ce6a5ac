"""Notices class names that look like lists of labels."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from .._tables.lists import is_bracketed, separator_of, split_names

_JOINERS = re.compile(r"\s*[/+&]\s*")


class Several(NamedTuple):
    """A cell and the labels in it. `splits` says that a declared list gives those."""

    text: str
    labels: list[str]
    splits: bool = True


def _combinations(parts: dict[str, list[str]], names: Collection[str]) -> list[str]:
    """Spaces are common in one name, so there the other names must show that words combine."""
    orders = Counter(map(frozenset, set(map(tuple, parts.values()))))
    vocabulary = {word for words in parts.values() for word in words}
    outnumbered = len(orders) > len(vocabulary)
    return [
        text
        for text, words in parts.items()
        if len(words) > 1
        and (
            outnumbered
            or orders[frozenset(words)] > 1
            or all(word in names for word in words)
            or all(map(str.isdecimal, words))
        )
    ]


def several_labels(names: Collection[str], known: Collection[str]) -> Several | None:
    """A name among a column's distinct ones that may be several, unless it is a known class."""
    separator, classes = separator_of(names), set(known)
    parts = {text: split_names(text, separator) for text in names}
    lists = [text for text in names if is_bracketed(text) and (text[0] == "[" or parts[text][1:])]
    if separator is None:
        lists += _combinations(parts, names)
    else:
        # "tench, Tinca tinca" is one name, as long as no other cell has a part of it.
        uses = Counter(part for each in parts.values() for part in set(each))
        lists += [
            text
            for text, each in parts.items()
            if len(each) > 1
            and (", " not in text or any(uses[part] > 1 or part.isdecimal() for part in each))
        ]
    if lists := [text for text in lists if text not in classes]:
        text = min(lists, key=lambda text: (len(parts[text]) < 2, text))
        return Several(text, parts[text])
    for text in sorted(set(names) - classes):
        for labels in (_JOINERS.split(text), text.split()):
            if len(labels) > 1 and all(label in names for label in labels):
                return Several(text, labels, splits=False)
    return None
