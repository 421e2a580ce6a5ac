import pytest
from manual_support import pages_that_need, run_example, run_page

import fasttfr.torch


@pytest.mark.parametrize("page", pages_that_need("torch"))
def test_the_torch_code_of_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_page(page, "torch") > 0


def test_the_example_of_the_stream_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_example(fasttfr.torch.Stream)
    assert capsys.readouterr().out.count("tensor(") == 6


def test_the_example_of_the_loader_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_example(fasttfr.torch.ImageLoader)
    assert capsys.readouterr().out == "torch.Size([8, 3, 224, 224]) True\n" * 3
