"""What a folder holds keeps its split, and copies stay together."""

import os
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from growth_support import CUT, add, stored
from pictures import jpeg
from record_support import ids, write_rows

import fasttfr
from fasttfr import DatasetError, Reader, write_images

MODES = [{"overwrite": True}, {"append": True}]


@pytest.fixture(autouse=True)
def photos():
    add("cat", range(40))
    add("dog", range(100, 140))


def sides(out="out"):
    return {picture: split for split, picture, *_ in stored(out).values()}


@pytest.mark.parametrize("mode", MODES)
def test_new_pictures_move_no_old_one_and_approach_the_fractions(mode):
    write_images("photos", "out", split=CUT)
    for week in range(1, 9):
        before = sides()
        add("cat", range(1000 * week, 1000 * week + 5))
        add("owl", [1000 * week + 9])
        write_images("photos", "out", split=CUT, **mode)
        assert before.items() < sides().items()
        assert stored("out")["owl/1009.jpg"][0] == "train"
    counts = Counter((kind, split) for split, _, kind, _ in stored("out").values())
    assert (counts["cat", "validation"], counts["owl", "validation"]) == (20, 2)


@pytest.mark.parametrize("options", [{}, {"resize": 8}])
def test_renamed_relabelled_and_edited_pictures_keep_their_split(options):
    write_images("photos", "out", split=CUT, **options)
    before = {name: split for name, (split, *_) in stored("out").items()}
    names = {name: name for name in before}
    for number in range(10):
        names[f"cat/{number}.jpg"] = f"dog/moved-{number}.jpg"
        Path(f"photos/dog/{100 + number}.jpg").write_bytes(jpeg(500 + number))
    for number in range(10, 40):  # each takes the name of the one before
        names[f"cat/{number}.jpg"] = f"cat/{number - 1}.jpg"
    for old in sorted(names, key=lambda name: int(Path(name).stem)):
        os.rename(f"photos/{old}", f"photos/{names[old]}")
    write_images("photos", "out", split=CUT, overwrite=True, **options)
    after = {name: split for name, (split, *_) in stored("out").items()}
    assert after == {names[name]: split for name, split in before.items()}
    assert write_images("photos", "out", split=CUT, **options).resumed == 2


def test_another_seed_cuts_afresh():
    write_images("photos", "out", split=CUT)
    write_images("photos", "out", split=CUT, seed=1, overwrite=True)
    write_images("photos", "fresh", split=CUT, seed=1)
    assert sides() == sides("fresh")


@pytest.mark.parametrize("seed", range(5))
def test_copies_stay_together_and_are_counted(seed):
    for number in range(20):
        shutil.copy(
            f"photos/cat/{number}.jpg", f"photos/{['cat', 'dog'][number < 3]}/c{number}.jpg"
        )
    planned = write_images("photos", "out", split=CUT, seed=seed, dry_run=True)
    report = write_images("photos", "out", split=CUT, seed=seed)
    assert len({(picture, split) for split, picture, *_ in stored("out").values()}) == 80
    for each in (planned, report):
        assert (each.copies, each.conflicts, each.leaks) == (20, 3, 0)
        assert "copies: 20, of which 3 with another label and 0 in another split" in str(each)


def test_copies_across_splits_that_the_user_gave_are_counted():
    write_images("photos", "out")
    add("cat", [0, 1, 100, 900], "held-back")
    add("dog", [901], "held-back")
    report = write_images("held-back", "out", split="test")
    assert (report.copies, report.conflicts, report.leaks) == (3, 1, 3)


def test_copies_on_both_sides_go_to_the_largest_split(monkeypatch):
    for number in range(40):
        shutil.copy(f"photos/cat/{number}.jpg", f"photos/cat/c{number}.jpg")
    with monkeypatch.context() as patch:  # as releases 1 and 2 cut
        patch.setattr("fasttfr._convert.image_cut.joined_by_content", lambda hashes, _: hashes)
        assert write_images("photos", "out", split=CUT).leaks > 5
    trained_on = {picture for split, picture, *_ in stored("out").values() if split == "train"}
    assert write_images("photos", "out", split=CUT, overwrite=True).leaks == 0
    assert {picture for picture, split in sides().items() if split == "train"} == trained_on


def patient(path):
    return int(path.stem) % 20


@pytest.mark.parametrize("mode", MODES)
def test_a_group_keeps_its_split_even_if_its_stored_pictures_are_not_given(mode):
    write_images("photos", "out", split=CUT, group_by=patient)
    before = {patient(Path(name)): split for name, (split, *_) in stored("out").items()}
    add("cat", range(200, 220), "new")
    add("dog", range(220, 240), "new")
    write_images("new", "out", split=CUT, group_by=patient, **mode)
    after = {(patient(Path(name)), split) for name, (split, *_) in stored("out").items()}
    assert after == set(before.items())


def test_a_copy_joins_two_groups():
    for number in range(1, 10):
        shutil.copy(f"photos/cat/{number}.jpg", f"photos/cat/{1001 + number}.jpg")
    write_images("photos", "out", split=CUT, group_by=patient)
    found = stored("out").items()
    assert len({split for name, (split, *_) in found if 1 <= patient(Path(name)) <= 10}) == 1


@pytest.mark.parametrize("several", [False, True])
def test_every_class_is_trained_on(several):
    labels = {f"cat/{n}.jpg": [f"rare-{n}", "pet"] if several else f"rare-{n}" for n in range(40)}
    labels |= {f"dog/{n}.jpg": ["pet"] if several else "pet" for n in range(100, 140)}
    report = write_images("photos", "out", split=CUT, labels=labels)
    rows = Reader("out", split="train")
    assert len({text for row in rows for text in row["image/class/text"]}) == 41
    assert report.splits["validation"] == 10


def test_labels_that_all_differ_are_still_cut():
    assert (
        min(write_images("photos", "out", split=CUT, labels=lambda p: int(p.stem)).splits.values())
        > 9
    )


def test_one_more_picture_moves_at_most_two_others():
    write_images("photos", "out", split=CUT)
    for number in range(500, 520):
        add("cat", [number])
        write_images("photos", str(number), split=CUT)
        os.remove(f"photos/cat/{number}.jpg")
        assert len(sides().items() - sides(str(number)).items()) <= 2


def by_rewrite(rows, **options):
    return fasttfr.rewrite(write_rows("rows.tfrecord", rows), "out", split=CUT, **options)


def by_table(rows, **options):
    pyarrow = pytest.importorskip("pyarrow")
    return fasttfr.write_table(pyarrow.Table.from_pylist(rows), "out", split=CUT, **options)


def row_sides(key="id"):
    return {(int(row[key]), name) for name in CUT for row in Reader("out", "auto", split=name)}


@pytest.mark.parametrize("write", [by_rewrite, by_table])
def test_rows_keep_their_split(write):
    write([{"id": n} for n in range(400)])
    before = row_sides()
    rows = [{"id": n} for n in range(100, 800)]
    assert write(rows, overwrite=True).splits == {"train": 525, "validation": 175}
    assert {each for each in before if each[0] >= 100} < row_sides()
    Path("out/validation-00000-of-00001.tfrecord").unlink()
    assert (write(rows).resumed, len(ids(Reader("out", "auto", split="validation")))) == (1, 175)


@pytest.mark.parametrize("write", [by_rewrite, by_table])
@pytest.mark.parametrize("group_by", ["user", lambda row: row["user"]])
def test_groups_of_rows_hold_when_the_rows_change(write, group_by):
    write([{"id": n, "user": n % 40} for n in range(200)], group_by=group_by)
    before = row_sides("user")
    assert Counter(name for _, name in before) == {"train": 30, "validation": 10}
    write([{"id": -n, "user": n % 60} for n in range(200)], group_by=group_by, overwrite=True)
    assert before < row_sides("user") and len(row_sides("user")) == 60


def test_groups_must_be_there():
    with pytest.raises(DatasetError, match="record 1 has no group"):
        by_rewrite([{"user": 1}, {"id": 2}], group_by="user")
    with pytest.raises(DatasetError, match="group_by='usr' names no feature; there are 'user'"):
        by_table([{"user": 1}], group_by="usr")
    with pytest.raises(ValueError, match="within the fractions of split"):
        fasttfr.rewrite("rows.tfrecord", "out", group_by="user")


def test_rewrite_cuts_pictures_by_class_and_keeps_their_copies_together():
    for number in range(40):
        shutil.copy(f"photos/cat/{number}.jpg", f"photos/cat/c{number}.jpg")
    fasttfr.rewrite(write_images("photos", "all").shards, "out", split=CUT)
    found = stored("out").values()
    assert len({(picture, split) for split, picture, *_ in found}) == 80
    assert Counter(kind for split, _, kind, _ in found if split != "train") == {
        "cat": 20,
        "dog": 10,
    }


def test_arrays_hold_by_content():
    pictures = np.random.default_rng(0).integers(0, 256, (60, 6, 6), np.uint8)

    def held_back():
        return {row["image/encoded"] for row in Reader("out", "auto", split="validation")}

    write_images(pictures[:40], "out", split=CUT)
    before = held_back()
    write_images(pictures[::-1], "out", split=CUT, overwrite=True)
    assert before < held_back() and len(held_back()) == 15


def test_a_copy_in_another_group_does_not_free_the_group_of_its_original():
    def groups_in(split):
        rows = fasttfr.Reader("out", "auto", split=split)
        return {groups[Path(row["image/filename"].decode()).name] for row in rows}

    shutil.rmtree("photos")
    add("cat", range(20))
    groups = {f"{number}.jpg": number for number in range(20)}
    options = {"split": CUT, "group_by": lambda path: groups[path.name], "append": True}
    write_images("photos", "out", **options)
    before = groups_in("validation")
    add("cat", range(100, 120))
    for number in range(20):
        shutil.copy(f"photos/cat/{number}.jpg", f"photos/cat/copy{number}.jpg")
        groups |= {f"{100 + number}.jpg": number, f"copy{number}.jpg": 50 + number}
    assert write_images("photos", "out", **options).added == 40
    assert groups_in("validation") == before | {50 + number for number in before}
    assert not groups_in("validation") & groups_in("train")


def test_sides_hold_from_one_writer_to_another():
    write_images("photos", "out", split=CUT)
    before = stored("out")
    fasttfr.rewrite(["out"], "out", split=CUT, overwrite=True)
    assert stored("out") == before
    write_images("photos", "out", split=CUT, overwrite=True)
    assert stored("out") == before
