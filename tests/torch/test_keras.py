"""Keras on its PyTorch back end."""

from importlib.util import find_spec

import pytest
from loader_support import check_keras


@pytest.mark.skipif(not find_spec("keras") or not find_spec("torch"), reason="needs both packages")
def test_keras_trains_without_importing_tensorflow(tmp_path):
    assert not check_keras("torch", tmp_path)
