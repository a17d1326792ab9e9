"""Digits in plain Lightning on a GPU, N times. It prints each run's seconds and accuracy."""

import sys
import time

import pytorch_lightning as pl
import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split

EPOCHS = 40


class Classifier(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(
            *(nn.Conv2d(1, 4, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(4, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Flatten(), nn.Linear(32, 10)),
        )

    def training_step(self, batch, batch_idx):
        return nn.functional.cross_entropy(self.net(batch[0]), batch[1])

    def validation_step(self, batch, batch_idx):
        self.log("val_accuracy", (self.net(batch[0]).argmax(1) == batch[1]).float().mean())

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), 0.01)
        return [optimizer], [torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)]


x, y = map(torch.tensor, load_digits(return_X_y=True))
x = ((x - x.mean()) / x.std()).float().view(-1, 1, 8, 8)
train, val = random_split(TensorDataset(x, y), [0.8, 0.2])
for seed in range(int(sys.argv[1])):
    pl.seed_everything(seed, verbose=False)
    started = time.perf_counter()
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = pl.Trainer(max_epochs=EPOCHS, accelerator="gpu", enable_model_summary=False, **quiet)
    trainer.fit(Classifier(), DataLoader(train, 32, shuffle=True), DataLoader(val, 256))
    print(time.perf_counter() - started, trainer.callback_metrics["val_accuracy"].item())
