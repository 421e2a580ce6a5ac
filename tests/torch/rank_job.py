"""One rank of a training job: prints the ids that each source gives in each of two epochs.

Arguments: the start method, the rendezvous file and the sources.
"""

import json
import os
import sys

import torch
from torch.utils.data import ChainDataset, DataLoader

import fasttfr.torch


class Tag:
    def __init__(self, case):
        self.case = case

    def __call__(self, row):
        return self.case, row["id"]


def main(method, rendezvous, *sources):
    rank = int(os.environ.pop("RANK"))  # so that only the process group can tell it
    torch.distributed.init_process_group("gloo", f"file://{rendezvous}", rank=rank, world_size=2)
    # Workers are slow to spawn, so one set of them serves all the streams in turn.
    streams = [
        fasttfr.torch.Stream(source, "auto", shuffle=True, even=None, transform=Tag(case))
        for case, source in enumerate(sources)
    ]
    loader = DataLoader(
        ChainDataset(streams),
        batch_size=None,
        num_workers=3,
        multiprocessing_context=method,
        persistent_workers=True,
    )
    epochs = []
    for _ in range(2):
        rows = list(loader)
        epochs.append([[n for tag, n in rows if tag == case] for case in range(len(streams))])
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
    print(json.dumps(epochs))


if __name__ == "__main__":
    main(*sys.argv[1:])
