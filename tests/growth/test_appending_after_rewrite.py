"""A split that a rewrite has only copied takes the appends that it took before."""

import shutil
from pathlib import Path

import pytest
from growth_support import CUT, add, assert_refused, stored
from pictures import jpeg
from record_support import ids
from release_1_support import STORED as RELEASE_1
from release_1_support import convert

import fasttfr
from fasttfr import Reader, rewrite, write_images


@pytest.fixture(autouse=True)
def photos():
    add("cat", range(8))
    add("dog", range(100, 108))


def shuffle(**options):
    return rewrite("out", "out", shuffle=True, overwrite=True, **options)


@pytest.mark.parametrize(
    ("options", "layout"),
    [
        ({"split": CUT}, {}),
        ({"resize": 8, "features": lambda path: {"n": int(path.stem)}}, {"shards": 3}),
        ({"shards": 2}, {"compression": "gzip", "name": "{split}.{index}.rec"}),
    ],
)
def test_weeks_of_appending_and_shuffling(options, layout):
    write_images("photos", "out", **options)
    for week in range(3):
        before = stored("out")
        assert shuffle(**layout).resumed == 0
        add("ant", [50 + week])
        report = write_images("photos", "out", append=True, **options)
        assert (report.added, report.known) == (1, 16 + week)
        assert before.items() < stored("out").items() and fasttfr.verify("out").ok
    shuffle(**layout)
    Path("photos/cat/3.jpg").write_bytes(jpeg(999))
    assert_refused(
        lambda: write_images("photos", "out", append=True, **options), "3.jpg has other content"
    )


def test_groups_hold_when_the_source_is_only_the_new_part():
    options = {"split": CUT, "group_by": lambda path: int(path.stem) % 8, "append": True}
    write_images("photos", "out", **options)
    shuffle()
    add("cat", range(200, 232), "week")
    add("dog", [300], "week")
    write_images("week", "out", **options)
    sides = {(int(Path(name).stem) % 8, split) for name, (split, *_) in stored("out").items()}
    assert len(sides) == 8


@pytest.mark.filterwarnings("ignore:quality had no effect")
@pytest.mark.parametrize("out", ["gzip", "resized"])
def test_a_split_of_release_1(out):
    folder = Path(shutil.copytree(RELEASE_1, "old"))
    count = rewrite(folder / out, folder / out, shuffle=True, overwrite=True).records
    shutil.copy("photos/cat/1.jpg", folder / "photos/cat/new.jpg")
    report = convert(folder, out, append=True)
    assert (report.added, report.known) == (1, count)


def test_no_table_is_added_twice():
    pytest.importorskip("pyarrow")
    tables = [{"id": list(range(start, start + 20))} for start in (0, 20, 40)]
    for table in tables:
        assert fasttfr.write_table(table, "out", split=CUT, append=True).added == 20
        shuffle()
    for table in tables:
        assert fasttfr.write_table(table, "out", split=CUT, append=True).added == 0
    assert sorted(ids(Reader("out", "auto", split=list(CUT)))) == list(range(60))


@pytest.mark.parametrize(("first", "options"), [("a.tfrecord", {}), ("b", {"name": "x"})])
def test_what_takes_no_shards_is_rewritten_first(first, options):
    write_images("photos", first, **options)
    add("cat", [50])
    with pytest.raises(ValueError, match="first rewrite it into a folder"):
        write_images("photos", first, append=True, **options)
    rewrite(first, "out")
    assert_refused(lambda: write_images("photos", "out"), "written by rewrite")
    assert write_images("photos", "out", append=True).added == 1


def test_filtered_records_are_merged_instead():
    write_images("photos", "out")
    shuffle(where=lambda row: row["image/filename"] != b"cat/0.jpg")
    add("cat", [50], "week")
    add("dog", [51], "week")
    assert_refused(lambda: write_images("week", "out", append=True), "merge both with rewrite")
    write_images("week", "more")
    assert rewrite(["out", "more"], "out", overwrite=True).records == 17
