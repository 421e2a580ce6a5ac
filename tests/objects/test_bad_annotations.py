"""What cannot be read as it was meant is an error that names its place, and nothing is written."""

from pathlib import Path

import pytest
from archive_support import tar_of
from object_support import (
    BOXES,
    coco_of,
    fractions,
    save_coco,
    save_pictures,
    save_table,
    save_voc,
    save_yolo,
    voc_of,
)
from pictures import jpeg, save_files

import fasttfr
from fasttfr import DatasetError


@pytest.mark.parametrize(
    ("section", "change", "words"),
    [
        ("annotations", {"bbox": [1, 2, 3]}, r"annotations\[1\]: expected \[x, y, width, height\]"),
        ("annotations", {"bbox": [1, 2, None, 4]}, r"annotations\[1\]: .*(expected|blank)"),
        ("annotations", {"bbox": [1, 2, 1e999, 4]}, r"annotations\[1\]: .*infinite"),
        ("annotations", {"category_id": 7}, r"annotations\[1\]: its category_id 7 is not among"),
        ("annotations", {"area": "large"}, r"annotations\[1\]: expected a number as 'area'"),
        ("images", {"id": 0}, r"images\[0\]: its id 0 is that of item 1 too"),
        ("images", {"file_name": None}, r"images\[1\]: expected a name"),
        ("images", {"file_name": "a.jpg"}, r"images\[0\] and .*images\[1\] both name.*merge"),
        ("categories", {"name": "cat"}, "is named 'cat', and so is another"),
    ],
)
def test_coco_items(refuse, section, change, words):
    document = coco_of()
    document[section][1] |= change
    refuse(save_coco(document), words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b'{"images": [\n{"id": ', "not JSON.*line 2"),
        (b'[{"image_id": 1, "bbox": [1, 2, 3, 4]}]', "not a COCO file.*got `array`"),
        (b'{"things": []}', "not a COCO file.*`images`"),
        (b'{"x":' + b"[" * 100_000, "not JSON"),
        (b'{"images": "caf\xe9"}', "line 1: the text is not UTF-8"),
    ],
    ids=range(5),
)
def test_coco_files(refuse, text, words):
    Path("coco.json").write_bytes(text)
    refuse("coco.json", rf"^coco\.json.*{words}")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b"</annotation>", b"", "not XML.*line 5"),
        (b"<xmin>20</xmin>", b"<xmin>20px</xmin>", "object 1: expected a number in <xmin>"),
        (b"<ymax>20</ymax>", b"", "object 0: expected a number in <ymax>"),
        (b"<name>dog</name>", b"", "object 0: expected a <name>"),
        (b"annotation>", b"annotations>", "not Pascal VOC"),
        (b"<annotation>", b'<!DOCTYPE a [<!ENTITY x "y">]><annotation>', "never expanded"),
        (b"<annotation>", b'<!DOCTYPE a [<!ENTITY x SYSTEM "a.txt">]><annotation>', "never exp"),
    ],
)
def test_voc(refuse, old, new, words):
    save_files(save_voc(), {"a.xml": voc_of("a.jpg", BOXES["a.jpg"]).replace(old, new)})
    refuse("voc", rf"^voc/a\.xml.*{words}")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (b"cat .5 .5 .1 .1", "expected numbers"),
        (b"0 0,5 0,5 0,1 0,1", "expected numbers"),
        (b"-1 .5 .5 .1 .1", "class number from 0"),
        (b"0 .5 .5 .1 .1 .98", "5 numbers follow"),
        (b"0 .5 .5 .2 .2 .4 .4 2 .6 .6 2", "kpt_shape"),
        (b"0 .5 nan .1 .1", "blank or infinite"),
        (b"0 20 20 10 10", "in pixels, where fractions"),
        (b"2 .5 .5 .1 .1", "class 2 has no name"),
    ],
)
def test_yolo(refuse, line, words):
    save_files(save_yolo(), {"a.txt": b"0 .5 .5 .1 .1\n" + line})
    refuse("labels", rf"^labels/a\.txt, line 2: .*{words}")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("train: images\nnames: [cat, dog\nnc: 2", "line 3: it is not YAML"),
        ("train: images\nnames: [cat]\nnc: 2", "`nc` is '2', but there are 1 names"),
        ("train: photos\nnames: [cat, dog]", "`train` is 'photos', but there is none.*remove"),
        ("names: [cat, dog]", "names no images"),
    ],
)
def test_yolo_datasets(write, settings, words):
    save_yolo()
    Path("data.yaml").write_text(settings)
    with pytest.raises(DatasetError, match=rf"^data\.yaml.*{words}"):
        fasttfr.write_images("data.yaml", "out")


def test_fractions_where_pixels_belong(refuse):
    refuse(save_voc(fractions()), r"a\.xml, object 0: .*in fractions, where pixels belong")
    refuse(save_coco(coco_of(fractions())), r"annotations\[0\]: .*in fractions")
    refuse(save_table(fractions()), r"line 2: .*pass box_format='xyxy_fraction'")
    refuse(save_table(header="file,class,xmin_fraction,ymin,xmax,ymax"), "in pixels, where")


@pytest.mark.parametrize(
    ("header", "words"),
    [
        ("file,class,a,b,c,d", "cannot tell.*'file', 'class', 'a', 'b', 'c', 'd'"),
        ("file,notes,xmin,ymin,xmax,ymax", "cannot tell the classes.*'notes'"),
        ("what,class,xmin,ymin,xmax,ymax", "cannot tell.*'what'.*id_column"),
    ],
)
def test_columns_that_cannot_be_told(refuse, header, words):
    refuse(save_table(header=header), words)


@pytest.mark.parametrize(
    ("box", "words"),
    [
        (("cat", 1, "x", 3, 4), "line 2, column 'ymin': 'x' is no number"),
        (("cat", 1, "", 3, 4), "line 2: a coordinate is blank"),
        (("", 1, 2, 3, 4), "line 2, column 'class': the box has no class"),
    ],
)
def test_cells(refuse, box, words):
    refuse(save_table(BOXES | {"a.jpg": [box]}), words)


def test_an_unknown_class_gets_the_nearest_known_one(refuse):
    boxes = BOXES | {"b.v2.jpg": [("catt", 0, 0, 10, 30)]}
    words = r"b\.v2\.xml, object 0: the class 'catt' is not among.*did you mean 'cat'"
    refuse(save_voc(boxes), words, classes=["cat", "dog"])


def test_a_table_of_boxes_as_the_table(refuse):
    refuse(None, "both name 'a.jpg'.*annotations", table=save_table(), labels="class")


def test_annotations_of_other_images(refuse):
    refuse(save_voc({"x.jpg": BOXES["a.jpg"]}), "'x'")
    refuse("nowhere", "no folder or file", FileNotFoundError)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"annotations": 3}, TypeError, "annotations must be"),
        ({"annotations": None, "masks": True}, ValueError, "pass those too"),
        ({"masks": 3}, TypeError, "masks must be"),
        ({"masks": True}, DatasetError, "has no outlines"),
        ({"preset": "imagenet"}, ValueError, "leave it out"),
    ],
)
def test_arguments(refuse, options, error, words):
    refuse(words=words, error=error, **{"annotations": save_voc()} | options)


@pytest.mark.parametrize(
    ("header", "cells", "words"),
    [
        ("class,x1,y1,x2,y2,x3,y3,x4,y4", "cat,9,1,30,9,25,30,4,22", "a polygon's corners"),
        ("class,width,height,xmin,ymin,xmax,ymx", "cat,80,40,1,2,30,30", "tell the boxes"),
        ("class,xmin,ymin,xmax,ymax,difficult", "cat,1,2,3,4,Y", "'difficult': expected 0 or 1"),
        ("class,xmin,ymin,xmax,ymax", 'cat,1,2,"1,200",4', "'xmax': '1,200'.*as a frame"),
        (
            "class_id,image_type,xmin,ymin,xmax,ymax",
            "1,day,1,2,3,4\na.jpg,2,day,1,2,3,4",
            "'image_type' and 'class_id' disagree",
        ),
    ],
)
def test_tables_that_would_be_misread(refuse, header, cells, words):
    Path("boxes.csv").write_text(f"file,{header}\na.jpg,{cells}\n")
    refuse("boxes.csv", words)


def test_yolo_names_in_another_order_and_case(refuse):
    refuse(save_yolo(), "'cat' is not among.*did you mean 'Cat'", classes=["Dog", "Cat"])


@pytest.mark.parametrize("first", ["a.jpg,8,4,40,20,dog", "a.jpg,0,0,40,20,dog"])
def test_a_table_without_a_header(refuse, first):
    Path("boxes.csv").write_text(f"{first}\nb.v2.jpg,0,0,10,30,cat\n")
    refuse("boxes.csv", r"^boxes\.csv.* no header.*add a first line that names the columns")


def test_annotations_that_an_archive_lacks_are_named_as_they_were_given():
    Path("set.tar").write_bytes(tar_of({"set/a.jpg": jpeg()}))
    with pytest.raises(FileNotFoundError, match=r"'set.tar/coco.json'; 'set.tar' holds 'set/'"):
        fasttfr.write_images("set.tar", "new", annotations="set.tar/coco.json")


def test_a_call_that_forgets_its_annotations_is_told_so():
    fasttfr.write_images(save_pictures(), "new", annotations=save_coco())
    with pytest.raises(FileExistsError, match=r"was written with annotations=; pass"):
        fasttfr.write_images("images", "new")
