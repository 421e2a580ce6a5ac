"""Several targets at once: stored keys, extra pictures, positions, windows and keypoints."""

import pickle

import numpy as np
import pytest
from image_support import psnr
from loader_support import TRAINING, numbered, posed
from object_support import save_coco, save_pictures
from pictures import draw, encoded, jpeg, save_files
from PIL import Image
from reading_support import records

import fasttfr
from fasttfr import ImageLoader
from fasttfr._catalog.find import find_one
from fasttfr._loader.pipeline import Pipeline, Threads
from fasttfr._loader.records import ImageRecords
from fasttfr._loader.targets import Targets
from fasttfr._loader.view import View
from fasttfr._pixels.encode import encode_png
from fasttfr._records.epochs import Epochs

VIEWS = [{"random_crop": True, "flip": True}, {"fit": "pad", "flip": True}, {"crop_fraction": 0.7}]


def row_of(number):
    row = {"image": jpeg(number), "label": number, "name": f"{number}.jpg", "age": number / 2}
    return row | {"pose": [number, 1, 2], "tags": list(range(1 + number % 3))}


@pytest.fixture(params=["own", "foreign"])
def source(request):
    if request.param == "foreign":
        return records(map(row_of, range(10)))
    with fasttfr.ShardWriter("own", records_per_shard=4) as writer:
        for number in range(10):
            writer.write(row_of(number))
    return "own"


def test_a_list_gives_a_dict_whose_rows_belong_together(source):
    names = ["tags", "label", "name", "age", "pose", "index"]
    plain = ImageLoader(source, **TRAINING)
    loader = pickle.loads(pickle.dumps(ImageLoader(source, target=names, **TRAINING)))
    for (images, batch), (expected, labels) in zip(loader, plain, strict=True):
        assert list(batch) == names and np.array_equal(images, expected)
        assert batch["label"].tolist() == batch["index"].tolist() == labels.tolist()
        assert batch["name"].tolist() == [b"%d.jpg" % n for n in labels]
        assert (batch["age"].dtype, batch["age"].tolist()) == (np.float32, (labels / 2).tolist())
        assert batch["pose"].tolist() == [[n, 1, 2] for n in labels]
        assert batch["tags"].to_list() == [list(range(1 + n % 3)) for n in labels]


def test_one_name_gives_its_value_with_or_without_batches(source):
    assert [age for _, age in ImageLoader(source, target="age")] == [n / 2 for n in range(10)]
    _, single = next(iter(ImageLoader(source, target=("name", "pose"))))
    assert (single["name"], single["pose"].tolist()) == (b"0.jpg", [0, 1, 2])


def test_a_raw_feature_keeps_its_type_and_shape():
    schema = {"image": fasttfr.FixedLenFeature([], "string")}
    schema["matrix"] = fasttfr.RawFeature([2, 2], "float64")
    with fasttfr.ShardWriter("out", schema) as writer:
        writer.write_batch({"image": [jpeg()] * 3, "matrix": np.full((3, 2, 2), 0.1)})
    [(_, matrices)] = ImageLoader("out", batch_size=3, target="matrix")
    assert np.array_equal(matrices, np.full((3, 2, 2), 0.1))


def test_an_unknown_target_names_the_keys_that_there_are(source):
    with pytest.raises(fasttfr.DatasetError, match=r"did you mean 'age'.*'window'.*'pose', 'tags'"):
        ImageLoader(source, target=["label", "aeg"])
    with pytest.raises(TypeError, match="target must be a name, or a list"):
        ImageLoader(source, target={"label"})
    with pytest.raises(TypeError, match=r"label_key must be one key.*target"):
        ImageLoader(source, label_key=["label", "age"])


def test_a_length_that_changes_late_is_refused_until_a_schema_is_stored():
    source = records({"image": jpeg(), "tags": [1] * (1 + n // 110)} for n in range(120))
    options = {"size": 4, "batch_size": 60, "target": "tags"}
    with pytest.raises(fasttfr.FeatureError, match=r"record 110, feature 'tags'.*rewrite"):
        list(ImageLoader(source, **options))
    fasttfr.rewrite(source, "copy", transform=dict)
    assert sum(len(tags.values) for _, tags in ImageLoader("copy", **options)) == 130


def test_a_key_whose_type_differs_between_datasets_is_named():
    for out, age in (("a", 1), ("b", "one")):
        with fasttfr.ShardWriter(out) as writer:
            writer.write({"image": jpeg(), "age": age})
    with pytest.raises(fasttfr.DatasetError, match=r"'age' is int64 in a.* string in b"):
        ImageLoader(["a", "b"], target="age")
    assert len(list(ImageLoader(["a", "b"]))) == 2


@pytest.mark.parametrize(
    ("labels", "options", "row"),
    [
        (["x", "y"], {"classes": ["x", "y", "z"], "features": lambda path: {"w": 1}}, [1, 1, 0]),
        (["z", "y"], {}, [0, 1, 1]),
        ("y", {}, [0, 1, 0]),
    ],
)
def test_datasets_that_differ_still_give_multi_hot_rows(labels, options, row):
    folder = save_files("in", {"0.jpg": jpeg()})
    fasttfr.write_images(folder, "a", labels=lambda path: ["x", "z"], classes=["x", "y", "z"])
    fasttfr.write_images(folder, "b", labels=lambda path: labels, **options)
    loader = ImageLoader(["a", "b"], size=8, batch_size=2)
    assert next(iter(loader))[1].tolist() == [[1, 0, 1], row] and loader.classes == list("xyz")
    [(_, rows)] = fasttfr.read_images(["a", "b"], size=8, batch_size=2)
    assert rows.tolist() == [[1, 0, 1], row]


def test_datasets_that_differ_keep_their_renamed_keys_and_raw_shape():
    keys = {"image/class/label": "y", "image/height": None, "image/width": None}
    for name in ("cat", "dog"):
        save_files(name, {f"{name}/0.jpg": jpeg(), "ant/0.jpg": jpeg(1)})
        fasttfr.write_images(name, f"{name}s", encoding="raw", resize=8, keys=keys, shuffle=False)
    [(images, labels)] = ImageLoader(["cats", "dogs"], batch_size=4)
    assert images.shape == (4, 8, 8, 3) and labels.tolist() == [0, 1, 0, 2]
    fasttfr.write_images("cat", "plain")
    with pytest.raises(fasttfr.DatasetError, match=r"stored as 'y' in cats.*keep them apart"):
        ImageLoader(["cats", "plain"])


def test_the_index_is_that_of_a_dataset():
    source = [numbered("a", 7, 3), numbered("b", 5, 2)]
    dataset = fasttfr.Dataset(source, "auto")
    for _, each in ImageLoader(source, shuffle=True, target=["index", "label"]):
        assert dataset[each["index"]]["label"] == each["label"]


def test_classes_name_each_id():
    files = {f"{name}/0.jpg": jpeg(n) for n, name in enumerate(["cat", "dog"])}
    fasttfr.write_images(save_files("first", files), "a")
    fasttfr.write_images("first", "from one", label_offset=1)
    fasttfr.write_images(save_files("second", {"ant/0.jpg": jpeg(), "dog/0.jpg": jpeg()}), "b")
    fasttfr.write_images(save_pictures(), "boxes", annotations=save_coco())
    assert ImageLoader("a").classes == ["cat", "dog"]
    assert ImageLoader("from one").classes == ["", "cat", "dog"]
    assert (
        ImageLoader("a", label_key="image/height").classes == ImageLoader(numbered()).classes == []
    )
    both = ImageLoader(["a", "b"], target=["label", "image/class/text"])
    assert both.classes == ["cat", "dog", "ant"]
    assert all(both.classes[t["label"]] == t["image/class/text"].decode() for _, t in both)
    assert ImageLoader("boxes", target="objects").classes[:3] == ["", "cat", "dog"]


def stored(name, picture, kind):
    data = picture.tobytes() if kind == "raw" else encoded(picture, kind.upper(), quality=95)
    values = {"encoded": data, "format": kind, "height": picture.height, "width": picture.width}
    values["channels"] = len(picture.getbands())
    return {f"{name}/{key}": value for key, value in values.items()}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    "kinds", [("jpeg", "jpeg"), ("png", "jpeg"), ("jpeg", "png"), ("raw", "raw")]
)
def test_an_extra_picture_is_cropped_and_flipped_with_the_main_one(view, kinds):
    pictures = [draw(seed, 60, 80) for seed in range(9)]
    source = records(stored("image", p, kinds[0]) | stored("twin", p, kinds[1]) for p in pictures)
    other = records((stored("image", p, kinds[1]) for p in pictures), "other.tfrecord")
    options = {"size": 32, "batch_size": 9, "dtype": "float32", "mean": 0.5} | view
    [(_, twins)] = ImageLoader(source, target="twin", channels_first=True, **options)
    [(expected, _)] = ImageLoader(other, channels_first=True, **options)
    np.testing.assert_allclose(twins, expected, atol=0.01)


@pytest.mark.parametrize("kind", ["jpeg", "png"])
@pytest.mark.parametrize("spare", [0, 2])
def test_a_larger_extra_picture_keeps_its_proportion(kind, spare):
    sharp = [draw(seed, 120 + spare, 150 + spare) for seed in range(8)]
    small = [each.resize((50, 40), Image.Resampling.BICUBIC) for each in sharp]
    source = records(
        stored("image", a, "png") | stored("sharp", b, kind)
        for a, b in zip(small, sharp, strict=True)
    )
    options = {"size": (24, 32), "batch_size": 8, "random_crop": (0.5, 1), "flip": True}
    [(images, batch)] = ImageLoader(source, target=["sharp"], **options)
    assert batch["sharp"].shape == (8, 72, 96, 3)
    for image, large in zip(images, batch["sharp"], strict=True):
        assert psnr(image, Image.fromarray(large).resize((32, 24), Image.Resampling.BICUBIC)) > 33
    unsized = [t.shape for _, t in ImageLoader(source, target="sharp", flip=True)]
    assert unsized == [(120 + spare, 150 + spare, 3)] * 8


@pytest.mark.parametrize("channels_first", [False, True])
@pytest.mark.parametrize("kind", ["jpeg", "png"])
def test_a_larger_extra_picture_is_padded_where_the_main_one_is(kind, channels_first):
    for out, times in (("small", 1), ("large", 4)):
        sides = [(16, 16 - n % 4) if n < 8 else (16 - n % 4, 16) for n in range(16)]
        white = [Image.new("RGB", (w * times, h * times), "white") for w, h in sides]
        save_files(out, {f"{n}.{kind}": encoded(p, kind.upper()) for n, p in enumerate(white)})
    fasttfr.write_images("small", "out", labels=None, extra_images={"sharp": "large"})
    options = {"size": 16, "batch_size": 16, "fit": "pad", "channels_first": channels_first}
    [(images, sharp)] = ImageLoader("out", flip=True, target="sharp", **options)
    rows = 2 if channels_first else 1
    assert not images.all() and np.array_equal(images.repeat(4, rows).repeat(4, rows + 1), sharp)


@pytest.mark.parametrize("key", ["y", "sharp", "y/encoded"])
@pytest.mark.parametrize("encoding", ["png", "raw"])
def test_an_extra_picture_is_found_under_renamed_keys(key, encoding):
    save_files("small", {"a.png": encoded(draw(0, 8, 8), "PNG")})
    save_files("large", {"a.png": encoded(draw(), "PNG")})
    options = {"keys": {"sharp/encoded": key, "sharp/height": "h"}, "encoding": encoding}
    fasttfr.write_images("small", "out", labels=None, extra_images={"sharp": "large"}, **options)
    [(_, sharp)] = ImageLoader("out", target="sharp")
    [(main, _)] = ImageLoader("out", image_key=key)
    assert np.array_equal(sharp, draw()) and np.array_equal(main, draw())


def with_maps(maps, name="maps.tfrecord", main=None):
    return records([{"image/encoded": main or jpeg(), "map/encoded": each} for each in maps], name)


DEEP = 500 + np.arange(24 * 32, dtype=np.uint16).reshape(24, 32, 1)
SHALLOW = encode_png(np.full((24, 32, 1), 3, np.uint8))


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("place", [0, 1, 99])
def test_one_deep_extra_picture_keeps_its_levels_wherever_it_comes(place, kind):
    maps = [SHALLOW] * 100
    maps[place] = encoded(Image.fromarray(DEEP[..., 0]), kind)
    [(_, found)] = ImageLoader(with_maps(maps), size=(24, 32), batch_size=100, target="map")
    assert (found[place] == DEEP).all() and (np.delete(found, place, 0) == 3 * 257).all()


def test_a_deep_extra_picture_that_comes_late_is_refused_until_there_is_room():
    source = with_maps([SHALLOW] * 100 + [encode_png(DEEP)])
    options = {"size": (24, 32), "batch_size": 101, "target": "map"}
    with pytest.raises(fasttfr.ImageError, match=r"record 100.*16 bits.*dtype='uint16'"):
        list(ImageLoader(source, **options))
    [(_, found)] = ImageLoader(source, dtype="uint16", **options)
    assert (found[100] == DEEP).all()
    [(_, found)] = ImageLoader(source, dtype="float32", **options)
    np.testing.assert_allclose(found[100], DEEP / 65535, rtol=1e-6)


def test_a_pair_of_deep_pictures_has_the_type_that_is_asked_for():
    source = with_maps([encode_png(DEEP)] * 2, main=encode_png(DEEP))
    [(images, found)] = ImageLoader(source, batch_size=2, target="map")
    assert found.dtype == np.uint8 and np.array_equal(images, found)


def test_extra_pictures_of_several_proportions_come_at_the_main_size():
    maps, options = [jpeg(0, 48, 64), jpeg(1, 96, 128)], {"size": 12, "target": "map"}
    forward = [found for _, found in ImageLoader(with_maps(maps), **options)]
    backward = [found for _, found in ImageLoader(with_maps(maps[::-1], "b.tfrecord"), **options)]
    assert np.shape(forward) == (2, 12, 12, 3) and np.array_equal(forward, backward[::-1])


def test_rounded_sides_do_not_hide_one_proportion():
    source = records(
        {"image/encoded": jpeg(0, n, n + 7), "map/encoded": jpeg(0, n * 3 // 2, (n + 7) * 3 // 2)}
        for n in range(41, 47)
    )
    assert {t.shape for _, t in ImageLoader(source, size=100, target="map")} == {(150, 150, 3)}


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_another_proportion_that_comes_late_is_refused(kind):
    source = with_maps([jpeg(0, 48, 64)] * 100 + [encoded(draw(0, 96, 128), kind)])
    with pytest.raises(fasttfr.ImageError, match=r"record 100.*128 x 96.*64 x 48.*leave size out"):
        list(ImageLoader(source, size=12, target="map"))
    assert [found.shape for _, found in ImageLoader(source, target="map")][-1] == (96, 128, 3)


def test_an_extra_picture_can_be_the_main_one():
    source = records([stored("image", draw(0, 8, 8), "raw") | stored("large", draw(), "raw")])
    [(image, small)] = ImageLoader(source, image_key="large/encoded", target="image")
    assert np.array_equal(image, draw()) and np.array_equal(small, draw(0, 8, 8))


@pytest.mark.parametrize("grey", ["image/encoded", "twin/encoded"])
def test_a_first_photo_that_happens_to_be_grey_changes_nothing(grey):
    row = {"image/encoded": jpeg(), "twin/encoded": jpeg()}
    source = records([row | {grey: encoded(draw().convert("L"))}, row])
    options = {"size": 8, "batch_size": 2, "dtype": "float32", "mean": 0.5}
    [(images, twins)] = ImageLoader(source, target="twin", **options)
    assert np.array_equal(images[1], twins[1])


def test_a_depth_map_keeps_its_channel_and_its_bits():
    depth = 500 + np.arange(24 * 32, dtype=np.uint16).reshape(24, 32, 1)
    source = records([{"image/encoded": jpeg(), "depth/encoded": encode_png(depth)}] * 2)
    options = {"size": (24, 32), "batch_size": 2, "target": "depth"}
    [(images, found)] = ImageLoader(source, **options)
    assert (images.dtype, found.dtype) == (np.uint8, np.uint16) and (found == depth).all()
    [(_, found)] = ImageLoader(source, dtype="float32", mean=(0.4, 0.5, 0.6), **options)
    np.testing.assert_allclose(found, [depth / 65535] * 2, rtol=1e-6)


@pytest.mark.parametrize(
    ("late", "problem"),
    [
        ({"map/encoded": jpeg()[:-200]}, "extra picture 'map': "),
        ({}, "extra picture 'map': expected one picture"),
        ({"map/encoded": jpeg()}, "has colours"),
        ({"map/encoded": encoded(draw(), "PNG")}, "has colours"),
        ({"map/encoded": encoded(draw(), "BMP")}, "has colours"),
    ],
)
def test_a_bad_extra_picture_is_named(late, problem):
    row = {"image/encoded": jpeg()}
    source = records([row | {"map/encoded": encoded(draw().convert("L"))}] * 100 + [row | late])
    with pytest.raises(fasttfr.ImageError, match=f"record 100.*{problem}"):
        list(ImageLoader(source, size=8, batch_size=2, target="map"))


def mapped_back(points, window, number):
    points = np.array(points, np.float64).reshape(-1, 2)
    if window["flip"][number]:
        points[:, 1] = 1 - points[:, 1]
    start, end = window["box"][number].reshape(2, 2)
    return start + points * (end - start)


@pytest.mark.parametrize("view", [{"fit": "pad"}, {"fit": "crop"}, {"random_crop": (0.9, 1)}, {}])
def test_the_window_maps_boxes_and_keypoints_back(view):
    options = {"size": (31, 36), "batch_size": 12, "flip": True, "target": ["objects", "window"]}
    [(_, batch)] = ImageLoader(records([posed()] * 12), **options | view)
    objects, window = batch["objects"], batch["window"]
    assert window["size"].tolist() == [[48, 80]] * 12 and set(window["flip"]) == {False, True}
    assert objects["is_crowd"].to_list() == [[False, True]] * 12
    for number, (boxes, points) in enumerate(
        zip(objects["boxes"], objects["keypoints"], strict=True)
    ):
        corners = np.sort(mapped_back(boxes[0], window, number), axis=0)
        np.testing.assert_allclose(corners, [[0.25, 0.3], [0.75, 0.6]], atol=1e-6)
        assert points.shape == (2, 3, 3) and not points[1].any()
        own = points[0][[0, 2, 1] if window["flip"][number] else [0, 1, 2]]
        back = mapped_back(own[:2, :2], window, number)
        np.testing.assert_allclose(back, [[0.5, 0.45], [0.4, 0.35]], atol=1e-6)
        is_cut_off = window["box"][number, 1] > 0.05
        assert own[:, 2].tolist() == [2, 1, 0 if is_cut_off else 2]


@pytest.mark.parametrize("padding", [1, 2, 3, 4])
@pytest.mark.parametrize("is_tall", [False, True])
def test_the_window_and_keypoints_fit_the_pixels_under_any_padding(padding, is_tall):
    pixels = np.zeros((20, 20 - padding, 3) if is_tall else (20 - padding, 20, 3), np.uint8)
    pixels[5, 7] = 255
    y, x = np.divide([5.5, 7.5], pixels.shape[:2]).tolist()
    row = posed((), y=[y], x=[x], visibility=[2], num=[1, 0])
    source = records([row | {"image/encoded": encode_png(pixels)}] * 8)
    options = {"size": 20, "batch_size": 8, "fit": "pad", "flip": True}
    [(images, batch)] = ImageLoader(source, target=["objects", "window"], **options)
    for number, image in enumerate(images):
        white = (np.argwhere(image[..., 0]) + 0.5) / 20
        np.testing.assert_allclose(batch["objects"]["keypoints"][number][:1, 0, :2], white, 1e-5)
        np.testing.assert_allclose(mapped_back(white, batch["window"], number), [[y, x]], 1e-5)


@pytest.mark.parametrize("names", [(), ("0", "1", "2")])
def test_keypoints_without_sides_are_not_flipped_unawares(names):
    source = records([posed(names)] * 8)
    with pytest.raises(fasttfr.FeatureError, match=r"record \d.*left and right.*flip=False"):
        list(ImageLoader(source, flip=True, target="objects"))
    for options in ({"target": ["objects"]}, {"target": ["objects", "window"], "flip": True}):
        found = [
            t["objects"]["keypoints"][0, :, 2].tolist() for _, t in ImageLoader(source, **options)
        ]
        assert found == [[2, 1, 2]] * 8


@pytest.mark.parametrize(
    "pair",
    [
        ("L Hip", "R Hip"),
        ("LEye", "REye"),
        ("ear_r", "ear_l"),
        ("eyeL", "eyeR"),
        ("LSHO", "RSHO"),
        ("lsho", "rsho"),
        ("LEFT_LEG", "RIGHT_LEG"),
        ("RING_L", "RING_R"),
    ],
)
def test_sides_are_known_however_they_are_spelled(pair):
    loader = ImageLoader(records([posed(("root", *pair))] * 8), flip=True, target="objects")
    assert {tuple(t["keypoints"][0, :, 2]) for _, t in loader} == {(2, 1, 2), (2, 2, 1)}


def named_points(*names):
    count = len(names)
    points = {"y": (np.arange(count) + 1) / 16, "x": [0.5] * count, "visibility": [2] * count}
    return records([posed(names, num=[count, 0], **points)] * 8)


@pytest.mark.parametrize("target", [["objects"], ["objects", "window"]])
@pytest.mark.parametrize(
    "others",
    [
        ("oreja_izq", "oreja_der"),
        ("mouth_1", "mouth_2"),
        ("left_ear", "rigth_ear"),
        ("left_ear", "nose"),
        ("left_ear", "left_ear", "right_ear"),
        ("\u5de6\u8033", "\u53f3\u8033"),
    ],
)
def test_some_keypoints_are_never_swapped_without_the_others(others, target):
    source = named_points("left_eye", "right_eye", *others)
    with pytest.raises(fasttfr.FeatureError, match=f"{others[0]}.*flip=False.*'mid_'"):
        list(ImageLoader(source, flip=True, target=target))
    assert len(list(ImageLoader(source, target=target))) == 8


@pytest.mark.parametrize(
    "others",
    [
        ("pelvis", "thorax", "upper_neck", "head top"),
        ("Nose", "Neck", "MidHip", "ROOT", "root_of_tail"),
        ("spine1", "spine2", "croup"),
        ("mid_croup", "mid_dock", "mid_poll"),
    ],
)
def test_keypoints_on_neither_side_keep_their_places(others):
    loader = ImageLoader(named_points("l_eye", "r_eye", *others), flip=True, target="objects")
    rest = range(3, 3 + len(others))
    assert {tuple(t["keypoints"][0, :, 0] * 16) for _, t in loader} == {
        (1, 2, *rest),
        (2, 1, *rest),
    }


def test_cocos_keypoints_and_crowds_come_through():
    person = {"image_id": 1, "category_id": 1, "bbox": [4, 4, 20, 16]}
    document = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "categories": [{"id": 1, "name": "person", "keypoints": ["left_eye", "right_eye"]}],
        "annotations": [person | {"keypoints": [8, 6, 2, 0, 0, 0]}, person | {"iscrowd": 1}],
    }
    fasttfr.write_images(
        save_files("in", {"a.jpg": jpeg()}), "out", annotations=save_coco(document)
    )
    loader, seen = ImageLoader("out", flip=True, target=["objects", "window"]), {}
    for _ in range(8):
        [(_, found)] = loader
        assert found["objects"]["is_crowd"].tolist() == [False, True]
        seen[found["window"]["flip"]] = found["objects"]["keypoints"][0].tolist()
    assert seen == {False: [[0.25, 0.25, 2], [0, 0, 0]], True: [[0, 0, 0], [0.25, 0.75, 2]]}


def test_classes_without_pairs_are_flipped_beside_one_that_has_them():
    box = {"image_id": 1, "bbox": [4, 4, 20, 16]}
    document = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "categories": [
            {"id": 1, "name": "person", "keypoints": ["nose", "left_eye", "right_eye"]},
            {"id": 2, "name": "ball"},
            {"id": 3, "name": "pen", "keypoints": ["tip"]},
        ],
        "annotations": [
            box | {"category_id": 1, "keypoints": [0, 0, 0, 8, 6, 2, 0, 0, 0]},
            box | {"category_id": 2},
            box | {"category_id": 3, "keypoints": [8, 6, 1]},
        ],
    }
    fasttfr.write_images(
        save_files("in", {"a.jpg": jpeg()}), "out", annotations=save_coco(document)
    )
    loader = ImageLoader("out", flip=True, target="objects")
    seen = {tuple(t["keypoints"][..., 1].ravel()) for _ in range(8) for _, t in loader}
    assert seen == {(0, 0.25, 0, 0, 0, 0, 0.25, 0, 0), (0, 0, 0.75, 0, 0, 0, 0.75, 0, 0)}


def test_keypoints_that_begin_late_are_refused_until_a_schema_is_stored():
    plain = {key: values for key, values in posed().items() if "keypoint" not in key}
    source, options = records([plain] * 100 + [posed()] * 2), {"size": 4, "batch_size": 102}
    with pytest.raises(fasttfr.FeatureError, match=r"record 100 has keypoints.*rewrite"):
        list(ImageLoader(source, target="objects", **options))
    fasttfr.rewrite(source, "copy", transform=dict)
    [(_, objects)] = ImageLoader("copy", target="objects", **options)
    assert np.count_nonzero(objects["keypoints"].values[..., 2]) == 6


def test_counts_of_labelled_keypoints_are_no_lengths():
    points = {"y": [0.5, 0, 0, 0.2], "x": [0.4, 0, 0, 0.3], "visibility": [2, 0, 0, 1]}
    [(_, objects)] = ImageLoader(records([posed((), num=[1, 1], **points)]), target="objects")
    assert objects["keypoints"][..., 2].tolist() == [[2, 0], [0, 1]]


@pytest.mark.parametrize("changes", [{"num": [2, 0]}, {"x": [0.5]}, {"x": [30.0, 20.0, 10.0]}])
def test_keypoints_that_do_not_fit_are_an_error(changes):
    with pytest.raises(fasttfr.ImageError, match=r"record 1.*keypoints"):
        list(ImageLoader(records([posed(), posed(**changes)]), target="objects"))


def test_a_pass_can_go_on_past_damaged_pictures():
    whole = jpeg(0, 200, 200)
    zeroed = whole[:-900] + bytes(898) + whole[-2:]
    source = records({"image": data} for data in [whole, b"junk", whole, zeroed, whole])
    images = ImageRecords(Epochs(find_one(source, None, None)), None, None, None)
    view = View(
        size=8, channels=3, dtype="uint8", value_range=(0, 1), crop_fraction=0.2, strict=True
    )
    targets, threads = Targets.named("index", images, view), Threads(2)
    pipeline = Pipeline(
        view, 5, False, 2, lambda picture, problem: [-np.int64(picture.record.number)]
    )
    [step] = pipeline.steps(images.pictures(), targets, 0, 0, threads)
    threads.stop()
    assert step.targets.tolist() == [0, -1, 2, -3, 4]
    assert step.images.any(axis=(1, 2, 3)).tolist() == [True, False, True, False, True]
