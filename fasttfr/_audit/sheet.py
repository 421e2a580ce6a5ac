"""A sheet that shows groups of copies side by side."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from .._catalog.shards import Shard
from .._errors import DatasetError
from .._loader.frame_lists import RecordFeatures
from .._loader.lettering import lettering_of
from .._loader.records import pictures_in
from .._loader.sheet import GAP, INK, PAPER, paste_cell
from .._native import Decoder
from .._pixels.decode import DecodeOptions
from .._pixels.formats import as_image
from .._records.image_keys import ENCODED
from .._records.record import Record, records_of
from .._records.scan import has_offsets, scanning
from .._storage.location import Location
from .findings import AuditedPicture, AuditReport, Duplicates, label_text, name_text, unlike_first
from .picture_table import picture_hash

if TYPE_CHECKING:
    from PIL.Image import Image

_MOST_GROUPS, _MOST_MEMBERS, _COLUMNS = 24, 8, 8
_SIDE, _LINE = 128, 15
_ACROSS, _DOWN = _SIDE + GAP, _SIDE + 4 * _LINE + 3 * GAP
_ALARM = (190, 30, 30)


def _records_at(shard: Shard, numbers: set[int]) -> Iterator[Record]:
    if not shard.can_read_again():
        raise DatasetError(f"{shard.path} cannot be read again for a sheet; save it as a file")
    is_direct = isinstance(shard.source, Location) and has_offsets(shard.source)
    runs = [(each, each) for each in numbers] if is_direct else [(min(numbers), max(numbers))]
    for first, last in runs:
        records = records_of(scanning(shard, start=first, count=last - first + 1))
        yield from (record for record in records if record.number in numbers)


def _pictures_of(members: list[AuditedPicture]) -> Iterator[tuple[AuditedPicture, Image]]:
    """Yields each member with its picture, for which it reads the records again."""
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
            if not items or picture_hash(items[0].row.get(fields.keys[ENCODED])) != content:
                raise DatasetError(f"{shard.path} has changed since the audit; audit it again")
            pixels, _ = items[0].decoded(DecodeOptions(3, (_SIDE, _SIDE), "longer"))
            yield member, ImageOps.contain(as_image(pixels), (_SIDE, _SIDE))  # enlarges small ones


def _titled_groups(found: AuditReport) -> list[tuple[str, Duplicates]]:
    """Returns the groups to show with their titles: first leaks, then conflicts, then other
    copies."""
    leaks, conflicts = set(map(id, found.leaks)), set(map(id, found.conflicts))
    groups = {id(each): each for each in found.leaks + found.conflicts + found.duplicates}
    titled = []
    for key, group in list(groups.items())[:_MOST_GROUPS]:
        kinds = [kind for kind, keys in (("Leak", leaks), ("Conflict", conflicts)) if key in keys]
        title = ", ".join(kinds) or "Copies"
        if len(group) > _MOST_MEMBERS:
            title += f" ({_MOST_MEMBERS} of {len(group):,})"
        titled.append((title, unlike_first(group)[:_MOST_MEMBERS]))
    return titled


def _corners(groups: list[Duplicates]) -> Iterator[tuple[int, int]]:
    """Yields each group's left and top. Groups share a row while they fit."""
    left, top = GAP, _LINE + 2 * GAP
    for group in groups:
        if left > GAP and left + len(group) * _ACROSS > (_COLUMNS + 1) * _ACROSS:
            left, top = GAP, top + _DOWN
        yield left, top
        left += len(group) * _ACROSS + 4 * GAP


def _captions(member: AuditedPicture) -> list[str]:
    return [member.split, label_text(member.label), name_text(member)]


def sheet_of(found: AuditReport) -> Image:
    """Draws the first groups, with the split, label and name of each picture."""
    from PIL import ImageDraw
    from PIL.Image import new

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
    height = corners[-1][1] + _DOWN if corners else _LINE + 2 * GAP
    sheet = new("RGB", ((_COLUMNS + 1) * _ACROSS, height), PAPER)
    pen = ImageDraw.Draw(sheet)

    def write(text: str, left: int, top: int, ink: tuple[int, int, int] = INK) -> None:
        pen.text((left, top), lettering[text][0], ink, lettering[text][1])

    write(heading, GAP, GAP)
    for (title, group), (start, top) in zip(titled, corners, strict=True):
        write(title, start, top, INK if title.startswith("Copies") else _ALARM)
        for number, member in enumerate(group):
            left, below = start + number * _ACROSS, top + _LINE + _SIDE
            paste_cell(sheet, (left, top + _LINE), (_SIDE, _SIDE), pictures[id(member)])
            for line, text in enumerate(filter(None, _captions(member))):
                write(text, left, below + 2 + line * _LINE)
    return sheet
