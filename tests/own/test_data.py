"""A Dataset, an IterableDataset or a LightningDataModule of the user's."""

import resource
from collections import Counter

import numpy as np
import pytest

import trainkit

SHORT = "trainer.max_epochs=3"


def test_random_transforms_are_drawn_anew_in_each_epoch(train, parts, cli):
    done = train(f"data=Noisy {SHORT}")
    trained_on = Counter(i for i, _ in set(parts.seen[-3 * 128 :]))
    assert (len(trained_on), set(trained_on.values())) == (128, {3})
    assert done.record.beats_baseline
    assert "bit for bit" in cli("reproduce", done.folder).out


def test_trials_of_one_seed_share_each_batch_and_equal_those_alone(sweep, train, parts):
    stacked = sweep(f"data=Noisy {SHORT} optim.lr=0.01,0.03,0.1 seed=0,1 trainer.precision=64").runs
    assert [run.record.stack.size for run in stacked] == [3] * 6
    for run in stacked[2:4]:
        alone = train(f"data=Noisy {' '.join(run.record.overrides)}")
        assert alone.final == pytest.approx(run.final, rel=1e-6)


@pytest.mark.parametrize(
    ("data", "nth"), [("Noisy", 6), ("Noisy data.num_workers=1", 4), ("Shuffled", 6), ("Stream", 6)]
)
def test_a_stream_resumes_exactly(data, nth, resumes_exactly):
    resumes_exactly(f"data={data} {SHORT} model.dropout=0.1", nth)


def test_memory_does_not_grow_with_the_data(train):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    done = train("data=Huge model=linear data.val=0.0005 trainer.max_steps=3")
    assert done.record.shapes["train_x"] == [999_500, 100_000]
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 1.5 * 2**20  # in kB


def test_an_iterable_is_split_by_place_unless_it_shuffles(train, run, parts):
    record = train(f"data=Stream {SHORT}").record
    assert 20 < record.shapes["val_x"][0] < 45
    assert record.history[0]["step"] == -(-(160 - record.shapes["val_x"][0]) // 32)
    assert "argument `split`" in run("data=Shuffling").err


def test_a_data_module_is_used_as_it_is(train, run, parts):
    done = train(f"data=Module data.batch_size=30 {SHORT}")
    assert (done.record.data.batches_per_epoch, done.record.shapes["val_x"]) == (4, [40, 4])
    right = done.predict(parts.X[120:])["prediction"].to_numpy() == parts.Y[120:].numpy()
    assert done.final["val_accuracy"] == right.mean()
    assert "data.val cannot act" in run("data=Module data.val=0.5").err
    assert "takes no num_workers" in run("data=Module data.num_workers=1").err


@pytest.mark.parametrize("data", ["Dicts", "Triples"])
def test_two_inputs(data, sweep, parts):
    [done, _] = sweep(
        f"data={data} model=TwoInputs optim.lr=0.1 trainer.max_epochs=5 seed=0,1"
    ).runs
    assert (done.record.stack.size, done.final["val_accuracy"] > 0.9) == (2, True)
    left, right = parts.X[:, :1], parts.X[:, 1:]
    answers = done.predict({"right": right, "left": left} if data == "Dicts" else (left, right))
    assert np.mean(answers["prediction"].to_numpy() == parts.Y.numpy()) > 0.9


def test_several_labels_reach_the_loss_as_given_and_get_no_verdict(train, parts):
    done = train("data=MultiLabel loss._target_=torch.nn.BCEWithLogitsLoss trainer.max_epochs=20")
    assert (0 < done.final["val_loss"] < 0.2, done.record.verdict) == (True, None)
    logits = trainkit.load(done).network(parts.X)
    assert ((logits > 0) == (parts.X[:, :3] > 0)).float().mean() > 0.95
    assert done.predict(parts.X).shape == (160, 3)


def test_quantities_reach_a_loss_of_errors_unscaled(train, parts):
    done = train("data=Amounts loss._target_=torch.nn.HuberLoss optim.lr=0.1 trainer.max_epochs=20")
    outputs = trainkit.load(done).network(parts.X)[:, 0]
    assert (outputs - 5 - parts.X[:, 0]).abs().mean() < 0.3
    assert done.record.beats_baseline


def test_own_data_is_not_the_iris_task(train):
    config = train(f"data=Plain {SHORT}").record.config
    assert (config["task"], config["early_stopping"]["patience"]) == ("own", 20)


def test_items_without_a_target_need_a_step(run):
    assert "function of (model, batch)" in run("data=Unlabelled").err


def test_a_datasets_own_generator_resumes_exactly(resumes_exactly):
    resumes_exactly("data=OwnGenerator trainer.max_epochs=6", nth=12)


def test_a_loaders_seeded_generator_shuffles_anew_in_each_epoch(train, parts):
    train("data=SeededShuffle trainer.max_epochs=3")
    order = [i for i, _ in parts.seen]
    windows = [tuple(order[at : at + 160]) for at in range(len(order) - 159)]
    passes = [window for window in windows if len(set(window)) == 160]
    assert len(set(passes)) >= 3


def test_made_up_rows_differ_between_the_splits(train, parts):
    train("data=MadeUp trainer.max_epochs=2")
    rows = {side: {x for split, x in parts.seen if split == side} for side in ("train", "val")}
    assert rows["val"] and not rows["train"] & rows["val"]


def test_a_mask_stays_boolean(train):
    assert train("data=Masked model=Masking optim.lr=0.1").final["val_accuracy"] > 0.85
