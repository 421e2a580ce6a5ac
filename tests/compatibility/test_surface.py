"""A program that calls a pinned name, argument or flag keeps working, and nothing is unpinned."""

import importlib

import pytest
from compatibility_support import flags, surface_of, surface_problems


@pytest.mark.parametrize(
    "module", ["fasttfr", "fasttfr.compat", "fasttfr.keras", "fasttfr.tensorflow"]
)
def test_names_and_arguments(module):
    if module in ("fasttfr.keras", "fasttfr.tensorflow"):
        pytest.importorskip("tensorflow")
    assert surface_problems(module, surface_of(importlib.import_module(module))) == []


def test_flags():
    assert surface_problems("fasttfr ", flags()) == []
