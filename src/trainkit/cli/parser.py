"""argparse, except that a flag given twice is not silently taken from its last use."""

import argparse
from typing import Any

from trainkit.common.errors import UserError


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _StoreOnce)


class _StoreOnce(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        given = vars(namespace).setdefault("_given", {})
        if flag and given.setdefault(self.dest, value) != value:
            raise UserError(
                f'{flag} is given twice, as "{given[self.dest]}" and "{value}", and takes one '
                "value. Keep one."
            )
        setattr(namespace, self.dest, value)
