"""A tf.data.Dataset of any source: of parsed records, or of decoded pictures."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

try:
    import tensorflow as tf
except ImportError as error:
    raise ImportError("fasttfr.tensorflow needs TensorFlow: pip install tensorflow") from error

from ._catalog.contents import Catalog
from ._catalog.find import Source, SplitChoice, find_one
from ._errors import DatasetError
from ._loader.loader import ImageLoader
from ._messages import arg
from ._options import seed_of
from ._ragged import Ragged
from ._records.epochs import Epochs, Share, checked_shuffle
from ._records.inference import inferred_specs, starts_with_lists
from ._records.order import BUFFER_BYTES, BUFFER_RECORDS
from ._records.renumbering import join_classes
from ._records.scan import compression_in
from ._records.survey import count_split, describe
from ._records.tf_specs import as_tensorflow_spec
from ._specs import RawFeature, VarLenFeature
from ._storage.location import Location, is_path, is_url, path_text

__all__ = ["dataset", "images"]

_SHARDS_AT_ONCE = 16  # not the number of cores, on which no order may depend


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


def _payloads(files: list[Location], records: int, shuffle: bool | int, seed: int) -> Any:
    paths = tf.constant([file.absolute for file in files], tf.string)
    kinds = tf.constant([(compression_in(file) or "").upper() for file in files], tf.string)
    shards = tf.data.Dataset.from_tensor_slices((paths, kinds))

    def read(path: Any, kind: Any) -> Any:
        return tf.data.TFRecordDataset(path, kind)

    if not shuffle or not records:  # the next shards are still opened and read ahead
        return shards.interleave(read, 1, num_parallel_calls=1, deterministic=True)
    if shuffle is True:
        fitting = BUFFER_BYTES * records // sum(file.size() for file in files)
        shuffle = max(1, min(BUFFER_RECORDS, fitting))
    seed %= 2**31 - 1
    at_once = min(len(files), _SHARDS_AT_ONCE)
    return (
        shards.shuffle(len(files), seed)
        .interleave(read, at_once, num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)
        .shuffle(shuffle, seed + 1)
    )


def _amended_payloads(catalog: Catalog, shuffle: bool | int, seed: int) -> Any:
    """TensorFlow's own reader knows neither a joint class list nor partitions."""
    epochs, passes = Epochs(catalog, shuffle, seed), itertools.count()

    def payloads() -> Iterator[Any]:
        return (tf.constant(record.payload) for record in epochs.records(next(passes), Share()))

    return tf.data.Dataset.from_generator(payloads, output_signature=tf.TensorSpec([], tf.string))


def dataset(
    source: Source, *, split: SplitChoice = None, shuffle: bool | int = False, seed: int = 0
) -> Any:
    """Return a ``tf.data.Dataset`` of dicts of dense tensors, with known cardinality.

    The schema is the manifest's, or is found by reading the files once. Features of varying
    length are 1-D tensors, ready for ``padded_batch`` or ``ragged_batch``. TensorFlow opens
    the files itself, with its own support for URLs. ``shuffle`` reads several shards at once, in
    another order each epoch, through a buffer as :class:`fasttfr.Stream` has it.

    Example::

        for row in fasttfr.tensorflow.dataset("out").take(2):
            print(row["image/class/label"])
    """
    shuffle, seed = checked_shuffle(shuffle), seed_of(seed)
    _check_schemes(source)
    catalog = find_one(source, split, None)
    files = [shard.source for shard in catalog.shards if isinstance(shard.source, Location)]
    if len(files) < len(catalog.shards):
        raise TypeError("TensorFlow needs a path or URL, not a file object")
    join_classes(catalog)
    schema = catalog.schema.specs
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

    if any(shard.is_amended for shard in catalog.shards):
        payloads = _amended_payloads(catalog, shuffle, seed)
    else:
        payloads = _payloads(files, records, shuffle, seed)
    rows = payloads.map(parse, num_parallel_calls=tf.data.AUTOTUNE)
    return rows.apply(tf.data.experimental.assert_cardinality(records))


def _element(images: Any, targets: Any) -> Any:
    def converted(value: Any) -> Any:
        if isinstance(value, Ragged):
            return tf.RaggedTensor.from_row_splits(value.values, value.row_splits, validate=False)
        return value

    return images if targets is None else (images, tf.nest.map_structure(converted, targets))


def _signature(first: Any, options: dict[str, Any]) -> Any:
    """Without a size, sides are unknown, and so is the length of a last batch that may be short."""
    is_batched = options.get("batch_size") is not None
    batch = [options.get("batch_size") if options.get("drop_remainder") else None] * is_batched

    def spec(value: Any, known: list[bool]) -> Any:
        if isinstance(value, tf.RaggedTensor):
            return tf.RaggedTensorSpec([*batch, None, *value.shape[2:]], value.dtype, 1)
        tensor = tf.constant(value if isinstance(value, bytes) else np.asarray(value))
        sides = zip(tensor.shape[len(batch) :], [*known, True, True, True], strict=False)
        return tf.TensorSpec([*batch, *(n if fixed else None for n, fixed in sides)], tensor.dtype)

    sized, coloured = (
        [options.get("size") is not None] * 2,
        [options.get("channels", 3) is not None],
    )
    of_images = coloured + sized if options.get("channels_first") else sized + coloured
    if not isinstance(first, tuple):
        return spec(first, of_images)
    of_targets = {"mask": sized, "objects": [False]}.get(options.get("target", ""), [])
    return spec(first[0], of_images), tf.nest.map_structure(lambda t: spec(t, of_targets), first[1])


def images(source: Source, **options: Any) -> Any:
    """Return the batches of a :class:`fasttfr.ImageLoader` with these options as a dataset.

    It has a known cardinality, and each pass is the next epoch, so ``model.fit`` takes it as it
    is. Without labels it gives the images alone. Objects are ragged tensors.

    Example::

        batches = fasttfr.tensorflow.images("out", size=64, batch_size=8, shuffle=True, flip=True)
        for images, labels in batches:
            print(images.shape, labels)
    """
    loader = ImageLoader(source, **options)
    if (first := next(iter(loader), None)) is None:
        raise DatasetError(f"{source!s} gives no batch; check it, or lower {arg('batch_size')}")
    loader.set_epoch(0)

    def elements() -> Iterator[Any]:
        return (_element(*batch) for batch in loader)

    signature = _signature(_element(*first), options)
    batches = tf.data.Dataset.from_generator(elements, output_signature=signature)
    return batches.apply(tf.data.experimental.assert_cardinality(len(loader)))
