"""Tables and folders whose labels could be read in two ways."""

import pytest
from image_support import LABEL, column, photos

from fasttfr import DatasetError, count, write_images

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:skipped")


@pytest.fixture
def write(tmp_path):
    source = photos(tmp_path / "in", "1.jpg", "2.jpg", "3.jpg", "4.jpg")

    def call(*labels, table=None, **options):
        lines = [f"{number}.jpg,{label}" for number, label in enumerate(labels, 1)]
        (tmp_path / "t.csv").write_text(table or "\n".join(["file,y", *lines]))
        options = {"labels": "y", "shuffle": False} | options
        return write_images(source, tmp_path / "out", table=tmp_path / "t.csv", **options)

    return call


def ids(report):
    return [label for _, label in sorted(column(report, LABEL).items())]


def numbered_folders(tmp_path, **options):
    source = photos(tmp_path / "folders", "1/a.jpg", "2/b.jpg", "3/c.jpg")
    return write_images(source, tmp_path / "out", split="test", **options)


@pytest.mark.parametrize("labels", ["1,2,1,", "1,2,1,NA", "1.0,2.0,1.0,", "1.0,2.0,1.0,nan"])
def test_numerals_among_the_classes_are_names_however_a_blank_is_saved(write, labels):
    assert ids(write(*labels.split(","), classes=["1", "2", "3"])) == [0, 1, 0]


def test_numerals_follow_the_classes_of_another_split(write, tmp_path):
    numbered_folders(tmp_path)
    assert ids(write(1, 2, 3, 3)) == [0, 1, 2, 2]


def test_numbered_folders_are_refused_beside_a_split_with_other_ids(write, tmp_path):
    assert ids(write(1, 2, 3, 3)) == [1, 2, 3, 3]
    with pytest.raises(DatasetError, match="class '1' would be 0 here, but is 1 in 'train'"):
        numbered_folders(tmp_path)
    assert ids(numbered_folders(tmp_path, label_offset=1, overwrite=True)) == [1, 2, 3]


def test_ids_are_refused_beside_a_split_that_numbers_them_otherwise(tmp_path):
    numbered_folders(tmp_path)
    with pytest.raises(DatasetError, match="class '1' would be 1 here, but is 0 in 'test'"):
        write_images(photos(tmp_path / "in", "a.jpg"), tmp_path / "out", labels={"a.jpg": 1})


@pytest.mark.parametrize("label", ["1 200", '"1,200"'])
def test_two_labels_in_a_cell_are_no_number(write, label):
    with pytest.raises(DatasetError, match=r"line 3, column 'y': '1.200' could be one label"):
        write(7, label, '"2,000,000"' if "," in label else 5, 5)
    assert ids(write(7, 1200, 5, 5)) == [7, 1200, 5, 5]


def test_a_mark_for_no_value_among_names_is_refused(write):
    with pytest.raises(DatasetError, match="line 4, column 'y': 'NA' could be a class"):
        write("EU", "AS", "NA", "EU")
    listed = write("EU", "AS", "NA", "EU", classes=["AS", "EU", "NA"], overwrite=True)
    assert ids(listed) == [1, 0, 2, 1]


@pytest.mark.parametrize("suffix", ["JPG", "png"])
def test_a_count_is_not_taken_for_ids_beside_file_names_that_fit_nothing(write, suffix):
    table = "file,y,count\n" + "".join(f"{n}.{suffix},{n},{5 - n}\n" for n in range(1, 5))
    with pytest.raises(DatasetError, match=rf"'1\.{suffix}'; correct those names, or pass id_col"):
        write(table=table)
    assert ids(write(table=table, id_column="count")) == [4, 3, 2, 1]


def test_a_column_named_folder_is_refused(write):
    rows = "\n1,cat\n2,dog\n3,cat\n4,dog"
    with pytest.raises(DatasetError, match=r"or the column 'folder'.*rename that column"):
        write(table="id,folder" + rows, labels="folder")
    assert ids(write(table="id,y" + rows)) == [0, 1, 0, 1]


def test_splits_that_differ_in_letter_case_are_refused(write):
    table = "id,y,set\n1,0,train\n2,0,test\n3,0,train\n4,0,"
    with pytest.raises(DatasetError, match=r"line 5 has the split 'Train', and .*line 2 has"):
        write(table=table + "Train", split_column="set")
    assert write(table=table + "train", split_column="set").splits == {"test": 1, "train": 3}


def test_two_open_quotes_swallow_no_rows(write):
    with pytest.raises(DatasetError, match="line 2: a quote is not closed"):
        write(table='id,y,note\n1,a,"big\n2,b,x\n3,b,"small\n4,a,y')
    assert write(table='id,y,note\n1,a,"two\nlines"\n2,"b" ,x\n3,b,\n4,a,y').records == 4


def test_a_new_division_takes_the_place_of_the_old(write, tmp_path):
    write(0, 0, 0, 0, split={"train": 0.5, "val": 0.5})
    write(0, 0, 0, 0, split={"train": 0.75, "validation": 0.25}, overwrite=True)
    assert count(f"{tmp_path}/out/train-*") == 3
    assert not list(tmp_path.glob("out/val-*"))


def test_a_split_that_a_table_no_longer_names_goes(write, tmp_path):
    table = "id,y,set\n1,0,train\n2,0,train\n3,0,train\n4,0,"
    write(table=table + "val", split_column="set")
    write(table=table + "train", split_column="set", overwrite=True)
    assert count(tmp_path / "out") == 4
    assert not list(tmp_path.glob("out/val-*"))
