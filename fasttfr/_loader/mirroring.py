"""Tells from their names which keypoints change places in a mirror."""

from __future__ import annotations

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

# The first pattern that a name matches tells its side, so the L of "RIGHT_LEG" is not one.
_SIDES = (
    re.compile(r"(?i)left|right"),
    re.compile(r"(?i)(?<![a-z])[lr](?![a-z])"),  # as in "ear_l"
    re.compile(r"(?<![A-Z])[LR](?![a-z])"),  # as in "LEar" and "earL"
    re.compile(r"^[lr]"),  # as in "lear"
)
_OTHER_SIDE = str.maketrans("lr", "rl")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\sA-Za-z_./-]+")
_NUMBERED_ALONG_THE_BODY = re.compile(r"(?i)(spine|neck|tail)[ _-]?\d+")
# A name that is made of these words alone cannot tell one side from the other.
_WORDS_WITHOUT_A_SIDE = frozenset(
    """
    abdomen back base beak belly body bottom breast bridge center centre chest chin crown end face
    forehead front head hip hips jaw lip low lower middle mouth nape navel neck nose of pelvis root
    snout spine start sternum tail tailbase thorax throat tip top torso upper waist withers
    """.split()  # noqa: SIM905
)


class Mirroring(NamedTuple):
    """What a flip does to the keypoints of one object."""

    order: list[int]  # for each keypoint, the one on the other side, or else itself
    unclear: list[str]  # the names of those that may belong to a side, and have no known partner

    @property
    def swaps(self) -> bool:
        return self.order != sorted(self.order)


def _name_and_sides(name: str) -> tuple[str, str]:
    """Returns the name without its sides, and an l or an r for each of those."""
    for pattern in _SIDES:
        if sides := pattern.findall(name):
            return pattern.sub("", name).lower(), "".join(side.lower()[0] for side in sides)
    return name, ""


def _states_a_side(name: str) -> bool:
    """The later patterns also match names such as "ROOT", so they count only in a pair."""
    return any(pattern.search(name) for pattern in _SIDES[:2])


def _is_on_neither_side(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    if words[:1] == ["mid"]:
        return not _states_a_side(name)
    return _WORDS_WITHOUT_A_SIDE.issuperset(words) or bool(_NUMBERED_ALONG_THE_BODY.fullmatch(name))


@lru_cache(64)
def mirroring_of(stored_names: tuple[bytes, ...]) -> Mirroring:
    """An empty name is padding, for a class with fewer keypoints than another, and stays."""
    names = [name.decode(errors="replace") for name in stored_names]
    sided = list(map(_name_and_sides, names))
    counts, places = Counter(sided), {each: place for place, each in enumerate(sided)}
    order, unclear = list(range(len(names))), []
    for place, (rest, sides) in enumerate(sided):
        partner = rest, sides.translate(_OTHER_SIDE)
        if sides and counts[rest, sides] == counts[partner] == 1:
            order[place] = places[partner]
        elif not _is_on_neither_side(names[place]):
            unclear.append(names[place])
    if len(unclear) == 1 and not _states_a_side(unclear[0]):
        unclear = []  # It takes two to make a pair.
    return Mirroring(order, unclear)
