"""fasttfr images"""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from .._convert.option_table import IMAGES
from .._dataset.split import META_FOLDER
from .._file_names import ARCHIVE_ENDINGS, PICTURE_ENDINGS
from .common import sources_and_output
from .sharding import JobCommand, named_values, names, number_in, run_job


def _columns(text: str) -> object:
    from .._declarations import parse_declaration

    if text == "all":
        return text
    declared = [parse_declaration(name) for name in names(text)]
    specs = dict(declared)
    if len(specs) < len(declared) or not any(specs.values()):
        return [name for name, _ in declared]  # write_images refuses a repeated name
    return specs


def _is_class_folder_beside(out: str, source: str) -> bool:
    first, second = Path(source).absolute(), Path(out).absolute()
    if (
        first == second
        or first.parent != second.parent
        or not all(map(os.path.isdir, (source, out)))
    ):
        return False
    is_dataset = (second / META_FOLDER).exists()
    return not is_dataset and any(
        name.lower().endswith(PICTURE_ENDINGS) for name in os.listdir(bytes(second))
    )


def _check_out_is_no_source(sources: Sequence[str], out: str) -> None:
    """Refuses a forgotten OUT, for which the last match of an unquoted glob would be taken."""
    name = out.lower().encode(errors="replace")
    if name.endswith(PICTURE_ENDINGS):
        raise click.UsageError(f"OUT is missing: the last argument, {out!r}, is an image")
    if name.endswith((*ARCHIVE_ENDINGS, b".parquet")) and os.path.isfile(out):
        raise click.UsageError(
            f"OUT is missing: the last argument, {out!r}, is a file of the source"
        )
    if len(sources) > 1 and (folder := next(filter(os.path.isdir, sources), None)):
        raise click.UsageError(
            f"SOURCE is several paths, and {folder!r} is a folder; name the one folder that "
            "holds them all, or quote a glob of the images"
        )
    if _is_class_folder_beside(out, sources[0]):
        raise click.UsageError(
            f"OUT may be missing: the last argument, {out!r}, is a folder of images beside the "
            "source; name the folder that holds both, or another OUT"
        )


_PARSERS: dict[str, Any] = {
    "classes": names,
    "channels": int,
    "columns": _columns,
    "extra_images": lambda texts: named_values(
        "--extra-images", re.split(r",(?=[^,=/]+=)", ",".join(texts)), "sharp=photos/sharp"
    ),
    "labels": lambda text: None if text.lower() == "none" else text,
    "masks": lambda text: text.lower() == "true" or text,
    "max_skipped": lambda text: number_in("--max-skipped", text),
    "keys": lambda texts: {
        key: name or None
        for key, name in named_values("--key", texts, "image/encoded=image_raw").items()
    },
}


@click.command(
    cls=JobCommand,
    call="write_images",
    options=IMAGES,
    epilog="Example: fasttfr images 'photos/*/*.jpg' out --resize 256 --fit shorter",
)
@click.argument("paths", metavar="SOURCE OUT", nargs=-1)
def images(paths: tuple[str, ...], **given: Any) -> None:
    """Convert images to shuffled, labelled shards.

    SOURCE is a folder, a tar or zip, Parquet files, a YOLO data.yaml, or a quoted glob, which may
    go on through an archive. OUT is a folder, or one file if it ends in .tfrecord. After an
    interruption, the same command finishes the job.
    """
    from .._convert.report import SkipWarning

    sources, out = sources_and_output(paths, "OUT")
    _check_out_is_no_source(sources, out)
    warnings.simplefilter("ignore", SkipWarning)
    run_job("write_images", sources, out, given, _PARSERS)
