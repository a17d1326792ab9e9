"""The outputs of stopped trials on every split, worked out together on the device."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from trainkit.inputs.split import Split
from trainkit.training.learner import Learner
from trainkit.training.stack import Stack, load_snapshot

_MOST_OUTPUTS = 2**26  # values on the host at once


def with_outputs(learners: Sequence[Learner], device: torch.device) -> Iterator[Learner]:
    """Each learner in turn, its `outputs` set meanwhile. On the CPU there is nothing to gain."""
    for dataset, same in itertools.groupby(learners, lambda learner: learner.dataset):
        most = _MOST_OUTPUTS // (sum(map(len, dataset.splits.values())) * dataset.out_features)
        while part := list(itertools.islice(same, max(1, most))):
            ready = [each for each in part if each.is_scored and each.progress.status != "diverged"]
            if ready and device.type != "cpu":
                _set_outputs(ready, device)
            for learner in part:
                yield learner
                learner.outputs = {}


@torch.no_grad()
def _set_outputs(learners: Sequence[Learner], device: torch.device) -> None:
    names = list(learners[0].kept)
    stacked = [
        torch.stack([each.kept[name].to(device) for each in learners]).cpu() for name in names
    ]
    for learner, *tensors in zip(learners, *stacked, strict=True):
        learner.kept = dict(zip(names, tensors, strict=True))
        load_snapshot(learner.network, learner.kept)
    stack = Stack([learner.network for learner in learners]).to(device).eval()
    for side, split in learners[0].dataset.splits.items():
        outputs = _outputs(stack, split, 8 * learners[0].batches.size)
        for learner, own in zip(learners, outputs, strict=True):
            learner.outputs[side] = own


def _outputs(stack: Stack, split: Split, rows: int) -> np.ndarray:
    batches = (torch.tensor(batch.x).to(stack.weights) for batch in split.batches())
    parts = [stack(x.expand(len(stack), *x.shape)) for batch in batches for x in batch.split(rows)]
    return torch.cat(parts, 1).cpu().numpy()
