"""The forward and backward pass of a stack, recorded once and then replayed for each batch.

On the CPU the recording is a trace, and on a CUDA device a graph. Either freezes all Python code,
so this is only for trainkit's own models and losses.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, cast

import torch
from torch import Tensor

from trainkit.config.components import LossConfig
from trainkit.inputs.split import Batch
from trainkit.models import SHIPPED
from trainkit.training.learner import Learner
from trainkit.training.objective import Objective, Pass
from trainkit.training.stack import Stack
from trainkit.training.tracing import traced
from trainkit.training.trainer import is_on_cpu

Recording = Callable[..., tuple[Tensor, ...]]

# A trace costs what it saves in about this many steps, whatever the model.
STEPS_TO_REPAY = 250
_VALUES_WORTH_ONEDNN = 2**19


class Replay:
    def __init__(self, stack: Stack, objective: Objective, rows: int, first_step: int) -> None:
        self.stack, self.objective, self.rows = stack, objective, rows
        # A trace rounds in its own way, so a checkpoint keeps this for an exact resume.
        self.first_step = first_step
        self.recordings: dict[int, Recording] = {}  # by a batch's rows

    def differentiate(self, batch: Batch[Tensor], step: int) -> Pass:
        """Set the gradient of the stack's weights."""
        tensors = [tensor for tensor in batch if tensor is not None]
        with _fast_products(self.stack.weights, batch.x.shape[1]):
            gradient, losses, outputs = self._recording(tensors, step)(*tensors)
        self.stack.weights.grad = gradient
        return Pass(losses, outputs, {})

    def forget(self, step: int) -> None:
        """The stack has changed. It may soon change again, so a new trace waits."""
        self.recordings, self.first_step = {}, step + STEPS_TO_REPAY

    def _recording(self, tensors: list[Tensor], step: int) -> Recording:
        x, rows = tensors[0], tensors[0].shape[1]
        if rows not in self.recordings:
            is_due = rows == self.rows and step >= self.first_step
            if not (x.is_cuda or (x.is_cpu and is_due and not self.stack.takes_turns(x))):
                return self._pass
            with self.stack.state_kept():
                self.recordings[rows] = (self._captured if x.is_cuda else self._traced)(tensors)
        return self.recordings[rows]

    def _pass(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        losses, outputs, _ = self.objective.evaluate(self.stack, Batch(*tensors))
        [gradient] = torch.autograd.grad(losses.sum(), self.stack.weights)
        return gradient, losses.detach(), outputs  # type: ignore[return-value]

    def _traced(self, example: list[Tensor]) -> Recording:
        redraws = self.stack.streams.redraws = []
        run = traced(self._pass, *(tensor.contiguous() for tensor in example))
        self.stack.streams.redraws = None

        def replay(*tensors: Tensor) -> tuple[Tensor, ...]:
            for redraw in redraws:
                redraw()
            return run(*(tensor.contiguous() for tensor in tensors))

        return replay

    def _captured(self, example: list[Tensor]) -> Recording:
        inputs, graph = [tensor.clone() for tensor in example], torch.cuda.CUDAGraph()
        stream = _side_stream(inputs[0].device)
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._pass(*inputs)  # so that libraries set themselves up outside the graph
            graph.capture_begin()
            gradient, *results = self._pass(*inputs)
            graph.capture_end()
        torch.cuda.current_stream().wait_stream(stream)

        def replay(*tensors: Tensor) -> tuple[Tensor, ...]:
            for mine, tensor in zip(inputs, tensors, strict=True):
                mine.copy_(tensor)
            graph.replay()
            return gradient, *(result.clone() for result in results)

        return replay


def can_replay(learner: Learner) -> bool:
    """Not if other code must see each backward pass, or may do something new in each step."""
    config, trainer = learner.config, learner.config.trainer
    homes = (type(layer).__module__ for layer in learner.network.modules())
    return (
        config.model.factory in SHIPPED
        and isinstance(config.loss, LossConfig)
        and all(home.startswith(("trainkit.", "torch.nn.")) for home in homes)
        and not any((config.callbacks, config.trace, trainer.profiler, trainer.detect_anomaly))
        and not trainer.is_distributed
        and trainer.accumulate_grad_batches == 1
        and trainer.precision.endswith("true")
    )


def replay_for(learner: Learner, stack: Stack, objective: Any, stored: int | None) -> Replay | None:
    trainer = learner.config.trainer
    if not (can_replay(learner) and (is_on_cpu(trainer) or trainer.cuda_graph)):
        return None
    steps = trainer.steps or trainer.epochs * (learner.batches.count or 1)
    first_step = 0 if steps >= 4 * STEPS_TO_REPAY else steps
    return Replay(stack, objective, learner.batches.size, first_step if stored is None else stored)


@cache
def _side_stream(device: torch.device) -> Any:
    """One for all graphs, as cuBLAS holds a workspace for each stream that it has seen."""
    return torch.cuda.Stream(device)


@contextmanager
def _fast_products(weights: Tensor, rows: int) -> Iterator[None]:
    """Send large float32 products to oneDNN, where MKL would leave AVX-512 unused."""
    is_large = weights.is_cpu and weights.shape[1] * rows >= _VALUES_WORTH_ONEDNN
    with _through_onednn(is_large and _onednn_helps()):
        yield


@contextmanager
def _through_onednn(wanted: bool) -> Iterator[None]:
    settings = cast(Any, torch.backends.mkldnn).matmul
    before = settings.fp32_precision if wanted else None
    try:
        if wanted:
            settings.fp32_precision = "bf16"  # torch's only way there, which merely permits bf16
        yield
    finally:
        if wanted:
            settings.fp32_precision = before


@cache
def _onednn_helps() -> bool:
    """On AMD with AVX-512. Only AMX can turn float32 into bf16, and a product confirms it."""
    cpu: Any = getattr(torch.cpu, "get_capabilities", dict)()
    if not ("AMD" in cpu.get("cpu_name", "") and cpu.get("avx512_bw")) or cpu.get("amx_tile"):
        return False
    fine = torch.full((2, 128, 128), 1 + 2**-20, dtype=torch.float32, device="cpu")
    with _through_onednn(True):
        return torch.bmm(fine, torch.eye(128).to(fine).repeat(2, 1, 1)).equal(fine)
