"""Loading a table for training: the user's own, or a reference task's."""

from dataclasses import replace
from functools import lru_cache

from trainkit.config.data import DataConfig
from trainkit.data import reference
from trainkit.data.dataset import Dataset
from trainkit.data.tables.assembly import assemble
from trainkit.data.tables.parsed import ParsedTable, parse_table
from trainkit.data.tables.reading import read_table
from trainkit.data.tables.table import Table
from trainkit.errors import UserError

# Settings that come into play only after parsing, so that trials which vary them parse once.
_AFTER_PARSING = {"batch_size", "seed", "val", "test", "folds", "fold", "scaling", "max_categories"}


def load(config: DataConfig, stamp: object = None) -> Dataset:
    """`stamp` is anything hashable that changes when the files do."""
    if config.path is not None and config.source not in ("table", "fit"):
        raise UserError(
            f"The {config.source} data is built in, so data.path would be ignored. For your own "
            "file, use task=table."
        )
    if config.source == "fit":
        scaling = config.scaling if config.path else "none"
        config = config.model_copy(update={"objective": "regression", "scaling": scaling})
    parsed, apart = _parse(config.model_dump_json(exclude=_AFTER_PARSING), stamp)
    dataset = assemble(parsed, apart, config)
    is_as_shipped = not (config.path or config.target or config.drop or apart)
    if is_as_shipped:
        return replace(dataset, notes=[reference.TABLES[config.source].note])
    return dataset


def release() -> None:
    _parse.cache_clear()


@lru_cache(maxsize=1)
def _parse(settings: str, stamp: object) -> tuple[ParsedTable, dict[str, Table]]:
    config = DataConfig.model_validate_json(settings)
    source = config.path or reference.TABLES[config.source].frame()
    parsed = parse_table(read_table(source, config, as_written=False), config)
    paths = {"validation": config.val_path, "test": config.test_path}
    apart = {side: read_table(path, config, parsed.names) for side, path in paths.items() if path}
    return parsed, apart
