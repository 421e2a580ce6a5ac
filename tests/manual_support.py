"""Runs the code in the README, the docs and the docstrings, in a folder like a user's."""

import inspect
import re
import subprocess
import sys
import tarfile
import textwrap
import zipfile
from pathlib import Path

import numpy as np
from object_support import class_indexes, png_of, save_coco, save_pictures
from pictures import collection, jpeg, save_files

import fasttfr

ROOT = Path(__file__).resolve().parents[1]
PAGES = {page.name: page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
NEEDS = {
    "torch": r"\btorch\b",
    "tensorflow": r"^import tensorflow|fasttfr\.tensorflow",
    "distributed": r"\bdask\b",
    "s3": r"s3://",
    "pyarrow": r"(read|write)_table\(",
    "pandas": r"^import pandas",
}


def need_of(code):
    return next((need for need, sign in NEEDS.items() if re.search(sign, code, re.MULTILINE)), None)


def blocks(page, language="python"):
    return re.findall(
        rf"^```{language}\n(.*?)^```", PAGES[page].read_text("utf-8"), re.MULTILINE | re.DOTALL
    )


def pages_that_need(need):
    return [page for page in PAGES if need in map(need_of, blocks(page))]


def furnish():
    """Makes, in the current folder, the files that the examples take for granted."""
    collection("photos", per_class=8)
    save_files("flat", {f"{number}.jpg": jpeg(number) for number in range(3)})
    Path("labels.csv").write_text("file,breed,age\n0.jpg,pug,3\n1.jpg,collie,\n2.jpg,pug,11\n")
    with tarfile.open("photos.tar", "w") as tar:
        tar.add("photos", ".")
    with zipfile.ZipFile("kaggle.zip", "w") as archive:
        archive.write("labels.csv", "train.csv")
        for path in Path("flat").iterdir():
            archive.write(path, f"train/{path.name}")
    save_files("samples", {"0.jpg": jpeg(), "0.cls": b"3", "0.txt": b"a pug"})
    with tarfile.open("samples.tar", "w") as tar:
        tar.add("samples", ".")
    save_pictures("scenes")
    save_coco(path="instances.json")
    save_files("class-masks", {"a.png": png_of(class_indexes())})
    fasttfr.write_images("photos", "out", shards=2)
    with fasttfr.Writer("members.tfrecord") as writer:
        writer.write({"name": "a", "age": 36, "likes": ["b", "c"]})
    with fasttfr.Writer("clips.tfrecord") as writer:
        writer.write_sequence({"title": "intro"}, {"frames": [[0.1, 0.2]]})


def run_page(page, need):
    """Runs the blocks with this need, after the plain ones before them. Returns their number."""
    furnish()
    chosen = [code for code in blocks(page) if need_of(code) in (None, need)]
    namespace = {}
    for code in chosen:
        exec(compile(code, page, "exec"), namespace)
    return sum(need_of(code) == need for code in chosen)


def example_of(thing):
    found = re.search(
        r"^Example::\n\n((?:    .*\n?|\n)+)", inspect.getdoc(thing) or "", re.MULTILINE
    )
    return found and textwrap.dedent(found[1])


def run_example(thing):
    furnish()
    exec(example_of(thing), {"fasttfr": fasttfr, "np": np})


def run_shell(script):
    alias = f'fasttfr() {{ "{sys.executable}" -m fasttfr "$@"; }}\n'
    return subprocess.run(["bash", "-ec", alias + script], capture_output=True, text=True)
