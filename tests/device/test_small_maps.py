"""Convolutions on small maps are matrix products in bf16, with the values and gradients of torch's own."""

import copy
import itertools
import pickle

import pytest
import torch
from torch import nn
from torch.profiler import profile

from ltssl.device import Placement

BF16 = Placement(bf16=True)


def placed(plain):
    BF16.move(layer := copy.deepcopy(plain))
    return layer


@pytest.mark.parametrize(("kernel", "stride"), [(1, 2), (3, 1), (3, 2), ((3, 5), (1, 2)), (7, 3)])
def test_values_and_gradients_are_those_of_a_convolution(kernel, stride):
    torch.manual_seed(0)
    padding = kernel // 2 if isinstance(kernel, int) else tuple(size // 2 for size in kernel)
    plain = nn.Conv2d(16, 8, kernel, stride, padding)
    layer = placed(plain)
    for height, width in itertools.product(range(1, 2 * plain.stride[0] + 1), (1, 2 * plain.stride[1])):
        x = torch.randn(5, 16, height, width, requires_grad=True)
        with profile() as seen, BF16.autocast():
            found = layer(x)
        assert not any("convolution" in event.key for event in seen.key_averages())
        expected, slope = plain(x), torch.randn(found.shape)
        sides = [
            (y.float(), *torch.autograd.grad(y.float(), (x, conv.weight, conv.bias), slope))
            for y, conv in ((found, layer), (expected, plain))
        ]
        for ours, theirs in zip(*sides, strict=True):
            assert (ours - theirs).norm() < 0.02 * theirs.norm()


@pytest.mark.parametrize("options", [{"groups": 2}, {"padding": 0}, {"dilation": 2, "padding": 2}, {}])
def test_other_layers_larger_maps_and_fp32_convolve(options):
    plain = nn.Conv2d(16, 16, 3, **{"padding": 1} | options).to(memory_format=torch.channels_last)
    layer, x = placed(plain), torch.randn(2, 16, 3, 3)
    with BF16.autocast():
        assert torch.equal(layer(x), plain(x))
    if not options:
        assert torch.equal(layer(x[..., :2, :2]), plain(x[..., :2, :2]))
    assert torch.equal(pickle.loads(pickle.dumps(layer))(x), plain(x))
