import contextlib
import itertools
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from trainkit.common.errors import UserError
from trainkit.config.composer import Composer
from trainkit.config.overrides import literal, parse, spell
from trainkit.config.trial import Origin
from trainkit.config.validation import settle
from trainkit.launch.expand import make_plan

COMPOSER = Composer()
ORIGIN = Origin(command="", working_folder=".")
AWKWARD = st.text(st.sampled_from("ab é\\'\"${}[](),=:&#~*?0.-"), min_size=1, max_size=8)


def plan_of(*texts, multirun=False):
    overrides = [parse(text, multirun, COMPOSER.loader) for text in texts]
    return make_plan(COMPOSER, overrides, multirun, ORIGIN)


@pytest.mark.parametrize(
    "text",
    [
        "données.csv",
        "data (1).csv",
        "R&D.csv",
        "price[eur]",
        "a,b",
        "${seed}",
        "1e3",
        "007",
        "true",
        "C:\\data\\new.csv",
        "it's",
        "a=b",
        "50%",
        "x\\${y}",
        "???",
    ],
)
def test_paths_and_names_are_taken_as_typed(text):
    trial = plan_of("task=table", f"data.path={text}", f"data.target={text}").trial(0)
    assert (trial.config.data.path, trial.config.data.target) == (text, text)
    assert settle(trial.recorded)[0] == trial.config
    assert plan_of(*trial.overrides).trial(0).config == trial.config


@settings(max_examples=40)
@given(AWKWARD)
@example("${oc.env:HOME}")
@example("null")
@example("'a'")
def test_any_name_survives_composition_and_the_rerun_command(name):
    given = [literal("data.target", name), literal("data.drop", [name, "b"])]
    trial = make_plan(COMPOSER, given, False, ORIGIN).trial(0)
    assert (trial.config.data.target, trial.config.data.drop) == (name, [name, "b"])
    assert plan_of(*trial.overrides).trial(0).config == trial.config


def test_lists_of_columns_and_the_home_folder():
    data = (
        plan_of("data.drop=[price[eur], first name,'a,b',3]", "data.path=~/d.csv")
        .trial(0)
        .config.data
    )
    assert data.drop == ["price[eur]", "first name", "a,b", "3"]
    assert data.path == str(Path.home() / "d.csv")


def test_a_comma_under_multirun_sweeps():
    plan = plan_of("data.target=a b,'c,d'", "data.drop=[x,y],[z]", multirun=True)
    data = [plan.trial(n).config.data for n in range(4)]
    expected = itertools.product(["a b", "c,d"], [["x", "y"], ["z"]])
    assert [(each.target, each.drop) for each in data] == list(expected)


def test_each_trial_is_what_hydra_composes_for_it_alone():
    plan = plan_of(
        "task=iris,synthetic",
        "optim=sgd,adamw",
        "model.hidden=[4],[8,8]",
        "optim.lr=${optim.weight_decay}",
        "optim.weight_decay=choice(0.1,0.2)",
        "trainer={max_epochs:2},{max_epochs:3}",
        multirun=True,
    )
    assert len(plan.points) == 32
    for trial in map(plan.trial, range(0, 32, 3)):
        alone = COMPOSER.compose([parse(text, False, COMPOSER.loader) for text in trial.overrides])
        del alone["hydra"]
        assert settle(alone | {"task": trial.config.task})[0] == trial.config
        assert trial.recorded["optim"]["lr"] == trial.settings["optim.weight_decay"]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("seed=range(1,8,3)", [1, 4, 7]),
        ("seed=sort(3,1,2)", [1, 2, 3]),
        ("optim=glob(ad*)", ["adam", "adamw"]),
        ("early_stopping.patience=null,5", [None, 5]),
    ],
)
def test_hydras_sweep_syntax(text, values):
    plan = plan_of(text, multirun=True)
    assert [plan.settings(point)[text.partition("=")[0]] for point in plan.points] == values


def test_the_command_line_narrows_an_experiment():
    plan = plan_of("experiment=e3", "data.window=5", "seed=0,1", multirun=True)
    trials = [plan.trial(n) for n in range(len(plan.points))]
    assert len(trials) == 6
    assert {trial.config.data.window for trial in trials} == {5}


@pytest.mark.parametrize("group", ["task", "model", "optim", "schedule", "experiment"])
def test_every_shipped_config_composes(group):
    for option in COMPOSER.options(group):
        trial = plan_of(f"{group}={option}", "data.path=.", "data.target=y").trial(0)
        assert trial.choices[group] == option


KEYS = [
    "seed",
    "model",
    "model.hidden",
    "model.hidden.0",
    "optim.lr",
    "data",
    "data.drop",
    "task",
    "a.b",
    "sweep.grids",
    "data.folds",
    "hydra.mode",
    "model._target_",
    "callbacks",
    "hydra",
    "loss",
]
PIECES = [
    "[",
    "]",
    "{",
    "}",
    "(",
    ")",
    ",",
    ":",
    "'",
    "${",
    "range(",
    "interval(",
    "glob(",
    "1",
    "-2.5",
    "a",
    "null",
    " ",
    "\\",
    "seed",
    "\0",
]


@settings(max_examples=150)
@given(
    st.sampled_from(["", "+", "~"]),
    st.sampled_from(KEYS),
    st.lists(st.sampled_from(PIECES), max_size=5),
    st.booleans(),
)
def test_any_override_gives_a_plan_or_a_message(prefix, key, pieces, multirun):
    with contextlib.suppress(UserError):
        plan = plan_of(f"{prefix}{key}={''.join(pieces)}", multirun=multirun)
        assert plan.size >= 1


@given(
    st.recursive(
        st.none()
        | st.booleans()
        | st.integers()
        | st.floats(allow_nan=False)
        | st.sampled_from(["a", "1", "a b", "null", "it's"]),
        st.lists,
        max_leaves=4,
    )
)
def test_a_spelled_value_reads_back(value):
    assert parse(spell("model.x", value), False, COMPOSER.loader).values == (value,)
