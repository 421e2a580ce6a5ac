"""append=True for write_table and ShardWriter."""

import datetime
import itertools
import json
import shutil
import subprocess
from pathlib import Path

import pytest
from growth_support import CUT, assert_refused
from record_support import ids
from release_1_support import STORED as RELEASE_1
from release_2_support import ROWS, STORED
from scale_support import Interrupted, inodes, script, tree

import fasttfr
from fasttfr import DatasetError, FeatureError, Reader, ShardWriter

NOTHING, PAD = {}, {"pad": b""}


def table(source, **options):
    pytest.importorskip("pyarrow")
    return fasttfr.write_table(source, "out", append=True, **options)


@pytest.mark.parametrize("options", [{}, {"split": CUT, "shuffle": True}])
def test_rows_are_added_but_no_table_twice(options):
    tables = [list(range(100)), list(range(100, 140)), [7], list(range(200, 339))]
    for rows in tables:
        before = inodes("out")
        assert table({"id": rows}, **options).added == len(rows)
        assert before.items() < inodes("out").items()
    files = tree("out")
    assert [table({"id": rows[::-1]}, **options).added for rows in tables] == [0] * 4
    assert tree("out") == files
    splits = {name: ids(Reader("out", "auto", split=name)) for name in fasttfr.info("out").splits}
    assert sorted(n for own in splits.values() for n in own) == sorted(itertools.chain(*tables))
    assert sorted(own.count(7) for own in splits.values())[-1] == 2
    assert len(splits.get("validation", [0] * 70)) == 70


def save_log(name, numbers):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("id\n" + "".join(f"{number}\n" for number in numbers))


def all_ids():
    return sorted(ids(Reader("out", "auto", split=list(fasttfr.info("out").splits))))


@pytest.mark.parametrize("options", [{}, {"split": CUT}])
def test_a_glob_that_gains_files(options):
    pytest.importorskip("pyarrow")
    for day in (1, 2):
        save_log(f"logs/{day}.csv", range(day * 10, day * 10 + 10))
    fasttfr.write_table("logs/*.csv", "out", **options)
    assert table("logs/2.csv", **options).added == 0
    assert table({"id": list(range(10, 30))}, **options).added == 0
    fasttfr.rewrite("out", "out", shuffle=True, overwrite=True)
    save_log("logs/0.csv", range(10))
    save_log("logs/3.csv", range(30, 40))
    assert [table("logs/*.csv", **options).added for _ in range(2)] == [20, 0]
    assert all_ids() == list(range(40))


@pytest.mark.parametrize("grown", [[1, 2, 3], [3, 1, 2]])
def test_a_file_that_has_grown(grown):
    save_log("logs/a.csv", [1, 2])
    table("logs")
    save_log("logs/a.csv", grown)
    assert_refused(lambda: table("logs"), "rows that .*a.csv has too.*their own.*rename")
    save_log("logs/a.csv", [1, 2])
    save_log("logs/b.csv", [3])
    assert table("logs").added == 1
    save_log("logs/renamed.csv", grown)
    save_log("logs/a.csv", [4, 5, 6])
    assert (table("logs").added, all_ids()) == (6, [1, 1, 2, 2, 3, 3, 4, 5, 6])


OLD = list(range(30_000))
EDITS = {
    "corrected": [*OLD[:50], -1, *OLD[51:]],
    "inserted": [*OLD[:50], -1, *OLD[50:]],
    "deleted": OLD[:50] + OLD[60:],
    "sorted and grown": [-1, *OLD[::-1], -2],
    "moved on": range(3_000, 33_000),
}


@pytest.mark.parametrize("options", [{}, {"split": CUT}])
@pytest.mark.parametrize("edit", EDITS)
def test_a_file_that_was_edited_is_not_added_again(edit, options):
    save_log("logs/a.csv", OLD)
    table("logs", **options)
    fasttfr.rewrite("out", "out", shuffle=True, overwrite=True)
    save_log("logs/a.csv", EDITS[edit])
    assert_refused(lambda: table("logs", **options), "a.csv has too.*overwrite=True")
    fasttfr.write_table("logs", "out", overwrite=True, **options)
    assert all_ids() == sorted(EDITS[edit])


def test_new_exports_of_one_name_may_share_a_few_rows():
    for day in range(5):
        save_log("logs/today.csv", [*range(day * 100, day * 100 + 100), -1, -2, -3])
        assert table("logs").added == 103


def test_files_that_an_earlier_release_did_not_list():
    save_log("logs/a.csv", [1, 2])
    save_log("logs/b.csv", [3])
    table("logs")
    manifest = Path("out/_fasttfr/train.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"tables": []}))
    assert_refused(lambda: table("logs/b.csv"), "leave that file out.*data frame")
    assert table({"id": [2]}).added == 1
    save_log("logs/c.csv", [4])
    assert (table("logs").added, table("logs/b.csv").added) == (1, 0)
    assert all_ids() == [1, 2, 2, 3, 4]


def test_groups_hold():
    for first in (0, 100):
        columns = {"id": list(range(first, first + 100)), "user": [n % 20 for n in range(100)]}
        table(columns, split=CUT, group_by="user")
    users = [{int(row["user"]) for row in Reader("out", "auto", split=name)} for name in CUT]
    assert list(map(len, users)) == [15, 5]


def test_csv_takes_the_stored_types():
    Path("a.csv").write_text("zip,price,note\nN1 9GU,2.5,\n01234,1,x\n")
    Path("b.csv").write_text("zip,price,note\n10115,3,\n")
    table("a.csv")
    table("b.csv")
    assert fasttfr.read_table("out").to_pylist()[2] == {"zip": "10115", "price": 3.0, "note": None}


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([1.5], 2, 2.0),
        ([[1.5]], [], []),
        ([["a"]], [], []),
        ([[1.5, 2]], [3], [3.0]),
        (["a", None], None, None),
        ([{"a": 1.5, "b": "x"}, {"a": 1}], {"a": 2}, {"a": 2.0, "b": None}),
    ],
)
def test_json_takes_the_stored_types(first, second, expected):
    Path("a.jsonl").write_text("".join(json.dumps({"id": 1, "x": x}) + "\n" for x in first))
    Path("b.jsonl").write_text(json.dumps({"x": second, "id": 2}))
    table("a.jsonl")
    before = fasttfr.read_table("out").schema
    assert table("b.jsonl").added == 1
    rows = fasttfr.read_table("out")
    assert (rows.schema, rows.to_pylist()[-1]) == (before, {"id": 2, "x": expected})


@pytest.mark.parametrize("number", [2**24 + 1, 2**60 + 1])
def test_a_whole_number_that_stored_floats_would_change_is_refused(number):
    table({"x": [1.5]})
    assert_refused(lambda: table({"x": [number]}), "column 'x'", error=fasttfr.Error)


def test_categories_grow():
    pandas = pytest.importorskip("pandas")
    for kinds in (["a", "b"], ["c", "a"]):
        table(pandas.DataFrame({"kind": pandas.Categorical(kinds)}))
    assert fasttfr.read_table("out").to_pandas()["kind"].tolist() == ["a", "b", "c", "a"]


@pytest.mark.parametrize(
    ("rows", "options", "error", "problem"),
    [
        ({"id": ["a"]}, {}, FileExistsError, "feature 'id' FixedLen.*int64.*string"),
        ({"id": [1], "more": [1]}, {}, FileExistsError, "feature 'more' absent"),
        ({"id": [1, None]}, {}, FileExistsError, "it would be VarLen"),
        ({"id": [datetime.datetime(2026, 1, 1)]}, {}, DatasetError, "timestamp"),
        ({"id": [9]}, {"compression": "gzip"}, FileExistsError, "compression=None"),
    ],
)
def test_another_schema_or_option_is_refused(rows, options, error, problem):
    table({"id": [1, 2]})
    assert_refused(lambda: table(rows, **options), problem, error=error)


def test_a_table_of_release_2():
    pyarrow = pytest.importorskip("pyarrow")
    shutil.copytree(STORED / "table", "out")
    assert table(pyarrow.Table.from_pylist(ROWS)).added == 0
    more = [ROWS[0] | {"id": 5}]
    assert table(pyarrow.Table.from_pylist(more)).added == 1
    assert fasttfr.read_table("out").to_pylist() == ROWS + more


def write(numbers, more=NOTHING, **options):
    with ShardWriter("out", records_per_shard=4, append=True, **options) as writer:
        for number in numbers:
            writer.write({"id": number} | more)
    return writer.existing


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_a_shard_writer_adds_shards(compression):
    assert write(range(6), compression=compression) == 0
    before = inodes("out")
    assert write(range(6, 9), compression=compression) == 6
    assert before.items() < inodes("out").items()
    files = tree("out")
    assert (write([], compression=compression), tree("out")) == (9, files)
    assert (ids(Reader("out", "auto")), fasttfr.verify("out").ok) == (list(range(9)), True)


CRASHING = """
import os, sys, fasttfr
with fasttfr.ShardWriter("out", records_per_shard=4, append=True) as writer:
    for number in range(writer.existing, 30):
        if number == int(sys.argv[1]):
            os._exit(9)
        writer.write({"id": number, "pad": bytes(1 << 20)} | ({"early": 1.5} if number < 2 else {}))
"""


def test_a_shard_writer_goes_on_after_crashes():
    for moment in (9, 11, 22):
        assert subprocess.run(script(CRASHING, moment)).returncode == 9
    before = inodes("out")
    with pytest.raises(DatasetError, match="unfinished"):
        fasttfr.count("out")
    Path("out/train-00003.tfrecord").write_bytes(b"torn")
    subprocess.run(script(CRASHING, -1), check=True)
    assert len(before.items() & inodes("out").items()) == 3
    assert ids(Reader("out", "auto")) == list(range(30))
    schema = json.loads(Path("out/_fasttfr/train.json").read_text())["schema"]
    types = {key: spec["type"] for key, spec in schema.items()}
    assert types == {"id": "FixedLenFeature", "pad": "FixedLenFeature", "early": "VarLenFeature"}


def test_a_crash_after_the_last_shard():
    subprocess.run(script(CRASHING, 8))
    assert (write([]), ids(Reader("out", "auto"))) == (8, list(range(8)))


def test_an_interrupted_append_to_a_finished_split_starts_again():
    def rows():
        yield from range(4, 13)
        raise Interrupted

    write(range(4), PAD)
    assert subprocess.run(script(CRASHING, 13)).returncode == 9
    with pytest.raises(Interrupted):
        write(rows(), PAD)
    assert fasttfr.count("out") == 4
    assert (write(range(4, 13), PAD), ids(Reader("out", "auto"))) == (4, list(range(13)))


@pytest.mark.parametrize(
    ("row", "error", "problem"),
    [
        ({"id": "a"}, FeatureError, "'id'"),
        ({"id": [1, 2]}, FeatureError, "'id'"),
        ({}, FeatureError, "'id'"),
        ({"id": 1, "more": 2}, FileExistsError, "feature 'more' absent"),
    ],
)
def test_rows_must_fit_the_stored_schema(row, error, problem):
    def call():
        with ShardWriter("out", records_per_shard=4, append=True) as writer:
            writer.write(row)

    write(range(4))
    assert_refused(call, problem, error=error)
    assert_refused(lambda: write([1], compression="gzip"), "compression")


@pytest.mark.parametrize("finished", [False, True])
def test_a_second_writer_is_refused_while_the_first_is_open(finished):
    if finished:
        write(range(4))
    writer = ShardWriter("out", records_per_shard=4, append=True)
    with writer, pytest.raises(DatasetError, match="another job, with"):
        write([1])


def test_rows_of_release_1():
    shutil.copytree(RELEASE_1 / "rows", "out")
    before = list(Reader("out").records())
    options = json.loads(Path("out/_fasttfr/train.json").read_text())["options"]
    with ShardWriter("out", append=True, **options) as writer:
        writer.write(next(iter(Reader("out", "auto"))))
    assert list(Reader("out").records()) == [*before, before[0]]
