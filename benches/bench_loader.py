"""Batches of uint8 pictures of 224 x 224, beside tf.data and PyTorch."""

import inputs
import probes
import pytest
from harness import Contestant

import fasttfr

COUNT, BUFFER = 2000, 256
TRAINING = {"shuffle": BUFFER, "random_crop": True, "flip": True}


@pytest.fixture
def source(out):
    path = str(out.parent / "photographs.tfrecord")
    fasttfr.write_images(inputs.photographs(COUNT), path, progress=False)
    return path


def test_random_crops(race, source):
    files = inputs.photographs(COUNT)
    contestants = {
        "fasttfr": (fast := Contestant("ours.loader", source=source, **TRAINING)),
        "tf.data": (pipeline := Contestant("tf_read.random_crops", source=source, shuffle=BUFFER)),
        "DataLoader and Pillow": (pillow := Contestant("torch_read.random_crops", pattern=files)),
    }
    race.run("Random crops and flips", "images/s", COUNT, contestants, rounds=5)
    race.note("against tf.data, plain bilinear", fast.over(pipeline), floor=2.3)
    race.note("against a DataLoader with Pillow", fast.over(pillow), floor=3)
    share = probes.in_new_process(probes.loader_share, source, **TRAINING)
    race.note("with the GIL", share, "%", 3.5, ceiling=True)


def against_tf_data(race, work, floor, ours, theirs, count=COUNT):
    contestants = {
        "fasttfr": (fast := Contestant("ours.loader", **TRAINING | ours)),
        "tf.data": (pipeline := Contestant("tf_read.random_crops", shuffle=BUFFER, **theirs)),
    }
    race.run(work, "images/s", count, contestants, rounds=5)
    race.note("against tf.data, plain bilinear", fast.over(pipeline), floor=floor)


def test_three_targets(race, source):
    ours = {"source": source, "target": ["label", "image/filename", "image/height"]}
    theirs = {"source": source, "more_targets": True}
    against_tf_data(race, "Random crops with three targets", 2.3, ours, theirs)


def test_uniform_order(race, out):
    """tf.data has no such order, and keeps its buffer."""
    source = str(out.parent / "sorted.tfrecord")
    fasttfr.write_images(inputs.photographs(COUNT), source, shuffle=False, progress=False)
    ours = {"source": source, "shuffle": True}
    against_tf_data(race, "Random crops in a uniform order", 2.3, ours, {"source": source})


def test_pairs(race, source, out):
    pairs = str(out.parent / "pairs.tfrecord")
    with fasttfr.Writer(pairs) as writer:
        for row in fasttfr.Reader(source):
            writer.write(row | {"twin/encoded": row["image/encoded"]})
    ours, theirs = {"source": pairs, "target": "twin"}, {"source": pairs, "pairs": True}
    against_tf_data(race, "Random crops of pairs", 2, ours, theirs)


def test_png(race, out):
    source, count = str(out.parent / "pngs.tfrecord"), COUNT // 4
    fasttfr.write_images(inputs.pngs(count), source, progress=False)
    theirs = {"source": source, "png": True}
    against_tf_data(race, "Random crops of PNG", 1.5, {"source": source}, theirs, count)


def test_evaluation_crops(race, source):
    contestants = {
        "fasttfr": (fast := Contestant("ours.loader", source=source, crop_fraction=0.875)),
        "tf.data": (pipeline := Contestant("tf_read.evaluation_crops", source=source)),
    }
    race.run("Evaluation crops", "images/s", COUNT, contestants, rounds=5)
    race.note("against tf.data, antialiased", fast.over(pipeline), floor=3)


def test_read_images(race, source):
    contestants = {
        "fasttfr": (fast := Contestant("ours.read_images", source=source)),
        "tf.data": (pipeline := Contestant("tf_read.images", source=source)),
    }
    race.run("read_images(size=224, batch_size=64)", "images/s", COUNT, contestants, rounds=3)
    race.note("against tf.data", fast.over(pipeline), floor=1)
