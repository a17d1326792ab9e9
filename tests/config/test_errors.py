"""A wrong config is refused in a few lines, before torch is imported or a folder is made."""

from pathlib import Path

import pytest

WATCHED = (
    "-c",
    "import sys; from trainkit.cli.main import main; status = main(sys.argv[1:]); "
    "print('torch' in sys.modules); sys.exit(status)",
)


@pytest.mark.parametrize(
    ("overrides", "told"),
    [
        ("optim.lrr=0.1", 'Did you mean "optim.lr"?'),
        ("+sed=3", 'Did you mean "seed"?'),
        ("++trainer.max_epoch=3", 'Did you mean "trainer.max_epochs"?'),
        ("lr=0.1", 'Did you mean "optim.lr"?'),
        ("optimm.lr=0.1", 'Did you mean "optim.lr"?'),
        ("model.hiden=[3]", 'Did you mean "model.hidden"?'),
        ("tsk=iris", 'Did you mean "task"?'),
        ("task=irsi", 'Did you mean "iris"?'),
        ("model.activation=rellu", 'Did you mean "relu"?'),
        ("optim.momentum=0.9", 'no setting "optim.momentum". It needs another optim=…: SGD.'),
        ("trainer.epochs=3", 'Did you mean "trainer.max_epochs"?'),
        ("learning_rate=0.1", 'Did you mean "optim.lr"?'),
        ("batchsize=8", 'Did you mean "data.batch_size"?'),
        ("early_stopping=false", "such as early_stopping.patience"),
        ("--lr 0.1", "key=value"),
        ("-m data.batch_size=interval(8,64)", "int(interval("),
        ("-m seed=rnage(3)", "Unknown function 'rnage'"),
        ("hydra.launcher=jobib", 'Did you mean "joblib"?'),
        ("hydra.launcher.n_jobs=2", "Choose one with hydra/launcher"),
        ("~hydra/launcher", "Choose from: basic"),
        ("optim.lr=fast", 'optim.lr is "fast", but should be a number'),
        ("optim.lr=true", "should be a number"),
        ("optim.lr=-1", "greater than 0"),
        ("optim.lr=nan", "finite"),
        ("seed=1.5", "be an integer."),
        ("model.dropout=1", "less than 1"),
        ("model.hidden=[8,0]", "model.hidden"),
        ("model.hidden=[1000000000]", "model.hidden"),
        ("data.batch_size=0", "data.batch_size is 0"),
        ("data.val=0.6 data.test=0.5", "leave no rows"),
        ("trainer=3", "section"),
        ("task=table", "data.path is not set"),
        ("optim.lr=0.1,0.2", "Add -m"),
        ("optim.lr", "not an override"),
        ("model.hidden=[8", "Cannot read"),
        ("optim.lr=${nowhere}", "nowhere"),
        ("-m optim.lr=0.1,0.2,-3", "greater than 0"),
        ("-m optim=adam,sdg", 'Did you mean "sgd"?'),
        ("-m seed=range(1000000000)", "limit"),
        ("-m seed=range(1000) data.seed=range(1000)", "limit"),
        ("-m seed=range(0)", "no values"),
        ("-m out=a,b", "cannot vary"),
        ("-m optim.lr=tag(log,interval(0,1))", "above 0"),
        ("-m model.dropout=interval(0.0,1.0)", "less than 1"),
        ("model.hidden=" + "[" * 500 + "]" * 500, "nested"),
        ("hydra/launcher=jobib", 'Did you mean "joblib"?'),
        ("--cfg job optim.lrr=1", 'Did you mean "optim.lr"?'),
    ],
    ids=lambda text: text[:30],
)
def test_a_wrong_override(overrides, told, cli):
    printed = cli("run", *overrides.split())
    assert printed.status == 2
    assert told in printed.err
    assert len(printed.err.splitlines()) <= 4
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ("optim:\n  lr_: 0.1", 'Did you mean "optim.lr"?'),
        ("traner:\n  max_epochs: 3", 'Did you mean "trainer.max_epochs"?'),
        ("optim: [", "Cannot compose"),
        ("defaults:\n  - override /model: nothing", "nothing"),
        ("seed: " + "[" * 5000 + "]" * 5000, "config"),
        ("seed: " + "[" * 17 + "1" + "]" * 17, "nested past the limit"),
        ("seed: &itself [*itself]", "nested past the limit"),
        (
            "a0: &a0 1\n" + "\n".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]" for n in range(9)),
            "more values than the limit",
        ),
    ],
    ids=lambda text: text[:20],
)
def test_a_wrong_file_of_the_users(content, told, cli):
    Path("mine/experiment").mkdir(parents=True)
    Path("mine/experiment/first.yaml").write_text(f"# @package _global_\n{content}\n")
    printed = cli("run", "--config-dir", "mine", "experiment=first")
    assert (printed.status, told in printed.err) == (2, True), printed.err
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("overrides", "told"),
    [
        ("model=cnn", "needs images"),
        ("model.hidden=[100000,100000]", "limit"),
        ("model.norm=batch data.batch_size=1", "too small"),
        ("task=house loss.class_weights=balanced", "need classes"),
        ("model._target_=nowhere.Net", "Cannot load"),
        ("optim._target_=torch.optim.RMSprop optim.alpa=0.9", 'Did you mean "alpha"?'),
        ("trainer.accelerator=mps trainer.devices=9", "not available"),
    ],
)
def test_parts_that_do_not_fit_are_refused_before_any_folder(overrides, told, cli):
    printed = cli("run", *overrides.split())
    assert (printed.status, told in printed.err) == (2, True), printed.err
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("run --help", 0),
        ("run --cfg job task=digits", 0),
        ("run +sed=3", 2),
        ("table no.csv --target y", 2),
    ],
)
def test_torch_is_not_imported(arguments, status, run_py):
    printed = run_py(*arguments.split(), program=WATCHED)
    assert (printed.status, printed.out.split()[-1]) == (status, "False")


def test_training_spares_itself_what_torchmetrics_would_import(run_py):
    printed = run_py("run", "trainer.max_epochs=1", program=("-X", "importtime", "-m", "trainkit"))
    imported = set(printed.err.split())
    assert "torchmetrics.functional" in imported
    assert not {"scipy", "matplotlib", "transformers"} & imported
