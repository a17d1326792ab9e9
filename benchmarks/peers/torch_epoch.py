"""One epoch of a bare torch loop over a DataLoader. Prints its seconds."""

import sys
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

rows, features, batch_size = map(int, sys.argv[1:])
data = TensorDataset(torch.randn(rows, features), torch.randn(rows, 1))
network = nn.Sequential(
    nn.Linear(features, 16), nn.Tanh(), nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 1)
)
optimizer = torch.optim.Adam(network.parameters(), 0.01)
started = time.perf_counter()
for x, y in DataLoader(data, batch_size, shuffle=True):
    optimizer.zero_grad()
    nn.functional.mse_loss(network(x), y).backward()
    optimizer.step()
print(time.perf_counter() - started)
