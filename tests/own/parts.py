"""Data, models, steps and callbacks as users write them."""

import random

import numpy as np
import pytorch_lightning as pl
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset, IterableDataset

X = torch.randn(160, 4, generator=torch.Generator().manual_seed(0))
Y = (X[:, 0] + X[:, 1] > 0).long()
seen = []


class Plain(Dataset):
    def __len__(self):
        return len(X)

    def __getitem__(self, i):
        return X[i], Y[i]


class Noisy(Plain):
    """Draws from all three generators."""

    def __getitem__(self, i):
        noise = 0.05 * (torch.randn(4) + np.random.randn() + random.random())
        seen.append((i, noise[0].item()))
        return X[i] + noise, Y[i]


class Huge(Dataset):
    """400 GB, if it were held."""

    def __len__(self):
        return 1_000_000

    def __getitem__(self, i):
        return torch.full((100_000,), float(i % 2)), i % 2


class Stream(IterableDataset):
    def __iter__(self):
        return zip(X, Y, strict=True)


class Shuffling(IterableDataset):
    def __iter__(self):
        return ((X[i], Y[i]) for i in torch.randperm(len(X)))


class Dicts(Plain):
    def __getitem__(self, i):
        return {"left": X[i, :1], "right": X[i, 1:], "label": Y[i], "file": f"{i}.png"}


class Triples(Plain):
    def __getitem__(self, i):
        return X[i, :1], X[i, 1:], Y[i]


class MultiLabel(Plain):
    def __getitem__(self, i):
        return X[i], (X[i, :3] > 0).float()


class Amounts(Plain):
    def __getitem__(self, i):
        return X[i], 5 + X[i, 0]


class Unlabelled(Plain):
    def __getitem__(self, i):
        return X[i]


class Module(pl.LightningDataModule):
    def __init__(self, batch_size=40):
        super().__init__()
        self.batch_size = batch_size

    def train_dataloader(self):
        return DataLoader(list(zip(X[:120], Y[:120], strict=True)), self.batch_size)

    def val_dataloader(self):
        return DataLoader(list(zip(X[120:], Y[120:], strict=True)), self.batch_size)


class Shuffled(Module):
    def train_dataloader(self):
        return DataLoader(Noisy(), self.batch_size, shuffle=True)


class TwoInputs(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(1, 2), nn.Linear(3, 2)

    def forward(self, left, right):
        return self.first(left) + self.second(right)


class VAE(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.decoder = nn.Linear(4, 4), nn.Linear(2, 4)

    def forward(self, x):
        mean, log_variance = self.encoder(x).chunk(2, -1)
        z = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        return self.decoder(z), mean, log_variance


def vae_step(model, batch):
    again, mean, log_variance = model(batch)
    kl = (mean**2 + log_variance.exp() - log_variance - 1).mean() / 2
    return {"loss": F.mse_loss(again, batch) + 0.1 * kl, "kl": kl}


def usual_step(model, batch):
    x, y = batch
    return F.cross_entropy(model(x), y)


def branching_step(model, batch):
    loss = usual_step(model, batch)
    return loss if loss.item() < 100 else loss / 2


class Lit(pl.LightningModule):
    def __init__(self, optimizer, scheduler, dropout=0.0):
        super().__init__()
        self.optimizer, self.scheduler = optimizer, scheduler
        self.net = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Dropout(dropout), nn.Linear(8, 2))

    def forward(self, x):
        return self.net(x)

    def training_step(self, batch, batch_idx):
        self.log("train/loss", loss := usual_step(self, batch), on_step=False, on_epoch=True)
        return loss

    def validation_step(self, batch, batch_idx):
        self.log("val/loss", usual_step(self, batch))
        self.log("val/right", (self(batch[0]).argmax(1) == batch[1]).float().mean())

    def configure_optimizers(self):
        optimizer = self.optimizer(params=self.parameters())
        schedule = {"scheduler": self.scheduler(optimizer=optimizer), "monitor": "val/loss"}
        return {"optimizer": optimizer, "lr_scheduler": schedule}


class GAN(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.automatic_optimization = False
        self.generator, self.critic = nn.Linear(2, 4), nn.Linear(4, 1)

    def training_step(self, batch, batch_idx):
        fake, losses = self.generator(torch.randn(len(batch), 2)), {}
        for name, optimizer in zip(("g_loss", "d_loss"), self.optimizers(), strict=True):
            if name == "g_loss":
                loss = F.softplus(-self.critic(fake)).mean()
            else:
                loss = (
                    F.softplus(self.critic(fake.detach())) + F.softplus(-self.critic(batch))
                ).mean()
            optimizer.zero_grad()
            self.manual_backward(loss)
            optimizer.step()
            losses[name] = loss
        self.log_dict(losses, on_step=False, on_epoch=True)

    def configure_optimizers(self):
        return [torch.optim.Adam(part.parameters(), 0.01) for part in (self.generator, self.critic)]


class Watcher(pl.Callback):
    def __init__(self):
        self.largest = np.float64(0)

    def on_train_batch_end(self, trainer, pl_module, outputs, batch, batch_idx):
        self.largest = np.maximum(self.largest, outputs["outputs"].abs().max().item())

    def on_train_epoch_end(self, trainer, pl_module):
        pl_module.log("largest", float(self.largest))

    def state_dict(self):
        return {"largest": self.largest}

    def load_state_dict(self, state):
        self.largest = state["largest"]


class OwnGenerator(Plain):
    def __init__(self):
        self.transforms = [np.random.default_rng(0)]

    def __getitem__(self, i):
        return X[i] + 0.1 * self.transforms[0].random(), Y[i]


class SeededShuffle(Module):
    def train_dataloader(self):
        return DataLoader(Noisy(), 40, shuffle=True, generator=torch.Generator().manual_seed(0))


class MadeUp(IterableDataset):
    def __init__(self, split):
        self.split = split

    def __iter__(self):
        for _ in range(64):
            seen.append((self.split, (x := torch.randn(4))[0].item()))
            yield x, int(x[0] > 0)


class Masked(Plain):
    def __getitem__(self, i):
        return {"x": X[i], "mask": X[i] > 1, "y": Y[i]}


class Masking(nn.Linear):
    def __init__(self):
        super().__init__(4, 2)

    def forward(self, x, mask):
        return super().forward(x.masked_fill(mask, 1))


class Growing(Lit):
    """Builds a layer in every setup, and names its figures in another way."""

    def setup(self, stage):
        self.head = nn.Linear(2, 2)

    def forward(self, x):
        return self.head(self.net(x))

    def validation_step(self, batch, batch_idx):
        self.log("loss_valid", usual_step(self, batch))

    def test_step(self, batch, batch_idx):
        self.log("loss_test", usual_step(self, batch))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.05)


class Tested(Module):
    def test_dataloader(self):
        return self.val_dataloader()
