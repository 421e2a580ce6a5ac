"""A tf.data.Dataset of any source: of parsed records, or of decoded pictures."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain, count, islice, repeat
from typing import Any, cast

import numpy as np

try:
    import tensorflow as tf
except ImportError as error:
    raise ImportError("fasttfr.tensorflow needs TensorFlow: pip install tensorflow") from error

from ._catalog.find import Source, SplitChoice, find_one
from ._catalog.shards import Catalog, Shard
from ._errors import DatasetError
from ._loader.loader import ImageLoader
from ._loader.records import chunks
from ._loader.targets import StoredFeature
from ._messages import arg
from ._options import checked_int, seed_of
from ._ragged import Ragged
from ._records.epochs import Epochs, Share, checked_shuffle
from ._records.inference import inferred_specs, starts_with_lists, stored_schemas
from ._records.info import count_split, describe
from ._records.lanes import AT_ONCE
from ._records.merging import merged_specs
from ._records.order import BUFFER_BYTES, BUFFER_RECORDS
from ._records.renumbering import join_classes
from ._records.scan import check_unchanged, compression_in
from ._records.tf_specs import as_tensorflow_spec
from ._specs import RawFeature, VarLenFeature
from ._storage.location import Location, is_path, is_url, path_text

__all__ = ["dataset", "images"]

_HANDED_OVER = 32  # records at a time


def _check_schemes(source: Source) -> None:
    schemes = {"file", *tf.io.gfile.get_registered_schemes()}
    given: Any = source if isinstance(source, list | tuple) else [source]
    for each in given:
        text = path_text(each) if is_path(each) else ""
        if is_url(text) and (scheme := text.partition("://")[0]) not in schemes:
            raise DatasetError(
                f"TensorFlow cannot open {scheme}:// URLs; copy the files, or read them with "
                "fasttfr.tensorflow.images or fasttfr.Stream"
            )


def _buffer_size(catalog: Catalog, records: int) -> int:
    fitting = BUFFER_BYTES * records // max(sum(shard.size() for shard in catalog.shards), 1)
    return max(1, min(BUFFER_RECORDS, fitting))


def _unchanged(shards: list[Shard], number: Any) -> Any:
    """Returns a dataset of no records, which fails if the shard has been replaced."""

    def check(number: Any) -> Any:
        shard = shards[number]
        check_unchanged(shard, shard.following(lambda file: file.version()))
        return np.int64(0)

    none = tf.numpy_function(check, [number], tf.int64, stateful=False)
    return tf.data.Dataset.from_tensors(b"").take(tf.reshape(none, []))


def _payloads(catalog: Catalog, records: int, shuffle: bool | int, seed: int) -> Any:
    """Returns a dataset of the serialized records, which TensorFlow's own reader reads."""
    files = cast(list[Location], [shard.source for shard in catalog.shards])
    paths = tf.constant([file.absolute for file in files], tf.string)
    kinds = tf.constant([(compression_in(file) or "").upper() for file in files], tf.string)
    shards = tf.data.Dataset.from_tensor_slices((paths, kinds, tf.range(len(files))))

    def read(path: Any, kind: Any, number: Any) -> Any:
        payloads = tf.data.TFRecordDataset(path, kind)
        if len(files) == 1:
            return payloads
        # TensorFlow opens the file some time after the first check, so a second one follows.
        check = _unchanged(catalog.shards, number)
        return check.concatenate(payloads).concatenate(check)

    if not shuffle or not records:  # the next shards are still opened and read ahead
        return shards.interleave(read, 1, num_parallel_calls=1, deterministic=True)
    shuffle = _buffer_size(catalog, records) if shuffle is True else shuffle
    seed %= 2**31 - 1
    at_once = min(len(files), AT_ONCE)
    return (
        shards.shuffle(len(files), seed)
        .interleave(read, at_once, num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)
        .shuffle(shuffle, seed + 1)
    )


def _own_payloads(epochs: Epochs) -> Any:
    """Returns a dataset of the serialized records, which fasttfr reads.

    TensorFlow's reader has no random access, and knows neither joint classes nor partitions.
    """
    passes = count()

    def payloads() -> Iterator[Any]:
        for records in chunks(epochs.records(next(passes), Share()), _HANDED_OVER):
            yield tf.constant([record.payload for record in records])

    signature = tf.TensorSpec([None], tf.string)
    return tf.data.Dataset.from_generator(payloads, output_signature=signature).unbatch()


def dataset(
    source: Source, *, split: SplitChoice = None, shuffle: bool | int = False, seed: int = 0
) -> Any:
    """Return a ``tf.data.Dataset`` of dicts of dense tensors, with known cardinality.

    The schema is the manifest's, or is found by reading the files once. Features of varying
    length are 1-D tensors, ready for ``padded_batch`` or ``ragged_batch``. TensorFlow opens
    the files itself, with its own support for URLs. ``shuffle`` is as for :class:`fasttfr.Stream`,
    whose reader takes over where TensorFlow's could not mix the whole source.

    Example::

        for row in fasttfr.tensorflow.dataset("out").take(2):
            print(row["image/class/label"])
    """
    shuffle, seed = checked_shuffle(shuffle), seed_of(seed)
    _check_schemes(source)
    catalog = find_one(source, split, None)
    if not all(isinstance(shard.source, Location) for shard in catalog.shards):
        raise TypeError("TensorFlow needs a path or URL, not a file object")
    join_classes(catalog)
    schema = merged_specs(stored_schemas(catalog) or {})
    if schema and not starts_with_lists(catalog):
        records = count_split(catalog)
    else:
        found = describe({"": catalog})
        schema, records = inferred_specs(found.features, found.records), found.records
        if found.other_records or found.feature_lists or (records and not schema):
            raise DatasetError(
                f"{source!s} does not hold plain Examples; parse it with tf.data.TFRecordDataset"
            )
    if not schema:
        return tf.data.Dataset.range(0)  # TensorFlow has no dataset of empty dicts
    specs = {}
    for key, spec in schema.items():
        spec = as_tensorflow_spec(spec)
        specs[key] = getattr(tf.io, type(spec).__name__)(
            **spec._arguments() | {"dtype": tf.as_dtype(spec.dtype)}
        )

    def parse(record: Any) -> dict[str, Any]:
        row = dict(tf.io.parse_single_example(record, specs))
        for key, spec in schema.items():
            if isinstance(spec, VarLenFeature):
                row[key] = row[key].values
            elif isinstance(spec, RawFeature) and spec.dtype.kind in "biufc":
                # decode_raw lacks the wider unsigned types.
                signed = tf.as_dtype(spec.dtype.name.replace("uint", "int"))
                values = tf.io.decode_raw(row[key], signed, spec.dtype.isnative)
                if spec.dtype.kind == "u":
                    values = tf.bitcast(values, spec.dtype.name)
                row[key] = tf.reshape(values, spec.shape)
        return row

    epochs = Epochs(catalog, shuffle, seed)
    is_mixed = records <= _buffer_size(catalog, records) or epochs.is_read_in_turn
    if is_mixed and not any(shard.is_amended for shard in catalog.shards):
        payloads = _payloads(catalog, records, shuffle, seed)
    else:
        payloads = _own_payloads(epochs)
    rows = payloads.map(parse, num_parallel_calls=tf.data.AUTOTUNE)
    return rows.apply(tf.data.experimental.assert_cardinality(records))


def _tensors(target: Any) -> Any:
    if isinstance(target, dict):
        return {key: _tensors(value) for key, value in target.items() if value is not None}
    if isinstance(target, Ragged):
        return tf.RaggedTensor.from_row_splits(target.values, target.row_splits, validate=False)
    return target


def _element(images: Any, targets: Any) -> Any:
    return images if targets is None else (images, _tensors(targets))


def _signature(first: Any, loader: ImageLoader, options: dict[str, Any]) -> Any:
    """Returns the specs of the loader's batches, from its `first` one.

    Without a size the sides are unknown, and so is the batch's length if the last may be short.
    """
    batch = []
    if (batch_size := options.get("batch_size")) is not None:
        batch = [batch_size if options.get("drop_remainder") else None]
    sized = [options.get("size") is not None] * 2
    coloured = [options.get("channels", 3) is not None]
    of_images = coloured + sized if options.get("channels_first") else sized + coloured
    # Which axes of one picture's value are fixed, where not all are.
    fixed = {"mask": sized, "objects": [False], "keypoints": [False, False]}
    fixed |= {extra.name: of_images for extra in loader._targets.extras}
    items = loader._targets.items.items()
    fixed |= {
        name: [False] for name, item in items if isinstance(item, StoredFeature) and item.is_ragged
    }

    def spec(value: Any, known: list[bool]) -> Any:
        if isinstance(value, dict):
            return {k: spec(v, fixed[k] if k == "keypoints" else known) for k, v in value.items()}
        is_ragged = isinstance(value, tf.RaggedTensor)
        tensor = value if is_ragged else tf.constant(value)
        sides = zip(tensor.shape[len(batch) :], chain(known, repeat(True)), strict=False)
        shape = [*batch, *(side if is_fixed else None for side, is_fixed in sides)]
        if is_ragged:
            return tf.RaggedTensorSpec(shape, tensor.dtype, 1)
        return tf.TensorSpec(shape, tensor.dtype)

    if not isinstance(first, tuple):
        return spec(first, of_images)
    if isinstance(target := options.get("target", "label"), str):
        return spec(first[0], of_images), spec(first[1], fixed.get(target, []))
    of_targets = {name: spec(value, fixed.get(name, [])) for name, value in first[1].items()}
    return spec(first[0], of_images), of_targets


def images(source: Source, *, initial_epoch: int = 0, **options: Any) -> Any:
    """Return the batches of a :class:`fasttfr.ImageLoader` with these options as a dataset.

    It has a known cardinality, and each pass is the next epoch from ``initial_epoch`` on, so
    ``model.fit`` takes it as it is. Without labels it gives the images alone. Objects are ragged
    tensors. With a ``world_size``, ``tf.distribute`` does not share it out again.
    ``tf.train.Checkpoint`` cannot save its iterator; save the state of its attribute ``loader``.
    After one from the middle of an epoch, each pass runs on as far into the next epoch.

    Example::

        batches = fasttfr.tensorflow.images("out", size=64, batch_size=8, shuffle=True, flip=True)
        for images, labels in batches:
            print(images.shape, labels)
    """
    initial_epoch = checked_int("initial_epoch", initial_epoch, 0)
    loader = ImageLoader(source, **options)
    if (first := next(iter(loader), None)) is None:
        raise DatasetError(f"{source!s} gives no batch; check it, or lower {arg('batch_size')}")
    loader.set_epoch(initial_epoch)

    def elements() -> Iterator[Any]:
        # The cardinality is fixed, so a pass from the middle of an epoch runs on into the next.
        is_shifted = loader._next.done > 0
        for batch in islice(chain.from_iterable(repeat(loader)), len(loader)):
            yield _element(*batch)
        if is_shifted:
            loader.load_state_dict(loader.state_dict())

    signature = _signature(_element(*first), loader, options)
    batches = tf.data.Dataset.from_generator(elements, output_signature=signature)
    settings = tf.data.Options()
    # The loader reads ahead by itself, and its state must not be ahead of the model.
    settings.experimental_optimization.inject_prefetch = False
    if options.get("world_size", 1) > 1:
        settings.experimental_distribute.auto_shard_policy = (
            tf.data.experimental.AutoShardPolicy.OFF
        )
    counted = batches.apply(tf.data.experimental.assert_cardinality(len(loader)))
    counted = counted.with_options(settings)
    counted.loader = loader
    return counted
