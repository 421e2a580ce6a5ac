"""Numbered pictures, and plain descriptions of what a loader gives."""

import hashlib
import json
import threading

import numpy as np
from pictures import jpeg
from record_support import run_python

import fasttfr

TRAINING = {"size": 8, "batch_size": 4, "shuffle": 7, "seed": 5, "random_crop": True, "flip": True}


def numbered(folder="numbered", count=50, per_shard=12, **options):
    """Each picture's label is its number."""
    with fasttfr.ShardWriter(folder, records_per_shard=per_shard, **options) as writer:
        for number in range(count):
            writer.write({"image": jpeg(number), "label": number})
    return folder


def posed(names=("nose", "left_eye", "right_eye"), **changes):
    box = {"ymin": [0.25, 0.1], "xmin": [0.3, 0.1], "ymax": [0.75, 0.9], "xmax": [0.6, 0.9]}
    points = {"y": [0.5, 0.4, 0.3], "x": [0.45, 0.35, 0.05], "visibility": [2, 1, 2], "num": [3, 0]}
    points |= ({"text": list(names)} if names else {}) | changes
    row = {"image/encoded": jpeg(0, 48, 80), "image/object/class/label": [1, 2]}
    row |= {f"image/object/bbox/{key}": values for key, values in box.items()}
    row |= {f"image/object/keypoint/{key}": values for key, values in points.items()}
    return row | {"image/object/is_crowd": [0, 1]}


def described(batches):
    """Each batch's labels and a digest of its pixels, as JSON gives them back."""
    return [
        [np.asarray(labels).tolist(), hashlib.md5(np.asarray(images).tobytes()).hexdigest()]
        for images, labels in batches
    ]


def labels_of(batches):
    return [int(label) for _, labels in batches for label in np.ravel(np.asarray(labels))]


def threads():
    return {thread for thread in threading.enumerate() if thread.name.startswith("fasttfr")}


def check_keras(backend, folder):
    """Runs keras_job.py there, and gives whether it imported TensorFlow."""
    code = f"""
        import os
        os.environ["KERAS_BACKEND"] = {backend!r}
        import keras_job
        keras_job.main()
    """
    loader = fasttfr.ImageLoader(numbered(folder / "numbered", 22), shuffle=True)
    epochs = [label for _ in range(3) for label in labels_of(loader)]
    seen = json.loads(run_python(code, folder).stdout.splitlines()[-1])
    assert (seen["whole"], seen["steps"], seen["resumed"]) == (epochs, 18, epochs[22:])
    assert seen["in parts"] == seen["iterated"] == epochs[:44]
    assert seen["sought"] == [epochs[12:16], epochs[20:22], epochs[:4]]
    assert seen["prediction error"] < 1e-5
    return seen["tensorflow"]
