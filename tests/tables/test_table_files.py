"""write_table from CSV, TSV, JSON Lines and Parquet as people save them."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
import re
import warnings
from pathlib import Path

import pytest
from pictures import save_files
from scale_support import tree

import fasttfr
from fasttfr import DatasetError, FixedLenFeature, VarLenFeature, read_table, write_table
from fasttfr._tables.opening import open_table
from fasttfr._tables.table import inferred_values

pa = pytest.importorskip("pyarrow")
parquet = pytest.importorskip("pyarrow.parquet")
pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ROWS = [{"name": "Zoë, jr", "age": 3, "kg": 1.5}, {"name": "b", "age": None, "kg": 2.0}]
TEXT = FixedLenFeature([], "string", "")


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("fasttfr._tables.delimited._BATCH_LETTERS", 256)
    monkeypatch.setattr("fasttfr._tables.json_rows._BATCH_LETTERS", 256)


def written(data, name="t.csv", **options):
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    write_table(name, "out", overwrite=True, **options)
    return read_table("out")


def column(cells, delimiter=",", **options):
    lines = (f'{number}{delimiter}"{cell}"\n' for number, cell in enumerate(cells))
    return written(f"n{delimiter}k\n" + "".join(lines), **options)["k"].to_pylist()


@pytest.mark.parametrize(
    "data",
    [
        'name,age,kg\n"Zoë, jr",3,1.5\nb,,2\n',
        '\ufeffname,age,kg\r\n"Zoë, jr",3,1.5\r\nb,NA,2\r\n\x1a',
        "name;age;kg\rZoë, jr;3;1,5\rb;;2",
        "sep=|\nname|age|kg\nZoe\u0308, jr|3|1.5\nb||2\n",
        "name\tage\tkg\nZoë, jr\t3.0\t1.5\nb\t\t2\n".encode("utf-16"),
        ' name , age, kg\n "Zoë, jr", 3 , "1.5"\n\n,,\nname,age,kg\n "b", , 2,,\n',
        'name,age,kg,\n"Zoë, jr",3,1.5,\nb,,2\n',
    ],
)
def test_ways_of_saving_give_the_same_table(data):
    assert written(data).to_pylist() == ROWS


def test_compressed_text():
    lines = "".join(json.dumps(row) + "\n" for row in ROWS)
    assert written(gzip.compress(lines.encode()), "t.jsonl.gz").to_pylist() == ROWS
    assert written(gzip.compress(b"a\tb\nx,y\t2\n"), "t.tsv.gz")["a"].to_pylist() == ["x,y"]
    with pytest.raises(OSError, match=r"t\.csv\.gz cannot be read"):
        written(gzip.compress(b"a\n1\n")[:-9], "t.csv.gz")


COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.mark.parametrize("codec", COMPRESSORS)
def test_a_later_stream_is_read_whole_or_refused(codec):
    """pbzip2 and pigz write several streams."""
    name, (first, second) = f"t.csv.{codec}", map(COMPRESSORS[codec], (b"a\n1\n", b"2\n3\n"))
    assert written(first + second, name)["a"].to_pylist() == [1, 2, 3]
    damaged = [b"?" + second[1:], second[:1], second[:-3]]
    if codec != "zst":  # pyarrow writes it without a checksum
        middle = len(second) // 2
        damaged.append(second[:middle] + bytes([second[middle] ^ 1]) + second[middle + 1 :])
    for later in damaged:
        with pytest.raises(OSError, match=f"{re.escape(name)} cannot be read"):
            written(first + later, name)


@pytest.mark.parametrize("codec", COMPRESSORS)
def test_a_compressed_part_of_only_zeros_is_refused(codec):
    save_files("d", {f"0.csv.{codec}": COMPRESSORS[codec](b"a\n1\n"), f"1.csv.{codec}": bytes(64)})
    with pytest.raises(OSError, match=rf"1\.csv\.{codec} cannot be read"):
        write_table("d", "out")


@pytest.mark.parametrize("seed", range(12))
def test_a_streamed_table_equals_the_same_file_as_labels(small_batches, seed):
    warnings.simplefilter("ignore")
    chance = random.Random(seed)
    pools = [
        ["1", "22", "-3"],
        ["1.0", "2.0"],
        ["0.5", "1e3", "1.250"],
        ["1,5", "1.000,25"],
        ["1,000,000", "2"],
        ["", "NA"],
        ["007", "+4"],
        ["a", 'say "hi"', "two\nlines", "x" * 700],
    ]
    kinds = [chance.sample(pools, 3) for _ in range(3)]
    rows = [
        [f"r{n}", *(chance.choice(own[chance.randint(0, n // 40)]) for own in kinds)]
        for n in range(chance.choice([70, 119]))
    ]
    text = io.StringIO()
    csv.writer(text, delimiter=chance.choice(",;\t")).writerows(
        [["id", "p", "q", "r"], *(row[: chance.choice([2, 4, 4, 4, 4])] for row in rows)]
    )
    Path("t.csv").write_text(text.getvalue(), newline="")
    labels = open_table("t.csv").read(lambda name: True)
    for name in labels.columns:
        try:
            expected = inferred_values(labels.cells(name))
        except DatasetError as error:
            with pytest.raises(DatasetError, match=re.escape(str(error).partition(";")[0])):
                written(text.getvalue(), columns=name)
        else:
            assert written(text.getvalue(), columns=name)[name].to_pylist() == expected


def test_a_type_that_changes_late_is_read_right(small_batches):
    assert column([1] * 200 + [0.5])[-2:] == [1.0, 0.5]
    assert column([1] * 200 + ["007"])[-2:] == ["1", "007"]
    assert column([""] * 200 + [7])[-2:] == [None, 7]
    assert column([1] * 200 + [10**20])[-1] == str(10**20)
    with pytest.raises(DatasetError, match=r"line 202, column 'k': 'x' is no number.*schema=\{"):
        column([1] * 200 + ["x"])
    assert column([1] * 200 + ["x"], schema={"k": TEXT})[-2:] == ["1", "x"]


def test_a_declared_list_has_one_separator_throughout(small_batches):
    cells = column(["ice cream"] * 100 + ["a|b"], schema={"k": VarLenFeature("string")})
    assert (cells[0], cells[-1]) == (["ice cream"], ["a", "b"])


def test_declared_text_stays_as_it_is():
    cells = [" a ", "Zoe\u0308", "12", ""]
    assert column(cells, schema={"k": TEXT}) == [*cells[:3], None]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ('a,b\n"x\ny",1\nw,z\n', {"schema": {"b": VarLenFeature("int64")}}, "line 4, column 'b'"),
        ("a,b\n1,2\n3,4\n5,6,7\n", {}, "line 4: 3 cells under 2 column names"),
        ('a,b\n1,"2\n3,4\n', {}, "line 2: a quote is not closed"),
        ('a,b\nx,"1,200"\n', {}, r"line 2, column 'b': '1,200' could be.*schema="),
        ("a,a\n1,2\n", {}, "two columns named 'a'"),
        ("a,b\n1,é\n".encode("cp1252"), {}, "line 2: the text is not UTF-8"),
        (b"a,b\n" + b"1,2\n" * 99 + b"1,\xe9\n", {}, "line 101.*save it as CSV"),
        ("", {}, "has no rows"),
        (b"PK\x03\x04", {}, "spreadsheet"),
        ("age\n1\n", {"columns": ["agee"]}, "no column 'agee' .did you mean 'age'"),
        ("age\n1\n", {"schema": {"agee": TEXT}}, "no column 'agee'"),
    ],
)
def test_bad_csv_names_its_place_and_writes_nothing(small_batches, data, options, message):
    with pytest.raises(DatasetError, match=message):
        written(data, **options)
    assert not Path("out").exists()


def test_titles_and_columns_without_names():
    with pytest.warns(UserWarning, match="names are taken from line 3, and 1 row is above"):
        assert written("Pets\n\na,b\n1,2\n").to_pylist() == [{"a": 1, "b": 2}]
    assert written(",a\n0,x\n1,y\n").to_pydict() == {"column_1": [0, 1], "a": ["x", "y"]}


def test_json_keeps_its_own_types(small_batches):
    first = {"day": "2020-01-01", "n": "7", "id": 2**62 + 1, "x": 1, "tags": [], "p": {"a": True}}
    last = {"x": float("inf"), "tags": ["t"], "p": {"b": 2}, "late": 1}
    lines = "".join(json.dumps(row) + "\r\n\n" for row in [first] * 20 + [last])
    rows = written("\ufeff" + lines, "t.jsonl").to_pylist()
    assert rows[0] == first | {"p": {"a": True, "b": None}, "late": None}
    assert rows[-1] == dict.fromkeys(first) | last | {"p": {"a": None, "b": 2}}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"k": "x"}', r"line 51, column 'k': 'x' does not fit.*schema=\{'k'"),
        ('{"k": true}', "line 51, column 'k': True does not fit"),
        (f'{{"k": {10**30}}}', "line 51, column 'k'"),
        ('{"k": ', "line 51: Expecting value"),
        ("[1]", "line 51: this is no object"),
    ],
)
def test_bad_json_names_its_line(small_batches, line, message):
    with pytest.raises(DatasetError, match=message):
        written('{"k": 1.5}\n' * 50 + line, "t.jsonl")


def test_a_declaration_settles_mixed_json():
    table = written('{"k": 1}\n{"k": "x"}\n{}', "t.jsonl", schema={"k": TEXT})
    assert table["k"].to_pylist() == ["1", "x", None]


def save_parquet(files):
    for name, columns in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        parquet.write_table(pa.table(columns), name)


def test_a_folder_of_parquet_with_partitions_and_growing_types():
    save_parquet(
        {
            "data/year=2023/0.parquet": {"n": pa.array([1], pa.int8())},
            "data/year=2024/0.parquet": {"n": [2**40], "new": ["x"]},
            "data/_temporary/0.parquet": {"n": [0]},
        }
    )
    Path("data/_SUCCESS").touch()
    write_table("data", "out")
    expected = {"n": [1, 2**40], "new": [None, "x"], "year": [2023, 2024]}
    assert read_table("out").to_pydict() == expected
    write_table("data/*/*.parquet", "chosen", columns=["year", "new"])
    assert read_table("chosen").to_pydict() == {"year": [2023, 2024], "new": [None, "x"]}


def test_parquet_files_that_disagree_show_the_declaration():
    save_parquet({"d/0.parquet": {"k": [1]}, "d/1.parquet": {"k": ["x"]}})
    with pytest.raises(DatasetError, match=r"'k' is int64 in d/0.* string in d/1.*schema=\{'k'"):
        write_table("d", "out")
    write_table("d", "out", schema={"k": TEXT})
    assert read_table("out")["k"].to_pylist() == ["1", "x"]
    Path("d/1.parquet").write_bytes(Path("d/1.parquet").read_bytes()[:-20])
    with pytest.raises(DatasetError, match=r"1\.parquet is damaged"):
        write_table("d", "other")


def test_files_of_a_folder_are_not_left_out_in_silence():
    save_files("d", {"0.csv": b"a\n1\n", "1.csv.lz4": b"\x04\x22\x4d\x18"})
    with pytest.raises(DatasetError, match=r"1\.csv\.lz4 is a table packed with"):
        write_table("d", "out")
    assert write_table("d/*.csv", "out").records == 1


def test_a_pattern_can_name_what_begins_with_an_underscore():
    save_files("d", {"a/_0.csv": b"a\n1\n", "a/1.csv": b"a\n2\n", "_tmp/_2.csv": b"a\n3\n"})
    write_table("d/*/_*.csv", "out")
    assert read_table("out").to_pydict() == {"a": [1]}


def test_several_text_files():
    save_files("d", {"0.csv": b"a,b\n1,x\n", "1.csv": b"b;a\ny;2\n", "2.csv": b""})
    write_table("d", "out")
    assert read_table("out").to_pydict() == {"a": [1, 2], "b": ["x", "y"]}
    for name, data, message in [
        ("3.csv", b"a,c\n1,2\n", "differ in the columns 'b', 'c'"),
        ("3.jsonl", b"{}", "choose one kind"),
        ("_delta_log/0.json", b"{}", "Delta"),
    ]:
        save_files("d", {name: data})
        with pytest.raises(DatasetError, match=message):
            write_table("d", "other")
    save_files("e", {"train.csv": b"a\n1\n", "test.csv": b"a\n2\n"})
    with pytest.raises(DatasetError, match="named like the splits"):
        write_table("e", "both")


@pytest.mark.parametrize(
    "source",
    [["train.csv", "val.csv"], ["d/train", "d/val"], ["d/train/*.csv", Path("d/val/0.csv")]],
    ids=["files", "folders", "a glob and a file"],
)
def test_a_list_of_several_splits_is_mixed_only_on_request(source):
    save_files(".", {"train.csv": b"a\n1\n", "d/train/0.csv": b"a\n1\n"})
    save_files(".", {"val.csv": b"a\n2\n", "d/val/0.csv": b"a\n2\n"})
    with pytest.raises(DatasetError, match="named like the splits"):
        write_table(source, "out")
    assert not Path("out").exists()
    assert write_table(source, "out", split="all").splits == {"all": 2}


def test_a_list_of_one_split_needs_no_name():
    save_files("test", {"a/train-0.csv": b"a\n1\n", "a/train-1.csv": b"a\n2\n"})
    assert write_table(["test/a/train-0.csv", "test/a/train-1.csv"], "out").splits == {"train": 2}


def test_sharding_arguments_and_workers(many_cores):
    table = pa.table({"id": range(200_000)})
    options = {"split": {"train": 0.75, "test": 0.25}, "shuffle": True, "shards": 2}
    for workers in (1, 5):
        report = write_table(table, f"by-{workers}", workers=workers, **options)
    assert report.splits == {"test": 50_000, "train": 150_000} and tree("by-1") == tree("by-5")
    assert read_table("by-1", split=["train", "test"]).sort_by("id").equals(table)
    assert write_table(table, "by-1", **options).resumed == 4
    with pytest.raises(FileExistsError, match="from other records"):
        write_table(table[::-1], "by-1", **options)
    assert fasttfr.verify("by-1").ok
