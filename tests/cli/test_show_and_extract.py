"""fasttfr show and extract"""

import os

import numpy as np
from reading_support import as_json, command, failure, files_in, opened

import fasttfr


def test_show_writes_the_contact_sheet(shards):
    flags = ["--rows", 2, "--columns", 3, "--size", "24x32", "--shuffle", "--seed", 5]
    assert as_json("show", "out", "a.png", *flags) == {"out": "a.png", "width": 120, "height": 100}
    sheet = fasttfr.contact_sheet("out", rows=2, columns=3, size=(24, 32), shuffle=True, seed=5)
    assert np.array_equal(opened("a.png"), sheet)


def test_show_takes_a_glob_that_the_shell_has_expanded(shards):
    before = files_in("out")
    assert command("show", *shards[:2]) == (0, "Wrote sheet.png\n", "")
    assert np.array_equal(opened("sheet.png"), fasttfr.contact_sheet(shards[:2]))
    assert files_in("out") == before


def test_show_writes_only_png(shards):
    assert "OUT must end in .png" in failure(2, "show", "out", "a.jpg")
    assert "--rows must be at least 1" in failure(2, "show", "out", "--rows", 0)
    assert not os.path.exists("sheet.png")


def test_extract(shards):
    assert command("extract", *shards, "x") == (0, "Wrote 12 pictures to x\n", "")
    assert files_in("x") == files_in("photos")
    assert as_json("extract", "out", "y", "--limit", 5) == {"files": 5, "folder": "y"}


def test_extract_does_not_take_a_shard_for_the_folder(shards):
    before = files_in(".")
    assert shards[-1] in failure(1, "extract", *shards)
    assert files_in(".") == before


def test_swapped_arguments_of_show(shards):
    assert "OUT comes last" in failure(2, "show", "mine.png", "out")
