"""The record API beside its peers and limits."""

import compileall
import statistics
import subprocess
import sys
import time

import inputs
import probes
from harness import CORES, Contestant, empty

import fasttfr


def small_file(out, rows):
    with fasttfr.ShardWriter(out.parent / "rows") as writer:
        writer.write_batch(inputs.small_columns(rows))
    return str(out.parent / "rows" / "train-00000.tfrecord")


def test_checksum(race):
    work = {"size": 128 << 10, "calls": 20_000}
    packages = {
        "crc32c": Contestant("packages.checksum", package="crc32c", function="crc32c", **work),
        "google-crc32c": Contestant(
            "packages.checksum", package="google_crc32c", function="value", **work
        ),
    }
    fast, kernel = Contestant("ours.checksum", **work), fasttfr.crc32c_backend()
    race.run(
        "CRC32C of 128 KiB",
        "bytes/s",
        None,
        {f"fasttfr ({kernel})": fast, **packages},
        21,
        brief=True,
    )
    ratio = min(fast.over(peer) for peer in packages.values())
    race.note("against the faster package", ratio, floor=1.3 if kernel == "vpclmul" else 0.97)


def test_write_rows(race, out):
    many = {"count": 1_000_000, "out": out}
    contestants = {
        "write(dict)": (each := Contestant("ours.write_rows", **many)),
        "write_batch": (batch := Contestant("ours.write_batch", columns="small_columns", **many)),
        "tuned tf.io": (tuned := Contestant("tf_write.rows", count=200_000, out=out)),
        "tf.io, fields looked up by key": (
            keyed := Contestant("tf_write.rows_by_key", count=100_000, out=out)
        ),
        "tfrecord": (package := Contestant("packages.tfrecord_write", count=10_000, out=out)),
    }
    race.run("Write rows of 4 small features", "rows/s", 1_000_000, contestants, rounds=11)
    race.note("write(dict) against tuned tf.io", each.over(tuned), floor=10, goal=15)
    race.note("write_batch against tuned tf.io", batch.over(tuned), floor=25)
    race.note("write(dict) against tf.io by key", each.over(keyed))
    race.note("write_batch against tf.io by key", batch.over(keyed))
    race.note("write(dict) against tfrecord", each.over(package))


def test_write_vectors(race, out):
    contestants = {
        "write_batch": (
            batch := Contestant("ours.write_batch", columns="vectors", count=100_000, out=out)
        ),
        "tuned tf.io": (tuned := Contestant("tf_write.vectors", count=20_000, out=out)),
    }
    race.run("Write rows of 768 floats", "rows/s", 100_000, contestants)
    race.note("against tuned tf.io", batch.over(tuned), floor=10)


def test_write_gzip(race, out):
    sizes = []

    def measure():
        sizes.append(sum(file.stat().st_size for file in out.iterdir()))

    contestants = {
        "fasttfr": (fast := Contestant("ours.write_gzip", count=500, out=out)),
        "tf.io": (peer := Contestant("tf_write.gzip", CORES, count=500, out=out)),
    }
    race.run("Write gzip, raw pixels", "images/s", 500, contestants, rounds=5, after_each=measure)
    measure()
    race.note("against tf.io on both cores", fast.over(peer), floor=2.5)
    race.note("larger by", 100 * (sizes[-1] / sizes[-2] - 1), "%", 7, ceiling=True)


def test_read_rows(race, out):
    source = small_file(out, 200_000)
    contestants = {
        "dicts": (dicts := Contestant("ours.read_rows", source=source)),
        "records()": (records := Contestant("ours.read_records", source=source)),
        "tf_record_iterator and protobuf": (peer := Contestant("tf_read.rows", source=source)),
        "tfrecord": (pure := Contestant("packages.tfrecord_rows", source=source)),
        "tfrecord-lite": (lite := Contestant("packages.tfrecord_lite_rows", source=source)),
        "tfrecords (bytes only)": (raw := Contestant("packages.tfrecords_records", source=source)),
    }
    race.run("Read small rows one by one", "rows/s", 200_000, contestants, rounds=5)
    race.note("against tf_record_iterator and protobuf", dicts.over(peer), floor=8)
    race.note("against tfrecord", dicts.over(pure))
    race.note("against tfrecord-lite", dicts.over(lite))
    race.note("records() against tfrecords", records.over(raw))


def test_read_batches(race, out):
    source = small_file(out, 1_000_000)
    contestants = {
        "fasttfr": (fast := Contestant("ours.read_batches", source=source)),
        "tf.data": (peer := Contestant("tf_read.batches", source=source)),
    }
    race.run("Read small rows in batches of 4096", "rows/s", 1_000_000, contestants)
    race.note("against tf.data", fast.over(peer), floor=8, goal=15)


def test_large_records(race, out):
    folder = out.parent / "photographs"
    fasttfr.write_images(inputs.photographs(10_000), folder, shards=8, progress=False)
    shards = str(folder / "train-*")
    contestants = {
        "Reader": (reader := Contestant("ours.read_rows", source=str(folder), schema="auto")),
        "tf.data": (peer := Contestant("tf_read.large_records", source=shards)),
        "verify": (verify := Contestant("ours.verify", source=str(folder))),
        "only reading the files": (
            limit := Contestant("limits.read_files", source=shards, records=10_000)
        ),
    }
    race.run("Read records of 100 KB", "records/s", 10_000, contestants, rounds=11)
    race.note("against tf.data", reader.over(peer), floor=3)
    race.note("verify against only reading", verify.over(limit), floor=0.7)


def test_random_access(race, out):
    source = small_file(out, 1_000_000)
    index = str(out.parent / "rows" / "_fasttfr" / "train-00000.tfrecord.idx")
    contestants = {
        "Dataset": (fast := Contestant("ours.random_rows", source=source, reads=200_000)),
        "os.pread": (
            limit := Contestant("limits.pread", source=source, index=index, reads=200_000)
        ),
    }
    race.run("Random reads of small rows", "rows/s", 200_000, contestants)
    race.note("cost against os.pread", limit.over(fast), floor=3, ceiling=True)


def test_memory_of_rows(race, out):
    race.work = "Peak memory, writing and reading rows"
    empty(out)
    small, large = (probes.in_new_process(probes.row_memory, rows, out) for rows in (10**6, 10**7))
    race.note("one million", small, "MB")
    race.note("ten million", large, "MB", round(small * 1.05), ceiling=True)


def test_import(race):
    def milliseconds(code):
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", code], check=True)
        return 1000 * (time.perf_counter() - start)

    def beyond_numpy(code):
        return statistics.median(
            milliseconds(code) - milliseconds("import numpy") for _ in range(21)
        )

    compileall.compile_dir(fasttfr.__path__[0], quiet=1)  # as pip does when it installs
    race.work = "Import time beyond NumPy's"
    race.note("import fasttfr", beyond_numpy("import fasttfr"), "ms", 50, ceiling=True)
    race.note("with Writer and Reader", beyond_numpy("from fasttfr import Reader, Writer"), "ms")
    race.note("with write_images", beyond_numpy("from fasttfr import write_images"), "ms")
