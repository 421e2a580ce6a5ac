"""Decoded batches for training."""

from __future__ import annotations

import itertools
import math
from collections.abc import Generator
from contextlib import closing
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..._errors import FeatureError, ImageError
from ..._messages import Message
from ..._options import checked_int, choice, flag, height_and_width
from ..._pixels.decode import DecodeOptions
from ..._shards.catalog.find import Source, SplitChoice
from ..._storage.location import StorageOptions
from ..._threads import map_ahead, worker_count
from ..keys import LABEL
from .records import ImageRecord, ImageRecords, chunks

Decoded = tuple[NDArray[Any], Any, ImageRecord]  # the pixels, the label and where they come from
Batches = Generator[tuple[NDArray[Any], Any], None, None]

_CHUNK = 4  # pictures a task: enough to hide its overhead, few enough to stop at once


def _scaling(dtype: DTypeLike, value_range: Any) -> NDArray[Any] | None:
    """What each of the 256 levels becomes."""
    kind = np.dtype(dtype)
    if kind != np.uint8 and kind.kind != "f":
        raise ValueError(f"dtype must be uint8 or a float type, got {kind}")
    try:
        low, high = map(float, value_range)
    except (TypeError, ValueError):
        low = high = math.nan
    if not low < high or not math.isfinite(high - low):
        raise ValueError(f"value_range must be (low, high), such as (-1, 1); got {value_range!r}")
    if kind == np.uint8:
        if (low, high) not in ((0, 1), (0, 255)):
            raise ValueError("value_range applies to floats; pass dtype='float32' too")
        return None
    return np.linspace(low, high, 256).astype(kind)


def _stacked(batch: list[Decoded]) -> tuple[NDArray[Any], NDArray[Any] | None]:
    images, labels, items = zip(*batch, strict=True)
    for image, label, item in batch:
        if image.shape != images[0].shape:
            what, advice = "sizes", "size=(height, width)"
            if image.shape[:2] == images[0].shape[:2]:
                what, advice = "channels", "channels=3"
            raise ImageError(
                Message(
                    "mixed_pictures",
                    "pictures of mixed {what} cannot share a batch: {first} has shape "
                    "{first_shape} and {other} has {other_shape}; pass {advice}",
                    what=what,
                    first=items[0].place(),
                    first_shape=images[0].shape,
                    other=item.place(),
                    other_shape=image.shape,
                    advice=advice,
                )
            )
        if getattr(label, "shape", None) != getattr(labels[0], "shape", None):
            raise FeatureError(
                Message(
                    "mixed_labels",
                    "{first} and {other} have labels of different lengths or kinds, which cannot "
                    "share a batch; leave batch_size out",
                    first=items[0].place(),
                    other=item.place(),
                )
            )
    if labels[0] is None:
        return np.stack(images), None
    return np.stack(images), np.array(labels, object if isinstance(labels[0], bytes) else None)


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
    A record with a list of frames gives each of them in turn.

    Args:
        source: A file, glob, list, dataset folder or URL, written by any tool.
        size: Stretch each picture to ``(height, width)``, or to a square.
        batch_size: Stack this many; without it, one picture and one label come at a time.
        shuffle: As for :class:`Stream`. Each epoch has its own order.
        seed: Fixes those orders.
        epochs: The number of passes, or ``None`` for no end.
        drop_remainder: Leave out each epoch's last, smaller batch.
        dtype: ``"uint8"`` or a float type.
        value_range: What 0 and 255 become in a float type.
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
    decoding = DecodeOptions(
        choice("channels", channels, (None, 1, 3, 4)),
        None if size is None else height_and_width("size", size),
    )
    levels, threads = _scaling(dtype, value_range), worker_count(workers)
    passes = itertools.count() if epochs is None else range(checked_int("epochs", epochs))
    per_batch = 1 if batch_size is None else checked_int("batch_size", batch_size)
    dropping = flag("drop_remainder", drop_remainder)
    pictures = ImageRecords(
        source,
        split=split,
        image_key=image_key,
        label_key=label_key,
        shape=shape,
        storage_options=storage_options,
        shuffle=shuffle,
        seed=seed,
    )

    def decode_one(item: ImageRecord) -> Decoded:
        pixels, label = item.decoded(decoding)[0], item.fields.label(item.row)
        if LABEL in item.fields.keys and (label is None or pictures.unlabelled):
            raise FeatureError(
                Message(
                    "unlabelled_record",
                    "{place} has no label under {key!r}; keep records without labels in files of "
                    "their own, and read those by themselves",
                    place=pictures.unlabelled or item.place(),
                    key=item.fields.keys[LABEL],
                )
            )
        if levels is not None:
            pixels = levels.take(pixels)
        elif batch_size is None:
            pixels = np.require(pixels, requirements=["C", "W"])
        return pixels, label, item

    def decode_chunk(items: list[ImageRecord]) -> tuple[list[Decoded], Exception | None]:
        done: list[Decoded] = []
        try:
            done.extend(map(decode_one, items))
        except (ImageError, FeatureError) as error:
            return done, error
        return done, None

    def one_epoch(epoch: int) -> Batches:
        ahead = 2 * per_batch // _CHUNK + 2 * threads
        batch: list[Decoded] = []
        with closing(
            map_ahead(decode_chunk, chunks(pictures.items(epoch), _CHUNK), threads, ahead)
        ) as results:
            for done, error in results:
                for each in done:
                    batch.append(each)
                    if len(batch) == per_batch:
                        yield each[:2] if batch_size is None else _stacked(batch)
                        batch = []
                if error is not None:
                    raise error
        if batch and not dropping:
            yield _stacked(batch)

    def all_epochs() -> Batches:
        for epoch in passes:
            empty = True
            with closing(one_epoch(epoch)) as batches:
                for batch in batches:
                    empty = False
                    yield batch
            if empty:
                return

    return all_epochs()
