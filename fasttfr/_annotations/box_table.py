"""Reads a table with one row a box. Its columns are found by name, never by position."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._labels.classes import positions_of
from .._labels.label_column import check_no_missing_marks
from .._messages import arg
from .._options import listed, warn
from .._tables.cells import looked_at
from .._tables.numerals import BLANKS, INTEGER, is_number
from .._tables.opening import open_table
from .._tables.table import Table
from .._text import tidy
from .annotations import Annotations, is_turned, malformed, object_rows, rotated_box, stated_sizes

_NOT_A_LETTER = re.compile(r"[\W_]+")
_COORDINATE = re.compile(
    r"(?:imageobject)?(?:bbox|box|bndbox)?(?P<name>.+?)"
    r"(?:(?P<fraction>fraction|norm|normali[sz]ed|rel|relative)|(?P<pixels>px|pixels?))?"
)
_WIDTH, _HEIGHT = ("w", "width"), ("h", "height")
_LEFT, _TOP = ("xmin", "minx", "x1", "left", "xtl"), ("ymin", "miny", "y1", "top", "ytl")
_RIGHT, _BOTTOM = ("xmax", "maxx", "x2", "right", "xbr"), ("ymax", "maxy", "y2", "bottom", "ybr")
_CENTRES = [
    (f"c{axis}", f"{axis}c", f"{axis}center", f"{axis}centre", f"center{axis}", f"centre{axis}")
    for axis in "xy"
]
_LAYOUTS = [
    ("corners", (_LEFT, _TOP, _RIGHT, _BOTTOM)),
    ("corners", (("x0",), ("y0",), ("x1",), ("y1",))),
    ("size", (_LEFT, _TOP, _WIDTH, _HEIGHT)),
    ("centre", (*_CENTRES, _WIDTH, _HEIGHT)),
    ("point", (("x",), ("y",), _WIDTH, _HEIGHT)),
]
# In the order in which they are preferred.
_IMAGES = (
    r"(image|img)?(file)?path",
    r"(image|img)?file(name)?",
    r"(image|img|frame)(name)?",
    r"(image|img|file|frame)id",
)
_CLASS = re.compile(r".*(class|label|category|type|species)(name|text|id|index|idx)?|name|cls")
_FLAGS = {"crowd": ("iscrowd", "crowd", "isgroupof"), "difficult": ("difficult", "isdifficult")}
_ANY_WIDTH = re.compile(r"width|^w|w$")
_OF_THE_PICTURE = re.compile(r"im(g|age)|^im?[wh]|orig|frame|pic|photo|page|video")
_SIDES = r"(image|img)(w|width|h|height)"
_ROTATIONS = ("rotation", "angle", "theta")
_YES = frozenset({"1", "1.0", "1,0", "true", "yes"})
_NO = frozenset({"0", "0.0", "0,0", "false", "no", "-1", "-1.0", "unspecified"})
_LABEL_STUDIO = {"originalwidth", "originalheight"}  # which has percentages under the usual names
_MOST_PERCENT = 100.5  # with room for rounding
_OPEN_IMAGES = {"imageid", "labelname"}  # which has fractions under the usual names


def _plain_name(name: str) -> str:
    return _NOT_A_LETTER.sub("", name.lower())


def _may_be_used(name: str) -> bool:
    plain = _plain_name(name)
    coordinate = _COORDINATE.fullmatch(plain)
    roles = [role for _, roles in _LAYOUTS for role in roles]
    return bool(
        (coordinate and any(coordinate["name"] in role for role in [*roles, _ROTATIONS]))
        or re.fullmatch("|".join([*_IMAGES, _CLASS.pattern, _SIDES]), plain)
        or any(plain in spellings for spellings in _FLAGS.values())
    )


class _Columns:
    """A table's columns, whatever their case, spaces and underscores."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.plain = {name: _plain_name(name) for name in table.columns}
        self.coordinates = {
            name: match
            for name, plain in self.plain.items()
            if (match := _COORDINATE.fullmatch(plain))
        }

    def unclear(self, what: str, advice: str) -> Exception:
        columns = listed(self.table.columns, 20)
        return malformed(
            self.table.name, f"cannot tell {what} from the columns {columns}; {advice}"
        )

    def named(self, names: Iterable[str], but: Sequence[str] = ()) -> str | None:
        found = (key for name in names for key, plain in self.plain.items() if plain == name)
        return next((key for key in found if key not in but), None)

    def coordinate(self, names: Sequence[str]) -> list[str]:
        """Beside box_width, a plain width is the picture's."""
        found = [key for key, match in self.coordinates.items() if match["name"] in names]
        marked = [key for key in found if self.plain[key] not in names]
        return marked or [key for key in found if self.plain[key] in ("w", "h")] or found

    def _check_one_size(self, box: list[str]) -> None:
        """Beside another pair such as bw and bh, a plain width and height may be the picture's."""
        if self.plain[box[2]] not in _WIDTH:
            return
        for name, plain in self.plain.items():
            if plain in _WIDTH or _OF_THE_PICTURE.search(plain):
                continue
            twin = _ANY_WIDTH.sub(lambda match: _HEIGHT[_WIDTH.index(match[0])], plain, 1)
            if twin != plain and (height := self.named([twin])):
                advice = (
                    f"it could be {box[2]!r} and {box[3]!r}, or {name!r} and {height!r}, so rename "
                    "the box's to box_width and box_height"
                )
                raise self.unclear("the boxes' size", advice)

    def box(self) -> tuple[str, list[str]]:
        if self.coordinate(("x3", "y3")):
            advice = "replace a polygon's corners with its xmin, ymin, xmax and ymax"
            raise self.unclear("the boxes", advice)
        # Where one corner is misspelt, the picture's width and height would pass for the box's.
        has_far_corner = bool(self.coordinate(_RIGHT + _BOTTOM))
        for layout, roles in _LAYOUTS:
            if layout == "size" and has_far_corner:
                continue
            found = list(map(self.coordinate, roles))
            if all(len(each) == 1 for each in found):
                box = [each[0] for each in found]
                self._check_one_size(box)
                return layout, box
        raise self.unclear(
            "the boxes",
            "the first line must name a column each for xmin, ymin, xmax and ymax; for xmin, ymin, "
            "w and h; or for cx, cy, w and h",
        )

    def has_unit(self, box: list[str], unit: str) -> bool:
        return any(self.coordinates[name][unit] for name in box)

    def in_pixels(self, layout: str, box: list[str]) -> bool:
        if self.has_unit(box, "fraction"):
            return False
        if self.has_unit(box, "pixels"):
            return True
        return layout != "centre" and not set(self.plain.values()) >= _OPEN_IMAGES

    def image(self) -> str:
        for pattern in _IMAGES:
            for name, plain in self.plain.items():
                if re.fullmatch(pattern, plain):
                    return name
        raise self.unclear("the images", "name their column filename, or pass it as id_column")

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A blank is NaN."""
        column = self.table.cells(name)._replace(option="")
        values = looked_at(column).read(column) if column.delimiter else column.cells
        try:
            return np.array(values, np.float64).reshape(len(values))
        except (TypeError, ValueError):
            texts = self.table.texts(name)
            odd = (n for n, text in enumerate(texts) if text not in BLANKS and not is_number(text))
            row = next(odd, 0)
            raise malformed(
                self.table.cells(name).place(row),
                f"expected a number, written as the others are, got {texts[row]!r}; correct it",
            ) from None

    def flags(self, name: str) -> list[bool]:
        """Open Images has -1 for unknown."""
        texts, known = self.table.texts(name), _YES | _NO
        for row, text in enumerate(texts):
            if text not in BLANKS and text.lower() not in known:
                raise malformed(
                    self.table.cells(name).place(row), f"expected 0 or 1, got {text!r}; correct it"
                )
        return [text.lower() in _YES for text in texts]


def _classes(
    columns: _Columns, image: str, rows: list[int], given: list[str] | None
) -> tuple[list[str], NDArray[np.int64], list[int] | None, bool]:
    """The names, each row's position among them, any ids, and whether there are only those."""
    table = columns.table
    texts = {
        name: list(map(table.texts(name).__getitem__, rows))
        for name, plain in columns.plain.items()
        if name != image and _CLASS.fullmatch(plain)
    }
    if not texts and given and len(given) == 1:
        return given, np.zeros(len(rows), np.int64), None, False
    numbered = {
        name: [text.removesuffix(".0") for text in cells]
        for name, cells in texts.items()
        if all(INTEGER.fullmatch(text.removesuffix(".0")) for text in set(cells) - {""})
    }
    named = [name for name in texts if name not in numbered] or list(numbered)
    if len(named) != 1:
        raise columns.unclear(
            "the classes",
            "exactly one column must be named like class or label; without any, give the one "
            "class as classes",
        )
    cells = numbered.get(named[0], texts[named[0]])
    if "" in cells:
        place = table.cells(named[0]).place(rows[cells.index("")])
        raise malformed(place, "the box has no class; fill it in")
    column = table.cells(named[0]).take(rows)._replace(cells=cells)
    check_no_missing_marks(column, given or (), "class", arg("classes", ...))
    if named[0] not in numbered and not set(cells) <= set(given or ()):
        try:
            looked_at(column._replace(option="")).check_words()
        except DatasetError as error:
            raise DatasetError(
                f"{error}, or if all are names, pass {arg('classes', ...)}"
            ) from None
    names, positions = positions_of(cells)
    for name, numerals in numbered.items():
        pairs = {pair for pair in zip(cells, numerals, strict=True) if pair[1]}
        if len(pairs) > min(len({text for text, _ in pairs}), len({id_ for _, id_ in pairs})):
            advice = f"{named[0]!r} and {name!r} disagree, so rename the one that is no class"
            raise columns.unclear("the classes", advice)
    if len(numbered) == 1:
        pairs = set(zip(cells, *numbered.values(), strict=True))
        ids = dict(pairs)
        if len(pairs) == len(names) == len(set(ids.values()) - {""}):
            return names, positions, [int(ids[name]) for name in names], named[0] in numbered
    return names, positions, None, False


def _check_upright(columns: _Columns, rows: list[int]) -> None:
    for name in columns.coordinate(_ROTATIONS):
        angles = columns.table.texts(name)
        for row in rows:
            if is_turned(angles[row].replace(",", ".")):
                marker = f"{angles[row]} in {name!r} (rename that column if it is not the box's)"
                raise rotated_box(columns.table.place(row), marker)


def _corners(layout: str, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    first, second = numbers[:, :2], numbers[:, 2:]
    if layout == "centre":
        return np.hstack([first - second / 2, first + second / 2])
    return numbers if layout == "corners" else np.hstack([first, first + second])


def _sizes(columns: _Columns, box: list[str], owners: NDArray[np.int64]) -> Any:
    sides = [
        columns.named([f"image{side}", f"img{side}", f"image{side[0]}", f"img{side[0]}", side], box)
        for side in ("height", "width")
    ]
    if None in sides:
        return None
    by_row = stated_sizes(np.column_stack([columns.numbers(str(side)) for side in sides]))
    sizes = np.zeros((owners.max() + 1, 2), np.uint32)
    np.maximum.at(sizes, owners, by_row)
    if (other := (by_row.any(axis=1) & (by_row != sizes[owners]).any(axis=1))).any():
        raise malformed(
            columns.table.place(int(np.argmax(other))),
            f"{listed(sides)} differ between the rows of one image, so they are not its size; "
            "correct them, or rename them if they are the box's",
        )
    return sizes


def _check_not_percentages(columns: _Columns, box: list[str], annotations: Annotations) -> None:
    """Percentages of the sides would pass for pixels near the top left corner."""
    corners, sizes = annotations.objects["box"], annotations.sizes
    if not annotations.in_pixels or columns.has_unit(box, "pixels"):
        return
    if not len(corners) or corners.max() > _MOST_PERCENT:
        return
    name, fraction, pixels = (box[0] + ending for ending in ("", "_fraction", "_pixels"))
    doubt = (
        "no box reaches beyond 100, so these may be percentages, as Label Studio writes them; if "
        f"so, divide all four by 100 and rename {name!r} to {fraction!r}, and otherwise rename it "
        f"to {pixels!r}"
    )
    if set(columns.plain.values()) >= _LABEL_STUDIO:
        raise malformed(annotations.title, doubt)
    pictures_are_small = sizes is not None and 0 < sizes.max() <= _MOST_PERCENT
    if (corners % 0.5).any() and not pictures_are_small:  # whole sizes give halves about a centre
        warn(f"{annotations.title}: {doubt}")


def read_box_table(source: Any, id_column: str | None, classes: list[str] | None) -> Annotations:
    """Takes a location or a frame. A row without coordinates names an image without objects."""
    reader = open_table(source, [id_column] if id_column else [])
    table = reader.read(lambda name: tidy(name) == tidy(id_column or "") or _may_be_used(name))
    columns = _Columns(table)
    layout, box = columns.box()
    image = table.column(id_column) if id_column else columns.image()
    if layout == "point":
        warn(
            f"{table.name}: x and y are read as the top left corner, but could be the centre; "
            "rename them to xmin and ymin, or to cx_pixels and cy_pixels, to say which"
        )
    numbers = np.column_stack([columns.numbers(name) for name in box])
    rows = np.flatnonzero(~np.isnan(numbers).all(axis=1)).tolist()
    _check_upright(columns, rows)
    images, owners = positions_of(table.texts(image))
    names, positions, ids, only_ids = _classes(columns, image, rows, classes)
    if only_ids and classes and ids and not set(names) <= set(classes) and min(ids) >= 0:
        if min(ids) > 0 and max(ids) < len(classes):
            warn(
                f"{table.name}: class numbers count from 0, so 1 is {classes[1]!r}, but no box has "
                f"0; if 1 is {classes[0]!r}, subtract 1 from them"
            )
        names, positions, ids = [], np.array(ids)[positions], None
    objects = object_rows(_corners(layout, numbers[rows]), positions)
    flags = {field: columns.named(spellings) for field, spellings in _FLAGS.items()}
    for field, name in flags.items():
        objects[field] = np.array(columns.flags(name))[rows] if name else 0
    first_rows = np.unique(owners, return_index=True)[1]
    annotations = Annotations(
        title=table.name,
        images=images,
        owners=owners[rows],
        objects=objects,
        place=lambda index: table.place(rows[index]),
        image_place=lambda index: table.place(first_rows[index]),
        in_pixels=columns.in_pixels(layout, box),
        names=names,
        ids=ids,
        by_position=not names,
        sizes=_sizes(columns, box, owners),
        has_difficult=flags["difficult"] is not None,
    )
    unit = "fraction" if annotations.in_pixels else "pixels"
    annotations.check_units(f"if all are, rename the column {box[0]!r} to {f'{box[0]}_{unit}'!r}")
    _check_not_percentages(columns, box, annotations)
    return annotations
