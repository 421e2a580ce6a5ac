"""The splits that subfolders stand for: partitions, and folders that are named like a split."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection
from urllib.parse import unquote

from .contents import Contents, Origin, Part
from .split_names import has_split_word, is_split_word, splits_of_folders

_PARTITION = re.compile(r"[^=]+=.*")
_SPLIT_KEY = re.compile(r"(.*_)?split|(sub)?set", re.I)


def is_partition(name: str) -> bool:
    return _PARTITION.fullmatch(name) is not None


def splits_of_subfolders(names: Collection[str]) -> dict[str, str]:
    """Partitions are splits if their key says so, or if most of its values are split words."""
    splits = splits_of_folders([name for name in names if not is_partition(name)])
    by_key: dict[str, dict[str, str]] = {}
    for name in filter(is_partition, names):
        key, _, value = name.partition("=")
        by_key.setdefault(key, {})[name] = unquote(value)
    for key, values in by_key.items():
        most = 2 * sum(map(is_split_word, values.values())) > len(values)
        splits |= values if most or _SPLIT_KEY.fullmatch(key) else dict.fromkeys(values, "")
    return splits


def splits_of_paths(folders: Collection[str]) -> dict[str, str]:
    """The same for the folders of a glob or list, from each level at which their paths differ."""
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


def _is_one_split(parts: list[Part]) -> bool:
    """As the folders cat and dog are within train."""
    return not any(any(part.catalog.schemas.values()) for part in parts) and not any(
        map(has_split_word, {part.split for part in parts})
    )


def _under(name: str, parts: list[Part]) -> list[Part]:
    """A subfolder that holds one set is that set. Several keep their names behind the folder's."""
    one = len({part.split for part in parts}) == 1 and parts[0].origin is not Origin.TFDS
    return [
        Part(name if one or not part.split else f"{name}/{part.split}", part.catalog, Origin.FOLDER)
        for part in parts
    ]


def with_subfolders(own: Contents, found: dict[str, Contents], one_job: bool = False) -> Contents:
    """Adds subfolders by their names: partitions join the folder's sets, others are new sets."""
    flaws = [flaw for contents in (own, *found.values()) for flaw in contents.flaws]
    found = {name: contents for name, contents in found.items() if contents.parts}
    splits, taken = splits_of_subfolders(found), {part.split for part in own.parts}
    whole = Contents(list(own.parts), flaws)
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
