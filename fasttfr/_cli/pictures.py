"""fasttfr show and extract"""

from __future__ import annotations

from typing import Any

import click

from .._display import png_of
from .._loader.extract import extract_images
from .._loader.sheet import contact_sheet
from .._messages import counted, printable
from .._storage.location import locate
from .common import (
    Sides,
    emit,
    image_key_option,
    json_option,
    label_key_option,
    one_or_many,
    shape_option,
    sources_and_output,
    split_option,
    workers_option,
)


@click.command(epilog="Example: fasttfr show out sheet.png --rows 2 --shuffle")
@click.argument("paths", metavar="SOURCE [OUT]", nargs=-1)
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
def show(paths: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Draw pictures with their labels, objects and masks.

    OUT is a PNG file, by default sheet.png.
    """
    named = len(paths) > 1 and paths[-1].lower().endswith(".png")
    sources, out = sources_and_output(paths if named else (*paths, "sheet.png"), "SOURCE")
    if not named and len(sources) > 1 and not locate(sources[-1]).exists():
        raise click.UsageError(f"OUT must end in .png, got {sources[-1]!r}")
    if not named and len(sources) > 1 and sources[0].lower().endswith(".png"):
        raise click.UsageError(f"OUT comes last, so put {sources[0]!r} after the source")
    sheet = contact_sheet(one_or_many(sources), **options)
    locate(out).write(png_of(sheet))
    emit(
        printable(f"Wrote {out}"),
        {"out": out, "width": sheet.width, "height": sheet.height},
        as_json,
    )


@click.command(epilog="Example: fasttfr extract out restored --limit 100")
@click.argument("paths", metavar="SOURCE FOLDER", nargs=-1)
@click.option("--limit", type=int, help="Stop after this many pictures.")
@split_option
@workers_option
@image_key_option
@label_key_option
@shape_option
@json_option
def extract(paths: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Save the pictures, in a folder for each class, and their masks."""
    sources, folder = sources_and_output(paths, "FOLDER")
    files = extract_images(one_or_many(sources), folder, **options)
    text = printable(f"Wrote {counted(len(files), 'picture')} to {folder}")
    emit(text, {"files": len(files), "folder": folder}, as_json)
