"""write_images beside its peers and limits."""

import csv
import glob
from functools import partial
from pathlib import Path

import inputs
import peers
import probes
import pytest
from harness import CORES, Contestant


def ours(pattern, out, workers=CORES, **options):
    return Contestant("ours.write_images", pattern=pattern, out=out, workers=workers, **options)


def unchecked(pattern, out, workers=CORES, **options):
    return ours(pattern, out, workers, check="structure", **options)


def test_photographs(race, out):
    pattern = inputs.photographs(10_000)
    where = {"pattern": pattern, "out": out}
    contestants = {
        "fasttfr": (plain := ours(pattern, out)),
        "fasttfr, 16 workers": (many := ours(pattern, out, 16)),
        "fasttfr, 16 workers forced to start": (crowd := ours(pattern, out, 16, crowded=True)),
        "structure only": (quick := unchecked(pattern, out)),
        "copy loop": (loop := Contestant("limits.copy_loop", **where)),
        "tuned tf.io": (tuned := Contestant("tf_write.images", CORES, **where)),
        "tutorial script": (tutorial := Contestant("tf_write.tutorial", count=400, **where)),
    }
    race.run("10,000 photographs of 100 KB", "images/s", 10_000, contestants, rounds=9)
    race.note("against tuned tf.io", plain.over(tuned), floor=1.1, goal=1.5)
    race.note("against the tutorial script", plain.over(tutorial))
    race.note("16 workers against 2", many.over(plain), floor=0.9)
    race.note("16 workers forced to start against 2", crowd.over(plain))
    race.note("structure only, against the copy loop", quick.over(loop), floor=0.85, goal=0.95)
    race.note("structure only, against tuned tf.io", quick.over(tuned), floor=1.8)
    race.note("structure only, against the tutorial script", quick.over(tutorial), floor=30)
    memory = probes.in_new_process(probes.conversion_memory, pattern, out, workers=16)
    race.note("peak memory, 16 workers", memory, "MB", 150, ceiling=True)


def test_checking_against_decoding(race, out):
    pattern = inputs.photographs(2000)
    script = partial(Contestant, "tf_write.images", CORES, pattern=pattern, out=out)
    contestants = {
        "fasttfr": ours(pattern, out),
        "tf.io, decoding": script(check_ratio=1),
        "tf.io, decoding an eighth": script(check_ratio=8),
    }
    race.run("2,000 photographs, all checked", "images/s", 2000, contestants)
    scripts = [name for name in contestants if name != "fasttfr"]
    note_against(race, contestants, dict.fromkeys(scripts, 6), dict.fromkeys(scripts, 10))


SLOWER_KINDS = {
    "Progressive JPEGs": (inputs.progressive, {}, {"check_ratio": 8}),
    "PNGs": (inputs.pngs, {}, {"check_ratio": 1}),
    "PNGs to 224 x 224 raw": (
        inputs.pngs,
        {"resize": 224, "encoding": "raw"},
        {"side": 224, "raw": True, "opencv": True},
    ),
}


@pytest.mark.parametrize("kind", SLOWER_KINDS)
def test_slower_kinds(race, out, kind):
    make, options, theirs = SLOWER_KINDS[kind]
    script = Contestant("tf_write.images", CORES, pattern=make(500), out=out, **theirs)
    peer = "OpenCV and tf.io" if "opencv" in theirs else "tf.io, decoding"
    contestants = {"fasttfr": ours(make(500), out, **options), peer: script}
    race.run(kind, "images/s", 500, contestants)
    note_against(race, contestants, {peer: 1})


def test_a_second_worker(race, out):
    """On a short job. A virtual machine may give free memory back to its host every two seconds,
    which slows a round that it falls into, and so would hit the slower contestant more often."""
    pattern = inputs.photographs(2000)
    loop = partial(Contestant, "limits.copy_loop", pattern=pattern, out=out)
    contestants = {
        "2 workers": (two := ours(pattern, out, shards=4)),
        "2 workers, one shard": (single := ours(pattern, out, shards=1)),
        "1 worker": (one := ours(pattern, out, 1, shards=4)),
        "copy loop": (both := loop()),
        "copy loop, 1 thread": (lone := loop(threads=1)),
    }
    race.run("2,000 photographs", "images/s", 2000, contestants, rounds=11, brief=True)
    race.note("copy loop, 2 threads against 1", scaling := both.over(lone))
    race.note("2 workers against 1", two.over(one), floor=1.6 if scaling >= 1.6 else None)
    race.note("2 workers on one shard against 1 worker", single.over(one))


def label_table(pattern, path):
    root = pattern.partition("*")[0]
    with open(path, "w", newline="") as file:
        rows = ((name[len(root) :], Path(name).parent.name) for name in sorted(glob.glob(pattern)))
        csv.writer(file).writerows([("file", "label"), *rows])
    return path


def test_small_jpegs(race, out, tmp_path):
    pattern = inputs.thumbnails(100_000)
    where = {"pattern": pattern, "out": out}
    table = label_table(pattern, tmp_path / "labels.csv")
    contestants = {
        "fasttfr": (plain := ours(pattern, out)),
        "fasttfr, 16 workers": (many := ours(pattern, out, 16)),
        "fasttfr, with a table": (joined := ours(pattern, out, table=table, labels="label")),
        "structure only": (quick := unchecked(pattern, out)),
        "copy loop": (loop := Contestant("limits.copy_loop", **where)),
        "copy loop, shuffled": (mixed := Contestant("limits.copy_loop", shuffled=True, **where)),
        "tuned tf.io": (tuned := Contestant("tf_write.images", CORES, **where)),
    }
    race.run("100,000 JPEGs of 4 KB", "images/s", 100_000, contestants)
    race.note("against tuned tf.io", plain.over(tuned), floor=2.5, goal=4)
    race.note("structure only, against the copy loop", quick.over(loop), floor=0.55, goal=0.8)
    race.note("structure only, against that in shuffled order", quick.over(mixed))
    race.note("structure only, against tuned tf.io", quick.over(tuned), floor=5)
    race.note("16 workers against 2", many.over(plain), floor=0.9)
    race.note("with a table of 100,000 rows against without", joined.over(plain), floor=0.5)


def note_against(race, contestants, floors, goals=None):
    for name, floor in floors.items():
        if name in contestants:
            ratio = contestants["fasttfr"].over(contestants[name])
            race.note(f"against {name}", ratio, floor=floor, goal=(goals or {}).get(name))


def test_resize_to_raw(race, out):
    pattern = inputs.photographs(1000)
    script = partial(
        Contestant, "tf_write.images", CORES, pattern=pattern, out=out, side=224, raw=True
    )
    contestants = {
        "fasttfr": ours(pattern, out, resize=224, encoding="raw"),
        "libjpeg-turbo alone": Contestant("limits.decode", pattern=pattern),
        "Pillow and tf.io": script(),
        "OpenCV and tf.io": script(opencv=True),
    }
    if packages := peers.pillow_simd():
        contestants["Pillow-SIMD and tf.io"] = script(packages=packages)
    race.run("Photographs to 224 x 224 raw", "images/s", 1000, contestants)
    floors = {
        "libjpeg-turbo alone": None,
        "Pillow and tf.io": 3.3,
        "OpenCV and tf.io": 1.8,
        "Pillow-SIMD and tf.io": 1.8,
    }
    note_against(race, contestants, floors)


def test_resize_to_jpeg(race, out):
    pattern = inputs.photographs(1000)
    contestants = {
        "fasttfr": ours(pattern, out, resize=256),
        "Pillow and tf.io": Contestant(
            "tf_write.images", CORES, pattern=pattern, out=out, side=256
        ),
    }
    race.run("Photographs to 256 x 256 JPEG", "images/s", 1000, contestants)
    note_against(race, contestants, {"Pillow and tf.io": 2})


def test_camera_files(race, out):
    pattern = inputs.camera_files(100)
    script = partial(Contestant, "tf_write.images", CORES, pattern=pattern, out=out, side=512)
    contestants = {
        "fasttfr": ours(pattern, out, resize=512),
        "Pillow and tf.io": script(),
        "the same with draft()": script(draft=True),
    }
    race.run("12 megapixels to 512 x 512 JPEG", "images/s", 100, contestants, rounds=3)
    floors = {"Pillow and tf.io": 3, "the same with draft()": None}
    note_against(race, contestants, floors)


PATHS = {
    "photographs": (lambda: inputs.photographs(10_000), {}, 2),
    "small JPEGs": (lambda: inputs.thumbnails(100_000), {}, 2),
    "resizing to raw": (lambda: inputs.photographs(1000), {"resize": 224, "encoding": "raw"}, 2),
    "structure only": (lambda: inputs.photographs(10_000), {"check": "structure"}, 2),
    "resizing to JPEG": (lambda: inputs.photographs(1000), {"resize": 256, "fit": "shorter"}, 5),
    "resizing camera files": (lambda: inputs.camera_files(100), {"resize": 512}, 5),
}


@pytest.mark.parametrize("path", PATHS)
def test_serial_share(race, out, path):
    make, options, limit = PATHS[path]
    race.work = "Serial share, 2 workers on 4 shards"
    planning, later, share = probes.in_new_process(
        probes.serial_share, make(), out, workers=CORES, shards=4, **options
    )
    race.note(f"{path}: listing and planning", planning, "ms")
    race.note(f"{path}: with the GIL afterwards", share, "%", limit, ceiling=True)
    # Amdahl's law, with all of the planning as serial, and no limit from storage or memory.
    on_16_cores = planning + later * (share / 100 + (1 - share / 100) / 16)
    race.note(f"{path}: projected gain on 16 cores", (planning + later) / on_16_cores)


def test_planning(race, out):
    planner = Contestant("ours.plan", pattern=inputs.thumbnails(100_000), out=out)
    work = "Listing and planning 100,000 JPEGs"
    race.run(work, "images/s", 100_000, {"fasttfr": planner}, 15, brief=True)
