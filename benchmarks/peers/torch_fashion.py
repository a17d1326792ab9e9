"""A small CNN on Fashion-MNIST in plain torch, from memory: torch_fashion.py FOLDER RATE SEEDS."""

import sys
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import TensorDataset

sys.path.append(str(Path(__file__).parents[2] / "examples/fashion"))
from fashion import Fashion

EPOCHS, BATCH = 2, 64


def in_memory(path):
    data = Fashion(path, "train")
    return TensorDataset(data.images / 255, data.labels)


def train(x, y, rate, seed):
    torch.manual_seed(seed)
    net = nn.Sequential(
        *(nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(784, 10)),
    )
    optimizer, rows = torch.optim.Adam(net.parameters(), rate), len(x) * 4 // 5
    for _ in range(EPOCHS):
        for batch in torch.randperm(rows).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(net(x[batch]), y[batch]).backward()
            optimizer.step()
        with torch.no_grad():
            labels = torch.cat([net(part).argmax(1) for part in x[rows:].split(8 * BATCH)])
    return (labels == y[rows:]).float().mean().item()


if __name__ == "__main__":
    folder, rate, seeds = sys.argv[1:]
    tensors = in_memory(folder).tensors
    print(*(train(*tensors, float(rate), seed) for seed in range(int(seeds))))
