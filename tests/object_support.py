"""One small set of boxes in every format, and reading objects back with protobuf alone."""

import io
import json
from pathlib import Path

import numpy as np
from image_support import payloads
from pictures import encoded, jpeg, save_files
from PIL import Image
from record_support import by_protobuf

CLASS_MASK, INSTANCES = "image/segmentation/class/encoded", "image/object/mask"
SIDES = ("xmin", "ymin", "xmax", "ymax")
HEIGHT, WIDTH = 40, 80
BOXES = {
    "a.jpg": [("dog", 8, 4, 40, 20), ("cat", 20, 10, 80, 40)],
    "b.v2.jpg": [("cat", 0, 0, 10, 30)],
    "empty.jpg": [],
}
CLASSES = ["cat", "dog"]


def save_pictures(folder="images", names=BOXES):
    return save_files(folder, {name: jpeg(n, HEIGHT, WIDTH) for n, name in enumerate(names)})


def fractions(boxes=BOXES):
    sides = (WIDTH, HEIGHT) * 2
    return {
        name: [(kind, *np.divide(box, sides).round(5).tolist()) for kind, *box in each]
        for name, each in boxes.items()
    }


def coco_of(boxes=BOXES, ids=None):
    ids = ids or {"cat": 1, "dog": 2}
    objects = [(10 * n, box) for n, each in enumerate(boxes.values()) for box in each]
    return {
        "images": [
            {"id": 10 * n, "file_name": name, "height": HEIGHT, "width": WIDTH}
            for n, name in enumerate(boxes)
        ],
        "categories": [{"id": id_, "name": name} for name, id_ in ids.items()],
        "annotations": [
            {
                "id": n,
                "image_id": image,
                "category_id": ids[kind],
                "bbox": [x, y, right - x, bottom - y],
                "segmentation": [[x, y, right, y, right, bottom, x, bottom]],
            }
            for n, (image, (kind, x, y, right, bottom)) in enumerate(objects)
        ],
    }


def save_coco(document=None, path="coco.json"):
    Path(path).write_text(json.dumps(document or coco_of()))
    return path


def voc_of(name, boxes, size=(HEIGHT, WIDTH)):
    def element(kind, *box):
        sides = "".join(f"<{side}>{at}</{side}>" for side, at in zip(SIDES, box, strict=True))
        return f"<object><name>{kind}</name><bndbox>{sides}</bndbox></object>\n"

    size = "<size><height>{}</height><width>{}</width></size>".format(*size)
    objects = "".join(element(*box) for box in boxes)
    return f"<annotation>\n<filename>{name}</filename>{size}\n{objects}</annotation>".encode()


def save_voc(boxes=BOXES, folder="voc"):
    return save_files(folder, {n[:-3] + "xml": voc_of(n, each) for n, each in boxes.items()})


def yolo_of(boxes):
    return "\n".join(
        f"{CLASSES.index(kind)} {(x + r) / 2 / WIDTH} {(y + b) / 2 / HEIGHT} "
        f"{(r - x) / WIDTH} {(b - y) / HEIGHT}"
        for kind, x, y, r, b in boxes
    ).encode()


def save_yolo(boxes=BOXES, folder="labels", names=b"cat\ndog\n"):
    files = {name[:-3] + "txt": yolo_of(each) for name, each in boxes.items() if each}
    return save_files(folder, files | ({"classes.txt": names} if names else {}))


def save_table(boxes=BOXES, header="filename,class,xmin,ymin,xmax,ymax", row=lambda *cells: cells):
    lines = [header]
    for name, each in boxes.items():
        lines += [",".join(map(str, row(name, *box))) for box in each]
        lines += [] if each else [name + "," * header.count(",")]
    Path("boxes.csv").write_text("\n".join(lines) + "\n")
    return "boxes.csv"


FORMATS = {
    "COCO": lambda boxes=BOXES: save_coco(coco_of(boxes)),
    "VOC": save_voc,
    "YOLO": save_yolo,
    "table": save_table,
}


def records(report, split=""):
    """By file name; every feature is a list."""
    shards = [shard for shard in report.shards if Path(shard).name.startswith(split)]
    rows = [
        {key: list(values or ()) for key, (_, values) in by_protobuf(payload).items()}
        for shard in shards
        for payload in payloads(shard)
    ]
    return {row["image/filename"][0].decode(): row for row in rows}


def boxes_in(row):
    names = [name.decode() for name in row["image/object/class/text"]]
    sides = [np.round(row[f"image/object/bbox/{side}"], 5).tolist() for side in SIDES]
    return list(zip(names, *sides, strict=True))


def boxes_of(report, split=""):
    return {name: boxes_in(row) for name, row in records(report, split).items()}


def ids_of(report, split=""):
    return {
        name.decode(): id_
        for row in records(report, split).values()
        for name, id_ in zip(
            row["image/object/class/text"], row["image/object/class/label"], strict=True
        )
    }


def mask_of(data):
    image = Image.open(io.BytesIO(data))
    assert (image.format, image.mode, data[24]) == ("PNG", "L", 8)
    return np.asarray(image)


def class_indexes(height=HEIGHT, width=WIDTH):
    indexes = np.zeros((height, width), np.uint8)
    indexes[2:10, 4:30], indexes[15:, 20:50], indexes[0] = 1, 3, 255
    return indexes


def png_of(array):
    return encoded(Image.fromarray(array), "PNG")
