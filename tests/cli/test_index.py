"""fasttfr index"""

import os
from pathlib import Path

import pytest
from reading_support import as_json, command, failure, files_in, records

import fasttfr

PAYLOADS = [b"abc", b"", b"x" * 1000]
INDEX = "0 19\n19 16\n35 1016\n"


@pytest.mark.parametrize(
    ("out", "written"),
    [([], "_fasttfr/data.tfrecord.idx"), (["a.idx"], "a.idx"), (["a/b"], "a/b/data.tfrecord.idx")],
)
def test_the_index_holds_each_offset_and_size(out, written):
    assert as_json("index", records(PAYLOADS), *out) == {"indexes": {written: 3}}
    assert Path(written).read_text() == INDEX


def test_it_equals_the_index_that_write_images_stores(shards):
    assert command("index", "out", "new").status == 0
    stored = files_in("out/_fasttfr")
    assert files_in("new") == {name: stored[name] for name in stored if name.endswith(".idx")}


def test_a_stale_index_is_replaced():
    command("index", records([bytes(1035)]))
    command("index", records(PAYLOADS))
    assert Path("_fasttfr/data.tfrecord.idx").read_text() == INDEX
    assert len(fasttfr.Dataset("data.tfrecord")) == 3


def test_no_other_file_is_replaced():
    source = records(PAYLOADS, "data.idx")
    assert "exists and is no index" in failure(1, "index", source, source)
    assert list(fasttfr.Reader(source).records()) == PAYLOADS


def test_several_files_need_a_folder(shards):
    assert "give a folder as OUT" in failure(2, "index", "out", "all.idx")


def test_a_compressed_or_cut_file_gets_none():
    assert "compressed with gzip" in failure(1, "index", records(PAYLOADS, "data.gz"))
    os.truncate(records(PAYLOADS), 500)
    assert "record 2 at offset 35" in failure(1, "index", "data.tfrecord")
    assert not os.path.exists("_fasttfr")
