from functools import partial

import pytest
import torch
from torch import nn
from torch._subclasses import FakeTensorMode

import trainkit
from trainkit.config.validation import settle
from trainkit.inputs import loading
from trainkit.inputs.split import Batch
from trainkit.launch import closing
from trainkit.training import scoring
from trainkit.training.callbacks import checkpointer
from trainkit.training.networks import initial_network
from trainkit.training.objective import Objective
from trainkit.training.replay import Replay
from trainkit.training.stack import Stack
from trainkit.training.step import State, step
from trainkit.training.updates import make_updater


def state_and_rows(*overrides, trials=2):
    run = trainkit.train(*overrides, "trainer.max_epochs=1", quiet=True)
    config = settle(run.record.config)[0]
    dataset = loading.load(config.data)
    stack = Stack([initial_network(config, dataset) for _ in range(trials)])
    updater = make_updater(stack, [config] * trials, schedule_length=1)
    replay = Replay(stack, Objective(config.loss, [dataset] * trials), rows=10, first_step=1)
    state = State(partial(replay.differentiate, step=0), updater, updater.optimizer)
    x, y, _ = dataset.train.sample(10)
    y = torch.tensor(y)
    x, y = torch.tensor(x), y.float() if y.is_floating_point() else y
    return state, torch.stack([x] * trials), torch.stack([y] * trials)


@pytest.mark.parametrize(
    "settings",
    ["task=iris loss.class_weights=balanced trainer.gradient_clip_val=1", "task=house optim=adamw"],
)
def test_the_step_reads_no_value_back(settings):
    """Fake tensors have shapes but no values, so any read would raise."""
    state, x, y = state_and_rows(*settings.split())
    with FakeTensorMode(allow_non_fake_inputs=True) as fake:
        update = step(state, Batch(*map(fake.from_tensor, (x, y)), torch.ones(2, 10)))
    assert (update.passes[0].losses.shape, update.gradient_norms.shape) == ((2,), (2, 1))


@pytest.mark.parametrize("task", ["iris", "house"])
def test_a_weight_of_two_acts_as_the_row_twice(task):
    weighted, x, y = state_and_rows(f"task={task}", "optim=sgd")
    repeated = state_and_rows(f"task={task}", "optim=sgd")[0]
    twice = [0, *range(10)]
    step(weighted, Batch(x, y, torch.tensor([[2.0] + [1.0] * 9] * 2) / 1.1))
    step(repeated, Batch(x[:, twice], y[:, twice]))
    torch.testing.assert_close(weighted.updater.stack.weights, repeated.updater.stack.weights)


def test_the_record_counts_the_batches_that_train():
    settings = ("task=iris", "model.norm=batch", "data.batch_size=17", "trainer.max_epochs=1")
    record = trainkit.train(*settings, quiet=True).record
    assert record.data.batches_per_epoch == record.history[0]["step"] == 7


def test_a_device_hashes_its_dropout_masks_and_reads_nothing_back():
    stack = Stack([nn.Sequential(nn.Dropout(rate), nn.PReLU()) for rate in (0.0, 0.25, 0.7)])
    stack.streams.keys = torch.tensor([[1], [2], [3]], dtype=torch.int32)  # as on a GPU
    ones = torch.ones(3, 200, 501)
    first, second = (stack(ones).detach() for _ in range(2))
    assert (first == 0).double().mean((1, 2)).tolist() == pytest.approx([0, 0.25, 0.7], abs=0.01)
    assert first.mean((1, 2)).tolist() == pytest.approx([1, 1, 1], abs=0.02)
    # Neither neighbours, nor steps, nor trials go together.
    shifted = (first[1].flatten().roll(by) for by in (1, 2, 501))
    masks = [first[1].flatten(), *shifted, second[1].flatten(), first[2].flatten()]
    assert (torch.stack(masks).corrcoef() - torch.eye(6)).abs().max() < 0.015
    with FakeTensorMode(allow_non_fake_inputs=True) as fake:
        assert stack(fake.from_tensor(ones)).shape == ones.shape


def test_scoring_together_gives_each_trials_own_outputs(monkeypatch):
    """The way of a GPU, taken on the CPU."""
    words = ("task=iris", "model.norm=batch", "seed=0,1,2", "data.test=0.1", "optim.lr=0.3")
    words += ("early_stopping.patience=1", "trainer.max_epochs=6")
    apart = trainkit.sweep(*words, quiet=True).runs

    def together(learners, device):
        if learners:
            scoring._set_outputs(learners, device)
        return learners

    monkeypatch.setattr(checkpointer, "with_outputs", together)
    monkeypatch.setattr(closing, "outputs_of", None)
    for ours, theirs in zip(trainkit.sweep(*words, quiet=True).runs, apart, strict=True):
        assert ours.final == pytest.approx(theirs.final, rel=1e-5)
