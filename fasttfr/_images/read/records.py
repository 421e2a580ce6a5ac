"""The pictures in some records, for all that read them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from ..._errors import DatasetError, ImageError
from ..._messages import Message, located, message_of, printable
from ..._native import Decoder
from ..._pixels.decode import DecodeOptions, decode, out_of_memory
from ..._pixels.formats import Pixels, as_image, eight_bit_pixels
from ..._pixels.transform import Transform
from ..._records.record import Record
from ..._records.stream import Stream
from ..._shards.catalog.find import Source, SplitChoice
from ..._skips import TOO_MANY_PIXELS, UnusableImage
from ..._storage.location import StorageOptions
from ..keys import ENCODED, LABEL, TEXT
from .fields import ImageFields, Row
from .frames import RecordFeatures, is_filled
from .objects import RecordObjects
from .recognise import checked_shape, label_fields, recognise, unclear_label, warn_of_other_frames

T = TypeVar("T")


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """If `items` fails, the items before the failure come first."""
    chunk: list[T] = []
    try:
        for item in items:
            chunk.append(item)
            if len(chunk) == size:
                yield chunk
                chunk = []
    except Exception:
        if chunk:
            yield chunk
        raise
    if chunk:
        yield chunk


class ImageRecord(NamedTuple):
    """The features of one record or of one of its frames, and how to see a picture in them."""

    row: Row
    fields: ImageFields
    path: str
    number: int
    frame: int | None = None

    def _title(self) -> str:
        name = self.fields.file_name(self.row)
        frame = "" if self.frame is None else f", frame {self.frame}"
        return f"record {self.number}" + (f" ({name})" if name else "") + frame

    def place(self) -> str:
        return printable(f"{self.path}: {self._title()}")

    def fault(self, problem: UnusableImage) -> Message:
        # Only write_images has the max_pixels that the advice names.
        return located(self._title(), problem.skip.message(problem.skip.code != TOO_MANY_PIXELS))

    def error(self, problem: UnusableImage) -> ImageError:
        return ImageError(
            Message(
                problem.skip.code,
                "{path!p}: {problem!p}. `fasttfr verify --images` lists all such records",
                path=self.path,
                problem=self.fault(problem),
            )
        )

    def picture(self) -> bytes | Pixels:
        try:
            return self.fields.picture(self.row)
        except UnusableImage as problem:
            raise self.error(problem) from None

    @property
    def objects(self) -> RecordObjects:
        return RecordObjects(self.row, self.fields)

    def decoded(self, decoding: DecodeOptions) -> tuple[Pixels, Transform]:
        try:
            return _decoded(self.picture(), decoding)
        except UnusableImage as problem:
            raise self.error(problem) from None
        except MemoryError:
            raise out_of_memory(self.place()) from None


def pictures_in(features: RecordFeatures, fields: ImageFields, record: Record) -> list[ImageRecord]:
    """At least one, so that a record without a picture is an error for whoever asks for it."""
    frames = features.frames(fields.keys[ENCODED], fields.frame_keys)
    return [ImageRecord(row, fields, record.path, record.number, frame) for row, frame in frames]


def _decoded(picture: bytes | Pixels, decoding: DecodeOptions) -> tuple[Pixels, Transform]:
    if isinstance(picture, bytes):
        decoded = decode(picture, decoding)
        return decoded.pixels, decoded.transform
    if decoding.channels is not None and decoding.channels != picture.shape[2]:
        picture = eight_bit_pixels(as_image(picture), decoding.channels)
    height, width, channels = picture.shape
    transform = decoding.checked_transform((height, width), 1, channels)
    return transform.pixels(picture), transform


class ImageRecords:
    """The keys are recognised in the first record that comes, and a label's in any later one."""

    def __init__(
        self,
        source: Source,
        *,
        split: SplitChoice,
        image_key: str | None,
        label_key: str | None,
        shape: Any,
        storage_options: StorageOptions,
        shuffle: bool | int = False,
        seed: int = 0,
    ) -> None:
        self._choices = (image_key, label_key, checked_shape(shape))
        self._stream = Stream(
            source, split=split, shuffle=shuffle, seed=seed, storage_options=storage_options
        )
        self._fields: ImageFields | None = None
        self._decoder = Decoder()
        self._unlabelled_keys: set[str] = set()
        self._known_keys: set[str] = set()
        self.unlabelled: str | None = None  # the first record's place, if it had no label

    def first_path(self) -> str:
        return next((shard.path for shard in self._stream._catalog.shards), "the source")

    def _recognised(self, features: RecordFeatures, record: Record) -> ImageFields:
        try:
            fields = recognise(features, self._stream._catalog.manifest, *self._choices)
            if fields.rival_labels:
                raise DatasetError(unclear_label(fields))
        except DatasetError as error:
            raise DatasetError(located(record.place(), message_of(error))) from None
        return fields

    def _with_late_label(self, fields: ImageFields, row: Row) -> ImageFields:
        filled = {key for key, values in row.items() if is_filled(values)}
        if filled <= self._unlabelled_keys:
            return fields
        self._unlabelled_keys |= filled
        keys = label_fields(row, self._stream._catalog.manifest).keys
        return replace(fields, keys=fields.keys | {r: keys[r] for r in (LABEL, TEXT) if r in keys})

    def _look_for_other_frames(self, features: RecordFeatures, fields: ImageFields) -> None:
        """Once for each key, unless the user has chosen one."""
        known = self._known_keys
        if self._choices[0] is not None or (
            known.issuperset(features.context) and known.issuperset(features.lists)
        ):
            return
        lists = {key: steps for key, steps in features.lists.items() if key not in known}
        context = {
            key: values
            for key, values in features.context.items()
            if key not in known or key in fields.keys.values()
        }
        new = RecordFeatures(context, lists)
        warn_of_other_frames(new, fields)
        known.update(key for key, values in new.sample().items() if is_filled(values))

    def items(self, epoch: int = 0) -> Iterator[ImageRecord]:
        """One for each picture, so several for a record with a list of frames."""
        for record in self._stream._records(epoch):
            features = RecordFeatures.of(self._decoder, record.payload, record.place)
            if self._fields is None:
                self._fields = self._recognised(features, record)
            if LABEL not in self._fields.keys:
                self.unlabelled = self.unlabelled or printable(record.place())
                self._fields = self._with_late_label(self._fields, features.context)
            self._look_for_other_frames(features, self._fields)
            yield from pictures_in(features, self._fields, record)
