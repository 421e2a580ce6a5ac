"""Tells an append's new images from those that the folder has, and refuses those that changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from .._dataset.appending import refuse_append, refuse_incomplete
from .._dataset.items import CONVERTED, Hashes, Items, mixed, name_of, positions_among
from .._dataset.manifest import Manifest
from .._dataset.split import Split
from .._messages import arg
from .._native import Strings
from .._storage.files import Indexes
from .._system import fsdecode
from .._threads import map_all
from .image_records import PlannedImages
from .skip_list import as_cell, listed_skips
from .stored_items import StoredItems, is_nameless

_AT_ONCE = 2048  # known images for a worker to compare
_NONE = -1


def _base_name(key: bytes) -> bytes:
    return name_of(key).rpartition(b"/")[2]


def _record_hashes(items: NDArray[np.void]) -> Hashes:
    """Hashes all that an item tells of its record, except for its name and id."""
    return mixed(mixed(items["content"], items["label"]), mixed(items["features"], items["mask"]))


class Additions:
    """Finds the usable images that none of the `splits` has, as `rows`.

    Each image is first paired with the stored item that it stands for, by its name or else by its
    content. Then every pair is compared, and any difference refuses the append.
    """

    def __init__(self, records: PlannedImages, splits: Mapping[Split, Manifest | None]) -> None:
        self._records, self._splits = records, list(splits.items())
        self.stored = stored = StoredItems(records, splits)
        if stored.unread:
            refuse_incomplete(stored.unread[0])
        self._items = stored.items.rows
        self._is_changed = np.zeros(len(self._items), np.bool_)  # so its list is stored anew
        self._is_named = self._items["stored"] & (stored.rows != _NONE)
        self._check_converted_have_names()

        named = np.flatnonzero(self._is_named & np.isin(stored.rows, records.usable))
        self._update(named, self._compared(stored.rows[named], named))
        rows = np.setdiff1d(records.usable, stored.rows[named])
        rows = self._without_bad_files(rows)
        records.find_contents(rows, stored)
        twins = self._twins_by_content(rows)
        twins = np.where(twins == _NONE, self._twins_further_up(rows, twins), twins)
        moved, items = rows[twins != _NONE], twins[twins != _NONE]
        self._learn_groups(items, self._compared(moved, items)["group"])

        self.rows = rows[twins == _NONE]
        known = np.unique(stored.rows[self._is_named])
        records.known = len(known) + len(moved)
        self._check_groups_are_known()
        self._forget_listed_skips(known)

    def _refuse(self, item: int, history: str, remedy: str) -> NoReturn:
        split, manifest = self._splits[self.stored.sides[item]]
        assert manifest is not None
        refuse_append(split, manifest, history, remedy)

    def _refuse_change(self, row: int, item: int, change: str) -> NoReturn:
        """Two exports may use one name for different pictures, which a longer name tells apart."""
        records, remedy = self._records, "leave it out of the source"
        content = records.images.take(np.array([row])).content_hashes(
            records.options.recipe.max_file_size
        )
        if content[0] not in (0, self._items["content"][item]):
            remedy = (
                "if it is another picture that only shares the name, move the source into an empty "
                "folder and pass that folder instead, so that the new names begin with the source's"
            )
        self._refuse(item, f"written from other pictures, labels or features ({change})", remedy)

    def _check_converted_have_names(self) -> None:
        """Refuses stored pictures that can be recognized neither by name nor by content."""
        is_converted = self._items["stored"] & (self._items["version"] == CONVERTED)
        if (is_unknowable := is_converted & is_nameless(self.stored.items.keys)).any():
            history = (
                "written by an earlier release, with converted pictures that have no names, so new "
                "ones cannot be told from them"
            )
            remedy = "write the new ones to another folder, and merge both with rewrite"
            self._refuse(int(is_unknowable.argmax()), history, remedy)

    def _compared(self, rows: Indexes, items: Indexes) -> NDArray[np.void]:
        """Refuses unless each row gives the record of its item, in the same split.

        Returns the items with the stamps and the groups that the rows have now.
        """
        records, now = self._records, self._items[items]

        def compare(start: int) -> None:
            part = slice(start, start + _AT_ONCE)
            now[part], change = records.shard_of(rows[part]).changes_since(now[part])
            if change is not None:
                self._refuse_change(rows[part][change[0]], items[part][change[0]], change[1])

        map_all(compare, range(0, len(rows), _AT_ONCE), records.options.run.workers)
        declared = records.labelling.splits
        for side, (_, manifest) in enumerate(self._splits):
            if declared and manifest is not None:
                stays = declared.get(manifest.split, np.zeros(len(records.images), np.bool_))
                if (has_left := (self.stored.sides[items] == side) & ~stays[rows]).any():
                    row, item = rows[has_left][0], items[has_left][0]
                    self._refuse_change(row, item, f"{records.place(row)} has another split")
        return now

    def _update(self, items: Indexes, now: NDArray[np.void]) -> None:
        self._is_changed[items] |= self._items[items] != now
        self._items[items] = now

    def _learn_groups(self, items: Indexes, groups: Hashes) -> None:
        """Gives their groups to those of the items that were read from records, which have none."""
        now = self._items[items]
        now["group"] = np.where(now["group"] == 0, groups, now["group"])
        self._update(items, now)

    def _check_groups_are_known(self) -> None:
        """Refuses to place new images by group before any call has shown the stored ones' groups.

        After such a call, the only groups that stay unknown are those of deleted pictures.
        """
        stored = np.flatnonzero(self._items["stored"])
        are_unknown = len(stored) and not self._items["group"][stored].any()
        if self._records.labelling.groups is not None and len(self.rows) and are_unknown:
            self._refuse(
                stored[0],
                f"written without keeping the groups of {arg('group_by')}, which new images follow",
                "append once with the stored images in the source too",
            )

    def _without_bad_files(self, rows: Indexes) -> Indexes:
        """Leaves out the files that an earlier call has skipped, unless they can be used now."""
        skipped = np.intersect1d(rows, self.stored.rows[~self._items["stored"]])
        bad = skipped[self._records.trial(skipped) == 0]
        return np.setdiff1d(rows, bad, assume_unique=True)

    def _twins_by_content(self, rows: Indexes) -> Indexes:
        """Returns the stored item that has each row's content and stands for it, or -1.

        It does if either has no name, or if the file has only moved to another folder. Otherwise
        the row is a copy under a new name, which is added.
        """
        records, keys, contents = self._records, self.stored.items.keys, self._items["content"]
        own = records.contents[rows]
        by_content: dict[int, list[int]] = defaultdict(list)
        shared = np.flatnonzero(self._items["stored"] & np.isin(contents, own[own != 0]))
        for item in shared.tolist():
            by_content[int(contents[item])].append(item)
        is_anonymous, lacks_name = is_nameless(keys), is_nameless(records.item_keys.take(rows))
        twins, undecided = np.full(len(rows), _NONE, np.int64), []
        for at in np.flatnonzero(np.isin(own, contents[shared])).tolist():
            name, alike = _base_name(records.item_keys[rows[at]]), by_content[int(own[at])]
            fitting = (
                item
                for item in alike
                if lacks_name[at]
                or is_anonymous[item]
                or (not self._is_named[item] and _base_name(keys[item]) == name)
            )
            twins[at] = next(fitting, _NONE)
            if twins[at] != _NONE and len(alike) > 1:
                undecided.append(at)
        if undecided:
            best = self._most_alike(rows[undecided], shared)
            twins[undecided] = np.where(best == _NONE, twins[undecided], best)
        return twins

    def _most_alike(self, rows: Indexes, items: Indexes) -> Indexes:
        """For pictures that are stored several times, finds the item with the rest of each row's
        record, or at least with its label, or gives -1."""
        shard, old = self._records.shard_of(rows), self._items[items]
        new = shard.items(*shard.survey()).rows
        new["content"] = self._records.contents[rows]
        new["mask"] = shard.companion_hashes(np.arange(len(rows)))
        whole = positions_among(_record_hashes(old), _record_hashes(new))
        labelled = positions_among(*(mixed(each["content"], each["label"]) for each in (old, new)))
        return np.append(items, _NONE)[np.where(whole == _NONE, labelled, whole)]

    def _twins_further_up(self, rows: Indexes, twins: Indexes) -> Indexes:
        """Returns the stored item that has each row's name with further folders before it, or -1.

        Names start at the source, which may be a subfolder of the one that was stored. The `twins`
        that were found by content show the folders that the names have lost.
        """
        own, stored = self._records.item_keys, self.stored.items.keys
        has_twin = twins != _NONE
        pairs = zip(own.take(rows[has_twin]), stored.take(twins[has_twin]), strict=True)
        found = np.full(len(rows), _NONE, np.int64)
        for folder in {old.removesuffix(new) for new, old in pairs if old.endswith(b"/" + new)}:
            names = Strings.join([(folder, own.take(rows))])
            items = positions_among(stored.hashes(0), names.hashes(0))
            found = np.where((items != _NONE) & self._items["stored"][items], items, found)
        return found

    def _forget_listed_skips(self, known: Indexes) -> None:
        """Drops the skips that an earlier call has listed, and those of the `known` rows."""
        records = self._records
        if not records.left_out:
            return
        listed = {path for split, _ in self._splits for path, _ in listed_skips(split)}
        unknown = set(np.setdiff1d(list(records.left_out), known).tolist())
        records.left_out = {
            row: skip
            for row, skip in records.left_out.items()
            if row in unknown and as_cell(fsdecode(name_of(records.item_keys[row]))) not in listed
        }

    def number(self, members: Mapping[str, Indexes], is_cut: bool) -> None:
        """Numbers a split's new records after the stored ones, if their own ids would repeat any.

        Each export counts its images from the start, and may do so again in each of its splits.
        The splits of a cut come from one set, so they share one numbering.
        """
        if self._records.objects is None:
            return
        ids, stored = self._records.source_ids, self._items["source_id"]
        sides = {each.split: side for side, (_, each) in enumerate(self._splits) if each}
        for name, rows in ({"": self.rows} if is_cut else members).items():
            taken = self._items["stored"] & (is_cut | (self.stored.sides == sides.get(name, _NONE)))
            if np.isin(ids[rows], stored[taken]).any():
                ids[rows] = stored[taken].max() + 1 + np.arange(len(rows))

    def new_lists(self, split: Split) -> Iterator[tuple[int, Items]]:
        """Yields a new item list for each shard whose files have new stamps, or that has none."""
        for own, index, place in self.stored.shards():
            if own == split and (self._is_changed[place].any() or not self._has_list(split, index)):
                keys = self.stored.items.keys.take(np.arange(place.start, place.stop))
                if self._records.options.keys.base_names:  # The list gains the folders.
                    pairs = zip(self.stored.rows[place].tolist(), keys, strict=True)
                    keys = Strings.of(
                        [self._records.item_keys[n] if n >= 0 else k for n, k in pairs]
                    )
                yield index, Items(keys, self._items[place])

    def _has_list(self, split: Split, index: int) -> bool:
        manifest = dict(self._splits)[split]
        assert manifest is not None
        return split.named_files(manifest.shards[index].name).items.exists()
