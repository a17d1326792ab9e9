"""The runner against a training loop written out in plain torch."""

import json
import math

import numpy as np
import pytest
import torch
from torch import nn

import trainkit
from trainkit.runs.replay import recorded_dataset
from trainkit.training.feed import shuffled

EPOCHS, SEED, CLIP = 6, 3, 0.3

OPTIMISERS = {
    "optim=sgd optim.momentum=0.9": lambda p: torch.optim.SGD(p, 0.02, 0.9, weight_decay=0.05),
    "optim=adam": lambda p: torch.optim.Adam(p, 0.02, weight_decay=0.05),
    "optim=adamw": lambda p: torch.optim.AdamW(p, 0.02, weight_decay=0.05),
    "optim._target_=torch.optim.RMSprop": lambda p: torch.optim.RMSprop(p, 0.02, weight_decay=0.05),
    "optim._target_=torch.optim.Adafactor": lambda p: torch.optim.Adafactor(
        p, 0.02, weight_decay=0.05
    ),
}


def warmup_cosine(optimiser):
    rising, total = 2, 4 * EPOCHS  # a tenth of 24 steps, rounded

    def factor(step):
        falling = (1 + math.cos(math.pi * (step - rising) / (total - rising))) / 2
        return (step + 1) / rising if step < rising else falling

    return torch.optim.lr_scheduler.LambdaLR(optimiser, factor)


def cosine_over(steps):
    return lambda optimiser: torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)


SCHEDULES = {  # each with whether it moves after every batch
    "schedule=constant": (lambda o: torch.optim.lr_scheduler.StepLR(o, 10**6), False),
    "schedule=cosine": (cosine_over(EPOCHS), False),
    "schedule=cosine schedule.interval=step": (cosine_over(4 * EPOCHS), True),
    "schedule=warmup_cosine": (warmup_cosine, True),
    "schedule._target_=torch.optim.lr_scheduler.OneCycleLR schedule.max_lr=0.05 "
    "schedule.cycle_momentum=false schedule.interval=step": (
        lambda o: torch.optim.lr_scheduler.OneCycleLR(o, 0.05, 4 * EPOCHS, cycle_momentum=False),
        True,
    ),
}


def by_hand(dataset, make_optimiser, make_schedule, per_batch, criterion, clip):
    torch.manual_seed(SEED)
    layers = [nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 16), nn.Tanh()]
    network = nn.Sequential(*layers, nn.Linear(16, dataset.out_features)).double()
    optimiser = make_optimiser(network.parameters())
    schedule = make_schedule(optimiser)
    x, y = torch.tensor(dataset.train.x).double(), torch.tensor(dataset.train.y)
    losses = []
    for epoch in range(EPOCHS):
        total = 0.0
        for rows in shuffled(len(x), SEED, epoch).split(32):
            optimiser.zero_grad()
            loss = criterion(network(x[rows]), y[rows])
            loss.backward()
            clip(network.parameters())
            optimiser.step()
            total += loss.item() * len(rows)
            if per_batch:
                schedule.step()
        if not per_batch:
            schedule.step()
        losses.append(total / len(x))
    return network, losses


def train(*overrides):
    common = f"seed={SEED} trainer.max_epochs={EPOCHS} trainer.precision=64 optim.lr=0.02"
    words = (
        f"{common} optim.weight_decay=0.05 trainer.gradient_clip_val={CLIP} {' '.join(overrides)}"
    )
    return trainkit.train(*words.split(), quiet=True)


def clip_norm(parameters):
    nn.utils.clip_grad_norm_(parameters, CLIP)


def assert_same_weights(run, network):
    exported = json.loads((run.folder / "model.json").read_text())["weights"]
    assert list(exported) == list(network.state_dict())
    for name, tensor in network.state_dict().items():
        np.testing.assert_allclose(exported[name], tensor, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_each_optimiser_and_schedule_with_clipping(optimiser, schedule):
    run = train("task=iris", optimiser, schedule)
    dataset = recorded_dataset(run.folder)
    criterion = nn.CrossEntropyLoss()
    network, losses = by_hand(
        dataset, OPTIMISERS[optimiser], *SCHEDULES[schedule], criterion, clip_norm
    )
    assert_same_weights(run, network)
    assert [row["loss"] for row in run.record.history] == pytest.approx(losses, rel=1e-6)
    assert max(row["grad_norm"] for row in run.record.history) > CLIP


def test_regression_is_reported_in_the_targets_units():
    run = train(
        "task=house", "trainer.gradient_clip_algorithm=value", "trainer.gradient_clip_val=0.01"
    )
    dataset = recorded_dataset(run.folder)
    network, losses = by_hand(
        dataset,
        OPTIMISERS["optim=adam"],
        *SCHEDULES["schedule=constant"],
        nn.MSELoss(),
        lambda parameters: nn.utils.clip_grad_value_(parameters, 0.01),
    )
    assert_same_weights(run, network)
    scale, last = dataset.target.scale, run.record.history[-1]
    errors = network(torch.tensor(dataset.val.x).double()).detach().numpy() - dataset.val.y
    assert last["loss"] == pytest.approx(losses[-1] * scale**2)
    assert last["val_mae"] == pytest.approx(np.abs(errors).mean() * scale)
    assert last["val_r2"] == pytest.approx(1 - (errors**2).mean() / dataset.val.y.var())
    assert run.final["val_loss"] == pytest.approx(last["val_loss"])


@pytest.mark.parametrize(
    ("overrides", "criterion"),
    [
        ("loss.label_smoothing=0.2", nn.CrossEntropyLoss(label_smoothing=0.2)),
        (
            "loss._target_=torch.nn.MultiMarginLoss",
            nn.MultiMarginLoss(),
        ),
    ],
)
def test_other_losses(overrides, criterion):
    run = train("task=iris", overrides)
    parts = (OPTIMISERS["optim=adam"], *SCHEDULES["schedule=constant"], criterion, clip_norm)
    assert_same_weights(run, by_hand(recorded_dataset(run.folder), *parts)[0])


def test_balanced_class_weights_give_each_class_the_same_say(tmp_path):
    """With nothing to learn from, the network's best answer is the weighted share of each class."""
    noise = np.random.default_rng(0).normal(size=400)
    frame = {"noise": noise, "kind": ["rare"] * 40 + ["usual"] * 360}
    settings = {"model": "linear", "data.batch_size": "full", "early_stopping.patience": None}
    for weights, learned in (("none", 0.1), ("balanced", 0.5)):
        run = trainkit.train(
            data=frame,
            target="kind",
            quiet=True,
            optim__lr=0.1,
            loss__class_weights=weights,
            **settings,
        )
        logits = trainkit.load(run).network(torch.zeros(1, 1))
        assert logits.softmax(1)[0, 0].item() == pytest.approx(learned, abs=0.02)
        assert run.predict({"noise": [0.0]})["probability_rare"][0] == pytest.approx(0.1, abs=0.02)


def test_early_stopping_exports_the_best_epoch():
    overrides = ("task=synthetic", "optim.lr=0.003", "schedule=constant", "model.hidden=[32]")
    stopped = trainkit.train(*overrides, "early_stopping.patience=3", quiet=True).record
    losses = [row["val_loss"] for row in stopped.history]
    best = int(np.argmin(losses)) + 1
    assert (stopped.kept_epoch, len(losses)) == (best, best + 3)
    cut_there = trainkit.train(*overrides, f"trainer.max_epochs={best}", quiet=True)
    assert stopped.final == cut_there.final


def test_training_leaves_the_callers_generator_and_threads_alone():
    torch.manual_seed(11)
    before = (torch.get_rng_state(), torch.get_num_threads())
    trainkit.train("trainer.max_epochs=1", quiet=True)
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1] == torch.get_num_threads()
