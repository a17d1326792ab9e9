"""Early stopping without validation rows.

With `data.val=0`, the training loss would always favour the last epoch. So each trial first trains
as it would by default, to learn how many epochs are best, and then trains that long on all rows.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from trainkit.common.errors import UserError
from trainkit.common.terminal import paragraph
from trainkit.common.text import counted
from trainkit.config.trial import Trial
from trainkit.inputs import loading
from trainkit.inputs.dataset import Dataset
from trainkit.inputs.own.code import is_lightning_module
from trainkit.inputs.settings import DataConfig
from trainkit.training.checkpoint import Restored
from trainkit.training.fitting import fit
from trainkit.training.learner import Learner, make_learner

_SHARE = DataConfig.model_fields["val"].default


def with_rehearsals(datasets: Sequence[Dataset], trials: Sequence[Trial]) -> list[Dataset]:
    """Each trial's data set, with a second split of its rows if early stopping needs one."""
    needy = {
        dataset: trial.config.data
        for dataset, trial in zip(datasets, trials, strict=True)
        if dataset.val is dataset.train
        and dataset.train.source is None
        and not is_lightning_module(trial.config.model.factory)
        and _needs_one(trial)
    }
    extended = {}
    for dataset, config in needy.items():
        with suppress(UserError):  # too few rows to split, which is one reason for data.val=0
            held_out = loading.load(config.model_copy(update={"val": _SHARE, "all_rows": False}))
            extended[dataset] = replace(dataset, rehearsal=held_out)
    return [extended.get(dataset, dataset) for dataset in datasets]


def _needs_one(trial: Trial) -> bool:
    stopping = trial.config.early_stopping
    return stopping.patience is not None and stopping.at_epoch is None


def plan_epochs(learners: Sequence[Learner], tell: bool) -> None:
    stacks = defaultdict(list)
    for learner in learners:
        if (data := learner.dataset.rehearsal) and _needs_one(learner.trial):
            # In this process, and without what would print, log or save.
            trainer = learner.config.trainer.in_one_process()
            config = learner.config.model_copy(update={"trainer": trainer, "callbacks": {}})
            stand_in = make_learner(replace(learner.trial, config=config), data)
            stacks[len(data.train), len(data.val), data.input_shape].append((learner, stand_in))
    if stacks and tell:
        paragraph(f"Finding the best number of epochs, with {_SHARE:.0%} of the rows held out.")
    for pairs in stacks.values():
        fit(Restored([stand_in for _, stand_in in pairs]))
        for learner, stand_in in pairs:
            rows = stand_in.progress.history[: stand_in.progress.kept_row]
            best = max(rows[-1]["epoch"] if rows else 1, learner.config.trainer.min_epochs)
            learner.progress.planned_epochs = epochs = min(best, learner.config.trainer.epochs)
            if tell:
                paragraph(f"Training for {counted(epochs, 'epoch')} on all rows.")
