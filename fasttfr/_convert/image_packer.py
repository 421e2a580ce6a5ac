"""Packs a shard's images: natively as far as that goes, and then through the codecs."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .._annotations.targets import Targets
from .._dataset.manifest import ShardEntry
from .._dataset.source import digest
from .._errors import FeatureError
from .._labels.features import Entries
from .._messages import arg, arg_value
from .._native import Output, Packer, Probe, Run, Source, Strings, probe
from .._pixels.decode import out_of_memory
from .._pixels.formats import Pixels, can_be_decoded_now
from .._pixels.transform import Transform
from .._records.examples import decode_example
from .._records.image_keys import CLASS_MASK, RecordKeys
from .._records.schema import Usage, join_usages
from .._skips import NO_DECODER, Skip, UnusableImage
from .._sources.source import DOWNLOADS_AT_ONCE, ImageReader, ImageSource, NativeImages, Stamps
from .._threads import CORES
from .recipe import Recipe
from .target_packer import TargetPacker

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_OBJECTS = "image/object/"
_SURVEYED_AT_ONCE = 64  # images' features, which can be as large as the images
_SHORT_RUN = 8


@dataclass(frozen=True)
class ImageShard:
    """The ShardSource of write_images: some images in order, and how they become records."""

    images: ImageSource
    label_entries: Strings
    labels: NDArray[np.int32]  # each image's place in `label_entries`
    extras: Callable[[int, int], Entries] | None  # for the images from start to stop
    calls_user: bool
    recipe: Recipe
    keys: RecordKeys
    options_digest: str
    targets: Targets | None
    # If a finished shard holds the other items, having checked only their structure.
    new_items: frozenset[int] | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def place(self, item: int) -> str:
        return self.images.place(item)

    def described_targets(self) -> list[ReadableBuffer]:
        """With the sizes and times that the masks' files have now."""
        if self.targets is None:
            return []
        masks = self.targets.masks
        return [*self.targets.described(), b"" if masks is None else masks.stamps().tobytes()]

    def fingerprint(
        self, stamps: Stamps, extra_hashes: NDArray[np.uint64], targets: list[ReadableBuffer]
    ) -> str:
        """Of the options, and of the images' names, sizes, times, labels, features and targets."""
        names, labels = self.images.names, self.label_entries.hashes(0)[self.labels]
        arrays = (names.offsets, stamps, labels, extra_hashes)
        return digest(
            [self.options_digest.encode(), names.data, *(each.data for each in arrays), *targets]
        )

    def survey(self) -> str:
        stamps, hashes = self.images.stamps(), [np.zeros(0, np.uint64)]
        if self.extras is not None:
            step = _SURVEYED_AT_ONCE if self.calls_user else max(len(self), 1)
            for start in range(0, len(self), step):
                hashes.append(self.extras(start, min(start + step, len(self))).encoded.hashes(0))
        return self.fingerprint(stamps, np.concatenate(hashes), self.described_targets())

    def would_retry(self, skip: Skip) -> bool:
        return skip.code == NO_DECODER and can_be_decoded_now(skip.facts["format"])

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
    return Entries(entries.encoded.take(np.arange(start, stop)), {} if start else entries.usages)


class ImagePacker:
    """The ShardPacker of an ImageShard. C packs the files that it can open and keep, or decode
    to raw pixels. It hands the others back, as pixels if it could decode them."""

    def __init__(self, shard: ImageShard, on_skip: Callable[[str, Skip], None]) -> None:
        self._shard, self._recipe, self._on_skip = shard, shard.recipe, on_skip
        self._described_targets = shard.described_targets()  # before any mask is read
        self._reader = reader = shard.images.open()
        source = reader.source if isinstance(reader, NativeImages) else Source(shard.images.names)
        self._native = Packer(
            shard.keys, shard.recipe.native, source, shard.label_entries, shard.labels
        )
        upright = shard.recipe.decoding.upright
        self._targets = None
        if shard.targets is not None:
            self._targets = TargetPacker(
                shard.targets, shard.keys, self._native, upright, shard.place
            )
        has_masks = shard.targets is not None and shard.targets.has_masks
        copies = shard.recipe.keeps_most and not shard.calls_user and not has_masks
        self.is_native = copies and isinstance(reader, NativeImages)
        self.least_run = 1
        self.short_run = (
            DOWNLOADS_AT_ONCE if isinstance(reader, ImageReader) and reader.remote else _SHORT_RUN
        )
        self._skipped: dict[int, Skip] = {}
        self._losses: dict[str, list[int]] = {}
        self._usages: dict[str, Usage] = {}
        self._extra_hashes = np.zeros(len(shard) if shard.extras else 0, np.uint64)
        self._lock = threading.Lock()
        self._cancelled = False

    @property
    def record_sizes(self) -> NDArray[np.int64]:
        return self._native.record_sizes

    def close(self) -> None:
        self._reader.close()

    def cancel(self) -> None:
        self._cancelled = True
        self._native.cancel()

    def begin_run(self, run: Run, start: int, stop: int) -> None:
        encoded, has_objects = None, False
        if self._shard.extras is not None:
            encoded, usages = self._shard.extras(start, stop)
            self._extra_hashes[start:stop] = encoded.hashes(0)
            has_objects = _mentions_targets(encoded.data)
            with self._lock:
                join_usages(self._usages, usages)
        run.set_extras(encoded, start, has_objects)

    def pack(self, run: Run, start: int, stop: int, output: Output | None, limit: int) -> int:
        reader, largest = self._reader, self._recipe.max_file_size
        if isinstance(reader, NativeImages):
            start, left = self._native.pack_files(run, start, stop, output, limit)
            if left is None:
                return start
            self._add(
                run, start, reader.instead(start, left, largest) if isinstance(left, int) else left
            )
            return start + 1
        while start < stop and len(run) < limit and not self._cancelled:
            for data in reader.read(start, stop, largest):
                self._add(run, start, data)
                start += 1
                if self._cancelled:
                    break
        return start

    def _add(self, run: Run, index: int, found: bytes | tuple[Pixels, int] | Skip) -> None:
        """`found` is a file, a JPEG's pixels with their orientation, or why there is neither."""
        try:
            if isinstance(found, bytes):
                return self._pack_bytes(run, index, found)
            if not isinstance(found, Skip):
                return self._store(run, index, *self._recipe.encode(*found, lossy=True), True)
        except UnusableImage as problem:
            found = problem.skip
        except MemoryError:  # not a skip, since that would make the shards depend on the machine
            raise out_of_memory(self._shard.place(index)) from None
        self._skipped[index] = found
        self._on_skip(self._shard.place(index), found)

    def _pack_bytes(self, run: Run, index: int, data: bytes) -> None:
        recipe, image = self._recipe, probe(data)
        kept = self._native.keeps(image)
        if recipe.is_small(image) or (kept and recipe.check == "structure"):
            return self._pack_picture(run, index, data, image, kept)
        with CORES:
            if not self._cancelled:
                self._pack_picture(run, index, data, image, kept)

    def _pack_picture(self, run: Run, index: int, data: bytes, image: Probe, kept: bool) -> None:
        if kept:
            if self._shard.new_items is None or index in self._shard.new_items:
                self._recipe.check_kept(data, image)
            size, tag = (image.height, image.width), image.orientation
            masks = self._add_targets(run, index, self._recipe.decoding.transform(size), tag)
            return self._store(run, index, data, image, False, masks)
        picture = self._recipe.decode(data, image)
        encoded = self._recipe.encode(picture.pixels, picture.orientation, picture.lossy)
        if picture.transform.moves_objects:
            self._refuse_objects(run.extras_of(index), index, picture.transform.orientation > 1)
        tag = max(picture.orientation, picture.transform.orientation)  # the other is 1
        self._store(
            run, index, *encoded, True, self._add_targets(run, index, picture.transform, tag)
        )
        self._count(picture.losses, index)

    def _add_targets(self, run: Run, index: int, transform: Transform, tag: int) -> bytes:
        if self._targets is None:
            return b""
        masks, oddities = self._targets.add(run, index, transform, tag)
        self._count(oddities, index)
        return masks

    def _count(self, losses: Iterable[str], index: int) -> None:
        for code in losses:
            with self._lock:
                count, first = self._losses.get(code, (0, index))
                self._losses[code] = [count + 1, min(first, index)]

    def _store(
        self,
        run: Run,
        index: int,
        data: bytes | memoryview,
        image: Probe,
        converted: bool,
        masks: bytes = b"",
    ) -> None:
        if not self._native.pack_image(run, index, data, image, converted, masks):
            raise UnusableImage("large_record")

    def _refuse_objects(self, entries: bytes, index: int, turned: bool) -> None:
        if not _mentions_targets(entries):
            return
        for key, values in decode_example(_as_example(entries)).items():
            is_left = key.startswith(_OBJECTS) or (turned and key == CLASS_MASK)
            if is_left and values is not None and len(values):
                raise FeatureError(
                    f"{self._shard.place(index)}, feature {key!r}: the picture would be cropped, "
                    "padded or rotated, and its objects would not move with it; pass them as "
                    f"{arg('annotations')} and {arg('masks')}, which do move, or use "
                    f"{arg('orientation', 'stored')} and a {arg('fit')} of {arg_value('stretch')}, "
                    f"{arg_value('shorter')} or {arg_value('longer')}"
                )

    def describe(self, entry: ShardEntry) -> None:
        self._reader.confirm()
        entry.fingerprint = self._shard.fingerprint(
            self._reader.stamps, self._extra_hashes, self._described_targets
        )
        if self._targets is not None:
            self._targets.describe(entry, self.record_sizes > 0)
        entry.skipped = sorted(self._skipped.items())
        outcomes = self._native.outcomes[self.record_sizes > 0]
        entry.converted = int(outcomes["converted"].sum())
        entry.rotated = int((outcomes["orientation"] > 1).sum())
        entry.check = self._shard.check
        entry.losses = dict(sorted(self._losses.items()))
        if self._recipe.encoding == "raw":
            shapes = np.column_stack([outcomes[side] for side in ("height", "width", "channels")])
            entry.shapes = np.unique(shapes, axis=0)[:2].tolist()
        entry.features = {key: list(usage) for key, usage in sorted(self._usages.items())}


def _mentions_targets(entries: bytes) -> bool:
    return _OBJECTS.encode() in entries or CLASS_MASK.encode() in entries


def _as_example(entries: bytes) -> bytes:
    size = bytes(len(entries) >> shift & 0x7F | 0x80 for shift in (0, 7, 14, 21))
    return b"\n" + size + bytes([len(entries) >> 28]) + entries
