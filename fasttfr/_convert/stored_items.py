"""The pictures that finished splits of write_images hold, and which of them a source has too."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import cache, cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .._dataset.inspection import good_records
from .._dataset.items import CONVERTED, ITEM, Items, name_of
from .._dataset.manifest import Manifest
from .._dataset.split import Split
from .._native import Strings, content_hash
from .._records.examples import decode_example
from .._records.image_keys import ENCODED, FILENAME, LABEL, SOURCE_ID, TEXT, RecordKeys
from .._storage.files import Indexes
from .._threads import map_all
from .image_upgrade import rows_by_base_name, skipped_names

if TYPE_CHECKING:
    from .image_records import PlannedImages

_DIGITS = [b"%d" % digit for digit in range(10)]


def is_nameless(keys: Strings) -> NDArray[np.bool_]:
    """Tells which keys are empty or mere numbers, as those of rows and arrays are."""
    nameless: NDArray[np.bool_] = keys.ends_with(_DIGITS) | (np.diff(keys.offsets) == 0)
    for item in np.flatnonzero(nameless).tolist():
        nameless[item] = (name_of(keys[item]) or b"0").isdigit()
    return nameless


def _label_hash(keys: RecordKeys, ids: tuple[int, ...] | None, names: tuple[bytes, ...]) -> int:
    """Returns the hash that the label of a stored record would have in an item list."""
    texts = [name.decode(errors="surrogateescape") for name in names] or None
    if ids and TEXT not in keys.stored:
        texts = [""] * len(ids)
    sets = None if ids is None or len(ids) == 1 else [list(range(len(ids)))]
    return int(keys.label_entries(ids, [] if ids == () else texts, sets).hashes(0)[0])


def items_of(split: Split, manifest: Manifest, index: int) -> Items | None:
    """Returns a shard's item list, or else makes one of what its records tell.

    Returns None if the shard has no list and is missing or damaged.
    """
    entry, roles = manifest.shards[index], manifest.schema.keys
    if (items := split.items(index, entry, False)) is not None:
        return items
    if not (split.folder / entry.name).exists() or ENCODED not in roles:
        return None
    options = manifest.record_options
    keys = RecordKeys(options.get("keys", roles), options.get("preset") == "imagenet")
    label_hash, names, found = cache(partial(_label_hash, keys)), [], []
    for record in good_records(split.folder / entry.name):
        features = decode_example(record)
        values = {role: features.get(key) for role, key in roles.items()}
        picture, ids = features[roles[ENCODED]][0], values.get(LABEL)
        names.append((values.get(FILENAME) or [b""])[0])
        texts = tuple(values.get(TEXT) or ())
        label = label_hash(None if ids is None else tuple(ids.tolist()), texts)
        source_id = (values.get(SOURCE_ID) or [b"0"])[0]
        found.append((len(picture), content_hash(picture), label, int(source_id)))
    if len(names) != entry.records:
        return None
    rows = np.zeros(entry.planned, ITEM)
    # The shards of a rewrite do not count their converted pictures.
    converts = options.get("size") or options.get("encoding", "original") != "original"
    is_converted = entry.converted or ("writer" in options and converts)
    rows["stored"], rows["version"] = True, CONVERTED if is_converted else 0
    for (item, _), name in zip(entry.skipped, skipped_names(split, manifest, index), strict=True):
        names.insert(item, name)
        rows["stored"][item] = False
    for at, column in enumerate(("size", "content", "label", "source_id")):
        rows[column][rows["stored"]] = np.array([each[at] for each in found], ITEM[column])
    return Items(Strings.of(names), rows)


def first_names(split: Split, manifest: Manifest, count: int) -> Strings:
    """Returns the file names of a split's first records, which may have any other features."""
    key, file = manifest.schema.keys.get(FILENAME), split.folder / manifest.shards[0].name
    if key is None or not file.exists():
        return Strings.of([])
    with closing(good_records(file)) as records:
        values = [decode_example(record).get(key) for record in islice(records, count)]
    return Strings.of([each[0] if isinstance(each, list) and each else b"" for each in values])


class StoredItems:
    """The `items` of some splits one after the other, with the `sides` on which they are.

    A side is a position among the `splits`, of which those that are not finished are None.
    `unread` has the shards that have neither a list nor all their records.
    """

    def __init__(self, records: PlannedImages, splits: Mapping[Split, Manifest | None]) -> None:
        self._records = records
        shards = [
            (side, split, manifest, index)
            for side, (split, manifest) in enumerate(splits.items())
            if manifest is not None
            for index in range(len(manifest.shards))
        ]
        lists = map_all(lambda each: items_of(*each[1:]), shards, records.options.run.workers)
        pairs = list(zip(shards, lists, strict=True))
        self.unread = [s.folder / m.shards[i].name for (_, s, m, i), own in pairs if own is None]
        self._shards = [(s, i, len(own.keys)) for (_, s, _, i), own in pairs if own is not None]
        sides = [side for (side, *_), own in pairs if own is not None]
        self.sides = np.repeat(np.array(sides, np.int32), [size for *_, size in self._shards])
        self.items = Items.joined([own for own in lists if own is not None])

    def shards(self) -> Iterator[tuple[Split, int, slice]]:
        """Yields each shard's split, its index there, and its place among the items."""
        start = 0
        for split, index, size in self._shards:
            yield split, index, slice(start, start := start + size)

    @cached_property
    def rows(self) -> Indexes:
        """The source's row that has each item's name, or -1."""
        keys, items = self.items.keys, self.items.rows
        rows = self._records.rows_of(keys)
        from_records = np.flatnonzero((rows < 0) & (items["features"] == 0))
        if len(from_records) and self._records.options.keys.base_names:
            rows[from_records] = rows_by_base_name(self._records, self.items.take(from_records))
        rows[is_nameless(keys)] = -1
        return rows
