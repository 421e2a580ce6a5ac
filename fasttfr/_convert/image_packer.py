"""Packs a shard's images: natively as far as that goes, and then through the codecs."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from .._dataset.items import Items, mixed
from .._dataset.manifest import ShardEntry
from .._errors import FeatureError
from .._messages import arg, arg_value
from .._native import Output, Packer, Probe, Run, Source, Strings, content_hash, probe
from .._pixels.decode import out_of_memory
from .._pixels.formats import Pixels
from .._records.examples import decode_example
from .._records.image_keys import AREA, CLASS_MASK, INSTANCE_MASKS
from .._records.schema import Usage, join_usages
from .._skips import MISSING, Skip, UnusableImage
from .._storage.files import DOWNLOADS_AT_ONCE, NativeFiles, PythonFiles
from .._threads import CORES
from .recipe import Encoded

if TYPE_CHECKING:
    from .image_shard import ImageShard

_OBJECTS = "image/object/"
_OF_PIXELS = re.compile("|".join([AREA, CLASS_MASK, INSTANCE_MASKS]).encode())
_SHORT_RUN = 8


class ImagePacker:
    """The ShardPacker of an ImageShard. C packs the files that it can open and keep, or decode
    to raw pixels. It hands the others back, as pixels if it could decode them."""

    def __init__(self, shard: ImageShard, on_skip: Callable[[str, Skip], None]) -> None:
        self._shard, self._recipe, self._on_skip = shard, shard.recipe, on_skip
        self._place = shard.images.place
        for place in shard.gone.values():
            on_skip(place, Skip.of(MISSING))
        self._companion_stamps = shard.companion_stamps()  # before any is read
        with ExitStack() as opened:
            self._reader = reader = opened.enter_context(closing(shard.images.open()))
            names = shard.images.names
            source = reader.source if isinstance(reader, NativeFiles) else Source(names)
            self._native = Packer(
                shard.feature_keys, shard.recipe.native, source, shard.label_entries, shard.labels
            )
            self._targets = None
            if shard.targets is not None:
                from .attachment_packer import AttachmentPacker

                self._targets = AttachmentPacker(
                    shard.targets,
                    shard.feature_keys,
                    self._native,
                    shard.recipe,
                    self._place,
                    opened,
                )
            self._opened = opened.pop_all()
        self._companions = [] if self._targets is None else self._targets.companions
        self._readers = [reader, *(each.reader for each in self._companions)]
        needs_python = shard.targets is not None and shard.targets.needs_python
        copies = shard.recipe.keeps_most and not shard.calls_user and not needs_python
        self.is_native = copies and all(isinstance(each, NativeFiles) for each in self._readers)
        self.least_run = 1
        is_remote = any(isinstance(each, PythonFiles) and each.remote for each in self._readers)
        self.short_run = DOWNLOADS_AT_ONCE if is_remote else _SHORT_RUN
        self._skipped: dict[int, Skip] = {}
        self._losses: dict[str, list[int]] = {}
        self._mask_sizes: set[tuple[int, str, int, int]] = set()  # by image and key
        self._usages: dict[str, Usage] = {}
        self._extra_hashes = np.zeros(len(shard), np.uint64)
        self._lock = threading.Lock()
        self._cancelled = False

    @property
    def record_sizes(self) -> NDArray[np.int64]:
        return self._native.record_sizes

    def close(self) -> None:
        self._opened.close()

    def cancel(self) -> None:
        self._cancelled = True
        self._native.cancel()

    def begin_run(self, run: Run, start: int, stop: int) -> None:
        encoded, has_objects = None, False
        if self._shard.features is not None:
            encoded, usages = self._shard.features(start, stop)
            self._extra_hashes[start:stop] = encoded.hashes(0)
            has_objects = _mentions_targets(encoded.data)
            if has_objects and self._recipe.decoding.size and _OF_PIXELS.search(encoded.data):
                self._note_sizes(encoded, start)
            with self._lock:
                join_usages(self._usages, usages)
        run.set_extras(encoded, start, has_objects)

    def _note_sizes(self, extras: Strings, start: int) -> None:
        """Notes the sizes of the user's own masks, and refuses areas, since neither is resized."""
        for index, entries in enumerate(extras, start):
            features = decode_example(_as_example(entries))
            features = {key: values for key, values in features.items() if values is not None}
            if len(features.get(AREA, ())):
                self._refuse_unresized(index, AREA)
            for key in (CLASS_MASK, INSTANCE_MASKS):
                masks = (probe(m) for m in features.get(key, ()) if isinstance(m, bytes))
                self._mask_sizes |= {(index, key, m.height, m.width) for m in masks if m.height}

    def _refuse_unresized(self, index: int, key: str) -> None:
        raise FeatureError(
            f"{self._place(index)}, feature {key!r}: it would not be resized with the picture; "
            f"pass {arg('annotations')} and {arg('masks')} for boxes, areas and masks that move "
            "with it"
        )

    def pack(self, run: Run, start: int, stop: int, output: Output | None, limit: int) -> int:
        reader, largest = self._reader, self._recipe.max_file_size
        if isinstance(reader, NativeFiles):
            start, left = self._native.pack_files(run, start, stop, output, limit)
            if left is None:
                return start
            found = reader.read_failed_file(start, left, largest) if isinstance(left, int) else left
            self._add(run, start, stop, found)
            return start + 1
        while start < stop and len(run) < limit and not self._cancelled:
            for data in reader.read(start, stop, largest):
                self._add(run, start, stop, data)
                start += 1
                if self._cancelled:
                    break
        return start

    def _add(
        self, run: Run, index: int, stop: int, found: bytes | tuple[Pixels, int] | Skip
    ) -> None:
        """Packs or skips an image. `found` is its file, a JPEG's pixels and orientation, or a
        skip."""
        try:
            files = [each.read(index, stop) for each in self._companions]
            if isinstance(found, bytes):
                return self._pack_bytes(run, index, found, files)
            if not isinstance(found, Skip):
                return self._store(run, index, *self._recipe.encode(*found, lossy=True), True)
        except UnusableImage as problem:
            found = problem.skip
        except MemoryError:  # not a skip, since that would make the shards depend on the machine
            raise out_of_memory(self._place(index)) from None
        self._skipped[index] = found
        self._on_skip(self._place(index), found)

    def _pack_bytes(self, run: Run, index: int, data: bytes, files: Sequence[bytes | Skip]) -> None:
        """Packs an image from its file's bytes. `files` are those of its companions."""
        recipe, image = self._recipe, probe(data)
        kept = self._native.keeps(image)
        if not self._native.contents[index]:  # it is set if C has read the file
            self._native.contents[index] = content_hash(data)
        others = (probe(file) for file in files if isinstance(file, bytes))
        is_light = recipe.is_small(image) or (kept and recipe.check == "structure")
        if is_light and all(map(recipe.is_small, others)):
            return self._pack_picture(run, index, data, image, kept, files)
        with CORES:
            if not self._cancelled:
                self._pack_picture(run, index, data, image, kept, files)

    def _pack_picture(
        self,
        run: Run,
        index: int,
        data: bytes,
        image: Probe,
        kept: bool,
        files: Sequence[bytes | Skip],
    ) -> None:
        recipe, new_items = self._recipe, self._shard.new_items
        checks = new_items is None or self._shard.positions[index] in new_items
        encoded: Encoded = data, image
        losses: tuple[str, ...] = ()
        if kept:
            if checks:
                recipe.check_kept(data, image)
            transform = recipe.decoding.transform((image.height, image.width))
            tag = image.orientation
        else:
            picture = recipe.decode(data, image)
            encoded = recipe.encode(picture.pixels, picture.orientation, picture.lossy)
            transform, losses = picture.transform, picture.losses
            if transform.moves_objects:
                self._refuse_objects(run.extras_of(index), index, transform.orientation > 1)
            tag = max(picture.orientation, transform.orientation)  # the other is 1
        further, converted = b"", not kept
        if self._targets is not None:
            added = self._targets.add(run, index, files, transform, tag, checks)
            further, converted = added.entries, converted or added.converted
            losses += added.losses
        self._store(run, index, *encoded, converted, further)
        self._count(set(losses), index)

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
        further: bytes = b"",
    ) -> None:
        if not self._native.pack_image(run, index, data, image, converted, further):
            raise UnusableImage("large_record")

    def _refuse_objects(self, entries: bytes, index: int, turned: bool) -> None:
        if not _mentions_targets(entries):
            return
        for key, values in decode_example(_as_example(entries)).items():
            is_left = key.startswith(_OBJECTS) or (turned and key == CLASS_MASK)
            if is_left and values is not None and len(values):
                raise FeatureError(
                    f"{self._place(index)}, feature {key!r}: the picture would be cropped, "
                    "padded or rotated, and its objects would not move with it; pass them as "
                    f"{arg('annotations')} and {arg('masks')}, which do move, or use "
                    f"{arg('orientation', 'stored')} and a {arg('fit')} of {arg_value('stretch')}, "
                    f"{arg_value('shorter')} or {arg_value('longer')}"
                )

    def describe(self, entry: ShardEntry) -> Items:
        for reader in self._readers:
            reader.confirm()
        for index, key, *size in sorted(self._mask_sizes):
            if self.record_sizes[index] and size != list(self._native.outcomes[index])[:2]:
                self._refuse_unresized(index, key)
        shard, own = self._shard, self._shard.positions
        items = shard.items(self._reader.stamps, self._companion_stamps, self._extra_hashes)
        items.rows["content"][own] = self._native.contents
        items.rows["stored"][own] = self.record_sizes > 0
        entry.losses = {code: [n, int(own[at])] for code, (n, at) in sorted(self._losses.items())}
        if self._targets is not None:
            self._targets.describe(entry, self.record_sizes > 0, own)
        if self._companions:
            items.rows["mask"][own] = reduce(mixed, [each.hashes for each in self._companions])
        skipped = {int(own[index]): skip for index, skip in self._skipped.items()}
        entry.skipped = sorted((dict.fromkeys(shard.gone, Skip.of(MISSING)) | skipped).items())
        outcomes = self._native.outcomes[self.record_sizes > 0]
        entry.converted = int(outcomes["converted"].sum())
        entry.rotated = int((outcomes["orientation"] > 1).sum())
        entry.check = self._shard.check
        if self._recipe.encoding == "raw":
            shapes = np.column_stack([outcomes[side] for side in ("height", "width", "channels")])
            entry.shapes = np.unique(shapes, axis=0)[:2].tolist()
        entry.features = {key: list(usage) for key, usage in sorted(self._usages.items())}
        return items


def _mentions_targets(entries: bytes) -> bool:
    return _OBJECTS.encode() in entries or CLASS_MASK.encode() in entries


def _as_example(entries: bytes) -> bytes:
    size = bytes(len(entries) >> shift & 0x7F | 0x80 for shift in (0, 7, 14, 21))
    return b"\n" + size + bytes([len(entries) >> 28]) + entries
