"""Loading a table for training: the user's own, or a reference task's."""

from dataclasses import replace

from trainkit.common.errors import UserError
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.loading import parsed_once
from trainkit.inputs.settings import DataConfig
from trainkit.inputs.table import reference
from trainkit.inputs.table.assembly import assemble
from trainkit.inputs.table.parsed import ParsedTable, parse_table
from trainkit.inputs.table.reading import read_table
from trainkit.inputs.table.table import Table

# Settings that come into play only after parsing, so that trials which vary them parse once.
_AFTER_PARSING = {"batch_size", "seed", "val", "test", "folds", "fold", "scaling", "max_categories"}


def load(config: DataConfig) -> Dataset:
    if config.path is not None and config.source not in ("table", "fit"):
        raise UserError(
            f"The {config.source} data is built in, so data.path would be ignored. For your own "
            "file, use task=table."
        )
    if config.source == "fit":
        scaling = config.scaling if config.path else "none"
        config = config.model_copy(update={"objective": "regression", "scaling": scaling})
    parsed, apart = parsed_once(_parse, config, ignoring=_AFTER_PARSING)
    dataset = assemble(parsed, apart, config)
    is_as_shipped = not (config.path or config.target or config.drop or apart)
    if is_as_shipped:
        return replace(dataset, notes=[reference.TABLES[config.source].note])
    return dataset


def _parse(config: DataConfig) -> tuple[ParsedTable, dict[str, Table]]:
    source = config.path or reference.TABLES[config.source].frame()
    parsed = parse_table(read_table(source, config, as_written=False), config)
    paths = {"validation": config.val_path, "test": config.test_path}
    apart = {side: read_table(path, config, parsed.names) for side, path in paths.items() if path}
    return parsed, apart
