"""ImageLoader: shuffled, cropped batches for each epoch of a training run."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from copy import copy
from functools import cached_property
from itertools import islice
from typing import Any, Literal

from numpy.typing import DTypeLike

from .._catalog.find import Source, SplitChoice, find_one
from .._errors import DatasetError
from .._messages import arg
from .._options import checked_int
from .._pixels.decode import MAX_PIXELS
from .._records.epochs import Epochs, Share, checked_order, checked_share
from .._records.position import Position, position_in, state_of
from .._records.scan import compression_in
from .._storage.local import LocalPath
from .._storage.location import StorageOptions
from .objects import may_have_boxes
from .pipeline import Batches, Pipeline, Threads
from .records import ImageRecords, Picture
from .view import View


def _stop_all(idle: list[Threads]) -> None:
    while idle:
        idle.pop().stop()


class ImageLoader:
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
        even: ``"drop"`` or ``"pad"`` gives all ranks equally many records.
        max_pixels: A larger picture is an error, and is not decoded.
        target: ``"label"``; ``"mask"`` for class indexes; or ``"objects"`` for a dict of
            :class:`Ragged` ``labels`` and ``boxes``, as fractions ymin, xmin, ymax and xmax.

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
        even: Literal["drop", "pad"] | None = None,
        max_pixels: int = MAX_PIXELS,
        target: Literal["label", "mask", "objects"] = "label",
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
        self._pipeline = Pipeline(view, batch_size, drop_remainder, workers, target)
        self._given_share = checked_share(rank, world_size)
        order = checked_order(shuffle, seed, even)
        self._epochs = Epochs(find_one(source, split, storage_options), *order)
        for shard in self._epochs.catalog.shards:
            if isinstance(shard.source, LocalPath) and not shard.following(lambda f: f.size()):
                compression_in(shard.source)  # refuses a pipe, since even one pass reads twice
        self._records = ImageRecords(self._epochs, image_key, label_key, shape)
        sides = None if shape is None else list(map(int, shape))
        self._keys = {"image_key": image_key, "label_key": label_key, "shape": sides}
        self._next = self._latest = Position(0)  # of the next pass, and what a state tells
        self._idle: list[Threads] = []
        weakref.finalize(self, _stop_all, self._idle)
        if target == "objects" and not may_have_boxes(self._epochs.catalog.schema):
            raise DatasetError(
                f"{self._records.first_path()} has no boxes for {arg('target', 'objects')}; write "
                "it with annotations"
            )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        weakref.finalize(self, _stop_all, self._idle)

    def _share(self) -> Share:
        return self._given_share

    @cached_property
    def _frames(self) -> int | None:
        """Their number in all, if the first record has a list of them."""
        if not self._records.starts_with_frames():
            return None
        if self._share().world_size > 1:
            raise DatasetError(
                f"{self._records.first_path()} has lists of frames, which ranks cannot share; use "
                "a Stream"
            )
        return sum(1 for _ in self._records.pictures())

    def __len__(self) -> int:
        """The number of batches in a whole epoch of this rank."""
        count = self._frames or self._epochs.span(self._share())[1]
        batches, rest = divmod(count, self._pipeline.batch_size or 1)
        return batches + bool(rest and not self._pipeline.drops)

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch of the next pass. A loaded state of that epoch stays in force."""
        if checked_int("epoch", epoch, 0) != self._next.epoch:
            self._next = Position(int(epoch))
        self._latest = self._next

    def _options(self) -> dict[str, Any]:
        pipeline = self._pipeline
        options = self._epochs.options(self._share()) | pipeline.view.options() | self._keys
        batching = {"batch_size": pipeline.batch_size, "drop_remainder": pipeline.drops}
        return options | batching | {"target": pipeline.target}

    def state_dict(self) -> dict[str, Any]:
        """Return where the latest pass is, as a small dict that JSON can hold."""
        return state_of(self._latest, self._epochs.digest, self._options())

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass go on from there. Other data or options raise ``ValueError``."""
        self._next = self._latest = position_in(state, self._epochs.digest, self._options())

    def _pictures(self, start: Position) -> Iterator[Picture]:
        if self._frames:
            return islice(self._records.pictures(start.epoch), start.done, None)
        return self._records.pictures(start.epoch, self._share(), start.done, one_each=True)

    def _pass(self, position: Position) -> Batches:
        pipeline, pictures = self._pipeline, self._pictures(position)
        threads = self._idle.pop() if self._idle else None
        if threads is None or not threads.are_ours:
            threads = Threads(pipeline.workers)
        with closing(pipeline.batches(self._records, pictures, position.epoch, threads)) as batches:
            del pictures  # or a traceback would keep their buffer
            for images, targets in batches:
                position.done += 1 if pipeline.batch_size is None else len(images)
                self._latest = position  # also after set_epoch, or a look at another pass
                yield images, targets
        self._idle.append(threads)
        if self._latest is position:
            self._latest = self._next

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        self._latest, self._next = copy(self._next), Position(self._next.epoch + 1)
        return self._pass(self._latest)
