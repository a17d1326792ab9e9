"""The user's own config files: their size, and what a primary config leaves out."""

from pathlib import Path
from typing import Any

import yaml

from trainkit.common.errors import UserError
from trainkit.config.overrides import MAX_NESTING

MAX_VALUES = 100_000
_PARTS = {"data": "iris", "model": "mlp", "optim": "adam", "schedule": "constant",
          "loss": "standard", "callbacks": None, "metrics": None, "logger": None}  # fmt: skip
_RECIPES = ("task", "preset", "experiment")
GROUPS = ("task", *_PARTS, "preset", "experiment")


def group_of(entry: Any) -> str:
    """The group that an entry of a defaults list chooses from, if it does."""
    return str(next(iter(entry), "")).removeprefix("optional ") if isinstance(entry, dict) else ""


def completed_defaults(primary: Any, entries: list[Any]) -> list[Any]:
    """The defaults list of a primary config that does not build on ours, with what it lacks."""
    own, listed = list(primary.get("defaults") or []), set(map(group_of, entries))
    own += ["_self_"] * ("_self_" not in own)
    # A part that the file itself names must not be merged with the settings of another.
    named = {key for key, part in primary.items() if isinstance(part, dict) and "_target_" in part}
    parts = [{g: None if g in named else option} for g, option in _PARTS.items() if g not in listed]
    recipes = [{group: None} for group in _RECIPES if group not in listed]
    is_last = [group_of(entry).startswith("override ") for entry in own]  # as Hydra requires
    place = is_last.index(True) if any(is_last) else len(own)
    late = ["_self_"] if own[-1] == "_self_" and place < len(own) else []
    return ["schema", *parts, *own[:place], *late, *recipes, *own[place : len(own) - len(late)]]


def check_size(path: Path) -> None:
    """An alias counts each time it is used: a few lines of them can stand for billions."""
    with path.open("rb") as file:
        level, count = [yaml.compose(file, yaml.SafeLoader)], 0
    for _ in range(MAX_NESTING + 1):
        inner = [node.value for node in level if isinstance(node, yaml.CollectionNode)]
        if (count := count + sum(map(len, inner))) > MAX_VALUES:
            raise UserError(f"{path} holds more values than the limit of {MAX_VALUES:,}.")
        level = [each[1] if isinstance(each, tuple) else each for items in inner for each in items]
    if level:
        raise UserError(f"{path} is nested past the limit of {MAX_NESTING} levels.")
