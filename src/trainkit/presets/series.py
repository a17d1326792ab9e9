"""The recipe for a series, and the window that its training rows suggest."""

from trainkit.config.schema import Config
from trainkit.data import sources
from trainkit.data.series import SeriesEncoder
from trainkit.presets import Recipe

_SHORTEST_WINDOW, _LONGEST_PLAIN_WINDOW = 32, 128
_LONGEST_SEASON = 200
_BATCHES = 32


def choose(config: Config) -> Recipe:
    # Only training rows are looked at. Of several folds these are the first's, which come before
    # every fold's validation rows.
    dataset = sources.load(config.data.model_copy(update={"window": 1}))
    assert isinstance(dataset.encoder, SeriesEncoder)
    steps = len(dataset.train)
    derived = {
        "data.window": window_for(steps, dataset.encoder.seasons),
        "data.batch_size": min(4096, max(32, 2 ** (steps // _BATCHES).bit_length())),
    }
    return Recipe("best_series", derived)


def window_for(steps: int, seasons: list[int]) -> int:
    """Generous, since the linear path shrinks the lags that it does not need."""
    seasons = [season for season in seasons if season <= _LONGEST_SEASON]
    plain = min(max(_SHORTEST_WINDOW, steps // 20), _LONGEST_PLAIN_WINDOW)
    # Two steps past a whole season show how the same phase was changing then.
    twice = [2 * season + 2 for season in seasons if 4 * season <= steps]
    once = [season + 2 for season in seasons if 3 * (season + 2) <= steps]
    return max([1, min(max([plain, *twice]), steps // 4), *once])
