"""What a rewrite hands on from a split that it only copies, so that the copy can take an append."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._catalog.shards import Catalog, Shard
from .._dataset.items import Items
from .._dataset.manifest import Manifest
from .._dataset.split import Split
from .._storage.location import Location
from .._threads import map_all
from .stored_items import items_of


class Origin(NamedTuple):
    """The manifest's `record_options` and `tables`, and the item of each picture in order."""

    options: dict[str, Any]
    tables: dict[str, int]
    items: Items | None


def _stored_items(split: Split, manifest: Manifest, workers: int) -> Items | None:
    """Returns the items that have records, or None if the split lacks an item list.

    An append can make the lists from the new shards, unless pictures were converted: only the old
    manifest tells which those may be, so such a split's records are read here.
    """
    reads = any(entry.converted for entry in manifest.shards)

    def list_of(index: int) -> Items | None:
        if reads:
            return items_of(split, manifest, index)
        return split.items(index, manifest.shards[index], False)

    lists = map_all(list_of, range(len(manifest.shards)), workers)
    if any(each is None for each in lists):
        return None
    items = Items.joined([each for each in lists if each is not None])
    return items.take(np.flatnonzero(items.rows["stored"]))


def origin_of(parts: Sequence[Catalog], shards: Sequence[Shard], workers: int) -> Origin | None:
    """Returns None unless the `shards` are one whole split of write_images or write_table."""
    manifest = parts[0].manifest if len(parts) == 1 else None
    if manifest is None or not manifest.inputs or not shards:
        return None
    options, file = manifest.record_options, shards[0].destination or shards[0].source
    is_whole = [shard.entry for shard in shards] == manifest.shards
    if not is_whole or any(shard.is_amended for shard in shards) or not isinstance(file, Location):
        return None
    if options.get("writer") == "write_table":
        return Origin(options, manifest.tables, None)
    # An append under the preset would write TFDS's metadata for shards that lack its names.
    if "writer" in options or options.get("preset") == "tfds":
        return None
    return Origin(options, {}, _stored_items(Split(file.parent, manifest.split), manifest, workers))
