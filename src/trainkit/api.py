"""`trainkit.train` and `trainkit.sweep`: the commands, for scripts and notebooks."""

import itertools
import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trainkit.common.errors import UserError
from trainkit.common.exclusive import exclusive_torch
from trainkit.common.process import Stopped
from trainkit.common.terminal import silenced
from trainkit.config.composer import Composer
from trainkit.config.overrides import Override, last_of_each, literal, spell
from trainkit.config.schema import MAX_TRIALS
from trainkit.config.trial import Origin
from trainkit.evaluation.ranking.comparison import compare
from trainkit.inputs.table.packed import parquet_parts
from trainkit.inputs.table.saving import keep_frame
from trainkit.launch.execute import start
from trainkit.launch.expand import make_plan
from trainkit.runs.ranking import Comparison
from trainkit.runs.record import RunRecord, read_run
from trainkit.runs.summaries import find_runs, sound_summaries

if TYPE_CHECKING:
    from trainkit.evaluation.new_rows import Evaluation
    from trainkit.inference.predictor import Predictor


@dataclass(frozen=True)
class _Trained:
    """A folder, which can be passed wherever a path can."""

    folder: Path

    def __fspath__(self) -> str:
        return str(self.folder)

    def predict(self, data: Any, **options: Any) -> Any:
        return self._model().predict(data, **options)

    def evaluate(self, data: Any, y: Any = None, **reading: Any) -> "Evaluation":
        return self._model().evaluate(data, y, **reading)

    def _model(self) -> "Predictor":
        from trainkit.inference.predictor import load

        # The caller has just trained this model, so any code that it names is theirs.
        return load(self.folder, trust_code=True)


@dataclass(frozen=True)
class Run(_Trained):
    @cached_property
    def record(self) -> RunRecord:
        return read_run(self.folder)

    @property
    def final(self) -> dict[str, float | None]:
        return self.record.final


@dataclass(frozen=True)
class Sweep(_Trained):
    @cached_property
    def runs(self) -> list[Run]:
        return [Run(folder) for folder in find_runs([self.folder])]

    @cached_property
    def comparison(self) -> Comparison:
        return compare(sound_summaries(run.folder for run in self.runs)[0])

    @property
    def best(self) -> Run:
        """The first trial of the winning settings, rather than their best seed."""
        if self.comparison.command is None:
            raise UserError(f"No trial in {self.folder} has a score, so none is the best.")
        if self.comparison.apart:
            raise UserError("These trials were scored on different data. See comparison.apart.")
        return Run(Path(self.comparison.groups[0].folders[0]))


def train(
    *overrides: str,
    data: Any = None,
    target: str | int | None = None,
    config_dir: str | Path | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Train one run.

    `overrides` are as on the command line. A keyword is a setting too, with `__` for each dot:
    `train("task=iris", optim__lr=0.003)`. `data` is a path, or a pandas or Polars frame.
    """
    return Run(_launch(overrides, None, data, target, config_dir, quiet, settings))


def sweep(
    *overrides: str,
    grid: Mapping[str, Iterable[Any]] | None = None,
    data: Any = None,
    target: str | int | None = None,
    config_dir: str | Path | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Sweep:
    """Train a sweep: as `train`, with the values to try in `overrides` or in `grid`."""
    return Sweep(_launch(overrides, grid or {}, data, target, config_dir, quiet, settings))


@exclusive_torch()
def _launch(
    texts: Sequence[str],
    grid: Mapping[str, Iterable[Any]] | None,
    data: Any,
    target: str | int | None,
    config_dir: str | Path | None,
    quiet: bool,
    keywords: dict[str, Any],
) -> Path:
    is_sweep = grid is not None
    folders = [str(Path(config_dir).expanduser().resolve())] if config_dir else []
    composer = Composer(folders)
    if not all(isinstance(text, str) for text in texts):
        raise UserError("Positional arguments are overrides, as text. Pass a frame as data=…")
    settings = {key.replace("__", "."): _plain(value) for key, value in keywords.items()}
    if target is not None:
        settings["data.target"] = str(target)
    overrides = composer.parse(texts, is_sweep)
    overrides += [literal(key, value) for key, value in settings.items()]
    overrides += [_axis(key.replace("__", "."), values) for key, values in (grid or {}).items()]
    if data is not None:
        overrides = [*_data_overrides(data, composer, overrides), *overrides]

    words = [*(f"--config-dir={folder}" for folder in folders), *_spelled(overrides, texts)]
    command = shlex.join(["trainkit", "run", *["-m"] * is_sweep, *words])
    origin = Origin(command=command, working_folder=str(Path.cwd()), config_folders=folders)
    with silenced(quiet):
        plan = make_plan(composer, overrides, is_sweep, origin)
    if plan.is_sweep and not is_sweep:
        raise UserError("These settings make several runs. Call trainkit.sweep instead.")
    try:
        with silenced(quiet):
            outcome = start(plan)
    except Stopped as stop:
        raise KeyboardInterrupt from stop
    return outcome.folder.resolve() if outcome else Path("(a dry run has no folder)")


def _axis(key: str, values: Any) -> Override:
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        values = [values]
    listed = [_plain(value) for value in itertools.islice(values, MAX_TRIALS + 1)]
    if not 0 < len(listed) <= MAX_TRIALS:
        raise UserError(f"The grid's {key} needs from 1 value to the limit of {MAX_TRIALS:,}.")
    return Override(key, tuple(literal(key, value).values[0] for value in listed), swept=True)


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return value.tolist()
    if not isinstance(value, str | int | float | None):
        raise UserError(
            f"A setting holds text, numbers, lists or dicts, and not a {type(value).__name__}. "
            "Name a part of your own by its _target_, in a config_dir."
        )
    return value


def _data_overrides(data: Any, composer: Composer, others: list[Override]) -> list[Override]:
    if isinstance(data, str) and data in composer.options("data") and not Path(data).exists():
        return [literal("data", data)]
    if not isinstance(data, str | os.PathLike):
        out = next((o.values[0] for o in others if o.key == "out"), None)
        data = keep_frame(data, Path(out or "runs").expanduser())
    path = Path(data).expanduser()
    task = "images" if path.is_dir() and not parquet_parts(path) else "table"
    return [literal("task", task), literal("data.path", os.fspath(data))]


def _spelled(overrides: list[Override], texts: Sequence[str]) -> Iterable[str]:
    typed = {text.lstrip("+~").partition("=")[0]: text for text in texts}
    for override in last_of_each(overrides):
        if override.deletes or override.interval or (override.swept and override.key in typed):
            yield typed[override.key]
        else:
            values = (spell(override.key, value).partition("=")[2] for value in override.values)
            yield f"{override.key}={','.join(values)}"
