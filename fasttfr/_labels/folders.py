"""Labels from folder names, and when the layout is clear enough to take them unasked."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from .._dataset.naming import names_one_file
from .._errors import DatasetError
from .._messages import arg, arg_value, in_command
from .._options import listed, warn
from .._sources.request import Found
from .._storage.location import Location
from .._system import fsdecode
from .._text import tidy
from .layout_names import layout_names
from .split_tree import named_like_splits, numbered_parts


def _call(source: Location, out: Location, split: str) -> str:
    if names_one_file(out.name):
        out = out.parent / f"{split}-{out.name}"
    words = [arg_value(str(source)), arg_value(str(out)), arg("split", split)]
    if in_command():
        return f"fasttfr images {' '.join(words)}"
    return f"fasttfr.write_images({', '.join(words)})"


def _warn_of_layout(names: Collection[str], classes: set[str], root: Location) -> None:
    if odd := [name for name in layout_names(names) if tidy(name) not in classes]:
        warn(
            f"the folders of {str(root)!r} become classes, but some are named like splits, stores "
            f"of images or numbered parts: {listed(odd, 4)}. If they are classes, pass "
            f"{arg('labels', 'folder')}; if not, pass {arg('labels', None)}, and write each split "
            "with a call of its own"
        )


def _within_splits(folders: list[str]) -> tuple[list[str], set[str]]:
    """The folders below their splits, and the splits that have none. train/train counts once."""
    pairs = [folder.partition("/")[::2] for folder in folders]
    plain = {top for top, rest in pairs if rest.partition("/")[0] != top}
    rests = [rest if top in plain else rest.partition("/")[2] for top, rest in pairs]
    nested = {top for (top, _), rest in zip(pairs, rests, strict=True) if rest}
    return rests, {top for top, _ in pairs} - nested


def folder_labels(
    found: Found, out: Location, automatic: bool, known: Collection[str], in_splits: bool
) -> tuple[Sequence[str | None], NDArray[np.int64]] | None:
    """Each folder's class and each image's folder, or None for no labels.

    With `in_splits`, the top folders are splits. One that holds no folders has no classes.
    """
    source = found.images
    if automatic and found.is_rows:  # The names of rows have no real folders.
        return None
    encoded, positions = source.names.folders()
    folders = paths = [fsdecode(folder) for folder in encoded]
    if automatic and (parts := numbered_parts(found.archive_stems.difference(known))):
        folders = ["/".join(n for n in folder.split("/") if n not in parts) for folder in folders]
    flat: set[str] = set()
    if in_splits:
        folders, flat = _within_splits(folders)
    names = [folder.rpartition("/")[2] or source.root.name for folder in folders]
    classed = [path.partition("/")[0] not in flat for path in paths]
    labels = [name if has else None for name, has in zip(names, classed, strict=True)]
    if not automatic:
        return labels, positions

    tops = sorted({folder.partition("/")[0] for folder in folders})
    splits = named_like_splits(tops, known)
    if len(splits) > 1 and not in_splits:
        raise DatasetError(
            f"the folders {listed(splits)} look like splits, which should not be mixed. Write "
            f"each with its own call (or to mix them, pass {arg('split')} and "
            f"{arg('labels', 'folder')} or {arg_value(None)}):",
            *(f"    {_call(source.root / top, out, top.lower())}" for top in splits),
        )
    classes = set(map(tidy, known))
    odd = [
        number
        for number, (folder, name) in enumerate(zip(folders, names, strict=True))
        if classed[number] and (not folder or "/" in folder) and tidy(name) not in classes
    ]
    if any(classed) and not odd:
        _warn_of_layout(set(compress(names, classed)), classes, source.root)
        return labels, positions
    if any(folders):
        example = source.place(int(np.argmax(positions == odd[0])))
        remedy = f"call write_images(..., {str(out)!r}, labels='folder')"
        remedy = "pass --labels folder" if in_command() else remedy
        warn(
            f"writing without labels, because {example!r} is not exactly one folder below "
            f"{str(source.root)!r}. To label each image by its own folder, {remedy}; "
            f"{arg('labels', None)} silences this"
        )
    elif known:
        warn(
            f"writing without labels, although there are classes ({listed(known, 3)}), because the "
            f"images lie directly in {str(source.root)!r}; {arg('labels', None)} silences this"
        )
    return None
