"""A painted shape is still under its box and its masks, however the picture is moved."""

import io
import itertools

import numpy as np
import pytest
from image_support import exif
from object_support import CLASS_MASK, INSTANCES, boxes_in, mask_of, png_of, records, save_coco
from pictures import encoded, save_files
from PIL import Image, ImageOps

import fasttfr

UNDOING = {6: 8, 8: 6}


def painted(chance, orientation, format):
    """The file, and the shape in the picture as it is seen."""
    height, width = chance.choice(np.arange(40, 140), 2, replace=False)
    top, left = chance.integers(0, (height - 20, width - 20))
    bottom, right = chance.integers((top + 16, left + 16), (height + 1, width + 1))
    shape = np.zeros((height, width), np.uint8)
    shape[top:bottom, left:right] = 1
    seen = Image.fromarray(shape * 255).convert("RGB")
    seen.getexif()[0x0112] = UNDOING.get(orientation, orientation)
    return encoded(ImageOps.exif_transpose(seen), format, exif=exif(orientation), quality=98), shape


def item_of(number, shape):
    rows, columns = (np.flatnonzero(shape.any(axis)).tolist() for axis in (1, 0))
    changes = np.flatnonzero(np.diff(shape.T.ravel(), prepend=0, append=2))
    return {
        "image_id": number,
        "category_id": 1,
        "bbox": [columns[0], rows[0], len(columns), len(rows)],
        "segmentation": {"size": shape.shape, "counts": np.diff(changes, prepend=0).tolist()},
    }


def check_covers(row, margin):
    """Edges may be blurred by `margin` pixels, so those are not compared."""
    levels = np.asarray(Image.open(io.BytesIO(row["image/encoded"][0])).convert("L"))
    height, width = levels.shape
    boxes = boxes_in(row)
    if not boxes:
        assert (levels > 200).sum() <= margin * max(height, width)
        return
    ((_, left, top, right, bottom),) = boxes
    y, x = np.ogrid[0.5:height, 0.5:width]
    depth = np.minimum(
        np.minimum(y - top * height, bottom * height - y),
        np.minimum(x - left * width, right * width - x),
    )
    assert (levels[depth > margin] > 200).all() and (levels[depth < -margin] < 55).all()
    area = (right - left) * width * (bottom - top) * height
    assert row["image/object/area"] == pytest.approx([area], rel=1e-3, abs=0.5)
    for data in row.get(CLASS_MASK, []) + row.get(INSTANCES, []):
        mask = mask_of(data)
        assert (mask[depth > 0.01] == 1).all() and (mask[depth < -0.01] != 1).all()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("orientation", [None, "stored"])
@pytest.mark.parametrize("fit", [None, "stretch", "crop", "pad", "shorter", "longer"])
@pytest.mark.parametrize("with_masks", [False, True])
def test_box_and_masks_cover_the_shape(fit, orientation, with_masks):
    chance = np.random.default_rng(len(f"{fit}{orientation}"))
    # Without a stated size that tells them apart, "stored" says that boxes are in the stored axes.
    tags = range(5, 9) if orientation else range(1, 9)
    cases = itertools.product(tags, ["JPEG", "PNG"], range(2))
    files = {
        f"{n}.{kind.lower()}": painted(chance, tag, kind) for n, (tag, kind, _) in enumerate(cases)
    }
    save_files("images", {name: data for name, (data, _) in files.items()})
    shapes = [shape for _, shape in files.values()]
    document = {
        "images": [
            {"id": n, "file_name": name, "height": len(shapes[n]), "width": len(shapes[n][0])}
            for n, name in enumerate(files)
        ],
        "categories": [{"id": 1, "name": "shape"}],
        "annotations": list(map(item_of, itertools.count(), shapes)),
    }
    options = {"annotations": save_coco(document), "orientation": orientation, "overwrite": True}
    by_name = dict(zip(files, map(png_of, shapes), strict=True))
    for masks, _ in itertools.product([True, by_name] if with_masks else [None], range(2)):
        size = tuple(chance.integers(24, 200, 2).tolist())
        sizing = {"fit": fit, "resize": size[0] if fit in ("shorter", "longer") else size}
        report = fasttfr.write_images(
            "images", "out", masks=masks, **options, **(sizing if fit else {})
        )
        assert report.records == len(files) and (fit == "crop" or not report.dropped)
        for row in records(report).values():
            check_covers(row, 1 + max(size) / 40 if fit else 1)


@pytest.mark.filterwarnings("ignore:.*orientation")
def test_boxes_without_a_size_are_in_the_axes_that_orientation_names():
    data, _ = painted(np.random.default_rng(0), 3, "JPEG")
    save_files("images", {"a.jpg": data, "a.txt": b"0 .25 .25 .1 .1"})
    for orientation in ("stored", "upright"):
        options = {"annotations": "images", "classes": ["x"], "orientation": orientation}
        (row,) = records(fasttfr.write_images("images", orientation, **options)).values()
        assert boxes_in(row) == [("x", 0.2, 0.2, 0.3, 0.3)]
        assert (row["image/encoded"] == [data]) == (orientation == "stored")


def test_padding_is_void(write):
    (row,) = records(write(masks={"a": np.ones((40, 80), int)}, resize=8, fit="pad")).values()
    assert mask_of(row[CLASS_MASK][0])[:, 0].tolist() == [255, 255, 1, 1, 1, 1, 255, 255]
