"""Building the model, optimiser, schedule, loss, metric or callback that a `_target_` names."""

import inspect
import pkgutil
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from trainkit.common.errors import OUT_OF_MEMORY, UserError, did_you_mean, is_out_of_memory

# Hydra's `_partial_` and `_convert_` ask for what happens here anyway.
_HYDRA_KEYS = ("_target_", "_args_", "_partial_", "_convert_")


class _Call(NamedTuple):
    function: partial[Any]
    missing: list[str]  # required arguments that it still lacks


def build(spec: Mapping[str, Any], **offered: Any) -> Any:
    """Call `spec["_target_"]` with the spec's other keys, and those of `offered` that it names.

    This runs whatever code the spec names, so check first a spec that is not the user's own.
    """
    return _finish(_prepare(spec, offered), spec, offered)


def build_function(spec: Mapping[str, Any], **offered: Any) -> Any:
    """A function of predictions and targets: the one that the spec names, or what that builds."""
    call = _prepare(spec, offered)
    is_the_function = inspect.isfunction(call.function.func) and len(call.missing) == 2
    return call.function if is_the_function else _finish(call, spec, offered)


def _finish(call: _Call, spec: Mapping[str, Any], offered: Mapping[str, Any]) -> Any:
    if call.missing:
        sizes = [f"{k}={v}" for k, v in offered.items() if isinstance(v, int | tuple)]
        known = f" Filled in, where it names them: {', '.join(sizes)}."
        raise UserError(
            f"{spec['_target_']} needs {' and '.join(call.missing)}, which its YAML does not set."
            + (known if sizes else "")
        )
    return call.function()


@contextmanager
def blamed(opening: str) -> Iterator[None]:
    """Turn any error into a UserError that names the last line of user code that ran."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise MemoryError(OUT_OF_MEMORY) from error
        user_lines = [
            f" ({frame.filename}, line {frame.lineno})"
            for frame in traceback.extract_tb(error.__traceback__)[1:]
            if not _is_library(frame.filename)
        ]
        cause = f"{type(error).__name__}: {error}{user_lines[-1]}" if user_lines else str(error)
        raise UserError(f"{opening}: {cause.rstrip('.')}.") from error


def _is_library(file: str) -> bool:
    homes = (Path(__file__).parents[1], Path(inspect.__file__).parent)
    return "site-packages" in file or any(map(Path(file).is_relative_to, homes))


def _prepare(spec: Mapping[str, Any], offered: Mapping[str, Any]) -> _Call:
    target = spec["_target_"]
    factory, parameters = _inspect(target)
    positional = _built(spec.get("_args_", []))
    named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    names = [p.name for p in named[len(positional) :]]
    given = {key: _built(value) for key, value in spec.items() if key not in _HYDRA_KEYS}
    for key in given:
        if key not in names and not any(p.kind is p.VAR_KEYWORD for p in parameters):
            raise UserError(f'{target} has no setting "{key}". {did_you_mean(key, names)}')
    keywords = {key: value for key, value in offered.items() if key in names} | given
    required = [p.name for p in named[len(positional) :] if p.default is p.empty]
    missing = [name for name in required if name not in keywords]
    return _Call(partial(factory, *positional, **keywords), missing)


def _built(value: Any) -> Any:
    if isinstance(value, list):
        return [_built(item) for item in value]
    if isinstance(value, dict) and "_target_" in value:
        from hydra.utils import instantiate  # slow to import, and predicting seldom needs it

        return instantiate(value, _convert_="all")
    return value


def _inspect(target: str) -> tuple[Callable[..., Any], list[inspect.Parameter]]:
    try:
        factory = pkgutil.resolve_name(target)
        return factory, list(inspect.signature(factory).parameters.values())
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        advice = (
            "Lightning is named pytorch_lightning here."
            if target.startswith("lightning.")
            else "Check the spelling of _target_, and keep its module in the working folder or "
            "the config folder."
        )
        raise UserError(f'Cannot load "{target}": {error}. {advice}') from error
