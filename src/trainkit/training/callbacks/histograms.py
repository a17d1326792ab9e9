from collections.abc import Callable, Mapping

from pytorch_lightning import Callback, Trainer
from torch import Tensor

from trainkit.training.module import TrainingModule


class Histograms(Callback):
    """Weights and gradients for TensorBoard: often at first, when they move most, and last."""

    def __init__(self, write: Callable[[str, Mapping[str, Tensor], int], None]) -> None:
        self.write = write  # takes the trial's name, the tensors by tag, and the epoch

    def on_validation_end(self, trainer: Trainer, pl_module: TrainingModule) -> None:
        epoch, stack = trainer.current_epoch + 1, pl_module.stack
        by_step = pl_module.config.trainer.val_check_interval is not None
        is_due = epoch % 2 ** max(0, epoch.bit_length() - 3) == 0
        if stack.weights.grad is None:  # in a sanity check
            return
        for slot, learner in enumerate(pl_module.learners):
            if trainer.is_global_zero and (is_due or not learner.is_training):
                kinds = {"weights": stack.weights, "gradients": stack.weights.grad}
                tensors = {
                    f"{kind}/{name}": tensor
                    for kind, flat in kinds.items()
                    for name, tensor in stack.named(flat[slot].detach()).items()
                }
                self.write(learner.trial.name, tensors, pl_module.steps_done if by_step else epoch)
