"""Command-line overrides in Hydra's grammar, except that paths and column names are as typed."""

import math
import os.path
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, get_args

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Quote, QuotedString, RangeSweep
from hydra.errors import HydraException
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from trainkit.common.errors import UserError
from trainkit.config.nested import map_text
from trainkit.config.schema import MAX_TRIALS
from trainkit.config.validation import escape
from trainkit.inputs.settings import DataConfig

MAX_NESTING = 16
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_PATH_INTERPOLATION = re.compile(r"(\$\{(?:oc\.env:|now:|hydra[:.])[^{}]*\})")
_KEYWORDS = ("null", "true", "false", "inf", "nan")
_SYNTAX_ADVICE = "Check its brackets and commas, and quote text with spaces or punctuation."
_ALIASES = {
    "hydra.run.dir": "out",
    "hydra.sweep.dir": "out",
    "hydra.launcher": "hydra/launcher",
    "hydra.sweeper": "hydra/sweeper",
}


class Interval(BaseModel):
    """A range for a search to draw from."""

    low: float
    high: float
    log: bool = False
    whole: bool = False

    def __str__(self) -> str:
        span = f"{self.low:g} to {self.high:g}"
        return span + ", whole" * self.whole + ", on a log scale" * self.log


@dataclass(frozen=True)
class Override:
    key: str
    values: tuple[Any, ...] = ()  # as OmegaConf reads them, so a literal `${` is escaped
    swept: bool = False
    interval: Interval | None = None
    deletes: bool = False
    adds: bool = False  # typed with a +


def parse(text: str, multirun: bool, loader: ConfigLoader) -> Override:
    key, equals, value = text.partition("=")
    if key.startswith("~"):
        return Override(key[1:], deletes=True)
    key = key.lstrip("+")
    key = _ALIASES.get(key, key)
    if not equals or not key:
        raise UserError(f'"{text}" is not an override. Write key=value, such as optim.lr=0.01.')
    if (kind := verbatim_keys().get(key)) and not (multirun and value.startswith("choice(")):
        return _parse_verbatim(key, value, kind, multirun)
    override = _parse_grammar(key, value, loader)
    if override.swept and not multirun:
        raise UserError(
            f"{text} names several values. Add -m to sweep over them, or write a list as [a,b]."
        )
    return replace(override, adds=text.startswith("+"))


def last_of_each(overrides: Sequence[Override]) -> list[Override]:
    """Of several overrides of one key, the last wins."""
    return list({override.key: override for override in overrides}.values())


def spell(key: str, value: Any) -> str:
    """The override that `parse` reads back as this value."""
    return f"{key}={_spell_value(value, key not in verbatim_keys())}"


def _spell_value(value: Any, bare_words: bool) -> str:
    if isinstance(value, list):
        return f"[{','.join(_spell_value(item, bare_words) for item in value)}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{k}:{_spell_value(v, bare_words)}' for k, v in value.items())}}}"
    if not isinstance(value, str):
        return "null" if value is None else repr(value).lower()
    plain = r"[A-Za-z_][\w./-]*" if bare_words else r"[\w./-]+"
    if re.fullmatch(plain, value, re.ASCII) and value.lower() not in _KEYWORDS:
        return value
    return QuotedString(value, Quote.single).with_quotes()


def for_hydra(key: str, value: Any) -> str:
    return f"{key}={_spell_value(value, bare_words=True)}"


@cache
def verbatim_keys() -> dict[str, str]:
    """The keys whose values are taken as typed, each as "text", "path", "folder" or "list"."""
    kinds = {"out": "folder", "init_from": "path", "tags": "list", "notes": "text"}
    for name, field in DataConfig.model_fields.items():
        annotations = [meta for arg in get_args(field.annotation) for meta in get_args(arg)]
        for info in (*annotations, field):
            if isinstance(info, FieldInfo) and isinstance(info.json_schema_extra, dict):
                kinds[f"data.{name}"] = str(info.json_schema_extra["verbatim"])
    return kinds


def _parse_grammar(key: str, value: str, loader: ConfigLoader) -> Override:
    if max(_depths(value), default=0) > MAX_NESTING:
        raise UserError(f"The value of {key} is nested past the limit of {MAX_NESTING} levels.")
    try:
        [parsed] = OverridesParser.create(loader).parse_overrides([f"{key}={value}"])
        if not parsed.is_sweep_override():
            return Override(key, (parsed.value(),))
        sweep = parsed.value()
        if isinstance(sweep, IntervalSweep):
            return Override(key, swept=True, interval=_interval(key, sweep))
        if isinstance(sweep, RangeSweep):
            _check_range(key, sweep)
        values = tuple(_plain(item) for item in parsed.sweep_iterator())
    except HydraException as error:
        # The parser has only jargon to offer, but a function such as range() says what is wrong.
        in_a_function = "while evaluating" in str(error)
        advice = str(error.__cause__).strip() if in_a_function else _SYNTAX_ADVICE
        raise UserError(f"Cannot read {key}={value[:80]}\n{advice}") from error
    if not values:
        raise UserError(f"{key}={value} holds no values, so there is nothing to sweep.")
    return Override(key, values, swept=True)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.text if isinstance(value, QuotedString) else value


def _interval(key: str, sweep: Any) -> Interval:
    log = "log" in sweep.tags
    if not (0 if log else -math.inf) < sweep.start < sweep.end < math.inf:
        raise UserError(f"The interval of {key} must rise, and on a log scale stay above 0.")
    whole = isinstance(sweep.start, int) and isinstance(sweep.end, int)
    return Interval(low=sweep.start, high=sweep.end, log=log, whole=whole)


def _check_range(key: str, sweep: Any) -> None:
    if sweep.step == 0 or not (sweep.stop - sweep.start) / sweep.step <= MAX_TRIALS:
        raise UserError(f"The range of {key} is past the limit of {MAX_TRIALS:,} trials.")


def _depths(text: str) -> list[int]:
    """How many brackets are open after each character."""
    depths = [0]
    for character in text:
        depths.append(max(0, depths[-1] + (character in "([{") - (character in ")]}")))
    return depths[1:]


def _split(text: str) -> list[str]:
    """Cut at the commas that are outside brackets and quoted items."""
    masked = re.sub(rf"(?:^|(?<=[,\[]))\s*(?:{_QUOTED})", lambda match: "_" * len(match[0]), text)
    cuts = [i for i, depth in enumerate(_depths(masked)) if masked[i] == "," and not depth]
    return [text[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(text)], strict=True)]


def _parse_verbatim(key: str, value: str, kind: str, multirun: bool) -> Override:
    is_one = not value.strip(",") or (kind in ("path", "folder") and os.path.lexists(value))
    # The commas of a note, or of tags outside brackets, do not ask for a sweep.
    is_one = is_one or key == "notes" or (key == "tags" and not value.startswith("["))
    items = _split(value) if multirun and not is_one else [value]
    return Override(key, tuple(_verbatim(item, kind) for item in items), swept=len(items) > 1)


def _verbatim(text: str, kind: str) -> Any:
    if kind == "list":
        inner = text[1:-1] if text.startswith("[") and text.endswith("]") else text
        return [_verbatim(item.strip(), "text") for item in _split(inner) if item.strip()]
    if text == "null":
        return None
    if re.fullmatch(_QUOTED, text, re.DOTALL):
        # As in Hydra, a backslash escapes only a quote, or a backslash before one.
        text = re.sub(rf"(\\+)(?={text[0]})", lambda m: m[1][: len(m[1]) // 2], text)[1:-1]
        if "\\${" in text:
            return text  # escaped already, as `spell` leaves it
    if kind == "folder" and not os.path.lexists(text):
        return text  # a folder that is yet to be made may be named after any setting
    if kind == "path" and "${" in text and not Path(text).exists():
        pieces = _PATH_INTERPOLATION.split(text)
        return "".join(piece if i % 2 else escape(piece) for i, piece in enumerate(pieces))
    return escape(text)


def literal(key: str, value: Any) -> Override:
    """A value from Python or from a command's own arguments, in which nothing is special."""
    return Override(key, (map_text(value, escape),))
