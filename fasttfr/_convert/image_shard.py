"""The images of one shard, and how they compare with those that a stored shard was made from."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._annotations.targets import LARGEST_FILE, Targets
from .._dataset.items import CONVERTED, ITEM, Hashes, Items, mixed
from .._dataset.manifest import ShardEntry
from .._dataset.source import Comparison, digest
from .._native import Strings
from .._pixels.formats import can_be_decoded_now
from .._records.image_keys import RecordKeys
from .._skips import NO_DECODER, Skip
from .._storage.files import Files, Indexes, Stamps
from .image_packer import ImagePacker
from .recipe import Recipe

if TYPE_CHECKING:
    from .._labels.features import Entries

_UNLESS_BUSY = "; if its server only failed to answer, repeat the call"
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
    extras: Callable[[int, int], Entries] | None  # for the images from start to stop
    calls_user: bool
    recipe: Recipe
    keys: RecordKeys
    options_digest: str
    targets: Targets | None
    groups: Hashes
    gone: Mapping[int, str] = field(default_factory=dict)
    # If a finished shard holds the other items, having checked only their structure.
    new_items: frozenset[int] | None = None

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def positions(self) -> Indexes:
        """Of the images, among the items of the plan."""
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

    def _survey(self) -> tuple[Stamps, list[Stamps], Hashes]:
        """The stamps of the images and of their companions, and the hashes of their features."""
        extras = np.zeros(len(self), np.uint64)
        step = _AT_ONCE if self.calls_user else max(len(self), 1)
        for start in range(0, len(self), step):
            if self.extras is not None:
                stop = min(start + step, len(self))
                extras[start:stop] = self.extras(start, stop).encoded.hashes(0)
        return self.images.stamps(), self.companion_stamps(), extras

    def _label_hashes(self) -> Hashes:
        return self.label_entries.hashes(0)[self.labels]

    def items(self, stamps: Stamps, companions: list[Stamps], extras: Hashes) -> Items:
        """Without the hashes of their files, and with none stored."""
        rows, own = np.zeros(len(self.item_keys), ITEM), self.positions if self.gone else np.s_[:]
        rows["size"][list(self.gone)] = rows["version"][list(self.gone)] = -1
        versions = stamps[:, 1].view(np.uint64)
        for column in (column for each in companions for column in each.T):
            versions = mixed(versions, column.view(np.uint64))
        features = mixed(extras, int(self.options_digest[:16], 16))
        if self.targets is not None and self.targets.objects is not None:
            from .target_packer import object_hashes

            features = mixed(features, object_hashes(self.targets.objects))
        rows["size"][own], rows["version"][own] = stamps[:, 0], versions.view(np.int64)
        rows["label"][own], rows["features"][own] = self._label_hashes(), features
        rows["group"][own] = self.groups
        return Items(self.item_keys, rows)

    def compare(self, entry: ShardEntry, items: Items | None) -> Comparison:
        skips = (skip for _, skip in entry.skipped if skip.code == NO_DECODER)
        retries = any(can_be_decoded_now(skip.facts["format"]) for skip in skips)
        if items is None or not items.rows["features"][items.rows["stored"]].all():
            fits = entry.fingerprint and entry.fingerprint == self._fingerprint(*self._survey())
            return Comparison(bool(fits) and not retries)
        if not np.array_equal(items.keys.hashes(0), self.item_keys.hashes(0)):
            return Comparison(False, change=f"{entry.name} would hold other files")
        old = items.rows
        new, change = self.changes_since(old)
        if change is not None:
            return Comparison(False, change=change[1])
        # A skipped file that has changed may have been mended.
        is_same = not retries and self._other_content(old, new, ~old["stored"]) is None
        return Comparison(is_same, Items(items.keys, new) if (old != new).any() else None)

    def changes_since(
        self, old: NDArray[np.void]
    ) -> tuple[NDArray[np.void], tuple[int, str] | None]:
        """The items with today's stamps, and the first that would no longer give its record."""
        new, stored = self.items(*self._survey()).rows, old["stored"]
        for column in ("content", "mask", "stored"):
            new[column] = old[column]
        # An item that was read from its record tells less.
        is_partial = stored & (old["features"] == 0)
        is_converted = is_partial & (old["version"] == CONVERTED)
        new["features"][is_partial] = 0
        is_missing = (new["size"] < 0) & (old["size"] >= 0)
        new["size"][is_converted], new["version"][is_converted] = (
            old["size"][is_converted],
            CONVERTED,
        )
        for differs, what in (
            (is_missing, "is missing" + _UNLESS_BUSY * self.images.is_remote),
            (old["label"] != new["label"], "has another label"),
            (old["features"] != new["features"], "has other features or boxes"),
        ):
            for item in np.flatnonzero(differs & stored)[:1].tolist():
                return new, (item, f"{self.place(item)} {what}")
        item = self._other_content(old, new, stored)
        return new, None if item is None else (item, f"{self.place(item)} has other content")

    def _other_content(
        self, old: NDArray[np.void], new: NDArray[np.void], among: NDArray[np.bool_]
    ) -> int | None:
        """The first item whose file or companion has changed. It reads those with new stamps."""
        restamped = (old["size"] != new["size"]) | (old["version"] != new["version"])
        items = np.flatnonzero(restamped & among)
        for item in items[(old["content"][items] == 0) | np.isin(items, list(self.gone))]:
            return int(item)
        for start in range(0, len(items), _AT_ONCE):
            some = items[start : start + _AT_ONCE]
            images = self.positions.searchsorted(some)
            contents = self.images.take(images).content_hashes(self.recipe.max_file_size)
            differs = contents != old["content"][some]
            is_listed = old["features"][some] != 0
            differs |= is_listed & (self.companion_hashes(images) != old["mask"][some])
            if differs.any():
                return int(some[differs][0])
        return None

    def _fingerprint(self, stamps: Stamps, companions: list[Stamps], extras: Hashes) -> str:
        """Releases 1 and 2 stored this digest of the sources in place of an item list."""
        names, extras = self.images.names, extras[: len(self) if self.extras else 0]
        arrays = (names.offsets, stamps, self._label_hashes(), extras)
        parts: list[Any] = [
            self.options_digest.encode(),
            names.data,
            *(each.data for each in arrays),
        ]
        if self.targets is not None:
            masks = b"".join(each.tobytes() for each in companions)
            return digest([*parts, *self.targets.described(), masks])
        return digest(parts)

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
        """With only its own labels, and with the user's function called here."""
        used, labels = np.unique(self.labels, return_inverse=True)
        return replace(
            self,
            label_entries=self.label_entries.take(used),
            labels=labels.astype(np.int32),
            extras=self.extras and partial(_stored_entries, self.extras(0, len(self))),
            calls_user=False,
        )

    def open(self, on_skip: Callable[[str, Skip], None]) -> ImagePacker:
        return ImagePacker(self, on_skip)


def _stored_entries(entries: Entries, start: int, stop: int) -> Entries:
    encoded = entries.encoded.take(np.arange(start, stop))
    return entries._replace(encoded=encoded, usages={} if start else entries.usages)
