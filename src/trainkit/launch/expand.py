"""From a command's overrides to a checked plan. Hydra composes once for each choice of groups."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from trainkit.common.errors import UserError
from trainkit.common.terminal import paragraph
from trainkit.config.composer import Composer, choices_of
from trainkit.config.hydra_settings import (
    as_overrides,
    changed_settings,
    sampler_of,
    variables_to_set,
    with_hydra_values,
)
from trainkit.config.job_config import Axes, refuse_unread, without_hydra
from trainkit.config.nested import flatten, with_value
from trainkit.config.overrides import Override, for_hydra, last_of_each, parse, spell
from trainkit.config.references import substituted
from trainkit.config.schema import MAX_TRIALS, Config
from trainkit.config.trial import Origin
from trainkit.config.unused import refuse_unused
from trainkit.config.validation import settle
from trainkit.inputs.settings import DataConfig
from trainkit.launch.plan import Block, Plan, Point, choices_or_ends, combinations
from trainkit.launch.preset import compose_best
from trainkit.runs.summaries import REPEATS
from trainkit.targets.metric import VALIDATION_LOSS

_SWEEP_WIDE = ("out", "overwrite", "sweep", "hydra")
_OF_A_SEARCH = tuple(f"hydra.sweeper.{key}" for key in ("n_trials", "n_jobs", "sampler"))
_OF_A_RERUN = ("hydra.searchpath", "hydra.job.")
_MAX_COMPOSITIONS = 1000

JobConfig = Callable[[dict[str, Any], Axes], tuple[dict[str, Any], Axes]]


def make_plan(
    composer: Composer, overrides: Sequence[Override], multirun: bool, origin: Origin
) -> Plan:
    overrides = last_of_each(overrides)
    _refuse_sweep_wide(overrides)
    composed = _compose_first(composer, overrides)
    hydra, now = composed["hydra"], datetime.now()
    multirun = multirun or getattr(hydra["mode"], "name", hydra["mode"]) == "MULTIRUN"
    if renamed := list(as_overrides(composed, overrides, multirun)):
        overrides = [*overrides, *renamed]
        composed = _compose_first(composer, overrides)
    origin = origin.model_copy(update={"env_set": variables_to_set(composed, now)})
    grids = list(_grids(composer, composed, overrides))
    if not multirun:
        if any(len(o.values) > 1 or o.interval for grid in grids for o in grid):
            paragraph("This config lists values to sweep. Without -m, it is one run.", "")
        grids = [overrides]
    in_any_grid = [override for grid in grids for override in grid]
    _refuse_sweep_wide(in_any_grid)
    sampler = _sampler(composed, in_any_grid)
    _check_size(composer, grids, sampler is not None)
    fix = partial(without_hydra, now=now, env_set=origin.env_set)
    blocks = [each for grid in grids for each in _blocks(composer, grid, overrides, composed, fix)]
    _share_a_monitor(blocks)
    launcher = with_hydra_values(hydra["launcher"], composed, now, origin.env_set)
    plan = Plan(
        origin=origin,
        is_sweep=multirun or any(block.axes for block in blocks),
        launcher=launcher | {"name": hydra["runtime"]["choices"]["hydra/launcher"]},
        blocks=blocks,
        sampler=sampler,
        short_names=True,
    )
    if plan.is_search:
        plan.size = plan.first_config().sweep.trials * max(len(block.repeats) for block in blocks)
    else:
        plan.size = sum(math.prod(map(len, block.lists.values())) for block in blocks)
    _refuse_past_limit(plan.size)
    if not plan.is_search:
        plan.points = [
            Point(block=number, values=values)
            for number, block in enumerate(blocks)
            for values in combinations(block.lists)
        ]
    for point in plan.corners():  # reports a wrong value before torch is imported
        refuse_unused(plan.trial_at(point).config.data)
    return plan


def _sampler(composed: dict[str, Any], overrides: list[Override]) -> dict[str, Any] | None:
    """Also refuses the settings of a search where there is none."""
    sampler = sampler_of(composed)
    varied = [o for o in overrides if o.interval or (len(o.values) > 1 and o.key not in REPEATS)]
    if any(o.interval or sampler is not None for o in varied):
        return sampler
    # A file that describes a search may also serve for one run, such as its winner's.
    changed = [f"hydra.{key}" for key in changed_settings(composed)] if varied else []
    for key in (*(o.key for o in overrides), *changed):
        if key.startswith(_OF_A_SEARCH):
            raise UserError(
                f"{key} is for a search, which needs -m and either a range, such as "
                "'optim.lr=interval(0.001,0.1)', or choices and hydra/sweeper=optuna."
            )
    return None


def _is_sweep_wide(key: str) -> bool:
    return key.replace("/", ".").partition(".")[0] in _SWEEP_WIDE


def _refuse_sweep_wide(overrides: Sequence[Override]) -> None:
    for override in overrides:
        if override.swept and (_is_sweep_wide(override.key) or override.key == "refit"):
            raise UserError(f"{override.key} is one setting for the whole sweep, and cannot vary.")


def _sweep_wide_values(composed: dict[str, Any]) -> dict[str, Any]:
    launcher = {"hydra/launcher": composed["hydra"]["runtime"]["choices"]["hydra/launcher"]}
    ours = {key: composed.get(key) for key in _SWEEP_WIDE if key != "hydra"}
    return launcher | flatten(changed_settings(composed), "hydra.") | flatten(ours)


def _refuse_own_sweep_settings(
    first: dict[str, Any], composed: dict[str, Any], options: dict[str, Any]
) -> None:
    """Only the first config's launcher, folder and grids would be used."""
    used, wanted = _sweep_wide_values(first), _sweep_wide_values(composed)
    for key in used | wanted:
        if used.get(key) != wanted.get(key):
            chosen = " ".join(spell(group, option) for group, option in options.items())
            raise UserError(
                f"{key} is one setting for the whole sweep, but it is {wanted.get(key)} with "
                f"{chosen} and {used.get(key)} in the sweep's first config. Give it on the command "
                "line, or run the configs as separate sweeps."
            )


def _is_composed(composer: Composer, override: Override) -> bool:
    return not override.swept or composer.is_group(override.key)


def _compose_first(composer: Composer, overrides: Sequence[Override]) -> dict[str, Any]:
    """With the first option of each swept group."""
    return composer.compose([_first(o) for o in overrides if _is_composed(composer, o)])


def _first(override: Override) -> Override:
    if override.interval:
        raise UserError(f"{override.key} is a choice between names, and has no interval.")
    return replace(override, values=override.values[:1])


def _grids(
    composer: Composer, composed: dict[str, Any], overrides: list[Override]
) -> Iterator[list[Override]]:
    """The grids that the config itself asks for, where command-line overrides win."""
    shared = composed["hydra"]["sweeper"].get("params") or {}
    grids = composed["sweep"].get("grids") if isinstance(composed.get("sweep"), dict) else None
    for grid in grids if isinstance(grids, list) and grids else [{}]:
        written = shared | (grid if isinstance(grid, dict) else {})
        texts = [f"{k}={v}" if isinstance(v, str) else for_hydra(k, v) for k, v in written.items()]
        own = [parse(text, True, composer.loader) for text in texts]
        # A grid's keys count as swept even with one value, so that they label its trials.
        marked = [replace(override, swept=True) for override in own]
        yield last_of_each([*marked, *overrides])


def _check_size(composer: Composer, grids: list[list[Override]], is_search: bool) -> None:
    if not is_search and not any(override.interval for grid in grids for override in grid):
        _refuse_past_limit(sum(math.prod(len(o.values) or 1 for o in grid) for grid in grids))
    for grid in grids:
        _refuse_past_limit(math.prod(len(o.values) or 1 for o in grid if o.key in REPEATS))
        groups = math.prod(len(o.values) or 1 for o in grid if composer.is_group(o.key))
        if groups > _MAX_COMPOSITIONS:
            raise UserError(f"A sweep may combine config groups in up to {_MAX_COMPOSITIONS} ways.")


def _refuse_past_limit(trials: int) -> None:
    if trials > MAX_TRIALS:
        raise UserError(f"This sweep has {trials:,} trials, past the limit of {MAX_TRIALS:,}.")


def _blocks(
    composer: Composer,
    grid: list[Override],
    typed: list[Override],
    first: dict[str, Any],
    job_config: JobConfig,
) -> Iterator[Block]:
    fixed = [o for o in grid if not o.swept]
    groups = {o.key: o.values for o in grid if o.swept and composer.is_group(o.key)}
    axes = {o.key: o.interval or list(o.values) for o in grid if not _is_composed(composer, o)}
    start = [f"--config-name={composer.config_name}"] * (composer.config_name != "config")
    for settings in combinations(groups):
        chosen = [*fixed, *(Override(key, (option,)) for key, option in settings.items())]
        composed = first if grid == typed and not groups else composer.compose(chosen)
        _refuse_own_sweep_settings(first, composed, settings)
        if _is_own_data_under_the_default_task(composed, chosen):
            chosen = [Override("task", ("own",)), *chosen]
            composed = composer.compose(chosen)
        if choices_of(composed).get("preset") == "best":
            data = partial(_data_settings, axes=axes, job_config=job_config)
            composed = compose_best(composer, chosen, axes, data)
        refuse_unread(composed, grid)
        config, fixed_axes = job_config(composed, axes)
        spelled = [
            f"~{o.key}" if o.deletes else spell(o.key, o.values[0])
            for o in chosen
            if not _is_sweep_wide(o.key) or o.key.startswith(_OF_A_RERUN)
        ]
        yield Block(
            config=config,
            choices=choices_of(composed),
            overrides=start + spelled,
            settings=settings,
            axes=fixed_axes | _fold_axis(config, fixed_axes),
        )


def _is_own_data_under_the_default_task(composed: dict[str, Any], typed: list[Override]) -> bool:
    """The user's data must not take the name and the settings of the iris task."""
    is_default = choices_of(composed).get("task") == "iris" and all(o.key != "task" for o in typed)
    return is_default and isinstance(composed.get("data"), dict) and "_target_" in composed["data"]


def _first_config(values: dict[str, Any], axes: Axes) -> Config:
    for key, axis in axes.items():
        values = with_value(values, key, choices_or_ends(axis)[0])
    return settle(substituted(values, lambda name: 0 if name == "hydra:job.num" else ...))[0]


def _fold_axis(composed: dict[str, Any], axes: Axes) -> Axes:
    """Cross-validation is one more axis."""
    if "data.folds" in axes:
        raise UserError("data.folds cannot be swept. Give it one value.")
    data = _first_config(composed, axes).data
    return {"data.fold": list(range(data.folds))} if data.folds and data.fold is None else {}


def _data_settings(composed: dict[str, Any], axes: Axes, job_config: JobConfig) -> DataConfig:
    of_data = {key: axis for key, axis in axes.items() if key.startswith("data.")}
    return _first_config(*job_config(composed, of_data)).data


def _share_a_monitor(blocks: list[Block]) -> None:
    """Different losses do not compare, so a sweep over them monitors the standard one."""
    swept = {key.partition(".")[0] for block in blocks for key in block.axes}
    losses = {repr(block.config.get("loss")) for block in blocks}
    if "monitor" not in swept and ("loss" in swept or len(losses) > 1):
        for block in blocks:
            if block.config.get("monitor") is None:
                block.config["monitor"] = VALIDATION_LOSS.name
                block.overrides.append(f"monitor={VALIDATION_LOSS.name}")
