"""Configs that an earlier release stored, which lack the settings added since."""

from typing import Any

from trainkit.config.nested import with_value
from trainkit.config.trainer import TrainerConfig
from trainkit.inputs.images import settings as images
from trainkit.inputs.series import settings as series
from trainkit.inputs.table import settings as table

# Each with the value that does what trainkit did before the setting existed.
_ADDED: dict[str, Any] = {
    "monitor": None,
    "monitor_mode": "auto",
    "metrics": {},
    "threshold": None,
    "refit": False,
    "data.all_rows": False,
    "early_stopping.at_epoch": None,
    "init_from": None,
    "tags": [],
    "notes": None,
    "logger": {},
    "sweep.fail_fast": False,
    "data.positive": None,
    **{f"data.{k}": v for kind in (table, series, images) for k, v in kind.BEFORE_ADDED.items()},
}
_TRAINER = {f"trainer.{name}": field.default for name, field in TrainerConfig.model_fields.items()}


def upgraded(config: dict[str, Any]) -> dict[str, Any]:
    added = _ADDED | _TRAINER
    if isinstance(config.get("data"), dict) and "_target_" in config["data"]:
        added |= {"data.preload": True, "data.num_workers": None}
    for key, value in added.items():
        section, _, name = key.rpartition(".")
        stored = config.get(section) if section else config
        if isinstance(stored, dict) and name not in stored:
            config = with_value(config, key, value)
    return config
