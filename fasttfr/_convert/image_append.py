"""Tells an append's new images from those that the folder has, and refuses those that changed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NoReturn

import numpy as np

from .._dataset.conflicts import refuse, refuse_incomplete
from .._dataset.items import CONVERTED, Items, mixed, name_of, positions_among
from .._dataset.manifest import Manifest
from .._dataset.split import Split
from .._native import Strings
from .._storage.files import Indexes
from .._system import fsdecode
from .._threads import map_all
from .image_records import ImageRecords
from .skip_list import as_cell, listed_skips
from .stored_items import StoredItems, is_nameless

_AT_ONCE = 2048  # known images for a worker to compare


def _is_one_path(first: bytes, second: bytes) -> bool:
    """Names are relative to their source, which may be a folder further up or down."""
    shorter, longer = sorted((b"/" + name_of(first), b"/" + name_of(second)), key=len)
    return longer.endswith(shorter)


class Additions:
    """`rows` are the usable images that none of the `splits` has."""

    def __init__(self, records: ImageRecords, splits: Mapping[Split, Manifest | None]) -> None:
        self._records, self._splits = records, list(splits.items())
        self.stored = stored = StoredItems(records, splits)
        for file in stored.unread:
            refuse_incomplete(file)
        self._items = items = stored.items.rows
        self._is_usable = np.zeros(len(records.images) + 1, np.bool_)  # the last is for row -1
        self._is_usable[records.usable] = True
        self._restamped = np.zeros(len(items), np.bool_)
        self._check_named(np.flatnonzero(self._is_usable[stored.rows] & items["stored"]))
        is_known = np.zeros_like(self._is_usable)
        is_known[stored.rows[items["stored"]]] = True
        rows = self._without_bad_files(records.usable[~is_known[records.usable]])
        records.find_contents(rows, stored)
        self.rows = self._without_known_contents(rows)
        records.known = int(is_known[:-1].sum()) + len(rows) - len(self.rows)
        self._forget_listed_skips(is_known)

    def _refuse(self, item: int, change: str) -> NoReturn:
        split, manifest = self._splits[self.stored.sides[item]]
        assert manifest is not None
        refuse(split, manifest, f"written from other pictures, labels or features ({change})")

    def _check_named(self, items: Indexes) -> None:
        """Each of these has a record, and an image under its name."""
        records, declared = self._records, self._records.labelling.splits

        def check(part: Indexes) -> None:
            shard, old = records.shard_of(self.stored.rows[part]), self._items[part]
            new, change = shard.changes_since(old)
            if change is not None:
                self._refuse(part[change[0]], change[1])
            self._restamped[part] = old != new
            self._items[part] = new

        parts = [items[start : start + _AT_ONCE] for start in range(0, len(items), _AT_ONCE)]
        map_all(check, parts, records.options.run.workers)
        for side, (_, manifest) in enumerate(self._splits) if declared else ():
            own = items[self.stored.sides[items] == side]
            if declared and manifest is not None:
                stays = declared.get(manifest.split, np.zeros(len(records.images), np.bool_))
                for item in own[~stays[self.stored.rows[own]]][:1]:
                    self._refuse(item, f"{records.place(self.stored.rows[item])} has another split")

    def _without_bad_files(self, rows: Indexes) -> Indexes:
        """A file that an earlier call has skipped is new only once it can be used."""
        skipped = np.intersect1d(rows, self.stored.rows[~self._items["stored"]])
        bad = skipped[self._records.trial(skipped) == 0]
        return np.setdiff1d(rows, bad, assume_unique=True)

    def _without_known_contents(self, rows: Indexes) -> Indexes:
        """A picture is known by its content if it, or the stored one, has no name of its own."""
        records, items, keys = self._records, self._items, self.stored.items.keys
        is_anonymous, is_stored = is_nameless(keys), items["stored"]
        for item in np.flatnonzero(is_anonymous & is_stored & (items["version"] == CONVERTED))[:1]:
            self._refuse_unknowable(item)
        contents, stored = records.contents[rows], np.flatnonzero(is_stored)
        twins = positions_among(items["content"][stored], contents)
        found = np.flatnonzero((twins >= 0) & (contents != 0))
        if not len(found):
            return rows
        stored = stored[np.isin(items["content"][stored], contents[found])]
        by_content: dict[int, list[int]] = {}
        for item, content in zip(stored.tolist(), items["content"][stored].tolist(), strict=True):
            by_content.setdefault(content, []).append(item)
        pairs = set(mixed(items["content"][stored], items["label"][stored]).tolist())
        labelled = mixed(contents[found], records.label_hashes[rows[found]]).tolist()
        known, nameless = [], is_nameless(records.keys.take(rows[found]))
        for row, pair, lacks_name in zip(rows[found].tolist(), labelled, nameless, strict=True):
            same = (
                item
                for item in by_content[int(records.contents[row])]
                if lacks_name or is_anonymous[item] or _is_one_path(keys[item], records.keys[row])
            )
            if (item := next(same, -1)) >= 0:
                if pair not in pairs:
                    self._refuse(item, f"{records.place(row)} has another label")
                known.append(row)
        return np.setdiff1d(rows, known, assume_unique=True)

    def _refuse_unknowable(self, item: int) -> None:
        split, manifest = self._splits[self.stored.sides[item]]
        assert manifest is not None
        history = (
            "written by an earlier release, with converted pictures that have no names, so new "
            "ones cannot be told from them"
        )
        refuse(split, manifest, history)

    def _forget_listed_skips(self, is_known: np.ndarray) -> None:
        """An image that is left out is a skip only the first time, and not if it is known."""
        records = self._records
        if not records.left_out:
            return
        listed = {path for split, _ in self._splits for path, _ in listed_skips(split)}
        records.left_out = {
            row: skip
            for row, skip in records.left_out.items()
            if not is_known[row] and as_cell(fsdecode(name_of(records.keys[row]))) not in listed
        }

    def new_lists(self, split: Split) -> Iterator[tuple[int, Items]]:
        """Of the split's shards whose files have new stamps, or that have no list yet."""
        for own, index, place in self.stored.shards():
            rows = self._items[place]
            if own == split and (self._restamped[place].any() or not self._has_list(split, index)):
                keys = self.stored.items.keys.take(np.arange(place.start, place.stop))
                if self._records.options.keys.base_names:  # The list gains the folders.
                    pairs = zip(self.stored.rows[place].tolist(), keys, strict=True)
                    keys = Strings.of([self._records.keys[n] if n >= 0 else k for n, k in pairs])
                yield index, Items(keys, rows)

    def _has_list(self, split: Split, index: int) -> bool:
        manifest = dict(self._splits)[split]
        assert manifest is not None
        return split.named_files(manifest.shards[index].name).items.exists()
