"""Tells apart the samples of a WebDataset tar that have the same key."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from .._errors import DatasetError
from .._file_names import PICTURE_ENDINGS
from .._system import fsdecode


def sample_key(name: bytes) -> bytes:
    """Returns a member's name up to the first dot after its folders."""
    dot = name.find(b".", name.rfind(b"/") + 1)
    return name if dot < 0 else name[:dot]


def distinct_samples(names: Sequence[bytes], repeated: set[bytes], place: str) -> list[bytes]:
    """Returns the names with a key of its own for each sample: the second `a` becomes `a~2`.

    A sample is a run of members with one key, so `names` are in the archive's order. Only the keys
    of the `repeated` names change.
    """
    taken = set(map(sample_key, names))
    recurring = set(map(sample_key, repeated))
    recurring &= {sample_key(name) for name in names if name.lower().endswith(PICTURE_ENDINGS)}
    counts: dict[bytes, int] = {}
    renamed: list[bytes] = []
    for key, run in groupby(names, sample_key):
        members, new_key = list(run), key
        if key in recurring:
            _check_is_sample(members, key, place)
            counts[key] = counts.get(key, 0) + 1
            while counts[key] > 1 and (new_key := b"%b~%d" % (key, counts[key])) in taken:
                counts[key] += 1
        renamed += [new_key + name[len(key) :] for name in members]
    return renamed


def _check_is_sample(members: list[bytes], key: bytes, place: str) -> None:
    has_picture = any(name.lower().endswith(PICTURE_ENDINGS) for name in members)
    if not has_picture or len(set(members)) < len(members):
        raise DatasetError(
            f"{place} repeats the files of {fsdecode(key)!r}, which could be newer versions or "
            "further samples; to keep the last of each name, unpack it and pass the folder, and "
            "otherwise give each sample a key of its own"
        )
