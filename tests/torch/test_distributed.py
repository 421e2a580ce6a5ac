"""Two ranks in a real process group."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from loader_support import numbered
from record_support import write_ids

import fasttfr

pytest.importorskip("torch")

LAYOUTS = [(101, None), (15, None), (101, "gzip"), (15, "gzip")]


def two_ranks(job, *arguments):
    """What each prints last."""
    variables = {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": str(Path(fasttfr.__file__).parents[1])}
    variables |= {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1"}
    ranks = [
        subprocess.Popen(
            [sys.executable, Path(__file__).with_name(job), *arguments],
            env=os.environ | variables | {"RANK": rank, "LOCAL_RANK": rank},
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    try:
        outputs = [rank.communicate(timeout=300)[0] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    assert [rank.returncode for rank in ranks] == [0, 0]
    return [json.loads(output.splitlines()[-1]) for output in outputs]


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    """What each rank saw of 33 records in batches of 4."""
    pytest.importorskip("lightning")
    folder = tmp_path_factory.mktemp("training")
    return two_ranks("training_job.py", folder, numbered(folder / "numbered", 33))


def flat(batches):
    return [number for batch in batches for number in batch]


def test_distributed_data_parallel_trains_on_a_count_that_does_not_divide(training):
    first, second = (rank["parallel"] for rank in training)
    assert first["weight"] == second["weight"] != 1
    for ours, theirs in zip(first["epochs"], second["epochs"], strict=True):
        assert (len(ours), len(theirs)) == (5, 5)
        assert sorted(flat(ours + theirs)) == [-1, *range(33)]
    assert first["epochs"][0] != first["epochs"][1]


def test_an_evaluation_sees_each_record_once(training):
    assert sorted(flat(rank["evaluation"] for rank in training)) == list(range(33))


@pytest.mark.parametrize("checkpoint", ["step 7", "step 10", "epoch 0"])
def test_lightning_goes_on_with_exactly_the_batches_that_were_to_come(training, checkpoint):
    done = {"step 7": 7, "step 10": 10, "epoch 0": 5}[checkpoint]
    for rank in training:
        whole = rank["lightning"]["whole"]
        assert [indexes for indexes, _ in whole[:10]] == flat(rank["parallel"]["epochs"])
        assert len(whole) == 15 and rank["lightning"][checkpoint] == whole[done:]


def test_each_record_comes_once_an_epoch_under_accelerate(tmp_path):
    pytest.importorskip("accelerate")
    source = numbered(tmp_path / "numbered", 48)
    first, second = two_ranks("accelerate_job.py", tmp_path / "rendezvous", source)
    assert len(first) == 8
    for way, epochs in first.items():
        for ours, theirs in zip(epochs, second[way], strict=True):
            assert (len(ours), sorted(ours + theirs)) == (24, list(range(48))), way
        assert epochs[0] != epochs[1], way


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_each_record_comes_once_an_epoch(tmp_path, method):
    sources = [
        write_ids(tmp_path / str(case), 101, per_shard, compression=compression)
        for case, (per_shard, compression) in enumerate(LAYOUTS)
    ]
    first, second = two_ranks("rank_job.py", method, tmp_path / "rendezvous", *sources)
    for case in range(len(LAYOUTS)):
        for epoch in range(2):
            assert len(first[epoch][case]) == 50
            assert sorted(first[epoch][case] + second[epoch][case]) == list(range(101))
        assert first[0][case] != first[1][case]
        assert second[0][case] != second[1][case]
