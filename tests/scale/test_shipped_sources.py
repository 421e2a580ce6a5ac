"""Archives and rows after a kill, in parts, on executors and from S3, and the spool's lifetime."""

import errno
import multiprocessing
import os
import shutil
import signal
import tempfile
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace

import pytest
from archive_support import KINDS, link, save_archive, shipped, tar_of, zip_of
from image_support import TEXT, column, write_leniently
from pictures import jpeg, save_files, shard_bytes
from scale_support import command, run, script

import fasttfr

SHARDS = {"shards": 6}
KILLED = """
import sys, warnings, fasttfr
from concurrent.futures import ThreadPoolExecutor
warnings.simplefilter("ignore")
executor = ThreadPoolExecutor(1) if sys.argv[3] == "executor" else None
fasttfr.write_images(sys.argv[1], sys.argv[2], shards=6, workers=1, executor=executor)
"""
MAIN_KINDS = [
    kind for kind in KINDS if not kind.startswith(("self", "Win", "bzip", "xz", "tar of z"))
]


def files_of(kind):
    """A tar of the usual kind also has a hard link, which unpacks to a copy."""
    files = shipped()
    is_linked = kind in ("GNU tar", "pax tar", "ustar tar", "tar from ./", "gzip tar")
    return files | {
        "dog/same.jpg": link("cat/0.jpg", hard=True) if is_linked else files["cat/0.jpg"]
    }


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    write_leniently(save_files(folder / "in", files_of("folder")), folder / "out", **SHARDS)
    return shard_bytes(folder / "out")


def spooled(out):
    return [path.name for path in out.glob("_fasttfr/.+spool*")]


@pytest.mark.parametrize("kind", MAIN_KINDS)
def test_after_a_kill(tmp_path, out, fault, expected, kind):
    archive = save_archive(tmp_path, kind, files_of(kind))
    halfway = fault("kill", out, 60)  # of 90 to 110 changes to the folder, by the kind
    result = run(script(KILLED, archive, out, "threads"), halfway)
    assert result.returncode == -signal.SIGKILL and not spooled(out)
    assert 0 < write_leniently(archive, out, **SHARDS).resumed < 6
    assert shard_bytes(out) == expected


@pytest.mark.parametrize("kind", MAIN_KINDS)
def test_in_three_parts(tmp_path, out, expected, kind):
    archive = save_archive(tmp_path, kind, files_of(kind))
    reports = [write_leniently(archive, out, part=(n, 3), **SHARDS) for n in (2, 0, 1)]
    assert [report.finished for report in reports] == [False, False, True]
    assert shard_bytes(out) == expected


@pytest.mark.parametrize("kind", MAIN_KINDS)
def test_from_a_bucket(tmp_path, out, bucket, expected, kind):
    archive = save_archive(tmp_path, kind, files_of(kind))
    bucket.files.put_file(str(archive), f"{bucket.name}/{archive.name}")
    url = f"{bucket.url}/{archive.name}"
    report = write_leniently(url, out, **SHARDS, **bucket.access)
    assert shard_bytes(out) == expected
    assert report.skipped[0].path == f"{url}/dog/cut.jpg"
    assert write_leniently(url, out, **SHARDS, **bucket.access).resumed == 6


def test_a_zip_in_a_bucket_is_read_in_place_with_its_table(tmp_path, bucket):
    files = {"a/1.jpg": jpeg(1), "l.csv": b"id,kind\n1,pug\n", "rest.bin": os.urandom(1 << 20)}
    bucket.files.pipe(f"{bucket.name}/k.zip", zip_of(files))
    url, scratch = f"{bucket.url}/k.zip", tmp_path / "a file"
    scratch.touch()  # so nothing can be spooled
    options = {"table": f"{url}/l.csv", "labels": "kind", "scratch": scratch, **bucket.access}
    report = fasttfr.write_images(f"{url}/a/*.jpg", tmp_path / "out", **options)
    assert column(report, TEXT) == {"1.jpg": b"pug"}


def test_several_tars_and_parquet_from_a_bucket_to_a_bucket(tmp_path, bucket, monkeypatch):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    root = bucket.url
    for n in range(2):
        bucket.files.pipe(f"{root}/in/0000{n}.tar", tar_of({"a.jpg": jpeg(n), "a.cls": b"%d" % n}))
    parquet.write_table(pyarrow.table({"image": [jpeg(5)]}), tmp_path / "rows.parquet")
    bucket.files.put_file(str(tmp_path / "rows.parquet"), f"{bucket.name}/rows.parquet")
    tars = fasttfr.write_images(f"{root}/in/*.tar", f"{root}/a", sidecars=True, **bucket.access)
    rows = fasttfr.write_images(f"{root}/rows.parquet", f"{root}/b", **bucket.access)
    assert (tars.class_counts, rows.records) == ({0: 1, 1: 1}, 1)
    assert not os.listdir(temporary)


def test_a_cut_archive_in_a_bucket_names_its_url(tmp_path, bucket):
    bucket.files.pipe(f"{bucket.name}/cut.tar", tar_of(shipped())[: 512 * 9])
    with pytest.raises(
        fasttfr.DatasetError, match=rf"{bucket.url}/cut\.tar is damaged.*offset 4608"
    ):
        fasttfr.write_images(f"{bucket.url}/cut.tar", tmp_path / "out", **bucket.access)


@pytest.mark.parametrize("kind", ["pax tar", "gzip tar", "deflated zip"])
def test_other_processes_read_archives_and_the_spool(tmp_path, out, expected, kind):
    archive = save_archive(tmp_path, kind, files_of(kind))
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        write_leniently(archive, out, executor=pool, **SHARDS)
    assert shard_bytes(out) == expected and not spooled(out)


def test_a_killed_jobs_spool_goes_with_the_next_call(tmp_path, out, fault, expected):
    archive = save_archive(tmp_path, "gzip tar", files_of("gzip tar"))
    result = run(script(KILLED, archive, out, "executor"), fault("kill", out, 28))
    assert result.returncode == -signal.SIGKILL
    assert any(name.endswith(".tmp") for name in spooled(out))
    write_leniently(archive, out, **SHARDS)
    assert shard_bytes(out) == expected and not spooled(out)


def test_room_is_checked_before_spooling(tmp_path, out, monkeypatch):
    archive = save_archive(tmp_path, "gzip tar", shipped())
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(OSError, match=r"small: spooling .* 1\.0 kB are free.* scratch") as caught:
        fasttfr.write_images(archive, out, scratch=tmp_path / "small")
    assert caught.value.errno == errno.ENOSPC
    assert not out.exists() and not (tmp_path / "small").exists()


def test_a_disk_that_fills_while_spooling(tmp_path, out):
    archive, scratch = save_archive(tmp_path, "gzip tar", shipped()), tmp_path / "scratch"
    code = "import resource, signal, sys; from fasttfr._cli import main; "
    code += "signal.signal(signal.SIGXFSZ, signal.SIG_IGN); "
    code += "resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)); main()"
    result = run(script(code, "images", archive, out, "--scratch", scratch))
    assert result.returncode == 1
    assert "cannot be spooled" in result.stderr and "--scratch" in result.stderr
    assert not out.exists() and not scratch.exists()


def test_the_command_shows_spooling_and_a_dry_run_leaves_nothing(tmp_path, out):
    archive = save_archive(tmp_path, "gzip tar", {"1.jpg": jpeg(), "1.cls": b"3", "1.txt": b"hi"})
    arguments = ["images", archive, out, "--sidecars", "--columns", "txt", "--progress"]
    result = run(command(*arguments, "--dry-run"))
    assert (result.returncode, "spooling" in result.stderr, out.exists()) == (0, True, False)
    assert run(command(*arguments)).returncode == 0
    [row] = fasttfr.Reader(out, "auto")
    assert (row["image/class/label"], row["txt"]) == (3, b"hi")
    assert "OUT is missing" in run(command("images", archive, archive)).stderr
