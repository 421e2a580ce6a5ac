"""A captioned grid of pictures."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from .._catalog.find import Source, SplitChoice, find_one
from .._errors import DatasetError
from .._messages import warn
from .._options import checked_int, height_and_width
from .._pixels.decode import DecodeOptions
from .._pixels.formats import Size, as_image
from .._records.epochs import Epochs
from .._storage.location import StorageOptions
from .._threads import map_ahead, worker_count
from .extras import extra_pictures
from .lettering import lettering_of
from .overlay import Overlay
from .records import ImageRecord, ImageRecords

if TYPE_CHECKING:
    from PIL.Image import Image

GAP, _CAPTION_HEIGHT = 6, 17
PAPER, INK, _CELL = (255, 255, 255), (30, 30, 30), (238, 238, 238)


def paste_cell(sheet: Image, corner: tuple[int, int], size: Size, picture: Image) -> None:
    """Draws a grey cell of this height and width at (left, top), with the picture in its middle."""
    (left, top), (height, width) = corner, size
    sheet.paste(_CELL, (left, top, left + width, top + height))
    middle = left + (width - picture.width) // 2, top + (height - picture.height) // 2
    sheet.paste(picture, middle, picture if picture.mode == "RGBA" else None)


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
    masks are tinted. Void is white, and hidden keypoints are rings. The other arguments are those
    of :func:`read_images`.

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
        """Yields each main picture with None, and then each of its extra ones with its name."""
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
    across, down = width + GAP, height + _CAPTION_HEIGHT + GAP
    extent = (GAP + min(columns, len(cells)) * across, GAP + -(-len(cells) // columns) * down)
    sheet = Image.new("RGB", extent, PAPER)
    names = {name for overlay, _, _ in cells for _, name, _ in overlay.boxes}
    lettering = lettering_of(names | {caption for _, caption, _ in cells}, width)
    pen = ImageDraw.Draw(sheet)
    for number, (overlay, caption, _) in enumerate(cells):
        left, top = GAP + number % columns * across, GAP + number // columns * down
        picture = as_image(overlay.pixels).copy()
        overlay.draw(picture, lettering)
        paste_cell(sheet, (left, top), (height, width), picture)
        text, font = lettering[caption]
        pen.text((left + (width - font.getlength(text)) / 2, top + height + 2), text, INK, font)
    problems = [item.error(overlay.problem) for overlay, _, item in cells if overlay.problem]
    if problems:
        warn(str(problems[0]))
    return sheet
