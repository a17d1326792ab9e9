"""The `data.*` settings: those that every kind of input has, and then each kind's own."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from trainkit.common.fields import Count, Location, Section, Seed, Share, Text
from trainkit.inputs.images.settings import ImageSettings
from trainkit.inputs.series.settings import SeriesSettings
from trainkit.inputs.table.settings import TableSettings

# The kind of input, which is a folder here, of each `data.source`.
SOURCES = {
    **dict.fromkeys(("table", "fit", "slope", "line", "iris", "house", "synthetic"), "table"),
    **dict.fromkeys(("images", "digits"), "images"),
    **dict.fromkeys(("sequence", "sine"), "series"),
    "dataset": "own",
}
# Sources whose point is to fit a line to every row, and to check the result by hand.
LINE_FITS = ("fit", "slope", "line")
Source = Literal[
    "table", "images", "sequence", "fit", "slope", "line", "iris", "house", "digits", "sine",
    "synthetic",
]  # fmt: skip


class CommonSettings(Section):
    source: Source = "table"
    """How the rows are found. The `data` group sets it."""
    path: Location | None = None
    """The file, or the folder of images."""
    target: Text | None = None
    """The column to predict: its name or, without a header, its number from 0."""
    objective: Literal["auto", "classification", "regression"] = "auto"
    """`auto` takes text, two values or a few whole-number codes as classes."""
    positive: Text | None = None
    """Of two classes, the one that precision and recall are about. By default, the rarer."""
    scaling: Literal["standard", "none"] = "standard"
    """How numbers and a numeric target are scaled, from the training rows."""
    batch_size: Count | Literal["auto", "full"] = "auto"
    """Rows in each update. `auto` is 32, and grows on large data."""

    seed: Seed = 0
    """The split. Apart from `seed`, so that trials are compared on the same rows."""
    val: Share = 0.2
    """Share of rows for validation. With 0, all rows train, and there is no verdict."""
    test: Share = 0.0
    """Share of rows for a test split, which plays no part in any choice."""
    folds: Annotated[int, Field(ge=2, le=1000)] | None = None
    """Cross-validate: one trial for each of this many folds."""
    fold: Annotated[int, Field(ge=0)] | None = None
    """Train only this fold, from 0."""
    all_rows: bool = False
    """Train on the validation rows too, even those of `val_path`, as a refit does."""
    time: Text | None = None
    """Split in the order of this column. For a series, the default is its date column."""
    group: Text | None = None
    """Keep rows that share this column's value on one side of the split."""
    val_path: Location | None = None
    """A separate file or folder of validation rows."""
    test_path: Location | None = None
    """A separate file or folder of test rows."""


class DataConfig(ImageSettings, SeriesSettings, TableSettings, CommonSettings):
    @property
    def paths(self) -> list[str]:
        """The user's files and folders of rows."""
        return [path for path in (self.path, self.val_path, self.test_path) if path]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.source in ("table", "images", "sequence") and self.path is None:
            raise ValueError("data.path is not set. Name your file or folder with data.path=…")
        if self.source in ("table", "sequence") and self.target is None:
            raise ValueError("data.target is not set. Name the column with data.target=…")
        if self.val + self.test >= 1:
            raise ValueError("data.val and data.test leave no rows to train on. Lower them.")
        if self.fold is not None and self.fold >= (self.folds or 0):
            raise ValueError("data.fold counts from 0 and must be below data.folds.")
        if self.folds and self.val_path:
            raise ValueError("data.folds and data.val_path both choose validation rows. Keep one.")
        if self.folds and self.all_rows:
            raise ValueError("data.all_rows leaves no rows for data.folds. Use refit=true.")
        if self.time is not None and self.group is not None:
            raise ValueError("data.time and data.group both decide the split. Keep one.")
        if self.decimal not in (None, ".", ","):
            raise ValueError('data.decimal must be "." or ",".')
        if (self.backbone or self.augment) and self.source not in ("images", "digits"):
            raise ValueError("data.backbone and data.augment are for images. Leave them unset.")
        return self


class OwnDataConfig(DataConfig):
    """The user's `Dataset` or `LightningDataModule`. Other keys are its arguments."""

    model_config = ConfigDict(extra="allow")

    source: Literal["dataset"] = "dataset"  # type: ignore[assignment]
    factory: str = Field(alias="_target_")
    num_workers: Annotated[int, Field(ge=0, le=256)] | None = None
    """Processes that load batches, as in `DataLoader`. By default, none."""
    preload: bool = False
    """Read the items once into memory, whatever their size. Random transforms are then drawn only
    once, and numeric targets are standardised even for a loss of your own."""
    split: str = "auto"  # type: ignore[assignment]  # any other value is the Dataset's argument
    # The `_target_`s that take its batches, which decide how they are made. `Config` fills it in.
    used_by: dict[str, str | None] = Field(default_factory=dict)
