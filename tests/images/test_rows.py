"""Pictures in Parquet files, frames and dicts, with the other columns as the table."""

import hashlib
import json
import multiprocessing
import os
import random
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path, PurePosixPath

import numpy as np
import pytest
from image_support import ENCODED, FILENAME, LABEL, TEXT, column, pixels_of, rows
from pictures import draw, jpeg, save_files, shard_bytes

import fasttfr
from fasttfr import DatasetError

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

COUNT = 23
PICTURES = [jpeg(n) for n in range(COUNT)]
COLUMNS = {"photo": PICTURES, "kind": ["cat", "dog"] * 11 + ["cat"], "age": list(range(COUNT))}
NAMES = ["zebra", "ant", "moth"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(table, name="rows.parquet", **options):
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    pq.write_table(pa.table(table), name, **{"row_group_size": 5} | options)
    return name


def hugging_face(pictures, labels, names=NAMES):
    kind = pa.struct({"bytes": pa.binary(), "path": pa.string()})
    features = {"image": {"_type": "Image"}, "label": {"_type": "ClassLabel", "names": names}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    return pa.table({"image": pa.array(pictures, kind), "label": labels}, metadata=metadata)


def module(name):
    return pytest.importorskip(name)


SOURCES = {
    "Parquet": lambda: saved(COLUMNS),
    "Parquet without dictionaries": lambda: saved(
        COLUMNS, use_dictionary=False, compression="zstd"
    ),
    "Arrow": lambda: pa.table(COLUMNS),
    "an Arrow stream": lambda: pa.table(COLUMNS).to_reader(4),
    "a record batch": lambda: pa.record_batch(COLUMNS),
    "pandas": lambda: module("pandas").DataFrame(COLUMNS, index=range(COUNT, 0, -1)),
    "Polars": lambda: module("polars").DataFrame(COLUMNS),
    "DuckDB": lambda: module("duckdb").read_parquet(saved(COLUMNS)),
    "dicts": lambda: (
        dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", SOURCES)
def test_every_kind_of_rows_gives_the_same_records(kind):
    options = {"labels": "kind", "columns": ["age"], "shards": 3, "shuffle": False}
    source = SOURCES[kind]()
    report = fasttfr.write_images(source, "out", **options)
    got = [(r[ENCODED], r[TEXT].decode(), r["age"], int(r[FILENAME])) for r in rows(report)]
    assert got == list(zip(*COLUMNS.values(), range(COUNT), strict=True))
    again = source if isinstance(source, str) else SOURCES[kind]()
    assert fasttfr.write_images(again, "out", **options).resumed == 3
    assert not [name for name in os.listdir("out/_fasttfr") if name.startswith(".")]


@pytest.mark.parametrize("kind", ["Parquet", "Arrow", "pandas", "dicts"])
def test_columns_must_be_named_before_any_work(kind):
    with pytest.raises(ValueError, match="'kind', 'age'; say where labels come from"):
        fasttfr.write_images(SOURCES[kind](), "out")
    with pytest.raises(DatasetError, match=r"no column 'kinds'.*'kind'"):
        fasttfr.write_images(SOURCES[kind](), "out", labels="kinds")
    with pytest.raises(DatasetError, match="no column 'image' of pictures; choose from 'photo'"):
        fasttfr.write_images(SOURCES[kind](), "out", labels=None, image_column="image")
    assert not os.path.exists("out")


def test_a_remote_file_is_downloaded_once():
    fsspec = module("fsspec")
    chance, fetched = random.Random(0), []
    images = [{"path": None, "bytes": jpeg() + chance.randbytes(3000)} for _ in range(600)]
    table = {"before": range(600), "image": images, "kind": ["a", "b"] * 300}
    data = Path(saved(table, row_group_size=20)).read_bytes()

    class Counting(fsspec.AbstractFileSystem):
        def info(self, path, **_):
            return {"name": path, "type": "file", "size": len(data), "ETag": "1"}

        def cat_file(self, path, start=None, end=None, **_):
            fetched.append(len(data[start:end]))
            return data[start:end]

    fsspec.register_implementation("counting", Counting, clobber=True)
    report = fasttfr.write_images("counting://a/b.parquet", "out", labels="kind", columns="before")
    assert column(report, "before") == {str(n): n for n in range(600)}
    assert len(data) <= sum(fetched) <= 1.1 * len(data)


def test_pictures_among_other_fields_and_empty_row_groups():
    kind = pa.struct({"path": pa.string(), "note": pa.int8(), "bytes": pa.large_binary()})
    cells = [{"path": f"{n}.jpg", "note": n, "bytes": jpeg(n)} for n in range(3)]
    table = pa.table({"image": pa.array(cells, kind), "age": range(3)})
    with pq.ParquetWriter("rows.parquet", table.schema) as writer:
        for part in (table[:2], table[:0], table[2:]):
            writer.write_table(part)
    report = fasttfr.write_images("rows.parquet", "out", labels="age")
    assert column(report, ENCODED) == {f"{n}.jpg": jpeg(n) for n in range(3)}
    assert column(report, LABEL) == {f"{n}.jpg": n for n in range(3)}


PLAIN = {"compression": "none", "use_dictionary": False}
LAYOUTS = {
    "plain": PLAIN,
    "a page for each picture": PLAIN | {"data_page_size": 1, "write_batch_size": 1},
    "pages of version 2": PLAIN | {"data_page_version": "2.0", "write_page_checksum": True},
    "a dictionary": {"compression": "none"},
    "a dictionary that fills up": {
        "compression": "none",
        "dictionary_pagesize_limit": 200_000,
        "write_batch_size": 2,
    },
}


def large_rows():
    """Several megabytes, with nulls. All the pictures begin alike."""
    chance = random.Random(0)
    pictures = [PICTURES[0] + chance.randbytes(chance.randrange(200_000)) for _ in range(60)]
    cells = [{"bytes": data, "path": f"{n}.jpg"} for n, data in enumerate(pictures)]
    cells[0] = cells[31] = cells[32] = cells[59] = None
    return hugging_face(cells, [n % 3 for n in range(60)])


@pytest.mark.filterwarnings("ignore:.*rows")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_uncompressed_pictures_need_no_spool(layout):
    Path("a file").touch()  # so nothing can be spooled
    source = saved(large_rows(), row_group_size=40, **LAYOUTS[layout])
    report = fasttfr.write_images(source, "out", shards=3, scratch="a file")
    fasttfr.write_images(saved(large_rows()), "spooled", shards=3)
    assert report.records == 56 and shard_bytes(Path("out")) == shard_bytes(Path("spooled"))


@pytest.mark.parametrize("encoding", [None, "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"])
def test_uncompressed_pictures_that_do_not_lie_in_order(encoding):
    """A dictionary holds a repeated picture once, and the others leave out lengths or prefixes."""
    pictures = [cell["bytes"] for cell in large_rows()["image"].to_pylist() if cell]
    pictures.insert(30, pictures[2])
    options = PLAIN | {"column_encoding": encoding} if encoding else {"compression": "none"}
    source = saved({"photo": pictures}, row_group_size=40, **options)
    report = fasttfr.write_images(source, "out", shuffle=False)
    assert [row[ENCODED] for row in rows(report)] == pictures


@pytest.mark.parametrize("change", ["cut", "overwritten"])
def test_a_file_that_changes_after_its_pictures_were_found(change):
    def spoil(path):
        with open("rows.parquet", "r+b") as file:
            file.truncate(900) if change == "cut" else file.write(b"PAR2")
        os.utime("rows.parquet", (5, 5))
        return "cat"

    with pytest.raises(OSError, match=r"changed while it was being read.*rows\.parquet"):
        fasttfr.write_images(saved({"photo": PICTURES}, **PLAIN), "out", labels=spoil, shards=1)
    assert not list(Path().glob("out/*.tfrecord*"))


def test_a_file_that_changes_while_it_is_spooled(monkeypatch):
    def touching(*arguments, read=pq.ParquetFile.iter_batches, **options):
        os.utime("rows.parquet", (5, 5))
        return read(*arguments, **options)

    monkeypatch.setattr(pq.ParquetFile, "iter_batches", touching)
    with pytest.raises(OSError, match=r"changed while it was being read.*rows\.parquet"):
        fasttfr.write_images(saved({"photo": PICTURES}), "out")


def test_other_processes_read_pictures_in_place_and_in_the_spool():
    saved({"photo": PICTURES[:9]}, "rows/a.parquet", **PLAIN)
    saved({"photo": PICTURES[9:]}, "rows/b.parquet")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        report = fasttfr.write_images("rows", "out", shuffle=False, shards=2, executor=pool)
    assert [row[ENCODED] for row in rows(report)] == PICTURES


def test_workers_do_not_change_the_shards():
    for workers in (1, 4):
        options = {"labels": "kind", "split_column": "kind", "shards": 2, "workers": workers}
        report = fasttfr.write_images(saved(COLUMNS), f"out{workers}", **options)
    assert report.splits == {"cat": 12, "dog": 11}
    assert shard_bytes("out1") == shard_bytes("out4")


def test_one_of_several_columns_of_pictures_is_chosen():
    source = saved({"left": PICTURES[:2], "right": PICTURES[2:4]})
    with pytest.raises(DatasetError, match="choose one, as in image_column='left'"):
        fasttfr.write_images(source, "out", labels=None)
    report = fasttfr.write_images(source, "out", labels=None, image_column="right", columns="left")
    assert column(report, ENCODED) == {"0": PICTURES[2], "1": PICTURES[3]}
    assert column(report, "left") == {"0": PICTURES[0], "1": PICTURES[1]}
    with pytest.raises(DatasetError, match=r"holds pictures .*pass their folder as the source"):
        fasttfr.write_images(saved({"path": ["a.jpg"]}), "paths", labels=None)


@pytest.mark.parametrize("as_source", [saved, lambda table: table], ids=["Parquet", "Arrow"])
def test_hugging_faces_rows_with_and_without_bytes(as_source):
    cells = [{"bytes": jpeg(0), "path": "z.jpg"}, {"bytes": None, "path": "/home/gone.jpg"}, None]
    cells += [{"bytes": jpeg(3), "path": None}, {"bytes": jpeg(4), "path": "u.jpg"}]
    source = as_source(hugging_face(cells, [2, 2, 1, 1, -1]))
    with pytest.warns(UserWarning, match="skipped 2 images"):
        report = fasttfr.write_images(source, "out")
    assert report.classes == NAMES
    assert column(report, TEXT) == {"z.jpg": b"moth", "3": b"ant"}
    places = [each.path.rpartition(", ")[2] for each in report.skipped]
    assert places == ["row 1", "row 4"]
    assert "holds no picture" in report.skipped[0].reason and "no label" in report.skipped[1].reason


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["Parquet", "Arrow", "pandas", "dicts"])
def test_null_pictures_are_counted_and_are_no_bad_files(monkeypatch, kind):
    monkeypatch.setitem(COLUMNS, "photo", [jpeg(n) if n % 2 else None for n in range(COUNT)])
    report = fasttfr.write_images(SOURCES[kind](), "out", labels="age", max_skipped=0)
    assert column(report, LABEL) == {str(n): n for n in range(1, COUNT, 2)}
    assert (report.unannotated, len(report.skipped)) == (12, 0)


def test_given_classes_renumber_hugging_faces_by_name():
    source = saved(hugging_face([{"bytes": jpeg(n)} for n in range(2)], [0, 1]))
    report = fasttfr.write_images(source, "out", labels="label", classes=sorted(NAMES))
    assert column(report, LABEL) == {"0": 2, "1": 0}


def test_several_files_are_one_table():
    for number in range(2):
        saved(hugging_face([{"bytes": jpeg(number)}], [number]), f"data/train-0000{number}.parquet")
    given = []
    report = fasttfr.write_images("data", "out", features=lambda path: given.append(path) or {})
    assert column(report, LABEL) == {"train-00000/0": 0, "train-00001/0": 1}
    assert set(given) == {PurePosixPath("train-00000/0"), PurePosixPath("train-00001/0")}

    saved(hugging_face([{"bytes": jpeg()}], [0], ["ant", "zebra"]), "data/test-00000.parquet")
    with pytest.raises(DatasetError, match="named like the splits 'test', 'train'"):
        fasttfr.write_images("data/*.parquet", "mixed")
    with pytest.raises(DatasetError, match="other columns or class names"):
        fasttfr.write_images("data/*.parquet", "mixed", split="all")


def test_a_cut_or_damaged_file_is_an_error():
    name = saved(COLUMNS, write_page_checksum=True)
    with open(name, "rb") as file:
        data = file.read()
    spoiled = [data[:cut] for cut in random.Random(0).sample(range(len(data)), 20)]
    for each in [*spoiled, data[:900] + b"garbage" + data[907:]]:
        with open(name, "wb") as file:
            file.write(each)
        with pytest.raises(DatasetError, match=r"rows\.parquet is damaged"):
            fasttfr.write_images(name, "out", labels="kind")
        assert not os.path.exists("out")


def test_dicts_may_hold_pillow_images_lack_keys_and_reuse_buffers():
    def made():
        box = np.zeros(2, np.int64)
        yield {"image": None, "box": box}
        for number in range(1, 4):
            box[:] = number
            yield {"image": draw(number), "box": box} | ({"late": "x"} if number == 2 else {})

    report = fasttfr.write_images(made(), "out", labels=None, columns="all", shuffle=False)
    assert report.unannotated == 1
    assert [(r["box"], r["late"]) for r in rows(report)] == [
        ([1, 1], None),
        ([2, 2], b"x"),
        ([3, 3], None),
    ]
    assert np.array_equal(pixels_of(rows(report)[2]), draw(3))


def test_the_real_hugging_face_files(shared):
    folder = shared / "annotations"
    answers = json.loads((folder / "manifest.json").read_text())["sets"]["huggingface"]["answers"]
    (train, expected), (test, unlabelled) = answers.items()
    report = fasttfr.write_images(folder / train, "out", labels="label", shuffle=False)
    got = [
        [r[FILENAME].decode(), r[LABEL], hashlib.sha256(r[ENCODED]).hexdigest()]
        for r in rows(report)
    ]
    assert (got, report.classes) == (expected["path_label_sha256"], expected["names"])

    with pytest.warns(UserWarning, match="writing without labels, because no row"):
        report = fasttfr.write_images(folder / test, "out", split="test", shuffle=False)
    hashes = [hashlib.sha256(row[ENCODED]).hexdigest() for row in rows(report) if LABEL not in row]
    assert hashes == [each[2] for each in unlabelled["path_label_sha256"]]


@pytest.mark.parametrize("source", ["lake", "lake/*/*.parquet"])
def test_the_files_of_a_delta_table_are_refused(source):
    part = saved(COLUMNS, "lake/pets/0.parquet")
    os.mkdir("lake/pets/_delta_log")
    with pytest.raises(DatasetError, match="pets is a Delta or Hudi table"):
        fasttfr.write_images(source, "out", labels="kind")
    assert fasttfr.write_images(pq.read_table(part), "out", labels="kind").records == COUNT


def test_parquet_beside_a_picture_is_refused_only_if_it_can_hold_pictures():
    table = saved({"file": ["a.jpg"], "kind": ["cat"]}, "in/labels.parquet")
    save_files("in", {"a.jpg": jpeg()})
    assert fasttfr.write_images("in", "out", table=table, labels="kind").classes == ["cat"]
    os.remove(table)
    saved(COLUMNS, "in/data/rows.parquet")
    with pytest.raises(DatasetError, match=r"1 loose picture, and 1 file.*\*\.parquet'"):
        fasttfr.write_images("in", "rows", labels=None)
    assert fasttfr.write_images("in/**/*.parquet", "rows", labels="kind").records == COUNT


def test_the_call_may_name_the_index_of_a_frame():
    frame = pytest.importorskip("pandas").DataFrame(COLUMNS).set_index(["kind", "age"])
    fasttfr.write_images(frame, "indexed", labels="kind", columns=["age"])
    fasttfr.write_images(frame.reset_index(), "flat", labels="kind", columns=["age"])
    assert shard_bytes("indexed") == shard_bytes("flat")


def test_a_polars_frame_with_python_objects():
    polars = pytest.importorskip("polars")
    image = pytest.importorskip("PIL.Image")
    pictures = [image.new("L", (2, 2), level) for level in (7, 9)]
    frame = polars.DataFrame({"photo": polars.Series(pictures, dtype=polars.Object), "n": [1, 2]})
    report = fasttfr.write_images(frame, "out", labels=None, columns="all")
    found = {row["n"]: pixels_of(row).max() for row in rows(report)}
    assert found == {1: 7, 2: 9}
