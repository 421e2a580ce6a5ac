"""fasttfr verify"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import click

from .._catalog.find import SplitChoice, find_splits
from .._loader.check import bad_pictures
from .._loader.recognise import checked_shape
from .._records.verify import verify as verify_records
from .._threads import worker_count
from .common import (
    emit,
    image_key_option,
    json_option,
    one_or_many,
    shape_option,
    sources_argument,
    split_option,
    workers_option,
)

_MEND = (
    "To mend a damaged shard, delete it and repeat the command that wrote it, or save its good "
    "records with `fasttfr repair`."
)


@click.command(epilog="Example: fasttfr verify out --images")
@sources_argument
@click.option("--images", is_flag=True, help="Also check every picture, box, point and mask.")
@split_option
@workers_option
@image_key_option
@shape_option
@json_option
def verify(
    sources: tuple[str, ...],
    images: bool,
    split: SplitChoice,
    workers: int | None,
    image_key: str | None,
    shape: Any,
    as_json: bool,
) -> int:
    """Check every checksum, and name each bad or missing shard."""
    if (image_key or shape) and not images:
        raise click.UsageError("--image-key and --shape go with --images")
    source, shape = one_or_many(sources), checked_shape(shape)
    result = verify_records(source, split=split, workers=workers)
    if images:
        for catalog in find_splits(source, split, None).values():
            found = bad_pictures(catalog, worker_count(workers), image_key, shape)
            result = replace(
                result, records=result.records - len(found), problems=result.problems + found
            )
    damaged = any(problem.offset is not None for problem in result.problems)
    emit(f"{result}\n{_MEND}" if damaged else result, {"ok": result.ok, **vars(result)}, as_json)
    return 0 if result.ok else 1
