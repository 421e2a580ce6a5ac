"""A loader of pictures for Keras 3, on any of its back ends."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from typing import Any

try:
    import keras
except ImportError as error:
    raise ImportError(
        "fasttfr.keras needs Keras 3 and one of its back ends: pip install keras, and set "
        "KERAS_BACKEND"
    ) from error

from ._catalog.find import Source
from ._loader import loader
from ._options import checked_int
from ._records.position import Position

__all__ = ["ImageLoader"]

_LOOKED_AT = 2  # batches that Keras may take before it trains, to learn their shapes


def _for_keras(images: Any, targets: Any) -> tuple[Any, ...]:
    if isinstance(targets, dict):
        targets = {key: value for key, value in targets.items() if value is not None}
    return (images,) if targets is None else (images, targets)


class ImageLoader(keras.utils.PyDataset):  # type: ignore[misc,unused-ignore]
    """The batches of a :class:`fasttfr.ImageLoader` with these options, as a ``PyDataset``.

    Each pass is the next epoch, from ``initial_epoch`` on. Without labels it gives the images
    alone. It gives Keras its batches in its own order, so ``shuffle`` belongs here, and that of
    ``fit`` has no effect. Outside Keras's loops, ``loader[i]`` is batch ``i`` of the coming epoch.

    Example::

        batches = fasttfr.keras.ImageLoader("out", size=64, batch_size=8, shuffle=True, flip=True)
        print(len(batches), batches.classes, batches[0][0].shape)
    """

    def __init__(
        self, source: Source, *, batch_size: int = 32, initial_epoch: int = 0, **options: Any
    ) -> None:
        super().__init__()
        self._epoch = checked_int("initial_epoch", initial_epoch, 0)
        self._batch_size = checked_int("batch_size", batch_size)
        self._loader = loader.ImageLoader(source, batch_size=batch_size, **options)
        self._lock = threading.Lock()  # tf.data asks from threads of its own
        self._is_in_epoch = False  # true between on_epoch_begin and on_epoch_end
        self._was_counted = False  # true from when Keras asks for num_batches until its pass starts
        # Keras's pass, and the indexes that it has asked for.
        self._pass: Iterator[tuple[Any, Any]] | None = None
        self._served: set[int] = set()
        # A pass for everyone else, and the index of its next batch.
        self._seeking: tuple[Iterator[tuple[Any, Any]], int] | None = None

    @property
    def classes(self) -> list[str]:
        """As those of a :class:`fasttfr.ImageLoader`."""
        return self._loader.classes

    def __len__(self) -> int:
        return len(self._loader)

    @property
    def num_batches(self) -> int:
        """The same as ``len``."""
        # Keras asks whenever it starts over, and not when `steps_per_epoch` makes it go on.
        self._was_counted = True
        return len(self)

    def _batches_from(self, index: int) -> Iterator[tuple[Any, Any]]:
        return self._loader._pass(Position(self._epoch, index * self._batch_size))

    def _next_epoch(self) -> None:
        self._epoch, self._pass, self._served, self._seeking = self._epoch + 1, None, set(), None

    def _sought(self, index: int) -> tuple[Any, Any]:
        seeking, self._seeking = self._seeking, None
        batches = seeking[0] if seeking and seeking[1] == index else self._batches_from(index)
        batch, self._seeking = next(batches), (batches, index + 1)
        return batch

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        # Keras asks for the indexes in a random order. To seek each batch would leave nothing to
        # read ahead, and in a compressed file would read all that comes before it. So:
        # - The first request within an epoch after num_batches starts Keras's pass. If the pass
        #   before it went further than a look at the shapes, that one counts as an epoch.
        # - During Keras's pass, a new index gets the pass's next batch, whichever index it is.
        # - Any other request, such as one for an index that was served, seeks that very batch.
        index = range(len(self))[index]
        with self._lock:
            if self._was_counted and self._is_in_epoch:
                if len(self._served) > _LOOKED_AT:
                    self._next_epoch()
                self._pass, self._served, self._seeking = self._batches_from(0), set(), None
                self._was_counted = False
            if self._was_counted or self._pass is None or index in self._served:
                return _for_keras(*self._sought(index))
            self._served.add(index)
            return _for_keras(*next(self._pass))

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        with self._lock:
            batches = self._batches_from(0)
            self._next_epoch()
        return (_for_keras(*batch) for batch in batches)

    def on_epoch_begin(self) -> None:
        """Keras calls this."""
        distribution = keras.distribution.distribution()
        shards = getattr(distribution, "num_data_shards", 1)
        if shards > 1 and getattr(distribution, "auto_shard_dataset", False):
            raise ValueError(
                "Keras would give every process the same batches; pass auto_shard_dataset=False "
                "to its distribution, and rank and world_size to this loader"
            )
        self._is_in_epoch = True

    def on_epoch_end(self) -> None:
        """Keras calls this. If all batches have been read, the next epoch follows."""
        with self._lock:
            self._is_in_epoch = False
            if len(self) in (len(self._served), self._seeking and self._seeking[1]):
                self._next_epoch()
