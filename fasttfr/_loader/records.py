"""Finds the pictures in a source's records, for the loader, sheets, extracting and audits."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from .._catalog.shards import Shard
from .._errors import DatasetError, FeatureError, ImageError
from .._messages import arg, printable
from .._native import Decoder, PictureFinder, PlainPicture, with_channels
from .._options import bad_argument
from .._pixels.decode import MAX_PIXELS, DecodeOptions, decode, out_of_memory
from .._pixels.formats import Pixels
from .._pixels.transform import Transform
from .._records.epochs import Epochs, Share
from .._records.image_keys import CHANNELS, ENCODED, FORMAT, HEIGHT, LABEL, TEXT, WIDTH
from .._records.merging import schema_for_pictures
from .._records.record import Record, records_of
from .._records.renumbering import join_classes
from .._records.scan import scanning
from .._skips import TOO_MANY_PIXELS, UnusableImage
from .fields import SHAPE, ImageFields, Row, is_channels_first, is_encoded
from .frame_lists import RecordFeatures, is_filled
from .objects import RecordObjects
from .recognise import checked_shape, label_fields, recognise, unclear_label, warn_of_other_frames

T = TypeVar("T")

_ALONE = Share()
_RECORDS_TRIED = 100
_READ_SIZE = 2 << 20  # few, large reads seldom have to wait for the GIL


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Yields lists of `size` items. If `items` fails, the items before the failure come first."""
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


def readable_records(shards: Iterable[Shard]) -> Generator[Record, None, None]:
    """Yields the records that are sound, and passes over damage to the files in silence."""
    for shard in shards:
        with suppress(DatasetError, OSError):
            yield from records_of(scanning(shard, on_lost=lambda lost: None))


def first_recognised(
    shards: Iterable[Shard], recognising: Callable[[RecordFeatures], ImageFields]
) -> tuple[RecordFeatures, ImageFields] | None:
    """Returns the first record whose keys can be recognised, or None if there is no record.

    The very first picture may be too damaged to be known as one, so some more are tried. If all
    of them fail, it raises the first one's error.
    """
    failures = []
    with closing(readable_records(shards)) as records:
        for record in islice(records, _RECORDS_TRIED):
            try:
                features = RecordFeatures.of(Decoder(), record.payload, record.place)
                return features, recognising(features)
            except FeatureError as error:
                failures.append(str(error))
            except DatasetError as error:
                failures.append(f"{record.place()}: {error}")
    if failures:
        raise DatasetError(failures[0])
    return None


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

    def fault(self, problem: UnusableImage) -> str:
        # Not every reader has the max_pixels that the advice names.
        code, facts = problem.skip
        advising = code != TOO_MANY_PIXELS or facts["limit"] != MAX_PIXELS
        return f"{self._title()}: {problem.skip.message(advising)}"

    def error(self, problem: UnusableImage) -> ImageError:
        return ImageError(
            f"{self.path}: {self.fault(problem)}. `fasttfr verify --images` lists all such records"
        )

    def picture(self) -> bytes | Pixels:
        try:
            return self.fields.picture(self.row)
        except UnusableImage as problem:
            raise self.error(problem) from None

    @property
    def objects(self) -> RecordObjects:
        return RecordObjects(self.row, self.fields)

    def decoded_or_unusable(self, decoding: DecodeOptions) -> tuple[Pixels, Transform]:
        """As `decoded`, but a bad picture raises UnusableImage, which does not name the record."""
        try:
            return _decoded_picture(self.fields.picture(self.row), decoding)
        except MemoryError:
            raise out_of_memory(self.place()) from None

    def decoded(self, decoding: DecodeOptions) -> tuple[Pixels, Transform]:
        try:
            return self.decoded_or_unusable(decoding)
        except UnusableImage as problem:
            raise self.error(problem) from None


def pictures_in(features: RecordFeatures, fields: ImageFields, record: Record) -> list[ImageRecord]:
    """Returns a record's pictures. A record without any gives one that is an error when it is
    read."""
    frames = features.frames(fields.keys[ENCODED], fields.frame_keys)
    return [ImageRecord(row, fields, record.path, record.number, frame) for row, frame in frames]


def _decoded_picture(picture: bytes | Pixels, decoding: DecodeOptions) -> tuple[Pixels, Transform]:
    if isinstance(picture, bytes):
        decoded = decode(picture, decoding)
        return decoded.pixels, decoded.transform
    if decoding.channels is not None:
        picture = with_channels(picture, decoding.channels)
    height, width, channels = picture.shape
    transform = decoding.checked_transform((height, width), 1, channels)
    return transform.pixels(picture), transform


class PendingPicture(NamedTuple):
    """A picture that is still to be decoded.

    It has either `plain`, which the core has found while parsing only the wanted features, or
    `item`, which is the whole parsed record.
    """

    record: Record
    fields: ImageFields
    plain: PlainPicture | None
    item: ImageRecord | None = None

    def row(self) -> Row:
        """Returns the record's features, of which at least the wanted ones are there."""
        return self.parsed().row if self.plain is None else self.plain.row

    def parsed(self) -> ImageRecord:
        """Returns the whole record, which it parses now if need be."""
        if self.item is not None:
            return self.item
        features = RecordFeatures.of(Decoder(), self.record.payload)
        return pictures_in(features, self.fields, self.record)[0]


def _finder_for(fields: ImageFields, wanted: Sequence[str]) -> PictureFinder:
    """Returns the core's finder for these keys.

    It leaves raw pixels to Python unless their height, width and channels are plainly given.
    """
    shape, sides = fields.shape, [fields.keys.get(role) for role in (HEIGHT, WIDTH, CHANNELS)]
    if shape is not None or SHAPE in fields.keys:
        is_plain = shape and len(shape) == 3 and not is_channels_first(shape)
        shape, sides = shape if is_plain and SHAPE not in fields.keys else None, [None] * 3
    roles = [fields.keys.get(role) for role in (ENCODED, FORMAT)]
    keys = [*wanted, *(fields.keys.get(role, role) for role in wanted)]
    return PictureFinder(roles + sides, bool(fields.raw), shape, keys)


class ImageRecords:
    """The pictures of a source, epoch by epoch.

    The keys are recognised in the first record that is read. If that has no label, later records
    are searched for one, so that a mixture of both kinds can be refused.
    """

    def __init__(
        self, epochs: Epochs, image_key: str | None, label_key: str | None, shape: Any
    ) -> None:
        for name, key in (("image_key", image_key), ("label_key", label_key)):
            if not isinstance(key, str | None):
                rule = f"one key (ImageLoader takes more as a list in {arg('target')})"
                raise TypeError(bad_argument(name, rule, key))
        join_classes(epochs.catalog, only_ids=True)  # Each target checks its own features.
        self.epochs, self.schema = epochs, schema_for_pictures(epochs.catalog.schemas)
        epochs.read_size = _READ_SIZE
        self._choices = (image_key, label_key, checked_shape(shape))
        self._fields: ImageFields | None = None
        self._unlabelled_keys: set[str] = set()
        self._known_keys: set[str] = set()
        self.unlabelled: str | None = None  # the first record's place, if it had no label

    def first_path(self) -> str:
        return next((shard.path for shard in self.epochs.catalog.shards), "the source")

    def _recognise(self, features: RecordFeatures) -> ImageFields:
        return recognise(features, self.schema, *self._choices)

    def _fields_from_others(self, unclear: RecordFeatures) -> ImageFields | None:
        """Returns the keys as other records show them, if this one's picture is merely damaged."""
        shards = (shard for shard in self.epochs.catalog.shards if shard.can_read_again())
        try:
            found = first_recognised(shards, self._recognise)
        except DatasetError:
            return None
        if found is None:
            return None
        _, fields = found
        own = unclear.sample().get(fields.keys[ENCODED])
        is_sound = isinstance(own, list) and own and is_encoded(own[0])
        return None if is_sound else fields

    def _recognised(self, features: RecordFeatures, record: Record) -> ImageFields:
        fields: ImageFields | None
        try:
            fields = self._recognise(features)
        except DatasetError as error:
            if (fields := self._fields_from_others(features)) is None:
                raise DatasetError(f"{record.place()}: {error}") from None
        if fields.rival_labels:
            raise DatasetError(f"{record.place()}: {unclear_label(fields)}")
        return fields

    def _with_late_label(self, fields: ImageFields, row: Row) -> ImageFields:
        filled = {key for key, values in row.items() if is_filled(values)}
        if filled <= self._unlabelled_keys:
            return fields
        self._unlabelled_keys |= filled
        keys = label_fields(row, self.schema).keys
        return replace(fields, keys=fields.keys | {r: keys[r] for r in (LABEL, TEXT) if r in keys})

    def _look_for_other_frames(self, features: RecordFeatures, fields: ImageFields) -> None:
        """Warns once for each key of frames that is not read, unless the user has chosen a key."""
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

    def _parse(self, decoder: Decoder, record: Record) -> tuple[RecordFeatures, ImageFields]:
        features = RecordFeatures.of(decoder, record.payload, record.place)
        if self._fields is None:
            self._fields = self._recognised(features, record)
        if LABEL not in self._fields.keys:
            self.unlabelled = self.unlabelled or printable(record.place())
            self._fields = self._with_late_label(self._fields, features.context)
        self._look_for_other_frames(features, self._fields)
        return features, self._fields

    def pictures(
        self,
        epoch: int = 0,
        share: Share = _ALONE,
        done: int = 0,
        one_each: bool = False,
        wanted: Sequence[str] = (),
    ) -> Iterator[PendingPicture]:
        """Yields the pictures of one rank's epoch, without the first `done` records.

        A record with a list of frames gives several, which `one_each` makes an error. A record is
        parsed whole only if it is unlike those before it. Of the others, only the `wanted` keys or
        roles are parsed.
        """
        decoder, fields, finder = Decoder(), None, None
        for record in self.epochs.records(epoch, share, done):
            if fields and finder and (plain := finder.find(record.payload, record.key)):
                yield PendingPicture(record, fields, plain)
                continue
            features, found = self._parse(decoder, record)
            if finder is None or found is not fields:
                fields, finder = found, _finder_for(found, wanted)
            for key, values in features.context.items():
                if is_filled(values):
                    finder.allow(key)
            items = pictures_in(features, found, record)
            if one_each and len(items) > 1:
                raise DatasetError(
                    f"{record.place()} has {len(items)} frames, but the first record has one "
                    "picture, so an epoch's length is unknown; read these files with read_images"
                )
            yield from (PendingPicture(record, found, None, item) for item in items)

    def items(self) -> Iterator[ImageRecord]:
        return map(PendingPicture.parsed, self.pictures())

    def first_items(self, records: int) -> list[ImageRecord]:
        """Returns the first picture of each of the first records, in the order of the files."""
        with closing(Epochs(self.epochs.catalog).records(0, _ALONE)) as stored:
            decoder = Decoder()
            return [
                pictures_in(*self._parse(decoder, record), record)[0]
                for record in islice(stored, records)
            ]
