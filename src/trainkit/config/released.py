"""Configs that an earlier release stored, which lack the settings added since."""

from typing import Any

from trainkit.config.nested import with_value
from trainkit.inputs.images import settings as images
from trainkit.inputs.series import settings as series
from trainkit.inputs.table import settings as table

# Each with the value that does what trainkit did before the setting existed.
_ADDED: dict[str, Any] = {
    "monitor": None,
    "monitor_mode": "auto",
    "metrics": {},
    "data.positive": None,
    **{f"data.{k}": v for kind in (table, series, images) for k, v in kind.BEFORE_ADDED.items()},
}


def upgraded(config: dict[str, Any]) -> dict[str, Any]:
    for key, value in _ADDED.items():
        section, _, name = key.rpartition(".")
        stored = config.get(section) if section else config
        if isinstance(stored, dict) and name not in stored:
            config = with_value(config, key, value)
    return config
