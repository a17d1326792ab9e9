"""Progress: a bar on a terminal, a few plain lines otherwise."""

import sys
import time

from pytorch_lightning import Callback, Trainer
from tqdm import tqdm

from trainkit.common.terminal import is_silent, say
from trainkit.common.text import figure
from trainkit.targets.metric import LOSS, figure_name
from trainkit.training.module import TrainingModule

_BAR = "  {desc} {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} {elapsed}{postfix}"
_LINES, _SECONDS_BETWEEN_LINES = 5, 10


class ProgressDisplay(Callback):
    def __init__(self, stack_name: str | None) -> None:
        self.stack_name = stack_name
        self.silent = is_silent()  # asked now, because DDP's processes will not know
        self.bar: tqdm | None = None

    def on_train_start(self, trainer: Trainer, pl_module: TrainingModule) -> None:
        self.silent = self.silent or not trainer.is_global_zero
        self.last_line = time.time()
        if trainer.current_epoch and not self.silent:
            say(f"  resuming after epoch {trainer.current_epoch}")
        if sys.stdout.isatty() and not self.silent:
            self.bar = tqdm(
                desc=self.stack_name or "epoch",
                initial=trainer.current_epoch,
                total=_last_epoch(pl_module),
                file=sys.stdout,
                bar_format=_BAR,
                leave=False,
            )

    def on_validation_end(self, trainer: Trainer, pl_module: TrainingModule) -> None:
        epoch, epochs = trainer.current_epoch + 1, _last_epoch(pl_module)
        if self.bar is not None:
            self.bar.set_postfix_str(self._figures(pl_module), refresh=False)
            self.bar.update()
        last = not any(learner.is_training for learner in pl_module.learners)
        milestone = epoch == 1 or epoch % max(1, epochs // _LINES) == 0
        overdue = time.time() - self.last_line > _SECONDS_BETWEEN_LINES
        plain = self.bar is None and (overdue or (milestone and not self.stack_name))
        if (plain or (last and not self.stack_name)) and not self.silent:
            self.last_line = time.time()
            count = f"{epoch:>{len(str(epochs))}}/{epochs}"
            say(f"  {self.stack_name or 'epoch'} {count}  {self._figures(pl_module)}")

    def _figures(self, module: TrainingModule) -> str:
        rows = [learner.progress.history[-1] for learner in module.learners]
        monitor, target = module.learners[0].monitor, module.learners[0].dataset.target
        if self.stack_name:
            best = figure(monitor.best(rows)[monitor.name])
            return f"{len(rows)} training, best {monitor.name} {best}"
        side = "val" if module.learners[0].has_validation else "train"
        names = dict.fromkeys([LOSS, figure_name(side, LOSS), monitor.name])
        # An RMSE would only restate the loss.
        if monitor.metric == LOSS and target.headline is target.score:
            names[figure_name(side, target.score.name)] = None
        figures = "  ".join(f"{name} {figure(rows[0][name])}" for name in names)
        return f"step {rows[0]['step']}  {figures}"

    def on_train_end(self, trainer: Trainer, pl_module: TrainingModule) -> None:
        if self.bar is not None:
            self.bar.close()

    def on_exception(
        self, trainer: Trainer, pl_module: TrainingModule, exception: BaseException
    ) -> None:
        self.on_train_end(trainer, pl_module)


def _last_epoch(module: TrainingModule) -> int:
    return max(
        each.progress.planned_epochs or each.config.trainer.max_epochs for each in module.learners
    )
