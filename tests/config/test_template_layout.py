"""A config tree laid out as in lightning-hydra-template, over the code of examples/template."""

import json
import shutil
from pathlib import Path

import pytest

from trainkit.runs.record import read_run
from trainkit.runs.summaries import find_runs

TREE = {
    "train": """# @package _global_
defaults:
  - _self_
  - data: blobs
  - model: blobs
  - callbacks: default
  - logger: null
  - trainer: default
  - paths: default
  - hydra: default
  - experiment: null
  - hparams_search: null
  - optional local: default
  - debug: null
task_name: train
tags: [dev]
train: True
test: True
ckpt_path: null
seed: null
""",
    "data/blobs": "_target_: src.datamodule.Blobs\nbatch_size: 500",
    "model/blobs": """
_target_: src.module.Classifier
optimizer: {_target_: torch.optim.Adam, _partial_: true, lr: 0.001, weight_decay: 0.0}
scheduler:
  {_target_: torch.optim.lr_scheduler.ReduceLROnPlateau, _partial_: true, mode: min, patience: 10}
net: {_target_: torch.nn.Linear, in_features: 16, out_features: 10}
""",
    "callbacks/default": """
defaults: [model_checkpoint, early_stopping, model_summary, _self_]
model_checkpoint:
  dirpath: ${paths.output_dir}/checkpoints
  filename: epoch_{epoch:03d}
  monitor: val/acc
  mode: max
  save_last: True
  auto_insert_metric_name: False
early_stopping: {monitor: val/acc, patience: 100, mode: max}
model_summary: {max_depth: -1}
""",
    "callbacks/model_checkpoint": """
model_checkpoint: {_target_: pytorch_lightning.callbacks.ModelCheckpoint, dirpath: null}
""",
    "callbacks/early_stopping": """
early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: ???
""",
    "callbacks/model_summary": """
model_summary: {_target_: pytorch_lightning.callbacks.ModelSummary, max_depth: 1}
""",
    "trainer/default": """
_target_: lightning.pytorch.trainer.Trainer
default_root_dir: ${paths.output_dir}
min_epochs: 1
max_epochs: 2
accelerator: cpu
devices: 1
check_val_every_n_epoch: 1
deterministic: False
""",
    "trainer/cpu": "defaults: [default]\naccelerator: cpu\nmax_epochs: 1",
    "paths/default": """
root_dir: ${oc.env:PROJECT_ROOT}
data_dir: ${paths.root_dir}/data/
log_dir: ${paths.root_dir}/logs/
output_dir: ${hydra:runtime.output_dir}
work_dir: ${hydra:runtime.cwd}
""",
    "hydra/default": """
run:
  dir: ${paths.log_dir}/${task_name}/runs/${now:%Y-%m-%d}_${now:%H-%M-%S}
sweep:
  dir: ${paths.log_dir}/${task_name}/multiruns/${now:%Y-%m-%d}_${now:%H-%M-%S}
  subdir: ${hydra.job.num}
""",
    "hydra/colours": "defaults: [{override job_logging: colorlog}]",
    "extras/default": "ignore_warnings: False\nenforce_tags: True\nprint_config: True",
    "experiment/example": """# @package _global_
defaults:
  - override /data: blobs
  - override /trainer: default
tags: [blobs, linear]
seed: 12345
trainer: {max_epochs: 3, gradient_clip_val: 0.5}
model: {optimizer: {lr: 0.002}}
""",
    "debug/default": """# @package _global_
task_name: debug
callbacks: null
logger: null
trainer: {max_epochs: 1, detect_anomaly: true}
""",
    "hparams_search/optuna": """# @package _global_
defaults:
  - override /hydra/sweeper: optuna
optimized_metric: val/acc
hydra:
  mode: MULTIRUN
  sweeper:
    _target_: hydra_plugins.hydra_optuna_sweeper.optuna_sweeper.OptunaSweeper
    storage: null
    study_name: null
    n_jobs: 1
    direction: maximize
    n_trials: 3
    sampler: {_target_: optuna.samplers.TPESampler, seed: 1234, n_startup_trials: 10}
    params:
      model.optimizer.lr: interval(0.0001, 0.1)
      data.batch_size: choice(250, 500)
""",
}


@pytest.fixture
def train(cli, monkeypatch):
    shutil.copytree(Path(__file__).parents[2] / "examples/template/src", "src")
    for name, text in TREE.items():
        (file := Path("configs", f"{name}.yaml")).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    monkeypatch.setenv("PROJECT_ROOT", str(Path.cwd()))
    return lambda *words: cli("run", "--config-path", "configs", "--config-name", "train", *words)


def test_an_experiment_trains_and_reproduces_from_elsewhere(train, cli, monkeypatch):
    printed = train("experiment=example")
    assert printed.status == 0, printed.err
    [run] = Path.cwd().glob("logs/train/runs/*")
    record = read_run(run)
    assert (record.config["seed"], len(record.history)) == (12345, 3)
    written = (run / "checkpoints/last.ckpt").stat().st_mtime_ns
    monkeypatch.chdir("src")
    assert "bit for bit" in cli("reproduce", run).out
    assert (run / "checkpoints/last.ckpt").stat().st_mtime_ns == written


def test_the_users_own_groups_are_chosen_without_a_plus(train):
    printed = train("trainer=cpu", "debug=default")
    assert printed.status == 0, printed.err
    [run] = Path().glob("logs/debug/runs/*")
    assert read_run(run).config["callbacks"] == {}
    assert train("--cfg", "job").status == 0


def test_hparams_search(train):
    printed = train("hparams_search=optuna", "trainer=cpu")
    assert printed.status == 0, printed.err
    [sweep] = Path().glob("logs/train/multiruns/*")
    monitor = json.loads((sweep / "sweep.json").read_text())["monitor"]
    assert (monitor["name"], monitor["mode"]) == ("val/acc", "max")
    assert [(run / "checkpoints/last.ckpt").exists() for run in find_runs([sweep])] == [True] * 3


@pytest.mark.parametrize(
    ("word", "advice"),
    [
        ("+extras=default", "defaults list"),
        ("ckpt_path=last.ckpt", "init_from"),
        ("test=false", "Leave it out"),
        ("hydra=colours", "Leave out hydra_logging and job_logging"),
        ("paths.lg_dir=x", "No setting refers to ${paths.lg_dir}"),
    ],
)
def test_what_cannot_act_says_what_to_do(word, advice, train):
    printed = train(word)
    assert (printed.status, advice in printed.err) == (2, True), printed.err
