"""The user's own config files, measured before OmegaConf builds an object for each value."""

from pathlib import Path

import yaml

from trainkit.common.errors import UserError
from trainkit.config.overrides import MAX_NESTING

MAX_VALUES = 100_000


def check_size(path: Path) -> None:
    """An alias counts each time it is used: a few lines of them can stand for billions."""
    with path.open("rb") as file:
        level, count = [yaml.compose(file, yaml.SafeLoader)], 0
    for _ in range(MAX_NESTING + 1):
        inner = [node.value for node in level if isinstance(node, yaml.CollectionNode)]
        if (count := count + sum(map(len, inner))) > MAX_VALUES:
            raise UserError(f"{path} holds more values than the limit of {MAX_VALUES:,}.")
        level = [each[1] if isinstance(each, tuple) else each for items in inner for each in items]
    if level:
        raise UserError(f"{path} is nested past the limit of {MAX_NESTING} levels.")
