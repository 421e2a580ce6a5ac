"""The decoders that train on these records read them."""

import sys
import types
from pathlib import Path

import numpy as np
import pytest
from image_support import payloads
from object_support import (
    BOXES,
    CLASS_MASK,
    HEIGHT,
    WIDTH,
    class_indexes,
    coco_of,
    fractions,
    save_coco,
)


@pytest.fixture
def model_garden(tf, monkeypatch):
    """Its decoder, without the packages that its models import."""
    root = Path(sys.prefix, "model-garden")
    if not root.is_dir():
        pytest.skip("`make test` installs the Model Garden")
    vision = types.ModuleType("official.vision")
    vision.__path__ = [str(root / "official/vision")]
    monkeypatch.syspath_prepend(root)
    monkeypatch.setitem(sys.modules, "official.vision", vision)
    monkeypatch.setitem(sys.modules, "tf_keras", types.ModuleType("tf_keras"))
    from official.vision.dataloaders.tf_example_decoder import TfExampleDecoder

    return TfExampleDecoder


def test_the_model_garden_decodes_boxes_and_instances(model_garden, write):
    report = write(save_coco(), masks=True, shuffle=False)
    decoded = list(map(model_garden(include_mask=True).decode, payloads(report.shards[0])))
    assert [int(each["source_id"].numpy()) for each in decoded] == [0, 10, 20]
    for each, boxes, wanted in zip(decoded, BOXES.values(), fractions().values(), strict=True):
        corners = np.reshape([box[1:] for box in wanted], (-1, 4))[:, [1, 0, 3, 2]]
        assert np.allclose(each["groundtruth_boxes"], corners)
        assert each["groundtruth_classes"].numpy().tolist() == [1 + (b[0] == "dog") for b in boxes]
        masks = each["groundtruth_instance_masks"].numpy()
        assert masks.shape == (len(boxes), HEIGHT, WIDTH)
        assert np.allclose(masks.sum(axis=(1, 2)), each["groundtruth_area"])


def test_tensorflow_decodes_the_class_indexes(tf, write):
    (payload,) = payloads(write(masks={"a": class_indexes()}).shards[0])
    row = tf.io.parse_single_example(payload, {CLASS_MASK: tf.io.FixedLenFeature([], tf.string)})
    assert np.array_equal(tf.io.decode_png(row[CLASS_MASK], 1)[..., 0], class_indexes())


def test_records_with_keypoints_are_decoded(model_garden, tf, write):
    """The Model Garden passes over them, and the Object Detection API parses them like this."""
    document = coco_of()
    document["annotations"][1]["keypoints"] = [40, 10, 2, 60, 30, 1]
    payload = next(iter(payloads(write(save_coco(document), shuffle=False).shards[0])))
    assert model_garden().decode(payload)["groundtruth_boxes"].shape == (2, 4)
    kinds = {"y": tf.float32, "x": tf.float32, "visibility": tf.int64}
    specs = {
        f"image/object/keypoint/{key}": tf.io.VarLenFeature(kind) for key, kind in kinds.items()
    }
    row = tf.io.parse_single_example(payload, specs)
    points = np.reshape(np.column_stack([row[key].values for key in specs]), (-1, 2, 3))
    assert points.tolist() == [[[0, 0, 0]] * 2, [[0.25, 0.5, 2], [0.75, 0.75, 1]]]
