"""Wording a finding's suggestion."""

import shlex
from collections.abc import Mapping
from typing import Any

from trainkit.config.overrides import literal, spell
from trainkit.runs.record import Finding, RunRecord
from trainkit.runs.settings import setting

_HIGHEST_USUAL_RATE = 0.1


def finding(kind: str, message: str, changes: Mapping[str, Any]) -> Finding:
    """A finding whose overrides are safe to paste into a shell."""
    words = (spell(key, literal(key, value).values[0]) for key, value in changes.items())
    return Finding(kind=kind, message=message, suggestion=shlex.join(words) or None)


def scaled_rate(record: RunRecord, factor: float) -> dict[str, float]:
    rate = setting(record, "optim.lr")
    if not isinstance(rate, int | float):
        return {}
    scaled = float(f"{rate * factor:.2g}")
    # A tenth of a wild rate is still wild.
    return {"optim.lr": min(scaled, _HIGHEST_USUAL_RATE) if factor <= 0.1 else scaled}


def applicable(record: RunRecord, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Those changes that this run's parts have a setting for, and do not have already."""
    return {
        key: value for key, value in changes.items() if setting(record, key) not in (None, value)
    }
