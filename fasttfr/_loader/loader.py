"""ImageLoader: shuffled, cropped batches for each epoch of a training run."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Sequence
from contextlib import closing
from copy import copy
from functools import cached_property
from itertools import islice
from types import SimpleNamespace
from typing import Any, Literal

from numpy.typing import DTypeLike

from .._catalog.find import Source, SplitChoice, find_one
from .._errors import DatasetError
from .._pixels.decode import MAX_PIXELS
from .._records.epochs import Epochs, Even, Share, checked_order, checked_share
from .._records.position import Position, Resumable
from .._records.scan import refuse_pipe
from .._storage.location import StorageOptions
from .batches import Batches
from .pipeline import Pipeline, Threads
from .records import ImageRecords, PendingPicture
from .targets import Targets, checked_target
from .view import View

_MOST_IDS = 10_000_000


def _stop_all(idle: list[Threads]) -> None:
    while idle:
        idle.pop().stop()


class ImageLoader(Resumable):
    """Iterate over ``(images, targets)`` as NumPy arrays, one epoch for each pass.

    Order, crops and flips depend on the seed, the epoch and the record, and never on ``workers``.
    Each batch has memory of its own. The threads last from one whole pass to the next, and stop
    when a pass is left early or the loader is deleted.

    It takes the arguments of :func:`read_images` but ``epochs``, and these.

    Args:
        fit: How a picture meets ``size``: ``"stretch"``, ``"crop"`` or ``"pad"``. By default it is
            stretched, or cropped if there is a ``crop_fraction``.
        crop_fraction: Show only this much of each side, around the centre; 0.875 is usual.
        random_crop: ``True`` takes 0.08 to 1 of the area, with an aspect of 3/4 to 4/3. A pair
            sets the least and the most area.
        flip: Mirror half of the pictures.
        mean: Subtracted after ``value_range``; one number, or one for each channel.
        std: Divides after that.
        channels_first: Give ``[batch, channels, height, width]``.
        rank: This process's number, from 0.
        world_size: The number of processes, which share the records.
        even: ``"drop"`` or ``"pad"`` gives all ranks equally many records, and ``None`` gives each
            record once. ``"auto"`` pads if the loader shuffles.
        max_pixels: A larger picture is an error, and is not decoded.
        target: What comes beside the pictures, or a list of such, which gives a dict. An item is
            ``"label"``; ``"mask"`` for class indexes; ``"objects"`` for a dict of :class:`Ragged`
            ``boxes``, ``labels``, ``is_crowd`` and any ``keypoints``; ``"index"`` for the record's
            position, or -1 for a repeat that pads; ``"window"`` for a dict of the ``box`` of the
            stored picture that is shown, that picture's ``size`` and the ``flip``; a stored key; or
            an extra picture's name. A box is ymin, xmin, ymax and xmax, as fractions.

    Example::

        loader = fasttfr.ImageLoader(
            "out", size=224, batch_size=8, shuffle=True, random_crop=True, flip=True
        )
        for epoch in range(2):
            for images, labels in loader:
                print(images.shape, labels)
    """

    __module__ = "fasttfr"

    def __init__(
        self,
        source: Source,
        *,
        size: int | tuple[int, int] | None = None,
        batch_size: int | None = None,
        shuffle: bool | int = False,
        seed: int = 0,
        drop_remainder: bool = False,
        dtype: DTypeLike = "uint8",
        value_range: tuple[float, float] = (0, 1),
        channels: Literal[1, 3, 4] | None = 3,
        split: SplitChoice = None,
        workers: int | None = None,
        image_key: str | None = None,
        label_key: str | None = None,
        shape: tuple[int, ...] | None = None,
        storage_options: StorageOptions = None,
        fit: Literal["stretch", "crop", "pad"] | None = None,
        crop_fraction: float | None = None,
        random_crop: bool | tuple[float, float] = False,
        flip: bool = False,
        mean: float | Sequence[float] | None = None,
        std: float | Sequence[float] | None = None,
        channels_first: bool = False,
        rank: int = 0,
        world_size: int = 1,
        even: Even = "auto",
        max_pixels: int = MAX_PIXELS,
        target: str | Sequence[str] = "label",
    ) -> None:
        view = View(
            size=size,
            channels=channels,
            dtype=dtype,
            value_range=value_range,
            fit=fit,
            crop_fraction=crop_fraction,
            random_crop=random_crop,
            flip=flip,
            mean=mean,
            std=std,
            channels_first=channels_first,
            max_pixels=max_pixels,
        )
        self._pipeline = Pipeline(view, batch_size, drop_remainder, workers)
        self._target = checked_target(target)
        self._given_share = checked_share(rank, world_size)
        order = checked_order(shuffle, seed, even)
        self._epochs = Epochs(find_one(source, split, storage_options), *order)
        for shard in self._epochs.catalog.shards:
            refuse_pipe(shard)  # Even one pass reads the first records twice.
        self._records = ImageRecords(self._epochs, image_key, label_key, shape)
        sides = None if shape is None else list(map(int, shape))
        self._keys = {"image_key": image_key, "label_key": label_key, "shape": sides}
        super().__init__()
        self._idle: list[Threads] = []
        weakref.finalize(self, _stop_all, self._idle)
        self._targets = Targets.named(self._target, self._records, view)

    @property
    def classes(self) -> list[str]:
        """The name of each id, with ``""`` where an id is not used; empty if none is stored.

        They are those of the objects if ``target`` has ``"objects"`` or ``"mask"`` and no
        ``"label"``, or if the pictures have no classes of their own.
        """
        schema, names = self._records.schema, self._targets.names
        labels, objects = schema.class_lists
        is_of_objects = "label" not in names and not {"objects", "mask"}.isdisjoint(names)
        if is_of_objects or not labels:
            labels = objects
        elif self._keys["label_key"] not in (None, schema.label_keys[0]):
            return []
        elif schema.multi_hot:
            return list(labels.names)  # one for each column
        if not all(0 <= id_ < _MOST_IDS for id_ in labels.ids):
            raise DatasetError(
                f"{self._records.first_path()} has class ids outside 0 to {_MOST_IDS:,}, which no "
                "list can have; fasttfr.info gives their names"
            )
        return [labels.names_by_id.get(id_, "") for id_ in range(max(labels.ids, default=-1) + 1)]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": [], "_waiting": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        weakref.finalize(self, _stop_all, self._idle)

    def _share(self) -> Share:
        return self._given_share

    @cached_property
    def _frames(self) -> int | None:
        """The number of frames in all the records, or None if the first has a single picture."""
        if all(item.frame is None for item in self._records.first_items(1)):
            return None
        if self._share().world_size > 1:
            raise DatasetError(
                f"{self._records.first_path()} has lists of frames, which ranks cannot share; use "
                "a Stream"
            )
        return sum(1 for _ in self._records.pictures())

    def _batches_of(self, count: int) -> int:
        batches, rest = divmod(count, self._pipeline.batch_size or 1)
        return batches + 1 if rest and not self._pipeline.drops else batches

    def __len__(self) -> int:
        """The number of batches in a whole epoch of this rank."""
        return self._batches_of(self._frames or self._epochs.span(self._share())[1])

    def _ends_last(self) -> bool:
        """Whether no other rank has more batches than this one.

        Only then may the state move on to the next epoch with this rank's last batch. Any rank's
        state resumes all of them, and the others would lose a batch.
        """
        share = self._share()
        if share.world_size == 1 or self._epochs.even(share):
            return True
        return len(self) == self._batches_of(-(-sum(self._epochs.counts) // share.world_size))

    @property
    def sampler(self) -> Any:
        """An object with only ``set_epoch``, for loops that call it there, as Lightning's does."""
        return SimpleNamespace(set_epoch=self.set_epoch)

    def _identity(self) -> tuple[str, dict[str, Any]]:
        pipeline = self._pipeline
        options = self._epochs.options(self._share()) | pipeline.view.options() | self._keys
        batching = {"batch_size": pipeline.batch_size, "drop_remainder": pipeline.drops}
        return self._epochs.digest, options | batching | {"target": copy(self._target)}

    def _pictures(self, start: Position) -> Iterator[PendingPicture]:
        records, wanted = self._records, self._targets.keys
        if self._frames:
            return islice(records.pictures(start.epoch, wanted=wanted), start.done, None)
        return records.pictures(
            start.epoch, self._share(), start.done, one_each=True, wanted=wanted
        )

    def _pass(self, position: Position) -> Batches:
        self._begin(position)
        pipeline, pictures = self._pipeline, self._pictures(position)
        threads = self._idle.pop() if self._idle else None
        if threads is None or not threads.are_ours:
            threads = Threads(pipeline.workers)
        steps = pipeline.steps(pictures, self._targets, self._epochs.seed, position.epoch, threads)
        del pictures  # A traceback would otherwise keep the shuffle buffer.
        with closing(steps):
            for step in steps:
                self._advance(position, step.pictures)
                if step.is_last and self._ends_last():
                    # A loop that counts its batches never asks for one beyond the last.
                    self._end(position)
                yield step.images, step.targets
        self._idle.append(threads)
        self._end(position)

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return self._pass(self._new_pass())
