"""The images of one shard, and how they compare with those that a stored shard was made from."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .._annotations.attachments import LARGEST_FILE, Attachments
from .._dataset.items import CONVERTED, ITEM, Hashes, Items, mixed
from .._dataset.manifest import ShardEntry
from .._dataset.shard_source import Comparison
from .._native import Strings
from .._pixels.formats import can_be_decoded_now
from .._records.image_keys import RecordKeys
from .._skips import NO_DECODER, Skip
from .._storage.files import Files, Indexes, Stamps
from .image_packer import ImagePacker
from .image_upgrade import fingerprint
from .recipe import Recipe

if TYPE_CHECKING:
    from .._labels.features import Entries

_UNLESS_BUSY = "; if its server only failed to answer, repeat the call"
_OTHER_CONTENT = "has other content"
_AT_ONCE = 64  # files to hash, and features, which can be as large as the images


@dataclass(frozen=True)
class ImageShard:
    """The ShardSource of write_images: some images in order, and how they become records.

    Its plan may also have images that are `gone` from the source, each with its place for the user.
    They keep their positions among the `item_keys`, and are skipped.
    """

    images: Files
    item_keys: Strings
    label_entries: Strings
    labels: NDArray[np.int32]  # each image's place in `label_entries`
    features: Callable[[int, int], Entries] | None  # for the images from start to stop
    calls_user: bool
    recipe: Recipe
    feature_keys: RecordKeys
    options_digest: str
    targets: Attachments | None
    groups: Hashes
    gone: Mapping[int, str] = field(default_factory=dict)
    # The items to check in full, if a finished shard holds the others and checked their structure.
    new_items: frozenset[int] | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def positions(self) -> Indexes:
        """The position of each image among the items of the plan."""
        return np.delete(np.arange(len(self.item_keys)), list(self.gone))

    def place(self, item: int) -> str:
        return self.gone.get(item) or self.images.place(int(self.positions.searchsorted(item)))

    @property
    def _companions(self) -> list[Files]:
        return [each.files for each in self.targets.companions] if self.targets else []

    def companion_stamps(self) -> list[Stamps]:
        return [files.stamps() for files in self._companions]

    def companion_hashes(self, images: Indexes) -> Hashes:
        """Reads these images' masks and extra pictures, for what their items have as `mask`."""
        largest = max(LARGEST_FILE, self.recipe.max_file_size)
        hashes = [files.take(images).content_hashes(largest) for files in self._companions]
        return reduce(mixed, hashes) if hashes else np.zeros(len(images), np.uint64)

    def survey(self) -> tuple[Stamps, list[Stamps], Hashes]:
        """Returns the stamps of the images and their companions, and their features' hashes."""
        extras = np.zeros(len(self), np.uint64)
        step = _AT_ONCE if self.calls_user else max(len(self), 1)
        for start in range(0, len(self), step):
            if self.features is not None:
                stop = min(start + step, len(self))
                extras[start:stop] = self.features(start, stop).encoded.hashes(0)
        return self.images.stamps(), self.companion_stamps(), extras

    @property
    def label_hashes(self) -> Hashes:
        return self.label_entries.hashes(0)[self.labels]

    def _source_ids(self) -> NDArray[np.int64]:
        """Returns each item's id, which is 0 without boxes."""
        ids = np.zeros(len(self.item_keys), np.int64)
        if self.targets is not None and self.targets.objects is not None:
            ids[self.positions] = self.targets.objects.images["source_id"]
        return ids

    def items(self, stamps: Stamps, companions: list[Stamps], extras: Hashes) -> Items:
        """Makes the items from a `survey`. Packing adds the files' hashes and `stored`."""
        rows, own = np.zeros(len(self.item_keys), ITEM), self.positions if self.gone else np.s_[:]
        rows["size"][list(self.gone)] = rows["version"][list(self.gone)] = -1
        versions = stamps[:, 1].view(np.uint64)
        for column in (column for each in companions for column in each.T):
            versions = mixed(versions, column.view(np.uint64))
        features = mixed(extras, int(self.options_digest[:16], 16))
        if self.targets is not None:
            features = mixed(features, self.targets.hashes(len(self)))
        rows["size"][own], rows["version"][own] = stamps[:, 0], versions.view(np.int64)
        rows["label"][own], rows["features"][own] = self.label_hashes, features
        rows["group"][own], rows["source_id"] = self.groups, self._source_ids()
        return Items(self.item_keys, rows)

    def compare(self, entry: ShardEntry, items: Items | None) -> Comparison:
        skips = (skip for _, skip in entry.skipped if skip.code == NO_DECODER)
        retries = any(can_be_decoded_now(skip.facts["format"]) for skip in skips)
        if items is None or not items.rows["features"][items.rows["stored"]].all():
            fits = entry.fingerprint and entry.fingerprint == fingerprint(self, *self.survey())
            return Comparison(bool(fits) and not retries)
        if not np.array_equal(items.keys.hashes(0), self.item_keys.hashes(0)):
            return Comparison(False, change=f"{entry.name} would hold other files")
        old = items.rows
        new, change = self.changes_since(old)
        if change is not None:
            return Comparison(False, change=change[1])
        if (is_renumbered := old["stored"] & (old["source_id"] != self._source_ids())).any():
            return Comparison(
                False, change=f"{self.place(int(is_renumbered.argmax()))} has another id"
            )
        # A skipped file that has changed may have been mended.
        is_same = not retries and self._other_content(old, new, ~old["stored"]) is None
        return Comparison(is_same, Items(items.keys, new) if (old != new).any() else None)

    def changes_since(
        self, old: NDArray[np.void]
    ) -> tuple[NDArray[np.void], tuple[int, str] | None]:
        """Compares the images with the `old` items, one for one and whatever their names and ids.

        Returns those items with today's stamps, and the first that would no longer give its
        record, with a sentence that says why.
        """
        new, stored = self.items(*self.survey()).rows, old["stored"]
        for column in ("content", "mask", "source_id", "stored"):
            new[column] = old[column]
        # An item that was read from its record has no features, and perhaps not its file's size.
        is_partial = stored & (old["features"] == 0)
        is_converted = is_partial & (old["version"] == CONVERTED)
        new["features"][is_partial] = 0
        is_missing = (new["size"] < 0) & (old["size"] >= 0)
        new["size"][is_converted] = old["size"][is_converted]
        new["version"][is_converted] = CONVERTED
        for differs, what in (
            (is_missing, "is missing" + (_UNLESS_BUSY if self.images.is_remote else "")),
            (old["label"] != new["label"], "has another label"),
            (old["features"] != new["features"], "has other features or boxes"),
        ):
            if (differs & stored).any():
                first = int((differs & stored).argmax())
                return new, (first, f"{self.place(first)} {what}")
        if (other := self._other_content(old, new, stored)) is None:
            return new, None
        return new, (other[0], f"{self.place(other[0])} {other[1]}")

    def _other_content(
        self, old: NDArray[np.void], new: NDArray[np.void], among: NDArray[np.bool_]
    ) -> tuple[int, str] | None:
        """Returns the first of some items whose file or companion has changed, and which has.

        It reads only the files that have new stamps.
        """
        restamped = (old["size"] != new["size"]) | (old["version"] != new["version"])
        items = np.flatnonzero(restamped & among)
        if len(unknown := items[(old["content"][items] == 0) | np.isin(items, list(self.gone))]):
            return int(unknown[0]), _OTHER_CONTENT
        for start in range(0, len(items), _AT_ONCE):
            some = items[start : start + _AT_ONCE]
            images = self.positions.searchsorted(some)
            contents = self.images.take(images).content_hashes(self.recipe.max_file_size)
            if (differs := contents != old["content"][some]).any():
                return int(some[differs][0]), _OTHER_CONTENT
            is_listed = old["features"][some] != 0
            if (differs := is_listed & (self.companion_hashes(images) != old["mask"][some])).any():
                return int(some[differs][0]), "has another mask or extra picture"
        return None

    @property
    def check(self) -> str:
        """The depth to which all its pictures are checked."""
        return self.recipe.check if self.new_items is None else "structure"

    def is_checked(self, entry: ShardEntry) -> bool:
        return entry.check in ("decode", self.check)

    def checked_as(self, entry: ShardEntry) -> ImageShard:
        if entry.check == "structure":
            return replace(self, new_items=frozenset(dict(entry.skipped)))
        return replace(self, recipe=replace(self.recipe, check=entry.check or self.recipe.check))

    def portable(self) -> ImageShard:
        """Returns a copy for an executor, with only its own labels and with its features made."""
        used, labels = np.unique(self.labels, return_inverse=True)
        return replace(
            self,
            label_entries=self.label_entries.take(used),
            labels=labels.astype(np.int32),
            features=self.features and partial(_stored_entries, self.features(0, len(self))),
            calls_user=False,
        )

    def open(self, on_skip: Callable[[str, Skip], None]) -> ImagePacker:
        return ImagePacker(self, on_skip)


def _stored_entries(entries: Entries, start: int, stop: int) -> Entries:
    encoded = entries.encoded.take(np.arange(start, stop))
    return entries._replace(encoded=encoded, usages={} if start else entries.usages)
