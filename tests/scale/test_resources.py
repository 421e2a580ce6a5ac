"""Many shards and many workers, with few descriptors and nothing left over."""

import os
import sys
import threading

import pytest
from pictures import jpeg, save_files
from scale_support import Interrupted, command, run, stored_names, tree, wait_until

import fasttfr
from fasttfr._dataset.shard_file import ShardFile

ON_64_CORES = """
from fasttfr import _cli
from fasttfr._dataset import schedule
schedule.usable_cpus = lambda: 64
_cli.main()
"""


def test_two_thousand_shards_with_128_descriptors(tmp_path, out):
    picture, names = jpeg(0, 8, 8), [f"{n % 4}/{n}.jpg" for n in range(2000)]
    photos = save_files(tmp_path / "photos", dict.fromkeys(names, picture))
    limited = ["sh", "-c", 'ulimit -n 128 && exec "$@"', "sh"]
    arguments = ["images", str(photos), str(out), "--shards", "2000", "--workers", "64"]
    convert = [sys.executable, "-c", ON_64_CORES, *arguments]
    for arguments, phrase in [(convert, "Wrote 2,000 images"), (convert, "Up to date")]:
        result = run([*limited, *arguments])
        assert phrase in result.stdout, result.stderr
    assert run([*limited, *command("verify", out)]).returncode == 0
    assert len(list(out.glob("train-*-of-02000.tfrecord"))) == 2000
    assert sorted(stored_names(out)) == sorted(names)


@pytest.mark.usefixtures("many_cores")
@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"resize": 64}])
@pytest.mark.parametrize("shards", [1, 3])
def test_workers_that_share_shards_write_the_same_bytes(photos, out, undisturbed, options, shards):
    large = jpeg(0, 600, 600, quality=100)  # so that runs fill buffers and wait for their turn
    save_files(photos, {f"cat/large-{n}.jpg": large for n in range(60)})
    expected = undisturbed(shards=shards, **options)
    for workers in (2, 32):
        fasttfr.write_images(photos, out / str(workers), shards=shards, workers=workers, **options)
        assert tree(out / str(workers)) == expected


def test_idle_cores_bring_in_the_remaining_workers(photos, out, undisturbed, monkeypatch):
    expected, all_started = undisturbed(shards=8), threading.Barrier(8, timeout=60)
    finish = ShardFile.finish

    def wait_for_the_others(file, sizes):
        all_started.wait()
        return finish(file, sizes)

    monkeypatch.setattr("fasttfr._dataset.schedule.usable_cpus", lambda: 1)
    monkeypatch.setattr(ShardFile, "finish", wait_for_the_others)
    fasttfr.write_images(photos, out, shards=8, workers=8)
    assert tree(out) == expected


@pytest.mark.usefixtures("many_cores")
@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs /proc")
@pytest.mark.parametrize("compression", [None, "gzip"])
def test_no_descriptor_or_thread_outlives_a_call(photos, out, tmp_path, compression):
    def stop(done, total):
        if done:
            raise Interrupted

    threads = set(threading.enumerate())
    options = {"shards": 3, "workers": 8, "compression": compression}
    (photos / "dog/3.jpg").write_bytes(b"no picture")
    with pytest.raises(fasttfr.ImageError):
        fasttfr.write_images(photos, out, on_error="raise", **options)
    with pytest.raises(Interrupted):
        fasttfr.write_images(photos, out, progress=stop, **options)
    with pytest.warns(UserWarning, match="skipped"):
        fasttfr.write_images(photos, out, **options)
    wait_until(lambda: set(threading.enumerate()) <= threads)
    targets = [os.path.realpath(f"/proc/self/fd/{fd}") for fd in os.listdir("/proc/self/fd")]
    assert not [target for target in targets if target.startswith(str(tmp_path))]
