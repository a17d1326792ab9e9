"""Which trials train together, and on how many threads."""

import math
import os
import time
import weakref
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch

from trainkit.common.process import SPIN_COUNT
from trainkit.common.terminal import paragraph
from trainkit.config.schema import Config
from trainkit.config.trial import Trial
from trainkit.inputs import loading
from trainkit.inputs.dataset import Dataset
from trainkit.launch.forks import processes_for
from trainkit.launch.launchers import Workers
from trainkit.launch.plan import StackPlan
from trainkit.models import SHIPPED
from trainkit.targets.metric import Monitor
from trainkit.training.probe import Probe, check_metrics, probe
from trainkit.training.trainer import borrowed_torch, device_name, free_values

# Counts of float32 values. Past _STEP_VALUES a step outgrows the CPU's caches, and more trials
# gain nothing. _STACK_VALUES bounds memory.
_STEP_VALUES = 2**24
_STACK_VALUES = 2**28
_VALUES_WORTH_THREADS = 2**20
_VALUES_WORTH_A_FORK = 2**17
_TRIALS_WORTH_A_FORK = 16
_COPIES_OF_WEIGHTS = 8  # the network's, the stack's, gradients, step, moments, best, checkpoint

_PER_TRIAL = {
    "seed": True,
    "early_stopping": True,
    "optim": {"lr", "weight_decay"},
    "trainer": {"gradient_clip_val", "min_epochs"},
    "data": {"seed", "fold"},
}


@dataclass
class _Group:
    numbers: list[int]
    probe: Probe
    rows: int
    data_values: int = 0  # of each trial's own copy of the data; 0 when all share one
    latest: weakref.ref[Dataset] | None = None  # the data of the trial that was added last

    @property
    def step(self) -> int:
        """Values that one trial's update touches."""
        return self.probe.activations + self.probe.parameters

    @property
    def arithmetic(self) -> int:
        """As `step`, but a convolution does more work for each value."""
        return self.step * (2 if self.probe.takes_turns else 1)

    @property
    def work(self) -> int:
        return self.step * len(self.numbers)

    def seconds(self, numbers: list[int]) -> float:
        """Roughly, on one core: so much for each update of a stack, and for each value."""
        stacks = len(numbers) if self.probe.obstacle else 1
        return self.probe.updates * (1e-3 * stacks + 6e-9 * self.step * len(numbers))


def plan_stacks(
    trials: Mapping[int, Trial], workers: Workers, first: int = 0
) -> tuple[list[StackPlan], list[Monitor]]:
    """The stacks, numbered from `first` and at least one for each worker; and their monitors."""
    groups = _groups(trials, workers.are_remote)
    if not first:
        _tell_obstacles(groups, trials)
    seconds = sum(group.seconds(group.numbers) for group in groups)
    forks = processes_for(trials.values(), seconds) if workers == Workers() else 1
    parts: list[tuple[list[int], _Group]] = []
    for group in groups:
        config = trials[group.numbers[0]].config
        largest = _capacity(group, config, workers) if config.sweep.stack else 1
        worth = _forks_worth_it(group, forks, config.threads)
        fewest = math.ceil(max(workers.number, min(forks, worth)) / len(groups))
        parts += [(numbers, group) for numbers in _even_parts(group.numbers, largest, fewest)]

    # Threads are for when there are too few stacks to keep the cores busy as processes.
    in_forks = forks > 1 and len(parts) > forks // 2
    cores = 1 if in_forks else workers.cores or max(1, _free_cores() // workers.number)
    # A LightningModule's size is unknown. Unless it can train beside others, it gets the cores.
    unknown = 0 if forks > 1 and len(parts) > 1 else _VALUES_WORTH_THREADS
    stacks = []
    for number, (numbers, group) in enumerate(parts, first):
        is_heavy = (len(numbers) * group.arithmetic or unknown) >= _VALUES_WORTH_THREADS
        stack = StackPlan(
            name=f"stack-{number}",
            points=numbers,
            seconds=round(group.seconds(numbers), 1),
            threads=trials[numbers[0]].config.threads or (cores if is_heavy else 1),
        )
        stacks.append(stack)
    return stacks, list(dict.fromkeys(group.probe.monitor for group in groups))


def _free_cores() -> int:
    """One, if torch's threads were set to spin while they wait, and are now kept waiting."""
    cores = torch.get_num_threads()
    if cores == 1 or SPIN_COUNT in os.environ:
        return cores
    values, started = torch.ones(cores, 2**16), time.perf_counter()
    for _ in range(200):  # a few milliseconds on a quiet machine
        values.neg_()
        if time.perf_counter() > started + 0.05:
            return 1
    return cores


def _forks_worth_it(group: _Group, forks: int, threads: int | None) -> int:
    # Work that could use threads is faster still in forks, if they fill the cores: threads leave
    # the loading of batches, and all else in Python, to one core.
    heavy = min(len(group.numbers), 2 * group.work // _VALUES_WORTH_THREADS)
    if heavy > max(1, forks // 2) and threads in (None, 1):
        return heavy
    return min(len(group.numbers) // _TRIALS_WORTH_A_FORK, group.work // _VALUES_WORTH_A_FORK)


def _groups(trials: Mapping[int, Trial], is_remote: bool) -> list[_Group]:
    groups: dict[Hashable, _Group] = {}
    with borrowed_torch(threads=1):
        for number, trial in sorted(trials.items(), key=lambda item: repr(item[1].config.data)):
            dataset = loading.load(trial.config.data)
            key = _stack_key(trial, dataset)
            if key not in groups:
                tried = _on_the_cpu(trial) if is_remote else trial
                device_name(tried.config.trainer)
                groups[key] = _Group([], probe(tried, dataset), len(dataset.train))
            group = groups[key]
            if group.latest is None or group.latest() is not dataset:
                check_metrics(group.probe, dataset)
                group.data_values = 2 * dataset.values_held if group.numbers else 0
                group.latest = weakref.ref(dataset)
            group.numbers.append(number)
    divided = [part for group in groups.values() for part in _by_batches(group, trials)]
    return sorted(divided, key=lambda group: group.numbers[0])


def _on_the_cpu(trial: Trial) -> Trial:
    trainer = trial.config.trainer.model_copy(update={"accelerator": "cpu"})
    return replace(trial, config=trial.config.model_copy(update={"trainer": trainer}))


def _by_batches(group: _Group, trials: Mapping[int, Trial]) -> list[_Group]:
    """Trials that load each batch once for all need the same seed and split."""
    parts = defaultdict(list)
    for number in sorted(group.numbers):
        config = trials[number].config
        order = (config.seed, config.data.seed, config.data.fold)
        parts[order if group.probe.shares_batches else None].append(number)
    return [replace(group, numbers=numbers) for numbers in parts.values()]


def _tell_obstacles(groups: list[_Group], trials: Mapping[int, Trial]) -> None:
    obstacles = (group.probe.obstacle for group in groups if len(trials) > 1)
    for obstacle in filter(None, dict.fromkeys(obstacles)):
        paragraph(f"Trials train one by one, not as a stack, because {obstacle}.", "")


def _stack_key(trial: Trial, dataset: Dataset) -> Hashable:
    config = trial.config
    # What `dropout` means to a user's module is unknown, so there it keeps trials apart.
    free: Any = _PER_TRIAL | ({"model": {"dropout"}} if config.model.factory in SHIPPED else {})
    shapes = (len(dataset.train), len(dataset.val), dataset.input_shape, dataset.out_features)
    return config.model_dump_json(exclude=free), shapes, dataset.target.objective


def _capacity(group: _Group, config: Config, workers: Workers) -> int:
    if group.probe.obstacle:
        return 1
    order = 4 * group.rows
    held = _COPIES_OF_WEIGHTS * group.probe.parameters + order + group.data_values
    held += group.probe.held_outputs
    if free := free_values(config.trainer, workers.are_remote):
        # Validation's batches are eight times as large, and a graph holds memory of its own.
        sharing = 1 if workers.are_remote else workers.number
        fitting = min(free // sharing // (held + 16 * group.step), 8 * _STACK_VALUES // held)
    else:
        fitting = min(_STEP_VALUES // group.step, _STACK_VALUES // (held + 4 * group.step))
    return max(1, min(config.sweep.max_stack, fitting))


def _even_parts(numbers: list[int], largest: int, fewest: int) -> Iterator[list[int]]:
    count = min(len(numbers), max(fewest, math.ceil(len(numbers) / largest)))
    for part in range(count):
        yield numbers[part * len(numbers) // count : (part + 1) * len(numbers) // count]
