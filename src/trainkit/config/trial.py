"""A trial, and where the command that asked for it was given."""

import os
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BaseModel

from trainkit.common.errors import UserError
from trainkit.common.fields import Rerun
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
    env_set: dict[str, str] = {}
    rerun: Rerun | None = None  # set once the command has overwritten a record

    @property
    def is_gone(self) -> bool:
        return not Path(self.working_folder).is_dir()

    @contextmanager
    def variables_set(self) -> Iterator[None]:
        """Apply hydra.job.env_set."""
        before = {name: os.environ.get(name) for name in self.env_set}
        try:
            try:
                values = OmegaConf.create(self.env_set) if self.env_set else self.env_set
                os.environ.update({str(name): str(value) for name, value in values.items()})
            except (OmegaConfBaseException, ValueError, OSError) as error:
                raise UserError(f"hydra.job.env_set: {str(error).splitlines()[0]}") from error
            yield
        finally:
            for name, value in before.items():
                if value is not None:
                    os.environ[name] = value
                elif name in os.environ:
                    del os.environ[name]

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
            with chdir(here), self.variables_set():
                yield
        finally:
            sys.path[:] = [folder for folder in sys.path if folder not in added]
