"""Small trained runs, each made once and only if a test asks for it."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import trainkit
from trainkit.runs.replay import recorded_dataset

# The data, the target and the overrides of each run.
RECIPES = {
    "classes": ("flats.csv", "grade", ["model.norm=batch", "model.dropout=0.1"]),
    "numbers": ("flats.csv", "rent", ["model=linear"]),
    "line": ("line.csv", "y", ["task=fit", "trace=false"]),
    "images": ("shapes", None, ["data.image_size=6", "model.norm=layer"]),
    "series": ("sales.csv", "sales", ["task=sequence", "data.window=4", "model=gru"]),
    "horizon": (
        "sales.csv",
        "sales",
        ["task=sequence", "data.window=3", "data.horizon=2", "data.inputs=[price]", "model=mlp"],
    ),
}


@dataclass(frozen=True)
class Trained:
    folder: Path
    source: Path
    final: dict

    @property
    def dataset(self):
        return recorded_dataset(self.folder)


def write_sources(folder):
    random = np.random.default_rng(0)
    area, town = random.uniform(30, 120, 100).round(1), random.choice(["Ely", "Rye", "Wem"], 100)
    flats = {
        "id": [f"{n:03}" for n in range(100)],
        "area": np.where(np.arange(100) % 17 == 5, np.nan, area),
        "noise": random.normal(size=100).round(3),
        "town": town,
        "grade": np.where(area > 90, "=A", np.where(area > 60, "-", "low")),
        "rent": (10 * area + 200 * (town == "Rye") + random.normal(0, 10, 100)).round(2),
    }
    pd.DataFrame(flats).to_csv(folder / "flats.csv", index=False)
    years = np.arange(2000, 2012)
    pd.DataFrame({"x": years, "y": 3.5 * years - 6000}).to_csv(folder / "line.csv", index=False)
    sales = {
        "month": pd.date_range("2015-01-01", periods=60, freq="MS"),
        "sales": (100 + 20 * np.sin(np.arange(60) / 2) + random.normal(size=60)).round(2),
        "price": random.normal(5, 1, 60).round(2),
    }
    pd.DataFrame(sales).to_csv(folder / "sales.csv", index=False)
    for number in range(30):
        pixels = random.integers(0, 150, (12 + number % 3, 12, 3), dtype=np.uint8)
        pixels[:4, :4] += np.uint8(100 * (number % 2))
        path = folder / "shapes" / ("plain", "marked")[number % 2] / f"{number:02}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    home = tmp_path_factory.mktemp("trained")
    write_sources(home)

    @cache
    def train(name):
        source, target, overrides = RECIPES[name]
        run = trainkit.train(
            *overrides,
            "trainer.max_epochs=10",
            "optim.lr=0.05",
            data=home / source,
            target=target,
            out=home / name,
            quiet=True,
        )
        return Trained(run.folder, home / source, run.final)

    return train
