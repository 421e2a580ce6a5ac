"""Joins ids, from a table or a mapping, to images."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._file_names import PICTURE_ENDINGS
from .._messages import arg, counted, listed, warn
from .._split_names import are_one_split
from .._storage.files import Files
from .._storage.location import is_path, path_text
from .._system import fsdecode
from .layout_names import named_like_splits

if TYPE_CHECKING:
    from .._tables.table import Table

NONE, SEVERAL = -1, -2

_EXTENSION = re.compile(r"\.[^./\0]*(?=\0)")
_LEADING_DOTS = re.compile(r"\0(?:\.\.?/)+")
_COUNT = re.compile(r"0|[1-9][0-9]*")
_SAMPLE_ROWS = 500
_IF_REPEATED = {
    "row": "if each row is a box, pass the table as {annotations}, and otherwise keep one",
    "annotated file": "if they hold different objects, merge them, and otherwise keep one",
    "mask": "choose the masks alone, as a glob such as masks/*.png does",
}


def _normalised(ids: Sequence[str]) -> list[str]:
    return _split_normalised("\0".join(each.replace("\0", "") for each in ids)) if ids else []


def _split_normalised(joined: str) -> list[str]:
    """Divides paths that have a NUL between them, and brings each into one form."""
    text = unicodedata.normalize("NFC", "\0" + joined).replace("\\", "/")
    if "\0." in text:
        text = _LEADING_DOTS.sub("\0", text)
    return text.split("\0")[1:]


def _positions(keys: list[str]) -> dict[str, int]:
    positions = dict(zip(keys, range(len(keys)), strict=True))
    if len(positions) < len(keys):
        positions |= {key: SEVERAL for key, count in Counter(keys).items() if count > 1}
    return positions


def _has_extension(id_: str) -> bool:
    return "." in id_ and id_[-1].isalpha()


def _is_image_name(text: str) -> bool:
    return text.lower().encode(errors="replace").endswith(PICTURE_ENDINGS)


class Matcher:
    """Finds the images that ids name.

    An id is a relative path or any tail of the full path, with or without its extension.
    """

    def __init__(self, source: Files) -> None:
        self.images, self._aliases = source, source.aliases()
        data = source.names.data
        joined = np.insert(np.frombuffer(data, np.uint8), source.names.offsets[1:-1], 0).tobytes()
        self._paths = _split_normalised(fsdecode(joined))
        self._root = _normalised([source.root.absolute.rstrip("/") + "/"])[0]
        self._indexes: dict[tuple[int, bool], dict[str, int]] = {}

    @cached_property
    def _stems(self) -> list[str]:
        return _EXTENSION.sub("", "\0".join(self._paths) + "\0").split("\0")[:-1]

    def _keys(self, depth: int, stems: bool) -> list[str]:
        """Gives the last `depth` parts of each full path, or for a depth of 0 the relative path."""
        paths = self._stems if stems else self._paths
        if depth < 2:
            return [path.rpartition("/")[2] for path in paths] if depth else paths
        return ["/".join((self._root + path).rsplit("/", depth)[-depth:]) for path in paths]

    def _index(self, depth: int, stems: bool) -> dict[str, int]:
        if (depth, stems) not in self._indexes:
            self._indexes[depth, stems] = _positions(self._keys(depth, stems))
        return self._indexes[depth, stems]

    @cached_property
    def _deepest(self) -> int:
        return self._root.count("/") + max(path.count("/") for path in self._paths) + 1

    def _look_up(self, ids: list[str]) -> list[int]:
        relative = self._index(0, False)
        images = [relative.get(each, NONE) for each in ids]
        waiting = [row for row, image in enumerate(images) if image == NONE and ids[row]]
        for tail, stems in ((True, False), (False, True), (True, True)):
            by_depth: dict[int, list[int]] = {0: waiting}
            if tail and any("/" in ids[row] for row in waiting):
                by_depth = {}
                for row in waiting:
                    by_depth.setdefault(ids[row].count("/") + 1, []).append(row)
            elif tail:
                by_depth = {1: waiting}
            for depth, rows in by_depth.items():
                if rows and (depth < 2 or depth <= self._deepest):
                    index = self._index(depth, stems)
                    for row in rows:
                        images[row] = index.get(ids[row], NONE)
            waiting = [row for row in waiting if images[row] == NONE]
        return images

    def _as_paths(self, ids: Sequence[str]) -> list[str]:
        aliases = self._aliases
        return _normalised([aliases.get(each, each) for each in ids] if aliases else ids)

    def exact_images_of(self, ids: Sequence[str]) -> list[int]:
        """Gives each id's image, NONE or SEVERAL."""
        return self._look_up(self._as_paths(ids))

    def images_of(self, ids: Sequence[str]) -> tuple[list[int], bool]:
        """Gives each id's image, NONE or SEVERAL, and whether the ids' folders were cut off."""
        ids = self._as_paths(ids)
        images, cut = self._look_up(ids), False
        # Folders are cut off only if nothing matches, so that test/1.jpg is not train/1.jpg.
        while max(images, default=0) == NONE == min(images) and any("/" in each for each in ids):
            ids, cut = [each.partition("/")[2] for each in ids], True
            images = self._look_up(ids)
        return images, cut

    def names_an_image(self, text: str) -> bool:
        """Tells whether a text is an image's name, even of one that the call does not have."""
        return _is_image_name(text) or self.images_of([text])[0] != [NONE]

    def _candidates(self, id_: str) -> list[str]:
        id_ = _normalised([id_])[0]
        while True:
            pairs = zip(self._paths, self._stems, strict=True)
            found = [
                p
                for p, stem in pairs
                if f"/{p}".endswith(f"/{id_}") or f"/{stem}".endswith(f"/{id_}")
            ]
            if found or "/" not in id_:
                return found
            id_ = id_.partition("/")[2]

    def _is_of_others(self, id_: str, folder: str, image: int) -> bool:
        """Tells whether an id that fits `image` only without its `folder` means another image.

        It does if the folder is another split's, or if the id's own path exists. Any other folder
        may be one on the machine that the ids were written on.
        """
        path = self._root + self._paths[image]
        theirs, ours = (set(each.lower().split("/")[-3:-1]) for each in (f"{folder}/", path))
        splits = set(named_like_splits(theirs ^ ours))
        is_other = any(
            not are_one_split(one, other) for one in splits & theirs for other in splits & ours
        )
        if not self.images.is_remote and not folder.startswith("//"):
            beside = os.path.join(self._root, os.pardir, id_)
            own = {os.path.realpath(each) for each in (id_, beside) if os.path.isfile(each)}
            location = self.images.location(image)
            is_other |= bool(own) and os.path.realpath(location.absolute) not in own
        return is_other

    def _add_moved(self, ids: Sequence[str], images: NDArray[np.int64]) -> None:
        """Fills in `images` for ids with a stale folder, if all in that folder fit free images."""
        lost = np.flatnonzero(images == NONE).tolist()
        by_folder: dict[str, dict[int, str]] = {}
        for row, path in zip(lost, self._as_paths([ids[row] for row in lost]), strict=True):
            if "/" in path and _is_image_name(path):
                folder, _, name = path.rpartition("/")
                by_folder.setdefault(folder, {})[row] = name
        taken = set(images.tolist()) | {NONE, SEVERAL} if by_folder else set()
        for folder, names in by_folder.items():
            rows, found = list(names), self._look_up(list(names.values()))
            if taken.isdisjoint(found) and not self._is_of_others(ids[rows[0]], folder, found[0]):
                images[rows] = found

    def join(
        self, ids: Sequence[str], name: str, place: Callable[[int], str], noun: str = "row"
    ) -> tuple[NDArray[np.int64], int]:
        """Gives each image's row or NONE, and the number of rows without an image."""
        found, cut = self.images_of(ids)
        images = np.array(found, np.int64)
        if (images >= 0).any():
            self._add_moved(ids, images)
        if (several := np.flatnonzero(images == SEVERAL)).size:
            row = several[0]
            more_text = f" ({len(several) - 1} more ids like it)" if len(several) > 1 else ""
            raise DatasetError(
                f"{place(row)}: the id {ids[row]!r} fits several images: "
                f"{listed(self._candidates(ids[row]))}; give its folder and extension "
                f"too{more_text}"
            )
        matched = np.flatnonzero(images >= 0)
        if not ids:
            raise DatasetError(f"{name} is empty; check what made it")
        if not matched.size:
            ids_text = listed(ids[:3])
            images_text = listed(self._paths[:3])
            raise DatasetError(
                f"no id in {name} names an image: it has ids such as {ids_text}, and the images "
                f"are named like {images_text}. Check the ids, the source, and whether a "
                "spreadsheet has dropped leading zeros"
            )
        rows = np.full(len(self._paths), NONE, np.int64)
        rows[images[matched]] = matched
        if (repeated := matched[rows[images[matched]] != matched]).size:
            first, last = repeated[0], rows[images[repeated[0]]]
            more = [ids[row] for row in repeated[1:]]
            advice = _IF_REPEATED.get(noun, "keep one").format(annotations=arg("annotations"))
            advice += f". More duplicates: {listed(more)}" if more else ""
            image = self._paths[images[first]]
            raise DatasetError(f"{place(first)} and {place(last)} both name {image!r}; {advice}")
        if cut:
            paths = _normalised(ids)
            by_folder = {paths[row].rpartition("/")[0]: row for row in matched[::-1].tolist()}
            for folder, row in by_folder.items():
                if self._is_of_others(ids[row], folder, int(images[row])):
                    raise DatasetError(
                        f"the id {ids[row]!r} in {name} fits "
                        f"{self.images.place(int(images[row]))!r} only without its folders, which "
                        "are those of other images. Pass those as the source; or if these are "
                        "meant, remove the folders from the ids"
                    )
        unused = np.flatnonzero(images == NONE)
        if unused.size:
            examples = listed([ids[row] for row in unused.tolist()], 3)
            warn(
                f"{name} has {counted(len(unused), noun)} without an image: {examples}. If these "
                "images belong to this call, check the source and the ids' spelling"
            )
        return rows, len(unused)

    def join_mapping(
        self, mapping: Mapping[Any, Any], name: str, noun: str = "row"
    ) -> tuple[list[Any], int]:
        """Gives each image's value or None, and the number of keys without an image."""
        ids = [path_text(key).strip() if is_path(key) else str(key) for key in mapping]
        rows, unused = self.join(ids, name, lambda row: f"{name}[{ids[row]!r}]", noun)
        return list(map([*mapping.values(), None].__getitem__, rows.tolist())), unused

    def _best_column(self, table: Table, names: list[str], step: int) -> str | None:
        """Gives the column that names most images in every `step`-th row, or None."""
        thinned = {name: table.columns[name][::step] for name in names}
        sample = replace(table, columns=thinned)
        texts = {name: sample.texts(name) for name in names}
        hits: dict[str, list[int]] = {}
        scores: dict[str, int] = {}
        # Whole file names that cover the images decide without building the other indexes.
        whole = [name for name in names if any(map(_has_extension, texts[name][:20]))]
        with_extensions = set(whole)
        for group in (whole, [name for name in names if name not in with_extensions]):
            for name in group:
                hits[name] = self.images_of(texts[name])[0]
                pairs = zip(texts[name], hits[name], strict=True)
                scores[name] = len({text for text, image in pairs if image != NONE})
            if 2 * step * max(scores.values(), default=0) > min(table.size, len(self._paths)):
                break
        if not any(scores.values()):
            return None
        best = max(scores, key=scores.__getitem__)
        rivals = [
            name for name in scores if 2 * scores[name] > scores[best] and hits[name] != hits[best]
        ]
        if rivals:
            raise DatasetError(
                f"in {table.name}, the columns {listed([best, *rivals])} all name images; choose "
                f"one, as in {arg('id_column', best)}"
            )
        # Any count or row number fits images that are named 1.jpg, 2.jpg and so on.
        files = [name for name in whole if _is_image_name(texts[name][0]) and not scores[name]]
        if files and all(map(_COUNT.fullmatch, filter(None, texts[best]))):
            images = listed(self._paths[:3])
            raise DatasetError(
                f"in {table.name}, only the numbers in column {best!r} fit the images, which are "
                f"named like {images}, and no name in {files[0]!r} does, such as "
                f"{texts[files[0]][0]!r}; correct those names, or pass {arg('id_column', best)}"
            )
        return best

    def id_column(self, table: Table, other_uses: Sequence[str]) -> str:
        """Finds the one column whose values name the images."""
        names = [name for name, cells in table.columns.items() if cells and name not in other_uses]
        for step in sorted({table.size // _SAMPLE_ROWS + 1, 1}, reverse=True):
            if (best := self._best_column(table, names, step)) is not None:
                return best
        examples = {name: table.texts(name)[0] for name in names[:8]}
        images = listed(self._paths[:3])
        raise DatasetError(
            f"no column of {table.name} names the images: its first row is {examples}, and they "
            f"are named like {images}. Check the source, and whether a spreadsheet has dropped "
            "leading zeros"
        )
