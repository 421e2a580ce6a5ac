"""Storage that fails gives one clear error, and the same call then finishes the job."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from pictures import draw, encoded, save_files, shard_bytes
from scale_support import IMAGES, SHARDS, assert_unfinished, command, run, script, tree

import fasttfr

# The first job loads every module while the interpreter's own files can still be read.
AS_NOBODY = """
import os, sys, tempfile
from fasttfr import write_images
source = sorted(sys.argv[5:]) or sys.argv[1]
with tempfile.TemporaryDirectory() as folder:  # imports what the other user may be unable to read
    for _ in range(2):
        write_images(source, folder, shards=2, workers=2)
os.chmod(sys.argv[2], int(sys.argv[3], 8))
if os.getuid() == 0:
    os.setgid(65534)
    os.setuid(65534)
try:
    print("resumed", write_images(source, sys.argv[4], shards=6).resumed)
except OSError as error:
    print(type(error).__name__, error)
"""


@pytest.fixture
def open_folder(photos):
    """A folder with the photos that any user can reach and write to."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        shutil.copytree(photos, Path(name, "photos")).chmod(0o755)
        yield Path(name)


def as_nobody(folder, restricted, mode, *paths):
    result = run(script(AS_NOBODY, folder / "photos", restricted, mode, folder / "out", *paths))
    restricted.chmod(0o755)
    assert result.returncode == 0, result.stderr
    return result.stdout


def convert(photos, out, *options):
    return command("images", photos, out, "--shards", SHARDS, "--workers", 3, *options)


def assert_one_error(result, *phrases):
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    for phrase in phrases:
        assert str(phrase) in line


def assert_resumes(photos, out, expected, **options):
    assert shard_bytes(out).items() <= expected.items()
    assert not list(out.rglob("*.tmp"))
    fasttfr.write_images(photos, out, shards=SHARDS, **options)
    assert tree(out) == expected


@pytest.mark.parametrize(
    ("kind", "after", "phrase"),
    [
        ("full", 0, "free some space"),
        ("full", 9, "free some space"),
        ("full", 2 + 3 * SHARDS + 1, "free some space"),  # the manifest
        ("close", 9, "Input/output error"),
        ("fsync", 9, "Input/output error"),
    ],
)
def test_a_failing_output(photos, out, fault, undisturbed, kind, after, phrase):
    result = run(convert(photos, out, "--fsync"), fault(kind, out / "_fasttfr/.train.", after))
    assert_one_error(result, phrase, out)
    assert ".tmp" not in result.stderr
    assert_resumes(photos, out, undisturbed())


def test_a_full_disk_under_compression(photos, out, fault, undisturbed):
    result = run(convert(photos, out, "--compression", "gzip"), fault("full", out, 7))
    assert_one_error(result, "No space left", out)
    assert_resumes(photos, out, undisturbed(compression="gzip"), compression="gzip")


def test_short_reads_and_writes_change_nothing(photos, out, fault, undisturbed):
    assert run(convert(photos, out), fault("short", out.parent)).returncode == 0
    assert tree(out) == undisturbed()


@pytest.mark.parametrize("options", [{}, {"resize": 8}])
def test_a_read_error_is_not_a_skip(photos, out, fault, undisturbed, options):
    arguments = [f"--{name}={value}" for name, value in options.items()]
    result = run(convert(photos, out, *arguments), fault("read", photos, 20))
    assert_one_error(result, "Input/output error", "not skipped", photos)
    assert_unfinished(out)
    assert_resumes(photos, out, undisturbed(**options), **options)


def test_a_really_full_disk(photos, out, undisturbed):
    out.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o"]
    if not shutil.which("mount") or run([*mount, "size=48k", "tmpfs", out]).returncode:
        pytest.skip("cannot mount a tmpfs")
    try:
        assert_one_error(run(convert(photos, out)), "No space left", "free some space", out)
        assert_unfinished(out)
        subprocess.run([*mount, "remount,size=1m", "tmpfs", out], check=True)
        assert_resumes(photos, out, undisturbed())
    finally:
        subprocess.run(["umount", out], check=True)


def test_a_file_size_limit(photos, out, undisturbed):
    result = run(["sh", "-c", 'ulimit -f 6 && exec "$@"', "sh", *convert(photos, out)])
    assert_one_error(result, "File too large", "ulimit -f", out / "train-0000")
    assert_resumes(photos, out, undisturbed())


def test_an_unwritable_folder(open_folder, undisturbed):
    out = open_folder / "out"
    out.mkdir()
    message = as_nobody(open_folder, out, "555")
    assert message.startswith("PermissionError")
    assert "a folder that you can write to" in message
    assert_resumes(open_folder / "photos", out, undisturbed())


def test_an_unreadable_image_is_not_a_skip(open_folder):
    message = as_nobody(open_folder, open_folder / "photos/cat/3.jpg", "000")
    assert message.startswith("PermissionError")
    assert "cat/3.jpg" in message


def test_a_finished_job_is_repeated_without_write_access(open_folder):
    fasttfr.write_images(open_folder / "photos", open_folder / "out", shards=SHARDS)
    assert as_nobody(open_folder, open_folder / "out/_fasttfr", "555") == f"resumed {SHARDS}\n"


def test_sources_that_cannot_be_looked_at_cost_no_finished_shard(open_folder):
    paths, out = sorted(open_folder.glob("photos/*/*.jpg"), key=str), open_folder / "out"
    fasttfr.write_images(paths, out, shards=SHARDS)
    before = tree(out)
    for folder in (out, out / "_fasttfr"):
        folder.chmod(0o777)
    message = as_nobody(open_folder, open_folder / "photos/dog", "000", *paths)
    assert message.startswith("PermissionError")
    assert tree(out) == before


@pytest.mark.parametrize("options", [[], ["--resize", 8]])
def test_no_file_is_read_twice_or_to_plan_a_given_shard_count(photos, out, fault, options):
    save_files(photos, {f"cat/{n}.bmp": encoded(draw(n), "BMP") for n in range(4)})
    assert run(convert(photos, out, *options), fault("read", photos, IMAGES + 4)).returncode == 0
    assert fasttfr.count(out) == IMAGES + 4
    assert run(convert(photos, out, *options), fault("read", photos)).returncode == 0
