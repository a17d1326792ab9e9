"""The one place that uses Hydra's private modules. The pin on hydra-core keeps them as they are.

Its public entries do not serve: `@hydra.main` owns the process and its folders, and fails on Python
3.14; `hydra.initialize` is global, so it would clash with a caller's own use of Hydra.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.object_type import ObjectType
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult

from trainkit.config.user_files import check_size


def make_hydra(shipped: Path, own_folders: Sequence[Path]) -> Hydra:
    Plugins.instance().register(_UserFiles)
    search_path = create_config_search_path(f"file://{shipped}")
    for folder in own_folders:
        search_path.prepend("command-line", f"{_UserFiles.scheme()}://{folder}")
    return Hydra("trainkit", _Loader(search_path))


class _UserFiles(FileConfigSource):
    @staticmethod
    def scheme() -> str:
        return "user"

    def load_config(self, config_path: str) -> ConfigResult:
        if (path := Path(self.path, self._normalize_file_name(config_path))).is_file():
            check_size(path)
        return super().load_config(config_path)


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
