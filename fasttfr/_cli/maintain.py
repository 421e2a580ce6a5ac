"""fasttfr verify, index and repair"""

from __future__ import annotations

import os
import re
import warnings
from dataclasses import replace
from typing import Any, cast

import click
import numpy as np

from .._errors import DatasetError
from .._native import index_lines
from .._options import counted, printable
from .._records.reader import Reader
from .._records.scan import record_offsets
from .._records.verify import verify as verify_records
from .._records.writer import Writer
from .._shards.catalog import Shard, find_splits
from .._shards.location import Location, locate
from .._shards.split import index_of
from .._threads import worker_count
from .common import (
    emit,
    image_key_option,
    json_option,
    new_output,
    one_or_many,
    shape_option,
    sources_argument,
    split_option,
    workers_option,
)

_INDEX_TEXT = re.compile(rb"(?:\d+ \d+\s*)*\d* ?")


@click.command(epilog="Example: fasttfr verify out --images")
@sources_argument
@click.option("--images", is_flag=True, help="Also decode every picture.")
@split_option
@workers_option
@image_key_option
@shape_option
@json_option
def verify(
    sources: tuple[str, ...],
    images: bool,
    split: str | None,
    workers: int | None,
    image_key: str | None,
    shape: Any,
    as_json: bool,
) -> int:
    """Check every checksum, and name each bad or missing shard."""
    if (image_key or shape) and not images:
        raise click.UsageError("--image-key and --shape go with --images")
    source = one_or_many(sources)
    result = verify_records(source, split=split, workers=workers)
    if images:
        from .._images.audit import bad_pictures
        from .._images.recognise import checked_shape

        for catalog in find_splits(source, split, None).values():
            found = bad_pictures(catalog, worker_count(workers), image_key, checked_shape(shape))
            result = replace(result, problems=result.problems + found)
    emit(result, {"ok": result.ok, **vars(result)}, as_json)
    return 0 if result.ok else 1


def _files(source: Any) -> list[Shard]:
    return [
        shard for catalog in find_splits(source, None, None).values() for shard in catalog.shards
    ]


def _store_index(shard: Shard, target: Location) -> int:
    if target.exists():
        with target.open() as file:
            if not _INDEX_TEXT.fullmatch(file.read(64)):
                raise FileExistsError(f"{target} exists and is no index; choose another name")
    offsets = record_offsets(shard, trust_index=False)
    target.parent.make_folder()
    target.write(index_lines(np.diff(offsets), 0))
    return len(offsets) - 1


@click.command(epilog="Example: fasttfr index 'data/*.tfrecord' indexes")
@click.argument("source")
@click.argument("out", required=False)
@json_option
def index(source: str, out: str | None, as_json: bool) -> None:
    """Write the text indexes that NVIDIA DALI and Dataset read.

    OUT is a folder, or for one file a name that ends in .idx. Without it, each index goes into
    _fasttfr/ beside its file, where Dataset looks.
    """
    shards = _files(source)
    files = [cast(Location, shard.source) for shard in shards]
    if out is None:
        targets = [index_of(file) for file in files]
    elif out.endswith((".idx", ".index", ".tfindex")):
        targets = [locate(out)] * len(files)
    else:
        targets = [locate(out) / f"{file.name}.idx" for file in files]
    if len({target.absolute for target in targets}) < len(targets):
        raise click.UsageError(
            "several indexes would get one name; give a folder as OUT, or leave it out"
        )
    written = {
        str(target): _store_index(shard, target)
        for shard, target in zip(shards, targets, strict=True)
    }
    lines = (
        printable(f"{path}: {counted(records, 'record')}") for path, records in written.items()
    )
    emit("\n".join(lines), {"indexes": written}, as_json)


@click.command(epilog="Example: fasttfr repair damaged.tfrecord saved.tfrecord")
@click.argument("source")
@click.argument("out")
@click.option("--overwrite", is_flag=True, help="Replace OUT if it exists.")
@json_option
def repair(source: str, out: str, overwrite: bool, as_json: bool) -> None:
    """Copy the good records into a new file, and say what was lost."""
    files = [cast(Location, shard.source) for shard in _files(source)]
    if os.path.realpath(locate(out).absolute) in {
        os.path.realpath(file.absolute) for file in files
    }:
        raise click.UsageError(
            "OUT is the damaged file itself, which repair never changes; choose another name"
        )
    warnings.simplefilter("ignore", UserWarning)  # the result lists every loss
    saved, lost = 0, []
    with Writer(str(new_output(out, overwrite))) as writer:
        for file in files:
            with file.open() as stream:  # not by name: what a manifest says no longer matters
                reader = Reader(stream, on_corrupt="skip")
                for record in reader.records():
                    writer.write(record)
                    saved += 1
            lost += [replace(each, path=str(file)) for each in reader.skipped]
        if lost and not saved:
            raise DatasetError(f"found no good record, so nothing was written. {lost[0]}")
    lines = [printable(f"lost {each}") for each in lost]
    lines.append(
        printable(
            f"Saved {counted(saved, 'record')} to {out}" + ("" if lost else "; none was lost")
        )
    )
    emit("\n".join(lines), {"records": saved, "out": out, "lost": lost}, as_json)
