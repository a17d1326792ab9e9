"""A traced step gives what the step itself does."""

import pytest
import torch

import trainkit
from trainkit.training import replay

MODELS = [
    "task=iris model.hidden=[64,64] model.activation=relu data.batch_size=64",
    "task=iris model.norm=batch model.dropout=0.3 loss.class_weights=balanced",
    "task=house model.norm=layer model.activation=gelu model.hidden=[40] data.batch_size=100",
    "task=digits model.norm=batch model.dropout=0.1 trainer.limit_train_batches=4",
    "task=sine data.window=3 model.norm=rms trainer.limit_train_batches=4",
    "task=sine preset=best refit=false trainer.limit_train_batches=4",
    "task=house preset=best model.hidden=[32]",
]


@pytest.fixture
def traces(monkeypatch):
    """Makes even a short run trace its step, and lists the traces."""
    made, traced = [], replay.traced
    monkeypatch.setattr(replay, "STEPS_TO_REPAY", 1)
    monkeypatch.setattr(replay, "traced", lambda *given: made.append(1) or traced(*given))
    return made


@pytest.mark.parametrize(("settings", "seeds"), [*((m, "0,1") for m in MODELS), (MODELS[1], "0")])
def test_the_history_is_that_of_the_untraced_step(settings, seeds, traces, monkeypatch):
    words = [*settings.split(), f"seed={seeds}", "trainer.max_epochs=3", "trainer.precision=64"]
    words.append("threads=2")  # so that they stay one stack, in this process
    with_trace = trainkit.sweep(*words, quiet=True).runs
    monkeypatch.setattr(replay, "STEPS_TO_REPAY", 10**6)
    without = trainkit.sweep(*words, quiet=True).runs
    assert len(traces) == 1
    for ours, theirs in zip(with_trace, without, strict=True):
        assert ours.record.history == [pytest.approx(r, rel=1e-8) for r in theirs.record.history]


@pytest.mark.parametrize("nth", [2, 12])
def test_resume_is_exact_as_trials_leave_and_the_step_is_traced_again(nth, traces, resumes_exactly):
    settings = "model.hidden=[64,64] data.batch_size=64 model.dropout=0.2 model.norm=batch"
    stopping = "optim.lr=0.3,0.01 early_stopping.patience=1,3 trainer.max_epochs=14 threads=2"
    resumes_exactly(f"-m task=house {settings} {stopping}", nth)
    assert len(traces) > 3


def test_products_stay_in_float32_and_the_setting_is_put_back():
    before = torch.backends.mkldnn.matmul.fp32_precision
    left, right = torch.randn(2, 4, 256, 256, generator=torch.Generator().manual_seed(0))
    with replay._fast_products(left.flatten(1), rows=256):
        product = left @ right
    torch.testing.assert_close(product.double(), left.double() @ right.double(), atol=2e-4, rtol=0)
    assert torch.backends.mkldnn.matmul.fp32_precision == before
