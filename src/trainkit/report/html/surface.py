"""A line as it is fitted: through the points, and down the loss surface."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trainkit.report.html.charts import BLUE, INK, ORANGE, Chart, Spec, axis, dots, line

_GRID = 60
_FARTHEST = 6  # times the way from the start to the bottom, so that a runaway leaves the picture


@dataclass
class LineFit:
    """A record's `evidence["line"]`. All of it is in the scaled units that the model trains in."""

    names: list[str]
    start: list[float]
    x_name: str
    x_scaling: tuple[float, float]  # mean and scale
    y_scaling: tuple[float, float]
    x: list[float]
    y: list[float]
    moments: list[list[float]]  # the mean products of x, 1 and y over every training row

    def named(self, weights: list[float]) -> dict[str, float]:
        return dict(zip(self.names, weights, strict=True))

    def loss(self, slope: Any, bias: Any = 0.0) -> np.ndarray:
        """The mean of (slope × x + bias − y)², which the moments give exactly."""
        terms = np.stack(np.broadcast_arrays(slope, bias, -1.0), axis=-1)
        return np.einsum("...i,ij,...j", terms, np.array(self.moments), terms).clip(0)

    @property
    def is_scaled(self) -> bool:
        return (*self.x_scaling, *self.y_scaling) != (0, 1, 0, 1)

    def in_units(self, weights: np.ndarray) -> tuple[float, float]:
        """The slope and the intercept in the units of the data."""
        (x_mean, x_scale), (y_mean, y_scale) = self.x_scaling, self.y_scaling
        slope = weights[0] * y_scale / x_scale
        return slope, weights[1:].sum() * y_scale + y_mean - slope * x_mean

    def through_points(self, path: np.ndarray, target: str) -> tuple[Chart, list[Spec]]:
        """The chart, and the line's ends for each row of `path`, [stops, weights]."""
        (x_mean, x_scale), (y_mean, y_scale) = self.x_scaling, self.y_scaling
        x, y = np.array(self.x) * x_scale + x_mean, np.array(self.y) * y_scale + y_mean
        ends = np.array([x.min(), x.max()])
        heights = [slope * ends + bias for slope, bias in map(self.in_units, path)]
        stops = [{"x": ends, "y": pair} for pair in heights]
        data = [
            dots("rows", x, y, BLUE, size=8, opacity=0.7) | {"showlegend": False},
            line("before the update", ends, heights[0], ORANGE),
            line("after it", ends, heights[0], ORANGE, dash="dot"),
        ]
        layout = {
            "xaxis": axis(self.x_name) | {"range": _padded(x, 0.05)},
            "yaxis": axis(target) | {"range": _padded(np.r_[y, heights[0]], 0.1)},
            "showlegend": True,
        }
        return Chart("The line through the points", data, layout, height=340), stops

    def down_the_surface(self, path: np.ndarray) -> tuple[Chart, list[Spec]]:
        """The chart, and where on it each row of `path` lies. One weight has a curve instead."""
        grids = self._grids(path)
        names = [name + ", as scaled" * self.is_scaled for name in (*self.names, "loss")]
        layout = {"xaxis": axis(names[0]) | {"range": grids[0][[0, -1]], "showgrid": False}}
        if len(grids) == 1:
            losses = self.loss(grids[0])
            ground = line("loss", grids[0], losses, BLUE)
            x, y = path[:, 0], self.loss(path[:, 0]).clip(max=1e6 * losses.max())  # or SVG fails
            layout["yaxis"] = axis(names[-1]) | {"range": _padded(losses, 0.05)}
        else:
            ground, (x, y) = self._contours(*grids), path.T
            layout["yaxis"] = axis(names[1]) | {"range": grids[1][[0, -1]], "showgrid": False}
        steps = line("path", x, y, INK, width=1) | {"mode": "lines+markers", "marker": {"size": 4}}
        data = [ground, steps, dots("", [], [], ORANGE, size=13)]
        data.append(dots("", [], [], ORANGE, size=13, symbol="circle-open", line={"width": 2}))
        caption = (
            "The loss on all training rows, for every choice of weights. The dot is before the "
            "update, and the ring after it."
        )
        stops = [{"x": [across], "y": [up]} for across, up in zip(x, y, strict=True)]
        return Chart("The path down the loss surface", data, layout, caption, 340), stops

    def _grids(self, path: np.ndarray) -> list[np.ndarray]:
        """For each weight, a range around the bottom that holds the path, unless that runs away."""
        count, moments = len(self.names), np.array(self.moments)
        bottom = np.linalg.lstsq(moments[:count, :count], moments[:count, 2])[0]
        gaps = np.nan_to_num(np.abs(path - bottom))
        way = float(gaps[0].max()) or 1.0
        reach = 1.25 * gaps.max(0).clip(way / 2, _FARTHEST * way)
        return list(np.linspace(bottom - reach, bottom + reach, _GRID).T)

    def _contours(self, slopes: np.ndarray, biases: np.ndarray) -> Spec:
        losses = self.loss(slopes[None], biases[:, None])
        return {
            "type": "contour",
            "x": slopes,
            "y": biases,
            # The root spaces the rings of a bowl evenly.
            "z": np.sqrt(losses - losses.min()).astype(np.float32),
            "customdata": losses.astype(np.float32),
            "hovertemplate": "loss %{customdata:.4g}<extra></extra>",
            "colorscale": [[0, "#fbfcfe"], [1, "#9dbcea"]],
            "line": {"color": "white", "width": 0.5},
            "showscale": False,
        }


def _padded(values: np.ndarray, share: float) -> list[float]:
    margin = share * (np.ptp(values) or 1.0)
    return [values.min() - margin, values.max() + margin]
