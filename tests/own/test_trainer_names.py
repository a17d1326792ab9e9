"""In a stack, the arguments of Lightning's Trainer do what they do under Lightning itself."""

import json

import pytest
import pytorch_lightning as pl
import safetensors.torch
import torch
from pytorch_lightning.callbacks import EMAWeightAveraging
from torch import nn

import trainkit


class Reference(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.net, self.validated = nn.Sequential(nn.Linear(4, 2)), []

    def training_step(self, batch, batch_idx):
        return nn.functional.cross_entropy(self.net(batch[0]), batch[1])

    def validation_step(self, batch, batch_idx):
        self.log("val_loss", self.training_step(batch, batch_idx))

    def on_validation_end(self):
        if not self.trainer.sanity_checking:
            self.validated.append(
                (self.global_step, self.trainer.callback_metrics["val_loss"].item())
            )

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 0.01)


def under_lightning(parts, **options):
    torch.manual_seed(0)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    pl.Trainer(**{"max_epochs": 4} | quiet | options).fit(module := Reference(), parts.Module(20))
    return module


COMMON = (
    "data=Module data.batch_size=20 model=linear trainer.max_epochs=4 early_stopping.patience=null"
)


@pytest.mark.parametrize(
    "options",
    [
        {"max_steps": 15},
        {"max_epochs": -1, "max_steps": 30},
        {"accumulate_grad_batches": 4},
        {"limit_train_batches": 2, "limit_val_batches": 0.5},
        {"fast_dev_run": 2},
        {"overfit_batches": 1},
        {"check_val_every_n_epoch": 3},
        {"val_check_interval": 0.5, "num_sanity_val_steps": 2},
        {"val_check_interval": 8, "check_val_every_n_epoch": None},
        {"deterministic": True, "detect_anomaly": True},
    ],
    ids=str,
)
def test_a_stack_follows_lightning(options, sweep, parts):
    settings = " ".join(f"trainer.{name}={json.dumps(value)}" for name, value in options.items())
    [ours, _] = sweep(f"{COMMON} {settings} optim.lr=0.01,0.1").runs
    assert not torch.are_deterministic_algorithms_enabled()
    expected = under_lightning(parts, **options)
    torch.use_deterministic_algorithms(False)
    assert ours.record.stack.size == 2
    torch.testing.assert_close(trainkit.load(ours).network.state_dict(), expected.net.state_dict())
    validated = [(row["step"], row["val_loss"]) for row in ours.record.history]
    assert len(validated) - len(expected.validated) in (0, 1)  # ours always validates at the end
    assert validated[: len(expected.validated)] == [
        pytest.approx(v, 1e-5) for v in expected.validated
    ]


EMA = (
    "callbacks.ema._target_=pytorch_lightning.callbacks.EMAWeightAveraging callbacks.ema.decay=0.9"
)


def test_the_average_of_the_weights_is_validated_and_exported(train, parts):
    ours = train(f"{COMMON} {EMA}")
    expected = under_lightning(parts, callbacks=[EMAWeightAveraging(decay=0.9)])
    torch.testing.assert_close(trainkit.load(ours).network.state_dict(), expected.net.state_dict())
    assert ours.final["val_loss"] == pytest.approx(expected.validated[-1][1], 1e-5)


@pytest.mark.parametrize(
    ("settings", "nth"),
    [
        (EMA, 8),
        ("callbacks.watcher._target_=parts.Watcher", 8),
        ("trainer.accumulate_grad_batches=4 trainer.max_steps=7 schedule=warmup_cosine", 3),
        ("trainer.val_check_interval=2 schedule=cosine", 4),
        ("trainer.val_check_interval=4 trainer.check_val_every_n_epoch=null", 2),
        ("trainer.check_val_every_n_epoch=2", 13),
    ],
)
def test_each_resumes_exactly(settings, nth, resumes_exactly):
    resumes_exactly(f"{COMMON} {settings}", nth)


def test_what_a_callback_logs_is_on_record(train):
    history = train(f"{COMMON} callbacks.watcher._target_=parts.Watcher").record.history
    largest = [row["largest"] for row in history]
    assert 0 < largest[0] <= largest[-1] == max(largest)


def test_a_time_limit_ends_a_stack_with_its_scores(sweep):
    limit = "trainer.max_epochs=-1 trainer.max_time={seconds:0.2}"
    for run in sweep(f"task=iris {limit} seed=0,1").runs:
        assert (run.record.status, run.record.stack.size, "val_loss" in run.final) == (
            "finished",
            2,
            True,
        )


def test_the_profiler_and_half_precision(train):
    done = train(
        "task=iris trainer.max_epochs=2 trainer.profiler=simple trainer.precision=16-mixed"
    )
    assert "training_step" in (done.folder / "fit-profile.txt").read_text()


@pytest.mark.parametrize("source", ["run", "run/checkpoint.pt", "net.safetensors", "module.ckpt"])
def test_init_from(source, train):
    first = train("task=iris trainer.max_epochs=3 out=run")
    weights = trainkit.load(first).network.state_dict()
    safetensors.torch.save_file(weights, "net.safetensors")
    torch.save({"state_dict": {f"net.{name}": t for name, t in weights.items()}}, "module.ckpt")
    again = train(f"task=iris trainer.max_epochs=1 optim.lr=1e-12 seed=5 init_from={source}")
    assert again.final == pytest.approx(first.final)


def test_init_from_names_what_does_not_fit(train, run):
    train("task=iris trainer.max_epochs=1 out=run")
    assert (
        "4 of 6 tensors from init_from; not 4.weight, 4.bias"
        in run("task=house trainer.max_epochs=1 init_from=run").out
    )
    assert "No tensor of init_from=run fits" in run("task=digits init_from=run").err


def test_a_scaled_half_precision_loss_trains_as_a_plain_one(sweep, monkeypatch):
    """Lightning scales the loss only on a GPU, so this lends its plugin to the CPU."""
    settings = "task=iris optim=sgd optim.lr=0.01,0.1 trainer.max_epochs=5"
    settings += " trainer.gradient_clip_val=0.3 sweep.stack=false"
    plain, begin = sweep(settings), pl.Trainer.__init__

    def with_a_scaler(trainer, *, plugins, precision=None, **options):
        half = pl.plugins.MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu", 1024.0))
        begin(trainer, plugins=[*plugins, half], **options)

    monkeypatch.setattr(pl.Trainer, "__init__", with_a_scaler)
    for scaled, run in zip(sweep(f"{settings} trainer.precision=16").runs, plain.runs, strict=True):
        for name in ("loss", "grad_norm"):
            ours, theirs = ([row[name] for row in r.record.history] for r in (scaled, run))
            assert ours != theirs and ours == pytest.approx(theirs, rel=0.02)
