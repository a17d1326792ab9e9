"""From a composed dict to a typed Config, or to a message that says what to change."""

import atexit
import difflib
import json
import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import ValidationError

from trainkit.common.errors import UserError, did_you_mean, near_miss
from trainkit.config.components import LossConfig, ModelConfig, OptimConfig, Part, ScheduleConfig
from trainkit.config.lightning_names import INSTEAD_OF
from trainkit.config.nested import flatten, map_text, with_value
from trainkit.config.references import OUTPUT_DIR, may_read_environment, read_sections, substituted
from trainkit.config.schema import Config, section_defaults
from trainkit.config.template import ADVICE

_ENVIRONMENT = re.compile(r"\$\{\s*oc\.env\s*:\s*(\w+)")
_MAX_PROBLEMS = 4
_FOLDER = "TRAINKIT_OUTPUT_DIR_MARK"
_PARTS: dict[str, type[Part]] = {
    "model": ModelConfig,
    "optim": OptimConfig,
    "schedule": ScheduleConfig,
}
# Other tools' names for our settings, which no spelling distance would find.
_OUR_NAME = {"learning_rate": "lr", "epochs": "max_epochs", "output": "out", "layers": "hidden"}
# By pydantic's type of error, whose context fills the braces.
_WANTED = {
    "int_type": "be an integer",
    "float_type": "be a number",
    "finite_number": "be a finite number",
    "string_type": "be a string",
    "string_too_short": "not be empty",
    "bool_type": "be a boolean",
    "list_type": "be a list",
    "literal_error": "be {expected}",
    "greater_than": "be greater than {gt:g}",
    "greater_than_equal": "be greater than or equal to {ge:g}",
    "less_than": "be less than {lt:.10g}",
    "less_than_equal": "be less than or equal to {le:.10g}",
    "too_short": "have at least {min_length} items",
    "too_long": "have at most {max_length} items",
}


def escape(text: str) -> str:
    """Stop OmegaConf from reading `${…}` in a user's text as an interpolation."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def settle(composed: dict[str, Any], folder: Path | None = None) -> tuple[Config, dict[str, Any]]:
    """The typed config, and the form to record, which gives the same config when read back.

    What comes from the environment may be a secret, so the record keeps it unresolved. So it does
    the trial's `folder`, since a record may be moved, or run again elsewhere.
    """
    text = repr(composed)
    if "${" not in text:
        config = _validate(composed)
        return config, config.model_dump()
    marked = substituted(composed, lambda name: _FOLDER if name == OUTPUT_DIR else ...)
    own = variables(composed)
    values = {key: value for key, value in _resolve(marked).items() if key not in own}
    config = _validate(values)
    recorded = map_text(config.model_dump(), escape)
    if "oc.env" in text:
        flat = flatten(marked)
        for key, value in flat.items():
            if key.partition(".")[0] in own or may_read_environment(value, flat):
                recorded = with_value(recorded, key, value)
        recorded = without_unread(recorded, own)
    if _FOLDER in repr(values):
        if _FOLDER in (config.out or ""):
            raise UserError(f"out cannot refer to ${{{OUTPUT_DIR}}}, which is that very folder.")
        path = str(folder or trial_stand_in())
        config = _validate(map_text(values, lambda each: each.replace(_FOLDER, path)))
    return config, map_text(recorded, lambda each: each.replace(_FOLDER, f"${{{OUTPUT_DIR}}}"))


def variables(composed: dict[str, Any]) -> set[str]:
    """The user's own top-level keys, such as `paths`, which are there for others to refer to."""
    return read_sections(composed).intersection(composed) - {"hydra", *Config.model_fields}


def without_unread(config: dict[str, Any], own: set[str]) -> dict[str, Any]:
    while unread := own.intersection(config) - variables(config):
        config = {key: value for key, value in config.items() if key not in unread}
    return config


def trial_stand_in() -> Path:
    """Stands for a trial's folder while it is checked, before it has one."""
    return Path(_scratch().name)


@cache
def _scratch() -> TemporaryDirectory[str]:
    atexit.register((folder := TemporaryDirectory(prefix="trainkit-")).cleanup)
    return folder


def check_keys(composed: dict[str, Any]) -> None:
    """Refuse unknown keys alone, for showing a config that may not be complete yet."""
    others = {"hydra", *variables(composed)}
    values = {key: value for key, value in composed.items() if key not in others}
    try:
        Config.model_validate(values)
    except ValidationError as error:
        if unknown := [each for each in error.errors() if each["type"] == "extra_forbidden"]:
            raise UserError("\n".join(_problems(unknown, values))) from None


def environment_names(recorded: dict[str, Any]) -> list[str]:
    """The environment variables that a config reads."""
    return _ENVIRONMENT.findall(repr(recorded))


def without_secrets(message: str, recorded: dict[str, Any]) -> str:
    """Take out of an error's text whatever the config read from the environment."""
    for name in environment_names(recorded):
        if secret := os.environ.get(name):
            message = message.replace(secret, f"${{oc.env:{name}}}")
    return message


def _resolve(composed: dict[str, Any]) -> dict[str, Any]:
    try:
        resolved: Any = OmegaConf.to_container(OmegaConf.create(composed), resolve=True)
    except OmegaConfBaseException as error:
        reason = str(error).splitlines()[0]
        if unset := re.search(r"Environment variable '(\w+)' not found", reason):
            reason = f"{unset[0]}. Set it, or give it a default: ${{oc.env:{unset[1]},VALUE}}."
        raise UserError(f"{error.full_key}: {reason}") from error
    return resolved


def _check_names(value: Any, key: str) -> None:
    """JSON keys are strings, so a record could not store any other kind."""
    if isinstance(value, list):
        for item in value:
            _check_names(item, key)
    elif isinstance(value, dict):
        for name, item in value.items():
            if not isinstance(name, str):
                raise UserError(f"{key} has the key {name}, but keys must be text. Quote it.")
            _check_names(item, f"{key}.{name}")


def _validate(values: dict[str, Any]) -> Config:
    for key, value in values.items():
        _check_names(value, key)
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        problems = list(_problems(error.errors(), values))
        raise UserError("\n".join(problems[:_MAX_PROBLEMS])) from None


def _problems(errors: list[Any], values: dict[str, Any]) -> Iterator[str]:
    by_key: dict[str, list[Any]] = {}
    for error in errors:
        by_key.setdefault(_key_of(error, values), []).append(error)
    # A misspelt key also leaves the right one missing, so it is reported first.
    for key, (first, *others) in sorted(by_key.items(), key=lambda item: _is_missing(item[1][0])):
        if first["type"] == "extra_forbidden":
            yield _unknown(next(iter(flatten({key: first["input"]}))), values)
        elif _is_missing(first):
            yield f"{key} is not set."
        elif first["type"] == "value_error":
            yield str(first["ctx"]["error"])
        else:
            wanted = " or ".join(_wanted(error, key) for error in (first, *others))
            given = json.dumps(first["input"], default=str, ensure_ascii=False)[:60]
            yield f"{key} is {given}, but {wanted}.{_hint(first)}"


def _is_missing(error: Any) -> bool:
    return error["type"] == "missing"


def _key_of(error: Any, values: Any) -> str:
    """The dotted key, without the names of union members that pydantic adds to it."""
    parts = []
    for part in error["loc"]:
        if isinstance(values, dict) and (part in values or _is_missing(error)):
            parts.append(str(part))
            values = values.get(part)
    return ".".join(parts)


def _wanted(error: Any, key: str) -> str:
    if error["type"] in ("model_type", "dict_type"):
        inner = section_defaults().get(key)
        example = f", such as {key}.{next(iter(inner))}" if isinstance(inner, dict) else ""
        if (section := key.partition(".")[0]) in ("callbacks", "metrics") and section != key:
            example = f": each {section[:-1]} goes under a name, as in `mine: {{_target_: …}}`"
        return f"should be a section with keys of its own{example}"
    if wanted := _WANTED.get(error["type"]):
        return f"should {wanted.format_map(error.get('ctx', {}))}"
    return f"that is refused ({error['msg']})"


def _hint(error: Any) -> str:
    if error["type"] == "int_type" and type(error["input"]) is float and not error["input"] % 1:
        return " For a search over whole numbers, write int(interval(LOW,HIGH))."
    if error["type"] != "literal_error":
        return ""
    hint = near_miss(str(error["input"]), error["ctx"]["expected"].split("'")[1::2])
    return f" {hint}" if hint else ""


def _unknown(key: str, values: dict[str, Any]) -> str:
    if key.startswith("trainer.") and (instead := INSTEAD_OF.get(key.removeprefix("trainer."))):
        return f"Lightning's {key} is not a setting here. {instead.replace('`', '')}"
    if advice := ADVICE.get(top := key.partition(".")[0]):
        return f'There is no setting "{top}". {advice}'
    known = [*Config.model_fields, *flatten(section_defaults())]
    known += [f"loss.{name}" for name in LossConfig.model_fields]
    for section, part in _PARTS.items():
        fields = part.schema_for(values.get(section)).model_fields
        known += [f"{section}.{name}" for name in fields if name != "factory"]
    return f'There is no setting "{key}". {_of_another_part(key) or _nearest_key(key, known)}'


def _of_another_part(key: str) -> str:
    section, _, name = key.partition(".")
    owners = [
        target.rpartition(".")[2]
        for target, schema in Part.typed.items()
        if section in _PARTS and issubclass(schema, _PARTS[section]) and name in schema.model_fields
    ]
    return f"It needs another {section}=…: {', '.join(owners)}." if owners else ""


def _nearest_key(key: str, known: list[str]) -> str:
    """By the last part of the key: the same anywhere, a near one beside it, a near one anywhere."""
    section, _, name = key.rpartition(".")
    name = _OUR_NAME.get(name, name)
    anywhere = {k.rpartition(".")[2]: k for k in reversed(known)}
    beside = {k.rpartition(".")[2]: k for k in known if k.rpartition(".")[0] == section}
    for keys, cutoff in ((anywhere, 1.0), (beside, 0.6), (anywhere, 0.8)):
        if nearest := difflib.get_close_matches(name.casefold(), keys, 1, cutoff):
            return f'Did you mean "{keys[nearest[0]]}"?'
    return did_you_mean(name, beside) if beside else did_you_mean(key, Config.model_fields)
