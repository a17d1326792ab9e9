"""A ranking of runs, as `trainkit compare --json` prints it."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from trainkit.common.statistics import Interval
from trainkit.runs.record import Finding
from trainkit.targets.kinds import TARGETS
from trainkit.targets.metric import LOSS, figure_name, split_and_metric


class Entry(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Estimate(Entry):
    mean: float
    interval: Interval | None
    """95%, over the group's splits, or over its seeds if it has one split."""


class Group(Entry):
    """The trials of one configuration."""

    rank: int
    settings: dict[str, Any]
    tags: list[str]
    notes: list[str]
    """Like `tags`, those of any of its trials."""
    folders: list[str]
    statuses: dict[str, int]
    monitored: Estimate | None
    """Of the figure that did the ranking."""
    val_loss: Estimate | None
    metric: str
    """`val_accuracy` or `val_rmse`, which `score` and `baseline` measure."""
    score: Estimate | None
    baseline: float | None
    beats_baseline: int
    """How many of its trials do."""
    findings: dict[str, int]
    """How many of its trials have each kind."""
    command: str
    """Reruns its first seed, rather than its luckiest, on every fold."""
    working_folder: str


class Lead(Entry):
    """By how much the winner's monitored figure is better than the runner-up's."""

    difference: float
    interval: Interval | None
    paired: bool
    within_noise: bool | None
    """None when there are too few runs to tell."""
    text: str


class Comparison(Entry):
    title: str
    objective: str
    ranked_by: str
    mode: Literal["min", "max"]
    runs: int
    differing: list[str]
    repeated_over: list[str]
    groups: list[Group]
    """Best first."""
    lead: Lead | None
    command: str | None
    """Reruns the winner. None if no trial has a score."""
    test_score: float | None
    """The winner's mean alone, so that the test rows choose nothing."""
    findings: list[Finding]
    """The winner's first of each kind. Without a winner, why there is none."""
    notes: list[str]
    warnings: list[str]
    apart: list["Comparison"]
    """If the runs were scored on several data sets or targets, the ranking on each."""

    @property
    def ranked_by_words(self) -> str:
        return TARGETS[self.objective].words_for(self.ranked_by)

    def columns(self, group: Group) -> dict[str, Estimate | None]:
        """The figures to show for a group: the one that ranked it, and perhaps a second."""
        if not TARGETS[self.objective].is_scored:
            return {self.ranked_by: group.monitored}
        second = {group.metric: group.score}
        if self.ranked_by == group.metric:
            second = {figure_name(split_and_metric(group.metric)[0], LOSS): group.val_loss}
        return {self.ranked_by: group.monitored} | second
