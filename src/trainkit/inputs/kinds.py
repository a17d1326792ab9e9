"""The kinds of input. Each is a folder here, which holds:

- `settings.py`: its own `data.*` settings, which `inputs/settings.py` gathers;
- `loading.py`: `load(config)`, which reads, splits and encodes it as a `Dataset`;
- `encoder.py`: its `Encoder`, which also reads new data and names the features;
- `preset.py`: `choose(config)`, its `Recipe` for `preset=best`.

They are imported on demand, so that no run pays for another kind's libraries.
"""

import pkgutil
from dataclasses import dataclass, field
from typing import Any

from trainkit.inputs.dataset import Dataset
from trainkit.inputs.encoder import Encoder
from trainkit.inputs.settings import SOURCES, DataConfig

# By `preprocessing.kind` in model.json.
ENCODERS = {
    "table": "table.encoder:TableEncoder",
    "images": "images.encoder:ImageEncoder",
    "transfer": "images.transfer.encoder:TransferEncoder",
    "series": "series.encoder:SeriesEncoder",
    "panel": "series.panel.encoder:PanelEncoder",
    "tensors": "own.encoder:TensorEncoder",
}


@dataclass(frozen=True)
class Recipe:
    option: str  # of the `preset` group
    # Values that follow from the data, for the keys that the option's file leaves as `auto`.
    derived: dict[str, Any] = field(default_factory=dict)


def read_dataset(config: DataConfig) -> Dataset:
    """Read it afresh. `loading.load` shares one among the trials of a sweep."""
    load = _find(f"{SOURCES[config.source]}.loading:load")
    if config.all_rows:
        return load(config.model_copy(update={"val": 0.0})).without_validation()
    return load(config)


def choose_recipe(config: DataConfig) -> Recipe:
    return _find(f"{SOURCES[config.source]}.preset:choose")(config)


def encoder_class(kind: str) -> type[Encoder]:
    return _find(ENCODERS[kind])


def _find(name: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{name}")
