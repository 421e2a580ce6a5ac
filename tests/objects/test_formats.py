"""Every format gives the same objects, as its tools really write it."""

import codecs
import json
import shutil
from contextlib import nullcontext
from pathlib import Path

import pytest
from archive_support import zip_of
from object_support import (
    BOXES,
    FORMATS,
    HEIGHT,
    WIDTH,
    boxes_of,
    coco_of,
    fractions,
    ids_of,
    records,
    save_coco,
    save_pictures,
    save_table,
    save_voc,
    save_yolo,
    voc_of,
)
from pictures import jpeg, save_files, shard_bytes

import fasttfr
from fasttfr import DatasetError

each_format = pytest.mark.parametrize("save", FORMATS.values(), ids=FORMATS)


@each_format
def test_the_same_boxes(write, save):
    report = write(save())
    assert boxes_of(report) == fractions() and ids_of(report) == {"cat": 1, "dog": 2}
    assert (report.classes, report.class_counts) == (["cat", "dog"], {"cat": 2, "dog": 1})
    rows = records(report)
    assert rows["a.jpg"]["image/object/area"] == pytest.approx([32 * 16, 60 * 30])
    assert rows["a.jpg"]["image/object/is_crowd"] == [0, 0]
    assert rows["a.jpg"]["image/encoded"] == [Path("images/a.jpg").read_bytes()]
    assert len({int(row["image/source_id"][0]) for row in rows.values()}) == 3
    assert not {"image/class/label", "image/object/difficult"} & rows["a.jpg"].keys()


@each_format
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(write, save, encoding):
    path = Path(save())
    for file in path.iterdir() if path.is_dir() else [path]:
        file.write_bytes(file.read_text().replace("\n", "\r\n").encode(encoding))
    assert boxes_of(write(path)) == fractions()


@each_format
def test_a_zip_gives_the_bytes_of_its_folders(write, save):
    path = save()
    files = {str(file): file.read_bytes() for file in Path().rglob("*") if file.is_file()}
    Path("set.zip").write_bytes(zip_of(files))
    write(path, resize=32)
    fasttfr.write_images("set.zip/images", "out", annotations=f"set.zip/{path}", resize=32)
    assert shard_bytes("out") == shard_bytes("out0")


@each_format
def test_annotations_choose_the_images(write, save):
    save_pictures(names=[*BOXES, "other.jpg"])
    report = write(save())
    is_yolo = save is save_yolo
    assert (report.records, report.unannotated) == ((4, 0) if is_yolo else (3, 1))
    assert not report.skipped and ("unannotated: 1" in str(report)) != is_yolo


@each_format
def test_annotations_without_an_image(write, save):
    with pytest.warns(UserWarning, match="1 annotated file without an image: 'gone"):
        report = write(save(BOXES | {"gone.jpg": BOXES["a.jpg"]}))
    assert report.unused_rows == 1 and report.class_counts == {"cat": 2, "dog": 1}


@each_format
def test_boxes_that_stick_out_or_are_empty(write, save):
    odd = [("cat", -8, 4, 88, 20), ("dog", 9, 9, 9, 20), ("dog", 30, 9, 20, 20)]
    path = save(BOXES | {"b.v2.jpg": [*odd, ("dog", 90, 4, 100, 20), ("dog", 0, 0, 80, 40)]})
    with pytest.warns(UserWarning, match="dropped 3 boxes"):
        report = write(path)
    assert boxes_of(report)["b.v2.jpg"] == [("cat", 0, 0.1, 1, 0.5), ("dog", 0, 0, 1, 1)]
    assert report.clipped == 1 and report.class_counts == {"cat": 2, "dog": 2}
    assert [each.reason for each in report.dropped] == [
        "the box of object 1 ('dog') is empty or inverted",
        "the box of object 2 ('dog') is empty or inverted",
        "the box of object 3 ('dog') lies outside the picture",
    ]
    with pytest.warns(UserWarning):
        again = fasttfr.write_images("images", "out0", annotations=path)
    assert (again.resumed, again.clipped, again.dropped) == (1, 1, report.dropped)
    with pytest.raises(DatasetError, match="empty or inverted; correct it"):
        write(path, on_error="raise")
    with pytest.raises(DatasetError, match=r"a\.jpg.*outside the picture"):
        write(
            save({"a.jpg": [("dog", 90, 4, 100, 20)]} | {"b.v2.jpg": BOXES["a.jpg"]}),
            on_error="raise",
        )


def test_a_stated_size_that_fits_neither_way(write):
    save_files("images", {"a.jpg": jpeg(0, 20, 40)})
    with pytest.warns(UserWarning, match="state 80 x 40 pixels, but it has 40 x 20"):
        assert write(save_coco()).records == 2
    with pytest.raises(fasttfr.ImageError, match="state 80 x 40"):
        write(save_voc(), on_error="raise", resize=16)


def test_what_coco_states_is_kept(write):
    document = coco_of()
    document["annotations"][0] |= {"area": 100, "iscrowd": 1, "image_id": "0", "category_id": 2.0}
    document["images"][0]["date_captured"] = float("nan")
    row = records(write(save_coco(document), resize=(20, 40)))["a.jpg"]
    assert row["image/object/area"] == pytest.approx([25, 450])
    assert (row["image/object/is_crowd"], row["image/source_id"]) == ([1, 0], [b"0"])


def test_voc_as_its_tools_write_it(write):
    part = b"<part><name>head</name><bndbox><xmin>1</xmin></bndbox></part><difficult>1</difficult>"
    save_voc()
    Path("voc/b.v2.xml").unlink()
    save_files(
        "voc",
        {
            "a.xml": voc_of("x", BOXES["a.jpg"], (0, 0)).replace(
                b"<object>", b"<object>" + part, 1
            ),
            "renamed.xml": voc_of("b.v2.jpg", [("cat", 0.0, 0.0, 10.0, 30.0)]),
        },
    )
    report = write("voc")
    assert boxes_of(report) == fractions()
    assert records(report)["a.jpg"]["image/object/difficult"] == [1, 0]


def test_yolo_polygons_and_labels_beside_the_images(write):
    save_yolo(folder="images", names=None)
    save_files(".", {"images/b.v2.txt": b"0 0 0 .125 .5 .1 .75\n\n", "obj.names": b"cat\ndog"})
    assert boxes_of(write("images")) == fractions()


@pytest.mark.parametrize(
    "settings",
    [
        "train: train/images\nval: ./valid/images # held out\nnames: [cat, dog]\nnc: 2",
        "train: ../train/images\nval: ../valid/images\ntest:\nnames:\n- cat\n- dog",
        "path: C:\\Users\\me\\set\ntrain: train\nval: [valid]\nnames: {0: cat, 1: dog}",
        "train: list.txt\nval: valid/images\nnames: [cat, dog]",
    ],
)
def test_a_yolo_dataset(settings):
    splits = {"train": BOXES, "valid": {"c.jpg": BOXES["b.v2.jpg"]}}
    for name, boxes in splits.items():
        save_pictures(f"set/{name}/images", boxes)
        save_yolo(boxes, f"set/{name}/labels", None)
    listing = "\n".join(f"./train/images/{name}" for name in BOXES)
    save_files(
        "set", {"data.yaml": codecs.BOM_UTF8 + settings.encode(), "list.txt": listing.encode()}
    )
    report = fasttfr.write_images("set/data.yaml", "out")
    for name, boxes in splits.items():
        wanted = {f"{name}/images/{key}": each for key, each in fractions(boxes).items()}
        assert boxes_of(report, name[:3]) == wanted
    assert fasttfr.write_images("set/data.yaml", "one", split="val").splits == {"val": 1}
    shutil.make_archive("packed", "zip", "set")
    fasttfr.write_images("packed.zip/data.yaml", "unpacked")
    assert shard_bytes("unpacked") == shard_bytes("out")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("filename,cell_type,xmin,xmax,ymin,ymax", lambda n, k, x, y, r, b: (n, k, x, r, y, b)),
        (
            "filename,width,height,class,xmin,ymin,xmax,ymax",
            lambda n, *rest: (n, WIDTH, HEIGHT, *rest),
        ),
        ("image_name,label_name,x1,y1,w,h", lambda n, k, x, y, r, b: (n, k, x, y, r - x, b - y)),
        (
            "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf",
            lambda n, k, x, y, r, b: (n[:-4], k, x / WIDTH, r / WIDTH, y / HEIGHT, b / HEIGHT, -1),
        ),
        (
            "File Name, Label, CX pixels, CY pixels, Width, Height",
            lambda n, k, x, y, r, b: (n, k, (x + r) / 2, (y + b) / 2, r - x, b - y),
        ),
    ],
)
def test_columns_are_found_by_name(write, header, row):
    assert boxes_of(write(save_table(header=header, row=row))) == fractions()


def test_a_frame_of_boxes(write):
    pandas = pytest.importorskip("pandas")
    assert boxes_of(write(pandas.read_csv(save_table()))) == fractions()


@pytest.mark.parametrize("header", ["x,y,w,h", "bbox"])
@pytest.mark.parametrize("layout", ["xyxy", "xywh", "cxcywh"])
@pytest.mark.parametrize(("unit", "whole"), [("", None), ("_fraction", 1), ("_percent", 100)])
def test_box_format_settles_what_names_do_not(write, refuse, header, layout, unit, whole):
    def row(name, kind, *corners):
        sides = (WIDTH, HEIGHT) * 2
        x, y, r, b = (n * (whole or side) / side for n, side in zip(corners, sides, strict=True))
        start = ((x + r) / 2, (y + b) / 2) if layout == "cxcywh" else (x, y)
        box = [x, y, r, b] if layout == "xyxy" else [*start, r - x, b - y]
        return (name, kind, f'"{box}"') if header == "bbox" else (name, kind, *box)

    table = save_table(header=f"file,label,{header}", row=row)
    refuse(table, "box_format='xywh'.*box_format='cxcywh'")
    if (header, layout) == ("x,y,w,h", "xyxy"):
        refuse(table, "does not fit the columns", box_format=layout + unit)
    else:
        assert boxes_of(write(table, box_format=layout + unit)) == fractions()


def test_box_format_is_for_tables(refuse):
    refuse(save_coco(), "describes a table", ValueError, box_format="xyxy")
    refuse(None, "describes a table", ValueError, box_format="xyxy")
    refuse(save_table(), "box_format must be", ValueError, box_format="yxyx")


def test_labels_and_columns_beside_boxes(write):
    Path("more.csv").write_text("file,kind,age\na.jpg,x,1\nb.v2.jpg,y,2\nempty.jpg,x,3\n")
    keys = {"image/object/class/text": "names", "image/object/area": None}
    report = write(save_coco(), table="more.csv", labels="kind", columns="age", keys=keys)
    row = records(report)["a.jpg"]
    assert (row["image/class/text"], row["age"], row["names"]) == ([b"x"], [1], [b"dog", b"cat"])
    assert "image/object/area" not in row and report.class_counts == {"x": 2, "y": 1}


def test_other_boxes_are_another_job(write):
    write(save_coco())
    document = json.loads(Path("coco.json").read_text())
    document["annotations"][0]["bbox"][0] += 1
    with pytest.raises(FileExistsError, match="overwrite=True"):
        fasttfr.write_images("images", "out0", annotations=save_coco(document))


def test_class_numbers_that_may_count_from_one(write, refuse):
    table, names = save_table({"a.jpg": [(1, 8, 4, 40, 20)]}), ["cat", "dog"]
    refuse(table, "1 could be 'cat' or 'dog'. Pass label_offset=0.*'background'", classes=names)
    assert ids_of(write(table, classes=names, label_offset=0)) == {"dog": 1}
    assert ids_of(write(table, classes=["background", *names], label_offset=0)) == {"cat": 1}


def test_voc_objects_in_a_wrapper(write):
    text = voc_of("a.jpg", BOXES["a.jpg"]).replace(b"<object>", b"<objects><object>", 1)
    save_files(save_voc(), {"a.xml": text.replace(b"</annotation>", b"</objects></annotation>")})
    assert boxes_of(write("voc")) == fractions()


def test_voc_files_of_another_folder_of_images(write):
    save_voc({"a.jpg": BOXES["a.jpg"]}, "voc/images")
    save_voc({"b.v2.jpg": BOXES["b.v2.jpg"]}, "voc/others")
    with pytest.warns(UserWarning, match="without an image: 'others/b.v2'"):
        assert list(boxes_of(write("voc"))) == ["a.jpg"]


def test_a_folder_of_images_without_yolo_labels(write, refuse):
    save_pictures("images/val", ["c.jpg"])
    refuse(save_yolo(), "no label file for any image in 'val.*empty label file")
    save_files("labels", {"val/c.txt": b""})
    assert write("labels").records == 4


def test_misnamed_yolo_files_make_no_background(write, refuse):
    save_pictures("images", [f"{n}.jpg" for n in range(11)])
    save_files(save_yolo(), {f"{n}.jpg.rf.txt": b"0 .5 .5 .2 .2" for n in range(11)})
    with pytest.warns(UserWarning, match="without an image"):
        refuse("labels", "11 label files without an image.*max_skipped=11")
    for n in range(11):
        Path(f"labels/{n}.jpg.rf.txt").rename(f"labels/{n}.txt")
    assert write("labels").class_counts["cat"] == 13


def test_objects_of_unlisted_images_count_as_skips(write, refuse):
    document = coco_of()
    document["annotations"] += [document["annotations"][0] | {"image_id": 99}] * 11
    refuse(save_coco(document), "11 objects of images that it does not list.*max_skipped=11")
    with pytest.warns(UserWarning, match="they are skipped"):
        assert boxes_of(write("coco.json", max_skipped=11)) == fractions()


def test_a_yolo_dataset_whose_splits_are_in_doubt():
    for folder in ("set/train", "train", "set/val"):
        save_pictures(f"{folder}/images")
    save_yolo(folder="set/train/labels", names=None)
    settings = "train: {}/images\nval: val/images\nnames: [cat, dog]"
    Path("set/data.yaml").write_text(settings.format("../train"))
    with pytest.raises(DatasetError, match=r"`train` could be any of.*whole path"):
        fasttfr.write_images("set/data.yaml", "out")
    Path("set/data.yaml").write_text(settings.format(Path("set/train").absolute()))
    with pytest.raises(DatasetError, match=r"no image of `val` has a label file.*split"):
        fasttfr.write_images("set/data.yaml", "out")
    assert boxes_of(fasttfr.write_images("set/data.yaml", "out", split="train")) == fractions()


def test_annotations_without_any_object(write):
    document = coco_of()
    document["objects"] = document.pop("annotations")
    with pytest.warns(UserWarning, match="coco.json has no objects"):
        assert write(save_coco(document)).records == 3


def test_a_yolo_dataset_with_an_ending_in_capitals():
    save_pictures()
    save_yolo()
    Path("labels/b.v2.txt").rename("labels/b.v2.TXT")
    Path("data.yaml").write_text("train: images\nnames: [cat, dog]")
    assert boxes_of(fasttfr.write_images("data.yaml", "out")) == fractions()


def test_yolo_names_inside_the_folder_that_an_archive_wraps():
    save_pictures("download/set/images")
    save_yolo(folder="download/set/labels", names=None)
    Path("download/set/data.yaml").write_text("names: [cat, dog]")
    shutil.make_archive("packed", "tar", "download")
    report = fasttfr.write_images("packed.tar", "out", annotations="packed.tar")
    assert boxes_of(report) == {f"set/images/{name}": each for name, each in fractions().items()}


@pytest.mark.parametrize("left", [10, 100])
def test_boxes_of_larger_pictures_count_as_skips(write, left):
    path = save_table(
        {"a.jpg": [("cat", left, 8, 160 + n, 80) for n in range(12)] + BOXES["a.jpg"]}
    )
    with pytest.raises(DatasetError, match=r"(?s)12 of 14 boxes .*images/a\.jpg.*max_skipped=12"):
        write(path)
    assert not list(Path("out0").glob("*.tfrecord*"))
    with pytest.warns(UserWarning, match="dropped 12") if left > WIDTH else nullcontext():
        report = fasttfr.write_images("images", "out0", annotations=path, max_skipped=12)
    assert report.clipped + len(report.dropped) == 12


def test_boxes_that_stick_out_a_little_are_only_clipped(write):
    assert write(save_table({"a.jpg": [("cat", 10, 0, 84, 42)] * 12})).clipped == 12


def test_voc_in_the_encoding_that_it_declares(write):
    text = voc_of("a.jpg", [("猫", 8, 4, 40, 20)]).decode()
    declared = f'<?xml version="1.0" encoding="GB2312"?>\n{text}'.encode("gb2312")
    assert ids_of(write(save_files("voc", {"a.xml": declared}))) == {"猫": 1}


def test_an_object_that_coco_ignores_is_a_crowd(write):
    document = coco_of()
    document["annotations"][1]["ignore"] = 1
    assert records(write(save_coco(document)))["a.jpg"]["image/object/is_crowd"] == [0, 1]
