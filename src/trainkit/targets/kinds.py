"""The kinds of target."""

from typing import Any

from trainkit.targets.classes import Classes
from trainkit.targets.forecasts import Forecasts
from trainkit.targets.outputs import Outputs
from trainkit.targets.quantities import Quantities
from trainkit.targets.target import Target

# By `objective`, as records and exports store it.
TARGETS: dict[str, type[Target]] = {
    "classification": Classes,
    "regression": Quantities,
    "forecast": Forecasts,
    "own": Outputs,
}


def stored_target(fields: Any) -> Target:
    """From model.json. Raises pydantic's error if the fields fit no kind."""
    objective = str(fields.get("objective")) if isinstance(fields, dict) else ""
    return TARGETS.get(objective, Classes).model_validate(fields)
