"""Tells what the masks in the output's folder mean, so that a further call can agree with them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from .._dataset.classes import index_conflict
from .._dataset.manifest import Manifest
from .._dataset.options import JobOptions, ShardOptions
from .._dataset.split import SplitState
from .._errors import Error
from .._messages import arg
from .._pixels.formats import open_image
from .._pixels.masks import VOID, BadMask, MaskValues, decode_mask
from .._records.image_keys import CLASS_MASK
from .._records.reader import Reader
from .._skips import UnusableImage
from .annotations import malformed
from .legend import Legend
from .options import parsed_mask_values

_SAMPLE = 64


class StoredMasks(NamedTuple):
    """The finished splits with masks that stay in the output's folder, the largest first."""

    splits: list[Manifest]
    are_own: bool  # The call repeats these splits, or appends to them.
    output: ShardOptions
    run: JobOptions

    @classmethod
    def of(
        cls,
        own: Mapping[str, SplitState],
        neighbours: Mapping[str, Manifest],
        output: ShardOptions,
        run: JobOptions,
    ) -> StoredMasks:
        """Takes the call's `own` splits if it keeps them, and otherwise the other splits."""
        kept = [] if run.overwrite else [each.manifest for each in own.values() if each.finished]
        others = [each for each in neighbours.values() if not each.single_file]
        related = kept or ([] if output.file_name else others)
        splits = [each for each in related if each and CLASS_MASK in each.schema.keys]
        splits.sort(key=lambda each: -sum(shard.records for shard in each.shards))
        return cls(splits, bool(kept), output, run)

    @property
    def values(self) -> MaskValues | None:
        """The mapping that the masks were read with, or None if they held class indexes."""
        values = self.splits[0].record_options.get("mask_values") if self.splits else None
        return parsed_mask_values(values) if values else None

    @property
    def names(self) -> dict[int, str]:
        """The name of each class index, where a legend has given one."""
        return self.splits[0].schema.mask_classes if self.splits else {}

    def check_names(self, legend: Legend) -> None:
        """Refuses a legend that gives an index to another class, or a class another index."""
        if self.are_own:  # An append has the mask_values of its split.
            advice = "Number and colour the classes as that split's legend does"
        else:
            advice = (
                "Give each colour or level the index that its class has there, with a mapping as "
                f"{arg('mask_values')}"
            )
        for split in self.splits:
            stored = split.schema.mask_classes
            if found := index_conflict(stored, legend.names):
                old, index = found
                name, conflict = legend.names[index], f"class {old} is {stored[old]!r}"
                raise malformed(
                    legend.place,
                    f"its class {index} is {name!r}, but in split {split.split!r} of "
                    f"{self.output.folder}, {conflict}. {advice}",
                )

    def _masks(self, split: Manifest) -> Iterator[bytes]:
        key = split.schema.keys[CLASS_MASK]
        for shard in split.shards:
            with (self.output.folder / shard.name).open() as file, Reader(file) as reader:
                yield from (row[key][0] for row in reader)

    def sampled_indexes(self) -> set[int]:
        """Gives the class indexes in some of the stored masks. Padding does not count as void."""
        found: set[int] = set()
        for split in self.splits:
            own: set[int] = set()
            # The job that writes or repairs a split reports what cannot be read.
            with suppress(Error, OSError, BadMask, UnusableImage):
                for data in islice(self._masks(split), _SAMPLE):
                    own.update(np.unique(decode_mask(open_image(data), data)[0]).tolist())
            found |= own - {VOID} if split.record_options.get("fit") == "pad" else own
        return found
