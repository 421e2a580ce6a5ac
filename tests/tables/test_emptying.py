"""A rewrite in place that keeps no record of a split is refused."""

import pytest
from scale_support import tree

import fasttfr


def write(out, split, *kinds):
    with fasttfr.ShardWriter(out, split=split) as writer:
        for kind in kinds:
            writer.write({"kind": kind})


def is_cat(row):
    return row["kind"] in (b"cat", [b"cat"])


@pytest.mark.parametrize("options", [{}, {"split": {"a": 0.5, "b": 0.5}}, {"part": (0, 2)}])
def test_a_filter_that_keeps_nothing(tmp_path, options):
    out = tmp_path / "out"
    write(out, "train", "cat", "dog")
    before = tree(out)
    with pytest.raises(fasttfr.DatasetError, match=r"keeps no record.*as bytes.*another folder"):
        fasttfr.rewrite(out, out, where=lambda row: row["kind"] == "cat", overwrite=True, **options)
    assert tree(out) == before
    with pytest.warns(UserWarning, match="gets no record"):
        assert fasttfr.rewrite(out, tmp_path / "new", where=lambda row: False).records == 0
    assert fasttfr.rewrite(out, out, where=is_cat, overwrite=True).records == 1


def test_one_split_of_several(tmp_path):
    write(tmp_path, "train", "cat", "dog")
    write(tmp_path, "val", "dog")
    before = tree(tmp_path)
    with pytest.raises(fasttfr.DatasetError, match=r"split 'val'.*other splits with split"):
        fasttfr.rewrite(tmp_path, tmp_path, where=is_cat, overwrite=True)
    assert tree(tmp_path) == before
    fasttfr.rewrite(tmp_path, tmp_path, where=is_cat, overwrite=True, split="train")
    assert [fasttfr.count(tmp_path, split=name) for name in ("train", "val")] == [1, 1]


@pytest.mark.filterwarnings("ignore:.*gets no record")
def test_a_split_that_was_empty_may_stay_so(tmp_path):
    write(tmp_path, "train", "cat", "dog")
    write(tmp_path, "val")
    report = fasttfr.rewrite(tmp_path, tmp_path, where=is_cat, overwrite=True)
    assert report.splits == {"train": 1, "val": 0}


@pytest.mark.filterwarnings("ignore:.*gets no record")
@pytest.mark.parametrize("name", ["a.tfrecord", "a.tfrecord.gz"])
def test_one_file(tmp_path, name):
    path = tmp_path / name
    with fasttfr.Writer(path) as writer:
        writer.write({"kind": "dog"})
    before = tree(tmp_path)
    with pytest.raises(fasttfr.DatasetError, match=f"no record of .*{name}"):
        fasttfr.rewrite(path, path, where=is_cat, overwrite=True)
    assert tree(tmp_path) == before
    assert fasttfr.rewrite(path, tmp_path / "b.tfrecord", where=is_cat).records == 0
