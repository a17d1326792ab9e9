import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trainkit.common.errors import UserError
from trainkit.inputs.partition import partition_rows
from trainkit.inputs.settings import DataConfig


def split(count, classes=None, groups=None, times=None, **keys):
    config = DataConfig(source="iris", **keys)
    return partition_rows(count, config, classes=classes, groups=groups, times=times)


@pytest.mark.parametrize(("count", "held"), [(150, 30), (1797, 360), (400, 80), (5000, 1000)])
def test_a_fifth_is_held_out_with_each_class_in_proportion(count, held):
    classes = np.random.default_rng(0).integers(0, 7, count)
    val = split(count, classes).val
    assert len(val) == held
    assert np.abs(np.bincount(classes[val]) - np.bincount(classes) * held / count).max() < 1


@settings(max_examples=60)
@given(st.integers(60, 200), st.integers(2, 6), st.integers(0, 99))
def test_folds_cover_the_rows_evenly_beside_one_test_split(count, folds, seed):
    random = np.random.default_rng(seed)
    classes, groups = random.integers(0, 3, count), random.integers(0, 3 * count, count)
    splits = [
        split(count, classes, groups, folds=folds, fold=fold, test=0.1, seed=seed)
        for fold in range(folds)
    ]
    test = splits[0].test
    assert sorted(np.concatenate([test, *(each.val for each in splits)])) == list(range(count))
    assert np.ptp([len(each.val) for each in splits]) <= 1
    for each in splits:
        assert np.array_equal(each.test, test)
        sides = [set(groups[rows]) for rows in (each.train, each.val, each.test)]
        assert sum(map(len, sides)) == len(set(groups))


def test_a_rare_class_keeps_a_training_row():
    classes = np.array([0] * 20 + [1] + [2] * 2)
    for seed in range(20):
        assert set(classes[split(23, classes, val=0.4, test=0.4, seed=seed).train]) == {0, 1, 2}


def test_groups_larger_than_the_share_are_still_split():
    assert len(split(90, groups=np.arange(90) // 30).val) == 30
    with pytest.raises(UserError, match="too few, or too much alike"):
        split(90, groups=np.zeros(90))


@pytest.mark.parametrize("keys", [{}, {"folds": 3, "fold": 0}, {"folds": 3, "fold": 2}])
def test_time_never_runs_backwards_across_a_split(keys):
    times = np.random.default_rng(0).integers(0, 40, 200)
    sides = split(200, times=times, test=0.1, **keys)
    assert times[sides.train].max() < times[sides.val].min()
    assert times[sides.val].max() < times[sides.test].min()


def test_without_a_share_the_training_rows_are_scored():
    sides = split(12, val=0.0)
    assert sides.val is sides.train
    assert len(sides.train) == 12
