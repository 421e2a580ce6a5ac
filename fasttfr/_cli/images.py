"""fasttfr images"""

from __future__ import annotations

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import click

from .common import Sides, emit, json_option, one_or_many, sources_and_output, workers_option
from .flags import in_flags


def _pairs(option: str, texts: Sequence[str], example: str) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts]
    names = {name.strip() for name, equals, _ in pairs if name.strip() and equals}
    if len(names) < len(pairs):
        raise click.BadParameter(f"write it as in {example}, each name once", param_hint=option)
    return {name.strip(): value.strip() for name, _, value in pairs}


def _number(option: str, text: str) -> int | float:
    try:
        if text.endswith("%"):
            return float(f"{text[:-1]}e-2")
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise click.BadParameter(f"{text!r} is no number", param_hint=option) from None


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _columns(text: str) -> object:
    from .._tables.declarations import parse_declaration

    if text == "all":
        return text
    pairs = [parse_declaration(name) for name in _names(text)]
    specs = dict(pairs)
    if len(specs) < len(pairs) or not any(specs.values()):
        return [name for name, _ in pairs]  # write_images refuses a repeated name
    return specs


def _split(text: str) -> str | dict[str, float]:
    if "=" not in text and not re.fullmatch(r"0?\.\d+", text):
        return text
    pairs = _pairs("--split", text.split(","), "train=0.9,validation=0.1")
    return {name: _number("--split", share) for name, share in pairs.items()}


def _part(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match:
        raise click.BadParameter("write it as in 0/4, the first of four", param_hint="--part")
    return int(match[1]), int(match[2])


_PARSERS: dict[str, Any] = {
    "split": _split,
    "part": _part,
    "classes": _names,
    "channels": int,
    "columns": _columns,
    "labels": lambda text: None if text.lower() == "none" else text,
    "masks": lambda text: text.lower() == "true" or text,
    "max_skipped": lambda text: _number("--max-skipped", text),
    "keys": lambda texts: {
        key: name or None for key, name in _pairs("--key", texts, "image/encoded=image_raw").items()
    },
}


@contextmanager
def _cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ImportError("--scheduler needs Dask: pip install 'dask[distributed]'") from error
    with Client(address) as client:
        yield client


def _choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


@click.command(epilog="Example: fasttfr images 'photos/*/*.jpg' out --resize 256 --fit shorter")
@click.argument("paths", metavar="SOURCE OUT", nargs=-1)
@workers_option
@click.option(
    "--split", metavar="NAME", help="This set's name, or fractions: train=0.9,validation=0.1."
)
@click.option("--shards", type=int, help="The number of shards, instead of --shard-size.")
@click.option("--shard-size", metavar="SIZE", help="The size to aim at.  [default: 150MB]")
@click.option(
    "--shuffle/--no-shuffle", default=True, help="Shuffle across all shards.  [default: on]"
)
@click.option("--seed", type=int, help="Fixes the shuffle and the split.  [default: 0]")
@click.option("--compression", type=_choice("gzip", "zlib"), help="Saves little on JPEG or PNG.")
@click.option(
    "--labels", metavar="FROM", help="auto, folder, none, a column, or one-hot columns as A,B,C."
)
@click.option("--classes", metavar="A,B,C", help="Class names in id order.")
@click.option("--label-offset", type=int, help="Added to every id.")
@click.option("--table", metavar="FILE", help="A CSV, TSV or Parquet file with a row an image.")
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
    type=_choice("original", "jpeg", "png", "raw"),
    help="How pictures are stored.  [default: original]",
)
@click.option("--resize", type=Sides(), help="One side, or height x width.")
@click.option(
    "--fit",
    type=_choice("stretch", "crop", "pad", "shorter", "longer"),
    help="How --resize treats the aspect.  [default: stretch]",
)
@click.option(
    "--orientation", type=_choice("stored", "upright"), help="Whether to apply EXIF rotation."
)
@click.option(
    "--channels", type=_choice("1", "3", "4"), help="[default: each image's own; 3 for raw]"
)
@click.option("--quality", type=int, help="Of JPEGs that are encoded anew.  [default: 95]")
@click.option(
    "--key", "keys", multiple=True, metavar="OLD=NEW", help="Rename a feature; OLD= drops it."
)
@click.option("--preset", type=_choice("imagenet", "tfds"), help="That layout's keys and names.")
@click.option(
    "--name", metavar="TEMPLATE", help="Shard names, with {split} {index} {total} {count}."
)
@click.option(
    "--check",
    type=_choice("structure", "decode"),
    help="How deeply to check each image.  [default: structure]",
)
@click.option("--on-error", type=_choice("skip", "raise"), help="For a bad image.  [default: skip]")
@click.option("--max-skipped", metavar="N", help="Fail past this count, or fraction such as 0.1.")
@click.option("--max-pixels", type=int, help="Skip larger pictures.  [default: 178956970]")
@click.option("--max-file-size", metavar="SIZE", help="Skip larger files.  [default: 256MB]")
@click.option(
    "--overwrite", is_flag=True, help="Replace a split written from other files or options."
)
@click.option("--scratch", metavar="FOLDER", help="For a copy of what can only be read in order.")
@click.option("--fsync", is_flag=True, help="Make the result survive a power cut.")
@click.option("--dry-run", is_flag=True, help="Show the plan and write nothing.")
@click.option(
    "--progress/--no-progress", default=None, help="Show a bar.  [default: on a terminal]"
)
@click.option("--scheduler", metavar="ADDRESS", help="Write the shards on this Dask cluster.")
@click.option(
    "--part", metavar="I/N", help="Write every N-th shard from the I-th, counting from 0."
)
@json_option
def images(paths: tuple[str, ...], scheduler: str | None, as_json: bool, **given: Any) -> None:
    """Convert images to shuffled, labelled shards.

    SOURCE is a folder, a tar or zip, Parquet files, a YOLO data.yaml, or a quoted glob, which may
    go on through an archive. OUT is a folder, or one file if it ends in .tfrecord. After an
    interruption, the same command finishes the job.
    """
    from .._images.sources.matches import EXTENSIONS
    from .._images.write.convert import write_images
    from .._images.write.summary import SkipWarning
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
    if len(sources) > 1 and os.path.isdir(sources[0]):
        raise click.UsageError(
            f"SOURCE is several paths, and {sources[0]!r} is a folder; name the one folder that "
            "holds them all, or quote a glob of the images"
        )
    options = {
        name: _PARSERS[name](value) if name in _PARSERS else value
        for name, value in given.items()
        if value not in (None, ())
    }
    warnings.simplefilter("ignore", SkipWarning)
    with _cluster(scheduler) as executor:
        report = write_images(one_or_many(sources), out, executor=executor, **options)
    fields = {name: value for name, value in vars(report).items() if not name.startswith("_")}
    skipped = [
        each._replace(reason=in_flags(reason, images))
        for each, reason in zip(report.skipped, report._reasons, strict=True)
    ]
    data = fields | {
        "skipped": [each._asdict() for each in skipped],
        "dropped": [each._asdict() for each in report.dropped],
    }
    emit(replace(report, skipped=skipped), data, as_json)
