"""A character language model on any text file: a stream, a transformer, and a step of its own."""

import math
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.data import IterableDataset


class Passages(IterableDataset):
    """Endless random passages to train on, and the last tenth of the text to validate on."""

    def __init__(self, path: str, split: str, length: int) -> None:
        text = torch.tensor(list(Path(path).read_bytes()))
        cut = len(text) * 9 // 10
        self.text = text[:cut] if split == "train" else text[cut:]
        self.length, self.is_endless = length, split == "train"

    def __iter__(self) -> Iterator[dict[str, Tensor]]:
        starts = iter(range(0, len(self.text) - self.length, self.length))
        if self.is_endless:
            starts = iter(lambda: int(torch.randint(len(self.text) - self.length, ())), None)
        return ({"tokens": self.text[start : start + self.length + 1]} for start in starts)


class Transformer(nn.Module):
    def __init__(self, length: int, width: int) -> None:
        super().__init__()
        self.characters = nn.Embedding(256, width)
        self.places = nn.Parameter(torch.randn(length, width))
        self.attention = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.output = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 256))

    def forward(self, tokens: Tensor) -> Tensor:
        x = self.characters(tokens) + self.places[: tokens.shape[1]]  # [rows, length, width]
        queries, keys, values = self.attention(x).chunk(3, -1)
        scores = queries @ keys.mT / math.sqrt(x.shape[2])
        future = torch.ones(scores.shape[1:], dtype=torch.bool, device=x.device).triu(1)
        x = x + scores.masked_fill(future, -math.inf).softmax(-1) @ values
        return self.output(x + self.mlp(x))


def next_character(model: nn.Module, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    tokens = batch["tokens"]
    loss = nn.functional.cross_entropy(model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())
    return {"loss": loss, "bits": loss / math.log(2)}
