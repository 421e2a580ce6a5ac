"""write_images from archives and Parquet, with the listing timed for every contestant.

No peer checks its pictures, so fasttfr checks only their structure.
"""

import inputs
import probes
import pytest
from harness import CORES, Contestant


def ours(source, out, **options):
    options |= {"workers": CORES, "check": "structure"}
    return Contestant("ours.write_images", pattern=source, out=out, **options)


TARS = {
    "photographs": ("10,000 photographs", inputs.photographs, 10_000, (0.95, None), 4),
    "thumbnails": ("100,000 JPEGs of 4 KB", inputs.thumbnails, 100_000, (1.2, 1.5), 15),
}


@pytest.mark.parametrize("kind", TARS)
def test_from_a_tar(race, out, kind):
    title, make, count, over_folder, over_script = TARS[kind]
    tar = inputs.as_tar(make(count))
    contestants = {
        "fasttfr": (packed := ours(tar, out)),
        "fasttfr, from the folder": (loose := ours(make(count), out)),
        "tarfile and tuned tf.io": (
            script := Contestant("tf_write.from_tar", CORES, source=tar, out=out)
        ),
    }
    race.run(f"{title} from a tar", "images/s", count, contestants, rounds=5)
    race.note("against the folder", packed.over(loose), "x", *over_folder)
    race.note("against tarfile and tuned tf.io", packed.over(script), floor=over_script)


def test_from_a_zip(race, out):
    source = inputs.as_zip(inputs.photographs(10_000))
    contestants = {
        "fasttfr": (fast := ours(source, out)),
        "only inflating": (limit := Contestant("limits.inflate", CORES, source=source)),
    }
    race.run("10,000 photographs from a deflated zip", "images/s", 10_000, contestants, rounds=5)
    race.note("against only inflating", fast.over(limit), floor=0.7)


@pytest.mark.parametrize("compressed", [True, False], ids=["snappy", "uncompressed"])
def test_from_parquet(race, out, compressed):
    source = inputs.as_parquet(inputs.photographs(10_000), compressed)
    peer = {"source": source, "out": out}
    contestants = {
        "fasttfr": (fast := ours(source, out, labels="label")),
        "pyarrow and tuned tf.io": (script := Contestant("tf_write.from_parquet", CORES, **peer)),
        "the same, shuffling": (
            shuffling := Contestant("tf_write.from_parquet", CORES, shuffle=True, **peer)
        ),
    }
    title = f"10,000 photographs from Parquet, {'under Snappy' if compressed else 'uncompressed'}"
    race.run(title, "images/s", 10_000, contestants, rounds=5)
    race.note("against pyarrow and tuned tf.io", fast.over(script), floor=1.3)
    race.note("against the same, shuffling", fast.over(shuffling))


def test_memory_for_a_million_members(race, out):
    race.work = "A tar of a million members"
    tar = inputs.tar_of_icons(1_000_000)
    memory = probes.in_new_process(probes.conversion_memory, tar, out, workers=16)
    race.note("peak memory, 16 workers", memory, "MB", 400, ceiling=True)
