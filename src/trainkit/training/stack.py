"""K networks of one shape, run as one."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap

from trainkit.common.generators import generators_kept
from trainkit.training.dropout import Streams, TrialDropout

Weights = dict[str, Tensor]

_PIXELS_WORTH_TURNS = 256


class Stack(nn.Module):
    """Each trial's trainable parameters are one row of `weights`, so one operation updates all."""

    def __init__(self, networks: Sequence[nn.Module]) -> None:
        super().__init__()
        first = networks[0]
        self.shapes = {name: p.shape for name, p in first.named_parameters() if p.requires_grad}
        self.sizes = [shape.numel() for shape in self.shapes.values()]
        tensors = [dict(n.named_parameters()) | dict(n.named_buffers()) for n in networks]
        rows = [
            torch.cat([own[name].detach().flatten() for name in self.shapes]) for own in tensors
        ]
        self.weights = nn.Parameter(torch.stack(rows))  # [trials, parameters]

        # Running statistics and frozen parameters, each [trials, …].
        self.untrained = [name for name in tensors[0] if name not in self.shapes]
        for number, name in enumerate(self.untrained):
            self.register_buffer(f"buffer{number}", torch.stack([own[name] for own in tensors]))

        self.streams = Streams()
        template = copy.deepcopy(first)
        for name, layer in first.named_modules(remove_duplicate=False):
            if type(layer) is nn.Dropout:
                rates = [network.get_submodule(name).p for network in networks]
                template.set_submodule(name, TrialDropout(rates, self.streams))  # type: ignore[arg-type]
        self.tied = len(list(first.parameters())) < len(
            list(first.named_parameters("", True, False))
        )
        self.convolves = any(isinstance(layer, nn.Conv2d) for layer in first.modules())
        self.layout: torch.memory_format | None = None  # found when first needed
        # In a tuple, so that its own weights, which are never used, are not this module's.
        self._template = (template,)

    def __len__(self) -> int:
        return len(self.weights)

    def forward(self, x: Tensor) -> Tensor:
        """[trials, rows, …] to [trials, rows, outputs]."""
        slots = self._ready()
        if self.takes_turns(x):
            return self._in_turns(slots[:1], x)
        if len(self) == 1:
            return self._one(self._tensors(self.weights.view(-1), 0), slots, x[0]).unsqueeze(0)
        return vmap(self._one)(self._tensors(self.weights, slice(None)), slots[:, None], x)

    def takes_turns(self, x: Tensor) -> bool:
        is_large = x.ndim == 5 and x.shape[3] * x.shape[4] >= _PIXELS_WORTH_TURNS
        return self.convolves and is_large and x.is_cpu

    def _in_turns(self, slot: Tensor, x: Tensor) -> Tensor:
        """With channels last, this is two to four times as fast as vmap's grouped convolutions."""
        self.layout = self.layout or _fastest_layout(self._template[0], x[0, :2])
        outputs = []
        for trial, (flat, rows) in enumerate(zip(self.weights, x, strict=True)):
            tensors = self._tensors(flat, trial)
            for name, shape in self.shapes.items():
                if len(shape) == 4:
                    tensors[name] = tensors[name].to(memory_format=self.layout)
            self.streams.only = trial
            outputs.append(self._one(tensors, slot, rows))
        self.streams.only = None
        return torch.stack(outputs)

    def call(self, function: Callable[[nn.Module, Any], Weights], batch: Any) -> Weights:
        """Each trial's `function(network, batch)`. They have one seed, so they draw alike."""
        slots, caller = self._ready(), _Caller(self._template[0], function)

        def one(tensors: Weights, slot: Tensor) -> Weights:
            self.streams.slot = slot
            prefixed = {f"network.{name}": tensor for name, tensor in tensors.items()}
            return functional_call(caller, prefixed, (batch,), tie_weights=self.tied)

        if len(self) == 1:
            results = one(self._tensors(self.weights.view(-1), 0), slots)
            return {name: value.unsqueeze(0) for name, value in results.items()}
        return vmap(one, randomness="same")(
            self._tensors(self.weights, slice(None)), slots[:, None]
        )

    def _ready(self) -> Tensor:
        """Put the network in the stack's own mode, and give each trial's slot."""
        if self._template[0].training != self.training:
            self._template[0].train(self.training)
        return torch.arange(len(self), device=self.weights.device)

    def _one(self, tensors: Weights, slot: Tensor, x: Tensor) -> Tensor:
        self.streams.slot = slot
        return functional_call(self._template[0], tensors, x, tie_weights=self.tied)

    def named(self, flat: Tensor) -> Weights:
        """Views of [..., parameters] under the parameters' own names and shapes."""
        pieces = zip(self.shapes.items(), flat.split_with_sizes(self.sizes, -1), strict=True)
        return {name: piece.view(flat.shape[:-1] + shape) for (name, shape), piece in pieces}

    def _tensors(self, flat: Tensor, trials: int | slice) -> Weights:
        buffers = zip(self.untrained, self._buffers.values(), strict=True)
        return self.named(flat) | {name: all_[trials] for name, all_ in buffers if all_ is not None}

    @property
    def stacked_tensors(self) -> list[Tensor]:
        return [self.weights.detach(), *self.buffers(recurse=False)]

    def of_trial(self, stacked: Sequence[Tensor], trial: int) -> Weights:
        """One trial's part of `stacked_tensors`, or of a copy, as its network names them."""
        flat, *buffers = (tensor[trial] for tensor in stacked)
        return self.named(flat) | dict(zip(self.untrained, buffers, strict=True))

    def snapshot(self, trial: int) -> Weights:
        """A copy of one trial's tensors, on the host."""
        tensors = self.of_trial(self.stacked_tensors, trial)
        return {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}

    @contextmanager
    def state_kept(self) -> Iterator[None]:
        """Undo what forward passes change: running statistics, and the dropout streams."""
        buffers = [(buffer, buffer.clone()) for buffer in self.buffers()]
        streams = self.streams.state_dict()
        yield
        self.streams.load_state_dict(streams)
        for buffer, before in buffers:
            buffer.copy_(before)

    def keep(self, trials: list[int]) -> None:
        """Drop the other trials, so that those which have stopped cost nothing."""
        self.weights = nn.Parameter(self.weights.detach()[trials])
        for name, buffer in list(self.named_buffers()):
            setattr(self, name, buffer[trials])
        for layer in self._template[0].modules():
            if isinstance(layer, TrialDropout):
                layer.keep(trials)


class _Caller(nn.Module):
    """`functional_call` lends its tensors to a forward pass alone, so this makes the step one."""

    def __init__(self, network: nn.Module, function: Callable[[nn.Module, Any], Weights]) -> None:
        super().__init__()
        self.network, self.function = network, function

    def forward(self, batch: Any) -> Weights:
        return self.function(self.network, batch)


@torch.no_grad()
def _fastest_layout(network: nn.Module, images: Tensor) -> torch.memory_format:
    """Channels last, unless the network cannot take it: `view` fails on its activations."""
    try:
        with generators_kept():
            copy.deepcopy(network).eval().to(memory_format=torch.channels_last)(images)  # type: ignore[call-overload]
    except RuntimeError:
        return torch.contiguous_format
    return torch.channels_last


def snapshot_of(network: nn.Module) -> Weights:
    tensors = dict(network.named_parameters()) | dict(network.named_buffers())
    return {name: tensor.detach().to("cpu", copy=True) for name, tensor in tensors.items()}


def load_snapshot(network: nn.Module, snapshot: Weights) -> None:
    tensors = dict(network.named_parameters()) | dict(network.named_buffers())
    with torch.no_grad():
        for name, tensor in tensors.items():
            tensor.copy_(snapshot[name])
