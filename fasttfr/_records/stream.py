"""Reads each record once an epoch, shuffled and shared among ranks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

from .._catalog.find import Source, SplitChoice, find_one
from .._native import Decoder
from .._options import checked_int
from .._storage.location import StorageOptions
from .dataset import checked_transform
from .epochs import Epochs, Share, checked_order, checked_share
from .inference import is_automatic, specs_for
from .position import Position, position_in, state_of
from .record import Record
from .renumbering import join_classes
from .schema import SchemaLike


class Stream:
    """Iterate over one rank's share of a dataset, as dicts.

    Across ranks every record comes exactly once an epoch, however few the shards. For
    PyTorch's DataLoader, use ``fasttfr.torch.Stream``.

    Args:
        source: A file, glob, list, dataset folder or URL.
        schema: A dict of specs, or ``"auto"`` for the stored one or one that a first pass finds.
        split: Which split of a folder that has several, or a list of them.
        shuffle: ``True`` shuffles the shards, and the records through a buffer of 10,000 of
            them or 256 MiB. A number sets the buffer's size in records.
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
            stream.set_epoch(epoch)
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
        even: Literal["drop", "pad"] | None = None,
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
        self._epoch, self._latest = 0, Position(0)
        self._loaded: tuple[Position, object] | None = None

    def _share(self) -> Share:
        return self._given_share

    def _owner(self) -> object:
        """Who may go on from a state that is loaded here."""
        return self._share()

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the next pass. Call it with the same number on every rank.

        A loaded state of that epoch stays in force.
        """
        self._epoch = checked_int("epoch", epoch, 0)
        if self._loaded is None or self._loaded[0].epoch != epoch:
            self._loaded, self._latest = None, Position(self._epoch)

    def state_dict(self) -> dict[str, Any]:
        """Return where the latest pass is, as a small dict that JSON can hold."""
        return state_of(self._latest, self._epochs.digest, self._epochs.options(self._share()))

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass go on from there. Other data or options raise ``ValueError``."""
        self._latest = position_in(state, self._epochs.digest, self._epochs.options(self._share()))
        self._epoch, self._loaded = self._latest.epoch, (self._latest, self._owner())

    def __iter__(self) -> Iterator[Any]:
        return self._pass(self._epoch)

    def _pass(self, epoch: int) -> Iterator[Any]:
        share, reader = self._share(), self._owner()
        position, owner = self._loaded or (Position(epoch), reader)
        if owner != reader and position.done:
            raise ValueError(
                "the loaded state is not this worker's; with workers, save and load the state of "
                "torchdata's StatefulDataLoader"
            )
        position = self._latest = position if owner == reader else Position(epoch)
        self._loaded = None
        return self._rows(self._epochs.records(position.epoch, share, position.done), position)

    def _rows(self, records: Iterator[Record], position: Position) -> Iterator[Any]:
        decode, transform = Decoder(self._schema, self._gives_lists).decode, self._transform
        for record in records:
            row = decode(record.payload, record.place)
            row = row if transform is None else transform(row)
            position.done += 1
            self._latest = position  # also after set_epoch, or a look at another pass
            yield row
