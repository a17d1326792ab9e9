"""Strict JSON, written atomically and checked on reading."""

from pathlib import Path
from typing import Any, TypeVar

import orjson
from pydantic import BaseModel, ValidationError

from trainkit.common.errors import UserError
from trainkit.common.files import write_atomically

MAX_BYTES = 2**30

Schema = TypeVar("Schema", bound=BaseModel)


def write_json(path: Path, fields: dict[str, Any], compact: dict[str, Any] | None = None) -> None:
    """Write `fields` indented, then each item of the `compact` fields on a line of its own.

    NaN and infinity become null.
    """
    lines = {name: _line_by_line(items) for name, items in (compact or {}).items()}
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
    write_atomically(path, orjson.dumps(fields | lines, option=options))


def _line_by_line(items: dict[str, Any] | list[Any]) -> Any:
    if isinstance(items, dict):
        return {key: _one_line(item) for key, item in items.items()}
    return [_one_line(item) for item in items]


def _one_line(value: Any) -> orjson.Fragment:
    return orjson.Fragment(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY))


def read_json(path: Path, schema: type[Schema]) -> Schema:
    if not path.is_file():
        raise UserError(f"{path} does not exist. Name a folder that trainkit wrote.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MB.")
    try:
        return schema.model_validate_json(path.read_bytes(), strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][:6])) or "the file"
        raise damaged(path, f"{place}: {first['msg']}") from error


def damaged(path: Path, evidence: str) -> UserError:
    return UserError(f"{path} is damaged, or not from this version of trainkit ({evidence}).")
