"""What a call refuses to replace, and what overwrite=True removes."""

import pytest
from pictures import jpeg, save_files
from scale_support import SHARDS, Interrupted, begin, inodes, tree

import fasttfr


def write(photos, out, **options):
    return fasttfr.write_images(photos, out, **{"shards": SHARDS, **options})


def begin_without_a_shard(photos, out):
    def stop(done, total):
        raise Interrupted

    with pytest.raises(Interrupted):
        write(photos, out, progress=stop)


@pytest.mark.parametrize(("start", "verb"), [(write, "written"), (begin, "begun")])
def test_other_options_or_files_are_refused(photos, out, start, verb):
    start(photos, out)
    before = tree(out)
    with pytest.raises(FileExistsError, match=f"{verb} with seed=0, not 1; pass overwrite=True"):
        write(photos, out, seed=1)
    save_files(photos, {"cat/new.jpg": jpeg(99)})
    with pytest.raises(FileExistsError, match=f"{verb} from another list of files"):
        write(photos, out)
    assert tree(out) == before


def test_a_shard_writers_split_is_refused(photos, out, undisturbed):
    with fasttfr.ShardWriter(out) as writer:
        writer.write({"id": 1})
    with pytest.raises(FileExistsError, match="by a ShardWriter"):
        write(photos, out)
    write(photos, out, overwrite=True)
    assert tree(out) == undisturbed()


def test_a_job_without_a_shard_is_replaced_freely(photos, out, undisturbed):
    begin_without_a_shard(photos, out)
    write(photos, out, shards=2)
    assert tree(out) == undisturbed(shards=2)


@pytest.mark.parametrize("start", [lambda *_: None, begin_without_a_shard])
def test_an_unknown_file_under_a_shards_name_is_refused(photos, out, start):
    start(photos, out)
    save_files(out, {"part-00042": b"precious"})
    with pytest.raises(FileExistsError, match="part-00042 exists already"):
        write(photos, out, name="part-{index}")
    assert (out / "part-00042").read_bytes() == b"precious"


@pytest.mark.parametrize("start", [write, begin])
@pytest.mark.parametrize(
    "change", [{"shards": 2}, {"seed": 1}, {"compression": "gzip"}, {"name": "{split}.{index}"}]
)
def test_overwrite_removes_its_own_files_and_no_others(photos, out, undisturbed, start, change):
    write(photos, out, split="train-extra")
    save_files(out, {"notes.txt": b"1", "train-old.tfrecord": b"2", "more/train-00000": b"3"})
    others = tree(out)
    start(photos, out)
    write(photos, out, overwrite=True, **change)
    assert tree(out) == others | undisturbed(**change)


def test_overwrite_removes_an_index_whose_shard_never_came(photos, out, undisturbed):
    begin(photos, out)
    (out / "train-00000-of-00006.tfrecord").unlink()
    write(photos, out, shards=2, overwrite=True)
    assert tree(out) == undisturbed(shards=2)


def test_overwrite_reuses_the_shards_that_fit(photos, out, undisturbed):
    write(photos, out, shuffle=False)
    before = inodes(out)
    (photos / "horse/9.jpg").rename(photos / "horse/99.jpg")
    assert write(photos, out, shuffle=False, overwrite=True).resumed == SHARDS - 1
    assert len(before.items() & inodes(out).items()) == SHARDS - 1
    assert tree(out) == undisturbed(shuffle=False)


@pytest.mark.parametrize("mistake", [{"classes": ["cat"]}, {"name": "fixed"}, {"quality": 500}])
def test_an_invalid_plan_removes_nothing(photos, out, mistake):
    write(photos, out)
    before = tree(out)
    with pytest.raises(ValueError):
        write(photos, out, overwrite=True, **mistake)
    assert tree(out) == before


def test_overwrite_replaces_a_split_with_a_damaged_manifest(photos, out, undisturbed):
    write(photos, out, resize=8)
    (out / "_fasttfr/train.json").write_text("{")
    write(photos, out, overwrite=True)
    assert tree(out) == undisturbed()
