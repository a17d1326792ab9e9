"""Hydra, set up over trainkit's config groups and the user's."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from hydra import version
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from trainkit.common.errors import UserError, did_you_mean
from trainkit.config.hydra_internals import make_hydra
from trainkit.config.overrides import Override, for_hydra
from trainkit.config.schema import section_defaults

GROUPS = (
    "task",
    "data",
    "model",
    "optim",
    "schedule",
    "loss",
    "callbacks",
    "metrics",
    "logger",
    "preset",
    "experiment",
)


def shipped_folder(name: str) -> Path:
    """`conf` and `experiments` lie inside an installed package, and at the top of a clone."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).is_dir() else package.parents[1] / name


@cache
def _register() -> None:
    version.setbase("1.3")
    store = ConfigStore.instance()
    store.store("schema", section_defaults())
    for file in sorted(shipped_folder("experiments").glob("*.yaml")):
        store.store(file.stem, OmegaConf.load(file), group="experiment", package="_global_")


class Composer:
    def __init__(self, folders: Sequence[str] = (), config_name: str = "config") -> None:
        _register()
        for folder in folders:
            if not Path(folder).is_dir():
                raise UserError(f"The config folder {folder} does not exist.")
        self.config_name = config_name
        self.hydra = make_hydra(shipped_folder("conf"), [Path(f).resolve() for f in folders])
        self.loader = self.hydra.config_loader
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
            if (key := getattr(error.__cause__, "full_key", None) or "").startswith(
                "hydra.launcher."
            ):
                reason = f"This launcher has no {key}. Choose one with hydra/launcher=…"
            raise UserError(f"Cannot compose the config. {reason}") from error
        except (RecursionError, OSError, AssertionError) as error:
            raise UserError(f"Cannot read a config file: {error}.") from error
        plain: Any = OmegaConf.to_container(composed)
        return plain


def choices_of(composed: dict[str, Any]) -> dict[str, str]:
    """The option that was taken from each config group."""
    taken = composed["hydra"]["runtime"]["choices"]
    names = dict.fromkeys([*GROUPS, *taken])
    return {n: taken[n] for n in names if taken.get(n) and not n.startswith("hydra")}
