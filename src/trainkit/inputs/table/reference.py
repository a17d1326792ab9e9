"""The tables of the reference tasks. Each is the same every time, with its target last."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
import polars as pl

# These use RandomState because NumPy promises that its stream, unlike Generator's, never changes.


def fit() -> pl.DataFrame:
    x = np.linspace(-1, 1, 12)
    return pl.DataFrame({"x": x, "y": 2 * x + 1})


def slope() -> pl.DataFrame:
    x = np.random.RandomState(0).randn(100)
    return pl.DataFrame({"x": x, "y": 10 * x})


def line() -> pl.DataFrame:
    random = np.random.RandomState(42)
    x = random.randn(100)
    return pl.DataFrame({"x": x, "y": 2.5 * x + 1 + 0.2 * random.randn(100)})


def iris() -> pl.DataFrame:
    """R. A. Fisher (1936), from Edgar Anderson's measurements, as scikit-learn carries it."""
    return pl.read_csv(files(__package__).joinpath("iris.csv").read_bytes(), comment_prefix="#")


def house() -> pl.DataFrame:
    random, rows = np.random.RandomState(0), 400
    area = random.randint(600, 3400, rows)
    bedrooms = np.clip(np.rint(area / 650 + random.randn(rows) * 0.7), 1, 6).astype(np.int64)
    age = random.randint(0, 61, rows)
    distance = random.uniform(1, 30, rows).round(1)
    price = 150_000 + 145 * area + 12_000 * bedrooms - 1_000 * age - 3_000 * distance
    return pl.DataFrame(
        {
            "area_sqft": area,
            "bedrooms": bedrooms,
            "age_years": age,
            "distance_km": distance,
            "price": np.rint(price + 10_000 * random.randn(rows)).astype(np.int64),
        }
    )


def synthetic() -> pl.DataFrame:
    random = np.random.RandomState(0)
    features = {f"x{number}": x for number, x in enumerate(random.randn(64, 5000))}
    return pl.DataFrame({**features, "label": random.randint(0, 10, 5000)})


@dataclass(frozen=True)
class Reference:
    frame: Callable[[], pl.DataFrame]
    note: str


TABLES = {
    "fit": Reference(fit, "12 points on y = 2x + 1, with x evenly spaced from -1 to 1."),
    "slope": Reference(slope, "100 points on y = 10x, with x standard normal."),
    "line": Reference(line, "100 points near y = 2.5x + 1, with x standard normal and noise 0.2."),
    "iris": Reference(iris, "Fisher's iris: 150 flowers, 4 measurements, 3 species."),
    "house": Reference(house, "400 made-up houses: 4 features, and the price in dollars."),
    "synthetic": Reference(synthetic, "5,000 rows of 64 random features, with 10 random labels."),
}
