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
from ._records.epochs import Share, checked_share
from ._records.schema import SchemaLike
from ._storage.location import StorageOptions

__all__ = ["ImageLoader", "Stream"]

_UNSET = -1


def _given_place(rank: int | None, world_size: int | None) -> Share | None:
    if (rank is None) != (world_size is None):
        raise ValueError("pass both rank and world_size, or neither")
    return None if rank is None else checked_share(rank, world_size)


def _process_place() -> Share:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return Share(torch.distributed.get_rank(), torch.distributed.get_world_size())
    if "RANK" in os.environ and "WORLD_SIZE" in os.environ:
        world_size = checked_int("WORLD_SIZE", int(os.environ["WORLD_SIZE"]))
        return Share(checked_int("RANK", int(os.environ["RANK"]), 0, world_size - 1), world_size)
    return Share()


def _called_by_accelerate() -> bool:
    """Its loaders share a stream among the ranks themselves, and tell it nothing of that.

    A SkipDataLoader, which skip_first_batches makes of an unprepared loader, shares nothing.
    """
    module = sys.modules.get("accelerate.data_loader")
    frames = traceback.walk_stack(sys._getframe())
    return module is not None and any(
        frame.f_globals is vars(module)
        and type(frame.f_locals.get("self")).__name__ != "SkipDataLoader"
        for frame, _ in frames
    )


def _tensors(target: Any) -> Any:
    if isinstance(target, dict):
        return {key: _tensors(values) for key, values in target.items()}
    if isinstance(target, Ragged):
        return list(map(_tensors, target))
    is_numbers = isinstance(target, np.ndarray | np.generic) and target.dtype != object
    return torch.from_numpy(np.asarray(target)) if is_numbers else target


class ImageLoader(loader.ImageLoader):
    """A :class:`fasttfr.ImageLoader` that gives tensors. It takes the place of a DataLoader.

    Unless given, ``rank`` and ``world_size`` are found as a :class:`Stream` finds them. Objects
    come as a list with a tensor for each picture.

    Example::

        import torch

        loader = fasttfr.torch.ImageLoader(
            "out", size=224, batch_size=8, dtype="float32", channels_first=True, even="pad"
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
        self._place = _given_place(rank, world_size)
        super().__init__(source, **options)

    def _share(self) -> Share:
        return self._place or _process_place()

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        def converted(batches: Any) -> Iterator[tuple[Any, Any]]:
            with closing(batches):
                for images, targets in batches:
                    yield torch.from_numpy(images), _tensors(targets)

        return converted(super().__iter__())


class Stream(stream.Stream, torch.utils.data.IterableDataset[Any]):
    """A :class:`fasttfr.Stream` that also shares its records among DataLoader workers.

    Unless given, ``rank`` and ``world_size`` come from ``torch.distributed``, or else from
    the variables ``RANK`` and ``WORLD_SIZE``. ``set_epoch`` reaches persistent workers too.
    With the DataLoader's ``batch_size``, workers get whole batches, so that its ``len`` is right.

    Example::

        import torch

        stream = fasttfr.torch.Stream("out", "auto", shuffle=True, even="drop", batch_size=8)
        loader = torch.utils.data.DataLoader(stream, batch_size=8, num_workers=2)
        for epoch in range(2):
            stream.set_epoch(epoch)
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
        even: Literal["drop", "pad"] | None = None,
        transform: Callable[[dict[str, Any]], Any] | None = None,
        storage_options: StorageOptions = None,
        batch_size: int = 1,
    ) -> None:
        self._place = _given_place(rank, world_size)
        self._parents_place: Share | None = None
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
        self._shared_epoch = torch.tensor(_UNSET).share_memory_()  # type: ignore[no-untyped-call]
        self._read_by_workers = torch.tensor(False).share_memory_()  # type: ignore[no-untyped-call]
        self._epochs.span(Share())  # counts the records here, and not in every worker and epoch

    def _rank(self) -> Share:
        if not _called_by_accelerate():
            return self._place or self._parents_place or _process_place()
        if self._place and self._place.world_size > 1 and _process_place().world_size > 1:
            raise ValueError(
                "Accelerate would share this rank's records among the ranks again, and never read "
                "the others; leave rank and world_size out, or do not prepare the DataLoader"
            )
        return self._place or Share()

    def _share(self) -> Share:
        place = self._rank()
        if (worker := torch.utils.data.get_worker_info()) is None:
            return place
        return Share(*place[:2], worker.id, worker.num_workers, self._batch_size)

    def _owner(self) -> object:
        # A worker cannot use up its parent's state, which would then shorten every pass.
        return self._share(), torch.utils.data.get_worker_info() is None

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker belongs to no process group, so it has to be told.
        is_known = self._parents_place or _process_place().world_size > 1
        return vars(self) | {"_parents_place": self._rank() if is_known else None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._shared_epoch.share_memory_()
        self._read_by_workers.share_memory_()

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the next pass. Call it with the same number on every rank."""
        super().set_epoch(epoch)
        self._shared_epoch.fill_(epoch)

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
        # torchdata loads a state only when a pass begins, which may be after set_epoch.
        if self._shared_epoch == _UNSET:
            self._shared_epoch.fill_(self._epoch)

    def __len__(self) -> int:
        return self._epochs.span(self._share())[1]

    def __iter__(self) -> Iterator[Any]:
        self._read_by_workers.fill_(torch.utils.data.get_worker_info() is not None)
        return self._pass(max(int(self._shared_epoch), 0))
