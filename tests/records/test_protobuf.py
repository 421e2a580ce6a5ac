"""Encoding and decoding, against protobuf."""

import io
import struct

import numpy as np
import pytest
from google.protobuf.internal import api_implementation
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st
from record_support import (
    by_protobuf,
    example,
    field,
    framed,
    from_value,
    sequence_by_protobuf,
    sequence_example,
    typed,
    typed_sequence,
    varint,
)

import fasttfr

needs_upb = pytest.mark.skipif(api_implementation.Type() != "upb", reason="back ends differ here")
REFUSALS = (DecodeError, UnicodeDecodeError)  # protobuf 4 checks a key only when it is read

integers = st.integers(-(2**63), 2**63 - 1)
floats = st.floats(width=32, allow_nan=False)
ELEMENTS = {"int64": integers, "float32": floats, "string": st.binary(max_size=200)}
keys = st.text(max_size=6)
KINDLESS = st.just((None, []))


def of_kind(kind, min_size=0):
    return st.tuples(st.just(kind), st.lists(ELEMENTS[kind], min_size=min_size, max_size=20))


features = st.one_of(KINDLESS, *map(of_kind, ELEMENTS))
rows = st.dictionaries(keys, features, max_size=5)
steps = st.one_of([st.lists(of_kind(kind, 1) | KINDLESS, max_size=4) for kind in ELEMENTS])


def as_value(kind, values):
    return None if kind is None else np.array(values, "S1" if kind == "string" else kind)


def writable(kind, values):
    return values or as_value(kind, values)


@given(rows)
def test_protobuf_reads_what_is_encoded(row):
    payload = fasttfr.encode_example({key: writable(*pair) for key, pair in row.items()})
    assert by_protobuf(payload) == row
    assert list(fasttfr.decode_example(payload)) == list(row)


@given(keys, features)
def test_encoding_gives_the_bytes_of_protobuf(key, pair):
    expected = example({key: pair}).SerializeToString()
    assert fasttfr.encode_example({key: writable(*pair)}) == expected


@given(rows)
def test_decoding_what_protobuf_wrote(row):
    assert typed(fasttfr.decode_example(example(row).SerializeToString())) == row


@settings(max_examples=50)
@given(rows, st.dictionaries(keys, steps, max_size=3))
def test_sequences_both_ways(context, lists):
    file = io.BytesIO()
    with fasttfr.Writer(file) as writer:
        writer.write_sequence(
            {key: writable(*pair) for key, pair in context.items()},
            {key: [writable(*pair) for pair in pairs] for key, pairs in lists.items()},
        )
        writer.write(sequence_example(context, lists))
    reader = fasttfr.Reader(io.BytesIO(file.getvalue()))
    assert sequence_by_protobuf(next(reader.records())) == (context, lists)
    assert [typed_sequence(*pair) for pair in reader.sequences()] == [(context, lists)] * 2


@pytest.mark.parametrize("size", [*range(100, 132), *range(16360, 16390), 2**21 - 8, 2**21])
def test_lengths_where_a_varint_widens(size):
    expected = example({"k": ("string", [b"x" * size])}).SerializeToString()
    assert fasttfr.encode_example({"k": b"x" * size}) == expected
    assert fasttfr.decode_example(expected) == {"k": [b"x" * size]}


def test_float_bits_survive():
    bits = np.array([0x80000000, 1, 0x7F800000, 0xFFC00123], np.uint32)
    row = fasttfr.decode_example(fasttfr.encode_example({"f": bits.view(np.float32)}))
    assert row["f"].view(np.uint32).tolist() == bits.tolist()


def test_known_bytes():
    assert fasttfr.encode_example({"a": [1]}).hex() == "0a0c0a0a0a016112051a030a0101"
    assert fasttfr.encode_example({"a": None}).hex() == "0a070a050a01611200"
    assert fasttfr.decode_example(b"") == fasttfr.decode_example(b"\x0a\x00") == {}


def entry(key, value):
    return field(1, field(1, key) + field(2, value))


def holding(value):
    return field(1, entry(b"k", value))


def ints(*parts):
    return field(3, b"".join(parts))


UNKNOWN = field(9, b"?")
PACKED, UNPACKED, HALF = field(1, b"\x01\x02"), b"\x08\x03", struct.pack("<f", 0.5)
ONE_TWO = {"k": ("int64", [1, 2])}
UNUSUAL = {
    "unpacked ints": (holding(ints(UNPACKED * 2)), {"k": ("int64", [3, 3])}),
    "unpacked floats": (holding(field(2, b"\x0d" + HALF)), {"k": ("float32", [0.5])}),
    "padded length": (holding(ints(field(1, b"\x01\x02", 3))), ONE_TWO),
    "empty run": (holding(ints(field(1, b""))), {"k": ("int64", [])}),
    "two runs": (holding(ints(PACKED, PACKED)), {"k": ("int64", [1, 2, 1, 2])}),
    "packed, unpacked": (holding(ints(PACKED, UNPACKED)), {"k": ("int64", [1, 2, 3])}),
    "unpacked, packed": (holding(ints(UNPACKED, PACKED)), {"k": ("int64", [3, 1, 2])}),
    "one kind twice": (holding(ints(PACKED) + ints(UNPACKED)), {"k": ("int64", [1, 2, 3])}),
    "two kinds": (holding(field(2, field(1, HALF)) + ints(PACKED)), ONE_TWO),
    "key twice": (field(1, entry(b"k", ints(UNPACKED)) + entry(b"k", ints(PACKED))), ONE_TWO),
    "concatenated": (holding(ints(UNPACKED)) + holding(ints(PACKED)), ONE_TWO),
    "last kind-less": (holding(ints(PACKED)) + holding(b""), {"k": (None, [])}),
    "unknown in Example": (UNKNOWN + holding(ints(PACKED)), ONE_TWO),
    "unknown in Features": (field(1, UNKNOWN + entry(b"k", ints(PACKED))), ONE_TWO),
    "unknown in Feature": (holding(UNKNOWN + ints(PACKED) + UNKNOWN), ONE_TWO),
    "unknown in list": (holding(ints(UNKNOWN, PACKED, UNKNOWN)), ONE_TWO),
    "unknown in entry": (field(1, field(1, field(1, b"k") + field(2, b"") + UNKNOWN)), {}),
    "value first": (field(1, field(1, field(2, ints(PACKED)) + field(1, b"k"))), ONE_TWO),
    "no key": (field(1, field(1, field(2, ints(PACKED)))), {"": ("int64", [1, 2])}),
    "no value": (field(1, field(1, field(1, b"k"))), {"k": (None, [])}),
}
MALFORMED = {
    "key not UTF-8": field(1, entry(b"\xff", b"")),
    "key with a surrogate": field(1, entry(b"\xed\xa0\x80", b"")),
    "junk in another feature": holding(ints(PACKED)) + field(1, entry(b"z", b"\xff")),
    "three bytes of floats": holding(field(2, field(1, b"abc"))),
    "unfinished varint": holding(ints(field(1, b"\x80"))),
    "varint of eleven bytes": holding(ints(field(1, b"\x80" * 10 + b"\x01"))),
    "length past the end": b"\x0a" + varint(2**40),
    "endless groups": b"\x1b" * 100_000,
}


def as_batch_row(payload):
    (batch,) = fasttfr.Reader(io.BytesIO(framed(payload))).batches(1)
    return {
        key: from_value(
            column
            if column is None
            else list(column[0])
            if column[0].dtype == object
            else column[0]
        )
        for key, column in batch.items()
    }


@needs_upb
@pytest.mark.parametrize("case", UNUSUAL)
def test_unusual_encodings(case):
    payload, expected = UNUSUAL[case]
    assert typed(fasttfr.decode_example(payload)) == as_batch_row(payload) == expected
    assert by_protobuf(payload) == expected


@needs_upb
@pytest.mark.parametrize("case", MALFORMED)
def test_what_protobuf_refuses_is_refused(case):
    with pytest.raises(REFUSALS):
        by_protobuf(MALFORMED[case])
    with pytest.raises(fasttfr.FeatureError, match="not an Example"):
        fasttfr.decode_example(MALFORMED[case], {"k": fasttfr.VarLenFeature("int64")})


unknown = st.sampled_from([UNKNOWN, b"\x48\x01", b"\x4d1234", b"\x4912345678", b"\x4b\x08\x01\x4c"])


def message(*parts):
    return st.lists(st.one_of(*parts, *parts, unknown), max_size=3).map(b"".join)


def nested(number, contents):
    return st.builds(field, st.just(number), contents, st.sampled_from([0, 0, 1, 3]))


varints, fixed = integers.map(varint), floats.map(struct.Struct("<f").pack)
wire_feature = message(
    nested(1, message(nested(1, st.binary(max_size=3)))),
    nested(2, message(nested(1, st.lists(fixed).map(b"".join)), fixed.map(b"\x0d".__add__))),
    nested(3, message(nested(1, st.lists(varints).map(b"".join)), varints.map(b"\x08".__add__))),
)


def wire_map(values):
    names = st.sampled_from([b"", b"a", b"b", "é".encode()])
    usual = st.builds(entry, names, values)
    return message(usual, nested(1, message(nested(1, names), nested(2, values))))


ANCHOR = field(1, entry(b"anchor", b""))  # without any feature, a record may be no Example


@needs_upb
@settings(max_examples=200)
@given(message(nested(1, wire_map(wire_feature))))
def test_random_unusual_examples(payload):
    payload += ANCHOR
    assert typed(fasttfr.decode_example(payload)) == as_batch_row(payload) == by_protobuf(payload)


@needs_upb
@given(
    message(
        nested(1, wire_map(wire_feature)), nested(2, wire_map(message(nested(1, wire_feature))))
    )
)
def test_random_unusual_sequences(payload):
    (pair,) = fasttfr.Reader(io.BytesIO(framed(payload + ANCHOR))).sequences()
    assert typed_sequence(*pair) == sequence_by_protobuf(payload + ANCHOR)


@needs_upb
def test_altered_examples_are_read_or_refused_as_protobuf_does():
    good = fasttfr.encode_example({"a": [1, -1], "b": [0.5, 2.0], "c": [b"xy", b""], "d": None})
    random = np.random.default_rng(0)
    for _ in range(5000):
        altered = bytearray(good)
        altered[random.integers(len(good))] = random.integers(1, 256) | 8 * random.integers(2)
        payload = ANCHOR + altered
        try:
            expected = by_protobuf(payload)
        except REFUSALS:
            expected = None
        try:
            found = typed(fasttfr.decode_example(payload))
        except fasttfr.FeatureError:
            found = None
        assert found == expected, payload.hex()
