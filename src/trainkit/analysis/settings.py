"""Reading a record's config by dotted key, and spelling overrides for a shell."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from trainkit.records.run import RunRecord


def setting(record: RunRecord, key: str) -> Any:
    """The value of a key such as `optim.lr`, or None where this run has no such setting."""
    value: Any = record.config
    for name in key.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for name, value in config.items():
        if isinstance(value, dict) and value:
            flat |= flatten(value, f"{prefix}{name}.")
        else:
            flat[prefix + name] = value
    return flat


def spell(value: Any) -> str:
    """A value as the command line takes it."""
    if isinstance(value, list):
        return f"[{','.join(map(_spell_item, value))}]"
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _spell_item(value: Any) -> str:
    if isinstance(value, str) and not re.fullmatch(r"[\w.-]+", value):
        return '"' + value.replace('"', '\\"') + '"'
    return spell(value)


def overrides(changes: Mapping[str, Any]) -> str | None:
    """Overrides that are safe to paste into a shell, or None if there are none."""
    return shlex.join(f"{key}={spell(value)}" for key, value in changes.items()) or None
