import pytest
from compatibility_support import surface_of, surface_problems


def test_the_pinned_names_and_arguments_hold():
    module = pytest.importorskip("fasttfr.torch")
    assert surface_problems("fasttfr.torch", surface_of(module)) == []
