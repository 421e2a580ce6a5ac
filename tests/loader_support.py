"""Numbered pictures, and plain descriptions of what a loader gives."""

import hashlib
import threading

import numpy as np
from pictures import jpeg

import fasttfr

TRAINING = {"size": 8, "batch_size": 4, "shuffle": 7, "seed": 5, "random_crop": True, "flip": True}


def numbered(folder="numbered", count=50, per_shard=12, **options):
    """Each picture's label is its number."""
    with fasttfr.ShardWriter(folder, records_per_shard=per_shard, **options) as writer:
        for number in range(count):
            writer.write({"image": jpeg(number), "label": number})
    return folder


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
