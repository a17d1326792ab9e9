"""The four steps of every update: predictions, loss, gradients, new weights."""

from collections.abc import Callable
from typing import Any

from pytorch_lightning import Callback, Trainer
from torch import Tensor, nn

from trainkit.inputs.split import Batch
from trainkit.training.module import TrainingModule

_SHOWN_IN_FULL = 16


def describe(tensor: Tensor) -> Any:
    """A number, a list of a few, or a summary of many."""
    values = tensor.detach().cpu().double().flatten()
    if len(values) <= _SHOWN_IN_FULL:
        return values.item() if len(values) == 1 else values.tolist()
    summary = {"mean": values.mean(), "std": values.std(), "min": values.min(), "max": values.max()}
    return {"shape": list(tensor.shape)} | {name: value.item() for name, value in summary.items()}


class Trace(Callback):
    def __init__(self, show: Callable[[dict[str, Any]], None] | None) -> None:
        self.show = show

    def on_fit_start(self, trainer: Trainer, pl_module: TrainingModule) -> None:
        pl_module.stack.register_forward_hook(self._hold_outputs)

    def _hold_outputs(self, stack: nn.Module, inputs: Any, outputs: Tensor) -> None:
        if stack.training:
            outputs.retain_grad()
            self.outputs = outputs

    def on_after_backward(self, trainer: Trainer, pl_module: TrainingModule) -> None:
        assert pl_module.stack.weights.grad is not None
        self.gradients = pl_module.stack.weights.grad.clone()  # before clipping and decay

    def on_train_batch_end(
        self,
        trainer: Trainer,
        pl_module: TrainingModule,
        outputs: Any,
        batch: Batch,
        batch_idx: int,
    ) -> None:
        stack = pl_module.stack
        losses = pl_module.objective(self.outputs.detach(), batch.y, batch.weights).tolist()
        assert self.outputs.grad is not None
        for slot, learner in enumerate(pl_module.learners):
            gradients, weights = stack.named(self.gradients[slot]), stack.named(stack.weights[slot])
            update = {
                "step": len(learner.progress.trace) + 1,
                "epoch": trainer.current_epoch + 1,
                "predictions": describe(self.outputs[slot]),
                "loss": losses[slot],
                "prediction_gradients": describe(self.outputs.grad[slot]),
                "gradients": {name: describe(tensor) for name, tensor in gradients.items()},
                "weights": {name: describe(tensor) for name, tensor in weights.items()},
            }
            learner.progress.trace.append(update)
            if self.show:
                self.show(update)
