"""A sheet that shows groups of copies side by side."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .._catalog.contents import Shard
from .._errors import DatasetError
from .._loader.frames import RecordFeatures
from .._loader.lettering import lettering_of
from .._loader.records import pictures_in
from .._native import Decoder
from .._pixels.decode import DecodeOptions
from .._pixels.formats import as_image
from .._records.image_keys import ENCODED
from .._records.record import Record, records_of
from .._records.scan import has_offsets, scanning
from .._storage.location import Location
from .findings import Findings, Group, Member, label_text, name_text, unlike_first
from .survey import digest_of

if TYPE_CHECKING:
    from PIL.Image import Image

_MOST_GROUPS, _MOST_MEMBERS, _COLUMNS = 24, 8, 8
_SIDE, _GAP, _LINE = 128, 6, 15
_ACROSS, _DOWN = _SIDE + _GAP, _SIDE + 4 * _LINE + 3 * _GAP
_PAPER, _INK, _ALARM, _CELL = (255, 255, 255), (30, 30, 30), (190, 30, 30), (238, 238, 238)


def _records_at(shard: Shard, numbers: set[int]) -> Iterator[Record]:
    if not shard.can_read_again():
        raise DatasetError(f"{shard.path} cannot be read again for a sheet; save it as a file")
    is_direct = isinstance(shard.source, Location) and has_offsets(shard.source)
    runs = [(each, each) for each in numbers] if is_direct else [(min(numbers), max(numbers))]
    for first, last in runs:
        records = records_of(scanning(shard, start=first, count=last - first + 1))
        yield from (record for record in records if record.number in numbers)


def _pictures_of(members: list[Member]) -> Iterator[tuple[Member, Image]]:
    """Reads their records again, going through no file twice."""
    from PIL import ImageOps

    for shard in {id(each._origin.shard): each._origin.shard for each in members}.values():
        own = [each for each in members if each._origin.shard is shard]
        numbers = {each._origin.record for each in own}
        records = {record.number: record for record in _records_at(shard, numbers)}
        for member in own:
            _, fields, number, frame, content = member._origin
            items = []
            if record := records.get(number):
                features = RecordFeatures.of(Decoder(), record.payload, record.place)
                items = pictures_in(features, fields, record)[frame:]
            if not items or digest_of(items[0].row.get(fields.keys[ENCODED])) != content:
                raise DatasetError(f"{shard.path} has changed since the audit; audit it again")
            pixels, _ = items[0].decoded(DecodeOptions(3, (_SIDE, _SIDE), "longer"))
            yield member, ImageOps.contain(as_image(pixels), (_SIDE, _SIDE))  # enlarges small ones


def _titled_groups(found: Findings) -> list[tuple[str, Group]]:
    """Leaks come first, and then conflicts."""
    leaks, conflicts = set(map(id, found.leaks)), set(map(id, found.conflicts))
    groups = {id(each): each for each in found.leaks + found.conflicts + found.duplicates}
    titled = []
    for key, group in list(groups.items())[:_MOST_GROUPS]:
        kind = ", ".join(["Leak"] * (key in leaks) + ["Conflict"] * (key in conflicts)) or "Copies"
        part = f" ({_MOST_MEMBERS} of {len(group):,})" * (len(group) > _MOST_MEMBERS)
        titled.append((kind + part, unlike_first(group)[:_MOST_MEMBERS]))
    return titled


def _corners(groups: list[Group]) -> Iterator[tuple[int, int]]:
    """Each group's left and top. Groups share a row while they fit, with a wider gap between."""
    left, top = _GAP, _LINE + 2 * _GAP
    for group in groups:
        if left > _GAP and left + len(group) * _ACROSS > (_COLUMNS + 1) * _ACROSS:
            left, top = _GAP, top + _DOWN
        yield left, top
        left += len(group) * _ACROSS + 4 * _GAP


def _captions(member: Member) -> list[str]:
    return [member.split, label_text(member.label), name_text(member)]


def sheet_of(found: Findings) -> bytes:
    """A PNG file of the first groups, with the split, the label and the name of each picture."""
    from PIL import Image, ImageDraw

    titled = _titled_groups(found)
    groups = [group for _, group in titled]
    members = [member for group in groups for member in group]
    pictures = {id(member): picture for member, picture in _pictures_of(members)}
    heading = (
        f"{len(groups)} of {len(found.duplicates):,} groups of copies" if groups else "No copies"
    )
    lettering = lettering_of({text for each in members for text in _captions(each)}, _SIDE)
    lettering |= lettering_of({heading, *(title for title, _ in titled)}, 2 * _SIDE)

    corners = list(_corners(groups))
    height = corners[-1][1] + _DOWN if corners else _LINE + 2 * _GAP
    sheet = Image.new("RGB", ((_COLUMNS + 1) * _ACROSS, height), _PAPER)
    pen = ImageDraw.Draw(sheet)

    def write(text: str, left: int, top: int, ink: tuple[int, int, int] = _INK) -> None:
        pen.text((left, top), lettering[text][0], ink, lettering[text][1])

    write(heading, _GAP, _GAP)
    for (title, group), (start, top) in zip(titled, corners, strict=True):
        write(title, start, top, _INK if title.startswith("Copies") else _ALARM)
        for number, member in enumerate(group):
            left, below, picture = (
                start + number * _ACROSS,
                top + _LINE + _SIDE,
                pictures[id(member)],
            )
            sheet.paste(_CELL, (left, below - _SIDE, left + _SIDE, below))
            middle = left + (_SIDE - picture.width) // 2, below - (_SIDE + picture.height) // 2
            sheet.paste(picture, middle)
            for line, text in enumerate(filter(None, _captions(member))):
                write(text, left, below + 2 + line * _LINE)
    file = io.BytesIO()
    sheet.save(file, "PNG")
    return file.getvalue()
