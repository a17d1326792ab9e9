"""A loss that is the whole step, and a LightningModule."""

import json
from pathlib import Path

import pytest
import pytorch_lightning as pl
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import trainkit
from trainkit.common.errors import UserError
from trainkit.targets.metric import choose_reported

SHORT = "trainer.max_epochs=3"


def test_a_step_trains_as_the_standard_loss_does(train):
    usual, own = (train(f"task=iris {SHORT} {loss}") for loss in ("", "loss=usual_step"))
    for name in ("loss", "val_loss", "grad_norm"):
        columns = ([row[name] for row in each.record.history] for each in (own, usual))
        assert next(columns) == pytest.approx(next(columns), rel=1e-5)
    assert (own.record.verdict, own.record.baseline) == (None, None)
    assert "probability_setosa" in own.predict(
        {c: [1.0] for c in trainkit.load(own).encoder.feature_names}
    )


def test_a_vae_stacks_and_equals_its_trials_alone(sweep, train, cli):
    vae = f"data=Unlabelled model=VAE loss=vae_step {SHORT} data.test=0.1"
    done = sweep(f"{vae} optim.lr=0.01,0.1 monitor=val_kl monitor_mode=min")
    for run in done.runs:
        assert run.record.stack.size == 2
        assert set(run.final) == {
            side + name for side in ("", "val_", "test_") for name in ("loss", "kl")
        }
        alone = train(f"{vae} {' '.join(run.record.overrides)}")
        assert alone.record.history == [pytest.approx(row, rel=1e-4) for row in run.record.history]
    assert done.comparison.ranked_by == "val_kl"
    assert [cli("report", folder).status for folder in (done.folder, done.best.folder)] == [0, 0]
    assert done.best.predict(torch.zeros(3, 4)).shape == (3, 4)


def test_a_step_that_cannot_stack_says_why_in_one_line(run):
    printed = run(f"-m task=iris loss=branching_step {SHORT} optim.lr=0.01,0.1")
    [line] = [line for line in printed.out.splitlines() if "vmap cannot run it" in line]
    assert (printed.status, ".item()" in line, "in 2 stacks" in printed.out) == (0, True, True)


def test_a_step_resumes_exactly(resumes_exactly):
    resumes_exactly(f"-m data=Unlabelled model=VAE loss=vae_step {SHORT} optim.lr=0.01,0.1", nth=6)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"accumulate_grad_batches": 2, "gradient_clip_val": 0.1},
        {"max_steps": 7},
        {"check_val_every_n_epoch": 2},
    ],
)
def test_a_module_trains_as_under_lightning(options, train, parts):
    settings = " ".join(f"trainer.{name}={value}" for name, value in options.items())
    done = train(
        f"data=Module model=Lit {SHORT} optim.lr=0.02 early_stopping.patience=null {settings}"
    )
    torch.manual_seed(0)
    module = parts.Lit(
        lambda params: torch.optim.Adam(params, 0.02),
        lambda optimizer: torch.optim.lr_scheduler.StepLR(optimizer, 100),
    )
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = pl.Trainer(max_epochs=3, **quiet, **options)
    trainer.fit(module, parts.Module())
    [expected] = trainer.validate(module, parts.Module(), verbose=False)
    assert {name: done.final[name] for name in expected} == pytest.approx(expected)
    torch.testing.assert_close(
        trainkit.load(done, trust_code=True).network.state_dict(), module.state_dict()
    )
    assert done.record.history[-1]["step"] == trainer.global_step


def test_what_a_module_logs_drives_a_search_the_ranking_and_the_pages(run, cli):
    search = (
        "optim.lr=tag(log,interval(0.00001,0.1)) sweep.trials=6 sweep.batch=6 trainer.max_epochs=6"
    )
    printed = run(
        f"-m data=Module model=Lit {search} monitor=val/right monitor_mode=max out=search"
    )
    assert printed.status == 0, printed
    ranking = json.loads(cli("compare", "search", "--json").out)
    means = [
        group["monitored"]["mean"] for group in ranking["groups"] if "finished" in group["statuses"]
    ]
    assert (ranking["ranked_by"], means) == ("val/right", sorted(means, reverse=True))
    best = ranking["groups"][0]["folders"][0]
    assert {"val/right", "train/loss", "final/val/right"} <= set(
        EventAccumulator(best).Reload().Tags()["scalars"]
    )
    assert "val/right" in Path(cli("report", "search").out.strip()).read_text()
    assert cli("report", best).status == 0


def test_a_module_with_two_optimisers_runs_all_its_epochs(train):
    record = train(
        "data=Unlabelled model=GAN early_stopping.patience=1 trainer.max_epochs=6"
    ).record
    assert (len(record.history), record.kept_epoch, set(record.final)) == (
        6,
        6,
        {"g_loss", "d_loss"},
    )


@pytest.mark.parametrize(
    "settings",
    [
        "data=Shuffled model=Lit model.dropout=0.2 schedule=cosine",
        "data=Noisy model=Lit optim.lr=0.5 schedule.patience=0 "
        "schedule._target_=torch.optim.lr_scheduler.ReduceLROnPlateau",
        "data=Unlabelled model=GAN",
    ],
)
def test_a_module_resumes_exactly(settings, resumes_exactly):
    resumes_exactly(f"{settings} trainer.max_epochs=6", nth=4)


def test_a_module_on_two_processes(run_py, train):
    words = ["data._target_=parts.Module", "model=mine", "model._target_=parts.Lit", SHORT]
    printed = run_py("--config-dir", "mine", *words, "trainer.devices=2", "out=two")
    assert printed.status == 0, printed
    two = json.loads(Path("two/run.json").read_text())
    assert two["final"]["val/loss"] == pytest.approx(
        train(f"data=Module model=Lit {SHORT}").final["val/loss"], rel=1e-4
    )


def test_a_module_from_the_package_lightning(train):
    pytest.importorskip("lightning")
    Path("unified.py").write_text(
        Path("parts.py").read_text().replace("pytorch_lightning", "lightning")
    )
    done = train(f"data._target_=unified.Module model=mine model._target_=unified.Lit {SHORT}")
    assert done.final == train(f"data=Module model=Lit {SHORT}").final


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ("model=GAN optim.lr=0.1", "optim cannot act"),
        ("model=Lit loss.label_smoothing=0.1", "loss cannot act"),
        ("model=Lit monitor=val/rigth", 'Did you mean "val/right"'),
        ("model=Lit monitor=val/right", "monitor_mode=max"),
        ("loss=usual_step metrics.a._target_=torchmetrics.Accuracy", "metrics cannot act"),
        ("model=VAE loss=usual_step", "does not work on the first batch"),
    ],
)
def test_what_cannot_act_is_refused(settings, told, run):
    printed = run(f"data=Plain {settings}")
    assert (printed.status, told in printed.err, Path("runs").exists()) == (2, True, False), printed


@pytest.mark.parametrize(
    ("logged", "chosen"),
    [
        ("train_loss val_kl_loss val_recon_loss val_total_loss", "val_total_loss"),
        ("val/kl_loss val/loss val/acc", "val/loss"),
        ("loss validation_loss validation_loss_step validation_loss_epoch", "validation_loss"),
        ("train_loss val_acc", "val_acc"),
        ("g_loss d_real_loss", "g_loss"),
        ("train_loss val_kl_loss val_recon_loss", None),
        ("train_loss val_acc val_f1", None),
    ],
)
def test_the_default_monitor_is_the_one_clear_choice(logged, chosen):
    directions = {name: "loss" not in name for name in logged.split()}
    if chosen:
        assert choose_reported(None, "auto", directions).name == chosen
    else:
        with pytest.raises(UserError, match="monitor="):
            choose_reported(None, "auto", directions)


def test_a_checkpoint_callback_names_the_monitor(train):
    best = "_target_:pytorch_lightning.callbacks.ModelCheckpoint,monitor:val/right,mode:max"
    record = train(f"data=Module model=Lit {SHORT} +callbacks.best={{{best}}}").record
    assert (record.monitor.name, record.monitor.mode) == ("val/right", "max")


def test_early_stopping_cannot_cut_weight_averaging_short(run):
    swa = "_target_:pytorch_lightning.callbacks.StochasticWeightAveraging,swa_lrs:0.01"
    printed = run(f"data=Module model=Lit +callbacks.swa={{{swa}}}")
    assert printed.status == 2 and "early_stopping.patience=null" in printed.err


def test_a_layer_built_in_setup_is_tested_and_exported(run, cli, parts):
    printed = run(f"data=Tested model=Growing {SHORT} out=grown")
    final = json.loads(Path("grown/run.json").read_text())["final"]
    network = trainkit.load("grown", trust_code=True).network
    loss = parts.usual_step(network, (parts.X[120:], parts.Y[120:])).item()
    assert (final["loss_valid"], final["loss_test"]) == pytest.approx((loss, loss))
    assert printed.out.partition("Results")[2].count(f"{loss:.4f}") == 2
    refusal = cli("explain", "grown", "--trust-code")
    assert refusal.status == 2 and "only your own code" in refusal.err
