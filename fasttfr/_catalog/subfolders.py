"""What the names of subfolders say: the splits that they stand for, and partitions' values."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Mapping
from urllib.parse import unquote, unquote_to_bytes

from .._file_names import NULL_PARTITION, PARTITION_INTEGER, is_partition
from .._split_names import has_split_word, is_split_word, shared_length, splits_of_folders
from .._system import fsencode
from .shards import Origin, SourceShards, SplitPiece

_SPLIT_KEY = re.compile(r"(.*_)?split|(sub)?set", re.I)


def _names_splits(key: str, values: Collection[str]) -> bool:
    """Whether partitions with this key are splits: the key says so, or most values are split
    words."""
    return bool(_SPLIT_KEY.fullmatch(key)) or 2 * sum(map(is_split_word, values)) > len(values)


def partitions_of(roots: Mapping[str, str]) -> dict[str, dict[str, int | bytes]]:
    """Returns the features that folders such as year=2024 give the records in each folder.

    `roots` maps each folder to the folder of the source that it was found from. Every key=value
    below that root counts. One in the root's own path counts only after the part that all roots
    share, and only if every root has that key, as in the list [data/year=2023, data/year=2024].

    A key's values are integers if all of them are, and otherwise text. Keys that name splits give
    no feature.
    """
    steps = {root: root.rstrip("/").split("/") for root in roots.values()}
    shared = shared_length(steps.values())

    def pairs(names: list[str]) -> dict[str, str]:
        return dict(name.split("=", 1) for name in names if is_partition(name))

    above = {root: pairs(names[shared:]) for root, names in steps.items()}
    keys = set[str].intersection(*map(set, above.values())) if above else set()
    texts, values = {}, dict[str, set[str]]()
    for folder, root in roots.items():
        own = {key: text for key, text in above[root].items() if key in keys}
        own |= pairs(folder.split("/")[len(steps[root]) :])
        texts[folder] = {key: text for key, text in own.items() if text != NULL_PARTITION}
        for key, text in texts[folder].items():
            values.setdefault(key, set()).add(text)
    is_integer = {
        key: all(map(PARTITION_INTEGER.fullmatch, own))
        for key, own in values.items()
        if not _names_splits(key, own)
    }
    return {
        folder: {
            unquote(key): int(text) if is_integer[key] else unquote_to_bytes(fsencode(text))
            for key, text in own.items()
            if key in is_integer
        }
        for folder, own in texts.items()
    }


def splits_of_subfolders(names: Collection[str]) -> dict[str, str]:
    """Returns the split that each of these sibling folders stands for, or "" for none."""
    splits = splits_of_folders([name for name in names if not is_partition(name)])
    by_key: dict[str, dict[str, str]] = {}
    for name in filter(is_partition, names):
        key, _, value = name.partition("=")
        by_key.setdefault(key, {})[name] = unquote(value)
    for key, values in by_key.items():
        splits |= values if _names_splits(key, values.values()) else dict.fromkeys(values, "")
    return splits


def splits_of_paths(folders: Collection[str]) -> dict[str, str]:
    """Returns the split of each folder of a glob or list, from the levels at which they differ."""
    found: dict[str, list[str]] = {folder: [] for folder in folders}
    paths = [folder.rstrip("/").split("/") for folder in found]
    levels = list(itertools.zip_longest(*paths, fillvalue="")) if len(paths) > 1 else []
    for level in levels:
        if len(set(level)) == 1 and (level is not levels[-1] or any(found.values())):
            continue
        splits = splits_of_subfolders(set(level) - {""})
        if any(splits.values()):
            for own, name in zip(found.values(), level, strict=True):
                if name and (splits[name] or not is_partition(name)):
                    own.append(splits[name] or name)
    return {folder: "/".join(own) for folder, own in found.items()}


def _is_one_split(parts: list[SplitPiece]) -> bool:
    """Whether these folders are parts of one split, as cat and dog are within train."""
    return not any(any(part.catalog.schemas.values()) for part in parts) and not any(
        map(has_split_word, {part.split for part in parts})
    )


def _under(name: str, parts: list[SplitPiece]) -> list[SplitPiece]:
    """Names the pieces of a subfolder: all as `name` if it holds one set, and else as
    name/split."""
    one = len({part.split for part in parts}) == 1 and parts[0].origin is not Origin.TFDS
    return [
        SplitPiece(
            name if one or not part.split else f"{name}/{part.split}", part.catalog, Origin.FOLDER
        )
        for part in parts
    ]


def with_subfolders(
    own: SourceShards, found: dict[str, SourceShards], one_job: bool = False
) -> SourceShards:
    """Joins a folder's own shards and those `found` in its subfolders.

    Partitions add to the folder's own splits, and any other subfolder is a split of its own.
    """
    problems = [each for contents in (own, *found.values()) for each in contents.problems]
    found = {name: contents for name, contents in found.items() if contents.parts}
    splits, taken = splits_of_subfolders(found), {part.split for part in own.parts}
    whole = SourceShards(list(own.parts), problems)
    for name, inner in found.items():
        split, parts = splits[name], inner.parts
        if is_split_word(split) and _is_one_split(parts):
            parts = [part._replace(split="") for part in parts]
        if len(found) == 1 and not taken:
            declared = parts[0].origin is Origin.TFDS
            split = "" if declared or len({part.split for part in parts}) > 1 else split
        elif not split and not is_partition(name) and not one_job:
            split = name
        if split and split in taken:
            split = f"{name}/"
        whole.parts += _under(split, parts) if split else parts
    return whole
