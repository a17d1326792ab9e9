"""Reading a record's settings, and showing their values."""

from typing import Any

from trainkit.records.run import RunRecord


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
    return f"{value:.4g}" if isinstance(value, float) else str(value)
