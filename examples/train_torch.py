"""Train a small PyTorch network on the CPU, with no TensorFlow.

Usage: python train_torch.py [FOLDER], where FOLDER holds a folder for each class.
"""

import sys

import torch
from sample_pictures import draw_folders
from torch import nn

import fasttfr.torch

EPOCHS = 25


def network(classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    for before, after in ((3, 16), (16, 32), (32, 64)):
        layers += [nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(64, classes))


def main() -> None:
    folder = sys.argv[1] if sys.argv[1:] else draw_folders("shapes")
    report = fasttfr.write_images(folder, "training", labels="folder", overwrite=True)
    print(report)

    loader = fasttfr.torch.ImageLoader(
        "training",
        size=48,
        batch_size=24,
        shuffle=True,
        random_crop=(0.7, 1),
        flip=True,
        dtype="float32",
        channels_first=True,
    )

    torch.manual_seed(0)
    torch.set_num_threads(1)  # more only slow down so small a network
    model = network(len(loader.classes))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    for epoch in range(EPOCHS):
        total_loss, right = 0.0, 0
        for images, labels in loader:
            scores = model(images)
            loss = nn.functional.cross_entropy(scores, labels)
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            total_loss += loss.item() * len(labels)
            right += int((scores.argmax(1) == labels).sum())
        mean_loss, accuracy = total_loss / report.records, right / report.records
        print(f"epoch {epoch + 1}: loss {mean_loss:.3f}, training accuracy {accuracy:.0%}")


if __name__ == "__main__":
    main()
