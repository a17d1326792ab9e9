"""The one place that uses Hydra's private modules. The pin on hydra-core keeps them as they are.

Its public entries do not serve: `@hydra.main` owns the process and its folders, and fails on Python
3.14; `hydra.initialize` is global, so it would clash with a caller's own use of Hydra.
"""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import ConfigRepository
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf

from trainkit.common.errors import UserError
from trainkit.config.user_files import check_size, completed_defaults, group_of


def make_hydra(shipped: Path, own_folders: Sequence[Path], primary: str) -> tuple[Hydra, "Loader"]:
    search_path = create_config_search_path(f"file://{shipped}")
    for folder in own_folders:
        search_path.prepend("command-line", f"file://{folder}")
    loader = Loader(search_path)
    loader.repository = loader.files = loader.searched = _Files(search_path)
    loader.files.primary = primary
    return Hydra("trainkit", loader), loader


class _Files(ConfigRepository):
    primary: str

    def load_config(self, config_path: str) -> ConfigResult | None:
        self._measured_source(config_path)
        return super().load_config(config_path)

    def entries(self, name: str, seen: tuple[str, ...] = ()) -> list[Any]:
        """A config's defaults list as it is written, and those of the configs that it includes."""
        if name in seen or not (source := self._measured_source(name)):
            return []
        config: Any = OmegaConf.to_container(source.load_config(name).config)
        own = config.get("defaults") if isinstance(config, dict) else None
        own = own if isinstance(own, list) else []
        inner = [self.entries(e, (*seen, name)) for e in own if isinstance(e, str) and "/" not in e]
        return own + [entry for entries in inner for entry in entries]

    def _measured_source(self, name: str) -> Any:
        source = self._find_object_source(name, ObjectType.CONFIG)
        if source and source.scheme() == "file" and source.provider != "main":
            check_size(Path(source.path, source._normalize_file_name(name)))
        return source

    def _extract_defaults_list(self, config_path: str, cfg: Any) -> Any:
        is_primary = config_path == self.primary and OmegaConf.is_dict(cfg)
        if is_primary and "schema" not in (entries := self.entries(config_path)):
            cfg["defaults"] = completed_defaults(OmegaConf.to_container(cfg), entries)
        return super()._extract_defaults_list(config_path, cfg)


class Loader(ConfigLoaderImpl):
    files: _Files
    searched: Any  # the files, with those of hydra.searchpath

    def listed_groups(self) -> set[str]:
        return set(map(group_of, self.files.entries(self.files.primary)))

    def follow_searchpath(self, overrides: list[str]) -> None:
        """Hydra follows it only while it composes, but a group's options are checked before."""
        with warnings.catch_warnings(action="ignore"):
            name = self.files.primary
            _, self.searched = self._parse_overrides_and_create_caching_repo(name, overrides)
        for source in self.searched.get_sources():
            if not source.available():
                raise UserError(f"hydra.searchpath names {source.path}, which does not exist.")

    def get_group_options(
        self,
        group_name: str,
        results_filter: ObjectType | None = ObjectType.CONFIG,
        *_: Any,
        **__: Any,
    ) -> list[str]:
        """Hydra's own copies every stored config for each group, which doubles `--help`'s time."""
        return list(self.searched.get_group_options(group_name, results_filter))
