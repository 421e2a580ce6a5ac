"""Imports point one way, and the heavy ones wait until they are needed."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import fasttfr

PACKAGE = Path(fasttfr.__file__).parent
LAYERS = [
    "_native",
    "_storage",
    "_dataset",
    "_catalog",
    "_records",
    "_tables",
    "_tables.streams",
    "_pixels",
    "_sources",
    "_labels",
    "_annotations",
    "_loader",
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
    files = (PACKAGE / layer.replace(".", "/")).glob("*.py")
    imported = set().union(*map(layers_imported_by, files)) - {layer}
    assert imported
    assert imported <= set(LAYERS[: LAYERS.index(layer)])


def test_shared_modules_import_only_the_native_core():
    imported = set().union(*map(layers_imported_by, PACKAGE.glob("_[a-z]*.py")))
    assert imported == {"_native"}


def test_the_whole_api_loads_without_heavy_packages(tmp_path):
    code = "import sys; from fasttfr import *; print(*sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, check=True, capture_output=True
    )
    loaded = set(run.stdout.decode().split())
    assert "fasttfr._convert.write_images" in loaded
    assert not loaded & HEAVY
