"""Several labels for an image, and groups that stay within a split."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from image_support import names
from object_support import records
from pictures import jpeg, save_files
from reading_support import as_json

import fasttfr
from fasttfr import DatasetError

TAGS = {"a.jpg": ["sea", "sky"], "b.v2.jpg": ["sun"], "empty.jpg": []}


def table(*lines):
    Path("tags.csv").write_text("\n".join(lines))
    return {"table": "tags.csv"}


WAYS = {
    "mapping": lambda: {"labels": TAGS},
    "function": lambda: {"labels": lambda path: set(TAGS[path.name])},
    "separator": lambda: (
        table("file,tags", "a.jpg,sky | sea", "b.v2.jpg,sun", "empty.jpg,")
        | {"labels": "tags", "label_separator": "|"}
    ),
    "spaces": lambda: (
        table("file,tags", "a.jpg,sky  sea sky", "b.v2.jpg,sun", "empty.jpg,")
        | {"labels": "tags", "label_separator": " "}
    ),
    "one-hot": lambda: (
        table("file, sea, sky, sun", "a.jpg, 1, 1, 0", "b.v2.jpg,0,0,1.0", "empty.jpg,0,0,0")
        | {"labels": ["sea", "sky", "sun"]}
    ),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("offset", [0, 1])
def test_lists_are_stored_and_read_as_multi_hot_rows(write, way, offset):
    report = write(**WAYS[way](), shuffle=False, label_offset=offset)
    row = records(report)["a.jpg"]
    assert row["image/class/text"] == [b"sea", b"sky"]
    assert row["image/class/label"] == [offset, offset + 1]
    assert report.class_counts == {"sea": 1, "sky": 1, "sun": 1}
    ((_, labels),) = fasttfr.read_images("out0", batch_size=3)
    assert labels.dtype == np.float32 and labels.tolist() == [[1, 1, 0], [0, 0, 1], [0, 0, 0]]


def test_ids(write):
    write(labels={"a": [3, 1], "b.v2": 2, "empty": np.array([], int)}, shuffle=False)
    rows = [label.tolist() for _, label in fasttfr.read_images("out0")]
    assert rows == [[0, 1, 0, 1], [0, 0, 1, 0], [0, 0, 0, 0]]


def test_another_split_takes_the_same_columns(write):
    write(labels=TAGS)
    fasttfr.write_images("images/a.jpg", "out0", split="test", labels={"a": ["sun"]})
    assert next(fasttfr.read_images("out0", split="test"))[1].tolist() == [0, 0, 1]


def test_they_are_counted_and_shown(write):
    write(labels=TAGS)
    counts = as_json("info", "out0")["class_counts"]
    assert counts == {"sea": 1, "sky": 1, "sun": 1, "(none)": 1}
    assert sorted(path.name for path in fasttfr.extract_images("out0", "back")) == list(TAGS)


def test_what_has_two_readings(write):
    with pytest.raises(DatasetError, match="look one-hot"):
        write(labels={"a": [0, 1, 0], "b.v2": [1, 0, 0], "empty": [0, 0, 1]})
    with pytest.raises(DatasetError, match="line 2, column 'sky': expected 0 or 1, got '-1'"):
        write(**table("file,sea,sky", "a.jpg,1,-1"), labels=["sea", "sky"])
    with pytest.raises(DatasetError, match=r"label_separator='\|'"):
        write(**table("file,tags", "a.jpg,x|y", "b.v2.jpg,x", "empty.jpg,y"), labels="tags")


@pytest.mark.parametrize("seed", range(4))
def test_no_group_is_in_two_splits(seed):
    chance = np.random.default_rng(seed)
    patients = {f"{n}.jpg": int(each) for n, each in enumerate(chance.integers(0, 60, 400))}
    save_files("scans", {name: jpeg(n) for n, name in enumerate(patients)})
    lines = (
        f"{name},{who},{'ab'[chance.random() < 0.2 + who % 2 / 2]}"
        for name, who in patients.items()
    )
    options = table("file,who,kind", *lines) | {"labels": "kind", "seed": seed}
    options["split"] = {"train": 0.7, "validation": 0.2, "test": 0.1}
    results = []
    for number, group_by in enumerate(["who", patients, lambda path: patients[path.name]]):
        report = fasttfr.write_images("scans", f"out{number}", group_by=group_by, **options)
        results.append({split: names(report, split) for split in report.splits})
    assert results[0] == results[1] == results[2]
    homes = Counter(who for each in results[0].values() for who in {patients[n] for n in each})
    assert set(homes.values()) == {1} and sum(map(len, results[0].values())) == 400
    for split, fraction in options["split"].items():
        assert len(results[0][split]) / 400 == pytest.approx(fraction, abs=0.05)


def test_groups_need_fractions_and_names(write):
    with pytest.raises(ValueError, match=r"group_by.*split"):
        write(group_by=str)
    with pytest.warns(UserWarning, match="it has no group"):
        report = write(group_by={"a": 1, "b.v2": 2}, split={"train": 0.5, "test": 0.5})
    assert report.splits == {"train": 1, "test": 1}


def test_one_hot_numbers_in_any_notation(write):
    rows = "a.jpg,1.000e+00,0.00\nb.v2.jpg,0E+00,1.00\nempty.jpg,0,1"
    Path("hot.csv").write_text(f"file,cat,dog\n{rows}\n")
    assert write(table="hot.csv", labels=["cat", "dog"]).class_counts == {"cat": 1, "dog": 2}
