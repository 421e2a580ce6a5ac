import inspect
import re

import pytest
from manual_support import (
    PAGES,
    ROOT,
    blocks,
    example_of,
    furnish,
    need_of,
    pages_that_need,
    run_example,
    run_page,
    run_shell,
)

import fasttfr
from fasttfr import compat

pytestmark = pytest.mark.filterwarnings("error::UserWarning:fasttfr")

PUBLIC = {name: getattr(fasttfr, name) for name in fasttfr.__all__}
METHODS = {
    f"{owner}.{name}": member
    for owner, kind in PUBLIC.items()
    if inspect.isclass(kind) and not issubclass(kind, Exception)
    for name, member in inspect.getmembers(kind, callable)
    if not name.startswith("_")
}
COMPAT = {"compat": compat} | {
    f"compat.{name}": member for name, member in vars(compat.io).items() if callable(member)
}
DOCUMENTED = PUBLIC | {name: each for name, each in (METHODS | COMPAT).items() if example_of(each)}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("page", "need"),
    [
        (page, need)
        for need in (None, "tensorflow", "distributed", "pyarrow", "pandas")
        for page in pages_that_need(need)
    ],
)
def test_the_python_of_a_page_runs(page, need):
    if need:
        pytest.importorskip(need)
    assert run_page(page, need) > 0


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "\nfasttfr " in "\n".join(["", *blocks(page, "sh")])]
)
def test_the_commands_of_a_page_run(page):
    if page == "tables.md":
        pytest.importorskip("pyarrow")
    furnish()
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    run = run_shell("\n".join(line for line in lines if line.startswith("fasttfr ")))
    assert (run.returncode, run.stderr) == (0, "")


@pytest.mark.parametrize("name", DOCUMENTED)
def test_everything_public_has_an_example_that_runs(name):
    assert example_of(DOCUMENTED[name])
    if need_of(example_of(DOCUMENTED[name])) == "pyarrow":
        pytest.importorskip("pyarrow")
    run_example(DOCUMENTED[name])


@pytest.mark.parametrize(("name", "tensors"), [("dataset", 2), ("images", 3)])
def test_the_tensorflow_examples_run(tf, capsys, name, tensors):
    run_example(getattr(fasttfr.tensorflow, name))
    assert capsys.readouterr().out.count("tf.Tensor") == tensors


def test_every_public_method_has_a_docstring():
    assert [name for name, method in METHODS.items() if not inspect.getdoc(method)] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_and_make_targets_exist(page):
    text = PAGES[page].read_text()
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = PAGES[page].parent / path if path else PAGES[page]
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
    rules = (ROOT / "Makefile").read_text() + (ROOT / "tests/c/c.mk").read_text()
    named = {
        target
        for found in re.findall(r"(?:^|`)make ([a-z -]+)", text, re.MULTILINE)
        for target in found.split()
    }
    assert named <= set(re.findall(r"^([a-z-]+):", rules, re.MULTILINE))


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", PAGES["README.md"].read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(page.name for page in ROOT.glob("docs/*.md"))
