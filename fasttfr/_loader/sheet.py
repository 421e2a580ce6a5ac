"""A captioned grid of pictures."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .._catalog.find import Source, SplitChoice, find_one
from .._errors import DatasetError
from .._options import checked_int, height_and_width, warn
from .._pixels.decode import DecodeOptions
from .._pixels.formats import as_image
from .._records.epochs import Epochs
from .._storage.location import StorageOptions
from .._threads import map_ahead, worker_count
from .extras import extra_pictures
from .lettering import lettering_of
from .overlay import Overlay
from .records import ImageRecord, ImageRecords

if TYPE_CHECKING:
    from PIL.Image import Image

_GAP, _CAPTION_HEIGHT = 6, 17
_PAPER, _INK, _CELL = (255, 255, 255), (30, 30, 30), (238, 238, 238)


def contact_sheet(
    source: Source,
    *,
    rows: int = 4,
    columns: int = 8,
    size: int | tuple[int, int] = 128,
    shuffle: bool | int = False,
    seed: int = 0,
    split: SplitChoice = None,
    image_key: str | None = None,
    label_key: str | None = None,
    shape: tuple[int, ...] | None = None,
    storage_options: StorageOptions = None,
) -> Image:
    """Return a Pillow image of the first ``rows * columns`` pictures, captioned by class.

    Each keeps its aspect within a cell of ``size``, and each frame of a list has a cell. So has
    each extra picture, after its main one. Boxes are drawn with their names and keypoints, and
    masks are tinted. The other arguments are those of :func:`read_images`.

    Example::

        fasttfr.contact_sheet("out", rows=2, columns=6).save("sheet.png")
    """
    from PIL import Image, ImageDraw

    height, width = height_and_width("size", size)
    most = checked_int("rows", rows) * checked_int("columns", columns)
    epochs = Epochs(find_one(source, split, storage_options), shuffle, seed)
    pictures = ImageRecords(epochs, image_key, label_key, shape)

    decoding = DecodeOptions(3, (height, width), "pad")

    def wanted() -> Iterator[tuple[ImageRecord, str | None]]:
        """An extra picture comes with its name."""
        for item in pictures.items():
            yield item, None
            yield from ((extra, name) for name, extra in extra_pictures(item).items())

    def cell(picture: tuple[ImageRecord, str | None]) -> tuple[Overlay, str, ImageRecord]:
        item, name = picture
        if name is not None:
            return Overlay.bare(*item.decoded(decoding)), name, item
        caption = item.fields.caption(item.row)
        if item.frame is not None:
            caption = f"{caption} #{item.frame}".lstrip()
        return Overlay.of(item.objects, *item.decoded(decoding)), caption, item

    workers = worker_count(None)
    cells = list(map_ahead(cell, itertools.islice(wanted(), most), workers, 2 * workers))
    if not cells:
        raise DatasetError(f"{pictures.first_path()} has no records, so there is nothing to show")
    across, down = width + _GAP, height + _CAPTION_HEIGHT + _GAP
    extent = (_GAP + min(columns, len(cells)) * across, _GAP + -(-len(cells) // columns) * down)
    sheet = Image.new("RGB", extent, _PAPER)
    names = {name for overlay, _, _ in cells for _, name, _ in overlay.boxes}
    lettering = lettering_of(names | {caption for _, caption, _ in cells}, width)
    pen = ImageDraw.Draw(sheet)
    for number, (overlay, caption, _) in enumerate(cells):
        left, top = _GAP + number % columns * across, _GAP + number // columns * down
        picture = as_image(overlay.pixels).copy()
        overlay.draw(picture, lettering)
        sheet.paste(_CELL, (left, top, left + width, top + height))
        sheet.paste(picture, (left, top), picture)
        text, font = lettering[caption]
        pen.text((left + (width - font.getlength(text)) / 2, top + height + 2), text, _INK, font)
    for overlay, _, item in cells:
        if overlay.problem is not None:
            warn(str(item.error(overlay.problem)))
            break
    return sheet
