"""The `data.*` settings."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from trainkit.config.fields import Columns, Count, Location, OneOrMany, Section, Seed, Share, Text

Source = Literal[
    "table", "images", "sequence", "fit", "slope", "line", "iris", "house", "digits", "sine",
    "synthetic",
]  # fmt: skip


class DataConfig(Section):
    source: Source = "table"
    """How the rows are found. The `data` group sets it."""
    path: Location | None = None
    """The file, or the folder of images."""
    target: Text | None = None
    """The column to predict: its name or, without a header, its number from 0."""
    objective: Literal["auto", "classification", "regression"] = "auto"
    """`auto` takes text, two values or a few whole-number codes as classes."""
    batch_size: Count | Literal["auto", "full"] = "auto"
    """Rows in each update. `auto` is 32, and grows on large data."""

    seed: Seed = 0
    """The split. Apart from `seed`, so that trials are compared on the same rows."""
    val: Share = 0.2
    """Share of rows for validation. With 0, the training rows are scored."""
    test: Share = 0.0
    """Share of rows for a test split, which plays no part in any choice."""
    folds: Annotated[int, Field(ge=2, le=1000)] | None = None
    """Cross-validate: one trial for each of this many folds."""
    fold: Annotated[int, Field(ge=0)] | None = None
    """Train only this fold, from 0."""
    time: Text | None = None
    """Split in the order of this column. For a series, the default is its date column."""
    group: Text | None = None
    """Keep rows that share this column's value on one side of the split."""
    val_path: Location | None = None
    """A separate file or folder of validation rows."""
    test_path: Location | None = None
    """A separate file or folder of test rows."""

    encoding: Text = "utf-8"
    """The text encoding, such as `cp1252` or `utf-16`."""
    separator: Text | None = None
    """The character between cells. Guessed by default."""
    decimal: Text | None = None
    """The decimal mark, `.` or `,`. Guessed by default."""
    header: bool | None = None
    """Whether the first row names the columns. Guessed by default."""
    sheet: Text | None = None
    """The worksheet of a workbook."""
    date_format: Text | None = None
    """How ambiguous dates are spelled, such as `%d/%m/%y`."""

    drop: Columns = Field(default_factory=list)
    """Columns to leave out."""
    numbers: Columns = Field(default_factory=list)
    """Columns to take as numbers, whatever the guess."""
    categories: Columns = Field(default_factory=list)
    """Columns to take as categories, whatever the guess."""
    max_categories: Annotated[int, Field(ge=2)] | None = None
    """Most categories of one column that become features. By default 256, fewer on large data."""
    match_case: bool = False
    """Keep labels apart that differ only in letter case, such as `Red` and `red`."""
    blanks: Annotated[list[float], OneOrMany] = Field(default_factory=list)
    """Numbers that stand for a missing value in any numeric column, such as `[-9999]`."""
    missing: Literal["impute", "error"] = "impute"
    """What a blank feature cell leads to."""
    scaling: Literal["standard", "none"] = "standard"
    """How numbers and a numeric target are scaled, from the training rows."""

    window: Count | None = None
    """Steps of a series' history in each input. Chosen from the data by default."""
    horizon: Count = 1
    """Steps of a series to forecast."""
    inputs: Columns = Field(default_factory=list)
    """Other columns whose history a forecast may use."""

    image_size: Annotated[int, Field(ge=4, le=1024)] | None = None
    """Side that images are scaled to. By default small grey images keep their size."""
    augment: Annotated[int, Field(ge=0, le=100)] = 0
    """Altered views of each training image to add: turned, zoomed, shifted and relit."""
    backbone: Location | None = None
    """A pretrained network that turns images into features: a Hugging Face name, or a folder."""
    revision: Text | None = None
    """The backbone's commit, tag or branch on the hub."""
    unfreeze: Annotated[int, Field(ge=0)] = 0
    """How many of the backbone's last blocks train with the head."""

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
        if self.time is not None and self.group is not None:
            raise ValueError("data.time and data.group both decide the split. Keep one.")
        if self.decimal not in (None, ".", ","):
            raise ValueError('data.decimal must be "." or ",".')
        if (self.backbone or self.augment) and self.source not in ("images", "digits"):
            raise ValueError("data.backbone and data.augment are for images. Leave them unset.")
        return self


class OwnDataConfig(DataConfig):
    """The user's torch `Dataset` of (input, target) pairs. Other keys are its arguments."""

    model_config = ConfigDict(extra="allow")

    source: Literal["dataset"] = "dataset"  # type: ignore[assignment]
    factory: str = Field(alias="_target_")
