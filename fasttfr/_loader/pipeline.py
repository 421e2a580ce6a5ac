"""Makes one pass's batches: one thread reads and shuffles, and the others decode."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._errors import FeatureError, ImageError
from .._native import BatchFiller
from .._options import checked_int, choice, flag, warn
from .._pixels.decode import out_of_memory
from .._records.image_keys import CORNERS, LABEL
from .._skips import UnusableImage
from .._system import result_of
from .._threads import worker_count
from .records import ImageRecords, Picture
from .targets import MOVED_TARGETS, stacked_targets
from .view import View

Batches = Generator[tuple[NDArray[Any], Any], None, None]

_LONGEST_RUN = 16  # pictures a task
_UNBATCHED_RUN = 4
_BATCHES_AHEAD = 2


class Threads:
    """One pass uses them at a time. Those of a parent process are never waited for."""

    def __init__(self, workers: int) -> None:
        self.reader = ThreadPoolExecutor(1, "fasttfr-reader")
        self.decoders = ThreadPoolExecutor(workers, "fasttfr")
        self._process = os.getpid()

    @property
    def are_ours(self) -> bool:
        return self._process == os.getpid()

    def stop(self, wait: bool = True) -> None:
        # The garbage collector may call this on one of them.
        wait = wait and not threading.current_thread().name.startswith("fasttfr")
        if self.are_ours:
            self.reader.shutdown(wait)
            self.decoders.shutdown(wait, cancel_futures=True)


@dataclass
class _Batch:
    """`images` is one array if all have one shape. `failure` is what ended the reading."""

    pictures: list[Picture] = field(default_factory=list)
    images: Any = None
    targets: list[Any] = field(default_factory=list)
    runs: list[Future[tuple[int, Exception] | None]] = field(default_factory=list)
    failure: Exception | None = None


class Pipeline:
    def __init__(
        self,
        view: View,
        batch_size: int | None,
        drop_remainder: bool,
        workers: int | None,
        target: str = "label",
    ) -> None:
        self.view, self.workers = view, worker_count(workers)
        self.batch_size = None if batch_size is None else checked_int("batch_size", batch_size)
        self.drops = flag("drop_remainder", drop_remainder) and batch_size is not None
        self.target = choice("target", target, ("label", *MOVED_TARGETS))

    def batches(
        self, records: ImageRecords, pictures: Iterator[Picture], epoch: int, threads: Threads
    ) -> Batches:
        """Unless it is read to its end, it stops the threads."""
        work = _Pass(self, records, pictures, self.view.filler(records.epochs.seed, epoch), threads)
        del pictures
        try:
            yield from work.batches()
        except BaseException as error:
            work.stop(wait=isinstance(error, Exception | GeneratorExit))
            raise


class _Pass:
    def __init__(
        self,
        pipeline: Pipeline,
        records: ImageRecords,
        pictures: Iterator[Picture],
        filler: BatchFiller,
        threads: Threads,
    ) -> None:
        self._pipeline, self._view, self._records = pipeline, pipeline.view, records
        self._pictures, self._filler, self._threads = pictures, filler, threads
        self._size = pipeline.batch_size or _UNBATCHED_RUN * pipeline.workers
        self._run = min(-(-self._size // pipeline.workers), _LONGEST_RUN)
        self._ahead: deque[Future[_Batch]] = deque()
        self._stopped = False

    def _read(self) -> _Batch:
        batch, view = _Batch(), self._view
        try:
            for picture in () if self._stopped else self._pictures:
                batch.pictures.append(picture)
                if len(batch.pictures) == self._size or self._stopped:
                    break
        except Exception as error:
            batch.failure = error
        count = len(batch.pictures)
        if self._stopped or (self._pipeline.drops and count < self._size and not batch.failure):
            return _Batch()
        batch.images, batch.targets = [None] * count, [None] * count
        if view.size and view.channels:
            shape = self._filler.shape_of(*view.size, view.channels)
            try:
                batch.images = np.empty((count, *shape), self._filler.dtype)
            except MemoryError:
                raise out_of_memory(batch.pictures[0].parsed().place()) from None
        for start in range(0, count, self._run):
            places = range(start, min(start + self._run, count))
            batch.runs.append(self._threads.decoders.submit(self._fill, batch, places))
        return batch

    def _label(self, picture: Picture) -> Any:
        fields, unlabelled = picture.fields, self._records.unlabelled
        label = picture.label()
        if LABEL in fields.keys and (label is None or unlabelled):
            place = unlabelled or picture.parsed().place()
            raise FeatureError(
                f"{place} has no label under {fields.keys[LABEL]!r}; keep records without labels "
                "in files of their own, and read those by themselves"
            )
        return label

    def _decode(self, batch: _Batch, place: int) -> None:
        picture, filler = batch.pictures[place], self._filler
        item = picture.parsed()
        pixels, transform = item.decoded(self._view.decoding(filler, picture.record.key))
        if isinstance(batch.images, list):
            batch.images[place] = np.empty(filler.shape_of(*pixels.shape), filler.dtype)
        filler.put(pixels, batch.images[place])
        if moved := MOVED_TARGETS.get(self._pipeline.target):
            try:
                batch.targets[place] = moved(item.objects, transform)
            except UnusableImage as problem:
                raise item.error(problem) from None

    def _fill(self, batch: _Batch, places: range) -> tuple[int, Exception] | None:
        """Gives the first bad picture's place and error."""
        has_labels, loaded = self._pipeline.target == "label", places.start
        plain = [each.plain for each in batch.pictures[places.start : places.stop]]
        is_native = has_labels and not isinstance(batch.images, list)
        for place in places:
            try:
                if place >= loaded:
                    rest = plain[place - places.start :], batch.images[place : places.stop]
                    loaded = place + (self._filler.load(*rest) if is_native else 0)
                if self._stopped:
                    break
                if place == loaded:
                    self._decode(batch, place)
                if has_labels:
                    batch.targets[place] = self._label(batch.pictures[place])
            except (ImageError, FeatureError) as error:
                error.__context__ = None  # its traceback would keep the batch
                return place, error.with_traceback(None)
        return None

    def _stacked(self, batch: _Batch) -> tuple[NDArray[Any], Any]:
        def place(number: int) -> str:
            return batch.pictures[number].parsed().place()

        images = batch.images
        for number, image in enumerate(images) if isinstance(images, list) else ():
            if image.shape != images[0].shape:
                what, advice = "sizes", "size=(height, width)"
                if self._view.size or image.shape[:2] == images[0].shape[:2]:
                    what, advice = "channels", "channels=3"
                raise ImageError(
                    f"pictures of mixed {what} cannot share a batch: {place(0)} has shape "
                    f"{images[0].shape} and {place(number)} has {image.shape}; pass {advice}"
                )
        return np.asarray(images), stacked_targets(batch.targets, place)

    def batches(self) -> Batches:
        depth = _BATCHES_AHEAD + self._pipeline.workers // self._size
        has_boxes: set[bool] = set()
        while True:
            if not self._threads.are_ours:
                raise RuntimeError("this pass began before the process forked; begin another")
            while len(self._ahead) <= depth:
                self._ahead.append(self._threads.reader.submit(self._read))
            batch = result_of(self._ahead.popleft())
            count = len(batch.pictures)
            faults = filter(None, map(result_of, batch.runs))
            good, failure = next(faults, (count, batch.failure))
            if self._pipeline.batch_size is None:
                yield from zip(map(np.array, batch.images[:good]), batch.targets, strict=False)
            elif count and failure is None:
                yield self._stacked(batch)
            if failure is not None:
                del batch, faults
                raise failure
            if self._pipeline.target == "objects":
                has_boxes.update(bool(len(each["labels"])) for each in batch.targets)
            if count < self._size:
                break
        if has_boxes == {False}:
            warn(
                f"no picture of this pass has a box under {CORNERS[0]!r}, so all targets are empty"
            )

    def stop(self, wait: bool) -> None:
        """An exception's traceback may keep this object, so it lets go of the buffers."""
        self._stopped = True
        self._filler.stop()
        self._threads.stop(wait)
        self._ahead.clear()
        self._pictures = iter(())
