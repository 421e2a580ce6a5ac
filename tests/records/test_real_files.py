"""Files from other writers, and a generated twin of each kind."""

import gzip
import hashlib
import io
import json
import struct
import zlib

import pytest
from record_support import (
    by_protobuf,
    example,
    field,
    framed,
    sequence_by_protobuf,
    sequence_example,
    typed,
    typed_sequence,
)

import fasttfr


def digest(records):
    return hashlib.sha256(b"".join(struct.pack("<Q", len(r)) + r for r in records)).hexdigest()


def check(path, kind, count, sha256):
    reader = fasttfr.Reader(path)
    records = list(reader.records())
    assert (len(records), digest(records)) == (count, sha256), path
    assert fasttfr.count(path) == fasttfr.verify(path).records == count
    if kind == "example":
        assert list(map(typed, reader)) == list(map(by_protobuf, records)), path
        assert fasttfr.info(path).other_records == 0
    elif kind == "sequence_example":
        found = [typed_sequence(*pair) for pair in reader.sequences()]
        assert found == list(map(sequence_by_protobuf, records)), path
    else:
        with pytest.raises(fasttfr.FeatureError, match=r"record \d+ is not an Example.*records"):
            list(reader)


@pytest.mark.parametrize("kind", ["example", "sequence_example", "other"])
def test_sample_files(shared, kind):
    folder = shared / "tfrecords"
    entries = [e for e in json.loads((folder / "manifest.json").read_text()) if e["kind"] == kind]
    assert entries
    for entry in entries:
        check(folder / entry["file"], kind, entry["records"], entry["sha256_of_records"])


def named_gzip(data):
    out = io.BytesIO()
    with gzip.GzipFile("data.tfrecord", "wb", fileobj=out, mtime=1_500_000_000) as file:
        file.write(data)
    return out.getvalue()


def other_system_gzip(data):
    packed = gzip.compress(data)
    return packed[:9] + b"\x13" + packed[10:]


def serialized(**features):
    return example(features).SerializeToString()


ONE, TWO = serialized(a=("int64", [1])), serialized(b=("float32", [0.5]))
STEPS = {"s": [("string", [b"x"]), (None, []), ("string", [])], "none": []}
TWINS = {
    "empty": ("example", []),
    "differing keys": ("example", [ONE, TWO, serialized(c=("string", [b"x"]))]),
    "differing key order": ("example", [ONE + TWO, TWO + ONE]),
    "kind-less": ("example", [ONE, serialized(a=(None, []))]),
    "large": ("example", [serialized(raw=("string", [bytes(range(256)) * 1100]))]),
    "many": ("example", [ONE, TWO] * 2100),
    "sequences": (
        "sequence_example",
        [sequence_example({"a": ("int64", [1])}, STEPS).SerializeToString()],
    ),
    "text": ("other", [b"one line", b"another"]),
    "other message": ("other", [field(1, b"read 1") + field(3, b"GATTACA")]),
    "unknown fields only": ("other", [field(14, b"chr1") + b"\x80\x01\x05"]),
    "nested examples": ("other", [field(1, ONE) + field(1, TWO) + field(2, ONE)]),
}


@pytest.mark.parametrize("pack", [bytes, zlib.compress, named_gzip, other_system_gzip])
@pytest.mark.parametrize("twin", TWINS)
def test_generated_twins(tmp_path, twin, pack):
    kind, records = TWINS[twin]
    path = tmp_path / "no_hint.pb"
    path.write_bytes(pack(framed(*records)))
    check(path, kind, len(records), digest(records))
