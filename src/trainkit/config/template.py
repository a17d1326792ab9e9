"""Configs in the layout of lightning-hydra-template, whose train.py reads keys of its own."""

from typing import Any

from trainkit.common.errors import UserError
from trainkit.config.references import OUTPUT_DIR

# Values that ask for what trainkit does anyway.
_AS_HERE: dict[str, tuple[Any, ...]] = {
    "train": (True,),
    "test": (True,),
    "ckpt_path": (None,),
    "seed": (None,),
    "trainer._target_": tuple(
        f"{package}{module}.Trainer"
        for package in ("lightning", "lightning.pytorch", "pytorch_lightning")
        for module in ("", ".trainer")
    ),
    "trainer.default_root_dir": ("${paths.output_dir}", f"${{{OUTPUT_DIR}}}"),
}
ADVICE = {
    "train": "To score a trained run, use trainkit evaluate.",
    "test": "Leave it out: the kept weights are tested if there is test data.",
    "ckpt_path": "Go on with trainkit resume DIR, or start from its weights with init_from.",
    "extras": "Take it out of the defaults list. --cfg job prints the config.",
    "paths": "No ${paths.…} refers to it, so take it out of the defaults list.",
    "task_name": "No ${task_name} refers to it, so leave it out. tags and notes label a run.",
}


def adopted(config: dict[str, Any]) -> dict[str, Any]:
    config = {k: dict(value) if isinstance(value, dict) else value for k, value in config.items()}
    for key, usual in _AS_HERE.items():
        section, _, name = key.rpartition(".")
        owner = config.get(section) if section else config
        if isinstance(owner, dict) and name in owner and owner[name] in usual:
            del owner[name]
    for key in ("callbacks", "logger"):  # null turns off all of them, or one
        if config.get(key) is None:
            config.pop(key, None)
        elif isinstance(parts := config[key], dict):
            config[key] = {name: part for name, part in parts.items() if part is not None}
    if metric := config.pop("optimized_metric", None):
        if config.get("monitor") not in (None, metric):
            raise UserError("optimized_metric and monitor are one setting, given twice. Keep one.")
        config["monitor"] = metric
    return config
