"""Masks and boxes move with their pictures."""

import numpy as np
import pytest
from loader_support import numbered
from object_support import HEIGHT, WIDTH, coco_of, png_of, save_coco, save_pictures
from pictures import encoded, jpeg, save_files
from PIL import Image
from reading_support import records

import fasttfr
from fasttfr import ImageLoader

VIEWS = [
    {"random_crop": True, "flip": True},
    {"fit": "pad", "flip": True},
    {"crop_fraction": 0.7},
    {},
]


@pytest.fixture(params=["jpg", "png"])
def painted(request):
    """Black pictures with one white rectangle each."""
    chance, boxes = np.random.default_rng(0), {}
    for number in range(24):
        name = f"{number}.{request.param}"
        x, y = chance.integers(0, (WIDTH - 24, HEIGHT - 16)).tolist()
        mask = np.zeros((HEIGHT, WIDTH), np.uint8)
        mask[y : y + 16, x : x + 24] = 1
        picture = Image.fromarray(mask * 255).convert("RGB")
        save_files("images", {name: encoded(picture, "PNG" if "png" in name else "JPEG")})
        save_files("masks", {f"{number}.png": png_of(mask)})
        boxes[name] = [("dog", x, y, x + 24, y + 16)]
    fasttfr.write_images("images", "out", annotations=save_coco(coco_of(boxes)), masks="masks")
    return "out"


@pytest.mark.parametrize("view", VIEWS)
def test_a_mask_covers_its_shape(painted, view):
    for images, masks in ImageLoader(painted, size=(48, 64), batch_size=8, target="mask", **view):
        assert (masks.shape, masks.dtype) == ((8, 48, 64), np.uint8)
        assert set(np.unique(masks)) == {0, 1} | ({255} if view.get("fit") else set())
        assert ((images[..., 0] > 127) != (masks == 1)).mean(axis=(1, 2)).max() < 0.03


@pytest.mark.parametrize("view", VIEWS)
def test_a_box_surrounds_what_is_left_of_its_shape(painted, view):
    counts = set()
    loader = ImageLoader(painted, size=(48, 64), batch_size=8, target="objects", **view)
    for images, objects in (*loader, *loader):
        assert objects["boxes"].values.dtype == np.float32
        for image, boxes, labels in zip(images, objects["boxes"], objects["labels"], strict=True):
            counts.add(len(boxes))
            rows, columns = np.nonzero(image[..., 0] > 127)
            assert labels.tolist() == [2] * len(boxes)
            if len(rows):
                shape = [rows.min(), columns.min(), rows.max() + 1, columns.max() + 1]
                np.testing.assert_allclose(boxes * [48, 64, 48, 64], [shape], atol=1.01)
            elif len(boxes):
                assert ((boxes[0, 2:] - boxes[0, :2]) * [48, 64]).min() < 1.5
    assert 1 in counts and (0 in counts or "random_crop" not in view)


def test_pictures_have_any_number_of_objects():
    fasttfr.write_images(save_pictures(), "out", annotations=save_coco(), shuffle=False)
    [(_, objects)] = ImageLoader("out", size=8, batch_size=3, target="objects")
    assert [labels.tolist() for labels in objects["labels"]] == [[2, 1], [1], []]
    np.testing.assert_allclose(objects["boxes"][1], [[0, 0, 0.75, 0.125]])
    single = [each for _, each in ImageLoader("out", target="objects")]
    assert [each["boxes"].shape for each in single] == [(2, 4), (1, 4), (0, 4)]


def test_other_tools_boxes_in_pixels_are_an_error():
    box = {f"image/object/bbox/{side}": [3.0] for side in ("xmin", "ymin")}
    box |= {f"image/object/bbox/{side}": [20.0] for side in ("xmax", "ymax")}
    source = records([{"image/encoded": jpeg(), "image/object/class/label": [1], **box}])
    with pytest.raises(fasttfr.ImageError, match=r"record 0.*box"):
        list(ImageLoader(source, target="objects"))


def test_a_missing_target_is_an_error():
    with pytest.raises(fasttfr.ImageError, match=r"record 0.*mask"):
        list(ImageLoader(numbered(), target="mask"))
    with pytest.raises(fasttfr.DatasetError, match="no boxes"):
        list(ImageLoader("numbered", target="objects"))
    with pytest.warns(UserWarning, match="no picture of this pass has a box"):
        list(ImageLoader(records([{"image": jpeg()}] * 2), target="objects"))
