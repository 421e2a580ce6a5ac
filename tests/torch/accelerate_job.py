"""One rank under Accelerate: prints the labels that each way of loading gives in two epochs.

Arguments: the rendezvous file and the source.
"""

import copy
import json
import os
import sys

import pytest
import torch
from accelerate import Accelerator, DataLoaderConfiguration, skip_first_batches
from torch.utils.data import DataLoader

import fasttfr.torch


def label_of(row):
    return row["label"]


def main(rendezvous, source):
    rank = int(os.environ["RANK"])
    torch.distributed.init_process_group("gloo", f"file://{rendezvous}", rank=rank, world_size=2)
    found = {}
    for dispatch, workers in ((None, 0), (None, 2), (False, 0), (False, 2)):
        config = DataLoaderConfiguration(dispatch_batches=dispatch)
        accelerator = Accelerator(cpu=True, dataloader_config=config)
        stream = fasttfr.torch.Stream(source, "auto", shuffle=True, transform=label_of)
        loader = accelerator.prepare(DataLoader(stream, 4, num_workers=workers))
        found[f"Stream, {dispatch=}, {workers=}"] = [torch.cat(list(loader)) for _ in range(2)]
    loader = accelerator.prepare(DataLoader(copy.deepcopy(stream), 4))
    found["copied Stream"] = [torch.cat(list(loader)) for _ in range(2)]
    found["unprepared Stream"] = []
    for epoch in range(2):
        stream.set_epoch(epoch)
        loader = skip_first_batches(DataLoader(stream, 4), 0)
        found["unprepared Stream"].append(torch.cat(list(loader)))
    stream = fasttfr.torch.Stream(source, "auto", rank=rank, world_size=2, transform=label_of)
    with pytest.raises(ValueError, match="leave rank and world_size out"):
        list(accelerator.prepare(DataLoader(stream, 4)))
    images = fasttfr.torch.ImageLoader(source, size=8, batch_size=4, shuffle=True)
    for name, loader in (("loader", images), ("prepared loader", accelerator.prepare(images))):
        found[name] = [torch.cat([labels for _, labels in loader]) for _ in range(2)]
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
    print(json.dumps(found, default=torch.Tensor.tolist))


if __name__ == "__main__":
    main(*sys.argv[1:])
