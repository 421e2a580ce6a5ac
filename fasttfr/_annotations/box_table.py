"""Reads a table with one row a box. Its columns are found by name, never by position."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import DatasetError
from .._labels.label_column import check_no_missing_marks
from .._labels.numbering import positions_of
from .._messages import arg, listed
from .._sources.options import SourceImages
from .._tables.cells import looked_at
from .._tables.lists import parse_numbers
from .._tables.numerals import BLANKS, INTEGER, is_number
from .._tables.opening import open_table
from .._tables.table import Table
from .._text import tidy
from .annotations import Annotations, is_turned, malformed, object_rows, rotated_box, stated_sizes
from .object_column import OBJECT_COLUMNS, singular, table_of_objects
from .options import ObjectOptions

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
_EITHER = "corner or centre"
_LAYOUTS = [
    ("xyxy", (_LEFT, _TOP, _RIGHT, _BOTTOM)),
    ("xyxy", (("x0",), ("y0",), ("x1",), ("y1",))),
    ("xywh", (_LEFT, _TOP, _WIDTH, _HEIGHT)),
    ("cxcywh", (*_CENTRES, _WIDTH, _HEIGHT)),
    (_EITHER, (("x",), ("y",), _WIDTH, _HEIGHT)),
]
_WHOLE_BOX = ("bbox", "box", "bndbox", "boundingbox")
# The names of a column of images, the most telling first.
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
_ROW = "row of the source"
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
        or any(plain in spellings for spellings in [*_FLAGS.values(), _WHOLE_BOX])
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
        """Finds the columns with one of these names. Beside box_width, width is the picture's."""
        found = [key for key, match in self.coordinates.items() if match["name"] in names]
        marked = [key for key in found if self.plain[key] not in names]
        return marked or [key for key in found if self.plain[key] in ("w", "h")] or found

    def _check_one_size(self, box: list[str]) -> None:
        """Refuses a width and height that may be the picture's, as beside bw and bh."""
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

    def box(self) -> tuple[str | None, list[str]]:
        """Gives the layout that the names show with its four columns, or None with one column."""
        if self.coordinate(("x3", "y3")):
            advice = "replace a polygon's corners with its xmin, ymin, xmax and ymax"
            raise self.unclear("the boxes", advice)
        # Where one corner is misspelt, the picture's width and height would pass for the box's.
        has_far_corner = bool(self.coordinate(_RIGHT + _BOTTOM))
        for layout, roles in _LAYOUTS:
            if layout == "xywh" and has_far_corner:
                continue
            found = list(map(self.coordinate, roles))
            if all(len(each) == 1 for each in found):
                box = [each[0] for each in found]
                self._check_one_size(box)
                return layout, box
        if whole := self.named(_WHOLE_BOX):
            return None, [whole]
        raise self.unclear(
            "the boxes",
            "the first line must name a column each for xmin, ymin, xmax and ymax; for xmin, ymin, "
            "w and h; or for cx, cy, w and h",
        )

    def unit(self, box: list[str]) -> str | None:
        """Gives the unit that the names of these columns end in, if any."""
        units = ("fraction", "pixels")
        return next((u for u in units for name in box if self.coordinates[name][u]), None)

    def image(self) -> str:
        for pattern in _IMAGES:
            for name, plain in self.plain.items():
                if re.fullmatch(pattern, plain):
                    return name
        raise self.unclear("the images", "name their column filename, or pass it as id_column")

    def numbers(self, name: str) -> NDArray[np.float64]:
        """Reads a column of numbers, with NaN for a blank."""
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

    def boxes(self, box: list[str]) -> NDArray[np.float64]:
        """Gives four numbers for each row, which are NaN if it has no box."""
        if len(box) > 1:
            return np.column_stack([self.numbers(name) for name in box])
        column = self.table.cells(box[0])
        numbers = np.full((self.table.size, 4), np.nan)
        for row, cell in enumerate(column.cells):
            if isinstance(cell, str):
                cell = [] if cell in BLANKS else parse_numbers(cell)
            try:
                if cell is not None and len(cell):
                    numbers[row] = np.array(cell, np.float64).reshape(4)
            except (TypeError, ValueError):
                problem = f"expected four numbers, got {column.cells[row]!r}; give each box a row"
                raise malformed(column.place(row), problem) from None
        return numbers

    def flags(self, name: str) -> list[bool]:
        """Reads a column of yes and no. Open Images' -1 for unknown counts as no."""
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
    """Reads the classes of the `rows`.

    It gives the names, each row's position among them, the ids if the table has any, and whether it
    has only ids.
    """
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


def _box_format(
    columns: _Columns, named: str | None, box: list[str], given: str | None
) -> tuple[str, str]:
    """Settles the layout and the unit. `named` is the layout that the columns' names give."""
    title, unit = columns.table.name, columns.unit(box) if len(box) > 1 else None
    if given is not None:
        layout, _, given_unit = given.partition("_")
        fits = layout != "xyxy" if named == _EITHER else named in (None, layout)
        if not fits or unit not in (None, given_unit or "pixels"):
            problem = f"{arg('box_format', given)} does not fit the columns {listed(box)}"
            raise malformed(title, f"{problem}; correct it, or rename them")
        return layout, given_unit or "pixels"
    ending = "_fraction" if unit == "fraction" else ""
    sizes = (
        f"{arg('box_format', f'xywh{ending}')} for the top left corner and the size, or "
        f"{arg('box_format', f'cxcywh{ending}')} for the centre and the size"
    )
    if named is None:
        raise malformed(
            title,
            f"nothing says what the numbers in {box[0]!r} are; pass {arg('box_format', 'xyxy')} "
            f"for two corners, {sizes}",
        )
    if named == _EITHER:
        raise malformed(title, f"x and y could be the top left corner or the centre; pass {sizes}")
    has_fractions = named == "cxcywh" or set(columns.plain.values()) >= _OPEN_IMAGES
    return named, unit or ("fraction" if has_fractions else "pixels")


def _corners(layout: str, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    first, second = numbers[:, :2], numbers[:, 2:]
    if layout == "cxcywh":
        return np.hstack([first - second / 2, first + second / 2])
    return numbers if layout == "xyxy" else np.hstack([first, first + second])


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


def _check_not_percentages(columns: _Columns, layout: str, annotations: Annotations) -> None:
    """Refuses what may be percentages, which would pass for pixels near the top left corner."""
    corners, sizes = annotations.objects["box"], annotations.sizes
    if not len(corners) or corners.max() > _MOST_PERCENT:
        return
    pictures_are_small = sizes is not None and 0 < sizes.max() <= _MOST_PERCENT
    # Whole sizes give halves about a centre.
    if set(columns.plain.values()) >= _LABEL_STUDIO or (
        (corners % 0.5).any() and not pictures_are_small
    ):
        raise malformed(
            annotations.title,
            "no box reaches beyond 100, so these may be percentages, as Label Studio writes them; "
            f"if so, pass {arg('box_format', f'{layout}_percent')}, and for pixels "
            f"{arg('box_format', layout)}",
        )


def read_box_table(source: Any, id_column: str | None, options: ObjectOptions) -> Annotations:
    """Takes a location or a frame. A row without coordinates names an image without objects."""

    def is_used(name: str) -> bool:
        is_id = tidy(name) == tidy(id_column or "")
        return is_id or _may_be_used(name) or _plain_name(name) in OBJECT_COLUMNS

    table = open_table(source, [id_column] if id_column else []).read(is_used)
    columns = _Columns(table)
    nested = None if table.delimiter else columns.named(OBJECT_COLUMNS)
    if nested and any(
        not isinstance(cell, str | int | float | None) for cell in table.columns[nested]
    ):
        id_column = table.column(id_column) if id_column else columns.image()
        sides = [columns.named([side]) for side in ("width", "height")]
        per_image = {name: table.columns[name] for name in (id_column, *sides) if name}
        table = table_of_objects(table, nested, per_image)
    return _read_boxes(table, id_column, options)


def read_box_column(found: SourceImages, name: str, options: ObjectOptions) -> Annotations:
    """Reads a column of the source's own rows. Image i is entry i of the result."""
    assert found.table is not None
    table = table_of_objects(found.table, name, {_ROW: range(found.table.size)})
    for key, names in found.class_names.items():
        column = singular(key.removeprefix(f"{name}/"))
        if key.startswith(f"{name}/") and column in table.columns and _CLASS.fullmatch(column):
            return _read_boxes(_with_names(table, column, names), _ROW, options, names)
    return _read_boxes(table, _ROW, options)


def _with_names(table: Table, column: str, names: Sequence[str]) -> Table:
    """Puts these names in the place of a column's numbers, and drops other columns of classes."""
    by_number = {None: None} | dict(enumerate(names))
    for row, cell in enumerate(table.columns[column]):
        if cell not in by_number:
            problem = f"its class {cell!r} is none of the {len(names)} that are declared"
            raise malformed(table.place(row), f"{problem}; correct it")
    others = {
        k: cells for k, cells in table.columns.items() if not _CLASS.fullmatch(_plain_name(k))
    }
    return replace(table, columns=others | {column: [by_number[n] for n in table.columns[column]]})


def _read_boxes(
    table: Table, id_column: str | None, options: ObjectOptions, declared: Sequence[str] = ()
) -> Annotations:
    """Reads a table of boxes. `declared` are the classes that the source lists, in id order."""
    columns, classes = _Columns(table), options.classes
    named, box = columns.box()
    layout, unit = _box_format(columns, named, box, options.box_format)
    image = table.column(id_column) if id_column else columns.image()
    numbers = columns.boxes(box) / (100 if unit == "percent" else 1)
    rows = np.flatnonzero(~np.isnan(numbers).all(axis=1)).tolist()
    _check_upright(columns, rows)
    images, owners = positions_of(table.texts(image))
    names, positions, ids, only_ids = _classes(columns, image, rows, list(declared) or classes)
    is_numbered = bool(only_ids and classes and ids and min(ids) >= 0 and not declared)
    is_numbered = is_numbered and not set(names) <= set(classes or ())
    if is_numbered and options.other_classes == "drop":
        is_numbered = not all(map(INTEGER.fullmatch, classes or ()))
    if is_numbered:
        names, positions, ids = [], np.array(ids)[positions], None
    elif declared:
        numbers_by_name = {tidy(name): number for number, name in enumerate(declared)}
        positions = np.array([numbers_by_name[name] for name in names], np.int64)[positions]
        names, ids = list(map(tidy, declared)), None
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
        in_pixels=unit == "pixels",
        names=names,
        ids=ids,
        by_position=not names or bool(declared),
        may_count_from_1=is_numbered,
        sizes=_sizes(columns, box, owners),
        has_difficult=flags["difficult"] is not None,
    )
    is_marked = len(box) > 1 and columns.unit(box) is not None
    other = arg("box_format", f"{layout}_fraction" if annotations.in_pixels else layout)
    renaming = "rename the columns and " if is_marked else ""
    annotations.check_units(f"if all are, {renaming}pass {other}")
    if annotations.in_pixels and not (is_marked or options.box_format):
        _check_not_percentages(columns, layout, annotations)
    return annotations
