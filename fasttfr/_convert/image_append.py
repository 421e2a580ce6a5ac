"""Tells an append's new images from those that the folder has, and refuses those that changed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NoReturn

import numpy as np

from .._dataset.appending import refuse_incomplete
from .._dataset.conflicts import refuse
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


def _base_name(key: bytes) -> bytes:
    return name_of(key).rpartition(b"/")[2]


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
        """Refuses if a stored item differs from the source's image of the same name."""
        records = self._records

        def check(part: Indexes) -> None:
            shard, old = records.shard_of(self.stored.rows[part]), self._items[part]
            new, change = shard.changes_since(old)
            if change is not None:
                self._refuse(part[change[0]], change[1])
            self._restamped[part] = old != new
            self._items[part] = new

        parts = [items[start : start + _AT_ONCE] for start in range(0, len(items), _AT_ONCE)]
        map_all(check, parts, records.options.run.workers)
        self._check_sides(items, self.stored.rows[items])

    def _check_sides(self, items: Indexes, rows: Indexes) -> None:
        """Refuses if the source has one of these stored items in another split."""
        records, declared = self._records, self._records.labelling.splits
        for side, (_, manifest) in enumerate(self._splits):
            if declared and manifest is not None:
                stays = declared.get(manifest.split, np.zeros(len(records.images), np.bool_))
                for at in np.flatnonzero((self.stored.sides[items] == side) & ~stays[rows])[:1]:
                    self._refuse(items[at], f"{records.place(rows[at])} has another split")

    def _without_bad_files(self, rows: Indexes) -> Indexes:
        """A file that an earlier call has skipped is new only once it can be used."""
        skipped = np.intersect1d(rows, self.stored.rows[~self._items["stored"]])
        bad = skipped[self._records.trial(skipped) == 0]
        return np.setdiff1d(rows, bad, assume_unique=True)

    def _without_known_contents(self, rows: Indexes) -> Indexes:
        """A picture is known by its content if it or the stored one has no name, or if it has only
        moved to another folder. Names start at the source, which may itself have moved."""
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
        known, nameless = dict[int, int](), is_nameless(records.keys.take(rows[found]))
        for row, pair, lacks_name in zip(rows[found].tolist(), labelled, nameless, strict=True):
            name = _base_name(records.keys[row])
            same = (
                item
                for item in by_content[int(records.contents[row])]
                if lacks_name
                or is_anonymous[item]
                or (self.stored.rows[item] < 0 and _base_name(keys[item]) == name)
            )
            if (item := next(same, -1)) >= 0:
                if pair not in pairs:
                    self._refuse(item, f"{records.place(row)} has another label")
                known[row] = item
        self._check_companions(known, stored)
        self._check_sides(*(np.array(list(each), np.int64) for each in (known.values(), known)))
        rows = np.setdiff1d(rows, list(known), assume_unique=True)
        self._check_none_is_edited(rows, known)
        return rows

    def _check_companions(self, known: Mapping[int, int], stored: Indexes) -> None:
        """The `known` rows must have the masks and extra pictures of one of the `stored` items."""
        records, items = self._records, self._items[stored]
        if records.targets is None or not records.targets.companions or not items["features"].all():
            return
        rows = np.array(list(known), np.int64)
        own = records.shard_of(rows).companion_hashes(np.arange(len(rows)))
        pairs = mixed(items["content"], items["mask"])
        for row in rows[~np.isin(mixed(records.contents[rows], own), pairs)][:1].tolist():
            self._refuse(known[row], f"{records.place(row)} has another mask or extra picture")

    def _check_none_is_edited(self, rows: Indexes, known: Mapping[int, int]) -> None:
        """The `known` rows show if the source is a folder further down than the stored names start.
        None of the other `rows` may then have a stored name."""
        own, stored = self._records.keys, self.stored.items.keys
        pairs = ((own[row], stored[item]) for row, item in known.items())
        for folder in {old.removesuffix(new) for new, old in pairs if old.endswith(b"/" + new)}:
            names = Strings.join([(folder, own.take(rows))])
            items = positions_among(stored.hashes(0), names.hashes(0))
            for at in np.flatnonzero((items >= 0) & self._items["stored"][items])[:1]:
                self._refuse(items[at], f"{self._records.place(rows[at])} has other content")

    def _refuse_unknowable(self, item: int) -> None:
        split, manifest = self._splits[self.stored.sides[item]]
        assert manifest is not None
        history = (
            "written by an earlier release, with converted pictures that have no names, so new "
            "ones cannot be told from them"
        )
        refuse(split, manifest, history)

    def _forget_listed_skips(self, is_known: np.ndarray) -> None:
        """Drops the skips that an earlier call has listed, and those of images that are stored."""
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
        """Yields a new item list for each shard whose files have new stamps, or that has none."""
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
