"""The splits of folders that declare none, and choosing among splits."""

import io

import pytest
from folder_support import by_split, content, lay_out, problem_files, read
from reading_support import as_json
from record_support import framed, ids, plain, write_ids

import fasttfr
from fasttfr import DatasetError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.mark.parametrize(
    ("names", "splits"),
    [
        ("Train.tfrecord TEST.tfrecord Valid.tfrecord", {"train": [0], "test": [1], "valid": [2]}),
        ("petsTrain.rec petsTest.rec", {"train": [0], "test": [1]}),
        ("train00-2071.tfrec train01-2015.tfrec test00-687.tfrec", {"train": [0, 1], "test": [2]}),
        ("train1.tfr train2.tfr val1.tfr", {"train": [0, 1], "val": [2]}),
        (
            "coco_train2014.record coco_train2017.record coco_val2017.record",
            {"train2014": [0], "train2017": [1], "val2017": [2]},
        ),
        ("train1-0-of-1 train2-0-of-1", {"train1": [0], "train2": [1]}),
        ("crash_test-train.tfr crash_test-test.tfr", {"train": [0], "test": [1]}),
        ("train-test_cars.tfr test-test_cars.tfr", {"train": [0], "test": [1]}),
        ("a_train_b-test.tfr a_train_b-extra.tfr", {"test": [0], "other": [1]}),
        ("a_train_b-test.tfr", {"test": [0]}),
        (
            "train.tfr trainval.tfr pretrain.tfr train_val.tfr val.tfr",
            {"train": [0], "trainval": [1], "pretrain": [2], "train_val": [3], "val": [4]},
        ),
        ("x_test.tfr x_test-dev.tfr x_train.tfr", {"test": [0], "test_dev": [1], "train": [2]}),
        ("trainset.tfr testset.tfr", {"train": [0], "test": [1]}),
        ("mytrain.tfr mytest.tfr", {"train": [0], "test": [1]}),
        ("latest.tfr test.tfr", {"other": [0], "test": [1]}),
        ("train-3fa9c0de.tfr train-77aa01bc.tfr", {"train": [0, 1]}),
        ("Train/a.tfr Train/b.tfr val2017/a.tfr", {"train": [0, 1], "val2017": [2]}),
        ("Split-train/data.gz Split-eval/data.gz", {"train": [0], "eval": [1]}),
        ("train/a.tfr unlabelled/a.tfr", {"train": [0], "unlabelled": [1]}),
        ("train_a/x.tfr train_b/x.tfr", {"train_a": [0], "train_b": [1]}),
        ("train.tfr val/x.tfr", {"train": [0], "val": [1]}),
        ("train/a/x.tfr train/b/x.tfr val/a/x.tfr", {"train": [0, 1], "val": [2]}),
        ("train/a/x.tfr train/b/x.tfr", {"train": [0, 1]}),
        ("val_9.tfr val_c.tfr val_f.tfr val.tfr test_0.tfr", {"val": [3, 0, 1, 2], "test": [4]}),
        (
            "test07.tfr test7Q.tfr testv2.tfr testv3.tfr val00.tfr",
            {"test": [0, 1, 2, 3], "val": [4]},
        ),
        (
            "a_dev-test.tfr a_dev-val.tfr z.tfr",
            {"test": [0], "val": [1], "other": [2]},
        ),
        ("mode=test/p.tfr mode=train/p.tfr mode=x/p.tfr", {"test": [0], "train": [1], "x": [2]}),
        ("set=train/p.tfr set=x/p.tfr", {"train": [0], "x": [1]}),
        ("a/train.tfr a/test.tfr b/x.tfr", {"a/train": [0], "a/test": [1], "b": [2]}),
        ("only/train.tfr only/test.tfr", {"train": [0], "test": [1]}),
        ("split=a/d=1/p.tfr split=a/d=2/p.tfr split=b/d=1/p.tfr", {"a": [0, 1], "b": [2]}),
        (
            "d=1/set=train/p.tfr d=2/set=train/p.tfr d=2/set=test/p.tfr",
            {"train": [0, 1], "test": [2]},
        ),
    ],
)
def test_names_give_splits(tmp_path, names, splits):
    assert by_split(lay_out(tmp_path, names.split())) == splits
    if len(splits) > 1:
        with pytest.raises(DatasetError, match="several splits"):
            read(tmp_path)


def test_a_split_may_be_named_loosely_where_that_is_clear(tmp_path):
    lay_out(tmp_path, ["Train2017.tfr", "val2017.tfr", "x_fold3.tfr", "pretrain.tfr"])
    assert [read(tmp_path, name) for name in ("train", "VAL2017", "fold3")] == [[0], [1], [2]]
    with pytest.raises(DatasetError, match="no split 'test'; it has 'train2017'"):
        read(tmp_path, "test")


@pytest.mark.parametrize(
    ("names", "split", "one"),
    [
        ("cats_train.tfr dogs_train.tfr test.tfr", "train", "dogs_train"),
        ("train2014.tfr train2017.tfr", "train", "train2017"),
        ("cats-0-of-1 dogs-0-of-1", None, "dogs"),
        ("val_fold_1.tfr val_fold_2.tfr", "val", "fold_2"),
        ("val-v0-00.tfr val-v1-00.tfr", "val", "v1"),
        ("val-32-0.tfr val-64-0.tfr", "val", "val-64"),
    ],
)
def test_two_sets_in_a_folder_are_refused_until_one_is_chosen(tmp_path, names, split, one):
    files = [lay_out(tmp_path, names.split()) / name for name in names.split()[:2]]
    for attempt in (read, lambda each, name: fasttfr.rewrite(each, tmp_path / "new", split=name)):
        with pytest.raises(DatasetError, match=r"several sets.* split a longer part .* in a list"):
            attempt(tmp_path, split)
    assert (read(tmp_path, one), read(files), read(tmp_path / "*", split)) == ([1], [0, 1], [0, 1])


@pytest.mark.parametrize("pattern", ["", "*"])
@pytest.mark.parametrize("names", ["a.tfr a.tfr.gz", "train-0-of-1 train-0-of-2 train-1-of-2"])
def test_copies_of_one_set_are_never_read_or_counted_twice(tmp_path, pattern, names):
    source = lay_out(tmp_path, names.split()) / pattern
    for attempt in (read, fasttfr.count, lambda each: fasttfr.rewrite(each, tmp_path / "new")):
        with pytest.raises(DatasetError, match=r"look like copies of one set.* in a list"):
            attempt(source)
    assert problem_files(source) == names.split()[:1]
    assert read([tmp_path / name for name in names.split()[1:]])[0] == 1


def test_a_longer_name_beside_a_plain_one_is_its_own_split(tmp_path):
    lay_out(tmp_path, ["x_train-0.tfr", "x_train_extra-0.tfr"])
    assert by_split(tmp_path) == {"train": [0], "train_extra": [1]}
    assert read(tmp_path, ["train", "train_extra"]) == [0, 1]


@pytest.mark.parametrize("names", ["train.tfr val.tfr", "train/a.tfr val/a.tfr"])
def test_a_glob_over_splits_needs_split_and_a_list_does_not(tmp_path, names):
    pattern = lay_out(tmp_path, names.split()) / "**/*.tfr"
    with pytest.raises(DatasetError, match="several splits: 'train', 'val'; choose one"):
        read(pattern)
    assert by_split(pattern) == {"train": [0], "val": [1]}
    assert read(pattern, ["val", "train"]) == [1, 0]
    assert read(sorted(tmp_path.rglob("*.tfr"))) == [0, 1]
    assert read(sorted(tmp_path.rglob("*.tfr")), "val") == [1]


@pytest.mark.parametrize("ending", ["", ".tfrecord"], ids=["folders", "files"])
def test_a_glob_over_datasets_that_only_their_names_tell_apart(tmp_path, ending):
    for number, name in enumerate(["train", "val"]):
        fasttfr.rewrite(io.BytesIO(content(number)), tmp_path / f"{name}{ending}")
    pattern = tmp_path / "**/*.tfrecord"
    with pytest.raises(DatasetError, match="several splits"):
        read(pattern)
    assert by_split(pattern) == {"train": [0], "val": [1]}


def test_a_glob_over_split_folders(tmp_path):
    assert by_split(lay_out(tmp_path, ["train/a.tfr", "val/a.tfr"]) / "*") == {
        "train": [0],
        "val": [1],
    }


def test_our_own_datasets_in_split_folders(tmp_path):
    write_ids(tmp_path / "train", 2)
    write_ids(tmp_path / "test", 1, first=2)
    assert by_split(tmp_path) == {"train": [0, 1], "test": [2]}
    assert list(fasttfr.Reader(tmp_path, "auto", split="test")) == [{"id": 2}]


def test_a_list_of_splits(tmp_path):
    for first, split in enumerate(["train", "val", "test"]):
        write_ids(tmp_path, 1, first=first, split=split)
    for reader in (fasttfr.Reader, fasttfr.Stream, fasttfr.Dataset):
        assert ids(reader(tmp_path, "auto", split=["val", "train", "val"])) == [1, 0]
    assert fasttfr.info(tmp_path, split=("test", "val")).splits == {"test": 1, "val": 1}
    assert fasttfr.verify(tmp_path, split=["test", "val"]).records == 2
    assert as_json("count", tmp_path, "--split", "val", "--split", "test")["records"] == 2
    with pytest.raises(DatasetError, match="no split 'dev'"):
        read(tmp_path, ["train", "dev"])


@pytest.mark.parametrize("split", [[], ["train", 1], 3, b"train"], ids=repr)
def test_a_bad_choice_of_splits(tmp_path, split):
    with pytest.raises((TypeError, ValueError), match="split must be a split's name or a list"):
        read(write_ids(tmp_path, 1), split)


@pytest.mark.parametrize("pattern", ["", "*", "*/*", "**", "**/part-*"])
def test_partitions_read_whole(tmp_path, pattern):
    names = ["y=1/m=1/part-00000-c000", "y=1/m=2/part-00003", "y=2/m=__HIVE__/part-00001"]
    lay_out(tmp_path, names)
    lay_out(tmp_path, {"_SUCCESS": b"", "._SUCCESS.crc": b"crc\0", "y=1/m=1/.part.crc": b"crc\0"})
    assert read(tmp_path / pattern) == read(sorted(tmp_path.glob("[_y]*"))) == [0, 1, 2]
    assert fasttfr.verify(tmp_path / pattern).ok


def partitioned(folder):
    names = ["label=3/city=S%C3%A3o", "label=3/city=07", "label=-1/city=__HIVE_DEFAULT_PARTITION__"]
    return lay_out(folder, [f"run=1/set=train/{name}/part-00000" for name in names]) / "run=1"


PARTITIONED = [
    {"id": [2], "label": [-1]},
    {"id": [1], "label": [3], "city": [b"07"]},
    {"id": [0], "label": [3], "city": ["São".encode()]},
]


@pytest.mark.parametrize("kind", [fasttfr.Reader, fasttfr.Stream, fasttfr.Dataset])
def test_the_values_of_partitions_are_features(tmp_path, kind):
    folder = partitioned(tmp_path)
    for source in (folder, folder / "**/part-*", sorted(folder.glob("*/*"))):
        assert plain(list(kind(source))) == PARTITIONED
    assert [row["label"] for row in kind(folder, "auto")] == [-1, 3, 3]
    assert plain(list(kind(folder / "set=train/label=-1"))) == [{"id": [2]}]


def test_batches_and_a_rewrite_have_them_too(tmp_path):
    folder = partitioned(tmp_path)
    assert next(fasttfr.Reader(folder, "auto").batches(3))["label"].tolist() == [-1, 3, 3]
    assert list(fasttfr.info(folder).features) == ["city", "id", "label"]
    fasttfr.rewrite(folder, tmp_path / "new")
    assert plain(list(fasttfr.Reader(tmp_path / "new"))) == PARTITIONED


def test_a_record_s_own_feature_beats_its_partition_s(tmp_path):
    lay_out(tmp_path, ["id=x/a.tfr", "id=y/a.tfr"])
    assert read(tmp_path) == next(fasttfr.Reader(tmp_path, "auto").batches(2))["id"].tolist()
    assert read(tmp_path) == [0, 1]


def test_other_records_cannot_take_a_partition_s_value(tmp_path):
    folder = lay_out(tmp_path / "in", {"k=1/a.tfr": framed(b"\xff")})
    assert list(fasttfr.Reader(folder).records()) == [b"\xff"]
    assert fasttfr.info(folder).other_records == 1
    with pytest.raises(DatasetError, match="rewrite each partition by itself"):
        fasttfr.rewrite(folder, tmp_path / "new")
    assert fasttfr.rewrite(folder / "k=1", tmp_path / "new").records == 1


def test_all_below_a_success_marker_is_one_output(tmp_path):
    lay_out(tmp_path, ["24/01/01/a/part-r-00001", "24/02/01/a/part-r-00000", "25/part-r-00000"])
    with pytest.raises(DatasetError, match="holds record files too"):
        read(tmp_path)
    (tmp_path / "_SUCCESS").touch()
    assert read(tmp_path) == [0, 1, 2]


@pytest.mark.parametrize("pattern", ["", "*", "**"])
@pytest.mark.parametrize("work", ["_temporary/0/task_1", "beam-temp-out-12ab"])
def test_the_files_of_an_unfinished_job_are_not_read(tmp_path, work, pattern):
    lay_out(tmp_path, ["part-00000", f"{work}/part-00000"])
    if work.startswith("_temporary"):
        with pytest.raises(DatasetError, match="unfinished job"):
            read(tmp_path / pattern)
        (tmp_path / "_SUCCESS").touch()
    with pytest.warns(UserWarning, match="temporary copy, so it is left out"):
        assert read(tmp_path / pattern) == [0]
    assert read(tmp_path / work / "*") == [1]


def test_a_subfolder_with_records_is_not_left_out_unasked(tmp_path):
    lay_out(tmp_path, {"train.tfrecord": 0, "more/b.tfrecord": 1, "logs/run.log": b"done"})
    with pytest.raises(DatasetError, match=r"more holds record files too.* by a glob"):
        read(tmp_path)
    assert read(tmp_path / "*") == read(tmp_path, "train") == [0]
    assert read([tmp_path / "*", tmp_path / "more"]) == [0, 1]


def test_a_subfolder_of_a_split_matters_only_to_that_split(tmp_path):
    lay_out(tmp_path, ["val/a.tfr", "train/a.tfr", "train/more/b.tfr"])
    with pytest.raises(DatasetError, match="more holds record files too"):
        read(tmp_path, "train")
    assert read(tmp_path, "val") == [0]


def test_a_dataset_of_ours_in_a_subfolder_stands_by_itself(tmp_path):
    for _ in range(2):
        assert fasttfr.rewrite(lay_out(tmp_path, ["a.tfr"]), tmp_path / "new").records == 1


def test_a_link_back_is_not_followed(tmp_path):
    lay_out(tmp_path, ["day=1/a.tfr"])
    (tmp_path / "day=1/day=2").symlink_to(tmp_path)
    assert read(tmp_path) == [0]


@pytest.mark.posix
def test_the_name_of_a_split_stays_text(tmp_path):
    lay_out(tmp_path, ["\x1b]0;a\x07/a.tfr", "b/a.tfr"])
    assert "  \\x1b]0;a\\x07: 1 record" in str(fasttfr.info(tmp_path))


@pytest.mark.parametrize(
    "names",
    [
        "train_0_0.tfr train_0_1.tfr train_1_0.tfr",
        "train_20240105.tfr train_20240207.tfr",
        "scan_17.tfr scan_52.tfr",
        "kind=plane/p.tfr kind=train/p.tfr",
    ],
)
def test_one_set_is_read_without_a_word(tmp_path, names):
    assert read(lay_out(tmp_path, names.split())) == list(range(len(names.split())))


def test_a_split_word_inside_unlike_words_makes_no_split(tmp_path):
    assert fasttfr.info(lay_out(tmp_path, ["devil.tfr", "valley.tfr"])).splits == {}


@pytest.mark.parametrize(
    ("names", "other"),
    [
        ("train.tfr train/x.tfr", "train/"),
        ("train_x.tfr val_not_in_train.tfr", "val_not_in_train"),
    ],
)
def test_a_similar_name_is_another_split(tmp_path, names, other):
    assert read(lay_out(tmp_path, names.split()), "train") == [0]
    assert read(tmp_path, ["train", other]) == [0, 1]


@pytest.mark.parametrize(
    "names",
    [
        "train/eye-test.tfr val/eye-test.tfr",
        "train/a/x.tfr val/a/x.tfr",
        "a/train/x.tfr b/val/x.tfr",
        "split=train/d=1/x.tfr split=val/d=2/x.tfr",
    ],
)
def test_a_glob_takes_splits_from_folders_at_any_level(tmp_path, names):
    pattern = lay_out(tmp_path, names.split()) / "**/*.tfr"
    assert by_split(pattern) == {"train": [0], "val": [1]}
    for source in (pattern, [pattern]):
        with pytest.raises(DatasetError, match="several splits"):
            read(source)


def test_a_file_outside_the_folder_of_its_split_is_another_set(tmp_path):
    pattern = lay_out(tmp_path, ["train/a.tfr", "more/train.tfr"]) / "*/*"
    assert by_split(pattern) == {"train": [0], "more/train": [1]}


@pytest.mark.parametrize("pattern", ["x-*", "x@*"])
def test_a_glob_over_two_shardings_is_refused(tmp_path, pattern):
    lay_out(tmp_path, ["x-0-of-1", "x-0-of-2", "x-1-of-2"])
    with pytest.raises(DatasetError, match="copies of one set"):
        read(tmp_path / pattern)
    assert read([tmp_path / "x@2", tmp_path / "x@1"]) == [1, 2, 0]


def test_a_split_chooses_among_the_files_and_globs_beside_a_folder(tmp_path):
    lay_out(tmp_path, ["a/train.tfr", "a/val.tfr", "b/train.tfr", "b/val.tfr", "c/more.tfr"])
    for others in (["b/*"], ["b/train.tfr", "b/val.tfr"], ["b/t*", "b/v*"]):
        source = [tmp_path / name for name in ("c/more.tfr", "a", *others)]
        assert (read(source, "train"), read(source, "val")) == ([4, 0, 2], [4, 1, 3])


@pytest.mark.parametrize("name", ["more/b.rec", "more/b", "more/1/2/b.tfr"])
def test_records_are_noticed_below_a_subfolder_that_is_left_out(tmp_path, name):
    lay_out(tmp_path, ["a.tfr", name, "logs/run/events.out.tfevents.1"])
    assert problem_files(tmp_path) == [name.split("/")[-2]]


def test_the_subfolders_of_our_own_folder_are_no_part_of_it(tmp_path):
    write_ids(write_ids(tmp_path, 1) / "val", 1)
    lay_out(tmp_path, {"test/a.tfr": 1, "train/cat/1.jpg": b"\0"})
    assert (read(tmp_path), problem_files(tmp_path)) == ([0], [])
