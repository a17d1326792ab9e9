"""Progress: a bar on a terminal, a few plain lines otherwise."""

import sys
import time

from pytorch_lightning import Callback, Trainer
from tqdm import tqdm

from trainkit.common.terminal import is_silent, say
from trainkit.common.text import figure
from trainkit.targets.metric import LOSS, figure_name
from trainkit.training.callbacks.watching import Trials

_BAR = "  {desc} {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} {elapsed}{postfix}"
_LINES, _SECONDS_BETWEEN_LINES = 5, 10


class ProgressDisplay(Callback):
    def __init__(self, stack_name: str | None) -> None:
        self.stack_name = stack_name
        self.silent = is_silent()  # asked now, because DDP's processes will not know
        self.bar: tqdm | None = None

    def on_train_start(self, trainer: Trainer, pl_module: Trials) -> None:
        self.silent = self.silent or not trainer.is_global_zero
        self.last_line = time.time()
        # A limit on steps usually ends training long before the limit on epochs.
        steps = pl_module.learners[0].config.trainer.steps
        self.unit, self.total = ("step", steps) if steps else ("epoch", _last_epoch(pl_module))
        self.done = trainer.global_step if steps else trainer.current_epoch
        if trainer.current_epoch and not self.silent:
            say(f"  resuming after epoch {trainer.current_epoch}")
        if sys.stdout.isatty() and not self.silent:
            self.bar = tqdm(
                desc=self.stack_name or self.unit,
                initial=self.done,
                total=self.total,
                file=sys.stdout,
                bar_format=_BAR,
                leave=False,
            )

    def on_validation_end(self, trainer: Trainer, pl_module: Trials) -> None:
        if trainer.sanity_checking:
            return
        before, total = self.done, self.total
        self.done = done = trainer.global_step if self.unit == "step" else trainer.current_epoch + 1
        if self.bar is not None:
            self.bar.set_postfix_str(self._figures(pl_module), refresh=False)
            self.bar.update(done - before)
        last = not any(learner.is_training for learner in pl_module.learners)
        last = last or (done == total and (self.unit == "step" or trainer.is_last_batch))
        stride = max(1, total // _LINES)
        milestone = before == 0 or done // stride > before // stride
        overdue = time.time() - self.last_line > _SECONDS_BETWEEN_LINES
        plain = self.bar is None and (overdue or (milestone and not self.stack_name))
        if (plain or (last and not self.stack_name)) and not self.silent:
            self.last_line = time.time()
            count = f"{done:>{len(str(total))}}/{total}"
            say(f"  {self.stack_name or self.unit} {count}  {self._figures(pl_module)}")

    def _figures(self, module: Trials) -> str:
        rows = [learner.progress.history[-1] for learner in module.learners]
        monitor, target = module.learners[0].monitor, module.learners[0].dataset.target
        if self.stack_name:
            best = figure(monitor.best(rows).get(monitor.name))
            return f"{len(rows)} training, best {monitor.name} {best}"
        side = "val" if module.learners[0].has_validation else "train"
        names = dict.fromkeys([LOSS, figure_name(side, LOSS), monitor.name])
        # An RMSE would only restate the loss.
        if monitor.metric == LOSS and target.headline is target.score:
            names[figure_name(side, target.score.name)] = None
        if not module.learners[0].is_scored:
            names = dict.fromkeys([*(name for name in rows[0] if LOSS in name), monitor.name][-3:])
        figures = "  ".join(f"{name} {figure(rows[0][name])}" for name in names if name in rows[0])
        other = "epoch" if self.unit == "step" else "step"
        return f"{other} {rows[0][other]}  {figures}"

    def on_train_end(self, trainer: Trainer, pl_module: Trials) -> None:
        if self.bar is not None:
            self.bar.close()

    def on_exception(self, trainer: Trainer, pl_module: Trials, exception: BaseException) -> None:
        self.on_train_end(trainer, pl_module)


def _last_epoch(module: Trials) -> int:
    return max(
        each.progress.planned_epochs or each.config.trainer.epochs for each in module.learners
    )
