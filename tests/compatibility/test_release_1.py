"""Release 1's resized, compressed and preset shards."""

import gzip
import io
import json
import shutil
from pathlib import Path

import pytest
from PIL import Image
from release_1_support import (
    FINISHED,
    HALF_RESIZED,
    STORED,
    UNFINISHED,
    UNREADABLE,
    convert,
)
from scale_support import tree

import fasttfr

NAMES = [f"{kind}/{number}.jpg" for kind in ("cat", "dog") for number in range(4)]


@pytest.fixture
def stored(tmp_path):
    return Path(shutil.copytree(STORED, tmp_path / "stored"))


def records(folder):
    files = {name: data for name, data in tree(folder).items() if "/" not in name}
    return {n: gzip.decompress(data) if n.endswith(".gz") else data for n, data in files.items()}


def manifests(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.glob("_fasttfr/*.json"))]


@pytest.mark.parametrize("out", FINISHED)
def test_finished_datasets_verify(stored, out):
    result = fasttfr.verify(stored / out)
    assert (result.problems, result.records) == ([], len(NAMES))


@pytest.mark.parametrize(("out", "size", "mode"), [("resized", 9, "RGB"), ("padded", 6, "RGBA")])
def test_resized_pictures_read(stored, out, size, mode):
    rows = list(fasttfr.Reader(stored / out, "auto"))
    assert sorted(row["image/filename"].decode() for row in rows) == NAMES
    pictures = [Image.open(io.BytesIO(row["image/encoded"])) for row in rows]
    assert {(each.size, each.mode) for each in pictures} == {((size, 6), mode)}


@pytest.mark.parametrize(
    ("out", "key"), [("gzip", "image/encoded"), ("imagenet", "image/encoded"), ("tfds", "image")]
)
def test_kept_pictures_read(stored, out, key):
    pictures = sorted(row[key] for row in fasttfr.Reader(stored / out, "auto"))
    assert pictures == sorted((stored / "photos" / name).read_bytes() for name in NAMES)


@pytest.mark.parametrize("out", FINISHED)
def test_a_finished_job_is_reused_untouched_with_its_skip_reasons(stored, out):
    report = convert(stored, out)
    assert (report.records, report.resumed) == (len(NAMES), len(report.shards))
    reasons = {Path(item.path).name: item.reason for item in report.skipped}
    assert len(reasons) == len(UNREADABLE)
    assert "empty" in reasons["empty.jpg"]
    assert "pip install pillow-heif" in reasons["phone.heic"]
    described_anew = {"dataset_info.json": None}  # which gains the supervised keys
    assert tree(stored / out) | described_anew == tree(STORED / out) | described_anew


@pytest.mark.parametrize("out", UNFINISHED | HALF_RESIZED)
@pytest.mark.parametrize("parts", [[None], [(1, 2), (0, 2)]])
def test_an_unfinished_job_starts_again(stored, out, parts):
    reports = [convert(stored, out, part=part) for part in parts]
    assert [(each.finished, each.resumed) for each in reports] == [(False, 0), (True, 0)][
        -len(parts) :
    ]
    assert fasttfr.verify(stored / out).ok
    names = [row["image/filename"].decode() for row in fasttfr.Reader(stored / out, "auto")]
    assert sorted(names) == NAMES


@pytest.mark.parametrize("out", ["gzip", "imagenet", "tfds", "table"])
def test_shards_that_keep_their_images_bytes_are_written_as_before(stored, out):
    shutil.rmtree(stored / out)
    convert(stored, out)
    written, pinned = (
        {name: data for name, data in records(root / out).items() if not name.endswith(".json")}
        for root in (stored, STORED)
    )
    assert written == pinned


@pytest.mark.parametrize("out", FINISHED)
@pytest.mark.parametrize("lost", ["*", "_fasttfr/*.csv"])
def test_a_finished_job_gets_a_lost_file_back(stored, out, lost):
    first = convert(stored, out)
    file = Path(first.shards[0]) if lost == "*" else min((stored / out).glob(lost))
    file.unlink()
    report = convert(stored, out)
    assert (report.records, report.resumed) == (len(NAMES), len(first.shards) - (lost == "*"))
    assert file.exists() and fasttfr.verify(stored / out).ok
    assert convert(stored, out).resumed == len(first.shards)


@pytest.mark.parametrize("out", ["gzip", "imagenet", "table"])
def test_a_fresh_copy_of_the_sources_is_accepted(stored, out, monkeypatch):
    monkeypatch.setattr("release_1_support.SOURCE_TIME", 1)
    report = convert(stored, out)
    assert report.resumed == len(report.shards)
    assert records(stored / out) == records(STORED / out)


def test_pictures_that_were_stored_unturned_need_a_decision(stored):
    manifest = stored / "gzip/_fasttfr/train.json"
    manifest.write_text(manifest.read_text().replace('"rotated": 0', '"rotated": 1', 1))
    before = tree(stored / "gzip")
    with pytest.raises(FileExistsError, match=r"orientation='stored' to keep.*overwrite=True"):
        convert(stored, "gzip")
    assert convert(stored, "gzip", orientation="stored").resumed == 3
    assert tree(stored / "gzip") == before
    assert convert(stored, "gzip", overwrite=True).resumed == 0
    assert manifests(stored / "gzip")[0]["options"]["upright"]


def test_other_options_are_named_without_the_changed_defaults(stored):
    with pytest.raises(FileExistsError, match="written with seed=7, not 8; pass"):
        convert(stored, "gzip", seed=8)
