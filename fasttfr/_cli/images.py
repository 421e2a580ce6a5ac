"""fasttfr images"""

from __future__ import annotations

import os
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import click

from .._dataset.split import META_FOLDER
from .common import Sides, one_or_many, sources_and_output
from .sharding import job_options, named_values, names, number_in, one_of, run_job, shard_options
from .topics import TopicCommand

_TOPICS = {
    "Sources": ["sidecars", "image_column"],
    "Labels": ["labels", "classes", "label_offset", "label_separator"],
    "Tables": ["table", "id_column", "columns"],
    "Boxes and masks": ["annotations", "masks"],
    "Splits": ["split", "split_column", "group_by"],
    "Pictures": ["resize", "fit", "encoding", "quality", "channels", "orientation"],
    "Shards": ["shards", "shard_size", "shuffle", "seed", "compression", "name", "keys", "preset"],
    "Bad files": ["check", "on_error", "max_skipped", "max_pixels", "max_file_size"],
    "Running": ["dry_run", "overwrite", "workers", "part", "scheduler", "scratch", "fsync"],
}


def _columns(text: str) -> object:
    from .._declarations import parse_declaration

    if text == "all":
        return text
    declared = [parse_declaration(name) for name in names(text)]
    specs = dict(declared)
    if len(specs) < len(declared) or not any(specs.values()):
        return [name for name, _ in declared]  # write_images refuses a repeated name
    return specs


def _is_class_folder_beside(out: str, source: str, endings: tuple[bytes, ...]) -> bool:
    first, second = Path(source).absolute(), Path(out).absolute()
    if (
        first == second
        or first.parent != second.parent
        or not all(map(os.path.isdir, (source, out)))
    ):
        return False
    is_dataset = (second / META_FOLDER).exists()
    return not is_dataset and any(
        name.lower().endswith(endings) for name in os.listdir(bytes(second))
    )


_PARSERS: dict[str, Any] = {
    "classes": names,
    "channels": int,
    "columns": _columns,
    "labels": lambda text: None if text.lower() == "none" else text,
    "masks": lambda text: text.lower() == "true" or text,
    "max_skipped": lambda text: number_in("--max-skipped", text),
    "keys": lambda texts: {
        key: name or None
        for key, name in named_values("--key", texts, "image/encoded=image_raw").items()
    },
}


@click.command(
    cls=TopicCommand,
    topics=_TOPICS,
    epilog="Example: fasttfr images 'photos/*/*.jpg' out --resize 256 --fit shorter",
)
@click.argument("paths", metavar="SOURCE OUT", nargs=-1)
@shard_options("This set's name", shuffles=True)
@click.option(
    "--labels", metavar="FROM", help="auto, folder, none, a column, or one-hot columns as A,B,C."
)
@click.option("--classes", metavar="A,B,C", help="Class names in id order.")
@click.option("--label-offset", type=int, help="Added to every id.")
@click.option("--table", metavar="FILE", help="A CSV, JSON or Parquet file with a row an image.")
@click.option("--id-column", metavar="NAME", help="The column that names the images.")
@click.option(
    "--columns",
    metavar="A,B",
    help="Columns to store as features, or all. A type may follow: 'age:int64,box:float32[]'.",
)
@click.option("--label-separator", metavar="TEXT", help="Divides a cell into several labels.")
@click.option("--group-by", metavar="NAME", help="A column whose groups each stay in one split.")
@click.option(
    "--annotations", metavar="PATH", help="Boxes: COCO, a folder of VOC or YOLO files, or a table."
)
@click.option(
    "--masks",
    metavar="[FOLDER]",
    is_flag=False,
    flag_value="true",
    help="A folder of class masks; or alone, a mask for each outline in --annotations.",
)
@click.option("--sidecars", is_flag=True, help="Take files with an image's stem as its columns.")
@click.option("--image-column", metavar="NAME", help="The Parquet column that holds the pictures.")
@click.option("--split-column", metavar="NAME", help="The column that names each image's split.")
@click.option(
    "--encoding",
    type=one_of("original", "jpeg", "png", "raw"),
    help="How pictures are stored.  [default: original]",
)
@click.option("--resize", type=Sides(), help="One side, or height x width.")
@click.option(
    "--fit",
    type=one_of("stretch", "crop", "pad", "shorter", "longer"),
    help="How --resize treats the aspect.  [default: stretch]",
)
@click.option(
    "--orientation",
    type=one_of("stored", "upright"),
    help="Whether to apply EXIF rotation.  [default: upright]",
)
@click.option(
    "--channels", type=one_of("1", "3", "4"), help="[default: each image's own; 3 for raw]"
)
@click.option("--quality", type=int, help="Of JPEGs that are encoded anew.  [default: 95]")
@click.option(
    "--key", "keys", multiple=True, metavar="OLD=NEW", help="Rename a feature; OLD= drops it."
)
@click.option("--preset", type=one_of("imagenet", "tfds"), help="That layout's keys and names.")
@click.option(
    "--check",
    type=one_of("structure", "decode"),
    help="How deeply to check each image.  [default: decode]",
)
@click.option("--on-error", type=one_of("skip", "raise"), help="For a bad image.  [default: skip]")
@click.option("--max-skipped", metavar="N", help="Fail past this count, or fraction such as 0.1.")
@click.option("--max-pixels", type=int, help="Skip larger pictures.  [default: 178956970]")
@click.option("--max-file-size", metavar="SIZE", help="Skip larger files.  [default: 256MB]")
@click.option("--dry-run", is_flag=True, help="Show the plan and write nothing.")
@job_options
def images(paths: tuple[str, ...], **given: Any) -> None:
    """Convert images to shuffled, labelled shards.

    SOURCE is a folder, a tar or zip, Parquet files, a YOLO data.yaml, or a quoted glob, which may
    go on through an archive. OUT is a folder, or one file if it ends in .tfrecord. After an
    interruption, the same command finishes the job.
    """
    from .._convert.report import SkipWarning
    from .._convert.write_images import write_images
    from .._sources.matches import EXTENSIONS
    from .._storage.unpacking import ARCHIVE_ENDINGS

    sources, out = sources_and_output(paths, "OUT")
    if out.lower().encode(errors="replace").endswith(EXTENSIONS):
        raise click.UsageError(f"OUT is missing: the last argument, {out!r}, is an image")
    if out.lower().encode(errors="replace").endswith(
        (*ARCHIVE_ENDINGS, b".parquet")
    ) and os.path.isfile(out):
        raise click.UsageError(
            f"OUT is missing: the last argument, {out!r}, is a file of the source"
        )
    if len(sources) > 1 and (folder := next(filter(os.path.isdir, sources), None)):
        raise click.UsageError(
            f"SOURCE is several paths, and {folder!r} is a folder; name the one folder that "
            "holds them all, or quote a glob of the images"
        )
    if _is_class_folder_beside(out, sources[0], EXTENSIONS):
        raise click.UsageError(
            f"OUT may be missing: the last argument, {out!r}, is a folder of images beside the "
            "source; name the folder that holds both, or another OUT"
        )
    warnings.simplefilter("ignore", SkipWarning)
    run_job(partial(write_images, one_or_many(sources), out), given, _PARSERS)
