"""Closing, aborting, collection, failed writes, threads and forks."""

import errno
import gc
import io
import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from record_support import framed, ids, run_python, write_rows

import fasttfr


def test_a_file_appears_on_close(tmp_path):
    writer = fasttfr.Writer(os.fsencode(tmp_path / "a.tfrecord"), fsync=True)
    writer.write(bytes(2**20))
    assert [path.name[0] for path in tmp_path.iterdir()] == ["."]
    writer.close()
    writer.close()
    writer.abort()
    assert os.listdir(tmp_path) == ["a.tfrecord"]
    assert (tmp_path / "a.tfrecord").read_bytes() == framed(bytes(2**20))


@pytest.mark.parametrize("name", ["a", "a.gz"])
def test_an_exception_leaves_the_older_file(tmp_path, name):
    path = write_rows(tmp_path / name, [b"old"])
    with pytest.raises(KeyboardInterrupt), fasttfr.Writer(path) as writer:
        writer.write(bytes(2**22))
        raise KeyboardInterrupt
    assert os.listdir(tmp_path) == [name]
    assert list(fasttfr.Reader(path).records()) == [b"old"]


@pytest.mark.parametrize("ending", ["close", "abort"])
@pytest.mark.parametrize("kind", [fasttfr.Writer, fasttfr.ShardWriter])
def test_use_after_the_end(tmp_path, kind, ending):
    writer = kind(tmp_path / "a")
    getattr(writer, ending)()
    for call in (writer.write, writer.write_batch, lambda row: writer.write_sequence({}, row)):
        with pytest.raises(ValueError, match="closed; open a new one"):
            call({"k": [1]})


@pytest.mark.parametrize("name", ["a.tfrecord", "a.tfrecord.gz"])
def test_a_forgotten_writer_warns_and_keeps_its_records(tmp_path, name):
    writer = fasttfr.Writer(tmp_path / name)
    writer.write(b"kept")
    with pytest.warns(RuntimeWarning, match="1 record was never closed") as caught:
        del writer
        gc.collect()
    (kept,) = tmp_path.iterdir()
    assert kept.name.endswith(".tmp")
    assert str(kept) in str(caught[0].message)
    assert list(fasttfr.Reader(kept).records()) == [b"kept"]


@pytest.mark.parametrize("count", [1030, 5000])
def test_a_writer_left_open_at_exit(tmp_path, count):
    code = f"""
        import fasttfr
        writer = fasttfr.Writer("a.gz")
        for _ in range({count}):
            writer.write(bytes(1003))
    """
    errors = run_python(code, tmp_path).stderr
    assert "never closed" in errors
    assert "Traceback" not in errors
    assert fasttfr.count(next(tmp_path.iterdir())) == count


class FullDisk(io.RawIOBase):
    def write(self, data):
        raise OSError(errno.ENOSPC, "No space left on device")


def test_after_a_failed_write_nothing_more_is_taken():
    writer = fasttfr.Writer(FullDisk())
    with pytest.raises(OSError, match="No space"):
        writer.write(bytes(2**20))
    with pytest.raises(OSError, match="an earlier write failed"):
        writer.write(b"")
    with pytest.raises(OSError, match="a write failed"):
        writer.close()


@pytest.mark.posix
def test_a_size_limit_publishes_nothing(tmp_path):
    code = """
        import resource, fasttfr
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        try:
            with fasttfr.Writer("a") as writer:
                writer.write(bytes(2000))
        except OSError as error:
            print(error)
    """
    assert "ulimit -f" in run_python(code, tmp_path).stdout
    assert not os.listdir(tmp_path)


def test_file_objects_that_take_little_or_keep_what_they_get():
    class Slow(io.RawIOBase):
        def write(self, data):
            views.append(data[:100_000])
            return len(views[-1])

    views, records = [], [bytes([i]) * 300_000 for i in range(3)]
    file = write_rows(Slow(), records)
    assert b"".join(views) == framed(*records)
    assert not file.closed


def test_bad_targets(tmp_path):
    with pytest.raises(FileNotFoundError, match="create the folder first"):
        fasttfr.Writer(tmp_path / "missing" / "a")
    with pytest.raises(IsADirectoryError):
        fasttfr.Writer(tmp_path)
    with pytest.raises(TypeError, match="'wb'"):
        fasttfr.Writer(io.StringIO())
    with open(os.devnull, "rb") as file, pytest.raises(TypeError, match="open for reading"):
        fasttfr.Writer(file)
    with pytest.raises(ValueError, match="fsync needs a path"):
        fasttfr.Writer(io.BytesIO(), fsync=True)
    with fasttfr.Writer(io.BytesIO()) as writer, pytest.raises(TypeError, match="open one in each"):
        pickle.dumps(writer)


def test_a_value_that_uses_the_writer_is_refused():
    class Meddler:
        def __array__(self, dtype=None, copy=None):
            writer.close()

    with fasttfr.Writer(io.BytesIO()) as writer, pytest.raises(RuntimeError, match="from inside"):
        writer.write({"k": Meddler()})


@pytest.mark.parametrize("name", ["a", "a.gz"])
def test_threads_share_a_writer(tmp_path, name):
    def fill(first):
        for number in range(first, first + 100):
            writer.write({"id": number, "pad": bytes(number % 3 * 20_000)})
        writer.write_batch({"id": np.arange(first + 100, first + 1000)})

    with fasttfr.Writer(tmp_path / name) as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(fill, range(0, 4000, 1000)))
    assert sorted(ids(fasttfr.Reader(tmp_path / name))) == list(range(4000))


def test_close_gets_its_turn_beside_a_busy_thread():
    class Counter(io.RawIOBase):
        size = 0

        def write(self, data):
            self.size += len(data)
            started.set()
            return len(data)

    def fill():
        with pytest.raises(ValueError, match="closed"):
            for _ in range(100_000):
                writer.write(record)
                accepted.append(len(record) + 16)

    file, started, record, accepted = Counter(), threading.Event(), bytes(2**20), []
    writer = fasttfr.Writer(file)
    with ThreadPoolExecutor(1) as pool:
        filling = pool.submit(fill)
        started.wait()
        writer.close()
        filling.result()
    assert file.size == sum(accepted)


@pytest.mark.parametrize("kind", ["Writer", "ShardWriter"])
@pytest.mark.parametrize("ending", ["writer.close(); os._exit(0)", "sys.exit(0)"])
@pytest.mark.posix
def test_a_forked_child_leaves_the_file_to_its_parent(tmp_path, kind, ending):
    code = f"""
        import os, sys, fasttfr
        with fasttfr.{kind}("out") as writer:
            writer.write({{"id": 0}})
            if not os.fork():
                try:
                    writer.write({{"id": 99}})
                except ValueError as error:
                    print(error, flush=True)
                {ending}
            os.wait()
            writer.write({{"id": 1}})
    """
    assert "belongs to the parent process" in run_python(code, tmp_path).stdout
    assert ids(fasttfr.Reader(tmp_path / "out")) == [0, 1]


@pytest.mark.posix
@pytest.mark.slow
def test_memory_does_not_grow_with_the_rows(tmp_path):
    code = """
        import os, resource, fasttfr, numpy as np
        def work(batches):
            with fasttfr.Writer("a") as writer:
                for _ in range(batches):
                    writer.write_batch({"id": np.arange(10_000), "name": ["x"] * 10_000})
                    for number in range(10_000):
                        writer.write({"id": number, "name": str(number)})
            assert sum(1 for _ in fasttfr.Reader("a")) == batches * 20_000
            assert sum(1 for _ in fasttfr.Reader("a").batches(20_000)) == batches
            with open("/proc/self/statm") as status:
                return int(status.read().split()[1]) * resource.getpagesize()
        print(-work(5) + work(50))
    """
    assert int(run_python(code, tmp_path).stdout) < 8 << 20


def test_a_name_that_ends_in_a_slash_is_no_file(tmp_path):
    with pytest.raises(IsADirectoryError, match="ShardWriter"):
        fasttfr.Writer(f"{tmp_path}/new/")
    assert not list(tmp_path.iterdir())
