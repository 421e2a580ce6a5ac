"""Reads each record once an epoch, shuffled and shared among ranks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, Literal

from .._catalog.find import Source, SplitChoice, find_one
from .._native import Decoder
from .._storage.location import StorageOptions
from .dataset import checked_transform
from .epochs import Epochs, Even, Share, checked_order, checked_share
from .inference import is_automatic, specs_for
from .position import Position, Resumable
from .renumbering import join_classes
from .schema import SchemaLike


class Stream(Resumable):
    """Iterate over one rank's share of a dataset, as dicts, one epoch for each pass.

    Across ranks every record comes exactly once an epoch, however few the shards. Sharing
    compressed files without a manifest among ranks takes one pass to count them. For
    PyTorch's DataLoader, use ``fasttfr.torch.Stream``.

    Args:
        source: A file, glob, list, dataset folder or URL.
        schema: A dict of specs, or ``"auto"`` for the stored one or one that a first pass finds.
        split: Which split of a folder that has several, or a list of them.
        shuffle: ``True`` mixes the whole source. A number only shuffles the shards, and the
            records through a buffer of that many.
        seed: With the epoch, fixes the order. All ranks need the same one.
        rank: This process's number, from 0.
        world_size: The number of processes.
        even: ``"drop"`` or ``"pad"`` gives all ranks equally many records, by leaving out
            or repeating at most one on each.
        transform: Applied to each row.
        storage_options: Passed to fsspec for a URL.

    Example::

        stream = fasttfr.Stream("out", "auto", shuffle=True, rank=0, world_size=2)
        for epoch in range(2):
            labels = [row["image/class/label"] for row in stream]
    """

    __module__ = "fasttfr"

    def __init__(
        self,
        source: Source,
        schema: SchemaLike | Literal["auto"] = None,
        *,
        split: SplitChoice = None,
        shuffle: bool | int = False,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
        even: Even = None,
        transform: Callable[[dict[str, Any]], Any] | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        self._given_share = checked_share(rank, world_size)
        self._transform = checked_transform(transform)
        order = checked_order(shuffle, seed, even)
        self._epochs = Epochs(find_one(source, split, storage_options), *order)
        self._schema = specs_for(schema, self._epochs.catalog)
        self._gives_lists = is_automatic(schema)
        join_classes(self._epochs.catalog, self._schema)
        super().__init__()

    def _share(self) -> Share:
        return self._given_share

    def _identity(self) -> tuple[str, dict[str, Any]]:
        return self._epochs.digest, self._epochs.options(self._share())

    def __iter__(self) -> Iterator[Any]:
        return self._rows(self._new_pass(), self._share())

    def _rows(self, position: Position, share: Share) -> Iterator[Any]:
        decode, transform = Decoder(self._schema, self._gives_lists).decode, self._transform
        self._begin(position)
        for record in self._epochs.records(position.epoch, share, position.done):
            row = decode(record.payload, record.place)
            row = row if transform is None else transform(row)
            self._advance(position, 1)
            yield row
        self._end(position)
