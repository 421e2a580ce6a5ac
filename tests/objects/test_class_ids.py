"""The ids of the objects' classes, and label_map.pbtxt."""

from pathlib import Path

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from object_support import BOXES, coco_of, ids_of, save_coco, save_pictures, save_voc, save_yolo
from pictures import save_files

import fasttfr


def label_map(folder):
    """Parsed as the Object Detection API's StringIntLabelMap."""
    definition = """
        name: "map.proto"
        message_type { name: "Item"
            field { name: "name" number: 1 type: TYPE_STRING }
            field { name: "id" number: 2 type: TYPE_INT32 } }
        message_type { name: "Map"
            field { name: "item" number: 1 label: LABEL_REPEATED
                    type: TYPE_MESSAGE type_name: ".Item" } }"""
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(definition, descriptor_pb2.FileDescriptorProto()))
    message = message_factory.GetMessageClass(pool.FindMessageTypeByName("Map"))()
    text_format.Parse(Path(folder, "label_map.pbtxt").read_text("utf-8"), message)
    return {item.name: item.id for item in message.item}


@pytest.mark.parametrize(
    ("declared", "options", "ids"),
    [
        ({"cat": 3, "dog": 17, "emu": 90}, {}, {"cat": 3, "dog": 17, "emu": 90}),
        ({"__background__": 0, "cat": 1, "dog": 2}, {}, {"cat": 1, "dog": 2}),
        ({"ant": 0, "cat": 1, "dog": 2}, {}, {"ant": 1, "cat": 2, "dog": 3}),
        ({"dog": 0, "cat": 5}, {}, {"dog": 1, "cat": 6}),
        ({"dog": 0, "cat": 5}, {"label_offset": 0}, {"dog": 0, "cat": 5}),
        ({"cat": 3, "dog": 17}, {"classes": ["dog", "emu", "cat"]}, {"dog": 1, "emu": 2, "cat": 3}),
        (
            {"cat": 3, "dog": 17},
            {"classes": ["dog", "cat"], "label_offset": 0},
            {"dog": 0, "cat": 1},
        ),
    ],
)
def test_coco_ids(write, declared, options, ids):
    report = write(save_coco(coco_of(ids=declared)), **options)
    assert label_map("out0") == ids and ids_of(report) == {k: ids[k] for k in ("cat", "dog")}


def test_yolo_numbers_without_names(write):
    with pytest.warns(UserWarning, match="nothing names the classes"):
        assert ids_of(write(save_yolo(names=None))) == {"class_0": 1, "class_1": 2}
    assert ids_of(write("labels", classes=["no", "007"])) == {"no": 1, "007": 2}


def test_names_stay_text(write):
    names = ['say "hi"', "a\\b", "x'}\nitem { id: 9 name: 'y", "金毛", "#1\x1b[2J"]
    ids = {name: number for number, name in enumerate(names, 1)}
    write(save_coco(coco_of({"a.jpg": [(name, 1, 1, 9, 9) for name in names]}, ids)))
    assert label_map("out0") == ids


def test_splits_share_one_list(write):
    write(save_voc())
    dogs = save_voc({"a.jpg": BOXES["a.jpg"][:1]}, "dogs")
    report = fasttfr.write_images("images", "out0", annotations=dogs, split="test")
    assert ids_of(report) == {"dog": 2} and label_map("out0") == {"cat": 1, "dog": 2}
    emus = save_voc({"a.jpg": [("emu", 1, 1, 9, 9)]}, "emus")
    with pytest.raises(fasttfr.DatasetError, match="'emu' is not among the classes of split"):
        fasttfr.write_images("images", "out0", annotations=emus, split="validation")
    assert fasttfr.verify("out0").ok and fasttfr.count("out0") == 4


def test_ids_hold_when_boxes_are_written_again(write):
    write(save_voc())
    options = {"annotations": save_voc({"a.jpg": BOXES["a.jpg"][:1]}, "dogs"), "split": "test"}
    fasttfr.write_images("images", "out0", **options)
    ants = save_voc({"a.jpg": [("ant", 1, 1, 9, 9), ("dog", 1, 1, 9, 9)]}, "ants")
    report = fasttfr.write_images("images", "out0", annotations=ants, overwrite=True)
    assert ids_of(report) == {"dog": 2, "ant": 3}
    assert fasttfr.write_images("images", "out0", annotations=ants).resumed == 1
    assert fasttfr.write_images("images", "out0", **options).resumed == 1
    assert label_map("out0") == {"cat": 1, "dog": 2, "ant": 3} and fasttfr.verify("out0").ok


def test_a_second_split_of_boxes_takes_the_offset(write):
    write(save_voc(), label_offset=0)
    options = {"annotations": "voc", "split": "test", "classes": ["cat", "dog"]}
    for resumed in (0, 1):
        report = fasttfr.write_images("images", "out0", **options)
        assert (ids_of(report), report.resumed) == ({"cat": 0, "dog": 1}, resumed)


def test_a_label_map_of_the_users_own_gives_the_ids(write):
    Path("out0").mkdir()
    file, cat = Path("out0/label_map.pbtxt"), "item { id: 5 name: 'cat' }  # item { id: 6 }\n"
    file.write_text(cat)
    with pytest.raises(fasttfr.DatasetError, match=r"'dog' .*label_map\.pbtxt lacks it"):
        write(save_voc())
    dog = 'item {\n name: "/m/0bt9lr"\n id: 2\n keypoints { id: 0 }\n display_name: "d\\157g"\n}'
    file.write_text(cat + dog)
    with pytest.raises(fasttfr.DatasetError, match=r"'cat' is 1 in the records.*says 5"):
        fasttfr.write_images("images", "out0", annotations="voc", classes=["cat", "dog"])
    assert not list(Path("out0").glob("*.tfrecord"))
    for _ in range(2):
        report = fasttfr.write_images("images", "out0", annotations="voc")
        assert ids_of(report) == {"cat": 5, "dog": 2} and file.read_text() == cat + dog


def test_records_are_not_rewritten_beside_a_label_map_with_other_ids(write):
    write(save_voc())
    save_files(
        ".", {"copy/label_map.pbtxt": b"item { id: 1 name: 'dog' } item { id: 2 name: 'cat' }"}
    )
    with pytest.raises(fasttfr.DatasetError, match=r"'cat' is 1 in the records.*says 2"):
        fasttfr.rewrite("out0", "copy")
    assert not list(Path("copy").glob("*.tfrecord"))
    Path("copy/label_map.pbtxt").unlink()
    fasttfr.rewrite("out0", "copy")
    assert label_map("copy") == {"cat": 1, "dog": 2}


@pytest.mark.parametrize(
    "text", ["# classes\ncat\ndog", "0 cat\n1 dog\n", "1: dog\n0: cat", "# a\n\n1. cat\n2. dog"]
)
def test_comments_and_numbers_in_a_list_of_names(write, text):
    save_yolo(names=None)
    Path("labels/classes.txt").write_text(text)
    assert ids_of(write("labels")) == {"cat": 1, "dog": 2}


def test_names_that_start_with_numbers(write):
    save_yolo(names=None)
    Path("labels/classes.txt").write_text("1 euro\n2 euro")
    assert ids_of(write("labels")) == {"1 euro": 1, "2 euro": 2}


def test_a_list_of_names_that_is_in_doubt(write, refuse):
    save_yolo(names=None)
    Path("classes.txt").write_text("#names\ncat\ndog")
    refuse("labels", r"line 1: '#names' could be a comment.*classes=")
    Path("classes.txt").write_text("car\nbus")
    Path("labels/pets.yaml").write_text("names: [cat, dog]")
    refuse("labels", r"other classes than .*pets\.yaml.*classes=")
    assert ids_of(write("labels", classes=["cat", "dog"])) == {"cat": 1, "dog": 2}


def test_batches_of_yolo_labels_have_lists_of_their_own():
    for batch, names in {"monday": b"cat\ndog", "friday": b"dog\ncat"}.items():
        save_pictures(f"set/{batch}/images", [f"{batch}.jpg"])
        save_files(f"set/{batch}", {f"labels/{batch}.txt": b"0 .5 .5 .2 .2", "classes.txt": names})
    with pytest.raises(fasttfr.DatasetError, match=r"classes\.txt: it names.*its own call"):
        fasttfr.write_images("set", "out", annotations="set")
    for batch in ("monday", "friday"):
        fasttfr.write_images(f"set/{batch}", batch, annotations=f"set/{batch}")
    assert ids_of(fasttfr.rewrite(["monday", "friday"], "both")) == {"cat": 1, "dog": 2}
    Path("set/friday/classes.txt").write_text("cat")
    assert fasttfr.write_images("set", "out", annotations="set").class_counts["cat"] == 2
