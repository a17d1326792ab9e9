"""Iris as Lightning's documentation would train it: DataLoaders, self.log, default logging."""

import csv
import sys

import pytorch_lightning as pl
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split
from torchmetrics import Accuracy


class Classifier(pl.LightningModule):
    def __init__(self, inputs, classes, activation=nn.Tanh, lr=0.01, weight_decay=0.0, dropout=0.0):
        super().__init__()
        self.lr, self.weight_decay = lr, weight_decay
        layers = []
        for width in (inputs, 16):
            layers += [nn.Linear(width, 16), activation(), nn.Dropout(dropout)]
        self.network = nn.Sequential(*layers, nn.Linear(16, classes))
        self.train_accuracy = Accuracy("multiclass", num_classes=classes)
        self.val_accuracy = Accuracy("multiclass", num_classes=classes)

    def step(self, batch, name, accuracy):
        x, y = batch
        logits = self.network(x)
        loss = nn.functional.cross_entropy(logits, y)
        accuracy(logits, y)
        self.log(f"{name}_loss", loss, on_epoch=True)
        self.log(f"{name}_accuracy", accuracy, on_epoch=True)
        return loss

    def training_step(self, batch, batch_idx):
        return self.step(batch, "train", self.train_accuracy)

    def validation_step(self, batch, batch_idx):
        self.step(batch, "val", self.val_accuracy)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), self.lr, weight_decay=self.weight_decay)


if __name__ == "__main__":
    pl.seed_everything(0)
    with open(sys.argv[1]) as file:  # noqa: PTH123
        rows = list(csv.reader(file))[1:]
    species = sorted({row[4] for row in rows})
    x = torch.tensor([[float(cell) for cell in row[:4]] for row in rows])
    y = torch.tensor([species.index(row[4]) for row in rows])
    train, val = random_split(TensorDataset((x - x.mean(0)) / x.std(0), y), [120, 30])
    loaders = DataLoader(train, batch_size=32, shuffle=True), DataLoader(val, batch_size=32)
    pl.Trainer(max_epochs=150, accelerator="cpu").fit(Classifier(4, 3), *loaders)
