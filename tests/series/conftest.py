import datetime as dt

import numpy as np
import polars as pl
import pytest

import trainkit

WEEK = np.array([0.8, 0.9, 0.9, 1.0, 1.2, 1.5, 0.7])


def make_shops(count=6, days=150, seed=0, lift=0.5):
    """Interleaved daily sales of very different sizes, which a promotion lifts by half."""
    rng, frames = np.random.default_rng(seed), []
    for shop in range(count):
        promo = rng.random(days) < 0.15
        usual = 10.0 ** (1 + shop % 4) * np.roll(WEEK, shop)[np.arange(days) % 7]
        sales = usual * (1 + lift * promo) * (1 + 0.03 * rng.standard_normal(days))
        dates = [dt.date(2024, 1, 1) + dt.timedelta(day) for day in range(days)]
        columns = {"date": dates, "shop": f"s{shop}", "promo": promo.astype(int), "sales": sales}
        frames.append(pl.DataFrame(columns))
    return pl.concat(frames).sort("date", maintain_order=True)


def train_on(frame, *overrides, target="sales"):
    words = ("task=sequence", "data.horizon=7", "trainer.max_epochs=2", *overrides)
    return trainkit.train(*words, data=frame, target=target, quiet=True)


@pytest.fixture(scope="session")
def shops():
    return make_shops


@pytest.fixture(scope="session")
def train():
    return train_on
