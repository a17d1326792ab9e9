from pytorch_lightning import LightningDataModule
from torch import Generator, randint, randn
from torch.utils.data import DataLoader, TensorDataset, random_split


class Blobs(LightningDataModule):
    """Ten overlapping clouds of points, made up so that the example needs no download."""

    def __init__(self, batch_size: int = 64, num_workers: int = 0) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)

    def setup(self, stage: str) -> None:
        generator = Generator().manual_seed(0)
        centres, y = randn(10, 16, generator=generator), randint(10, (3000,), generator=generator)
        points = TensorDataset(centres[y] + 1.5 * randn(3000, 16, generator=generator), y)
        self.train, self.val, self.test = random_split(points, [2000, 500, 500], generator)

    def train_dataloader(self) -> DataLoader:
        return DataLoader(self.train, shuffle=True, **self.hparams)

    def val_dataloader(self) -> DataLoader:
        return DataLoader(self.val, **self.hparams)

    def test_dataloader(self) -> DataLoader:
        return DataLoader(self.test, **self.hparams)
