"""Each of Hydra's settings acts, or is refused."""

import json
import os
from pathlib import Path

import pytest

from trainkit.config.composer import Composer
from trainkit.config.hydra_settings import changed_settings
from trainkit.config.nested import flatten
from trainkit.config.trial import Origin
from trainkit.launch.expand import make_plan
from trainkit.launch.plan import Plan
from trainkit.runs.record import read_run
from trainkit.runs.summaries import find_runs

SHORT = "trainer.max_epochs=1"


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def plan_of(*words, name="config"):
    composer, multirun = Composer(["."], name), "-m" in words
    overrides = composer.parse([word for word in words if word != "-m"], multirun)
    return make_plan(composer, overrides, multirun, Origin(command="", working_folder="."))


@pytest.mark.parametrize(
    "word",
    [
        "hydra.sweep.subdir=x",
        "hydra.output_subdir=null",
        "hydra.job.chdir=true",
        "+hydra.callbacks.a._target_=b",
        "hydra.verbose=true",
        "hydra/job_logging=disabled",
        "hydra.job.env_copy=[PATH]",
        "hydra.sweeper.max_batch_size=2",
        "+hydra.sweeper.storage=x",
        "+hydra.sweeper.n_trails=2",
        "+hydra.sweeper.n_trials=2",
        "+hydra.sweeper.direction=up",
        "hydra.searchpath=[file://nowhere]",
        "+hydra.novelty=1",
    ],
)
def test_refused_by_name(word, cli):
    printed = cli("run", "-m", "optim.lr=0.1,0.2", word)
    name = ".".join(word.lstrip("+").partition("=")[0].replace("/", ".").split(".")[:2])
    assert (printed.status, name in printed.err) == (2, True), printed.err


def test_the_shipped_config_changes_nothing():
    assert changed_settings(Composer().compose([])) == {}


def test_folders_from_a_file():
    dirs = "hydra:\n  run:\n    dir: a/${seed}/${hydra.job.name}\n  sweep: {dir: b}"
    write("experiment/e.yaml", f"# @package _global_\n{dirs}")
    for words, out in (([], "a/0/mine"), (["-m", "seed=1,2"], "b"), (["out=c"], "c")):
        assert plan_of("experiment=e", "hydra.job.name=mine", *words).trial(0).config.out == out


def test_resolvers_are_fixed_on_record(cli, monkeypatch):
    cli("samples", "data")
    words = ["task=table", "data.path=${hydra:runtime.cwd}/data/iris.csv", "data.target=species"]
    out = "out=${hydra:runtime.cwd}/${hydra:runtime.choices.task}"
    printed = cli("run", *words, SHORT, out, "-m", "optim.lr=0.1,0.2", "seed=${hydra:job.num}")
    assert printed.status == 0, printed.err
    sweep = Path("table").resolve()
    assert [read_run(run).config["seed"] for run in find_runs([sweep])] == [0, 1]
    monkeypatch.chdir("data")
    assert "bit for bit" in cli("reproduce", sweep).out


def test_env_set_reaches_the_users_code_and_a_rerun(cli, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    write(
        "needs_env.py",
        "import os, torch\ndef net(in_features, out_features):\n"
        "    assert (os.environ['COLOUR'], os.environ['KEY']) == ('red', 'hunter2')\n"
        "    return torch.nn.Linear(in_features, out_features)",
    )
    write("model/needs.yaml", "_target_: needs_env.net")
    words = ["+hydra.job.env_set.COLOUR=red", "+hydra.job.env_set.KEY=${oc.env:TOKEN}"]
    printed = cli("run", "-cd", ".", "model=needs", SHORT, "out=run", *words)
    assert printed.status == 0, printed.err
    assert "COLOUR" not in os.environ
    assert "hunter2" not in Path("run/run.json").read_text()
    assert "bit for bit" in cli("reproduce", "run").out


def test_a_secret_stays_off_the_record_through_a_variable(monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    write(
        "own.yaml", "key: ${oc.env:TOKEN}\nw: 3\nmodel:\n  _target_: a.B\n  k: x${key}\n  w: ${w}"
    )
    trial = plan_of("-m", "w=4,5", name="own").trial(1)
    assert trial.config.model.spec() == {"_target_": "a.B", "k": "xhunter2", "w": 5}
    assert trial.recorded["model"] == {"_target_": "a.B", "k": "x${key}", "w": 5}
    assert "hunter2" not in repr(flatten(trial.recorded))


def test_searchpath():
    write("more/model/tiny.yaml", "_target_: trainkit.models.mlp.MLP\nhidden: [3]")
    write("own.yaml", "defaults: [config, _self_]\nhydra: {searchpath: ['file://more']}")
    typed = plan_of("model=tiny", "hydra.searchpath=[file://more]")
    for plan in (typed, plan_of("model=tiny", name="own")):
        assert plan.trial(0).config.model.hidden == [3]


def test_a_primary_config_named_as_ours():
    write("config.yaml", "defaults: [{optim: sgd}, {override hydra/launcher: joblib}]\nseed: 4")
    plan = plan_of("task=house")
    config = plan.trial(0).config
    assert (config.seed, config.task, plan.launcher["name"]) == (4, "house", "joblib")


@pytest.mark.parametrize(
    "words",
    [
        "optim.lr=interval(0.01,0.1) +hydra.sweeper.n_trials=3 +hydra.sweeper.direction=maximize",
        "optim.lr=0.1,0.2,0.3,0.4,0.5 hydra/sweeper=optuna hydra/sweeper/sampler=random "
        "hydra.sweeper.n_trials=3 hydra.sweeper.direction=maximize",
    ],
)
def test_optunas_settings_steer_the_search(words, cli):
    printed = cli("run", "-m", SHORT, "out=s", "monitor=val_accuracy", *words.split())
    assert printed.status == 0, printed.err
    assert [read_run(run).config["monitor_mode"] for run in find_runs([Path("s")])] == ["max"] * 3


def test_names_are_short_and_stored_ones_are_kept(cli):
    words = ["optim.lr=0.001,0.01", "model.activation=relu,gelu", "optim.weight_decay=0.0001,0.1",
             "trainer.gradient_clip_val=0.5,1", "early_stopping.patience=10,20"]  # fmt: skip
    plan = plan_of("-m", *words)
    assert plan.name(0) == "00_lr=0.001,activation=relu,weight_decay=0.0001"
    stored = json.loads(plan.model_dump_json(exclude={"short_names"}))
    assert len(Plan.model_validate(stored).name(0)) == 103
    fixed = [word.partition(",")[0] for word in words[1:]]
    assert cli("run", "-m", words[0], *fixed, SHORT, "notes=a, b", "tags=x,y").status == 0
    assert max(len(str(path)) for path in Path("runs").rglob("*")) < 170


def test_a_folder_named_after_the_overrides():
    write("own.yaml", "hydra:\n  run:\n    dir: ${hydra.job.name}/${hydra.job.override_dirname}")
    plan = plan_of("seed=2", "optim=sgd", name="own")
    assert plan.trial(0).config.out == "trainkit/optim=sgd,seed=2"


def test_a_stopped_run_resumes_into_its_own_folder_after_a_move(cli, monkeypatch):
    write(
        "marks.py",
        "import os, pathlib, pytorch_lightning as pl\nclass Mark(pl.Callback):\n"
        "    def __init__(self, folder): self.folder = pathlib.Path(folder)\n"
        "    def on_train_epoch_end(self, trainer, module):\n"
        "        if trainer.current_epoch == 1:\n"
        "            assert os.path.exists('mended')\n"
        "            (self.folder / 'mark').touch()",
    )
    write("callbacks/m.yaml", "m:\n  _target_: marks.Mark\n  folder: ${hydra:runtime.output_dir}")
    assert cli("run", "-cd", ".", "callbacks=m", "trainer.max_epochs=2", "out=run").status == 1
    write("mended", "")
    moved = Path("run").rename("moved").resolve()
    monkeypatch.chdir("callbacks")
    assert cli("resume", moved).status == 0
    assert (moved / "mark").exists()
