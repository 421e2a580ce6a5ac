"""Makes one pass's batches: one thread reads and shuffles, and the others decode."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._errors import FeatureError, ImageError
from .._options import checked_int, flag
from .._pixels.decode import out_of_memory
from .._pixels.formats import Size
from .._skips import UnusableImage
from .._system import result_of
from .._threads import Pool, worker_count
from .records import PendingPicture
from .targets import LoadedPicture, Place, Targets
from .view import View

_LONGEST_RUN = 16  # pictures a task
_UNBATCHED_RUN = 4
_BATCHES_AHEAD = 2


class Threads:
    """The reading thread and the decoding threads, which serve one pass at a time.

    A forked process does not have its parent's threads, and never waits for them.
    """

    def __init__(self, workers: int) -> None:
        self.reader, self.decoders = Pool(1), Pool(workers)
        self._process = os.getpid()

    def __del__(self) -> None:
        self.stop(wait=False)  # Ctrl-C may come before a pass has taken the threads over.

    @property
    def are_ours(self) -> bool:
        return self._process == os.getpid()

    def stop(self, wait: bool = True) -> None:
        # The garbage collector may call this on one of the threads, which cannot wait for itself.
        wait = wait and not threading.current_thread().name.startswith("fasttfr")
        if self.are_ours:
            for pool in (self.reader, self.decoders):
                pool.close(None if wait else 0)


class Step(NamedTuple):
    """A batch, or one picture if there is no batch size. `pictures` is their number."""

    images: NDArray[Any]
    targets: Any
    pictures: int
    is_last: bool


@dataclass
class _Batch:
    """A batch that is being filled. `failure` is the error that ended the reading, if one did."""

    pictures: list[PendingPicture] = field(default_factory=list)
    # The main pictures and then each extra one: an array if all have one shape, or else a list.
    images: list[Any] = field(default_factory=list)
    targets: list[Any] = field(default_factory=list)
    runs: list[Future[tuple[int, Exception] | None]] = field(default_factory=list)
    failure: Exception | None = None


class _Layer:
    """Puts one kind of picture into the batches of a pass: the main ones, or one name's extras."""

    def __init__(self, view: View, seed: int, epoch: int) -> None:
        self.view, self.filler = view, view.filler(seed, epoch)

    def room(self, count: int) -> Any:
        """Returns an array for this many pictures, or a list if their shape is not yet known."""
        view = self.view
        if not view.canvas or not view.channels:
            return [None] * count
        shape = self.filler.shape_of(*view.canvas, view.channels)
        return np.empty((count, *shape), self.filler.dtype)

    def put(self, pixels: NDArray[Any], images: Any, place: int) -> None:
        if isinstance(images, list):
            images[place] = np.empty(self.filler.shape_of(*pixels.shape), self.filler.dtype)
        self.view.put(self.filler, pixels, images[place])

    def stacked(self, images: Any, place: Place) -> NDArray[Any]:
        if isinstance(images, np.ndarray):
            return images
        for number, image in enumerate(images):
            if image.shape != images[0].shape:
                what, advice = "sizes", "size=(height, width)"
                if self.view.size or image.shape[:2] == images[0].shape[:2]:
                    what, advice = "channels", "channels=3"
                raise ImageError(
                    f"pictures of mixed {what} cannot share a batch: {place(0)} has shape "
                    f"{images[0].shape} and {place(number)} has {image.shape}; pass {advice}"
                )
        return np.asarray(images)


class Pipeline:
    """Turns the pictures of a pass into batches, in order and a few batches ahead of the caller.

    One thread reads the records and makes room for each batch. It cuts the batch into runs, and
    each run goes to a decoding thread. That thread loads what the core can in one native call, and
    then decodes the other pictures and works out the targets in Python.

    A picture that cannot be decoded ends the pass with an error. With `on_damaged`, it becomes
    zeros instead, and that function gives the values of its targets.
    """

    def __init__(
        self,
        view: View,
        batch_size: int | None,
        drop_remainder: bool,
        workers: int | None,
        on_damaged: Callable[[PendingPicture, UnusableImage], list[Any]] | None = None,
    ) -> None:
        self.view, self.workers, self.on_damaged = view, worker_count(workers), on_damaged
        self.batch_size = None if batch_size is None else checked_int("batch_size", batch_size)
        self.drops = flag("drop_remainder", drop_remainder) and batch_size is not None

    def steps(
        self,
        pictures: Iterator[PendingPicture],
        targets: Targets,
        seed: int,
        epoch: int,
        threads: Threads,
    ) -> Generator[Step, None, None]:
        """Yields the batches of one pass. The pictures' rows must have the targets' keys.

        If the pass fails or is closed early, it stops the threads.
        """
        views = [self.view, *(extra.view for extra in targets.extras)]
        work = _Pass(self, pictures, targets, [_Layer(v, seed, epoch) for v in views], threads)
        del pictures
        try:
            yield from work.steps()
        except BaseException as error:
            work.stop(wait=isinstance(error, Exception | GeneratorExit))
            raise


class _Pass:
    """The state of one pass of a Pipeline."""

    def __init__(
        self,
        pipeline: Pipeline,
        pictures: Iterator[PendingPicture],
        targets: Targets,
        layers: list[_Layer],
        threads: Threads,
    ) -> None:
        self._pipeline, self._pictures, self._targets = pipeline, pictures, targets
        self._layers, self._threads = layers, threads
        self._size = pipeline.batch_size or _UNBATCHED_RUN * pipeline.workers
        self._run = min(-(-self._size // pipeline.workers), _LONGEST_RUN)
        self._ahead: deque[Future[_Batch]] = deque()
        self._stopped = False

    def _read(self) -> _Batch:
        """Reads the next batch's records on the reading thread, and hands them to the decoders."""
        batch = _Batch()
        if self._stopped:
            return batch
        try:
            for picture in self._pictures:
                batch.pictures.append(picture)
                if len(batch.pictures) == self._size or self._stopped:
                    break
        except Exception as error:
            batch.failure = error
        count = len(batch.pictures)
        if self._stopped or (self._pipeline.drops and count < self._size and not batch.failure):
            return _Batch()
        try:
            batch.images = [layer.room(count) for layer in self._layers]
        except MemoryError:
            raise out_of_memory(batch.pictures[0].parsed().place()) from None
        batch.targets = [None] * count
        for start in range(0, count, self._run):
            places = slice(start, min(start + self._run, count))
            batch.runs.append(self._threads.decoders.submit(partial(self._fill, batch, places)))
        return batch

    def _load(self, batch: _Batch, places: slice) -> list[list[Any]]:
        """Loads the pictures that the core can decode, in one call for each layer.

        Returns each layer's stored shapes, with None for a picture that is left to Python.
        """
        pictures, (main, *others) = batch.pictures[places], self._layers
        found = [main.filler.load([each.plain for each in pictures], batch.images[0][places])]
        for number, (extra, layer) in enumerate(zip(self._targets.extras, others, strict=True), 1):
            pairs = zip(pictures, found[0], strict=True)
            plain = [extra.plain(each, shape[:2]) if shape else None for each, shape in pairs]
            found.append(layer.filler.load(plain, batch.images[number][places]))
        return found

    def _finish(self, batch: _Batch, place: int, shapes: tuple[Any, ...]) -> list[Any]:
        """Decodes those of a record's pictures that the core has left, and returns its targets."""
        picture, main = batch.pictures[place], self._layers[0]
        stored: Size = shapes[0] and shapes[0][:2]
        if stored is None:
            decoding = main.view.decoding(main.filler, picture.record.key)
            item = picture.parsed()
            try:
                pixels, transform = item.decoded_or_unusable(decoding)
            except UnusableImage as problem:
                if self._pipeline.on_damaged is None:
                    raise item.error(problem) from None
                batch.images[0][place] = 0
                return self._pipeline.on_damaged(picture, problem)
            main.put(pixels, batch.images[0], place)
            stored = transform.stored
        shown = LoadedPicture(picture, stored, main.filler)
        for number, extra in enumerate(self._targets.extras, 1):
            layer = self._layers[number]
            if shapes[number]:
                extra.check_loaded(picture, stored, shapes[number])
            else:
                layer.put(extra.pixels(picture, stored, layer.filler), batch.images[number], place)
            image = batch.images[number][place]
            extra.align(image, shown.transform(), picture.record.key, layer.filler)
        return self._targets.of(shown)

    def _fill(self, batch: _Batch, places: slice) -> tuple[int, Exception] | None:
        """Fills one run of a batch. Returns the place and the error of its first bad picture."""
        for place, shapes in enumerate(zip(*self._load(batch, places), strict=True), places.start):
            if self._stopped:
                break
            try:
                batch.targets[place] = self._finish(batch, place, shapes)
            except (ImageError, FeatureError) as error:
                error.__context__ = None  # its traceback would keep the batch
                return place, error.with_traceback(None)
        return None

    def _stacked(self, batch: _Batch, is_last: bool) -> Step:
        def place(number: int) -> str:
            return batch.pictures[number].parsed().place()

        layers = zip(self._layers, batch.images, strict=True)
        images, *extras = (layer.stacked(each, place) for layer, each in layers)
        targets = self._targets.stacked(batch.targets, extras, place)
        return Step(images, targets, len(images), is_last)

    def _single(self, batch: _Batch, place: int, is_last: bool) -> Step:
        image, *extras = (np.array(images[place]) for images in batch.images)
        return Step(image, self._targets.joined(batch.targets[place], extras), 1, is_last)

    def _nothing_follows(self) -> bool:
        following = result_of(self._ahead[0])
        return not following.pictures and following.failure is None

    def steps(self) -> Generator[Step, None, None]:
        depth = _BATCHES_AHEAD + self._pipeline.workers // self._size
        while True:
            if not self._threads.are_ours:
                raise RuntimeError("this pass began before the process forked; begin another")
            while len(self._ahead) <= depth:
                self._ahead.append(self._threads.reader.submit(self._read))
            batch = result_of(self._ahead.popleft())
            count = len(batch.pictures)
            faults = filter(None, map(result_of, batch.runs))
            good, failure = next(faults, (count, batch.failure))
            ends = failure is None and self._nothing_follows()
            if self._pipeline.batch_size is None:
                for place in range(good):
                    yield self._single(batch, place, ends and place == good - 1)
            elif count and failure is None:
                yield self._stacked(batch, ends)
            if failure is not None:
                del batch, faults
                raise failure
            if ends:
                return self._targets.end_pass()

    def stop(self, wait: bool) -> None:
        """Ends the pass and lets go of its buffers, since a traceback may keep this object."""
        self._stopped = True
        for layer in self._layers:
            layer.filler.stop()
        self._threads.stop(wait)
        self._ahead.clear()
        self._pictures = iter(())
