"""Reads the files that say which class a mask's colour or grey level is."""

from __future__ import annotations

import csv
import re
from contextlib import suppress
from typing import NamedTuple

from .._messages import arg
from .._pixels.masks import VOID, Colour, MaskValues, voc_colours
from .._storage.files import Files
from .._storage.location import Location
from .._system import fsdecode
from .._text import END_MARKS, tidy
from .annotations import malformed
from .small_files import text_in

_NAMES = ("labelmap.txt", "label_colors.txt", "class_dict.csv", "_classes.csv")
_FOLDERS_UP = 3  # the masks' own, and those above it as from masks/train
_NUMBER = re.compile(r"[0-9]{1,5}")
_CVAT = re.compile(r"([^:]+):\s*(?:([0-9]+)\s*,\s*([0-9]+)\s*,\s*([0-9]+))?\s*(?::[^:]*){0,2}")
_HEADER = re.compile(r"(pixel.?)?value|(grey|gray)?.?level|r|red", re.I)
_CHANNEL = re.compile(r"r|red|g|green|b|blue", re.I)
_BACKGROUND = re.compile(r"_*background_*", re.I)
_IGNORED = re.compile(r"_*(void|ignored?)_*", re.I)

_Entry = tuple[str, int | Colour]


class Legend(NamedTuple):
    """The class index of each colour or level, and the name of each index."""

    values: MaskValues
    names: dict[int, str]
    place: str


def _fields(line: str) -> list[str]:
    if (separator := next((sign for sign in ";," if sign in line), None)) is None:
        return line.split()
    return [tidy(field) for field in next(csv.reader([line], delimiter=separator)) if field.strip()]


def _channel_order(header: list[str]) -> list[int]:
    """Gives the positions of red, green and blue among the three numbers of a row."""
    letters = [name[0].lower() for name in header if _CHANNEL.fullmatch(name)]
    return list(map(letters.index, "rgb")) if sorted(letters) == ["b", "g", "r"] else [0, 1, 2]


def _entry(line: str, position: int, order: list[int]) -> _Entry | None:
    """Parses a line, or gives None. CVAT leaves out a colour that is VOC's for its `position`."""
    if match := _CVAT.fullmatch(line):
        colour = match.groups()[1:] if match[2] else voc_colours()[position % 256]
        return tidy(match[1]), (int(colour[0]), int(colour[1]), int(colour[2]))
    if "::" in line:
        return None
    fields = _fields(line)
    numbers = [int(field) for field in fields if _NUMBER.fullmatch(field)]
    name = " ".join(field for field in fields if not _NUMBER.fullmatch(field))
    if len(numbers) == 3:
        return name, tuple(numbers[place] for place in order)
    return (name, numbers[0]) if len(numbers) == 1 or len(fields) == len(numbers) == 2 else None


def _entries(file: Location) -> list[_Entry]:
    lines = text_in(file).rstrip(END_MARKS).splitlines()
    entries, order = list[_Entry](), _channel_order([])
    for number, line in enumerate(map(str.strip, lines), 1):
        if not line.strip(",;") or line.startswith("#"):
            continue
        entry = _entry(line, len(entries), order)
        if entry is None and not entries and any(map(_HEADER.fullmatch, _fields(line))):
            order = _channel_order(_fields(line))
            continue
        if entry is not None and isinstance(entry[1], tuple) and max(entry[1]) > VOID:
            entry = None
        is_colour = entry is not None and isinstance(entry[1], tuple)
        if entry is None or (entries and is_colour != isinstance(entries[0][1], tuple)):
            raise malformed(
                f"{file}, line {number}",
                "expected a class with its colour or its grey level, as in `road:128,64,128` or "
                f"`1,road`; correct it, or pass a mapping as {arg('mask_values')}",
            )
        if entry[1] in (value for _, value in entries):
            raise malformed(f"{file}, line {number}", f"two classes are {entry[1]}; correct one")
        entries.append(entry)
    if not 0 < len(entries) <= VOID + 1:
        raise malformed(str(file), f"it has {len(entries)} classes, not 1 to 256; correct it")
    return entries


def _class_indexes(entries: list[_Entry]) -> MaskValues:
    """Numbers colours from 0, with the background first. Grey levels stay if they can."""
    levels = {value: name for name, value in entries if isinstance(value, int)}
    if levels:
        if max(levels) < VOID or _IGNORED.fullmatch(levels.get(VOID, "")):
            return {level: level for level in sorted({0, *levels, VOID}) if level <= VOID}
        return {level: index for index, level in enumerate(sorted({0, *levels}))}
    void = tuple(voc_colours()[VOID].tolist())
    entries = [each for each in entries if each[1] != void or not _IGNORED.fullmatch(each[0])]
    entries.sort(key=lambda entry: not _BACKGROUND.fullmatch(entry[0]))
    return {void: VOID} | {colour: index for index, (_, colour) in enumerate(entries)}


def read_legend(file: Location) -> Legend:
    entries = _entries(file)
    values = _class_indexes(entries)
    names = {values[value]: name for name, value in entries if name and value in values}
    names.pop(VOID, None)
    return Legend(values, dict(sorted(names.items())), str(file))


def _is_legend(file: Location) -> bool:
    """Tells whether a legend is there. Roboflow's one-hot labels are in a _classes.csv too."""
    with suppress(OSError):
        is_named = file.name != "_classes.csv"
        return file.exists() and (is_named or b"pixel" in file.head(80).replace(b"\0", b"").lower())
    return False


def legend_beside(masks: Files) -> Legend | None:
    """Reads the nearest legend in or above each folder of masks. They must all agree."""
    files: dict[str, Location] = {}
    seen: set[str] = set()
    for name in masks.names.folders()[0]:
        folder = masks.root
        for step in filter(None, fsdecode(name).split("/")):
            folder /= step
        for _ in range(_FOLDERS_UP):
            if folder.absolute in seen:
                break
            seen.add(folder.absolute)
            if own := [folder / name for name in _NAMES if _is_legend(folder / name)]:
                files |= {file.absolute: file for file in own}
                break
            folder = folder.parent
    legends = list(map(read_legend, files.values()))
    for legend in legends[1:]:
        if (legend.values, legend.names) != (legends[0].values, legends[0].names):
            raise malformed(
                legend.place,
                f"it gives other classes than {legends[0].place}; choose one, as in "
                f"{arg('mask_values', legend.place)}",
            )
    return legends[0] if legends else None
