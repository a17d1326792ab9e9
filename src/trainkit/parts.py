"""Building the model, optimiser, schedule, loss or callback that a `_target_` names."""

import inspect
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any

from trainkit.errors import UserError, did_you_mean


def build(spec: Mapping[str, Any], **offered: Any) -> Any:
    """Call `spec["_target_"]` with the spec's other keys, and those of `offered` that it names.

    This runs whatever code the spec names, so check first a spec that is not the user's own.
    """
    target = spec["_target_"]
    factory, names, takes_any = _inspect(target)
    given = {key: _built(value) for key, value in spec.items() if key != "_target_"}
    for key in given:
        if key not in names and not takes_any:
            raise UserError(f'{target} has no setting "{key}". {did_you_mean(key, names)}')
    return factory(**{key: value for key, value in offered.items() if key in names} | given)


def _built(value: Any) -> Any:
    if isinstance(value, list):
        return [_built(item) for item in value]
    if isinstance(value, dict) and "_target_" in value:
        from hydra.utils import instantiate  # slow to import, and predicting seldom needs it

        return instantiate(value, _convert_="all")
    return value


def _inspect(target: str) -> tuple[Callable[..., Any], list[str], bool]:
    try:
        factory = pkgutil.resolve_name(target)
        parameters = inspect.signature(factory).parameters.values()
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise UserError(
            f'Cannot load "{target}": {error}. Check the spelling of _target_, and keep its '
            "module in the working folder or the config folder."
        ) from error
    names = [p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    return factory, names, any(p.kind is p.VAR_KEYWORD for p in parameters)
