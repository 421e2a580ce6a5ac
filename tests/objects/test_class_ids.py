"""The ids of the objects' classes, and label_map.pbtxt."""

from pathlib import Path

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from object_support import BOXES, coco_of, ids_of, save_coco, save_voc, save_yolo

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
        ({"pets": 0, "cat": 1, "dog": 2}, {}, {"cat": 1, "dog": 2}),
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
    with pytest.warns(UserWarning, match="numbers them differently"):
        fasttfr.write_images("images", "out0", annotations=emus, split="more", classes=["emu"])
    assert not fasttfr.verify("out0").ok


def test_a_label_map_of_the_users_own_stays(write):
    Path("out0").mkdir()
    Path("out0/label_map.pbtxt").write_text("item { id: 5 name: 'cat' }")
    with pytest.warns(UserWarning, match="was not written by fasttfr"):
        write(save_voc())
    assert label_map("out0") == {"cat": 5}
