"""What the terminal says of figures, verdicts and long names."""

import random

import numpy as np
import pytest

from trainkit.common.text import abbreviated, figure
from trainkit.evaluation.verdict import judge
from trainkit.report.notes import verdict_in_words
from trainkit.report.terminal.results import show_results
from trainkit.runs.record import read_run


@pytest.mark.parametrize(
    ("errors", "said"),
    [
        ([0.5] * 40, "is 50.00% lower than the baseline's."),
        ([0, 0, 1.7], "is 43.33% lower than the baseline's, which could be luck."),
        ([1.0] * 40, "is the same as the baseline's."),
        ([1.25] * 40, "is 25.00% higher than the baseline's."),
        ([3.98] * 40, "is 4.0 times the baseline's."),
    ],
)
def test_a_verdict_says_which_way_it_points(errors, said):
    baseline = np.ones(len(errors))
    assert verdict_in_words(judge(np.array(errors), baseline, baseline)).endswith(said)


def test_results_say_how_long_it_ran_and_name_the_error(trained, capsys):
    record = read_run(trained("house"))
    record.kept_epoch = 1
    show_results(record)
    printed = capsys.readouterr().out
    assert "Results (epoch 1 of 2)" in printed and "\nThe model's MSE is " in printed


def test_huge_figures_have_four_digits():
    assert [*map(figure, (2_919_306_509, -3e7, 1_250_000))] == [
        "2.919e+09",
        "-3.000e+07",
        "1,250,000",
    ]


def test_names_are_cut_where_they_differ():
    names = [
        f"Support ticket, {side}ern region, sent to the manager" for side in ("north", "south")
    ]
    assert abbreviated([*names, "Billing"], 14) == ["…northern reg…", "…southern reg…", "Billing"]
    rng = random.Random(0)
    for _ in range(300):
        names = ["".join(rng.choices("ab ", [30, 1, 1], k=rng.randrange(40))) for _ in range(20)]
        pairs = set(zip(names, abbreviated(names, 12), strict=True))
        assert len({cut for _, cut in pairs}) == len(pairs) == len(set(names))
        assert all(len(cut) <= 12 for _, cut in pairs)


def test_a_sweep_that_diverged_throughout_says_why(cli, trained):
    printed = cli("compare", trained("wrecks")).out
    assert "The learning rate is too high" in " ".join(printed.split())
    assert "try: optim.lr=0.1\n" in printed
