"""fasttfr index"""

from __future__ import annotations

import re
from typing import cast

import click
import numpy as np

from .._catalog.find import find_splits
from .._catalog.shards import Shard
from .._dataset.split import index_of
from .._messages import counted, printable
from .._native import index_lines
from .._records.scan import record_offsets
from .._storage.location import Location, locate
from .common import emit, json_option

_INDEX_TEXT = re.compile(rb"(?:\d+ \d+\s*)*\d* ?")


def _store_index(shard: Shard, target: Location) -> int:
    if target.exists():
        with target.open() as file:
            if not _INDEX_TEXT.fullmatch(file.read(64)):
                raise FileExistsError(f"{target} exists and is no index; choose another name")
    offsets = record_offsets(shard, trust_index=False)
    target.parent.make_folder()
    target.write(index_lines(np.diff(offsets), 0))
    return len(offsets) - 1


@click.command(epilog="Example: fasttfr index 'out/*.tfrecord' indexes")
@click.argument("source")
@click.argument("out", required=False)
@json_option
def index(source: str, out: str | None, as_json: bool) -> None:
    """Write the text indexes that NVIDIA DALI and Dataset read.

    OUT is a folder, or for one file a name that ends in .idx. Without it, each index goes into
    _fasttfr/ beside its file, where Dataset looks.
    """
    catalogs = find_splits(source, None, None).values()
    shards = [shard for catalog in catalogs for shard in catalog.checked().shards]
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
