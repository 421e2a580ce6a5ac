"""tf.io's parsers and decoders, returning NumPy."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._ragged import Ragged
from .._records.batches import new_batch, take_batch
from .._records.schema import example_schema


class SparseTensor(NamedTuple):
    """The three arrays of TensorFlow's SparseTensor."""

    indices: NDArray[np.int64]
    values: NDArray[Any]
    dense_shape: NDArray[np.int64]


def _sparse(column: Ragged) -> SparseTensor:
    lengths = np.diff(column.row_splits)
    rows = np.repeat(np.arange(len(column)), lengths)
    indices = np.stack([rows, np.arange(len(rows)) - column.row_splits[rows]], axis=1)
    return SparseTensor(indices, column.values, np.array([len(column), lengths.max(initial=0)]))


def parse_example(
    serialized: Any, features: Mapping[str, Any], example_names: Any = None, name: str | None = None
) -> dict[str, Any]:
    """Parse serialized Examples into arrays, and sparse triples for a VarLenFeature.

    Example::

        from fasttfr import compat as tf

        records = list(tf.python_io.tf_record_iterator("members.tfrecord"))
        ages = tf.io.parse_example(records, {"age": tf.io.FixedLenFeature([], tf.int64)})["age"]
    """
    if isinstance(serialized, bytes | bytearray | memoryview):
        return parse_single_example(bytes(serialized), features)
    schema = example_schema(features)
    if not schema:
        raise ValueError("features is empty; name the features to parse")
    batch = new_batch(schema)
    for record in serialized:
        batch.add(bytes(memoryview(record)))
    columns = take_batch(batch, schema, "record {}".format)
    return {
        key: _sparse(each) if isinstance(each, Ragged) else each for key, each in columns.items()
    }


def parse_single_example(
    serialized: bytes,
    features: Mapping[str, Any],
    example_names: Any = None,
    name: str | None = None,
) -> dict[str, Any]:
    """Parse one serialized Example, as :func:`parse_example` does without the batch axis.

    Example::

        from fasttfr import compat as tf

        record = fasttfr.encode_example({"age": 36})
        row = tf.io.parse_single_example(record, {"age": tf.io.FixedLenFeature([], tf.int64)})
    """
    return {
        key: SparseTensor(each.indices[:, 1:], each.values, each.dense_shape[1:])
        if isinstance(each, SparseTensor)
        else each[0]
        for key, each in parse_example([serialized], features).items()
    }


def decode_raw(
    input_bytes: Any,
    out_type: Any,
    little_endian: bool = True,
    fixed_length: int | None = None,
    name: str | None = None,
) -> NDArray[Any]:
    """See bytes, or an array of equally long bytes, as numbers along a new last axis.

    Example::

        from fasttfr import compat as tf

        assert tf.io.decode_raw(b"\\x01\\x00\\x02\\x00", tf.int16).tolist() == [1, 2]
    """
    strings = np.array(input_bytes, object)
    dtype = np.dtype(getattr(out_type, "as_numpy_dtype", out_type))
    items = [item.encode() if isinstance(item, str) else item for item in strings.flat]
    if fixed_length is not None:
        items = [item[:fixed_length].ljust(fixed_length, b"\0") for item in items]
    sizes = set(map(len, items)) or {0}
    if len(sizes) > 1 or max(sizes) % dtype.itemsize:
        raise ValueError(
            f"expected inputs of one length, a multiple of {dtype.itemsize} bytes for {dtype}; "
            f"got lengths {sorted(sizes)[:8]}"
        )
    numbers = np.frombuffer(b"".join(items), dtype.newbyteorder("<" if little_endian else ">"))
    return numbers.astype(dtype).reshape(*strings.shape, max(sizes) // dtype.itemsize)


def decode_jpeg(contents: bytes, channels: int = 0, name: str | None = None) -> NDArray[np.uint8]:
    """Decode an image to ``[height, width, channels]``; 0 keeps its own channels.

    Example::

        from fasttfr import compat as tf

        pixels = tf.image.decode_jpeg(tf.io.read_file("photos/cat/0.jpg"), channels=3)
    """
    from .._errors import ImageError
    from .._options import choice
    from .._pixels.decode import DecodeOptions, decode
    from .._skips import UnusableImage

    try:
        decoding = DecodeOptions(choice("channels", channels, (0, 1, 3, 4)) or None, blends=False)
        return np.array(decode(bytes(contents), decoding).pixels)
    except UnusableImage as problem:
        raise ImageError(f"cannot decode the image: {problem.skip.message()}") from None
