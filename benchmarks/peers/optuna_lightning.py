"""Optuna, with its median pruner, driving a plain Lightning script. Prints the best loss."""

import logging
import sys
import warnings

import numpy as np
import optuna
import pytorch_lightning as pl
import torch
from lightning_iris import Classifier
from pytorch_lightning.callbacks import EarlyStopping
from torch.utils.data import DataLoader, TensorDataset

rows, trials, seed = np.load(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
train, val = (
    TensorDataset(torch.tensor(rows[f"{side}_x"]), torch.tensor(rows[f"{side}_y"]))
    for side in ("train", "val")
)


class Prune(pl.Callback):
    def __init__(self, trial):
        self.trial = trial

    def on_validation_end(self, trainer, module):
        self.trial.report(trainer.callback_metrics["val_loss"].item(), trainer.current_epoch)
        if self.trial.should_prune():
            raise optuna.TrialPruned


def objective(trial):
    torch.manual_seed(seed)
    module = Classifier(
        rows["train_x"].shape[1],
        int(rows["train_y"].max()) + 1,
        lr=trial.suggest_float("lr", 1e-4, 0.1, log=True),
        weight_decay=trial.suggest_float("weight_decay", 1e-6, 0.01, log=True),
        dropout=trial.suggest_float("dropout", 0.0, 0.5),
    )
    stopping = EarlyStopping("val_loss", patience=20)
    trainer = pl.Trainer(
        max_epochs=150,
        accelerator="cpu",
        callbacks=[Prune(trial), stopping],
        num_sanity_val_steps=0,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(module, DataLoader(train, 32, shuffle=True), DataLoader(val, 256))
    return stopping.best_score.item()


warnings.simplefilter("ignore")
logging.disable(logging.INFO)
torch.set_num_threads(1)  # faster than two on a network this small
sampler, pruner = optuna.samplers.TPESampler(seed=seed), optuna.pruners.MedianPruner()
study = optuna.create_study(sampler=sampler, pruner=pruner)
study.optimize(objective, n_trials=trials)
print(study.best_value)
