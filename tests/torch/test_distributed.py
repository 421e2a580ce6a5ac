"""Two ranks in a real process group, each with three persistent DataLoader workers."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from record_support import write_ids

import fasttfr

pytest.importorskip("torch")

LAYOUTS = [(101, None), (15, None), (101, "gzip"), (15, "gzip")]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_each_record_comes_once_an_epoch(tmp_path, method):
    sources = [
        write_ids(tmp_path / str(case), 101, per_shard, compression=compression)
        for case, (per_shard, compression) in enumerate(LAYOUTS)
    ]
    job = [sys.executable, Path(__file__).with_name("rank_job.py"), method]
    variables = {"GLOO_SOCKET_IFNAME": "lo", "PYTHONPATH": str(Path(fasttfr.__file__).parents[1])}
    ranks = [
        subprocess.Popen(
            [*job, rank, tmp_path / "rendezvous", *sources],
            env=os.environ | variables,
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
    first, second = (json.loads(output.splitlines()[-1]) for output in outputs)
    for case in range(len(LAYOUTS)):
        for epoch in range(2):
            assert len(first[epoch][case]) == 50
            assert sorted(first[epoch][case] + second[epoch][case]) == list(range(101))
        assert first[0][case] != first[1][case]
        assert second[0][case] != second[1][case]
