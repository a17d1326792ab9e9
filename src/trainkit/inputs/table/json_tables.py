"""Reading JSON: one record to a line, a list of records, or the layouts that pandas writes."""

import re
from collections.abc import Iterator
from typing import Any

import orjson

from trainkit.common.errors import UserError
from trainkit.inputs.table.frames import read_frame
from trainkit.inputs.table.table import Table, check_size


def read_json(content: bytes, source: str) -> Table:
    content = content.removeprefix(b"\xef\xbb\xbf")
    if not content.strip():
        raise UserError(f"{source} is empty.")
    if b"NaN" in content:  # Python writes it, though JSON has no such value
        content = re.sub(rb"([:,\[]\s*)NaN(?=\s*[,}\]])", rb"\1null", content)
    try:
        records = _records(orjson.loads(content), source)
    except orjson.JSONDecodeError as error:
        # Either suffix is used for a record to a line.
        if not content.lstrip().partition(b"\n")[0].rstrip().endswith(b"}"):
            raise _not_json(source, error.lineno, error) from error
        records = list(_lines(content, source))
    if not records or not all(isinstance(record, dict) for record in records):
        raise UserError(
            f'{source} holds no table. Write a list of records, such as [{{"x": 1, "y": 2}}].'
        )
    return read_frame([dict(_flattened(record)) for record in records], source)


def _lines(content: bytes, source: str) -> Iterator[Any]:
    for number, line in enumerate(content.splitlines(), 1):
        try:
            if line.strip():
                yield orjson.loads(line)
        except orjson.JSONDecodeError as error:
            raise _not_json(source, number, error) from error


def _not_json(source: str, line: int, error: orjson.JSONDecodeError) -> UserError:
    return UserError(f"{source}, line {line} is not JSON ({error.msg}). Correct the line.")


def _records(value: Any, source: str) -> list[Any]:
    match value:
        case list():
            return value
        case {"columns": list(names), "data": [list(), *_] as rows}:
            if all(isinstance(row, list) and len(row) == len(names) for row in rows):
                return [dict(zip(map(str, names), row, strict=True)) for row in rows]
            return []
        case dict() if value:
            lists = [each for each in value.values() if isinstance(each, list)]
            nested = [each for each in lists if each and isinstance(each[0], dict)]
            if len(nested) == 1:  # {"count": 2, "results": [{…}, {…}]}
                return nested[0]
            if len(lists) == len(value):
                if len(set(map(len, value.values()))) > 1:
                    raise UserError(f"{source} needs columns of one length.")
                value = {name: dict(enumerate(column)) for name, column in value.items()}
            if not all(isinstance(each, dict) for each in value.values()):
                return [value]
            if all(map(str.isdecimal, value)):  # {"0": {"x": 1}, "1": {"x": 2}}
                return list(value.values())
            rows = dict.fromkeys(row for column in value.values() for row in column)
            check_size(source, len(rows), len(value))
            return [{name: column.get(row) for name, column in value.items()} for row in rows]
    return []


def _flattened(
    record: dict[str, Any], prefix: str = "", depth: int = 0
) -> Iterator[tuple[str, Any]]:
    """{"a": {"b": 1}} has the column a.b."""
    for key, value in record.items():
        if isinstance(value, dict) and depth < 8:
            yield from _flattened(value, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key, value
