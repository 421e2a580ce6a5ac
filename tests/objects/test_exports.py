"""A dataset converts in one call as its tool exports it, with all its splits."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from object_support import (
    BOXES,
    CLASS_MASK,
    HEIGHT,
    INSTANCES,
    WIDTH,
    boxes_in,
    boxes_of,
    class_indexes,
    coco_of,
    fractions,
    ids_of,
    mask_of,
    png_of,
    records,
    save_coco,
    save_pictures,
    save_table,
    save_voc,
    save_yolo,
)
from pictures import jpeg, save_files, shard_bytes
from PIL import Image

import fasttfr
from fasttfr import DatasetError

# The splits have pictures of the same names, and not every class.
SPLITS = {
    "train": BOXES,
    "valid": {"a.jpg": [("dog", 1, 2, 30, 20)]},
    "test": {"a.jpg": [("cat", 5, 5, 50, 25)], "c.jpg": [("dog", 2, 2, 8, 8)]},
}


def roboflow_coco(folder, boxes):
    document = coco_of(boxes, {"pets": 0, "cat": 1, "dog": 2})
    for category in document["categories"]:
        category["supercategory"] = "pets" if category["id"] else "none"
    save_coco(document, f"{save_pictures(folder, boxes)}/_annotations.coco.json")


def roboflow_voc(folder, boxes):
    save_voc(boxes, save_pictures(folder, boxes))


def roboflow_csv(folder, boxes):
    header = "filename,width,height,class,xmin,ymin,xmax,ymax"
    table = save_table(boxes, header, lambda name, *box: (name, WIDTH, HEIGHT, *box))
    shutil.move(table, f"{save_pictures(folder, boxes)}/_annotations.csv")


def roboflow_yolo(folder, boxes):
    save_pictures(f"{folder}/images", boxes)
    save_yolo(boxes, f"{folder}/labels", None)
    Path("export/data.yaml").write_text("train: ../train/images\nnames: [cat, dog]")


def coco_layout(folder, boxes):
    split = Path(folder).name
    save_pictures(f"export/images/{split}", boxes)
    text = json.dumps(coco_of(boxes)).encode()
    save_files("export/annotations", {f"instances_{split.replace('valid', 'val')}.json": text})


def cvat_yolo(folder, boxes):
    split = Path(folder).name
    save_yolo(boxes, save_pictures(f"export/obj_{split}_data", boxes), None)
    lines = "\n".join(f"data/obj_{split}_data/{name}" for name in boxes)
    save_files("export", {f"{split}.txt": lines.encode(), "obj.names": b"cat\ndog\n"})


def labelme_of(name, shapes):
    sides = {"imageHeight": HEIGHT, "imageWidth": WIDTH}
    document = {"version": "5.5.0", "flags": {}, "shapes": shapes, "imagePath": name, **sides}
    return json.dumps(document).encode()


def labelme(folder, boxes):
    for name, each in boxes.items():
        shapes = [
            {"label": kind, "points": [[right, y], [x, bottom]], "shape_type": "rectangle"}
            for kind, x, y, right, bottom in each
        ]
        save_files(folder, {name[:-3] + "json": labelme_of(name, shapes)})
    save_pictures(folder, boxes)


def struct_of(boxes):
    corners = [[x, y, right - x, bottom - y] for _, x, y, right, bottom in boxes]
    return {"bbox": corners, "categories": [int(box[0] == "dog") for box in boxes]}


def image_folder(folder, boxes):
    rows = ({"file_name": name, "objects": struct_of(each)} for name, each in boxes.items())
    text = "\n".join(map(json.dumps, rows)).encode()
    save_files(save_pictures(folder, boxes), {"metadata.jsonl": text})


LAYOUTS = [
    roboflow_coco,
    roboflow_voc,
    roboflow_csv,
    roboflow_yolo,
    coco_layout,
    cvat_yolo,
    labelme,
]


def export(layout):
    for split, boxes in SPLITS.items():
        layout(f"export/{split}", boxes)
    Path("export/README.roboflow.txt").write_text("Pets - v1")
    return "export"


def by_split(report, value=boxes_in):
    return {
        split: {Path(name).name: value(row) for name, row in records(report, split).items()}
        for split in report.splits
    }


WANTED = {split: fractions(boxes) for split, boxes in SPLITS.items()}


@pytest.mark.parametrize("layout", [*LAYOUTS, image_folder])
def test_one_call_gives_every_split(layout):
    options = {"box_format": "xywh", "classes": ["cat", "dog"]} if layout is image_folder else {}
    report = fasttfr.write_images(export(layout), "out", annotations="export", **options)
    assert by_split(report) == WANTED and ids_of(report) == {"cat": 1, "dog": 2}
    assert fasttfr.verify("out").ok
    assert fasttfr.write_images("export", "out", annotations="export", **options).resumed == 3
    shutil.make_archive("packed", "zip", "export")
    fasttfr.write_images("packed.zip", "unpacked", annotations="packed.zip", **options)
    assert shard_bytes("unpacked") == shard_bytes("out")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_split_chooses_one_and_fractions_mix_them(layout):
    report = fasttfr.write_images(export(layout), "one", annotations="export", split="test")
    assert by_split(report) == {"test": WANTED["test"]} and report.unannotated == 0
    report = fasttfr.write_images("export", "mixed", annotations="export", split={"all": 1.0})
    assert len({row["image/source_id"][0] for row in records(report).values()}) == 6


@pytest.mark.parametrize("layout", [roboflow_coco, roboflow_voc, roboflow_yolo])
def test_the_images_of_one_split_take_their_own_files(layout):
    report = fasttfr.write_images(f"{export(layout)}/valid", "out", annotations="export")
    assert list(by_split(report).values()) == [WANTED["valid"]]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("wrapper", ["test", "val", "train"])
def test_a_wrapping_folder_that_is_named_like_a_split(layout, wrapper):
    Path("outer").mkdir()
    root = Path(export(layout)).rename(f"outer/{wrapper}")
    for number, (source, files) in enumerate([("outer", "outer"), (root, root), (root, "outer")]):
        assert by_split(fasttfr.write_images(source, f"out{number}", annotations=files)) == WANTED


def test_one_folder_of_images_in_a_wrapping_folder_named_test():
    save_pictures("test/images")
    Path("test/lists").mkdir()
    for split, name in (("train", "a.jpg"), ("test", "b.v2.jpg")):
        save_coco(coco_of({name: BOXES[name]}), f"test/lists/{split}.json")
    report = fasttfr.write_images("test/images", "out", annotations="test/lists")
    assert report.splits == {"train": 1, "test": 1}


def test_split_chooses_among_the_images_of_one_file():
    boxes = {f"{split}/a.jpg": SPLITS[split]["a.jpg"] for split in SPLITS}
    for split in SPLITS:
        save_pictures(f"set/{split}", ["a.jpg"])
    save_coco(coco_of(boxes), "all.json")
    report = fasttfr.write_images("set", "out", annotations="all.json", split="train")
    assert list(records(report)) == ["train/a.jpg"]


def test_a_yolo_dataset_decides_what_its_splits_hold():
    text = "train: [train/images, test/images]\nval: valid/images\nnames: [cat, dog]"
    Path(export(roboflow_yolo), "data.yaml").write_text(text)
    assert fasttfr.write_images("export/data.yaml", "out", split="train").splits == {"train": 5}
    report = fasttfr.write_images("export/data.yaml", "out", split="validation")
    assert by_split(report) == {"validation": WANTED["valid"]}


def test_only_a_test_split_may_lack_its_table():
    for split in ("train", "val"):
        save_pictures(f"set/{split}", ["a.jpg"])
    save_files("set/train", {"metadata.csv": b"file_name,kind\na.jpg,cat"})
    options = {"table": "set", "labels": "kind"}
    with pytest.raises(DatasetError, match=r"no file for the images of split 'val'.*split='train'"):
        fasttfr.write_images("set", "out", **options)
    assert fasttfr.write_images("set", "out", split="train", **options).splits == {"train": 1}


def test_split_chooses_one_of_the_tables():
    for split in ("train", "test"):
        table = f"file_name,kind\na.jpg,{split}er".encode()
        save_files(save_pictures(f"set/{split}", ["a.jpg"]), {"metadata.csv": table})
    report = fasttfr.write_images("set", "out", table="set", labels="kind", split="train")
    assert list(records(report)) == ["train/a.jpg"]


def test_a_split_under_another_name_or_none():
    report = fasttfr.write_images(export(roboflow_coco), "out", annotations="export", split="val")
    assert by_split(report) == {"val": WANTED["valid"]}
    with pytest.raises(DatasetError, match=r"no split 'dev'.*split=\{'dev': 1.0\}"):
        fasttfr.write_images("export", "new", annotations="export", split="dev")
    assert (
        fasttfr.write_images("export", "new", annotations="export", split={"dev": 1.0}).records == 6
    )


def test_files_that_a_failed_export_left_empty():
    Path(export(roboflow_coco), "test/_annotations.coco.json").write_text("")
    with pytest.raises(DatasetError, match=r"test/_annotations\.coco\.json: it is not JSON"):
        fasttfr.write_images("export", "out", annotations="export")
    Path(root := devkit(), "ImageSets/Main/train.txt").write_text("")
    with pytest.raises(DatasetError, match=r"train\.txt is empty"):
        fasttfr.write_images(root, "out", annotations=root)


def test_one_file_keeps_the_split_of_its_images():
    Path(export(roboflow_coco), "test/a.jpg").unlink()
    save_coco(coco_of({"c.jpg": SPLITS["test"]["c.jpg"]}), "test.json")
    assert fasttfr.write_images("export", "out", annotations="test.json").splits == {"test": 1}


def test_files_named_like_splits_divide_one_folder(write):
    Path("lists").mkdir()
    save_coco(coco_of({"a.jpg": BOXES["a.jpg"]}, {"dog": 1, "cat": 2}), "lists/train.json")
    save_coco(coco_of({"b.v2.jpg": BOXES["b.v2.jpg"]}, {"cat": 1}), "lists/val.json")
    report = write("lists")
    assert report.splits == {"train": 1, "val": 1} and ids_of(report) == {"dog": 1, "cat": 2}
    assert boxes_of(report, "val") == {"b.v2.jpg": fractions()["b.v2.jpg"]}
    save_coco(path="lists/trainval.json")
    with pytest.raises(DatasetError, match=r"both name 'images/.*by a glob"):
        write("lists")
    assert write("lists/trainval.*").records == 3


@pytest.mark.parametrize("layout", [cvat_yolo, coco_layout])
def test_cvats_default_subset_beside_a_test_set(layout):
    layout("export/default", SPLITS["train"])
    layout("export/Test", SPLITS["test"])
    report = fasttfr.write_images("export", "out", annotations="export")
    assert by_split(report) == {"default": WANTED["train"], "Test": WANTED["test"]}


def test_several_files_for_one_split():
    shutil.copy(
        f"{export(coco_layout)}/annotations/instances_val.json", "export/annotations/x_val.json"
    )
    with pytest.raises(DatasetError, match=r"several files.*annotations/instances_\*\.json"):
        fasttfr.write_images("export", "out", annotations="export")
    report = fasttfr.write_images(
        "export", "out", annotations="export/annotations/instances_*.json"
    )
    assert by_split(report) == WANTED


def test_only_a_test_split_may_lack_its_files():
    shutil.rmtree(f"{export(roboflow_yolo)}/test/labels")
    report = fasttfr.write_images("export", "out", annotations="export")
    assert (report.splits, report.unannotated) == ({"train": 3, "valid": 1}, 2)
    shutil.rmtree("export/valid/labels")
    with pytest.raises(
        DatasetError, match=r"no file for the images of split 'valid'.*split='train'"
    ):
        fasttfr.write_images("export", "new", annotations="export")
    assert fasttfr.write_images("export", "new", annotations="export", split="train").records == 3


def test_a_split_without_a_file_does_not_take_that_of_another():
    roboflow_coco("export/train", BOXES)
    save_pictures("export/test")
    with pytest.raises(DatasetError, match=r"no file for the images of split 'test'.*without it"):
        fasttfr.write_images("export/test", "out", annotations="export")
    assert fasttfr.write_images("export/test", "out", split="test").splits == {"test": 3}


def test_a_few_misnamed_label_files_make_no_background(write, refuse):
    save_pictures(names=["1.jpg", "2.jpg", "3.jpg"])
    save_files(save_yolo(), {f"img{n}.txt": b"0 .5 .5 .2 .2" for n in (1, 2, 3)})
    with pytest.warns(UserWarning, match="without an image"):
        refuse("labels", "3 label files without an image.*max_skipped=3")
        assert write("labels", max_skipped=3).records == 6


@pytest.mark.parametrize("start", ["data/", "", "./", "set/"])
def test_a_list_of_images_in_a_yolo_dataset(start):
    save_pictures("set/images/Train")
    save_yolo(folder="set/labels/Train", names=None)
    Path("set/Train.txt").write_text("\n".join(f"{start}images/Train/{name}" for name in BOXES))
    Path("set/data.yaml").write_text("path: .\nTrain: Train.txt\nnames: {0: cat, 1: dog}")
    assert by_split(fasttfr.write_images("set/data.yaml", "out")) == {"Train": fractions()}


def devkit():
    root = "VOCdevkit/VOC2012"
    save_pictures(f"{root}/JPEGImages", [*BOXES, "unlisted.jpg"])
    save_voc(BOXES | {"unlisted.jpg": []}, f"{root}/Annotations")
    for folder, mask in {"Class": class_indexes(), "Object": class_indexes() * 0}.items():
        save_files(
            f"{root}/Segmentation{folder}", dict.fromkeys(["a.png", "b.v2.png"], png_of(mask))
        )
    lists = {
        "train": "a\nempty\n",
        "val": "b.v2\n",
        "trainval": "a\nb.v2\nempty",
        "cat_val": "a  1",
    }
    save_files(f"{root}/ImageSets/Main", {f"{k}.txt": text.encode() for k, text in lists.items()})
    save_files(f"{root}/ImageSets/Segmentation", {"train.txt": b"b.v2", "val.txt": b"a"})
    return root


@pytest.mark.parametrize("source", ["VOCdevkit", "VOCdevkit/VOC2012/JPEGImages"])
def test_a_voc_devkit(source):
    root, wanted = devkit(), fractions()
    report = fasttfr.write_images(source, "out", annotations="VOCdevkit")
    assert by_split(report) == {"val": {"b.v2.jpg": wanted.pop("b.v2.jpg")}, "train": wanted}
    assert report.unannotated == 1
    report = fasttfr.write_images(source, "whole", annotations=root, split="trainval")
    assert (report.splits, report.unannotated) == ({"trainval": 3}, 0)
    inner = {"annotations": f"{root}/Annotations"}
    assert fasttfr.write_images(source, "inner", **inner).splits == {"train": 2, "val": 1}
    assert fasttfr.write_images(source, "all", split="train", **inner).records == 4
    report = fasttfr.write_images(source, "masks", masks=root)
    masks = by_split(report, lambda row: mask_of(row[CLASS_MASK][0]).tolist())
    indexes = class_indexes().tolist()
    assert masks == {"train": {"b.v2.jpg": indexes}, "val": {"a.jpg": indexes}}


def test_a_training_list_that_holds_all_of_another_is_not_dropped():
    Path(root := devkit(), "ImageSets/Main/train.txt").write_text("a\nb.v2\nempty")
    with pytest.raises(DatasetError, match=r"in both 'train' and 'val'"):
        fasttfr.write_images(root, "out", annotations=root)
    assert fasttfr.write_images(root, "out", annotations=root, split="train").records == 3


def test_lists_that_share_an_image():
    Path(root := devkit(), "ImageSets/Main/val.txt").write_text("a\nb.v2")
    with pytest.raises(DatasetError, match=r"a\.jpg' in both 'train' and 'val'.*split='val'"):
        fasttfr.write_images(root, "out", annotations=root)
    assert fasttfr.write_images(root, "out", annotations=root, split="val").splits == {"val": 2}


@pytest.mark.parametrize(
    ("picture", "mask"),
    [
        ("{}/a.jpg", "{}/a_mask.png"),
        ("{}/a.jpg", "{}/a.png"),
        ("{}/images/a.png", "{}/masks/a.png"),
        ("images/{}/a.jpg", "annotations/{}/a.png"),
    ],
)
def test_each_split_takes_its_own_masks(picture, mask):
    for index, split in enumerate(SPLITS):
        indexes = np.full((HEIGHT, WIDTH), index, np.uint8)
        files = {picture: jpeg(index, HEIGHT, WIDTH), mask: png_of(indexes)}
        save_files("export", {name.format(split): data for name, data in files.items()})
    if mask != "{}/a.png":
        with pytest.raises(DatasetError, match=r"3 files named like the masks.*masks='export'"):
            fasttfr.write_images("export", "out", labels=None)
        everything = list(Path("export").rglob("*.*"))
        assert fasttfr.write_images(everything, "all", labels=None, split="all").records == 6
    report = fasttfr.write_images("export", "out", masks="export")
    found = by_split(report, lambda row: mask_of(row[CLASS_MASK][0]).max())
    assert found == {split: {Path(picture).name: n} for n, split in enumerate(SPLITS)}


def test_an_archive_is_the_root_of_its_tables():
    for split in ("train", "test"):
        table = b"file_name,kind\na.jpg,cat"
        save_files(save_pictures(f"set/{split}", ["a.jpg"]), {"metadata.csv": table})
    shutil.make_archive("packed", "zip", "set")
    report = fasttfr.write_images("packed.zip", "out", table="packed.zip", labels="kind")
    assert report.splits == {"test": 1, "train": 1}


def test_pictures_that_only_sound_like_masks():
    save_pictures("faces", ["mask/1.jpg", "no_mask/1.jpg", "mask/2.jpg", "no_mask/2.jpg"])
    assert fasttfr.write_images("faces", "one").classes == ["mask", "no_mask"]
    save_pictures("things", ["face.jpg", "face_mask.jpg", "b.jpg", "c.jpg"])
    assert fasttfr.write_images("things", "two").records == 4


@pytest.mark.parametrize("name", ["metadata.csv", "metadata.jsonl"])
def test_each_split_takes_its_own_table(name):
    for split, kind in {"train": "cat", "validation": "dog"}.items():
        row = {"file_name": "a.jpg", "kind": kind, "age": len(split)}
        as_csv = ",".join(row) + "\n" + ",".join(map(str, row.values()))
        text = as_csv if name.endswith("csv") else json.dumps(row)
        save_files(save_pictures(f"set/{split}", ["a.jpg"]), {name: text.encode()})
    report = fasttfr.write_images("set", "out", table="set", labels="kind", columns="age")
    found = by_split(report, lambda row: row["image/class/text"] + row["age"])
    assert found == {"train": {"a.jpg": [b"cat", 5]}, "validation": {"a.jpg": [b"dog", 10]}}
    save_pictures("set/test", ["a.jpg"])
    with pytest.warns(UserWarning, match="'test' is written without labels"):
        report = fasttfr.write_images("set", "more", table=f"set/*/{name}", labels="kind")
    assert report.splits == {"test": 1, "train": 1, "validation": 1}


def test_two_years_in_one_devkit():
    old, new = "VOCdevkit/VOC2007", devkit()
    save_pictures(f"{old}/JPEGImages", ["old.jpg"])
    save_voc({"old.jpg": BOXES["a.jpg"]}, f"{old}/Annotations")
    save_files(f"{old}/ImageSets/Main", {"train.txt": b"old"})
    with pytest.raises(DatasetError, match=r"several VOC trees.*append=True"):
        fasttfr.write_images("VOCdevkit", "out", annotations="VOCdevkit")
    fasttfr.write_images(old, "out", annotations=old)
    report = fasttfr.write_images(new, "out", annotations=new, append=True)
    assert report.splits == {"train": 3, "val": 1}


def test_labelme_shapes(write, refuse):
    shapes = [
        {"label": "dog", "points": [[8, 4], [20, 4], [20, 20], [8, 20]], "group_id": 1},
        {"label": "cat", "points": [[60, 20], [63, 24]], "shape_type": "circle"},
        {"label": "dog", "points": [[30, 4], [40, 20]], "shape_type": "rectangle", "group_id": 1},
    ]
    save_files("json", {"renamed.json": labelme_of("..\\images\\a.jpg", shapes), "x.json": b"{}"})
    wanted = {"a.jpg": [("dog", 8, 4, 40, 20), ("cat", 55, 15, 65, 25)]}
    assert boxes_of(write("json")) == boxes_of(write("json/renamed.json")) == fractions(wanted)
    line = {"label": "dog", "points": [[1, 1], [9, 9]], "shape_type": "line"}
    save_files("lines", {"a.json": labelme_of("a.jpg", [*shapes, line])})
    with pytest.raises(DatasetError, match=r"a\.json, shapes\[3\]: a 'line' .* has no box"):
        write("lines")
    pytest.importorskip("pycocotools")
    dog, cat = map(mask_of, records(write("json", masks=True))["a.jpg"][INSTANCES])
    assert dog.sum() == (12 + 10) * 16 and cat.sum() == pytest.approx(25 * np.pi, abs=4)


LABEL_STUDIO = [{"id": 1, "annotations": [{"result": [{"from_name": "label", "value": {}}]}]}]


@pytest.mark.parametrize(
    ("name", "text", "format"),
    [
        (
            "annotations.xml",
            '<annotations><meta/><image name="a.jpg"/></annotations>',
            "CVAT's XML",
        ),
        ("project-1.json", json.dumps(LABEL_STUDIO), "Label Studio's JSON"),
        ("a.txt", "Car 0.00 0 -1.58 5 17 61 30 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59", "KITTI"),
    ],
    ids=range(3),
)
def test_formats_that_are_not_read_are_named(refuse, name, text, format):
    save_files("export", {name: text.encode()})
    for annotations in ("export", f"export/{name.replace('a.txt', '*.txt')}"):
        refuse(annotations, f"{format}.* is not read; export the set as COCO")


def test_some_paths_with_a_stale_folder(write):
    moved = {f"..\\old\\{name}" if name != "a.jpg" else name: each for name, each in BOXES.items()}
    assert boxes_of(write(save_coco(coco_of(moved)))) == fractions()


@pytest.mark.parametrize("as_lists", [True, False])
def test_columns_of_hugging_face_parquet(as_lists):
    datasets = pytest.importorskip("datasets")
    fields = {
        "bbox": datasets.List(datasets.Value("float32")),
        "category": datasets.ClassLabel(names=["ant", "cat", "dog"]),
    }
    objects = (
        {k: datasets.List(v) for k, v in fields.items()} if as_lists else datasets.List(fields)
    )
    features = datasets.Features(image=datasets.Image(), mask=datasets.Image(), objects=objects)
    rows = []
    for name, each in BOXES.items():
        cell = {"bbox": struct_of(each)["bbox"], "category": [box[0] for box in each]}
        if not as_lists:
            cell = [dict(zip(cell, row, strict=True)) for row in zip(*cell.values(), strict=True)]
        image = {"bytes": jpeg(len(rows), HEIGHT, WIDTH), "path": name}
        mask = Image.open(io.BytesIO(png_of(class_indexes())))
        rows.append({"image": image, "mask": mask, "objects": cell})
    datasets.Dataset.from_list(rows, features).to_parquet("rows.parquet")
    options = {"annotations": "objects", "masks": "mask"}
    with pytest.raises(DatasetError, match="box_format='xywh'"):
        fasttfr.write_images("rows.parquet", "out", **options)
    report = fasttfr.write_images("rows.parquet", "out", box_format="xywh", **options)
    assert boxes_of(report) == fractions() and ids_of(report) == {"cat": 2, "dog": 3}
    assert np.array_equal(mask_of(records(report)["a.jpg"][CLASS_MASK][0]), class_indexes())
    report = fasttfr.write_images("rows.parquet", "masks", masks="mask", labels=None)
    assert report.records == 3


@pytest.mark.parametrize("subsets", [["default"], ["Test", "Train", "Validation"]])
@pytest.mark.parametrize("zipped", [False, True])
def test_cvats_segmentation_masks(subsets, zipped):
    """With the images saved. A project's export has a list for each subset, and a task's one."""
    colours = np.array([(0, 0, 0), (250, 50, 83), (51, 221, 255)], np.uint8)
    legend = "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncar:250,50,83::\n"
    files, wanted = {"labelmap.txt": f"{legend}road sign:51,221,255::\n".encode()}, {}
    for number, subset in enumerate(subsets):
        stems = [f"frame_{number}", f"frame {number}.v2"]
        files[f"ImageSets/Segmentation/{subset}.txt"] = "\n".join([*stems, ""]).encode()
        for step, stem in enumerate(stems, 2):
            indexes = np.zeros((HEIGHT, WIDTH), np.uint8)
            indexes[::step, 10 * number :] = 1 + number % 2
            wanted[subset, f"JPEGImages/{stem}.jpg"] = indexes.tolist()
            files[f"JPEGImages/{stem}.jpg"] = jpeg(len(wanted), HEIGHT, WIDTH)
            files[f"SegmentationClass/{stem}.png"] = png_of(colours[indexes])
            files[f"SegmentationObject/{stem}.png"] = png_of((colours[indexes] > 0) * np.uint8(128))
    save_files("export", files)
    source = shutil.make_archive("export", "zip", "export") if zipped else "export"
    report = fasttfr.write_images(source, "out", masks=source)
    splits = {subset: "train" if subset == "default" else subset for subset in subsets}
    assert report.splits == dict.fromkeys(splits.values(), 2)
    assert (report.unannotated, report.unused_rows, report.classes) == (0, 0, None)
    assert wanted == {
        (subset, name): mask_of(row[CLASS_MASK][0]).tolist()
        for subset, split in splits.items()
        for name, row in records(report, split).items()
    }


def test_a_yolo_set_without_the_test_folder_that_its_template_names():
    save_pictures("set/train/images", ["a.jpg"])
    save_files("set/train/labels", {"a.txt": b"0 .5 .5 .2 .2"})
    Path("set/data.yaml").write_text("train: ../train/images\ntest: ../test/images\nnames: [cat]")
    assert fasttfr.write_images("set/data.yaml", "out").splits == {"train": 1}
    save_pictures("set/test/photos", ["b.jpg"])
    with pytest.raises(DatasetError, match="`test` is"):
        fasttfr.write_images("set/data.yaml", "other")


def test_legends_that_name_a_level_differently():
    for split, name in {"train": "wall", "valid": "door"}.items():
        save_pictures(f"set/{split}", ["a.jpg"])
        legend = f"Pixel Value, Class\n0, background\n1, {name}\n".encode()
        mask = png_of(np.ones((HEIGHT, WIDTH), np.uint8))
        save_files(f"set/{split}", {"a_mask.png": mask, "_classes.csv": legend})
    with pytest.raises(DatasetError, match=r"other classes than.*mask_values="):
        fasttfr.write_images("set", "out", masks="set")
    report = fasttfr.write_images("set", "out", masks="set", mask_values="set/train/_classes.csv")
    assert report.splits == {"train": 1, "valid": 1}


@pytest.mark.parametrize("layout", [roboflow_coco, roboflow_voc])
def test_only_the_chosen_split_has_unannotated_images(layout):
    save_files(export(layout), {"test/more.jpg": jpeg(), "train/more.jpg": jpeg()})
    report = fasttfr.write_images("export", "out", annotations="export", split="test")
    assert (report.records, report.unannotated) == (2, 1)


@pytest.mark.parametrize("layout", [roboflow_coco, roboflow_yolo])
def test_an_append_to_val_finds_the_split_valid(layout):
    splits = fasttfr.write_images(export(layout), "out", annotations="export").splits
    report = fasttfr.write_images("export", "out", annotations="export", split="val", append=True)
    assert report.added == 0 and fasttfr.info("out").splits == splits


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("annotations", ["both", "both/*/*/labels/*.txt", "both.zip"])
@pytest.mark.parametrize("file", ["data.yaml", "pets.yml", "obj.names", "classes.txt"])
def test_two_yolo_exports_under_one_root(file, annotations):
    def convert(out, second):
        for name, classes in (("one", ["cat", "dog"]), ("two", second)):
            text = f"names: {classes}" if file.endswith("ml") else "\n".join(classes)
            save_files(f"both/{name}", {file: text.encode()})
            for split in ("train", "valid"):
                save_files(f"both/{name}/{split}", {"labels/a.txt": b"0 .5 .5 .4 .4"})
                save_pictures(f"both/{name}/{split}/images", ["a.jpg"])
        shutil.make_archive("both", "zip", "both")
        return fasttfr.write_images(annotations.partition("/")[0], out, annotations=annotations)

    assert convert("alike", ["cat", "dog"]).class_counts["cat"] == 4
    with pytest.raises(DatasetError, match=rf"two.{file}.*'dog', 'cat'.*its own call, and rewrite"):
        convert("out", ["dog", "cat"])
    for name in ("one", "two"):
        fasttfr.write_images(f"both/{name}", name, annotations=f"both/{name}")
    fasttfr.rewrite(["one", "two"], "out")
    keys = ("image/object/class/text", "image/object/class/label")
    found = {tuple(row[key][0] for key in keys) for row in fasttfr.Reader("out", split="valid")}
    assert found == {(b"cat", 1), (b"dog", 2)}
