"""Reading a record's settings, and showing their values."""

from pathlib import Path
from typing import Any

from trainkit.config.nested import flatten
from trainkit.runs.record import RunRecord


def setting(record: RunRecord, key: str) -> Any:
    """The value of a key such as `optim.lr`, or None where this run has no such setting."""
    value: Any = record.config
    for name in key.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def as_text(value: Any) -> str:
    """A setting's value for a table, much as it would be typed."""
    if isinstance(value, list):
        return f"[{','.join(map(as_text, value))}]"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if not isinstance(value, float):
        return str(value)
    typed = f"{value:.8g}"  # what a person typed keeps its digits, and what was drawn is rounded
    return typed if float(typed) == value else f"{value:.4g}"


def title(config: dict[str, Any], target: str) -> str:
    """What was learned from, which is the user's file or else the data's name, and what of it."""
    flat = flatten(config)
    path, horizon = flat.get("data.path"), flat.get("data.horizon", 1)
    source = Path(str(path)).name if path else flat.get("data.source")
    return f"{source}: predicting {target}" + f", {horizon} steps ahead" * (horizon != 1)
