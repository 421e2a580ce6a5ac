"""A captioned grid of pictures."""

from __future__ import annotations

import itertools
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .._errors import DatasetError
from .._options import height_and_width, printable, whole
from .._shards.catalog import Source
from .._shards.location import StorageOptions
from .._threads import map_ahead, worker_count
from .decode import Request
from .formats import as_image
from .geometry import Pixels
from .source import Item, Pictures

if TYPE_CHECKING:
    from PIL.Image import Image

_GAP, _FONT_SIZE, _CAPTION_HEIGHT = 6, 12, 17
_PAPER, _INK, _CELL = (255, 255, 255), (30, 30, 30), (238, 238, 238)
# Pillow's own font has little beyond ASCII.
_SYSTEM_FONTS = (
    "DejaVuSans.ttf",
    "NotoSansCJK-Regular.ttc",
    "wqy-microhei.ttc",
    "DroidSansFallbackFull.ttf",
    "Arial Unicode.ttf",
)


def _fonts() -> list[Any]:
    from PIL import ImageFont

    fonts: list[Any] = [ImageFont.load_default(_FONT_SIZE)]
    for name in _SYSTEM_FONTS:
        with suppress(OSError):
            fonts.append(ImageFont.truetype(name, _FONT_SIZE))
    return fonts


def _can_draw(font: Any, text: str) -> bool:
    missing = bytes(font.getmask("\U0010fffd"))
    return all(letter.isascii() or bytes(font.getmask(letter)) != missing for letter in text)


def _fitted(text: str, fonts: list[Any], width: int) -> tuple[str, Any]:
    """Letters that no font has are spelled as escapes, since boxes would all look alike."""
    text = printable(text[:200])
    font = next((font for font in fonts if _can_draw(font, text)), None)
    if font is None:
        text, font = ascii(text)[1:-1], fonts[0]
    kept = text
    while kept and font.getlength(text) > width:
        kept = kept[:-1]
        text = kept + "..."
    return text, font


def contact_sheet(
    source: Source,
    *,
    rows: int = 4,
    columns: int = 8,
    size: int | tuple[int, int] = 128,
    shuffle: bool | int = False,
    seed: int = 0,
    split: str | None = None,
    image_key: str | None = None,
    label_key: str | None = None,
    shape: tuple[int, ...] | None = None,
    storage_options: StorageOptions = None,
) -> Image:
    """Return a Pillow image of the first ``rows * columns`` pictures, captioned by class.

    Each keeps its aspect within a cell of ``size``. The other arguments are those of
    :func:`read_images`.

    Example::

        fasttfr.contact_sheet("out", rows=2, columns=6).save("sheet.png")
    """
    from PIL import Image, ImageDraw

    height, width = height_and_width("size", size)
    most = whole("rows", rows) * whole("columns", columns)
    pictures = Pictures(
        source,
        split=split,
        image_key=image_key,
        label_key=label_key,
        shape=shape,
        storage_options=storage_options,
        shuffle=shuffle,
        seed=seed,
    )

    def cell(item: Item) -> tuple[Pixels, str]:
        return item.pixels(Request(4, (height, width), "pad")), item.lens.caption(item.row)

    workers = worker_count(None)
    cells = list(map_ahead(cell, itertools.islice(pictures.items(), most), workers, 2 * workers))
    if not cells:
        raise DatasetError(f"{source!s} has no records, so there is nothing to show")
    across, down = width + _GAP, height + _CAPTION_HEIGHT + _GAP
    extent = (_GAP + min(columns, len(cells)) * across, _GAP + -(-len(cells) // columns) * down)
    sheet = Image.new("RGB", extent, _PAPER)
    pen, fonts = ImageDraw.Draw(sheet), _fonts()
    for number, (pixels, caption) in enumerate(cells):
        left, top = _GAP + number % columns * across, _GAP + number // columns * down
        picture = as_image(pixels)
        sheet.paste(_CELL, (left, top, left + width, top + height))
        sheet.paste(picture, (left, top), picture)
        text, font = _fitted(caption, fonts, width)
        pen.text((left + (width - font.getlength(text)) / 2, top + height + 2), text, _INK, font)
    return sheet
