"""Runs scripts written for tf.io and tf.train without TensorFlow.

Example::

    from fasttfr import compat as tf

    age = tf.train.Feature(int64_list=tf.train.Int64List(value=[36]))
    example = tf.train.Example(features=tf.train.Features(feature={"age": age}))
    with tf.io.TFRecordWriter("one.tfrecord") as writer:
        writer.write(example.SerializeToString())
"""

from __future__ import annotations

from typing import Any as _Any

import numpy as _np

from . import _specs
from ._compat import files as _files
from ._compat import messages as _messages
from ._compat import parsing as _parsing


def _absent(name: str) -> AttributeError:
    return AttributeError(
        f"fasttfr.compat has no tf.{name}: it covers writing and parsing TFRecords, and "
        "docs/records.md says what it has, under 'Moving from tf.io'"
    )


class _Namespace:
    def __init__(self, path: str, **members: _Any) -> None:
        vars(self).update(members, _path=path)

    def __getattr__(self, name: str) -> _Any:
        raise _absent(f"{vars(self).get('_path')}.{name}")


_RECORD_FILES = {
    "TFRecordCompressionType": _files.TFRecordCompressionType,
    "TFRecordOptions": _files.TFRecordOptions,
    "TFRecordWriter": _files.TFRecordWriter,
    "tf_record_iterator": _files.tf_record_iterator,
}

train: _Any = _Namespace("train", **_messages.CLASSES)
python_io: _Any = _Namespace("python_io", **_RECORD_FILES)
gfile: _Any = _Namespace("gfile", GFile=_files.GFile, FastGFile=_files.GFile)
image: _Any = _Namespace("image", decode_jpeg=_parsing.decode_jpeg)
io: _Any = _Namespace(
    "io",
    **_RECORD_FILES,
    FixedLenFeature=_specs.FixedLenFeature,
    FixedLenSequenceFeature=_specs.FixedLenSequenceFeature,
    VarLenFeature=_specs.VarLenFeature,
    decode_jpeg=_parsing.decode_jpeg,
    decode_raw=_parsing.decode_raw,
    gfile=_Namespace("io.gfile", GFile=_files.GFile),
    parse_example=_parsing.parse_example,
    parse_single_example=_parsing.parse_single_example,
    read_file=_files.read_file,
)

int8, int16, int32, int64 = _np.int8, _np.int16, _np.int32, _np.int64
uint8, uint16, uint32, uint64 = _np.uint8, _np.uint16, _np.uint32, _np.uint64
float16, float32, float64 = _np.float16, _np.float32, _np.float64
bool, string = _np.bool_, _np.object_


def __getattr__(name: str) -> _Any:
    raise _absent(name)
