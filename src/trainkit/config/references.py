"""Interpolations, `${…}`, read as text: some are fixed early, and some stay open on record."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from trainkit.config.nested import map_text

OUTPUT_DIR = "hydra:runtime.output_dir"
_UNESCAPED = r"(?<!\\)((?:\\\\)*)\$\{\s*"
_INNERMOST = re.compile(_UNESCAPED + r"([^{}]*?)\s*\}")


def substituted(config: Any, value_of: Callable[[str], Any]) -> Any:
    """`value_of` gives what stands for `${name}`, or `...` to leave it as it is."""

    def in_text(match: re.Match[str]) -> str:
        value = value_of(match[2])
        return match[0] if value is ... else f"{match[1]}{value}"

    def change(text: str) -> Any:
        if (whole := _INNERMOST.fullmatch(text)) and not whole[1]:  # which keeps its type
            return text if (value := value_of(whole[2])) is ... else value
        return _INNERMOST.sub(in_text, text)

    return map_text(config, change)


def references(value: Any) -> Iterator[str]:
    """The key, or the resolver and its argument, that each interpolation starts with."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from references(item)
    elif isinstance(value, str):
        for _, name in re.findall(_UNESCAPED + r"([^{}$]*)", value):
            yield name.strip().removeprefix("oc.select:")


def read_sections(config: Mapping[str, Any]) -> set[str]:
    """The top-level keys that some other one refers to."""
    pairs = ((key, name) for key, value in config.items() for name in references(value))
    return {top for key, name in pairs if (top := re.split(r"[.\[,]", name.lstrip("."))[0]) != key}


def may_read_environment(value: Any, flat: Mapping[str, Any], depth: int = 16) -> bool:
    """False only if every interpolation plainly leads to values of the config itself."""
    for name in references(value):
        read = [item for key, item in flat.items() if f"{key}.".startswith(f"{name}.")]
        if not (read and depth) or may_read_environment(read, flat, depth - 1):
            return True
    return False
