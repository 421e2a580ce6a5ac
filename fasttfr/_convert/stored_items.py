"""The item list of a finished shard of write_images, also of one that was stored without it."""

from __future__ import annotations

import csv
import io
from collections import defaultdict

import numpy as np

from .._dataset.inspection import good_records
from .._dataset.items import ITEM, Items
from .._dataset.manifest import Manifest
from .._dataset.split import Split
from .._native import Strings, content_hash
from .._records.examples import decode_example
from .._records.image_keys import ENCODED, FILENAME
from .._system import fsencode


def listed_items(split: Split, manifest: Manifest) -> list[Items] | None:
    """Each shard's, or None if one has no whole list."""
    lists = [split.items(index, entry, False) for index, entry in enumerate(manifest.shards)]
    return None if None in lists else list(filter(None, lists))


def stored_items(split: Split, manifest: Manifest, index: int) -> Items | None:
    """From the shard's list, or else from its records. None if those are not all there.

    A record tells only its name and content, and not even those if it lacks the features. The size
    is -1 where the stored picture may have been converted, so that its hash need not be the file's.
    """
    entry = manifest.shards[index]
    if (items := split.items(index, entry, False)) is not None:
        return items
    if not (split.folder / entry.name).exists():
        return None
    names, rows, keys = [], np.zeros(entry.planned, ITEM), manifest.schema.keys
    sizes, contents = [], []
    for record in good_records(split.folder / entry.name):
        example = decode_example(record)
        names.append(example.get(keys.get(FILENAME, ""), [b""])[0])
        sizes.append(-1 if entry.converted else len(example[keys[ENCODED]][0]))
        contents.append(content_hash(example[keys[ENCODED]][0]))
    if len(names) != entry.records:
        return None
    rows["stored"] = True
    for (item, _), name in zip(entry.skipped, _skipped_names(split, manifest, index), strict=True):
        names.insert(item, name)
        rows["stored"][item] = False
    rows["size"][rows["stored"]], rows["content"][rows["stored"]] = sizes, contents
    return Items(Strings.of(names), rows)


def _skipped_names(split: Split, manifest: Manifest, index: int) -> list[bytes]:
    """From the skip list. It does not say which shard had a file, so those that are missing are
    dealt out to the shards that miss one, and the others likewise."""
    if not manifest.shards[index].skipped:
        return []
    text = (split.skip_list.read() or b"").decode(errors="replace")
    names: dict[str, list[bytes]] = defaultdict(list)
    for row in csv.DictReader(io.StringIO(text)):
        names[row["reason"].partition(";")[0]].append(fsencode(row["path"]))
    dealt = [
        [(names[skip.stored_message.partition(";")[0]] or [b""]).pop(0) for _, skip in each.skipped]
        for each in manifest.shards[: index + 1]
    ]
    return dealt[index]
