"""write_images with boxes from a COCO file, which every contestant reads in its own time, and
with pairs of pictures.

The peer does not check its pictures, so against it fasttfr checks only their structure.
"""

import os
import shutil
import tempfile
from pathlib import Path

import inputs
import probes
from harness import CORES, Contestant


def test_boxes_under_the_default_check(race, out):
    pattern = inputs.photographs(10_000)
    ours = {"name": "ours.write_images", "workers": CORES, "pattern": pattern, "out": out}
    boxes, outlines = (inputs.coco_file(pattern, 7, corners) for corners in (0, 24))
    contestants = {
        "fasttfr": (fast := Contestant(**ours, annotations=boxes)),
        "fasttfr, without annotations": (plain := Contestant(**ours)),
        "fasttfr, with polygons in the file": (longer := Contestant(**ours, annotations=outlines)),
    }
    work = "10,000 photographs with 7 boxes each, checked in full"
    race.run(work, "images/s", 10_000, contestants, rounds=5)
    race.note("against no annotations", fast.over(plain), floor=0.7)
    race.note("with polygons, against no annotations", longer.over(plain), floor=0.7)


def test_pairs_under_the_default_check(race, out):
    pattern = inputs.photographs(10_000)
    ours = {"name": "ours.write_images", "workers": CORES, "pattern": pattern, "out": out}
    with tempfile.TemporaryDirectory(dir=inputs.BUILD) as folder:
        sharp = shutil.copytree(Path(pattern).parents[1], Path(folder, "sharp"))
        os.sync()
        contestants = {
            "fasttfr": (pairs := Contestant(**ours, extra_images={"sharp": sharp})),
            "fasttfr, single pictures": (single := Contestant(**ours)),
        }
        work = "10,000 pairs of photographs, checked in full"
        race.run(work, "records/s", 10_000, contestants, rounds=5)
    race.note("against single pictures", pairs.over(single), floor=0.45)


def test_boxes_from_coco(race, out):
    pattern = inputs.photographs(10_000)
    where = {"pattern": pattern, "out": out}
    ours = {"name": "ours.write_images", "workers": CORES, "check": "structure", **where}
    boxes, outlines = (inputs.coco_file(pattern, 7, corners) for corners in (0, 24))
    contestants = {
        "fasttfr": (fast := Contestant(**ours, annotations=boxes)),
        "fasttfr, without annotations": (plain := Contestant(**ours)),
        "fasttfr, with polygons in the file": (longer := Contestant(**ours, annotations=outlines)),
        "tuned tf.io": (
            script := Contestant("tf_write.from_coco", CORES, annotations=boxes, **where)
        ),
        "tuned tf.io, with polygons in the file": (
            longer_script := Contestant("tf_write.from_coco", CORES, annotations=outlines, **where)
        ),
    }
    race.run("10,000 photographs with 7 boxes each", "images/s", 10_000, contestants, rounds=5)
    race.note("against no annotations", fast.over(plain), floor=0.6)
    race.note("against tuned tf.io", fast.over(script), floor=5)
    race.note("with polygons, against no annotations", longer.over(plain))
    race.note("with polygons, against tuned tf.io", longer.over(longer_script))


def test_memory_for_a_file_the_size_of_coco(race, out):
    race.work = "120,000 images with 860,000 objects and their polygons"
    pattern = inputs.thumbnails(120_000)
    path = inputs.coco_file(pattern, 860 / 120, 24, side=96)
    ours = probes.in_new_process(probes.conversion_memory, pattern, out, annotations=path)
    race.note("peak memory", ours, "MB")
    race.note(
        "against json.load",
        ours / probes.in_new_process(probes.json_memory, path),
        floor=1.2,
        ceiling=True,
    )
