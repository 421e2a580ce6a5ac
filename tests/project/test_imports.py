"""Imports point one way, and the heavy ones wait until they are needed."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest
from image_support import photos

import fasttfr

PACKAGE = Path(fasttfr.__file__).parent
LAYERS = [
    "_native",
    "_storage",
    "_dataset",
    "_catalog",
    "_records",
    "_tables",
    "_pixels",
    "_sources",
    "_labels",
    "_annotations",
    "_loader",
    "_audit",
    "_convert",
    "_compat",
    "_cli",
]
HEAVY = {
    "PIL",
    "click",
    "distributed",
    "fsspec",
    "google.protobuf",
    "isal",
    "pandas",
    "pyarrow",
    "simplejpeg",
    "msgspec",
    "tensorflow",
    "torch",
    "tqdm",
    "yaml",
}


def module_name(file):
    return ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts)


def layers_imported_by(file):
    package, names = module_name(file).rpartition(".")[0], set()
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names |= {f"{module}.{alias.name}." for alias in node.names}
        elif isinstance(node, ast.Import):
            names |= {f"{alias.name}." for alias in node.names}
    return {layer for layer in LAYERS for name in names if name.startswith(f"fasttfr.{layer}.")}


def test_every_subpackage_is_a_layer():
    packages = {module_name(file.parent) for file in PACKAGE.glob("*/**/__init__.py")}
    assert packages == {f"fasttfr.{layer}" for layer in LAYERS}


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_a_layer_imports_only_earlier_ones(layer):
    files = (PACKAGE / layer).glob("*.py")
    imported = set().union(*map(layers_imported_by, files)) - {layer}
    assert imported
    assert imported <= set(LAYERS[: LAYERS.index(layer)])


def test_shared_modules_import_only_the_native_core():
    imported = set().union(*map(layers_imported_by, PACKAGE.glob("_[a-z]*.py")))
    assert imported == {"_native"}


def test_the_whole_api_loads_without_heavy_packages(tmp_path):
    code = "import sys; from fasttfr import *; print(*sys.modules)"
    loaded = set(run_python(tmp_path, code))
    assert "fasttfr._convert.write_images" in loaded
    assert not loaded & HEAVY


def run_python(folder, code):
    run = subprocess.run([sys.executable, "-c", code], cwd=folder, check=True, capture_output=True)
    return run.stdout.decode().split()


def test_a_plain_glob_loads_no_code_for_other_sources(tmp_path):
    photos(tmp_path / "in", "cat/a.jpg", "dog/b.jpg")
    code = "import sys, fasttfr; fasttfr.write_images('in/*/*.jpg', 'out'); print(*sys.modules)"
    loaded = run_python(tmp_path, code)
    assert "fasttfr._labels.labeller" in loaded
    assert not [name for name in loaded if name.startswith("fasttfr._tables")]
    labels = ("label_table", "label_column", "matching", "features", "table_features")
    assert not {f"fasttfr._labels.{name}" for name in labels} & set(loaded)
    assert "fasttfr._annotations.joining" not in loaded
    storage = ("archive", "unpacking", "volumes", "member_files", "remote", "web", "url_files")
    storage += ("deflater", "inflation")
    sources = ("packed", "parquet", "rows", "memory", "sidecars")
    assert not {f"fasttfr._storage.{name}" for name in storage} & set(loaded)
    assert not {f"fasttfr._sources.{name}" for name in sources} & set(loaded)


def test_label_tables_of_text_need_no_pyarrow(tmp_path):
    photos(tmp_path / "in", "a.jpg")
    (tmp_path / "t.csv").write_text("file,kind,n\na.jpg,cat,1.5\n")
    (tmp_path / "t.jsonl").write_text('{"file": "a.jpg", "kind": "dog", "n": {"m": 1}}')
    code = """
import sys, fasttfr
sys.modules["pyarrow"] = sys.modules["pandas"] = None
for name in ("t.csv", "t.jsonl"):
    print(*fasttfr.write_images("in", name[2:], table=name, labels="kind", columns="n").classes)
"""
    assert run_python(tmp_path, code) == ["cat", "dog"]
