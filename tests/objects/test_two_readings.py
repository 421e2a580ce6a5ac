"""Annotations that look like plain boxes, but that their tools mean otherwise."""

import pytest
from object_support import (
    BOXES,
    HEIGHT,
    WIDTH,
    boxes_of,
    coco_of,
    fractions,
    save_coco,
    save_table,
    save_voc,
    save_yolo,
    voc_of,
)
from pictures import save_files


def coco_with(**fields):
    document = coco_of()
    document["annotations"][1] |= fields
    return save_coco(document)


def voc_with(element):
    text = voc_of("a.jpg", BOXES["a.jpg"]).replace(b"cat</name>", b"cat</name>" + element.encode())
    return save_files(save_voc(), {"a.xml": text})


def rotated_voc(angle):
    attribute = f"<attribute><name>rotation</name><value>{angle}</value></attribute>"
    return voc_with(f"<attributes>{attribute}</attributes>")


def rotated_table(angle):
    return save_table(
        header="file,class,xmin,ymin,xmax,ymax,Rotation",
        row=lambda *cells: (*cells, angle if cells[2] == 20 else 0),
    )


@pytest.mark.parametrize(
    ("save", "place"),
    [
        (lambda angle: coco_with(attributes={"rotation": angle}), r"annotations\[1\]"),
        (rotated_voc, r"a\.xml, object 1"),
        (rotated_table, "line 3"),
    ],
    ids=["COCO", "VOC", "table"],
)
def test_rotated_boxes(write, refuse, save, place):
    for angle in (30.5, -90):
        refuse(save(angle), f"{place}: the box is rotated by .*{angle}.*give the upright box")
    for angle in (0.0, 180, "left"):
        assert boxes_of(write(save(angle))) == fractions()


def test_a_robndbox(refuse):
    refuse(voc_with("<robndbox><angle>0.5</angle></robndbox>"), "object 1: .*rotated.*<robndbox>")
    text = b"<annotation><object><name>cat</name><robndbox/></object></annotation>"
    refuse(save_files(save_voc(), {"a.xml": text}), "object 0: .*rotated.*<robndbox>")


def test_detectron2_box_modes(write, refuse):
    for mode in (0, 3, "BoxMode.XYXY_ABS", "XYWHA_ABS"):
        refuse(coco_with(bbox_mode=mode), rf"annotations\[1\]: its bbox_mode is {mode!r}.*make")
    for mode in (1, None, "BoxMode.XYWH_ABS"):
        assert boxes_of(write(coco_with(bbox_mode=mode))) == fractions()


def table_of_two_sizes(sides):
    return save_table(
        header=f"file,class,xmin,ymin,{sides}",
        row=lambda n, k, x, y, r, b: (n, k, x, y, r - x, b - y, WIDTH, HEIGHT),
    )


@pytest.mark.parametrize(
    "sides", ["bw,bh,width,height", "obj_width,obj_height,w,h", "w_box,h_box,Width,Height"]
)
def test_a_size_that_may_be_the_pictures(refuse, sides):
    width, height = sides.split(",")[:2]
    refuse(table_of_two_sizes(sides), f"or '{width}' and '{height}', so rename.*box_width")


@pytest.mark.parametrize(
    "sides", ["box_width,box_height,width,height", "w,h,width,height", "width,height,img_w,img_h"]
)
def test_sizes_that_say_whose_they_are(write, sides):
    assert boxes_of(write(table_of_two_sizes(sides))) == fractions()


def table_in_parts_of(whole, header, *more):
    def row(name, kind, x, y, right, bottom):
        across, down = whole / WIDTH, whole / HEIGHT
        return name, kind, x * across, y * down, (right - x) * across, (bottom - y) * down, *more

    return save_table(BOXES | {"b.v2.jpg": [("cat", 1, 0, 10, 30)]}, f"file,label,{header}", row)


def test_label_studio_percentages(write, refuse):
    header = "xmin,ymin,width,height,original_width,original_height"
    advice = r"^boxes\.csv: .*percentages.*box_format='xywh_percent'.*box_format='xywh'"
    refuse(table_in_parts_of(100, header, WIDTH, HEIGHT), advice)
    refuse(table_in_parts_of(100, "xmin,ymin,width,height"), advice)
    assert boxes_of(write("boxes.csv", box_format="xywh_percent"))["a.jpg"] == fractions()["a.jpg"]
    mended = table_in_parts_of(1, header.replace("xmin", "xmin_fraction"), WIDTH, HEIGHT)
    assert boxes_of(write(mended))["a.jpg"] == fractions()["a.jpg"]


@pytest.mark.parametrize(
    "header",
    [
        "xmin_pixels,ymin,xmax,ymax,original_width,original_height",
        "xmin,ymin,xmax,ymax,width,height",
    ],
)
def test_small_pixels_are_no_percentages(write, header):
    boxes = BOXES | {"b.v2.jpg": [("cat", 0.4, 0, 10, 30)]}
    table = save_table(boxes, f"file,class,{header}", lambda *cells: (*cells, WIDTH, HEIGHT))
    assert boxes_of(write(table)) == fractions(boxes)


@pytest.mark.parametrize("row", [b".5 .5 .2 .2 .9 2", b".5 .5 .2 .2 .9 17", b"0 0 1 0 1 1 .9 3"])
def test_yolo_rows_with_a_confidence_and_a_track_id(refuse, row):
    labels = save_files(save_yolo(), {"a.txt": b"0 .5 .5 .2 .2 .9 1\n0 " + row})
    refuse(labels, r"a\.txt, line 2: .*a confidence and a track id, drop them")


def test_a_single_track_could_be_a_triangle(write, refuse):
    labels = save_files(save_yolo(), {"a.txt": b"0 .5 .5 .2 .2 .9 1"})
    refuse(labels, r"a\.txt, line 1: .*could be a polygon.*track id.*another corner")
    save_files(labels, {"b.v2.txt": b"0 0 0 .125 .5 .1 .75"})
    assert boxes_of(write(labels))["a.jpg"] == [("cat", 0.2, 0.2, 0.9, 1)]
