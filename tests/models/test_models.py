import pytest
import torch
from torch import nn

from trainkit.models.cnn import CNN
from trainkit.models.gru import GRU
from trainkit.models.mlp import MLP


def test_the_gru_is_torchs():
    ours, theirs = GRU((7, 3), 2, hidden=[5, 5]), nn.GRU(3, 5, num_layers=2, batch_first=True)
    for number, layer in enumerate(ours.layers):
        for side, linear in (("ih", layer.input), ("hh", layer.state)):
            getattr(theirs, f"weight_{side}_l{number}").data.copy_(linear.weight)
            getattr(theirs, f"bias_{side}_l{number}").data.copy_(linear.bias)
    x = torch.randn(4, 7, 3, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(ours(x), ours.output(theirs(x)[0][:, -1]))


@pytest.mark.parametrize("norm", ["none", "batch", "layer", "rms"])
@pytest.mark.parametrize("model", [MLP, CNN, GRU])
def test_nothing_follows_the_last_layer(model, norm):
    network = model((3, 6, 5), 4, norm=norm, dropout=0.5, activation="relu")
    last = [layer for layer in network.modules() if isinstance(layer, nn.Linear)][-1]
    seen = []
    last.register_forward_hook(lambda layer, inputs, output: seen.append(output))
    outputs = network(torch.rand(8, 3, 6, 5))
    assert outputs is seen[0]
    assert outputs.shape == (8, 4)


@pytest.mark.parametrize(("init", "variance"), [("kaiming", 2 / 300), ("xavier", 2 / 500)])
def test_initialisation(init, variance):
    torch.manual_seed(0)
    first = MLP((300,), 2, hidden=[200], init=init)[0]
    assert first.weight.var().item() == pytest.approx(variance, rel=0.05)
    assert not first.bias.any()
