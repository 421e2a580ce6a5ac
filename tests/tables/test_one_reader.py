"""Every caller reads a table by the same rules."""

import gzip
import json
from pathlib import Path

import pytest
from archive_support import save_archive
from image_support import LABEL, TEXT, by_name, column, photos
from pictures import jpeg
from reading_support import command

import fasttfr
from fasttfr import DatasetError, FeatureError, FixedLenFeature, read_table, write_table

pa = pytest.importorskip("pyarrow")
parquet = pytest.importorskip("pyarrow.parquet")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

BOX = {"xmin": 1, "ymin": 2, "xmax": 5, "ymax": 6}
ROWS = [{"file": "a.jpg", "label": "dog", **BOX}, {"file": "b.jpg", "label": "cat", **BOX}]
CSV = "file,label,xmin,ymin,xmax,ymax\na.jpg,dog,1,2,5,6\nb.jpg,cat,1,2,5,6\n"
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
FILES = {
    "t.csv": CSV.encode(),
    "t.csv.gz": gzip.compress(CSV.encode("utf-16")),
    "t.tsv": CSV.replace(",", "\t").encode(),
    "t.jsonl": LINES.encode(),
    "t.jsonl.zst": pa.compress(LINES.encode(), "zstd", asbytes=True),
    "t.json": json.dumps(ROWS, indent=1).encode("utf-8-sig"),
}


def saved(data, name="t.csv"):
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return name


def images(**options):
    return fasttfr.write_images(
        photos(Path("in"), "a.jpg", "b.jpg"), "out", overwrite=True, **options
    )


def table(data, name="t.csv", **options):
    write_table(saved(data, name), "rows", overwrite=True, **options)
    return read_table("rows").to_pydict()


@pytest.mark.parametrize("name", FILES)
def test_each_format_serves_each_caller(name):
    assert table(FILES[name], name) == {key: [row[key] for row in ROWS] for key in ROWS[0]}
    assert column(images(table=name, labels="label"), TEXT) == {"a.jpg": b"dog", "b.jpg": b"cat"}
    boxes = column(images(annotations=name), "image/object/class/text")
    assert boxes == {"a.jpg": b"dog", "b.jpg": b"cat"}


def test_a_struct_in_a_label_table_gives_a_feature_for_each_field():
    rows = [{"file": "a.jpg", "p": {"n": 1, "q": [{"r": 2}, {"r": 3}]}}, {"file": "b.jpg"}]
    parquet.write_table(pa.Table.from_pylist(rows), "t.parquet")
    for name in (saved(json.dumps(rows), "t.json"), "t.parquet"):
        found = by_name(images(table=name, labels=None, columns="p"))
        assert [(row["p/n"], row["p/q/r"]) for _, row in sorted(found.items())] == [
            (1, [2, 3]),
            (None, None),
        ]


def test_a_column_that_is_not_used_is_not_read():
    far = pa.array([[2**62]] * 2, pa.list_(pa.timestamp("us")))  # Python cannot hold it.
    parquet.write_table(pa.Table.from_pylist(ROWS).append_column("far", far), "t.parquet")
    assert images(table="t.parquet", labels="label").records == 2
    assert images(annotations="t.parquet").records == 2
    with pytest.raises(DatasetError, match="'far': Python cannot hold"):
        images(table="t.parquet", labels="label", columns="far")


@pytest.mark.parametrize("text", ["a.jpg 7\nb.jpg 3\n", "a,7\nb,3", "in/a  7\r\nin/b\t3\r\n"])
@pytest.mark.parametrize("labels", ["auto", "label"])
def test_the_second_column_of_a_list_without_a_header_is_the_label(text, labels):
    report = images(table=saved(text, "train.txt"), labels=labels)
    assert column(report, LABEL) == {"a.jpg": 7, "b.jpg": 3}


def test_a_list_without_a_header_mixes_no_splits():
    source = photos(Path("tree"), "train/a.jpg", "test/b.jpg", "more/c.jpg")
    with pytest.raises(DatasetError, match="look like splits"):
        fasttfr.write_images(source, "out", table=saved("a.jpg 0\nb.jpg 1\nc.jpg 0\n"))


def test_a_word_among_the_class_numbers_of_boxes_needs_the_classes():
    name = saved(CSV.replace("dog", "1").replace("cat", "?"))
    with pytest.raises(DatasetError, match=r"line 3, column 'label': '\?' is no number.*classes="):
        images(annotations=name)
    assert images(annotations=name, classes=["1", "?"]).records == 2


def test_a_list_of_ids_keeps_its_first_line():
    assert images(table=saved("a\nb\n", "train.txt"), labels=None).records == 2
    with pytest.raises(ValueError, match="say where labels come from"):
        images(table="train.txt")


@pytest.mark.parametrize(
    ("name", "text", "columns"),
    [
        ("t.csv", "a,b,\nx,y,z\n", {"a": ["x"], "b": ["y"], "column_3": ["z"]}),
        ("t.csv", "tags\na|b\nc|d\na|c\n", {"tags": ["a|b", "c|d", "a|c"]}),
        ("t.csv", "text\nhi\na; b\n", {"text": ["hi", "a; b"]}),
        ("t.csv", "word\nword\nis\n", {"word": ["word", "is"]}),
        (
            "t.tsv",
            'a\tb\n"Hi" he said\t1\n"x\ty"\t2\n',
            {"a": ['"Hi" he said', "x\ty"], "b": [1, 2]},
        ),
        ("t.csv", "land,2019,2020\nFR,1,2\n", {"land": ["FR"], "2019": [1], "2020": [2]}),
        ("t.csv", "n\n1984\nEmma\nUlysses\n", {"n": ["1984", "Emma", "Ulysses"]}),
    ],
)
def test_an_ordinary_file_keeps_every_row_and_cell(name, text, columns):
    assert table(text, name) == columns


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("1,2.5,cat\n2,3.5,dog\n", "line 1: this row holds numbers"),
        ("ann,cat\nbob,dog\ncy,cat\n", "line 1: this row holds 'cat'"),
        ("# a, b\nx,y\nz,w\n", "line 1: this row is like a comment"),
        ("tags\na;b\nc;d\ne;f\n", "line 1: 'tags' could be a title or a column's name"),
        ("a,b\nr1,x,1\nr2,y,2\n", "line 2: 3 cells under 2"),
        ("a,b\nx,y\na,b\n", "line 3: this row equals the header"),
        ("t,heat\n-,-\n1,2\n", "line 2: this row could be units"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "line 4: this row could be the others' sum"),
        ("a,b,c\n1,2,3\n4,5", "line 3: the file ends after 2 cells"),
        ("a,b\nx,2\nMade by me\n", "line 3: 1 cell under 2"),
        ('a,b\n"Hi" he said,2\n', "line 2: .*quotes"),
    ],
)
def test_a_row_with_two_readings_is_refused(text, problem):
    with pytest.raises(DatasetError, match=f"{problem}.*as a frame"):
        table(text)
    assert not Path("rows").exists()


def test_naming_a_column_shows_the_header():
    assert table("name,5\nx,1\n", columns=["name", "5"]) == {"name": ["x"], "5": [1]}


def test_a_mark_for_no_value_is_no_split_or_class_of_boxes_unasked():
    options = {"table": saved("file,set\na,EU\nb,NA\n"), "labels": None, "split_column": "set"}
    with pytest.raises(DatasetError, match=r"line 3, column 'set': 'NA' could be a split.*string"):
        images(**options)
    with pytest.raises(DatasetError, match=r"line 3, column 'label': 'NA' could be a class"):
        images(annotations=saved(CSV.replace("cat", "NA"), "boxes.csv"))
    declared = images(columns={"set": FixedLenFeature([], "string")}, **options)
    assert declared.splits == {"EU": 1, "NA": 1}
    boxes = fasttfr.write_images("in", "boxes", annotations="boxes.csv", classes=["dog", "NA"])
    assert column(boxes, "image/object/class/text")["b.jpg"] == b"NA"


def test_a_label_table_and_a_function_round_no_amount_or_time():
    with pytest.raises(FeatureError, match=r"line 3, column 'x': 1234567\.89 would.*columns="):
        images(table=saved("file,x\na,1.5\nb,1234567.89\n"), labels=None, columns="x")
    with pytest.raises(FeatureError, match=r"b\.jpg, feature 'x'.*return np\.float32"):
        images(features=lambda path: {"x": {"a": 0.5, "b": 1767225630}[path.stem]})


@pytest.mark.parametrize("depth", [40, 100_000])
def test_deep_nesting_is_refused(depth):
    name = saved('{"file": "a.jpg", "k": ' + "[" * depth + "]" * depth + "}", "t.jsonl")
    value = []
    for _ in range(min(depth, 2000)):
        value = [value]
    for source in (name, {"k": [value]}):
        with pytest.raises(DatasetError, match="nested more than 32 deep"):
            write_table(source, "rows")
    with pytest.raises(DatasetError, match=r"line 1.*nested more than 32 deep"):
        images(table=name, labels=None, columns="k")


def test_a_missing_part_is_refused_unless_the_files_are_listed():
    Path("d").mkdir()
    parts = [f"d/train-0000{number}-of-00003.parquet" for number in range(3)]
    for part in parts[:2]:
        parquet.write_table(pa.table({"image": [jpeg()]}), part)
    for number, call in enumerate((write_table, fasttfr.write_images)):
        for source in ("d", "d/*.parquet"):
            with pytest.raises(DatasetError, match=r"lacks 'train-00002-of-00003\.parquet'.*list"):
                call(source, "none")
        report = call(parts[:2], f"listed{number}")
        assert report.records == 2 and not report.classes
    parquet.write_table(pa.table({"image": [jpeg()]}), parts[2])
    assert write_table("d/train-0000[01]*", "chosen").records == 2


def test_a_gap_among_numbered_tars_is_refused(tmp_path):
    Path("d").mkdir()
    archive = Path(save_archive(tmp_path, "pax tar", {"a.jpg": jpeg()})).read_bytes()
    parts = [saved(archive, f"d/shard-00000{number}.tar") for number in (0, 1, 3)]
    with pytest.raises(DatasetError, match=r"lacks 'shard-000002\.tar'"):
        fasttfr.write_images("d/*.tar", "out")
    assert fasttfr.write_images(parts, "out").records == 3


def test_pictures_in_partitions_have_that_column_and_no_work_files():
    rows = pa.table({"image": [jpeg(n) for n in range(3)], "kind": ["cat", "dog", "cat"]})
    parquet.write_to_dataset(rows, "d", partition_cols=["kind"])
    parquet.write_to_dataset(rows, "d/_temporary")
    assert fasttfr.write_images("d", "out", labels="kind").class_counts == {"cat": 2, "dog": 1}


def test_times_beyond_the_year_9999_are_exported_as_text():
    last = 253402300799
    far = pa.array([last + 1], pa.timestamp("s"))
    east = pa.array([[last]], pa.list_(pa.timestamp("s", "+09:00")))
    write_table({"far": far, "east": east}, "rows")
    assert command("export", "rows", "rows.jsonl")[0] == 0
    expected = {"far": "10000-01-01T00:00:00", "east": ["9999-12-31T23:59:59+00:00"]}
    assert json.loads(Path("rows.jsonl").read_text()) == expected
