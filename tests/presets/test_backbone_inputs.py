"""A backbone gets what its own processor gives. The backbones are tiny and random."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import trainkit
from trainkit.inputs import loading
from trainkit.inputs.images.transfer.backbone import Pool
from trainkit.inputs.settings import DataConfig

VIT = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
VIT |= {"image_size": 32, "patch_size": 8, "initializer_range": 0.2}
CONVNEXT = {"hidden_sizes": [8, 8], "depths": [1, 1], "num_stages": 2, "initializer_range": 0.2}
MOBILEVIT = {"hidden_sizes": [8] * 3, "neck_hidden_sizes": [8] * 7, "initializer_range": 0.2}
CROPPED = {"size": {"shortest_edge": 37}, "crop_size": {"height": 32, "width": 32}}
CASES = {
    "unnormalised": ("vit", VIT, "ViT", {"size": 32, "do_normalize": False}),
    "unscaled": ("vit", VIT, "ViT", {"size": 32, "do_rescale": False, "resample": 0}),
    "one-mean": ("vit", VIT, "ViT", {"size": 32, "image_mean": 0.4, "image_std": 0.2}),
    "oblong": ("convnext", CONVNEXT, "ViT", {"size": {"height": 48, "width": 32}}),
    "bicubic-crop": ("dinov2", VIT, "Bit", CROPPED),
    "convnext-crops": ("convnext", CONVNEXT, "ConvNext", {"size": 32, "crop_pct": 0.8}),
    "convnext-warps": ("convnext", CONVNEXT, "ConvNext", {"size": 384, "crop_pct": 0.8}),
    "bgr": ("mobilevit", MOBILEVIT, "MobileViT", CROPPED),
    "mae": ("vit_mae", VIT, "ViT", {"size": 32}),
}


@pytest.fixture(autouse=True)
def photos(in_a_scratch_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("TRAINKIT_CACHE", str(tmp_path / "cache"))
    generator = np.random.default_rng(0)
    for number, shape in enumerate(
        [(50, 90, 3), (71, 40, 3), (20, 20), (300, 400, 3), (3, 9, 3)] * 2
    ):
        path = Path("photos", "ab"[number % 2], f"{number}.{'jpg' if number % 3 else 'png'}")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(generator.integers(0, 256, shape, np.uint8)).save(path)


def save_backbone(case):
    kind, config, processor, settings = CASES[case]
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **config))
    model.save_pretrained("backbone")
    stated = {"image_processor_type": f"{processor}ImageProcessor", **settings}
    Path("backbone/preprocessor_config.json").write_text(json.dumps(stated))
    model.config.mask_ratio = 0.0
    return model.eval()


def dataset(**settings):
    return loading.load(DataConfig(source="images", path="photos", backbone="backbone", **settings))


@pytest.mark.parametrize("case", CASES)
def test_pixels_and_features_are_those_of_transformers(case):
    model, paths = save_backbone(case), sorted(Path("photos").glob("*/*"))
    processor = transformers.AutoImageProcessor.from_pretrained("backbone", backend="pil")
    images = [Image.open(path).convert("RGB") for path in paths]
    pixels = processor(images, return_tensors="pt")["pixel_values"].float()
    with torch.no_grad():
        expected = Pool()(model(pixels).last_hidden_state).numpy()
    data = dataset()
    np.testing.assert_array_equal(data.encoder.decode(paths)[0], pixels)
    for rows in data.splits.values():
        np.testing.assert_allclose(rows.x, expected[rows.index], rtol=1e-3, atol=1e-4)

    # What an ONNX export tells its user must give the same pixels.
    encoder, colour = data.encoder, {"red": 200, "green": 90, "blue": 30}
    plain = processor(Image.new("RGB", (50, 50), tuple(colour.values())))["pixel_values"][0]
    levels = np.array([colour[name] for name in encoder.feature_names]) / 255
    np.testing.assert_allclose((levels - encoder.means) / encoder.scales, plain[:, 0, 0], rtol=1e-3)


@pytest.mark.parametrize("case", ["bicubic-crop", "convnext-crops", "oblong"])
def test_another_image_size(case):
    save_backbone(case)
    assert dataset(image_size=48).encoder.pixel_shape == (3, 48, 48)


def test_a_processor_that_keeps_each_images_shape_gets_one_size():
    save_backbone("oblong")
    stated = {"image_processor_type": "BitImageProcessor", "size": 32, "do_center_crop": False}
    Path("backbone/preprocessor_config.json").write_text(json.dumps(stated))
    assert dataset().encoder.pixel_shape == (3, 32, 32)


WORDS = ("task=images", "data.path=photos", "preset=best", "data.backbone=backbone")


def test_a_masked_autoencoder_gives_one_image_one_answer(cli):
    save_backbone("mae")
    run = trainkit.train(*WORDS, "trainer.max_epochs=3", quiet=True)
    assert run.predict("photos").equals(run.predict("photos"))
    assert cli("export", run.folder, "--onnx", "model.onnx").status == 0


def test_a_stored_run_keeps_its_preprocessing_beside_new_ones(cli):
    save_backbone("unnormalised")
    new = dataset().train.x
    run = trainkit.train(*WORDS, "trainer.max_epochs=3", "data.processor=false", quiet=True)
    assert not np.allclose(dataset(processor=False).train.x, new)
    expected = run.predict("photos")
    for name in ("run.json", "model.json"):  # as they were before the setting existed
        stored = json.loads((run.folder / name).read_text())
        del (stored.get("preprocessing") or stored["config"]["data"])["processor"]
        (run.folder / name).write_text(json.dumps(stored))
    assert run.predict("photos").equals(expected)
    assert "bit for bit" in cli("reproduce", run.folder).out


def test_a_backbone_first_used_without_gradients_can_still_be_tuned():
    save_backbone("bicubic-crop")
    with torch.inference_mode():
        run = trainkit.train(*WORDS, "trainer.max_epochs=1", "data.unfreeze=1", quiet=True)
    assert run.record.status == "finished"
