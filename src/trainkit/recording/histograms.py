from typing import Any

from pytorch_lightning import Callback, Trainer

from trainkit.recording.recorder import Recorder
from trainkit.records.details import histogram_event


class Histograms(Callback):
    """Weights and gradients for TensorBoard: often at first, when they move most, and last."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        epoch, stack = trainer.current_epoch + 1, pl_module.stack
        due = epoch % 2 ** max(0, epoch.bit_length() - 3) == 0
        for slot, learner in enumerate(pl_module.learners):
            events = self.recorder.events.get(learner.trial.name)
            if events and trainer.is_global_zero and (due or not learner.is_training):
                kinds = {"weights": stack.weights, "gradients": stack.weights.grad}
                tensors = {
                    f"{kind}/{name}": tensor
                    for kind, flat in kinds.items()
                    for name, tensor in stack.named(flat[slot].detach()).items()
                }
                events.append([histogram_event(tensors, epoch)])
