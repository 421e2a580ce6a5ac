"""Turns a drawn sheet into a PNG file, or into a page for a notebook."""

from __future__ import annotations

import base64
import html
import io
from collections.abc import Callable
from typing import TYPE_CHECKING

from ._errors import Error

if TYPE_CHECKING:
    from PIL.Image import Image


def png_of(picture: Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "PNG")
    return file.getvalue()


def page_of(summary: str, draw: Callable[[], Image] | None, caption: str) -> str:
    """Returns HTML with the summary, and below it the drawn sheet or why there is none."""
    page = f"<pre>{html.escape(summary)}</pre>"
    if draw is None:
        return page
    try:
        source = "data:image/png;base64," + base64.b64encode(png_of(draw())).decode()
    except (Error, OSError) as error:
        return f"{page}<pre>{html.escape(f'No pictures: {error}')}</pre>"
    return f'{page}<img alt="{html.escape(caption)}" src="{source}">'
