"""`preset=best`: which of the recipes under conf/preset suits the data, and its sizes."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from trainkit.config.schema import Config

_KINDS = {"images": "images", "digits": "images", "sequence": "series", "sine": "series"}


@dataclass(frozen=True)
class Recipe:
    option: str  # of the `preset` group
    # Values that follow from the data, for the keys that the recipe leaves as `auto`.
    derived: dict[str, Any] = field(default_factory=dict)


def choose_recipe(config: Config) -> Recipe:
    kind = _KINDS.get(config.data.source, "tables")
    recipe: Recipe = import_module(f"trainkit.presets.{kind}").choose(config)
    return recipe
