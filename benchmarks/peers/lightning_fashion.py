"""The Fashion-MNIST example as a plain Lightning script: lightning_fashion.py FOLDER RATE SEED."""

import sys
from pathlib import Path

import pytorch_lightning as pl
import torch
from torch import nn
from torch.utils.data import DataLoader

sys.path.append(str(Path(__file__).parents[2] / "examples/fashion"))
from fashion import Fashion


class Classifier(pl.LightningModule):
    def __init__(self, rate):
        super().__init__()
        self.rate = rate
        self.net = nn.Sequential(
            *(nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(8, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Flatten(), nn.Linear(784, 10)),
        )

    def training_step(self, batch, batch_idx):
        return nn.functional.cross_entropy(self.net(batch[0]), batch[1])

    def validation_step(self, batch, batch_idx):
        self.log("val_accuracy", (self.net(batch[0]).argmax(1) == batch[1]).float().mean())

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), self.rate)


if __name__ == "__main__":
    folder, rate, seed = sys.argv[1:]
    pl.seed_everything(int(seed), verbose=False)
    trainer = pl.Trainer(
        max_epochs=3, logger=False, enable_checkpointing=False, enable_progress_bar=False
    )
    train, val = Fashion(folder, "train"), Fashion(folder, "val")
    trainer.fit(Classifier(float(rate)), DataLoader(train, 64, shuffle=True), DataLoader(val, 64))
    print(trainer.callback_metrics["val_accuracy"].item())
