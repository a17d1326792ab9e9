"""`preset=best` for series: the window, or the length of training, that the rows suggest."""

import math
from contextlib import suppress

import numpy as np

from trainkit.common.errors import UserError
from trainkit.inputs import loading
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.kinds import Recipe
from trainkit.inputs.series.encoder import SeriesEncoder
from trainkit.inputs.settings import DataConfig

_SHORTEST_WINDOW, _LONGEST_PLAIN_WINDOW = 32, 256
_LONGEST_SEASONAL_WINDOW = 400
_BATCHES = 32
_PANEL_BATCH, _PANEL_UPDATES, _MOST_EPOCHS = 256, 1000, 30
_WIDE = 1500  # values in a window; past this, an update takes several times as long


def choose(config: DataConfig) -> Recipe:
    with suppress(UserError):  # such as a default window too long for one series, unlike ours
        if not isinstance((dataset := loading.load(config)).encoder, SeriesEncoder):
            return _for_panel(dataset)
    # Only training rows are looked at. Of several folds these are the first's, which come before
    # every fold's validation rows.
    dataset = loading.load(config.model_copy(update={"window": 1}))
    assert isinstance(dataset.encoder, SeriesEncoder)
    steps = len(dataset.train)
    derived = {
        "data.window": window_for(steps, dataset.encoder.seasons),
        "data.batch_size": min(4096, max(32, 2 ** (steps // _BATCHES).bit_length())),
    }
    return Recipe("best_series", derived)


def _for_panel(dataset: Dataset) -> Recipe:
    rows, backtest = len(dataset.train), dataset.backtest
    batch_size = min(_PANEL_BATCH, max(32, 2 ** (rows // _BATCHES).bit_length()))
    updates = _PANEL_UPDATES // (2 if math.prod(dataset.input_shape) > _WIDE else 1)
    epochs = min(_MOST_EPOCHS, math.ceil(updates * batch_size / rows))
    # Series share their luck, so a horizon or two of time is too little to choose an epoch by.
    is_long = False
    if backtest and dataset.val is not dataset.train:
        is_long = np.bincount(backtest.series).max() > 2 * backtest.horizon
    derived = {
        "data.batch_size": batch_size,
        "trainer.max_epochs": epochs,
        "early_stopping.patience": epochs if is_long else None,
    }
    return Recipe("best_panel", derived)


def window_for(steps: int, seasons: list[int]) -> int:
    """Generous, since the linear path shrinks the lags that it does not need."""
    plain = min(max(_SHORTEST_WINDOW, steps // 10), _LONGEST_PLAIN_WINDOW, steps // 4)
    # Two steps past whole seasons show how the same phase was changing then. Each step of the
    # window costs a training row, so a third season is only for a series with rows to spare.
    seasonal = [
        window
        for season in seasons
        for cycles, share in ((1, 3), (2, 3), (3, 6))
        if (window := cycles * season + 2) <= min(steps // share, _LONGEST_SEASONAL_WINDOW)
    ]
    return max(1, plain, *seasonal)
