"""A trial, and where the command that asked for it was given."""

import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from trainkit.config.schema import Config


@dataclass(frozen=True)
class Trial:
    name: str  # its folder within a sweep; empty for a single run
    config: Config
    recorded: dict[str, Any]  # the config as it goes on record
    choices: dict[str, str]
    overrides: list[str]
    settings: dict[str, Any]


class Origin(BaseModel):
    command: str
    working_folder: str
    config_folders: list[str] = []

    @property
    def is_gone(self) -> bool:
        return not Path(self.working_folder).is_dir()

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Resolve relative paths and the user's modules as the original command did."""
        then = Path(self.working_folder)
        here = Path.cwd() if self.is_gone else then  # the project may have been moved
        folders = [
            here / folder.relative_to(then) if folder.is_relative_to(then) else folder
            for folder in (*map(Path, self.config_folders), then)
        ]
        added = [folder for folder in map(str, folders) if folder not in sys.path]
        sys.path += added
        try:
            with chdir(here):
                yield
        finally:
            sys.path[:] = [folder for folder in sys.path if folder not in added]
