"""fasttfr audit"""

from __future__ import annotations

from typing import Any

import click

from .._audit.audit import audit as audit_records
from .._audit.sheet import sheet_of
from .._display import png_of
from .._storage.location import locate
from .common import (
    emit,
    image_key_option,
    json_option,
    label_key_option,
    one_or_many,
    progress_option,
    shape_option,
    sources_argument,
    split_option,
    workers_option,
)


@click.command(epilog="Example: fasttfr audit out --sheet pairs.png")
@sources_argument
@click.option("--sheet", metavar="FILE.png", help="Draw the groups of copies side by side.")
@split_option
@workers_option
@image_key_option
@label_key_option
@shape_option
@progress_option
@json_option
def audit(sources: tuple[str, ...], sheet: str | None, as_json: bool, **options: Any) -> int:
    """Find leaks between splits, copies and conflicting labels.

    The exit status is 1 if there is a leak.
    """
    if sheet is not None and not sheet.lower().endswith(".png"):
        raise click.UsageError(f"--sheet must end in .png, got {sheet!r}")
    found = audit_records(one_or_many(sources), **options)
    emit(found, found, as_json)
    if sheet is not None:  # last, so that a bad path does not cost the result of a long pass
        locate(sheet).write(png_of(sheet_of(found)))
    return 1 if found.leaks else 0
