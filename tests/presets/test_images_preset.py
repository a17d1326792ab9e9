"""`preset=best` on images. The backbones here are tiny and random, so nothing is downloaded."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image, ImageOps

import trainkit
from trainkit.common.errors import UserError
from trainkit.inputs import loading
from trainkit.inputs.images.transfer import backbone
from trainkit.inputs.settings import DataConfig

SIDE = 16
MEAN, SPREAD = 0.4, 0.3
COLOURS = {"blue": (40, 60, 180), "green": (40, 180, 60), "red": (180, 60, 40)}
TRANSFORMER = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
CONFIGS = {
    "dinov2": {**TRANSFORMER, "image_size": SIDE, "patch_size": 8, "initializer_range": 0.2},
    "resnet": {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]},
}


def save_backbone(folder, kind="dinov2", seed=0):
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(kind, **CONFIGS[kind])
    model = transformers.AutoModel.from_config(config).eval()
    model.save_pretrained(folder)
    stated = {"size": SIDE, "image_mean": [MEAN] * 3, "image_std": [SPREAD] * 3}
    Path(folder, "preprocessor_config.json").write_text(json.dumps(stated))
    return model


def save_photos(folder, side=SIDE, each=10):
    generator = np.random.default_rng(0)
    for label, colour in COLOURS.items():
        Path(folder, label).mkdir(parents=True)
        for number in range(each):
            pixels = generator.normal(colour, 30, (side, side, 3)).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(Path(folder, label, f"{number}.png"))


def scaled_photos():
    pixels = np.stack([Image.open(path) for path in sorted(Path("photos").glob("*/*"))])
    return (torch.tensor(pixels).permute(0, 3, 1, 2) / 255 - MEAN) / SPREAD


@pytest.fixture(autouse=True)
def pretrained(in_a_scratch_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("TRAINKIT_CACHE", str(tmp_path / "cache"))
    save_photos("photos")
    return save_backbone("backbone")


@pytest.fixture
def images_run(monkeypatch):
    """How many images go through the backbone, call by call."""
    counts, run_frozen = [], backbone.run_frozen

    def counting(frozen, images):
        counts.append(len(images))
        return run_frozen(frozen, images)

    monkeypatch.setattr(backbone, "run_frozen", counting)
    return counts


WORDS = ("task=images", "data.path=photos", "preset=best", "data.backbone=backbone")


def train(*overrides):
    return trainkit.train(*WORDS, "trainer.max_epochs=4", *overrides, quiet=True)


def dataset(**settings):
    return loading.load(DataConfig(source="images", path="photos", **settings))


def probabilities(run):
    return run.predict("photos").select("^probability_.*$").to_numpy()


def test_features_are_what_transformers_gives(pretrained):
    with torch.no_grad():
        states = pretrained(scaled_photos()).last_hidden_state
    expected = torch.cat([states[:, 0], states[:, 1:].mean(1)], 1).numpy()
    for rows in dataset(backbone="backbone").splits.values():
        np.testing.assert_allclose(rows.x, expected[rows.index], atol=1e-4)


def test_a_backbone_that_was_trained_on_crops_gets_them(pretrained):
    stated = {"size": {"shortest_edge": 2 * SIDE}, "crop_size": SIDE, "do_center_crop": True}
    stated |= {"image_mean": [MEAN] * 3, "image_std": [SPREAD] * 3}
    Path("backbone/preprocessor_config.json").write_text(json.dumps(stated))
    with torch.no_grad():
        expected = pretrained(scaled_photos()).last_hidden_state[:, 0].numpy()
    for path in Path("photos").glob("*/*"):
        ImageOps.expand(Image.open(path), (SIDE, SIDE // 2), "pink").save(path)
    rows = dataset(backbone="backbone").val
    np.testing.assert_allclose(rows.x[:, :16], expected[rows.index], atol=1e-4)
    run = train()
    truth = np.repeat(np.arange(3), 10)[rows.index]
    chances = probabilities(run)[rows.index, truth]
    assert -np.log(chances).mean() == pytest.approx(run.final["val_loss"], rel=1e-4)


def test_a_run_counts_the_backbone_and_predicts_what_it_scored(cli, pretrained):
    printed = cli("run", *WORDS, "trainer.max_epochs=20", "out=run")
    frozen = sum(parameter.numel() for parameter in pretrained.parameters())
    assert f"{frozen:,} frozen, {3 * (2 * 16 + 1)} trained" in printed.out
    predicted = trainkit.load("run").predict("photos")
    assert predicted["prediction"].to_list() == [Path(p).parent.name for p in predicted["path"]]
    assert "bit for bit" in cli("reproduce", "run").out
    assert "feature" in cli("explain", "run").out


def test_a_sweep_runs_the_backbone_once_and_then_only_on_new_content(images_run):
    grid = ("optim.lr=0.001,0.01", "data.seed=0,1", "trainer.max_epochs=1")
    runs = trainkit.sweep(*WORDS, *grid, quiet=True).runs
    assert [run.record.stack.size for run in runs] == [4] * 4
    assert sum(images_run) == 30 + 1  # and a blank one, for the features' shape
    images_run.clear()
    Path("photos").rename("moved")
    Image.new("RGB", (SIDE, SIDE), "red").save("moved/red/0.png")
    min(Path("cache").rglob("*-0.npy"), key=lambda path: path.stat().st_mtime_ns).write_text("bad")
    train("data.path=moved")
    assert sum(images_run) == 2


@pytest.mark.parametrize("kind", CONFIGS)
def test_unfreezing_trains_the_last_block_and_no_other(kind):
    model = save_backbone(kind, kind)
    run = train(f"data.backbone={kind}", "data.unfreeze=1", "model.backbone_pace=0.5")
    weights = json.loads((run.folder / "model.json").read_text())["weights"]

    # The same changes, made to a whole transformers model, must give the same predictions.
    last = model.encoder.layer[-1] if kind == "dinov2" else model.encoder.stages[-1]
    tuned = torch.nn.Sequential(last, *([model.layernorm] if kind == "dinov2" else []))
    with torch.no_grad():
        before = model(scaled_photos()).last_hidden_state
        for name, parameter in tuned.named_parameters():
            parameter += 0.5 * torch.tensor(weights[f"blocks.change.{name.replace('.', '_')}"])
        states = model(scaled_photos()).last_hidden_state
    assert (states - before).abs().max() > 1e-3
    features = backbone.Pool()(states)
    head = (torch.tensor(weights[f"layers.0.{name}"]) for name in ("weight", "bias"))
    logits = torch.nn.functional.linear(torch.layer_norm(features, features.shape[1:]), *head)
    np.testing.assert_allclose(probabilities(run), logits.softmax(1), atol=1e-4)
    in_all, in_last = (sum(p.numel() for p in each.parameters()) for each in (model, tuned))
    assert run.record.frozen_count == in_all - in_last


def test_unfrozen_trials_stack_as_they_train_alone():
    words = (*WORDS, "data.unfreeze=1", "optim.lr=0.003,0.03", "trainer.max_epochs=3")
    stacked = trainkit.sweep(*words, "trainer.precision=64", quiet=True).runs
    alone = trainkit.sweep(*words, "trainer.precision=64", "sweep.stack=false", quiet=True).runs
    assert [run.record.stack.size for run in stacked] == [2, 2]
    for together, apart in zip(stacked, alone, strict=True):
        assert together.final == pytest.approx(apart.final, rel=1e-6)


def test_onnx_holds_the_backbone_too(cli):
    import onnxruntime

    run = train("data.unfreeze=1")
    assert cli("export", run.folder, "--onnx", "model.onnx").status == 0
    session = onnxruntime.InferenceSession("model.onnx")
    [logits] = session.run(None, {"input": scaled_photos().numpy()})
    np.testing.assert_allclose(torch.tensor(logits).softmax(1), probabilities(run), atol=1e-4)


@pytest.mark.parametrize("name", [None, "backbone"])
def test_augmentation_adds_repeatable_views_of_training_images_only(name):
    plain, augmented = (dataset(backbone=name, test=0.2, augment=n) for n in (0, 2))
    views = augmented.train.take(slice(None)).x
    for side in ("val", "test"):
        np.testing.assert_array_equal(augmented.splits[side].x, plain.splits[side].x)
    np.testing.assert_array_equal(augmented.train.index, np.tile(plain.train.index, 3))
    np.testing.assert_array_equal(augmented.train.y, np.tile(plain.train.y, 3))
    np.testing.assert_array_equal(views[: len(plain.train)], plain.train.x)
    assert len(np.unique(views, axis=0)) == len(augmented.train)

    shutil.rmtree("cache", ignore_errors=True)
    shutil.copytree("photos", "copy")
    config = DataConfig(source="images", path="copy", backbone=name, test=0.2, augment=2)
    np.testing.assert_array_equal(loading.load(config).train.take(slice(None)).x, views)


def test_other_weights_are_never_taken_for_the_backbones():
    run, features = train(), dataset(backbone="backbone").train.x
    save_backbone("backbone", seed=1)
    with pytest.raises(UserError, match="has changed"):
        run.predict("photos")
    assert not np.allclose(dataset(backbone="backbone").train.x, features)


def test_a_hub_name_is_pinned_to_its_commit(tmp_path, monkeypatch):
    import huggingface_hub.constants

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    repository = tmp_path / "hub/models--someone--tiny"
    (repository / "refs").mkdir(parents=True)

    def publish(commit, seed):
        save_backbone(repository / "snapshots" / commit, seed=seed)
        (repository / "refs/main").write_text(commit)

    publish("a" * 40, seed=0)
    run = train("data.backbone=someone/tiny")
    before = probabilities(run)
    publish("b" * 40, seed=1)
    np.testing.assert_array_equal(probabilities(run), before)
    with pytest.raises(UserError, match="Cannot fetch the backbone someone/absent"):
        train("data.backbone=someone/absent")


def test_pickled_weights_and_a_repositorys_code_are_refused(pretrained):
    shutil.copytree("backbone", "coded")
    Path("coded/own.py").write_text("open('ran', 'w')")
    named = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    Path("coded/config.json").write_text(json.dumps({"model_type": "own", "auto_map": named}))
    with pytest.raises(UserError, match="Cannot load the backbone"):
        train("data.backbone=coded")
    assert not Path("ran").exists()

    Path("backbone/model.safetensors").unlink()
    torch.save(pretrained.state_dict(), "backbone/pytorch_model.bin")
    with pytest.raises(UserError, match=r"needs config\.json and model\.safetensors"):
        train()


@pytest.mark.parametrize(
    ("overrides", "advice"),
    [
        ("data.unfreeze=3", "has 2 blocks"),
        ("data.unfreeze=1 model=mlp", "needs model=head"),
        ("data.backbone=./absent", "not a folder"),
    ],
)
def test_mistakes_are_explained(overrides, advice):
    with pytest.raises(UserError, match=advice):
        train(*overrides.split())


@pytest.mark.parametrize(("side", "recipe"), [(28, "best_tiny_images"), (100, "best_photos")])
def test_the_recipe_follows_the_images_size(side, recipe):
    from trainkit.config.composer import Composer
    from trainkit.config.overrides import literal
    from trainkit.config.validation import settle
    from trainkit.inputs.kinds import choose_recipe

    save_photos("sized", side, each=2)
    composed = Composer().compose([literal("task", "images"), literal("data.path", "sized")])
    del composed["hydra"]
    assert choose_recipe(settle(composed)[0].data).option == recipe


def test_the_deep_cnn_passes_a_linear_model_on_digits_in_three_epochs():
    run = trainkit.train("task=digits", "preset=best", "trainer.max_epochs=3", quiet=True)
    [linear] = [each for each in run.record.other_baselines if each.kind == "linear"]
    assert run.final["val_accuracy"] > linear.figures["accuracy"]


def test_the_experiment_sets_transfer_beside_training_from_scratch():
    words = ("experiment=transfer", "data.path=photos", "trainer.max_epochs=1", "seed=0")
    shutil.copytree("backbone", "facebook/dinov2-small")  # a folder comes before the hub
    runs = trainkit.sweep(*words, quiet=True).runs
    assert [run.record.frozen_count > 0 for run in runs] == [True, False, False]
    assert len({run.record.data.split_digest for run in runs}) == 1
