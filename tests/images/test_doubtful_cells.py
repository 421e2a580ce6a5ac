"""Cells and folders with two readings say so, and the advice works when it is followed."""

import pytest
from image_support import photos

from fasttfr import DatasetError, FeatureError, FixedLenFeature, Reader, VarLenFeature, write_images

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def write(tmp_path):
    def call(text, **options):
        (tmp_path / "t.csv").write_text(text)
        source = photos(tmp_path / "in", "a.jpg", "b.jpg")
        options = {"labels": None, "shuffle": False, "overwrite": True} | options
        write_images(source, tmp_path / "out", table=tmp_path / "t.csv", **options)
        return list(Reader(tmp_path / "out", "auto"))

    return call


@pytest.mark.parametrize("cells", [("10 120 200 300", "10 120 200 050"), ('"4,10"', '"3,07"')])
def test_one_cell_that_is_no_list_does_not_settle_the_others(write, cells):
    with pytest.raises(DatasetError, match="for the list"):
        write("id,x\na,{}\nb,{}\n".format(*cells), columns=["x"])


@pytest.mark.parametrize(
    ("delimiter", "cell"), [("\t", "0,5 0,25"), (";", "[0,5 0,25]"), (";", "1,25")]
)
def test_decimal_commas_are_not_split(write, delimiter, cell):
    with pytest.raises(DatasetError, match="decimal marks or separators"):
        text = f"id|x\na|{cell}\nb|1\n".replace("|", delimiter)
        write(text, columns={"x": VarLenFeature("float32")})


def test_a_declaration_beside_all_other_columns(write):
    first, _ = write("id,x,y\na,1 2,5\nb,3,6\n", columns={"all": None, "x": VarLenFeature("int64")})
    assert (first["id"], first["x"].tolist(), first["y"]) == (b"a", [1, 2], 5)


def test_a_label_column_under_the_labels_own_key_can_be_declared(write):
    options = {"labels": "label", "preset": "tfds"}
    columns = {"label": FixedLenFeature([], "string")}
    rows = write("id,label\na,x|y\nb,x\n", columns=columns, **options)
    assert [row["label"] for row in rows] == [1, 0]


def test_rounding_beside_fractions(write):
    text = "id,x\na,17031839100\nb,1.5\n"
    with pytest.raises(FeatureError, match=r"every digit, pass .*'string'.* rounding, .*'float32'"):
        write(text, columns=["x"])
    assert write(text, columns={"x": FixedLenFeature([], "string")})[0]["x"] == b"17031839100"
    assert write(text, columns={"x": FixedLenFeature([], "float32")})[1]["x"] == 1.5


@pytest.mark.parametrize("names", [("faces_part1", "faces_part2"), ("VOC2007", "VOC2012")])
def test_parts_of_a_named_collection(tmp_path, names):
    source = photos(tmp_path / "in", *(f"{name}/a.jpg" for name in names))
    with pytest.raises(DatasetError, match=r"numbered parts.*labels='folder'"):
        write_images(source, tmp_path / "out")
    assert write_images(source, tmp_path / "out", labels="folder").classes == list(names)
