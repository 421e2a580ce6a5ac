"""Labels and features from tables, as people save them."""

import csv
import unicodedata

import pytest
from image_support import LABEL, TEXT, by_name, column, names, photos, reasons

from fasttfr import DatasetError, FeatureError, write_images

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
CLEAN = "id,kind,age,kg\n001.jpg,cat,3,4.5\n002.jpg,dog,,31\ncafé.jpg,cat,12,-0.25\n"
WANTED = {"a/001.jpg": "0 3 4.5", "a/002.jpg": "1 None 31.0", "b/café.jpg": "0 12 -0.25"}
SEMICOLONS = CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25")
SAVED = {
    "clean": CLEAN,
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "semicolons": SEMICOLONS,
    "declared": "sep=;\n" + SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "title": "Animals, by kind\n\n" + CLEAN,
    "spaces": CLEAN.replace(",", " , "),
    "stems": CLEAN.replace(".jpg", ""),
    "folders": CLEAN.replace("\n0", "\n.\\a\\0").replace("café", "in/b/café"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "missing": CLEAN.replace(",,", ",NA,"),
    "full width": CLEAN.replace("12", "\uff11\uff12"),
}


@pytest.fixture
def write(tmp_path):
    source = photos(tmp_path / "in", *WANTED)

    def call(table, labels="kind", **options):
        if isinstance(table, str | bytes):
            (tmp_path / "t.csv").write_bytes(table.encode() if isinstance(table, str) else table)
            table = tmp_path / "t.csv"
        out = tmp_path / "out"
        return write_images(source, out, table=table, labels=labels, overwrite=True, **options)

    return call


def values(write, table):
    found = by_name(write(table, columns=["age", "kg"]))
    return {name: f"{row[LABEL]} {row['age']} {row['kg']}" for name, row in found.items()}


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_same_records(write, form):
    assert values(write, SAVED[form]) == WANTED


def test_frames_and_parquet_give_the_same_records(write, tmp_path):
    pandas, arrow = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    write(CLEAN)
    frame = pandas.read_csv(tmp_path / "t.csv")
    indexed, parquet = frame.set_index("id"), tmp_path / "t.parquet"
    frame.to_parquet(parquet)
    unnamed = indexed.rename_axis(None)
    categories = frame.convert_dtypes().astype({"kind": "category"})
    for table in (
        frame,
        indexed,
        unnamed,
        unnamed.to_csv(),
        categories,
        arrow.table(frame),
        parquet,
    ):
        assert values(write, table) == WANTED
    with pytest.raises(DatasetError, match="no rows"):
        write(frame[:0])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (CLEAN.encode("cp1252"), "line 4.*not UTF-8"),
        (b"PK\3\4", "spreadsheet"),
        ("id,kind\n", "no rows"),
        (CLEAN.replace("kind", "KIND"), "did you mean 'KIND'"),
        (CLEAN.replace("age", "kg"), "two columns named 'kg'"),
        (CLEAN.replace("4.5", "4,5"), "line 2: 5 cells"),
        (CLEAN.replace("dog", '"dog'), "line 3: a quote is not closed"),
        (CLEAN.replace("12", '"1,200"'), "line 4.*1200 or 1.2"),
        (CLEAN + "002,cat,1,1\n", "line 3 and .*line 5 both name 'a/002.jpg'"),
        ("id,kind,age,kg\n1,cat,7,7\n", "leading zeros"),
        ("id,kind,age,kg\n001,cat,002,7\n002,cat,001,7\n", "id_column='id'"),
    ],
)
def test_a_bad_table_names_the_cause(write, tmp_path, table, message):
    with pytest.raises(DatasetError, match=message):
        values(write, table)
    assert not (tmp_path / "out").exists()


def test_an_ambiguous_id_names_its_images(write, tmp_path):
    photos(tmp_path / "in", "b/001.jpg")
    with pytest.raises(DatasetError, match=r"line 2.*'a/001.jpg', 'b/001.jpg'"):
        write(CLEAN)


def test_misses_are_reported_both_ways(write):
    with pytest.warns(UserWarning) as caught:
        report = write(CLEAN.replace("002", "003"))
    assert "1 row without an image: '003.jpg'" in str(caught[0].message)
    assert (report.records, report.unused_rows) == (2, 1)
    assert "no row" in reasons(report)["002.jpg"]


def test_a_sparse_column_of_file_names_is_not_the_id(write):
    report = write("id,kind,copy_of\n001,x,\n002,y,001.jpg\ncafé,z,\n")
    assert column(report, TEXT) == dict(zip(WANTED, [b"x", b"y", b"z"], strict=True))


def test_ids_and_codes_stay_text(write):
    table = "id,kind,zip\n001,5,01\n002,7,20\ncafé,5,3\n"
    row = by_name(write(table, columns="all", id_column="id"))["a/002.jpg"]
    assert (row["id"], row["zip"], row["kind"], row[LABEL]) == (b"002", b"20", 7, 7)
    assert column(write(table, classes=["7", "5"]), LABEL)["a/002.jpg"] == 0


@pytest.mark.parametrize("number", ["1", "0,5"])
def test_one_word_among_numbers_is_refused(write, number):
    table = f"id;kind\n001;{number}\n002;{number}\ncafé;#DIV/0!\n"
    with pytest.raises(DatasetError, match="line 4, column 'kind': '#DIV/0!' is no number"):
        write(table)


def test_a_row_without_an_image_decides_no_type(write):
    with pytest.warns(UserWarning, match="1 row without an image"):
        assert values(write, CLEAN + "Total,N/A,?,kg\n") == WANTED


def test_a_very_long_cell_is_read(write):
    limit, mask = csv.field_size_limit(), "1 22 " * 40_000 + "x"
    assert column(write(CLEAN.replace("dog", mask)), TEXT)["a/002.jpg"] == mask.encode()
    assert csv.field_size_limit() == limit


def test_a_column_cannot_take_a_standard_key(write):
    with pytest.raises(FeatureError, match="'age' is in use"):
        write(CLEAN, columns="age", keys={LABEL: "age"})


def test_a_column_names_the_splits(write):
    report = write(CLEAN, labels="folder", split_column="kind")
    assert (report.splits, names(report, "dog")) == ({"cat": 2, "dog": 1}, ["a/002.jpg"])
    with pytest.raises(DatasetError, match=r"line 3.*'a/b'"):
        write(CLEAN.replace("dog", "a/b"), split_column="kind")
    with pytest.raises(DatasetError, match="no 'set' for any image"):
        write("id,kind,set\n001,x,\n", split_column="set")
