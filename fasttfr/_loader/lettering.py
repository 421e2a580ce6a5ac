"""Finds a font for each text of a sheet, and shortens it to fit."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from .._messages import listed, printable, warn

Lettering = dict[str, tuple[str, Any]]

_FONT_SIZE, _MOST_LETTERS = 12, 100
# Pillow's own font has little beyond ASCII.
_SYSTEM_FONTS = (
    "DejaVuSans.ttf",
    "NotoSansCJK-Regular.ttc",
    "wqy-microhei.ttc",
    "wqy-zenhei.ttc",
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
    return all(letter.isascii() or bytes(font.getmask(letter)) != missing for letter in set(text))


def _fitted(text: str, font: Any, width: int) -> str:
    """Shortens a text to the width. It cuts the middle, since names often differ only at an end."""
    if len(text) <= _MOST_LETTERS and font.getlength(text) <= width:
        return text
    for kept in range(min(len(text) - 1, _MOST_LETTERS), 1, -1):
        short = f"{text[: kept - kept // 2]}...{text[-(kept // 2) :]}"
        if font.getlength(short) <= width:
            return short
    return ""


def lettering_of(captions: set[str], width: int) -> Lettering:
    """Returns the text to draw and the font for each caption.

    Letters that no font has are escaped, since they would all be drawn as the same box.
    """
    fonts, lettering, escaped = _fonts(), {}, []
    for caption in sorted(captions):
        text = printable(caption)
        font = next((font for font in fonts if _can_draw(font, text)), None)
        if font is None:
            escaped.append(caption)
            text, font = text.encode("ascii", "backslashreplace").decode(), fonts[0]
        lettering[caption] = _fitted(text, font, width), font
    if escaped:
        warn(
            f"found no font for {listed(escaped, 3)}, so the sheet shows escapes; for Chinese, "
            "Japanese and Korean, install Noto Sans CJK (fonts-noto-cjk in Debian)"
        )
    return lettering
