"""Training on a CUDA device. These tests are skipped without one."""

import warnings
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import trainkit

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

PLAIN = "trainer.accelerator=gpu"
GPU = f"{PLAIN} trainer.cuda_graph=true"
MODELS = [
    "task=iris model.norm=batch optim=adamw schedule=cosine monitor=val_roc_auc",
    "task=iris optim=sgd loss.class_weights=balanced trainer.gradient_clip_val=0.5",
    "task=house data.folds=2 data.test=0.1 model.activation=gelu",
    "task=house data.val=0 early_stopping.patience=1",
    "task=house preset=best model.hidden=[8]",
    "task=digits model.norm=batch",
    "task=sine data.window=5",
    "task=sine preset=best model.dropout=0",
]


def records(settings):
    runs = trainkit.sweep(*settings.split(), quiet=True).runs
    assert [run.record.error for run in runs] == [None] * len(runs)
    return [run.record for run in runs]


def assert_alike(first, second, tolerance):
    for ours, theirs in zip(first, second, strict=True):
        assert ours.kept_epoch == theirs.kept_epoch
        assert ours.history == [pytest.approx(row, rel=tolerance) for row in theirs.history]
        assert ours.final == pytest.approx(theirs.final, rel=tolerance)


@pytest.mark.parametrize("settings", MODELS)
def test_it_agrees_with_the_cpu(settings):
    settings += " seed=0,1 trainer.max_epochs=3 trainer.precision=64"
    assert_alike(records(f"{settings} {GPU}"), records(settings), 1e-6)


def test_float32_is_float32():
    settings = "task=digits seed=0,1 trainer.max_epochs=1 trainer.limit_train_batches=5"
    for ours, theirs in zip(records(f"{settings} {GPU}"), records(settings), strict=True):
        assert ours.final["val_loss"] == pytest.approx(theirs.final["val_loss"], rel=1e-5)


@pytest.mark.parametrize("task", ["iris", "digits"])
def test_stacked_equals_alone_as_trials_leave(task):
    settings = f"task={task} {GPU} model.dropout=0,0.3 model.norm=batch optim.lr=0.01,0.3"
    settings += " early_stopping.patience=1 trainer.max_epochs=6 trainer.precision=64"
    assert_alike(records(settings), records(f"{settings} sweep.stack=false"), 1e-6)


def test_a_graph_gives_what_the_step_itself_does():
    settings = "task=digits model.dropout=0.2 model.norm=batch seed=0,1 trainer.max_epochs=2"
    assert_alike(records(f"{settings} {GPU}"), records(f"{settings} {PLAIN}"), 0)


@pytest.mark.parametrize(
    "settings",
    [
        "task=digits model.dropout=0.2 model.norm=batch trainer.limit_train_batches=4",
        "task=iris model.dropout=0.2 early_stopping.patience=1 optim.lr=0.01,0.5",
        "task=house preset=best",
        "task=sine preset=best",
    ],
)
def test_resume_and_reproduce_are_exact(settings, resumes_exactly, cli):
    resumes_exactly(f"-m {settings} {GPU} seed=0,1 trainer.max_epochs=5", nth=3)
    assert "bit for bit" in cli("reproduce", "unbroken").out


def test_an_epoch_reads_back_once(monkeypatch):
    def counted(epochs):
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            records(f"task=digits {GPU} seed=0,1,2 model.dropout=0.1 trainer.max_epochs={epochs}")
        return [f"{w.filename}:{w.lineno}" for w in seen if "synchronizing" in str(w.message)]

    monkeypatch.setattr("trainkit.training.callbacks.checkpointer.SECONDS_BETWEEN_SAVES", 1e9)
    torch.cuda.set_sync_debug_mode("warn")
    try:
        _, short, long = counted(1), counted(1), counted(3)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    # An epoch also sends the orders of its two splits, its dropout keys and two columns of scales.
    assert len(long) - len(short) <= 2 * 6, sorted(long)


@pytest.mark.parametrize("precision", ["16-mixed", "bf16-mixed"])
def test_mixed_precision_learns(precision):
    [record] = records(f"task=digits {PLAIN} trainer.precision={precision} trainer.max_epochs=8")
    assert record.final["val_accuracy"] > 0.8


def test_augmented_images_train_and_predict():
    random = np.random.default_rng(0)
    for number in range(60):
        (folder := Path("photos", "ab"[number % 2])).mkdir(parents=True, exist_ok=True)
        pixels = random.integers(0, 100, (20, 20, 3), np.uint8)
        pixels[..., number % 2] += 120
        Image.fromarray(pixels).save(folder / f"{number}.png")
    settings = f"task=images data.path=photos data.augment=1 {GPU} seed=0,1 trainer.max_epochs=8"
    best = trainkit.sweep(*settings.split(), quiet=True).best
    assert best.final["val_accuracy"] == 1
    assert set(best.predict("photos/a")["prediction"]) == {"a"}


@pytest.mark.parametrize(
    "example", ["template experiment=blobs", "characters experiment=characters data.path=book.txt"]
)
def test_own_code_trains_and_reproduces(example, run, cli):
    Path("book.txt").write_text("the quick brown fox jumps over the lazy dog. " * 500)
    folder = Path(__file__).parents[2] / "examples"
    short = "trainer.max_steps=40 trainer.val_check_interval=2"
    printed = run(f"--config-dir {folder}/{example} {PLAIN} {short} out=own")
    assert printed.status == 0, printed
    assert cli("reproduce", "own").status == 0
