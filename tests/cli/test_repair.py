"""fasttfr repair"""

import os
from pathlib import Path

import pytest
from reading_support import as_json, command, failure, flip_byte, records

import fasttfr

PAYLOADS = [bytes([number]) * 84 for number in range(5)]  # 100 bytes a record


def saved():
    return list(fasttfr.Reader("saved.tfrecord").records())


@pytest.mark.parametrize("offset", [200, 209, 250, 299], ids=["length", "CRC", "data", "data CRC"])
def test_only_the_damaged_record_is_lost(offset):
    flip_byte(records(PAYLOADS), offset)
    status, out, err = command("repair", "data.tfrecord", "saved.tfrecord")
    assert (status, err) == (0, "")
    assert out.startswith("lost data.tfrecord: bytes 200 to 300: ")
    assert out.endswith("Saved 4 records to saved.tfrecord\n")
    assert saved() == PAYLOADS[:2] + PAYLOADS[3:]


def test_a_cut_file():
    os.truncate(records(PAYLOADS), 350)
    found = as_json("repair", "data.tfrecord", "saved.tfrecord")
    assert (found["records"], [each["start"] for each in found["lost"]]) == (3, [300])
    assert saved() == PAYLOADS[:3]


def test_a_cut_gzip_file():
    source = records(PAYLOADS, "data.gz")
    os.truncate(source, os.path.getsize(source) - 4)
    assert command("repair", source, "saved.tfrecord").out.startswith("lost data.gz: ")
    assert saved() == PAYLOADS


def test_a_sound_file_is_copied():
    assert "none was lost" in command("repair", records(PAYLOADS), "saved.tfrecord").out
    assert saved() == PAYLOADS


def test_losses_that_only_the_manifest_knows_are_told(shards):
    os.remove(shards[0])
    os.truncate(shards[1], 0)
    text = command("repair", "out", "saved.tfrecord").out
    assert f"{shards[0]} is missing" in text and f"{shards[1]} has 0 bytes" in text
    assert "none was lost" not in text and len(saved()) == 4


def test_splits_are_not_mixed(shards):
    fasttfr.write_images("photos", "out", split="test")
    assert "as in --split test" in failure(1, "repair", "out", "saved.tfrecord")
    assert as_json("repair", "out", "saved.tfrecord", "--split", "test")["records"] == 12


@pytest.mark.posix
def test_the_input_is_never_the_output():
    os.symlink(records(PAYLOADS), "link")
    for out in ("./data.tfrecord", "link"):
        assert "never changes" in failure(2, "repair", "data.tfrecord", out, "--overwrite")


def test_an_existing_output_needs_overwrite():
    Path("saved.tfrecord").write_bytes(b"mine")
    assert "pass --overwrite" in failure(1, "repair", records(PAYLOADS), "saved.tfrecord")
    assert Path("saved.tfrecord").read_bytes() == b"mine"
    command("repair", "data.tfrecord", "saved.tfrecord", "--overwrite")
    assert saved() == PAYLOADS
    assert "is a folder" in failure(2, "repair", "data.tfrecord", ".")
