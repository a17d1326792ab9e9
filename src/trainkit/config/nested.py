"""Dotted keys over nested dicts."""

from collections.abc import Callable, Mapping
from typing import Any


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, dict) and value:
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def with_value(nested: Any, key: str, value: Any) -> Any:
    """A copy with `key` set as a Hydra override would set it. Untouched branches are shared."""
    head, _, rest = key.partition(".")
    if isinstance(nested, list) and head.isdecimal() and int(head) < len(nested):
        by_place = {str(place): item for place, item in enumerate(nested)}
        return list(with_value(by_place, key, value).values())
    parent = nested if isinstance(nested, dict) else {}
    if rest:
        return parent | {head: with_value(parent.get(head), rest, value)}
    if isinstance(value, dict) and isinstance(parent.get(head), dict):
        for inner, item in value.items():
            parent = with_value(parent, f"{head}.{inner}", item)
        return parent
    return parent | {head: value}


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def named_targets(value: Any, key: str = "") -> list[str]:
    """Every `_target_` in a config, or among the values of swept keys."""
    if isinstance(value, dict):
        return [found for name, item in value.items() for found in named_targets(item, name)]
    if isinstance(value, list):
        return [found for item in value for found in named_targets(item, key)]
    return [str(value)] if str(key).endswith("_target_") else []
