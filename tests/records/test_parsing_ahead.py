"""Batches that threads have parsed ahead are those that one thread gives, errors included."""

import threading
import warnings

import numpy as np
import pytest

import fasttfr
from fasttfr._records import parsing_ahead

ROWS = 30_000
SCHEMA = {"id": fasttfr.FixedLenFeature([], "int64"), "name": fasttfr.VarLenFeature("string")}


def write(path, odd=None):
    with fasttfr.Writer(path) as writer:
        for n in range(ROWS):
            row = {"id": n, "name": [b"x" * (n % 90)] * (n % 3)}
            changed = (odd or {}).get(n)
            writer.write(fasttfr.encode_example(row | changed) if changed else row)
    return path


def plain(column):
    if isinstance(column, fasttfr.Ragged):
        return [np.asarray(row).tolist() for row in column]
    return None if column is None else column.tolist()


@pytest.fixture
def both_ways(monkeypatch):
    def read(cpus, source, schema, size, options):
        monkeypatch.setattr(parsing_ahead, "usable_cpus", lambda: cpus)
        found, reader, threads = [], fasttfr.Reader(source, schema, **options), set()
        try:
            for batch in reader.batches(size):
                found.append([(key, plain(column)) for key, column in batch.items()])
                threads.update(each.name for each in threading.enumerate())
        except fasttfr.Error as error:
            found.append(repr(error))
        return (found, reader.skipped), threads

    def compare(source, schema=None, size=1000, **options):
        (alone, before), (helped, during) = (
            read(cpus, source, schema, size, options) for cpus in (1, 4)
        )
        assert during > before
        assert helped == alone
        assert {each.name for each in threading.enumerate()} == before
        return helped[0]

    return compare


@pytest.mark.parametrize("schema", [None, SCHEMA])
@pytest.mark.parametrize(("name", "size"), [("a", 257), ("a.gz", 7001)])
def test_across_files(tmp_path, both_ways, schema, name, size):
    batches = both_ways([write(tmp_path / name)] * 2, schema, size)
    assert np.concatenate([batch[0][1] for batch in batches]).ravel().tolist() == [*range(ROWS)] * 2


def test_keys_and_kinds_that_come_late(tmp_path, both_ways):
    odd = {15_000: {"a": None}, 19_000: {"b": 1}, 19_001: {"a": 0.5}, 24_000: {"c": b""}}
    batches = both_ways(write(tmp_path / "a", odd))
    assert [key for key, _ in batches[-1]] == ["id", "name", "a", "b", "c"]


@pytest.mark.parametrize("schema", [None, SCHEMA])
def test_a_wrong_kind(tmp_path, both_ways, schema):
    *batches, error = both_ways(write(tmp_path / "a", {22_222: {"id": 0.5}}), schema)
    assert len(batches) == 22
    assert "record 22222" in error


@pytest.mark.parametrize("on_corrupt", ["raise", "skip"])
def test_damage(tmp_path, both_ways, on_corrupt):
    data = bytearray(write(tmp_path / "a").read_bytes())
    data[-300_000] ^= 1
    (tmp_path / "a").write_bytes(data)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        batches = both_ways(tmp_path / "a", on_corrupt=on_corrupt)
    assert ("checksum" in batches[-1]) == (on_corrupt == "raise")


def test_stopping_early_ends_the_threads(tmp_path, monkeypatch):
    monkeypatch.setattr(parsing_ahead, "usable_cpus", lambda: 4)
    before, batches = threading.active_count(), fasttfr.Reader(write(tmp_path / "a")).batches(1000)
    for _ in range(12):
        next(batches)
    assert threading.active_count() > before
    batches.close()
    assert threading.active_count() == before
