"""count, info and verify."""

import dataclasses
import io
import os

import pytest
from record_support import framed, write_ids, write_rows

import fasttfr


def described(features):
    return {key: dataclasses.astuple(found) for key, found in features.items()}


def test_all_splits_count_unless_one_is_named(tmp_path):
    write_ids(tmp_path, 5, per_shard=2)
    write_ids(tmp_path, 2, split="test", compression="gzip")
    for split, records in [(None, 7), ("test", 2)]:
        assert fasttfr.count(tmp_path, split=split) == records
        assert fasttfr.info(tmp_path, split=split).records == records
        assert fasttfr.verify(tmp_path, split=split).records == records
    found = fasttfr.info(tmp_path)
    assert (found.splits, found.files) == ({"test": 2, "train": 5}, 4)
    assert found.bytes == sum(path.stat().st_size for path in tmp_path.glob("*.tfrecord*"))
    assert str(fasttfr.verify(tmp_path)) == "OK: 7 good records in 4 files"


@pytest.mark.parametrize("survey", [fasttfr.count, fasttfr.info])
def test_damage_is_never_counted(survey):
    with pytest.raises(fasttfr.CorruptRecordError, match="record 1"):
        survey(io.BytesIO(framed(b"", b"abc")[:-1] + b"?"))


def test_kinds_lengths_and_presence(tmp_path):
    rows = [
        {"a": [1, 2], "mixed": 1, "none": None},
        {"a": 3, "mixed": "x", "\x1b": 0.5},
        {"a": None},
    ]
    found = fasttfr.info(write_rows(tmp_path / "a", [*map(fasttfr.encode_example, rows), b"\xff"]))
    assert described(found.features) == {
        "\x1b": ("float32", 1, 1, 1),
        "a": ("int64", 1, 2, 2),
        "mixed": ("string|int64", 1, 1, 2),
        "none": (None, 0, 0, 0),
    }
    assert (found.records, found.other_records) == (4, 1)
    assert "a        int64    1 to 2       2" in str(found)
    assert "\x1b" not in str(found)


def test_feature_lists_without_steps_are_present(tmp_path):
    with fasttfr.Writer(tmp_path / "a") as writer:
        writer.write_sequence({}, {"k": [[1, 2], None, [3]]})
        writer.write_sequence({}, {"k": []})
    assert described(fasttfr.info(tmp_path / "a").feature_lists) == {"k": ("int64", 0, 3, 2)}


@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.parametrize("workers", [1, 3])
def test_verify_names_every_bad_shard(tmp_path, workers, as_list):
    missing, cut, flipped, _ = sorted(write_ids(tmp_path, 8, per_shard=2).glob("train-*"))
    missing.unlink()
    os.truncate(cut, 40)
    flipped.write_bytes(flipped.read_bytes()[:-1] + b"?")
    result = fasttfr.verify([tmp_path] if as_list else tmp_path, workers=workers)
    assert (result.ok, bool(result), result.records) == (False, False, 4)
    assert [(problem.path, problem.offset) for problem in result.problems] == [
        (str(missing), None),
        (str(cut), None),
        (str(cut), 31),
        (str(flipped), 31),
    ]
    assert "at offset 31: its payload fails the checksum; 31 bytes lost" in str(result)


def test_verify_reports_a_cut_gzip_and_a_foreign_file(tmp_path):
    packed = write_rows(tmp_path / "a.gz", [b"one"])
    os.truncate(packed, packed.stat().st_size - 8)
    (tmp_path / "b").write_text("this is only some text")
    result = fasttfr.verify(tmp_path / "*")
    assert result.records == 1
    assert "gzip stream is cut short" in result.problems[0].reason
    assert "not a TFRecord file" in result.problems[1].reason
