"""A loader of tensors, and a stream for PyTorch's DataLoader."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import Any, Literal

import numpy as np

try:
    import torch
except ImportError as error:
    raise ImportError("fasttfr.torch needs PyTorch: pip install torch") from error

from ._catalog.find import Source, SplitChoice
from ._loader import loader
from ._options import checked_int
from ._ragged import Ragged
from ._records import stream
from ._records.epochs import Even, Share, checked_share
from ._records.position import Position
from ._records.schema import SchemaLike
from ._storage.location import StorageOptions

__all__ = ["ImageLoader", "Stream"]


def _given_rank(rank: int | None, world_size: int | None) -> Share | None:
    if (rank is None) != (world_size is None):
        raise ValueError("pass both rank and world_size, or neither")
    return None if rank is None else checked_share(rank, world_size)


def _process_rank() -> Share:
    """Returns this process's rank, from torch.distributed or else from the environment."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return Share(torch.distributed.get_rank(), torch.distributed.get_world_size())
    if "RANK" in os.environ and "WORLD_SIZE" in os.environ:
        world_size = checked_int("WORLD_SIZE", int(os.environ["WORLD_SIZE"]))
        return Share(checked_int("RANK", int(os.environ["RANK"]), 0, world_size - 1), world_size)
    return Share()


def _called_by_accelerate() -> bool:
    """Whether a loader of Accelerate is reading. Those share a stream among the ranks themselves,
    and do not tell the stream.

    A SkipDataLoader, which skip_first_batches makes of an unprepared loader, shares nothing.
    """
    module = sys.modules.get("accelerate.data_loader")
    # This frame in a local variable would be a cycle, and keep the callers' loaders and workers.
    return module is not None and any(
        frame.f_globals is vars(module)
        and type(frame.f_locals.get("self")).__name__ != "SkipDataLoader"
        for frame, _ in traceback.walk_stack(sys._getframe(1))
    )


def _tensors(target: Any) -> Any:
    if isinstance(target, dict):
        return {key: _tensors(values) for key, values in target.items()}
    if isinstance(target, Ragged):
        return list(map(_tensors, target))
    is_numbers = isinstance(target, np.ndarray | np.generic) and target.dtype.kind in "biufc"
    return torch.from_numpy(np.asarray(target)) if is_numbers else target


class ImageLoader(loader.ImageLoader):
    """A :class:`fasttfr.ImageLoader` that gives tensors. It takes the place of a DataLoader.

    Unless given, ``rank`` and ``world_size`` are found as a :class:`Stream` finds them. Objects,
    and other targets of varying length, come as a list with a tensor for each picture.

    Example::

        import torch

        loader = fasttfr.torch.ImageLoader(
            "out", size=224, batch_size=8, dtype="float32", channels_first=True
        )
        for images, labels in loader:
            print(images.shape, labels.dtype == torch.int64)
    """

    def __init__(
        self,
        source: Source,
        *,
        rank: int | None = None,
        world_size: int | None = None,
        **options: Any,
    ) -> None:
        self._chosen_rank = _given_rank(rank, world_size)
        super().__init__(source, **options)

    def _share(self) -> Share:
        return self._chosen_rank or _process_rank()

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        def converted(batches: Any) -> Iterator[tuple[Any, Any]]:
            with closing(batches):
                for images, targets in batches:
                    yield torch.from_numpy(images), _tensors(targets)

        return converted(super().__iter__())


class _SharedEpoch:
    """The next epoch, in memory that a stream shares with its copies in DataLoader workers.

    The parent process does not learn when a pass begins, so the workers must count the epochs. All
    workers of one pass derive the same mark from their seeds. The first to begin counts up, and the
    others see from its mark that this has been done. Each worker has a slot that holds the epoch
    and the mark in one number, which is written at once, so no lock is needed.
    """

    _SLOTS, _MARKS = 1024, 1 << 30
    _NO_PASS, _CHOSEN = 0, 1  # marks that no pass has

    def __init__(self) -> None:
        self._slots = torch.zeros(self._SLOTS, dtype=torch.int64)
        self._slots.share_memory_()  # type: ignore[no-untyped-call]

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._slots.share_memory_()  # type: ignore[no-untyped-call]

    def set(self, epoch: int, chosen: bool = False) -> None:
        self._slots.fill_(epoch * self._MARKS + (self._CHOSEN if chosen else self._NO_PASS))

    def chosen(self) -> int:
        """Returns the epoch of a set_epoch that no pass has followed yet, or -1."""
        epoch, mark = divmod(int(self._slots.max()), self._MARKS)
        return epoch if mark == self._CHOSEN else -1

    def begin(self) -> int:
        """Returns the epoch of the pass that this process is beginning, and counts up."""
        worker, latest = torch.utils.data.get_worker_info(), int(self._slots.max())
        epoch, mark = divmod(latest, self._MARKS)
        if worker is None:
            self.set(epoch + 1)
            return epoch
        # The workers of one iterator have consecutive seeds.
        slot, own_mark = worker.id % self._SLOTS, 2 + (worker.seed - worker.id) % (self._MARKS - 2)
        if mark == own_mark and int(self._slots[slot]) != latest:
            epoch -= 1  # Another worker of this pass has counted up already.
        self._slots[slot] = (epoch + 1) * self._MARKS + own_mark
        return epoch


class Stream(stream.Stream, torch.utils.data.IterableDataset[Any]):
    """A :class:`fasttfr.Stream` that also shares its records among DataLoader workers.

    Unless given, ``rank`` and ``world_size`` come from ``torch.distributed``, or else from
    the variables ``RANK`` and ``WORLD_SIZE``. If it shuffles, all ranks get equally many records,
    unless ``even=None``. Each pass is the next epoch, and ``set_epoch`` reaches all workers.
    With the DataLoader's ``batch_size``, workers get whole batches, so that its ``len`` is right.

    Example::

        import torch

        stream = fasttfr.torch.Stream("out", "auto", shuffle=True, batch_size=8)
        loader = torch.utils.data.DataLoader(stream, batch_size=8, num_workers=2)
        for epoch in range(2):
            for batch in loader:
                print(batch["image/class/label"])
    """

    def __init__(
        self,
        source: Source,
        schema: SchemaLike | Literal["auto"] = None,
        *,
        split: SplitChoice = None,
        shuffle: bool | int = False,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        even: Even = "auto",
        transform: Callable[[dict[str, Any]], Any] | None = None,
        storage_options: StorageOptions = None,
        batch_size: int = 1,
    ) -> None:
        self._chosen_rank = _given_rank(rank, world_size)
        self._parents_rank: Share | None = None
        self._batch_size = checked_int("batch_size", batch_size)
        super().__init__(
            source,
            schema,
            split=split,
            shuffle=shuffle,
            seed=seed,
            even=even,
            transform=transform,
            storage_options=storage_options,
        )
        self._shared_epoch = _SharedEpoch()
        self._loaded_by: object = None  # who may go on from the state that was loaded
        self._read_by_workers = torch.tensor(False).share_memory_()  # type: ignore[no-untyped-call]
        self._epochs.prepare()

    def _rank(self) -> Share:
        if not _called_by_accelerate():
            return self._chosen_rank or self._parents_rank or _process_rank()
        if (
            self._chosen_rank
            and self._chosen_rank.world_size > 1
            and _process_rank().world_size > 1
        ):
            raise ValueError(
                "Accelerate would share this rank's records among the ranks again, and never read "
                "the others; leave rank and world_size out, or do not prepare the DataLoader"
            )
        return self._chosen_rank or Share()

    def _share(self) -> Share:
        rank = self._rank()
        if (worker := torch.utils.data.get_worker_info()) is None:
            return rank
        return Share(rank.rank, rank.world_size, worker.id, worker.num_workers, self._batch_size)

    def _owner(self) -> object:
        """Identifies the reader that may go on from a state that is loaded here.

        A worker must not go on from its parent's state. The parent would never learn that it has
        been used, and so every later pass would start there too.
        """
        return self._share(), torch.utils.data.get_worker_info() is None

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker belongs to no process group, so it has to be told.
        is_known = self._parents_rank or _process_rank().world_size > 1
        return vars(self) | {"_parents_rank": self._rank() if is_known else None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._read_by_workers.share_memory_()

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch of the next pass, with the same number on every rank."""
        super().set_epoch(checked_int("epoch", epoch, 0, 2**32))
        self._loaded_by = self._loaded_by if self._next.done else None
        self._shared_epoch.set(epoch, chosen=True)

    def state_dict(self) -> dict[str, Any]:
        """Return where the latest pass is. With workers, ask a ``StatefulDataLoader`` instead."""
        if self._read_by_workers and torch.utils.data.get_worker_info() is None:
            raise RuntimeError(
                "only the workers know how far they have read; use torchdata's StatefulDataLoader "
                "and its state_dict()"
            )
        return super().state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass go on from there. Other data or options raise ``ValueError``."""
        super().load_state_dict(state)
        self._loaded_by = self._owner()
        # torchdata loads a state only when a pass begins, which may be after set_epoch.
        if not self._next.done or self._shared_epoch.chosen() < 0:
            self._shared_epoch.set(self._next.epoch)

    def _end(self, position: Position) -> None:
        """Does nothing, so that the state stays in its epoch.

        Other workers may not have ended that epoch, and torchdata notes the end of a pass by
        itself.
        """

    def __len__(self) -> int:
        return self._epochs.span(self._share())[1]

    def __iter__(self) -> Iterator[Any]:
        self._read_by_workers.fill_(torch.utils.data.get_worker_info() is not None)
        loaded_by, self._loaded_by = self._loaded_by, None
        if loaded_by == self._owner():
            if self._shared_epoch.chosen() <= self._next.epoch:
                self._shared_epoch.set(self._next.epoch + 1)
        elif loaded_by is not None and self._next.done:
            raise ValueError(
                "the loaded state is not this worker's; with workers, save and load the state of "
                "torchdata's StatefulDataLoader"
            )
        else:
            self._next = Position(self._shared_epoch.begin())
        return super().__iter__()
