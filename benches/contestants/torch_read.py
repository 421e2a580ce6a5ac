"""PyTorch's DataLoader over loose files, with Pillow, as ImageFolder and its transforms work."""

from __future__ import annotations

import math
import random

import numpy as np
import torch
from harness import CORES
from PIL import Image, ImageOps

from . import Work, labelled_files


def _random_box(width: int, height: int) -> tuple[int, int, int, int]:
    for _ in range(10):
        area, aspect = random.uniform(0.08, 1) * width * height, (4 / 3) ** random.uniform(-1, 1)
        across, down = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        if across <= width and down <= height:
            left, top = random.randint(0, width - across), random.randint(0, height - down)
            return left, top, left + across, top + down
    return 0, 0, width, height


class _Crops(torch.utils.data.Dataset[tuple[torch.Tensor, int]]):
    def __init__(self, pattern: str) -> None:
        self._files = labelled_files(pattern)

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        path, label, _ = self._files[index]
        with Image.open(path) as file:
            crop = file.crop(_random_box(*file.size))
        crop = crop if crop.mode == "RGB" else crop.convert("RGB")
        crop = crop.resize((224, 224), Image.Resampling.BILINEAR)
        crop = ImageOps.mirror(crop) if random.random() < 0.5 else crop
        return torch.from_numpy(np.array(crop)), label


def random_crops(pattern: str) -> Work:
    torch.set_num_threads(1)
    loader = torch.utils.data.DataLoader(
        _Crops(pattern),
        64,
        shuffle=True,
        num_workers=CORES,
        persistent_workers=True,
        multiprocessing_context="fork",
    )
    return lambda: sum(len(labels) for _, labels in loader)
