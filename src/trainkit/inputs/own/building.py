"""Building the user's data, and dividing it into a source for each split."""

from collections.abc import Callable
from typing import Any

import numpy as np
from torch.utils.data import IterableDataset

from trainkit.common.building import build
from trainkit.common.errors import UserError
from trainkit.common.generators import generators_kept, seed_generators
from trainkit.inputs.own.code import parameters_of
from trainkit.inputs.own.sources import Hook, Items, Iterated, Share
from trainkit.inputs.partition import partition_rows
from trainkit.inputs.settings import OwnDataConfig
from trainkit.inputs.stream import SCAN_BATCH, Source

Sources = dict[str, Source]
Collate = Callable[[list[Any]], Any] | None


def build_sources(config: OwnDataConfig, collate: Collate) -> tuple[Sources, str | None]:
    """The sources, and how they were divided. A Dataset that is still to divide has no words."""
    has_splits = "split" in parameters_of(config.factory) and config.split in ("auto", "random")
    if has_splits and not config.preload:
        _refuse_shares(config, "is built for each split")
        built = {side: _build(config, split=side) for side in ("train", "val")}
        sources = {side: _whole(data, config, collate) for side, data in built.items()}
        return sources, "as your Dataset divides them"
    data = _build(config)
    if hasattr(data, "train_dataloader"):
        return _hooks(data, config), "as your DataModule divides them"
    if isinstance(data, IterableDataset):
        return _shares(data, config, collate), "at random, by their place in the stream"
    return {"train": _whole(data, config, collate)}, None


def divided(whole: Items, config: OwnDataConfig) -> tuple[Sources, str]:
    parts = partition_rows(len(whole.places), config)
    places = {"train": parts.train, "val": parts.val, "test": parts.test}
    sources: Sources = {
        side: Items(whole.dataset, rows, whole.workers, whole.collate)
        for side, rows in places.items()
        if rows is not None and (side == "train" or rows is not parts.train)
    }
    return sources, parts.words


def is_random(source: Source) -> bool:
    """Whether its first rows differ from one pass to the next."""
    first, second = (next(source.read(SCAN_BATCH, (seed,), shuffle=False), None) for seed in (0, 1))
    return content_of(first) != content_of(second)


def content_of(batch: Any) -> Any:
    if isinstance(batch, dict | tuple | list):
        return [*map(content_of, batch.values() if isinstance(batch, dict) else batch)]
    return np.asarray(batch).tobytes() if hasattr(batch, "shape") else None


def _build(config: OwnDataConfig, **offered: Any) -> Any:
    spec = config.model_dump(include={"factory", *(config.model_extra or ())})
    if config.split not in ("auto", "random"):
        spec["split"] = config.split
    given = {
        "path": config.path,
        "num_workers": config.num_workers,
        "batch_size": config.batch_size if isinstance(config.batch_size, int) else None,
    }
    with generators_kept():
        seed_generators(0)
        return build(spec, **offered, **{k: v for k, v in given.items() if v is not None})


def _whole(data: Any, config: OwnDataConfig, collate: Collate) -> Source:
    if isinstance(data, IterableDataset):
        return Iterated(data, config.num_workers or 0, collate)
    if not len(data):
        raise UserError(f"{config.factory} has no items.")
    return Items(data, np.arange(len(data)), config.num_workers or 0, collate)


def _hooks(module: Any, config: OwnDataConfig) -> Sources:
    _refuse_shares(config, "has loaders of its own")
    for name, unset in (("batch_size", "auto"), ("num_workers", None)):
        if getattr(config, name) != unset and name not in parameters_of(config.factory):
            raise UserError(f"{config.factory} takes no {name}, so data.{name} cannot act.")
    if config.batch_size == "full":
        raise UserError("A DataModule needs a number for data.batch_size.")
    with generators_kept():
        seed_generators(config.seed)  # for a random_split in its setup
        module.prepare_data()
        module.setup("fit")
        sides = [side for side in ("train", "val") if has_loader(module, side)]
        return {side: Hook(module, f"{side}_dataloader") for side in sides}


def has_loader(module: Any, side: str) -> bool:
    """Lightning's base classes have these methods too, only to raise an error."""
    method = getattr(module, f"{side}_dataloader", None)
    return method is not None and not method.__qualname__.startswith("DataHooks.")


def _shares(data: IterableDataset, config: OwnDataConfig, collate: Collate) -> Sources:
    if config.folds:
        raise UserError("data.folds needs a Dataset with a length, and not an IterableDataset.")
    if (config.val or config.test) and is_random(Iterated(data, 0, collate)):
        raise UserError(
            f"{config.factory} gives other items on each pass, so none can be held out by its "
            'place. Give it an argument `split`, which gets "train" and "val".'
        )
    held_out = config.val + config.test
    ranges = {"train": (held_out, 1.0), "val": (0.0, config.val), "test": (config.val, held_out)}
    return {
        side: Iterated(Share(data, low, high, config.seed), config.num_workers or 0, collate)
        for side, (low, high) in ranges.items()
        if high > low
    }


def _refuse_shares(config: OwnDataConfig, because: str) -> None:
    for name in ("val", "test", "folds"):
        if getattr(config, name) != OwnDataConfig.model_fields[name].default:
            raise UserError(f"{config.factory} {because}, so data.{name} cannot act. Unset it.")
