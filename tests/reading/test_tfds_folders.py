"""Folders of TensorFlow Datasets: built by it, and written here as its versions describe them."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from folder_support import by_split, content, lay_out, problem_files, read
from pictures import draw, encoded, jpeg
from reading_support import as_json
from record_support import plain, write_rows

import fasttfr
from fasttfr import DatasetError

pytestmark = pytest.mark.filterwarnings("error::UserWarning:fasttfr")

SIZES = {"train": 9, "test": 4, "train_extra": 2}
BREEDS = ["pug", "akita", "bichon frisé"]


def pixels(number):
    return np.arange(number, number + 72, dtype=np.uint8).reshape(4, 6, 3)


def example(number):
    return {
        "id": number,
        "image": pixels(number),
        "mask": pixels(number)[..., :1],
        "pet": {"breed": number % 3},
        "size": number % 2,
        "matrix": np.full((2, 3), number, np.float32),
        "exact": np.array([0.1, number]),
        "packed": np.zeros((2, 2), np.int32),
        "free": np.zeros((1, 2), np.int32),
        "points": np.ones((number % 3, 2), np.float32),
        "objects": [{"name": "a", "seen": True}] * (number % 2),
        "rows": [[1, 2], [number]],
        "words": {"de": "Hund", "en": "dog"},
    }


@pytest.fixture(scope="module")
def built(tf, tmp_path_factory):
    """The folder of one version."""
    tfds = pytest.importorskip("tensorflow_datasets")
    kinds = tfds.features
    features = {
        "id": np.int64,
        "image": kinds.Image(shape=(4, 6, 3)),
        "mask": kinds.Image(shape=(None, None, 1)),
        "pet": {"breed": kinds.ClassLabel(names=BREEDS)},
        "size": kinds.ClassLabel(names=["small", "large"]),
        "matrix": kinds.Tensor(shape=(2, 3), dtype=np.float32),
        "exact": kinds.Tensor(shape=(2,), dtype=np.float64, encoding="bytes"),
        "packed": kinds.Tensor(shape=(2, 2), dtype=np.int32, encoding="zlib"),
        "free": kinds.Tensor(shape=(None, None), dtype=np.int32, encoding="bytes"),
        "points": kinds.Tensor(shape=(None, 2), dtype=np.float32),
        "objects": kinds.Sequence({"name": kinds.Text(), "seen": np.bool_}),
        "rows": kinds.Sequence(kinds.Sequence(np.int32)),
        "words": kinds.Translation(["de", "en"]),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tensorflow_datasets.core.utils.gcs_utils._is_gcs_disabled", True)

        class DogTestPets(tfds.core.GeneratorBasedBuilder):
            VERSION = tfds.core.Version("1.2.0")
            code_path = tmp_path_factory.mktemp("code") / "builder.py"

            def _info(self):
                return tfds.core.DatasetInfo(
                    builder=self,
                    features=kinds.FeaturesDict(features),
                    supervised_keys=("image", "pet/breed"),
                )

            def _split_generators(self, manager):
                return {name: self._generate_examples(size) for name, size in SIZES.items()}

            def _generate_examples(self, size):
                return ((n, example(n)) for n in range(10 * size, 11 * size))

        builder = DogTestPets(data_dir=tmp_path_factory.mktemp("tfds"))
        config = tfds.download.DownloadConfig(num_shards=2, try_download_gcs=False)
        builder.download_and_prepare(download_config=config)
    return Path(builder.data_dir)


@pytest.mark.parametrize("path", ["", "..", "../..", "*", "*.tfrecord-*", "../*"])
def test_splits_and_class_names(built, path):
    found = fasttfr.info(built / path)
    assert (found.splits, found.classes) == (SIZES, BREEDS)
    assert sorted(read(built / path, "test")) == [40, 41, 42, 43]
    assert fasttfr.verify(built / path).ok


def test_pictures_with_their_labels(built):
    order = read(built, "train")
    ((images, labels),) = fasttfr.read_images(built, split="train", batch_size=9)
    assert np.array_equal(images, [pixels(number) for number in order])
    assert labels.tolist() == [number % 3 for number in order]
    assert as_json("info", built, "--split", "train")["class_counts"] == dict.fromkeys(BREEDS, 3)


def test_the_schema_has_every_key_in_its_shape(built):
    rows = {row["id"]: row for row in fasttfr.Reader(built, "auto", split="test")}
    assert rows[41].keys() == next(iter(fasttfr.Reader(built, split="test"))).keys()
    expected = {
        "pet/breed": 2,
        "matrix": [[41] * 3] * 2,
        "exact": [0.1, 41],
        "free/shape": [1, 2],
        "points": [[1, 1]] * 2,
        "objects/name": [b"a"],
        "objects/seen": [1],
        "rows/ragged_flat_values": [1, 2, 41],
        "rows/ragged_row_lengths_0": [2, 1],
        "words/de": b"Hund",
    }
    assert {key: plain(rows[41][key]) for key in expected} == expected
    row = next(iter(fasttfr.tensorflow.dataset(built, split="test")))
    assert (row["matrix"].shape, row["exact"].numpy()[0]) == ((2, 3), 0.1)


@pytest.mark.parametrize("path", ["", "*-train.*"])
@pytest.mark.parametrize("spoil", [os.remove, lambda file: os.truncate(file, 0)])
def test_verify_notices_a_removed_or_emptied_shard(built, tmp_path, spoil, path):
    copy = shutil.copytree(built, tmp_path / "copy")
    name = "dog_test_pets-train.tfrecord-00001-of-00002"
    spoil(copy / name)
    assert problem_files(copy / path) == [name]
    assert fasttfr.verify(copy, split="test").ok


def describe(folder, splits, features=None, **more):
    info = {"name": "d", "splits": [{"name": name, **split} for name, split in splits.items()]}
    files = {"dataset_info.json": json.dumps(info | more).encode()}
    if features is not None:
        files["features.json"] = json.dumps(features).encode()
    return lay_out(folder, files)


def shard(split, index=0, total=1):
    return f"d-{split}.tfrecord-{index:05d}-of-{total:05d}"


ONE = {"shardLengths": ["1"]}


def test_a_shard_cut_between_records_fails_every_reader(tmp_path):
    lay_out(describe(tmp_path, {"a": {"shardLengths": [3]}}), {shard("a"): content(0, 1)})
    readers = [read, fasttfr.count, fasttfr.Dataset, lambda source: list(fasttfr.Stream(source))]
    for source in (tmp_path, tmp_path / shard("a"), tmp_path / "d-a.tfrecord@1"):
        for reader in readers:
            with pytest.raises(DatasetError, match=r"2 records and dataset_info\.json says 3"):
                reader(source)


def test_templates_early_versions_and_empty_splits(tmp_path):
    template = {"filepathTemplate": "{SPLIT}/{SHARD_INDEX}.{FILEFORMAT}"}
    describe(tmp_path, {"a": ONE | template, "b": {"numShards": "1"}, "c": {}})
    assert by_split(lay_out(tmp_path, ["a/00000.tfrecord", shard("b")])) == {"a": [0], "b": [1]}


def test_a_split_without_files_is_not_read_as_empty(tmp_path):
    lay_out(describe(tmp_path, {"a": ONE, "b": ONE}), [shard("a")])
    assert (read(tmp_path, "a"), problem_files(tmp_path)) == ([0], [shard("b")])
    with pytest.raises(DatasetError, match="is missing"):
        read(tmp_path, "b")


def test_two_versions_are_not_merged(tmp_path):
    for number, version in enumerate(["1.0.0", "2.0.0"]):
        lay_out(describe(tmp_path / version, {"train": ONE}), {shard("train"): number})
    assert by_split(tmp_path) == {"1.0.0/train": [0], "2.0.0/train": [1]}
    with pytest.raises(DatasetError, match=r"no split 'train'; it has '1\.0\.0/train'"):
        read(tmp_path, "train")


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({shard("a"): 0, shard("b"): 1}, "is not in dataset_info.json"),
        ({"renamed.tfrecord": 0}, "lists none of the record files"),
        ({shard("a"): 0, "dataset_info.json": b'{"splits": ['}, "dataset_info.json is damaged"),
        ({shard("a"): 0, "features.json": b"[1]"}, "features.json is damaged"),
    ],
)
def test_metadata_that_does_not_fit_is_refused(tmp_path, files, said):
    lay_out(describe(tmp_path, {"a": ONE}), files)
    with pytest.raises(DatasetError, match=said):
        read(tmp_path)
    assert read([tmp_path / next(iter(files))]) == [0]
    assert not fasttfr.verify(tmp_path).ok


def test_another_tool_s_dataset_info_is_a_side_file(tmp_path):
    lay_out(tmp_path, {"a.tfr": 0, "dataset_info.json": b'{"splits": {"train": {}}}'})
    assert (read(tmp_path), problem_files(tmp_path)) == ([0], [])


def test_another_file_format_is_named(tmp_path):
    describe(tmp_path, {"a": ONE}, fileFormat="array_record")
    with pytest.raises(DatasetError, match="holds array_record files"):
        read(lay_out(tmp_path, {"d-a.array_record-00000-of-00001": b"\x83\xaf"}))


@pytest.mark.parametrize(
    ("name", "data"),
    [("d-a.array_record-00000-of-00001", bytes(64)), ("d.tfrecord", b"\x83\xafp\xd1\r\x88J?" * 8)],
)
def test_an_array_record_file_is_not_called_damaged(tmp_path, name, data):
    (problem,) = fasttfr.verify(lay_out(tmp_path, {name: data})).problems
    assert "format of ArrayRecord" in problem.reason and problem.offset is None
    assert read(lay_out(tmp_path, {name: 0})) == [0]


def legacy(kind, **content):
    return {"type": f"tensorflow_datasets.core.features.x.{kind}", "content": content}


@pytest.mark.parametrize("encoding", ["none", "bytes"])
def test_pixels_in_a_tensor_and_the_earlier_format(tmp_path, encoding):
    picture = legacy("Tensor", shape=[4, 6, 3], dtype="uint8", encoding=encoding)
    features = legacy("FeaturesDict", x=picture, y=legacy("ClassLabel", num_classes=2))
    lay_out(describe(tmp_path, {"a": ONE}, features), {"y.labels.txt": b"no\nyes\n"})
    stored = pixels(1).tobytes() if encoding == "bytes" else pixels(1).ravel().tolist()
    write_rows(tmp_path / shard("a"), [{"x": stored, "y": 1}])
    ((images, labels),) = fasttfr.read_images(tmp_path, batch_size=1)
    assert np.array_equal(images, [pixels(1)]) and labels.tolist() == [1]
    assert as_json("info", tmp_path)["class_counts"] == {"yes": 1}


def test_a_custom_feature_costs_only_a_pass_for_the_schema(tmp_path):
    features = legacy("FeaturesDict", image=legacy("MyScan"), label=legacy("ClassLabel"))
    lay_out(describe(tmp_path, {"a": ONE}, features), {"label.labels.txt": b"no\nyes\n"})
    write_rows(tmp_path / shard("a"), [{"image": jpeg(), "label": 1}])
    assert next(fasttfr.read_images(tmp_path, batch_size=1))[1].tolist() == [1]
    assert fasttfr.info(tmp_path).classes == ["no", "yes"]
    assert list(fasttfr.Reader(tmp_path, "auto")) == [{"image": jpeg(), "label": 1}]


def test_a_glob_lacks_the_declared_files_that_it_would_match(tmp_path):
    lay_out(describe(tmp_path, {"a": ONE, "b": ONE}), [shard("a")])
    for source in (tmp_path / "*", tmp_path / "*.tfrecord-*"):
        assert (problem_files(source), read(source, "a")) == ([shard("b")], [0])
        with pytest.raises(DatasetError, match="is missing"):
            fasttfr.count(source)
    assert read(tmp_path / "d-a*") == read(sorted(tmp_path.iterdir())) == [0]


def test_too_few_class_names_are_refused(tmp_path):
    features = legacy("FeaturesDict", id=legacy("ClassLabel", num_classes=2))
    lay_out(describe(tmp_path, {"a": ONE}, features), {shard("a"): 0, "id.labels.txt": b"yes\n"})
    with pytest.raises(DatasetError, match=r"names 1 of the 2 classes .* remove it"):
        fasttfr.info(tmp_path)
    assert problem_files(tmp_path) == ["id.labels.txt"]
    (tmp_path / "id.labels.txt").unlink()
    assert (read(tmp_path), fasttfr.info(tmp_path).classes) == ([0], None)


def test_a_float_picture_is_named_and_not_read_as_colours(tmp_path):
    describe(tmp_path, {"a": ONE}, legacy("FeaturesDict", image=legacy("Image", dtype="float32")))
    write_rows(tmp_path / shard("a"), [{"image": encoded(draw(0).convert("RGBA"), "PNG")}])
    with pytest.raises(DatasetError, match="'image' holds float32 values"):
        next(fasttfr.read_images(tmp_path))


def test_each_frame_of_a_sequence_has_its_own_label(tmp_path):
    step = legacy("FeaturesDict", image=legacy("Image"), label=legacy("ClassLabel"))
    describe(tmp_path, {"a": ONE}, legacy("FeaturesDict", s=legacy("Sequence", feature=step)))
    write_rows(tmp_path / shard("a"), [{"s/image": [jpeg()] * 3, "s/label": [5, 0, 2]}])
    assert [label for _, label in fasttfr.read_images(tmp_path)] == [5, 0, 2]
