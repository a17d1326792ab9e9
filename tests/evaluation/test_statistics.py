import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal, stats

from trainkit.common import statistics

quick = settings(max_examples=50, deadline=None, derandomize=True, database=None)


@pytest.mark.parametrize("freedom", [1, 1.5, 2, 4, 11, 100, 1000, 1001, 10**6])
@pytest.mark.parametrize("level", [0.025, 0.001])
def test_t_critical_matches_scipy(freedom, level):
    expected = stats.t.isf(level, freedom)
    assert statistics.t_critical(freedom, level) == pytest.approx(expected, rel=1e-4)


def test_intervals_of_means_match_scipy():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=5), 3 * rng.normal(size=9)
    one, welch = stats.ttest_1samp(a, 0), stats.ttest_ind(a, b, equal_var=False)
    assert statistics.mean_interval(a) == pytest.approx(one.confidence_interval(), rel=1e-4)
    assert statistics.difference_interval(a, b) == pytest.approx(
        welch.confidence_interval(), rel=1e-4
    )
    assert statistics.mean_interval(a[:1]) is None


@quick
@given(st.integers(0, 500), st.integers(1, 500))
def test_share_interval_is_wilsons(wrong, right):
    expected = stats.binomtest(right, right + wrong).proportion_ci(method="wilson")
    found = statistics.share_interval(right / (right + wrong), right + wrong)
    assert found == pytest.approx(tuple(expected))


@quick
@given(st.integers(1, 100), st.integers(0, 100), st.integers(0, 500))
def test_sign_flips_of_labels_are_mcnemars_exact_test(wins, losses, ties):
    gains = np.repeat([1.0, -1.0, 0.0], [wins, losses, ties])
    expected = stats.binomtest(wins, wins + losses, alternative="greater").pvalue
    assert statistics.sign_flip_chance(gains) == pytest.approx(expected)


@quick
@given(st.lists(st.sampled_from([-32, -16, -8, 0, 8, 16, 24]), max_size=8))
def test_sign_flips_match_counting_them_all(gains):
    gains = np.array([*gains, 32], dtype=float)
    sums = np.array(list(itertools.product([-1, 1], repeat=len(gains)))) @ gains
    assert statistics.sign_flip_chance(gains) == pytest.approx(np.mean(sums >= gains.sum()))


@pytest.mark.parametrize("rows", [30, 3000])
def test_the_paired_test_keeps_its_level(rows):
    gains = np.random.default_rng(0).standard_t(3, size=(400, rows))
    flukes = np.mean([not statistics.could_be_chance(row, 0.05) for row in gains])
    assert 0.02 < flukes < 0.08


def test_a_series_memory_is_not_taken_for_evidence():
    gains = signal.lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=(300, 600)))

    def flukes(in_time_order):
        ties = statistics.Dependence(in_time_order)
        return np.mean([not statistics.could_be_chance(g, 0.01, ties) for g in gains])

    assert flukes(False) > 0.2
    assert flukes(True) < 0.05


@pytest.mark.parametrize("memory", [0.0, 0.8])
def test_error_intervals_cover_the_true_error(memory):
    noise = np.random.default_rng(0).normal(size=(400, 400))
    errors = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise) ** 2
    ties = statistics.Dependence(in_time_order=memory > 0)
    intervals = [statistics.error_interval(row, ties) for row in errors]
    assert 0.9 < np.mean([low < 1 < high for low, high in intervals]) < 0.98


@pytest.mark.parametrize("count", [5, 30])
def test_rows_of_one_group_share_their_luck(count):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(count), 20)
    draws = (
        rng.normal(size=(300, count))[:, groups] + rng.normal(size=(300, len(groups)))
    ) / 2**0.5

    def mistakes(ties):
        losses = [statistics.error_interval(row**2, ties) for row in draws]
        shares = [statistics.accuracy_interval(1.0 * (row > 0), ties) for row in draws]
        return (
            np.mean([not low < 1 < high for low, high in losses]),
            np.mean([not low < 0.5 < high for low, high in shares]),
            np.mean([not statistics.could_be_chance(row, 0.025, ties) for row in draws]),
        )

    assert min(mistakes(statistics.INDEPENDENT)) > 0.2
    assert max(mistakes(statistics.Dependence(groups=groups))) < 0.12


def test_a_few_groups_that_agree_are_evidence_but_one_is_not():
    gains = np.random.default_rng(0).normal(1, 1, size=200)
    four, one = (statistics.Dependence(groups=np.arange(200) % n) for n in (4, 1))
    assert not statistics.could_be_chance(gains, 0.01, four)
    assert statistics.could_be_chance(gains, 0.01, one)
    assert statistics.error_interval(gains**2, one) is None
    assert statistics.accuracy_interval(np.ones(200), four) == statistics.share_interval(1, 4)
