import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch

import trainkit
from trainkit.inference.arithmetic import work_through
from trainkit.inference.explanation import explain
from trainkit.inference.importance import permutation_importance
from trainkit.inputs.split import ArraySplit
from trainkit.models.cnn import CNN
from trainkit.models.ensemble import Ensemble
from trainkit.models.gru import GRU
from trainkit.models.mlp import MLP
from trainkit.models.own import adapted
from trainkit.targets.quantities import Quantities


def row_of(*shape):
    torch.manual_seed(0)
    return torch.randn(shape).numpy()


@pytest.mark.parametrize("shape", [(4,), (3, 2), (1, 2, 2)])
def test_a_hidden_unit_sums_to_what_the_network_computes(shape):
    row, network = row_of(*shape), MLP(shape, 2)
    arithmetic = work_through(network, row, 3, str)
    hidden = torch.tensor(row[None])
    for layer in list(network)[: 2 + (len(shape) > 1)]:
        hidden = layer(hidden)
    assert np.tanh(arithmetic.total) == pytest.approx(hidden[0, 3].item(), abs=1e-6)
    assert arithmetic.steps == [("after Tanh", pytest.approx(hidden[0, 3].item()))]


@pytest.mark.parametrize("shape", [(3, 5, 7), (1, 2, 2)])
def test_a_filter_sums_to_its_largest_response(shape):
    row, network = row_of(*shape), CNN(shape, 2)
    arithmetic = work_through(network, row, 1, lambda place: row[place])
    assert arithmetic.total == pytest.approx(
        network[0](torch.tensor(row))[1].max().item(), abs=1e-6
    )
    assert [0 if name == "padding" else name for name in arithmetic.names] == list(
        arithmetic.inputs
    )


@pytest.mark.parametrize("shape", [(5, 2), (1, 1), (2, 4, 3)])
def test_a_recurrent_unit_sums_to_the_state_of_torchs_gru(shape):
    row, network = row_of(*shape), GRU(shape, 1)
    layer = network.layers[0]
    reference = torch.nn.GRU(layer.input.in_features, 8)
    reference.weight_ih_l0, reference.bias_ih_l0 = layer.input.weight, layer.input.bias
    reference.weight_hh_l0, reference.bias_hh_l0 = layer.state.weight, layer.state.bias
    steps = np.hstack(list(row)) if len(shape) == 3 else row
    arithmetic = work_through(network, row, 2, str)
    _, before, kept, after = (value for _, value in arithmetic.steps)
    state = kept * before + (1 - kept) * np.tanh(arithmetic.total)
    expected = reference(torch.tensor(steps))[1][0, 2].item()
    assert (state, after) == pytest.approx((expected, expected), abs=1e-6)


def test_a_unit_of_an_ensemble_has_the_weights_that_move_its_sum():
    rows, network = row_of(50, 3), Ensemble((3,), 1, hidden=[4])
    network.see_training_rows(
        ArraySplit(rows, rows[:, :1], np.arange(len(rows))), Quantities(name="y")
    )
    first, second = (work_through(network, row, 2, str) for row in rows[:2])
    assert len(first.names) == len(first.inputs)
    # The bias is what the terms leave of the true sum, so wrong weights would make it vary.
    assert first.bias == pytest.approx(second.bias, abs=1e-6)
    assert first.steps == [("after ReLU", pytest.approx(max(first.total, 0), abs=1e-6))]


def test_of_very_many_inputs_those_that_matter_are_the_ones_shuffled():
    x, network = row_of(300, 1000), torch.nn.Linear(1000, 1)
    network.weight.data[0, [17, 640, 999]] = torch.tensor([3.0, -2.0, 1.0])
    rows = ArraySplit(x, network(torch.tensor(x)).detach().numpy(), np.arange(300))
    groups = {str(column): (column,) for column in range(1000)}
    importance = permutation_importance(network, rows, Quantities(name="y"), groups)
    assert [name for name, *_ in importance.rises[:3]] == ["17", "640", "999"]
    assert importance.unshuffled == 800


def test_very_many_inputs_without_a_gradient_are_still_shuffled():
    x = (row_of(20, 201) > 0).astype(np.float32)
    network = adapted(torch.nn.EmbeddingBag(2, 1), [201])
    rows, groups = (
        ArraySplit(x, np.zeros((20, 1)), np.arange(20)),
        {str(n): (n,) for n in range(201)},
    )
    target = Quantities(name="y")
    assert len(permutation_importance(network, rows, target, groups).rises) == 200


def test_importance_goes_by_source_column_and_matches_a_linear_models_formula(trained):
    run = trained("numbers")
    model, data = trainkit.load(run.folder), run.dataset
    importance = explain(model, data, None, 0).importance
    rises = {name: rise for name, rise, _ in importance.rises}
    assert importance.error == pytest.approx(run.final["val_rmse"], rel=1e-4)
    assert "town" in rises and rises["area"] > rises["noise"]
    # The expected squared error after a shuffle is its mean over every pair of rows.
    span, weight = model.encoder.spans["area"], model.network[0].weight[0].detach().numpy()
    share = data.val.x[:, span] @ weight[span]
    residual = data.val.x @ weight + model.network[0].bias.item() - data.val.y[:, 0]
    shuffled = np.sqrt(np.mean(((residual - share)[:, None] + share) ** 2)) * data.target.scale
    assert importance.error + rises["area"] == pytest.approx(shuffled, rel=0.2)


def test_the_printed_row_is_the_files_and_the_weights_are_the_exports(trained, cli):
    run = trained("classes")
    printed = cli("explain", run.folder, "--unit", 2, "--row", 3).out
    flat = pd.read_csv(run.source).iloc[run.dataset.val.index[3]]
    assert f"noise = {flat['noise']:g} " in printed and f"the truth is {flat['grade']}" in printed
    weights = json.loads((run.folder / "model.json").read_text())["weights"]
    assert all(f"{weight:.4f}" in printed for weight in weights["0.weight"][2])
    assert "after BatchNorm1d" in printed


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("line", ["The line", "x = 2000"]),
        ("numbers", ["Output 0", "town=Rye"]),
        ("images", ["Filter 0", "top left"]),
        ("series", ["reset gate", "sales[t-4 to t-3]"]),
        ("horizon", ["price[t-3] = ", "\n  price  "]),
    ],
)
def test_every_kind_of_model_is_explained(trained, cli, name, expected):
    printed = cli("explain", trained(name).folder)
    assert printed.status == 0
    assert all(text in printed.out for text in expected)


def test_wrong_requests_are_explained(trained, cli):
    folder = trained("classes").folder
    assert "--unit from 0 to 15" in cli("explain", folder, "--unit", 16).err
    assert "--row from 0 to 19" in cli("explain", folder, "--row", -1).err
    shutil.copy(folder / "model.json", ".")
    assert "no run.json beside it" in cli("explain", "model.json").err
    shutil.copy(trained("numbers").folder / "run.json", ".")
    assert "was not trained by the run" in cli("explain", "model.json").err
