"""Bad pictures, and what is left when a pass ends."""

import gc
import tracemalloc

import pytest
from loader_support import TRAINING, labels_of, numbered, threads
from pictures import jpeg
from reading_support import flip_byte, pixels, records
from record_support import run_python

import fasttfr
from fasttfr import ImageLoader


@pytest.fixture(autouse=True)
def _without_the_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("workers", [1, 16])
@pytest.mark.parametrize("bad", [jpeg()[:-200], b"not a picture", b""])
def test_a_bad_picture_is_named_after_the_good_batches(workers, bad):
    rows = [{"image": jpeg(n), "label": n, "filename": f"{n}.jpg"} for n in range(30)]
    rows[14]["image"] = rows[21]["image"] = bad
    before, seen = threads(), []
    with pytest.raises(fasttfr.ImageError, match=r"data\.tfrecord: record 14 \(14\.jpg\)") as kept:
        seen.extend(ImageLoader(records(rows), size=8, batch_size=4, workers=workers))
    assert labels_of(seen) == list(range(12))
    assert kept.traceback and threads() <= before


def test_a_damaged_record_comes_after_the_good_batches():
    path = records({"image": jpeg(), "label": n} for n in range(10))
    flip_byte(path, -9)
    seen = []
    with pytest.raises(fasttfr.CorruptRecordError, match="record 9"):
        seen.extend(ImageLoader(path, size=8, batch_size=4))
    assert labels_of(seen) == list(range(8))


def test_a_picture_above_max_pixels_is_an_error():
    source = records({"image": jpeg(0, side, side)} for side in (20, 20, 21))
    with pytest.raises(fasttfr.ImageError, match=r"record 2.*max_pixels"):
        list(ImageLoader(source, size=8, batch_size=3, max_pixels=400))


def test_the_threads_last_across_epochs_and_go_with_the_loader():
    before, loader = threads(), ImageLoader(numbered(), workers=1, **TRAINING)
    list(loader)
    first = threads() - before
    list(loader)
    assert len(first) == 2 and threads() - before == first
    del loader
    assert threads() <= before


def test_leaving_the_loop_stops_the_threads_and_the_loader_goes_on():
    before, loader = threads(), ImageLoader(numbered(), **TRAINING)
    for _ in loader:
        assert threads() - before
        break
    assert threads() <= before
    with pytest.raises(ZeroDivisionError) as kept:
        for images, _ in loader:
            len(images) / 0
    assert kept.traceback and threads() <= before
    assert sorted(labels_of(loader)) == list(range(50))


def large_rows(count):
    return [{"image": pixels(0, 128, 128).tobytes(), "height": 128, "width": 128}] * count


@pytest.mark.parametrize("ending", ["break", "bad picture"])
def test_no_buffer_outlives_a_pass(ending):
    rows = large_rows(300)
    rows[40] = rows[0] | {"height": 5} if ending == "bad picture" else rows[0]
    loader = ImageLoader(records(rows), size=128, batch_size=16, shuffle=50)
    len(loader)
    tracemalloc.start()
    try:
        for _ in loader:
            if ending == "break":
                break
        error = None
    except fasttfr.ImageError as caught:
        error = caught
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert (error is None) == (ending == "break")
    assert held < 1.5 * 16 * 128 * 128 * 3  # the batch that the loop got last


def test_memory_is_a_few_batches_and_the_shuffle_buffer():
    loader = ImageLoader(records(large_rows(1000)), size=128, batch_size=32, shuffle=100, workers=4)
    tracemalloc.start()
    assert sum(len(images) for images, _ in loader) == 1000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (2 * 5 * 32 + 100) * 128 * 128 * 3 + (4 << 20)


@pytest.mark.posix
def test_ctrl_c_leaves_no_thread(tmp_path):
    records([{"image": jpeg(0, 600, 600)}] * 64)
    code = """
        import gc, os, signal, sys, threading, time, fasttfr
        from loader_support import threads
        loader = fasttfr.ImageLoader("data.tfrecord", size=500, batch_size=16)
        for delay in range(1, 13):
            try:
                timer = threading.Timer(0.007 * delay, os.kill, (os.getpid(), signal.SIGINT))
                timer.start()
                while timer.is_alive():  # Python drops a Ctrl-C that comes during a finalizer
                    for _ in loader:
                        pass
                time.sleep(0.1)
            except KeyboardInterrupt:
                pass
            assert sum(len(images) for images, _ in loader) == 64
        del loader
        if sys.version_info < (3, 11):  # its contextlib keeps a traceback, and so the loader
            gc.collect()
        for thread in threads():
            thread.join(20)
        print(len(threads()))
    """
    assert run_python(code, tmp_path).stdout == "0\n"


@pytest.mark.posix
def test_ctrl_c_ends_a_program_whose_source_hangs(tmp_path):
    records([{"image": jpeg()}] * 3)
    code = """
        import io, os, signal, threading, fasttfr

        class Hanging(io.BytesIO):
            def read(self, size=-1):
                if threading.current_thread() is not threading.main_thread():
                    os.kill(os.getpid(), signal.SIGINT)
                    threading.Event().wait()
                return super().read(size)

            def readinto(self, buffer):
                return io.BytesIO(self.read(len(buffer))).readinto(buffer)

        try:
            list(fasttfr.read_images(Hanging(open("data.tfrecord", "rb").read())))
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_python(code, tmp_path).stdout == "interrupted\n"


@pytest.mark.posix
def test_a_forked_child_has_threads_of_its_own(tmp_path):
    numbered()
    code = """
        import os, sys, warnings, fasttfr
        from loader_support import TRAINING, described
        warnings.simplefilter("ignore", DeprecationWarning)
        loader = fasttfr.ImageLoader("numbered", **TRAINING)
        begun = iter(loader)
        first = described([next(begun)])
        whole = described(loader)
        if not os.fork():
            loader.set_epoch(1)
            print(described(loader) == whole)
            try:
                next(begun)
            except RuntimeError as error:
                print(error)
            sys.exit()
        assert os.wait()[1] == 0
        loader.set_epoch(0)
        print(first + described(begun) == described(loader))
    """
    lines = ["True", "this pass began before the process forked; begin another", "True"]
    result = run_python(code, tmp_path)
    assert (result.stdout.splitlines(), result.stderr) == (lines, "")


def test_a_program_may_end_in_the_middle_of_a_pass(tmp_path):
    numbered()
    code = """
        import fasttfr
        batches = iter(fasttfr.ImageLoader("numbered", size=8, batch_size=2))
        print(next(batches)[1])
    """
    result = run_python(code, tmp_path)
    assert (result.stdout, result.stderr) == ("[0 1]\n", "")
