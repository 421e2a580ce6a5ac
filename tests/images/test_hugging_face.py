"""What the `datasets` package holds, and the Parquet that it writes, give the same records."""

import pytest
from image_support import ENCODED, LABEL, TEXT, column, pixels_of, rows
from pictures import draw, jpeg, save_files, shard_bytes

import fasttfr

datasets = pytest.importorskip("datasets")

NAMES = ["zebra", "ant", "moth"]
COUNT = 70


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def dataset(images=None, **columns):
    """Each further column is a pair of its feature and its cells."""
    images = images or [{"bytes": jpeg(n), "path": f"{n}.jpg"} for n in range(COUNT)]
    labels = [n % 3 for n in range(len(images))]
    columns = columns or {"label": (datasets.ClassLabel(names=NAMES), labels)}
    columns["image"] = (datasets.Image(), images)
    features = datasets.Features({name: feature for name, (feature, _) in columns.items()})
    return datasets.Dataset.from_dict({n: cells for n, (_, cells) in columns.items()}, features)


VIEWS = {
    "plain": lambda rows: rows,
    "shuffled": lambda rows: rows.shuffle(seed=0),
    "filtered": lambda rows: rows.filter(lambda label: label != 1, input_columns="label"),
    "selected": lambda rows: rows.select([9, 4, 65, 2]),
    "formatted": lambda rows: rows.with_format("numpy"),
    "joined": lambda rows: datasets.concatenate_datasets([rows.skip(40), rows.take(3)]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("view", VIEWS)
def test_a_dataset_gives_what_its_parquet_gives(view):
    source = VIEWS[view](dataset())
    source.to_parquet("rows.parquet", batch_size=16)
    report = fasttfr.write_images(source, "direct", shards=2)
    fasttfr.write_images("rows.parquet", "saved", shards=2)
    assert shard_bytes("direct") == shard_bytes("saved")
    assert (report.classes, report.records) == (NAMES, len(source))
    for name, data in column(report, ENCODED).items():
        number = int(name.removesuffix(".jpg"))
        assert (data, column(report, LABEL)[name]) == (jpeg(number), number % 3)


def test_a_streamed_dataset():
    source = dataset()
    fasttfr.write_images(source, "whole", shards=2)
    fasttfr.write_images(source.to_iterable_dataset(num_shards=3), "streamed", shards=2)
    assert shard_bytes("streamed") == shard_bytes("whole")


def test_pictures_that_a_dataset_holds_as_paths_are_read(tmp_path):
    folder = save_files(tmp_path / "in", {f"{n}.jpg": jpeg(n) for n in range(3)})
    source = dataset([str(folder / f"{n}.jpg") for n in range(3)])
    report = fasttfr.write_images(source, "out")
    assert column(report, ENCODED) == {f"{n}.jpg": jpeg(n) for n in range(3)}


def test_a_transform_of_the_users_is_applied():
    def shrunk(batch):
        return batch | {"image": [image.resize((5, 4)) for image in batch["image"]]}

    report = fasttfr.write_images(dataset().take(3).with_transform(shrunk), "out", labels="label")
    assert [pixels_of(row).shape for row in rows(report)] == [(4, 5, 3)] * 3


def test_a_mapped_stream_is_converted_as_mapped():
    source = dataset().take(3).to_iterable_dataset()
    source = source.map(
        lambda row: {"image": draw(row["label"]).resize((5, 4))}, features=source.features
    )
    report = fasttfr.write_images(source, "out")
    assert [pixels_of(row).shape for row in rows(report)] == [(4, 5, 3)] * 3
    assert report.classes == NAMES


def test_a_dataset_for_each_split_is_passed_split_by_split():
    source = datasets.DatasetDict(train=dataset().skip(3), test=dataset().take(3))
    with pytest.raises(TypeError, match=r"source\['train'\] with split='train'"):
        fasttfr.write_images(source, "out")
    for split in source:
        fasttfr.write_images(source[split], "out", split=split)
    assert [fasttfr.count("out", split=split) for split in source] == [COUNT - 3, 3]


@pytest.mark.parametrize("labels", ["auto", "tags"])
def test_a_list_of_class_labels_keeps_the_declared_names(labels):
    tags = (datasets.Sequence(datasets.ClassLabel(names=NAMES)), [[2], [0, 2], []])
    dataset([{"bytes": jpeg(n), "path": None} for n in range(3)], tags=tags).to_parquet("a.parquet")
    report = fasttfr.write_images("a.parquet", "out", labels=labels, shuffle=False)
    assert report.classes == NAMES
    got = [list(row.get(TEXT, ())) for row in fasttfr.Reader("out")]
    assert got == [[b"moth"], [b"zebra", b"moth"], []]


def test_a_struct_beside_the_pictures_is_stored_field_by_field():
    feature = {"bbox": [[datasets.Value("float32")]], "kind": [datasets.ClassLabel(names=NAMES)]}
    cells = [{"bbox": [[1, 2, 3, 4]] * n, "kind": [2] * n} for n in (1, 2)]
    source = dataset([{"bytes": jpeg(n), "path": None} for n in range(2)], objects=(feature, cells))
    fasttfr.write_images(source, "out", labels=None, columns="all", shuffle=False)
    got = [(list(r["objects/bbox"]), list(r["objects/kind"])) for r in fasttfr.Reader("out")]
    assert got == [([1, 2, 3, 4], [2]), ([1, 2, 3, 4] * 2, [2, 2])]
