"""sweep.json: everything that a command is to train, so that it can be resumed or replayed."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

from trainkit.common.errors import UserError
from trainkit.common.process import hide_gpus, import_lightning
from trainkit.config.nested import named_targets, with_value
from trainkit.config.overrides import Interval, spell
from trainkit.config.references import OUTPUT_DIR, references, substituted
from trainkit.config.released import upgraded
from trainkit.config.schema import Config
from trainkit.config.trial import Origin, Trial
from trainkit.config.validation import settle, trial_stand_in
from trainkit.runs.folders import SWEEP_FILE, label, short_label
from trainkit.runs.json_files import read_json, write_json
from trainkit.runs.summaries import REPEATS
from trainkit.targets.metric import VALIDATION_LOSS, Monitor


class Entry(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Block(Entry):
    """Trials that share one choice of config groups, and so one composition by Hydra."""

    config: dict[str, Any]
    choices: dict[str, str]
    overrides: list[str]
    settings: dict[str, Any] = {}
    """The swept groups' options."""
    axes: dict[str, Annotated[list[Any], Field(min_length=1)] | Interval] = {}

    @property
    def lists(self) -> dict[str, list[Any]]:
        """The axes that are not intervals."""
        return {key: axis for key, axis in self.axes.items() if isinstance(axis, list)}

    @property
    def repeats(self) -> list[dict[str, Any]]:
        """The seeds and folds on which each of its settings is trained."""
        return list(combinations({key: axis for key, axis in self.lists.items() if key in REPEATS}))


class Point(Entry):
    block: NonNegativeInt
    values: dict[str, Any] = {}


class StackPlan(Entry):
    name: str
    points: list[NonNegativeInt]
    threads: PositiveInt
    seconds: float = 0.0
    """A rough estimate of its time on one core."""
    prune_against: dict[int, list[float]] | None = None


class Plan(Entry):
    format: Literal["trainkit-sweep-v1"] = "trainkit-sweep-v1"
    origin: Origin
    is_sweep: bool
    launcher: dict[str, Any] = {"name": "basic"}
    digests: dict[str, str] = {}
    """Of each distinct source of data."""
    blocks: list[Block]
    size: PositiveInt = 1
    """Trials in all. A search adds its points a batch at a time."""
    points: list[Point] = []
    stacks: list[StackPlan] = []
    monitor: Monitor = VALIDATION_LOSS
    """What a search prunes and steers by. `prune_against` holds its costs."""
    sampler: dict[str, Any] | None = None
    """From hydra.sweeper.sampler. With one, even lists of choices are searched."""
    short_names: bool = False
    """False in sweeps from before trials' names were shortened."""
    _folder: Path | None = None  # private, so that it is never stored or read from a file

    @model_validator(mode="after")
    def _refers_only_to_itself(self) -> Self:
        blocks_fit = self.blocks and all(p.block < len(self.blocks) for p in self.points)
        stacks_fit = all(
            stack.points
            and max(stack.points) < len(self.points)
            and label({"": stack.name})[1:] == stack.name
            for stack in self.stacks
        )
        if not (blocks_fit and stacks_fit):
            raise ValueError("its stacks, points and blocks do not match")
        return self

    @classmethod
    def of_one_run(cls, origin: Origin, block: Block, threads: int) -> Self:
        stack = StackPlan(name="stack-0", points=[0], threads=max(1, threads))
        points = [Point(block=0)]
        return cls(origin=origin, is_sweep=False, blocks=[block], points=points, stacks=[stack])

    @property
    def is_search(self) -> bool:
        axes = (axis for block in self.blocks for axis in block.axes.values())
        return self.sampler is not None or any(isinstance(axis, Interval) for axis in axes)

    def place_in(self, folder: Path) -> None:
        """Say where the trials train, for settings that refer to their folders."""
        self._folder = folder.resolve()

    @property
    def runs_own_code(self) -> bool:
        """Whether any trial names code other than trainkit's and torch's."""
        targets = named_targets([[block.config, block.axes] for block in self.blocks])
        return any(not target.startswith(("trainkit.", "torch.")) for target in targets)

    def prepare_process(self) -> None:
        """Import Lightning, without what no trial will use."""
        key = "trainer.accelerator"
        devices = (b.axes.get(key) or [b.config["trainer"].get("accelerator")] for b in self.blocks)
        if not self.runs_own_code and all(each == ["cpu"] for each in devices):
            hide_gpus()
        import_lightning(hide_extras=not self.runs_own_code)

    def corners(self) -> Iterator[Point]:
        """Points that between them hold each choice, and both ends of each interval."""
        for number, block in enumerate(self.blocks):
            options = {key: choices_or_ends(axis) for key, axis in block.axes.items()}
            for place in range(max(map(len, options.values()), default=1)):
                values = {key: each[place % len(each)] for key, each in options.items()}
                yield Point(block=number, values=values)

    def first_config(self) -> Config:
        """For the settings that all trials share. A search has one before it has any points."""
        return self.trial_at(next(self.corners())).config

    def settings(self, point: Point) -> dict[str, Any]:
        return self.blocks[point.block].settings | point.values

    def name(self, number: int) -> str:
        if not self.is_sweep:
            return ""
        digits = len(str(self.size - 1))
        text = (short_label if self.short_names else label)(self.settings(self.points[number]))
        return f"{number:0{digits}}_{text}".rstrip("_")

    def names(self) -> list[str]:
        return [self.name(number) for number in range(len(self.points))]

    def trial(self, number: int) -> Trial:
        return self.trial_at(self.points[number], self.name(number))

    def trial_at(self, point: Point, name: str = "") -> Trial:
        block = self.blocks[point.block]
        composed = block.config
        for key, value in point.values.items():
            composed = with_value(composed, key, value)
        folder = None
        if "${" in repr(composed):
            number = int(name.partition("_")[0] or 0)
            composed = substituted(composed, lambda key: number if key == "hydra:job.num" else ...)
            if OUTPUT_DIR in references(composed):
                folder = (self._folder or trial_stand_in()) / name
        config, recorded = settle(composed, folder)
        overrides = block.overrides + [spell(key, value) for key, value in point.values.items()]
        return Trial(name, config, recorded, block.choices, overrides, self.settings(point))


def combinations(axes: dict[str, Any]) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, each, strict=True)) for each in itertools.product(*axes.values()))


def choices_or_ends(axis: list[Any] | Interval) -> list[Any]:
    if isinstance(axis, list):
        return axis
    return [int(axis.low), int(axis.high)] if axis.whole else [axis.low, axis.high]


def write_plan(folder: Path, plan: Plan) -> None:
    fields = plan.model_dump(mode="json")
    long = {name: fields.pop(name) for name in ("blocks", "points", "stacks")}
    write_json(folder / SWEEP_FILE, fields, compact=long)


def read_plan(folder: Path) -> Plan:
    plan = read_json(folder / SWEEP_FILE, Plan)
    if not plan.is_sweep:
        raise UserError(f"{folder / SWEEP_FILE} does not describe a sweep.")
    for block in plan.blocks:
        block.config = upgraded(block.config)
    return plan
