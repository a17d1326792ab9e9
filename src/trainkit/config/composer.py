"""Hydra, set up over trainkit's config groups and the user's."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from hydra import version

# `@hydra.main` owns the process and its folders, and fails on Python 3.14. These do neither, and
# the pin on hydra-core keeps them as they are.
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.config_store import ConfigStore
from hydra.core.object_type import ObjectType
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from trainkit.config.overrides import Override, for_hydra
from trainkit.config.schema import section_defaults
from trainkit.config.user_files import UserFiles
from trainkit.errors import UserError, did_you_mean

GROUPS = ("task", "data", "model", "optim", "schedule", "loss", "callbacks", "preset", "experiment")


def shipped_folder(name: str) -> Path:
    """`conf` and `experiments` lie inside an installed package, and at the top of a clone."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).is_dir() else package.parents[1] / name


@cache
def _register() -> None:
    version.setbase("1.3")
    SourcesRegistry.instance().register(UserFiles)
    store = ConfigStore.instance()
    store.store("schema", section_defaults())
    for file in sorted(shipped_folder("experiments").glob("*.yaml")):
        store.store(file.stem, OmegaConf.load(file), group="experiment", package="_global_")


class _Loader(ConfigLoaderImpl):
    def get_group_options(
        self,
        group_name: str,
        results_filter: ObjectType | None = ObjectType.CONFIG,
        *_: Any,
        **__: Any,
    ) -> list[str]:
        """Hydra's own copies every stored config for each group, which doubles `--help`'s time."""
        return self.repository.get_group_options(group_name, results_filter)


class Composer:
    def __init__(self, folders: Sequence[str] = (), config_name: str = "config") -> None:
        _register()
        search_path = create_config_search_path(f"file://{shipped_folder('conf')}")
        for folder in folders:
            if not Path(folder).is_dir():
                raise UserError(f"The config folder {folder} does not exist.")
            search_path.prepend("command-line", f"{UserFiles.scheme()}://{Path(folder).resolve()}")
        self.config_name = config_name
        self.loader = _Loader(search_path)
        self.hydra = Hydra("trainkit", self.loader)
        self.options = cache(self.loader.get_group_options)

    def is_group(self, key: str) -> bool:
        return key in GROUPS or ("." not in key and bool(self.options(key)))

    def for_hydra(self, overrides: Sequence[Override]) -> list[str]:
        return [self._for_hydra(override) for override in overrides]

    def _for_hydra(self, override: Override) -> str:
        key = override.key
        if key.startswith("hydra/") and (override.deletes or override.values[0] is None):
            raise UserError(f"{key} cannot be left out. {did_you_mean('', self.options(key))}")
        if override.deletes:
            return f"~{key}"
        value = override.values[0]
        if not self.is_group(key) or isinstance(value, dict):
            # Hydra sets any key of ours, so that one check refuses every kind of misspelling.
            checked_by_hydra = key.startswith("hydra") and not override.adds
            return ("" if checked_by_hydra else "++") + for_hydra(key, value)
        options = self.options(key)
        if value is None:
            return f"~{key}"
        if value not in options:
            raise UserError(f'There is no {key} "{value}". {did_you_mean(str(value), options)}')
        return ("" if key in GROUPS or key.startswith("hydra") else "+") + for_hydra(key, value)

    def compose(self, overrides: Sequence[Override]) -> dict[str, Any]:
        """The config as plain values, unresolved, with Hydra's own settings under `hydra`."""
        try:
            composed = self.loader.load_configuration(
                self.config_name, self.for_hydra(overrides), RunMode.RUN, from_shell=False
            )
        except UserError:
            raise
        except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
            reason = "\n".join(filter(None, map(str.strip, str(error).splitlines()[:4])))
            if key := re.search(r"Could not override '(hydra\.launcher\.[^']*)", reason):
                reason = f"This launcher has no {key[1]}. Choose one with hydra/launcher=…"
            raise UserError(f"Cannot compose the config. {reason}") from error
        except (RecursionError, OSError, AssertionError) as error:
            raise UserError(f"Cannot read a config file: {error}.") from error
        plain: Any = OmegaConf.to_container(composed)
        return plain
