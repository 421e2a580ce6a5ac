"""One rank of a job that trains, evaluates and resumes. It prints what it saw.

Arguments: a folder for the rendezvous and the checkpoints, and the source.
"""

import json
import os
import sys
import warnings
from datetime import timedelta

import lightning
import torch

import fasttfr.torch

QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}


def loader_of(source, **options):
    return fasttfr.torch.ImageLoader(
        source, size=4, batch_size=4, dtype="float32", target="index", workers=1, **options
    )


def for_training(source):
    return loader_of(source, shuffle=True, random_crop=True, flip=True)


def parallel(source):
    layer = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.ones_(layer.weight)
    model, loader = torch.nn.parallel.DistributedDataParallel(layer), for_training(source)
    optimizer, epochs = torch.optim.SGD(model.parameters(), 0.1), [[], []]
    for batches in epochs:
        for images, indexes in loader:
            optimizer.zero_grad()
            model(images.reshape(-1, 1)).mean().backward()
            optimizer.step()
            batches.append(indexes.tolist())
    return {"epochs": epochs, "weight": layer.weight.item()}


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.ones(1)), []

    def training_step(self, batch):
        self.seen.append([batch[1].tolist(), batch[0].sum().item()])
        return self.weight * batch[0].mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def under_lightning(folder, source):
    def fit(callbacks=(), resumed=None):
        model, options = Model(), {"accelerator": "cpu", "devices": 2, "strategy": "ddp"} | QUIET
        trainer = lightning.Trainer(
            max_epochs=3, callbacks=list(callbacks), enable_checkpointing=bool(callbacks), **options
        )
        trainer.fit(model, for_training(source), ckpt_path=resumed and f"{folder}/{resumed}.ckpt")
        return model.seen

    saving = lightning.pytorch.callbacks.ModelCheckpoint
    every = {"save_top_k": -1, "auto_insert_metric_name": False}
    callbacks = [
        saving(folder, "step {step}", every_n_train_steps=1, **every),
        saving(folder, "epoch {epoch}", **every),
    ]
    seen = {"whole": fit(callbacks)}
    return seen | {name: fit(resumed=name) for name in ("step 7", "step 10", "epoch 0")}


def main(folder, source):
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    place = {"rank": int(os.environ["RANK"]), "world_size": 2, "timeout": timedelta(minutes=2)}
    torch.distributed.init_process_group("gloo", f"file://{folder}/rendezvous", **place)
    seen = {"parallel": parallel(source), "lightning": under_lightning(folder, source)}
    seen["evaluation"] = [n for _, indexes in loader_of(source) for n in indexes.tolist()]
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()
    print(json.dumps(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
