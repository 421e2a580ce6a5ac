"""What write_images needs only for the splits of releases 1 and 2, which have no item lists."""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from .._annotations.attachments import Attachments
from .._dataset.items import Hashes, Items, mixed, positions_among
from .._dataset.manifest import RELEASE, Manifest
from .._dataset.shard_source import digest
from .._dataset.split import Split
from .._native import Strings
from .._storage.files import Indexes, Stamps
from .._system import fsencode
from .skip_list import listed_skips

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

    from .image_records import PlannedImages
    from .image_shard import ImageShard


def is_cut_by_name(finished: Iterable[Manifest]) -> bool:
    """Whether these splits have the cut of those releases, which looked only at the names.

    It could separate copies, and leave a class out of the largest split.
    """
    return any(each.release < RELEASE and not each.totals for each in finished)


def digest_parts(targets: Attachments) -> Iterator[ReadableBuffer]:
    """Yields what those releases digested of boxes and masks."""
    if (objects := targets.objects) is not None:
        yield repr((objects.in_pixels, objects.classes.ids_by_name)).encode()
        yield from (each.view(np.uint8).data for each in (objects.images, objects.rows))
        yield objects.splits.data
        yield b"" if objects.outlines is None else objects.outlines.data
    for each in targets.companions:
        yield each.files.names.data
        # They had no mask_values, so none of their shards fits a call that has.
        if each.mask_reading is not None and each.mask_reading.values:
            yield b"mask_values"


def fingerprint(shard: ImageShard, stamps: Stamps, companions: list[Stamps], extras: Hashes) -> str:
    """Returns the digest of a shard's sources that they stored in place of an item list."""
    names, extras = shard.images.names, extras[: len(shard) if shard.features else 0]
    arrays = (names.offsets, stamps, shard.label_hashes, extras)
    parts: list[Any] = [shard.options_digest.encode(), names.data, *(each.data for each in arrays)]
    if shard.targets is not None:
        parts += [*digest_parts(shard.targets), b"".join(each.tobytes() for each in companions)]
    return digest(parts)


def skipped_names(split: Split, manifest: Manifest, index: int) -> list[bytes]:
    """Returns the names of a shard's skipped files, which only the split's skip list has.

    That list does not say which shard had a file, so any file with the same reason serves.
    """
    if not manifest.shards[index].skipped:
        return []
    names: dict[str, list[bytes]] = defaultdict(list)
    for path, reason in listed_skips(split):
        names[reason.partition(";")[0]].append(fsencode(path))
    taken = []
    for shard in manifest.shards[: index + 1]:  # The earlier shards take their names first.
        reasons = (skip.stored_message.partition(";")[0] for _, skip in shard.skipped)
        taken = [names[reason].pop() if names[reason] else b"" for reason in reasons]
    return taken


def rows_by_base_name(records: PlannedImages, items: Items) -> Indexes:
    """Finds the source's row of each item by its base name and label, or gives -1.

    The items were read from records of the ImageNet preset, which stores no folders in the names.
    """
    names = Strings.of(list(map(posixpath.basename, records.images.names)))
    known = mixed(names.hashes(0), records.label_hashes)
    return positions_among(known, mixed(items.keys.hashes(0), items.rows["label"]))
