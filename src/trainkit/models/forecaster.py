from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from trainkit.models.autoregression import fit_autoregression
from trainkit.models.global_forecaster import GlobalForecaster
from trainkit.models.mlp import MLP

if TYPE_CHECKING:
    from trainkit.inputs.split import Split

_ROWS_FOR_SCALES = 4096


def for_series(
    input_shape: Sequence[int],
    out_features: int,
    seasons: Sequence[int] = (),
    channels: Sequence[int] = (),
    hidden: Sequence[int] = (64, 64),
    recent: int = 16,
    dropout: float = 0.0,
    members: int = 1,
) -> nn.Module:
    """`model=forecaster`. The encoder of many series, or of a known future, offers `channels`."""
    if channels:
        return GlobalForecaster(
            input_shape, out_features, seasons[0], channels, hidden, recent, dropout, members
        )
    if members > 1:
        raise ValueError("model.members is for many series, or a known future; leave it at 1")
    return Forecaster(input_shape, out_features, seasons, hidden, recent, dropout)


class Forecaster(nn.Module):
    """A linear forecast from the whole window, and a small network that corrects it.

    The linear path is solved before training and then frozen. The correction starts at zero, and
    reads the latest steps normalised by the window's own level and spread.
    """

    usual_spread: Tensor  # [channels]
    usual_error: Tensor  # of the linear path, [horizon]

    def __init__(
        self,
        input_shape: Sequence[int],
        out_features: int,
        seasons: Sequence[int] = (),
        hidden: Sequence[int] = (64, 64),
        recent: int = 16,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        if len(input_shape) != 2:
            raise ValueError("a forecaster needs a series; for other data, use model=mlp")
        steps, channels = input_shape
        self.seasons, self.recent = seasons, min(recent, steps)
        self.linear = nn.Linear(steps * channels, out_features).requires_grad_(False)
        inputs = [(self.recent + 2) * channels]
        self.correction = MLP(inputs, out_features, hidden, activation="gelu", dropout=dropout)
        for parameter in self.correction[-1].parameters():
            nn.init.zeros_(parameter)
        self.register_buffer("usual_spread", torch.ones(channels))
        self.register_buffer("usual_error", torch.ones(out_features))

    @torch.no_grad()
    def see_training_rows(self, train: "Split", target: object) -> None:
        x, y, _ = train.take(slice(None))
        weights, biases = fit_autoregression(x, y, self.seasons)
        self.linear.weight.copy_(weights.flatten(1))
        self.linear.bias.copy_(biases)
        stride = 1 + len(x) // _ROWS_FOR_SCALES
        forecast, _, deviations = self._linear_forecast(
            torch.tensor(x[::stride]).to(self.usual_error)
        )
        spread = deviations.square().mean((0, 1)).sqrt()
        self.usual_spread.copy_(spread.where(spread > 1e-6, 1.0))
        self.usual_error.copy_((torch.tensor(y[::stride]) - forecast).square().mean(0).sqrt())

    def _linear_forecast(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The linear forecast, each channel's level, and its latest steps less that level."""
        forecast = self.linear(x.flatten(1))
        levels = torch.cat([forecast[:, :1], x[:, -1, 1:]], 1)  # [rows, channels]
        return forecast, levels, x[:, -self.recent :] - levels[:, None]

    def forward(self, x: Tensor) -> Tensor:
        forecast, levels, deviations = self._linear_forecast(x)
        deviations = deviations / self.usual_spread
        # Halfway to the usual spread, so that a flat stretch is not magnified into noise.
        spreads = ((deviations.square().mean(1) + 1) / 2).sqrt()  # [rows, channels]
        shape = (deviations / spreads[:, None]).flatten(1)
        # Squashed, so that a level or a spread never seen in training is not extrapolated.
        context = 2 * torch.cat([spreads.log(), levels / 2], 1).tanh()
        correction = self.correction(torch.cat([shape, context], 1))
        return forecast + correction * spreads[:, :1] * self.usual_error
