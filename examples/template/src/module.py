"""A LightningModule as lightning-hydra-template lays one out. It imports nothing of trainkit."""

from collections.abc import Callable
from typing import Any

from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torchmetrics import Accuracy

STAGES = ("train", "val", "test")


class Classifier(LightningModule):
    def __init__(self, net: nn.Module, optimizer: Callable, scheduler: Callable) -> None:
        super().__init__()
        self.save_hyperparameters(ignore="net", logger=False)
        self.net = net
        self.accuracies = nn.ModuleDict(
            {f"{stage}_acc": Accuracy("multiclass", num_classes=10) for stage in STAGES}
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.net(x)

    def model_step(self, batch: list[Tensor], stage: str) -> Tensor:
        x, y = batch
        logits, accuracy = self(x), self.accuracies[f"{stage}_acc"]
        loss = nn.functional.cross_entropy(logits, y)
        accuracy(logits, y)
        self.log(f"{stage}/loss", loss, on_step=False, on_epoch=True)
        self.log(f"{stage}/acc", accuracy, on_step=False, on_epoch=True)
        return loss

    def training_step(self, batch: list[Tensor], batch_idx: int) -> Tensor:
        return self.model_step(batch, "train")

    def validation_step(self, batch: list[Tensor], batch_idx: int) -> None:
        self.model_step(batch, "val")

    def test_step(self, batch: list[Tensor], batch_idx: int) -> None:
        self.model_step(batch, "test")

    def configure_optimizers(self) -> dict[str, Any]:
        optimizer = self.hparams.optimizer(params=self.parameters())
        scheduler = self.hparams.scheduler(optimizer=optimizer)
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": scheduler, "monitor": "val/loss", "interval": "epoch"},
        }
