"""Further features from mappings and functions."""

import array
import os

import numpy as np
import pytest
from image_support import by_name, column, convert_one, exif, photos
from pictures import jpeg

from fasttfr import FeatureError, ImageError, write_images
from fasttfr._labels import features as features_module


@pytest.fixture
def write(tmp_path):
    source = photos(tmp_path / "in", *(f"{n}.jpg" for n in range(50)))
    return lambda features: write_images(source, tmp_path / "out", features=features, workers=4)


def test_a_function_is_called_once_an_image_and_may_reuse_its_buffer(write):
    box, calls = np.zeros(2, np.float32), []

    def features(path):
        calls.append(path)
        box[:] = int(path.stem)
        return {"box": box, "caption": f"图{path.stem}"}

    found = {name: (row["box"], row["caption"]) for name, row in by_name(write(features)).items()}
    assert found == {f"{n}.jpg": ([n, n], f"图{n}".encode()) for n in range(50)}
    assert len(calls) == 50


def test_a_mapping_has_one_kind_a_key(write):
    found = column(write({n: {"x": [1, 0.5, []][n % 3]} for n in range(50)}), "x")
    assert [repr(found[f"{n}.jpg"]) for n in range(3)] == ["1.0", "0.5", "[]"]


def test_images_missing_from_a_mapping_are_skips(write):
    with pytest.raises(ImageError, match=r"features has no entry for it.*empty dict"):
        write({"7": {"x": 1}})
    assert write({n: {} for n in range(50)} | {7: {"x": 1}}).records == 50


@pytest.mark.parametrize("row", [{"image/width": 1}, [1], {"x": object()}])
def test_a_bad_row_names_its_image(write, row):
    with pytest.raises(FeatureError, match=r"[/\\]7\.jpg"):
        write(lambda path: row if path.stem == "7" else {})


def test_the_functions_own_error_names_the_image(write):
    with pytest.raises(ZeroDivisionError) as caught:
        write(lambda path: {"x": 1 / (int(path.stem) - 7)})
    assert caught.value.__notes__[0].endswith(f"{os.sep}7.jpg")


@pytest.mark.parametrize(("fit", "orientation"), [("crop", 1), ("pad", 1), ("stretch", 3)])
def test_objects_must_not_be_moved(tmp_path, fit, orientation):
    data, key = jpeg(exif=exif(orientation)), "image/object/bbox/xmin"
    options = {"resize": 8, "features": {"a": {key: [0.5]}}}
    assert convert_one(tmp_path, data, orientation="stored", **options)[key] == 0.5
    with pytest.raises(FeatureError, match=f"a.jpg.*{key}"):
        convert_one(tmp_path, data, fit=fit, **options)


class Tensor:
    def __init__(self, values):
        self.values = values

    def __array__(self, dtype=None, copy=None):
        return self.values


def test_a_buffer_of_any_type_may_be_reused(write):
    numbers, data = array.array("q", [0]), bytearray(1)
    view, objects = np.frombuffer(numbers, np.int64), np.empty(1, object)
    objects[0] = data

    def features(path):
        numbers[0] = data[0] = int(path.stem)
        row = {"array": numbers, "tensor": Tensor(view), "nested": [(Tensor(view),)]}
        return row | {"view": memoryview(data), "objects": objects}

    found = by_name(write(features))
    for n in range(50):
        row = found[f"{n}.jpg"]
        assert [row[key] for key in ("array", "tensor", "nested")] == [n] * 3
        assert row["view"] == row["objects"] == bytes([n])


def test_a_function_has_one_kind_a_key(write):
    found = column(write(lambda path: {"x": [1, 0.5, [], None][int(path.stem) % 4]}), "x")
    expected = ["1.0", "0.5", "[]", "None"]
    assert [repr(found[f"{n}.jpg"]) for n in range(48)] == expected * 12


def test_an_image_pays_for_its_own_keys_alone(write, monkeypatch):
    encoder, sizes = features_module.Encoder, set()
    monkeypatch.setattr(
        features_module, "Encoder", lambda kinds: sizes.add(len(kinds or ())) or encoder(kinds)
    )
    found = by_name(write({n: {f"tag/{n}": n} for n in range(50)}))
    assert (found["7.jpg"]["tag/7"], max(sizes)) == (7, 1)
