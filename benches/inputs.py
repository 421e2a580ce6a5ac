"""The benchmarks' inputs, made once and kept in build/bench."""

from __future__ import annotations

import functools
import glob
import io
import json
import os
import random
import subprocess
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build" / "bench"
RUNS = BUILD / "runs.jsonl"
PHOTOGRAPHS = Path(os.environ.get("IMAGES") or ROOT.parent / "shared" / "data" / "photos")

Row = dict[str, Any]


def _saved(image: Image.Image, format: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def _jpeg(image: Image.Image, quality: int) -> bytes:
    return _saved(image, "JPEG", quality=quality)


def _texture(seed: int) -> bytes:
    """Stands in for a photograph: detail at several scales, about 100 KB."""
    chance = np.random.default_rng(seed)
    layers = [
        np.asarray(
            Image.fromarray(chance.integers(0, 256, (side, side, 3), np.uint8)).resize((500, 375))
        )
        for side in (6, 40, 400)
    ]
    return _jpeg(Image.fromarray(np.average(layers, 0, [5, 2, 2]).astype(np.uint8)), 94)


@functools.cache
def originals() -> list[bytes]:
    """The photographs in $IMAGES, less the smallest until they average 100 KB; else textures."""
    files = sorted(
        (path.read_bytes() for path in sorted(PHOTOGRAPHS.rglob("*.jpg"))[:1000]), key=len
    )
    while len(files) > 32 and np.mean([len(file) for file in files]) < 100_000:
        del files[0]
    random.Random(0).shuffle(files)
    return files or [_texture(seed) for seed in range(64)]


def _opened() -> list[Image.Image]:
    return [Image.open(io.BytesIO(data)).convert("RGB") for data in originals()]


def _folder(
    name: str, count: int, per_class: int, make: Callable[[], list[bytes]], ending: str = "jpg"
) -> str:
    """Returns the glob. Each file is a true copy, with an inode and pages of its own."""
    folder = BUILD / f"{name}-{count}"
    if not (folder / "done").exists():
        files = make()
        for number in range(count):
            path = folder / f"class{number // per_class:04d}" / f"image_{number:07d}.{ending}"
            if number % per_class == 0:
                path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(files[number % len(files)])
        (folder / "done").touch()
        os.sync()
    return str(folder / "*" / f"*.{ending}")


def photographs(count: int) -> str:
    return _folder("photographs", count, 500, originals)


def progressive(count: int) -> str:
    """The photographs, with their own quantisation and sampling."""

    def make() -> list[bytes]:
        images = (Image.open(io.BytesIO(data)) for data in originals())
        return [_saved(each, "JPEG", quality="keep", progressive=True) for each in images]

    return _folder("progressive", count, 500, make)


def pngs(count: int) -> str:
    return _folder("png", count, 500, lambda: [_saved(each, "PNG") for each in _opened()], "png")


def thumbnails(count: int) -> str:
    return _folder(
        "thumbnails", count, 1000, lambda: [_jpeg(each.resize((112, 96)), 75) for each in _opened()]
    )


def distinct_files(kind: str, numbers: Iterable[int]) -> Iterator[bytes]:
    """Photographs or thumbnails that all differ by a comment. Nearly all share their size with
    another, which is the worst case for the search for copies."""
    files = originals()
    if kind == "thumbnails":
        files = [_jpeg(each.resize((112, 96)), 75) for each in _opened()]
    for number in numbers:
        data = files[number % len(files)]
        yield data[:2] + b"\xff\xfe\0\x0c%010d" % number + data[2:]


def distinct(kind: str, count: int) -> str:
    def write(folder: Path) -> None:
        for number, data in enumerate(distinct_files(kind, range(count))):
            (own := folder / f"class{number % 100}").mkdir(parents=True, exist_ok=True)
            (own / f"{number}.jpg").write_bytes(data)

    return _packed(f"distinct-{kind}-{count}", write) + "/*/*.jpg"


def camera_files(count: int) -> str:
    """Mosaics of 4000 x 3000 pixels."""

    def make() -> list[bytes]:
        tiles, files = [image.resize((1000, 750)) for image in _opened()], []
        for seed in range(8):
            mosaic = Image.new("RGB", (4000, 3000))
            for place, tile in enumerate(random.Random(seed).choices(tiles, k=16)):
                mosaic.paste(tile, (place % 4 * 1000, place // 4 * 750))
            files.append(_jpeg(mosaic, 95))
        return files

    return _folder("camera", count, 50, make)


def _packed(name: str, write: Callable[[Path], None]) -> str:
    path = BUILD / name
    if not path.exists():
        BUILD.mkdir(parents=True, exist_ok=True)
        write(path.with_suffix(".part"))
        path.with_suffix(".part").rename(path)
        os.sync()
    return str(path)


def _named_files(pattern: str) -> Iterator[tuple[str, bytes]]:
    for path in sorted(glob.glob(pattern)):
        yield path[len(pattern.partition("*")[0]) :], Path(path).read_bytes()


def _write_tar(files: Iterable[tuple[str, bytes]], path: Path) -> None:
    with open(path, "wb") as tar:
        for name, data in files:
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            tar.write(entry.tobuf(tarfile.GNU_FORMAT) + data + bytes(-len(data) % 512))
        tar.write(bytes(1024))


def _name_of(pattern: str) -> str:
    return Path(pattern.partition("*")[0]).name


def as_tar(pattern: str) -> str:
    return _packed(f"{_name_of(pattern)}.tar", functools.partial(_write_tar, _named_files(pattern)))


def tar_of_icons(count: int) -> str:
    """Of 16 x 16 pixels, so that a million take one gigabyte."""
    icon = _jpeg(_opened()[0].resize((16, 16)), 75)
    files = ((f"class{n // 1000:04d}/image_{n:07d}.jpg", icon) for n in range(count))
    return _packed(f"icons-{count}.tar", functools.partial(_write_tar, files))


def as_zip(pattern: str) -> str:
    def write(path: Path) -> None:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in _named_files(pattern):
                archive.writestr(name, data)

    return _packed(f"{_name_of(pattern)}.zip", write)


def as_parquet(pattern: str, compressed: bool = True) -> str:
    """Pictures with their paths, under pyarrow's default of Snappy and in row groups of 100.

    If not `compressed`, the file is as Hugging Face's `datasets` 5 writes it.
    """
    plain = {"compression": "none", "use_dictionary": False, "use_content_defined_chunking": True}
    layout = {"row_group_size": 100} if compressed else {"row_group_size": 1000, **plain}

    def write(path: Path) -> None:
        import pyarrow
        from pyarrow import parquet

        # Bytes after the end make the copies differ, or Parquet would store each only once.
        rows = [
            {"image": {"bytes": data + name.encode(), "path": name}, "label": number // 500}
            for number, (name, data) in enumerate(_named_files(pattern))
        ]
        parquet.write_table(pyarrow.Table.from_pylist(rows), path, **layout)

    return _packed(f"{_name_of(pattern)}{'' if compressed else '-plain'}.parquet", write)


def _coco(names: list[str], objects_each: float, corners: int, side: int) -> dict[str, Any]:
    """With boxes that fit within a square of this side, and polygons of so many corners."""
    chance = np.random.default_rng(0)
    count = round(len(names) * objects_each)
    boxes = chance.uniform(10, side / 2, (count, 4)).round(2).tolist()
    owners, classes = chance.permutation(count) % len(names), chance.integers(1, 81, count)
    return {
        "images": [{"file_name": name, "id": number} for number, name in enumerate(names)],
        "annotations": [
            {
                "segmentation": [chance.uniform(10, side, 2 * corners).round(2).tolist()][:corners],
                "area": round(box[2] * box[3] / 2, 4),
                "iscrowd": 0,
                "image_id": int(owners[number]),
                "bbox": box,
                "category_id": int(classes[number]),
                "id": number,
            }
            for number, box in enumerate(boxes)
        ],
        "categories": [{"id": id_, "name": f"class {id_}"} for id_ in range(1, 81)],
    }


def coco_file(pattern: str, objects_each: float, corners: int, side: int = 160) -> str:
    def write(path: Path) -> None:
        names = [name[len(pattern.partition("*")[0]) :] for name in sorted(glob.glob(pattern))]
        path.write_text(json.dumps(_coco(names, objects_each, corners, side)))

    return _packed(f"{_name_of(pattern)}-{corners}-{side}.json", write)


def raw_pixels(count: int) -> list[bytes]:
    """Each comes again only after more than a compressor's window."""
    pictures = [image.resize((224, 224)).tobytes() for image in _opened()]
    return [pictures[number % len(pictures)] for number in range(count)]


def small_columns(count: int) -> Row:
    chance = np.random.default_rng(0)
    return {
        "id": np.arange(count),
        "score": chance.random(count, np.float32),
        "name": [f"user{number:07d}".encode() for number in range(count)],
        "tags": chance.integers(0, 1000, (count, 3)),
    }


def small_rows(count: int) -> list[Row]:
    columns = {key: np.asarray(column).tolist() for key, column in small_columns(count).items()}
    return [
        dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)
    ]


def vectors(count: int) -> Row:
    return {
        "id": np.arange(count),
        "vector": np.random.default_rng(0).random((count, 768), np.float32),
    }


def c_library(source: str, *more: Path) -> str:
    """Compiles a C file of benches/ for ctypes, as the package's own C is compiled."""
    BUILD.mkdir(parents=True, exist_ok=True)
    library = BUILD / f"{Path(source).stem}.so"
    sources = [ROOT / "benches" / source, *more]
    command = ["cc", "-O3", "-shared", "-fPIC", "-pthread", f"-I{ROOT / 'csrc'}", *sources]
    subprocess.run([*map(str, command), "-o", library], check=True)
    return str(library)
