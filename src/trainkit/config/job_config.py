"""From what Hydra composed to the config that a plan stores."""

from datetime import datetime
from typing import Any

from trainkit.common.errors import UserError
from trainkit.config.composer import choices_of
from trainkit.config.hydra_settings import with_hydra_values
from trainkit.config.overrides import Interval, Override
from trainkit.config.references import references
from trainkit.config.template import adopted
from trainkit.config.validation import variables, without_unread

_NAMED_IN_THE_CONFIG = ("task", "preset", "experiment")

Axes = dict[str, list[Any] | Interval]


def refuse_unread(composed: dict[str, Any], overrides: list[Override]) -> None:
    """Any key may be set under one of the user's own, so a misspelt one would do nothing."""
    own, read = variables(composed), [f"{name}." for name in references(composed)]
    for key in (f"{o.key}." for o in overrides if o.key.partition(".")[0] in own):
        if not any(key.startswith(name) or name.startswith(key) for name in read):
            raise UserError(f"No setting refers to ${{{key[:-1]}}}, so it would change nothing.")


def without_hydra(
    composed: dict[str, Any], axes: Axes, now: datetime, env_set: dict[str, str]
) -> tuple[dict[str, Any], Axes]:
    """The config and the axes, in a form that no longer depends on Hydra."""
    named = {n: option for n, option in choices_of(composed).items() if n in _NAMED_IN_THE_CONFIG}
    config = adopted({key: value for key, value in composed.items() if key != "hydra"} | named)
    if axes and any("job.override_dirname" in name for name in references(config)):
        raise UserError("hydra.job.override_dirname is for one run. Trials' names hold their own.")
    config, axes = with_hydra_values([config, axes], composed, now, env_set)
    own = variables(composed)
    config = without_unread(config, own)
    if unread := [key for key in axes if key.partition(".")[0] in own.difference(config)]:
        raise UserError(f"No trial's setting refers to ${{{unread[0]}}}, so it cannot be swept.")
    return config, axes
