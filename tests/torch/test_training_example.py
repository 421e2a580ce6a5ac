"""The training loop in examples/."""

import re

import pytest
from reading_support import run_example

torch = pytest.importorskip("torch")


def test_the_network_learns_the_sample_shapes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    threads = torch.get_num_threads()
    output = "\n".join(run_example("train_torch", monkeypatch))
    torch.set_num_threads(threads)
    epochs = re.findall(r"loss ([\d.]+), training accuracy (\d+)%", output)
    assert len(epochs) == 25
    assert float(epochs[-1][0]) < float(epochs[0][0]) / 2
    assert int(epochs[-1][1]) >= 80
