"""Data is durable before its name, and by default a replacement before anything older goes."""

import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from scale_support import SHARDS, Interrupted, begin, tree

import fasttfr
from fasttfr import compat
from fasttfr._cli import cli
from fasttfr._dataset.store import SplitStore

pytestmark = pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs /proc")


@pytest.fixture
def calls(monkeypatch):
    """The ("fsync", path), ("rename", old, new) and ("unlink", path) that succeed, in order."""
    log = []

    def record(name, describe):
        real = getattr(os, name)

        def recording(*arguments, **options):
            real(*arguments, **options)
            log.append(describe(*arguments))

        monkeypatch.setattr(os, name, recording)

    record("fsync", lambda fd: ("fsync", Path(os.readlink(f"/proc/self/fd/{fd}"))))
    record("replace", lambda old, new: ("rename", Path(old), Path(new)))
    record("unlink", lambda path: ("unlink", Path(path)))
    return log


def assert_durable_in_order(calls, last):
    renames = {at: call for at, call in enumerate(calls) if call[0] == "rename"}
    end = max(renames)
    assert renames[end][2] == last
    for at, (_, old, new) in renames.items():
        assert ("fsync", old) in calls[:at]
        assert ("fsync", new.parent) in calls[at : end if at < end else None]


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_write_images(photos, out, calls, compression):
    fasttfr.write_images(photos, out / "new", shards=SHARDS, compression=compression, fsync=True)
    assert_durable_in_order(calls, out / "new/_fasttfr/train.json")
    assert {("fsync", out), ("fsync", out.parent)} <= set(calls)


def test_writer(tmp_path, calls):
    with fasttfr.Writer(tmp_path / "a.tfrecord", fsync=True) as writer:
        writer.write({"id": 1})
    assert_durable_in_order(calls, tmp_path / "a.tfrecord")


def test_shard_writer(out, calls):
    with fasttfr.ShardWriter(out, records_per_shard=1, fsync=True) as writer:
        writer.write_batch({"id": [1, 2]})
    assert_durable_in_order(calls, out / "_fasttfr/train.json")


def test_what_an_earlier_call_left_unsynced_is_synced(photos, out, calls):
    begin(photos, out)
    fasttfr.write_images(photos, out, shards=SHARDS)
    assert not [call for call in calls if call[0] == "fsync"]
    fasttfr.write_images(photos, out, shards=SHARDS, fsync=True)
    synced = {call[1] for call in calls if call[0] == "fsync"}
    assert synced == {out.parent, out, out / "_fasttfr", *(out / name for name in tree(out))}


def test_a_removed_shard_cannot_come_back_after_the_manifest(photos, out, calls):
    fasttfr.write_images(photos, out, shards=SHARDS, part=(0, 2))
    stray = out / "train-00000-of-00099.tfrecord"
    stray.write_bytes(b"")
    fasttfr.write_images(photos, out, shards=SHARDS, fsync=True)
    manifest = max(at for at, call in enumerate(calls) if call[0] == "rename")
    assert ("fsync", out) in calls[calls.index(("unlink", stray)) : manifest]


def write_table(out, **options):
    pytest.importorskip("pyarrow")
    fasttfr.write_table({"id": [1, 2]}, out, **options)


def write_rows(out, **options):
    with fasttfr.ShardWriter(out, records_per_shard=2, **options) as writer:
        writer.write_batch({"id": range(6)})


def write_file(path, **options):
    with fasttfr.Writer(path, **options) as writer:
        writer.write({"id": 1})


def syncs(calls):
    return [call[1] for call in calls if call[0] == "fsync"]


def assert_synced_before_any_loss(calls, old, out):
    """Each shard and index that `out` has now was durable, with its name, when an old one went."""
    loss = next(at for at, call in enumerate(calls) if call[0] != "fsync" and call[-1] in old)
    durable = set()
    for kind, *paths in calls[:loss]:
        if kind == "fsync" or (kind == "rename" and paths[0] in durable):
            durable.add(paths[-1])
    origins = {call[2]: call[1] for call in calls[loss:] if call[0] == "rename"}
    files = [*out.glob("*.tfrecord"), *out.glob("_fasttfr/*.idx")]
    origins |= {call[2]: call[2] for call in calls[:loss] if call[0] == "rename"}
    needed = {origins.get(file, file) for file in files}
    assert needed and needed | {file.parent for file in needed} <= durable
    assert any(file.name == "commit.json" for file in durable)


REPLACERS = {
    "images": lambda photos, out, **more: fasttfr.write_images(photos, out, shards=2, **more),
    "rows": lambda photos, out, **more: write_rows(out, **more),
    "table": lambda photos, out, **more: write_table(out, **more),
    "rewrite": lambda photos, out, **more: fasttfr.rewrite(out.parent / "rows", out, **more),
    "cut": lambda photos, out, **more: fasttfr.write_images(
        photos, out, split={"train": 0.5, "val": 0.5}, **more
    ),
}


@pytest.mark.parametrize("writer", REPLACERS)
def test_a_new_dataset_is_not_synced_by_default(photos, out, calls, writer):
    write_rows(out.parent / "rows")
    REPLACERS[writer](photos, out)
    if writer != "rows":
        REPLACERS[writer](photos, out)
    fasttfr.rewrite(out.parent / "rows", out.parent / "rows/one.tfrecord")
    assert (syncs(calls), fasttfr.count(out, split="train") > 0) == ([], True)


@pytest.mark.parametrize("writer", REPLACERS)
def test_a_replacement_is_synced_by_default(photos, out, calls, writer):
    write_rows(out.parent / "rows")
    fasttfr.write_images(photos, out, shards=3)
    old = set(out.glob("*.tfrecord"))
    calls.clear()
    REPLACERS[writer](photos, out, overwrite=True)
    assert_synced_before_any_loss(calls, old, out)


@pytest.mark.parametrize("writer", REPLACERS)
def test_false_never_syncs(photos, out, calls, writer):
    write_rows(out.parent / "rows")
    fasttfr.write_images(photos, out, shards=3)
    REPLACERS[writer](photos, out, overwrite=True, fsync=False)
    assert syncs(calls) == []


def test_the_shards_that_a_replacement_reuses_are_synced(photos, out, calls):
    fasttfr.write_images(photos, out, shards=SHARDS, shuffle=False)
    (photos / "horse/9.jpg").rename(photos / "horse/99.jpg")
    calls.clear()
    report = fasttfr.write_images(photos, out, shards=SHARDS, shuffle=False, overwrite=True)
    assert report.resumed == SHARDS - 1
    assert_synced_before_any_loss(calls, set(map(Path, report.shards)), out)


def test_a_later_call_syncs_the_commit_that_it_carries_out(photos, out, calls, monkeypatch):
    def stop(store, commit):
        raise Interrupted

    fasttfr.write_images(photos, out, shards=3)
    old = set(out.glob("*.tfrecord"))
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(SplitStore, "carry_out", stop)
        fasttfr.write_images(photos, out, shards=2, overwrite=True, fsync=False)
    calls.clear()
    fasttfr.write_images(photos, out, shards=2)
    staged = {call[1] for call in calls if call[0] == "rename" and ".shard" in call[1].name}
    first_change = next(at for at, call in enumerate(calls) if call[0] == "rename")
    staging = out / "_fasttfr/train.staged"
    assert {*staged, staging, staging / "commit.json"} <= set(syncs(calls[:first_change]))
    assert (len(staged), old & set(out.glob("*.tfrecord"))) == (6, set())


def test_a_rewrite_in_place_under_other_names_is_synced(out, calls):
    write_rows(out)
    fasttfr.rewrite(out, out, split={"a": 0.5, "b": 0.5}, overwrite=True)
    assert {out, out / "_fasttfr/a.staged/0.shard", out / "_fasttfr/b.staged/0.shard"} <= set(
        syncs(calls)
    )


def test_a_writer_syncs_only_in_place_of_an_older_file(tmp_path, calls):
    path = tmp_path / "a.tfrecord"
    write_file(path)
    write_file(path, fsync=False)
    assert syncs(calls) == []
    calls.clear()
    write_file(path)
    assert_durable_in_order(calls, path)


def test_a_writer_syncs_if_a_file_takes_its_name_meanwhile(tmp_path, calls):
    with fasttfr.Writer(tmp_path / "a.tfrecord"):
        (tmp_path / "a.tfrecord").write_bytes(b"")
    assert_durable_in_order(calls, tmp_path / "a.tfrecord")


def test_the_stand_in_for_tf_io_syncs_a_file_that_it_wrote_over(tmp_path, calls):
    for expected in ([], [tmp_path / "a.tfrecord"]):
        compat.io.TFRecordWriter(tmp_path / "a.tfrecord").close()
        assert syncs(calls) == expected


@pytest.mark.parametrize(
    ("command", "name"),
    [("repair", "b.tfrecord"), ("export", "b.jsonl"), ("rewrite", "b.tfrecord")],
)
def test_commands_sync_a_file_that_replaces_another(tmp_path, calls, command, name):
    if command == "export":
        pytest.importorskip("pyarrow")

    def run(*flags):
        calls.clear()
        arguments = [command, str(tmp_path / "a.tfrecord"), str(tmp_path / name), *flags]
        assert CliRunner().invoke(cli, arguments).exit_code == 0
        return syncs(calls)

    write_file(tmp_path / "a.tfrecord")
    assert run() == []
    if command == "rewrite":
        assert run("--overwrite", "--no-fsync", "--seed", "1") == []
    assert tmp_path in run("--overwrite")
