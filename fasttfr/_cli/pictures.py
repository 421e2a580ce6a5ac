"""fasttfr show and extract"""

from __future__ import annotations

import io
from typing import Any

import click

from .._options import counted, printable
from .._shards.location import locate
from .common import (
    Sides,
    emit,
    image_key_option,
    json_option,
    label_key_option,
    one_or_many,
    shape_option,
    sources_argument,
    split_option,
    workers_option,
)


@click.command(epilog="Example: fasttfr show out sheet.png --rows 2 --shuffle")
@click.argument("source")
@click.argument("out", default="sheet.png", required=False)
@click.option("--rows", default=4, show_default=True)
@click.option("--columns", default=8, show_default=True)
@click.option("--size", type=Sides(), default="128", show_default=True, help="Of each cell.")
@click.option("--shuffle", is_flag=True, help="Show a sample, not the first pictures.")
@click.option("--seed", default=0, help="Fixes that sample.")
@split_option
@image_key_option
@label_key_option
@shape_option
@json_option
def show(source: str, out: str, as_json: bool, **options: Any) -> None:
    """Write a PNG sheet of captioned pictures, by default to sheet.png."""
    from .._images.sheet import contact_sheet

    if not out.lower().endswith(".png"):
        raise click.UsageError(f"OUT must end in .png, got {out!r}; if SOURCE is a glob, quote it")
    sheet, picture = contact_sheet(source, **options), io.BytesIO()
    sheet.save(picture, "PNG")
    locate(out).write(picture.getvalue())
    emit(
        printable(f"Wrote {out}"),
        {"out": out, "width": sheet.width, "height": sheet.height},
        as_json,
    )


@click.command(epilog="Example: fasttfr extract out restored --limit 100")
@sources_argument
@click.argument("folder")
@click.option("--limit", type=int, help="Stop after this many pictures.")
@split_option
@workers_option
@image_key_option
@label_key_option
@shape_option
@json_option
def extract(sources: tuple[str, ...], folder: str, as_json: bool, **options: Any) -> None:
    """Save the pictures as files, in a folder for each class."""
    from .._images.extract import extract_images

    paths = extract_images(one_or_many(sources), folder, **options)
    text = printable(f"Wrote {counted(len(paths), 'picture')} to {folder}")
    emit(text, {"files": len(paths), "folder": folder}, as_json)
