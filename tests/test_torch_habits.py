"""Parts as people write them for plain torch, Hydra and Lightning: each works, or says why not."""

import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import trainkit

HABITS = """
import torch
from torch import nn


class Squeezed(nn.Linear):
    def __init__(self, in_features):
        super().__init__(in_features, 1)

    def forward(self, x):
        return super().forward(x).squeeze()


class Bag(nn.Module):
    def __init__(self, out_features):
        super().__init__()
        self.words, self.last = nn.Embedding(9, 4), nn.LazyLinear(out_features)

    def forward(self, tokens):
        return self.last(self.words(tokens).flatten(1))


def tokens(as_dicts=False):
    pairs = [(row, row[0] % 2) for row in torch.randint(9, (200, 2))]
    return [{"x": x, "y": y} for x, y in pairs] if as_dicts else pairs
"""


@pytest.fixture(autouse=True)
def habits(in_a_scratch_folder):
    Path("habits.py").write_text(HABITS)
    yield
    sys.modules.pop("habits", None)


def part(target, **settings):
    return {"_target_": target, **settings}


def callback(name, **settings):
    return {"it": part(f"pytorch_lightning.callbacks.{name}", **settings)}


def scheduler(name, **settings):
    return part(f"torch.optim.lr_scheduler.{name}", **settings)


def train(*overrides, launch=trainkit.train, **groups):
    for group, content in groups.items():
        Path(group).mkdir(exist_ok=True)
        Path(group, "mine.yaml").write_text(yaml.safe_dump(content))
    chosen = [f"{group}=mine" for group in groups]
    return launch("trainer.max_epochs=3", *chosen, *overrides, config_dir=".", quiet=True)


def test_an_output_without_its_column_trains_and_predicts_one_row():
    flat = train("task=house", model=part("habits.Squeezed"))
    plain = train("task=house", model=part("torch.nn.Linear", _args_=[4, 1]))
    assert flat.final == plain.final
    row = [dict.fromkeys(trainkit.load(flat, trust_code=True).encoder.feature_names)]
    assert flat.predict(row)["prediction"][0] == plain.predict(row)["prediction"][0]


def test_an_embedding_and_a_lazy_layer_stack_and_predict():
    groups = {"data": part("habits.tokens"), "model": part("habits.Bag")}
    run = train("seed=0,1", "trainer.max_epochs=30", launch=trainkit.sweep, **groups).runs[1]
    assert run.record.stack.size == 2
    assert list(run.predict(np.array([[4, 1], [7, 1]]))["prediction"]) == [0, 1]


@pytest.mark.parametrize(
    "loss",
    [
        part("torch.nn.functional.cross_entropy"),
        part("torch.nn.functional.cross_entropy", _partial_=True, reduction="none"),
        part("torch.nn.CrossEntropyLoss", weight=[2, 2, 2]),
    ],
)
def test_spellings_of_the_standard_loss(loss):
    assert train(loss=loss).final["val_loss"] == pytest.approx(train().final["val_loss"], rel=1e-5)


def test_one_cycle_moves_with_each_batch():
    history = train(schedule=scheduler("OneCycleLR", max_lr=0.1)).record.history
    optimizer = torch.optim.Adam([torch.zeros(1)])
    cycle, rates = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=12), []
    for _ in range(12):
        rates += cycle.get_last_lr()
        optimizer.step()
        cycle.step()
    assert [row["lr"] for row in history] == pytest.approx(rates[::4])


def test_a_callback_sees_the_real_rate():
    run = train(
        "schedule=cosine", callbacks=callback("LearningRateMonitor", logging_interval="epoch")
    )
    logged = EventAccumulator(str(run.folder / "callbacks")).Reload().Scalars("lr-Adam")
    assert [event.value for event in logged] == pytest.approx([0.01, 0.0075, 0.0025])


def test_each_trial_keeps_its_own_model_checkpoint():
    runs = train("seed=0,1", launch=trainkit.sweep, callbacks=callback("ModelCheckpoint")).runs
    assert len(runs) == 2
    for run in runs:
        [file] = run.folder.rglob("*.ckpt")
        saved = torch.load(file, weights_only=True)["network"]
        torch.testing.assert_close(saved, dict(trainkit.load(run).network.state_dict()))


def test_under_a_recipe_other_parts_keep_their_own_settings():
    optim = part("torch.optim.RMSprop", lr=0.02)
    config = train("preset=best", "model=mlp", optim=optim).record.config
    assert (config["optim"]["lr"], config["model"]["hidden"]) == (0.02, [16, 16])
    assert train("preset=best", "optim=adamw").record.config["optim"]["lr"] == 0.1


@pytest.mark.parametrize(
    ("override", "groups", "told"),
    [
        ("task=house", {"loss": part("torch.nn.CrossEntropyLoss")}, "gradient is zero"),
        ("task=iris", {"loss": part("torch.nn.MSELoss")}, "logits and class numbers"),
        ("task=iris", {"model": part("torch.nn.GRU", _args_=[4, 3])}, "one tensor"),
        ("task=iris", {"model": part("torch.nn.Conv1d")}, "needs in_channels.*in_features=4"),
        ("task=iris", {"schedule": scheduler("ReduceLROnPlateau", mode="max")}, "'min'"),
        ("task=iris", {"data": part("habits.tokens", as_dicts={0: 1})}, "keys must be text"),
        (
            "task=iris",
            {"callbacks": callback("StochasticWeightAveraging", swa_lrs=0.1)},
            "Use WeightAveraging",
        ),
        ("trainer.default_root_dir=logs", {}, "folder with out"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(override, groups, told):
    with pytest.raises(trainkit.UserError, match=told):
        train(override, **groups)
    assert not Path("runs").exists()
