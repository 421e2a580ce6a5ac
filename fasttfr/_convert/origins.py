"""What a rewrite hands on from its sources, so that later calls treat the result as they did."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._catalog.shards import Catalog, Shard
from .._dataset.items import Items
from .._dataset.manifest import Manifest, StoredTable
from .._dataset.split import Split
from .._storage.location import Location
from .._threads import map_all
from .stored_items import items_of


class Origin(NamedTuple):
    """The new manifest's `source_` fields and `tables`, and the item of each picture in order."""

    division: dict[str, Any] | None
    inputs: list[str]
    options: dict[str, Any] | None = None
    tables: Sequence[StoredTable] = ()
    items: Items | None = None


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


def _first_call(manifest: Manifest | None) -> object:
    """Identifies the call that made a split's records. It is None if that is unknown."""
    if manifest is None or not manifest.inputs:
        return None
    return manifest.record_options, [*manifest.source_inputs, manifest.inputs][0]


def origin_of(
    parts: Sequence[Catalog], shards: Sequence[Shard], chooses: bool, changes: bool, workers: int
) -> Origin:
    """Describes the `shards` of these parts, whose records the call `chooses` among or `changes`.

    Only a plain copy of one whole split of write_images or write_table can take an append.
    """
    manifests = [part.manifest for part in parts if part.manifest]
    division = next(filter(None, (each.division for each in manifests)), None)
    calls = [_first_call(part.manifest) for part in parts]
    if not shards or not all(call and call == calls[0] for call in calls):
        return Origin(division, [])
    manifest = manifests[0]
    origin = Origin(division, [*manifest.source_inputs, str(manifest.inputs)])
    options, file = manifest.record_options, shards[0].destination or shards[0].source
    if changes or (options.get("writer") == "rewrite" and not manifest.source_options):
        return origin
    is_whole = not chooses and [shard.entry for shard in shards] == manifest.shards
    if is_whole and not any(shard.is_amended for shard in shards) and isinstance(file, Location):
        if options.get("writer") == "write_table":
            return origin._replace(options=options, tables=manifest.tables)
        # An append under the preset would write TFDS's metadata for shards that lack its names.
        if "writer" not in options and options.get("preset") != "tfds":
            items = _stored_items(Split(file.parent, manifest.split), manifest, workers)
            return origin._replace(options=options, items=items)
    return origin._replace(options=options | {"writer": "rewrite"})  # which refuses an append
