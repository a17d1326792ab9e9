"""A trial's result does not depend on its neighbours."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import trainkit
from trainkit.common.sampling import batch_sizes
from trainkit.training.stack import Stack


def weights_of(run):
    return json.loads((run.folder / "model.json").read_text())["weights"]


def stacked_and_alone(overrides):
    words = [*overrides.split(), "trainer.precision=64"]
    stacked = trainkit.sweep(*words, quiet=True).runs
    alone = trainkit.sweep(*words, "sweep.stack=false", quiet=True).runs
    assert {run.record.stack.size for run in alone} == {1}
    for together, apart in zip(stacked, alone, strict=True):
        assert together.record.status == apart.record.status
        if together.record.status == "diverged":
            continue
        assert together.record.kept_epoch == apart.record.kept_epoch
        assert together.final == pytest.approx(apart.final, rel=1e-6)
        for ours, theirs in zip(together.record.history, apart.record.history, strict=True):
            assert ours == pytest.approx(theirs, rel=1e-6, abs=1e-9)
        for name, values in weights_of(together).items():
            np.testing.assert_allclose(values, weights_of(apart)[name], rtol=1e-5, atol=1e-6)
    return [run.record for run in stacked]


@pytest.mark.parametrize("optimiser", ["optim=adamw", "optim=sgd optim.momentum=0.8"])
def test_with_every_per_trial_setting_at_once(optimiser):
    records = stacked_and_alone(
        f"task=iris {optimiser} optim.lr=0.2 schedule=cosine trainer.max_epochs=12 "
        "model.norm=batch model.dropout=0,0.3 optim.weight_decay=0,0.1 "
        "trainer.gradient_clip_val=null,0.2 early_stopping.patience=1,null"
    )
    assert {record.stack.size for record in records} == {16}
    assert len({len(record.history) for record in records}) > 2  # trials left at different times


@pytest.mark.parametrize(
    "overrides",
    [
        "task=digits model.norm=batch trainer.max_epochs=1",
        "task=digits model.norm=layer model.activation=gelu trainer.max_epochs=1",
        "task=sine model.norm=rms model.hidden=[4,3] data.window=5 trainer.max_epochs=2",
        "task=house model.norm=layer model.activation=silu model.init=xavier trainer.max_epochs=3",
    ],
)
def test_each_kind_of_model(overrides):
    records = stacked_and_alone(f"{overrides} model.dropout=0.1 seed=0,1 data.seed=0,1")
    assert {record.stack.size for record in records} == {4}


@pytest.mark.parametrize("overrides", ["task=sine", "task=house model.hidden=[8]"])
def test_the_models_of_preset_best(overrides):
    records = stacked_and_alone(f"{overrides} preset=best seed=0,1 trainer.max_epochs=2")
    assert [(record.status, record.stack.size) for record in records] == [("finished", 2)] * 2


def test_beside_a_trial_that_goes_nan():
    records = stacked_and_alone(
        "task=house optim=sgd model.activation=relu optim.lr=0.01,1e30,0.05 "
        "trainer.gradient_clip_val=1e200 trainer.max_epochs=5"
    )
    assert [record.status for record in records] == ["finished", "diverged", "finished"]
    assert records[1].history[-1]["val_loss"] is None
    assert "finite" in records[1].error


def test_folds_train_in_a_stack_each_with_its_own_preprocessing():
    records = stacked_and_alone("task=house data.folds=5 trainer.max_epochs=3")
    assert [record.stack.size for record in records] == [5] * 5
    assert len({record.data.split_digest for record in records}) == 5


def test_trials_of_different_shapes_are_grouped_by_themselves():
    sweep = trainkit.sweep(
        "model.hidden=[4],[8]", "optim=adam,sgd", "seed=0,1,2", "trainer.max_epochs=1", quiet=True
    )
    stacks = {}
    for record in (run.record for run in sweep.runs):
        stacks.setdefault(record.stack.name, []).append(record.settings["seed"])
    assert list(stacks.values()) == [[0, 1, 2]] * 4


def test_dropout_drops_each_trials_own_share_and_keeps_the_mean():
    rates = [0.0, 0.25, 0.7]
    stack = Stack([nn.Sequential(nn.Dropout(rate), nn.PReLU()) for rate in rates])
    stack.streams.reseed([(0, 0)] * 3)
    ones = torch.ones(3, 200, 500)
    outputs = stack(ones).detach()
    assert (outputs == 0).double().mean((1, 2)).tolist() == pytest.approx(rates, abs=0.01)
    assert outputs.mean((1, 2)).tolist() == pytest.approx([1, 1, 1], abs=0.02)
    assert not torch.equal(outputs, stack(ones))
    assert torch.equal(stack.eval()(ones), ones)


@given(st.integers(2, 500), st.integers(2, 600), st.integers(1, 2))
def test_batches_cover_every_row_and_none_is_too_small(rows, size, fewest):
    sizes = batch_sizes(rows, size, fewest)
    assert sum(sizes) == rows
    assert min(sizes) >= fewest
    assert max(sizes) < size + fewest
