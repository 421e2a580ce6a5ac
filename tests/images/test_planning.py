"""Order, splits, shard counts and names, dry runs and progress."""

from pathlib import Path

import pytest
from image_support import names, payloads, photos
from pictures import collection, draw, encoded, save_files

from fasttfr import write_images

QUARTER = {"train": 0.75, "val": 0.25}


@pytest.mark.parametrize(
    ("seed", "order"), [(0, "6329814705"), (1, "2184965730"), (2**64 - 1, "5426783190")]
)
@pytest.mark.parametrize("shards", [1, 3])
def test_the_order_for_a_seed_never_changes(tmp_path, seed, order, shards):
    source = photos(tmp_path / "in", *(f"{n}.jpg" for n in range(10)))
    report = write_images(source, tmp_path / "out", seed=seed, shards=shards)
    assert names(report) == [f"{n}.jpg" for n in order]


@pytest.mark.parametrize(
    ("seed", "members"),
    [
        (0, "cat/3 cat/4 dog/1 dog/3 horse/0 horse/6"),
        (1, "cat/5 cat/7 dog/1 dog/3 horse/0 horse/2"),
    ],
)
def test_the_split_for_a_seed_never_changes(tmp_path, seed, members):
    report = write_images(collection(tmp_path / "in", 8), tmp_path / "o", split=QUARTER, seed=seed)
    assert sorted(names(report, "val")) == [f"{name}.jpg" for name in members.split()]
    assert (report.splits, len(set(names(report)))) == ({"train": 18, "val": 6}, 24)


def test_new_photographs_move_few_others(tmp_path):
    source = collection(tmp_path / "in", 100)
    before = set(names(write_images(source, tmp_path / "a", split=QUARTER), "val"))
    photos(source, "cat/new.jpg", "dog/new.jpg")
    after = set(names(write_images(source, tmp_path / "b", split=QUARTER), "val"))
    assert len({name for name in before ^ after if "new" not in name}) <= 4


@pytest.mark.parametrize(("shards", "counts"), [(5, [2, 2, 3, 2, 3]), (99, [1] * 12)])
def test_shards_are_even_and_never_empty(tmp_path, shards, counts):
    report = write_images(collection(tmp_path / "in"), tmp_path / "out", shards=shards)
    assert [len(payloads(shard)) for shard in report.shards] == counts


@pytest.mark.parametrize(
    ("extension", "options"),
    [
        ("jpeg", {}),
        ("jpeg", {"resize": 50}),
        ("jpeg", {"encoding": "raw"}),
        ("png", {"encoding": "jpeg"}),
        ("png", {"channels": 1}),
        ("bmp", {}),
    ],
)
def test_shards_and_dry_runs_have_about_the_right_size(tmp_path, extension, options):
    files = {f"{n}.{extension}": encoded(draw(n, 96, 96), extension) for n in range(40)}
    source, out = save_files(tmp_path / "in", files), tmp_path / "out"
    planned = write_images(source, out, dry_run=True, **options)
    assert not out.exists()
    report = write_images(source, out, shard_size=int(planned.bytes / 3.5), **options)
    assert len(report.shards) == 4
    assert planned.bytes == pytest.approx(report.bytes, rel=0.25)


def test_a_dry_run_gives_the_real_counts(tmp_path):
    source, options = collection(tmp_path / "in"), {"split": QUARTER, "shards": 2}
    planned = write_images(source, tmp_path / "out", dry_run=True, **options)
    real = write_images(source, tmp_path / "out", **options)
    for field in ("records", "shards", "splits", "classes", "class_counts"):
        assert getattr(planned, field) == getattr(real, field)
    assert str(planned).startswith("Would write 12 images to 4 shards")
    assert "splits: train 9, val 3\n  classes: cat 4, dog 4, horse 4" in str(real)


@pytest.mark.parametrize(
    ("out", "options", "wanted"),
    [
        (
            "o",
            {"name": "{split}_{index:02}_{count}.r", "shards": 2},
            ["train_00_6.r", "train_01_6.r"],
        ),
        ("o", {"split": "dev", "compression": "gzip"}, ["dev-00000-of-00001.tfrecord.gz"]),
        ("o/{all}.record", {"shard_size": 1}, ["{all}.record"]),
    ],
)
def test_shard_names(tmp_path, out, options, wanted):
    report = write_images(collection(tmp_path / "in"), tmp_path / out, **options)
    assert list(map(Path, report.shards)) == [tmp_path / "o" / name for name in wanted]


def test_progress(tmp_path, capsys):
    source, calls = collection(tmp_path / "in"), []
    write_images(source, tmp_path / "a", progress=lambda *counts: calls.append(counts))
    write_images(source, tmp_path / "b")
    assert (calls[0], calls[-1], calls) == ((0, 12), (12, 12), sorted(set(calls)))
    assert capsys.readouterr() == ("", "")
    write_images(source, tmp_path / "c", progress=True)
    assert "12/12" in capsys.readouterr().err
