"""Columns that another thread changes while they are written."""

import io
import threading
from contextlib import suppress

import numpy as np
import pytest
from record_support import by_protobuf, field, sequence_by_protobuf

import fasttfr
from fasttfr._native import Encoder, Strings
from fasttfr._records.columns import batch_columns

ROWS, WIDTH = 4, 5000


def records_after(write):
    file = io.BytesIO()
    with fasttfr.Writer(file) as writer:
        write(writer)
    return fasttfr.Reader(io.BytesIO(file.getvalue())).records()


def by_write(column):
    return map(by_protobuf, records_after(lambda writer: writer.write({"k": column[0]})))


def by_write_batch(column):
    return map(by_protobuf, records_after(lambda writer: writer.write_batch({"k": column})))


def by_write_sequence(column):
    [record] = records_after(lambda writer: writer.write_sequence({}, {"k": column}))
    return [{"k": step} for step in sequence_by_protobuf(record)[1]["k"]]


def by_encode_entries(column):
    entries = Encoder().encode_entries(*batch_columns({"k": column}, None))
    return [by_protobuf(field(1, each)) for each in entries]


@pytest.mark.parametrize(
    "rows_of", [by_write, by_write_batch, by_write_sequence, by_encode_entries]
)
@pytest.mark.parametrize("ragged", [False, True])
@pytest.mark.slow
def test_records_stay_well_formed(rows_of, ragged):
    values, splits = np.zeros(ROWS * WIDTH, np.int64), np.arange(ROWS + 1) * WIDTH
    column = fasttfr.Ragged(values, splits) if ragged else values.reshape(ROWS, WIDTH)
    done = threading.Event()

    def change():
        while not done.is_set():
            values[:], splits[2] = 200, 2**40
            values[:], splits[2] = 0, 2 * WIDTH

    thread = threading.Thread(target=change)
    thread.start()
    checked = 0
    try:
        while checked < 120:
            with suppress(fasttfr.FeatureError):  # the splits were copied at a bad moment
                for row in rows_of(column):
                    assert len(row["k"][1]) == WIDTH
                    assert set(row["k"][1]) <= {0, 200}
                    checked += 1
    finally:
        done.set()
        thread.join()


def test_string_offsets_are_copied():
    offsets = np.array([0, 1, 3])
    strings = Strings(b"abc", offsets)
    offsets[1] = 2**40
    assert list(strings) == [b"a", b"bc"]


def test_a_list_of_texts_is_copied():
    texts = [bytes([letter]) * 100 for letter in b"ab"]

    class Emptying:
        def __array__(self, dtype=None, copy=None):
            texts[:] = [b"", b""]
            texts.extend(bytes([letter]) * 100 for letter in b"yz")
            return np.arange(1)

    entries = Encoder().encode_entries({"text": texts, "n": [Emptying(), 1]}, 2)
    stored = [by_protobuf(field(1, each))["text"][1] for each in entries]
    assert stored == [[b"a" * 100], [b"b" * 100]]
