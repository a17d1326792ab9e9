"""Hydra, set up over trainkit's config groups and the user's."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
from trainkit.config.overrides import Override, for_hydra, parse
from trainkit.config.schema import section_defaults
from trainkit.config.user_files import GROUPS

_SEVERAL = ("callbacks", "metrics", "logger")  # groups whose options add up, as in logger=[a,b]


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


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError, KeyError) as error:
        reason = "\n".join(filter(None, map(str.strip, str(error).splitlines()[:4])))
        if (key := getattr(error.__cause__, "full_key", None) or "").startswith("hydra.launcher."):
            reason = f"This launcher has no {key}. Choose one with hydra/launcher=…"
        elif "_logging/" in (getattr(error, "missing_cfg_file", None) or ""):
            reason = (
                f"{reason.splitlines()[0]}. Leave out hydra_logging and job_logging, in the "
                "defaults list too: trainkit prints its own progress."
            )
        elif isinstance(error, KeyError):
            reason = f"{reason} is not set."
        raise UserError(f"Cannot compose the config. {reason}") from error
    except (RecursionError, OSError, AssertionError) as error:
        raise UserError(f"Cannot read a config file: {error}.") from error


class Composer:
    def __init__(self, folders: Sequence[str] = (), config_name: str = "config") -> None:
        _register()
        for folder in folders:
            if not Path(folder).is_dir():
                raise UserError(f"The config folder {folder} does not exist.")
        self.config_name = config_name
        own = [Path(folder).resolve() for folder in folders]
        self.hydra, self.loader = make_hydra(shipped_folder("conf"), own, config_name)
        self.options = cache(self.loader.get_group_options)
        self.listed = set(GROUPS)
        if folders:
            with _explained():
                self.listed |= self.loader.listed_groups()
                self.loader.follow_searchpath([])

    def parse(self, texts: Sequence[str], multirun: bool) -> list[Override]:
        """A command's overrides. Its hydra.searchpath comes first, since it adds options."""
        paths = [text for text in texts if text.lstrip("+").startswith("hydra.searchpath=")]
        if paths:
            with _explained():
                self.loader.follow_searchpath([paths[-1].lstrip("+")])
        return [parse(text, multirun, self.loader) for text in texts]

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
            checked_by_hydra = key.startswith("hydra.launcher") and not override.adds
            is_bare = checked_by_hydra or key == "hydra.searchpath"  # unseen behind a +
            return ("" if is_bare else "++") + for_hydra(key, value)
        options = self.options(key)
        if value is None:
            return f"~{key}"
        for each in value if isinstance(value, list) and key in _SEVERAL else [value]:
            if each not in options:
                raise UserError(f'There is no {key} "{each}". {did_you_mean(str(each), options)}')
        is_listed = key in self.listed or key.startswith("hydra")
        return ("" if is_listed else "+") + for_hydra(key, value)

    def compose(self, overrides: Sequence[Override]) -> dict[str, Any]:
        """The config as plain values, unresolved, with Hydra's own settings under `hydra`."""
        with _explained():
            composed = self.loader.load_configuration(
                self.config_name, self.for_hydra(overrides), RunMode.RUN, from_shell=False
            )
        plain: Any = OmegaConf.to_container(composed)
        return plain


def choices_of(composed: dict[str, Any]) -> dict[str, str]:
    """The option that was taken from each config group."""
    taken = composed["hydra"]["runtime"]["choices"]
    names = dict.fromkeys([*GROUPS, *taken])
    chosen = {n: taken[n] for n in names if taken.get(n) and not n.startswith("hydra")}
    return {n: ",".join(each) if isinstance(each, list) else each for n, each in chosen.items()}
