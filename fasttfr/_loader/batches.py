"""read_images: decoded batches as a generator."""

from __future__ import annotations

import itertools
from collections.abc import Generator
from contextlib import closing
from typing import Any, Literal

from numpy.typing import DTypeLike, NDArray

from .._catalog.find import Source, SplitChoice, find_one
from .._options import checked_int
from .._records.epochs import Epochs
from .._storage.location import StorageOptions
from .pipeline import Pipeline, Threads
from .records import ImageRecords
from .targets import Targets
from .view import View

Batches = Generator[tuple[NDArray[Any], Any], None, None]


def read_images(
    source: Source,
    *,
    size: int | tuple[int, int] | None = None,
    batch_size: int | None = None,
    shuffle: bool | int = False,
    seed: int = 0,
    epochs: int | None = 1,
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
) -> Batches:
    """Yield ``(images, labels)`` as NumPy arrays, decoded ahead on threads.

    Labels are ``None`` if the records have none, and multi-hot rows of float32 if
    :func:`write_images` gave each several. Pictures come as TensorFlow decodes them, without
    EXIF rotation. Leaving the loop, or ``close()`` on an iterator that you keep, stops the threads.
    A record with a list of frames gives each of them in turn. To train, see
    :class:`ImageLoader`.

    Args:
        source: A file, glob, list, dataset folder or URL, written by any tool.
        size: Stretch each picture to ``(height, width)``, or to a square.
        batch_size: Stack this many; without it, one picture and one label come at a time.
        shuffle: As for :class:`Stream`. Each epoch has its own order.
        seed: Fixes those orders.
        epochs: The number of passes, or ``None`` for no end.
        drop_remainder: Leave out each epoch's last, smaller batch.
        dtype: ``"uint8"``, ``"uint16"`` or a float type. Only the first has no room for all the
            levels of a 16-bit picture.
        value_range: What black and white become in a float type.
        channels: 1, 3 or 4, or ``None`` for each picture's own.
        split: Which split of a folder that has several, or a list of them.
        workers: Threads; by default the usable CPUs.
        image_key: The feature with the picture, where it is not clear.
        label_key: The feature with the label, where it is not clear.
        shape: ``(height, width, channels)`` of raw pixels that carry none, or
            ``(channels, height, width)`` if they are stored plane by plane.
        storage_options: Passed to fsspec for a URL.

    Example::

        for images, labels in fasttfr.read_images("out", size=224, batch_size=64, shuffle=True):
            print(images.shape, labels.shape)
    """
    view = View(size=size, channels=channels, dtype=dtype, value_range=value_range)
    pipeline = Pipeline(view, batch_size, drop_remainder, workers)
    passes = itertools.count() if epochs is None else range(checked_int("epochs", epochs))
    order = Epochs(find_one(source, split, storage_options), shuffle, seed)
    records = ImageRecords(order, image_key, label_key, shape)
    targets = Targets.named("label", records, view)

    def all_epochs() -> Batches:
        threads = Threads(pipeline.workers)
        for epoch in passes:
            empty, pictures = True, records.pictures(epoch, wanted=targets.keys)
            with closing(pipeline.steps(pictures, targets, order.seed, epoch, threads)) as steps:
                del pictures  # A traceback would otherwise keep the shuffle buffer.
                for step in steps:
                    empty = False
                    yield step.images, step.targets
            if empty:
                break
        threads.stop()

    return all_epochs()
