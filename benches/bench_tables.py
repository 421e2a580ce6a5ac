"""rewrite, write_table and read_table beside their peers and limits."""

import subprocess
import sys
import tempfile

import inputs
import probes
import pyarrow
import pytest
from harness import CORES, Contestant
from pyarrow import parquet

import fasttfr


@pytest.fixture
def folder():
    """For sources, on the disk and in the page cache, as the pictures are."""
    with tempfile.TemporaryDirectory(dir=inputs.BUILD) as name:
        yield name


def small_shards(out, rows, shards=4):
    with fasttfr.ShardWriter(out, records_per_shard=rows // shards) as writer:
        for _ in range(rows // 1_000_000):
            writer.write_batch(inputs.small_columns(1_000_000))
    return out


def small_parquet(path, rows):
    columns = inputs.small_columns(rows)
    columns["tags"] = pyarrow.FixedSizeListArray.from_arrays(columns["tags"].ravel(), 3)
    parquet.write_table(pyarrow.table(columns), path, row_group_size=100_000)
    return path


def test_shuffle_large_records(race, out, folder):
    pattern = inputs.photographs(10_000)
    fasttfr.write_images(pattern, folder, shards=8, progress=False)
    buffered = {"source": f"{folder}/train-*", "out": out, "buffer": 10_000, "batch": 32}
    contestants = {
        "fasttfr": (fast := Contestant("ours.shuffle", source=folder, out=out)),
        "copy loop": (loop := Contestant("limits.copy_loop", pattern=pattern, out=out)),
        "tf.data into tf.io": (peer := Contestant("tf_write.shuffle", CORES, **buffered)),
    }
    race.run("Shuffle 1 GB of 100 KB records", "records/s", 10_000, contestants, rounds=5)
    race.note("against the copy loop", fast.over(loop), floor=0.8)
    race.note("against tf.data into tf.io", fast.over(peer), floor=3)


def test_shuffle_small_records(race, out, folder):
    source, fewer = small_shards(f"{folder}/a", 10_000_000), small_shards(f"{folder}/b", 1_000_000)
    buffered = {"source": f"{fewer}/train-*", "out": out, "buffer": 1_000_000, "batch": 4096}
    contestants = {
        "fasttfr": (fast := Contestant("ours.shuffle", source=source, out=out)),
        "tf.data into tf.io": (peer := Contestant("tf_write.shuffle", CORES, **buffered)),
    }
    race.run("Shuffle 10 million small records", "records/s", 10_000_000, contestants, rounds=3)
    race.note("against tf.data into tf.io", fast.over(peer), floor=10)
    memory = probes.in_new_process(probes.job_memory, "rewrite", source, out, shuffle=True)
    race.note("peak memory", memory, "MB", 400, ceiling=True)


def test_parquet_to_shards(race, out, folder):
    many = small_parquet(f"{folder}/many.parquet", 5_000_000)
    fewer = small_parquet(f"{folder}/fewer.parquet", 400_000)
    contestants = {
        "fasttfr": (fast := Contestant("ours.write_table", source=many, out=out)),
        "tuned tf.io": (peer := Contestant("tf_write.table", CORES, source=fewer, out=out)),
    }
    race.run("Parquet of 4 small columns to shards", "rows/s", 5_000_000, contestants, rounds=5)
    race.note("against tuned tf.io", fast.over(peer), floor=20)
    race.note(
        "peak memory", probes.in_new_process(probes.job_memory, "write_table", many, out), "MB"
    )


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_text_to_shards(race, out, folder, ending):
    rows, columns = 300_000, inputs.small_columns(300_000)
    table = pyarrow.table({name: columns[name] for name in ("id", "score", "name")})
    fasttfr.write_table(table, f"{folder}/shards")
    source = f"{folder}/rows.{ending}"
    subprocess.run(
        [sys.executable, "-m", "fasttfr", "export", f"{folder}/shards", source], check=True
    )
    contestants = {"fasttfr": Contestant("ours.write_table", source=source, out=out)}
    race.run(
        f"{ending.upper()} of 3 small columns to shards", "rows/s", rows, contestants, rounds=5
    )


def test_many_shards_into_many(race, out, folder):
    contestants = {}
    for shards in (4000, 400):
        with fasttfr.ShardWriter(f"{folder}/{shards}", records_per_shard=10) as writer:
            writer.write_batch(inputs.small_columns(10 * shards))
        where = {"source": f"{folder}/{shards}", "out": out, "shards": shards}
        contestants[f"{shards:,} shards"] = Contestant("ours.reshard", **where)
    race.run("As many shards into as many", "records/s", 40_000, contestants, rounds=3)
    many, few = contestants.values()
    race.note("time for 4,000 against 400", 10 * few.over(many), floor=12, ceiling=True)


def test_shards_to_arrow(race, folder):
    typed, plain = f"{folder}/typed", small_shards(f"{folder}/plain", 2_000_000)
    fasttfr.write_table(small_parquet(f"{folder}/t.parquet", 2_000_000), typed, shards=4)
    contestants = {
        "fasttfr": (fast := Contestant("ours.read_table", source=typed)),
        "fasttfr, without stored types": (twice := Contestant("ours.read_table", source=plain)),
        "tf.data": (peer := Contestant("tf_read.whole_table", source=f"{typed}/train-*")),
    }
    race.run("Shards to an Arrow table", "rows/s", 2_000_000, contestants, rounds=3)
    race.note("against tf.data and parse_example", fast.over(peer), floor=8)
    race.note("the same without stored types", twice.over(peer))
