"""References that share no code with the package's writer and reader, and small helpers."""

import os
import struct
import subprocess
import sys
import textwrap
from pathlib import Path

import crc32c
import numpy as np

import fasttfr
from fasttfr.compat import train

ROOT = Path(__file__).resolve().parents[1]
KINDS = {"bytes_list": "string", "float_list": "float32", "int64_list": "int64"}


def masked_crc(data):
    crc = crc32c.crc32c(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def header(length):
    packed = struct.pack("<Q", length)
    return packed + masked_crc(packed)


def framed(*payloads):
    return b"".join(header(len(payload)) + payload + masked_crc(payload) for payload in payloads)


def varint(number, padding=0):
    number %= 2**64
    count = max(1, -(-number.bit_length() // 7)) + padding
    return bytes(number >> 7 * i & 0x7F | 0x80 * (i < count - 1) for i in range(count))


def field(number, content, padding=0):
    return varint(number << 3 | 2) + varint(len(content), padding) + content


def feature(kind, values):
    if kind is None:
        return train.Feature()
    name = next(name for name in KINDS if KINDS[name] == kind)
    return train.Feature(**{name: {"value": values}})


def example(features):
    """Takes (kind, values) under each key."""
    entries = {key: feature(*pair) for key, pair in features.items()}
    return train.Example(features=train.Features(feature=entries))


def sequence_example(context, lists):
    steps = {
        key: train.FeatureList(feature=[feature(*pair) for pair in pairs])
        for key, pairs in lists.items()
    }
    return train.SequenceExample(
        context=example(context).features, feature_lists=train.FeatureLists(feature_list=steps)
    )


def _comparable(kind, values):
    return kind, ["nan" if value != value else value for value in values]


def from_message(message):
    name = message.WhichOneof("kind")
    return _comparable(KINDS[name], getattr(message, name).value) if name else (None, [])


def from_value(value):
    """What from_message gives, for a value that was read without a schema."""
    if value is None:
        return None, []
    if isinstance(value, list):
        assert all(type(item) is bytes for item in value)
        return "string", value
    assert value.ndim == 1
    return _comparable(str(value.dtype), value.tolist())


def typed(row):
    return {key: from_value(value) for key, value in row.items()}


def typed_sequence(context, lists):
    return typed(context), {key: list(map(from_value, steps)) for key, steps in lists.items()}


def by_protobuf(payload):
    entries = train.Example.FromString(payload).features.feature
    return {key: from_message(value) for key, value in entries.items()}


def sequence_by_protobuf(payload):
    message = train.SequenceExample.FromString(payload)
    lists = message.feature_lists.feature_list
    return (
        {key: from_message(value) for key, value in message.context.feature.items()},
        {key: list(map(from_message, steps.feature)) for key, steps in lists.items()},
    )


def plain(value):
    """Arrays, Ragged columns and what holds them, as lists and dicts."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | fasttfr.Ragged):
        return [plain(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def write_rows(path, rows, schema=None, **options):
    with fasttfr.Writer(path, schema, **options) as writer:
        for row in rows:
            writer.write(row)
    return path


def write_ids(folder, count, per_shard=1000, first=0, **options):
    with fasttfr.ShardWriter(folder, records_per_shard=per_shard, **options) as writer:
        writer.write_batch({"id": np.arange(first, first + count)})
    return folder


def ids(rows):
    return [int(np.ravel(row["id"])[0]) for row in rows]


def run_python(code, folder, **variables):
    """Runs code in a new interpreter, which must succeed."""
    path = os.pathsep.join([str(Path(fasttfr.__file__).parents[1]), str(ROOT / "tests")])
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": path, **variables},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert result.returncode == 0, result.stderr
    return result
