"""Convolutional networks on larger images, whose trials take turns."""

import pytest
import torch
from torch import nn

from trainkit.models.cnn import CNN
from trainkit.training.stack import Stack


class Viewing(nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution, self.head = nn.Conv2d(3, 2, 3), nn.Linear(2 * 14 * 14, 2)

    def forward(self, x):
        return self.head(self.convolution(x).view(len(x), -1))


@pytest.mark.parametrize("make", [lambda: CNN((3, 16, 16), 2, norm="batch"), Viewing])
def test_outputs_gradients_and_statistics_are_those_of_plain_torch(make):
    torch.manual_seed(0)
    networks, x = [make() for _ in range(3)], torch.randn(3, 5, 3, 16, 16)
    stack = Stack(networks)
    (outputs := stack(x)).square().sum().backward()
    for trial, network in enumerate(networks):
        (expected := network(x[trial])).square().sum().backward()
        gradients = {name: p.grad for name, p in network.named_parameters()}
        torch.testing.assert_close(
            (outputs[trial], stack.named(stack.weights.grad[trial]), stack.snapshot(trial)),
            (expected, gradients, dict(network.state_dict())),
            atol=1e-4,
            rtol=1e-4,
        )


def test_each_trial_drops_what_it_would_alone():
    networks = [CNN((3, 16, 16), 2, dropout=rate) for rate in (0.2, 0.5)]
    x = torch.randn(2, 5, 3, 16, 16)

    def twice(trials):
        stack = Stack([networks[trial] for trial in trials])
        stack.streams.reseed([(trial,) for trial in trials])
        return torch.cat([stack(x[trials]), stack(x[trials])], 1)

    assert twice([0, 1]).equal(torch.cat([twice([0]), twice([1])]))
