"""An image classifier with random augmentation, on Fashion-MNIST's own files."""

import gzip
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import Dataset


def read_idx(file: Path, header_bytes: int) -> torch.Tensor:
    content = bytearray(gzip.decompress(file.read_bytes()))
    return torch.frombuffer(content, dtype=torch.uint8, offset=header_bytes)


class Fashion(Dataset):
    """Because it names `split`, trainkit builds it once for "train" and once for "val"."""

    def __init__(self, path: str, split: str) -> None:
        stem = "train" if split == "train" else "t10k"
        self.images = read_idx(Path(path, f"{stem}-images-idx3-ubyte.gz"), 16).view(-1, 1, 28, 28)
        self.labels = read_idx(Path(path, f"{stem}-labels-idx1-ubyte.gz"), 8).long()
        self.augments = split == "train"

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        image = self.images[index] / 255
        if self.augments:
            top, left, flips = torch.randint(0, 30, (3,)).tolist()
            top, left = top % 5, left % 5
            image = nn.functional.pad(image, (2, 2, 2, 2))[:, top : top + 28, left : left + 28]
            image = image.flip(2) if flips % 2 else image
        return image, self.labels[index]
